//! Runs seeds, and tells how to repeat one that fails.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tickwire::Event;

use super::coverage::{Coverage, SITUATIONS};
use super::migration::MigrationStage;
use super::peer::News;
use super::stage::Stage;

const QUICK_SEEDS: Range<u64> = 0..1000;
/// A run stops after this many failures.
const MAX_FAILURES: usize = 40;

/// `scripts/simulate` passes its arguments in this variable.
fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("TICKWIRE_SEEDS").ok()?;
    let numbers: Result<Vec<u64>, _> = text.split(' ').map(str::parse).collect();
    match numbers.as_deref() {
        Ok(&[first, count]) => Some(first..first.saturating_add(count)),
        _ => panic!("TICKWIRE_SEEDS is {text:?}; it should be the first seed, a space and a count"),
    }
}

fn story(stage: &Stage) -> Vec<String> {
    let peers = stage.peers.iter();
    let peers = peers.map(|it| (format!("peer {} ({})", it.index, it.name), &it.news));
    let encores = stage.peers.iter().filter_map(|it| {
        Some((
            format!("peer {} again", it.index),
            &it.encore.as_ref()?.news,
        ))
    });
    let relay = stage.hub.iter().map(|hub| ("relay".into(), &hub.news));
    tell(stage.story.clone(), peers.chain(encores).chain(relay))
}

fn migration_story(stage: &MigrationStage) -> Vec<String> {
    let players = stage.players.iter();
    tell(
        stage.story.clone(),
        players.map(|it| (format!("peer {}", it.index), &it.news)),
    )
}

/// The faults and everyone's news, in the order in which they happened.
fn tell<'a>(
    mut lines: Vec<(Duration, String)>,
    everyone: impl Iterator<Item = (String, &'a News)>,
) -> Vec<String> {
    for (who, news) in everyone {
        let news = news.iter().filter(|it| !matches!(it.1, Event::Endpoint(_)));
        lines.extend(news.map(|(at, event)| {
            let what = match event {
                Event::MemberJoined(it) => format!("{} joined as {:?}", it.name(), it.player()),
                Event::MemberReturned(it) => format!("{} returned", it.name()),
                Event::MemberDropped(it, why) => format!("{} dropped: {why}", it.name()),
                Event::MemberLeft(it, why) => format!("{} left: {why}", it.name()),
                Event::MemberChanged(it) => format!("{} changed", it.name()),
                Event::HostChanged { host, epoch, .. } => {
                    format!("{} hosts epoch {epoch}", host.name())
                }
                Event::Report(it) => format!("a report with dumps at {}", it.dump_tick()),
                _ => format!("{event:?}"),
            };
            (*at, format!("  {who}: {what}"))
        }));
    }
    lines.sort_by_key(|line| line.0);
    let timed = |(at, line): &(Duration, _)| format!("{:8.3} {line}", at.as_secs_f64());
    lines.iter().map(timed).collect()
}

/// Plays and checks one match. Returns the match that goes on from its save too, if there is one.
fn run_match(mut stage: Stage, tells_story: bool) -> Option<(Coverage, Option<Stage>)> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        stage.play();
        (stage.check(), stage.continuation())
    }));
    if tells_story {
        println!("{:?}\n{}", stage.plan, story(&stage).join("\n"));
    }
    // A session that has panicked may do so again as it is dropped.
    catch_unwind(AssertUnwindSafe(|| drop(stage))).ok()?;
    outcome.ok()
}

fn run_migration(seed: u64, tells_story: bool) -> Option<Coverage> {
    let mut stage = MigrationStage::new(seed);
    let outcome = catch_unwind(AssertUnwindSafe(|| stage.play()));
    if tells_story {
        let (weather, story) = (stage.weather, migration_story(&stage).join("\n"));
        println!(
            "With host migration: {weather:?}, {:?}\n{story}",
            stage.plan
        );
    }
    let coverage = std::mem::take(&mut stage.coverage);
    catch_unwind(AssertUnwindSafe(|| drop(stage))).ok()?;
    outcome.ok().map(|()| coverage)
}

fn run(seed: u64, tells_story: bool) -> Option<Coverage> {
    let (mut coverage, continuation) = run_match(Stage::new(seed), tells_story)?;
    if let Some(stage) = continuation {
        coverage.0.extend(run_match(stage, tells_story)?.0.0);
    }
    coverage.0.extend(run_migration(seed, tells_story)?.0);
    Some(coverage)
}

