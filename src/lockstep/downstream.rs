//! What the host sends to a peer.

use std::time::Duration;

use super::charter::Ban;
use super::clock::{MILLISECOND, nanos};
use super::directive::Refusal;
use super::limits::{MAX_BANS, MAX_GAME_SETTINGS_BYTES};
use super::line::HostLine;
use super::log::{Run, read_number};
use super::member::{Member, SeatIndex, read_seat};
use super::occupant::{read_list, read_member_id, read_player};
use super::settings::MatchSettings;
use super::speed::Speed;
use super::succession::{Estate, Succession, Ticket};
use super::token::SeatToken;
use super::upstream::{ChatLine, FIRST_OPTIONAL_KIND};
use crate::checksum::{MAX_SELECTION_BYTES, Verdict};
use crate::ids::{MemberId, PlayerId, Tick};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

/// The most players named as holding up a match.
pub(crate) const MAX_WAITING: usize = 16;
/// The most that a [`Frames`] takes besides its records.
pub(crate) const FRAMES_OVERHEAD_BYTES: usize = 38 + 2 * MAX_WAITING;

/// Tells a player who aims which frame its newest datagram was in time for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Echo {
    pub(crate) sent_at: u16,
    /// The low byte of the frame's number.
    pub(crate) frame: u8,
}

/// Sealed frames, with what the host has of the receiver's play. It usually travels as a datagram.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Frames<'a> {
    /// The first input and the first command not yet received.
    pub(crate) inputs_received: u64,
    pub(crate) commands_received: u64,
    /// The players that a Strict match waits for, as varints.
    pub(crate) waiting: &'a [u8],
    pub(crate) frames: Run<'a>,
    pub(crate) echo: Option<Echo>,
}

/// Gives a peer its place: on admission, for each further match, and when the host moves it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Welcome {
    pub(crate) host_id: u64,
    /// The match's first frame. A later match's is past all frames of the one before.
    pub(crate) first_frame: u64,
    pub(crate) member: MemberId,
    pub(crate) tenure: u64,
    pub(crate) seat: SeatIndex,
    /// A new token, unless the peer's own stands.
    pub(crate) token: Option<SeatToken>,
    /// How many of this member's commands are sealed. The peer sends the rest again.
    pub(crate) commands_sealed: u64,
    /// For how long to dial again after a break in the running match.
    pub(crate) redial_limit: Duration,
    /// If the match can outlive its host: how many hosts, or tries at one, came before this.
    pub(crate) epoch: Option<u64>,
    /// From a host that has taken over, or a room that lasts: what the peer shows when it dials again.
    pub(crate) ticket: Option<Ticket>,
    pub(crate) settings: MatchSettings,
}

/// Where a peer gets the state on which the frames will run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It makes a new game.
    Start,
    /// A snapshot follows, and what frames it has are of no use.
    Snapshot,
    /// It has one already.
    Resume,
    /// A snapshot follows. Until then it keeps its frames, and any world in case none can be had.
    Reload,
    /// It has one, and never lost its place: its inputs go on as if the connection had held.
    Continue,
}

