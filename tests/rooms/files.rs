//! The world directory: damaged files, a full disk, and files from earlier releases.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use tickwire::rooms::{NewRoom, RoomCode, RoomEvent, Rooms, RoomsConfig};
use tickwire::{MatchConfig, Reason, SaveError, State};

use crate::table::{Peer, named, noise};
use crate::venue::{Venue, any_version, assert_refused};

fn config() -> RoomsConfig {
    RoomsConfig::new(4).with_save_interval(Duration::from_secs(1))
}

/// A room that one player has played in and left.
fn stored(config: RoomsConfig) -> (Venue, RoomCode) {
    let mut venue = Venue::storing(1, config);
    let (code, _) = venue.play(MatchConfig::new(1), 1);
    venue.leave(0);
    venue.run(11.0);
    (venue, code)
}

#[test]
fn a_damaged_file_is_named_and_kept_and_opens_once_it_is_put_right() {
    let (mut venue, code) = stored(config());
    let (path, whole) = (venue.path(code), fs::read(venue.path(code)).unwrap());
    let mut changed = whole.clone();
    changed[whole.len() / 2] ^= 1;
    for (bytes, error) in [
        (&whole[..whole.len() - 1], SaveError::CutShort),
        (
            &changed[..],
            SaveError::Damaged("it doesn't match its hash".into()),
        ),
        (b"a shopping list", SaveError::NotASave),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_refused(venue.enter(code, named("Ana")), &error.to_string());
        assert!(venue.has_told(
            |it| matches!(it, RoomEvent::Damaged(at, why) if *at == path && *why == error)
        ));
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    fs::write(&path, whole).unwrap();
    let again = venue.come_back(0);
    venue.wait_for(again, State::Running, 5.0);
}

#[test]
fn a_write_that_fails_is_reported_and_tried_again_and_loses_nothing() {
    let mut venue = Venue::storing(1, config());
    let (code, _) = venue.play(MatchConfig::new(1), 1);
    let (obstacle, earlier) = (
        venue.dir.path().join("worlds/writing.tmp"),
        fs::read(venue.path(code)).unwrap(),
    );
    fs::create_dir(&obstacle).unwrap();
    venue.run(5.0);
    venue.leave(0);
    venue.run(60.0);
    let reports = venue
        .room_events
        .iter()
        .filter(|it| matches!(it, RoomEvent::NotStored(..)));
    assert_eq!(reports.count(), 1);
    assert_eq!(fs::read(venue.path(code)).unwrap(), earlier);
    fs::remove_dir(obstacle).unwrap();
    venue.run(11.0);
    assert_eq!(venue.rooms().stats().open_rooms, 0);
    let again = venue.come_back(0);
    venue.wait_for(again, State::Running, 5.0);
    assert!(venue.peers[again].tick() >= venue.peers[0].tick());
    venue.finish(&[again]);
}

#[test]
fn the_disk_in_use_stays_under_its_limit() {
    let mut venue = Venue::storing(1, config().with_max_disk_bytes(8192));
    let (code, _) = venue.play(MatchConfig::new(1), 1);
    venue.play(MatchConfig::new(1), 1);
    venue.peers[0].ballast = noise(20_000);
    venue.run(5.0);
    assert!(venue.has_told(
        |it| matches!(it, RoomEvent::NotStored(it, why) if *it == code && why.contains("8192"))
    ));
    assert_eq!(venue.rooms().stats().disk_bytes, 8192);
    assert!(fs::metadata(venue.path(code)).unwrap().len() <= 4096);
    assert_refused(venue.open(named("Cy"), NewRoom::default()), "no disk space");
    venue
        .open(named("Cy"), NewRoom::default().with_lasting(false))
        .unwrap();
}

#[test]
fn two_relays_cannot_share_a_directory() {
    let (venue, code) = stored(config());
    let config = config().with_world_dir(venue.path(code).parent().unwrap());
    let second = Rooms::host(
        venue.network.listen(),
        any_version(),
        MatchConfig::new(2),
        config,
    );
    assert!(
        second
            .unwrap_err()
            .to_string()
            .contains("another relay is using it")
    );
}

#[test]
fn a_room_expires_only_if_the_operator_says_so() {
    let day = Duration::from_secs(86_400);
    for expiry in [None, Some(day)] {
        let (mut venue, code) = stored(config().with_expiry(expiry));
        venue.shut_down();
        let file = File::options().write(true).open(venue.path(code)).unwrap();
        file.set_modified(SystemTime::now() - 2 * day).unwrap();
        // Windows deletes a file only once nobody has it open.
        drop(file);
        venue.start_again();
        let again = venue.come_back(0);
        assert_eq!(
            venue.answer(again).err(),
            expiry.map(|_| Reason::NoSuchRoom)
        );
        assert_eq!(venue.path(code).exists(), expiry.is_none());
    }
}

#[test]
fn a_name_chooses_no_path() {
    let mut venue = Venue::storing(1, config());
    let (code, _) = venue.play(
        NewRoom::from(MatchConfig::new(1)).with_public_name("../../x"),
        1,
    );
    let names = |dir| {
        let entries = fs::read_dir(venue.dir.path().join(dir)).unwrap();
        std::collections::BTreeSet::from_iter(entries.map(|it| it.unwrap().file_name()))
    };
    assert_eq!(names(""), ["worlds".into()].into());
    assert_eq!(
        names("worlds"),
        [format!("{code}.twroom").into(), "relay.lock".into()].into()
    );
}

/// It has a snapshot and the frames since. Ana and Bo have left, and Cy is banned.
#[test]
fn a_file_of_version_1_opens_whole() {
    let mut venue = Venue::storing(1, config());
    let code = "FRA7-DFJD".parse().unwrap();
    venue.shut_down();
    fs::write(venue.path(code), include_bytes!("golden/version-1.twroom")).unwrap();
    venue.start_again();
    let token = "00006d8a778a4071bce0de8d8d238a41".parse().unwrap();
    let ana = named("Ana").with_password("sesame").with_seat_token(token);
    let ana = venue.enter(code, ana).unwrap();
    venue.wait_for(ana, State::Running, 5.0);
    let Peer {
        session, stream, ..
    } = &venue.peers[ana];
    assert!(stream.contains(&(171, 15383726087443376209)));
    assert_eq!(
        Vec::from_iter(session.members().iter().map(|it| it.name())),
        ["Ana", "Bo"]
    );
    assert_eq!(session.bans()[0].name(), "Cy");
    assert_eq!(session.settings().unwrap().game_settings(), b"desert");
}