#[test]
fn every_seed_passes() {
    let chosen = chosen_seeds();
    let seeds = chosen.clone().unwrap_or(QUICK_SEEDS);
    let (mut counts, mut failed, mut passed) = (BTreeMap::new(), Vec::new(), 0);
    for seed in seeds.clone() {
        let Some(coverage) = run(seed, seeds.end - seeds.start == 1) else {
            eprintln!("seed {seed} failed; to repeat it: scripts/simulate {seed} 1");
            failed.push(seed);
            if failed.len() == MAX_FAILURES {
                break;
            }
            continue;
        };
        passed += 1;
        for situation in coverage.0 {
            *counts.entry(situation).or_insert(0) += 1;
        }
    }
    println!("{passed} seeds passed, and this many of them had each situation:");
    for situation in SITUATIONS {
        println!("{:7} {situation:?}", counts.get(situation).unwrap_or(&0));
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    for situation in SITUATIONS.iter().filter(|_| chosen.is_none()) {
        assert!(counts.contains_key(situation), "no seed had {situation:?}");
    }
}

/// Each of these once failed, for a fault too rare for the quick seeds. A change to how a seed is drawn
/// makes them ordinary ones.
#[test]
fn the_seeds_that_found_rare_faults_pass() {
    for (seed, fault) in [
        (
            8210,
            "a guest went back to its host, though its pledge had made another",
        ),
        (
            60262,
            "a new host went on alone, though its one supporter had chosen another",
        ),
        (61975, "a restarted game's return let a deposed host go on"),
        (95278, "a restarted successor hid that it had won"),
        (82171, "two successors asked at once, for ever"),
        (49023, "a restarted game voted a second time"),
        (
            68145,
            "a relay that lost its world as it closed never finished closing",
        ),
        (
            15559,
            "a player whose leave only the frames told of had its commands run twice",
        ),
        (42099, "such a player took over"),
        (
            61942,
            "a restarted game lost a command by way of a deposed host",
        ),
        (
            36834,
            "two hosts gave two games of one player the same tenure",
        ),
        (
            68796,
            "a restarted game's command was taken for the rest of an earlier one",
        ),
        (
            71027,
            "a player who returned during a hand-over never heard of the successors",
        ),
        (31580, "a dropped session's recording lacked its last ticks"),
        (
            61315,
            "a newcomer was dropped for the absence of the seat's last player",
        ),
        (
            70334,
            "a joiner waited for ever while the only world was in doubt",
        ),
        (
            32184,
            "downloads yielded for minutes to a queue that was not there",
        ),
        (
            31961,
            "a lone download kept the frames away, and its receiver gave the connection up",
        ),
        (
            46571,
            "a thin line's own delay was taken for a false alarm, and flooded again",
        ),
        (89005, "such a download began again and again, for ever"),
        (
            51638,
            "large frames used up the trickle that transfers are owed",
        ),
        (
            42054,
            "slowing the match dropped a player who was within the lag limit",
        ),
        (
            81210,
            "speeding a Strict match up before a pause dropped everyone",
        ),
        (
            72898,
            "a player was dropped while running the frames of a pause",
        ),
        (
            35253,
            "the end of a slowed Strict match left its last checks out",
        ),
        (74280, "a player whom the lobby had lost took two seats"),
        (
            92672,
            "a game that the lobby had lost came back beside its replacement",
        ),
        (
            6855,
            "repeats of a large input kept the inputs before it from the host",
        ),
        (
            39309,
            "a player of a saved match that had ended landed in the relay's next lobby",
        ),
    ] {
        assert!(run(seed, false).is_some(), "seed {seed}: {fault}");
    }
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| {
            let mut stage = Stage::new(seed);
            stage.play();
            let ticks = stage.peers.iter().flat_map(|peer| peer.engine.ticks());
            (story(&stage), ticks.cloned().collect::<Vec<_>>())
        });
        assert!(first == second, "seed {seed} played in two ways");
        let [first, second] = [(); 2].map(|()| {
            let mut stage = MigrationStage::new(seed);
            stage.play();
            (migration_story(&stage), stage.ticks)
        });
        assert!(first == second, "seed {seed} migrated in two ways");
    }
}
