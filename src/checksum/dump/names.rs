//! Numbers the field and variant names of a dump, so that each is written once.

use std::collections::HashMap;

use super::format::{MAX_NAME_BYTES, MAX_NAMES};
use crate::text::cut;
use crate::wire::Writer;

const RECENT_BITS: u32 = 9;

#[derive(Debug)]
pub(super) struct Names {
    numbers: HashMap<&'static str, u32>,
    /// Found by a name's address, which spares hashing the text of every field of every unit.
    recent: Vec<Option<(&'static str, u32)>>,
    table: Vec<u8>,
}

impl Names {
    pub(super) fn new() -> Self {
        Self {
            numbers: HashMap::new(),
            recent: vec![None; 1 << RECENT_BITS],
            table: Vec::new(),
        }
    }

    #[inline]
    fn slot(name: &'static str) -> usize {
        let place = (name.as_ptr().addr() ^ name.len() << 20) as u64;
        (place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize
    }

    /// The name's number. A new name is paid for from `room_bytes`, and gets none if it can't be.
    #[inline]
    pub(super) fn number(
        &mut self,
        name: &'static str,
        room_bytes: &mut usize,
        used_bytes: usize,
    ) -> Option<u32> {
        match self.recent[Self::slot(name)] {
            Some((known, number)) if std::ptr::eq(known, name) => Some(number),
            _ => self.look_up(name, room_bytes, used_bytes),
        }
    }

    fn look_up(
        &mut self,
        name: &'static str,
        room_bytes: &mut usize,
        used_bytes: usize,
    ) -> Option<u32> {
        let number = match self.numbers.get(name) {
            Some(&number) => number,
            None => {
                let (text, number) = (cut(name, MAX_NAME_BYTES), self.numbers.len());
                let left = room_bytes.checked_sub(text.len() + 2);
                *room_bytes = left.filter(|&left| left >= used_bytes && number < MAX_NAMES)?;
                self.table.put_text(text);
                self.numbers.insert(name, number as u32);
                number as u32
            }
        };
        self.recent[Self::slot(name)] = Some((name, number));
        Some(number)
    }

    /// The names, by number.
    pub(super) fn list(&self) -> Vec<Box<str>> {
        let mut list = vec![Box::default(); self.numbers.len()];
        for (name, &number) in &self.numbers {
            list[number as usize] = cut(name, MAX_NAME_BYTES).into();
        }
        list
    }

    pub(super) fn table_bytes(&self) -> usize {
        self.table.len()
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.numbers.len() as u64);
        out.extend_from_slice(&self.table);
    }
}
