//! Finds a world for whoever lacks one: the saved game, a sound player's, or the last one left.

use bytes::Bytes;

use super::life::{Cue, Standing, World};
use super::links::Links;
use super::members::{Change, Members};
use super::mooring::Mooring;
use super::timers::{Timer, Timers};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::control::Control;
use crate::lockstep::downstream::{Downstream, Origin};
use crate::lockstep::hello::Bookmark;
use crate::lockstep::keeping::Anchor;
use crate::lockstep::limits::MAX_BACKLOG_FRAMES;
use crate::lockstep::log::Log;
use crate::lockstep::member::SeatIndex;
use crate::lockstep::outbox::{Cargo, Output};
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::{self, Packer};
use crate::reason::Reason;

/// A returning player who missed less than this runs the missed frames instead of loading a snapshot.
const RESUME_SECONDS: u64 = 20;
/// About what a home's line carries while a peer makes up for one missed second.
const BYTES_PER_MISSED_SECOND: u64 = 150_000;
/// How long a snapshot serves further joiners, so that a stream of them costs few saves.
const SHELF_LIFE: Nanos = 5 * SECOND;
/// While one is still being downloaded it costs no memory, and serves others for up to this long.
const SHARED_SECONDS: u64 = 120;
/// How long a donor may show no progress before another is asked.
const DONOR_PATIENCE: Nanos = 30 * SECOND;
/// How long a snapshot waits for the others' checksums to vouch for it.
const VOUCH_PATIENCE: Nanos = 2 * SECOND;
/// How long a joiner waits for another donor when those that are here have failed.
const FAILED_DONOR_PATIENCE: Nanos = 10 * SECOND;
/// How long a sound world that is cut off is waited for, before a lesser one becomes the match's.
const HELD_DONOR_PATIENCE: Nanos = 30 * SECOND;

/// The state on which `frame` runs.
#[derive(Debug, Clone)]
struct Stock {
    frame: u64,
    bytes: Bytes,
}

/// A snapshot on its way to one member, kept until it is there so that a broken download can go on.
#[derive(Debug)]
struct Parcel {
    seat: SeatIndex,
    stock: Stock,
    delivered: usize,
}

/// A request to one member for its state.
#[derive(Debug)]
struct Fetch {
    donor: SeatIndex,
    /// The frame after the request, and the tick there, once the request is sealed.
    at: Option<(u64, Tick)>,
    uploaded: u64,
    /// What the donor was last told of that.
    has_leisure: Option<bool>,
    bytes: Option<Bytes>,
}

#[derive(Debug)]
pub(super) struct Supply {
    tick_rate: u64,
    size_limit: usize,
    /// `None` with the time-outs off.
    donor_patience: Option<Nanos>,
    /// Compresses the saved game that the match starts from.
    saved_game: Option<Packer>,
    fetch: Option<Fetch>,
    stock: Option<Stock>,
    parcels: Vec<Parcel>,
    /// The size of the last snapshot.
    known_bytes: usize,
    /// Those who wait for a snapshot but could run the frames that they missed, and how many.
    undecided: Vec<(SeatIndex, u64)>,
    /// Those who were asked and gave nothing.
    failed: Vec<SeatIndex>,
    /// In a room that lasts.
    mooring: Option<Box<Mooring>>,
}

impl Supply {
    pub(super) fn new(
        settings: &MatchSettings,
        saved_game: Option<Packer>,
        mooring: Option<Mooring>,
    ) -> Self {
        Self {
            tick_rate: settings.tick_rate.into(),
            size_limit: snapshot::size_limit(settings),
            donor_patience: (settings.lag_limit).map(|_| DONOR_PATIENCE),
            saved_game,
            fetch: None,
            stock: None,
            parcels: Vec::new(),
            known_bytes: 0,
            undecided: Vec::new(),
            failed: Vec::new(),
            mooring: mooring.map(Box::new),
        }
    }

    pub(super) fn is_moored(&self) -> bool {
        self.mooring.is_some()
    }

    pub(super) fn mooring_mut(&mut self) -> Option<&mut Mooring> {
        self.mooring.as_deref_mut()
    }

    pub(super) fn anchor(&self) -> Option<&Anchor> {
        self.mooring.as_ref()?.anchor()
    }

