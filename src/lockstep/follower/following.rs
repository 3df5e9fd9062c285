//! The follower: it owns a peer's parts, and takes the host's messages and the game's calls to them.

use std::sync::Arc;

use bytes::Bytes;

use super::checks::Checks;
use super::contact::{Contact, Happening, State};
use super::download::Download;
use super::holdings::Holdings;
use super::papers::{Papers, Renewal};
use super::replica::{Footing, OUT_OF_TURN, Replica};
use super::saver::Saver;
use super::testament::Testament;
use super::uplink::Uplink;
use crate::checksum::Verdict;
use crate::ids::{MemberId, PeerId, PlayerId, Tick};
use crate::lockstep::charter::Ban;
use crate::lockstep::clock::{HITCH, Nanos, SECOND, nanos};
use crate::lockstep::directive::Directive;
use crate::lockstep::downstream::{Agreed, Downstream, Origin, StreamStart, Welcome};
use crate::lockstep::election::{Call, Pledge, Viewpoint};
use crate::lockstep::evidence::Evidence;
use crate::lockstep::foresight::Foreseen;
use crate::lockstep::hello::Hello;
use crate::lockstep::journal::{Journal, JournalEntry};
use crate::lockstep::line::HostLine;
use crate::lockstep::member::Member;
use crate::lockstep::notice::{Notice, Notices};
use crate::lockstep::outbox::{Cargo, Outbox, Output};
use crate::lockstep::recipient::Recipient;
use crate::lockstep::roster::Roster;
use crate::lockstep::runner::{Done, Duty, Runner};
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot;
use crate::lockstep::speed::Speed;
use crate::lockstep::state::check_players;
use crate::lockstep::succession::{HostStatus, Readiness, Succession, Ticket};
use crate::lockstep::token::SeatToken;
use crate::lockstep::upstream::{ChatLine, Upstream};
use crate::reason::Reason;
use crate::text::is_unsafe;
use crate::wire::Malformed;

/// A lobby holds no seats, so a session that is cut off there gives up sooner.
const LOBBY_PATIENCE: Nanos = 30 * SECOND;
/// The least time for moving to a connection that is known to be open.
const SWITCH_PATIENCE: Nanos = 10 * SECOND;

/// The least time for the next piece of a download. What a thin line has lost of one is sent again ahead of
/// every frame, so the host may say nothing else for seconds.
const DOWNLOAD_PATIENCE: Nanos = 10 * SECOND;
/// The least time for finding a new host, if there is a successor.
const ELECTION_PATIENCE: Nanos = 15 * SECOND;

/// One peer's side of a match: it sends input to the sequencer, and runs the frames that come back.
///
/// The host's own player is a follower too, so that there is one path for all.
pub(crate) struct Follower {
    /// Whether the sequencer is in this process.
    is_local: bool,
    papers: Papers,
    /// The match has ended, and the host keeps its members for another.
    is_over: bool,
    ready: bool,
    data: Option<Vec<u8>>,
    /// The game is still loading, and will say when it is done.
    deferred: bool,
    now: Nanos,
    last_heard: Nanos,
    host_line: HostLine,
    contact: Contact,
    replica: Option<Replica>,
    checks: Checks,
    download: Download,
    uplink: Uplink,
    roster: Roster,
    testament: Testament,
    saver: Saver,
    outbox: Outbox,
    notices: Notices,
    journal: Journal,
}

impl Follower {
    pub(crate) fn new(is_local: bool, spectate: bool, token: Option<SeatToken>) -> Self {
        Self {
            is_local,
            papers: Papers::new(spectate, token),
            is_over: false,
            ready: false,
            data: None,
            deferred: false,
            now: 0,
            last_heard: 0,
            host_line: HostLine::Open,
            contact: Contact::Dialling,
            replica: None,
            checks: Checks::default(),
            download: Download::default(),
            uplink: Uplink::new(),
            roster: Roster::default(),
            testament: Testament::default(),
            saver: Saver::default(),
            outbox: Outbox::new(1),
            notices: Notices::default(),
            journal: Journal::default(),
        }
    }

    /// What to say to the host on the next connection.
    pub(crate) fn hello(&self) -> Hello {
        self.hello_with(self.papers.ticket())
    }

    /// What to say to the host whose `ticket` this is.
    pub(crate) fn hello_with(&self, ticket: Option<Ticket>) -> Hello {
        let replica = self.replica.as_ref();
        let bookmark = replica.and_then(|it| it.bookmark(self.download.bookmark()));
        (self.papers).hello(ticket, bookmark, replica.and_then(Replica::tail))
    }

    // What the game reads.

