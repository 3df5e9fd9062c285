//! Reports made as a session makes them. Those read from files are tested in `tests/formats`.

use super::{Peer, Report, Side};
use crate::checksum::{DumpBuilder, Verdict};
use crate::replay::{Header, Record, ReplayReader, Tape};
use crate::{GameId, PlayerId, Tick};

fn report(dumps: [Option<Vec<u8>>; 2], names: &[&str]) -> Report {
    let game = GameId::new("arena", "1.0");
    let players: Vec<_> = (0..names.len() as u16).map(PlayerId).collect();
    let (agreeing, odd) = players.split_at(names.len() - 1);
    let verdict = Verdict {
        tick: Tick(120),
        last_agreed: None,
        players: odd.to_vec(),
        tie: false,
        parts: vec!["gold".into()],
    };
    let peer = |(&player, name): (&PlayerId, &&str)| Peer {
        player: Some(player),
        name: name.to_string(),
        game_version: "1.0".into(),
        tickwire_version: "0.1.0".into(),
        target: "target".into(),
        compiler: "rustc".repeat(100),
    };
    let peers = players.iter().zip(names).map(peer).collect();
    let [left, right] = dumps;
    let sides = [(agreeing, left), (odd, right)].map(|(players, dump)| Side {
        players: players.to_vec(),
        dump: dump.map(Into::into),
    });
    let mut tape = Tape::new(Header::new(game.clone(), 60, Vec::new()));
    tape.push(Record::Frame(b"frame"));
    Report::new(game, verdict, peers, Tick(130), sides, tape.recording())
}

fn dump(limit_bytes: usize, gold: &[u32]) -> Option<Vec<u8>> {
    let mut builder = DumpBuilder::new(limit_bytes);
    builder.add("gold", gold);
    Some(builder.finish())
}

fn last_line(dumps: [Option<Vec<u8>>; 2], names: &[&str]) -> String {
    let read = Report::read(&report(dumps, names).to_bytes()[..]).unwrap();
    read.to_string().lines().last().unwrap().to_owned()
}

#[test]
fn the_tape_becomes_a_replay_file() {
    let read = Report::read(&report([None, None], &["Ana"]).to_bytes()[..]).unwrap();
    let replay = read.replay().unwrap();
    let mut reader = ReplayReader::open(&replay[..]).unwrap();
    assert_eq!(reader.next_record(), Ok(Some(Record::Frame(b"frame"))));
    assert_eq!(reader.next_record(), Ok(None));
}

#[test]
fn holders_are_told_apart_and_kept_short() {
    let names = ["Ana", "Player", "Bo", "Di", "Ed", "Flo", "Player"];
    assert_eq!(
        last_line([dump(999, &[1]), dump(999, &[2])], &names),
        "gold[0]: 1 (Ana, Player #1, Bo, Di and 2 more) vs 2 (Player #6)"
    );
}

#[test]
fn missing_bad_truncated_and_equal_dumps_are_explained() {
    let last_line = |left, right| last_line([left, right], &["Ana", "Cy"]);
    assert!(last_line(dump(999, &[1]), None).ends_with("no state dump arrived from Cy"));
    assert!(last_line(Some(vec![0; 1 << 20]), None).contains("the state from Ana can't be read"));
    assert!(last_line(dump(99, &[1; 99]), dump(99, &[2; 99])).contains("truncated"));
    assert_eq!(
        last_line(dump(999, &[1]), dump(999, &[1])),
        "the two dumps are equal"
    );
}
