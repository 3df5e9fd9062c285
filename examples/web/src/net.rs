//! All of the netcode: joining, predicting, recording, and playing the recording.

use std::error::Error;
use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use tickwire::report::Report;
use tickwire::{Event, GameId, PlayerId, Predictor, Role, Session, SessionConfig, State, checksum};
use web_time::Instant;

use crate::controls::Wishes;
use crate::world::World;

const REPLAY_SPEED: f64 = 4.0;

fn game() -> GameId {
    GameId::new("arena", "1")
}

/// A page has no files, so it records into memory.
#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<u8>>>);

impl Recording {
    fn bytes(&self) -> Vec<u8> {
        self.0.lock().expect("a page has one thread").clone()
    }
}

impl Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect("a page has one thread").write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Net {
    session: Session<World>,
    worlds: Predictor<World>,
    recording: Recording,
    has_given_replay: bool,
    report: Option<Report>,
    corrupt_at: Option<u64>,
}

impl Net {
    pub fn join(host: &str, name: &str, corrupt_at: Option<u64>) -> Result<Self, Box<dyn Error>> {
        let config = SessionConfig::new(game()).with_name(name);
        let mut session = Session::join(tickwire::dial(host)?, config)?;
        let recording = Recording::default();
        session.record(recording.clone())?;
        session.set_ready(true);
        Ok(Self {
            session,
            worlds: Predictor::default(),
            recording,
            has_given_replay: false,
            report: None,
            corrupt_at,
        })
    }

    pub fn frame(&mut self, wishes: Wishes) -> Result<(), tickwire::Error> {
        if wishes.leaves {
            self.session.leave("");
        }
        if wishes.watches_replay {
            self.session = Session::replay(Cursor::new(self.recording.bytes()), &game())?;
            self.session.set_replay_speed(REPLAY_SPEED)?;
            self.worlds = Predictor::default();
        }
        self.session.set_input(&wishes.pad)?;
        for order in &wishes.orders {
            // It is refused only outside the match.
            self.session.command(order).ok();
        }
        self.session.poll(Instant::now());
        self.worlds.drive(&mut self.session)?;
        let tick = self.worlds.confirmed().tick;
        if self.corrupt_at.take_if(|at| *at <= tick).is_some() {
            self.worlds.confirmed_mut().corrupt();
        }
        while let Some(event) = self.session.next_event() {
            match event {
                Event::Report(report) => self.report = Some(report),
                Event::BackInLobby | Event::GameSettingsChanged => self.session.set_ready(true),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn worlds(&self) -> &Predictor<World> {
        &self.worlds
    }

    pub fn player(&self) -> Option<PlayerId> {
        self.session.local_player()
    }

    pub fn take_report(&mut self) -> Option<Report> {
        self.report.take()
    }

    /// The recording, once it is complete.
    pub fn take_replay(&mut self) -> Option<Vec<u8>> {
        let is_complete = self.session.is_closed() && self.worlds.confirmed().tick > 0;
        let is_news = is_complete && !std::mem::replace(&mut self.has_given_replay, true);
        is_news.then(|| self.recording.bytes())
    }

    pub fn status(&self) -> String {
        let (world, is_replay) = (self.worlds.confirmed(), self.session.role() == Role::Replay);
        let tick = world.tick;
        match self.session.state() {
            State::Ended(reason) if tick == 0 => format!("Ended: {reason}"),
            State::Ended(reason) => {
                let sum = checksum::of(world).expect("a world is plain data");
                let what = if is_replay { "Replayed" } else { "Ended" };
                format!("{what}: {reason}, after {tick} ticks, on checksum {sum:016x}")
            }
            _ if is_replay => format!("Replay: tick {tick}"),
            state => format!(
                "{state:?}: tick {tick}, ping {} ms, {} ticks predicted",
                self.session.stats().ping.as_millis(),
                self.worlds.stats().depth
            ),
        }
    }
}