    pub(crate) fn state(&self) -> State {
        let replica = match (&self.contact, &self.replica) {
            (Contact::Ended(reason), _) => return State::Ended(reason.clone()),
            (Contact::Redialling { .. }, _) => return State::Reconnecting,
            (_, None) => return State::Connecting,
            _ if self.is_host_stalled() => return State::Reconnecting,
            (_, Some(replica)) => replica,
        };
        match replica.footing() {
            Footing::Lobby => State::Lobby,
            Footing::Bare | Footing::Stopped { .. } => State::Loading,
            _ if !replica.has_started() || self.deferred => State::Loading,
            Footing::CatchingUp => State::CatchingUp,
            Footing::Live if replica.runner().state.paused => State::Paused,
            Footing::Live => State::Running,
        }
    }

    pub(crate) fn runner(&self) -> Option<&Runner> {
        self.replica.as_ref().map(Replica::runner)
    }

    pub(crate) fn settings(&self) -> Option<&MatchSettings> {
        self.replica.as_ref().map(Replica::settings)
    }

    pub(crate) fn tick(&self) -> Tick {
        self.runner().map_or(Tick(0), Runner::tick)
    }

    pub(crate) fn fraction(&self) -> f32 {
        (self.replica.as_ref()).map_or(1.0, |it| it.fraction(it.pace(&self.contact, self.is_local)))
    }

    pub(crate) fn player(&self) -> Option<PlayerId> {
        self.replica.as_ref()?.player()
    }

    pub(crate) fn member(&self) -> Option<&Member> {
        self.roster.get(self.papers.member()?)
    }

    pub(crate) fn is_spectator(&self) -> bool {
        self.papers.is_spectator()
    }

    pub(crate) fn token(&self) -> Option<SeatToken> {
        self.papers.token()
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(crate) fn members(&self) -> &[Member] {
        self.roster.members()
    }

    pub(crate) fn waiting_for(&self) -> &[PlayerId] {
        let replica = self
            .replica
            .as_ref()
            .filter(|_| self.contact.fresh().is_some());
        replica.map_or(&[], Replica::waiting_for)
    }

    pub(crate) fn host_line(&self) -> HostLine {
        self.host_line
    }

    pub(crate) fn agreed(&self) -> Agreed {
        self.checks.agreed()
    }

    pub(crate) fn verdict(&self) -> Option<&Verdict> {
        self.checks.verdict()
    }

    /// The bytes of a snapshot that are here, and all of them.
    pub(crate) fn download_progress(&self) -> Option<(u64, u64)> {
        self.download.progress()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.contact.is_connected()
    }

    /// Whether the host has given it its place, in the lobby or in the frames.
    pub(crate) fn is_settled(&self) -> bool {
        self.contact.fresh().is_some() || self.state() == State::Lobby
    }

    pub(crate) fn is_reconnecting(&self) -> bool {
        matches!(self.contact, Contact::Redialling { .. })
    }

    /// Why the host can't be reached any more, so that nothing given now would run.
    pub(crate) fn closed_by(&self) -> Option<&Reason> {
        self.contact.closed_by()
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.contact, Contact::Ended(_))
    }

    /// Whether the game has been given a state, so that a recording from here needs a snapshot.
    pub(crate) fn has_state(&self) -> bool {
        self.replica.as_ref().is_some_and(Replica::is_running)
    }

    /// Whether the game has, or is about to be handed, a world that it has finished loading.
    pub(crate) fn has_world(&self) -> bool {
        !self.deferred && (self.replica.as_ref()).is_some_and(Replica::has_world)
    }

    /// Frames that are here and have not run.
    pub(crate) fn backlog(&self) -> usize {
        self.replica.as_ref().map_or(0, Replica::backlog)
    }

    pub(crate) fn pending_commands(&self) -> impl Iterator<Item = &[u8]> {
        self.uplink.pending_commands()
    }

    /// See [`Replica::horizon`].
    pub(crate) fn horizon(&self) -> Option<(Tick, Option<f32>)> {
        let replica = self.replica.as_ref().filter(|it| it.runner().is_in_step());
        replica
            .filter(|_| !self.deferred && !self.has_ended())?
            .horizon()
    }

