//! From differing checksums to one verdict for all, then the evidence, then a repair.

use bytes::Bytes;

use super::inquiry::Inquiry;
use super::life::{Standing, World};
use super::links::Links;
use super::members::{Change, Members};
use super::referee::{Referee, Tally};
use super::timers::{Timer, Timers};
use crate::checksum::{MAX_EXCERPT_BYTES, MAX_OUTLINE_BYTES, PartSums, Verdict};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::control::Control;
use crate::lockstep::downstream::{Agreed, Downstream};
use crate::lockstep::evidence::{DisputedSide, Evidence, Witness};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::outbox::{Cargo, Output};
use crate::lockstep::settings::MatchSettings;
use crate::wire::{Malformed, Reader};

const PARTS_PATIENCE: Nanos = 5 * SECOND;
const DUMP_PATIENCE: Nanos = 30 * SECOND;
/// The odd players who are asked which parts differ.
const MAX_ASKED: usize = 8;
/// The players who are sent the evidence, which can be a mebibyte.
const MAX_RECIPIENTS: usize = 16;

#[derive(Debug)]
pub(super) struct Judge {
    first_frame: u64,
    repairs_allowed: u32,
    referee: Referee,
    agreed: Agreed,
    inquiry: Option<Inquiry>,
    /// How often each seat's member has been repaired.
    repairs: Vec<u32>,
    /// Those who are to be repaired as soon as they are live.
    owed_repairs: Vec<SeatIndex>,
}

impl Judge {
    pub(super) fn new(settings: &MatchSettings, first_frame: u64, repairs_allowed: u32) -> Self {
        Self {
            first_frame,
            repairs_allowed,
            referee: Referee::new(settings.max_players),
            agreed: Agreed::default(),
            inquiry: None,
            repairs: vec![0; settings.max_players],
            owed_repairs: Vec::new(),
        }
    }

    /// Goes on from another host's checks, in a match that has come to `tick`.
    pub(super) fn inherit(&mut self, agreed: Agreed, tick: Tick) {
        self.agreed = agreed;
        self.referee.skip_through(tick);
    }

    pub(super) fn referee(&self) -> &Referee {
        &self.referee
    }

    pub(super) fn agreed(&self) -> Agreed {
        self.agreed
    }

    pub(super) fn is_busy(&self) -> bool {
        self.inquiry.is_some() || !self.referee.is_settled()
    }

    /// A player votes exactly while it is live with a sound world, whether or not ticks run.
    pub(super) fn follow(&mut self, change: &Change) {
        let seat = change.seat;
        if !change.is_player {
            return;
        }
        if change.ends_stream() {
            self.referee.excuse(seat);
            if let Some(inquiry) = &mut self.inquiry {
                inquiry.excuse(PlayerId(seat as u16));
            }
        }
        match (&change.before, &change.after) {
            (_, Standing::Live(World::Sound)) => self.referee.enrol(seat),
            // The votes under this seat's number were someone else's.
            (Standing::Reserved { .. }, Standing::Idle(_)) => {
                self.referee.disqualify(seat);
                self.repairs[seat] = 0;
            }
            (_, Standing::Awaiting { .. }) => self.referee.disqualify(seat),
            (_, after) if after.world() == World::Diverged => self.referee.disqualify(seat),
            _ => {}
        }
        if matches!(change.after, Standing::Awaiting { .. })
            || change.after.world() != World::Diverged
        {
            self.owed_repairs.retain(|&owed| owed != seat);
        }
    }

    /// Strikes the votes of a player whose drafts were sealed without its input.
    pub(super) fn disqualify(&mut self, seat: SeatIndex) {
        self.referee.disqualify(seat);
    }

    pub(super) fn open_check(&mut self, tick: Tick, frame: u64) {
        self.referee.open(tick, frame);
    }

    pub(super) fn vote(&mut self, seat: SeatIndex, tick: Tick, sum: u64) -> Result<(), Malformed> {
        self.referee.vote(seat, tick, sum)
    }

