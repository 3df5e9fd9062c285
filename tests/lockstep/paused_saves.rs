//! A save holds what became of the seats after its last tick, and bans outrank saved seats.

use tickwire::{MatchConfig, PlayerId, Reason, SavedMatch, SeatToken, SessionConfig, State};

use crate::table::{Table, Workload, both_policies, link, named};

/// Three players and a free seat, with everyone's token.
fn evening(rules: MatchConfig) -> (Table, Vec<SeatToken>) {
    let rules = rules.with_max_players(4);
    let mut table = Table::running(1, rules, &[link(10), link(20)], Workload::Pad);
    table.run(2.0);
    let tokens = table.peers.iter().map(|it| it.session.seat_token());
    let tokens = tokens.flatten().collect();
    (table, tokens)
}

fn pause(table: &mut Table) {
    table.peers[0].session.set_paused(true).unwrap();
    table.run(1.0);
}

fn bearer(token: SeatToken) -> SessionConfig {
    named("Back").with_seat_token(token)
}

fn come(table: &mut Table, config: SessionConfig) -> usize {
    let index = table.join(config, link(10));
    table.run(2.0);
    index
}

fn remove(table: &mut Table, seat: u16, bans: bool) {
    let host = &mut table.peers[0].session;
    let member = host.member(PlayerId::new(seat)).unwrap().clone();
    match bans {
        true => host.ban(&member, "grief").unwrap(),
        false => host.kick(&member, "").unwrap(),
    }
}

/// Goes on from one peer's save with these players, the first as the host. It must start with them.
#[track_caller]
fn continued(table: &Table, saver: usize, tokens: &[SeatToken]) -> Table {
    let save = SavedMatch::from_bytes(&table.peers[saver].save().to_bytes()).unwrap();
    let rules = MatchConfig::new(1).with_saved_match(save);
    let mut next = Table::host(2, bearer(tokens[0]), rules, Workload::Pad);
    for &token in &tokens[1..] {
        assert_eq!(next.peers[0].session.state(), State::Lobby);
        come(&mut next, bearer(token));
    }
    assert_eq!(next.peers[0].session.state(), State::Running);
    next.assert_same_ticks(0..tokens.len());
    next
}

/// The host and a guest save in turn, under each policy.
fn savers() -> impl Iterator<Item = (usize, MatchConfig)> {
    (0..2).flat_map(|saver| both_policies(3).map(|rules| (saver, rules)))
}

#[test]
fn whoever_was_removed_in_the_pause_has_left() {
    for ((saver, rules), bans) in savers().flat_map(|it| [(it.clone(), true), (it, false)]) {
        let (mut table, tokens) = evening(rules);
        pause(&mut table);
        remove(&mut table, 2, bans);
        table.run(1.0);
        let mut next = continued(&table, saver, &tokens[..2]);
        assert_eq!(next.roster_of(1), ["Left 2"]);
        let back = come(&mut next, bearer(tokens[2]));
        assert!(next.peers[back].ended().is_some());
    }
}

#[test]
fn a_ban_holds_in_a_save_of_the_same_frame() {
    let (mut table, tokens) = evening(MatchConfig::new(3));
    remove(&mut table, 2, true);
    assert_eq!(continued(&table, 0, &tokens[..2]).roster_of(1), ["Left 2"]);
}

#[test]
fn whoever_said_goodbye_in_the_pause_keeps_their_seat() {
    for (saver, rules) in savers() {
        let (mut table, tokens) = evening(rules);
        pause(&mut table);
        table.peers[2].session.leave("good night");
        table.run(1.0);
        assert_eq!(continued(&table, saver, &tokens).roster_of(1), [""; 0]);
    }
}

#[test]
fn whoever_joined_or_took_a_seat_over_in_the_pause_has_it() {
    for (saver, rules) in savers() {
        let (mut table, mut tokens) = evening(rules);
        table.crash(2);
        table.run(12.0);
        pause(&mut table);
        table.peers[0].session.open_seat(PlayerId::new(2)).unwrap();
        tokens.pop();
        for name in ["Di", "Eve"] {
            let index = come(&mut table, named(name));
            tokens.extend(table.peers[index].session.seat_token());
        }
        table.peers[1].session.set_member_data(*b"red").unwrap();
        table.run(1.0);
        let next = continued(&table, saver, &tokens);
        let roster = next.roster_of(1);
        assert_eq!(roster, ["Reassigned 2", "Joined 3", "Returned 2"]);
        assert_eq!(next.peers[3].session.members()[1].data(), b"red");
    }
}

#[test]
fn a_newcomer_in_a_seat_that_was_left_in_the_pause_inherits_nothing() {
    for (saver, rules) in savers() {
        let (mut table, mut tokens) = evening(rules);
        pause(&mut table);
        table.peers[2].session.leave("");
        table.run(1.0);
        let index = come(&mut table, named("Di"));
        tokens[2] = table.peers[index].session.seat_token().unwrap();
        let roster = continued(&table, saver, &tokens).roster_of(1);
        assert_eq!(roster, ["Left 2", "Joined 2"]);
    }
}

#[test]
fn a_spectators_id_is_not_given_again_after_a_save() {
    for saver in 0..2 {
        let (mut table, tokens) = evening(MatchConfig::new(3));
        let watcher = come(&mut table, named("Di").with_spectating(true));
        let mut next = continued(&table, saver, &tokens);
        let newcomer = come(&mut next, named("Eve"));
        assert!(next.peers[newcomer].id() > table.peers[watcher].id());
    }
}

#[test]
fn a_relay_that_opens_its_save_again_keeps_no_seat_for_the_banned() {
    let (table, tokens) = evening(MatchConfig::new(3));
    let rules = MatchConfig::new(1).with_saved_match(table.peers[0].save());
    let mut next = Table::relay(2, named("relay"), rules, Workload::Idle);
    for &token in &tokens {
        come(&mut next, bearer(token));
    }
    let relay = next.relay.as_mut().unwrap();
    let member = relay.members().nth(2).unwrap();
    relay.ban(&member, "grief").unwrap();
    next.peers[0].session.leave("");
    next.peers[1].session.leave("");
    next.run(8.0);
    let back = [2, 0, 1].map(|seat| come(&mut next, bearer(tokens[seat])));
    let banned = State::Ended(Reason::Banned("grief".into()));
    let states = back.map(|it| next.peers[it].session.state());
    assert_eq!(states, [banned, State::Running, State::Running]);
}
