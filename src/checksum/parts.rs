//! The checksums of a state's named parts.

use std::ops::Range;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::{ChecksumError, check_part};
use super::hash;
use super::scheme::Scheme;
use super::verdict::{MAX_PART_NAME_BYTES, MAX_PARTS};
use crate::wire::{Malformed, Reader, Writer};

/// One state's checksums, part by part. Once it has held a state, it refills without allocating.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct PartSums {
    scheme: Scheme,
    names: String,
    /// Each part's place in `names`, and its checksum.
    parts: Vec<(Range<usize>, u64)>,
}

impl PartSums {
    /// Parts that are added from now on are hashed by `scheme`.
    pub(crate) fn set_scheme(&mut self, scheme: Scheme) {
        self.scheme = scheme;
    }

    pub(crate) fn clear(&mut self) {
        self.names.clear();
        self.parts.clear();
    }

    /// Adds a part. After an error nothing has been added.
    pub(crate) fn add<T: Serialize + ?Sized>(
        &mut self,
        name: &str,
        value: &T,
    ) -> Result<(), ChecksumError> {
        self.add_sum(name, hash::by_scheme(self.scheme, value)?)
    }

    fn add_sum(&mut self, name: &str, sum: u64) -> Result<(), ChecksumError> {
        check_part(name, self.iter().map(|(name, _)| name))?;
        let start = self.names.len();
        self.names.push_str(name);
        self.parts.push((start..self.names.len(), sum));
        Ok(())
    }

    fn iter(&self) -> impl ExactSizeIterator<Item = (&str, u64)> {
        self.parts
            .iter()
            .map(|(name, sum)| (&self.names[name.clone()], *sum))
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.iter().find(|part| part.0 == name).map(|part| part.1)
    }

    /// The whole state's checksum. The order of the parts doesn't count, so two totals differ only
    /// if [`differing`](Self::differing) can name a part.
    pub(crate) fn total(&self) -> u64 {
        self.iter()
            .map(|(name, sum)| xxh3_64_with_seed(name.as_bytes(), sum))
            .fold(0, u64::wrapping_add)
    }

    /// The parts whose checksums differ or that only one side has, at most `MAX_PARTS` of them.
    pub(crate) fn differing(&self, other: &Self) -> Vec<String> {
        let changed = self
            .iter()
            .filter(|&(name, sum)| other.get(name) != Some(sum));
        let theirs_only = other.iter().filter(|(name, _)| self.get(name).is_none());
        let names = changed.chain(theirs_only).map(|(name, _)| name.to_owned());
        names.take(MAX_PARTS).collect()
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.parts.len() as u64);
        for (name, sum) in self.iter() {
            out.put_text(name);
            out.put_u64(sum);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut sums = Self::default();
        for _ in 0..reader.bounded("the number of parts", MAX_PARTS)? {
            let name = reader.text("a part's name", MAX_PART_NAME_BYTES)?;
            sums.add_sum(name, reader.u64()?)
                .map_err(|_| Malformed::Invalid("list of parts"))?;
        }
        Ok(sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sums(parts: &[(&str, u32)]) -> PartSums {
        let mut sums = PartSums::default();
        for (name, value) in parts {
            sums.add(name, value).unwrap();
        }
        sums
    }

    #[test]
    fn changed_and_one_sided_parts_are_named() {
        let ours = sums(&[("units", 1), ("rng", 2), ("fog", 3)]);
        let theirs = sums(&[("rng", 2), ("units", 9), ("map", 3)]);
        assert_eq!(ours.differing(&theirs), ["units", "fog", "map"]);
        assert_ne!(ours.total(), theirs.total());
    }

    #[test]
    fn the_total_ties_values_to_names_in_any_order() {
        let total = sums(&[("a", 1), ("b", 2)]).total();
        assert_eq!(total, sums(&[("b", 2), ("a", 1)]).total());
        assert_ne!(total, sums(&[("a", 2), ("b", 1)]).total());
    }

    #[test]
    fn bad_parts_are_refused_and_leave_no_trace() {
        let mut all = sums(&[("0", 0)]);
        assert_eq!(
            all.add("0", &1),
            Err(ChecksumError::DuplicatePart("0".into()))
        );
        let long = all.add(&"x".repeat(65), &1);
        assert_eq!(long, Err(ChecksumError::PartNameTooLong { bytes: 65 }));
        assert_eq!(all, sums(&[("0", 0)]));
        (1..MAX_PARTS).for_each(|n| all.add(&n.to_string(), &n).unwrap());
        assert_eq!(all.add("more", &1), Err(ChecksumError::TooManyParts));

        let mut out = Vec::new();
        all.encode(&mut out);
        assert_eq!(PartSums::decode(&mut Reader::new(&out)).as_ref(), Ok(&all));
        all.clear();
        assert_eq!(all, PartSums::default());
    }
}
