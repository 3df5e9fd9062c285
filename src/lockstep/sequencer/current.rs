//! The match that is being hosted: its course, its frames, its checks and its snapshots, and what each
//! step in a member's life means for them.

use bytes::Bytes;

use super::chair::Chair;
use super::course::{Course, MatchPhase};
use super::governor::{Computer, Governor};
use super::judge::Judge;
use super::life::{Cue, Standing, Terms};
use super::link::MemberLink;
use super::links::Links;
use super::members::{Change, Members};
use super::mooring::Mooring;
use super::sealer::{FrameKind, Sealer};
use super::supply::Supply;
use super::tempo::Tempo;
use super::timers::{Timer, Timers};
use crate::ids::{MemberId, PeerId, PlayerId};
use crate::lockstep::charter::Ban;
use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND, nanos};
use crate::lockstep::config::MatchConfig;
use crate::lockstep::control::Control;
use crate::lockstep::downstream::{Agreed, Downstream, Origin};
use crate::lockstep::hello::{Bookmark, Holding};
use crate::lockstep::keeping::{Anchor, LastCommands};
use crate::lockstep::limits::{MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES};
use crate::lockstep::log::Log;
use crate::lockstep::member::SeatIndex;
use crate::lockstep::outbox::Cargo;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Packer;
use crate::lockstep::speed::Speed;
use crate::lockstep::state::MatchState;
use crate::lockstep::succession::Tail;
use crate::lockstep::untold::Untold;
use crate::lockstep::upstream::Upstream;
use crate::reason::Reason;
use crate::wire::Malformed;

/// A late joiner's deadline, in loading time-outs: nobody waits for it, and it has more to do.
const LATE_FACTOR: i64 = 5;
/// How long the end waits for the last checksums, and a close for the last drafts.
const FINISH_WAIT: Nanos = 5 * SECOND;
const CLOSE_WAIT: Nanos = SECOND;
/// A Strict match that stands still for this long says whom it waits for.
const BLAME_AFTER: Nanos = 100 * MILLISECOND;

#[derive(Debug)]
pub(super) struct CurrentMatch {
    settings: MatchSettings,
    loading_timeout: Option<Nanos>,
    began_from_save: bool,
    /// Another host may have taken over, so nothing is sealed.
    is_stalled: bool,
    course: Course,
    sealer: Sealer,
    governor: Governor,
    tempo: Tempo,
    supply: Supply,
    judge: Judge,
}

impl CurrentMatch {
    /// Opens a lobby, and keeps a saved roster's seats among the `members`.
    pub(super) fn new(
        config: &MatchConfig,
        settings: MatchSettings,
        first_frame: u64,
        (members, bans): (&mut Members, &[Ban]),
    ) -> Self {
        let mut state = match config.charter() {
            Some((_, charter)) => charter.state.continued(&settings),
            None => MatchState::new(&settings),
        };
        state.frame = first_frame;
        let mut sealer = Sealer::new(&settings, &state, config);
        if let Some((_, charter)) = config.charter() {
            let mut owners = charter.owners();
            let banned = owners.seated().filter_map(|(seat, owner)| {
                let ban = bans.iter().find(|ban| ban.member() == owner.occupant.id)?;
                let (player, leave) = (
                    PlayerId(seat as u16),
                    Some(Reason::Banned(ban.text().into())),
                );
                Some(Untold {
                    player,
                    leave,
                    owner: None,
                })
            });
            let banned: Vec<_> = banned.collect();
            banned.iter().for_each(|it| it.apply(&mut owners));
            members.reserve(&owners);
            for Untold { player, leave, .. } in charter.untold.iter().chain(&banned) {
                if let (Some(reason), Some(chair)) = (leave, sealer.chair_mut(player.index())) {
                    chair.vacate(state.players[player.index()].occupant.id, reason.clone());
                }
            }
        }
        let saved = config.saved_game.as_ref();
        let packer = saved.map(|saved| Packer::new(&state, saved.bytes.clone()));
        let mut mooring = config.keeps_world.map(|it| Mooring::new(&settings, it));
        if let Some(mooring) = mooring.as_mut().filter(|_| saved.is_none()) {
            mooring.set(Some(Anchor {
                frame: first_frame,
                snapshot: None,
            }));
        }
        Self {
            loading_timeout: config.loading_timeout.map(nanos),
            began_from_save: saved.is_some(),
            is_stalled: false,
            course: Course::new(config.start_rule),
            sealer,
            governor: Governor::new(config.speed_rule, settings.period(), settings.max_players),
            tempo: Tempo::new(settings.period()),
            supply: Supply::new(&settings, packer, mooring),
            judge: Judge::new(&settings, first_frame, config.repairs),
            settings,
        }
    }

