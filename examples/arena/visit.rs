//! One visit to a match, with or without a window: its files, its bot, and when it is over.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tickwire::{
    Event, Member, MemberId, Predictor, Reason, Role, SavedMatch, State, Step, Tick, Verdict,
};

use crate::bot::Bot;
use crate::cli::{Mode, Options};
use crate::dial::{self, steam::Lobby};
use crate::glide::Glide;
use crate::meter::Meter;
use crate::net::{self, Net};
use crate::outcome::{Outcome, say};
use crate::recording::Recording;
use crate::world::{Order, Pad};
use crate::{news, save, seat};

/// How long a peer that leaves early waits to hear whether its last checksum agreed.
const VERDICT_PATIENCE: Duration = Duration::from_secs(3);
/// How long it waits for the report on a desync.
const REPORT_PATIENCE: Duration = Duration::from_secs(15);
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Visit {
    pub net: Net,
    /// Where a host listens.
    pub addr: Option<String>,
    /// The first one.
    pub verdict: Option<Verdict>,
    /// Where the latest match is recorded.
    pub recording: Option<PathBuf>,
    /// Why it ended early.
    closed: Option<String>,
    /// The player chose to go, which is no early end.
    has_quit: bool,
    lobby: Option<Lobby>,
    has_named_lobby: bool,
    has_named_room: bool,
    bot: Option<Bot>,
    seat_file: Option<PathBuf>,
    /// Those who had seats in the save that this host continues.
    saved_members: Vec<MemberId>,
    /// Whether this peer has saved the match.
    has_saved: bool,
    options: Options,
    /// The number of this match, from 1, and of the last that a host plays by itself.
    match_number: u32,
    last_match_number: u32,
    /// The host has called the next match, which has not started yet.
    is_rematch_called: bool,
    awaits_report: bool,
    /// When this peer reached the tick at which it leaves, and the world then.
    arrival: Option<(Instant, Outcome)>,
    ping: Duration,
}

impl Visit {
    pub fn begin(mode: &Mode, options: &Options) -> Result<Self, Box<dyn Error>> {
        let has_seat = matches!(
            mode,
            Mode::Host(_)
                | Mode::Join {
                    spectate: false,
                    ..
                }
        );
        let seat_file = options.seat_file.clone().filter(|_| has_seat);
        let token = seat_file.as_deref().map_or(Ok(None), seat::load)?;
        options.save.as_deref().map_or(Ok(()), save::check)?;
        let (mut addr, mut saved_members, mut rematches) = (None, Vec::new(), 0);
        let (mut session, lobby) = match mode {
            Mode::Host(hosting) => {
                let saved = hosting.saved.as_deref().map(save::load).transpose()?;
                if let Some((saved, ticks)) = saved.as_ref().zip(options.ticks)
                    && saved.tick().get() >= ticks
                {
                    let tick = saved.tick();
                    return Err(format!(
                        "the save is at tick {tick}; give more than --ticks {ticks}"
                    )
                    .into());
                }
                saved_members.extend(saved.iter().flat_map(SavedMatch::members).map(|it| it.id()));
                rematches = hosting.rematches;
                let line = dial::listen(&hosting.addr, options)?;
                let scheme = if dial::is_url(&hosting.addr) {
                    "ws://"
                } else {
                    ""
                };
                addr = (line.transport.local_addr()).map(|it| format!("{scheme}{it}"));
                (
                    net::host(line.transport, hosting, saved, token, options)?,
                    line.lobby,
                )
            }
            Mode::Join {
                addr,
                spectate,
                room,
            } => {
                let line = dial::connect(addr, options)?;
                (
                    net::join(line.transport, (*spectate, room), token, options)?,
                    line.lobby,
                )
            }
            Mode::Replay { file } => (net::replay(file)?, None),
        };
        if let Some(path) = &options.record {
            let explain = |error| format!("can't record to {path:?}: {error}");
            match mode {
                // Reading it all first makes it harmless to name the same file twice.
                Mode::Replay { file } => {
                    let bytes = fs::read(file)?;
                    let copied = Recording::open(path).and_then(|mut copy| copy.write_all(&bytes));
                    copied.map_err(explain)?;
                }
                _ => session.record(Recording::open(path).map_err(explain)?)?,
            }
        }
        if let Some(addr) = &addr {
            say(format_args!("listening on {addr}"));
        }
        if let Some(colour) = options.colour.filter(|_| has_seat) {
            session.set_member_data(colour.to_data())?;
        }
        session.set_ready(options.bot);
        Ok(Self {
            awaits_report: options.report_dir.is_some() && session.role() == Role::Player,
            net: Net {
                session,
                worlds: Predictor::default(),
                is_predicting: options.predict.unwrap_or(false),
                glide: Glide::default(),
                meter: Meter::default(),
                confirmed_meter: Meter::default(),
                corrupt_at: options.corrupt_at,
                stop_at: None,
                last_match: None,
            },
            addr,
            verdict: None,
            recording: options.record.clone(),
            closed: None,
            has_quit: false,
            lobby,
            has_named_lobby: false,
            has_named_room: false,
            bot: options.bot.then(|| Bot::new(options.workload)),
            seat_file,
            saved_members,
            has_saved: false,
            options: options.clone(),
            match_number: 1,
            last_match_number: rematches.saturating_add(1),
            is_rematch_called: false,
            arrival: None,
            ping: Duration::ZERO,
        })
    }

