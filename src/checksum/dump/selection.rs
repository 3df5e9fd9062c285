//! Compares two outlines, and says which pieces their peers should send.

use xxhash_rust::xxh3::xxh3_64;

use super::format::MAX_LEVELS;
use super::pieces::{Piece, Pieces};
use super::spans::{END, MAX_SPANS, Spans};
use crate::checksum::verdict::MAX_PARTS;
use crate::wire::{Malformed, Reader, Writer};

/// The most bytes in an outline.
pub(crate) const MAX_OUTLINE_BYTES: usize = 256 << 10;
/// The most bytes in a selection.
pub(crate) const MAX_SELECTION_BYTES: usize = 64 << 10;
/// What the parts and fields that differ share. Each may finish the piece that uses up its share.
const SHARED_KIB: u32 = 128;
/// The most that is selected from one side. It leaves room in an excerpt for names and heads.
const MAX_KIB: u32 = 448;

/// What stands for a part's name in outlines and selections.
fn part_id(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// The outline of parts with these names, checksums and pieces.
pub(super) fn write_outline<'a>(
    parts: impl ExactSizeIterator<Item = (&'a str, u64, &'a Pieces)>,
) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_varint(parts.len() as u64);
    for (name, sum, pieces) in parts {
        out.put_u64(part_id(name));
        out.put_u64(sum);
        pieces.encode(&mut out);
    }
    out
}

struct OutlinedPart {
    id: u64,
    sum: u64,
    pieces: Pieces,
}

/// Reads a list of parts that fills `bytes`.
fn read_parts<T>(
    bytes: &[u8],
    what: &'static str,
    limit: usize,
    mut read: impl FnMut(&mut Reader<'_>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    if bytes.len() > limit {
        let (value, limit) = (bytes.len() as u64, limit as u64);
        return Err(Malformed::OverLimit { what, value, limit });
    }
    let mut reader = Reader::new(bytes);
    let parts = (0..reader.bounded("the number of parts", MAX_PARTS)?)
        .map(|_| read(&mut reader))
        .collect::<Result<_, _>>()?;
    reader.finish().map(|()| parts)
}

fn read_outline(bytes: &[u8]) -> Result<Vec<OutlinedPart>, Malformed> {
    read_parts(bytes, "an outline's size", MAX_OUTLINE_BYTES, |reader| {
        Ok(OutlinedPart {
            id: reader.u64()?,
            sum: reader.u64()?,
            pieces: Pieces::decode(reader, 0)?,
        })
    })
}

/// What is wanted of one container.
#[derive(Debug, Default)]
pub(super) struct Wanted {
    pub(super) spans: Spans,
    /// Whether pieces that differ were passed over here.
    pub(super) is_short: bool,
    /// What is wanted of the big items in the spans, by position.
    inside: Vec<(u64, Wanted)>,
}

impl Wanted {
    pub(super) fn all() -> Self {
        Self {
            spans: Spans::all(),
            ..Self::default()
        }
    }

    pub(super) fn inside(&self, position: u64) -> Option<&Self> {
        let found = self.inside.binary_search_by_key(&position, |item| item.0);
        found.ok().map(|index| &self.inside[index].1)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.spans.encode(out);
        out.push(self.is_short.into());
        out.put_varint(self.inside.len() as u64);
        for (position, wanted) in &self.inside {
            out.put_varint(*position);
            wanted.encode(out);
        }
    }

    fn decode(
        reader: &mut Reader<'_>,
        depth: usize,
        spans_left: &mut usize,
    ) -> Result<Self, Malformed> {
        if depth > MAX_LEVELS {
            return Err(Malformed::Invalid("depth of nesting"));
        }
        let spans = Spans::decode(reader)?;
        // Finding a span's start costs a walk through a piece.
        let rest = spans_left.checked_sub(spans.ranges().len());
        *spans_left = rest.ok_or(Malformed::Invalid("number of spans"))?;
        let is_short = reader.bool()?;
        let mut inside = Vec::new();
        for _ in 0..reader.varint()? {
            let position = reader.varint()?;
            inside.push((position, Self::decode(reader, depth + 1, spans_left)?));
        }
        Ok(Self {
            spans,
            is_short,
            inside,
        })
    }
}

/// What is wanted of a part that differs.
pub(super) struct WantedPart {
    id: u64,
    /// The exclusive or of the two sides' checksums.
    pub(super) sums: u64,
    pub(super) wanted: Wanted,
}

impl WantedPart {
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.id == part_id(name)
    }
}

pub(super) fn read_selection(bytes: &[u8]) -> Result<Vec<WantedPart>, Malformed> {
    let mut spans_left = MAX_SPANS;
    read_parts(bytes, "a selection's size", MAX_SELECTION_BYTES, |reader| {
        Ok(WantedPart {
            id: reader.u64()?,
            sums: reader.u64()?,
            wanted: Wanted::decode(reader, 0, &mut spans_left)?,
        })
    })
}

