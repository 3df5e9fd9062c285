//! Plays a replay file as the same steps that live play gave.

use std::io::{Read, Seek};
use std::ops::Range;

use sync_wrapper::SyncWrapper;

use super::error::ReplayError;
use super::reader::{Landmark, ReplayReader};
use super::record::Record;
use crate::checksum::Verdict;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::lockstep::{
    Agreed, Duty, Frame, MatchSettings, Member, Nanos, Notice, Notices, Runner, State, Unpacker,
    ticks_per_poll,
};
use crate::reason::Reason;
use crate::wire::Malformed;

/// Keeps a poll finite at any speed.
const MAX_RECORDS_PER_POLL: u32 = 4096;
/// A seek this little ahead runs the ticks between instead of looking for a snapshot.
const NEAR_SECONDS: u64 = 10;

pub(crate) trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// Whether the game has a state that the next frame follows from.
#[derive(Clone, Copy, PartialEq)]
enum PlaybackFooting {
    /// Not yet. A frame means that the match starts, and a snapshot is loaded.
    Beginning,
    /// No longer: the recording peer loaded a snapshot, which comes next.
    Jump,
    Ready,
}

pub(crate) struct Playback {
    reader: SyncWrapper<ReplayReader<Box<dyn Source>>>,
    pub(crate) runner: Runner,
    pub(crate) notices: Notices,
    pub(crate) members: Vec<Member>,
    pub(crate) agreed: Agreed,
    pub(crate) verdict: Option<Verdict>,
    /// Why playback stopped early, until the game is told.
    pub(crate) error: Option<ReplayError>,
    /// The game is still loading, and will say when it is done.
    pub(crate) deferred: bool,
    footing: PlaybackFooting,
    /// The match's first frame, which waits until the game has started and a tick is due.
    first_frame: Option<Vec<u8>>,
    /// How many records have been read since the last snapshot, it included, or since the beginning.
    records_since_snapshot: u64,
    has_started: bool,
    unpacker: Option<Unpacker>,
    ended: Option<Reason>,
    speed: f64,
    /// Ticks that the time so far has paid for.
    credit: f64,
    seek_to: Tick,
    ticks: Option<Range<Tick>>,
    records_left: u32,
    now: Option<Nanos>,
}

impl Playback {
    pub(crate) fn open(source: Box<dyn Source>, game: &GameId) -> Result<Self, ReplayError> {
        let reader = ReplayReader::open(source)?;
        let scheme = reader.check_game(game)?;
        let settings = MatchSettings::decode(&reader.header().settings);
        let mut runner = Runner::new(settings.map_err(|error| reader.damaged(error))?);
        runner.probe.set_scheme(scheme);
        Ok(Self {
            runner,
            reader: SyncWrapper::new(reader),
            notices: Notices::default(),
            members: Vec::new(),
            agreed: Agreed::default(),
            verdict: None,
            error: None,
            deferred: false,
            footing: PlaybackFooting::Beginning,
            first_frame: None,
            records_since_snapshot: 0,
            has_started: false,
            unpacker: None,
            ended: None,
            speed: 1.0,
            // Half a tick in hand keeps the boundary away from a poll at the tick rate.
            credit: 0.5,
            seek_to: Tick(0),
            ticks: None,
            records_left: 0,
            now: None,
        })
    }

