//! A player's seat as the frames see it: what they have said of it, and what they have yet to say.
//!
//! Membership changes at once, and a world only on a tick. A chair carries the difference.

use super::members::MemberRecord;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::control::{Control, RosterChange};
use crate::lockstep::frame::FrameWriter;
use crate::lockstep::keeping::LastCommands;
use crate::lockstep::limits::MAX_QUEUED_INPUTS;
use crate::lockstep::log::Run;
use crate::lockstep::orders::{CommandQueue, InputChange, InputQueue};
use crate::lockstep::state::{HeldInput, PlayerState, Presence};
use crate::lockstep::token::TokenDigest;
use crate::lockstep::upstream::Play;
use crate::reason::Reason;
use crate::wire::Malformed;

/// Past this many bytes of controls, further joins go in the next tick, so that a frame stays in bounds.
const MAX_JOIN_BYTES: usize = 256 * 1024;
/// What a piece of a command costs besides its bytes.
const PIECE_OVERHEAD: usize = 3;

/// Who the frames say is in the seat.
#[derive(Debug)]
struct Told {
    member: MemberId,
    claim: Option<TokenDigest>,
    is_dropped: bool,
}

#[derive(Debug)]
pub(super) struct Chair {
    player: PlayerId,
    told: Option<Told>,
    /// A leave that the frames have yet to tell, after these last commands.
    leaving: Option<(Reason, CommandQueue)>,
    /// The seat stays the leaver's, so they tell it as a drop.
    is_excused: bool,
    /// A drop that they have yet to tell.
    dropping: Option<Reason>,
    /// Whether its member was there at the start, and so joins on the first tick in any case.
    is_founder: bool,
    /// Once the frames have seated its session: the first tick that needs its input.
    needed_from: Option<Tick>,
    /// The first draft that was sealed without its input, until it is live again.
    spoiled_from: Option<u64>,
    inputs: InputQueue,
    /// Under Strict: the first tick whose input has not come.
    through: u64,
    /// The newest input whose tick has come, and the input that the frames hold.
    input: HeldInput,
    sealed_input: HeldInput,
    commands: CommandQueue,
    /// The frames hold part of a command that was discarded, until they tell of the drop.
    has_stray_piece: bool,
}

impl Chair {
    pub(super) fn new(player: PlayerId) -> Self {
        Self {
            player,
            told: None,
            leaving: None,
            is_excused: false,
            dropping: None,
            is_founder: false,
            needed_from: None,
            spoiled_from: None,
            inputs: InputQueue::new(),
            through: 0,
            input: HeldInput::default(),
            sealed_input: HeldInput::default(),
            commands: CommandQueue::new(),
            has_stray_piece: false,
        }
    }

    /// A seat that a saved match's world already knows.
    pub(super) fn saved(player: PlayerId, state: &PlayerState) -> Self {
        let told = Told {
            member: state.occupant.id,
            claim: state.claim,
            is_dropped: state.presence == Presence::Dropped,
        };
        Self {
            told: Some(told),
            ..Self::new(player)
        }
    }

    /// A seat in a match that another host has sealed so far.
    pub(super) fn inherited(player: PlayerId, state: &PlayerState) -> Self {
        Self {
            input: state.input.clone(),
            sealed_input: state.input.clone(),
            commands: CommandQueue::resumed(state.commands, state.piece_bytes()),
            ..Self::saved(player, state)
        }
    }

    pub(super) fn make_founder(&mut self) {
        self.is_founder = true;
    }

    pub(super) fn is_founder(&self) -> bool {
        self.is_founder
    }

    pub(super) fn is_dropping(&self) -> bool {
        self.dropping.is_some()
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.leaving.is_some()
    }

    pub(super) fn is_seated(&self) -> bool {
        self.needed_from.is_some()
    }

    pub(super) fn spoil_drafts(&mut self, from: u64) {
        self.spoiled_from.get_or_insert(from);
    }

    pub(super) fn spoiled_from(&self) -> Option<u64> {
        self.spoiled_from
    }

    /// Its member has caught up on sealed frames.
    pub(super) fn arrive(&mut self) {
        self.spoiled_from = None;
    }

    /// Before the first frame: a world hears of nothing that was over by then.
    pub(super) fn settle(&mut self, is_live: bool) {
        let is_missing = self.told.is_some() && self.leaving.is_none();
        let reason = self
            .dropping
            .take()
            .or(is_missing.then_some(Reason::Absent));
        self.dropping = reason.filter(|_| !is_live);
    }

    /// Its input holds up no tick until its session is seated again.
    pub(super) fn unseat(&mut self) {
        self.needed_from = None;
    }

    /// Its session is gone or starts over, and sends again what is not sealed.
    pub(super) fn interrupt(&mut self, reason: Reason) {
        self.dropping.get_or_insert(reason);
        self.needed_from = None;
        self.inputs.clear();
        self.through = 0;
        self.input.set(None);
        self.has_stray_piece |= self.commands.is_cut();
        self.commands.discard();
    }