    /// Goes on from another host's `frames`, which have led to `state`.
    pub(super) fn inherit(
        &mut self,
        (frames, state): (Log, &MatchState),
        agreed: Agreed,
        began_from_save: bool,
    ) {
        self.course.enter(MatchPhase::Running);
        self.began_from_save = began_from_save;
        self.sealer.inherit(frames, state);
        (self.sealer).set_period(state.speed.stretch(self.settings.period()));
        self.governor.inherit(state.speed);
        self.tempo = Tempo::new(self.sealer.period());
        self.judge.inherit(agreed, state.tick);
    }

    /// Whether the relay keeps this match's world, and its players' seats.
    pub(super) fn lasts(&self) -> bool {
        self.supply.is_moored()
    }

    pub(super) fn anchor(&self) -> Option<&Anchor> {
        self.supply.anchor()
    }

    pub(super) fn take_last_commands(&mut self, last: &LastCommands) {
        let chair = self.sealer.chair_mut(last.player.index());
        chair.into_iter().for_each(|it| it.take_last_commands(last));
    }

    pub(super) fn set_anchor(&mut self, anchor: Option<Anchor>) {
        if let Some(mooring) = self.supply.mooring_mut() {
            mooring.set(anchor);
        }
    }

    /// In a room that lasts, time passes only while someone plays, and until a leaver's last commands have run.
    pub(super) fn rest_if_empty(&mut self, members: &Members) {
        let has_work = self.supply.has_request()
            || (self.sealer.has_leaves_to_tell() && !self.sealer.is_paused());
        self.is_stalled = self.course.phase() == MatchPhase::Running
            && !has_work
            && members.player_who(Standing::is_live).is_none();
    }

    /// The size of its frames and snapshots.
    pub(super) fn held_bytes(&self) -> usize {
        self.sealer.sealed().bytes_from(0) + self.supply.held_bytes()
    }

    pub(super) fn began_from_save(&self) -> bool {
        self.began_from_save
    }

    /// Whether the match starts from a saved game that only this host is sure to have.
    pub(super) fn has_only_world(&self) -> bool {
        self.began_from_save && !self.course.seals_frames()
    }

    /// A host that closes the match does so even while it is stalled.
    pub(super) fn is_stalled(&self) -> bool {
        self.is_stalled && (self.course.finishes() || !self.course.ends_by(self.sealer.tick()))
    }

    pub(super) fn set_stalled(&mut self, is_stalled: bool) {
        self.is_stalled = is_stalled;
    }

    /// Whether a member's last frames before `end`, which it had from another host, are the match's.
    pub(super) fn has_tail(&self, tail: Tail, end: u64) -> bool {
        let frames = end.saturating_sub(tail.len)..end;
        let own = Tail::of(frames.filter_map(|number| self.sealer.sealed().get(number)));
        // Only a draft can make them differ, short of a lie.
        own == tail || (own.len < tail.len && !self.settings.is_strict())
    }

    pub(super) fn settings(&self) -> &MatchSettings {
        &self.settings
    }

