//! A game's own determinism tests.

use std::time::Duration;

use tickwire::checksum::Difference;
use tickwire::sim::{Link, Rng};
use tickwire::testing::{Cause, Failure, Testable, Trial, Turn};
use tickwire::{MatchConfig, PlayerId, RawBytes, Tick};

use crate::Outcome;
use crate::game::{Bare, Scroll, Till};

implement!([Testable] Bare, Scroll);
implement!([std::error::Error + Send + Sync + 'static] Failure, Cause);

signatures! {
    Failure::tick => fn(&Failure) -> Tick;
    Failure::differences => fn(&Failure) -> &[Difference];
}

fields!(Turn<'static, Till> {
    rng: &mut Rng, world: &Till, player: PlayerId, tick: Tick, input: Option<u8>, commands: Vec<u32>,
});

variants!(Cause:
    Cause::Differs { left: _, right: _, parts: _, diff: _, .. }, Cause::Step(_), Cause::Game(_),
    Cause::Refused(_), Cause::Undecodable(_), Cause::Unfinished(_),
);

#[test]
fn a_sound_game_passes_every_check() -> Outcome {
    let mut turns = 0;
    let bot = |turn: &mut Turn<'_, Scroll>| {
        turns += 1;
        turn.commands
            .push(RawBytes(vec![turn.rng.below(256) as u8]));
    };
    let mut trial: Trial<'_, Scroll> = Trial::new(MatchConfig::new(2), bot)
        .with_ticks(40_u64)
        .with_links([Link::lan()])
        .with_stall(Duration::ZERO);
    let _: u64 = trial.run_twice()?;
    trial.save_and_load(7_u64)?;
    trial.play_online()?;
    drop(trial);
    assert!(turns >= 40, "{turns}");
    Ok(())
}

#[test]
fn a_failure_says_what_differed() {
    let leak =
        |till: &mut Till, me: Option<PlayerId>| till.coins = me.map_or(0, |me| me.get().into());
    let trial = Trial::<Till>::new(MatchConfig::new(2), |_| {});
    let failure: Failure = trial
        .with_seed(3_u64)
        .with_local_player(leak)
        .play_online()
        .unwrap_err();
    assert_eq!(failure.seed(), 3_u64);
    assert!(
        matches!(failure.cause(), Cause::Differs { parts, .. } if parts == &["coins"]),
        "{failure}"
    );
}
