//! Replays, reports, saves and dumps. An input's first byte is 0 for a file as it is. Otherwise the
//! harness supplies the lengths and hashes, which no mutation would get right.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::time::{Duration, Instant};

use tickwire::checksum::{Dump, diff};
use tickwire::replay::{Inspector, ReplayError};
use tickwire::report::Report;
use tickwire::{Error, MatchConfig, SavedMatch, Session, State, Tick};

use super::craft::{self, SNAPSHOT_BLOCK};
use super::game::{Player, check_member, game_id};
use super::script::{chunk, chunks, take};
use super::text::assert_plain;

pub const AS_IT_IS: u8 = 0;
pub const SEALED: u8 = 1;

/// An input is the mode, two ticks to seek to, and a chunk for each block. A snapshot's tick comes first.
pub fn replay(mut input: &[u8]) {
    let [mode, seeks @ ..] = take::<3>(&mut input);
    let mut file = craft::Replay::default();
    for (kind, mut body) in chunks(input) {
        let [tick] = if kind == SNAPSHOT_BLOCK {
            take(&mut body)
        } else {
            [0]
        };
        file.block(kind, tick.into(), body);
    }
    let file = if mode == AS_IT_IS {
        input.to_vec()
    } else {
        file.bytes
    };
    if let Err(error) = inspect(&file) {
        assert_plain(error);
    }
    let Ok(mut player) = open_replay(file).map_err(assert_plain) else {
        return;
    };
    let mut now = Instant::now();
    play_to_the_end(&mut player, &mut now);
    for tick in seeks {
        player.session.seek(Tick::new(tick.into())).unwrap();
        player
            .session
            .set_replay_speed(f64::from(mode) / 4.0)
            .unwrap();
        now += Duration::from_millis(100);
        player.poll(now);
        player.look();
    }
    play_to_the_end(&mut player, &mut now);
}

fn inspect(file: &[u8]) -> Result<(), ReplayError> {
    let mut inspector = Inspector::open(file)?;
    assert_plain(inspector.game());
    while inspector.next_entry()?.is_some() {}
    Ok(())
}

/// Opens a replay of any game.
pub fn open_replay(file: Vec<u8>) -> Result<Player, Error> {
    let session = match Session::replay(Cursor::new(file.clone()), &game_id()) {
        Err(Error::Replay(ReplayError::WrongGame { recorded, .. })) => {
            Session::replay(Cursor::new(file), &recorded)
        }
        other => other,
    };
    session.map(Player::new)
}

pub fn play_to_the_end(player: &mut Player, now: &mut Instant) {
    player.session.set_replay_speed(f64::INFINITY).unwrap();
    for _ in 0..1000 {
        *now += Duration::from_millis(16);
        assert!(player.poll(*now) <= 4096);
        player.look();
        if let State::Ended(_) = player.session.state() {
            return;
        }
    }
    panic!("a short replay never ended");
}

/// An input is the mode, and the save's body. One that opens is continued, and saved again.
pub fn save(mut input: &[u8]) {
    let [mode] = take(&mut input);
    let file = if mode == AS_IT_IS {
        input.to_vec()
    } else {
        craft::save(input)
    };
    let Ok(saved) = SavedMatch::from_bytes(&file).map_err(assert_plain) else {
        return;
    };
    assert_plain(saved.game());
    for member in saved.members() {
        check_member(&member, saved.settings().max_players());
    }
    let written = saved.to_bytes();
    assert_eq!(
        SavedMatch::from_bytes(&written).unwrap().to_bytes(),
        written
    );

    let game = saved.game().clone();
    let session = Session::offline(game, MatchConfig::new(1).with_saved_match(saved));
    let Ok(mut player) = session.map(Player::new).map_err(assert_plain) else {
        return;
    };
    let start = Instant::now();
    for poll in 0..10 {
        player.poll(start + Duration::from_millis(20) * poll);
        player.look();
    }
    let again = player.session.save(&player.world).unwrap();
    SavedMatch::from_bytes(&again.to_bytes()).unwrap();
}

/// An input is the mode, and the report's body.
pub fn report(mut input: &[u8]) {
    let [mode] = take(&mut input);
    let file = if mode == AS_IT_IS {
        input.to_vec()
    } else {
        craft::report(input)
    };
    if let Ok(report) = Report::read(&file[..]).map_err(assert_plain) {
        check_report(&report);
        let written = report.to_bytes();
        assert_eq!(Report::read(&written[..]).unwrap().to_bytes(), written);
    }
}

