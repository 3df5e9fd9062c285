//! `tickwire diff`: what a desync report says.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tickwire::checksum::Difference;
use tickwire::report::{Peer, Report, Side};

use crate::failure::Failure;
use crate::json;

/// Show the fields in which the states in a desync report differ
#[derive(clap::Args)]
pub struct Args {
    /// The report's file
    report: PathBuf,
    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
    /// Also write a self-contained web page with the states side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the replay that the report holds
    #[arg(long, value_name = "FILE")]
    extract_replay: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<(), Failure> {
    let file = File::open(&args.report).map_err(|error| Failure::with_file(&args.report, error))?;
    let report = Report::read(file).map_err(|error| Failure::with_file(&args.report, error))?;
    if let Some(path) = &args.html {
        save(path, report.to_html().as_bytes(), &args.report)?;
    }
    if let Some(path) = &args.extract_replay {
        let missing = || Failure::with_file(&args.report, "the report holds no replay");
        save(path, &report.replay().ok_or_else(missing)?, &args.report)?;
    }
    if args.json {
        json::write_line(out, &to_json(&report))?;
    } else {
        writeln!(out, "{report}")?;
    }
    Ok(())
}

fn save(path: &Path, bytes: &[u8], report: &Path) -> Result<(), Failure> {
    if path
        .canonicalize()
        .is_ok_and(|path| report.canonicalize().is_ok_and(|report| path == report))
    {
        return Err(Failure::with_file(
            path,
            "this is the report itself; name another file",
        ));
    }
    fs::write(path, bytes).map_err(|error| Failure::with_file(path, error))
}

fn to_json(report: &Report) -> Value {
    let (verdict, compared) = (report.verdict(), report.diff());
    let diff = compared.as_ref().ok();
    json!({
        "game": json::game(report.game()),
        "verdict": {
            "tick": verdict.tick(),
            "last_agreed": verdict.last_agreed(),
            "players": verdict.players(),
            "tie": verdict.is_tie(),
            "parts": verdict.parts(),
        },
        "peers": Value::from_iter(report.peers().iter().map(peer)),
        "dump_tick": report.dump_tick(),
        "left": side(&report.sides()[0]),
        "right": side(&report.sides()[1]),
        "differences": diff.map(|diff| Value::from_iter(diff.differences().iter().map(difference))),
        "unlisted": diff.map(|diff| diff.unlisted()),
        "truncated": diff.map(|diff| diff.is_truncated()),
        "not_compared": compared.as_ref().err().map(ToString::to_string),
        "replay_bytes": report.replay().map(|replay| replay.len()),
    })
}

fn peer(peer: &Peer) -> Value {
    json!({
        "player": peer.player,
        "name": peer.name,
        "game_version": peer.game_version,
        "tickwire_version": peer.tickwire_version,
        "target": peer.target,
        "compiler": peer.compiler,
    })
}

fn side(side: &Side) -> Value {
    json!({ "players": side.players(), "dump_bytes": side.dump().map(<[u8]>::len) })
}

fn difference(difference: &Difference) -> Value {
    json!({ "path": difference.path(), "left": difference.left(), "right": difference.right() })
}
