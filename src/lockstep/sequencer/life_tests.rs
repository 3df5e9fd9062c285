//! Every state of a member against every cue, in every phase of a match.

use super::course::{Course, MatchPhase};
use super::life::{Cue, Standing, Terms, World};
use crate::lockstep::config::StartRule;
use crate::lockstep::downstream::Origin;
use crate::lockstep::sequel::Sequel;
use crate::reason::Reason;

const WORLDS: [World; 4] = [World::None, World::Sound, World::Doubtful, World::Diverged];

/// In the order of the table's columns.
fn standings() -> Vec<Standing> {
    let with_world: [fn(World) -> Standing; 6] = [
        Standing::Idle,
        |world| Standing::Awaiting { from: 0, world },
        Standing::Loading,
        Standing::CatchingUp,
        Standing::Live,
        |world| Standing::Held {
            reason: Reason::TimedOut,
            resume_from: 0,
            world,
        },
    ];
    let others = [
        Standing::Finishing,
        Standing::Reserved { is_open: false },
        Standing::Reserved { is_open: true },
        Standing::Gone(Reason::Left),
    ];
    let with_world = with_world.into_iter().flat_map(|make| WORLDS.map(make));
    with_world.chain(others).collect()
}

/// A letter for the state, and a sign for its world: none, sound, doubtful or diverged.
fn cell(standing: Option<Standing>) -> String {
    let Some(standing) = standing else {
        return "..".into();
    };
    let letter = match standing {
        Standing::Idle(_) => 'I',
        Standing::Awaiting { .. } => 'A',
        Standing::Loading(_) => 'L',
        Standing::CatchingUp(_) => 'C',
        Standing::Live(_) => 'V',
        Standing::Held { .. } => 'H',
        Standing::Finishing => 'F',
        Standing::Reserved { is_open: false } => 'R',
        Standing::Reserved { is_open: true } => 'O',
        Standing::Gone(_) => 'G',
    };
    let world = WORLDS.iter().position(|&it| it == standing.world());
    format!("{letter}{}", ['-', '+', '?', '!'][world.unwrap()])
}

/// Where a row applies.
#[derive(Debug, Clone, Copy, PartialEq)]
enum When {
    Always,
    Lobby,
    Match,
    /// Outside the lobby, with a grace period.
    Holding,
    NotHolding,
}

