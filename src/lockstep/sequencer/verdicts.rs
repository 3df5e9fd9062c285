//! From differing checksums to one verdict for all, then the evidence, then a repair.

use bytes::Bytes;

use super::host::{Phase, Sequencer};
use super::inquiry::{Inquiry, Question, Source, differing_parts};
use super::referee::Outcome;
use crate::checksum::{PartSums, Verdict};
use crate::ids::{PeerId, PlayerId, Tick};
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::downstream::Downstream;
use crate::lockstep::evidence::{Evidence, Side, Witness};
use crate::lockstep::journal::Entry;
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::{Cargo, Output};
use crate::lockstep::state::Presence;
use crate::wire::{Malformed, Reader};

const PARTS_PATIENCE: Nanos = 5 * SECOND;
const DUMP_PATIENCE: Nanos = 30 * SECOND;
/// The odd players who are asked which parts differ.
const MAX_ASKED: usize = 8;
/// The players who are sent the evidence, which can be tens of mebibytes.
const MAX_RECIPIENTS: usize = 16;

impl Sequencer {
    /// Later checks wait while an inquiry runs, so that verdicts come one at a time and in order.
    pub(super) fn judge(&mut self) {
        self.advance_inquiry();
        while self.inquiry.is_none()
            && let Some(outcome) = self.referee.decide(self.history.sealed.end())
        {
            let (tick, sum) = (outcome.tick, outcome.sum);
            self.tell_from(
                self.settings.max_players,
                true,
                &Downstream::Reference(tick, sum),
            );
            if let Some(minutes) = &mut self.minutes {
                minutes.journal.push(Entry::Checksum(tick, sum));
            }
            if outcome.votes.is_empty() {
                self.agreed.add(tick);
            } else {
                self.open_inquiry(&outcome);
            }
        }
    }

    fn open_inquiry(&mut self, outcome: &Outcome) {
        let voters = |keep: &dyn Fn(u64) -> bool| -> Vec<PlayerId> {
            let votes = outcome.votes.iter().filter(|(_, sum)| keep(*sum));
            votes.map(|&(player, _)| player).collect()
        };
        let (agreeing, odd) = (
            voters(&|sum| sum == outcome.sum),
            voters(&|sum| sum != outcome.sum),
        );
        // The odd players may differ among themselves. The dump is of one group that is still here.
        let odd_votes = outcome.votes.iter().filter(|(_, sum)| *sum != outcome.sum);
        let dumped = odd_votes.min_by_key(|(player, _)| self.source(*player).is_none());
        let odd_side = voters(&|sum| dumped.is_some_and(|&(_, dumped)| sum == dumped));

        let odd_sources = odd
            .iter()
            .filter_map(|&player| self.source(player))
            .take(MAX_ASKED);
        let asked: Vec<_> = self
            .best_source(&agreeing)
            .into_iter()
            .chain(odd_sources)
            .collect();
        for source in &asked {
            self.tell(source.peer, &Downstream::AskParts(outcome.tick));
        }
        for player in &odd {
            self.mark_diverged(*player);
        }
        let verdict = Verdict {
            tick: outcome.tick,
            last_agreed: self.agreed.last(),
            players: if outcome.tie {
                voters(&|_| true)
            } else {
                odd.clone()
            },
            tie: outcome.tie,
            parts: Vec::new(),
        };
        let witnesses = self.players().map(|(index, seat)| Witness {
            player: PlayerId(index as u16),
            name: seat.name.clone(),
            build: seat.build.clone(),
        });
        self.inquiry = Some(Inquiry {
            evidence: Evidence {
                verdict,
                witnesses: witnesses.collect(),
                dump_tick: outcome.tick,
                sides: [agreeing, odd_side].map(|players| Side {
                    players,
                    dump: None,
                }),
            },
            odd,
            question: Question::Parts {
                asked,
                agreeing: None,
                odd: Vec::new(),
            },
            deadline: self.now + PARTS_PATIENCE,
        });
    }