    /// Returns whether they changed.
    pub(super) fn set_game_settings(&mut self, bytes: Vec<u8>) -> bool {
        std::mem::replace(&mut self.settings.game, bytes) != self.settings.game
    }

    pub(super) fn course(&self) -> &Course {
        &self.course
    }

    pub(super) fn course_mut(&mut self) -> &mut Course {
        &mut self.course
    }

    pub(super) fn sealer(&self) -> &Sealer {
        &self.sealer
    }

    pub(super) fn speed(&self) -> Speed {
        self.governor.speed()
    }

    pub(super) fn set_speed(&mut self, speed: Speed) {
        self.governor.want(speed);
    }

    pub(super) fn lead_time(&self) -> Nanos {
        self.tempo.lead_time(&self.settings)
    }

    pub(super) fn begin_poll(&mut self, now: Nanos) {
        self.sealer.begin_poll(now);
    }

    /// Moves a member's life on, and has every part follow.
    pub(super) fn apply(
        &mut self,
        seat: SeatIndex,
        cue: Cue,
        members: &mut Members,
        timers: &mut Timers,
    ) -> Option<Change> {
        let terms = Terms {
            in_lobby: self.course.is_in_lobby(),
            has_grace: !self.settings.grace.is_zero(),
            keeps_seat: self.lasts() && self.sealer.chair(seat).is_some_and(|it| !it.is_unused()),
        };
        let change = members.apply(seat, cue, terms)?;
        self.judge.follow(&change);
        self.supply.follow(&change);
        self.time(&change, timers);
        match &change.after {
            Standing::Held { reason, .. } if change.before.is_connected() => {
                let is_alone = members.player_who(Standing::is_running).is_none();
                if !(is_alone && self.sealer.strand(seat, reason)) {
                    self.interrupt(seat, reason.clone());
                }
            }
            Standing::Reserved { .. } => match change.lost.clone() {
                Some(Reason::Left) => self.excuse(seat),
                Some(reason) => self.interrupt(seat, reason),
                None => {}
            },
            Standing::Live(_) => self
                .sealer
                .chair_mut(seat)
                .into_iter()
                .for_each(Chair::arrive),
            Standing::Gone(reason) => {
                let has_successor = *reason == Reason::SeatGiven || members.restore(seat);
                self.vacate(seat, change.member, reason, has_successor);
            }
            _ => {}
        }
        Some(change)
    }

    fn time(&self, change: &Change, timers: &mut Timers) {
        let seat = change.seat;
        if std::mem::discriminant(&change.before) == std::mem::discriminant(&change.after) {
            return;
        }
        let is_held = matches!(change.after, Standing::Held { .. });
        timers.set(
            Timer::Grace(seat),
            is_held.then(|| nanos(self.settings.grace)),
        );
        match change.after {
            Standing::Loading(_) | Standing::CatchingUp(_) => self.restart_load_timer(seat, timers),
            _ => timers.stop(Timer::Load(seat)),
        }
        if change.ends_stream() {
            timers.stop(Timer::Evidence(seat));
        }
    }

    fn restart_load_timer(&self, seat: SeatIndex, timers: &mut Timers) {
        let chair = self.sealer.chair(seat);
        let is_awaited = self.course.phase() == MatchPhase::Loading
            && chair.is_some_and(|chair| chair.is_founder() && !chair.is_dropping());
        let late = |timeout| LATE_FACTOR * timeout + self.lead_time();
        let span = (self.loading_timeout).map(|it| if is_awaited { it } else { late(it) });
        timers.set(Timer::Load(seat), span);
        if is_awaited {
            timers.set(Timer::Start, span);
        }
    }

    pub(super) fn restart_stall_timers(&self, timers: &mut Timers) {
        timers.set(Timer::Blame, BLAME_AFTER.max(3 * self.sealer.period()));
        // However slow the match is set to, the time between two ticks is no stall.
        let least = 2 * self.tempo.longest_period();
        let limit = self.settings.lag_limit.map(|it| nanos(it).max(least));
        timers.set(Timer::Stall, limit);
    }

