//! Makes desync reports from the host's evidence and the match so far, and writes them off the game's
//! thread.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use super::event::Event;
use crate::game_id::GameId;
use crate::lockstep::Evidence;
use crate::replay::Recording;
use crate::report::{Peer, Report, Side};

/// Peers that share a directory, and matches that desync on the same tick, each get a name of their own.
const MAX_NAMESAKES: u32 = 10_000;

pub(super) fn build(game: &GameId, evidence: Evidence, replay: Option<Recording>) -> Report {
    let peers = evidence.witnesses.into_iter().map(|witness| Peer {
        player: Some(witness.player),
        name: witness.name,
        game_version: game.version().to_owned(),
        tickwire_version: witness.build.tickwire,
        target: witness.build.target,
        compiler: witness.build.compiler,
    });
    let sides = evidence.sides.map(|side| Side {
        players: side.players,
        dump: side.dump,
    });
    Report::new(
        game.clone(),
        evidence.verdict,
        peers.collect(),
        evidence.dump_tick,
        sides,
        replay,
    )
}

#[derive(Debug, Default)]
pub(super) struct ReportWriters(Vec<io::Result<JoinHandle<io::Result<PathBuf>>>>);

impl ReportWriters {
    pub(super) fn start(&mut self, dir: PathBuf, report: Report) {
        let thread = thread::Builder::new().name("tickwire-report".into());
        self.0.push(thread.spawn(move || {
            save(&dir, &report)
                .map_err(|error| io::Error::other(format!("{}: {error}", dir.display())))
        }));
    }

    pub(super) fn is_idle(&self) -> bool {
        self.0.iter().flatten().all(JoinHandle::is_finished)
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        let is_done =
            |writer: &io::Result<JoinHandle<_>>| writer.iter().all(JoinHandle::is_finished);
        let writer = self.0.remove(self.0.iter().position(is_done)?);
        let joined =
            writer.and_then(|thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())));
        Some(joined.map_or_else(
            |error| Event::ReportNotSaved(error.to_string()),
            Event::ReportSaved,
        ))
    }
}

fn save(dir: &Path, report: &Report) -> io::Result<PathBuf> {
    fs::create_dir_all(dir)?;
    let tick = report.verdict().tick();
    for number in 1..=MAX_NAMESAKES {
        let path = dir.join(format!("desync-tick{tick}-{number}.twreport"));
        match File::create_new(&path) {
            Ok(file) => {
                // Half a report is of no use, and on a full disk it is in the way.
                let written = report
                    .write(file)
                    .inspect_err(|_| _ = fs::remove_file(&path));
                return written.map(|()| path);
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
