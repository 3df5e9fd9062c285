//! Holds each copy of a game to the first copy that reached the same tick.
//!
//! A fault that depends on chance can't be run again to see its fields, so the first copy's state is
//! dumped at every tick, and kept until the others have passed.

use std::collections::BTreeMap;

use super::failure::{Cause, Fault};
use super::plan::Plan;
use super::stepper::Stepper;
use super::testable::Testable;
use crate::checksum::{Diff, Dump, HeldDump, PartSums, diff, select};
use crate::ids::Tick;

/// Past this the oldest dumps go, and a difference on their ticks is named by its parts alone.
const MAX_KEPT_BYTES: usize = 256 << 20;
/// Roughly what a tick costs besides its dump, so that tiny states are bounded too.
const TICK_BYTES: usize = 1024;

struct Reference {
    name: String,
    sums: PartSums,
}

#[derive(Default)]
pub(super) struct CopyJudge {
    references: BTreeMap<Tick, Reference>,
    dumps: BTreeMap<Tick, HeldDump>,
    kept_bytes: usize,
}

impl CopyJudge {
    /// Compares the copy's present state, or keeps it if it is the first. Returns its checksum.
    pub(super) fn see<W: Testable>(
        &mut self,
        plan: &Plan<'_, W>,
        copy: &mut Stepper<W>,
    ) -> Result<u64, Fault> {
        let (tick, sums) = (copy.tick(), copy.sums(plan)?);
        let total = sums.total();
        match self.references.get(&tick) {
            Some(reference) if reference.sums.total() == total => {}
            Some(reference) => {
                let (left, right) = (self.dumps.get(&tick), copy.dump(plan)?);
                return Err(copy.fault(Cause::Differs {
                    left: reference.name.clone(),
                    right: copy.name.clone(),
                    parts: reference.sums.differing(&sums),
                    diff: left.and_then(|left| compare(left, &right)).map(Box::new),
                }));
            }
            None => {
                let name = copy.name.clone();
                self.references.insert(tick, Reference { name, sums });
                self.keep(tick, copy.dump(plan)?);
            }
        }
        Ok(total)
    }

    fn keep(&mut self, tick: Tick, dump: HeldDump) {
        self.kept_bytes += dump.held_bytes() + TICK_BYTES;
        self.dumps.insert(tick, dump);
        while self.kept_bytes > MAX_KEPT_BYTES {
            self.drop_oldest_dump();
        }
    }

    fn drop_oldest_dump(&mut self) {
        if let Some((_, dump)) = self.dumps.pop_first() {
            self.kept_bytes -= dump.held_bytes() + TICK_BYTES;
        }
    }

    /// Whether the first copy can run another tick at no cost in dumps.
    pub(super) fn has_room(&self) -> bool {
        self.kept_bytes < MAX_KEPT_BYTES / 4
    }

    /// No copy will be at an earlier tick than this again.
    pub(super) fn forget_before(&mut self, tick: Tick) {
        self.references = self.references.split_off(&tick);
        while self.dumps.keys().next().is_some_and(|first| *first < tick) {
            self.drop_oldest_dump();
        }
    }
}

fn compare(left: &HeldDump, right: &HeldDump) -> Option<Diff> {
    let selection = select(left.outline(), right.outline()).ok()?;
    let excerpt = |held: &HeldDump| Dump::from_bytes(held.excerpt(&selection).ok()?).ok();
    Some(diff(&excerpt(left)?, &excerpt(right)?))
}
