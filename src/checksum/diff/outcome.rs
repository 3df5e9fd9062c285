//! What a comparison found.

use std::fmt;

/// The most differences that are listed for one part. The rest are counted.
pub(super) const MAX_LISTED_PER_PART: usize = 1000;
/// The most differences that are listed in all, shared out among the parts that differ.
pub(super) const MAX_LISTED: usize = 4000;

/// How a difference shows a side that has no value at the path.
pub(crate) const ABSENT: &str = "absent";

/// One place where two states differ. Its text holds no control or text-direction characters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub(super) path: String,
    pub(super) sides: [Option<String>; 2],
}

impl Difference {
    /// The part, then fields, indexes and keys: `units[412].health`, `stock["wood"]`.
    ///
    /// An index counts in the left state, unless only the right one has the element.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The left state's value, shortened to a line, or `None` if it has none there.
    pub fn left(&self) -> Option<&str> {
        self.sides[0].as_deref()
    }

    /// The right state's value, shortened to a line, or `None` if it has none there.
    pub fn right(&self) -> Option<&str> {
        self.sides[1].as_deref()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = [self.left(), self.right()].map(|side| side.unwrap_or(ABSENT));
        write!(f, "{}: {left} vs {right}", self.path)
    }
}

/// Where two states differ. It displays as a line for each difference.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    pub(super) differences: Vec<Difference>,
    pub(super) unlisted: u64,
    pub(super) truncated: bool,
    pub(super) truncated_parts: Vec<String>,
    pub(super) of_excerpts: bool,
}

impl Diff {
    /// The differences, in the order of the left state: at most 1,000 for a part and 4,000 in all.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// How many more differences the dumps hold.
    pub fn unlisted(&self) -> u64 {
        self.unlisted
    }

    /// Whether differences may have gone unseen because a dump reached its size limit.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// Sentences on what the list leaves out, or on why it is empty.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.unlisted > 0 {
            remarks.push(format!("differences not listed: {}", self.unlisted));
        }
        if self.truncated {
            let parts = match self.truncated_parts.join(", ") {
                none if none.is_empty() => "parts that it had no room for".to_owned(),
                parts => parts,
            };
            let cause = if self.of_excerpts {
                "more was left out to keep the report small"
            } else {
                "a dump was truncated at its size limit"
            };
            remarks.push(format!("{cause}, so differences may be hidden in {parts}"));
        } else if self.differences.is_empty() {
            remarks.push("the two dumps are equal".to_owned());
        }
        remarks
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.differences.iter().map(Difference::to_string);
        f.write_str(&lines.chain(self.remarks()).collect::<Vec<_>>().join("\n"))
    }
}
