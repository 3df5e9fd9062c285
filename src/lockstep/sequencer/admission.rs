//! Who gets a seat, where their state comes from, and how they lose the seat again.

use super::host::{Phase, Sequencer};
use super::seat::{Link, Seat, Stage};
use crate::ids::PeerId;
use crate::lockstep::clock::{Nanos, nanos};
use crate::lockstep::downstream::{Downstream, Origin, Welcome};
use crate::lockstep::hello::Hello;
use crate::lockstep::log::Cursor;
use crate::lockstep::member::{Member, SeatIndex};
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::Output;
use crate::lockstep::state::Presence;
use crate::lockstep::token::SeatToken;
use crate::reason::Reason;

/// A returning player who missed less than this runs the missed frames instead of loading a snapshot.
const RESUME_SECONDS: u64 = 20;
/// A late joiner's deadline, in loading time-outs: nobody waits for it, and it has more to do.
const LATE_FACTOR: i64 = 5;

/// Someone who asks for a seat, having passed the endpoint's checks.
#[derive(Debug)]
pub(crate) struct Applicant<'a> {
    pub(crate) peer: PeerId,
    pub(crate) name: String,
    pub(crate) steam_id: Option<u64>,
    pub(crate) hello: &'a [u8],
    /// Random, for the case that it gets a new seat.
    pub(crate) new_token: SeatToken,
}

impl Sequencer {
    pub(crate) fn admit(&mut self, applicant: Applicant<'_>) -> Result<(), Reason> {
        let hello = Hello::decode(applicant.hello)?;
        if matches!(self.phase, Phase::Ending(_) | Phase::Over) {
            return Err(Reason::Finished);
        }
        if hello
            .rejoin
            .is_some_and(|rejoin| rejoin.match_id != self.match_id)
        {
            return Err(Reason::SeatExpired);
        }
        let index = match self.own_seat(&hello, applicant.steam_id) {
            Some(index) => {
                self.expel(index, Reason::Replaced);
                index
            }
            None => self.free_seat(&hello)?,
        };
        let is_new = self.seats[index].is_none();
        let seat = self.seats[index].get_or_insert_with(|| {
            Seat::new(applicant.name, applicant.new_token, applicant.steam_id)
        });
        (seat.link, seat.hold) = (Some(Link::new(applicant.peer, self.now)), None);
        (seat.build, seat.changed, self.roster_changed) = (hello.build, true, true);
        let member = seat.member(index, &self.settings);
        let welcome = Welcome {
            match_id: self.match_id,
            seat: index,
            token: seat.token,
            commands_sealed: seat.commands.first(),
            settings: self.settings.clone(),
        };
        self.by_peer.insert(applicant.peer, index);
        self.tell(applicant.peer, &Downstream::Welcome(welcome));
        self.tell(
            applicant.peer,
            &Downstream::Roster(self.members().collect()),
        );
        self.note(|| {
            if is_new {
                Notice::Joined(member)
            } else {
                Notice::Returned(member)
            }
        });
        if self.phase != Phase::Lobby {
            let next_frame = hello.rejoin.and_then(|rejoin| rejoin.next_frame);
            self.sync(index, next_frame.filter(|_| !is_new), false);
        }
        Ok(())
    }

    /// A seat that came through Steam belongs to that account, and any other to its token.
    fn own_seat(&self, hello: &Hello, steam_id: Option<u64>) -> Option<SeatIndex> {
        let mut players = self.players().filter(|_| !hello.spectate);
        let found = players.find(|(_, seat)| {
            let is_own = match seat.steam_id {
                Some(_) => seat.steam_id == steam_id,
                None => Some(seat.token) == hello.token,
            };
            is_own && seat.leaving.is_none() && !seat.is_local()
        });
        found.map(|(index, _)| index)
    }

    fn free_seat(&self, hello: &Hello) -> Result<SeatIndex, Reason> {
        let mut seats = 0..self.settings.max_players;
        if hello.spectate {
            seats = seats.end..self.seats.len();
        } else if hello.token.is_some() && self.phase != Phase::Lobby {
            return Err(Reason::SeatExpired);
        }
        let free = seats.find(|&index| self.seats[index].is_none());
        let free = free.ok_or(Reason::Full)?;
        self.refusal_of_players()
            .filter(|_| !hello.spectate)
            .map_or(Ok(free), Err)
    }

    /// Ends the lobby.
    pub(crate) fn start(&mut self) {
        if self.phase == Phase::Lobby {
            self.phase = Phase::Loading;
            self.send_game_settings();
            for index in 0..self.seats.len() {
                self.sync(index, None, index < self.settings.max_players);
            }
        }
    }

