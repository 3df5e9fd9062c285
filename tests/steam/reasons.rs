//! What goes wrong with lobbies and with Steam, and the reason that the game gets.

use std::time::{Duration, Instant};

use tickwire::endpoint::{Endpoint, Event};
use tickwire::socket::{Socket, SocketConfig};
use tickwire::steam::steamworks::LobbyType;
use tickwire::steam::{LobbyFilter, LobbyId, LobbyState, SteamError};
use tickwire::{PeerId, Reason};

use crate::party::*;
use crate::stage::*;

#[track_caller]
fn assert_join_fails(player: &Player, lobby: LobbyId, reason: Reason) {
    let mut guest = Party::join(player, lobby);
    assert_eq!(guest.disconnected(), reason);
    assert_eq!(guest.lobby.state(), LobbyState::Ended(reason));
}

/// Dials the host without entering its lobby.
fn gatecrash(player: &Player) -> Event {
    player.lobby();
    let steam = player.steam();
    let socket = Socket::steam(&steam).unwrap().connect(ANA.steam_id(), 777);
    next(player, &mut Endpoint::join(socket, config(&steam)).unwrap())
}

#[test]
fn a_full_lobby() {
    play(|stage| {
        stage.role(ANA, |ana| {
            Party::host(ana, private().with_max_members(1)).wait("done")
        });
        stage.role(BEN, |ben| {
            assert_join_fails(ben, ben.lobby(), Reason::LobbyFull);
            ben.post("done", "");
        });
    });
}

#[test]
fn a_lobby_that_vanished() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            ana.hub("delete", ana.lobby().raw());
            host.until(|lobby| lobby.state() == LobbyState::Ended(Reason::LobbyGone));
            ana.post("gone", "");
        });
        stage.role(BEN, |ben| {
            ben.wait("gone");
            assert_join_fails(ben, ben.lobby(), Reason::LobbyGone);
        });
    });
}

#[test]
fn the_owner_leaving_for_good() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            host.wait("admitted");
            host.wait("inside");
            ana.crash();
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            ben.post("admitted", "");
            assert_eq!(guest.disconnected(), Reason::LobbyOwnerLeft);
            assert_eq!(
                guest.lobby.state(),
                LobbyState::Ended(Reason::LobbyOwnerLeft)
            );
            // Steam has passed the lobby on, and it has no host.
            assert_join_fails(ben, ben.lobby(), Reason::LobbyOwnerLeft);
            ben.post("done", "");
        });
        stage.role(CAT, |cat| {
            let steam = cat.steam();
            let (sender, entered) = std::sync::mpsc::channel();
            steam
                .client()
                .matchmaking()
                .join_lobby(cat.lobby(), move |result| sender.send(result).unwrap());
            cat.until(|| {
                entered
                    .try_recv()
                    .ok()
                    .or_else(|| steam.next_invite().and(None))
            })
            .unwrap();
            cat.post("inside", "");
            cat.wait("done");
        });
    });
}

#[test]
fn a_stranger_is_refused_and_the_host_never_hears_of_it() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            host.wait("done");
            assert_eq!(host.endpoint.next_event(), None);
        });
        stage.role(BEN, |ben| {
            let event = gatecrash(ben);
            assert!(
                matches!(
                    event,
                    Event::Disconnected {
                        reason: Reason::NotInLobby,
                        ..
                    }
                ),
                "{event:?}"
            );
            ben.post("done", "");
        });
    });
}

#[test]
fn a_stranger_is_admitted_if_the_host_says_so() {
    play(|stage| {
        stage.role(ANA, |ana| {
            Party::host(ana, private().with_members_only(false)).wait("done")
        });
        stage.role(BEN, |ben| {
            assert!(matches!(gatecrash(ben), Event::Connected { .. }));
            ben.post("done", "");
        });
    });
}

#[test]
fn steam_going_offline() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            host.connected();
            host.wait("admitted");
            ana.hub("logoff", ANA.id);
            ana.hub("logoff", BEN.id);
            ana.hub("cut", BEN.id);
            assert_eq!(host.disconnected(), Reason::SteamOffline);
            assert_eq!(host.lobby.state(), LobbyState::Pending);
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            ben.post("admitted", "");
            assert_eq!(guest.disconnected(), Reason::SteamOffline);
            assert_join_fails(ben, ben.lobby(), Reason::SteamOffline);
            let steam = ben.steam();
            assert!(matches!(steam.host(private()), Err(SteamError::Offline)));
            assert!(matches!(
                steam.find_lobbies(&LobbyFilter::new(&game())),
                Err(SteamError::Offline)
            ));
        });
    });
}

#[test]
fn a_connection_that_still_works_outlives_the_lobby_and_the_logon() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            let ben = host.connected();
            ana.hub("logoff", ANA.id);
            ana.hub("evict", ANA.id);
            host.hear("still here");
            assert_eq!(host.lobby.state(), LobbyState::Pending);
            host.endpoint.kick(ben, "bye").unwrap();
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            guest.until(|lobby| lobby.state() == LobbyState::Ended(Reason::LobbyOwnerLeft));
            // Longer than a silent connection would last.
            let start = Instant::now();
            guest.until(|_| start.elapsed() > Duration::from_secs(5));
            guest.say(PeerId::HOST, "still here");
            assert_eq!(guest.disconnected(), Reason::Kicked("bye".into()));
            ben.post("done", "");
        });
    });
}

#[test]
fn a_host_that_leaves_the_lobby_and_then_loads_keeps_its_guests() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            let ben = host.connected();
            host.wait("admitted");
            host.lobby.leave();
            ana.wait("loaded");
            host.say(ben, "back");
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            ben.post("admitted", "");
            guest.until(|lobby| lobby.state() == LobbyState::Ended(Reason::LobbyOwnerLeft));
            let start = Instant::now();
            guest.until(|_| start.elapsed() > Duration::from_secs(6));
            ben.post("loaded", "");
            guest.hear("back");
            ben.post("done", "");
        });
    });
}

#[test]
fn a_game_that_loads_before_its_first_poll_still_gets_its_lobby() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let (steam, timeout) = (ana.steam(), Duration::from_secs(5));
            let hasty = SocketConfig::default().with_connect_timeout(timeout);
            let (socket, lobby) = steam.host(private().with_socket(hasty)).unwrap();
            std::thread::sleep(timeout);
            let _endpoint = Endpoint::host(socket, config(&steam)).unwrap();
            wait_open(ana, &lobby);
        });
    });
}

#[test]
fn a_lobby_that_is_not_one_of_ours() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let steam = ana.steam();
            let (sender, made) = std::sync::mpsc::channel();
            steam
                .client()
                .matchmaking()
                .create_lobby(LobbyType::Public, 4, move |result| {
                    sender.send(result).unwrap()
                });
            let lobby = ana.until(|| {
                made.try_recv()
                    .ok()
                    .or_else(|| steam.next_invite().and(None))
            });
            ana.post("lobby", lobby.unwrap().raw());
            ana.wait("done");
        });
        stage.role(BEN, |ben| {
            assert!(matches!(
                Party::join(ben, ben.lobby()).disconnected(),
                Reason::Incompatible(_)
            ));
            ben.post("done", "");
        });
    });
}
