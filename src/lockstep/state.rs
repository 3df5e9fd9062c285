//! What the frames so far add up to, apart from the game: the roster, held inputs and command counts.

use super::control::{Control, RosterChange};
use super::frame::{Frame, FrameItem, put_optional_input, read_input};
use super::limits::MAX_COMMAND_BYTES;
use super::log::{Log, read_number};
use super::occupant::{Occupant, read_member_id};
use super::settings::MatchSettings;
use super::speed::Speed;
use super::token::{TokenDigest, put_claim, read_claim};
use crate::ids::{MemberId, PlayerId, Tick};
use crate::wire::{Malformed, Reader, Writer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    #[default]
    Absent,
    Present,
    Dropped,
}

/// An input that repeats until changed, in a buffer that is reused.
#[derive(Debug, Clone, Default)]
pub(crate) struct HeldInput {
    given: bool,
    bytes: Vec<u8>,
}

impl HeldInput {
    /// `None` is the game's default input.
    pub(crate) fn get(&self) -> Option<&[u8]> {
        self.given.then_some(&self.bytes)
    }

    /// Returns whether it changed.
    pub(crate) fn set(&mut self, input: Option<&[u8]>) -> bool {
        let changed = self.get() != input;
        self.given = input.is_some();
        self.bytes.clear();
        self.bytes.extend_from_slice(input.unwrap_or_default());
        changed
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PlayerState {
    pub(crate) presence: Presence,
    pub(crate) occupant: Occupant,
    pub(crate) claim: Option<TokenDigest>,
    pub(crate) input: HeldInput,
    /// How many of this player's commands have run.
    pub(crate) commands: u64,
    /// The pieces so far of a command that spans frames.
    pieces: Vec<u8>,
}

impl PlayerState {
    /// How much of its next command the frames have.
    pub(crate) fn piece_bytes(&self) -> usize {
        self.pieces.len()
    }
}

/// A game may index an array with any player that it is handed, so each must have a seat.
pub(crate) fn check_players(
    players: impl IntoIterator<Item = PlayerId>,
    seats: usize,
) -> Result<(), Malformed> {
    match players.into_iter().all(|player| player.index() < seats) {
        true => Ok(()),
        false => Err(Malformed::Invalid("player")),
    }
}

/// What one frame did.
#[derive(Debug)]
pub(crate) struct FrameOutcome {
    pub(crate) advanced: bool,
    pub(crate) roster: Vec<RosterChange>,
    /// Every control but the roster's.
    pub(crate) controls: Vec<Control>,
    /// Whose held input changed.
    pub(crate) changed: Vec<PlayerId>,
    /// Whose input the frame's last item was.
    last_input: Option<PlayerId>,
    mergers: Vec<PlayerId>,
    merged: Log,
    commanders: Vec<PlayerId>,
    commands: Log,
}

impl FrameOutcome {
    pub(crate) fn new(settings: &MatchSettings) -> Self {
        Self {
            advanced: false,
            roster: Vec::new(),
            controls: Vec::with_capacity(4),
            changed: Vec::with_capacity(settings.max_players),
            last_input: None,
            mergers: Vec::with_capacity(64),
            merged: Log::new(0, 64),
            commanders: Vec::with_capacity(64),
            commands: Log::new(0, 64),
        }
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = (PlayerId, &[u8])> {
        let commands = (0..).map_while(|number| self.commands.get(number));
        self.commanders.iter().copied().zip(commands)
    }

    /// The inputs that a later one in the same frame replaced.
    pub(crate) fn merged_inputs(&self) -> impl Iterator<Item = (PlayerId, &[u8])> {
        let inputs = (0..).map_while(|number| self.merged.get(number));
        self.mergers.iter().copied().zip(inputs)
    }

    fn clear(&mut self) {
        self.last_input = None;
        self.mergers.clear();
        self.merged.restart(0);
        self.roster.clear();
        self.controls.clear();
        self.changed.clear();
        self.commanders.clear();
        self.commands.restart(0);
    }
}

#[derive(Debug, Clone)]
pub(crate) struct MatchState {
    /// The next frame to run. Frames are numbered from the first tick, and outrun ticks in a pause.
    pub(crate) frame: u64,
    /// The next tick to run.
    pub(crate) tick: Tick,
    pub(crate) paused: bool,
    pub(crate) speed: Speed,
    pub(crate) players: Vec<PlayerState>,
    /// The highest id that any player has had.
    pub(crate) last_member: MemberId,
}

impl MatchState {
    pub(crate) fn new(settings: &MatchSettings) -> Self {
        let mut players = Vec::new();
        players.resize_with(settings.max_players, PlayerState::default);
        Self {
            frame: settings.first_tick.0,
            tick: settings.first_tick,
            paused: false,
            speed: Speed::default(),
            players,
            last_member: MemberId(0),
        }
    }

    /// The state on which a new match with these `settings` carries on: the same roster, and no play.
    pub(crate) fn continued(&self, settings: &MatchSettings) -> Self {
        let mut next = Self::new(settings);
        next.last_member = self.last_member;
        for (next, old) in next.players.iter_mut().zip(&self.players) {
            next.presence = old.presence;
            next.occupant = old.occupant.clone();
            next.claim = old.claim;
        }
        next
    }

    /// The seats that are taken or held.
    pub(crate) fn seated(&self) -> impl Iterator<Item = (usize, &PlayerState)> {
        let seats = self.players.iter().enumerate();
        seats.filter(|(_, player)| player.presence != Presence::Absent)
    }

    /// A host takes its members' ids from a saved state, so they must be such as a host gives.
    pub(crate) fn check_members(&self) -> Result<(), Malformed> {
        let mut seen = std::collections::BTreeSet::new();
        let mut ids = self.seated().map(|(_, player)| player.occupant.id);
        match ids.all(|id| id <= self.last_member && seen.insert(id)) {
            true => Ok(()),
            false => Err(Malformed::Invalid("member id")),
        }
    }

    /// Gives a player from a version 1 file an id.
    fn number(&mut self, mut occupant: Occupant) -> Occupant {
        if occupant.id == MemberId(0) {
            occupant.id = MemberId(self.last_member.0 + 1);
        }
        self.last_member = self.last_member.max(occupant.id);
        occupant
    }

    /// Runs a frame. After an error the state is of no further use.
    pub(crate) fn apply(
        &mut self,
        frame: &Frame<'_>,
        out: &mut FrameOutcome,
    ) -> Result<(), Malformed> {
        if frame.is_draft() {
            return Err(Malformed::Invalid("draft frame"));
        }
        out.clear();
        out.advanced = frame.advances();
        frame.for_each(|item| self.apply_item(item, out))?;
        self.frame += 1;
        self.tick.0 += u64::from(out.advanced);
        Ok(())
    }

    fn apply_item(&mut self, item: FrameItem<'_>, out: &mut FrameOutcome) -> Result<(), Malformed> {
        match item {
            FrameItem::Control(Control::Roster(mut change)) if out.advanced => {
                if let (Some(newcomer), RosterChange::Joined { member, .. }) =
                    (change.newcomer(), &mut change)
                {
                    *member = self.number(newcomer).id;
                }
                self.change_roster(&change)?;
                out.changed.push(change.player());
                out.roster.push(change);
            }
            FrameItem::Input(player, input) if out.advanced => {
                let held = &mut self.present(player)?.input;
                if out.last_input.replace(player) != Some(player) {
                    out.changed.push(player);
                } else if let Some(passed) = held.get() {
                    out.mergers.push(player);
                    out.merged.push(passed);
                }
                held.set(input);
            }
            FrameItem::Command {
                player,
                piece,
                last,
            } if out.advanced => {
                let state = self.present(player)?;
                if state.pieces.len() + piece.len() > MAX_COMMAND_BYTES {
                    return Err(Malformed::Invalid("command length"));
                }
                if !last || !state.pieces.is_empty() {
                    state.pieces.extend_from_slice(piece);
                }
                if last {
                    let whole = Some(&state.pieces[..]).filter(|pieces| !pieces.is_empty());
                    out.commands.push(whole.unwrap_or(piece));
                    out.commanders.push(player);
                    state.pieces.clear();
                    state.commands += 1;
                }
            }
            FrameItem::Control(Control::Roster(_))
            | FrameItem::Input(..)
            | FrameItem::Command { .. } => {
                return Err(Malformed::Invalid("play in a frame without a tick"));
            }
            FrameItem::Control(Control::Claim(player, digest)) => {
                check_players([player], self.players.len())?;
                self.players[player.index()].claim = Some(digest);
            }
            FrameItem::Control(Control::Speed(speed)) => {
                check_players(speed.held_by(), self.players.len())?;
                self.speed = speed;
            }
            FrameItem::Control(control) => {
                if let Control::Paused(by) | Control::Resumed(by) = control {
                    check_players([by], self.players.len())?;
                    self.paused = matches!(control, Control::Paused(_));
                }
                out.controls.push(control);
            }
        }
        Ok(())
    }

    fn present(&mut self, player: PlayerId) -> Result<&mut PlayerState, Malformed> {
        let state = self.players.get_mut(player.index());
        state
            .filter(|state| state.presence == Presence::Present)
            .ok_or(Malformed::Invalid("play by an absent player"))
    }

    fn change_roster(&mut self, change: &RosterChange) -> Result<(), Malformed> {
        let invalid = Malformed::Invalid("roster change");
        let newcomer = change.newcomer().map(|it| self.number(it));
        let state = self.players.get_mut(change.player().index());
        let state = state.ok_or(invalid)?;
        state.presence = match (change, state.presence) {
            (RosterChange::Joined { .. }, Presence::Absent) => Presence::Present,
            (RosterChange::Reassigned { .. }, Presence::Present | Presence::Dropped) => {
                state.presence
            }
            (RosterChange::Returned { .. }, Presence::Dropped) => Presence::Present,
            (RosterChange::Dropped { .. }, Presence::Present) => Presence::Dropped,
            (RosterChange::Left { .. }, Presence::Present | Presence::Dropped) => Presence::Absent,
            _ => return Err(invalid),
        };
        if let Some(occupant) = newcomer {
            state.occupant = occupant;
            state.claim = None;
            state.commands = 0;
        }
        state.input.set(None);
        state.pieces.clear();
        Ok(())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.tick.0);
        out.push(self.paused.into());
        out.put_varint(self.last_member.0);
        for state in &self.players {
            out.push(state.presence as u8);
            if state.presence != Presence::Absent {
                state.occupant.encode(out);
                put_claim(out, state.claim);
                put_optional_input(out, state.input.get());
                out.put_varint(state.commands);
                out.put_blob(&state.pieces);
            }
        }
        if self.speed != Speed::default() {
            self.speed.encode(out);
        }
    }

    /// A snapshot of version 1 has no ids, accounts, data or claims.
    pub(crate) fn decode(
        version: u64,
        frame: u64,
        reader: &mut Reader<'_>,
        settings: &MatchSettings,
    ) -> Result<Self, Malformed> {
        let mut this = Self::new(settings);
        this.frame = frame;
        this.tick = Tick(read_number(reader)?);
        this.paused = reader.bool()?;
        if version > 1 {
            this.last_member = read_member_id(reader)?;
        }
        for seat in 0..this.players.len() {
            let presence = [Presence::Absent, Presence::Present, Presence::Dropped]
                [reader.bounded("a player's presence", 2)?];
            if presence == Presence::Absent {
                continue;
            }
            let (occupant, claim) = match version {
                1 => (this.number(Occupant::decode_name(reader)?), None),
                _ => (Occupant::decode(reader)?, read_claim(reader)?),
            };
            let mut input = HeldInput::default();
            input.set(read_input(reader)?);
            this.players[seat] = PlayerState {
                presence,
                occupant,
                claim,
                input,
                commands: read_number(reader)?,
                pieces: reader.blob("a command's length", MAX_COMMAND_BYTES)?.into(),
            };
        }
        if version > 1 && !reader.is_empty() {
            this.speed = Speed::decode(reader)?;
            check_players(this.speed.held_by(), this.players.len())?;
        }
        Ok(this)
    }
}
