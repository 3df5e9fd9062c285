//! Games that are deterministic, and still can't be predicted.

use std::cell::Cell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tickwire::testing::Trial;
use tickwire::{Advance, Game, MatchConfig, Simulation};

const SOUND: u8 = 0;
const CLONE_FORGETS: u8 = 1;
const CLONE_FROM_FORGETS: u8 = 2;
const CLONE_SHARES: u8 = 3;
const CLONE_FORGETS_A_CACHE: u8 = 4;
const READS_IS_PREDICTED: u8 = 5;

#[derive(Default, Serialize, Deserialize)]
struct Mine<const FLAW: u8> {
    ore: u64,
    shafts: u64,
    carts: u64,
    #[serde(skip)]
    wear: Rc<Cell<u64>>,
}

impl<const FLAW: u8> Clone for Mine<FLAW> {
    fn clone(&self) -> Self {
        Self {
            shafts: if FLAW == CLONE_FORGETS {
                0
            } else {
                self.shafts
            },
            wear: match FLAW {
                CLONE_SHARES => self.wear.clone(),
                CLONE_FORGETS_A_CACHE => Rc::default(),
                _ => Rc::new(Cell::new(self.wear.get())),
            },
            ..*self
        }
    }

    fn clone_from(&mut self, source: &Self) {
        let ore = if FLAW == CLONE_FROM_FORGETS {
            self.ore
        } else {
            source.ore
        };
        *self = Self {
            ore,
            ..source.clone()
        };
    }
}

impl<const FLAW: u8> Game for Mine<FLAW> {
    type Input = u8;
    type Command = ();
}

impl<const FLAW: u8> Simulation for Mine<FLAW> {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        if FLAW != READS_IS_PREDICTED || !tick.is_predicted() {
            self.ore += tick.inputs().map(|(_, &dug)| u64::from(dug)).sum::<u64>();
        }
        self.shafts += 1;
        self.wear.set(self.wear.get() + 1);
        self.carts = self.wear.get();
    }
}

fn roll_back<const FLAW: u8>() -> Option<String> {
    let bot = |turn: &mut tickwire::testing::Turn<'_, Mine<FLAW>>| turn.input = Some(1);
    let mut trial = Trial::new(MatchConfig::new(2), bot).with_stall(Default::default());
    trial.run_twice().unwrap();
    Some(trial.roll_back().err()?.to_string())
}

#[test]
fn the_field_that_a_clone_or_a_tick_gets_wrong_is_named() {
    assert_eq!(roll_back::<SOUND>(), None);
    for (failure, copy, field) in [
        (
            roll_back::<CLONE_FORGETS>(),
            "the clone_from of tick 1",
            "state.shafts: 1 vs 0",
        ),
        (
            roll_back::<CLONE_FROM_FORGETS>(),
            "the clone_from of tick 1",
            "state.ore: 2 vs 8",
        ),
        (
            roll_back::<CLONE_SHARES>(),
            "the world that was copied",
            "state.carts: 1 vs 5",
        ),
        (
            roll_back::<CLONE_FORGETS_A_CACHE>(),
            "the clone_from of tick 1",
            "state.carts: 2 vs 1",
        ),
        (
            roll_back::<READS_IS_PREDICTED>(),
            "the clone of tick 0",
            "state.ore: 2 vs 0",
        ),
    ] {
        let failure = failure.expect(field);
        assert!(
            failure.contains(copy) && failure.contains(field),
            "{failure}"
        );
    }
}