    /// Plays one frame, and returns its news, which it has also printed.
    pub fn frame(&mut self, now: Instant, mut pad: Pad, mut orders: Vec<Order>) -> Vec<String> {
        if let Some(bot) = &mut self.bot {
            pad = bot.play(self.net.worlds.world(), &mut orders);
        }
        let leaves_at = self.leaves_at();
        // The dumps for a report are taken on a later tick, so a peer that wants one plays on.
        let plays_on = self.arrival.is_some() && self.verdict.is_some() && self.awaits_report;
        self.net.stop_at = leaves_at.filter(|_| !plays_on);
        if let Err(error) = self.net.frame(now, pad, &orders) {
            self.closed = Some(error.to_string());
        }
        if let Some(tick) = leaves_at.filter(|&tick| self.net.world().tick >= tick)
            && self.arrival.is_none()
        {
            self.arrive(tick, now);
        }
        if self.net.session.state() == State::Running {
            self.ping = self.net.session.stats().ping;
        }
        if let Some(sample) = self.net.meter.take_sample(now)
            && self.options.samples
        {
            let json = serde_json::to_string(&sample).expect("a sample is plain data");
            say(format_args!("sample {json}"));
        }
        let news = self.read_news();
        self.call_rematch_when_due();
        news
    }

    fn call_rematch_when_due(&mut self) {
        let is_due = self.match_number < self.last_match_number
            && self
                .options
                .ticks
                .is_some_and(|it| self.net.world().tick >= it);
        if is_due && !self.is_rematch_called {
            self.is_rematch_called = self.net.session.rematch().is_ok();
        }
    }

    fn begin_next_match(&mut self) -> Result<(), Box<dyn Error>> {
        self.match_number += 1;
        self.saved_members.clear();
        let session = &mut self.net.session;
        session.set_ready(self.options.bot);
        let is_last = session.role() == Role::Host && self.match_number >= self.last_match_number;
        if let Some(ticks) = self.options.ticks.filter(|_| is_last) {
            session.end_at(Tick::new(ticks))?;
        }
        if let Some(first) = &self.options.record {
            let path = numbered(first, self.match_number);
            let file = Recording::open(&path);
            session.record(file.map_err(|error| format!("can't record to {path:?}: {error}"))?)?;
            self.recording = Some(path);
        }
        Ok(())
    }

