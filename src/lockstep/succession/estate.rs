//! What only the host knows, and its successors must: the rest is in the roster and the frames.

use super::lineage::Lineage;
use crate::ids::{MemberId, Tick};
use crate::lockstep::charter::NetworkKey;
use crate::lockstep::config::HouseRules;
use crate::lockstep::log::read_number;
use crate::lockstep::occupant::{read_list, read_member_id};
use crate::lockstep::sequel::Sequel;
use crate::lockstep::token::{TokenDigest, put_claim, read_claim};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

/// A successor knows why this many of the latest have gone. The rest hear that their seat has expired.
pub(crate) const MAX_DEPARTURES: usize = 64;

/// What the host's endpoint asks of a newcomer, and how it is found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) has_password: bool,
    pub(crate) needs_approval: bool,
    pub(crate) is_announced: bool,
}

/// What a member's world is worth, if it has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    Sound,
    Doubtful,
    Diverged,
}

/// Why a member with a seat is not connected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Absence {
    Held(Reason),
    Reserved { is_open: bool },
}

/// The part of a member's record that the roster lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Heirloom {
    pub(crate) member: MemberId,
    pub(crate) tenure: u64,
    pub(crate) network: Option<NetworkKey>,
    pub(crate) trust: Trust,
    pub(crate) absence: Option<Absence>,
}

/// Someone who has lost a seat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Departure {
    pub(crate) member: MemberId,
    pub(crate) claim: Option<TokenDigest>,
    /// What it is told when it comes back, or `None` if it may come as a newcomer.
    pub(crate) answer: Option<Reason>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Estate {
    pub(crate) rules: HouseRules,
    pub(crate) entry: Entry,
    pub(crate) lineage: Lineage,
    /// Of the match that the next three are about.
    pub(crate) first_frame: u64,
    pub(crate) began_from_save: bool,
    pub(crate) is_reunion: bool,
    pub(crate) end: Option<(Tick, Reason, Sequel)>,
    pub(crate) last_member: MemberId,
    pub(crate) members: Vec<Heirloom>,
    pub(crate) departures: Vec<Departure>,
}

impl Heirloom {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.member.0);
        out.put_varint(self.tenure);
        put_claim(out, self.network);
        out.push(self.trust as u8);
        match &self.absence {
            None => out.push(0),
            Some(Absence::Reserved { is_open }) => out.push(1 + u8::from(*is_open)),
            Some(Absence::Held(reason)) => {
                out.push(3);
                reason.encode(out);
            }
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        use Trust::{Diverged, Doubtful, Sound};
        Ok(Self {
            member: read_member_id(reader)?,
            tenure: read_number(reader)?,
            network: read_claim(reader)?,
            trust: [Sound, Doubtful, Diverged][reader.bounded("a world's worth", 2)?],
            absence: match reader.bounded("an absence", 3)? {
                0 => None,
                3 => Some(Absence::Held(Reason::decode(reader)?)),
                kind => Some(Absence::Reserved { is_open: kind == 2 }),
            },
        })
    }
}

impl Departure {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.member.0);
        put_claim(out, self.claim);
        out.push(self.answer.is_some().into());
        self.answer.iter().for_each(|answer| answer.encode(out));
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            member: read_member_id(reader)?,
            claim: read_claim(reader)?,
            answer: reader.bool()?.then(|| Reason::decode(reader)).transpose()?,
        })
    }
}

impl Estate {
    pub(crate) fn heirloom(&self, member: MemberId) -> Option<&Heirloom> {
        self.members.iter().find(|it| it.member == member)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.rules.encode(out);
        let entry = self.entry;
        out.extend([entry.has_password, entry.needs_approval, entry.is_announced].map(u8::from));
        self.lineage.encode(out);
        out.put_varint(self.first_frame);
        out.extend([self.began_from_save, self.is_reunion, self.end.is_some()].map(u8::from));
        if let Some((tick, reason, sequel)) = &self.end {
            out.put_varint(tick.0);
            reason.encode(out);
            out.push(*sequel as u8);
        }
        out.put_varint(self.last_member.0);
        out.put_varint(self.members.len() as u64);
        self.members.iter().for_each(|it| it.encode(out));
        out.put_varint(self.departures.len() as u64);
        self.departures.iter().for_each(|it| it.encode(out));
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let read_end = |reader: &mut Reader<'_>| {
            let (tick, reason) = (Tick(reader.varint()?), Reason::decode(reader)?);
            let sequels = [Sequel::Disband, Sequel::Lobby, Sequel::Rematch];
            Ok((tick, reason, sequels[reader.bounded("a sequel", 2)?]))
        };
        Ok(Self {
            rules: HouseRules::decode(reader)?,
            entry: Entry {
                has_password: reader.bool()?,
                needs_approval: reader.bool()?,
                is_announced: reader.bool()?,
            },
            lineage: Lineage::decode(reader)?,
            first_frame: read_number(reader)?,
            began_from_save: reader.bool()?,
            is_reunion: reader.bool()?,
            end: reader.bool()?.then(|| read_end(reader)).transpose()?,
            last_member: read_member_id(reader)?,
            members: read_list(reader, Heirloom::decode)?,
            departures: read_list(reader, Departure::decode)?,
        })
    }
}
