//! Finds the viewers that may see a position.
//!
//! The grid holds viewers, which are few, so an entity costs one look-up and is stored nowhere. It
//! wraps around, so a world may have any size: far viewers that share a cell only cost a distance check.
//!
//! Whether an entity is near a viewer can't be foreseen by the processor, and a wrong guess costs more
//! than the check. So the loops here write every result, and mark those to keep in a word of bits.

const CELL_BITS: usize = 15;
const CELLS: usize = 1 << CELL_BITS;
/// Positions beyond this many cells from the origin all count as that far.
const MAX_LINE: f32 = (1 << 22) as f32;
/// Adding it rounds a number of up to `MAX_LINE` to a whole one, which the sum's low bits then hold.
const ROUNDER: f32 = 3.0 * MAX_LINE;
/// How many entities, and how many of their viewers, are gathered at a time.
const BATCH: usize = u64::BITS as usize;

/// One viewer in one cell. The first listing is none, and ends every list.
#[derive(Debug, Clone, Copy)]
struct Listing<const D: usize> {
    position: [f32; D],
    viewer: u32,
    cell: u32,
    next: u32,
}

#[derive(Debug)]
pub(super) struct Grid<const D: usize> {
    reach: f32,
    cells_per_unit: f32,
    /// Each cell's first listing.
    heads: Box<[u32; CELLS]>,
    listings: Vec<Listing<D>>,
}

/// The square of the distance.
#[inline]
pub(super) fn distance<const D: usize>(a: &[f32; D], b: &[f32; D]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl<const D: usize> Grid<D> {
    const AXIS_BITS: usize = CELL_BITS / D;
    const SIDE: u32 = 1 << Self::AXIS_BITS;

    pub(super) fn new(reach: f32) -> Self {
        Self {
            reach,
            cells_per_unit: if D < 3 { 2.0 } else { 1.0 } / reach,
            heads: Box::new([0; CELLS]),
            listings: vec![Listing {
                position: [0.0; D],
                viewer: 0,
                cell: 0,
                next: 0,
            }],
        }
    }

    /// It never falls as the coordinate rises, which is all that the grid needs of it.
    #[inline]
    fn line(&self, coordinate: f32) -> u32 {
        ((coordinate * self.cells_per_unit).clamp(-MAX_LINE, MAX_LINE) + ROUNDER).to_bits()
    }

    #[inline]
    fn cell(lines: [u32; D]) -> u32 {
        (lines.iter().rev()).fold(0, |cell, line| {
            cell << Self::AXIS_BITS | (line % Self::SIDE)
        })
    }

    /// Replaces the viewers, which are numbered in this order.
    pub(super) fn set_viewers(&mut self, positions: impl Iterator<Item = [f32; D]>) {
        for listing in self.listings.drain(1..) {
            self.heads[listing.cell as usize] = 0;
        }
        (0..)
            .zip(positions)
            .for_each(|(viewer, position)| self.insert(viewer, position));
    }

    fn insert(&mut self, viewer: u32, position: [f32; D]) {
        // The extra covers the rounding of a distance.
        let reach = self.reach * 1.001;
        let first = position.map(|it| self.line(it - reach));
        let last: [u32; D] = std::array::from_fn(|axis| {
            self.line(position[axis] + reach)
                .min(first[axis] + Self::SIDE - 1)
        });
        let (mut lines, mut number) = (first, self.listings.len() as u32 - 1);
        loop {
            self.listings.extend((first[0]..last[0] + 1).map(|line| {
                lines[0] = line;
                let cell = Self::cell(lines);
                number += 1;
                let next = std::mem::replace(&mut self.heads[cell as usize % CELLS], number);
                Listing {
                    position,
                    viewer,
                    cell,
                    next,
                }
            }));
            let Some(axis) = (1..D).find(|&axis| lines[axis] < last[axis]) else {
                return;
            };
            lines[..axis].copy_from_slice(&first[..axis]);
            lines[axis] += 1;
        }
    }

    /// Calls `found` for each viewer within reach of each entity, in the entities' order, with the square
    /// of their distance.
    #[inline]
    pub(super) fn pair(
        &self,
        mut entities: impl Iterator<Item = (u64, [f32; D])>,
        mut found: impl FnMut(usize, u64, f32),
    ) {
        let (mut ids, mut axes, mut cells) = ([0; BATCH], [[0.0; BATCH]; D], [0; BATCH]);
        let (mut pairs, mut paired, mut near) = ([(0, 0, 0.0); BATCH], 0, 0u64);
        let mut hand_over = |pairs: &[(u64, u32, f32); BATCH], mut near: u64| {
            while let Some(&(entity, viewer, distance)) = pairs.get(near.trailing_zeros() as usize)
            {
                found(viewer as usize, entity, distance);
                near &= near - 1;
            }
        };
        let mut count = BATCH;
        while count == BATCH {
            count = 0;
            for (entity, position) in entities.by_ref().take(BATCH) {
                ids[count] = entity;
                (0..D).for_each(|axis| axes[axis][count] = position[axis]);
                count += 1;
            }
            let position = |index: usize| std::array::from_fn(|axis| axes[axis][index]);
            for (index, cell) in cells.iter_mut().enumerate() {
                *cell = Self::cell(position(index).map(|it| self.line(it)));
            }
            let head = |cell: u32| self.heads[cell as usize % CELLS];
            let mut listed = (cells[..count].iter().rev())
                .fold(0, |bits, &cell| 2 * bits + u64::from(head(cell) != 0));
            while listed != 0 {
                let index = listed.trailing_zeros() as usize;
                listed &= listed - 1;
                let mut next = head(cells[index]);
                loop {
                    let listing = &self.listings[next as usize];
                    let distance = distance(&position(index), &listing.position);
                    pairs[paired] = (ids[index], listing.viewer, distance);
                    near |= u64::from(distance <= self.reach * self.reach) << paired;
                    paired = (paired + 1) % BATCH;
                    if paired == 0 {
                        hand_over(&pairs, std::mem::take(&mut near));
                    }
                    next = listing.next;
                    if next == 0 {
                        break;
                    }
                }
            }
        }
        hand_over(&pairs, near);
    }
}