    /// Returns a line of news, or why it failed.
    pub fn save(&mut self) -> Result<String, String> {
        let path = self.options.save.as_deref();
        let path = path.unwrap_or(Path::new(save::DEFAULT_FILE));
        let line = save::store(path, &self.net.session, self.net.world())?;
        self.has_saved = true;
        Ok(line)
    }

    /// In the lobby of a saved match: a seat whose player has not come, and someone who had none.
    pub fn heir(&self) -> Option<(&Member, &Member)> {
        let players = || {
            self.net
                .session
                .members()
                .iter()
                .filter(|it| it.player().is_some())
        };
        let absent = players().find(|it| it.peer().is_none())?;
        let is_new = |it: &&Member| it.peer().is_some() && !self.saved_members.contains(&it.id());
        Some((absent, players().find(is_new)?))
    }

    pub fn give_seat_to_heir(&mut self) -> Result<(), tickwire::Error> {
        let found = self
            .heir()
            .and_then(|(absent, heir)| Some((absent.player()?, heir.clone())));
        let (seat, heir) = found.ok_or(tickwire::Error::NoSuchMember)?;
        self.net.session.give_seat(seat, &heir)?;
        self.saved_members.push(heir.id());
        Ok(())
    }

    /// The tick at which this peer leaves, unless the match ends by then anyway.
    fn leaves_at(&self) -> Option<u64> {
        let is_replay = self.net.session.role() == Role::Replay;
        let end = net::plan(&self.net.session).end.filter(|_| !is_replay);
        self.options
            .ticks
            .filter(|&tick| end.is_none_or(|end| tick < end))
    }

    fn arrive(&mut self, tick: u64, now: Instant) {
        let reached = self.net.world().tick;
        self.arrival = Some((now, Outcome::of(self.net.world())));
        if reached > tick {
            self.closed = Some(format!(
                "the match was at tick {reached}, past --ticks {tick}"
            ));
        } else if self.last_check(tick) == Some(tick)
            && let Some(step @ Step::Inspect(_)) = self.net.session.next_step()
        {
            self.net.worlds.apply(step, |_| {}).ok();
        }
    }

    /// The last tick up to this one at which checksums are compared.
    fn last_check(&self, tick: u64) -> Option<u64> {
        let interval = self.net.session.settings()?.checksum_interval();
        Some(tick - tick.checked_rem(interval.into())?).filter(|&tick| tick > 0)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        let session = &self.net.session;
        if self.closed.is_some() || matches!(session.state(), State::Ended(_)) {
            return true;
        }
        let Some((since, outcome)) = &self.arrival else {
            return false;
        };
        if self.verdict.is_some() {
            return !self.awaits_report || now - *since > REPORT_PATIENCE;
        }
        let agreed = session.stats().last_agreed.map(|tick| tick.get());
        session.role() == Role::Replay
            || agreed >= self.last_check(outcome.tick)
            || now - *since > VERDICT_PATIENCE
    }

    fn read_news(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(number) = self.lobby.as_ref().and_then(Lobby::number)
            && !std::mem::replace(&mut self.has_named_lobby, true)
        {
            lines.push(format!("in Steam lobby {number}"));
        }
        let session = &self.net.session;
        if let Some(code) = session.room().filter(|_| session.local_member().is_some())
            && !std::mem::replace(&mut self.has_named_room, true)
        {
            lines.push(format!("room {code}"));
        }
        if let Some(Outcome { tick, checksum, .. }) = self.net.last_match.take() {
            self.is_rematch_called = false;
            lines.push(format!(
                "the last match ended after {tick} ticks, on checksum {checksum}"
            ));
        }
        let mut has_started = false;
        while let Some(event) = self.net.session.next_event() {
            self.heed(&event);
            lines.extend(news::describe(&event, &self.net.session));
            if let Event::HostChanged { .. } = event {
                self.addr = self
                    .net
                    .session
                    .messages()
                    .lan_addr()
                    .map(|it| it.to_string());
                lines.extend(self.addr.iter().map(|addr| format!("listening on {addr}")));
            }
            has_started |= matches!(event, Event::Started);
        }
        lines.iter().for_each(say);
        // The window has a list of its own.
        if has_started {
            news::roster(&self.net.session).for_each(say);
        }
        lines
    }

