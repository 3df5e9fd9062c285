//! A tab that is hidden for six minutes, in virtual time. `tests/browser` hides a real one, for less long.
//!
//! As in a page, the simulated transport gives receipts whether or not its game polls.

use std::time::Duration;

use tickwire::sim::{Link, Network};
use tickwire::{Event, MatchConfig, Reason, State};

use crate::table::{Table, config};

const SECOND: Duration = Duration::from_secs(1);

fn pass(network: &Network, table: &mut Table, seconds: u32) {
    for _ in 0..seconds * 60 {
        network.advance(SECOND / 60);
        table.0.iter_mut().for_each(|it| it.play(network.now()));
    }
}

/// Hides the second player, who then polls so often, and shows it again. Someone joins meanwhile.
fn hide(poll_interval: Duration, rules: MatchConfig) -> Table {
    let network = Network::new(7);
    let listener = network.listen();
    let node = listener.node();
    let mut table = Table::host(listener, config(), rules.with_max_players(4));
    table.join(network.connect(node, Link::lan()), config());
    pass(&network, &mut table, 2);
    table.0[1].frame = poll_interval;
    pass(&network, &mut table, 10);
    table.join(network.connect(node, Link::lan()), config());
    pass(&network, &mut table, 5);
    assert_eq!(table.0[2].session.state(), State::Running);
    pass(&network, &mut table, 345);
    table.0[1].frame = Duration::ZERO;
    pass(&network, &mut table, 15);
    assert!(table.0[2].session.tick().get() > 370 * 60);
    table
}

fn assert_plays(table: &Table) {
    let [host, tab] = [0, 1].map(|index| &table.0[index].session);
    assert_eq!(tab.state(), State::Running, "{:#?}", table.0[1].events);
    assert!(host.tick().get() - tab.tick().get() < 10 && tab.verdict().is_none());
    assert!(tab.stats().last_agreed.unwrap().get() > 370 * 60);
}

#[test]
fn a_tab_that_polls_once_a_second_stays() {
    let table = hide(SECOND, MatchConfig::new(2));
    assert_plays(&table);
    assert_eq!(
        table.0[0].count(|it| matches!(it, Event::MemberDropped(..))),
        0
    );
}

#[test]
fn one_that_polls_once_a_minute_or_never_comes_back_while_its_seat_is_held() {
    for poll_interval in [60 * SECOND, Duration::from_secs(1000)] {
        let rules = MatchConfig::new(2).with_rejoin_grace(600 * SECOND);
        let table = hide(poll_interval, rules);
        assert_plays(&table);
        assert!(table.0[0].count(|it| matches!(it, Event::MemberReturned(_))) > 0);
    }
}

#[test]
fn past_the_grace_period_it_is_told_that_its_seat_is_gone() {
    let table = hide(Duration::from_secs(1000), MatchConfig::new(2));
    let state = table.0[1].session.state();
    assert_eq!(state, State::Ended(Reason::SeatExpired));
}
