//! The host's inquiry into one desync: which parts differ, which pieces of two dumps, and those pieces.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::checksum::{MAX_EXCERPT_BYTES, MAX_PARTS, PartSums, Verdict, select};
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
    /// Who has yet to outline each side's dump, the frame after the request once that is sealed, and
    /// the outlines so far.
    Outlines {
        asked: [Option<PlayerId>; 2],
        frame: Option<u64>,
        outlines: [Option<(PlayerId, Bytes)>; 2],
    },
    /// Who has yet to send each side's excerpt.
    Excerpts {
        asked: [Option<PlayerId>; 2],
        frame: u64,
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
        self.question = Question::Outlines {
            asked,
            frame: None,
            outlines: [None, None],
        };
        Some(self.evidence.verdict.clone())
    }

    /// Whom the frame before `next_frame` is to ask for a dump, after which `tick` ticks have run.
    pub(super) fn take_requests(&mut self, next_frame: u64, tick: Tick) -> [Option<PlayerId>; 2] {
        match &mut self.question {
            Question::Outlines {
                asked,
                frame: frame @ None,
                ..
            } => {
                *frame = Some(next_frame);
                self.evidence.dump_tick = tick;
                *asked
            }
            _ => [None; 2],
        }
    }

    pub(super) fn answer_dump(&mut self, player: PlayerId, at: u64, bytes: Bytes) {
        match &mut self.question {
            Question::Outlines {
                asked,
                frame,
                outlines,
            } if *frame == Some(at) => {
                if let Some(side) = strike(asked, player) {
                    // An empty one says that the game left the step undone.
                    outlines[side] = (!bytes.is_empty()).then_some((player, bytes));
                }
            }
            Question::Excerpts { asked, frame } if *frame == at => {
                if let Some(side) = strike(asked, player) {
                    self.evidence.sides[side].dump =
                        Some(bytes).filter(|it| it.len() <= MAX_EXCERPT_BYTES);
                }
            }
            _ => {}
        }
    }

    /// Ends the question about outlines, if that is the one and any came. Returns whom to ask for an
    /// excerpt, the dumps' frame, and the selection.
    pub(super) fn conclude_outlines(&mut self) -> Option<([Option<PlayerId>; 2], u64, Vec<u8>)> {
        let Question::Outlines {
            frame: Some(frame),
            outlines,
            ..
        } = &self.question
        else {
            return None;
        };
        let selection = match outlines {
            [None, None] => return None,
            // Without two sound outlines, each sends as much as fits.
            [Some((_, a)), Some((_, b))] => select(a, b).unwrap_or_default(),
            _ => Vec::new(),
        };
        let (asked, frame) = (outlines.each_ref().map(|it| Some(it.as_ref()?.0)), *frame);
        self.question = Question::Excerpts { asked, frame };
        Some((asked, frame, selection))
    }

    /// Stops waiting for a player whose connection has ended.
    pub(super) fn excuse(&mut self, player: PlayerId) {
        match &mut self.question {
            Question::Parts { asked, .. } => asked.retain(|&asked| asked != player),
            Question::Outlines {
                asked, outlines, ..
            } => {
                strike(asked, player);
                for outline in outlines {
                    outline.take_if(|(sender, _)| *sender == player);
                }
            }
            Question::Excerpts { asked, .. } => _ = strike(asked, player),
        }
    }

    pub(super) fn is_answered(&self) -> bool {
        match &self.question {
            Question::Parts { asked, .. } => asked.is_empty(),
            Question::Outlines { asked, .. } | Question::Excerpts { asked, .. } => {
                *asked == [None; 2]
            }
        }
    }

    /// The evidence, and everyone whose checksum does not stand.
    pub(super) fn close(self) -> (Evidence, Vec<PlayerId>) {
        (self.evidence, self.odd)
    }
}

/// Stops waiting for the player, and returns the side for which it was asked.
fn strike(asked: &mut [Option<PlayerId>; 2], player: PlayerId) -> Option<usize> {
    let side = asked.iter().position(|&asked| asked == Some(player))?;
    asked[side] = None;
    Some(side)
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