    /// Of these players, the one who is furthest along and so will answer soonest.
    fn best_source(&self, players: &[PlayerId]) -> Option<Source> {
        let sources = players.iter().filter_map(|&player| self.source(player));
        sources.min_by_key(|source| self.frames_behind(source.player.index()))
    }

    fn mark_diverged(&mut self, player: PlayerId) {
        self.referee.disqualify(player.index());
        self.snapshots
            .fetch
            .take_if(|fetch| fetch.donor.player == player);
        self.snapshots.stock = None;
        if let Some(seat) = &mut self.seats[player.index()] {
            seat.diverged = seat.presence != Presence::Absent;
        }
    }

    pub(super) fn take_parts(
        &mut self,
        peer: PeerId,
        tick: Tick,
        parts: &[u8],
    ) -> Result<(), Malformed> {
        if let Some(inquiry) = self
            .inquiry
            .as_mut()
            .filter(|it| it.evidence.verdict.tick == tick)
        {
            let sums = (!parts.is_empty()).then(|| PartSums::decode(&mut Reader::new(parts)));
            inquiry.answer_parts(peer, sums.transpose()?);
        }
        Ok(())
    }

    pub(super) fn take_dump(&mut self, peer: PeerId, at: u64, bytes: Bytes) {
        if let Some(inquiry) = &mut self.inquiry
            && let Question::Dumps { asked, frame } = &mut inquiry.question
            && *frame == Some(at)
            && let Some(side) = asked
                .iter()
                .position(|it| it.is_some_and(|it| it.peer == peer))
        {
            (asked[side], inquiry.evidence.sides[side].dump) = (None, Some(bytes));
        }
    }

    fn advance_inquiry(&mut self) {
        let now = self.now;
        let Some(mut inquiry) = self
            .inquiry
            .take_if(|it| it.is_answered() || now > it.deadline)
        else {
            return;
        };
        let Question::Parts { agreeing, odd, .. } = &inquiry.question else {
            return self.close_inquiry(inquiry);
        };
        inquiry.evidence.verdict.parts = differing_parts(agreeing.as_ref(), odd);
        let verdict = inquiry.evidence.verdict.clone();
        self.tell_all(&Downstream::Verdict(verdict.clone()));
        self.note(|| Notice::Desync(verdict));
        let sides = inquiry.evidence.sides.each_ref();
        let asked = sides.map(|side| self.best_source(&side.players));
        inquiry.question = Question::Dumps { asked, frame: None };
        inquiry.deadline = now + DUMP_PATIENCE + self.settings.lead_time();
        self.inquiry = Some(inquiry);
    }

    fn close_inquiry(&mut self, inquiry: Inquiry) {
        let players = self
            .players()
            .filter_map(|(index, seat)| Some((index, seat.peer()?)));
        let mut recipients: Vec<_> = players.collect();
        recipients.sort_by_key(|&(index, peer)| {
            (
                peer != PeerId::HOST,
                !inquiry.odd.contains(&PlayerId(index as u16)),
            )
        });
        let bytes = inquiry.evidence.encode();
        let until = Some(self.now + DUMP_PATIENCE);
        for (index, peer) in recipients.into_iter().take(MAX_RECIPIENTS) {
            self.link_mut(index)
                .into_iter()
                .for_each(|link| link.evidence_until = until);
            self.outbox
                .push(peer, Output::Transfer(Cargo::Evidence, bytes.clone()));
        }
        for player in &inquiry.odd {
            if let (Some(seat), Phase::Running) = (&mut self.seats[player.index()], self.phase)
                && seat.diverged
                && seat.seated.is_some()
                && seat.repairs < self.config.repairs
            {
                (seat.reloading, seat.repairs) = (true, seat.repairs + 1);
            }
        }
        if let Some(minutes) = &mut self.minutes {
            minutes
                .journal
                .push(Entry::Evidence(Box::new(inquiry.evidence)));
        }
    }
}
