//! Walks two dumps together.

use super::outcome::{Diff, Difference, MAX_LISTED, MAX_LISTED_PER_PART};
use super::outline::{EqualRun, Row, equal};
use super::pairs::{self, Budget, Label, Pair};
use crate::checksum::dump::{Container, Dump, Kind, Value, contrast, contrast_texts, preview};
use crate::text::Escaped;

/// How many equal neighbours of a difference the outline shows.
const CONTEXT_ITEMS: usize = 2;
const CONTEXT_FIELDS: usize = 16;
/// Past this many rows the outline shows no more equal neighbours.
const MAX_CONTEXT_ROWS: usize = 30_000;
/// Past this many rows differences are only counted. Each can open a row at every level above it.
const MAX_ROWS: usize = 100_000;
/// A longer path loses its middle.
const MAX_PATH_BYTES: usize = 1024;
/// Each step takes several KiB of stack, so a dump's full depth would overflow a thread's.
const MAX_PATH_STEPS: usize = 64;

/// Finds the places where two states differ.
///
/// Map entries are matched by key, and an inserted or removed element is one difference. If the
/// states' checksums differ and neither dump is truncated, there is at least one.
///
/// ```
/// use tickwire::checksum::{Dump, diff};
///
/// #[derive(serde::Serialize)]
/// struct Unit { health: u32 }
///
/// let here = Dump::of("units", &[Unit { health: 50 }, Unit { health: 97 }])?;
/// let there = Dump::of("units", &[Unit { health: 50 }, Unit { health: 98 }])?;
/// assert_eq!(diff(&here, &there).to_string(), "units[1].health: 97 vs 98");
/// # Ok::<(), tickwire::checksum::DumpError>(())
/// ```
pub fn diff(left: &Dump, right: &Dump) -> Diff {
    outline(left, right).0
}

/// The diff, and the rows that show it in its surroundings.
pub(crate) fn outline(left: &Dump, right: &Dump) -> (Diff, Vec<Row>) {
    let right_only = right
        .parts
        .iter()
        .filter(|part| left.part(&part.name).is_none());
    let names: Vec<_> = left
        .parts
        .iter()
        .chain(right_only)
        .map(|part| part.name.as_str())
        .collect();
    let sum = |dump: &Dump, name| dump.part(name).map(|part| part.sum);
    let differing = names
        .iter()
        .filter(|name| sum(left, name) != sum(right, name))
        .count();
    let share = (MAX_LISTED / differing.max(1)).min(MAX_LISTED_PER_PART);

    let budget = Budget::new();
    let mut walk = Walk {
        budget: &budget,
        diff: Diff::default(),
        rows: Vec::new(),
        path: Vec::new(),
        list_end: 0,
    };
    walk.diff.truncated = left.parts_omitted || right.parts_omitted;
    walk.diff.of_excerpts = left.is_excerpt || right.is_excerpt;
    for name in names {
        walk.list_end = (walk.diff.differences.len() + share).min(MAX_LISTED);
        walk.part(name, left, right);
    }
    (walk.diff, walk.rows)
}

fn is_text(value: Value<'_>) -> bool {
    value.as_container().is_some_and(|it| it.kind == Kind::Text)
}

struct Walk<'a, 'b> {
    budget: &'b Budget,
    diff: Diff,
    rows: Vec<Row>,
    path: Vec<Label<'a>>,
    /// The length of the list at which the current part has had its share.
    list_end: usize,
}