    /// The size of the snapshots that it holds, each counted once.
    pub(super) fn held_bytes(&self) -> usize {
        let parcels = self.parcels.iter().map(|parcel| &parcel.stock.bytes);
        let mut held = Vec::from_iter(
            (parcels.chain(self.stock.as_ref().map(|stock| &stock.bytes)))
                .chain(self.fetch.as_ref().and_then(|it| it.bytes.as_ref()))
                .chain(self.anchor().and_then(|it| it.snapshot.as_ref()))
                .map(|bytes| (bytes.as_ptr(), bytes.len())),
        );
        held.sort_unstable();
        held.dedup();
        held.iter().map(|(_, len)| len).sum()
    }

    /// The first frame comes next. Returns the saved game on which it runs, if any.
    pub(super) fn begin(&mut self, timers: &mut Timers) -> Option<Output> {
        timers.set(Timer::Shelf, SHELF_LIFE);
        let Stock { frame, bytes } = self.stock.clone()?;
        Some(Output::Transfer(Cargo::Snapshot(frame), bytes))
    }

    /// The oldest frame from which a snapshot in hand or on its way goes on.
    pub(super) fn oldest_frame(&self) -> Option<u64> {
        let stocked = self.stock.as_ref().map(|stock| stock.frame);
        stocked.or_else(|| Some(self.fetch.as_ref()?.at?.0))
    }

    /// Where a member that has just connected gets its state, and its first frame. `bookmark` lies
    /// within the `sealed` frames. One who `fell_behind` would only come back to the same backlog.
    pub(super) fn plan(
        &mut self,
        seat: SeatIndex,
        (bookmark, fell_behind): (Option<Bookmark>, bool),
        members: &Members,
        (sealed, has_run): (&Log, bool),
    ) -> (Origin, u64) {
        self.undecided.retain(|&(undecided, _)| undecided != seat);
        let download = bookmark.and_then(|bookmark| bookmark.download);
        self.parcels.retain_mut(|parcel| match download {
            _ if parcel.seat != seat => true,
            Some((frame, bytes)) if frame == parcel.stock.frame => {
                parcel.delivered = parcel.stock.bytes.len().min(bytes as usize);
                true
            }
            _ => false,
        });
        let has_parcel = self.parcels.iter().any(|parcel| parcel.seat == seat);
        let world = members.standing(seat).map_or(World::None, Standing::world);
        let has_donor = (members.player_who(|it| *it == Standing::Live(World::Sound))).is_some();
        let keeps_own = bookmark.is_some() && (world == World::Sound || has_parcel);
        if let Some(anchor) = self
            .anchor()
            .filter(|_| has_run && !has_donor && !keeps_own)
        {
            let origin = (anchor.snapshot.as_ref()).map_or(Origin::Start, |_| Origin::Snapshot);
            return (origin, anchor.frame);
        }
        if let Some(Bookmark { ran, next, .. }) = bookmark {
            let missed = sealed.end().saturating_sub(ran);
            let may_run_them = !has_parcel && !fell_behind;
            let is_near = may_run_them && self.is_quicker_to_run(missed);
            if world == World::Sound && (is_near || !has_donor) {
                self.parcels.retain(|parcel| parcel.seat != seat);
                return (Origin::Resume, next);
            }
            if world == World::Sound && may_run_them {
                self.undecided.push((seat, missed));
            }
            if world != World::None || has_parcel {
                return (Origin::Reload, next);
            }
        }
        if !has_run && self.saved_game.is_none() && self.stock.is_none() {
            return (Origin::Start, sealed.end());
        }
        let kept = sealed.first()..=sealed.end();
        let oldest = self.oldest_frame().filter(|frame| kept.contains(frame));
        (Origin::Snapshot, oldest.unwrap_or(sealed.end()))
    }

    /// Whether `missed` frames are run sooner than a snapshot is downloaded.
    fn is_quicker_to_run(&self, missed: u64) -> bool {
        let worth = self.known_bytes as u64 / BYTES_PER_MISSED_SECOND;
        missed <= worth.max(RESUME_SECONDS) * self.tick_rate
    }

    fn restock(&mut self, stock: Stock) {
        self.known_bytes = stock.bytes.len();
        if let Some(mooring) = &mut self.mooring {
            mooring.offer(stock.frame, &stock.bytes);
        }
        self.stock = Some(stock);
    }

