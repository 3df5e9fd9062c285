//! Replays and reports that claim more than they may, or than they hold.

use std::io::{self, Read};
use std::time::Instant;

use tickwire::report::Report;
use tickwire::{Event, State};

use crate::assert_says;
use crate::harness::craft::{self, Replay, SNAPSHOT_BLOCK, blob, empty_summary, section, varints};
use crate::harness::files::{open_replay, play_to_the_end};
use crate::harness::memory::{MIB, within};

const SMALL: usize = 128 << 10;
const RECORDS_BLOCK: u8 = 2;

/// The start of a replay with so many seats, whose snapshots may expand to so many bytes.
fn replay(seats: u64, max_snapshot_bytes: u64) -> Replay {
    let rules = [
        vec![0; 10],
        varints(&[60, 0, 0, 1, seats, 0, 0, 0, 0, max_snapshot_bytes]),
    ]
    .concat();
    let header = [vec![0; 10], blob(&[60, 0, 1], &section(1, &rules))].concat();
    let mut file = Replay::default();
    file.block(1, 0, &header);
    file
}

fn failure(file: Replay) -> String {
    let mut player = match open_replay(file.bytes) {
        Ok(player) => player,
        Err(error) => return error.to_string(),
    };
    play_to_the_end(&mut player, &mut Instant::now());
    let failed = |event: &Event| match event {
        Event::ReplayFailed(error) => Some(error.to_string()),
        _ => None,
    };
    player
        .events
        .iter()
        .find_map(failed)
        .expect("the replay played")
}

#[test]
fn a_replay_cannot_ask_for_more_seats_or_a_larger_snapshot_than_a_match_can() {
    for file in [replay(1025, 1), replay(1, (900 << 20) + 1)] {
        assert_says(within(SMALL, || failure(file)), "match settings");
    }
}

#[test]
fn a_block_costs_the_bytes_that_are_there_and_not_those_that_it_claims() {
    let claims = [
        (SNAPSHOT_BLOCK, 1 << 30, "cut short"),
        (SNAPSHOT_BLOCK, (1 << 30) + 1, "a block's length"),
        (RECORDS_BLOCK, 3 << 20, "a block's length"),
    ];
    for (kind, len, words) in claims {
        let mut file = replay(1, 1);
        file.block_claiming(kind, 0, len, b"little");
        assert_says(within(SMALL, || failure(file)), words);
    }
}

#[test]
fn a_snapshot_expands_neither_past_the_limit_nor_past_what_it_claims() {
    let chunk = blob(&[], &lz4_flex::block::compress(&[0; 64 << 10]));
    let bomb = blob(&[], &lz4_flex::block::compress(&vec![0; 8 * MIB]));
    let snapshots = [
        (1000, 1001, &chunk, "a snapshot's size is 1001"),
        (900 << 20, 900 << 20, &chunk, "a snapshot's size"),
        (900 << 20, 64 << 10, &bomb, "snapshot chunk"),
    ];
    for (limit, claim, chunks, words) in snapshots {
        let mut file = replay(1, limit);
        let snapshot = [&blob(&[1, 0], &[0; 3])[..], &varints(&[claim]), chunks].concat();
        file.block(SNAPSHOT_BLOCK, 0, &snapshot);
        assert_says(within(2 * SMALL, || failure(file)), words);
    }
}

#[test]
fn records_without_ticks_are_spread_over_polls_and_do_not_pile_up() {
    let paused = [vec![4, 1], section(5, &[0])].concat();
    let checksum = vec![0; 10];
    let records = [varints(&[paused.len() as u64 + 1]), paused, checksum].concat();
    let mut file = replay(1, 1);
    (0..50).for_each(|_| file.block(RECORDS_BLOCK, 0, &records.repeat(4000)));
    let mut player = open_replay(file.bytes).unwrap();
    player.session.set_replay_speed(f64::INFINITY).unwrap();
    let polls = within(4 * MIB, || {
        let polls = (1..).find(|_| {
            player.poll(Instant::now());
            matches!(player.session.state(), State::Ended(_))
        });
        polls.unwrap()
    });
    assert_eq!(polls, 400_000usize.div_ceil(4096));
}

#[test]
fn a_report_is_not_read_past_its_limit_or_reserved_by_its_claim() {
    let claiming = |len: u64| {
        let mut head = craft::report(&[]);
        head[16..24].copy_from_slice(&len.to_le_bytes());
        io::Cursor::new(head)
    };
    let endless = claiming((1536 << 20) + 1).chain(io::repeat(0));
    assert_says(
        within(SMALL, || Report::read(endless)).unwrap_err(),
        "over the limit",
    );
    let short = claiming(1536 << 20).chain(&b"little"[..]);
    assert_says(
        within(SMALL, || Report::read(short)).unwrap_err(),
        "cut short",
    );
}

#[test]
fn a_report_has_limits_on_its_counts_and_on_decompression() {
    let side = |claim: u64, packed: &[u8]| section(2, &blob(&[0, 1, claim], packed));
    let packed = |len| lz4_flex::block::compress(&vec![0; len]);
    let sides = [
        (
            section(2, &varints(&[1026])),
            "the number of players is 1026",
        ),
        (side((64 << 20) + 1, &packed(100)), "a dump's size"),
        (side(64 << 20, &packed(100)), "compressed dump"),
        (side(100, &packed(8 * MIB)), "compressed dump"),
        (side(100, &packed(100)).repeat(2), "order of sections"),
    ];
    for (side, words) in sides {
        let file = craft::report(&[empty_summary(), side].concat());
        assert_says(
            within(SMALL, || Report::read(&file[..])).unwrap_err(),
            words,
        );
    }
    let crowd = craft::report(&section(1, &[vec![0; 17], varints(&[1026])].concat()));
    assert_says(
        Report::read(&crowd[..]).unwrap_err(),
        "the number of peers is 1026",
    );
}
