//! Making a recording at a table, and watching one frame by frame.

use std::io::Cursor;
use std::time::Instant;

use tickwire::sim::Link;
use tickwire::{Error, MatchConfig, Session, SessionConfig, State, Tick};

use crate::disk::Disk;
use crate::table::{FRAME, Peer, Table, Workload, game, named};

/// Has a peer record from now on.
pub fn record(table: &mut Table, peer: usize) -> Disk {
    let disk = Disk::default();
    table.peers[peer].session.record(disk.writer()).unwrap();
    disk
}

/// The host's recording of a match of two, and the host.
pub fn recorded(config: SessionConfig, workload: Workload, seconds: f64) -> (Vec<u8>, Peer) {
    let mut table = Table::host(1, config, MatchConfig::new(2), workload);
    let disk = record(&mut table, 0);
    table.seat(&[Link::wan()]);
    table.run(seconds);
    table.finish_in_sync(0..2);
    (disk.file(), table.peers.swap_remove(0))
}

/// A session with no network, and the table's game.
pub struct Viewer {
    pub peer: Peer,
    now: Instant,
}

impl Viewer {
    pub fn of(session: Session<crate::table::World>) -> Self {
        let mut table = Table::relay(0, named(""), MatchConfig::new(1), Workload::Idle);
        table.add(session, table.host);
        Self {
            peer: table.peers.remove(0),
            now: Instant::now(),
        }
    }

    pub fn open(file: &[u8]) -> Result<Self, Error> {
        Session::replay(Cursor::new(file.to_vec()), &game()).map(Self::of)
    }

    pub fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            self.now += FRAME;
            self.peer.poll(self.now);
        }
    }

    /// Seeks while paused, and returns the ticks that it took.
    pub fn seek(&mut self, tick: u64) -> Vec<(u64, u64)> {
        self.peer.stream.clear();
        self.peer.session.set_replay_speed(0.0).unwrap();
        self.peer.session.seek(Tick::new(tick)).unwrap();
        self.run(5);
        let state = self.peer.session.state();
        assert!(
            matches!(state, State::Paused | State::Ended(_)),
            "{state:?}"
        );
        std::mem::take(&mut self.peer.stream)
    }
}