    /// Frees the snapshot in hand once it is of no more use. `sealed` is the number of the next frame.
    pub(super) fn shelve(&mut self, sealed: u64, timers: &Timers) {
        self.stock.take_if(|stock| {
            let is_shared = self.parcels.iter().any(|it| it.stock.frame == stock.frame)
                && sealed.saturating_sub(stock.frame)
                    < (SHARED_SECONDS * self.tick_rate).min(MAX_BACKLOG_FRAMES / 4);
            timers.has_fired(Timer::Shelf) && !is_shared
        });
    }

    pub(super) fn follow(&mut self, change: &Change) {
        let seat = change.seat;
        let is_outvoted =
            change.after.world() == World::Diverged && change.before.world() == World::Sound;
        if change.ends_stream() || is_outvoted {
            self.fetch.take_if(|fetch| fetch.donor == seat);
            self.failed.retain(|&failed| failed != seat);
        }
        if is_outvoted {
            self.stock = None;
        }
        if !matches!(change.after, Standing::Awaiting { .. }) {
            self.undecided.retain(|&(undecided, _)| undecided != seat);
        }
        if change.after.is_live() || matches!(change.after, Standing::Gone(_)) {
            self.parcels.retain(|parcel| parcel.seat != seat);
        }
    }

    /// Takes a member's word for how much of its snapshot has come. Returns whether that is progress.
    pub(super) fn downloaded(&mut self, seat: SeatIndex, bytes: u64) -> bool {
        let is_further = |it: &Parcel| it.seat == seat && bytes > it.delivered as u64;
        let Some(at) = self.parcels.iter().position(is_further) else {
            return false;
        };
        match bytes < self.parcels[at].stock.bytes.len() as u64 {
            true => self.parcels[at].delivered = bytes as usize,
            false => drop(self.parcels.swap_remove(at)),
        }
        true
    }

    /// Takes a donor's snapshot of the state before `frame`, or with `None` its word that none is coming.
    pub(super) fn take_snapshot(
        &mut self,
        seat: SeatIndex,
        frame: u64,
        bytes: Option<Bytes>,
        timers: &mut Timers,
    ) {
        let is_asked = |it: &&mut Fetch| it.donor == seat && it.at.map(|at| at.0) == Some(frame);
        let Some(fetch) = self.fetch.as_mut().filter(is_asked) else {
            return;
        };
        fetch.bytes = bytes.filter(|bytes| snapshot::next_frame(bytes) == Ok(frame));
        timers.set(Timer::Donor, VOUCH_PATIENCE);
        if fetch.bytes.is_none() {
            self.give_up_on_donor();
        }
    }

    fn give_up_on_donor(&mut self) {
        self.failed.extend(self.fetch.take().map(|it| it.donor));
    }

    /// Whether a request waits for a frame to carry it.
    pub(super) fn has_request(&self) -> bool {
        self.fetch.as_ref().is_some_and(|it| it.at.is_none())
    }

    /// The request for the frame before `next_frame`, after which `tick` ticks have run.
    pub(super) fn take_request(
        &mut self,
        (next_frame, tick): (u64, Tick),
        links: &mut Links,
        timers: &mut Timers,
    ) -> Option<Control> {
        let fetch = self.fetch.as_mut().filter(|fetch| fetch.at.is_none())?;
        fetch.at = Some((next_frame, tick));
        // The host's own game is never given up on.
        let is_local = links.get(fetch.donor).is_some_and(|link| link.is_local());
        timers.set_for_answer(Timer::Donor, self.donor_patience.filter(|_| !is_local));
        links.push(fetch.donor, Output::Expect(self.size_limit));
        Some(Control::Save(PlayerId(fetch.donor as u16)))
    }

    /// Moves the snapshot that is being made along. `is_usable` says whether a donor's state before
    /// a frame is sealed, and whether checksums vouch for it at a tick.
    pub(super) fn gather(
        &mut self,
        members: &Members,
        links: &mut Links,
        timers: &mut Timers,
        is_usable: impl FnOnce(SeatIndex, u64, Tick) -> (bool, bool),
    ) {
        if let Some(packer) = &mut self.saved_game
            && let Some(bytes) = packer.work()
        {
            let frame = packer.frame;
            self.saved_game = None;
            self.restock(Stock { frame, bytes });
        }
        let Some(fetch) = &mut self.fetch else { return };
        let Some(link) = links.get(fetch.donor) else {
            return;
        };
        if let (Some((frame, tick)), Some(bytes)) = (fetch.at, &fetch.bytes) {
            // A draft's own player can save on top of it before the host has sealed it.
            let (is_sealed, is_vouched) = is_usable(fetch.donor, frame, tick);
            if is_sealed && (is_vouched || timers.has_fired(Timer::Donor)) {
                let bytes = bytes.clone();
                self.restock(Stock { frame, bytes });
                self.fetch = None;
                timers.set(Timer::Shelf, SHELF_LIFE);
            }
        } else if let (done, all @ 1..) = link.upload()
            && done != fetch.uploaded
        {
            fetch.uploaded = done;
            let waits = |seat| matches!(members.standing(seat), Some(Standing::Awaiting { .. }));
            if !timers.is_running(Timer::Fetching) {
                timers.set(Timer::Fetching, SECOND / 4);
                links.tell_those(waits, &Downstream::Fetching(done, all));
            }
            timers.set_for_answer(Timer::Donor, self.donor_patience);
        } else if fetch.at.is_some() && timers.has_fired(Timer::Donor) {
            self.give_up_on_donor();
        }
    }

