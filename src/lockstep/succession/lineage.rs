//! How a host tells whether the frames that a member ran under an earlier host are the match's.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::lockstep::limits::MAX_DELAY_TICKS;
use crate::lockstep::log::read_number;
use crate::wire::{Malformed, Reader, Writer};

/// A member who has been away for more changes of host than this loads a snapshot.
const MAX_ANCESTORS: usize = 16;

/// The match's earlier hosts by their ids, each with the first of its frames that the match lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Lineage(Vec<(u64, u64)>);

impl Lineage {
    /// The match goes on from `host`'s frames before `end`.
    pub(crate) fn branch(&mut self, host: u64, end: u64) {
        if self.0.len() == MAX_ANCESTORS {
            self.0.remove(0);
        }
        self.0.push((host, end));
        self.0.iter_mut().for_each(|it| it.1 = it.1.min(end));
    }

    pub(crate) fn knows(&self, host: u64) -> bool {
        self.0.iter().any(|it| it.0 == host)
    }

    /// Whether the match has all of `host`'s frames before `end`.
    pub(crate) fn includes(&self, host: u64, end: u64) -> bool {
        self.0.iter().any(|it| it.0 == host && end <= it.1)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.0.len() as u64);
        for &(host, end) in &self.0 {
            out.put_u64(host);
            out.put_varint(end);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let count = reader.bounded("the number of earlier hosts", MAX_ANCESTORS)?;
        let ancestors = (0..count).map(|_| Ok((reader.u64()?, read_number(reader)?)));
        ancestors.collect::<Result<_, _>>().map(Self)
    }
}

/// A hash of a member's last frames. Under Strict those may be drafts that it filled in itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tail {
    pub(crate) len: u64,
    hash: u64,
}

impl Tail {
    pub(crate) fn of<'a>(frames: impl Iterator<Item = &'a [u8]>) -> Self {
        frames.fold(Self::default(), |tail, frame| Self {
            len: tail.len + 1,
            hash: xxh3_64_with_seed(frame, tail.hash),
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.len);
        out.put_u64(self.hash);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            len: reader.bounded("a tail's length", MAX_DELAY_TICKS as usize + 1)? as u64,
            hash: reader.u64()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_branch_can_cut_an_earlier_hosts_frames_short() {
        let mut lineage = Lineage::default();
        lineage.branch(1, 100);
        assert!(lineage.includes(1, 100) && !lineage.includes(1, 101) && !lineage.includes(2, 0));
        lineage.branch(2, 90);
        assert!(lineage.includes(1, 90) && !lineage.includes(1, 91));
    }
}
