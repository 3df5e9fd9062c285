//! Seeds that come from real matches: their scripts, their traffic and their files.

use std::io::{self, Read};

use tickwire::Event;

use super::craft::{
    self, BLOCK_HEAD_BYTES, BULK_LANE, CONTROL_BIT, CONTROL_LANE, DATAGRAM_LANE, PIECE,
};
use super::files::{AS_IT_IS, SEALED};
use super::matches::{
    self as act, DELAY, LATE, Match, REPAIRS, SAVED_GAME, SPECTATE, STRICT, Victim,
};
use super::script::{self, ACT, CONTROL, CUT, DATAGRAM, MUTE, RAW, RUN, TRANSFER, chunk};

const OPTIONS: [u8; 6] = [
    REPAIRS,
    STRICT | DELAY | REPAIRS,
    STRICT,
    DELAY | SAVED_GAME,
    SPECTATE,
    STRICT | DELAY | LATE,
];
/// Enough polls for the match to be running.
const WARM_UP: u8 = 8;

/// Between them, these make the peers send every kind of message.
pub fn stories() -> [Vec<u8>; 7] {
    let (run, wait) = (chunk(RUN, &[7]), chunk(RUN, &[15, 4]));
    let act = |action: u8| [chunk(ACT, &[action, 1, b'a']), chunk(RUN, &[1])].concat();
    [
        [
            act::READY,
            act::INPUT,
            act::COMMAND,
            act::CHAT,
            act::MESSAGE,
            act::PAUSE,
        ]
        .map(act)
        .concat(),
        [act(act::CORRUPT), run.clone(), run.clone(), run.clone()].concat(),
        [
            act(act::VISIT),
            run.clone(),
            act(act::VISIT),
            act(act::END),
            run.clone(),
        ]
        .concat(),
        [
            chunk(CUT, &[]),
            run.clone(),
            act(act::COMMAND),
            act(act::LEAVE),
        ]
        .concat(),
        [chunk(ACT, &[act::RESTART]), run.clone(), run.clone()].concat(),
        [act(act::FREEZE), wait.clone(), act(act::FREEZE), run].concat(),
        [chunk(MUTE, &[]), wait.clone(), act(act::VISIT), wait].concat(),
    ]
}

/// What the liar sends while a story plays, as the chunks that would forge it.
pub fn said(victim: Victim, options: u8, story: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut game = Match::new(victim, options);
    game.hub.wires().forgery.tap = Some(Vec::new());
    game.run(WARM_UP.into());
    script::play(story, &mut game);
    let (tap, mut chunks, mut tag) = (game.hub.wires().forgery.tap.take().unwrap(), Vec::new(), 0);
    for (lane, bytes) in tap {
        let mut rest = &bytes[..];
        match lane {
            DATAGRAM_LANE => chunks.push((DATAGRAM, bytes)),
            CONTROL_LANE => {
                while !rest.is_empty() {
                    let len = craft::take_varint(&mut rest) as usize >> 2;
                    chunks.push((CONTROL, rest.split_off(..len).unwrap().to_vec()));
                }
            }
            BULK_LANE if bytes[0] == PIECE | CONTROL_BIT => {
                chunks.push((TRANSFER, [&[tag], &bytes[1..]].concat()))
            }
            BULK_LANE => tag = [(); 3].map(|()| craft::take_varint(&mut rest))[2] as u8,
            _ => chunks.push((RAW, [&[lane], rest].concat())),
        }
    }
    chunks
}

/// Each story as it plays, and as forged messages that a mutation can change.
fn scripts(victim: Victim) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for options in OPTIONS {
        for story in stories() {
            seeds.push([&[options, WARM_UP], &story[..]].concat());
        }
        for story in &stories()[..3] {
            let mut forged = [vec![options, 0], chunk(MUTE, &[]), chunk(RUN, &[0])].concat();
            for (kind, body) in said(victim, options, story) {
                forged.extend(chunk(kind, &body));
                forged.extend(if kind == DATAGRAM {
                    chunk(RUN, &[])
                } else {
                    Vec::new()
                });
            }
            seeds.push(forged);
        }
    }
    let mut kinds = Vec::new();
    for (kind, body) in stories()
        .iter()
        .flat_map(|story| said(victim, STRICT | REPAIRS, story))
    {
        if !kinds.contains(&(kind, body[0])) {
            kinds.push((kind, body[0]));
            seeds.push(
                [
                    vec![kinds.len() as u8 & 3, WARM_UP],
                    chunk(kind, &body),
                    chunk(RUN, &[3]),
                ]
                .concat(),
            );
        }
    }
    seeds
}

pub fn client_scripts() -> Vec<Vec<u8>> {
    scripts(Victim::Relay)
}

pub fn host_scripts() -> Vec<Vec<u8>> {
    scripts(Victim::Client)
}

/// A client's recording of a story, and the match's reports.
fn files(options: u8, story: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut game, (mut reader, writer)) =
        (Match::new(Victim::Client, options), io::pipe().unwrap());
    game.client.session.record(writer).unwrap();
    game.run(WARM_UP.into());
    script::play(story, &mut game);
    let reports = game.client.events.iter().filter_map(|event| match event {
        Event::Report(report) => Some(report.to_bytes()),
        _ => None,
    });
    let (reports, mut replay) = (reports.collect(), Vec::new());
    drop(game);
    reader.read_to_end(&mut replay).unwrap();
    (replay, reports)
}

pub fn reports() -> Vec<Vec<u8>> {
    let file = files(REPAIRS, &stories()[1])
        .1
        .pop()
        .expect("a desync gives a report");
    vec![
        [&[SEALED], &file[craft::REPORT_HEAD_BYTES..]].concat(),
        [vec![AS_IT_IS], file].concat(),
    ]
}

/// A client's saves, and the golden one, which has accounts, bans and a dropped player.
pub fn saves() -> Vec<Vec<u8>> {
    let played = stories().into_iter().take(3).map(|story| {
        let mut game = Match::new(Victim::Client, REPAIRS);
        game.run(WARM_UP.into());
        script::play(&story, &mut game);
        game.client
            .session
            .save(&game.client.world)
            .unwrap()
            .to_bytes()
    });
    let golden = include_bytes!("../../../tests/formats/golden/match-1.twsave");
    let seeds = |file: Vec<u8>| {
        let sealed = [&[SEALED], &file[craft::SAVE_HEAD_BYTES..]].concat();
        [sealed, [vec![AS_IT_IS], file].concat()]
    };
    played.chain([golden.to_vec()]).flat_map(seeds).collect()
}

pub fn replays() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (options, story) in OPTIONS.into_iter().zip(stories()) {
        let file = files(options, &story).0;
        let (mut blocks, mut sealed) = (&file[craft::REPLAY_HEAD_BYTES..], vec![SEALED, 20, 3]);
        while let Some(head) = blocks.split_off(..BLOCK_HEAD_BYTES) {
            let len = u32::from_le_bytes(*head[1..].first_chunk().unwrap());
            let tick = &head[5..5 + usize::from(head[0] == craft::SNAPSHOT_BLOCK)];
            sealed.extend(chunk(
                head[0],
                &[tick, blocks.split_off(..len as usize).unwrap()].concat(),
            ));
        }
        seeds.extend([sealed, [vec![AS_IT_IS, 20, 3], file].concat()]);
    }
    seeds
}
