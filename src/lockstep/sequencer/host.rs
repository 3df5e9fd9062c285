//! The sequencer: it takes people in and sees them off, match after match, and tells everyone who is there.

use std::time::Duration;

use bytes::Bytes;

use super::chair::Chair;
use super::course::MatchPhase;
use super::current::CurrentMatch;
use super::door::{Admission, Descent, Door};
use super::household::Household;
use super::leadership::Leadership;
use super::life::{Cue, Standing, World};
use super::link::{LinkHealth, MemberLink};
use super::links::Links;
use super::members::{MemberRecord, Members, Visit};
use super::regency::Regency;
use super::takeover;
use super::timers::{Timer, Timers};
use crate::ids::{MemberId, PeerId, PlayerId, Tick};
use crate::lockstep::applicant::Applicant;
use crate::lockstep::charter::Ban;
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos, SECOND};
use crate::lockstep::config::{HouseRules, MatchConfig, StartRule};
use crate::lockstep::directive::{Directive, Refusal};
use crate::lockstep::downstream::{Downstream, Origin, StreamStart, Welcome};
use crate::lockstep::election::{Inheritance, Victory};
use crate::lockstep::hello::{Bookmark, Hello, Holding, Rejoin};
use crate::lockstep::keeping::{Chronicle, LastCommands, Revival, Stamp};
use crate::lockstep::limits::MAX_NUMBER;
use crate::lockstep::line::{HostLine, LineHealth};
use crate::lockstep::member::{Member, SeatIndex};
use crate::lockstep::outbox::{Cargo, Outbox};
use crate::lockstep::sequel::Sequel;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::speed::Speed;
use crate::lockstep::succession::{Entry, HostStatus, Tail, TicketKey};
use crate::lockstep::token::SeatToken;
use crate::lockstep::upstream::{ChatLine, Upstream};
use crate::reason::{MAX_REASON_BYTES, Reason};
use crate::text::cut;
use crate::wire::Malformed;

/// How long a relay's players may all be cut off before a full table of newcomers takes their place.
const ORPHAN_WAIT: Nanos = 10 * SECOND;
/// Roster changes are gathered this long, so that nobody can flood the rest with them.
const ROSTER_INTERVAL: Nanos = 50 * MILLISECOND;
/// A tenure ends in its host's epoch, so that two hosts of one match never give the same.
const TENURE_STEP: u64 = 16;
const STATUS_INTERVAL: Nanos = 500 * MILLISECOND;

/// Seals everyone's play into frames, match after match, and keeps the roster.
#[derive(Debug)]
pub(crate) struct Sequencer {
    redial_limit: Duration,
    is_offline: bool,
    /// Whether the lobby is one that a match's players came back to. It starts when they are ready.
    is_reunion: bool,
    door: Door,
    members: Members,
    links: Links,
    timers: Timers,
    current: CurrentMatch,
    /// With host migration.
    regency: Option<Box<Regency>>,
    /// In a room.
    leadership: Option<Box<Leadership>>,
}

impl Sequencer {
    /// Opens a lobby. Without a player of its own, the host gets the news through a clerk.
    pub(crate) fn new(
        config: &MatchConfig,
        settings: MatchSettings,
        host_id: u64,
        has_player: bool,
    ) -> Self {
        let first_frame = settings.first_tick.0;
        Self::open(config, (settings, first_frame), host_id, has_player)
    }

    fn open(
        config: &MatchConfig,
        (settings, first_frame): (MatchSettings, u64),
        host_id: u64,
        has_player: bool,
    ) -> Self {
        let mut members = Members::new(&settings);
        let door = Door::new(host_id, config);
        Self {
            current: CurrentMatch::new(
                config,
                settings.clone(),
                first_frame,
                (&mut members, door.bans()),
            ),
            is_reunion: false,
            redial_limit: config.redial_limit(has_player),
            is_offline: config.is_offline(),
            door,
            links: Links::new(settings.seats(), !has_player),
            timers: Timers::new(settings.seats()),
            members,
            regency: None,
            leadership: config.is_led.then(Box::default),
        }
    }

    /// Makes the match outlive this host, its first.
    pub(crate) fn name_successors(&mut self, config: &MatchConfig, entry: Entry) {
        self.regency = Some(Box::new(Regency::new(0, (HouseRules::of(config), entry))));
    }

    /// Makes a room's match outlive this relay, its first.
    pub(crate) fn issue_tickets(&mut self, key: TicketKey) {
        self.door.issue_tickets(key);
    }

    /// Carries on a match whose host is lost, with `settings` and the `applicants` who have pledged. The
    /// first of those is this host's own player.
    pub(crate) fn take_over(
        rules: (&MatchConfig, MatchSettings),
        (inheritance, victory): (Inheritance, &Victory),
        applicants: Vec<Applicant>,
        start: (u64, Nanos),
    ) -> Self {
        let estate = &inheritance.estate;
        let mut regency = Regency::new(victory.epoch, (estate.rules.clone(), estate.entry));
        let succession = inheritance.succession.clone();
        let mut this = Self::inherit(rules, (inheritance, victory), &[], start);
        this.take_in(applicants, &victory.leavers);
        regency.inherit(&succession, &this.members, start.1);
        this.regency = Some(Box::new(regency));
        this.review_succession(|_| false);
        this
    }

    /// Takes a stored room up again.
    pub(crate) fn revive(
        rules: (&MatchConfig, MatchSettings),
        revival: Revival,
        host_id: u64,
    ) -> Self {
        let mut this = Self::inherit(
            rules,
            (revival.inheritance, &revival.victory),
            &revival.last_commands,
            (host_id, 0),
        );
        this.leadership = Some(Box::new(Leadership::new(revival.owner)));
        if this.current.course().seals_frames() {
            this.current.set_anchor(revival.anchor);
            let mut welcome = this.welcome_for(0, None);
            welcome.settings.first_tick = this.tick();
            this.links.tell_clerk(&Downstream::Welcome(welcome));
            (this.links).start_clerk_at(this.current.sealer().next_frame());
        }
        this.take_in(revival.applicants, &[]);
        this
    }