    /// Stops waiting for checksums, and returns who owed any.
    pub(super) fn excuse_all(&mut self) -> Vec<PlayerId> {
        let mut late = Vec::new();
        for seat in 0..self.repairs.len() {
            if self.referee.owed_frame(seat).is_some() {
                self.referee.excuse(seat);
                late.push(PlayerId(seat as u16));
            }
        }
        late
    }

    pub(super) fn take_parts(
        &mut self,
        seat: SeatIndex,
        tick: Tick,
        parts: &[u8],
    ) -> Result<(), Malformed> {
        if let Some(inquiry) = self.inquiry.as_mut().filter(|it| it.tick() == tick) {
            let sums = (!parts.is_empty()).then(|| PartSums::decode(&mut Reader::new(parts)));
            inquiry.answer_parts(PlayerId(seat as u16), sums.transpose()?);
        }
        Ok(())
    }

    pub(super) fn take_dump(&mut self, seat: SeatIndex, frame: u64, bytes: Bytes) {
        if let Some(inquiry) = &mut self.inquiry {
            inquiry.answer_dump(PlayerId(seat as u16), frame, bytes);
        }
    }

    /// The requests for the frame before `next_frame`, after which `tick` ticks have run.
    pub(super) fn take_requests(
        &mut self,
        (next_frame, tick): (u64, Tick),
        links: &mut Links,
    ) -> impl Iterator<Item = Control> + use<> {
        let asked = (self.inquiry.as_mut()).map(|it| it.take_requests(next_frame, tick));
        let asked = asked.unwrap_or_default().into_iter().flatten();
        for player in asked.clone() {
            links.push(player.index(), Output::Expect(MAX_OUTLINE_BYTES));
        }
        asked.map(Control::Dump)
    }

    /// The next player to repair now.
    pub(super) fn take_repair(&mut self, members: &Members) -> Option<SeatIndex> {
        let is_live = |seat: &SeatIndex| members.standing(*seat).is_some_and(Standing::is_live);
        let at = self.owed_repairs.iter().position(is_live)?;
        let seat = self.owed_repairs.remove(at);
        self.repairs[seat] += 1;
        Some(seat)
    }

    /// Decides the checks before frame `unsealed`, and returns who was outvoted. Later checks wait
    /// while an inquiry runs, so that verdicts come one at a time and in order.
    pub(super) fn poll(
        &mut self,
        unsealed: u64,
        members: &Members,
        links: &mut Links,
        timers: &mut Timers,
    ) -> Vec<PlayerId> {
        self.advance_inquiry(members, links, timers);
        while self.inquiry.is_none()
            && let Some(tally) = self.referee.decide(unsealed)
        {
            let reference = Downstream::Reference(tally.tick, tally.sum);
            links.tell_those(|seat| !members.is_player(seat), &reference);
            if !tally.votes.is_empty() {
                timers.set(Timer::Inquiry, PARTS_PATIENCE);
                return self.open_inquiry(&tally, members, links);
            }
            self.agreed.add(tally.tick);
        }
        Vec::new()
    }

