//! The golden save is Ana's, as the host. Bo and Cy were playing, Di was cut off, and two were banned.

use std::time::Duration;

use tickwire::sim::{Link, Network};
use tickwire::transport::Identity;
use tickwire::{
    Account, Activity, MatchConfig, Reason, SaveError, SavedMatch, Session, SessionConfig, State,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::game::{Purse, game};
use crate::golden;

const BOS_TOKEN: &str = "00010150d8fdbe2e73edbd6818c8598b";

fn golden_save() -> SavedMatch {
    SavedMatch::from_bytes(&golden::read("match-1.twsave")).unwrap()
}

#[test]
fn the_golden_save_has_its_rules_roster_and_world() {
    let written_again = SavedMatch::from_bytes(&golden_save().to_bytes()).unwrap();
    for saved in [golden_save(), written_again] {
        assert_eq!((saved.game(), saved.tick().get()), (&game(), 450));
        let rules = saved.settings();
        assert_eq!(
            (rules.seed(), rules.tick_rate(), rules.max_players()),
            (77, 30, 6)
        );
        assert_eq!(rules.game_settings(), b"desert");
        assert_eq!(tickwire::decode::<Purse>(saved.world()).unwrap().gold, 1066);

        let members = saved.members();
        let roster = members.iter().map(|it| {
            let account = it.account().cloned();
            (it.id().get(), it.name(), account, it.data(), it.activity())
        });
        assert_eq!(
            Vec::from_iter(roster),
            [
                (
                    1,
                    "Ana",
                    Some(Account::Game("ana".into())),
                    &b"red"[..],
                    Activity::Live
                ),
                (2, "Bo", None, b"", Activity::Live),
                (3, "Cy", Some(Account::Steam(76)), b"", Activity::Live),
                (4, "Di", None, b"", Activity::Dropped),
            ]
        );
    }
}

#[test]
fn the_golden_save_goes_on_with_its_seats_and_bans() {
    let network = Network::new(0);
    let listener = network.listen();
    let host = listener.node();
    let rules = MatchConfig::new(1).with_saved_match(golden_save());
    let mut sessions = vec![Session::host(listener, game(), rules).unwrap()];
    let steam = |id| Identity::Steam {
        id,
        persona: String::new(),
    };
    let address = |text: &str| Identity::Address(text.parse().unwrap());
    let stranger = || SessionConfig::new(game());
    for (identity, config) in [
        (steam(76), stranger()),
        (
            address("192.0.2.2:1"),
            stranger().with_seat_token(BOS_TOKEN.parse().unwrap()),
        ),
        (address("192.0.2.3:1"), stranger()),
        (address("192.0.2.1:2"), stranger()),
        (steam(99), stranger()),
    ] {
        let transport = network.connect(host, Link::perfect());
        network.set_identity(transport.node(), identity);
        sessions.push(Session::join(transport, config).unwrap());
    }
    let mut worlds: [Purse; 6] = Default::default();
    for _ in 0..120 {
        network.advance(Duration::from_millis(16));
        for (session, world) in sessions.iter_mut().zip(&mut worlds) {
            session.poll(network.now());
            session.drive(world).unwrap();
        }
    }
    for (index, (seat, id)) in [(0, 1), (2, 3), (1, 2), (4, 7)].into_iter().enumerate() {
        let member = sessions[index].local_member().unwrap();
        assert_eq!(
            (member.player().unwrap().get(), member.id().get()),
            (seat, id)
        );
        assert!(sessions[index].tick().get() > 450);
        assert_eq!(worlds[index].gold, 1066);
    }
    for banned in &sessions[4..] {
        assert_eq!(banned.state(), State::Ended(Reason::Banned("cheat".into())));
    }
    let bans = sessions[0]
        .bans()
        .iter()
        .map(|it| (it.member().get(), it.name()));
    assert_eq!(Vec::from_iter(bans), [(6, "Fay"), (5, "Eve")]);
}

#[test]
fn a_newer_save_a_text_copy_and_another_kind_of_file_are_told_apart() {
    let file = golden::read("match-1.twsave");
    let mut newer = file.clone();
    newer[8] = 2;
    let check = xxh3_64(&newer[..12]) as u32;
    newer[12..16].copy_from_slice(&check.to_le_bytes());
    let as_text = file.into_iter().filter(|&byte| byte != b'\r').collect();
    for (bytes, error) in [
        (newer, SaveError::NewerVersion(2)),
        (as_text, SaveError::LineEndsConverted),
        (golden::read("match-1.twreplay"), SaveError::NotASave),
    ] {
        assert_eq!(SavedMatch::from_bytes(&bytes).err(), Some(error));
    }
}