    /// The match of the host before. Until [`take_in`](Self::take_in), its members count as connected.
    fn inherit(
        (config, settings): (&MatchConfig, MatchSettings),
        (mut inheritance, victory): (Inheritance, &Victory),
        last_commands: &[LastCommands],
        (host_id, now): (u64, Nanos),
    ) -> Self {
        // A new lobby has numbers of its own, so that nobody takes it for a match that began elsewhere.
        let first_frame = inheritance.position.first_frame
            + inheritance.play.as_ref().map_or(victory.epoch, |_| 0);
        let mut this = Self::open(config, (settings, first_frame), host_id, !config.is_led);
        this.links.begin_poll(now);
        this.current.begin_poll(now);
        let loose = takeover::inherit_seats(&inheritance, &mut this.members);
        let play = inheritance.play.take();
        let state = play.as_ref().map(|(_, state)| state);
        let Inheritance {
            mut estate, bans, ..
        } = inheritance;
        (estate.lineage).branch(inheritance.host_id, state.map_or(0, |it| it.frame));
        let descent = Descent {
            lineage: estate.lineage,
            key: victory.key,
            epoch: victory.epoch,
            last_known: loose.last_known,
        };
        this.door.inherit(descent, bans, estate.departures);

        let is_current = estate.first_frame == inheritance.position.first_frame;
        let began_from_save = is_current && estate.began_from_save;
        this.is_reunion = inheritance.is_over || !is_current || estate.is_reunion;
        match play {
            Some((frames, state)) if state.frame > first_frame || began_from_save => {
                (this.current).inherit((frames, &state), inheritance.agreed, began_from_save);
            }
            Some(_) => this.current.begin_loading(&this.members, &mut this.timers),
            None => {}
        }
        if let Some((tick, reason, sequel)) = estate.end.filter(|_| is_current) {
            this.current.course_mut().plan_end(tick, reason, sequel);
        }
        (last_commands.iter()).for_each(|it| this.current.take_last_commands(it));
        for seat in loose.cut_short {
            this.current.interrupt(seat, Reason::HostChanged);
        }
        for (seat, member, reason) in loose.gone {
            this.current.vacate(seat, member, &reason, false);
        }
        for (seat, reason) in loose.absent {
            this.current.interrupt(seat, reason.clone());
            this.leave_behind(seat, reason);
        }
        this
    }

    /// Seats those who have come to a host that takes over, and holds the seats of the rest but `leavers`.
    fn take_in(&mut self, applicants: Vec<Applicant>, leavers: &[MemberId]) {
        for applicant in applicants {
            let peer = applicant.peer;
            if let Err(reason) = self.admit(applicant) {
                self.links.turn_away(peer, reason);
            }
        }
        for seat in 0..self.settings().seats() {
            let Some(record) = self.members.get(seat) else {
                continue;
            };
            if leavers.contains(&record.id()) {
                self.apply(seat, Cue::Removed(Reason::Left));
            } else if self.links.get(seat).is_none() {
                self.leave_behind(seat, Reason::TimedOut);
            } else if matches!(record.standing(), Standing::Awaiting { .. }) {
                self.current.interrupt(seat, Reason::HostChanged);
            }
        }
        self.send_roster();
    }

    /// A member of the host before is not here, and may lack any of the frames in hand.
    fn leave_behind(&mut self, seat: SeatIndex, reason: Reason) {
        let resume_from = self.current.sealer().sealed().first();
        self.apply(
            seat,
            Cue::Lost {
                reason,
                resume_from,
            },
        );
    }

    /// Once a match is over, opens the lobby of the next. It must have as many seats.
    pub(crate) fn reopen(&mut self, config: &MatchConfig, settings: MatchSettings) {
        let Some(sequel) = self.sequel() else { return };
        // The gap keeps every datagram of the last match apart from this one's.
        let first_frame = self.current.sealer().next_frame() + 1;
        self.current = CurrentMatch::new(
            config,
            settings,
            first_frame,
            (&mut self.members, self.door.bans()),
        );
        self.current.begin_poll(self.links.now());
        (self.current).set_stalled(self.status() == HostStatus::Stalled);
        self.timers.stop_shared();
        self.door.open(config);
        self.is_reunion = sequel == Sequel::Lobby;
        if sequel == Sequel::Rematch {
            self.leave_lobby();
        }
    }

    // What the host reads.

    pub(crate) fn settings(&self) -> &MatchSettings {
        self.current.settings()
    }

    pub(crate) fn outbox(&mut self) -> &mut Outbox {
        self.links.outbox()
    }

    pub(crate) fn tick(&self) -> Tick {
        self.current.sealer().tick()
    }

    pub(crate) fn fraction(&self) -> f32 {
        self.current.sealer().fraction()
    }

    pub(crate) fn speed(&self) -> Speed {
        self.current.speed()
    }

    pub(crate) fn line(&self) -> HostLine {
        self.links.line(self.current.sealer())
    }

    /// What follows the match, once it is over.
    pub(crate) fn sequel(&self) -> Option<Sequel> {
        match self.current.course().phase() {
            MatchPhase::Over(sequel) => Some(sequel),
            _ => None,
        }
    }

    /// Why the match ended, once it has disbanded.
    pub(crate) fn closed_by(&self) -> Option<&Reason> {
        self.current
            .course()
            .end_reason()
            .filter(|_| self.sequel() == Some(Sequel::Disband))
    }

    pub(crate) fn keeps_waiting(&self, peer: PeerId) -> bool {
        self.door.keeps_waiting(peer)
    }

