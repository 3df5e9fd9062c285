//! Planting a desync at a table, and reading what its peers made of it.

use tickwire::report::Report;
use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, PlayerId, Policy, Verdict};

use crate::table::{Table, Workload};

pub const POLICIES: [Policy; 2] = [Policy::Paced, Policy::Strict];

pub fn rules(players: usize, policy: Policy) -> MatchConfig {
    let rules = MatchConfig::new(players).with_policy(policy);
    rules.with_input_delay(if policy == Policy::Strict { 6 } else { 0 })
}

/// A host and its clients on `wan`, some seconds into their match.
pub fn playing(seed: u64, players: usize, rules: MatchConfig) -> Table {
    let mut table = Table::running(seed, rules, &vec![Link::wan(); players - 1], Workload::Rts);
    table.run(3.3);
    table
}

/// Changes a peer's `hash` part for good, and returns the next tick checked at an interval of 60.
pub fn corrupt(table: &mut Table, peer: usize) -> u64 {
    table.peers[peer].world.hash ^= 1 << 40;
    (table.peers[peer].tick() + 1).next_multiple_of(60)
}

pub fn numbers(players: &[PlayerId]) -> Vec<u16> {
    players.iter().map(|player| player.get()).collect()
}

pub fn verdicts(events: &[Event]) -> Vec<&Verdict> {
    let verdicts = events.iter().filter_map(|event| match event {
        Event::Desync(verdict) => Some(verdict),
        _ => None,
    });
    verdicts.collect()
}

pub fn reports(events: &[Event]) -> Vec<&Report> {
    let reports = events.iter().filter_map(|event| match event {
        Event::Report(report) => Some(report),
        _ => None,
    });
    reports.collect()
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "{items:?}");
    items.remove(0)
}

/// The one verdict that every peer got.
#[track_caller]
pub fn common_verdict(table: &Table) -> &Verdict {
    let verdict = only(verdicts(&table.peers[0].events));
    for peer in &table.peers {
        assert_eq!(only(verdicts(&peer.events)), verdict);
        assert_eq!(peer.session.verdict(), Some(verdict));
    }
    verdict
}

/// The paths of the fields that differ in the one report among `events`.
#[track_caller]
pub fn differing_paths(events: &[Event]) -> Vec<String> {
    let diff = only(reports(events)).diff().unwrap();
    let paths = diff.differences().iter().map(|it| it.path().to_owned());
    paths.collect()
}