/// Chooses the first pieces in which two outlines differ. The selection is for both peers, and is
/// never empty.
pub(crate) fn select(a_outline: &[u8], b_outline: &[u8]) -> Result<Vec<u8>, Malformed> {
    let outlines = [read_outline(a_outline)?, read_outline(b_outline)?];
    let find = |id| (outlines.each_ref()).map(|parts| parts.iter().find(|part| part.id == id));
    let mut ids = Vec::new();
    for part in outlines.iter().flatten() {
        let [a, b] = find(part.id).map(|part| part.map(|part| part.sum));
        if a != b && !ids.contains(&part.id) && ids.len() < MAX_PARTS {
            ids.push(part.id);
        }
    }
    let mut chooser = Chooser { spent_kib: [0; 2] };
    let mut out = Vec::new();
    out.put_varint(ids.len() as u64);
    for (index, &id) in ids.iter().enumerate() {
        let sides = find(id);
        out.put_u64(id);
        out.put_u64(sides.iter().flatten().fold(0, |sums, part| sums ^ part.sum));
        let until_kib = chooser.share(SHARED_KIB, ids.len() - index);
        let pieces = sides.map(|part| part.map(|part| &part.pieces));
        chooser.choose(pieces, until_kib).encode(&mut out);
    }
    Ok(out)
}

/// The pieces of both sides between two cuts that they share.
struct DifferingRun<'a> {
    sides: [&'a [Piece]; 2],
    end: u64,
}

fn start_of(pieces: &[Piece], index: usize) -> u64 {
    pieces.get(index).map_or(END, |piece| piece.start)
}

/// The stretches that differ. A side without pieces shares no cut.
fn differing(mut sides: [&[Piece]; 2]) -> Vec<DifferingRun<'_>> {
    let mut stretches = Vec::new();
    while sides.iter().any(|side| !side.is_empty()) {
        let mut counts = sides.map(|side| side.len().min(1));
        let end = loop {
            match [0, 1].map(|side| start_of(sides[side], counts[side])) {
                [a, b] if a == b => break a,
                [a, b] => counts[usize::from(b < a)] += 1,
            }
        };
        let taken = [0, 1].map(|side| &sides[side][..counts[side]]);
        sides = [0, 1].map(|side| &sides[side][counts[side]..]);
        let [a, b] = taken.map(|side| side.iter().map(|it| it.hash).reduce(u32::wrapping_add));
        if a != b {
            stretches.push(DifferingRun { sides: taken, end });
        }
    }
    stretches
}

struct Chooser {
    spent_kib: [u32; 2],
}

impl Chooser {
    fn spent(&self) -> u32 {
        self.spent_kib[0].max(self.spent_kib[1])
    }

    /// How far the first of `takers` may spend, if all together may spend up to `until_kib`.
    fn share(&self, until_kib: u32, takers: usize) -> u32 {
        self.spent() + (until_kib.saturating_sub(self.spent()) / takers as u32).max(1)
    }

    fn choose(&mut self, sides: [Option<&Pieces>; 2], until_kib: u32) -> Wanted {
        let are_fields = sides.iter().flatten().all(|pieces| pieces.are_fields);
        let stretches = differing(sides.map(|side| side.map_or(&[][..], |it| &it.list)));
        let mut wanted = Wanted::default();
        for (index, stretch) in stretches.iter().enumerate() {
            // Whatever was opened gets a piece, or the way to it would be wasted.
            let until_kib = match index {
                _ if are_fields => self.share(until_kib, stretches.len() - index),
                0 => self.share(until_kib, 1),
                _ => until_kib,
            };
            wanted.is_short |= !self.take(stretch, until_kib, &mut wanted);
            if wanted.is_short && !are_fields {
                break;
            }
        }
        wanted
    }

    /// Takes a stretch from cut to cut, and says if that was all of it.
    fn take(&mut self, stretch: &DifferingRun<'_>, until_kib: u32, wanted: &mut Wanted) -> bool {
        let mut rest = stretch.sides;
        let next_cut = |[a, b]: [&[Piece]; 2]| start_of(a, 0).min(start_of(b, 0)).min(stretch.end);
        while let start = next_cut(rest)
            && start < stretch.end
        {
            let entered = rest.each_mut().map(|side| {
                let is_next = start_of(side, 0) == start;
                is_next.then(|| side.split_off_first()).flatten()
            });
            let spent_kib =
                [0, 1].map(|side| self.spent_kib[side] + entered[side].map_or(0, |it| it.kib));
            if self.spent() >= until_kib || spent_kib.iter().any(|&kib| kib > MAX_KIB) {
                return false;
            }
            self.spent_kib = spent_kib;
            wanted.spans.push(start..next_cut(rest));
            let inside = entered.map(|piece| piece?.inside.as_deref());
            if inside.iter().any(Option::is_some) {
                wanted.inside.push((start, self.choose(inside, until_kib)));
            }
        }
        true
    }
}