    /// Whether this is a lobby that nobody is in or waits for.
    pub(crate) fn is_deserted(&self) -> bool {
        self.current.course().is_in_lobby()
            && self.door.waiting() == 0
            && self
                .members
                .all()
                .all(|(_, it)| it.standing().is_reserved())
    }

    /// The players who are here or have just been cut off.
    pub(crate) fn player_count(&self) -> usize {
        (self.members).count_players(|it| !it.is_reserved())
    }

    /// Whether a newcomer, or someone from a saved match, would be let in.
    pub(crate) fn is_joinable(&self) -> bool {
        let in_lobby = self.current.course().is_in_lobby();
        (in_lobby || self.current.course().is_under_way())
            && (self.door.newcomer_seat(&self.members, in_lobby).is_ok()
                || self.members.player_who(Standing::is_reserved).is_some())
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = Member> {
        self.members.all().map(|(seat, record)| Member {
            lag: (self.links)
                .lag(seat, &self.members, self.current.sealer(), self.settings())
                .unwrap_or_default(),
            ..self.members.describe(seat, record)
        })
    }

    pub(crate) fn member_at(&self, peer: PeerId) -> Option<MemberId> {
        Some(self.members.get(self.links.seat_of(peer)?)?.id())
    }

    pub(crate) fn bans(&self) -> &[Ban] {
        self.door.bans()
    }

    pub(crate) fn status(&self) -> HostStatus {
        self.regency
            .as_ref()
            .map(|it| it.status())
            .unwrap_or_default()
    }

    /// Whether a hello has the ticket of a member, who then needs no approval.
    pub(crate) fn knows(&self, hello: &Hello) -> bool {
        let member = self.door.vouches_for(hello);
        member.is_some_and(|id| hello.is_standby || self.members.find(id).is_some())
    }

    // Rooms.

    /// What the leader has just asked for. Take it after each message.
    pub(crate) fn take_directive(&mut self) -> Option<Directive> {
        self.leadership.as_mut()?.take_directive()
    }

    pub(crate) fn refuse(&mut self, peer: PeerId, refusal: Refusal) {
        if let Some(seat) = self.links.seat_of(peer) {
            self.links.tell(seat, &Downstream::Refused(refusal));
        }
    }

    fn review_leadership(&mut self) {
        let leadership = self.leadership.as_mut();
        if leadership.is_some_and(|it| it.review(&self.members, &self.door, &mut self.links)) {
            self.send_roster();
            (self.leadership.iter_mut()).for_each(|it| it.announce(&self.door, &mut self.links));
        }
    }

    pub(crate) fn is_in_lobby(&self) -> bool {
        self.current.course().is_in_lobby()
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.current.course().seals_frames()
    }

    /// Whether time passes for it, though nobody says anything.
    pub(crate) fn is_active(&self) -> bool {
        !self.is_in_lobby() && !self.current.is_stalled()
    }

    /// When the clock calls for the next frame.
    pub(crate) fn next_frame_at(&self) -> Option<Nanos> {
        self.current.sealer().due().filter(|_| self.has_begun())
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.current.held_bytes()
    }

    /// Whether a room that lasts has players who wait for a world that neither it nor any player has.
    pub(crate) fn has_lost_world(&self) -> bool {
        self.current.lasts() && self.has_begun() && self.timers.has_fired(Timer::Orphan)
    }

    /// Whether a room that lasts has a [`chronicle`](Self::chronicle).
    pub(crate) fn can_be_written(&self) -> bool {
        !self.has_begun() || self.current.anchor().is_some()
    }

    pub(crate) fn stamp(&self) -> Stamp {
        let directives = self.leadership.as_ref().map_or(0, |it| it.revision());
        self.household().stamp(directives)
    }

    /// The match of a room that lasts, whose rules are `config`. `None` while the relay lacks its world.
    pub(crate) fn chronicle(&self, config: &MatchConfig) -> Option<Chronicle> {
        (self.household()).chronicle(HouseRules::of(config), self.leadership.as_ref()?.owner())
    }

    fn household(&self) -> Household<'_> {
        Household {
            door: &self.door,
            members: &self.members,
            current: &self.current,
            is_reunion: self.is_reunion,
        }
    }

    /// In a room that lasts: whoever waits for a snapshot that nobody can make starts again from the relay's.
    fn watch_world(&mut self) {
        let waits = |it: &Standing| matches!(it, Standing::Awaiting { .. });
        let waiting = self.members.all().find(|(_, it)| waits(it.standing()));
        let has_world = self.members.player_who(Standing::offers_world).is_some();
        match waiting.map(|(seat, _)| seat).filter(|_| !has_world) {
            None => self.timers.stop(Timer::Orphan),
            Some(_) if self.current.anchor().is_none() => {
                self.timers.set_if_stopped(Timer::Orphan, ORPHAN_WAIT);
            }
            Some(seat) => self.lose(seat, Reason::Lost("the player with the world left".into())),
        }
    }

    // What the host asks.

    pub(crate) fn obey(&mut self, directive: Directive, random: [u8; 16]) -> Result<(), Refusal> {
        match directive {
            Directive::GameSettings(bytes) => self.set_game_settings(bytes)?,
            Directive::Start => self.start()?,
            Directive::EndAt(tick) => self.end_at(tick, Reason::Finished),
            Directive::PlayAgain(sequel) => self.play_again(sequel)?,
            Directive::Kick(member, text) => self.remove(member, &text, false)?,
            Directive::Ban(member, text) => self.remove(member, &text, true)?,
            Directive::Unban(member) => self.unban(member)?,
            Directive::OpenSeat(seat) => self.open_seat(seat)?,
            Directive::GiveSeat(seat, member) => self.give_seat(seat, member, random)?,
        }
        Ok(())
    }

