//! A legend that has been read. It says which node each value has, as the values come.

use std::cell::Cell;

use serde::Deserialize;

use super::error::{CodecError, Problem};
use super::guard::KnownNames;
use super::legend::{NodeKind, ROOT, after, head, inside};

const NONE: u32 = u32::MAX;
/// Room for this many nodes is kept between values, so that reading one allocates nothing.
const KEPT_NODES: usize = 1024;
const RECENT_NAMES: usize = 32;

thread_local! {
    static SPARE: Cell<Option<Rows>> = const { Cell::new(None) };
}

struct TableNode {
    kind: NodeKind,
    name_len: u8,
    name_start: u32,
    slot: u32,
    inside: u32,
    /// Whether its slot has other nodes.
    has_rivals: bool,
    /// The fields that this struct is known to have every time, in this order.
    regular_as: Option<KnownNames>,
}

#[derive(Default)]
struct Rows {
    nodes: Vec<TableNode>,
    /// The node that each slot had last, and its kind.
    slots: Vec<Option<(u32, NodeKind)>>,
    /// The slot, index and node of each variant, sorted.
    variants: Vec<(u32, u32, u32)>,
}

pub(super) struct LegendTable<'de> {
    legend: &'de [u8],
    rows: Rows,
    switches: &'de [u8],
    values_until_switch: u64,
    /// Spares checking a variant's name for UTF-8 each time that it comes.
    recent_names: [(u32, &'de str); RECENT_NAMES],
}

fn damaged() -> CodecError {
    Problem::DamagedLegend.into()
}

fn take<'de, T: Deserialize<'de>>(bytes: &mut &'de [u8]) -> Result<T, CodecError> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| damaged())?;
    *bytes = rest;
    Ok(value)
}

impl<'de> LegendTable<'de> {
    pub(super) fn read(legend: &'de [u8]) -> Result<Self, CodecError> {
        let mut table = Self {
            legend,
            rows: SPARE
                .try_with(Cell::take)
                .ok()
                .flatten()
                .unwrap_or_default(),
            switches: &[],
            values_until_switch: 0,
            recent_names: [(NONE, ""); RECENT_NAMES],
        };
        // Slots and the places of names must fit 32 bits.
        if legend.len() > 1 << 30 {
            return Err(damaged());
        }
        table.rows.slots.push(None);
        let mut rest = legend;
        while let Some(&first) = rest.split_off_first().filter(|&&it| it != head::SWITCHES) {
            table.read_node(first, &mut rest)?;
        }
        table.rows.variants.sort_unstable();
        table.switches = rest;
        table.await_switch()?;
        Ok(table)
    }

    fn read_node(&mut self, first: u8, rest: &mut &'de [u8]) -> Result<(), CodecError> {
        let rows = &mut self.rows;
        let number = rows.nodes.len() as u32;
        let kind = NodeKind::from_code(first & head::KIND).ok_or_else(damaged)?;
        let slot = match first & head::PLACE {
            head::INSIDE_PREVIOUS => number.checked_sub(1).map_or(ROOT, inside),
            head::AFTER_PREVIOUS => number.checked_sub(1).map_or(NONE, after),
            _ => take(rest)?,
        };
        let inside = match first & head::PLACE {
            head::RECURRING => take(rest)?,
            _ => inside(number),
        };
        let holder = rows.slots.get_mut(slot as usize).ok_or_else(damaged)?;
        if kind == NodeKind::Variant {
            rows.variants.push((slot, take(rest)?, number));
        } else if let Some((rival, _)) = *holder {
            rows.nodes[rival as usize].has_rivals = true;
        } else {
            *holder = Some((number, kind));
        }
        let has_rivals = *holder != Some((number, kind));
        let name_len: u8 = if first & head::NAMED == 0 {
            0
        } else {
            take(rest)?
        };
        let name_start = (self.legend.len() - rest.len()) as u32;
        rest.split_off(..usize::from(name_len))
            .ok_or_else(damaged)?;
        rows.nodes.push(TableNode {
            kind,
            name_len,
            name_start,
            slot,
            inside,
            has_rivals,
            regular_as: None,
        });
        rows.slots.extend([None; 2]);
        Ok(())
    }

    fn await_switch(&mut self) -> Result<(), CodecError> {
        self.values_until_switch = match self.switches {
            [] => u64::MAX,
            _ => take(&mut self.switches)?,
        };
        Ok(())
    }

    /// The node and the kind of the next value, which is in `slot`.
    #[inline(always)]
    pub(super) fn next(&mut self, slot: u32) -> Result<(u32, NodeKind), CodecError> {
        match self.rows.slots.get(slot as usize) {
            Some(&Some(last)) if self.values_until_switch > 0 => {
                self.values_until_switch -= 1;
                Ok(last)
            }
            _ => self.switch(slot),
        }
    }

    #[cold]
    fn switch(&mut self, slot: u32) -> Result<(u32, NodeKind), CodecError> {
        let number: u32 = take(&mut self.switches)?;
        let node = self.rows.nodes.get(number as usize);
        let node = node.filter(|node| node.slot == slot && self.values_until_switch == 0);
        let next = (number, node.ok_or_else(damaged)?.kind);
        self.rows.slots[slot as usize] = Some(next);
        self.await_switch().map(|()| next)
    }

    /// The slot for the name and content of an enum's variant.
    #[inline]
    pub(super) fn variant(&self, node: u32, index: u32) -> Result<u32, CodecError> {
        let variants = &self.rows.variants;
        let found = variants.binary_search_by_key(&(self.inside(node), index), |it| (it.0, it.1));
        found
            .map(|at| inside(variants[at].2))
            .map_err(|_| damaged())
    }

    fn kind(&self, node: u32) -> NodeKind {
        self.rows.nodes[node as usize].kind
    }

    #[inline]
    pub(super) fn inside(&self, node: u32) -> u32 {
        self.rows.nodes[node as usize].inside
    }

    #[inline]
    pub(super) fn name(&mut self, node: u32) -> Result<&'de str, CodecError> {
        let place = node as usize % RECENT_NAMES;
        if self.recent_names[place].0 != node {
            self.recent_names[place] = (node, self.read_name(node)?);
        }
        Ok(self.recent_names[place].1)
    }

    fn read_name(&self, node: u32) -> Result<&'de str, CodecError> {
        let node = &self.rows.nodes[node as usize];
        let name = &self.legend[node.name_start as usize..][..node.name_len.into()];
        str::from_utf8(name).map_err(|_| damaged())
    }

    /// Whether a struct has just these `fields` every time, in this order.
    #[inline]
    pub(super) fn is_regular(&mut self, node: u32, fields: KnownNames) -> Result<bool, CodecError> {
        let known = self.rows.nodes[node as usize].regular_as;
        if known.is_some_and(|known| std::ptr::eq(known, fields)) {
            return Ok(true);
        }
        let is_regular = self.compare_fields(node, fields)?;
        self.rows.nodes[node as usize].regular_as = is_regular.then_some(fields);
        Ok(is_regular)
    }

    fn compare_fields(&self, node: u32, fields: KnownNames) -> Result<bool, CodecError> {
        let only_node = |slot: u32| {
            let (number, _) = (*self.rows.slots.get(slot as usize)?)?;
            (!self.rows.nodes.get(number as usize)?.has_rivals).then_some(number)
        };
        let chain = std::iter::successors(only_node(self.inside(node)), |&it| only_node(after(it)));
        let end = chain
            .clone()
            .take(fields.len() + 1)
            .position(|it| self.kind(it) == NodeKind::End);
        if end != Some(fields.len()) {
            return Ok(false);
        }
        let mut is_regular = true;
        for (field, &wanted) in chain.zip(fields) {
            let written = self.read_name(field)?;
            is_regular &= written == wanted;
            // Read by name, a renamed `Option` would quietly be `None`.
            if written != wanted && !fields.contains(&written) {
                let written = written.to_owned();
                return Err(Problem::RenamedField { written, wanted }.into());
            }
        }
        Ok(is_regular)
    }
}

impl Drop for LegendTable<'_> {
    fn drop(&mut self) {
        let mut rows = std::mem::take(&mut self.rows);
        if rows.nodes.len() <= KEPT_NODES {
            rows.nodes.clear();
            rows.slots.clear();
            rows.variants.clear();
            _ = SPARE.try_with(|spare| spare.set(Some(rows)));
        }
    }
}
