//! Whole lockstep matches through a lobby.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use tickwire::steam::{Lobby, LobbyId};
use tickwire::transport::Transport;
use tickwire::{
    Advance, Event, Game, MatchConfig, Reason, Session, SessionConfig, Simulation, State, Tick,
};

use crate::party::{game, private, wait_open};
use crate::stage::*;

const TICKS: u64 = 600;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct World {
    /// Depends on every input, its player and its tick.
    mix: u64,
    /// One bit for each player who has given input.
    movers: u8,
}

impl Game for World {
    type Input = u8;
    type Command = ();
}

impl Simulation for World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for (player, &input) in tick.inputs() {
            let value = u64::from(input) << 8 | u64::from(player.get());
            self.mix = self.mix.wrapping_mul(0x100_0000_01b3) ^ value;
            self.movers |= u8::from(input != 0) << player.get();
        }
    }
}

pub struct Peer<'a> {
    player: &'a Player,
    session: Session<World>,
    world: World,
}

impl<'a> Peer<'a> {
    fn new(player: &'a Player, session: Session<World>) -> Self {
        Self {
            player,
            session,
            world: World::default(),
        }
    }

    fn host(
        player: &'a Player,
        transport: impl Transport + 'static,
        lobby: &Lobby,
        players: usize,
    ) -> Self {
        let rules = MatchConfig::new(players)
            .with_tick_rate(120)
            .with_checksum_interval(10);
        let session = Session::host(transport, game(), rules).unwrap();
        player.post("lobby", wait_open(player, lobby).raw());
        Self::new(player, session)
    }

    pub fn host_for_two(player: &'a Player) -> (Self, Lobby) {
        let (socket, lobby) = player.steam().host(private()).unwrap();
        (Self::host(player, socket, &lobby, 2), lobby)
    }

    pub fn join(player: &'a Player, lobby: LobbyId, config: impl Into<SessionConfig>) -> Self {
        let (socket, _) = player.steam().join(lobby).unwrap();
        Self::new(player, Session::join(socket, config).unwrap())
    }

    /// Plays until `found` gives something.
    #[track_caller]
    pub fn until<T>(
        &mut self,
        mut found: impl FnMut(&mut Session<World>, Option<Event>) -> Option<T>,
    ) -> T {
        self.player.until(|| {
            _ = self
                .session
                .set_input(&(self.session.tick().get() as u8 | 1));
            self.session.poll(Instant::now());
            self.session.drive(&mut self.world).unwrap();
            let event = self.session.next_event();
            assert!(!matches!(event, Some(Event::Desync(_))), "{event:?}");
            found(&mut self.session, event)
        })
    }

    #[track_caller]
    pub fn wait(&mut self, cue: &str) {
        let player = self.player;
        self.until(|_, _| player.posted(cue));
    }

    #[track_caller]
    pub fn play_to(&mut self, tick: u64) {
        self.until(|session, _| {
            assert!(
                !matches!(session.state(), State::Ended(_)),
                "{:?}",
                session.state()
            );
            (session.tick().get() >= tick).then_some(())
        });
    }

    #[track_caller]
    fn ended(&mut self) -> Reason {
        self.until(|session, _| match session.state() {
            State::Ended(reason) if session.is_closed() => Some(reason),
            _ => None,
        })
    }

    /// Has the host end the match at tick 600, or a second from now if it has got further than that.
    pub fn call_time(&mut self) {
        let last = TICKS.max(self.session.tick().get() + 120);
        self.session.end_at(Tick::new(last)).unwrap();
    }

    /// Plays to the end, and demands the same state as the others, which `movers` have all changed.
    #[track_caller]
    pub fn finish_in_sync(&mut self, own: User, others: &[User], movers: u32) {
        assert_eq!(self.ended(), Reason::Finished);
        assert!(self.session.tick().get() >= TICKS);
        assert_eq!(self.world.movers.count_ones(), movers);
        let outcome = format!("{:?} at {}", self.world, self.session.tick());
        self.player.post(own.persona, &outcome);
        for other in others {
            assert_eq!(self.player.wait(other.persona), outcome);
        }
    }
}

#[test]
fn an_invited_friend_plays_is_kicked_and_joins_again() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let (mut host, lobby) = Peer::host_for_two(ana);
            lobby.invite(BEN.steam_id()).unwrap();
            host.play_to(150);
            let mut members = host.session.members().iter();
            let ben = members
                .find(|member| member.steam_id() == Some(BEN.id))
                .unwrap()
                .clone();
            host.session.kick(&ben, "mind your language").unwrap();
            host.wait("back");
            host.call_time();
            host.finish_in_sync(ANA, &[BEN], 2);
        });
        stage.role(BEN, |ben| {
            let steam = ben.steam();
            ben.hub("click", BEN.id);
            let invite = ben.until(|| steam.next_invite());
            assert_eq!(invite.friend, Some(ANA.steam_id()));
            let kicked = Peer::join(ben, invite.lobby, game()).ended();
            assert_eq!(kicked, Reason::Kicked("mind your language".into()));

            let mut guest = Peer::join(ben, invite.lobby, game());
            guest.until(|session, _| {
                session
                    .local_player()
                    .filter(|_| session.state() == State::Running)
            });
            ben.post("back", "");
            guest.finish_in_sync(BEN, &[ANA], 2);
        });
    });
}

