//! One line of the roster, as every peer sees it.

use std::time::Duration;

use super::limits::MAX_MEMBERS;
use super::occupant::{Account, Occupant};
use super::state::{MatchState, PlayerState, Presence};
use super::token::{TokenDigest, put_claim, read_claim};
use crate::ids::{MemberId, PeerId, PlayerId};
use crate::wire::{Malformed, Reader, Writer};

/// A place in the roster. Players come first, so a player's seat is their [`PlayerId`].
pub(crate) type SeatIndex = usize;

pub(crate) fn read_seat(reader: &mut Reader<'_>) -> Result<SeatIndex, Malformed> {
    reader.bounded("a seat", MAX_MEMBERS - 1)
}

/// What a member of the match is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Waiting in the lobby.
    InLobby,
    /// Loading the match, or downloading it and catching up.
    Loading,
    /// Playing or watching.
    Live,
    /// Cut off, or not back in a saved match, with the seat held.
    Dropped,
}

/// How a member keeps up, as the host last measured it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Lag {
    /// The round trip to the host.
    pub ping: Duration,
    /// The share of the last 256 packets that was lost, in the worse direction, from 0 to 1.
    pub loss: f32,
    /// The time from giving an input to seeing it run.
    pub input_delay: Duration,
    /// Sealed ticks that the host has not yet heard this member run.
    pub ticks_behind: u32,
    /// The link is to blame: a ping over 150 ms, over 5% loss, or silence.
    pub slow_link: bool,
    /// The computer is to blame: it polls seldom, or has ticks in hand and can't run them in time.
    pub slow_computer: bool,
}

impl Lag {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let millis = |duration: Duration| duration.as_millis().min(u32::MAX.into()) as u64;
        out.push(u8::from(self.slow_link) | u8::from(self.slow_computer) << 1);
        out.push((self.loss.clamp(0.0, 1.0) * 200.0).round() as u8);
        out.put_varint(millis(self.ping));
        out.put_varint(millis(self.input_delay));
        out.put_varint(self.ticks_behind.into());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let [flags, loss] = reader.array()?;
        let mut number = || reader.bounded("a lag figure", u32::MAX as usize);
        Ok(Self {
            slow_link: flags & 1 != 0,
            slow_computer: flags & 2 != 0,
            loss: f32::from(loss.min(200)) / 200.0,
            ping: Duration::from_millis(number()? as u64),
            input_delay: Duration::from_millis(number()? as u64),
            ticks_behind: number()? as u32,
        })
    }
}

/// A player or a spectator, for the lobby and the scoreboard.
///
/// Peers learn of changes here at different moments, so game state must not depend on it. The game
/// follows [`Advance::roster_changes`](crate::Advance::roster_changes) instead.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub(crate) seat: SeatIndex,
    pub(crate) spectator: bool,
    pub(crate) peer: Option<PeerId>,
    pub(crate) steam_id: Option<u64>,
    pub(crate) occupant: Occupant,
    pub(crate) claim: Option<TokenDigest>,
    pub(crate) ready: bool,
    pub(crate) activity: Activity,
    pub(crate) lag: Lag,
}

impl Member {
    /// The players that the frames so far have seated, for a replay or a saved match.
    pub(crate) fn all_in(state: &MatchState) -> Vec<Self> {
        let member = |(seat, player): (usize, &PlayerState)| Self {
            seat,
            spectator: false,
            peer: None,
            steam_id: match player.occupant.account {
                Some(Account::Steam(id)) => Some(id),
                _ => None,
            },
            occupant: player.occupant.clone(),
            claim: player.claim,
            ready: true,
            activity: match player.presence {
                Presence::Present => Activity::Live,
                Presence::Absent | Presence::Dropped => Activity::Dropped,
            },
            lag: Lag::default(),
        };
        state.seated().map(member).collect()
    }

    /// The id that this member alone has, whatever happens to the connection.
    pub fn id(&self) -> MemberId {
        self.occupant.id
    }

    /// The account that the host vouches for, if any.
    pub fn account(&self) -> Option<&Account> {
        self.occupant.account.as_ref()
    }

    /// What the member gave to [`set_member_data`](crate::Session::set_member_data), or nothing. It
    /// comes from another computer, so check it.
    pub fn data(&self) -> &[u8] {
        &self.occupant.data
    }

    /// The player's seat, or `None` for a spectator.
    pub fn player(&self) -> Option<PlayerId> {
        (!self.spectator).then_some(PlayerId(self.seat as u16))
    }

    /// The member's connection, or `None` while dropped.
    pub fn peer(&self) -> Option<PeerId> {
        self.peer
    }

    /// Whether this member hosts the match. With a relay, or in a replay, nobody does.
    pub fn is_host(&self) -> bool {
        self.peer == Some(PeerId::HOST)
    }

    /// The Steam id that the host verified, if the member came through Steam.
    pub fn steam_id(&self) -> Option<u64> {
        self.steam_id
    }

    /// The name, cleaned of anything that isn't plain text. Names need not be unique.
    pub fn name(&self) -> &str {
        &self.occupant.name
    }

    /// The lobby's ready flag.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// What the member is doing.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// How the member keeps up.
    pub fn lag(&self) -> Lag {
        self.lag
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.seat as u64);
        out.extend([
            self.spectator.into(),
            self.ready.into(),
            self.activity as u8,
        ]);
        out.put_varint(self.peer.map_or(0, |peer| peer.0 + 1));
        out.put_varint(self.steam_id.unwrap_or(0));
        self.occupant.encode(out);
        put_claim(out, self.claim);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        use Activity::{Dropped, InLobby, Live, Loading};
        Ok(Self {
            seat: read_seat(reader)?,
            spectator: reader.bool()?,
            ready: reader.bool()?,
            activity: [InLobby, Loading, Live, Dropped][reader.bounded("an activity", 3)?],
            peer: reader.varint()?.checked_sub(1).map(PeerId),
            steam_id: Some(reader.varint()?).filter(|&id| id != 0),
            occupant: Occupant::decode(reader)?,
            claim: read_claim(reader)?,
            lag: Lag::default(),
        })
    }
}