    /// Its member has said goodbye, and keeps the seat. Its commands still run.
    pub(super) fn excuse(&mut self) {
        if self.plays() && !self.has_stray_piece {
            let later = CommandQueue::resumed(self.commands.received(), 0);
            self.leaving = Some((Reason::Left, std::mem::replace(&mut self.commands, later)));
            self.is_excused = true;
        }
        self.interrupt(Reason::Left);
    }

    /// What a member who has been [excused](Self::excuse) left to run, as in a pause.
    pub(super) fn last_commands(&self) -> Option<LastCommands> {
        let run = self
            .leaving
            .as_ref()
            .filter(|_| self.is_excused)?
            .1
            .unsealed();
        Some(LastCommands {
            player: self.player,
            first: run.first,
            records: run.records.into(),
        })
    }

    /// For an [inherited](Self::inherited) seat. Those that the frames have by now are passed over.
    pub(super) fn take_last_commands(&mut self, last: &LastCommands) {
        let run = Run {
            first: last.first,
            records: &last.records,
        };
        if run
            .for_each(|number, record| self.commands.receive(number, record))
            .is_ok()
        {
            self.excuse();
        }
    }

    /// Its member is gone, and another takes over without a leave.
    pub(super) fn hand_over(&mut self) {
        self.is_founder = false;
        self.commands = CommandQueue::new();
    }

    /// Its member is gone. The commands of one who said goodbye still run.
    pub(super) fn vacate(&mut self, member: MemberId, reason: Reason) {
        // If the frames never told of this member, they still have the one who gave way to it.
        let is_told = self.told.as_ref().is_some_and(|told| told.member == member);
        let reason = if is_told { reason } else { Reason::SeatGiven };
        let keeps_commands = reason == Reason::Left && self.is_present() && !self.has_stray_piece;
        let old = std::mem::replace(self, Self::new(self.player));
        let commands = match keeps_commands {
            true => old.commands,
            false => CommandQueue::new(),
        };
        self.leaving = match old.leaving {
            Some((_, commands)) if old.is_excused => Some((reason, commands)),
            leaving => leaving.or(old.told.as_ref().map(|_| (reason, commands))),
        };
        self.told = old.told;
        self.sealed_input = old.sealed_input;
    }

    /// Whether the frames may carry its member's input and commands.
    fn plays(&self) -> bool {
        self.is_present() && self.dropping.is_none() && self.leaving.is_none()
    }

    fn is_present(&self) -> bool {
        self.told.as_ref().is_some_and(|told| !told.is_dropped)
    }

    pub(super) fn is_unused(&self) -> bool {
        self.told.is_none()
    }

    /// Under Strict: whether `tick` waits for its input.
    pub(super) fn holds_up(&self, tick: Tick) -> bool {
        self.needed_from.is_some_and(|first| tick >= first) && !self.has_input(tick)
    }

    pub(super) fn has_input(&self, tick: Tick) -> bool {
        self.through > tick.0
    }

    /// The first input and the first command that have not come.
    pub(super) fn received(&self) -> (u64, u64) {
        (self.inputs.end(), self.commands.received())
    }

    pub(super) fn commands_sealed(&self) -> u64 {
        self.commands.sealed()
    }

    pub(super) fn receive(&mut self, play: &Play<'_>, is_strict: bool) -> Result<(), Malformed> {
        let inputs_end = play.inputs.for_each(|number, record| {
            // Under Paced the newest input wins, so the sender may have skipped some.
            if number > self.inputs.end() && !is_strict {
                self.inputs.skip_to(number);
            }
            if number == self.inputs.end() {
                InputChange::decode(record)?;
                self.inputs.push(record);
            }
            match self.inputs.len() > MAX_QUEUED_INPUTS {
                true if is_strict => return Err(Malformed::Invalid("number of waiting inputs")),
                true => self.inputs.drop_oldest(),
                false => {}
            }
            Ok(())
        })?;
        if inputs_end <= self.inputs.end() {
            self.through = self.through.max(play.through);
        }
        let receive = |number, record| self.commands.receive(number, record);
        play.commands.for_each(receive).map(drop)
    }

    /// Tells the frames at most one change. A session that is seated now gives input from `first_needed`.
    pub(super) fn write_roster(
        &mut self,
        record: Option<&MemberRecord>,
        first_needed: Tick,
        writer: &mut FrameWriter,
    ) {
        let player = self.player;
        if let Some(change) = self.next_change(record, writer.control_bytes()) {
            self.sealed_input.set(None);
            self.has_stray_piece &= self.dropping.is_some();
            writer.control(&Control::Roster(change));
        }
        if self.plays() && !self.is_seated() && record.is_some_and(|it| it.standing().is_live()) {
            self.needed_from = Some(first_needed);
            writer.control(&Control::Seated(player));
        }
        if let (Some(told), Some(record)) = (&mut self.told, record)
            && let Some(claim) = record.claim()
            && told.member == record.id()
            && told.claim.replace(claim) != Some(claim)
        {
            writer.control(&Control::Claim(player, claim));
        }
    }

