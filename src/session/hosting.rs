//! Carries bytes between a sequencer and an endpoint, for a hosting session and for a relay.

use std::time::Duration;

use super::error::{Error, check_size};
use crate::endpoint::{Control, Endpoint};
use crate::ids::PeerId;
use crate::lockstep::{
    Applicant, Cargo, LinkHealth, MAX_GAME_SETTINGS_BYTES, MatchConfig, Nanos, Outbox, Output,
    SeatToken, Sequencer, nanos,
};
use crate::reason::Reason;
use crate::transport::Identity;
use crate::wire::Malformed;

/// Each link's ping and loss are read once in this many polls.
const HEALTH_STRIDE: usize = 16;
/// A computer whose game is frozen acknowledges the host's packets more often than this.
const RESPONSIVE: Duration = Duration::from_millis(700);

pub(super) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::NoRandomness(error.to_string()))?;
    Ok(bytes)
}

pub(super) fn new_sequencer(
    rules: MatchConfig,
    timeout: Option<Duration>,
) -> Result<Sequencer, Error> {
    let settings = rules.settings(u64::from_le_bytes(random()?), timeout)?;
    Ok(Sequencer::new(
        rules,
        settings,
        u64::from_le_bytes(random()?),
    ))
}

pub(super) fn set_game_settings(sequencer: &mut Sequencer, bytes: Vec<u8>) -> Result<(), Error> {
    check_size(
        "the game settings' size",
        bytes.len(),
        MAX_GAME_SETTINGS_BYTES,
    )?;
    in_lobby(sequencer).map(|sequencer| sequencer.set_game_settings(bytes))
}

pub(super) fn in_lobby(sequencer: &mut Sequencer) -> Result<&mut Sequencer, Error> {
    Some(sequencer)
        .filter(|it| it.is_in_lobby())
        .ok_or(Error::LobbyClosed)
}

pub(super) fn cargo(tag: u64) -> Result<Cargo, Reason> {
    Cargo::from_tag(tag).ok_or(Malformed::Invalid("transfer").into())
}

/// Hands the sequencer what the endpoint's last poll brought.
pub(super) fn feed(endpoint: &mut Endpoint, sequencer: &mut Sequencer, now: Nanos) {
    while let Some(control) = endpoint.next_control() {
        match control {
            Control::Message {
                peer,
                reliable,
                age,
                bytes,
            } => sequencer.handle(peer, reliable, bytes, now - nanos(age)),
            Control::Transfer { peer, tag, data } => match cargo(tag) {
                Ok(cargo) => sequencer.handle_transfer(peer, cargo, data.into()),
                Err(reason) => _ = sequencer.disconnect(peer, reason),
            },
            Control::Disconnected { peer, reason } => sequencer.disconnected(peer, reason),
            Control::Applicant {
                peer,
                name,
                identity,
                hello,
            } => match admit(sequencer, peer, name, &identity, hello) {
                Ok(()) => endpoint.admit(peer),
                Err(reason) => endpoint.refuse(peer, reason),
            },
            Control::Connected => {}
        }
    }
    sequencer.update_health(HEALTH_STRIDE, |peer| health(endpoint, peer));
}

pub(super) fn admit(
    sequencer: &mut Sequencer,
    peer: PeerId,
    name: String,
    identity: &Identity,
    hello: &[u8],
) -> Result<(), Reason> {
    let token = random().map_err(|error| Reason::Refused(error.to_string()))?;
    sequencer.admit(Applicant {
        peer,
        name,
        steam_id: match identity {
            Identity::Steam { id, .. } => Some(*id),
            _ => None,
        },
        hello,
        new_token: SeatToken(token),
    })
}

fn health(endpoint: &Endpoint, peer: PeerId) -> LinkHealth {
    endpoint
        .peer(peer)
        .map_or_else(LinkHealth::default, |link| LinkHealth {
            ping: link.ping,

            responsive: endpoint
                .quiet_for(peer)
                .is_some_and(|quiet| quiet < RESPONSIVE),
            uploaded: endpoint
                .control_transfer_progress(peer)
                .map_or(0, |(done, _)| done),
        })
}

pub(super) fn advertise(endpoint: &mut Endpoint, sequencer: &Sequencer) {
    let (players, seats) = (sequencer.player_count(), sequencer.settings().max_players());
    endpoint.advertise(players as u16, seats as u16, sequencer.is_joinable());
}

/// Carries out one output. A peer whose queue is full has fallen too far behind to be served.
pub(super) fn send(endpoint: &mut Endpoint, outbox: &Outbox, peer: PeerId, output: Output) {
    let sent = match output {
        Output::Message { reliable, range } => {
            endpoint.send_control(peer, reliable, outbox.bytes(range))
        }
        Output::Transfer(cargo, bytes) => endpoint.send_control_transfer(peer, cargo.tag(), bytes),
        Output::Expect(bytes) => return endpoint.expect_control_transfer(peer, bytes as u64),
        Output::Disconnect(reason) => {
            endpoint.disconnect(peer, reason);
            return;
        }
    };
    if sent.is_err() {
        endpoint.disconnect(peer, Reason::TooFarBehind);
    }
}
