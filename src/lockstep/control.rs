//! What a frame holds besides inputs and commands: changes of the roster, pauses and requests.

use super::occupant::{Account, Occupant, read_player};
use super::speed::Speed;
use super::token::TokenDigest;
use crate::ids::{MemberId, PlayerId};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

/// A change in who plays. It happens on the same tick for every peer and in the replay.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RosterChange {
    /// A new player takes a seat. Those who start the match join on its first tick.
    #[non_exhaustive]
    Joined {
        /// The seat.
        player: PlayerId,
        /// Their name.
        name: String,
        /// Their id, which no other member of this match has had or will have.
        member: MemberId,
        /// The account that the host vouches for, if any.
        account: Option<Account>,
        /// Their [own data](crate::Session::set_member_data) as it was when they joined.
        data: Vec<u8>,
    },
    /// The host [gave the seat](crate::Session::open_seat) to someone else, who carries on with all that
    /// belongs to it. If the seat was dropped, `Returned` follows.
    #[non_exhaustive]
    Reassigned {
        /// The seat.
        player: PlayerId,
        /// The new player's name.
        name: String,
        /// The new player's id.
        member: MemberId,
        /// The account that the host vouches for, if any.
        account: Option<Account>,
        /// The new player's own data.
        data: Vec<u8>,
    },
    /// A player is gone for good, and the seat is free.
    #[non_exhaustive]
    Left {
        /// The seat.
        player: PlayerId,
        /// Why.
        reason: Reason,
    },
    /// A player lost the connection. The seat is held, and its input is the default meanwhile.
    #[non_exhaustive]
    Dropped {
        /// The seat.
        player: PlayerId,
        /// Why.
        reason: Reason,
    },
    /// A dropped player is back.
    #[non_exhaustive]
    Returned {
        /// The seat.
        player: PlayerId,
    },
}

impl RosterChange {
    /// The seat that changed.
    pub fn player(&self) -> PlayerId {
        let (Self::Joined { player, .. }
        | Self::Reassigned { player, .. }
        | Self::Left { player, .. }
        | Self::Dropped { player, .. }
        | Self::Returned { player }) = self;
        *player
    }

    pub(crate) fn joined(player: PlayerId, occupant: Occupant) -> Self {
        Self::Joined {
            player,
            name: occupant.name,
            member: occupant.id,
            account: occupant.account,
            data: occupant.data,
        }
    }

    pub(crate) fn reassigned(player: PlayerId, occupant: Occupant) -> Self {
        Self::Reassigned {
            player,
            name: occupant.name,
            member: occupant.id,
            account: occupant.account,
            data: occupant.data,
        }
    }

    /// Who takes the seat, if someone does.
    pub(crate) fn newcomer(&self) -> Option<Occupant> {
        match self.clone() {
            Self::Joined {
                name,
                member: id,
                account,
                data,
                ..
            }
            | Self::Reassigned {
                name,
                member: id,
                account,
                data,
                ..
            } => Some(Occupant {
                id,
                name,
                account,
                data,
            }),
            _ => None,
        }
    }
}

/// What a frame holds besides inputs and commands. Requests apply to the state after the frame.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Control {
    Roster(RosterChange),
    Paused(PlayerId),
    Resumed(PlayerId),
    /// Everyone takes a checksum, although the interval does not call for one.
    Check,
    /// This player, or the spectator with this number, saves a snapshot for the host.
    Save(PlayerId),
    /// This player dumps its state for the host.
    Dump(PlayerId),
    /// This player stops and waits for a snapshot.
    Reload(PlayerId),
    /// This player's session has caught up, and the ticks count on its input from now on.
    Seated(PlayerId),
    /// The token with this digest claims the seat from now on, in a saved match too.
    Claim(PlayerId, TokenDigest),
    /// The frames after the next come at this speed.
    Speed(Speed),
    End(Reason),
}

impl Control {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (tag, player) = match self {
            Self::Roster(RosterChange::Joined { player, .. }) => (1, Some(player)),
            Self::Roster(RosterChange::Left { player, .. }) => (2, Some(player)),
            Self::Roster(RosterChange::Dropped { player, .. }) => (3, Some(player)),
            Self::Roster(RosterChange::Returned { player }) => (4, Some(player)),
            Self::Paused(player) => (5, Some(player)),
            Self::Resumed(player) => (6, Some(player)),
            Self::Check => (7, None),
            Self::Save(player) => (8, Some(player)),
            Self::Dump(player) => (9, Some(player)),
            Self::Reload(player) => (10, Some(player)),
            Self::Seated(player) => (11, Some(player)),
            Self::End(_) => (12, None),
            Self::Roster(RosterChange::Reassigned { player, .. }) => (13, Some(player)),
            Self::Claim(player, _) => (14, Some(player)),
            Self::Speed(_) => (15, None),
        };
        out.put_section(tag, true, |out| {
            if let Some(player) = player {
                out.put_varint(player.0.into());
            }
            match self {
                Self::Roster(
                    RosterChange::Left { reason, .. } | RosterChange::Dropped { reason, .. },
                )
                | Self::End(reason) => reason.encode(out),
                Self::Roster(change) => change.newcomer().iter().for_each(|it| it.encode(out)),
                Self::Claim(_, digest) => out.extend(digest),
                Self::Speed(speed) => speed.encode(out),
                _ => {}
            }
        });
    }

    /// `None` for a control from a later version that may be passed over.
    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Option<Self>, Malformed> {
        let mut section = reader.section()?.ok_or(Malformed::Truncated)?;
        let body = &mut section.body;
        Ok(Some(match section.tag {
            1 => {
                let player = read_player(body)?;
                let mut after_name = body.clone();
                let named = Occupant::decode_name(&mut after_name)?;
                let occupant = match after_name.is_empty() {
                    true => named,
                    false => Occupant::decode(body)?,
                };
                Self::Roster(RosterChange::joined(player, occupant))
            }
            2 => Self::Roster(RosterChange::Left {
                player: read_player(body)?,
                reason: Reason::decode(body)?,
            }),
            3 => Self::Roster(RosterChange::Dropped {
                player: read_player(body)?,
                reason: Reason::decode(body)?,
            }),
            4 => Self::Roster(RosterChange::Returned {
                player: read_player(body)?,
            }),
            5 => Self::Paused(read_player(body)?),
            6 => Self::Resumed(read_player(body)?),
            7 => Self::Check,
            8 => Self::Save(read_player(body)?),
            9 => Self::Dump(read_player(body)?),
            10 => Self::Reload(read_player(body)?),
            11 => Self::Seated(read_player(body)?),
            12 => Self::End(Reason::decode(body)?),
            13 => Self::Roster(RosterChange::reassigned(
                read_player(body)?,
                Occupant::decode(body)?,
            )),
            14 => Self::Claim(read_player(body)?, body.array()?),
            15 => Self::Speed(Speed::decode(body)?),
            _ => return section.skip().map(|()| None),
        }))
    }
}