    fn open_inquiry(
        &mut self,
        tally: &Tally,
        members: &Members,
        links: &mut Links,
    ) -> Vec<PlayerId> {
        let voters = |keep: &dyn Fn(u64) -> bool| -> Vec<PlayerId> {
            let votes = tally.votes.iter().filter(|(_, sum)| keep(*sum));
            votes.map(|&(player, _)| player).collect()
        };
        let agreeing = voters(&|sum| sum == tally.sum);
        let odd = voters(&|sum| sum != tally.sum);
        // The odd players may differ among themselves. The dump is of one group that is still here.
        let odd_votes = tally.votes.iter().filter(|(_, sum)| *sum != tally.sum);
        let dumped = odd_votes.min_by_key(|(player, _)| !can_testify(*player, members));
        let odd_side = voters(&|sum| dumped.is_some_and(|&(_, dumped)| sum == dumped));

        let odd_asked = odd.iter().filter(|&&player| can_testify(player, members));
        let asked = best_witness(&agreeing, members, links).into_iter();
        let asked: Vec<_> = asked.chain(odd_asked.copied().take(MAX_ASKED)).collect();
        for player in &asked {
            links.tell(player.index(), &Downstream::AskParts(tally.tick));
        }
        let verdict = Verdict {
            tick: tally.tick,
            last_agreed: self.agreed.last(),
            players: match tally.is_tie {
                true => voters(&|_| true),
                false => odd.clone(),
            },
            tie: tally.is_tie,
            parts: Vec::new(),
        };
        let witnesses = members.players().map(|(seat, record)| Witness {
            player: PlayerId(seat as u16),
            name: record.occupant().name.clone(),
            build: record.visit().build.clone(),
        });
        let evidence = Evidence {
            verdict,
            witnesses: witnesses.collect(),
            dump_tick: tally.tick,
            sides: [agreeing, odd_side].map(|players| DisputedSide {
                players,
                dump: None,
            }),
        };
        self.inquiry = Some(Inquiry::new(evidence, odd.clone(), asked));
        odd
    }

    fn advance_inquiry(&mut self, members: &Members, links: &mut Links, timers: &mut Timers) {
        let is_due = |it: &mut Inquiry| it.is_answered() || timers.has_fired(Timer::Inquiry);
        let Some(mut inquiry) = self.inquiry.take_if(is_due) else {
            return;
        };
        if let Some(verdict) = inquiry.conclude_parts(|side| best_witness(side, members, links)) {
            links.tell_all(&Downstream::Verdict(verdict));
            timers.set_for_answer(Timer::Inquiry, DUMP_PATIENCE);
            self.inquiry = Some(inquiry);
            return;
        }
        if let Some((asked, frame, selection)) = inquiry.conclude_outlines() {
            for player in asked.into_iter().flatten() {
                links.push(player.index(), Output::Expect(MAX_EXCERPT_BYTES));
                links.tell(player.index(), &Downstream::AskExcerpt(frame, &selection));
            }
            timers.set(Timer::Inquiry, DUMP_PATIENCE);
            self.inquiry = Some(inquiry);
            return;
        }
        let (evidence, odd) = inquiry.close();
        let transfer = Output::Transfer(Cargo::Evidence(self.first_frame), evidence.encode());
        let mut recipients: Vec<_> = members.players().collect();
        recipients.retain(|(_, record)| record.standing().is_streaming());
        recipients
            .sort_by_key(|(seat, it)| (!it.is_local(), !odd.contains(&PlayerId(*seat as u16))));
        for (seat, _) in recipients.into_iter().take(MAX_RECIPIENTS) {
            timers.set(Timer::Evidence(seat), DUMP_PATIENCE);
            links.push(seat, transfer.clone());
        }
        links.push_to_clerk(transfer);
        let is_owed = |seat: &SeatIndex| {
            let is_diverged = members.standing(*seat).map(Standing::world) == Some(World::Diverged);
            is_diverged && self.repairs[*seat] < self.repairs_allowed
        };
        let owed: Vec<_> = odd.iter().map(|it| it.index()).filter(is_owed).collect();
        self.owed_repairs.extend(owed);
    }
}

/// Whether the player can be asked about its state.
fn can_testify(player: PlayerId, members: &Members) -> bool {
    (members.standing(player.index())).is_some_and(Standing::is_live)
}

/// Of these players, the one who is furthest along and so will answer soonest.
fn best_witness(players: &[PlayerId], members: &Members, links: &Links) -> Option<PlayerId> {
    let able = players.iter().filter(|&&it| can_testify(it, members));
    able.min_by_key(|it| std::cmp::Reverse(links.get(it.index()).and_then(|link| link.ran())))
        .copied()
}
