//! Cuts a state into pieces and hashes them.
//!
//! A piece is a range of one container's positions. Its hash is the sum of its items' hashes, so two
//! peers that cut at different places can still compare what lies between the cuts that they share.
//! An item that is too big for a piece is a piece of its own, and is cut in turn.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format::MAX_LEVELS;
use super::spans::{END, advance};
use super::value::{Container, Item, Kind, Value, mix};
use crate::wire::{Malformed, Reader, Writer};

/// Bytes and text are hashed in blocks of this size.
const BLOCK_BYTES: usize = 256;
/// Added to the first byte of a piece that has pieces inside.
const HAS_INSIDE: u8 = 0x40;

/// The pieces of one container. Each reaches to the start of the next, and the first starts at 0.
#[derive(Debug, Default)]
pub(super) struct Pieces {
    pub(super) list: Vec<Piece>,
    /// Whether the items are fields, so that none matters more for coming first.
    pub(super) are_fields: bool,
    /// Each item's position and `bytes_left`, sorted, in a map or a struct of one's own.
    keyed: Vec<(u64, usize)>,
}

#[derive(Debug, Default)]
pub(super) struct Piece {
    pub(super) start: u64,
    pub(super) hash: u32,
    /// What it takes in an excerpt, without `inside`. It is at least 1.
    pub(super) kib: u32,
    /// The pieces of the big item at `start`, which is then the only one here.
    pub(super) inside: Option<Box<Pieces>>,
    /// Where its first item is, in a sequence of one's own.
    bytes_left: usize,
}

/// An item, or a block of bytes, on its way into a piece.
struct Mark {
    position: u64,
    bytes_left: usize,
    bytes: usize,
    hash: u64,
}

/// A hash that tells apart what a fingerprint does, and can be added up from pieces.
fn hash(value: Value<'_>) -> u64 {
    let Some(container) = value.as_container() else {
        return value.fingerprint();
    };
    let sum = if container.kind.is_flat() {
        blocks(container).fold(0u64, |sum, block| sum.wrapping_add(block.hash))
    } else {
        (0..).zip(container).fold(0u64, |sum, (index, item)| {
            sum.wrapping_add(mix(place(container.kind, index, item), hash(item.value)))
        })
    };
    mix(container.kind.fingerprint(), sum)
}

fn place(kind: Kind<'_>, index: u64, item: Item<'_>) -> u64 {
    let key = item.key.map_or(0, Value::fingerprint);
    key.wrapping_add(if kind == Kind::Map { 0 } else { index })
}

fn blocks(container: Container<'_>) -> impl Iterator<Item = Mark> {
    let blocks = container.body().chunks(BLOCK_BYTES);
    let positions = (0..).step_by(BLOCK_BYTES);
    blocks.zip(positions).map(|(block, position)| Mark {
        position,
        bytes_left: 0,
        bytes: block.len(),
        hash: xxh3_64_with_seed(block, position),
    })
}

struct Cutter {
    piece_bytes: usize,
    list: Vec<Piece>,
    /// The start and the items of the piece that is open.
    start: u64,
    open: Vec<Mark>,
    open_bytes: usize,
    sum: u64,
}

impl Cutter {
    /// Takes the next item of `rest`, if there is one. `may_open` lets it be cut in turn.
    fn item(&mut self, rest: &mut Container<'_>, index: u64, position: u64, may_open: bool) {
        let bytes_left = rest.bytes_left();
        let Some(item) = rest.next() else { return };
        let mut mark = Mark {
            position,
            bytes_left,
            bytes: bytes_left - rest.bytes_left(),
            hash: place(rest.kind, index, item),
        };
        let is_big = |inner: &Container<'_>| may_open && inner.bytes_left() > self.piece_bytes;
        let Some(inner) = item.value.as_container().filter(is_big) else {
            mark.hash = mix(mark.hash, hash(item.value));
            return self.push(mark);
        };
        let (inside, inner_hash) = Pieces::cut(inner, self.piece_bytes);
        mark.hash = mix(mark.hash, inner_hash);
        mark.bytes -= inner.bytes_left();
        if !self.open.is_empty() || (self.list.is_empty() && position > 0) {
            self.close(position, None);
        }
        self.start = position;
        self.push(mark);
        self.close(position + 1, Some(Box::new(inside)));
    }

    fn push(&mut self, mark: Mark) {
        while let Some(first) = self.open.first()
            && self.open_bytes + mark.bytes > self.piece_bytes
            && first.position < mark.position
        {
            // The roundest position in reach, which the other peer is likely to pick as well.
            let zeros = (first.position ^ mark.position).ilog2();
            self.close(mark.position >> zeros << zeros, None);
        }
        self.open_bytes += mark.bytes;
        self.sum = self.sum.wrapping_add(mark.hash);
        self.open.push(mark);
    }

