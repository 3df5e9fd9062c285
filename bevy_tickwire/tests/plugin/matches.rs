//! Whole matches between apps.

use std::time::Duration;

use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use tickwire::sim::Link;
use tickwire::{Event, Policy, Role};

use crate::skirmish::{Damage, Health, Hero, Scar, Skirmish, Tally, bot, check_drawn, describe};
use crate::table::{Table, game};

pub fn skirmish(seed: u64, config: MatchConfig, guests: usize) -> Table<Skirmish> {
    let mut table = Table::new(seed, bot);
    table.check = check_drawn;
    table.host(config.with_checksum_interval(5));
    (0..guests).for_each(|_| _ = table.join(Link::wan()));
    table
}

fn assert_eventful(table: &mut Table<Skirmish>, predictor: usize) {
    assert!(table.worlds(predictor).stats().corrections > 20);
    assert!(table.world(predictor).resource::<Tally>().launches > 50);
    assert!(table.drawn::<Scar>(predictor).len() > 2);
}

#[test]
fn a_late_joiner_and_a_spectator_get_the_world_with_its_links() {
    let mut table = skirmish(1, MatchConfig::new(2).with_max_players(3), 1);
    table.until("scars", |it| it.drawn::<Scar>(0).len() > 3);
    let late = table.join(Link::wan());
    let spectator = table.join_as(
        SessionConfig::new(game()).with_spectating(true),
        Link::wan(),
    );
    table.until_all(MatchState::Running);
    table.run(200);
    assert!(table.worlds(late).stats().depth > 0);
    table.finish(0);
    assert_eventful(&mut table, late);
    assert_eq!(table.drawn::<Hero>(spectator).len(), 3);
    for peer in [1, late, spectator] {
        assert_eq!(describe(table.world(peer)), describe(table.world(0)));
    }
}

/// Waits until the host has been replaced, and returns by whom.
fn new_host(table: &mut Table<Skirmish>) -> usize {
    let guests = 1..table.apps.len();
    let has_heard = |table: &Table<_>, peer| {
        table
            .events(peer)
            .any(|it| matches!(it, Event::HostChanged { .. }))
    };
    table.until("a new host", |it| {
        guests.clone().all(|peer| has_heard(it, peer))
    });
    let mut hosts = guests.filter(|&it| table.session(it).role() == Role::Host);
    hosts.next().unwrap()
}

#[test]
fn a_predicted_match_with_a_late_joiner_outlives_its_host() {
    let config = MatchConfig::new(3).with_max_players(4);
    let mut table = skirmish(6, config.with_host_migration(true), 2);
    table.until("scars", |it| it.drawn::<Scar>(0).len() > 3);
    let late = table.join(Link::wan());
    table.until("four heroes", |it| it.drawn::<Hero>(late).len() == 4);
    table.run(120);
    let heroes = table.drawn::<Hero>(late);

    table.net.kill(table.nodes[0]);
    table.periods[0] = 0;
    let host = new_host(&mut table);
    table.until_all(MatchState::Running);
    let guest = if host == 1 { 2 } else { 1 };
    let before = table.worlds(guest).stats();
    table.run(120);
    let after = table.worlds(guest).stats();
    assert!(after.depth > 0 && after.corrections > before.corrections);
    table.finish(host);
    assert_eventful(&mut table, guest);
    assert_eq!(table.drawn::<Hero>(late), heroes);
    let roster = table.world(late).resource::<Roster>();
    assert!(
        roster
            .iter()
            .map(|it| it.1.is_connected())
            .eq([false, true, true, true])
    );
}