    /// Asks the members to elect a successor. The match goes on here until one asks for pledges.
    pub(crate) fn hand_over(&mut self) -> Result<(), Refusal> {
        if self.current.course().ends_by(self.tick()) {
            return Err(Refusal::MatchOver);
        }
        let regency = self.regency.as_mut();
        let yields = regency.is_some_and(|it| it.yield_match(&mut self.timers));
        self.timers.stop(Timer::Succession);
        yields.then_some(()).ok_or(Refusal::NoSuccessor)
    }

    /// Ends the lobby, with whoever is in it.
    fn start(&mut self) -> Result<(), Refusal> {
        self.check_lobby()?;
        (self.members.player_who(Standing::is_connected)).ok_or(Refusal::NoPlayers)?;
        self.leave_lobby();
        Ok(())
    }

    fn check_lobby(&self) -> Result<(), Refusal> {
        (self.current.course().is_in_lobby().then_some(())).ok_or(Refusal::LobbyClosed)
    }

    fn set_game_settings(&mut self, bytes: Vec<u8>) -> Result<(), Refusal> {
        self.check_lobby()?;
        if self.current.set_game_settings(bytes) {
            self.members.touch_ready_flags(false);
            for (seat, record) in self.members.all() {
                // Whoever is still in the last match gets them with its welcome.
                if let (Standing::Idle(_), Some(link)) =
                    (record.standing(), self.links.get_mut(seat))
                {
                    link.set_settings_stale(true);
                }
            }
            self.send_game_settings();
        }
        Ok(())
    }

    pub(crate) fn set_speed(&mut self, speed: Speed) {
        self.current.set_speed(speed);
    }

    /// Ends the match for good, with a last check, once `tick` ticks have run.
    pub(crate) fn end_at(&mut self, tick: Tick, reason: Reason) {
        let tick = tick.max(self.tick());
        self.current
            .course_mut()
            .plan_end(tick, reason, Sequel::Disband);
    }

    /// Ends the match now, with a last check, and keeps its members for another.
    fn play_again(&mut self, sequel: Sequel) -> Result<(), Refusal> {
        match self.current.course().phase() {
            MatchPhase::Over(_) => return Err(Refusal::MatchOver),
            MatchPhase::Lobby(_) if sequel == Sequel::Rematch => self.start()?,
            MatchPhase::Lobby(_) => {}
            _ => {
                let tick = self.tick();
                self.current
                    .course_mut()
                    .plan_end(tick, Reason::Finished, sequel);
            }
        }
        Ok(())
    }

    /// Removes a member, connected or not, and with `bans` keeps that person out.
    fn remove(&mut self, id: MemberId, text: &str, bans: bool) -> Result<(), Refusal> {
        let found = self.members.find(id).filter(|(_, it)| !it.is_local());
        let (seat, record) = found.ok_or(Refusal::NoSuchMember)?;
        let text = cut(text, MAX_REASON_BYTES);
        if bans && !self.door.ban(record.ban(text)) {
            return Err(Refusal::TooManyBans);
        }
        let reason = if bans { Reason::Banned } else { Reason::Kicked };
        // The same person may also be here as a spectator, or as a player.
        let ban = self.door.bans().last().filter(|_| bans);
        let is_same =
            |it: &MemberRecord| !it.is_local() && ban.is_some_and(|ban| ban.names(&it.proof()));
        let gone = self
            .members
            .all()
            .filter(|(at, it)| *at == seat || is_same(it));
        for (seat, id) in gone.map(|(at, it)| (at, it.id())).collect::<Vec<_>>() {
            self.members.disown(seat, id);
            self.apply(seat, Cue::Removed(reason(text.into())));
        }
        Ok(())
    }

    fn unban(&mut self, member: MemberId) -> Result<(), Refusal> {
        (self.door.unban(member).then_some(())).ok_or(Refusal::NoSuchMember)
    }

    /// Lets the next newcomer take over the seat of a player who is not here.
    fn open_seat(&mut self, player: PlayerId) -> Result<(), Refusal> {
        let seat = player.index();
        match self.members.is_player(seat) && self.apply(seat, Cue::Opened) {
            true => Ok(()),
            false => Err(Refusal::SeatUnavailable(player)),
        }
    }

    /// In the lobby: moves a player to a seat that is free, or whose player is not here.
    fn give_seat(
        &mut self,
        player: PlayerId,
        id: MemberId,
        random: [u8; 16],
    ) -> Result<(), Refusal> {
        self.check_lobby()?;
        let found = self.members.players().find(|(_, it)| it.id() == id);
        let found = found.filter(|(_, it)| matches!(it.standing(), Standing::Idle(_)));
        let (from, record) = found.ok_or(Refusal::NoSuchMember)?;
        let (claim, to) = (record.claim(), player.index());
        if !self.members.is_player(to) || self.links.get(to).is_some() {
            return Err(Refusal::SeatUnavailable(player));
        }
        self.apply(to, Cue::Removed(Reason::SeatGiven));
        self.members.relocate(from, to);
        self.links.relocate(from, to);
        let token = self.members.issue_token(to, random);
        if let Some(record) = self.members.get(to).filter(|it| !it.is_local()) {
            self.door.note_move((id, claim), record, token);
        }
        self.welcome(to, Some(token));
        Ok(())
    }

    // Admission.

    /// Gives an applicant a seat, now or once it is known whether there is one.
    pub(crate) fn admit(&mut self, applicant: Applicant) -> Result<(), Reason> {
        let now = self.links.now();
        if applicant.hello.is_standby {
            // It takes this host for a successor still, and may want to follow.
            return Err(
                match self.knows(&applicant.hello) && self.status() == HostStatus::Holds {
                    true => Reason::HostChanged,
                    false => Reason::FailedToConnect("nobody stands by here".into()),
                },
            );
        }
        match self.current.course().phase() {
            MatchPhase::Ending if self.current.course().keeps_members() => {
                self.door.park(applicant, now)
            }
            MatchPhase::Ending | MatchPhase::Over(_) => Err(Reason::Finished),
            _ => self.consider(applicant, now),
        }
    }

