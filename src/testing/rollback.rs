//! The check that a game can be predicted: its copies are whole, apart, and run as the original does.

use super::failure::Fault;
use super::judge::CopyJudge;
use super::plan::Plan;
use super::script::Script;
use super::stepper::Stepper;
use super::testable::Testable;
use crate::ids::PlayerId;

const MAX_DEPTH: u64 = 8;
const WRONG_TICKS: u64 = 3;

/// Each round, a copy runs ahead of the confirmed world as the reference does, and then on into ticks that
/// never happen. The confirmed world must not have moved, and follows.
pub(super) fn roll_back<W: Testable + Clone>(plan: &mut Plan<'_, W>) -> Result<(), Fault> {
    let settings = plan.settings()?;
    let [mut reference, mut confirmed, mut copy] =
        ["the run without copies", "the world that was copied", ""]
            .map(|name| Stepper::new(name, Some(PlayerId(0)), &settings));
    let (mut script, mut judge) = (Script::new(plan, &settings), CopyJudge::default());
    for stepper in [&mut reference, &mut confirmed, &mut copy] {
        stepper.start(plan)?;
    }
    copy.mark_predicted();
    judge.see(plan, &mut reference)?;
    judge.see(plan, &mut confirmed)?;
    let end = plan.eighths(&settings, 8);
    for round in 0.. {
        if reference.tick() >= end {
            break;
        }
        let method = if round % 3 == 0 {
            copy.game.world = confirmed.game.world.clone();
            "clone"
        } else {
            copy.game.world.clone_from(&confirmed.game.world);
            "clone_from"
        };
        copy.name = format!("the {method} of tick {}", copy.tick());
        judge.see(plan, &mut copy)?;
        let mut frames = Vec::new();
        for _ in 0..(1 + round % MAX_DEPTH).min(end.0 - reference.tick().0) {
            let frame = script.seal(plan, &reference)?;
            for stepper in [&mut reference, &mut copy] {
                stepper.run(plan, &frame)?;
                judge.see(plan, stepper)?;
            }
            frames.push(frame);
        }
        copy.run_on(plan, WRONG_TICKS)?;
        judge.see(plan, &mut confirmed)?;
        for frame in frames {
            confirmed.run(plan, &frame)?;
            judge.see(plan, &mut confirmed)?;
        }
        judge.forget_before(confirmed.tick());
    }
    Ok(())
}
