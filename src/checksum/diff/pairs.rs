//! Decides which item of one container corresponds to which of another.

use std::cell::Cell;

use super::align::{AlignStep, Sketch, align};
use crate::checksum::dump::{Container, Item, Kind, Value, preview};
use crate::text::{Escaped, cut};

/// Longer sequences are aligned only this far from their first difference.
const MAX_ALIGNED_ITEMS: usize = 1 << 21;
/// The entries of a larger map pair up in order, because its index would be many times its size.
const MAX_INDEXED_ITEMS: usize = 1 << 22;
/// Any name fits, unless escapes have swollen it.
const MAX_LABEL_BYTES: usize = 256;

/// One step of a path.
#[derive(Debug, Clone, Copy)]
pub(super) enum Label<'a> {
    Part(&'a str),
    Field(&'a str),
    Index(u64),
    Key(Value<'a>),
}

impl Label<'_> {
    pub(super) fn text(self) -> String {
        match self {
            Self::Part(name) => Escaped(name).to_string(),
            Self::Field(name) => format!(".{}", cut(&Escaped(name).to_string(), MAX_LABEL_BYTES)),
            Self::Index(index) => format!("[{index}]"),
            Self::Key(key) => format!("[{}]", preview(key)),
        }
    }
}

/// What the two states hold at one place.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) label: Label<'a>,
    pub(super) left: Option<Value<'a>>,
    pub(super) right: Option<Value<'a>>,
}

/// The work that one diff may spend on alignment. Without it, elements pair up by position.
pub(super) struct Budget {
    cells: Cell<usize>,
    sketched_bytes: Cell<usize>,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self {
            cells: Cell::new(256 << 20),
            sketched_bytes: Cell::new(256 << 20),
        }
    }

    /// Whether there was enough left for one more pass over both containers.
    fn spend_pass(&self, left: Container<'_>, right: Container<'_>) -> bool {
        let bytes = left.bytes_left() + right.bytes_left();
        let rest = self.sketched_bytes.get().checked_sub(bytes);
        rest.map(|rest| self.sketched_bytes.set(rest)).is_some()
    }
}

/// Calls `visit` with each pair of items. An item that the other side may have lost to truncation,
/// or that its excerpt doesn't cover, is left out.
pub(super) fn for_each<'a>(
    left: Container<'a>,
    right: Container<'a>,
    budget: &Budget,
    visit: &mut dyn FnMut(Pair<'a>),
) {
    let mut visit = |label, ours: Option<Item<'a>>, theirs: Option<Item<'a>>| {
        let [left, right] = [ours, theirs].map(|item| item.map(|item| item.value));
        visit(Pair { label, left, right });
    };
    let has_gaps = left.is_excerpt() || right.is_excerpt();
    if left.kind.is_keyed() {
        let common = has_gaps.then(|| left.spans().common(&right.spans()));
        let is_alike = left.kind == Kind::Struct && same_fields(left, right);
        let pair_up = if is_alike { side_by_side } else { by_key };
        pair_up(left, right, budget, &mut |label, ours, theirs| {
            let is_lost = ours.is_none() && left.truncated || theirs.is_none() && right.truncated;
            let mut covers = common.iter().zip(ours.or(theirs));
            if !is_lost && covers.all(|(spans, item)| spans.contains(item.position())) {
                visit(label, ours, theirs);
            }
        });
    } else if has_gaps {
        for (start, [left, right]) in windows(left, right) {
            let mut steps = steps(left, right, budget);
            let is_cut = (left.truncated || right.truncated) && drop_last_gaps(&mut steps);
            let then = (!is_cut).then_some(AlignStep::Both);
            by_order(left, right, start, steps, then, &mut visit);
        }
    } else {
        let steps = steps(left, right, budget);
        by_order(left, right, 0, steps, Some(AlignStep::Both), &mut visit);
    }
}

