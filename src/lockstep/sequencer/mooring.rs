//! Keeps a lasting room's world on the relay: a recent snapshot, from which the frames lead to the present.

use std::time::Duration;

use bytes::Bytes;

use crate::lockstep::clock::nanos;
use crate::lockstep::keeping::Anchor;
use crate::lockstep::limits::ANCHOR_FRAMES;
use crate::lockstep::log::Log;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Unpacker;

#[derive(Debug)]
pub(super) struct Mooring {
    settings: MatchSettings,
    anchor: Option<Anchor>,
    frames_between: u64,
    /// The frame at which the next snapshot is asked for.
    due: u64,
}

impl Mooring {
    pub(super) fn new(settings: &MatchSettings, interval: Duration) -> Self {
        let frames = (nanos(interval) / settings.period()) as u64;
        Self {
            settings: settings.clone(),
            anchor: None,
            frames_between: frames.clamp(1, ANCHOR_FRAMES),
            due: 0,
        }
    }

    /// Without an anchor, a snapshot is due at once.
    pub(super) fn set(&mut self, anchor: Option<Anchor>) {
        self.due = (anchor.as_ref()).map_or(0, |it| it.frame + self.frames_between);
        self.anchor = anchor;
    }

    /// Takes a snapshot of the state before `frame`, unless nobody could go on from it.
    pub(super) fn offer(&mut self, frame: u64, snapshot: &Bytes) {
        let head = Unpacker::new(snapshot.clone(), &self.settings);
        if head.is_ok_and(|it| it.state.check_members().is_ok()) {
            let snapshot = Some(snapshot.clone());
            self.due = self.due.max(frame + self.frames_between);
            self.anchor = Some(Anchor { frame, snapshot });
        }
    }

    pub(super) fn anchor(&self) -> Option<&Anchor> {
        self.anchor.as_ref()
    }

    /// Lets go of an anchor that the `sealed` frames no longer reach back to.
    pub(super) fn check(&mut self, sealed: &Log) {
        self.anchor.take_if(|anchor| anchor.frame < sealed.first());
    }

    pub(super) fn is_due(&self, next_frame: u64) -> bool {
        next_frame >= self.due
    }

    /// A snapshot is asked for, or on its way.
    pub(super) fn put_off(&mut self, next_frame: u64) {
        self.due = next_frame + self.frames_between;
    }
}