    /// Starts the seat's stream of frames. `next_frame` is how far a state that it has reaches.
    fn sync(&mut self, index: SeatIndex, next_frame: Option<u64>, starter: bool) {
        let Some(seat) = self.seat(index) else { return };
        let sealed = self.history.sealed.first()..=self.history.sealed.end();
        let patience = RESUME_SECONDS * u64::from(self.settings.tick_rate);
        let resumes = next_frame.filter(|next| {
            let is_sound = sealed.contains(next) && !seat.diverged && !seat.tainted;
            is_sound && (sealed.end() - next <= patience || self.pick_donor().is_none())
        });
        let has_saved_game = self.snapshots.saved_game.is_some() || self.snapshots.stock.is_some();
        let (origin, from) = match resumes {
            Some(next) => (Origin::Resume, next),
            None if self.phase == Phase::Loading && !has_saved_game => {
                (Origin::Start, *sealed.end())
            }
            None => {
                let oldest = self
                    .snapshots
                    .oldest_frame()
                    .filter(|frame| sealed.contains(frame));
                (Origin::Snapshot, oldest.unwrap_or(*sealed.end()))
            }
        };
        let fresh = self.history.end();
        let (now, deadline) = (self.now, self.loading_deadline(starter));
        let Some(link) = self.link_mut(index) else {
            return;
        };
        (link.cursor, link.ran, link.sent) = (Cursor::new(from), from, from);
        (link.starter, link.deadline, link.last_heard) = (starter, deadline, now);
        let peer = link.peer;
        self.tell(
            peer,
            &Downstream::Sync {
                origin,
                from,
                fresh,
            },
        );
        if origin == Origin::Snapshot {
            self.referee.disqualify(index);
            self.set_stage(index, Stage::Syncing(from));
        } else {
            self.set_stage(index, Stage::CatchingUp);
        }
    }

    pub(super) fn loading_deadline(&self, starter: bool) -> Option<Nanos> {
        let timeout = nanos(self.config.loading_timeout?);
        let late = LATE_FACTOR * timeout + self.settings.lead_time();
        Some(self.now + if starter { timeout } else { late })
    }

    /// A connection ended from the other side, or in the layer below.
    pub(crate) fn disconnected(&mut self, peer: PeerId, reason: Reason) {
        if let Some(&index) = self.by_peer.get(&peer) {
            self.unlink(index, reason);
        }
    }

    /// Closes a connection. Returns whether there was one.
    pub(crate) fn disconnect(&mut self, peer: PeerId, reason: Reason) -> bool {
        let index = self.by_peer.get(&peer).copied();
        index.inspect(|&index| self.expel(index, reason)).is_some()
    }

    /// Removes a member, connected or not, for good. Returns whether it was still there.
    pub(crate) fn kick(&mut self, member: &Member, text: &str) -> bool {
        // The seat may have gone to someone else since the caller looked.
        let is_there = self.seat(member.seat).is_some_and(|seat| {
            let is_same = seat.name == member.name
                && (seat.link.is_none() || member.peer.is_none() || seat.peer() == member.peer);
            is_same && seat.leaving.is_none() && !seat.is_local()
        });
        if is_there {
            self.expel(member.seat, Reason::Kicked(text.into()));
            self.vacate(member.seat, Reason::Kicked(text.into()));
        }
        is_there
    }

    pub(super) fn expel(&mut self, index: SeatIndex, reason: Reason) {
        if let Some(peer) = self.seat(index).and_then(Seat::peer) {
            self.outbox.push(peer, Output::Disconnect(reason.clone()));
            self.unlink(index, reason);
        }
    }

    fn unlink(&mut self, index: SeatIndex, reason: Reason) {
        let tainted = self.seal_drafts_without(index);
        let Some(seat) = &mut self.seats[index] else {
            return;
        };
        let Some(link) = seat.link.take() else { return };
        self.by_peer.shift_remove(&link.peer);
        self.referee.excuse(index);
        if tainted {
            self.referee.disqualify(index);
        }
        if let Some(inquiry) = &mut self.inquiry {
            inquiry.excuse(link.peer);
        }
        self.snapshots
            .fetch
            .take_if(|fetch| fetch.donor.peer == link.peer);
        (seat.seated, seat.reloading) = (None, false);
        seat.tainted |= tainted;
        // The commands of a player who said goodbye still run.
        if reason != Reason::Left || !seat.plays() {
            seat.discard_play();
        }
        let may_return = reason == Reason::Replaced
            || (!self.settings.grace.is_zero()
                && (reason.is_transient() || reason == Reason::SteamOffline));
        if !may_return || seat.presence == Presence::Absent {
            return self.vacate(index, reason);
        }
        if seat.presence == Presence::Present {
            seat.dropping.get_or_insert(reason.clone());
        }
        let until = self.now + nanos(self.settings.grace);
        seat.hold = Some((until, reason.clone(), link.cursor.acked()));
        let member = seat.member(index, &self.settings);
        self.note(|| Notice::Dropped(member, reason.clone()));
        let (seat, held) = (index, true);
        self.tell_all(&Downstream::Gone { seat, held, reason });
    }

    /// Gives up a seat that has no link. It is free once the frames have said so.
    pub(super) fn vacate(&mut self, index: SeatIndex, reason: Reason) {
        let Some(seat) = self.seats[index]
            .as_mut()
            .filter(|seat| seat.leaving.is_none())
        else {
            return;
        };
        (seat.leaving, seat.hold) = (Some(reason.clone()), None);
        let member = seat.member(index, &self.settings);
        if seat.presence == Presence::Absent {
            self.seats[index] = None;
        }
        self.note(|| Notice::Left(member, reason.clone()));
        let (seat, held) = (index, false);
        self.tell_all(&Downstream::Gone { seat, held, reason });
    }
}
