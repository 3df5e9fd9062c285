//! What a host can't make its client hold, do or hand to the game.

use tickwire::{Event, Reason, State};

use crate::assert_says;
use crate::harness::craft::{
    BULK_LANE, CONTROL_BIT, CONTROL_LANE, PIECE, START, blob, framed, section, varints,
};
use crate::harness::matches::{Match, Victim};
use crate::harness::memory::{MIB, within};

/// The first seat that the match doesn't have.
const NO_SEAT: u64 = 4;

/// A running match whose host has just fallen silent, so that the forged frames come next.
fn running() -> Match {
    let mut game = Match::new(Victim::Client, 0);
    game.run(10);
    game.hub.wires().forgery.is_muted = true;
    game.run(4);
    assert_eq!(game.client.session.state(), State::Running);
    game
}

fn say(game: &mut Match, message: &[u8]) {
    game.hub.wires().forge(CONTROL_LANE, &framed(0, message));
    game.run(4);
}

fn say_frames(game: &mut Match, frame: &[u8], count: usize) {
    let next = game.client.session.tick().get();
    say(
        game,
        &blob(&[1, 0, 0, next], &blob(&[], frame).repeat(count)),
    );
}

fn offer(game: &mut Match, tag: u64, len: u64) {
    let start = varints(&[(START | CONTROL_BIT).into(), 0, tag, len]);
    game.hub.wires().forge(BULK_LANE, &start);
}

#[track_caller]
fn assert_ended(game: &Match, words: &str) {
    match game.client.session.state() {
        State::Ended(reason @ Reason::ProtocolViolation(_)) => assert_says(reason, words),
        state => panic!("{state:?}, and not {words}"),
    }
}

#[test]
fn a_count_past_its_limit_ends_the_match() {
    let messages = [
        (varints(&[5, 1025]), "a list's length is 1025"),
        (
            varints(&[10, 0, 0, 0, 0, 1025]),
            "the number of players is 1025",
        ),
        (
            varints(&[10, 0, 0, 0, 0, 0, 257]),
            "the number of parts is 257",
        ),
        (varints(&[2, 0, 0, 33]), "the waiting list's size is 33"),
        (varints(&[13, 0, 513]), "a chat line's length is 513"),
    ];
    for (message, words) in messages {
        let mut game = running();
        within(MIB / 4, || say(&mut game, &message));
        assert_ended(&game, words);
    }
    let frames = [
        (varints(&[5, 4097]), "the number of controls is 4097"),
        (varints(&[3, 65_537]), "the number of commands is 65537"),
        (varints(&[3, 1, 0, 65_537]), "a command's length is 65537"),
        (varints(&[17, 0, 1026]), "an input's length"),
    ];
    for (frame, words) in frames {
        let mut game = running();
        within(MIB / 4, || say_frames(&mut game, &frame, 1));
        assert_ended(&game, words);
    }
}

#[test]
fn a_command_cannot_grow_past_its_limit_piece_by_piece() {
    let mut game = running();
    within(MIB, || {
        say_frames(&mut game, &blob(&[3, 1, 1], &[0; 40_000]), 2)
    });
    game.run(4);
    assert_ended(&game, "command length");
}

#[test]
fn a_flood_of_frames_is_dropped_at_the_backlog_limit() {
    let mut game = running();
    within(16 * MIB, || say_frames(&mut game, &[1], 400_000));
    let gave_up = |event: &Event| matches!(event, Event::Reconnecting(Reason::TooFarBehind));
    assert!(game.client.events.iter().any(gave_up));
}

#[test]
fn an_offered_snapshot_reserves_nothing_and_has_a_limit() {
    let mut game = running();
    within(MIB / 4, || {
        offer(&mut game, 0, 1 << 30);
        game.run(1);
    });
    let mut game = running();
    offer(&mut game, 0, (1 << 30) + 1);
    game.run(2);
    assert_ended(&game, "a transfer of 1073741825 bytes");
}

#[test]
fn asking_for_the_same_parts_again_and_again_gets_them_once() {
    let mut game = running();
    let checked = game.client.session.tick().get() / 4 * 4;
    let questions = framed(0, &varints(&[9, checked])).repeat(1000);
    let before = game.client.session.stats().bytes_sent;
    game.hub.wires().forge(CONTROL_LANE, &questions);
    game.run(2);
    let answered = game.client.session.stats().bytes_sent - before;
    assert!((4000..5000).contains(&answered), "{answered} bytes");
}

#[test]
fn the_game_is_never_handed_a_player_beyond_the_seats() {
    let messages = [
        [
            blob(&[5, 1, NO_SEAT, 0, 0, 0, 0, 0], b"Eve"),
            varints(&[9, 0, 0, 0]),
        ]
        .concat(),
        varints(&[2, 0, 0, 1, NO_SEAT, 1000, 0]),
        varints(&[10, 0, 0, 0, 0, 1, NO_SEAT, 0]),
        varints(&[11, 1, NO_SEAT]),
    ];
    for message in messages {
        let mut game = running();
        say(&mut game, &message);
        assert_ended(&game, "invalid player");
    }
    for pause_or_resume in [5, 6] {
        let mut game = running();
        say_frames(
            &mut game,
            &[vec![4, 1], section(pause_or_resume, &varints(&[NO_SEAT]))].concat(),
            1,
        );
        game.run(4);
        assert_ended(&game, "invalid player");
    }
}

#[test]
fn a_report_never_names_a_player_beyond_the_seats() {
    for [odd, witness, holder] in [[NO_SEAT, 0, 0], [0, NO_SEAT, 0], [0, 0, NO_SEAT]] {
        let evidence = varints(&[
            0, 0, 0, 0, 1, odd, 0, 1, witness, 0, 0, 0, 0, 0, 1, holder, 0, 0, 0,
        ]);
        let mut game = running();
        offer(&mut game, 1, evidence.len() as u64);
        game.hub
            .wires()
            .forge(BULK_LANE, &[vec![PIECE | CONTROL_BIT], evidence].concat());
        game.run(2);
        assert_ended(&game, "invalid player");
    }
}