    fn consider(&mut self, mut applicant: Applicant, since: Nanos) -> Result<(), Reason> {
        let in_lobby = self.current.course().is_in_lobby();
        let missed_token = self.door.update(&mut applicant.hello);
        match self.door.decide(&applicant, &self.members, in_lobby) {
            Ok(admission) => self.seat(admission, applicant, missed_token),
            // If everyone here has crashed, the seats will soon be free.
            Err(Reason::Full | Reason::Refused(_))
                if !in_lobby
                    && !applicant.hello.spectate
                    && !self.current.lasts()
                    && !self.has_life(since) =>
            {
                self.door.park(applicant, since)?;
            }
            Err(reason) => {
                // The host's game hears who took the last seat before anyone is told that it's gone.
                self.send_roster();
                return Err(reason);
            }
        }
        Ok(())
    }

    /// Whether anyone who has a world has been there after `since`.
    fn has_life(&self, since: Nanos) -> bool {
        let mut holders = self
            .members
            .all()
            .filter(|(_, it)| self.keeps_match_alive(it.standing()));
        holders.any(|(seat, _)| {
            (self.links.get(seat)).is_some_and(|link| link.shows_life(since, self.links.now()))
        })
    }

    fn keeps_match_alive(&self, standing: &Standing) -> bool {
        match self.current.course().phase() {
            MatchPhase::Loading => standing.is_connected(),
            _ => standing.offers_world(),
        }
    }

    fn seat(
        &mut self,
        admission: Admission,
        applicant: Applicant,
        missed_token: Option<SeatToken>,
    ) {
        let Applicant {
            peer,
            name,
            proof,
            hello,
            random,
        } = applicant;
        let is_new = matches!(admission, Admission::TakeOver(_) | Admission::Free(_));
        let (seat, rejoin) = match admission {
            Admission::Return(seat) | Admission::Author(seat) => {
                if self.current.course().is_in_lobby() {
                    self.members.rename(seat, name);
                }
                let id = self.members.get(seat).map(|record| record.id());
                (seat, hello.rejoin.filter(|it| Some(it.member) == id))
            }
            Admission::TakeOver(seat) | Admission::Free(seat) => {
                self.apply(seat, Cue::Removed(Reason::SeatGiven));
                self.members.add(seat, name, proof.account.clone());
                (seat, None)
            }
        };
        if rejoin.is_none() {
            let resume_from = self.resume_from(seat);
            self.apply(seat, Cue::Superseded { resume_from });
            if let (Some(regency), Some(record)) = (&mut self.regency, self.members.get(seat)) {
                regency.note_restart(record.id());
            }
        }
        // If this hello is an old one that came late, the session must dial once more and not give up.
        let lost =
            (self.links.get(seat)).map(|_| Reason::Lost("a newer connection took over".into()));
        lost.iter()
            .for_each(|reason| self.links.close(seat, reason));
        // Another host has numbered its peers in its own way, and may be seating another game of this member.
        let tenure = self.members.get(seat).map_or(0, |it| it.visit().tenure);
        let epoch = self.regency.as_ref().map_or(0, |it| it.epoch());
        let next = peer.0.max(tenure / TENURE_STEP + 1) * TENURE_STEP + epoch % TENURE_STEP;
        // A session that comes back as someone new is no newer for that.
        let known = rejoin.or(hello.rejoin.filter(|_| is_new));
        let visit = Visit {
            peer: Some(peer),
            // The last one may be a peer's lie, and this one must still be a number that can be read.
            tenure: known.map_or(next.min(MAX_NUMBER), |rejoin| rejoin.tenure),
            proof,
            build: hello.build.clone(),
        };
        self.members.set_visit(seat, visit);
        self.links.open(seat, peer);
        let past = rejoin.map_or((None, false), |it| self.vet(it, hello.tail));
        let plan = (self.current).connect(seat, past, lost, &mut self.members, &mut self.timers);

        // The author's own token must go on working, in case this host is someone else.
        let claim = self.members.get(seat).and_then(|record| record.claim());
        let shown = (hello.token.map(|it| it.digest())).or(hello.voucher.and_then(|it| it.claim));
        let is_own_save = admission == Admission::Author(seat) && peer == PeerId::HOST;
        let has_token = claim.is_some() && (is_own_save || shown == claim);
        let token = (!has_token).then(|| self.members.issue_token(seat, random));
        if let (true, Some(token), Some(record)) = (is_new, token, self.members.get(seat)) {
            (self.door).note_newcomer(&hello, (record.id(), token), &self.members);
        }
        self.welcome(seat, token.or(missed_token));
        self.start_frames(seat, plan);
        // This host may be gone before its next review, and one who returns must then know the successors.
        if rejoin.is_some() {
            self.timers.stop(Timer::Succession);
        }
    }

    /// How far a returning session has come in this match's frames, and whether its world is in doubt.
    fn vet(&self, rejoin: Rejoin, tail: Option<Tail>) -> (Option<Bookmark>, bool) {
        let Some(bookmark) = rejoin
            .bookmark
            .filter(|_| rejoin.host_id != self.door.host_id())
        else {
            return (rejoin.bookmark, false);
        };
        let lineage = self.door.lineage();
        if !lineage.is_some_and(|it| it.includes(rejoin.host_id, bookmark.ran)) {
            return (None, false);
        }
        let is_sound = bookmark.holding != Holding::StoppedWorld
            && tail.is_some_and(|tail| self.current.has_tail(tail, bookmark.ran));
        let bookmark = Bookmark {
            next: bookmark.ran,
            ..bookmark
        };
        (Some(bookmark), !is_sound)
    }

