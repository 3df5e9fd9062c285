//! What the host sends to a peer.

use super::frame::read_player;
use super::limits::{MAX_CHAT_BYTES, MAX_GAME_SETTINGS_BYTES, MAX_MEMBERS};
use super::log::{Run, read_number};
use super::member::{Member, SeatIndex, read_seat};
use super::settings::MatchSettings;
use super::token::SeatToken;
use super::upstream::FIRST_OPTIONAL_KIND;
use crate::checksum::Verdict;
use crate::ids::{PlayerId, Tick};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

/// Counts the hosts that a match has had. It is always 0, and leaves room for host migration.
const EPOCH: u8 = 0;
/// The most players named as holding up a match.
pub(crate) const MAX_WAITING: usize = 16;
/// The most that a [`Frames`] takes besides its records.
pub(crate) const FRAMES_OVERHEAD_BYTES: usize = 36 + 2 * MAX_WAITING;

/// Sealed frames, with what the host has of the receiver's play. It usually travels as a datagram.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Frames<'a> {
    /// The first input and the first command not yet received.
    pub(crate) inputs_received: u64,
    pub(crate) commands_received: u64,
    /// The players that a Strict match waits for, as varints.
    pub(crate) waiting: &'a [u8],
    pub(crate) frames: Run<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Welcome {
    pub(crate) match_id: u64,
    pub(crate) seat: SeatIndex,
    pub(crate) token: SeatToken,
    /// How many of this seat's commands are sealed. The peer sends the rest again.
    pub(crate) commands_sealed: u64,
    pub(crate) settings: MatchSettings,
}

/// Where a peer gets the state on which the frames will run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It makes a new game.
    Start,
    /// A snapshot follows.
    Snapshot,
    /// It has one already.
    Resume,
}

/// The checks so far on which all agreed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Agreed {
    pub(crate) count: u64,
    /// The last of them, if `count` is not 0.
    pub(crate) tick: Tick,
}

impl Agreed {
    pub(crate) fn add(&mut self, tick: Tick) {
        (self.count, self.tick) = (self.count + 1, tick);
    }