#[rustfmt::skip]
fn table() -> Vec<(Cue, When, &'static str)> {
    use When::*;
    let lost = |reason| Cue::Lost { reason, resume_from: 0 };
    let synced = |origin| Cue::Synced { origin, from: 0 };
    let nothing =                                       ".. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. ..";
    let goes =                                          "G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- G- | .. .. .. .. | G- .. .. ..";
    let is_held =                                       "H- H+ H? H! | H- H+ H? H! | H- H+ H? H! | H- H+ H? H! | H- H+ H? H! | .. .. .. .. | H- .. .. ..";
    let resumes =                                       "C- C+ C? C! | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. ..";
    vec![
        //                                               I- I+ I? I! | A- A+ A? A! | L- L+ L? L! | C- C+ C? C! | V- V+ V? V! | H- H+ H? H! | F- R- O- G-
        (Cue::Connected { has_world: false }, Always,   "I- I- I- I- | I- I- I- I- | I- I- I- I- | I- I- I- I- | I- I- I- I- | I- I- I- I- | I- I- I- .."),
        (Cue::Connected { has_world: true }, Always,    "I+ I+ I? I! | I+ I+ I? I! | I+ I+ I? I! | I+ I+ I? I! | I+ I+ I? I! | I+ I+ I? I! | I+ I? I? .."),
        (synced(Origin::Start), Match,                  "L- L- L- L- | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (synced(Origin::Snapshot), Match,               "A- A- A- A- | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (synced(Origin::Reload), Match,                 "A- A+ A? A! | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (synced(Origin::Resume), Match, resumes),
        (synced(Origin::Continue), Match, resumes),
        (synced(Origin::Start), Lobby, nothing),
        (synced(Origin::Snapshot), Lobby, nothing),
        (synced(Origin::Reload), Lobby, nothing),
        (synced(Origin::Resume), Lobby, nothing),
        (synced(Origin::Continue), Lobby, nothing),
        (Cue::Supplied, Always,                         ".. .. .. .. | L- L+ L? L! | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (Cue::KeepsWorld, Always,                       ".. .. .. .. | .. C+ C? C! | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (Cue::Arrived, Always,                          ".. .. .. .. | .. .. .. .. | V+ V+ V+ V+ | V- V+ V? V! | .. .. .. .. | .. .. .. .. | .. .. .. .."),
        (Cue::Outvoted, Always,                         ".. I! .. .. | .. A! .. .. | .. L! .. .. | .. C! .. .. | .. V! .. .. | .. H! .. .. | .. .. .. .."),
        (Cue::Doubted, Always,                          ".. I? I? I? | .. A? A? A? | .. L? L? L? | .. C? C? C? | .. V? V? V? | H? H? H? H? | .. .. .. .."),
        (Cue::Adopted, Always,                          ".. .. .. .. | .. C+ C+ C+ | .. .. .. .. | .. .. .. .. | .. .. V+ V+ | .. .. .. .. | .. .. .. .."),
        (Cue::Repair { from: 0 }, Always,               ".. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. A! | .. .. .. .. | .. .. .. .."),
        (lost(Reason::TimedOut), Holding, is_held),
        (lost(Reason::TimedOut), NotHolding, goes),
        (lost(Reason::Left), Always, goes),
        (Cue::Superseded { resume_from: 0 }, Always, is_held),
        (Cue::GraceOver, Always,                        ".. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | G- G- G- G- | .. .. .. .."),
        (Cue::Opened, Always,                           ".. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | O- O- O- O- | .. O- O- .."),
        (Cue::Removed(Reason::SeatGiven), Always,       "G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- G- | G- G- G- .."),
        (Cue::MatchOver, Always,                        "F- F- F- F- | F- F- F- F- | F- F- F- F- | F- F- F- F- | F- F- F- F- | H- H- H- H- | F- G- G- .."),
        (Cue::Finished, Always,                         ".. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | .. .. .. .. | I- .. .. .."),
    ]
}

/// The compiler sees to it that a new cue gets a number here, and the test that it gets a row.
fn number(cue: &Cue) -> usize {
    match cue {
        Cue::Connected { has_world } => usize::from(*has_world),
        Cue::Synced { origin, .. } => 2 + *origin as usize,
        Cue::Supplied => 7,
        Cue::KeepsWorld => 8,
        Cue::Arrived => 9,
        Cue::Outvoted => 10,
        Cue::Doubted => 11,
        Cue::Adopted => 12,
        Cue::Repair { .. } => 13,
        Cue::Lost { reason, .. } => 14 + usize::from(reason.is_transient()),
        Cue::Superseded { .. } => 16,
        Cue::GraceOver => 17,
        Cue::Opened => 18,
        Cue::Removed(_) => 19,
        Cue::MatchOver => 20,
        Cue::Finished => 21,
    }
}

#[test]
fn every_state_against_every_cue_in_every_phase() {
    let phases = [
        MatchPhase::Lobby(StartRule::WhenFull),
        MatchPhase::Loading,
        MatchPhase::Running,
        MatchPhase::Ending,
        MatchPhase::Over(Sequel::Lobby),
    ];
    for (phase, has_grace) in phases.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let mut course = Course::new(StartRule::WhenFull);
        course.enter(phase);
        let in_lobby = course.is_in_lobby();
        let terms = Terms {
            in_lobby,
            has_grace,
            keeps_seat: false,
        };
        let mut rows = table();
        rows.retain(|(_, when, _)| match when {
            When::Always => true,
            When::Lobby => in_lobby,
            When::Match => !in_lobby,
            When::Holding => !in_lobby && has_grace,
            When::NotHolding => in_lobby || !has_grace,
        });
        let mut covered = Vec::from_iter(rows.iter().map(|(cue, ..)| number(cue)));
        covered.sort_unstable();
        assert_eq!(covered, Vec::from_iter(0..=21), "{phase:?}");
        for (cue, _, expected) in rows {
            let after = standings()
                .into_iter()
                .map(|it| cell(it.after(cue.clone(), terms)));
            let expected = expected.split(' ').filter(|&cell| cell != "|");
            assert_eq!(
                Vec::from_iter(after),
                Vec::from_iter(expected),
                "{cue:?} in {phase:?}"
            );
        }
    }
}
