use std::fs::{self, File};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickwire::{GameId, MatchConfig, Session, SessionConfig, State, Tick};

use crate::game::Purse;
use crate::tool::{NASTY, PATIENCE, Tool, config};

/// Plays 300 ticks alone, and records from tick `from` on to the file `replay`.
fn recorded(config: SessionConfig, from: u64) -> Tool {
    let tool = Tool::new();
    let mut file = Some(File::create(tool.path("replay")).unwrap());
    let mut session = Session::<Purse>::offline(config, MatchConfig::new(1)).unwrap();
    let (mut world, start) = (Purse::default(), Instant::now());
    session.set_member_data([0xc0, 0x1a]).unwrap();
    session.end_at(Tick::new(300)).unwrap();
    for frame in 0..1000 {
        if let Some(file) = file.take_if(|_| session.tick().get() >= from) {
            session.record(file).unwrap();
        }
        if frame == 150 {
            session.set_input(&0x2a).unwrap();
            session.command(&0x07).unwrap();
        }
        session.poll(start + Duration::from_micros(16_667) * frame);
        session.drive(&mut world).unwrap();
    }
    assert!(matches!(session.state(), State::Ended(_)) && session.wait_closed(PATIENCE));
    tool
}

#[test]
fn players_length_events_and_integrity_are_shown() {
    let text = recorded(config("Ana"), 0).succeeds("replay replay");
    for line in [
        "0:00:00  tick 0: Ana (player 0) joined",
        "players:   Ana (player 0)",
        "length:    0:00:05, 300 ticks from tick 0",
        "ended:     the match is over",
        "integrity: whole",
    ] {
        assert!(text.lines().any(|found| found == line), "{line}\n{text}");
    }
}

#[test]
fn every_frame_is_exported_with_its_inputs_and_commands() {
    let tool = recorded(config("Ana"), 0);
    let found: Value = serde_json::from_str(&tool.succeeds("replay replay --json")).unwrap();
    let entries = found["entries"].as_array().unwrap();
    let frames = entries.iter().filter(|entry| entry["advances"] == true);
    assert!(
        frames
            .map(|frame| frame["tick"].as_u64().unwrap())
            .eq(0..300)
    );
    for (field, bytes) in [("inputs", "2a"), ("commands", "07")] {
        let sent = json!([{ "player": 0, "bytes": bytes }]);
        assert_eq!(
            entries.iter().filter(|entry| entry[field] == sent).count(),
            1
        );
    }
    assert!(
        entries
            .iter()
            .any(|entry| entry["type"] == "checksum" && entry["tick"] == 300)
    );
    assert_eq!(found["summary"]["integrity"], "whole");
    tool.assert_survives_a_closed_pipe("replay replay --json");
}

#[test]
fn a_recording_from_a_snapshot_knows_its_players() {
    let text = recorded(config("Ana"), 120).succeeds("replay replay");
    assert!(
        text.contains("tick 120: loads a snapshot with Ana (player 0)"),
        "{text}"
    );
    assert!(text.contains("180 ticks from tick 120"), "{text}");
}

#[test]
fn a_cut_or_damaged_file_is_shown_as_far_as_it_is_sound() {
    let file = fs::read(recorded(config("Ana"), 0).path("replay")).unwrap();
    let at = file.len() * 3 / 4;
    let mut damaged = file.clone();
    damaged[at] ^= 1;
    for (bytes, integrity) in [(&file[..at], "cut short"), (&damaged, "damaged")] {
        let tool = Tool::with_file("replay", bytes);
        let (text, error) = tool.run("replay replay", 1);
        assert!(text.ends_with(&format!("integrity: {integrity}\n")) && error.contains(integrity));
        let found: Value = serde_json::from_str(&tool.run("replay replay --json", 1).0).unwrap();
        assert!((100..300).contains(&found["summary"]["ticks"].as_u64().unwrap()));
    }
    let error = Tool::with_file("notes", b"gg").fails("replay notes");
    assert_eq!(error, "tickwire: notes: this is not a tickwire replay\n");
}

#[test]
fn names_stay_text() {
    let tool = recorded(
        SessionConfig::new(GameId::new(NASTY, NASTY)).with_name(NASTY),
        0,
    );
    assert!(
        tool.succeeds("replay replay")
            .contains(r"\u{1b}[2J\u{9b}\u{202e}")
    );
    let found: Value = serde_json::from_str(&tool.succeeds("replay replay --json")).unwrap();
    assert_eq!(found["header"]["game"]["name"], NASTY);
}

#[test]
fn a_newcomers_id_account_and_data_are_shown_as_text() {
    let tool = recorded(config("Ana").with_host_account(NASTY), 0);
    let line = format!(
        "Ana (player 0) joined, account {}",
        tickwire::Escaped(NASTY)
    );
    assert!(tool.succeeds("replay replay").contains(&line));
    let found: Value = serde_json::from_str(&tool.succeeds("replay replay --json")).unwrap();
    let joined = json!([{
        "player": 0,
        "name": "Ana",
        "change": "joined",
        "reason": null,
        "member": 1,
        "account": { "game": NASTY },
        "data": "c01a",
    }]);
    assert_eq!(found["entries"][0]["roster"], joined);
}

#[test]
fn the_inputs_that_a_tick_merged_are_exported_in_order() {
    let tool = Tool::with_file("replay", include_bytes!("../replays/golden/replay-2.bin"));
    let found: Value = serde_json::from_str(&tool.succeeds("replay replay --json")).unwrap();
    let mut values = Vec::new();
    for entry in found["entries"].as_array().unwrap() {
        if entry["merged_inputs"][0].is_object() {
            let plays = ["merged_inputs", "inputs"].map(|key| entry[key].as_array().unwrap());
            let hosts = plays.into_iter().flatten().filter(|it| it["player"] == 0);
            values.extend(hosts.map(|play| play["bytes"].as_str().unwrap()));
        }
    }
    // The host's stick counts up, one step for each of its polls.
    assert!(
        values.len() >= 20 && values.is_sorted_by(|a, b| a < b),
        "{values:?}"
    );
}