    fn close(&mut self, end: u64, inside: Option<Box<Pieces>>) {
        let mut piece = Piece {
            start: std::mem::replace(&mut self.start, end),
            bytes_left: self.open.first().map_or(0, |mark| mark.bytes_left),
            inside,
            ..Piece::default()
        };
        let count = self.open.partition_point(|mark| mark.position < end);
        let mut bytes = 0;
        for mark in self.open.drain(..count) {
            piece.hash = piece.hash.wrapping_add(mark.hash as u32);
            bytes += mark.bytes;
        }
        self.open_bytes -= bytes;
        piece.kib = (bytes / 1024 + 1) as u32;
        self.list.push(piece);
    }
}

impl Pieces {
    /// Pieces of at most about `piece_bytes`, and the container's hash, whatever their size.
    pub(super) fn cut(container: Container<'_>, piece_bytes: usize) -> (Self, u64) {
        let mut cutter = Cutter {
            piece_bytes,
            list: Vec::new(),
            start: 0,
            open: Vec::new(),
            open_bytes: 0,
            sum: 0,
        };
        let mut keyed = Vec::new();
        let mut rest = container;
        if container.kind.is_flat() {
            blocks(container).for_each(|block| cutter.push(block));
        } else if container.kind.is_keyed() {
            while let (bytes_left, Some(item)) = (rest.bytes_left(), rest.next()) {
                keyed.push((item.position(), bytes_left));
            }
            keyed.sort_unstable();
            keyed.shrink_to_fit();
            for alike in keyed.chunk_by(|a, b| a.0 == b.0) {
                for &(position, bytes_left) in alike {
                    let mut rest = container.rest_at(bytes_left);
                    let index = match container.kind {
                        Kind::Struct => keyed.len() - rest.count(),
                        _ => 0,
                    };
                    cutter.item(&mut rest, index as u64, position, alike.len() == 1);
                }
            }
        } else {
            let mut index = 0;
            while rest.bytes_left() > 0 {
                cutter.item(&mut rest, index, index, true);
                index += 1;
            }
        }
        if !cutter.open.is_empty() || cutter.list.is_empty() {
            cutter.close(END, None);
        }
        let pieces = Self {
            list: cutter.list,
            are_fields: matches!(container.kind, Kind::Struct | Kind::Tuple),
            keyed,
        };
        (pieces, mix(container.kind.fingerprint(), cutter.sum))
    }

    /// The piece that covers `position`.
    pub(super) fn at(&self, position: u64) -> &Piece {
        &self.list[self.list.partition_point(|piece| piece.start <= position) - 1]
    }

    /// The position of each item in `span`, and the container from that item on. These must be the
    /// pieces that `container` was cut into.
    pub(super) fn items<'a>(
        &'a self,
        container: Container<'a>,
        span: Range<u64>,
    ) -> Box<dyn Iterator<Item = (u64, Container<'a>)> + 'a> {
        if container.kind.is_keyed() {
            let [first, end] = [span.start, span.end]
                .map(|bound| self.keyed.partition_point(|item| item.0 < bound));
            let items = self.keyed[first..end].iter();
            return Box::new(items.map(move |&(at, left)| (at, container.rest_at(left))));
        }
        let piece = self.at(span.start);
        let mut rest = container.rest_at(piece.bytes_left);
        rest.split_front(span.start - piece.start);
        Box::new(span.map_while(move |position| {
            let here = rest;
            rest.next().map(|_| (position, here))
        }))
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.are_fields.into());
        out.put_varint(self.list.len() as u64);
        let mut start = 0;
        for piece in &self.list {
            // Cuts are round, so the distance between them is mostly zeros.
            let distance = piece.start - start;
            let zeros = distance.trailing_zeros() as u8 % 64;
            out.push(zeros | piece.inside.as_ref().map_or(0, |_| HAS_INSIDE));
            out.put_varint(distance >> zeros);
            out.extend(piece.hash.to_le_bytes());
            out.put_varint(piece.kib.into());
            if let Some(inside) = &piece.inside {
                inside.encode(out);
            }
            start = piece.start;
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>, depth: usize) -> Result<Self, Malformed> {
        if depth > MAX_LEVELS {
            return Err(Malformed::Invalid("depth of nesting"));
        }
        let mut pieces = Self {
            are_fields: reader.bool()?,
            ..Self::default()
        };
        let mut start = 0;
        for index in 0..reader.varint()?.max(1) {
            let head = reader.u8()?;
            let distance = reader.varint()?.saturating_mul(1 << (head % 64));
            start = advance(start, distance)?;
            if (index == 0) != (distance == 0) || start == END {
                return Err(Malformed::Invalid("order of pieces"));
            }
            let hash = u32::from_le_bytes(reader.array()?);
            let kib = reader.bounded("a piece's size", 1 << 30)?.max(1) as u32;
            let inside = (head & HAS_INSIDE != 0).then(|| Self::decode(reader, depth + 1));
            pieces.list.push(Piece {
                start,
                hash,
                kib,
                inside: inside.transpose()?.map(Box::new),
                bytes_left: 0,
            });
        }
        Ok(pieces)
    }
}