/// The runs of items that both sequences hold, each with its first index. What lies between two runs
/// is equal. A run is marked as truncated if what follows it may not be.
pub(super) fn windows<'a>(
    left: Container<'a>,
    right: Container<'a>,
) -> Vec<(u64, [Container<'a>; 2])> {
    let mut sides = [left, right].map(|side| (side, side.spans(), 0));
    let common = sides[0].1.common(&sides[1].1);
    let last = common.ranges().last();
    let window = |span: &std::ops::Range<u64>| {
        let is_open = Some(span) == last && (left.truncated || right.truncated);
        let runs = sides.each_mut().map(|(rest, spans, passed)| {
            let before = spans.count_below(span.start);
            rest.split_front(before - *passed);
            *passed = before + (span.end - span.start);
            let mut run = rest.split_front(span.end - span.start);
            run.truncated = match rest.bytes_left() {
                0 => rest.truncated,
                _ => is_open,
            };
            run
        });
        (span.start, runs)
    };
    common.ranges().iter().map(window).collect()
}

/// Two runs that were cut at the same index end level, so their last gaps may only make up for
/// earlier ones. This drops the steps from there on, and says if there were any.
fn drop_last_gaps(steps: &mut Vec<AlignStep>) -> bool {
    let count = |gap| steps.iter().filter(|step| **step == gap).count();
    let is_level = count(AlignStep::LeftOnly) == count(AlignStep::RightOnly);
    let is_gap = |step: &AlignStep| *step != AlignStep::Both;
    let Some(last) = steps.iter().copied().rfind(is_gap).filter(|_| is_level) else {
        return false;
    };
    let other = steps.iter().rposition(|step| is_gap(step) && *step != last);
    let from = other.map_or(0, |index| index + 1);
    let kept = steps[from..].iter().take_while(|step| !is_gap(step));
    steps.truncate(from + kept.count());
    true
}

/// Whether two structs have the same fields in the same order.
pub(super) fn same_fields(left: Container<'_>, right: Container<'_>) -> bool {
    let name = |item: Item<'_>| item.key.map(Value::fingerprint);
    left.map(name).eq(right.map(name))
}

type PairVisit<'v, 'a> = &'v mut dyn FnMut(Label<'a>, Option<Item<'a>>, Option<Item<'a>>);

/// Pairs the items from index `start` on by `steps`, and then by `then`.
fn by_order<'a>(
    mut left: Container<'a>,
    mut right: Container<'a>,
    start: u64,
    steps: Vec<AlignStep>,
    then: Option<AlignStep>,
    visit: PairVisit<'_, 'a>,
) {
    let mut steps = steps.into_iter();
    let (mut left_index, mut right_index) = (start, start);
    let is_spent = |side: &Container<'_>| side.truncated && side.bytes_left() == 0;
    while !is_spent(&left) && !is_spent(&right) {
        let Some(step) = steps.next().or(then) else {
            return;
        };
        let ours = (step != AlignStep::RightOnly)
            .then(|| left.next())
            .flatten();
        let theirs = (step != AlignStep::LeftOnly)
            .then(|| right.next())
            .flatten();
        let index = match (ours, theirs) {
            (Some(_), _) => left_index,
            (None, Some(_)) => right_index,
            (None, None) => return,
        };
        left_index += u64::from(ours.is_some());
        right_index += u64::from(theirs.is_some());
        visit(Label::Index(index), ours, theirs);
    }
}

fn steps<'a>(mut left: Container<'a>, mut right: Container<'a>, budget: &Budget) -> Vec<AlignStep> {
    // The places in a tuple are fixed, so nothing was inserted.
    if left.kind == Kind::Tuple || !budget.spend_pass(left, right) {
        return Vec::new();
    }

    let same = |(a, b): &(Item<'_>, Item<'_>)| a.value.fingerprint() == b.value.fingerprint();
    let head = left.zip(right).take_while(same).count();
    let [mut ours, mut theirs] = [&mut left, &mut right].map(|items| {
        let items = items.skip(head).take(MAX_ALIGNED_ITEMS);
        items.map(|item| Sketch::of(item.value)).collect::<Vec<_>>()
    });
    let ends_unseen = [left, right]
        .iter()
        .any(|rest| rest.truncated || rest.bytes_left() > 0);
    if ends_unseen {
        let common = ours.len().min(theirs.len());
        ours.truncate(common);
        theirs.truncate(common);
    }
    let mut cells_left = budget.cells.get();
    let mut steps = align(&ours, &theirs, &mut cells_left);
    budget.cells.set(cells_left);
    // Gaps at an end that isn't the real one only make up for earlier gaps.
    while ends_unseen && steps.pop_if(|step| *step != AlignStep::Both).is_some() {}
    steps.splice(..0, std::iter::repeat_n(AlignStep::Both, head));
    steps
}

/// An item's key and place. Sorted, these find a key without holding on to the items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KeyedEntry {
    key: u64,
    /// The value's fingerprint if the key repeats, as in a multimap; otherwise 0.
    value: u64,
    bytes_left: u32,
    paired: bool,
}

fn key_of(item: Item<'_>) -> u64 {
    item.key.map_or(0, Value::fingerprint)
}

