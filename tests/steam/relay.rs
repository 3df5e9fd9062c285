//! The socket on the Steam back end, with no lobby.

use std::time::Instant;

use tickwire::socket::{Client, Server, Socket, SocketError};
use tickwire::steam::Steam;
use tickwire::transport::conformance::{self, Harness, SetupError};
use tickwire::transport::{Identity, Transport, TransportEvent};

use crate::stage::*;

/// Connects an account to itself, as Steam allows.
struct OnSteam(Steam);

impl Harness for OnSteam {
    type Listener = Socket<Server>;
    type Client = Socket<Client>;

    fn listen(&mut self) -> Result<Socket<Server>, SetupError> {
        Ok(Socket::steam(&self.0)?.listen(1)?)
    }

    fn connect(&mut self, _: &Socket<Server>) -> Result<Socket<Client>, SetupError> {
        Ok(Socket::steam(&self.0)?.connect(self.0.id(), 1))
    }
}

#[test]
fn it_conforms_and_its_calls_reach_steams_library() {
    play(|stage| {
        stage.role(ANA, |ana| {
            conformance::run(&mut OnSteam(ana.steam())).unwrap();
            // Standalone GNS exports each of these names too.
            let sockets = "CreateListenSocketP2P ConnectP2P AcceptConnection CloseConnection \
                SendMessages ReceiveMessagesOnPollGroup ReceiveMessagesOnConnection RunCallbacks \
                GetConnectionInfo GetConnectionRealTimeStatus ConfigureConnectionLanes \
                CreatePollGroup DestroyPollGroup SetConnectionPollGroup";
            let utils = "AllocateMessage GetLocalTimestamp SetConfigValueStruct \
                SetDebugOutputFunction InitRelayNetworkAccess";
            for (interface, names) in [("Sockets", sockets), ("Utils", utils)] {
                for name in names.split(' ') {
                    let function = format!("SteamAPI_ISteamNetworking{interface}_{name}");
                    assert!(standin_was_called(&function), "{function}");
                }
            }
            assert!(!standin_was_called(
                "SteamAPI_ISteamMatchmaking_CreateLobby"
            ));
        });
    });
}

#[test]
fn it_conforms_when_steam_posts_status_changes_as_ordinary_callbacks() {
    play(|stage| {
        stage.role_with(
            ANA,
            |command| _ = command.env("STANDIN_POST_STATUS", "1"),
            |ana| conformance::run(&mut OnSteam(ana.steam())).unwrap(),
        );
    });
}

#[test]
fn each_side_learns_the_others_account_and_name() {
    fn meet(player: &Player, mut socket: impl Transport, other: User) {
        let id = player.until(|| {
            socket.poll(Instant::now());
            match socket.next_event()? {
                TransportEvent::Connected(id) => return Some(id),
                TransportEvent::Incoming(id) => socket.accept(id).unwrap(),
                event => panic!("{event:?}"),
            }
            None
        });
        let expected = Identity::Steam {
            id: other.id,
            persona: other.persona.into(),
        };
        player.until(|| (socket.identity(id) == expected).then_some(()));
        player.post(other.persona, "is known");
        for user in [ANA, BEN] {
            player.wait(user.persona);
        }
    }
    play(|stage| {
        stage.role(ANA, |ana| {
            let listen = || Socket::steam(&ana.steam()).unwrap().listen(5);
            let server = listen().unwrap();
            assert!(matches!(listen(), Err(SocketError::VirtualPortInUse(5))));
            ana.post("listening", "");
            meet(ana, server, BEN);
        });
        stage.role(BEN, |ben| {
            ben.wait("listening");
            meet(
                ben,
                Socket::steam(&ben.steam())
                    .unwrap()
                    .connect(ANA.steam_id(), 5),
                ANA,
            );
        });
    });
}