    fn note_progress(&mut self, timers: &mut Timers) {
        if self.sealer.take_progress() {
            self.restart_stall_timers(timers);
        }
    }

    /// The frames go on without the input of the seat's session.
    pub(super) fn interrupt(&mut self, seat: SeatIndex, why: Reason) {
        if self.sealer.seal_drafts_without(seat) {
            self.judge.disqualify(seat);
        }
        if let Some(chair) = self
            .sealer
            .chair_mut(seat)
            .filter(|_| !self.course.is_in_lobby())
        {
            chair.interrupt(why);
        }
    }

    fn excuse(&mut self, seat: SeatIndex) {
        if self.sealer.seal_drafts_without(seat) {
            self.judge.disqualify(seat);
        }
        self.sealer
            .chair_mut(seat)
            .into_iter()
            .for_each(Chair::excuse);
    }

    pub(super) fn vacate(
        &mut self,
        seat: SeatIndex,
        member: MemberId,
        reason: &Reason,
        has_successor: bool,
    ) {
        let stranded = self.sealer.unstrand(seat);
        if self.sealer.seal_drafts_without(seat) {
            self.judge.disqualify(seat);
        }
        let Some(chair) = self.sealer.chair_mut(seat) else {
            return;
        };
        if let Some(reason) = stranded {
            chair.interrupt(reason);
        }
        match has_successor {
            true => chair.hand_over(),
            false => chair.vacate(member, reason.clone()),
        }
    }

    /// Takes a member's new connection, after `lost` ended one that was still there. Returns where its
    /// state comes from and its first frame, unless the lobby is open.
    pub(super) fn connect(
        &mut self,
        seat: SeatIndex,
        (bookmark, is_doubtful): (Option<Bookmark>, bool),
        lost: Option<Reason>,
        members: &mut Members,
        timers: &mut Timers,
    ) -> Option<(Origin, u64)> {
        let fell_behind = matches!(
            members.standing(seat),
            Some(Standing::Held {
                reason: Reason::TooFarBehind,
                ..
            })
        );
        // If the frames still count on this session's input, it takes them up where it left off.
        let stream = self.sealer.stream(seat).first()..=self.sealer.stream(seat).end();
        let continued = bookmark.filter(|it| {
            it.holding == Holding::RunningWorld
                && stream.contains(&it.next)
                && self.sealer.chair(seat).is_some_and(Chair::is_seated)
        });
        let stranded = self.sealer.unstrand(seat);
        if stranded.is_some() {
            self.restart_stall_timers(timers);
        }
        if let (None, Some(reason)) = (continued, stranded.or(lost)) {
            self.interrupt(seat, reason);
        }
        // A world that ran a spoiled draft is lost. One that only holds some gets them again, as sealed.
        let spoiled = self.sealer.chair(seat).and_then(Chair::spoiled_from);
        let ran_spoiled = bookmark
            .zip(spoiled)
            .is_some_and(|(it, from)| it.ran > from);
        let bookmark = bookmark.map(|it| Bookmark {
            next: it.next.min(spoiled.unwrap_or(u64::MAX).max(it.ran)),
            ..it
        });
        let sealed = self.sealer.sealed().first()..=self.sealer.sealed().end();
        let bookmark = continued.or(bookmark.filter(|it| sealed.contains(&it.next)));
        let has_world = bookmark.is_some_and(|it| it.holding != Holding::Nothing);
        self.apply(seat, Cue::Connected { has_world }, members, timers);
        if (ran_spoiled || is_doubtful) && continued.is_none() {
            self.apply(seat, Cue::Doubted, members, timers);
        }
        // The start waits for whoever a saved world counts on.
        if self.course.phase() == MatchPhase::Loading
            && let Some(chair) = self.sealer.chair_mut(seat).filter(|it| !it.is_unused())
        {
            chair.make_founder();
        }
        match continued {
            Some(bookmark) => Some((Origin::Continue, bookmark.next)),
            None => self.plan(seat, (bookmark, fell_behind), members),
        }
    }

