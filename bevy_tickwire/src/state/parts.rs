//! Takes a world's named parts: for a session's checksum, or for a test's comparison.

use serde::{Serialize, Serializer};
use tickwire::Inspect;
use tickwire::checksum::{self, Dump};

use super::units::UnitId;

/// An enum, because a trait with a generic method can't be handed to a `dyn Column`.
pub(crate) enum Parts<'a> {
    /// It is `None` only within [`add`](Self::add).
    Inspect(Option<Inspect<'a>>),
    Sums(&'a mut Vec<Option<u64>>),
    Dumps(&'a mut Vec<Option<Dump>>),
}

impl Parts<'_> {
    pub(super) fn add(&mut self, name: &str, value: &impl Serialize) {
        match self {
            Self::Inspect(state) => *state = state.take().map(|it| it.part(name, value)),
            Self::Sums(sums) => sums.push(checksum::of(value).ok()),
            Self::Dumps(dumps) => dumps.push(Dump::of(name, value).ok()),
        }
    }

    /// Adds a value for each unit that has one. Their order doesn't count.
    pub(super) fn add_by_unit<I, V>(&mut self, name: &str, entries: impl Fn() -> I)
    where
        I: Iterator<Item = (UnitId, V)>,
        V: Serialize,
    {
        self.add(name, &ByUnit(entries));
    }

    pub(super) fn finish(self) {
        if let Self::Inspect(Some(state)) = self {
            state.finish();
        }
    }
}

struct ByUnit<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = (UnitId, V)>, V: Serialize> Serialize for ByUnit<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0().map(|(id, value)| (Key::Unit(id), value)))
    }
}

#[derive(Serialize)]
enum Key {
    /// With the space, a report reads `Health[unit 412]`.
    #[serde(rename = "unit ")]
    Unit(UnitId),
}