    /// In a room that lasts: asks for a snapshot now and then, which may come slowly while nobody lacks a world.
    pub(super) fn renew_anchor(&mut self, next_frame: u64, members: &Members, links: &mut Links) {
        let Some(mooring) = &self.mooring else { return };
        let sound = || {
            let players = members.players();
            let sound = players.filter(|(_, it)| *it.standing() == Standing::Live(World::Sound));
            sound.map(|(seat, _)| seat)
        };
        let is_due = mooring.is_due(next_frame) && self.fetch.is_none();
        if is_due && sound().next().is_some() && !self.ask(sound(), links) {
            self.failed.clear();
            self.ask(sound(), links);
        }
        let (Some(fetch), Some(mooring)) = (&mut self.fetch, &mut self.mooring) else {
            return;
        };
        mooring.put_off(next_frame);
        let waits = |it: &Standing| matches!(it, Standing::Awaiting { .. });
        let has_leisure =
            mooring.anchor().is_some() && !members.all().any(|it| waits(it.1.standing()));
        if fetch.has_leisure.replace(has_leisure) != Some(has_leisure) {
            links.tell(fetch.donor, &Downstream::Leisure(has_leisure));
        }
    }

    /// Hands out snapshots, and looks for a donor if someone still lacks one. Returns what that means
    /// for the members.
    pub(super) fn serve(
        &mut self,
        may_ask: bool,
        members: &Members,
        links: &mut Links,
        timers: &mut Timers,
    ) -> Vec<(SeatIndex, Cue)> {
        let (mut cues, mut is_needed) = (Vec::new(), false);
        for (seat, record) in members.all() {
            if let Standing::Awaiting { from, world } = *record.standing() {
                let keeps =
                    |&(it, missed): &(SeatIndex, u64)| it == seat && self.is_quicker_to_run(missed);
                if world == World::Sound && self.undecided.iter().any(keeps) {
                    cues.push((seat, Cue::KeepsWorld));
                    continue;
                }
                match self.transfer_for(seat, from) {
                    Some(transfer) => {
                        links.push(seat, transfer);
                        cues.push((seat, Cue::Supplied));
                    }
                    None => is_needed = true,
                }
            }
        }
        if !is_needed || !may_ask || self.fetch.is_some() {
            timers.stop(Timer::AnyDonor);
        } else if cues.is_empty() {
            cues = self.find_world(members, links, timers);
        }
        for (seat, cue) in &cues {
            let is_awaiting = matches!(members.standing(*seat), Some(Standing::Awaiting { .. }));
            if is_awaiting && matches!(cue, Cue::KeepsWorld | Cue::Adopted) {
                links.tell(*seat, &Downstream::KeepState);
            }
        }
        cues
    }

    fn transfer_for(&mut self, seat: SeatIndex, from: u64) -> Option<Output> {
        if let Some(parcel) = self.parcels.iter().find(|parcel| parcel.seat == seat) {
            let rest = parcel.stock.bytes.slice(parcel.delivered..);
            let cargo = Cargo::RestOfSnapshot(parcel.stock.frame);
            return Some(Output::Transfer(cargo, rest));
        }
        let anchored = self.anchor().and_then(|anchor| {
            let (frame, bytes) = (anchor.frame, anchor.snapshot.clone()?);
            Some(Stock { frame, bytes })
        });
        let mut stocks = self.stock.clone().into_iter().chain(anchored);
        let stock = stocks.find(|stock| stock.frame >= from)?;
        let transfer = Output::Transfer(Cargo::Snapshot(stock.frame), stock.bytes.clone());
        self.parcels.push(Parcel {
            seat,
            stock,
            delivered: 0,
        });
        Some(transfer)
    }

