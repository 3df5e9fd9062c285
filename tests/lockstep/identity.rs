//! Who a member is: ids, accounts, approval, bans, their own data, and chat among some of them.

use std::collections::BTreeSet;

use tickwire::endpoint;
use tickwire::sim::Link;
use tickwire::transport::Identity;
use tickwire::{
    Account, Error, Event, MAX_MEMBER_DATA_BYTES, MatchConfig, MemberId, Reason, RosterChange,
    SessionConfig, StartRule, State,
};

use crate::table::{Table, Workload, link, named};

fn come_as(table: &mut Table, config: SessionConfig, identity: &Identity) -> usize {
    let index = table.join(config, link(10));
    table
        .network
        .set_identity(table.peers[index].node, identity.clone());
    table.run(1.0);
    index
}

fn address(text: &str) -> Identity {
    Identity::Address(text.parse().unwrap())
}

#[test]
fn an_id_is_never_reused_and_a_stale_member_is_nobody() {
    let mut table = Table::running(
        1,
        MatchConfig::new(1).with_max_players(2),
        &[],
        Workload::Pad,
    );
    let (mut ids, mut first) = (BTreeSet::from([table.peers[0].id()]), None);
    for round in 0..4 {
        let index = table.join(named("Bo"), link(10));
        table.run(1.0);
        assert!(ids.insert(table.peers[index].id()));
        let host = &mut table.peers[0].session;
        let first = first.get_or_insert_with(|| host.members()[1].clone());
        if round > 0 {
            assert_eq!(host.kick(first, ""), Err(Error::NoSuchMember));
            assert_eq!(host.ban(first, ""), Err(Error::NoSuchMember));
            assert_eq!(host.chat_to(&[first.id()], "hi"), Err(Error::NoSuchMember));
            assert_eq!((host.members().len(), host.bans().len()), (2, 0));
        }
        table.peers[index].session.leave("");
        table.run(1.0);
    }
    let joined = table.peers[0].roster.iter().filter_map(|(_, it)| match it {
        RosterChange::Joined { member, .. } => Some(*member),
        _ => None,
    });
    assert_eq!(BTreeSet::from_iter(joined), ids);
}

/// Runs for two seconds, in which the host vouches for each token as an account.
fn approve_for_a_while(table: &mut Table) -> Vec<(Vec<u8>, MemberId)> {
    let mut approved = Vec::new();
    for _ in 0..120 {
        table.run(1.0 / 60.0);
        let host = &mut table.peers[0];
        for event in std::mem::take(&mut host.events) {
            match event {
                Event::Endpoint(endpoint::Event::JoinRequest(request)) => {
                    assert_eq!(
                        host.session.approve_as(&request, ""),
                        Err(Error::EmptyAccount)
                    );
                    let account = str::from_utf8(request.token()).unwrap();
                    host.session.approve_as(&request, account).unwrap();
                }
                Event::Approved {
                    request, member, ..
                } => approved.push((request.token().to_vec(), member)),
                _ => {}
            }
        }
    }
    approved
}

#[test]
fn an_approved_request_names_its_member_whose_account_owns_the_seat() {
    let config = named("Host").with_approval(true).with_host_account("ana");
    let mut table = Table::host(1, config, MatchConfig::new(3), Workload::Pad);
    for (token, delay) in [("bo", 40), ("cy", 5)] {
        table.join(named("Twin").with_token(token), link(delay));
    }
    let (cy, bo) = (b"cy".to_vec(), b"bo".to_vec());
    let approved = approve_for_a_while(&mut table);
    assert_eq!(
        approved,
        [(cy, table.peers[2].id()), (bo.clone(), table.peers[1].id())]
    );
    let accounts = table.peers[1].roster.iter().map(|(_, it)| match it {
        RosterChange::Joined { account, .. } => account.clone(),
        _ => None,
    });
    assert!(accounts.eq(["ana", "cy", "bo"].map(|it| Some(Account::Game(it.into())))));

    let id = table.peers[1].id();
    table.crash(1);
    let again = table.join(named("Laptop").with_token("bo"), link(10));
    assert_eq!(approve_for_a_while(&mut table), [(bo, id)]);
    let member = table.peers[again].session.local_member().unwrap().clone();
    table.peers[0].session.ban(&member, "no").unwrap();
    let banned = table.join(named("Phone").with_token("bo"), link(10));
    assert_eq!(approve_for_a_while(&mut table), []);
    assert_eq!(
        table.peers[banned].ended(),
        Some(Reason::Banned("no".into()))
    );
}

