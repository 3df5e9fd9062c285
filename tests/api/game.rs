//! One game in both styles: as a `Simulation`, and with steps carried out by hand.

use serde::{Deserialize, Serialize};
use tickwire::testing::{GameError, Testable};
use tickwire::{
    Advance, Game, GameId, Inspect, MatchSettings, PlayerId, RawBytes, Simulation, Step, Tick,
};

pub fn id() -> GameId {
    GameId::new("till", String::from("1.0")).with_content_hash(7_u64)
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Till {
    pub coins: u64,
}

impl Game for Till {
    type Input = u8;
    type Command = u32;
}

impl Simulation for Till {
    fn start(settings: &MatchSettings) -> Self {
        let coins: u64 = tickwire::decode(settings.game_settings()).unwrap_or(0);
        Self { coins }
    }

    fn advance(&mut self, tick: &Advance<'_, Self>) {
        let held = tick
            .inputs()
            .map(|(_, &coins): (PlayerId, &u8)| u64::from(coins));
        let paid = tick
            .commands()
            .map(|(_, &coins): (PlayerId, &u32)| u64::from(coins));
        self.coins += held.chain(paid).sum::<u64>();
    }

    fn inspect(&self, state: Inspect<'_>) {
        state.part("coins", &self.coins).finish();
    }
}

/// Has only what `Simulation` requires, with payloads that are neither `Clone` nor `Debug`.
#[derive(Default, Serialize, Deserialize)]
pub struct Bare;

impl Game for Bare {
    type Input = Self;
    type Command = Self;
}

impl Simulation for Bare {
    fn advance(&mut self, _: &Advance<'_, Self>) {}
}

/// Has an encoding of its own for commands and saves.
pub struct Scroll(pub Vec<u8>);

impl Game for Scroll {
    type Input = RawBytes;
    type Command = RawBytes;
}

impl Testable for Scroll {
    type Game = Self;

    fn fresh() -> Self {
        Self(Vec::new())
    }

    fn carry_out(&mut self, step: Step<'_, Self>) -> Result<(), GameError> {
        // No wildcard: a new kind of step would break every game.
        match step {
            Step::Start(_) => self.0.clear(),
            Step::Advance(tick) => {
                let _: Tick = tick.tick();
                self.0
                    .extend(tick.commands().flat_map(|(_, RawBytes(bytes))| bytes));
            }
            Step::Inspect(state) => state.part::<[u8]>("scroll", &self.0).finish(),
            Step::Save(save) => save.write_bytes(self.0.clone())?,
            Step::Load(load) => self.0 = load.bytes().to_vec(),
        }
        Ok(())
    }
}
