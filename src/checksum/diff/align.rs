//! Lines up two sequences, so that one inserted element doesn't make all later ones differ.
//!
//! By the time of a dump a desync has often touched every element, so equal elements alone give
//! nothing to hold on to. This is an edit distance in which elements that share more fields are
//! cheaper to pair, worked out in a band around the diagonal.

use crate::checksum::dump::Value;

/// Just over the dearest pairing, so that a changed element is never a removal and an insertion.
const GAP_COST: u32 = 10;
/// How far the band reaches beyond what the difference in length demands.
const MAX_SLACK: usize = 32;
/// The most cells, a byte each, for one pair of sequences.
const MAX_CELLS: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AlignStep {
    Both,
    LeftOnly,
    RightOnly,
}

/// What alignment knows of an element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Sketch {
    fingerprint: u64,
    /// A byte of hash for each field; with more than eight, fields share bytes.
    fields: [u8; 8],
}

impl Sketch {
    pub(super) fn of(value: Value<'_>) -> Self {
        let (mut fields, mut count) = ([0u8; 8], 0);
        let fingerprint = match value {
            Value::Container(container) => container.fingerprint(|field| {
                fields[count % 8] ^= field as u8;
                count += 1;
            }),
            _ => value.fingerprint(),
        };
        let fields = match count {
            0 => [fingerprint as u8; 8],
            _ => std::array::from_fn(|index| fields[index % count]),
        };
        Self {
            fingerprint,
            fields,
        }
    }

    fn cost(self, other: Self) -> u32 {
        if self.fingerprint == other.fingerprint {
            return 0;
        }
        let unlike = self
            .fields
            .iter()
            .zip(other.fields)
            .filter(|&(a, b)| *a != b);
        1 + unlike.count() as u32
    }
}

/// The steps from the start of both sequences; whatever follows them pairs up by position.
///
/// It spends `cells_left`. If they don't suffice there are no steps.
pub(super) fn align(left: &[Sketch], right: &[Sketch], cells_left: &mut usize) -> Vec<AlignStep> {
    let same = |(a, b): &(&Sketch, &Sketch)| a == b;
    let head = left.iter().zip(right).take_while(same).count();
    let (left, right) = (&left[head..], &right[head..]);
    let tail = left
        .iter()
        .rev()
        .zip(right.iter().rev())
        .take_while(same)
        .count();
    let (left, right) = (&left[..left.len() - tail], &right[..right.len() - tail]);

    let swapped = left.len() > right.len();
    let (short, long) = if swapped {
        (right, left)
    } else {
        (left, right)
    };
    let surplus = long.len() - short.len();
    let widest = MAX_CELLS.min(*cells_left) / (short.len() + 1);
    let Some(spare) = widest.checked_sub(surplus + 1) else {
        return Vec::new();
    };
    let band = Band::fill(short, long, (spare / 2).min(MAX_SLACK).min(short.len()));
    *cells_left -= band.steps.len();
    let mut steps = band.trace_back(short.len(), long.len());
    steps.extend(std::iter::repeat_n(AlignStep::Both, head));
    steps.reverse();
    for step in steps.iter_mut().filter(|_| swapped) {
        *step = match step {
            AlignStep::Both => AlignStep::Both,
            AlignStep::LeftOnly => AlignStep::RightOnly,
            AlignStep::RightOnly => AlignStep::LeftOnly,
        };
    }
    steps
}

/// The last step of the cheapest way to each cell. Cell `k` of row `i` stands for `i` elements of the
/// left sequence and `i + k - slack` of the right one, which is the longer.
struct Band {
    steps: Vec<AlignStep>,
    width: usize,
    slack: usize,
}

impl Band {
    fn fill(left: &[Sketch], right: &[Sketch], slack: usize) -> Self {
        const UNREACHED: u32 = u32::MAX / 2;
        let width = right.len() - left.len() + 2 * slack + 1;
        let mut steps = vec![AlignStep::Both; width * (left.len() + 1)];
        // One row, updated in place: from `k` on it still holds the row above.
        let mut costs = vec![UNREACHED; width + 1];
        costs[slack] = 0;
        for (i, row) in steps.chunks_exact_mut(width).enumerate() {
            let mut before = UNREACHED;
            for k in slack.saturating_sub(i)..width.min(right.len() + slack + 1 - i) {
                let j = i + k - slack;
                let mut best = match (i, j) {
                    (1.., 1..) => costs[k] + left[i - 1].cost(right[j - 1]),
                    _ => costs[k],
                };
                for (cost, step) in [
                    (costs[k + 1], AlignStep::LeftOnly),
                    (before, AlignStep::RightOnly),
                ] {
                    if cost + GAP_COST < best {
                        (best, row[k]) = (cost + GAP_COST, step);
                    }
                }
                (costs[k], before) = (best, best);
            }
        }
        Self {
            steps,
            width,
            slack,
        }
    }

    fn trace_back(&self, mut i: usize, mut j: usize) -> Vec<AlignStep> {
        let mut path = Vec::new();
        while i + j > 0 {
            let step = self.steps[i * self.width + j + self.slack - i];
            i -= usize::from(step != AlignStep::RightOnly);
            j -= usize::from(step != AlignStep::LeftOnly);
            path.push(step);
        }
        path
    }
}