    fn heed(&mut self, event: &Event) {
        match event {
            Event::Admitted => {
                if let (Some(path), Some(token)) = (&self.seat_file, self.net.session.seat_token())
                    && let Err(error) = seat::store(path, token)
                {
                    self.closed = Some(format!("can't write the seat file {path:?}: {error}"));
                }
            }
            Event::GameSettingsChanged if self.options.bot => self.net.session.set_ready(true),
            Event::BackInLobby => {
                if let Err(error) = self.begin_next_match() {
                    self.closed = Some(error.to_string());
                }
            }
            Event::Desync(verdict) if self.verdict.is_none() => {
                self.verdict = Some(verdict.clone())
            }
            Event::ReportSaved(_) | Event::ReportNotSaved(_) => self.awaits_report = false,
            Event::ReplayFailed(error) => self.closed = Some(error.to_string()),
            Event::Ended(reason) => {
                let was_heard =
                    self.net.session.local_player().is_some() || *reason != Reason::Left;
                if let Some(path) = self.seat_file.as_ref().filter(|_| was_heard) {
                    let saves = self.options.save.is_some() && self.net.world().tick > 0;
                    let room_may_last = self.has_named_room && *reason != Reason::Finished;
                    seat::release(
                        path,
                        reason,
                        saves
                            || self.has_saved
                            || room_may_last
                            || net::plan(&self.net.session).is_saved,
                    );
                }
                // A replay that plays to its end is complete, however the match ended.
                let is_complete = *reason == Reason::Finished
                    || self.net.session.role() == Role::Replay
                    || self.arrival.is_some()
                    || self.has_quit
                    || self
                        .options
                        .ticks
                        .is_some_and(|tick| tick == self.net.world().tick);
                if !is_complete {
                    self.closed.get_or_insert_with(|| reason.to_string());
                }
            }
            _ => {}
        }
    }

    pub fn quit(&mut self) -> Outcome {
        self.has_quit = true;
        self.end()
    }

    pub fn interrupt(&mut self) -> Outcome {
        self.closed = Some("interrupted".into());
        self.end()
    }

    /// Leaves if need be, and waits until the others know and the files are written.
    pub fn end(&mut self) -> Outcome {
        if self.options.save.is_some() && self.net.is_in_match() {
            match self.save() {
                Ok(line) => say(line),
                Err(why) if self.closed.is_some() => say(why),
                Err(why) => self.closed = Some(why),
            }
        }
        let stats = self.net.session.stats();
        let player = self.net.session.local_player();
        // Without a successor, or for a guest, leaving is all there is to do.
        self.net.session.hand_over_and_leave().ok();
        if !self.net.session.wait_closed(CLOSE_PATIENCE) {
            say("gave up waiting for the session to close");
        }
        self.read_news();
        let last = self.arrival.take().map(|(_, outcome)| outcome);
        Outcome {
            player,
            smooth: self.net.meter.smooth(),
            input_delay_ms: self.net.confirmed_meter.input_delay_ms(),
            felt_delay_ms: self.net.meter.input_delay_ms(),
            longest_gap_ms: self.net.confirmed_meter.longest_gap_ms(),
            desync: self.verdict.as_ref().map(Into::into),
            closed: self.closed.clone(),
            ping: self.ping,
            bytes_sent: stats.bytes_sent,
            bytes_received: stats.bytes_received,
            ..last.unwrap_or_else(|| Outcome::of(self.net.world()))
        }
    }
}

/// `duel.twreplay` becomes `duel.2.twreplay`.
fn numbered(path: &Path, number: u32) -> PathBuf {
    let numbered = path.with_extension(number.to_string());
    numbered.with_added_extension(path.extension().unwrap_or_default())
}