    /// Where an idle member's state comes from and its first frame, unless the lobby is open. Its
    /// `past` is what it holds, and whether it was dropped for being behind.
    pub(super) fn plan(
        &mut self,
        seat: SeatIndex,
        past: (Option<Bookmark>, bool),
        members: &Members,
    ) -> Option<(Origin, u64)> {
        let frames = (self.sealer.sealed(), self.course.seals_frames());
        (!self.course.is_in_lobby()).then(|| self.supply.plan(seat, past, members, frames))
    }

    /// Takes a message about this match that came over `link` at `at`.
    pub(super) fn take(
        &mut self,
        (seat, link): (SeatIndex, &mut MemberLink),
        (message, at): (Upstream<'_>, Nanos),
        members: &mut Members,
        timers: &mut Timers,
    ) -> Result<(), Malformed> {
        match message {
            Upstream::Play(play) => {
                let is_live = members.standing(seat).is_some_and(Standing::is_live);
                let composing = is_live.then(|| self.sealer.next_frame());
                if let Some(acked) = link.progress(&play, at, composing)? {
                    self.sealer.receive(seat, acked, &play)?;
                }
            }
            Upstream::Pause(paused)
                if members.is_player(seat)
                    && self.settings.pause_rule.allows(link.has_host_rights()) =>
            {
                self.sealer.set_paused(paused, PlayerId(seat as u16));
            }
            Upstream::Speed(speed)
                if link.has_host_rights()
                    || (members.is_player(seat) && self.settings.pause_rule.allows(false)) =>
            {
                self.governor.want(speed);
            }
            Upstream::Arrived => _ = self.apply(seat, Cue::Arrived, members, timers),
            Upstream::Checksum(tick, sum) => self.judge.vote(seat, tick, sum)?,
            Upstream::Parts(tick, parts) => self.judge.take_parts(seat, tick, parts)?,
            Upstream::GotEvidence => timers.stop(Timer::Evidence(seat)),
            Upstream::SaveFailed(frame) => self.supply.take_snapshot(seat, frame, None, timers),
            Upstream::Downloaded(bytes) if self.supply.downloaded(seat, bytes) => {
                self.restart_load_timer(seat, timers);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn take_transfer(
        &mut self,
        seat: SeatIndex,
        (cargo, bytes): (Cargo, Bytes),
        timers: &mut Timers,
    ) -> Result<(), Malformed> {
        match cargo {
            Cargo::Snapshot(frame) => self.supply.take_snapshot(seat, frame, Some(bytes), timers),
            Cargo::Dump(frame) => self.judge.take_dump(seat, frame, bytes),
            Cargo::Evidence(_) | Cargo::RestOfSnapshot(_) => {
                return Err(Malformed::Invalid("transfer"));
            }
        }
        Ok(())
    }

    /// Under Strict: the remote players who have held up the match for the whole lag limit.
    pub(super) fn take_stallers(&mut self, links: &Links, timers: &mut Timers) -> Vec<SeatIndex> {
        self.note_progress(timers);
        if self.is_stalled() {
            self.restart_stall_timers(timers);
        }
        if self.course.phase() != MatchPhase::Running || !timers.has_fired(Timer::Stall) {
            return Vec::new();
        }
        let is_remote = |&seat: &SeatIndex| links.get(seat).is_some_and(|it| !it.is_local());
        let stallers = Vec::from_iter(self.sealer.awaited(true).filter(is_remote));
        if !stallers.is_empty() {
            self.restart_stall_timers(timers);
        }
        stallers
    }

    /// Whether a member is further behind than the host allows, or keeps frames for.
    pub(super) fn is_too_far_behind(
        &self,
        seat: SeatIndex,
        link: &MemberLink,
        is_live: bool,
    ) -> bool {
        let unsent = link
            .acked()
            .map_or(0, |it| self.sealer.sealed().bytes_from(it));
        self.frames_behind(seat, link) > self.most_behind(is_live) || unsent > MAX_BACKLOG_BYTES
    }

    fn most_behind(&self, is_live: bool) -> u64 {
        match is_live {
            true => {
                let limit = self.tempo.lag_limit_frames(&self.settings);
                (limit + self.sealer.unanswerable_frames()).min(MAX_BACKLOG_FRAMES - 1)
            }
            false => MAX_BACKLOG_FRAMES - 1,
        }
    }

    fn frames_behind(&self, seat: SeatIndex, link: &MemberLink) -> u64 {
        let owed = self.judge.referee().owed_frame(seat);
        let oldest = link.ran().into_iter().chain(owed).min();
        oldest.map_or(0, |frame| self.sealer.sealed().end().saturating_sub(frame))
    }

    /// Decides checks and supplies worlds. Returns what that means for the members.
    pub(super) fn work(
        &mut self,
        members: &mut Members,
        links: &mut Links,
        timers: &mut Timers,
    ) -> Vec<(SeatIndex, Cue)> {
        let unsealed = self.sealer.sealed().end();
        timers.set_lead(self.lead_time());
        for player in self.judge.poll(unsealed, members, links, timers) {
            self.apply(player.index(), Cue::Outvoted, members, timers);
        }
        // A stranded player's drafts stay open only while nobody else needs a frame.
        if let Some(seat) = self.sealer.stranded()
            && (self.supply.has_request()
                || members.player_who(Standing::is_running).is_some()
                || !matches!(members.standing(seat), Some(Standing::Held { .. })))
            && let Some(reason) = self.sealer.unstrand(seat)
        {
            self.interrupt(seat, reason);
        }
        let referee = self.judge.referee();
        self.supply.shelve(unsealed, timers);
        self.supply
            .gather(members, links, timers, |seat, frame, tick| {
                (frame <= unsealed, referee.vouches_for(seat, tick))
            });
        let may_ask = self.course.phase() == MatchPhase::Running;
        let cues = self.supply.serve(may_ask, members, links, timers);
        if may_ask {
            self.supply.renew_anchor(unsealed, members, links);
        }
        cues
    }

    /// Ends the lobby. Every player but those absent from a saved match joins on the first tick.
    pub(super) fn begin_loading(&mut self, members: &Members, timers: &mut Timers) {
        self.course.enter(MatchPhase::Loading);
        for (seat, record) in members.all() {
            let standing = record.standing();
            if !standing.is_reserved()
                && let Some(chair) = self.sealer.chair_mut(seat)
            {
                chair.make_founder();
                if let Standing::Held { reason, .. } = standing {
                    chair.interrupt(reason.clone());
                }
            }
            if *standing == Standing::Finishing {
                self.restart_load_timer(seat, timers);
            }
        }
    }

    /// Whether someone can play, and no founder who is here is worth waiting for.
    pub(super) fn has_loaded(&self, members: &Members, timers: &Timers) -> bool {
        let mut loading = members.players().filter(|(seat, it)| {
            let is_founder = self.sealer.chair(*seat).is_some_and(Chair::is_founder);
            is_founder && it.standing().is_connected() && !it.standing().is_live()
        });
        members.player_who(Standing::is_live).is_some()
            && !loading.any(|(_, it)| it.is_local() || !timers.has_fired(Timer::Start))
    }

    pub(super) fn run(&mut self, members: &Members, links: &mut Links, timers: &mut Timers) {
        self.course.enter(MatchPhase::Running);
        self.sealer.begin(members);
        self.restart_stall_timers(timers);
        if let Some(saved_game) = self.supply.begin(timers) {
            links.push_to_clerk(saved_game);
        }
    }

    /// Seals the frames that are due, and sends them.
    pub(super) fn pump(&mut self, members: &mut Members, links: &mut Links, timers: &mut Timers) {
        if !self.course.seals_frames() && !self.course.is_under_way() {
            return;
        }
        while self.course.seals_frames()
            && let Some(kind) = self.due_frame(members, links, timers)
        {
            self.compose(kind, members, links, timers);
        }
        self.note_progress(timers);
        let has_ticks_left = self.course.phase() == MatchPhase::Running;
        let waiting = (timers.has_fired(Timer::Blame)).then(|| self.sealer.awaited(has_ticks_left));
        links.send_frames(&self.sealer, &self.settings, waiting.into_iter().flatten());
    }

    fn due_frame(
        &mut self,
        members: &Members,
        links: &Links,
        timers: &mut Timers,
    ) -> Option<FrameKind> {
        self.sealer.seal_drafts(false);
        if self.is_stalled() {
            self.sealer.stand_still();
            return None;
        }
        if self.course.phase() == MatchPhase::Running && self.course.ends_by(self.sealer.tick()) {
            self.course.enter(MatchPhase::Ending);
            let wait = match self.course.finishes() {
                true => FINISH_WAIT + self.lead_time(),
                false => CLOSE_WAIT,
            };
            timers.set(Timer::End, wait);
        }
        // The host can't drop its own player, so at the lag limit the match waits for it instead.
        let own = links
            .seat_of(PeerId::HOST)
            .and_then(|seat| Some((seat, links.get(seat)?)));
        let is_held_back = own.is_some_and(|(seat, link)| {
            let is_live = members.standing(seat).is_some_and(Standing::is_live);
            self.frames_behind(seat, link) >= self.most_behind(is_live)
        });
        let is_remote = |seat| links.get(seat).is_some_and(|link| !link.is_local());
        (self.sealer).due_frame(
            self.course.phase() == MatchPhase::Running,
            is_held_back,
            is_remote,
        )
    }

    fn compose(
        &mut self,
        kind: FrameKind,
        members: &mut Members,
        links: &mut Links,
        timers: &mut Timers,
    ) {
        let frame = self.sealer.next_frame();
        while self.course.phase() == MatchPhase::Running
            && let Some(seat) = self.judge.take_repair(members)
            && (self.apply(seat, Cue::Repair { from: frame + 1 }, members, timers)).is_some()
        {
            self.sealer.write(&Control::Reload(PlayerId(seat as u16)));
            self.sealer
                .chair_mut(seat)
                .into_iter()
                .for_each(Chair::unseat);
        }
        let is_heard = |seat| {
            links
                .get(seat)
                .is_some_and(|link| link.is_heard(links.now()))
        };
        let line = (links.now(), &*links);
        self.sealer.write_play(kind, members, is_heard, line);
        let elapsed = self.sealer.period();
        if let Some(speed) = self.governor.review(links.now(), computers(members, links)) {
            self.sealer.write(&Control::Speed(speed));
            self.sealer
                .set_period(speed.stretch(self.settings.period()));
        }
        (self.tempo).follow(self.sealer.period(), elapsed, &self.settings);

        let tick = self.sealer.tick();
        let save = self.supply.take_request((frame + 1, tick), links, timers);
        // A snapshot comes with a check, so that a joiner inherits no desync that nobody had seen.
        let wants_check = save.is_some() || self.needs_last_check();
        for request in self
            .judge
            .take_requests((frame + 1, tick), links)
            .chain(save)
        {
            self.sealer.write(&request);
        }
        let is_routine = kind != FrameKind::Idle && self.settings.checks(tick);
        if is_routine || (wants_check && self.is_unchecked()) {
            if !is_routine {
                self.sealer.write(&Control::Check);
            }
            self.judge.open_check(tick, frame);
        }
        let acked = |seat| links.get(seat).and_then(MemberLink::acked);
        self.sealer
            .finish(kind, |seat| acked(seat).unwrap_or(frame));
    }

    fn is_unchecked(&self) -> bool {
        let last = self.judge.referee().last_tick();
        self.settings.checksum_interval != 0 && last != Some(self.sealer.tick())
    }

    /// A finished match checks its very last state, whatever the interval.
    fn needs_last_check(&self) -> bool {
        self.course.phase() == MatchPhase::Ending && self.course.finishes() && self.is_unchecked()
    }

    /// Whether the last checks and inputs are in, or have been waited for long enough.
    pub(super) fn is_ready_to_end(&mut self, links: &mut Links, timers: &Timers) -> bool {
        let finishes = self.course.finishes();
        // A host that finishes the match has no cause to leave its own last checksums out.
        let awaits_own_game = (links.seat_of(PeerId::HOST))
            .is_some_and(|seat| finishes && self.judge.referee().owed_frame(seat).is_some());
        let is_overdue = timers.has_fired(Timer::End) && !awaits_own_game;
        if finishes && is_overdue {
            let late = self.judge.excuse_all();
            if !late.is_empty() {
                links.tell_all(&Downstream::Unchecked(late));
            }
            (self.sealer.drafter().into_iter()).for_each(|seat| self.judge.disqualify(seat));
        }
        let mut players = 0..self.settings.max_players;
        let is_reporting = players.any(|seat| timers.is_running(Timer::Evidence(seat)));
        let is_judging = finishes && (self.judge.is_busy() || is_reporting);
        !is_judging && (is_overdue || !(self.sealer.drafter().is_some() || self.needs_last_check()))
    }

    /// Gives every peer every frame, reliably, with a last one that has the reason.
    pub(super) fn send_last_frames(
        &mut self,
        reason: &Reason,
        members: &Members,
        links: &mut Links,
    ) {
        if self.course.seals_frames() {
            self.sealer.seal_end(reason);
            self.post_status(members, links);
            links.send_status(true);
        }
        links.flush_frames(&self.sealer);
    }

    pub(super) fn agreed(&self) -> Agreed {
        self.judge.agreed()
    }

    pub(super) fn post_status(&self, members: &Members, links: &mut Links) {
        links.post_status(self.agreed(), members, &self.sealer, &self.settings);
    }

    /// Keeps the frames that a connected peer lacks and, within the bounds, those that one might want.
    pub(super) fn trim_history(&mut self, members: &Members, links: &Links) {
        let sealed = self.sealer.sealed();
        let held = members.all().filter_map(|(_, it)| match it.standing() {
            Standing::Held { resume_from, .. } => Some(*resume_from),
            _ => None,
        });
        let wanted = held.chain(self.supply.oldest_frame());
        let wanted = wanted
            .chain(self.anchor().map(|it| it.frame))
            .min()
            .map(|frame| {
                let newest = sealed.end().saturating_sub(MAX_BACKLOG_FRAMES / 2);
                (frame.max(newest)).max(sealed.newest_fitting(MAX_BACKLOG_BYTES / 2))
            });
        let keep = links.oldest_unacked().into_iter().chain(wanted).min();
        self.sealer.trim(keep.unwrap_or(u64::MAX));
        if let Some(mooring) = self.supply.mooring_mut() {
            mooring.check(self.sealer.sealed());
        }
    }
}

/// The computers of the players who are sent frames.
fn computers<'a>(members: &'a Members, links: &'a Links) -> impl Iterator<Item = Computer> + 'a {
    members.players().filter_map(|(seat, record)| {
        let link = links.get(seat).filter(|link| link.ran().is_some())?;
        let (load, backlog) = link.load();
        Some(Computer {
            player: PlayerId(seat as u16),
            is_hosts: link.is_local(),
            is_catching_up: !record.standing().is_live(),
            load,
            backlog,
        })
    })
}
