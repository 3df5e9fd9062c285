//! A match with host migration in which one peer's messages are changed, on its lines to successors too.
//!
//! An input is a byte for who lies, a byte for what becomes of the host, and changes of three bytes each: how
//! many of the liar's messages pass first, a place in the next one, and what to flip there.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickwire::sim::{Link, Network};
use tickwire::transport::{
    ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport, TransportError,
    TransportEvent,
};
use tickwire::{Event, MatchConfig, Policy, Role, Session, SessionConfig, StartRule, State};

use super::game::{Player, game_id};
use super::matches::PERIOD;
use super::script::take;

const PLAYERS: usize = 4;
const STRICT: u8 = 4;
const LOBBY: u8 = 8;
/// The changes begin when the host's fate does, and not with the first connection.
const LATE: u8 = 16;
const NO_REDIAL: u8 = 32;
/// A shorter message is an acknowledgement or a plain frame, which other targets change.
const LEAST_BYTES: usize = 12;

type Changes = Arc<Mutex<VecDeque<[u8; 3]>>>;

/// With whether it can dial its host again.
struct Liar(Box<dyn Transport>, Changes, bool);

impl Liar {
    fn like(&self, transport: Box<dyn Transport>) -> Box<dyn Transport> {
        Box::new(Self(transport, self.1.clone(), self.2))
    }
}

impl Transport for Liar {
    fn send(
        &mut self,
        to: ConnectionId,
        lane: u8,
        how: Delivery,
        bytes: &[u8],
    ) -> Result<(), TransportError> {
        let (mut changes, mut bytes) = (self.1.lock().unwrap(), bytes.to_vec());
        if bytes.len() >= LEAST_BYTES {
            while let Some([_, place, flip]) = changes.pop_front_if(|change| change[0] == 0) {
                let place = usize::from(place) % bytes.len();
                bytes[place] ^= flip;
            }
            changes
                .front_mut()
                .into_iter()
                .for_each(|change| change[0] -= 1);
        }
        self.0.send(to, lane, how, &bytes)
    }

    fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        let (listener, port) = self.0.stand_by()?;
        Ok((self.like(listener), port))
    }

    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        let line = self.0.dial_successor(who, port)?;
        Ok(self.like(line))
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        match self.2 {
            true => self.0.reconnect(),
            false => Err(TransportError::Unsupported),
        }
    }

    fn is_listener(&self) -> bool {
        self.0.is_listener()
    }

    fn poll(&mut self, now: Instant) {
        self.0.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        self.0.next_event()
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        self.0.accept(connection)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.0.configure_lanes(connection, lanes)
    }

    fn flush(&mut self) {
        self.0.flush();
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        self.0.close(connection, code, text, linger);
    }

    fn is_lingering(&self) -> bool {
        self.0.is_lingering()
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.0.status(connection)
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        self.0.identity(connection)
    }
}

/// Returns the players, of whom the first was the first host.
pub fn play(mut input: &[u8]) -> Vec<Player> {
    let [options, fate] = take(&mut input);
    let (has, liar) = (
        |option| options & option != 0,
        usize::from(options) % PLAYERS,
    );
    let (changes, mut script) = (Changes::default(), input.as_chunks().0.iter().copied());
    if !has(LATE) {
        changes.lock().unwrap().extend(&mut script);
    }
    let rules = MatchConfig::new(PLAYERS)
        .with_host_migration(true)
        .with_tick_rate(20)
        .with_checksum_interval(0)
        .with_policy(if has(STRICT) {
            Policy::Strict
        } else {
            Policy::Paced
        })
        .with_start_rule(if has(LOBBY) {
            StartRule::Manual
        } else {
            StartRule::WhenFull
        });
    let config = SessionConfig::new(game_id()).with_timeout(Duration::from_secs(1));
    let (network, mut nodes, mut players) = (Network::new(0), Vec::new(), Vec::new());
    for index in 0..PLAYERS {
        let transport = nodes.first().map_or_else(
            || network.listen(),
            |&host| network.connect(host, Link::lan()),
        );
        nodes.push(transport.node());
        let changes = if index == liar {
            changes.clone()
        } else {
            Changes::default()
        };
        let transport = Liar(Box::new(transport), changes, !has(NO_REDIAL));
        let session = match index {
            0 => Session::host(transport, config.clone(), rules.clone()),
            _ => Session::join(transport, config.clone()),
        };
        players.push(Player::new(session.unwrap()));
    }
    for poll in 0..80 {
        if poll == 30 {
            changes.lock().unwrap().extend(&mut script);
            match fate % 4 {
                0 => network.kill(nodes[0]),
                1 => _ = players[0].session.hand_over(),
                2 => network.partition(nodes[0], nodes[liar]),
                _ => {}
            }
        }
        network.advance(PERIOD);
        for player in &mut players {
            player.session.set_input(&(poll / 3)).unwrap();
            player.session.command(&vec![poll as u8]).ok();
            player.poll(network.now());
            player.look();
        }
    }
    if liar != 0 && fate % 4 >= 2 {
        for (_, honest) in players.iter().enumerate().filter(|it| it.0 != liar) {
            let has_moved = |it: &Event| matches!(it, Event::HostChanged { .. } | Event::Ended(_));
            assert!(
                !honest.events.iter().any(has_moved),
                "a guest's own word has replaced the host"
            );
        }
        let host = &players[0].session;
        assert!(host.role() == Role::Host && host.state() != State::Reconnecting);
    }
    players
}

pub fn election(input: &[u8]) {
    play(input);
}

pub fn election_seeds() -> Vec<Vec<u8>> {
    let options = [0, 1, 3 | NO_REDIAL, 1 | STRICT, LOBBY, 2 | LOBBY]
        .into_iter()
        .flat_map(|it| [it, it | LATE]);
    let seed = |options, fate| vec![options, fate, 3, 20, 0, 2, 9, 0, 0, 30, 0];
    options
        .flat_map(|options| [0, 1, 2].map(|fate| seed(options, fate)))
        .collect()
}