#[test]
fn a_ban_holds_for_a_new_session_and_a_kick_does_not() {
    let steam = Identity::Steam {
        id: 76,
        persona: String::new(),
    };
    for (first, second) in [
        (steam.clone(), steam),
        (address("192.0.2.1:1"), address("[::ffff:192.0.2.1]:2")),
        (address("[2001:db8::1]:1"), address("[2001:db8::2]:1")),
    ] {
        let rules = MatchConfig::new(1).with_max_players(3);
        let mut table = Table::running(1, rules.clone(), &[], Workload::Pad);
        come_as(&mut table, named("Eve"), &first);
        let eve = table.peers[0].session.members()[1].clone();
        table.peers[0].session.kick(&eve, "").unwrap();
        let back = come_as(&mut table, named("Eve"), &first);
        let eve = table.peers[0].session.members()[1].clone();
        table.peers[0].session.ban(&eve, "cheat").unwrap();
        let tries = [named("Mallory"), named("Eve").with_spectating(true)];
        let tries = tries.map(|config| come_as(&mut table, config, &second));
        let banned = Some(Reason::Banned("cheat".into()));
        for index in tries.into_iter().chain([back]) {
            assert_eq!(table.peers[index].ended(), banned);
        }
        let other = come_as(&mut table, named("Bo"), &address("[2001:db8:1::1]:1"));
        assert_eq!(table.peers[other].session.state(), State::Running);

        let save = tickwire::SavedMatch::from_bytes(&table.peers[0].save().to_bytes()).unwrap();
        let mut table = Table::host(1, named("P0"), rules.with_saved_match(save), Workload::Pad);
        let next_day = come_as(&mut table, named("Eve"), &second);
        assert_eq!(table.peers[next_day].ended(), banned);
        let host = &mut table.peers[0].session;
        assert_eq!(
            (host.bans()[0].member(), host.bans()[0].name()),
            (eve.id(), "Eve")
        );
        host.unban(eve.id()).unwrap();
        assert_eq!(host.unban(eve.id()), Err(Error::NoSuchMember));
        let forgiven = come_as(&mut table, named("Eve"), &second);
        assert!(table.peers[forgiven].id() > eve.id());
    }
}

#[test]
fn a_housemate_of_someone_banned_keeps_the_seat_across_an_outage() {
    let mut table = Table::host(1, named("Host"), MatchConfig::new(3), Workload::Pad);
    let home = address("192.0.2.1:1");
    let mate = come_as(&mut table, named("Bo"), &home);
    come_as(&mut table, named("Eve"), &home);
    let eve = table.peers[0].session.members()[2].clone();
    table.peers[0].session.ban(&eve, "").unwrap();
    table.cut_off(mate, 15.0);
    table.wait_for(mate, State::Running, 15.0);
}

