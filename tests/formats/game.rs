//! A game that only counts what its players send.

use serde::{Deserialize, Serialize};
use tickwire::{Advance, Game, GameId, Simulation};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Purse {
    pub gold: u64,
}

impl Game for Purse {
    type Input = u8;
    type Command = u8;
}

impl Simulation for Purse {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        let sent = tick.inputs().chain(tick.commands());
        self.gold += sent.map(|(_, &gold)| u64::from(gold)).sum::<u64>();
    }
}

pub fn game() -> GameId {
    GameId::new("purse", "1.0")
}
