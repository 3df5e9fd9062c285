//! The players whose word can replace the host.

use crate::ids::MemberId;
use crate::lockstep::log::read_number;
use crate::lockstep::occupant::{read_list, read_member_id};
use crate::wire::{Malformed, Reader, Writer};

/// The connected players but the host, in order of id.
///
/// A change can't reach everyone at once. So until half of the `former` electors have heard of it, a
/// takeover needs most of both lists, and two groups can never each be a majority.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Electorate {
    /// Of the message that told of it. It counts up within an epoch.
    pub(crate) version: u64,
    pub(crate) electors: Vec<MemberId>,
    pub(crate) former: Vec<MemberId>,
}

impl Electorate {
    pub(crate) fn lists(&self) -> [&[MemberId]; 2] {
        [&self.electors, &self.former]
    }

    pub(crate) fn has(&self, member: MemberId) -> bool {
        self.electors.binary_search(&member).is_ok()
    }

    /// Whether it is in either list, and so has a say in a takeover.
    pub(crate) fn counts(&self, member: MemberId) -> bool {
        self.lists().iter().any(|list| list.contains(&member))
    }

    /// Whether more than half of each list `agrees`.
    pub(crate) fn has_quorum(&self, agrees: impl Fn(MemberId) -> bool) -> bool {
        !self.electors.is_empty()
            && is_majority(&self.electors, &agrees)
            && (self.former.is_empty() || is_majority(&self.former, &agrees))
    }

    /// Leaves out one who has left the match, and so votes for nobody. Returns whether it was in.
    pub(crate) fn strike(&mut self, member: MemberId) -> bool {
        let count = self.electors.len() + self.former.len();
        self.electors.retain(|&it| it != member);
        self.former.retain(|&it| it != member);
        self.electors.len() + self.former.len() < count
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.version);
        for list in self.lists() {
            out.put_varint(list.len() as u64);
            list.iter().for_each(|member| out.put_varint(member.0));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let this = Self {
            version: read_number(reader)?,
            electors: read_list(reader, read_member_id)?,
            former: read_list(reader, read_member_id)?,
        };
        match this.lists().iter().all(|it| it.is_sorted_by(|a, b| a < b)) {
            true => Ok(this),
            false => Err(Malformed::Invalid("order of electors")),
        }
    }
}

pub(crate) fn is_majority(list: &[MemberId], agrees: impl Fn(MemberId) -> bool) -> bool {
    2 * list.iter().filter(|&&member| agrees(member)).count() > list.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(numbers: &[u64]) -> Vec<MemberId> {
        numbers.iter().copied().map(MemberId).collect()
    }

    #[test]
    fn a_change_needs_most_of_both_lists_and_half_is_not_most() {
        let electorate = Electorate {
            version: 1,
            electors: ids(&[2, 3, 4, 5]),
            former: ids(&[2, 3]),
        };
        let wins = |voters: &[u64]| electorate.has_quorum(|it| voters.contains(&it.0));
        assert!(wins(&[2, 3, 4]));
        assert!(!wins(&[2, 3]) && !wins(&[3, 4, 5]) && !wins(&[]));
        assert!(!Electorate::default().has_quorum(|_| true));
    }
}
