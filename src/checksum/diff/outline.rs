//! Two states side by side, opened up where they differ and folded where they don't.

use super::pairs::Pair;
use crate::checksum::dump::preview;

/// One line of the outline. Its text holds no control or text-direction characters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Row {
    /// A container with differences inside. Its rows follow, up to the matching `Close`.
    Open(String),
    Close,
    /// The difference with this index in the list.
    Differs {
        label: String,
        index: usize,
    },
    Equal {
        label: String,
        value: String,
    },
    /// This many equal items.
    Folded(u64),
    /// This many items, with differences among them, past the end of the list.
    Unlisted(u64),
    /// A dump ends here, and the state doesn't.
    Truncated,
    /// A dump holds only pieces of the container, and the rows above count only those.
    Excerpted,
}

/// The equal items since a container's start or its last difference. Only those next to a
/// difference are shown.
#[derive(Default)]
pub(super) struct EqualRun<'a> {
    /// How many are shown on each side of a difference.
    context: usize,
    follows_difference: bool,
    first: Vec<Pair<'a>>,
    folded: u64,
    last: std::collections::VecDeque<Pair<'a>>,
}

impl<'a> EqualRun<'a> {
    pub(super) fn new(context: usize) -> Self {
        Self {
            context,
            ..Self::default()
        }
    }

    pub(super) fn push(&mut self, pair: Pair<'a>) {
        if self.follows_difference && self.first.len() < self.context {
            return self.first.push(pair);
        }
        self.last.push_back(pair);
        if self.last.len() > self.context {
            self.last.pop_front();
            self.folded += 1;
        }
    }

    /// The rows for a run that a difference ends. The next run starts.
    pub(super) fn before_difference(&mut self) -> Vec<Row> {
        let mut rows: Vec<_> = self.first.drain(..).map(equal).collect();
        rows.extend((self.folded > 0).then_some(Row::Folded(self.folded)));
        rows.extend(self.last.drain(..).map(equal));
        (self.folded, self.follows_difference) = (0, true);
        rows
    }

    /// The rows for a run that the container's end ends.
    pub(super) fn before_end(mut self) -> Vec<Row> {
        self.folded += self.last.drain(..).count() as u64;
        self.before_difference()
    }
}

pub(super) fn equal(pair: Pair<'_>) -> Row {
    Row::Equal {
        label: pair.label.text(),
        value: pair.left.map_or_else(|| "…".to_owned(), preview),
    }
}
