//! A relay with rooms, and the players who visit it.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tickwire::rooms::{NewRoom, RoomCode, RoomEvent, Rooms, RoomsConfig};
use tickwire::sim::{Link, SimTransport};
use tickwire::transport::Identity;
use tickwire::{GameId, MatchConfig, Reason, SeatToken, Session, SessionConfig, State};

use crate::table::{Table, Workload, named};

pub struct Venue {
    pub table: Table,
    pub dir: TempDir,
    relay: SessionConfig,
    config: RoomsConfig,
}

impl std::ops::Deref for Venue {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

impl std::ops::DerefMut for Venue {
    fn deref_mut(&mut self) -> &mut Table {
        &mut self.table
    }
}

pub fn any_version() -> SessionConfig {
    SessionConfig::new(GameId::new("table", ""))
}

impl Venue {
    pub fn new(
        seed: u64,
        relay: SessionConfig,
        config: impl FnOnce(PathBuf) -> RoomsConfig,
    ) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let config = config(dir.path().join("worlds"));
        let table = Table::with_rooms(seed, |listener| {
            Rooms::host(listener, relay.clone(), MatchConfig::new(2), config.clone()).unwrap()
        });
        Self {
            table,
            dir,
            relay,
            config,
        }
    }

    /// One that stores nothing.
    pub fn plain(config: RoomsConfig) -> Self {
        Self::new(1, any_version(), |_| config)
    }

    pub fn storing(seed: u64, config: RoomsConfig) -> Self {
        Self::new(seed, any_version(), |dir| config.with_world_dir(dir))
    }

    pub fn rooms(&mut self) -> &mut Rooms {
        self.table.rooms.as_mut().unwrap()
    }

    pub fn path(&self, code: RoomCode) -> PathBuf {
        self.dir.path().join(format!("worlds/{code}.twroom"))
    }

    pub fn has_told(&self, test: impl Fn(&RoomEvent) -> bool) -> bool {
        self.room_events.iter().any(test)
    }

    /// A line from this household's address.
    pub fn line_from(&self, household: u8) -> SimTransport {
        let line = self.network.connect(self.host, Link::wan());
        let address = Identity::Address(([192, 0, 2, household], 1).into());
        self.network.set_identity(line.node(), address);
        line
    }

    #[track_caller]
    pub fn enter_from(&mut self, household: u8, code: RoomCode) -> Result<usize, Reason> {
        let line = self.line_from(household);
        let node = line.node();
        let index = self.add(
            Session::join(line, named("P").with_room(code)).unwrap(),
            node,
        );
        self.answer(index)
    }

    pub fn start_opening(&mut self, config: SessionConfig, room: impl Into<NewRoom>) -> usize {
        let transport = self.network.connect(self.host, Link::wan());
        let node = transport.node();
        self.add(Session::open_room(transport, config, room).unwrap(), node)
    }

    /// Runs until a peer is in, or has been refused.
    #[track_caller]
    pub fn answer(&mut self, index: usize) -> Result<usize, Reason> {
        self.run_until(60.0, |table| {
            let peer = &table.peers[index];
            peer.session.local_member().is_some() || peer.ended().is_some()
        });
        self.peers[index].ended().map_or(Ok(index), Err)
    }

    #[track_caller]
    pub fn open(
        &mut self,
        config: SessionConfig,
        room: impl Into<NewRoom>,
    ) -> Result<usize, Reason> {
        let index = self.start_opening(config, room);
        self.answer(index)
    }

    #[track_caller]
    pub fn enter(&mut self, code: RoomCode, config: SessionConfig) -> Result<usize, Reason> {
        let index = self.join(config.with_room(code), Link::wan());
        self.answer(index)
    }

    /// A new room with this many players in it. The first is its leader.
    #[track_caller]
    pub fn gather(&mut self, room: impl Into<NewRoom>, players: usize) -> (RoomCode, Vec<usize>) {
        let mut group = vec![self.open(named("P0"), room).unwrap()];
        let code = self.peers[group[0]].session.room().unwrap();
        for seat in 1..players {
            group.push(self.enter(code, named(&format!("P{seat}"))).unwrap());
        }
        (code, group)
    }