    pub(crate) fn foresee(&self, depth: usize, each: impl FnMut(Foreseen<'_>)) {
        if let (Some(runner), Some(me)) = (self.runner(), self.player()) {
            self.uplink.foresee(runner, me, depth, each);
        }
    }

    /// How many aimed inputs have landed, and how many of them late.
    pub(crate) fn landings(&self) -> (u64, u64) {
        self.uplink.landing_counts()
    }

    pub(crate) fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(crate) fn notices(&mut self) -> &mut Notices {
        &mut self.notices
    }

    pub(crate) fn journal(&mut self) -> Option<(&mut Journal, &MatchSettings)> {
        Some((&mut self.journal, self.replica.as_ref()?.settings()))
    }

    /// The runner, and the flag with which the game puts off the end of its loading.
    pub(crate) fn step_parts(&mut self) -> Option<(&mut Runner, &mut bool, &mut Notices)> {
        let runner = self.replica.as_mut()?.runner_mut();
        Some((runner, &mut self.deferred, &mut self.notices))
    }

    // Host migration.

    pub(crate) fn succession(&self) -> Option<&Succession> {
        self.testament.succession()
    }

    fn is_host_stalled(&self) -> bool {
        self.is_connected() && self.testament.status() == HostStatus::Stalled
    }

    /// Whether the host hands over, or may have been replaced.
    pub(crate) fn is_host_unsure(&self) -> bool {
        self.testament.status() != HostStatus::Holds
    }

    /// The first in line to take over.
    pub(crate) fn successor(&self) -> Option<&Member> {
        let succession = self.succession().filter(|_| self.closed_by().is_none())?;
        succession
            .ready()
            .find_map(|member| self.roster.get(member))
    }

    /// `None` before its first welcome.
    pub(crate) fn holdings(&self) -> Option<Holdings<'_>> {
        Some(Holdings {
            papers: &self.papers,
            replica: self.replica.as_ref()?,
            roster: &self.roster,
            testament: &self.testament,
            agreed: self.agreed(),
            is_over: self.is_over,
        })
    }

    /// Tells the host that this peer listens, or with `None` that it can't.
    pub(crate) fn stand_by(&mut self, readiness: Option<Readiness>) {
        if readiness.is_none_or(|it| self.testament.set_readiness(it)) {
            self.tell(&Upstream::StandsBy(readiness));
        }
    }