#[test]
fn a_match_outlasts_a_pause_an_outage_a_slow_computer_and_a_thin_line() {
    for policy in [Policy::Paced, Policy::Strict] {
        let config = MatchConfig::new(3).with_max_players(4).with_policy(policy);
        let mut table = skirmish(2, config, 2);
        (table.net).set_line(table.nodes[0], 20_000, Duration::from_secs(1));
        table.periods[2] = 5;
        table.until_all(MatchState::Running);
        table.run(100);

        table.session(0).set_paused(true).unwrap();
        table.until_all(MatchState::Paused);
        let late = table.join(Link::wan());
        table.until_all(MatchState::Paused);
        assert_eq!(table.drawn::<Hero>(late).len(), 3, "drawn before any tick");
        table.session(0).set_paused(false).unwrap();
        table.until_all(MatchState::Running);

        let heroes = table.drawn::<Hero>(1);
        table.net.isolate(table.nodes[1]);
        table.until("cut off", |it| it.state(1) == MatchState::Reconnecting);
        let player = table.session(1).local_player().unwrap();
        let is_connected = |it: &mut Table<_>| {
            let roster = it.world(0).resource::<Roster>();
            roster.get(player).unwrap().is_connected()
        };
        table.until("dropped", |it| !is_connected(it));
        table.net.restore(table.nodes[1]);
        table.until("back", is_connected);
        table.until_all(MatchState::Running);
        table.run(100);
        table.finish(0);
        assert_eventful(&mut table, 1);
        assert_eq!(table.drawn::<Hero>(1)[..3], heroes[..3]);
    }
}

#[test]
fn a_planted_difference_is_named_by_component_unit_and_field() {
    let mut table = skirmish(3, MatchConfig::new(3), 2);
    table.world(2).insert_resource(Damage(4));
    let report = |table: &Table<Skirmish>| {
        table.events(0).find_map(|event| match event {
            Event::Report(report) => Some(report.clone()),
            _ => None,
        })
    };
    table.until("a report", |it| report(it).is_some());
    let report = report(&table).unwrap();
    assert_eq!(report.verdict().parts(), ["Health"]);
    let hurt = table.drawn::<Hero>(0).into_iter().find_map(|hero| {
        let hero = table.apps[0].world().entity(hero);
        (hero.get::<Health>()?.value < 1000).then_some(hero.get::<UnitId>()?.get())
    });
    let diff = report.diff().unwrap();
    let first = &diff.differences()[0];
    assert_eq!(
        first.path(),
        format!("Health[unit {}].value", hurt.unwrap())
    );
    let lost = |side: Option<&str>| 1000 - side.unwrap().parse::<i32>().unwrap();
    assert_eq!(lost(first.left()) * 4, lost(first.right()) * 3);
}

#[test]
fn a_repair_keeps_the_drawn_entities() {
    let mut table = skirmish(4, MatchConfig::new(3).with_repairs(1), 2);
    table.world(2).insert_resource(Damage(4));
    table.until("heroes", |it| it.drawn::<Hero>(2).len() == 3);
    let heroes = table.drawn::<Hero>(2);
    // The rules get this with the next load.
    table.world(2).insert_resource(Damage(3));
    table.until("the repair", |it| {
        it.events(2).any(|it| matches!(it, Event::Repaired(_)))
    });
    table.run(60);
    table.session(0).set_paused(true).unwrap();
    table.until_all(MatchState::Paused);
    table.run(30);
    assert!(table.saved(2) == table.saved(0));
    assert_eq!(table.drawn::<Hero>(2), heroes);
}

#[test]
fn an_app_that_exits_leaves_the_match_and_its_units_go() {
    let mut table = skirmish(5, MatchConfig::new(2), 0);
    // The network stands still while the app waits in real time to exit, and that must not count as a time-out.
    table.join_with(SessionConfig::new(game()), Link::wan());
    table.until("the guest has scars", |it| {
        let guest = it.drawn::<Hero>(0).get(1).copied();
        guest.is_some_and(|guest| it.world(0).get::<Children>(guest).is_some())
    });
    let guest = table.drawn::<Hero>(0)[1];
    let scar = table.world(0).get::<Children>(guest).unwrap()[0];
    table.world(1).write_message(AppExit::Success);
    table.until("the guest has left", |it| {
        it.world(0).resource::<Roster>().iter().count() == 1
    });
    assert!(
        table
            .events(0)
            .any(|it| matches!(it, Event::MemberLeft(_, tickwire::Reason::Left)))
    );
    assert!(
        [guest, scar]
            .iter()
            .all(|&it| table.world(0).get_entity(it).is_err())
    );
}
