//! What has become of a seat since the last tick. A save carries it, so that one made in a pause is true.

use super::occupant::{Occupant, read_player};
use super::state::{MatchState, PlayerState, Presence};
use super::token::{TokenDigest, put_claim, read_claim};
use crate::ids::PlayerId;
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

/// How a seat differs from what the world has heard.
#[derive(Debug, Clone)]
pub(crate) struct Untold {
    pub(crate) player: PlayerId,
    /// Why the one whom the world knows has left. Without it, another owner has taken over.
    pub(crate) leave: Option<Reason>,
    pub(crate) owner: Option<(Occupant, Option<TokenDigest>)>,
}

impl Untold {
    pub(crate) fn apply(&self, state: &mut MatchState) {
        let Some(seat) = state.players.get_mut(self.player.index()) else {
            return;
        };
        match self.owner.clone() {
            None => *seat = PlayerState::default(),
            Some((occupant, claim)) => {
                if seat.presence == Presence::Absent || seat.occupant.id != occupant.id {
                    seat.presence = Presence::Present;
                }
                (seat.occupant, seat.claim) = (occupant, claim);
            }
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.player.0.into());
        out.push(self.leave.is_some().into());
        self.leave.iter().for_each(|reason| reason.encode(out));
        out.push(self.owner.is_some().into());
        if let Some((occupant, claim)) = &self.owner {
            occupant.encode(out);
            put_claim(out, *claim);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let player = read_player(reader)?;
        let leave = reader.bool()?.then(|| Reason::decode(reader)).transpose()?;
        let owner = match reader.bool()? {
            true => Some((Occupant::decode(reader)?, read_claim(reader)?)),
            false => None,
        };
        // Nobody can take over from a player and be nobody.
        match leave.is_some() || owner.is_some() {
            true => Ok(Self {
                player,
                leave,
                owner,
            }),
            false => Err(Malformed::Invalid("change of a seat")),
        }
    }
}
