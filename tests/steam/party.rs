//! An endpoint in a lobby, and the steps that the tests take with one.

use std::time::Instant;

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, To};
use tickwire::steam::{Lobby, LobbyConfig, LobbyId, LobbyState, Steam, Visibility};
use tickwire::{GameId, PeerId, Reason};

use crate::stage::Player;

pub fn game() -> GameId {
    GameId::new("relay-race", "1.0")
}

pub fn config(steam: &Steam) -> EndpointConfig {
    EndpointConfig::new(game()).with_name(steam.persona())
}

pub fn private() -> LobbyConfig {
    LobbyConfig::new(Visibility::Private)
}

#[track_caller]
pub fn wait_open(player: &Player, lobby: &Lobby) -> LobbyId {
    let state = player.until(|| Some(lobby.state()).filter(|state| *state != LobbyState::Pending));
    assert_eq!(state, LobbyState::Open);
    lobby.id().unwrap()
}

pub struct Party<'a> {
    player: &'a Player,
    pub endpoint: Endpoint,
    pub lobby: Lobby,
}

impl<'a> Party<'a> {
    /// Hosts, and posts the lobby's id.
    pub fn host(player: &'a Player, lobby: LobbyConfig) -> Self {
        let party = Self::host_with(player, lobby, config(&player.steam()));
        player.post("lobby", party.lobby.id().unwrap().raw());
        party
    }

    pub fn host_with(player: &'a Player, lobby: LobbyConfig, config: EndpointConfig) -> Self {
        let (socket, lobby) = player.steam().host(lobby).unwrap();
        let endpoint = Endpoint::host(socket, config).unwrap();
        wait_open(player, &lobby);
        Self {
            player,
            endpoint,
            lobby,
        }
    }

    pub fn join(player: &'a Player, lobby: LobbyId) -> Self {
        let steam = player.steam();
        let (socket, lobby) = steam.join(lobby).unwrap();
        let endpoint = Endpoint::join(socket, config(&steam)).unwrap();
        Self {
            player,
            endpoint,
            lobby,
        }
    }

    /// Joins the posted lobby, and waits to be admitted.
    #[track_caller]
    pub fn admitted(player: &'a Player) -> Self {
        let mut party = Self::join(player, player.lobby());
        party.connected();
        party
    }

    /// Polls until `condition` holds.
    #[track_caller]
    pub fn until(&mut self, mut condition: impl FnMut(&Lobby) -> bool) {
        self.player.until(|| {
            self.endpoint.poll(Instant::now());
            condition(&self.lobby).then_some(())
        });
    }

    #[track_caller]
    pub fn wait(&mut self, cue: &str) {
        let player = self.player;
        self.until(|_| player.posted(cue).is_some());
    }

    #[track_caller]
    pub fn next(&mut self) -> Event {
        next(self.player, &mut self.endpoint)
    }

    #[track_caller]
    pub fn connected(&mut self) -> PeerId {
        match self.next() {
            Event::Connected { peer, .. } => peer,
            other => panic!("not connected: {other:?}"),
        }
    }

    #[track_caller]
    pub fn disconnected(&mut self) -> Reason {
        disconnected(self.player, &mut self.endpoint)
    }

    pub fn say(&mut self, to: impl Into<To>, text: &str) {
        self.endpoint
            .messages()
            .send(to, Lane::Reliable, text.as_bytes())
            .unwrap();
        self.endpoint.flush();
    }

    #[track_caller]
    pub fn hear(&mut self, text: &str) {
        match self.next() {
            Event::Message(message) => assert_eq!(message.bytes(), text.as_bytes()),
            other => panic!("no message: {other:?}"),
        }
    }
}

#[track_caller]
pub fn next(player: &Player, endpoint: &mut Endpoint) -> Event {
    player.until(|| {
        endpoint.poll(Instant::now());
        endpoint.next_event()
    })
}

#[track_caller]
pub fn disconnected(player: &Player, endpoint: &mut Endpoint) -> Reason {
    match next(player, endpoint) {
        Event::Disconnected { reason, .. } => reason,
        other => panic!("not disconnected: {other:?}"),
    }
}