impl<'a> Walk<'a, '_> {
    fn part(&mut self, name: &'a str, left: &'a Dump, right: &'a Dump) {
        let (ours, theirs) = (left.part(name), right.part(name));
        let pair = Pair {
            label: Label::Part(name),
            left: ours.and_then(|part| left.value(part)),
            right: theirs.and_then(|part| right.value(part)),
        };
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            let other = if ours.is_some() { right } else { left };
            if !other.parts_omitted {
                let shown = |value: Option<_>| value.map_or_else(|| "…".to_owned(), preview);
                let sides = [
                    ours.map(|_| shown(pair.left)),
                    theirs.map(|_| shown(pair.right)),
                ];
                self.differs(pair.label, || sides);
            }
            return;
        };
        // An excerpt leaves out what is equal in one other state, and this may be a third.
        let is_foreign = |value: Option<Value<'_>>, made_for, other| {
            value.is_some_and(Value::is_excerpt) && made_for != Some(other)
        };
        let truncated = ours.truncated
            || theirs.truncated
            || is_foreign(pair.left, ours.other_sum, theirs.sum)
            || is_foreign(pair.right, theirs.other_sum, ours.sum);
        let found = pair.left.is_some() && pair.right.is_some() && self.compare(pair);
        if ours.sum == theirs.sum {
            return self.rows.extend((!found).then(|| equal(pair)));
        }
        if truncated {
            self.diff.truncated = true;
            self.diff.truncated_parts.push(Escaped(name).to_string());
        }
        if !found {
            // It lies past the truncation, or `Serialize` gives something else each time.
            let sides = [ours, theirs].map(|part| Some(format!("checksum {:016x}", part.sum)));
            self.differs(pair.label, || sides);
        }
    }

    fn is_listing(&self) -> bool {
        self.diff.differences.len() < self.list_end && self.rows.len() < MAX_ROWS
    }

    /// Whether the pair differs. If not, it adds no rows.
    fn compare(&mut self, pair: Pair<'a>) -> bool {
        match (&pair.left, &pair.right) {
            (Some(Value::Container(left)), Some(Value::Container(right)))
                if left.kind == right.kind && left.kind != Kind::Text =>
            {
                let compare = match left.kind {
                    _ if self.path.len() >= MAX_PATH_STEPS => Self::wholes,
                    Kind::Some | Kind::Variant { .. } => Self::wrappers,
                    _ => Self::containers,
                };
                compare(self, pair.label, *left, *right)
            }
            _ => self.ends(&pair),
        }
    }

    /// Compares a pair at which the path ends. Apart from `compare`, its variables take no stack at each step.
    fn ends(&mut self, pair: &Pair<'a>) -> bool {
        match (pair.left, pair.right) {
            (Some(left), Some(right)) if is_text(left) && is_text(right) => {
                self.texts(pair.label, left, right)
            }
            (Some(left), Some(right)) => self.leaves(pair.label, left, right),
            (left, right) => {
                self.differs(pair.label, || [left, right].map(|side| side.map(preview)))
            }
        }
    }

    /// Compares two of the same variant. Its name joins the path; `Some` does not.
    fn wrappers(&mut self, label: Label<'a>, ours: Container<'a>, theirs: Container<'a>) -> bool {
        let [left, right] = [ours, theirs].map(|mut wrapper| wrapper.next().map(|item| item.value));
        if left.is_none() || right.is_none() {
            return self.wholes(label, ours, theirs);
        }
        let Kind::Variant { name, .. } = ours.kind else {
            return self.compare(Pair { label, left, right });
        };
        self.inside(label, |walk| {
            let label = Label::Field(name);
            walk.compare(Pair { label, left, right })
        })
    }

    /// Runs `walk` one step down the path, and opens a row around any that it adds.
    fn inside(&mut self, label: Label<'a>, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.rows.len();
        self.path.push(label);
        let found = walk(self);
        self.path.pop();
        if self.rows.len() > start {
            self.rows.insert(start, Row::Open(label.text()));
            self.rows.push(Row::Close);
        }
        found
    }

    fn leaves(&mut self, label: Label<'a>, left: Value<'a>, right: Value<'a>) -> bool {
        left.fingerprint() != right.fingerprint()
            && self.differs(label, || contrast(left, right).map(Some))
    }

    fn texts(&mut self, label: Label<'a>, left: Value<'a>, right: Value<'a>) -> bool {
        let has_gaps = left.is_excerpt() || right.is_excerpt();
        let (true, Some(left), Some(right)) = (has_gaps, left.as_container(), right.as_container())
        else {
            return self.leaves(label, left, right);
        };
        let windows = pairs::windows(left, right).into_iter();
        let mut texts = windows.map(|(_, runs)| runs.map(|run| run.body()));
        let found = texts.find(|[left, right]| left != right);
        found.is_some_and(|[a, b]| self.differs(label, || contrast_texts(a, b).map(Some)))
    }

    /// Compares two containers without going into them, unless one lacks some of its items.
    fn wholes(&mut self, label: Label<'a>, left: Container<'a>, right: Container<'a>) -> bool {
        let whole = [left, right]
            .iter()
            .all(|side| !side.truncated && !side.is_excerpt());
        whole && self.leaves(label, Value::Container(left), Value::Container(right))
    }

    fn containers(&mut self, label: Label<'a>, left: Container<'a>, right: Container<'a>) -> bool {
        if self.inside(label, |walk| walk.items(left, right)) {
            return true;
        }
        // The order of a struct's fields counts in the checksum.
        let reordered = left.kind == Kind::Struct && !pairs::same_fields(left, right);
        reordered && self.wholes(label, left, right)
    }

    fn items(&mut self, left: Container<'a>, right: Container<'a>) -> bool {
        let start = self.rows.len();
        let mut run = EqualRun::new(match left.kind {
            Kind::Struct => CONTEXT_FIELDS,
            _ => CONTEXT_ITEMS,
        });
        let (mut found, mut unlisted) = (false, 0);
        pairs::for_each(left, right, self.budget, &mut |pair| {
            let (listing, at) = (self.is_listing(), self.rows.len());
            let differs = self.compare(pair);
            found |= differs;
            if !listing && (differs || unlisted > 0) {
                unlisted += 1;
            } else if !differs {
                run.push(pair);
            } else if at < MAX_CONTEXT_ROWS {
                self.rows.splice(at..at, run.before_difference());
            }
        });
        if self.rows.len() > start {
            if self.rows.len() < MAX_CONTEXT_ROWS {
                self.rows.extend(run.before_end());
            }
            self.rows
                .extend((unlisted > 0).then_some(Row::Unlisted(unlisted)));
            if left.is_excerpt() || right.is_excerpt() {
                self.rows.push(Row::Excerpted);
            } else if left.truncated || right.truncated {
                self.rows.push(Row::Truncated);
            }
        }
        found
    }

    /// Notes a difference, and returns true.
    fn differs(&mut self, label: Label<'a>, sides: impl FnOnce() -> [Option<String>; 2]) -> bool {
        if !self.is_listing() {
            self.diff.unlisted += 1;
            return true;
        }
        let mut path: String = self
            .path
            .iter()
            .chain([&label])
            .map(|label| label.text())
            .collect();
        if path.len() > MAX_PATH_BYTES {
            let [from, to] = [MAX_PATH_BYTES / 2, path.len() - MAX_PATH_BYTES / 2]
                .map(|at| path.floor_char_boundary(at));
            path.replace_range(from..to, "…");
        }
        let index = self.diff.differences.len();
        self.rows.push(Row::Differs {
            label: label.text(),
            index,
        });
        self.diff.differences.push(Difference {
            path,
            sides: sides(),
        });
        true
    }
}
