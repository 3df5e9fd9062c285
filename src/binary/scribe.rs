//! Draws up a value's legend while the value is written.

use std::cell::Cell;

use super::error::{CodecError, Problem};
use super::legend::{NodeKind, ROOT, after, head, inside, put_varint};

const NONE: u32 = u32::MAX;
/// Room for this many nodes is kept between values, so that sending one allocates nothing.
const KEPT_NODES: usize = 1024;
const RECENT_VARIANTS: usize = 256;
const NO_VARIANT: (u64, u32) = (u64::MAX, NONE);

thread_local! {
    static SPARE: Cell<Option<LegendScribe>> = const { Cell::new(None) };
}

struct DraftNode {
    kind: NodeKind,
    name: &'static str,
    type_name: &'static str,
    /// A variant's index.
    index: u32,
    slot: u32,
    inside: u32,
    parent: u32,
    /// The node that was added to the same slot before this one.
    older: u32,
}

/// What a slot held last, copied from its node so that the usual case is one look-up.
#[derive(Clone, Copy)]
struct DraftSlot {
    /// The kind, and the length of the name. A name that is not empty is known by its address.
    mark: usize,
    name_address: usize,
    entry: Noted,
    newest: u32,
}

const EMPTY: DraftSlot = DraftSlot {
    mark: usize::MAX,
    name_address: 0,
    entry: Noted {
        inside: NONE,
        after: NONE,
    },
    newest: NONE,
};

#[inline(always)]
fn mark(name: &str, kind: NodeKind) -> usize {
    name.len() << 8 | kind as usize
}

#[inline(always)]
fn variant_key(slot: u32, index: u32) -> u64 {
    u64::from(slot) << 32 | u64::from(index)
}

#[inline(always)]
fn variant_place(slot: u32, index: u32) -> usize {
    slot.wrapping_mul(9).wrapping_add(index) as usize % RECENT_VARIANTS
}

/// The slots inside a value's node and after it.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    inside: u32,
    after: u32,
}

impl Noted {
    #[inline]
    pub(super) fn inside(self) -> u32 {
        self.inside
    }

    #[inline]
    pub(super) fn after(self) -> u32 {
        self.after
    }
}

pub(super) struct LegendScribe {
    nodes: Vec<DraftNode>,
    slots: Vec<DraftSlot>,
    /// Variants' keys and the slots of their content, which spare a walk over all of an enum's nodes.
    recent_variants: Box<[(u64, u32); RECENT_VARIANTS]>,
    switches: Vec<u8>,
    values_since_switch: u64,
}

