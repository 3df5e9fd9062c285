//! Seals the bots' play into frames with no session, for the checks that need no network.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::failure::Fault;
use super::plan::Plan;
use super::stepper::Stepper;
use super::testable::Testable;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::{Control, FrameWriter, MatchSettings, Occupant, RosterChange};
use crate::reason::Reason;
use crate::session::ValuePacker;
use crate::sim::Rng;

pub(super) struct Script {
    /// In tick order.
    roster: VecDeque<(Tick, RosterChange)>,
    /// The players who are in the match and connected.
    bots: BTreeMap<PlayerId, Rng>,
    rng: Rng,
    writer: FrameWriter,
    packer: ValuePacker,
}

impl Script {
    pub(super) fn new<W: Testable>(plan: &Plan<'_, W>, settings: &MatchSettings) -> Self {
        let at = |eighths| plan.eighths(settings, eighths);
        let joined = |seat: usize| {
            let bot = Occupant {
                id: MemberId(seat as u64 + 1),
                name: format!("Bot {seat}"),
                ..Occupant::default()
            };
            RosterChange::joined(PlayerId(seat as u16), bot)
        };
        let starters = 0..settings.players();
        let mut roster: VecDeque<_> = starters.map(|seat| (at(0), joined(seat))).collect();
        if plan.seats_latecomer(settings) {
            roster.push_back((at(2), joined(settings.players())));
        }
        if roster.len() > 1 {
            let (player, reason) = (PlayerId(1), Reason::TimedOut);
            roster.push_back((at(4), RosterChange::Dropped { player, reason }));
            roster.push_back((at(5), RosterChange::Returned { player }));
            let reason = Reason::Left;
            roster.push_back((at(7), RosterChange::Left { player, reason }));
        }
        Self {
            roster,
            bots: BTreeMap::new(),
            rng: Rng::new(plan.seed).fork(),
            writer: FrameWriter::default(),
            packer: ValuePacker::new(),
        }
    }

    /// The next frame, in which the bots act on `copy`'s world.
    pub(super) fn seal<W: Testable>(
        &mut self,
        plan: &mut Plan<'_, W>,
        copy: &Stepper<W>,
    ) -> Result<Vec<u8>, Fault> {
        self.change_roster(copy.tick());
        for (&player, rng) in &mut self.bots {
            let (input, commands) = plan.ask_bot(rng, &copy.game.world, player, copy.tick());
            if let Some(input) = input {
                let bytes = self.packer.input(&input);
                let bytes = bytes.map_err(|error| copy.fault(error))?;
                self.writer.input(player, Some(bytes));
            }
            for command in commands {
                let bytes = self.packer.command(&command);
                let bytes = bytes.map_err(|error| copy.fault(error))?;
                self.writer.command(player, bytes, true);
            }
        }
        let mut frame = Vec::new();
        self.writer.finish(true, false, &mut frame);
        Ok(frame)
    }

    /// As in a real match, a seat changes at most once in a tick.
    fn change_roster(&mut self, tick: Tick) {
        let mut changed = BTreeSet::new();
        while let Some((_, change)) = self
            .roster
            .pop_front_if(|(at, change)| *at <= tick && changed.insert(change.player()))
        {
            match change {
                RosterChange::Joined { player, .. } | RosterChange::Returned { player } => {
                    self.bots.insert(player, self.rng.fork())
                }
                _ => self.bots.remove(&change.player()),
            };
            self.writer.control(&Control::Roster(change));
        }
    }
}