    pub(crate) fn last(self) -> Option<Tick> {
        (self.count > 0).then_some(self.tick)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Downstream<'a> {
    Frames(Frames<'a>),
    Welcome(Welcome),
    /// Frames follow from `from`. Requests in those before `fresh` were for an earlier connection.
    Sync {
        origin: Origin,
        from: u64,
        fresh: u64,
    },
    Roster(Vec<Member>),
    /// A member lost the connection, and the seat is either `held` or free.
    Gone {
        seat: SeatIndex,
        held: bool,
        reason: Reason,
    },
    /// With rows of a seat and its lag.
    Status(Agreed, &'a [u8]),
    /// The players' checksum, for a spectator to compare with its own.
    Reference(Tick, u64),
    AskParts(Tick),
    Verdict(Verdict),
    /// The match ended without these players' last checksums.
    Unchecked(Vec<PlayerId>),
    /// The snapshot that a reload waits for is not coming.
    KeepState,
    Chat(SeatIndex, &'a str),
    /// The game's own settings, changed in the lobby.
    GameSettings(&'a [u8]),
}

pub(crate) fn put_players(out: &mut Vec<u8>, players: &[PlayerId]) {
    out.put_varint(players.len() as u64);
    for player in players {
        out.put_varint(player.0.into());
    }
}

/// Reads a count of at most one per member, and that many items.
pub(crate) fn read_list<'a, T>(
    reader: &mut Reader<'a>,
    mut item: impl FnMut(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let count = reader.bounded("a list's length", MAX_MEMBERS)?;
    (0..count).map(|_| item(reader)).collect()
}

impl<'a> Downstream<'a> {
    fn kind(&self) -> u8 {
        match self {
            Self::Frames(frames) if frames.waiting.is_empty() => 1,
            Self::Frames(_) => 2,
            Self::Welcome(_) => 3,
            Self::Sync { .. } => 4,
            Self::Roster(_) => 5,
            Self::Gone { .. } => 6,
            Self::Status(..) => 7,
            Self::Reference(..) => 8,
            Self::AskParts(_) => 9,
            Self::Verdict(_) => 10,
            Self::Unchecked(_) => 11,
            Self::KeepState => 12,
            Self::Chat(..) => 13,
            Self::GameSettings(_) => 14,
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.kind());
        match self {
            Self::Frames(frames) => frames.encode(out),
            Self::Welcome(welcome) => welcome.encode(out),
            Self::Sync {
                origin,
                from,
                fresh,
            } => {
                out.push(*origin as u8);
                out.put_varint(*from);
                out.put_varint(*fresh);
            }
            Self::Roster(members) => {
                out.put_varint(members.len() as u64);
                members.iter().for_each(|member| member.encode(out));
            }
            Self::Gone { seat, held, reason } => {
                out.put_varint(*seat as u64);
                out.push((*held).into());
                reason.encode(out);
            }
            Self::Status(agreed, rows) => {
                out.put_varint(agreed.count);
                out.put_varint(agreed.tick.0);
                out.put_blob(rows);
            }
            Self::Reference(tick, sum) => {
                out.put_varint(tick.0);
                out.put_u64(*sum);
            }
            Self::AskParts(tick) => out.put_varint(tick.0),
            Self::Verdict(verdict) => verdict.encode(out),
            Self::Unchecked(players) => put_players(out, players),
            Self::KeepState => {}
            Self::Chat(seat, text) => {
                out.put_varint(*seat as u64);
                out.put_text(text);
            }
            Self::GameSettings(bytes) => out.put_blob(bytes),
        }
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Option<Self>, Malformed> {
        let reader = &mut Reader::new(bytes);
        Ok(Some(match reader.u8()? {
            kind @ (1 | 2) => Self::Frames(Frames::decode(kind == 2, reader)?),
            3 => Self::Welcome(Welcome::decode(reader)?),
            4 => Self::Sync {
                origin: [Origin::Start, Origin::Snapshot, Origin::Resume]
                    [reader.bounded("an origin", 2)?],
                from: read_number(reader)?,
                fresh: read_number(reader)?,
            },
            5 => Self::Roster(read_list(reader, Member::decode)?),
            6 => Self::Gone {
                seat: read_seat(reader)?,
                held: reader.bool()?,
                reason: Reason::decode(reader)?,
            },
            7 => Self::Status(
                Agreed {
                    count: read_number(reader)?,
                    tick: Tick(read_number(reader)?),
                },
                reader.blob("the status rows' size", usize::MAX)?,
            ),
            8 => Self::Reference(Tick(read_number(reader)?), reader.u64()?),
            9 => Self::AskParts(Tick(read_number(reader)?)),
            10 => Self::Verdict(Verdict::decode(reader)?),
            11 => Self::Unchecked(read_list(reader, read_player)?),
            12 => Self::KeepState,
            13 => Self::Chat(
                read_seat(reader)?,
                reader.text("a chat line's length", MAX_CHAT_BYTES)?,
            ),
            14 => {
                Self::GameSettings(reader.blob("the game settings' size", MAX_GAME_SETTINGS_BYTES)?)
            }
            FIRST_OPTIONAL_KIND.. => return Ok(None),
            _ => return Err(Malformed::Invalid("lockstep message")),
        }))
    }
}

impl<'a> Frames<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(EPOCH);
        out.put_varint(self.inputs_received);
        out.put_varint(self.commands_received);
        if !self.waiting.is_empty() {
            out.put_blob(self.waiting);
        }
        self.frames.encode(out);
    }

    fn decode(has_waiting: bool, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        if reader.u8()? != EPOCH {
            return Err(Malformed::Invalid("epoch"));
        }
        Ok(Self {
            inputs_received: read_number(reader)?,
            commands_received: read_number(reader)?,
            waiting: match has_waiting {
                true => reader.blob("the waiting list's size", 2 * MAX_WAITING)?,
                false => &[],
            },
            frames: Run::decode(reader)?,
        })
    }
}

impl Welcome {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.match_id);
        out.put_varint(self.seat as u64);
        out.extend(self.token.0);
        out.put_varint(self.commands_sealed);
        self.settings.encode(out);
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let welcome = Self {
            match_id: reader.u64()?,
            seat: read_seat(reader)?,
            token: SeatToken(reader.array()?),
            commands_sealed: read_number(reader)?,
            settings: MatchSettings::decode(reader.rest())?,
        };
        if welcome.seat >= welcome.settings.seats() {
            return Err(Malformed::Invalid("seat"));
        }
        Ok(welcome)
    }
}
