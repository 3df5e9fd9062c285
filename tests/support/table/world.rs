//! The game that a table plays.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwire::{Advance, Game, GameId, Inspect, PlayerId, RawBytes, RosterChange, Simulation};

/// The game that every table plays.
pub fn game() -> GameId {
    GameId::new("table", "1")
}

/// A world that depends on every input, command and roster change so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// Of everything so far.
    pub hash: u64,
    /// How many commands of each player have run.
    pub commands: BTreeMap<PlayerId, u64>,
    /// Parts named `part0`, `part1` and so on, which ticks leave alone, for a test to corrupt.
    pub parts: Vec<u32>,
}

impl Game for World {
    type Input = RawBytes;
    /// The player's count of commands as 8 bytes, then filler.
    type Command = RawBytes;
}

impl World {
    pub(super) fn inspect(&self, state: Inspect<'_>, units: &[u64]) {
        let mut state = state
            .part("hash", &self.hash)
            .part("commands", &self.commands);
        for (n, part) in self.parts.iter().enumerate() {
            state = state.part(&format!("part{n}"), part);
        }
        if !units.is_empty() {
            state = state.part("units", units);
        }
        state.finish();
    }
}

impl Simulation for World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        let mut mix = |bytes: &[u8]| {
            for &byte in bytes.iter().chain(&[0xff]) {
                self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        };
        mix(&tick.tick().get().to_le_bytes());
        for change in tick.roster_changes() {
            mix(format!("{change:?}").as_bytes());
            if let RosterChange::Joined { player, .. } | RosterChange::Reassigned { player, .. } =
                change
            {
                self.commands.insert(*player, 0);
            }
        }
        for (player, input) in tick.inputs() {
            tick.merged_inputs(player).for_each(|it| mix(&it.0));
            mix(&input.0);
        }
        for (player, command) in tick.commands() {
            mix(&command.0);
            let count = self.commands.entry(player).or_default();
            assert_eq!(
                command.0[..8],
                count.to_le_bytes(),
                "player {player}'s commands, once and in order"
            );
            *count += 1;
        }
    }
}

/// A save as the table's peers make it.
pub fn saved(world: &World, ballast: &[u8]) -> Vec<u8> {
    let world = tickwire::encode(world).unwrap();
    [&(world.len() as u32).to_le_bytes(), &world[..], ballast].concat()
}
