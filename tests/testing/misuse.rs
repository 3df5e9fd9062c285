//! A game with steps of its own, as an ECS has, and the ways to get those wrong.

use std::cell::RefCell;
use std::time::Duration;

use tickwire::sim::Link;
use tickwire::testing::{Cause, Failure, GameError, Testable, Trial};
use tickwire::{Error, Game, MatchConfig, Step, StepError};

const SOUND: u8 = 0;
const SKIPS_INSPECT: u8 = 1;
const SKIPS_SAVE: u8 = 2;
const FAILS_TO_LOAD: u8 = 3;
const LOADS_ON_TOP: u8 = 4;

/// Postcard writes it and can't read it.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Order {
    Spawn(Vec<u8>),
    Odd(Untagged),
}

struct Orders;

impl Game for Orders {
    type Input = ();
    type Command = Order;
}

/// Neither a serde value nor `Default`.
struct Ecs<const FLAW: u8> {
    entities: Vec<u8>,
    roster: Vec<String>,
}

impl<const FLAW: u8> Testable for Ecs<FLAW> {
    type Game = Orders;

    fn fresh() -> Self {
        let (entities, roster) = Default::default();
        Self { entities, roster }
    }

    fn carry_out(&mut self, step: Step<'_, Orders>) -> Result<(), GameError> {
        match step {
            Step::Start(start) => start.defer(),
            Step::Advance(tick) => {
                let changes = tick.roster_changes().iter();
                self.roster.extend(changes.map(|it| format!("{it:?}")));
                for (_, order) in tick.commands() {
                    if let Order::Spawn(kinds) = order {
                        self.entities.extend(kinds);
                    }
                }
            }
            Step::Inspect(_) if FLAW == SKIPS_INSPECT => {}
            Step::Inspect(state) => state.part("entities", &self.entities).finish(),
            Step::Save(_) if FLAW == SKIPS_SAVE => {}
            Step::Save(save) => save.write_bytes(self.entities.clone())?,
            Step::Load(_) if FLAW == FAILS_TO_LOAD => return Err("no such map".into()),
            Step::Load(snapshot) if FLAW == LOADS_ON_TOP => self.entities.extend(snapshot.bytes()),
            Step::Load(snapshot) => self.entities = snapshot.bytes().to_vec(),
        }
        Ok(())
    }
}

fn trial<const FLAW: u8>(order: fn() -> Order) -> Trial<'static, Ecs<FLAW>> {
    let trial = Trial::<Ecs<FLAW>>::new(MatchConfig::new(2), move |turn| {
        if turn.tick.get().is_multiple_of(20) {
            turn.commands.push(order());
        }
    });
    trial.with_stall(Duration::ZERO)
}

fn spawn() -> Order {
    Order::Spawn(vec![7])
}

fn failures<W: Testable>(mut trial: Trial<'_, W>) -> [Option<Failure>; 3] {
    [
        trial.run_twice().err(),
        trial.save_and_load(10).err(),
        trial.play_online().err(),
    ]
}

/// Which of the three checks fail for this cause. The rest must pass.
fn fail_with<W: Testable>(trial: Trial<'_, W>, is_cause: fn(&Cause) -> bool) -> [bool; 3] {
    failures(trial).map(|failure| {
        let failure = failure.inspect(|it| assert!(is_cause(it.cause()), "{it}"));
        failure.is_some()
    })
}

#[test]
fn a_game_that_is_no_serde_value_passes() {
    assert_eq!(fail_with(trial::<SOUND>(spawn), |_| false), [false; 3]);
}

#[test]
fn every_check_has_a_late_joiner_and_a_player_who_drops_and_returns() {
    let seen = RefCell::new(Vec::new());
    let rules = MatchConfig::new(2).with_max_players(3);
    let mut trial = Trial::<Ecs<SOUND>>::new(rules, |turn| {
        if turn.player.get() == 0 {
            seen.borrow_mut().clone_from(&turn.world.roster);
        }
    });
    let kinds = || {
        let seen = seen.take().into_iter();
        seen.map(|change| change[..4].to_owned())
            .collect::<Vec<_>>()
    };
    trial.run_twice().unwrap();
    assert_eq!(kinds(), ["Join", "Join", "Join", "Drop", "Retu", "Left"]);
    trial.with_ticks(2400).play_online().unwrap();
    assert_eq!(kinds(), ["Join", "Join", "Join", "Drop", "Retu"]);
}