    /// The same, two seconds into its match.
    #[track_caller]
    pub fn play(&mut self, room: impl Into<NewRoom>, players: usize) -> (RoomCode, Vec<usize>) {
        let (code, group) = self.gather(room, players);
        self.await_all(&group, State::Running, 10.0);
        self.run(2.0);
        (code, group)
    }

    #[track_caller]
    pub fn await_all(&mut self, group: &[usize], state: State, seconds: f64) -> f64 {
        self.run_until(seconds, |table| {
            group
                .iter()
                .all(|&it| table.peers[it].session.state() == state)
        })
    }

    /// Leaves, and returns the token that the game had stored.
    pub fn leave(&mut self, index: usize) -> SeatToken {
        self.peers[index].workload = Workload::Idle;
        self.peers[index].session.leave("");
        self.run_until(15.0, |table| table.peers[index].session.is_closed());
        self.peers[index].session.seat_token().unwrap()
    }

    /// Starts the game of one who has gone again, with the token that it had.
    #[track_caller]
    pub fn come_back(&mut self, old: usize) -> usize {
        let session = &self.peers[old].session;
        let (code, token) = (session.room().unwrap(), session.seat_token().unwrap());
        let index = self.join(
            named("again").with_seat_token(token).with_room(code),
            Link::wan(),
        );
        self.peers[index].given = self.peers[old].given;
        index
    }

    /// Ends the relay's process without a word, and without another write.
    pub fn kill(&mut self) {
        let worlds = self.dir.path().join("worlds");
        let files = fs::read_dir(&worlds)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let files = Vec::from_iter(files.map(|path| (fs::read(&path).unwrap(), path)));
        self.table.network.kill(self.table.host);
        self.table.rooms = None;
        fs::remove_dir_all(&worlds).unwrap();
        fs::create_dir(&worlds).unwrap();
        files
            .into_iter()
            .for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    }

    pub fn shut_down(&mut self) {
        self.rooms().close("maintenance");
        self.run_until(30.0, |table| table.rooms.as_ref().unwrap().is_closed());
        self.kill();
    }

    pub fn start_again(&mut self) {
        let listener = self.network.listen_again(self.host);
        let (relay, config) = (self.relay.clone(), self.config.clone());
        self.table.rooms = Some(Rooms::host(listener, relay, MatchConfig::new(2), config).unwrap());
    }

    /// The leader ends the match, and all of `group` end alike with every command run.
    #[track_caller]
    pub fn finish(&mut self, group: &[usize]) {
        group
            .iter()
            .for_each(|&it| self.peers[it].workload = Workload::Idle);
        self.run_until(60.0, |table| {
            let mut sessions = group.iter().map(|&it| &table.peers[it].session);
            sessions
                .all(|it| it.state() == State::Running && it.pending_commands().next().is_none())
        });
        self.run(1.5);
        let leader = group.iter().find(|&&it| self.peers[it].session.is_leader());
        let leader = &mut self.table.peers[*leader.expect("a leader")].session;
        leader.end_at(leader.tick()).unwrap();
        self.await_all(group, State::Ended(Reason::Finished), 30.0);
        self.assert_same_ticks(group.iter().copied());
        for &index in group {
            let (peer, first) = (&self.peers[index], &self.peers[group[0]]);
            assert_eq!((peer.tick(), &peer.world), (first.tick(), &first.world));
            assert_eq!(peer.session.verdict(), None);
            if let Some(player) = peer.session.local_player() {
                assert_eq!(peer.world.commands.get(&player).unwrap_or(&0), &peer.given);
            }
        }
    }
}

#[track_caller]
pub fn assert_refused(outcome: Result<usize, Reason>, text: &str) {
    let said = outcome.unwrap_err().to_string();
    assert!(said.contains(text), "{said}");
}