    fn next_change(
        &mut self,
        record: Option<&MemberRecord>,
        control_bytes: usize,
    ) -> Option<RosterChange> {
        let player = self.player;
        if self.leaving.is_some() {
            let (reason, _) = self.leaving.take_if(|(_, commands)| commands.is_empty())?;
            if !std::mem::take(&mut self.is_excused) {
                self.told = None;
                return Some(RosterChange::Left { player, reason });
            }
        }
        let record = record?;
        let is_live = record.standing().is_live();
        let Some(told) = &mut self.told else {
            if !(is_live || self.is_founder) || control_bytes > MAX_JOIN_BYTES {
                return None;
            }
            self.told = Some(Told {
                member: record.id(),
                claim: None,
                is_dropped: false,
            });
            self.dropping.take_if(|_| is_live);
            return Some(RosterChange::joined(player, record.occupant().clone()));
        };
        // The drop of one who gave way during a pause is told while the seat is still theirs.
        let owes_drop = self.dropping.is_some() && !told.is_dropped && !self.is_founder;
        if told.member != record.id() && !owes_drop {
            // A newcomer's data has come by the time that it has caught up.
            if told.is_dropped && record.standing().is_connected() && !is_live && !self.is_founder {
                return None;
            }
            told.member = record.id();
            told.claim = None;
            return Some(RosterChange::reassigned(player, record.occupant().clone()));
        }
        if let Some(reason) = self.dropping.take().filter(|_| !told.is_dropped) {
            told.is_dropped = true;
            return Some(RosterChange::Dropped { player, reason });
        }
        (is_live && std::mem::take(&mut told.is_dropped))
            .then_some(RosterChange::Returned { player })
    }

    /// While it gives no input to a tick, only the newest counts.
    pub(super) fn collapse_inputs(&mut self) {
        self.inputs.collapse();
    }

    /// Writes the changes of input that are due at `tick`, and were not meant for one before `since`.
    /// A silent player's keys are let go, so that nobody runs off a cliff.
    pub(super) fn write_input(
        &mut self,
        (since, tick): (Tick, Tick),
        is_heard: bool,
        writer: &mut FrameWriter,
    ) {
        let (plays, mut has_merged, mut has_changed) = (self.plays(), false, false);
        if plays {
            self.inputs.take(since, tick, |input, is_last| {
                has_changed = true;
                if is_last {
                    self.input.set(Some(input));
                } else {
                    has_merged = true;
                    writer.input(self.player, Some(input));
                }
            });
        }
        let input = (self.input.get()).filter(|_| plays && (is_heard || has_changed));
        if self.is_present() && (self.sealed_input.set(input) || has_merged) {
            writer.input(self.player, input);
        }
    }

    /// Writes what its player filled into the draft of `tick`.
    pub(super) fn write_draft_input(&mut self, tick: Tick, writer: &mut FrameWriter) {
        self.inputs.take(tick, tick, |input, _| {
            self.input.set(Some(input));
            self.sealed_input.set(Some(input));
            writer.input(self.player, Some(input));
        });
    }

    /// The commands that the frames may carry, and the tick by which they must be due.
    fn playable(&mut self, tick: Tick) -> Option<(&mut CommandQueue, Tick)> {
        let plays = self.plays();
        match &mut self.leaving {
            Some((_, commands)) => Some((commands, Tick(u64::MAX))),
            None => plays.then_some((&mut self.commands, tick)),
        }
    }

    /// The bytes that are left of its first command and of all, if the first is due.
    pub(super) fn due_command(&mut self, tick: Tick) -> Option<(usize, usize)> {
        let (commands, tick) = self.playable(tick)?;
        commands
            .due(tick)
            .map(|first| (first.len(), commands.unsealed_bytes()))
    }

    /// Writes up to `share` bytes of commands, cutting the last one if need be. Returns how many.
    pub(super) fn write_commands(
        &mut self,
        tick: Tick,
        share: usize,
        writer: &mut FrameWriter,
    ) -> usize {
        let (player, mut room) = (self.player, share);
        let Some((commands, tick)) = self.playable(tick) else {
            return 0;
        };
        while let Some(rest) = commands.due(tick).filter(|_| room > 0) {
            let (len, is_last) = (rest.len().min(room), rest.len() <= room);
            writer.command(player, &rest[..len], is_last);
            room = room.saturating_sub(len + PIECE_OVERHEAD);
            commands.advance(len, is_last);
        }
        share - room
    }
}
