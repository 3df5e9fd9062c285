//! The host's inquiry into one desync: first which parts differ, then two dumps.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::checksum::{MAX_PARTS, PartSums, Verdict};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::evidence::Evidence;

#[derive(Debug)]
enum Question {
    /// Who has yet to send part sums, and the sums so far.
    Parts {
        asked: Vec<PlayerId>,
        agreeing: Option<PartSums>,
        odd: Vec<PartSums>,
    },
    /// Who has yet to send each side's dump, and the frame after the request once that is sealed.
    Dumps {
        asked: [Option<PlayerId>; 2],
        frame: Option<u64>,
    },
}

#[derive(Debug)]
pub(super) struct Inquiry {
    evidence: Evidence,
    /// Everyone whose checksum does not stand.
    odd: Vec<PlayerId>,
    question: Question,
}

impl Inquiry {
    /// The `asked` have been asked for their part sums.
    pub(super) fn new(evidence: Evidence, odd: Vec<PlayerId>, asked: Vec<PlayerId>) -> Self {
        let question = Question::Parts {
            asked,
            agreeing: None,
            odd: Vec::new(),
        };
        Self {
            evidence,
            odd,
            question,
        }
    }

    pub(super) fn tick(&self) -> Tick {
        self.evidence.verdict.tick
    }

    pub(super) fn answer_parts(&mut self, player: PlayerId, sums: Option<PartSums>) {
        if let Question::Parts {
            asked,
            agreeing,
            odd,
        } = &mut self.question
            && let Some(index) = asked.iter().position(|&asked| asked == player)
        {
            asked.remove(index);
            match self.odd.contains(&player) {
                true => odd.extend(sums),
                false => *agreeing = sums,
            }
        }
    }

    /// Ends the question about parts, if that is the one, and returns the verdict. Each side's dump is
    /// to come from the player whom `pick` picks.
    pub(super) fn conclude_parts(
        &mut self,
        pick: impl Fn(&[PlayerId]) -> Option<PlayerId>,
    ) -> Option<Verdict> {
        let Question::Parts { agreeing, odd, .. } = &self.question else {
            return None;
        };
        self.evidence.verdict.parts = differing_parts(agreeing.as_ref(), odd);
        let sides = self.evidence.sides.each_ref();
        let asked = sides.map(|side| pick(&side.players));
        self.question = Question::Dumps { asked, frame: None };
        Some(self.evidence.verdict.clone())
    }

    /// Whom the frame before `next_frame` is to ask for a dump, after which `tick` ticks have run.
    pub(super) fn take_requests(&mut self, next_frame: u64, tick: Tick) -> [Option<PlayerId>; 2] {
        match &mut self.question {
            Question::Dumps {
                asked,
                frame: frame @ None,
            } => {
                *frame = Some(next_frame);
                self.evidence.dump_tick = tick;
                *asked
            }
            _ => [None; 2],
        }
    }

    pub(super) fn answer_dump(&mut self, player: PlayerId, at: u64, bytes: Bytes) {
        if let Question::Dumps { asked, frame } = &mut self.question
            && *frame == Some(at)
            && let Some(side) = asked.iter().position(|&asked| asked == Some(player))
        {
            asked[side] = None;
            self.evidence.sides[side].dump = Some(bytes);
        }
    }

    /// Stops waiting for a player whose connection has ended.
    pub(super) fn excuse(&mut self, player: PlayerId) {
        match &mut self.question {
            Question::Parts { asked, .. } => asked.retain(|&asked| asked != player),
            Question::Dumps { asked, .. } => {
                for asked in asked {
                    asked.take_if(|asked| *asked == player);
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

    /// The evidence, and everyone whose checksum does not stand.
    pub(super) fn close(self) -> (Evidence, Vec<PlayerId>) {
        (self.evidence, self.odd)
    }
}

/// The names of the parts in which any of `odd` differs from `agreeing`, each once.
fn differing_parts(agreeing: Option<&PartSums>, odd: &[PartSums]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    odd.iter()
        .flat_map(|odd| agreeing.map(|sums| sums.differing(odd)).unwrap_or_default())
        .filter(|name| seen.insert(name.clone()))
        .take(MAX_PARTS)
        .collect()
}
