//! A dump that stays with its peer, which sends an outline of it and then an excerpt.

use std::fmt;

use super::format::{EXCERPT_VERSION, MAGIC, tag};
use super::pieces::Pieces;
use super::selection::{MAX_OUTLINE_BYTES, Wanted, read_selection, write_outline};
use super::spans::Spans;
use super::value::{Container, Value};
use crate::wire::{Malformed, Reader, Writer};

/// The most bytes in an excerpt.
pub(crate) const MAX_EXCERPT_BYTES: usize = 512 << 10;
/// A dump of at most this size is its own excerpt.
pub(super) const SMALL_DUMP_BYTES: usize = 64 << 10;
/// A part of at most this size is sent even if it is equal, to be shown beside the others.
const SMALL_PART_BYTES: usize = 64;
const MIN_PIECE_BYTES: usize = 2 << 10;
/// About as many full pieces as an outline has room for, if as many again are half full.
const MAX_FULL_PIECES: usize = 16 << 10;
/// The most that an excerpt, a part, a container or a span takes besides names and items.
const HEAD_BYTES: usize = 24;

/// One part of a state, written down.
#[derive(Debug)]
pub(super) struct WrittenPart {
    pub(super) name: String,
    /// Of the whole value, so that truncated parts can still be told equal or not.
    pub(super) sum: u64,
    pub(super) whole: bool,
    pub(super) body: Vec<u8>,
}

/// A dump of any size, cut into pieces and hashed.
pub(crate) struct HeldDump {
    names: Vec<Box<str>>,
    parts: Vec<WrittenPart>,
    parts_omitted: bool,
    /// Those of each part.
    pieces: Vec<Pieces>,
    outline: Vec<u8>,
    small_dump: Option<Vec<u8>>,
}

impl HeldDump {
    pub(super) fn new(
        names: Vec<Box<str>>,
        parts: Vec<WrittenPart>,
        parts_omitted: bool,
        small_dump: Option<Vec<u8>>,
    ) -> Self {
        let bytes: usize = parts.iter().map(|part| part.body.len()).sum();
        // The outline and a piece together are least where they are about the same size.
        let mut piece_bytes = (bytes.isqrt() * 3 / 2)
            .max(bytes / MAX_FULL_PIECES)
            .max(MIN_PIECE_BYTES)
            .next_power_of_two();
        loop {
            let cut = |part: &WrittenPart| {
                Pieces::cut(Container::around(&part.body, &names), piece_bytes).0
            };
            let pieces: Vec<_> = parts.iter().map(cut).collect();
            let outlined = parts.iter().zip(&pieces);
            let outline = write_outline(outlined.map(|(it, cut)| (&*it.name, it.sum, cut)));
            if outline.len() <= MAX_OUTLINE_BYTES {
                return Self {
                    names,
                    parts,
                    parts_omitted,
                    pieces,
                    outline,
                    small_dump,
                };
            }
            piece_bytes *= 2;
        }
    }

    /// The hashes of the state's pieces, for [`select`](super::select).
    pub(crate) fn outline(&self) -> &[u8] {
        &self.outline
    }

    /// About how much memory it takes.
    pub(crate) fn held_bytes(&self) -> usize {
        let bodies: usize = self.parts.iter().map(|part| part.body.len()).sum();
        bodies + self.outline.len() + self.small_dump.as_ref().map_or(0, Vec::len)
    }

    /// A dump with the selected pieces. An empty selection stands for as much as fits.
    pub(crate) fn excerpt(&self, selection: &[u8]) -> Result<Vec<u8>, Malformed> {
        let selected = (!selection.is_empty()).then(|| read_selection(selection));
        let selected = selected.transpose()?;
        if let Some(dump) = &self.small_dump {
            return Ok(dump.clone());
        }
        let mut out = MAGIC.to_vec();
        out.put_varint(EXCERPT_VERSION);
        out.push(self.parts_omitted.into());
        let name_bytes: usize = self.names.iter().map(|name| name.len() + 2).sum();
        let names_fit = name_bytes <= MAX_EXCERPT_BYTES / 2;
        let names = if names_fit { &self.names[..] } else { &[] };
        out.put_varint(names.len() as u64);
        names.iter().for_each(|name| out.put_text(name));
        out.put_varint(self.parts.len() as u64);

        let head = |part: &WrittenPart| HEAD_BYTES + part.name.len() + SMALL_PART_BYTES;
        let taken_bytes = out.len() + self.parts.iter().map(head).sum::<usize>();
        let mut copier = Copier {
            room_bytes: MAX_EXCERPT_BYTES - taken_bytes,
            is_short: false,
            all: &Wanted::all(),
        };
        for (part, pieces) in self.parts.iter().zip(&self.pieces) {
            let mut choices = selected.iter().flatten();
            let choice = choices.find(|choice| choice.is_called(&part.name));
            let wanted = choice.map(|choice| &choice.wanted);
            let mut body = Vec::new();
            copier.is_short = false;
            match wanted.or(selected.is_none().then_some(copier.all)) {
                _ if !names_fit => {}
                _ if part.body.len() <= SMALL_PART_BYTES => body.clone_from(&part.body),
                Some(wanted) => {
                    let around = Container::around(&part.body, &self.names);
                    copier.items(around, pieces, wanted, &mut body);
                }
                None => {}
            }
            out.put_text(&part.name);
            out.put_u64(part.sum);
            out.push((!part.whole || copier.is_short || body.is_empty()).into());
            out.put_u64(part.sum ^ choice.map_or(0, |choice| choice.sums));
            out.put_blob(&body);
        }
        Ok(out)
    }
}