    fn welcome_for(&self, seat: SeatIndex, token: Option<SeatToken>) -> Welcome {
        let record = self.members.get(seat);
        Welcome {
            host_id: self.door.host_id(),
            first_frame: self.current.sealer().first_frame(),
            member: record.map(|it| it.id()).unwrap_or_default(),
            tenure: record.map_or(0, |it| it.visit().tenure),
            seat,
            token,
            commands_sealed: self
                .current
                .sealer()
                .chair(seat)
                .map_or(0, Chair::commands_sealed),
            redial_limit: self.redial_limit,
            epoch: (self.door.descent().map(|it| it.epoch))
                .or(self.regency.as_ref().map(|it| it.epoch())),
            ticket: record.and_then(|it| self.door.ticket_for(it.id())),
            settings: self.settings().clone(),
        }
    }

    fn welcome(&mut self, seat: SeatIndex, token: Option<SeatToken>) {
        if let Some(link) = self.links.get_mut(seat) {
            link.set_settings_stale(false);
        }
        let welcome = Downstream::Welcome(self.welcome_for(seat, token));
        self.links.tell(seat, &welcome);
        let everyone = Downstream::Roster(self.members().collect());
        self.links.tell(seat, &everyone);
        if let Some(leadership) = &self.leadership {
            (self.links).tell(seat, &Downstream::Leader(leadership.leader()));
        }
    }

    fn start_frames(&mut self, seat: SeatIndex, plan: Option<(Origin, u64)>) {
        if let Some((origin, from)) = plan
            && self.apply(seat, Cue::Synced { origin, from })
        {
            let fresh = self.current.sealer().next_frame();
            self.links.start_frames(
                seat,
                StreamStart {
                    origin,
                    from,
                    fresh,
                    speed: self.speed(),
                },
            );
        }
    }

    // A member's life.

    /// A connection ended, or is to end.
    pub(crate) fn disconnected(&mut self, peer: PeerId, reason: Reason) {
        match self.links.seat_of(peer) {
            Some(seat) => self.lose(seat, reason),
            None => self.door.stop_waiting(peer),
        }
    }

    fn lose(&mut self, seat: SeatIndex, reason: Reason) {
        if self.links.get(seat).is_some_and(MemberLink::is_local) {
            return self.end_at(self.tick(), reason);
        }
        let resume_from = self.resume_from(seat);
        self.apply(
            seat,
            Cue::Lost {
                reason,
                resume_from,
            },
        );
    }

    /// The first frame that the seat's session may lack, or have only as a draft.
    fn resume_from(&self, seat: SeatIndex) -> u64 {
        let acked = self.links.get(seat).and_then(MemberLink::acked);
        acked.map_or(u64::MAX, |it| it.min(self.current.sealer().sealed().end()))
    }

    /// Moves a member's life on, and tells everyone if it has dropped or gone. Returns whether the cue
    /// meant anything.
    fn apply(&mut self, seat: SeatIndex, cue: Cue) -> bool {
        if matches!(
            cue,
            Cue::Lost { .. } | Cue::Superseded { .. } | Cue::Removed(_)
        ) {
            // Nobody may hear of a member's going before its coming.
            self.send_roster();
        }
        let Some(change) = (self.current).apply(seat, cue, &mut self.members, &mut self.timers)
        else {
            return false;
        };
        let (reason, held) = match change.after {
            Standing::Reserved { .. } if let Some(reason) = change.lost => (reason, true),
            Standing::Held { reason, .. } if change.before.is_connected() => (reason, true),
            Standing::Gone(reason) => {
                let in_lobby = self.current.course().is_in_lobby();
                (self.door).see_off(change.member, change.claim, &reason, in_lobby);
                (reason, false)
            }
            _ => return true,
        };
        self.links.close(seat, &reason);
        let member = change.member;
        if let Some(regency) = self.regency.as_mut().filter(|_| !held) {
            regency.see_off(member, &reason);
        }
        self.timers.stop(Timer::Succession);
        self.links.tell_all(&Downstream::Gone {
            member,
            held,
            reason,
        });
        true
    }

    // What peers send. The connection says whose it is; a peer can't.

    /// Takes a message that arrived at `at`. A peer that breaks the protocol is disconnected.
    pub(crate) fn handle(&mut self, peer: PeerId, reliable: bool, bytes: &[u8], at: Nanos) {
        if let Some(seat) = self.links.seat_of(peer)
            && let Err(error) = self.dispatch(seat, reliable, bytes, at)
        {
            self.lose(seat, error.into());
        }
    }

    pub(crate) fn handle_transfer(&mut self, peer: PeerId, cargo: Cargo, bytes: Bytes) {
        if let Some(seat) = self.links.seat_of(peer)
            && let Err(error) = (self.current).take_transfer(seat, (cargo, bytes), &mut self.timers)
        {
            self.lose(seat, error.into());
        }
    }

    fn dispatch(
        &mut self,
        seat: SeatIndex,
        reliable: bool,
        bytes: &[u8],
        at: Nanos,
    ) -> Result<(), Malformed> {
        let (Some(message), Some(link), Some(standing)) = (
            Upstream::decode(bytes)?,
            self.links.get_mut(seat),
            self.members.standing(seat),
        ) else {
            return Ok(());
        };
        if !reliable && matches!(message, Upstream::Play(_)) {
            link.count_datagram(bytes, at);
        }
        let in_lobby = self.current.course().is_in_lobby();
        match message {
            Upstream::Chat(line) => self.chat(seat, line),
            Upstream::Data(data) => self.members.set_data(seat, data, in_lobby),
            Upstream::GotGameSettings => {
                link.settings_answered();
                // The host's own player reads them back before the next poll.
                if link.is_local() {
                    self.send_game_settings();
                }
            }
            Upstream::GotSuccession(version) => {
                let briefing = link.briefing_mut();
                briefing.answered = version.min(briefing.sent);
            }
            Upstream::StandsBy(readiness) => {
                if let (Some(regency), Some(record)) = (&mut self.regency, self.members.get(seat)) {
                    regency.hear(record.id(), readiness, self.links.now());
                }
            }
            Upstream::Direct(directive) => {
                let peer = link.peer();
                let heard = self
                    .leadership
                    .as_mut()
                    .map(|it| it.hear(peer, directive, &self.members));
                if let Err(refusal) = heard.unwrap_or(Err(Refusal::NotTheLeader)) {
                    self.refuse(peer, refusal);
                }
            }
            Upstream::Finished => {
                if self.apply(seat, Cue::Finished) {
                    // The list that comes with a welcome is no news, so the news goes first.
                    self.send_roster();
                    self.welcome(seat, None);
                    let plan = self.current.plan(seat, (None, false), &self.members);
                    self.start_frames(seat, plan);
                }
            }
            // The rest would be about the match before.
            _ if *standing == Standing::Finishing => {}
            Upstream::Ready(ready) if in_lobby && link.has_seen_settings() => {
                self.members.set_ready(seat, ready);
            }
            _ => (self.current).take(
                (seat, link),
                (message, at),
                &mut self.members,
                &mut self.timers,
            )?,
        }
        Ok(())
    }

