//! Who is out of sync, decided from everyone's checksums.

use std::collections::BTreeMap;
use std::fmt;

use crate::ids::{PlayerId, Tick};
use crate::text::Escaped;
use crate::wire::{Malformed, Reader, Writer};

/// The most named parts in one state.
pub(crate) const MAX_PARTS: usize = 256;
/// The most bytes in a part's name.
pub(crate) const MAX_PART_NAME_BYTES: usize = 64;
const MAX_VOTERS: usize = 1024;

/// The finding after checksums differed. Every peer gets the same one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) tick: Tick,
    pub(crate) last_agreed: Option<Tick>,
    pub(crate) players: Vec<PlayerId>,
    pub(crate) tie: bool,
    pub(crate) parts: Vec<String>,
}

impl Verdict {
    /// A spectator's or a replay's finding that its own state differs.
    pub(crate) fn own(tick: Tick, last_agreed: Option<Tick>) -> Self {
        Self {
            tick,
            last_agreed,
            players: Vec::new(),
            tie: false,
            parts: Vec::new(),
        }
    }

    /// The checked tick at which the states differed.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The last checked tick at which all agreed. The fault lies between that and [`tick`](Self::tick).
    pub fn last_agreed(&self) -> Option<Tick> {
        self.last_agreed
    }

    /// The players outside the largest agreeing group, in order; on a tie, all who were compared.
    ///
    /// It is empty only in the verdict of a spectator or a replay about its own state.
    pub fn players(&self) -> &[PlayerId] {
        &self.players
    }

    /// Whether no agreeing group was the largest, so that nobody can be called wrong.
    pub fn is_tie(&self) -> bool {
        self.tie
    }

    /// The names of the parts that differed. Empty if a player left before sending theirs.
    pub fn parts(&self) -> &[String] {
        &self.parts
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.tick.0);
        out.push(self.last_agreed.is_some().into());
        out.put_varint(self.last_agreed.unwrap_or_default().0);
        out.push(self.tie.into());
        out.put_varint(self.players.len() as u64);
        for player in &self.players {
            out.put_varint(player.0.into());
        }
        out.put_varint(self.parts.len() as u64);
        for part in &self.parts {
            out.put_text(part);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let tick = Tick(reader.varint()?);
        let last_agreed = reader.bool()?.then_some(Tick(reader.varint()?));
        let tie = reader.bool()?;
        let players = (0..reader.bounded("the number of players", MAX_VOTERS)?)
            .map(|_| Ok(PlayerId(reader.bounded("a player", MAX_VOTERS - 1)? as u16)))
            .collect::<Result<_, _>>()?;
        let parts = (0..reader.bounded("the number of parts", MAX_PARTS)?)
            .map(|_| Ok(reader.text("a part's name", MAX_PART_NAME_BYTES)?.into()))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            tick,
            last_agreed,
            players,
            tie,
            parts,
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let players: Vec<_> = self.players.iter().map(PlayerId::to_string).collect();
        write!(f, "out of sync at tick {}: ", self.tick)?;
        match players.as_slice() {
            [] => write!(f, "the state here differs from the players'")?,
            all if self.tie => write!(f, "players {} disagree", all.join(", "))?,
            [one] => write!(f, "player {one} differs from the rest")?,
            some => write!(f, "players {} differ from the rest", some.join(", "))?,
        }
        if !self.parts.is_empty() {
            write!(f, " in {}", Escaped(&self.parts.join(", ")))?;
        }
        Ok(())
    }
}

/// The checksum that most voters hold, and whether another has as many. The earliest voter breaks a tie.
pub(crate) fn plurality(votes: impl Iterator<Item = u64> + Clone) -> Option<(u64, bool)> {
    let mut counts = BTreeMap::new();
    for sum in votes.clone() {
        *counts.entry(sum).or_insert(0usize) += 1;
    }
    let most = *counts.values().max()?;
    let mut leaders = votes.filter(|sum| counts[sum] == most);
    let winner = leaders.next()?;
    Some((winner, leaders.any(|sum| sum != winner)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_group_wins_and_the_earliest_breaks_a_tie() {
        assert_eq!(plurality([1, 2, 2, 3].into_iter()), Some((2, false)));
        assert_eq!(plurality([2, 1].into_iter()), Some((2, true)));
        assert_eq!(plurality([3, 2, 1, 1, 2].into_iter()), Some((2, true)));
    }
}