    /// Asks the best donor, or does what brings one nearer.
    fn find_world(
        &mut self,
        members: &Members,
        links: &Links,
        timers: &mut Timers,
    ) -> Vec<(SeatIndex, Cue)> {
        use Standing::{Awaiting, CatchingUp, Held, Live, Loading};
        use World::{Diverged, Doubtful, Sound};
        let sound = members
            .players()
            .filter(|(_, it)| *it.standing() == Live(Sound));
        if self.ask(sound.map(|(seat, _)| seat), links) {
            return Vec::new();
        }
        let has_failed = members.player_who(|it| *it == Live(Sound)).is_some();
        let is_coming = members.player_who(|it| matches!(it, Loading(_) | CatchingUp(Sound)));
        let stopped = members.player_who(|it| matches!(it, Awaiting { world: Sound, .. }));
        if let Some(seat) = stopped {
            return vec![(seat, Cue::KeepsWorld)];
        }
        if has_failed {
            timers.set_if_stopped(Timer::AnyDonor, FAILED_DONOR_PATIENCE);
            return self.give_up_when_due(members, timers);
        }
        if is_coming.is_some() {
            return Vec::new();
        }
        if (members.player_who(|it| matches!(it, Held { world: Sound, .. }))).is_some() {
            timers.set_if_stopped(Timer::AnyDonor, HELD_DONOR_PATIENCE);
            if !timers.has_fired(Timer::AnyDonor) {
                return Vec::new();
            }
        }
        // A diverged world has at least run the frames that everyone else did.
        let heir = (members.player_who(|it| {
            matches!(
                it,
                Live(Diverged)
                    | Awaiting {
                        world: Diverged,
                        ..
                    }
            )
        }))
        .or_else(|| {
            members.player_who(|it| {
                matches!(
                    it,
                    Live(Doubtful)
                        | Awaiting {
                            world: Doubtful,
                            ..
                        }
                )
            })
        });
        if let Some(heir) = heir {
            timers.stop(Timer::AnyDonor);
            self.parcels.clear();
            let held = members
                .all()
                .filter(|(_, it)| !it.standing().is_connected());
            let doubts = held.map(|(seat, _)| (seat, Cue::Doubted));
            return doubts.chain([(heir, Cue::Adopted)]).collect();
        }
        let watching = || {
            members
                .spectators()
                .filter(|(_, it)| it.standing().is_live())
        };
        if watching().next().is_some() && !self.ask(watching().map(|(seat, _)| seat), links) {
            timers.set_if_stopped(Timer::AnyDonor, FAILED_DONOR_PATIENCE);
            return self.give_up_when_due(members, timers);
        }
        let mut spectators = members.spectators();
        let stopped =
            spectators.find(|(_, it)| matches!(it.standing(), Awaiting { world: Sound, .. }));
        Vec::from_iter(stopped.map(|(seat, _)| (seat, Cue::KeepsWorld)))
    }

    /// Asks the host's own player if it is among `donors`, else the one who is furthest along.
    fn ask(&mut self, donors: impl Iterator<Item = SeatIndex>, links: &Links) -> bool {
        let untried = donors.filter(|seat| !self.failed.contains(seat));
        let donor = untried.max_by_key(|&seat| {
            let link = links.get(seat)?;
            Some((link.is_local(), !link.is_silent(links.now()), link.ran()))
        });
        self.fetch = donor.map(|donor| Fetch {
            donor,
            at: None,
            uploaded: 0,
            has_leisure: None,
            bytes: None,
        });
        donor.is_some()
    }

    /// Those who wait go on with a world that a check has seen, or go.
    fn give_up_when_due(&mut self, members: &Members, timers: &Timers) -> Vec<(SeatIndex, Cue)> {
        if !timers.has_fired(Timer::AnyDonor) {
            return Vec::new();
        }
        // One failed save need not bar a donor from the next joiner's request.
        self.failed.clear();
        let fate = |standing: &Standing| match standing {
            Standing::Awaiting {
                world: World::Sound | World::Diverged,
                ..
            } => Some(Cue::KeepsWorld),
            Standing::Awaiting { .. } => Some(Cue::Removed(Reason::NoSnapshot)),
            _ => None,
        };
        let members = members.all();
        Vec::from_iter(members.filter_map(|(seat, it)| Some((seat, fate(it.standing())?))))
    }
}
