//! The example game passes.

use tickwire::MatchConfig;
use tickwire::testing::{Failure, Trial};

use crate::world::{self, Pad, World};

#[test]
fn arena_is_deterministic() -> Result<(), Failure> {
    let rules = MatchConfig::new(3).with_max_players(32);
    let mut pads = [Pad::default(); 4];
    let mut trial = Trial::<World>::new(rules, |turn| {
        let (mut rng, pad) = (
            world::Rng(turn.rng.next_u64()),
            &mut pads[turn.player.index()],
        );
        turn.commands.extend(world::bot(&mut rng, turn.world, pad));
        turn.input = Some(*pad);
    });
    trial.run_twice()?;
    trial.save_and_load(7)?;
    trial.roll_back()?;
    trial.play_online()
}

#[test]
fn one_corrupted_unit_among_thousands_is_named() {
    let trial = Trial::<World>::new(MatchConfig::new(2), |_| {});
    let mut trial = trial.with_local_player(|world, me| {
        let is_due = world.tick == 50 && world.units[412].health == world::FULL_HEALTH;
        if is_due && me.is_some_and(|me| me.get() == 1) {
            world.corrupt();
        }
    });
    let failure = trial.play_online().unwrap_err().to_string();
    let start =
        "seed 1, tick 50: player 0 and player 1 differ\n  units[412].health: 100 vs 101\nIf";
    assert!(failure.starts_with(start), "{failure}");
}