#[test]
fn a_game_that_shows_no_state_does_not_pass() {
    let is_cause = |cause: &Cause| matches!(cause, Cause::Step(StepError::NotInspected(_)));
    assert_eq!(
        fail_with(trial::<SKIPS_INSPECT>(spawn), is_cause),
        [true; 3]
    );
}

#[test]
fn a_save_or_a_load_that_fails_is_told() {
    let is_cause = |cause: &Cause| matches!(cause, Cause::Step(StepError::NotSaved(_)));
    let failed = fail_with(trial::<SKIPS_SAVE>(spawn), is_cause);
    assert_eq!(failed, [false, true, true]);
    let is_cause = |cause: &Cause| cause.to_string().ends_with("no such map");
    let failed = fail_with(trial::<FAILS_TO_LOAD>(spawn), is_cause);
    assert_eq!(failed, [false, true, true]);
}

#[test]
fn a_load_that_keeps_old_entities_is_caught_in_a_used_world() {
    let failure = trial::<LOADS_ON_TOP>(spawn).save_and_load(10).unwrap_err();
    assert_eq!(failure.tick().get(), 20);
    assert!(failure.differences()[0].path().starts_with("entities["));
}

#[test]
fn commands_that_a_session_would_refuse_fail_every_check() {
    let huge = trial::<SOUND>(|| Order::Spawn(vec![0; 70_000]));
    let is_cause = |cause: &Cause| matches!(cause, Cause::Refused(Error::TooLarge { .. }));
    assert_eq!(fail_with(huge, is_cause), [true; 3]);
    let odd = trial::<SOUND>(|| Order::Odd(Untagged::Number(1)));
    let is_cause = |cause: &Cause| matches!(cause, Cause::Refused(Error::Encode(why)) if why.contains("untagged"));
    assert_eq!(fail_with(odd, is_cause), [true; 3]);
}

#[test]
fn bad_rules_and_a_dead_link_are_failures_and_no_hang() {
    let no_players = Trial::<Ecs<SOUND>>::new(MatchConfig::new(0), |_| {});
    let is_cause = |cause: &Cause| matches!(cause, Cause::Refused(Error::Config(_)));
    assert_eq!(fail_with(no_players, is_cause), [true; 3]);
    let dead = trial::<SOUND>(spawn).with_links([Link::wan().with_loss(1.0)]);
    let is_cause = |cause: &Cause| matches!(cause, Cause::Unfinished(_));
    assert_eq!(fail_with(dead, is_cause), [false, false, true]);
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Atlas {
    map: String,
    fog: u64,
    #[serde(skip)]
    is_guest: bool,
}

impl Game for Atlas {
    type Input = ();
    type Command = ();
}

impl tickwire::Simulation for Atlas {
    fn advance(&mut self, tick: &tickwire::Advance<'_, Self>) {
        if tick.tick().get() == 0 {
            self.map = "~".repeat(12 << 20);
        }
        self.fog += u64::from(self.is_guest);
    }
}

#[test]
fn a_copy_too_far_behind_for_the_kept_dumps_is_named_by_tick_and_part() {
    let trial = Trial::<Atlas>::new(MatchConfig::new(2), |_| {})
        .with_links([Link::perfect().with_delay(Duration::from_millis(500))]);
    let mut trial =
        trial.with_local_player(|atlas, me| atlas.is_guest = me.is_some_and(|me| me.get() == 1));
    let failure = trial.play_online().unwrap_err().to_string();
    let start = "seed 1, tick 1: player 0 and player 1 differ in state\n";
    assert!(failure.starts_with(start), "{failure}");
}
