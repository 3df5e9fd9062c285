//! A snapshot on its way here, over as many connections as it takes.

use bytes::Bytes;

use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::outbox::Cargo;
use crate::wire::Malformed;

/// The host hears of progress this often, so that no deadline fires while bytes move.
const REPORT_INTERVAL: Nanos = SECOND / 4;

#[derive(Debug, Default)]
pub(super) struct Download {
    /// What came over connections that broke, and the snapshot's frame.
    head: Option<(u64, Vec<u8>)>,
    /// It can overtake the message or the frame that calls for it.
    whole: Option<(u64, Bytes)>,
    /// The bytes that are here, and all of them.
    progress: Option<(u64, u64)>,
    /// How much of it has reached a host that had to fetch it from a player, and its size.
    fetched: Option<(u64, u64)>,
    reported: u64,
    reported_at: Nanos,
    /// Whether it is here whole, and is being expanded.
    has_come: bool,
}

impl Download {
    /// The snapshot of which a part is here, by its frame, and how many bytes.
    pub(super) fn bookmark(&self) -> Option<(u64, u64)> {
        let (frame, head) = self.head.as_ref()?;
        Some((*frame, head.len() as u64))
    }

    /// A snapshot that the host fetches makes two trips, and both count.
    pub(super) fn progress(&self) -> Option<(u64, u64)> {
        match (self.fetched, self.progress) {
            (Some(_), Some((done, all))) => Some((all + done, 2 * all)),
            (Some((_, all)), None) if self.has_come => Some((2 * all, 2 * all)),
            (Some((done, all)), None) => Some((done, 2 * all)),
            (None, own) => own,
        }
    }

    pub(super) fn fetching(&mut self, done: u64, all: u64) {
        self.fetched = Some((done.min(all), all));
    }

    pub(super) fn forget_fetch(&mut self) {
        (self.fetched, self.has_come) = (None, false);
    }

    /// Notes how far the transfer under way has come. Returns the bytes here if the host is due to hear.
    pub(super) fn update(
        &mut self,
        transfer: Option<(Cargo, u64, u64)>,
        first_frame: u64,
        now: Nanos,
    ) -> Option<u64> {
        let head = self.bookmark().map_or(0, |(_, bytes)| bytes);
        self.progress = match transfer {
            Some((Cargo::Snapshot(frame), done, all)) if frame >= first_frame => Some((done, all)),
            Some((Cargo::RestOfSnapshot(frame), done, rest)) if frame >= first_frame => {
                Some((head + done, head + rest))
            }
            _ => None,
        };
        let (done, _) = self.progress?;
        let is_due = done != self.reported && now - self.reported_at >= REPORT_INTERVAL;
        is_due.then(|| {
            self.reported = done;
            self.reported_at = now;
            done
        })
    }

    /// Puts `bytes` after what is here of the same snapshot.
    fn join(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(u64, Bytes), Malformed> {
        match (cargo, self.head.take()) {
            (Cargo::Snapshot(frame), _) => Ok((frame, bytes)),
            (Cargo::RestOfSnapshot(frame), Some((own, mut head))) if frame == own => {
                head.extend_from_slice(&bytes);
                Ok((frame, head.into()))
            }
            _ => Err(Malformed::Invalid("rest of a snapshot")),
        }
    }

    pub(super) fn finish(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(), Malformed> {
        self.whole = Some(self.join(cargo, bytes)?);
        self.has_come = true;
        Ok(())
    }

    /// Keeps what came of a snapshot before the connection broke, if that is within `limit`.
    pub(super) fn interrupt(&mut self, cargo: Cargo, bytes: Bytes, limit: usize) {
        let joined = self.join(cargo, bytes).ok();
        let joined = joined.filter(|(_, head)| head.len() <= limit);
        self.head = joined.map(|(frame, head)| (frame, head.into()));
    }

    /// The connection is gone. A snapshot that it brought whole may not suit the next one's frames.
    pub(super) fn disconnected(&mut self) {
        self.whole = None;
        self.progress = None;
        self.forget_fetch();
    }

    /// The host will not go on with the snapshot of which a part is here.
    pub(super) fn forget_head(&mut self) {
        self.head = None;
    }

    /// A whole snapshot of the match that began with `first_frame`.
    pub(super) fn take(&mut self, first_frame: u64) -> Option<Bytes> {
        let (frame, bytes) = self.whole.take()?;
        (frame >= first_frame).then_some(bytes)
    }
}