#[test]
fn a_members_data_reaches_all_and_unreadies_only_that_member() {
    let rules = MatchConfig::new(3)
        .with_max_players(4)
        .with_start_rule(StartRule::WhenReady);
    let mut table = Table::host(1, named("Ana"), rules, Workload::Pad);
    for (name, data) in [("Bo", b"red"), ("Cy", b"sky")] {
        let index = table.join(named(name), Link::wan());
        table.peers[index].session.set_member_data(*data).unwrap();
        table.peers[index].session.set_ready(true);
        table.run(1.0);
    }
    let bo = &mut table.peers[1].session;
    let too_much = bo.set_member_data(vec![0; MAX_MEMBER_DATA_BYTES + 1]);
    assert!(matches!(too_much, Err(Error::TooLarge { .. })) && bo.is_ready());
    bo.set_member_data(*b"tan").unwrap();
    assert!(!bo.is_ready());
    table.run(1.0);
    table.peers[0].session.set_ready(true);
    table.run(1.0);
    let seen = |table: &Table, index: usize| {
        let members = table.peers[index].session.members().iter();
        Vec::from_iter(members.map(|it| {
            (
                String::from_utf8_lossy(it.data()).into_owned(),
                it.is_ready(),
            )
        }))
    };
    let expected =
        [("", true), ("tan", false), ("sky", true)].map(|(it, ready)| (it.to_owned(), ready));
    (0..3).for_each(|index| assert_eq!(seen(&table, index), expected));
    assert!(
        table.peers[2]
            .has_heard(|it| matches!(it, Event::MemberChanged(bo) if bo.data() == b"tan"))
    );

    table.peers[1].session.set_ready(true);
    table.run(2.0);
    let late = table.join(named("Late"), Link::wan());
    table.peers[late].session.set_member_data(*b"jet").unwrap();
    table.run(2.0);
    assert!(
        seen(&table, late)
            .iter()
            .map(|it| &it.0)
            .eq(["", "tan", "sky", "jet"])
    );
    let in_world = table.peers[1].roster.iter().map(|(_, it)| match it {
        RosterChange::Joined { data, .. } => &data[..],
        _ => b"?",
    });
    assert!(in_world.eq([&b""[..], b"tan", b"sky", b"jet"]));
}

#[test]
fn chat_to_some_reaches_them_and_the_sender_alone() {
    let mut table = Table::relay(1, named("relay"), MatchConfig::new(4), Workload::Pad);
    table.seat(&[Link::wan(); 4]);
    let ids = [0, 1, 2, 3].map(|index| table.peers[index].id());
    let sender = &mut table.peers[1].session;
    sender.chat_to(&[ids[3], ids[0], ids[3]], "team").unwrap();
    sender.chat_to(&[ids[2]], "psst").unwrap();
    sender.chat_to(&[], "alone").unwrap();
    sender.chat("all").unwrap();
    table.run(1.0);
    let heard = table.peers.iter().map(|peer| {
        let lines = peer.events.iter().filter_map(|event| match event {
            Event::Chat { text, to, .. } => Some(format!("{text} {:?}", to.as_ref().map(Vec::len))),
            _ => None,
        });
        Vec::from_iter(lines).join(", ")
    });
    assert_eq!(
        Vec::from_iter(heard),
        [
            "team Some(2), all None",
            "team Some(2), psst Some(1), alone Some(0), all None",
            "psst Some(1), all None",
            "team Some(2), all None"
        ]
    );
}

#[test]
fn a_ban_removes_every_member_of_an_account() {
    let rules = MatchConfig::new(2);
    let mut table = Table::host(1, named("Ana"), rules, Workload::Idle);
    let bo = Identity::Steam {
        id: 7,
        persona: Default::default(),
    };
    let player = come_as(&mut table, named("Bo"), &bo);
    let watcher = come_as(&mut table, named("Bo").with_spectating(true), &bo);
    let member = table.peers[watcher].session.local_member().unwrap().clone();
    table.peers[0].session.ban(&member, "spy").unwrap();
    let again = come_as(&mut table, named("Bo"), &bo);
    for index in [player, watcher, again] {
        assert_eq!(
            table.peers[index].ended(),
            Some(Reason::Banned("spy".into()))
        );
    }
}

#[test]
fn the_world_gets_the_data_of_whoever_takes_a_seat_over() {
    let mut table = Table::running(1, MatchConfig::new(2), &[link(10)], Workload::Pad);
    table.crash(1);
    table.run(12.0);
    let seat = table.peers[1].player();
    table.peers[0].session.open_seat(seat).unwrap();
    let index = table.join(named("Di"), link(10));
    table.peers[index].session.set_member_data(*b"red").unwrap();
    table.run(3.0);
    let data = table.peers[0].roster.iter().find_map(|(_, it)| match it {
        RosterChange::Reassigned { data, .. } => Some(&data[..]),
        _ => None,
    });
    assert_eq!(data, Some(&b"red"[..]));
}