fn check_report(report: &Report) {
    report.to_string().split('\n').for_each(assert_plain);
    let page = report.to_html();
    let body = page.split_once("</style>").unwrap().1;
    body.split('\n').for_each(assert_plain);
    let tags = [
        "a", "bdi", "details", "div", "h1", "h2", "html", "i", "li", "p", "span", "summary",
        "table", "td", "th", "tr", "ul",
    ];
    for markup in body.split('<').skip(1) {
        let (tag, text) = markup.split_once('>').unwrap();
        let name = tag.trim_start_matches('/').split(' ').next().unwrap();
        assert!(
            tags.contains(&name) && !text.contains(['>', '"']),
            "{markup}"
        );
        assert!(tag.matches('"').count().is_multiple_of(2), "{tag}");
    }
}

/// An input is the mode, and a chunk for each of two dumps.
pub fn dump(mut input: &[u8]) {
    let [mode] = take(&mut input);
    let mut sides = chunks(input).map(|(_, mut side)| match mode {
        AS_IT_IS => side.to_vec(),
        _ => craft::dump(
            &["x", "y", "<b \"'&>", "\u{1b}[2J\u{202e}"],
            &value(&mut side, 0),
        ),
    });
    let sides = [(); 2].map(|()| sides.next().unwrap_or_default());
    let [Ok(left), Ok(right)] = sides.map(|bytes| Dump::from_bytes(bytes).map_err(assert_plain))
    else {
        return;
    };
    assert_eq!(diff(&left, &left).differences(), []);
    let found = diff(&left, &right);
    found.to_string().split('\n').for_each(assert_plain);
    if mode == AS_IT_IS || !found.differences().is_empty() {
        check_report(
            &Report::read(&craft::report_of([left.as_bytes(), right.as_bytes()])[..]).unwrap(),
        );
    }
}

pub const SOME: u8 = 19;
pub const SEQUENCE: u8 = 20;
pub const MAP: u8 = 22;
pub const STRUCT: u8 = 23;
pub const VARIANT: u8 = 24;
const TRUNCATED: u8 = 0x80;
const CLOSE: u8 = 0xff;

/// Turns any bytes into a valid value: a tag, then one byte for a number, or items up to `CLOSE`.
fn value(input: &mut &[u8], depth: usize) -> Vec<u8> {
    let [byte] = take(input);
    let tag = if depth < 260 {
        (byte & !TRUNCATED) % (VARIANT + 1)
    } else {
        0
    };
    if tag < 4 {
        return vec![tag];
    } else if tag < SOME {
        let [seed] = take(input);
        return match tag {
            8 | 13 => [&[tag][..], &[seed; 16]].concat(),
            14 => vec![tag, seed & 1, 0, seed & 0x80, seed],
            15 => [&[tag][..], &[seed; 8]].concat(),
            17 | 18 => craft::blob(
                &[tag.into()],
                ("é".repeat(usize::from(seed & 0x80)) + &char::from(seed).to_string()).as_bytes(),
            ),
            _ => craft::varints(&[tag.into(), seed.into()]),
        };
    }
    let mut body = if tag == VARIANT {
        take::<2>(input).map(|byte| byte % 4).into()
    } else {
        Vec::new()
    };
    while input.first().is_some_and(|&next| next != CLOSE) {
        match tag {
            MAP => body.extend(value(input, depth + 1)),
            STRUCT => body.push(take::<1>(input)[0] % 4),
            _ => {}
        }
        body.extend(value(input, depth + 1));
        if matches!(tag, SOME | VARIANT) {
            break;
        }
    }
    input.split_off_first();
    [vec![tag | byte & TRUNCATED], craft::blob(&[], &body)].concat()
}

pub fn dump_seeds() -> Vec<Vec<u8>> {
    let real = [1u8, 2].map(|number| {
        let state = (
            vec![Some(number); number.into()],
            BTreeMap::from([("wood", f32::from(number))]),
            Ok::<_, ()>(Duration::from_secs(number.into())),
            'é',
            -1i128,
        );
        chunk(0, Dump::of("state", &state).unwrap().as_bytes())
    });
    let sketched = [1, 2].map(|number| {
        chunk(
            0,
            &[
                SEQUENCE,
                STRUCT,
                2,
                4,
                number,
                3,
                17,
                0x80 | number,
                CLOSE,
                MAP,
                4,
                1,
                14,
                number,
                4,
                1,
                0,
                CLOSE,
                VARIANT,
                2,
                1,
                SOME,
                9,
                number,
            ],
        )
    });
    vec![
        [vec![AS_IT_IS], real.concat()].concat(),
        [vec![SEALED], sketched.concat()].concat(),
    ]
}
