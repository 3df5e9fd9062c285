//! Snapshots of this peer's game, made for the host or for a recording.

use std::collections::VecDeque;

use crate::ids::PeerId;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::journal::{Journal, JournalEntry};
use crate::lockstep::limits::ANCHOR_FRAMES;
use crate::lockstep::outbox::{Cargo, Outbox, Output};
use crate::lockstep::snapshot::Packer;
use crate::lockstep::state::MatchState;
use crate::lockstep::upstream::Upstream;

/// Each holds a whole saved game until it is compressed.
const MAX_JOBS: usize = 2;
/// Bytes a second that the thinnest line has to spare.
const LEISURELY_RATE: u32 = 12_000;

#[derive(Debug, Clone, Copy, Default)]
struct Purpose {
    host: bool,
    journal: bool,
}

#[derive(Debug)]
enum SaveStage {
    /// The game has been asked, and has not answered.
    Asked,
    Packing(Packer),
    Failed,
}

#[derive(Debug, Default)]
pub(super) struct Saver {
    wanted: Purpose,
    jobs: VecDeque<(SaveStage, Purpose)>,
    /// Nobody waits for what the host asks for.
    has_leisure: bool,
    uploaded_bytes: usize,
}

impl Saver {
    pub(super) fn want_for_journal(&mut self) {
        self.wanted.journal = true;
    }

    pub(super) fn set_leisure(&mut self, has_leisure: bool) {
        self.has_leisure = has_leisure;
    }

    /// The least that gets a snapshot to the host in time, if frames come `period` apart and nobody waits for it.
    pub(super) fn upload_rate(&self, period: Nanos) -> Option<u32> {
        let needed = self.uploaded_bytes as i64 * SECOND / (ANCHOR_FRAMES as i64 * period);
        let needed = u32::try_from(needed).unwrap_or(u32::MAX);
        self.has_leisure.then(|| needed.max(LEISURELY_RATE))
    }

    /// The host wants the state before frame `frame`.
    pub(super) fn want_for_host(&mut self, frame: u64, outbox: &mut Outbox) {
        self.wanted.host = self.jobs.len() < MAX_JOBS;
        if !self.wanted.host {
            decline(frame, outbox);
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.wanted.host || (self.wanted.journal && self.jobs.is_empty())
    }

    /// The game is asked for its present state.
    pub(super) fn ask(&mut self, journal: &mut Journal) {
        if self.wanted.journal {
            journal.reserve();
        }
        (self.jobs).push_back((SaveStage::Asked, std::mem::take(&mut self.wanted)));
    }

    /// The match is over, though its journal may still lack a snapshot that was taken.
    pub(super) fn forget_match(&mut self) {
        self.wanted.journal = false;
        self.forget_host();
        for (stage, _) in self
            .jobs
            .iter_mut()
            .filter(|it| matches!(it.0, SaveStage::Asked))
        {
            *stage = SaveStage::Failed;
        }
    }

    /// No more polls come. What follows a snapshot in the journal must not wait for one.
    pub(super) fn finish(&mut self, journal: &mut Journal, outbox: &mut Outbox) {
        self.forget_match();
        while !self.jobs.is_empty() {
            self.work(journal, outbox);
        }
    }

    /// The connection that asked is gone.
    pub(super) fn forget_host(&mut self) {
        self.has_leisure = false;
        self.wanted.host = false;
        (self.jobs).retain(|(stage, purpose)| purpose.journal || matches!(stage, SaveStage::Asked));
        (self.jobs.iter_mut()).for_each(|(_, purpose)| purpose.host = false);
    }

    /// Takes the game's answer to the oldest request, which was made at `state`.
    pub(super) fn saved(&mut self, state: &MatchState, game: Option<Vec<u8>>, outbox: &mut Outbox) {
        let mut jobs = self.jobs.iter_mut();
        if let Some((stage, purpose)) = jobs.find(|it| matches!(it.0, SaveStage::Asked)) {
            if game.is_none() && purpose.host {
                decline(state.frame, outbox);
            }
            let game = game.filter(|_| purpose.host || purpose.journal);
            *stage = game.map_or(SaveStage::Failed, |it| {
                SaveStage::Packing(Packer::new(state, it.into()))
            });
        }
    }

    /// Does one poll's share of compressing.
    pub(super) fn work(&mut self, journal: &mut Journal, outbox: &mut Outbox) {
        let (entry, purpose) = match self.jobs.front_mut() {
            None | Some((SaveStage::Asked, _)) => return,
            Some((SaveStage::Failed, purpose)) => (None, purpose),
            Some((SaveStage::Packing(packer), purpose)) => {
                let Some(bytes) = packer.work() else { return };
                if purpose.host {
                    self.uploaded_bytes = bytes.len();
                    let transfer = Output::Transfer(Cargo::Snapshot(packer.frame), bytes.clone());
                    outbox.push(PeerId::HOST, transfer);
                }
                let (tick, loaded) = (packer.tick, false);
                (
                    Some(JournalEntry::Snapshot {
                        tick,
                        bytes,
                        loaded,
                    }),
                    purpose,
                )
            }
        };
        if purpose.journal {
            journal.fill(entry);
        }
        self.jobs.pop_front();
    }
}

fn decline(frame: u64, outbox: &mut Outbox) {
    outbox.send(PeerId::HOST, true, |out| {
        Upstream::SaveFailed(frame).encode(out)
    });
}