impl fmt::Debug for HeldDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldDump")
            .field("outline_bytes", &self.outline.len())
            .finish_non_exhaustive()
    }
}

/// Copies what is wanted into an excerpt, for as long as there is room.
struct Copier<'a> {
    room_bytes: usize,
    /// Whether something that may differ has been left out of the part.
    is_short: bool,
    all: &'a Wanted,
}

impl Copier<'_> {
    fn reserve(&mut self, bytes: usize) -> Option<()> {
        self.room_bytes = self.room_bytes.checked_sub(bytes)?;
        Some(())
    }

    /// Returns the spans that were copied, and whether they end before all that may differ.
    fn items(
        &mut self,
        container: Container<'_>,
        pieces: &Pieces,
        wanted: &Wanted,
        out: &mut Vec<u8>,
    ) -> (Spans, bool) {
        let mut held = Spans::default();
        let mut is_short = wanted.is_short;
        let mut copied = Vec::new();
        let mut places = Vec::new();
        for span in wanted.spans.ranges() {
            let mut end = span.end;
            if self.reserve(HEAD_BYTES).is_none() {
                end = span.start;
            } else if container.kind.is_flat() {
                let mut rest = container;
                rest.split_front(span.start);
                let bytes = rest.split_front(span.end - span.start).body();
                let fitting = bytes.len().min(self.room_bytes);
                self.room_bytes -= fitting;
                out.extend_from_slice(&bytes[..fitting]);
                if fitting < bytes.len() {
                    end = span.start + fitting as u64;
                }
            } else {
                for (position, rest) in pieces.items(container, span.clone()) {
                    let start = copied.len();
                    let inside = pieces.at(position).inside.as_deref();
                    let inside = inside.map(|it| (it, wanted.inside(position).unwrap_or(self.all)));
                    if self.item(rest, inside, &mut copied).is_none() {
                        end = position;
                        break;
                    }
                    places.push((rest.bytes_left(), start..copied.len()));
                }
            }
            held.push(span.start..end);
            if end < span.end {
                is_short = true;
                break;
            }
        }
        // Back into the order of the state.
        places.sort_unstable_by_key(|place| std::cmp::Reverse(place.0));
        for (_, place) in places {
            out.extend_from_slice(&copied[place]);
        }
        self.is_short |= is_short;
        (held, is_short)
    }

    /// Copies the first item of `rest`, or nothing if there is no room.
    fn item(
        &mut self,
        mut rest: Container<'_>,
        inside: Option<(&Pieces, &Wanted)>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let Some((pieces, wanted)) = inside else {
            let item = rest.split_front(1).body();
            self.reserve(item.len())?;
            out.extend_from_slice(item);
            return Some(());
        };
        let (key, value) = rest.body().split_at(rest.key_bytes());
        let container = rest
            .next()
            .map(|it| it.value)
            .and_then(Value::as_container)?;
        let mut reader = Reader::new(value);
        let tag = reader.u8().ok()?;
        let blob = reader.blob("a container's length", usize::MAX).ok()?;
        self.reserve(key.len() + HEAD_BYTES)?;

        // A variant's name and index come before its items.
        let mut body = blob[..blob.len() - container.bytes_left()].to_vec();
        let (held, is_short) = self.items(container, pieces, wanted, &mut body);
        let end = held.ranges().last().map_or(0, |span| span.end);
        let goes_on = match container.kind {
            kind if kind.is_keyed() || !is_short => false,
            kind if kind.is_flat() => end < container.bytes_left() as u64,
            _ => pieces.items(container, end..end + 1).next().is_some(),
        };
        let mut spans = Vec::new();
        held.encode(&mut spans);
        out.extend_from_slice(key);
        out.push(tag::EXCERPT);
        out.put_blob(&spans);
        out.push(if goes_on { tag | tag::TRUNCATED } else { tag });
        out.put_blob(&body);
        Some(())
    }
}
