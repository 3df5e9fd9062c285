//! Plays a replay file as the same steps that live play gave.

use std::io::{Read, Seek};

use super::error::ReplayError;
use super::reader::Reader;
use super::record::Record;
use crate::checksum::Verdict;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::lockstep::{
    Agreed, Duty, MatchSettings, Member, Nanos, Notice, Notices, Runner, State, Unpacker,
};
use crate::reason::Reason;
use crate::wire::Malformed;

/// Keeps a poll finite at any speed.
const MAX_RECORDS_PER_POLL: u32 = 4096;
/// A seek this little ahead runs the ticks between instead of looking for a snapshot.
const NEAR_SECONDS: u64 = 10;

pub(crate) trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

pub(crate) struct Playback {
    reader: Reader<Box<dyn Source>>,
    pub(crate) runner: Runner,
    pub(crate) notices: Notices,
    pub(crate) members: Vec<Member>,
    pub(crate) agreed: Agreed,
    pub(crate) verdict: Option<Verdict>,
    /// Why playback stopped early, until the game is told.
    pub(crate) error: Option<ReplayError>,
    /// The game is still loading, and will say when it is done.
    pub(crate) deferred: bool,
    /// Whether the game has a state that the next frame follows from.
    has_state: bool,
    unpacker: Option<Unpacker>,
    ended: Option<Reason>,
    speed: f64,
    /// Ticks that the time so far has paid for.
    credit: f64,
    seek_to: Tick,
    records_left: u32,
    now: Option<Nanos>,
}

impl Playback {
    pub(crate) fn open(source: Box<dyn Source>, game: &GameId) -> Result<Self, ReplayError> {
        let reader = Reader::open(source)?;
        reader.check_game(game)?;
        let settings = MatchSettings::decode(&reader.header().settings);
        Ok(Self {
            runner: Runner::new(settings.map_err(|error| reader.damaged(error))?),
            reader,
            notices: Notices::default(),
            members: Vec::new(),
            agreed: Agreed::default(),
            verdict: None,
            error: None,
            deferred: false,
            has_state: false,
            unpacker: None,
            ended: None,
            speed: 1.0,
            // Half a tick in hand keeps the boundary away from a poll at the tick rate.
            credit: 0.5,
            seek_to: Tick(0),
            records_left: 0,
            now: None,
        })
    }

    pub(crate) fn state(&self) -> State {
        match &self.ended {
            Some(reason) => State::Ended(reason.clone()),
            None if !self.has_state || self.deferred => State::Loading,
            None if self.runner.state.tick < self.seek_to => State::CatchingUp,
            None if self.speed == 0.0 => State::Paused,
            None => State::Running,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    pub(crate) fn fraction(&self) -> f32 {
        self.credit.clamp(0.0, 1.0) as f32
    }

    pub(crate) fn set_speed(&mut self, speed: f64) {
        (self.speed, self.credit) = (speed, self.credit.min(0.5));
    }

    pub(crate) fn seek(&mut self, tick: Tick) -> Result<(), ReplayError> {
        let near = NEAR_SECONDS * u64::from(self.runner.settings.tick_rate());
        let ahead = tick.0.checked_sub(self.runner.state.tick.0);
        if !self.has_state || self.ended.is_some() || ahead.is_none_or(|ahead| ahead > near) {
            self.reader.seek_snapshot(tick)?;
            self.runner.abandon();
            self.runner.ledger.clear();
            (self.has_state, self.unpacker, self.ended) = (false, None, None);
            self.agreed = Agreed::default();
        }
        (self.seek_to, self.credit) = (tick, 0.5);
        Ok(())
    }

    pub(crate) fn stop(&mut self, reason: Reason) {
        if self.ended.is_none() {
            self.runner.abandon();
            self.notices.push(Notice::Ended(reason.clone()));
            self.ended = Some(reason);
        }
    }

    pub(crate) fn poll(&mut self, now: Nanos) {
        let elapsed = self.now.replace(now).map_or(0, |last| now - last);
        let ticks = elapsed as f64 / self.runner.settings.period() as f64;
        // What a hitch or a slow game leaves unplayed is forgiven, as in live play.
        let most = (self.speed * f64::from(self.runner.settings.max_ticks_per_poll())).max(2.0);
        self.credit = match self.speed {
            f64::INFINITY => f64::INFINITY,
            speed => (self.credit + ticks * speed).min(most),
        };
        self.records_left = MAX_RECORDS_PER_POLL;
        if let Some(Err(error)) = self.unpacker.as_mut().map(Unpacker::work) {
            self.fail(self.reader.damaged(error));
        }
    }

    fn fail(&mut self, error: ReplayError) {
        self.unpacker = None;
        self.stop(Reason::Lost(error.to_string()));
        self.error = Some(error);
    }

    pub(crate) fn next_duty(&mut self) -> Option<Duty> {
        self.runner.collect(&mut self.notices);
        while self.ended.is_none() {
            self.compare();
            if let Some(duty) = self.runner.next_duty() {
                return Some(duty);
            }
            if let Some(unpacker) = self.unpacker.take_if(|unpacker| unpacker.is_done()) {
                self.runner.load(unpacker.state, unpacker.game);
                self.has_state = true;
                self.members = Member::all_in(&self.runner.state);
                continue;
            }
            let is_due =
                !self.has_state || self.credit >= 1.0 || self.runner.state.tick < self.seek_to;
            if !is_due || self.deferred || self.unpacker.is_some() || self.records_left == 0 {
                break;
            }
            self.records_left -= 1;
            if let Err(error) = self.read() {
                self.fail(error);
            }
        }
        None
    }

    fn read(&mut self) -> Result<(), ReplayError> {
        let outcome = match self.reader.next_record()? {
            // An empty frame marks a jump: the recording peer loaded the snapshot that follows.
            Some(Record::Frame([])) => {
                self.has_state = false;
                Ok(())
            }
            Some(Record::Frame(frame)) => {
                if !std::mem::replace(&mut self.has_state, true) {
                    self.runner.start();
                    self.notices.push(Notice::Started);
                }
                self.runner
                    .run(frame, &mut self.notices)
                    .map(|()| self.ran())
            }
            Some(Record::Snapshot { bytes, .. }) if !self.has_state => self.unpack(bytes),
            Some(Record::Snapshot { .. }) => Ok(()),
            Some(Record::Checksum { tick, sum }) => {
                self.runner.ledger.expect(tick, sum);
                Ok(())
            }
            Some(Record::End(reason)) => {
                self.stop(reason);
                Ok(())
            }
            None => {
                self.stop(Reason::Finished);
                Ok(())
            }
        };
        outcome.map_err(|error| self.reader.damaged(error))
    }

    fn unpack(&mut self, bytes: bytes::Bytes) -> Result<(), Malformed> {
        self.unpacker
            .insert(Unpacker::new(bytes, &self.runner.settings)?)
            .work()
    }

    fn ran(&mut self) {
        if self.runner.effects.advanced && self.runner.state.tick > self.seek_to {
            self.credit -= 1.0;
        }
        if !self.runner.effects.roster.is_empty() {
            self.members = Member::all_in(&self.runner.state);
        }
    }

    fn compare(&mut self) {
        while let Some((tick, agrees)) = self.runner.ledger.compare() {
            if agrees {
                self.agreed.add(tick);
            } else if self.verdict.is_none() {
                let verdict = Verdict::own(tick, self.agreed.last());
                self.notices.push(Notice::Desync(verdict.clone()));
                self.verdict = Some(verdict);
            }
        }
    }
}
