//! Collects the players' checksums and compares them. A missing one is never taken for agreement.

use std::collections::VecDeque;

use crate::checksum::plurality;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::limits::MAX_MEMBERS;
use crate::lockstep::member::SeatIndex;
use crate::wire::Malformed;

/// Nearly always all votes are equal, so only the first and those unlike it are stored.
#[derive(Debug)]
struct Check {
    tick: Tick,
    frame: u64,
    missing: usize,
    voted: [u64; MAX_MEMBERS / 64],
    first: Option<u64>,
    dissent: Vec<(SeatIndex, u64)>,
}

impl Check {
    fn vote_of(&self, seat: SeatIndex) -> Option<u64> {
        let dissent = self.dissent.iter().find(|(voter, _)| *voter == seat);
        let sum = dissent.map(|(_, sum)| *sum).or(self.first);
        sum.filter(|_| self.voted[seat / 64] >> (seat % 64) & 1 == 1)
    }

    fn votes(&self) -> impl Iterator<Item = (PlayerId, u64)> {
        (0..MAX_MEMBERS).filter_map(|seat| Some((PlayerId(seat as u16), self.vote_of(seat)?)))
    }

    fn count(&self) -> usize {
        self.voted
            .iter()
            .map(|word| word.count_ones() as usize)
            .sum()
    }
}

/// How a check came out.
#[derive(Debug)]
pub(super) struct Tally {
    pub(crate) tick: Tick,
    /// The checksum that stands: the largest group's, or on a tie the lowest-numbered player's among them.
    pub(crate) sum: u64,
    pub(crate) is_tie: bool,
    /// Every vote, if they differ. Empty if all agree.
    pub(crate) votes: Vec<(PlayerId, u64)>,
}

#[derive(Debug)]
pub(super) struct Referee {
    /// Undecided checks. Whoever owes one counts as behind, which bounds them by the lag limit.
    checks: VecDeque<Check>,
    decided: u64,
    /// For each voter, the number of the check that it owes next.
    owed: Vec<Option<u64>>,
    /// For each voter, the last check that was opened without it. It may vote on those all the same.
    exempt: Vec<Option<Tick>>,
    last_tick: Option<Tick>,
}

impl Referee {
    pub(super) fn new(players: usize) -> Self {
        Self {
            checks: VecDeque::with_capacity(16),
            decided: 0,
            owed: vec![None; players],
            exempt: vec![None; players],
            last_tick: None,
        }
    }

    /// The tick of the newest check.
    pub(super) fn last_tick(&self) -> Option<Tick> {
        self.last_tick
    }

    /// The checks up to `tick` were another host's.
    pub(super) fn skip_through(&mut self, tick: Tick) {
        self.last_tick = Some(tick);
    }

    pub(super) fn open(&mut self, tick: Tick, frame: u64) {
        self.last_tick = Some(tick);
        self.checks.push_back(Check {
            tick,
            frame,
            missing: self.owed.iter().flatten().count(),
            voted: [0; _],
            first: None,
            dissent: Vec::new(),
        });
    }

    /// Makes the seat vote on every check opened from now on.
    pub(super) fn enrol(&mut self, seat: SeatIndex) {
        self.disqualify(seat);
        self.owed[seat] = Some(self.decided + self.checks.len() as u64);
        self.exempt[seat] = self.last_tick;
    }

    /// Stops waiting for the seat. The votes that it gave still count.
    pub(super) fn excuse(&mut self, seat: SeatIndex) {
        if let Some(owed) = self.owed.get_mut(seat).and_then(Option::take) {
            let unvoted = self.checks.iter_mut().skip((owed - self.decided) as usize);
            unvoted.for_each(|check| check.missing -= 1);
        }
    }

    /// Stops waiting for the seat, and strikes its votes.
    pub(super) fn disqualify(&mut self, seat: SeatIndex) {
        self.excuse(seat);
        for check in &mut self.checks {
            check.voted[seat / 64] &= !(1 << (seat % 64));
            check.dissent.retain(|(voter, _)| *voter != seat);
        }
    }

    fn owed_index(&self, seat: SeatIndex) -> Option<usize> {
        Some(((*self.owed.get(seat)?)? - self.decided) as usize)
    }

    /// The frame of the oldest check that the seat owes.
    pub(super) fn owed_frame(&self, seat: SeatIndex) -> Option<u64> {
        Some(self.checks.get(self.owed_index(seat)?)?.frame)
    }

    pub(super) fn vote(&mut self, seat: SeatIndex, tick: Tick, sum: u64) -> Result<(), Malformed> {
        let owed = self.owed_index(seat);
        let Some(index) = owed.filter(|_| Some(tick) > self.exempt[seat]) else {
            return Ok(());
        };
        let check = self
            .checks
            .get_mut(index)
            .filter(|check| check.tick == tick);
        let check = check.ok_or(Malformed::Invalid("checksum tick"))?;
        check.missing -= 1;
        check.voted[seat / 64] |= 1 << (seat % 64);
        if *check.first.get_or_insert(sum) != sum {
            check.dissent.push((seat, sum));
        }
        self.owed[seat] = Some(self.decided + index as u64 + 1);
        Ok(())
    }

    pub(super) fn is_settled(&self) -> bool {
        self.checks.is_empty()
    }

    /// Whether the check at `tick` is decided, or most voters already share the seat's checksum.
    pub(super) fn vouches_for(&self, seat: SeatIndex, tick: Tick) -> bool {
        let Some(check) = self.checks.iter().find(|check| check.tick == tick) else {
            return true;
        };
        let own = check.vote_of(seat);
        let alike = check.votes().filter(|&(_, sum)| Some(sum) == own).count();
        2 * alike > check.count() + check.missing
    }

    /// The outcome of the oldest check on which everyone has voted, and someone has.
    ///
    /// A vote on a frame from `unsealed` on was cast on a draft, which may yet be sealed otherwise.
    pub(super) fn decide(&mut self, unsealed: u64) -> Option<Tally> {
        let is_ripe = |check: &mut Check| {
            check.missing == 0 && (check.frame < unsealed || check.count() == 0)
        };
        while let Some(check) = self.checks.pop_front_if(is_ripe) {
            self.decided += 1;
            let mut tally = Tally {
                tick: check.tick,
                sum: check.first.unwrap_or(0),
                is_tie: false,
                votes: Vec::new(),
            };
            if check.count() == 0 {
                continue;
            }
            if !check.dissent.is_empty() {
                let votes: Vec<_> = check.votes().collect();
                let (sum, is_tie) = plurality(votes.iter().map(|&(_, sum)| sum))?;
                tally.sum = sum;
                tally.is_tie = is_tie;
                if votes.iter().any(|&(_, sum)| sum != tally.sum) {
                    tally.votes = votes;
                }
            }
            return Some(tally);
        }
        None
    }
}
