//! A client that breaks a match's limits costs only itself, on a host and on a relay.

use tickwire::{Event, MAX_COMMAND_BYTES, MAX_INPUT_BYTES, State};

use crate::assert_says;
use crate::harness::craft::{
    BULK_LANE, CONTROL_BIT, CONTROL_LANE, DATAGRAM_LANE, START, blob, framed, varints,
};
use crate::harness::matches::{Match, STRICT, Victim};
use crate::harness::memory::{MIB, within};

const HAS_INPUTS: u8 = 0x82;
const HAS_COMMANDS: u8 = 0x84;

fn running(victim: Victim, options: u8) -> Match {
    let mut game = Match::new(victim, options);
    game.run(10);
    assert_eq!(game.client.session.state(), State::Running);
    game
}

/// A client's message with `count` inputs or commands of `len` bytes, for a tick that is far off.
fn play(kind: u8, count: usize, len: usize) -> Vec<u8> {
    let record = blob(&[], &[varints(&[1 << 30]), vec![0; len]].concat());
    framed(
        0,
        &[vec![kind, 0, 0, 0], blob(&[0], &record.repeat(count))].concat(),
    )
}

#[test]
fn a_size_or_a_count_past_its_limit_ends_only_that_client() {
    let transfer = varints(&[(START | CONTROL_BIT).into(), 0, 0, 1 << 29]);
    let breaches = [
        (
            CONTROL_LANE,
            play(HAS_INPUTS, 1, MAX_INPUT_BYTES + 1),
            "an input's length is 1025",
        ),
        (
            CONTROL_LANE,
            play(HAS_INPUTS, 257, 0),
            "number of waiting inputs",
        ),
        (
            CONTROL_LANE,
            play(HAS_COMMANDS, 1, MAX_COMMAND_BYTES + 1),
            "a command's length is 65537",
        ),
        (
            CONTROL_LANE,
            play(HAS_COMMANDS, 4097, 0),
            "amount of waiting commands",
        ),
        (
            CONTROL_LANE,
            framed(0, &varints(&[7, 513])),
            "a chat line's length is 513",
        ),
        (
            CONTROL_LANE,
            framed(0, &varints(&[4, (1 << 60) + 1])),
            "a tick or frame number",
        ),
        (
            CONTROL_LANE,
            varints(&[((2 << 20) + 1) << 2]),
            "a message's length is 2097153",
        ),
        (DATAGRAM_LANE, vec![0; 1121], "message for its lane"),
        (BULK_LANE, transfer, "that nobody asked for"),
    ];
    for victim in [Victim::Host, Victim::Relay] {
        for (lane, breach, words) in &breaches {
            let mut game = running(victim, STRICT);
            within(MIB / 2, || {
                game.hub.wires().forge(*lane, breach);
                game.run(3);
            });
            let State::Ended(reason) = game.client.session.state() else {
                panic!("no end for {words}")
            };
            assert_says(reason, words);
            game.check_honest_players();
        }
    }
}

#[test]
fn a_flood_of_chat_flags_and_inputs_does_not_reach_the_others() {
    let mut game = running(Victim::Host, 0);
    let chat = framed(0, &blob(&[7], &[b'a'; 512]));
    let flood = [
        chat,
        framed(0, &[1, 1]),
        framed(0, &[2]),
        play(HAS_INPUTS, 1, 1000),
    ]
    .concat()
    .repeat(50);
    let before = game.others[1].session.stats().bytes_received;
    within(MIB, || {
        for _ in 0..20 {
            game.hub.wires().forge(CONTROL_LANE, &flood);
            game.run(1);
        }
    });
    // Of 1,000 lines in that second, 20 pass at once and 4 more in time.
    let passed_on = game.others[1].session.stats().bytes_received - before;
    assert!((20 * 512..28 * 512).contains(&passed_on), "{passed_on}");
    assert!(
        !game
            .client
            .events
            .iter()
            .any(|event| matches!(event, Event::Ended(_)))
    );
    game.check_honest_players();
}