/// Starts a connection's frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamStart {
    pub(crate) origin: Origin,
    pub(crate) from: u64,
    /// Requests in the frames before this one were for an earlier connection.
    pub(crate) fresh: u64,
    /// The speed at frame `fresh`.
    pub(crate) speed: Speed,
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
        self.count += 1;
        self.tick = tick;
    }

    pub(crate) fn last(self) -> Option<Tick> {
        (self.count > 0).then_some(self.tick)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Downstream<'a> {
    Frames(Frames<'a>),
    Welcome(Welcome),
    Sync(StreamStart),
    Roster(Vec<Member>),
    /// A member lost the connection, and the seat is either `held` or free.
    Gone {
        member: MemberId,
        held: bool,
        reason: Reason,
    },
    /// The match's first frame, its checks, the host's line, and rows of a seat and its lag.
    Status(u64, Agreed, HostLine, &'a [u8]),
    /// The players' checksum, for a spectator to compare with its own.
    Reference(Tick, u64),
    AskParts(Tick),
    Verdict(Verdict),
    /// The match ended without these players' last checksums.
    Unchecked(Vec<PlayerId>),
    /// The snapshot that a reload waits for is not coming.
    KeepState,
    Chat(MemberId, ChatLine<'a>),
    /// The game's own settings, changed in the lobby.
    GameSettings(&'a [u8]),
    /// Every frame of the match has been sent, and the connection stays for another.
    MatchOver(Reason),
    /// How much of the snapshot that the receiver waits for has reached the host, and its size.
    Fetching(u64, u64),
    /// Which pieces the receiver is to send of its dump of the state before this frame.
    AskExcerpt(u64, &'a [u8]),
    Succession(Succession),
    /// For a successor.
    Estate(Box<Estate>),
    /// For a successor or a leader: the host's bans from this number on, or the next of them.
    Bans(usize, Vec<Ban>),
    /// Who leads the room.
    Leader(Option<MemberId>),
    /// For one who gave a directive.
    Refused(Refusal),
    /// Before any welcome: the first frame of the match that a relay has stored, and the first that it lacks.
    Recall(u64, u64),
    /// Whether nobody waits for the snapshots that the receiver is asked for.
    Leisure(bool),
}

const WELCOME: u8 = 3;

pub(crate) fn is_welcome(message: &[u8]) -> bool {
    message.first() == Some(&WELCOME)
}

pub(crate) fn put_players(out: &mut Vec<u8>, players: &[PlayerId]) {
    out.put_varint(players.len() as u64);
    for player in players {
        out.put_varint(player.0.into());
    }
}

impl<'a> Downstream<'a> {
    fn kind(&self) -> u8 {
        match self {
            Self::Frames(frames) => {
                let first = if frames.echo.is_some() { 18 } else { 1 };
                first + u8::from(!frames.waiting.is_empty())
            }
            Self::Welcome(_) => WELCOME,
            Self::Sync(_) => 4,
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
            Self::MatchOver(_) => 15,
            Self::Fetching(..) => 16,
            Self::AskExcerpt(..) => 17,
            Self::Succession(_) => 20,
            Self::Estate(_) => 21,
            Self::Bans(..) => 22,
            Self::Leader(_) => 23,
            Self::Refused(_) => 24,
            Self::Recall(..) => 25,
            Self::Leisure(_) => 26,
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.kind());
        match self {
            Self::Frames(frames) => frames.encode(out),
            Self::Welcome(welcome) => welcome.encode(out),
            Self::Sync(start) => {
                out.push(start.origin as u8);
                out.put_varint(start.from);
                out.put_varint(start.fresh);
                start.speed.encode(out);
            }
            Self::Roster(members) => {
                out.put_varint(members.len() as u64);
                members.iter().for_each(|member| member.encode(out));
            }
            Self::Gone {
                member,
                held,
                reason,
            } => {
                out.put_varint(member.0);
                out.push((*held).into());
                reason.encode(out);
            }
            Self::Status(first_frame, agreed, line, rows) => {
                out.put_varint(*first_frame);
                out.put_varint(agreed.count);
                out.put_varint(agreed.tick.0);
                out.push(*line as u8);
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
            Self::Chat(from, line) => {
                out.put_varint(from.0);
                line.encode(out);
            }
            Self::GameSettings(bytes) => out.put_blob(bytes),
            Self::MatchOver(reason) => reason.encode(out),
            Self::Fetching(first, second) | Self::Recall(first, second) => {
                out.put_varint(*first);
                out.put_varint(*second);
            }
            Self::Leader(leader) => out.put_varint(leader.map_or(0, |it| it.0)),
            Self::Leisure(has_time) => out.push((*has_time).into()),
            Self::Refused(refusal) => refusal.encode(out),
            Self::AskExcerpt(frame, selection) => {
                out.put_varint(*frame);
                out.put_blob(selection);
            }
            Self::Succession(succession) => succession.encode(out),
            Self::Estate(estate) => estate.encode(out),
            Self::Bans(from, bans) => {
                out.put_varint(*from as u64);
                out.put_varint(bans.len() as u64);
                bans.iter().for_each(|ban| ban.encode(out));
            }
        }
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Option<Self>, Malformed> {
        use Origin::{Continue, Reload, Resume, Snapshot, Start};
        let reader = &mut Reader::new(bytes);
        Ok(Some(match reader.u8()? {
            kind @ (1 | 2 | 18 | 19) => {
                Self::Frames(Frames::decode(matches!(kind, 2 | 19), kind >= 18, reader)?)
            }
            WELCOME => Self::Welcome(Welcome::decode(reader)?),
            4 => Self::Sync(StreamStart {
                origin: [Start, Snapshot, Resume, Reload, Continue]
                    [reader.bounded("an origin", 4)?],
                from: read_number(reader)?,
                fresh: read_number(reader)?,
                speed: Speed::decode(reader)?,
            }),
            5 => Self::Roster(read_list(reader, Member::decode)?),
            6 => Self::Gone {
                member: read_member_id(reader)?,
                held: reader.bool()?,
                reason: Reason::decode(reader)?,
            },
            7 => Self::Status(
                read_number(reader)?,
                Agreed {
                    count: read_number(reader)?,
                    tick: Tick(read_number(reader)?),
                },
                HostLine::decode(reader)?,
                reader.blob("the status rows' size", usize::MAX)?,
            ),
            8 => Self::Reference(Tick(read_number(reader)?), reader.u64()?),
            9 => Self::AskParts(Tick(read_number(reader)?)),
            10 => Self::Verdict(Verdict::decode(reader)?),
            11 => Self::Unchecked(read_list(reader, read_player)?),
            12 => Self::KeepState,
            13 => Self::Chat(read_member_id(reader)?, ChatLine::decode(reader)?),
            14 => {
                Self::GameSettings(reader.blob("the game settings' size", MAX_GAME_SETTINGS_BYTES)?)
            }
            15 => Self::MatchOver(Reason::decode(reader)?),
            16 => Self::Fetching(read_number(reader)?, read_number(reader)?),
            17 => Self::AskExcerpt(
                read_number(reader)?,
                reader.blob("a selection's size", MAX_SELECTION_BYTES)?,
            ),
            20 => Self::Succession(Succession::decode(reader)?),
            21 => Self::Estate(Box::new(Estate::decode(reader)?)),
            22 => Self::Bans(
                reader.bounded("a ban's number", MAX_BANS)?,
                read_list(reader, Ban::decode)?,
            ),
            23 => Self::Leader(Some(read_member_id(reader)?).filter(|it| it.0 != 0)),
            24 => Self::Refused(Refusal::decode(reader)?),
            25 => Self::Recall(read_number(reader)?, read_number(reader)?),
            26 => Self::Leisure(reader.bool()?),
            FIRST_OPTIONAL_KIND.. => return Ok(None),
            _ => return Err(Malformed::Invalid("lockstep message")),
        }))
    }
}

impl<'a> Frames<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.inputs_received);
        out.put_varint(self.commands_received);
        if !self.waiting.is_empty() {
            out.put_blob(self.waiting);
        }
        self.frames.encode(out);
        if let Some(echo) = self.echo {
            out.extend(echo.sent_at.to_le_bytes());
            out.push(echo.frame);
        }
    }

    fn decode(
        has_waiting: bool,
        has_echo: bool,
        reader: &mut Reader<'a>,
    ) -> Result<Self, Malformed> {
        Ok(Self {
            inputs_received: read_number(reader)?,
            commands_received: read_number(reader)?,
            waiting: match has_waiting {
                true => reader.blob("the waiting list's size", 2 * MAX_WAITING)?,
                false => &[],
            },
            frames: Run::decode(reader)?,
            echo: (has_echo.then(|| reader.array()).transpose()?).map(|[low, high, frame]| Echo {
                sent_at: u16::from_le_bytes([low, high]),
                frame,
            }),
        })
    }
}

impl Welcome {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.host_id);
        out.put_varint(self.first_frame);
        out.put_varint(self.member.0);
        out.put_varint(self.tenure);
        out.put_varint(self.seat as u64);
        out.push(self.token.is_some().into());
        out.extend(self.token.iter().flat_map(|token| token.0));
        out.put_varint(self.commands_sealed);
        out.put_varint((nanos(self.redial_limit) / MILLISECOND) as u64);
        out.put_varint(self.epoch.map_or(0, |epoch| epoch + 1));
        out.push(self.ticket.is_some().into());
        self.ticket.iter().for_each(|ticket| ticket.encode(out));
        self.settings.encode(out);
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let welcome = Self {
            host_id: reader.u64()?,
            first_frame: read_number(reader)?,
            member: read_member_id(reader)?,
            tenure: read_number(reader)?,
            seat: read_seat(reader)?,
            token: (reader.bool()?.then(|| reader.array().map(SeatToken))).transpose()?,
            commands_sealed: read_number(reader)?,
            redial_limit: Duration::from_millis(reader.varint()?),
            epoch: read_number(reader)?.checked_sub(1),
            ticket: reader.bool()?.then(|| Ticket::decode(reader)).transpose()?,
            settings: MatchSettings::decode(reader.rest())?,
        };
        if welcome.seat >= welcome.settings.seats() {
            return Err(Malformed::Invalid("seat"));
        }
        Ok(welcome)
    }
}