    /// `is_cut_off` says whether the host's connection has fallen silent.
    pub(crate) fn viewpoint(&self, is_cut_off: bool) -> Option<Viewpoint<'_>> {
        let has_host =
            self.is_connected() && !is_cut_off && self.testament.status() == HostStatus::Holds;
        Some(Viewpoint {
            member: self.papers.member()?,
            position: self.holdings()?.position(),
            succession: self.succession()?,
            // A match that has ended for good needs no host.
            is_lost: !has_host && (self.is_over || !self.uplink.is_final()),
            may_vote: self.testament.has_had_host(),
        })
    }

    pub(crate) fn pledge(&self, call: Call, ticket: Ticket) -> Pledge {
        let offer = self.holdings().and_then(|it| it.offer(call));
        Pledge {
            hello: self.hello_with(Some(ticket)),
            offer: offer.unwrap_or_default(),
        }
    }

    /// While it is bound by a pledge, its bookmark must stay true. Hand it nothing from the host.
    pub(crate) fn set_bound(&mut self, is_bound: bool) {
        if is_bound {
            self.last_heard = self.now;
        }
        self.replica
            .iter_mut()
            .for_each(|it| it.set_bound(is_bound));
    }

    /// Leaves its host for `heir`, which may be this very peer. With `is_welcomed`, the welcome is at hand.
    pub(crate) fn follow(&mut self, heir: MemberId, ticket: Ticket, is_welcomed: bool) {
        let is_told = is_welcomed || self.state() == State::Reconnecting;
        let lost = Happening::Lost {
            reason: Reason::HostChanged,
            patience: self.papers.redial_limit().max(ELECTION_PATIENCE),
        };
        self.forget_connection();
        if let Some(contact) = self.contact.after(lost) {
            self.contact = contact;
        }
        if !is_told {
            self.notices.push(Notice::Reconnecting(Reason::HostChanged));
        }
        self.set_bound(false);
        // One who only says that it hosts stays on the list, in case it is soon a successor's turn.
        self.testament
            .change_host(Some(heir).filter(|_| is_welcomed));
        self.papers.set_ticket(ticket);
        self.is_local = self.papers.member() == Some(heir);
    }

    fn take_succession(&mut self, succession: Succession) {
        let (before, after) = (self.testament.status(), succession.status);
        self.tell(&Upstream::GotSuccession(succession.electorate.version));
        let own = self.papers.member().unwrap_or_default();
        if let Some(readiness) = self.testament.update(succession, own) {
            self.tell(&Upstream::StandsBy(Some(readiness)));
        }
        if before == after {
            return;
        }
        if before == HostStatus::Yields && self.is_local {
            self.notices.push(Notice::HandOverFailed);
        }
        match (before, after) {
            (_, HostStatus::Stalled) => self.notices.push(Notice::Reconnecting(Reason::TimedOut)),
            (HostStatus::Stalled, _) => self.notices.push(Notice::Admitted),
            _ => {}
        }
    }

    // Rooms.

    pub(crate) fn leads(&self) -> bool {
        let leader = self.roster.leader().map(Member::id);
        leader.is_some() && leader == self.papers.member()
    }

    /// The room's bans, if this peer leads it.
    pub(crate) fn bans(&self) -> &[Ban] {
        match self.leads() {
            true => self.testament.bans(),
            false => &[],
        }
    }

    /// The most bytes a second that its transfers should take, if nobody waits for them.
    pub(crate) fn upload_rate(&self) -> Option<u32> {
        self.saver.upload_rate(self.runner()?.period())
    }

    pub(crate) fn direct(&mut self, directive: Directive) {
        self.tell(&Upstream::Direct(directive));
    }

    /// Tells a relay that has started again how far this peer has come.
    fn testify(&mut self, first_frame: u64, next_frame: u64) {
        if let Some(holdings) = self.holdings() {
            let testimony = holdings.testimony(first_frame, next_frame);
            let message = Upstream::Testimony(Box::new(testimony));
            (self.outbox).send(PeerId::HOST, true, |out| message.encode(out));
        }
    }

    // What the game gives.

    pub(crate) fn set_input(&mut self, input: &[u8]) {
        self.uplink.set_input(input);
    }

    /// Returns whether there was room.
    pub(crate) fn command(&mut self, command: &[u8]) -> bool {
        let earliest = self.replica.as_ref().map_or(0, Replica::command_tick);
        self.uplink.command(earliest, command)
    }

    pub(crate) fn set_aiming(&mut self, is_aiming: bool) {
        if self
            .uplink
            .set_aiming(is_aiming && !self.papers.is_spectator())
        {
            self.replica.iter_mut().for_each(Replica::forget_aim);
        }
    }

    pub(crate) fn finish_loading(&mut self) {
        self.deferred = false;
    }

    pub(crate) fn set_ready(&mut self, ready: bool) {
        if std::mem::replace(&mut self.ready, ready) != ready {
            self.tell(&Upstream::Ready(ready));
        }
    }

    pub(crate) fn set_data(&mut self, data: Vec<u8>) {
        if self.data.as_ref() != Some(&data) {
            self.ready &= self.state() != State::Lobby;
            self.tell(&Upstream::Data(&data));
            self.data = Some(data);
        }
    }

    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.tell(&Upstream::Pause(paused));
    }

    pub(crate) fn set_speed(&mut self, speed: Speed) {
        self.tell(&Upstream::Speed(speed));
    }

    pub(crate) fn chat(&mut self, text: &str, to: Option<Vec<MemberId>>) {
        self.tell(&Upstream::Chat(ChatLine { text, to }));
    }

    /// Puts a snapshot in the journal, between two of the next frames.
    pub(crate) fn request_snapshot(&mut self) {
        self.saver.want_for_journal();
    }

    /// Sends what the host still lacks, and ends at once.
    pub(crate) fn leave(&mut self, reason: Reason) {
        if let (Some(replica), Some(_)) = (&self.replica, self.contact.fresh()) {
            self.uplink.flush(replica.progress(), &mut self.outbox);
        }
        self.undergo(Happening::End(reason));
    }

    /// Completes the journal, as the session is dropped.
    pub(crate) fn finish_journal(&mut self) {
        self.saver.finish(&mut self.journal, &mut self.outbox);
    }

    fn tell(&mut self, message: &Upstream<'_>) {
        if self.is_connected() {
            (self.outbox).send(PeerId::HOST, true, |out| message.encode(out));
        }
    }

    // A session's life.

    /// Moves the session's life on, and tells whom that concerns. Returns whether it meant anything.
    fn undergo(&mut self, happening: Happening) -> bool {
        let Some(after) = self.contact.after(happening) else {
            return false;
        };
        let was_connected = std::mem::replace(&mut self.contact, after).is_connected();
        match &mut self.contact {
            Contact::Finished => self.tell(&Upstream::Finished),
            Contact::Redialling { reason, .. } if was_connected => {
                self.notices.push(Notice::Reconnecting(reason.clone()));
            }
            Contact::Ended(reason) => {
                self.journal.push(JournalEntry::End(reason.clone()));
                self.notices.push(Notice::Ended(reason.clone()));
            }
            _ => {}
        }
        true
    }

    /// The connection ended, or an attempt at a new one failed. With `has_spare`, another is open.
    pub(crate) fn disconnected(&mut self, reason: Reason, has_spare: bool) {
        let least = self.successor().map_or(0, |_| ELECTION_PATIENCE);
        let limit = self.papers.redial_limit().max(least);
        let patience = match self.replica.as_ref().map(Replica::footing) {
            _ if self.uplink.is_final() && !self.contact.has_last_frames() => 0,
            _ if has_spare => limit.max(SWITCH_PATIENCE),
            Some(Footing::Lobby) => limit.min(LOBBY_PATIENCE),
            _ => limit,
        };
        self.cut_off(Happening::Lost { reason, patience });
    }

    fn cut_off(&mut self, happening: Happening) {
        if self.closed_by().is_none() {
            self.forget_connection();
            self.undergo(happening);
        }
    }

    fn forget_connection(&mut self) {
        self.outbox.clear();
        self.saver.forget_host();
        self.uplink.disconnected();
        self.download.disconnected();
        self.replica.iter_mut().for_each(Replica::disconnected);
    }

    /// Whether a host that was sending frames has said nothing for the whole lag limit.
    pub(crate) fn host_is_silent(&self) -> bool {
        let replica = self.replica.as_ref().filter(|it| it.has_heard_frames());
        let limit = replica.and_then(|replica| replica.settings().lag_limit);
        let least = DOWNLOAD_PATIENCE * Nanos::from(!self.has_state());
        self.contact.fresh().is_some()
            && limit.is_some_and(|limit| self.now - self.last_heard > nanos(limit).max(least))
    }

    fn fail(&mut self, error: Malformed) {
        let reason = Reason::from(error);
        (self.outbox).push(PeerId::HOST, Output::Disconnect(reason.clone()));
        self.undergo(Happening::End(reason));
    }

    // What the host says.

    fn welcome(&mut self, welcome: Welcome) -> Result<(), Malformed> {
        let is_spectator = welcome.seat >= welcome.settings.max_players;
        let has_finished = self.contact == Contact::Finished;
        if is_spectator != self.papers.is_spectator() || !self.undergo(Happening::Welcome) {
            return Err(OUT_OF_TURN);
        }
        let Renewal {
            is_same_member,
            is_same_host,
            has_moved,
        } = self.papers.renew(&welcome);
        let player = Some(PlayerId(welcome.seat as u16)).filter(|_| !is_spectator);
        let is_same_place = self.replica.as_ref().is_some_and(|it| {
            (it.first_frame(), it.player()) == (welcome.first_frame, player)
                && *it.settings() == welcome.settings
                && is_same_member
        });
        if has_moved {
            self.testament.change_host(None);
            self.download.forget_head();
        }
        let is_next = self.replica.as_ref().is_some_and(|it| match has_moved {
            true => !is_same_place && (self.is_over || it.footing() != Footing::Lobby),
            false => it.first_frame() < welcome.first_frame,
        });
        if is_next {
            self.leave_match();
        }
        self.is_over = false;
        if welcome.epoch.is_some() {
            self.uplink.keep_ran_commands();
        }
        let kept = (self.replica.as_mut()).filter(|it| !is_next && it.footing() != Footing::Lobby);
        if let Some(kept) = kept {
            if !(is_same_place && (is_same_host || has_moved)) {
                return Err(Malformed::Invalid("match to return to"));
            }
            if has_moved {
                kept.change_host();
                self.uplink.change_host(welcome.commands_sealed);
            }
            self.uplink.welcome(welcome.commands_sealed, false)?;
        } else {
            self.uplink.welcome(welcome.commands_sealed, true)?;
            self.papers.adopt_host();
            if let Some(old) = self.replica.replace(Replica::new(welcome, self.now)) {
                let is_new_game = self
                    .settings()
                    .is_some_and(|new| new.game != old.settings().game);
                self.ready &= !is_new_game && old.player() == player;
                if is_new_game {
                    self.notices.push(Notice::GameSettingsChanged);
                }
            }
        }
        self.roster.expect_whole_list();
        if !has_finished {
            self.notices.push(Notice::Admitted);
        }
        if let Some(data) = self.data.clone() {
            self.tell(&Upstream::Data(&data));
        }
        if self.ready {
            self.tell(&Upstream::Ready(true));
        }
        Ok(())
    }

    /// The host has gone on to another match.
    fn leave_match(&mut self) {
        if let Some(old) = self
            .replica
            .as_ref()
            .filter(|it| it.has_started() || it.has_world())
        {
            let reason = old.end().cloned().unwrap_or(Reason::Finished);
            self.journal.push(JournalEntry::End(reason));
        }
        (self.ready, self.deferred) = (false, false);
        self.checks = Checks::default();
        self.download.forget_head();
        self.saver.forget_match();
        self.uplink.next_match();
        self.notices.push(Notice::BackInLobby);
    }

    fn sync(&mut self, start: StreamStart) -> Result<(), Malformed> {
        if !self.undergo(Happening::Sync { fresh: start.fresh }) {
            return Err(OUT_OF_TURN);
        }
        if let Some(replica) = &mut self.replica
            && self.papers.adopt_host()
        {
            replica.runner_mut().ledger.clear();
            if matches!(start.origin, Origin::Start | Origin::Snapshot) {
                replica.runner_mut().forget_checks();
            }
        }
        // A recording can't go back to the beginning.
        if start.origin == Origin::Start
            && self.runner().is_some_and(|it| it.state.frame > start.from)
        {
            self.journal.push(JournalEntry::End(Reason::HostChanged));
        }
        if start.origin != Origin::Continue {
            self.uplink.restart_inputs();
        }
        if start.origin != Origin::Reload {
            self.download.forget_head();
        }
        (self.replica.as_mut().ok_or(OUT_OF_TURN)?).sync(start, self.now)
    }

    fn news(&mut self, message: Downstream<'_>) -> Result<(), Malformed> {
        let is_in_match = self.contact.fresh().is_some();
        let replica = self.replica.as_mut().ok_or(OUT_OF_TURN)?;
        let (footing, first_frame) = (replica.footing(), replica.first_frame());
        let seats = replica.settings().max_players;
        let runner = replica.runner_mut();
        match message {
            Downstream::Sync(start) => self.sync(start)?,
            Downstream::MatchOver(_) => self.is_over |= self.undergo(Happening::MatchOver),
            Downstream::Succession(succession) => self.take_succession(succession),
            Downstream::Estate(estate) => self.testament.set_estate(*estate),
            Downstream::Bans(from, bans) => self.testament.set_bans(from, bans)?,
            Downstream::Leader(leader) => self.roster.set_leader(leader, &mut self.notices),
            Downstream::Leisure(has_leisure) => self.saver.set_leisure(has_leisure),
            Downstream::Refused(refusal) => self.notices.push(Notice::Refused(refusal)),
            Downstream::Roster(members) => {
                check_players(members.iter().filter_map(Member::player), seats)?;
                self.roster.update(members, &mut self.notices);
                if let Some(epoch) = self.papers.take_new_epoch()
                    && let Some(host) = self.members().iter().find(|it| it.is_host()).cloned()
                {
                    self.notices.push(Notice::HostChanged(host, epoch));
                }
            }
            Downstream::Gone {
                member,
                held,
                reason,
            } => self.roster.remove(member, held, reason, &mut self.notices),
            Downstream::Status(of_match, agreed, line, rows) => {
                self.host_line = line;
                self.roster.update_lag(rows)?;
                if !self.papers.is_spectator() && of_match == first_frame {
                    self.checks.update(agreed, &mut runner.ledger);
                }
            }
            Downstream::Chat(from, line) => {
                if let Some(from) = self.roster.get(from) {
                    let text = line.text.chars().filter(|&c| !is_unsafe(c)).collect();
                    self.notices.push(Notice::Chat(from.clone(), text, line.to));
                }
            }
            Downstream::GameSettings(bytes) if footing == Footing::Lobby => {
                Arc::make_mut(&mut runner.settings).game = bytes.to_vec();
                self.ready = false;
                self.roster.clear_ready_flags();
                self.notices.push(Notice::GameSettingsChanged);
                self.tell(&Upstream::GotGameSettings);
            }
            Downstream::Frames(_)
            | Downstream::Welcome(_)
            | Downstream::GameSettings(_)
            | Downstream::Recall(..) => {
                return Err(OUT_OF_TURN);
            }
            // The rest would be about a match that has begun without us.
            _ if !is_in_match => {}
            Downstream::Reference(tick, sum) => {
                runner.ledger.expect(tick, sum);
                self.checks.compare(&mut runner.ledger, &mut self.notices);
            }
            Downstream::AskParts(tick) => {
                // The dumps that may follow must not queue behind a slow snapshot.
                self.saver.set_leisure(false);
                let mut parts = Vec::new();
                if let Some(sums) = runner.ledger.parts(tick) {
                    sums.encode(&mut parts);
                }
                // The host asks once for each check, in order. A repeat would get kilobytes for two bytes.
                runner.ledger.settle(tick);
                self.tell(&Upstream::Parts(tick, &parts));
            }
            Downstream::Verdict(verdict) => {
                check_players(verdict.players().iter().copied(), seats)?;
                runner.suspects = verdict.parts().to_vec();
                self.checks.pronounce(verdict, &mut self.notices);
            }
            Downstream::AskExcerpt(frame, selection) => {
                if let Some(dump) = self.checks.take_dump(frame) {
                    let excerpt = dump.excerpt(selection)?.into();
                    (self.outbox).push(PeerId::HOST, Output::Transfer(Cargo::Dump(frame), excerpt));
                }
            }
            Downstream::Unchecked(players) => {
                check_players(players.iter().copied(), seats)?;
                self.notices.push(Notice::Unchecked(players));
            }
            Downstream::KeepState => {
                replica.keep_world();
                self.download.forget_fetch();
            }
            Downstream::Fetching(done, all) => self.download.fetching(done, all),
        }
        Ok(())
    }

    /// Notes what bulk transfer is coming, how much of it is here, and its size.
    pub(crate) fn transfer_under_way(&mut self, transfer: Option<(Cargo, u64, u64)>) {
        if let (Some(replica), Some(_)) = (&self.replica, self.contact.fresh())
            && let Some(bytes) = self
                .download
                .update(transfer, replica.first_frame(), self.now)
        {
            self.last_heard = self.now;
            self.tell(&Upstream::Downloaded(bytes));
        }
    }

    /// Takes what came of a bulk transfer before its connection ended.
    pub(crate) fn handle_broken_transfer(&mut self, cargo: Cargo, bytes: Bytes) {
        if let (Cargo::Snapshot(_) | Cargo::RestOfSnapshot(_), Some(replica)) =
            (cargo, &self.replica)
        {
            (self.download).interrupt(cargo, bytes, snapshot::size_limit(replica.settings()));
        }
    }

    // The poll.

    /// Starts a poll. Call it before handing over the poll's messages.
    pub(crate) fn begin_poll(&mut self, now: Nanos) {
        let gap = now - std::mem::replace(&mut self.now, now);
        // Silence while we weren't listening says nothing about the host.
        if gap > HITCH {
            self.last_heard = now;
        }
        self.collect();
        self.checks.forget_old_dump(now);
        self.uplink.begin_poll(now);
        self.saver.work(&mut self.journal, &mut self.outbox);
        if let Some(Err(error)) = self
            .replica
            .as_mut()
            .map(|it| it.begin_poll(now, &self.uplink))
        {
            self.fail(error);
        }
        self.undergo(Happening::TimePassed(gap));
    }

    /// Queues a datagram for the host if one is due.
    pub(crate) fn send(&mut self) {
        let (Some(replica), Some(_)) = (&mut self.replica, self.contact.fresh()) else {
            return;
        };
        let earliest = replica.take_input_tick();
        let (runner, progress) = (replica.runner(), replica.progress());
        (self.uplink).sample(runner, earliest, replica.is_playing());
        if self
            .uplink
            .is_due(runner, self.is_local, progress.gap.len > 0)
        {
            (self.uplink).send(
                (runner.settings.is_strict(), self.is_local),
                progress,
                &mut self.outbox,
            );
        }
    }

    /// Takes the results of the steps that the game has finished.
    pub(crate) fn collect(&mut self) {
        while let Some(replica) = &mut self.replica
            && let Some(done) = replica.runner_mut().collect(&mut self.notices)
        {
            let (is_live, fresh) = (replica.footing() == Footing::Live, self.contact.fresh());
            match done {
                // The recording has had its last entry.
                Done::Checked(..) if matches!(self.contact, Contact::Ended(_)) => {}
                Done::Checked(tick, sum) => {
                    self.journal.push(JournalEntry::Checksum(tick, sum));
                    if self.papers.is_spectator() {
                        (self.checks).compare(&mut replica.runner_mut().ledger, &mut self.notices);
                    } else if is_live && fresh.is_some() {
                        self.tell(&Upstream::Checksum(tick, sum));
                    }
                }
                Done::Dumped(frame, dump) if fresh.is_some_and(|fresh| frame > fresh) => {
                    let outline = dump.as_ref().map_or(&[][..], |it| it.outline());
                    let outline = Bytes::copy_from_slice(outline);
                    (self.outbox).push(PeerId::HOST, Output::Transfer(Cargo::Dump(frame), outline));
                    if let Some(dump) = dump {
                        self.checks.hold_dump(frame, dump, self.now);
                    }
                }
                Done::Dumped(..) => {}
                Done::Saved(state, game) => self.saver.saved(&state, game, &mut self.outbox),
            }
        }
    }

    /// The next thing that the game must do in this poll.
    pub(crate) fn next_duty(&mut self) -> Option<Duty> {
        self.collect();
        while !self.has_ended() {
            if !self.deferred
                && let Some(duty) = self.replica.as_mut()?.runner_mut().next_duty()
            {
                return Some(duty);
            }
            match self.make_progress() {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.fail(error),
            }
        }
        None
    }

    /// Loads, saves or runs one frame. Returns whether there was anything to do.
    fn make_progress(&mut self) -> Result<bool, Malformed> {
        let Some(replica) = &mut self.replica else {
            return Ok(false);
        };
        let has_progressed = match replica.footing() {
            // Whoever has played in a match gets its last ticks, even if a reload is in the way.
            _ if self.deferred && replica.has_started() && self.uplink.is_final() => {
                return Ok(false);
            }
            _ if self.deferred => false,
            Footing::Lobby => false,
            Footing::Bare | Footing::Stopped { .. } => self.load()?,
            _ if self.saver.is_wanted() => {
                self.saver.ask(&mut self.journal);
                replica.runner_mut().ask(Duty::Save);
                true
            }
            _ if !replica.has_budget() => return Ok(false),
            Footing::CatchingUp | Footing::Live => self.run_frame()?,
        };
        if !has_progressed {
            let end = self.replica.as_ref().and_then(Replica::end);
            match end.filter(|_| self.closed_by().is_some()) {
                Some(reason) => self.undergo(Happening::End(reason.clone())),
                None => self.undergo(Happening::RanOut),
            };
        }
        Ok(has_progressed)
    }

    fn load(&mut self) -> Result<bool, Malformed> {
        let Some(replica) = &mut self.replica else {
            return Ok(false);
        };
        if replica.restart_world(self.uplink.is_final()) {
            return Ok(true);
        }
        let packed = (self.contact.fresh()).and_then(|_| self.download.take(replica.first_frame()));
        let len = packed.as_ref().map(|packed| packed.len() as u64);
        packed.map(|packed| replica.unpack(packed)).transpose()?;
        let has_loaded = replica.load(&mut self.journal, &mut self.notices)?;
        if let Some(len) = len {
            self.tell(&Upstream::Downloaded(len));
        }
        if has_loaded {
            self.checks.world_replaced();
            self.download.forget_fetch();
        }
        Ok(has_loaded)
    }

    fn run_frame(&mut self) -> Result<bool, Malformed> {
        let Some(replica) = &mut self.replica else {
            return Ok(false);
        };
        let (pace, fresh) = (
            replica.pace(&self.contact, self.is_local),
            self.contact.fresh(),
        );
        let ran = replica.run_frame(
            (pace, fresh),
            &mut self.uplink,
            &mut self.journal,
            &mut self.notices,
        )?;
        match (ran, fresh) {
            (Some(number), Some(fresh)) if number >= fresh && replica.is_asked_to_save() => {
                self.saver.want_for_host(number + 1, &mut self.outbox);
            }
            (_, Some(fresh)) if replica.arrive(fresh, ran.is_none()) => {
                // The lag limit applies from here on, so the host must not go by an older datagram.
                let progress = Upstream::Play(replica.progress());
                self.tell(&progress);
                self.tell(&Upstream::Arrived);
                self.uplink.arrive();
            }
            _ => {}
        }
        Ok(ran.is_some())
    }
}

