//! The state of the host's inquiry into one desync: first which parts differ, then two dumps.

use std::collections::BTreeSet;

use crate::checksum::{MAX_PARTS, PartSums};
use crate::ids::{PeerId, PlayerId};
use crate::lockstep::clock::Nanos;
use crate::lockstep::evidence::Evidence;

/// A player who has been asked for something over one connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Source {
    pub(super) player: PlayerId,
    pub(super) peer: PeerId,
}

#[derive(Debug)]
pub(super) enum Question {
    /// Who has yet to send part sums, and the sums so far.
    Parts {
        asked: Vec<Source>,
        agreeing: Option<PartSums>,
        odd: Vec<PartSums>,
    },
    /// Who has yet to send each side's dump, and the frame after the request once that is sealed.
    Dumps {
        asked: [Option<Source>; 2],
        frame: Option<u64>,
    },
}

#[derive(Debug)]
pub(super) struct Inquiry {
    pub(super) evidence: Evidence,
    /// Everyone whose checksum does not stand.
    pub(super) odd: Vec<PlayerId>,
    pub(super) question: Question,
    /// When the inquiry goes on without the missing answers.
    pub(super) deadline: Nanos,
}

impl Inquiry {
    pub(super) fn answer_parts(&mut self, peer: PeerId, sums: Option<PartSums>) {
        if let Question::Parts {
            asked,
            agreeing,
            odd,
        } = &mut self.question
            && let Some(index) = asked.iter().position(|source| source.peer == peer)
        {
            if self.odd.contains(&asked.remove(index).player) {
                odd.extend(sums);
            } else {
                *agreeing = sums;
            }
        }
    }

    /// Stops waiting for a connection that has ended.
    pub(super) fn excuse(&mut self, peer: PeerId) {
        match &mut self.question {
            Question::Parts { asked, .. } => asked.retain(|source| source.peer != peer),
            Question::Dumps { asked, .. } => {
                for source in asked {
                    source.take_if(|source| source.peer == peer);
                }
            }
        }
    }

    pub(super) fn is_answered(&self) -> bool {
        match &self.question {
            Question::Parts { asked, .. } => asked.is_empty(),
            Question::Dumps { asked, .. } => asked.iter().all(Option::is_none),
        }
    }
}

/// The names of the parts in which any of `odd` differs from `agreeing`, each once.
pub(super) fn differing_parts(agreeing: Option<&PartSums>, odd: &[PartSums]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    odd.iter()
        .flat_map(|odd| agreeing.map(|sums| sums.differing(odd)).unwrap_or_default())
        .filter(|name| seen.insert(name.clone()))
        .take(MAX_PARTS)
        .collect()
}
