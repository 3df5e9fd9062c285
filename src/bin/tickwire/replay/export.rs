//! A replay as one JSON object, written as it is read, with an entry on each line.

use std::io::{self, Read, Write};

use serde_json::{Value, json};
use tickwire::replay::{Entry, Inspector};
use tickwire::{Account, PlayerId, RosterChange};

use super::summary::{Newcomer, Summary, describe};
use crate::json;

pub fn write(replay: &mut Inspector<impl Read>, out: &mut impl Write) -> io::Result<Summary> {
    write!(out, "{{\"header\":")?;
    json::write_line(out, &header(replay))?;
    writeln!(out, ",\"entries\":[")?;
    let mut separator = "";
    let summary = Summary::read(replay, |next, so_far| {
        write!(out, "{}", std::mem::replace(&mut separator, ","))?;
        json::write_line(out, &entry(next, so_far))
    })?;
    write!(out, "],\"summary\":")?;
    json::write_line(out, &totals(&summary))?;
    writeln!(out, "}}")?;
    Ok(summary)
}

fn header(replay: &Inspector<impl Read>) -> Value {
    let settings = replay.settings();
    json!({
        "game": json::game(replay.game()),
        "tickwire_version": replay.tickwire_version(),
        "policy": format!("{:?}", settings.policy()).to_lowercase(),
        "tick_rate": settings.tick_rate(),
        "seed": json::hex(settings.seed()),
        "input_delay": settings.input_delay(),
        "checksum_interval": settings.checksum_interval(),
        "max_players": settings.max_players(),
        "game_settings": hex(settings.game_settings()),
    })
}

fn entry(entry: &Entry, so_far: &Summary) -> Value {
    let play = |player: &PlayerId, bytes: Option<&[u8]>| json!({ "player": player, "bytes": bytes.map(hex) });
    match entry {
        Entry::Frame {
            tick,
            advances,
            paused,
            roster,
            inputs,
            merged_inputs,
            commands,
            ..
        } => json!({
            "type": "frame",
            "tick": tick,
            "advances": advances,
            "paused": paused,
            "roster": Value::from_iter(roster.iter().map(|change| roster_change(change, so_far))),
            "inputs": Value::from_iter(inputs.iter().map(|(player, bytes)| play(player, bytes.as_deref()))),
            "merged_inputs": Value::from_iter(merged_inputs.iter().map(|(player, bytes)| play(player, Some(bytes)))),
            "commands": Value::from_iter(commands.iter().map(|(player, bytes)| play(player, Some(bytes)))),
        }),
        Entry::Snapshot {
            tick,
            size_bytes,
            loaded,
            players,
            ..
        } => json!({
            "type": "snapshot",
            "tick": tick,
            "size_bytes": size_bytes,
            "loaded": loaded,
            "players": Value::from_iter(players.iter().map(seat)),
        }),
        Entry::Checksum { tick, sum, .. } => {
            json!({ "type": "checksum", "tick": tick, "sum": json::hex(*sum) })
        }
        Entry::End(reason) => json!({ "type": "end", "reason": reason.to_string() }),
        _ => json!({ "type": "other" }),
    }
}

fn roster_change(change: &RosterChange, so_far: &Summary) -> Value {
    let (what, why) = describe(change);
    let newcomer = Newcomer::of(change);
    json!({
        "player": change.player(),
        "name": so_far.name_in(change),
        "change": what,
        "reason": why.map(ToString::to_string),
        "member": newcomer.as_ref().map(|it| it.member),
        "account": newcomer.as_ref().and_then(|it| it.account).map(account),
        "data": newcomer.as_ref().map(|it| hex(it.data)),
    })
}

/// A Steam id is text, because many JSON readers round numbers past 53 bits.
fn account(account: &Account) -> Value {
    match account {
        Account::Steam(id) => json!({ "steam": id.to_string() }),
        Account::Game(name) => json!({ "game": name }),
        other => json!({ "other": other.to_string() }),
    }
}

fn totals(summary: &Summary) -> Value {
    json!({
        "players": Value::from_iter(summary.players.iter().map(seat)),
        "first_tick": summary.first_tick,
        "ticks": summary.ticks(),
        "frames": summary.frames,
        "commands": summary.commands,
        "checksums": summary.checksums,
        "snapshots": summary.snapshots,
        "ended": summary.ended.as_ref().map(ToString::to_string),
        "integrity": summary.integrity(),
        "error": summary.error.as_ref().map(ToString::to_string),
    })
}

fn seat((player, name): &(PlayerId, String)) -> Value {
    json!({ "player": player, "name": name })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