impl Recipient for Follower {
    fn handle(&mut self, reliable: bool, bytes: &[u8], at: Nanos) -> Result<(), Reason> {
        if self.closed_by().is_some() {
            return Ok(());
        }
        self.last_heard = self.last_heard.max(at);
        match Downstream::decode(bytes)? {
            Some(Downstream::Welcome(welcome)) => Ok(self.welcome(welcome)?),
            Some(Downstream::Recall(first_frame, next_frame)) if self.is_reconnecting() => {
                self.testify(first_frame, next_frame);
                Ok(())
            }
            // A datagram can overtake the welcome.
            _ if !self.is_connected() => Ok(()),
            Some(Downstream::Frames(frames)) => {
                if !reliable {
                    self.uplink.count_datagram(bytes, at);
                }
                let replica = self
                    .replica
                    .as_mut()
                    .filter(|_| self.contact.fresh().is_some());
                replica.map_or(Ok(()), |it| {
                    it.receive(&frames, (at, reliable), &mut self.uplink)
                })
            }
            Some(message) => Ok(self.news(message)?),
            None => Ok(()),
        }
    }

    fn handle_transfer(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(), Reason> {
        self.last_heard = self.now;
        match (cargo, &self.replica) {
            (Cargo::Snapshot(_) | Cargo::RestOfSnapshot(_), _) => {
                self.download.finish(cargo, bytes)?
            }
            (Cargo::Evidence(of_match), Some(replica))
                if of_match == replica.first_frame() && !self.has_ended() =>
            {
                let evidence = Box::new(Evidence::decode(&bytes)?);
                check_players(evidence.players(), replica.settings().max_players)?;
                self.journal.push(JournalEntry::Evidence(evidence));
                self.tell(&Upstream::GotEvidence);
            }
            (Cargo::Evidence(_), _) => {}
            (Cargo::Dump(_), _) => return Err(OUT_OF_TURN.into()),
        }
        Ok(())
    }

    fn close(&mut self, reason: Reason) {
        self.cut_off(Happening::CannotDial(reason));
    }
}