#[test]
fn a_seat_goes_back_to_its_account_and_to_no_other() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let (mut host, _) = Peer::host_for_two(ana);
            host.until(|_, event| matches!(event, Some(Event::MemberDropped(..))).then_some(()));
            ana.post("dropped", "");
            host.wait("back");
            host.call_time();
            host.finish_in_sync(ANA, &[BEN], 2);
        });
        stage.role(BEN, |ben| {
            let mut guest = Peer::join(ben, ben.lobby(), game());
            guest.play_to(60);
            ben.post("token", guest.session.seat_token().unwrap().to_hex());
            ben.post("seat", guest.session.local_player().unwrap());
            ben.crash();
        });
        stage.role(CAT, |cat| {
            cat.wait("dropped");
            let stolen =
                SessionConfig::new(game()).with_seat_token(cat.wait("token").parse().unwrap());
            assert_eq!(
                Peer::join(cat, cat.lobby(), stolen).ended(),
                Reason::SeatExpired
            );
            cat.post("refused", "");
        });
        stage.role(BEN, |ben| {
            ben.wait("refused");
            let mut guest = Peer::join(ben, ben.lobby(), game());
            let seat = guest.until(|session, _| {
                session
                    .local_player()
                    .filter(|_| session.state() == State::Running)
            });
            assert_eq!(seat.to_string(), ben.wait("seat"));
            ben.post("back", "");
            guest.finish_in_sync(BEN, &[ANA], 2);
        });
    });
}

#[test]
fn a_cold_launch_joins_the_lobby_on_its_command_line() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let (mut host, lobby) = Peer::host_for_two(ana);
            lobby.invite(BEN.steam_id()).unwrap();
            ana.hub("click", BEN.id);
            host.wait("playing");
        });
        stage.launched_role(BEN, |ben| {
            let invite = ben.steam().next_invite().unwrap();
            assert_eq!(ben.steam().next_invite(), None);
            Peer::join(ben, invite.lobby, game()).play_to(60);
            ben.post("playing", "");
        });
    });
}

#[cfg(feature = "gns")]
#[test]
fn one_match_takes_a_steam_player_and_a_lan_player() {
    use tickwire::socket::Socket;
    use tickwire::transport::Both;

    play(|stage| {
        stage.role(ANA, |ana| {
            let lan = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
            ana.post("address", lan.local_addr().unwrap());
            let (socket, lobby) = ana.steam().host(private()).unwrap();
            let mut host = Peer::host(ana, Both::new(socket, lan), &lobby, 3);
            host.play_to(1);
            assert_eq!(lobby.data("tickwire.players").as_deref(), Some("3"));
            assert_eq!(lobby.members().len(), 2);
            host.call_time();
            host.finish_in_sync(ANA, &[BEN, CAT], 3);
            assert!(standin_was_called(
                "SteamAPI_ISteamNetworkingSockets_SendMessages"
            ));
        });
        stage.role(BEN, |ben| {
            Peer::join(ben, ben.lobby(), game()).finish_in_sync(BEN, &[ANA, CAT], 3)
        });
        stage.role(CAT, |cat| {
            let socket = Socket::new().unwrap().connect(cat.wait("address")).unwrap();
            let mut guest = Peer::new(cat, Session::join(socket, game()).unwrap());
            guest.finish_in_sync(CAT, &[ANA, BEN], 3);
            // Nor do the LAN's calls stray into Steam's library.
            assert!(!standin_was_called(
                "SteamAPI_ISteamNetworkingSockets_SendMessages"
            ));
        });
    });
}

#[cfg(all(feature = "gns", feature = "websocket"))]
#[test]
fn one_match_takes_players_of_all_three_transports() {
    use tickwire::transport::Both;
    use tickwire::{socket::Socket, websocket::WebSocket};

    const DAN: User = User {
        id: CAT.id + 1,
        persona: "Dan",
    };
    play(|stage| {
        stage.role(ANA, |ana| {
            let lan = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
            let web = WebSocket::listen("127.0.0.1:0").unwrap();
            ana.post("address", lan.local_addr().unwrap());
            ana.post("url", format!("ws://{}", web.local_addr().unwrap()));
            let (steam, lobby) = ana.steam().host(private()).unwrap();
            let mut host = Peer::host(ana, Both::new(steam, Both::new(lan, web)), &lobby, 4);
            host.play_to(1);
            host.call_time();
            host.finish_in_sync(ANA, &[BEN, CAT, DAN], 4);
        });
        stage.role(BEN, |ben| {
            Peer::join(ben, ben.lobby(), game()).finish_in_sync(BEN, &[ANA], 4)
        });
        for (user, cue) in [(CAT, "address"), (DAN, "url")] {
            stage.role(user, |player| {
                let session = Session::join(tickwire::dial(&player.wait(cue)).unwrap(), game());
                Peer::new(player, session.unwrap()).finish_in_sync(user, &[ANA], 4);
            });
        }
    });
}
