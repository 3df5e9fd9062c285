//! Shares a dump's size limit among the parts of a state.

use serde::Serialize;

use super::encoder::encode;
use super::format::{MAGIC, VERSION};
use super::held::{HeldDump, SMALL_DUMP_BYTES, WrittenPart};
use super::names::Names;
use crate::checksum::error::check_part;
use crate::checksum::hash;
use crate::wire::Writer;

/// The most that a dump takes besides its names and parts.
const HEAD_BYTES: usize = 11;
/// The most that a part takes besides its name and body.
const PART_HEAD_BYTES: usize = 14;

/// Writes a state down, part by part. It never fails: what doesn't fit is marked as truncated.
#[derive(Debug)]
pub(crate) struct DumpBuilder {
    limit_bytes: usize,
    names: Names,
    parts: Vec<WrittenPart>,
    /// Whether a part found no room even for its name.
    parts_omitted: bool,
    preferred: Vec<String>,
}

impl DumpBuilder {
    /// The dump will have at most `limit_bytes`. Past `MAX_DUMP_BYTES` it can only be held.
    pub(crate) fn new(limit_bytes: usize) -> Self {
        Self {
            limit_bytes,
            names: Names::new(),
            parts: Vec::new(),
            parts_omitted: false,
            preferred: Vec::new(),
        }
    }

    /// Names the parts that are known to differ, before any is added. They get room first.
    pub(crate) fn prefer(&mut self, names: &[String]) {
        self.preferred = names.to_vec();
    }

    /// Adds a part, unless `PartSums::add` would refuse it.
    pub(crate) fn add<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        let earlier = self.parts.iter().map(|part| part.name.as_str());
        let Ok(sum) = check_part(name, earlier).and_then(|()| hash::of(value)) else {
            return;
        };
        let preferred = self.preferred.iter().any(|other| other == name);
        let Some(room_bytes) = self.room_for(name, preferred) else {
            self.parts_omitted = true;
            return;
        };
        let (body, whole) = encode(value, &mut self.names, room_bytes);
        self.parts.push(WrittenPart {
            name: name.to_owned(),
            sum,
            whole,
            body,
        });
        self.evict();
    }

    fn used_bytes(&self) -> usize {
        let size = |part: &WrittenPart| PART_HEAD_BYTES + part.name.len() + part.body.len();
        HEAD_BYTES + self.names.table_bytes() + self.parts.iter().map(size).sum::<usize>()
    }

    /// Half the limit is held in equal shares for the preferred parts, and a preferred part may also
    /// take what the others hold. Every part leaves a sixteenth for small ones that may follow.
    fn room_for(&self, name: &str, preferred: bool) -> Option<usize> {
        let is_due =
            |other: &&String| *other != name && self.parts.iter().all(|part| part.name != **other);
        let share_bytes = self.limit_bytes / 2 / self.preferred.len().max(1);
        let held_bytes = share_bytes * self.preferred.iter().filter(is_due).count();
        let evictable = self
            .parts
            .iter()
            .filter(|part| preferred && !self.preferred.contains(&part.name));
        let evictable_bytes: usize = evictable.map(|part| part.body.len()).sum();
        let taken_bytes = self.used_bytes() - evictable_bytes + PART_HEAD_BYTES + name.len();
        let free_bytes = self
            .limit_bytes
            .checked_sub(taken_bytes)?
            .saturating_sub(held_bytes);
        Some(free_bytes - free_bytes / 16)
    }

    /// Empties the largest parts that are not preferred until the dump fits again.
    fn evict(&mut self) {
        while self.used_bytes() > self.limit_bytes {
            let others = self
                .parts
                .iter_mut()
                .filter(|part| !self.preferred.contains(&part.name) && !part.body.is_empty());
            let Some(largest) = others.max_by_key(|part| part.body.len()) else {
                return;
            };
            largest.body = Vec::new();
            largest.whole = false;
        }
    }

    /// Keeps the dump for excerpts. This hashes all of it.
    pub(crate) fn hold(mut self) -> HeldDump {
        let small_dump = (self.used_bytes() <= SMALL_DUMP_BYTES).then(|| self.finish());
        for part in &mut self.parts {
            part.body.shrink_to_fit();
        }
        HeldDump::new(
            self.names.list(),
            self.parts,
            self.parts_omitted,
            small_dump,
        )
    }

    pub(crate) fn finish(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.used_bytes());
        out.extend(MAGIC);
        out.put_varint(VERSION);
        out.push(self.parts_omitted.into());
        self.names.encode(&mut out);
        out.put_varint(self.parts.len() as u64);
        for part in &self.parts {
            out.put_text(&part.name);
            out.put_u64(part.sum);
            out.push((!part.whole).into());
            out.put_blob(&part.body);
        }
        out
    }
}