    pub(crate) fn state(&self) -> State {
        match &self.ended {
            Some(reason) => State::Ended(reason.clone()),
            None if self.footing != PlaybackFooting::Ready || self.deferred => State::Loading,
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
        // Part of a tick is kept, or a game that sets a low speed in every frame would stand still.
        (self.speed, self.credit) = (speed, self.credit.min(1f64.next_down()));
    }

    pub(crate) fn ticks(&mut self) -> Result<Range<Tick>, ReplayError> {
        if let Some(ticks) = &self.ticks {
            return Ok(ticks.clone());
        }
        let (mut start, mut end) = (None, self.runner.settings.first_tick);
        self.reader.get_mut().survey(|landmark| {
            if let Landmark::Snapshot(tick) = landmark {
                end = tick;
            }
            start.get_or_insert(end);
            if let Landmark::Frame(frame) = landmark {
                end.0 = end
                    .0
                    .saturating_add(Frame::open(frame).is_ok_and(|it| it.advances()).into());
            }
        })?;
        Ok(self.ticks.insert(start.unwrap_or(end)..end).clone())
    }

    pub(crate) fn seek(&mut self, tick: Tick) -> Result<(), ReplayError> {
        let near = NEAR_SECONDS * u64::from(self.runner.settings.tick_rate());
        let here = self.runner.state.tick;
        let can_run_there =
            self.footing == PlaybackFooting::Ready && self.ended.is_none() && tick >= here;
        if !can_run_there || tick.0 - here.0 > near {
            let snapshot = self.reader.get_mut().seek_snapshot(tick)?;
            if can_run_there && snapshot.is_none_or(|snapshot| snapshot < here) {
                // The present state is nearer than any snapshot, so the reader comes back to it.
                for _ in 0..self.records_since_snapshot {
                    self.reader.get_mut().next_record()?;
                }
            } else {
                self.forget_state();
            }
        }
        (self.seek_to, self.credit) = (tick, 0.5);
        Ok(())
    }

    fn forget_state(&mut self) {
        self.runner.abandon();
        self.runner.ledger.clear();
        (self.footing, self.first_frame, self.unpacker) = (PlaybackFooting::Beginning, None, None);
        (self.records_since_snapshot, self.ended) = (0, None);
        self.agreed = Agreed::default();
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
        let ticks = elapsed as f64 / self.runner.period() as f64;
        // What a hitch or a slow game leaves unplayed is forgiven, as in live play.
        let most = (self.speed * ticks_per_poll(self.runner.period()) as f64).max(2.0);
        self.credit = match self.speed {
            f64::INFINITY => f64::INFINITY,
            speed => (self.credit + ticks * speed).min(most),
        };
        self.records_left = MAX_RECORDS_PER_POLL;
        if let Some(Err(error)) = self.unpacker.as_mut().map(Unpacker::work) {
            let error = self.reader.get_mut().damaged(error);
            self.fail(error);
        }
    }

    fn fail(&mut self, error: ReplayError) {
        self.unpacker = None;
        self.stop(Reason::Lost(error.to_string()));
        self.error = Some(error);
    }

    pub(crate) fn next_duty(&mut self) -> Option<Duty> {
        while self.runner.collect(&mut self.notices).is_some() {}
        while self.ended.is_none() && !self.runner.is_owed_answers() {
            self.compare();
            if let Some(duty) = self.runner.next_duty() {
                return Some(duty);
            }
            if let Some(unpacker) = self.unpacker.take_if(|unpacker| unpacker.is_done()) {
                self.runner.load(unpacker.state, unpacker.game);
                self.take_footing();
                continue;
            }
            let is_due = self.footing != PlaybackFooting::Ready
                || self.credit >= 1.0
                || self.runner.state.tick < self.seek_to;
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

    fn take_footing(&mut self) {
        self.footing = PlaybackFooting::Ready;
        self.members = Member::all_in(&self.runner.state);
        if !std::mem::replace(&mut self.has_started, true) {
            self.notices.push(Notice::Started);
        }
    }

    fn read(&mut self) -> Result<(), ReplayError> {
        let first_frame = self.first_frame.take();
        let record = match &first_frame {
            Some(frame) => Some(Record::Frame(frame)),
            None => {
                let record = self.reader.get_mut().next_record()?;
                if matches!(record, Some(Record::Snapshot { .. })) {
                    self.records_since_snapshot = 0;
                }
                self.records_since_snapshot += 1;
                record
            }
        };
        let outcome = match record {
            // An empty frame marks a jump.
            Some(Record::Frame([])) => {
                self.footing = PlaybackFooting::Jump;
                Ok(())
            }
            Some(Record::Frame(frame)) => match self.footing {
                PlaybackFooting::Ready => self
                    .runner
                    .run(frame, &mut self.notices)
                    .map(|()| self.ran()),
                PlaybackFooting::Jump => Err(Malformed::Invalid("frame in place of a snapshot")),
                PlaybackFooting::Beginning => {
                    self.first_frame = Some(frame.to_vec());
                    self.runner.start();
                    self.take_footing();
                    Ok(())
                }
            },
            Some(Record::Snapshot { .. }) if self.footing == PlaybackFooting::Ready => Ok(()),
            Some(Record::Snapshot { bytes, .. }) => self.unpack(bytes),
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
        outcome.map_err(|error| self.reader.get_mut().damaged(error))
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