    fn chat(&mut self, seat: SeatIndex, line: ChatLine<'_>) {
        let now = self.links.now();
        let may_chat = self.links.get_mut(seat).is_some_and(|it| it.may_chat(now));
        let Some(from) = self
            .members
            .get(seat)
            .filter(|_| may_chat)
            .map(|it| it.id())
        else {
            return;
        };
        self.send_roster();
        let to = line.to.clone();
        let hears = |seat| {
            let id = self.members.get(seat).map(|record| record.id());
            id == Some(from)
                || to
                    .as_ref()
                    .is_none_or(|to| id.is_some_and(|id| to.contains(&id)))
        };
        self.links.tell_those(hears, &Downstream::Chat(from, line));
    }

    // The poll.

    /// Starts a poll. Call it before handing over the poll's messages.
    pub(crate) fn begin_poll(&mut self, now: Nanos) {
        let gap = now - self.links.now();
        // A pause holds seats only while someone is there to wait.
        let is_paused = self.current.sealer().is_paused()
            && (self.members.player_who(Standing::offers_world)).is_some();
        (self.timers).advance(gap, is_paused || self.current.is_stalled());
        self.links.begin_poll(now);
        self.current.begin_poll(now);
        if gap > HITCH {
            self.current.restart_stall_timers(&mut self.timers);
        }
    }

    /// Once a poll: takes the state of the host's `line`, and asks `health` about one in every `stride`
    /// remote links, another share each time.
    pub(crate) fn update_health(
        &mut self,
        line: LineHealth,
        stride: usize,
        health: impl FnMut(PeerId) -> LinkHealth,
    ) {
        self.links.update_line(line, self.current.sealer().period());
        self.links.update_health(stride, health);
    }

    /// With host migration, once a poll. `is_lost` says whether a connection has fallen silent.
    pub(crate) fn review_succession(&mut self, is_lost: impl Fn(PeerId) -> bool) {
        if self.regency.is_none()
            || self.timers.is_running(Timer::Succession)
            || self.sequel().is_some()
        {
            return;
        }
        self.send_roster();
        let house = Household {
            door: &self.door,
            members: &self.members,
            current: &self.current,
            is_reunion: self.is_reunion,
        };
        if let Some(regency) = &mut self.regency {
            regency.review(&house, is_lost, &mut self.links, &mut self.timers);
        }
        (self.current).set_stalled(self.status() == HostStatus::Stalled);
    }

    /// Does all that is due, once the poll's messages are in.
    pub(crate) fn poll(&mut self) {
        if self.sequel().is_some() {
            return;
        }
        self.enforce_limits();
        if self.current.course().phase() != MatchPhase::Ending {
            for (applicant, since) in self.door.take_waiting() {
                let peer = applicant.peer;
                if let Err(reason) = self.consider(applicant, since) {
                    self.links.turn_away(peer, reason);
                }
            }
        }
        for (seat, cue) in (self.current).work(&mut self.members, &mut self.links, &mut self.timers)
        {
            self.apply(seat, cue);
        }
        if self.current.lasts() {
            self.current.rest_if_empty(&self.members);
            if self.has_begun() {
                self.watch_world();
            }
        }
        if !self.current.is_stalled() {
            self.change_phase();
        }
        self.pump();
        if self.sequel().is_none() {
            self.send_news();
            self.current.trim_history(&self.members, &self.links);
        }
    }

    fn enforce_limits(&mut self) {
        for seat in self.current.take_stallers(&self.links, &mut self.timers) {
            self.lose(seat, Reason::TimedOut);
        }
        for seat in 0..self.settings().seats() {
            let Some(record) = self.members.get(seat).filter(|it| !it.is_local()) else {
                continue;
            };
            let is_behind =
                |link| (self.current).is_too_far_behind(seat, link, record.standing().is_live());
            if self.timers.has_fired(Timer::Grace(seat)) {
                self.apply(seat, Cue::GraceOver);
            } else if self.timers.has_fired(Timer::Load(seat)) {
                self.lose(seat, Reason::LoadingTimedOut);
            } else if self.links.get(seat).is_some_and(is_behind) {
                self.lose(seat, Reason::TooFarBehind);
            }
        }
    }

    fn change_phase(&mut self) {
        let is_kept = self.current.lasts() && (self.has_begun() || self.current.began_from_save());
        if self.current.course().is_under_way() && self.links.has_clerk() && !is_kept {
            self.check_for_life();
        }
        self.is_reunion = self.is_reunion && self.player_count() > 0;
        let due_end = self.current.course().due_end(self.tick());
        match (self.current.course().phase(), due_end) {
            (MatchPhase::Lobby(_) | MatchPhase::Loading, Some((reason, sequel))) => {
                self.finish(reason, sequel);
            }
            (MatchPhase::Lobby(rule), _) if self.is_ready_to_start(rule) => self.leave_lobby(),
            (MatchPhase::Lobby(_), _) => self.send_game_settings(),
            (MatchPhase::Loading, _) if self.current.has_loaded(&self.members, &self.timers) => {
                self.run()
            }
            (MatchPhase::Ending, Some((reason, sequel)))
                if self.current.is_ready_to_end(&mut self.links, &self.timers) =>
            {
                self.finish(reason, sequel);
            }
            _ => {}
        }
    }