impl LegendScribe {
    /// A blank scribe, with the memory of the last one that this thread gave back.
    pub(super) fn take() -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let mut scribe = spare.unwrap_or_else(|| Self {
            nodes: Vec::with_capacity(KEPT_NODES),
            slots: Vec::with_capacity(2 * KEPT_NODES),
            recent_variants: Box::new([NO_VARIANT; RECENT_VARIANTS]),
            switches: Vec::with_capacity(KEPT_NODES),
            values_since_switch: 0,
        });
        scribe.slots.push(EMPTY);
        scribe
    }

    pub(super) fn give_back(mut self) {
        for node in self.nodes.drain(..) {
            self.recent_variants[variant_place(node.slot, node.index)] = NO_VARIANT;
        }
        self.nodes.shrink_to(KEPT_NODES);
        self.slots.clear();
        self.slots.shrink_to(2 * KEPT_NODES);
        self.switches.clear();
        self.switches.shrink_to(64 * KEPT_NODES);
        self.values_since_switch = 0;
        _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }

    /// Notes that the next value, in `slot`, has this name and kind.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        slot: u32,
        name: &'static str,
        kind: NodeKind,
        type_name: &'static str,
    ) -> Noted {
        let last = &self.slots[slot as usize];
        if last.mark == mark(name, kind)
            && (name.is_empty() || last.name_address == name.as_ptr().addr())
        {
            self.values_since_switch += 1;
            return last.entry;
        }
        self.note_other(slot, name, kind, type_name)
    }

    /// Notes that the value before is followed by `count` more of its kind, in its slot.
    pub(super) fn note_repeats(&mut self, count: usize) {
        self.values_since_switch += count as u64;
    }

    #[cold]
    #[inline(never)]
    fn note_other(
        &mut self,
        slot: u32,
        name: &'static str,
        kind: NodeKind,
        type_name: &'static str,
    ) -> Noted {
        let node = self
            .find(slot, |node| node.kind == kind && node.name == name)
            .unwrap_or_else(|| self.add(slot, name, kind, type_name));
        let last = &mut self.slots[slot as usize];
        if last.entry.after != NONE && last.entry.after != after(node) {
            put_varint(&mut self.switches, self.values_since_switch);
            put_varint(&mut self.switches, node.into());
            self.values_since_switch = 0;
        } else {
            self.values_since_switch += 1;
        }
        last.mark = mark(name, kind);
        last.name_address = name.as_ptr().addr();
        last.entry = Noted {
            inside: self.nodes[node as usize].inside,
            after: after(node),
        };
        last.entry
    }

    /// The slot for the name and content of a variant of the enum whose inside is `slot`.
    #[inline(always)]
    pub(super) fn variant(&mut self, slot: u32, index: u32) -> u32 {
        match self.recent_variants[variant_place(slot, index)] {
            (known, content) if known == variant_key(slot, index) => content,
            _ => self.find_variant(slot, index),
        }
    }

    #[cold]
    fn find_variant(&mut self, slot: u32, index: u32) -> u32 {
        let found = self.find(slot, |node| node.index == index);
        let node = found.unwrap_or_else(|| self.add(slot, "", NodeKind::Variant, ""));
        self.nodes[node as usize].index = index;
        self.recent_variants[variant_place(slot, index)] = (variant_key(slot, index), inside(node));
        inside(node)
    }

    fn follow(
        &self,
        from: u32,
        link: fn(&DraftNode) -> u32,
    ) -> impl Iterator<Item = (u32, &DraftNode)> {
        let get = |number: u32| Some((number, self.nodes.get(number as usize)?));
        std::iter::successors(get(from), move |(_, node)| get(link(node)))
    }

    fn find(&self, slot: u32, is_it: impl Fn(&DraftNode) -> bool) -> Option<u32> {
        let mut nodes = self.follow(self.slots[slot as usize].newest, |node| node.older);
        nodes
            .find(|(_, node)| is_it(node))
            .map(|(number, _)| number)
    }

    fn add(
        &mut self,
        slot: u32,
        name: &'static str,
        kind: NodeKind,
        type_name: &'static str,
    ) -> u32 {
        let number = self.nodes.len() as u32;
        let parent = match slot.checked_sub(1).map(|place| place / 2) {
            None => NONE,
            Some(owner) if slot == inside(owner) => owner,
            Some(sibling) => self.nodes[sibling as usize].parent,
        };
        // Without this, a tree would have a node for each of its branches.
        let outer_self = self
            .follow(parent, |node| node.parent)
            .take_while(|_| !type_name.is_empty())
            .find(|(_, node)| node.kind == kind && node.type_name == type_name);
        let inside = outer_self.map_or(inside(number), |(_, node)| node.inside);
        self.nodes.push(DraftNode {
            kind,
            name,
            type_name,
            index: 0,
            slot,
            inside,
            parent,
            older: std::mem::replace(&mut self.slots[slot as usize].newest, number),
        });
        self.slots.extend([EMPTY; 2]);
        number
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) -> Result<(), CodecError> {
        for (number, node) in (0u32..).zip(&self.nodes) {
            let previous = number.checked_sub(1);
            let place = match node.slot {
                _ if node.inside != inside(number) => head::RECURRING,
                slot if slot == previous.map_or(ROOT, inside) => head::INSIDE_PREVIOUS,
                slot if Some(slot) == previous.map(after) => head::AFTER_PREVIOUS,
                _ => head::IN_SLOT,
            };
            let named = if node.name.is_empty() { 0 } else { head::NAMED };
            out.push(node.kind as u8 | named | place);
            if matches!(place, head::IN_SLOT | head::RECURRING) {
                put_varint(out, node.slot.into());
            }
            if place == head::RECURRING {
                put_varint(out, node.inside.into());
            }
            if node.kind == NodeKind::Variant {
                put_varint(out, node.index.into());
            }
            if named != 0 {
                let len = node.name.len();
                out.push(len.try_into().map_err(|_| Problem::LongName(len))?);
                out.extend_from_slice(node.name.as_bytes());
            }
        }
        if !self.switches.is_empty() {
            out.push(head::SWITCHES);
            out.extend_from_slice(&self.switches);
        }
        Ok(())
    }
}
