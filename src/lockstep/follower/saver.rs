//! Snapshots of this peer's game, made for the host or for a recording.

use std::collections::VecDeque;

use crate::ids::PeerId;
use crate::lockstep::journal::{Entry, Journal};
use crate::lockstep::outbox::{Cargo, Outbox, Output};
use crate::lockstep::snapshot::Packer;
use crate::lockstep::state::MatchState;
use crate::lockstep::upstream::Upstream;

/// Each holds a whole saved game until it is compressed.
const MAX_JOBS: usize = 2;

#[derive(Debug, Clone, Copy, Default)]
struct Purpose {
    host: bool,
    journal: bool,
}

#[derive(Debug, Default)]
pub(super) struct Saver {
    wanted: Purpose,
    jobs: VecDeque<(Packer, Purpose)>,
}

impl Saver {
    pub(super) fn want_for_journal(&mut self) {
        self.wanted.journal = true;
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

    /// The match is over, though its journal may still lack a snapshot that was taken.
    pub(super) fn forget_match(&mut self) {
        self.wanted.journal = false;
        self.forget_host();
    }

    /// The connection that asked is gone.
    pub(super) fn forget_host(&mut self) {
        self.wanted.host = false;
        self.jobs.retain(|(_, purpose)| purpose.journal);
        self.jobs
            .iter_mut()
            .for_each(|(_, purpose)| purpose.host = false);
    }

    pub(super) fn saved(
        &mut self,
        state: &MatchState,
        game: Option<Vec<u8>>,
        journal: &mut Journal,
        outbox: &mut Outbox,
    ) {
        let purpose = std::mem::take(&mut self.wanted);
        match game {
            Some(game) => {
                if purpose.journal {
                    journal.reserve();
                }
                self.jobs
                    .push_back((Packer::new(state, game.into()), purpose));
            }
            None if purpose.host => decline(state.frame, outbox),
            None => {}
        }
    }

    /// Does one poll's share of compressing.
    pub(super) fn work(&mut self, journal: &mut Journal, outbox: &mut Outbox) {
        let Some((packer, purpose)) = self.jobs.front_mut() else {
            return;
        };
        let Some(bytes) = packer.work() else { return };
        if purpose.host {
            let transfer = Output::Transfer(Cargo::Snapshot(packer.frame), bytes.clone());
            outbox.push(PeerId::HOST, transfer);
        }
        if purpose.journal {
            let (tick, loaded) = (packer.tick, false);
            journal.fill(Entry::Snapshot {
                tick,
                bytes,
                loaded,
            });
        }
        self.jobs.pop_front();
    }
}

fn decline(frame: u64, outbox: &mut Outbox) {
    outbox.send(PeerId::HOST, true, |out| {
        Upstream::SaveFailed(frame).encode(out)
    });
}
