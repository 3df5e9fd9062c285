//! Saved matches that go on, rematches, and colours.

use std::fs;
use std::time::Instant;

use tickwire::{Game, GameId, MatchConfig, SavedMatch, Session};

use crate::arena::{
    Ending, PATIENCE, assert_in_sync, finish, host, join, replay, start, text, together,
};

#[test]
fn matches_go_on() {
    together!(
        a_save_keeps_seats_and_colours_whoever_hosts_it,
        an_interrupted_host_saves_and_its_guest_keeps_the_seat_file,
        rematches_keep_seats_and_colours_and_are_each_recorded,
    );
}

#[track_caller]
fn assert_said(ending: &Ending, words: &str) {
    assert!(ending.log.contains(words), "{words:?}: {ending:#?}");
}

fn a_save_keeps_seats_and_colours_whoever_hosts_it() {
    let dir = tempfile::tempdir().unwrap();
    let files = ["save", "ana", "bo", "cy"].map(|name| dir.path().join(name));
    let [save, ana, bo, cy] = files.each_ref().map(|file| text(file));
    let words = "--players 3 --ticks 120 --name Ana --seat-file";
    let (mut first, addr) = host(words, &[ana, "--save", save]);
    let second = join(addr, "--name Bo --colour lime --seat-file", &[bo]);
    first.wait_for("Bo joined", PATIENCE);
    let third = join(addr, "--name Cy --seat-file", &[cy]);
    assert_in_sync(&[first, second, third].map(finish), 120);

    let more = [save, "--save", save, "--seat-file", cy];
    let (mut first, addr) = host("--ticks 240 --name Cy --continue", &more);
    let second = join(addr, "--name Bo --seat-file", &[bo]);
    first.wait_for("Bo is back", PATIENCE);
    let third = join(addr, "--name Ana --seat-file", &[ana]);
    let endings = [first, second, third].map(finish);
    assert_in_sync(&endings, 240);
    let seats = endings.each_ref().map(|ending| ending.player);
    assert_eq!(seats, [Some(2), Some(1), Some(0)]);
    assert_said(&endings[2], "Bo is player 1 in lime (member 2)");
    let saved = SavedMatch::from_bytes(&fs::read(save).unwrap()).unwrap();
    assert_eq!(saved.tick().get(), 240);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), files.len());
}

fn an_interrupted_host_saves_and_its_guest_keeps_the_seat_file() {
    let dir = tempfile::tempdir().unwrap();
    let [save, seat] = ["save", "seat"].map(|name| dir.path().join(name));
    let (mut first, addr) = host("--players 2 --max-players 2 --save", &[text(&save)]);
    let guest = join(addr, "--seat-file", &[text(&seat)]);
    first.wait_for("reached tick 300", PATIENCE);
    first.signal("INT");
    let end = finish(first).tick + 60;
    finish(guest).assert_closed_by("the host closed the game");

    let (again, addr) = host(&format!("--ticks {end} --continue"), &[text(&save)]);
    finish(join(addr, "", &[])).assert_closed_by("full");
    let guest = join(addr, "--seat-file", &[text(&seat)]);
    assert_in_sync(&[again, guest].map(finish), end);
}

fn rematches_keep_seats_and_colours_and_are_each_recorded() {
    let dir = tempfile::tempdir().unwrap();
    let files = ["duel.rec", "duel.2.rec", "duel.3.rec"].map(|name| dir.path().join(name));
    let (first, addr) = host("--players 2 --ticks 90 --rematches 2", &[]);
    let guest = join(addr, "--name Bo --colour sky --record", &[text(&files[0])]);
    let endings = [finish(first), finish(guest), replay(&files[2], "")];
    assert_in_sync(&endings, 90);
    for earlier in files[..2].iter().map(|file| replay(file, "")) {
        assert!(earlier.tick >= 90 && earlier.checksum != endings[0].checksum);
        let line = format!("{} ticks, on checksum {}", earlier.tick, earlier.checksum);
        endings[..2].iter().for_each(|it| assert_said(it, &line));
    }
    let lines = endings[0].log.matches("Bo is player 1 in sky (member 2)");
    assert_eq!(lines.count(), 3, "{endings:#?}");
    assert_said(&endings[1], "Player is player 0 in pink (member 1)");
}

/// A save whose world is a number.
fn save_of(game: GameId) -> Vec<u8> {
    struct Idle;
    impl Game for Idle {
        type Input = ();
        type Command = ();
    }
    let mut session = Session::<Idle>::offline(game, MatchConfig::new(1)).unwrap();
    while session.tick().get() == 0 {
        session.poll(Instant::now());
        while session.next_step().is_some() {}
    }
    session.save(&7).unwrap().to_bytes()
}

#[test]
fn a_save_that_cannot_be_continued_is_refused_with_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("save");
    let run = |words| finish(start(&format!("host 127.0.0.1:0 {words}"), &[text(&file)]));
    run("--continue").assert_closed_by("can't continue");
    assert_in_sync(&[run("--players 1 --ticks 30 --save")], 30);
    run("--ticks 30 --continue").assert_closed_by("the save is at tick 30");

    let good = fs::read(&file).unwrap();
    let mut damaged = good.clone();
    damaged[good.len() / 2] ^= 1;
    for (bytes, why) in [
        (damaged, "damaged"),
        (good[..good.len() / 2].to_vec(), "cut short"),
        (save_of(GameId::new("\u{1b}[2J", "1")), "another game"),
        (save_of(GameId::new("arena", "0")), "another version"),
        (save_of(GameId::new("arena", "1")), "don't decode"),
        (b"my notes".to_vec(), "not a saved tickwire match"),
    ] {
        fs::write(&file, bytes).unwrap();
        let ending = run("--continue");
        ending.assert_closed_by(why);
        assert!(!ending.log.contains('\u{1b}'));
    }
    run("--players 1 --save").assert_closed_by("holds something else");
    assert_eq!(fs::read(&file).unwrap(), b"my notes");
    let nowhere = dir.path().join("missing/save");
    let words = "host 127.0.0.1:0 --players 1 --save";
    finish(start(words, &[text(&nowhere)])).assert_closed_by("can't save to");
}