fn label_of<'a>(kind: Kind<'a>, item: Item<'a>) -> Label<'a> {
    match item.key {
        Some(Value::Text(name)) if kind == Kind::Struct => Label::Field(name),
        key => Label::Key(key.unwrap_or(Value::Unit)),
    }
}

/// Pairs two entries only if they have the same place and the same key.
fn in_order<'a>(
    mut left: Container<'a>,
    mut right: Container<'a>,
    label: impl Fn(Item<'a>) -> Label<'a>,
    visit: PairVisit<'_, 'a>,
) {
    loop {
        match (left.next(), right.next()) {
            (None, None) => return,
            (Some(ours), Some(theirs)) if key_of(ours) == key_of(theirs) => {
                visit(label(ours), Some(ours), Some(theirs))
            }
            (ours, theirs) => {
                ours.into_iter()
                    .for_each(|ours| visit(label(ours), Some(ours), None));
                theirs
                    .into_iter()
                    .for_each(|theirs| visit(label(theirs), None, Some(theirs)));
            }
        }
    }
}

/// A diff has this on the stack at each of its steps, so what doesn't lead deeper is in functions of its own.
fn by_key<'a>(
    left: Container<'a>,
    right: Container<'a>,
    budget: &Budget,
    visit: PairVisit<'_, 'a>,
) {
    let label = |item| label_of(left.kind, item);
    let Some((mut index, repeated)) = index(left, right, budget) else {
        return in_order(left, right, label, visit);
    };
    for ours in left {
        let theirs = take_partner(&ours, &right, &mut index, &repeated);
        visit(label(ours), Some(ours), theirs);
    }
    visit_unpaired(&right, index, label, visit);
}

fn side_by_side<'a>(
    left: Container<'a>,
    mut right: Container<'a>,
    _: &Budget,
    visit: PairVisit<'_, 'a>,
) {
    for ours in left {
        visit(label_of(left.kind, ours), Some(ours), right.next());
    }
}

fn take_partner<'a>(
    ours: &Item<'a>,
    right: &Container<'a>,
    index: &mut [KeyedEntry],
    repeated: &[u64],
) -> Option<Item<'a>> {
    let key = key_of(*ours);
    let value = repeated
        .binary_search(&key)
        .map_or(0, |_| ours.value.fingerprint());
    // Entries that are alike get paired in order, so the paired ones come first.
    let first =
        index.partition_point(|entry| (entry.key, entry.value, !entry.paired) < (key, value, true));
    let entry = index
        .get_mut(first)
        .filter(|entry| (entry.key, entry.value) == (key, value))?;
    entry.paired = true;
    right.rest_at(entry.bytes_left as usize).next()
}

fn visit_unpaired<'a>(
    right: &Container<'a>,
    mut index: Vec<KeyedEntry>,
    label: impl Fn(Item<'a>) -> Label<'a>,
    visit: PairVisit<'_, 'a>,
) {
    index.retain(|entry| !entry.paired);
    index.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.bytes_left));
    for theirs in index
        .iter()
        .filter_map(|entry| right.rest_at(entry.bytes_left as usize).next())
    {
        visit(label(theirs), None, Some(theirs));
    }
}

/// The right side's entries, and the keys that repeat on either side, both sorted. `None` if they
/// would cost too much.
fn index(
    left: Container<'_>,
    mut right: Container<'_>,
    budget: &Budget,
) -> Option<(Vec<KeyedEntry>, Vec<u64>)> {
    let is_huge = |mut side: Container<'_>| {
        side.bytes_left() > MAX_INDEXED_ITEMS && side.nth(MAX_INDEXED_ITEMS).is_some()
    };
    if is_huge(left) || is_huge(right) {
        return None;
    }
    let mut repeated = Vec::new();
    for side in [left, right] {
        let mut keys: Vec<_> = side.map(key_of).collect();
        keys.sort_unstable();
        repeated.extend(
            keys.chunk_by(u64::eq)
                .filter(|run| run.len() > 1)
                .map(|run| run[0]),
        );
    }
    // A repeated key's values are hashed whole, and would be again at each level inside them.
    if !repeated.is_empty() && !budget.spend_pass(left, right) {
        return None;
    }
    repeated.sort_unstable();
    let mut entries = Vec::new();
    while let (bytes_left, Some(item)) = (right.bytes_left() as u32, right.next()) {
        let key = key_of(item);
        entries.push(KeyedEntry {
            key,
            value: repeated
                .binary_search(&key)
                .map_or(0, |_| item.value.fingerprint()),
            bytes_left,
            paired: false,
        });
    }
    entries.sort_unstable();
    Some((entries, repeated))
}