    /// On a relay: ends a match that has no players left, or no world.
    fn check_for_life(&mut self) {
        let is_running = self.current.course().phase() == MatchPhase::Running;
        let is_awaited = |it: &Standing| *it != Standing::Reserved { is_open: false };
        if self.members.player_who(is_awaited).is_none() {
            // The last leave is sealed first, unless a pause would hold it for ever.
            if !is_running
                || self.current.sealer().is_paused()
                || !self.current.sealer().has_leaves_to_tell()
            {
                self.end_at(self.tick(), Reason::Finished);
            }
            return;
        }
        if self
            .members
            .all()
            .any(|(_, it)| self.keeps_match_alive(it.standing()))
        {
            return self.timers.stop(Timer::Orphan);
        }
        self.timers.set_if_stopped(Timer::Orphan, ORPHAN_WAIT);
        let holds_world = |it: &Standing| it.world() != World::None;
        let may_come_back = !is_running || self.members.player_who(holds_world).is_some();
        let takers = self.members.count_players(Standing::is_connected) + self.door.waiting();
        let is_table_full =
            self.timers.has_fired(Timer::Orphan) && takers >= self.settings().players;
        if takers > 0 && (!may_come_back || is_table_full) {
            for seat in 0..self.settings().seats() {
                if self.links.get(seat).is_none() {
                    self.apply(seat, Cue::Removed(Reason::NoSnapshot));
                }
            }
            let sequel = match self.current.course().due_end(self.tick()) {
                Some((_, Sequel::Disband)) => Sequel::Disband,
                _ => Sequel::Anew,
            };
            self.finish(Reason::NoSnapshot, sequel);
        }
    }

    fn is_ready_to_start(&self, rule: StartRule) -> bool {
        let mut here = self
            .members
            .players()
            .filter(|(_, it)| it.standing().is_connected());
        let count = self.members.count_players(Standing::is_connected);
        let is_full = match self.members.are_owners_back() {
            Some(are_back) if !self.is_offline => are_back && count > 0,
            _ => count >= self.settings().players,
        };
        let are_ready = here.all(|(_, record)| record.is_ready());
        match rule {
            StartRule::Manual => false,
            _ if self.is_reunion => count > 0 && are_ready,
            StartRule::WhenFull => is_full,
            StartRule::WhenReady => is_full && are_ready,
        }
    }

    fn leave_lobby(&mut self) {
        self.members.disown_all();
        self.current.begin_loading(&self.members, &mut self.timers);
        self.send_game_settings();
        for seat in 0..self.settings().seats() {
            if let Some(Standing::Idle(_)) = self.members.standing(seat) {
                let plan = self.current.plan(seat, (None, false), &self.members);
                self.start_frames(seat, plan);
            }
        }
    }

    fn run(&mut self) {
        self.send_roster();
        let welcome = Downstream::Welcome(self.welcome_for(0, None));
        self.links.tell_clerk(&welcome);
        (self.current).run(&self.members, &mut self.links, &mut self.timers);
    }

    /// Seals and sends what the messages since the poll allow. Under Strict that saves a whole poll.
    pub(crate) fn pump(&mut self) {
        (self.current).pump(&mut self.members, &mut self.links, &mut self.timers);
    }

    /// Ends everything now: for the reason that was due, or `otherwise`.
    pub(crate) fn close(&mut self, otherwise: Reason) {
        if self.sequel() != Some(Sequel::Disband) {
            let due = self.current.course().due_end(self.tick());
            let due = due.filter(|(_, sequel)| *sequel == Sequel::Disband);
            self.finish(due.map_or(otherwise, |(reason, _)| reason), Sequel::Disband);
        }
    }

    /// Gives every peer every frame, reliably, and then the reason.
    fn finish(&mut self, reason: Reason, sequel: Sequel) {
        self.send_roster();
        (self.current).send_last_frames(&reason, &self.members, &mut self.links);
        self.current.course_mut().finish(reason.clone(), sequel);
        if sequel == Sequel::Disband {
            self.links.close_all(&reason);
            self.timers = Timers::new(self.settings().seats());
            self.door.disband(self.members.clear(), &reason);
            return;
        }
        self.links.tell_all(&Downstream::MatchOver(reason));
        self.members.disown_all();
        for seat in 0..self.settings().seats() {
            self.apply(seat, Cue::MatchOver);
        }
    }

    // News.

    fn send_game_settings(&mut self) {
        // A peer clears every flag on a change, also those set since, if it gets the change late.
        if (self.links).send_game_settings(
            &self.current.settings().game,
            self.current.course().is_in_lobby(),
        ) {
            self.members.touch_ready_flags(true);
        }
    }

    fn send_roster(&mut self) {
        let news = self.members.take_news();
        if !news.is_empty() {
            self.timers.set(Timer::Roster, ROSTER_INTERVAL);
            self.links.tell_all(&Downstream::Roster(news));
        }
    }

    fn send_news(&mut self) {
        if !self.timers.is_running(Timer::Roster) {
            self.send_roster();
        }
        self.review_leadership();
        self.timers.set_if_stopped(Timer::Status, STATUS_INTERVAL);
        if self.timers.has_fired(Timer::Status) {
            self.timers.set(Timer::Status, STATUS_INTERVAL);
            self.current.post_status(&self.members, &mut self.links);
        }
        self.links.send_status(false);
    }
}
