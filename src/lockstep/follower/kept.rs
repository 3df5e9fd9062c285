//! The frames that a peer has run, kept for a successor who may lack them.

use crate::lockstep::frame::Frame;
use crate::lockstep::limits::{MAX_KEPT_BYTES, MAX_KEPT_FRAMES, MAX_OFFER_BYTES};
use crate::lockstep::log::Log;
use crate::lockstep::offer::Offer;
use crate::lockstep::succession::Tail;

#[derive(Debug)]
pub(super) struct KeptFrames {
    frames: Log,
    /// How many of the newest were drafts.
    drafts: u64,
    /// The most drafts that the host has open at once.
    open_drafts: u64,
}

/// The first frame in `inbox` that can't run without the host.
pub(super) fn runnable_end(inbox: &Log) -> u64 {
    let is_draft = |&number: &u64| {
        let frame = inbox.get(number).map(Frame::open);
        matches!(frame, Some(Ok(frame)) if frame.is_draft())
    };
    let first_draft = (inbox.first()..inbox.end()).find(is_draft);
    first_draft.unwrap_or(inbox.end())
}

impl KeptFrames {
    pub(super) fn new(delay: u32) -> Self {
        Self {
            frames: Log::new(0, MAX_KEPT_FRAMES as usize + 1),
            drafts: 0,
            open_drafts: u64::from(delay) + 1,
        }
    }

    /// Takes a frame as it ran.
    pub(super) fn push(&mut self, number: u64, frame: &[u8], was_draft: bool) {
        if self.frames.end() != number {
            self.frames.restart(number);
        }
        self.frames.push(frame);
        self.drafts = if was_draft { self.drafts + 1 } else { 0 };
        let oldest = (number + 1).saturating_sub(MAX_KEPT_FRAMES);
        (self.frames).trim(oldest.max(self.frames.newest_fitting(MAX_KEPT_BYTES)));
    }

    /// The world that they ran on is in doubt.
    pub(super) fn clear(&mut self) {
        self.frames.restart(0);
        self.drafts = 0;
    }

    fn first(&self, inbox: &Log) -> u64 {
        match self.frames.end() == inbox.first() {
            true => self.frames.first(),
            false => inbox.first(),
        }
    }

    /// The frames from `from` on that have run, or will.
    fn frames_from<'a>(&'a self, inbox: &'a Log, from: u64) -> impl Iterator<Item = &'a [u8]> {
        let get = |number| inbox.get(number).or_else(|| self.frames.get(number));
        (from..runnable_end(inbox)).filter_map(get)
    }

    /// The first frame that the host may have sealed otherwise than it ran here, or not at all.
    pub(super) fn firm_end(&self, inbox: &Log) -> u64 {
        match runnable_end(inbox) {
            end if end > inbox.first() => end,
            end => (end - self.drafts.min(self.open_drafts).min(end)).max(self.first(inbox)),
        }
    }

    pub(super) fn tail(&self, inbox: &Log) -> Tail {
        let from = runnable_end(inbox).saturating_sub(self.open_drafts);
        Tail::of(self.frames_from(inbox, from.max(self.first(inbox))))
    }

    /// For a successor who lacks the frames from `from` on, or with `None` for this peer as one.
    pub(super) fn offer(&self, inbox: &Log, from: Option<u64>) -> Offer {
        let firm_end = self.firm_end(inbox);
        let first = from.map_or(0, |from| from.min(firm_end));
        let mut log = Log::new(first.max(self.first(inbox)), 64);
        (self.frames_from(inbox, log.first())).for_each(|frame| log.push(frame));
        let room = from.map_or(usize::MAX / 2, |_| MAX_OFFER_BYTES);
        Offer::new(log.oldest_fitting(room), firm_end)
    }
}
