//! Gets a snapshot from a player whose checksums agree, and hands it to whoever needs one.

use bytes::Bytes;

use super::host::{Phase, Sequencer};
use super::inquiry::Source;
use super::seat::{SILENCE, Seat, Stage};
use super::snapshots::{Fetch, Stock};
use crate::ids::{PeerId, PlayerId};
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::downstream::Downstream;
use crate::lockstep::outbox::{Cargo, Output};
use crate::lockstep::snapshot;
use crate::lockstep::state::Presence;
use crate::reason::Reason;

/// How long a snapshot serves further joiners.
const SHELF_LIFE: Nanos = 5 * SECOND;
/// How long a donor may show no progress before another is asked.
const DONOR_PATIENCE: Nanos = 30 * SECOND;
/// How long a snapshot waits for the others' checksums to vouch for it.
const VOUCH_PATIENCE: Nanos = 2 * SECOND;
/// How long a joiner waits for anyone who could be asked.
const NO_DONOR_PATIENCE: Nanos = 10 * SECOND;

impl Sequencer {
    /// The host's own player if it can, else the sound player who is furthest along.
    pub(super) fn pick_donor(&self) -> Option<Source> {
        let sound = self
            .players()
            .filter(|(_, seat)| seat.seated.is_some() && !seat.diverged);
        let links = sound.filter_map(|(index, seat)| Some((index, seat.link.as_ref()?)));
        let (index, link) =
            links
                .filter(|(_, link)| !link.failed_to_save)
                .max_by_key(|(_, link)| {
                    (
                        link.is_local(),
                        self.now - link.last_heard < SILENCE,
                        link.ran,
                    )
                })?;
        Some(Source {
            player: PlayerId(index as u16),
            peer: link.peer,
        })
    }

    pub(super) fn take_snapshot(&mut self, peer: PeerId, bytes: Bytes) {
        let Ok(frame) = snapshot::next_frame(&bytes) else {
            return self.give_up_on_donor(peer);
        };
        if let Some(fetch) = self
            .snapshots
            .fetch
            .as_mut()
            .filter(|fetch| fetch.is(peer, frame))
        {
            (fetch.bytes, fetch.progress.0) = (Some(bytes), self.now);
        }
    }

    pub(super) fn save_failed(&mut self, peer: PeerId, frame: u64) {
        if self
            .snapshots
            .fetch
            .as_ref()
            .is_some_and(|fetch| fetch.is(peer, frame))
        {
            self.give_up_on_donor(peer);
        }
    }

    fn give_up_on_donor(&mut self, peer: PeerId) {
        if let Some(fetch) = self
            .snapshots
            .fetch
            .take_if(|fetch| fetch.donor.peer == peer)
            && let Some(link) = self.link_mut(fetch.donor.player.index())
        {
            link.failed_to_save = true;
        }
    }

    pub(super) fn supply_snapshots(&mut self) {
        self.pack_saved_game();
        self.follow_fetch();
        let mut is_needed = false;
        for index in 0..self.seats.len() {
            let Some(seat) = &mut self.seats[index] else {
                continue;
            };
            let (Some(Stage::Syncing(from)), Some(peer)) = (seat.stage(), seat.peer()) else {
                continue;
            };
            let Some(stock) = self
                .snapshots
                .stock
                .as_ref()
                .filter(|stock| stock.frame >= from)
            else {
                is_needed = true;
                continue;
            };
            seat.link
                .iter_mut()
                .for_each(|link| link.has_snapshot = true);
            self.outbox
                .push(peer, Output::Transfer(Cargo::Snapshot, stock.bytes.clone()));
            self.set_stage(index, Stage::CatchingUp);
        }
        if self.phase != Phase::Running {
            return;
        }
        self.snapshots
            .stock
            .take_if(|stock| self.now - stock.since > SHELF_LIFE);
        if is_needed && self.snapshots.fetch.is_none() {
            self.request_snapshot();
        } else {
            self.snapshots.no_donor_since = None;
        }
    }

    fn pack_saved_game(&mut self) {
        let Some(packer) = &mut self.snapshots.saved_game else {
            return;
        };
        let Some(bytes) = packer.work() else { return };
        let (frame, since) = (packer.frame, self.now);
        self.snapshots.saved_game = None;
        self.snapshots.stock = Some(Stock {
            frame,
            bytes,
            since,
        });
    }

    fn follow_fetch(&mut self) {
        let Some(fetch) = &mut self.snapshots.fetch else {
            return;
        };
        let index = fetch.donor.player.index();
        let link = self.seats[index]
            .as_ref()
            .and_then(|seat| seat.link.as_ref());
        let uploaded = link.map_or(0, |link| link.health.uploaded);
        let waited = self.now - fetch.progress.0;
        match (fetch.at, &fetch.bytes) {
            // A draft's own player can save on top of it before the host has sealed it.
            (Some((frame, tick)), Some(bytes)) => {
                let is_vouched = waited > VOUCH_PATIENCE || self.referee.vouches_for(index, tick);
                if is_vouched && frame <= self.history.sealed.end() {
                    let (bytes, since) = (bytes.clone(), self.now);
                    self.snapshots.stock = Some(Stock {
                        frame,
                        bytes,
                        since,
                    });
                    self.snapshots.fetch = None;
                }
            }
            _ if uploaded != fetch.progress.1 => fetch.progress = (self.now, uploaded),
            // With the time-outs off, and for the host's own game, nobody is given up on.
            _ if self.settings.lag_limit.is_none() || fetch.donor.peer == PeerId::HOST => {}
            _ if waited > DONOR_PATIENCE + self.settings.lead_time() => {
                let peer = fetch.donor.peer;
                self.give_up_on_donor(peer);
            }
            _ => {}
        }
    }

    fn request_snapshot(&mut self) {
        if let Some(donor) = self.pick_donor() {
            self.snapshots.fetch = Some(Fetch {
                donor,
                at: None,
                bytes: None,
                progress: (self.now, 0),
            });
            return;
        }
        if self.now - *self.snapshots.no_donor_since.get_or_insert(self.now) < NO_DONOR_PATIENCE {
            return;
        }
        for index in 0..self.seats.len() {
            // One failed save need not bar a donor from the next joiner's request.
            self.link_mut(index)
                .into_iter()
                .for_each(|link| link.failed_to_save = false);
            let syncing = |seat: &&Seat| matches!(seat.stage(), Some(Stage::Syncing(_)));
            let Some(seat) = self.seat(index).filter(syncing) else {
                continue;
            };
            let is_repair = seat.presence == Presence::Present && seat.dropping.is_none();
            match seat.peer().filter(|_| is_repair) {
                Some(peer) => {
                    self.tell(peer, &Downstream::KeepState);
                    self.set_stage(index, Stage::CatchingUp);
                }
                None => self.expel(index, Reason::NoSnapshot),
            }
        }
    }
}

impl Fetch {
    fn is(&self, peer: PeerId, frame: u64) -> bool {
        self.donor.peer == peer && self.at.is_some_and(|(at, _)| at == frame)
    }
}
