//! What the host tells everyone about its successors, and what a successor tells the host.

use super::electorate::Electorate;
use super::ticket::{Ticket, TicketKey};
use crate::ids::MemberId;
use crate::lockstep::charter::Whereabouts;
use crate::lockstep::limits::MAX_MEMBERS;
use crate::lockstep::occupant::read_member_id;
use crate::wire::{Malformed, Reader, Writer};

/// A match survives the loss of its host and all but one of these at once.
pub(crate) const MAX_SUCCESSORS: usize = 3;

/// Where a successor listens, and what the receiver of this message shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) whereabouts: Whereabouts,
    pub(crate) port: u16,
    pub(crate) ticket: Ticket,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Heir {
    pub(crate) member: MemberId,
    /// Whether most players have a line to it. Only then may it take over.
    pub(crate) is_ready: bool,
    /// `None` until it has told this host.
    pub(crate) place: Option<Place>,
}

/// Whether the host means to go on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum HostStatus {
    #[default]
    Holds,
    /// It has lost most players, seals nothing, and looks for a later epoch.
    Stalled,
    /// It hands the match over.
    Yields,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Succession {
    pub(crate) status: HostStatus,
    pub(crate) electorate: Electorate,
    /// The first in line comes first.
    pub(crate) heirs: Vec<Heir>,
}

/// A successor's word that it listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Readiness {
    pub(crate) port: u16,
    pub(crate) key: TicketKey,
    /// How many electors have no line to it.
    pub(crate) unreached: usize,
    /// Whether the others are enough for a takeover.
    pub(crate) has_quorum: bool,
}

fn read_port(reader: &mut Reader<'_>) -> Result<u16, Malformed> {
    Ok(reader.bounded("a port", u16::MAX.into())? as u16)
}

impl Heir {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.member.0);
        out.push(self.is_ready.into());
        let Some(place) = self.place else {
            return out.push(0);
        };
        match place.whereabouts {
            Whereabouts::Ip(address) => {
                out.push(1);
                out.extend(address);
            }
            Whereabouts::Steam(id) => {
                out.push(2);
                out.put_u64(id);
            }
        }
        out.put_varint(place.port.into());
        place.ticket.encode(out);
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (member, is_ready) = (read_member_id(reader)?, reader.bool()?);
        let whereabouts = match reader.bounded("a kind of place", 2)? {
            0 => None,
            1 => Some(Whereabouts::Ip(reader.array()?)),
            _ => Some(Whereabouts::Steam(reader.u64()?)),
        };
        let place = whereabouts.map(|whereabouts| {
            Ok(Place {
                whereabouts,
                port: read_port(reader)?,
                ticket: Ticket::decode(reader)?,
            })
        });
        Ok(Self {
            member,
            is_ready,
            place: place.transpose()?,
        })
    }
}

impl Succession {
    pub(crate) fn heir(&self, member: MemberId) -> Option<&Heir> {
        self.heirs.iter().find(|heir| heir.member == member)
    }

    /// Those who may take over, in their order.
    pub(crate) fn ready(&self) -> impl Iterator<Item = MemberId> {
        let ready = self.heirs.iter().filter(|heir| heir.is_ready);
        ready.map(|heir| heir.member)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.status as u8);
        self.electorate.encode(out);
        out.put_varint(self.heirs.len() as u64);
        self.heirs.iter().for_each(|heir| heir.encode(out));
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        use HostStatus::{Holds, Stalled, Yields};
        Ok(Self {
            status: [Holds, Stalled, Yields][reader.bounded("a host's status", 2)?],
            electorate: Electorate::decode(reader)?,
            heirs: (0..reader.bounded("the number of successors", MAX_SUCCESSORS)?)
                .map(|_| Heir::decode(reader))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Readiness {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.port.into());
        self.key.encode(out);
        out.put_varint(self.unreached as u64);
        out.push(self.has_quorum.into());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            port: read_port(reader)?,
            key: TicketKey::decode(reader)?,
            unreached: reader.bounded("a number of electors", MAX_MEMBERS)?,
            has_quorum: reader.bool()?,
        })
    }
}
