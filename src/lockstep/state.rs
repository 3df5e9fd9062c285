//! What the frames so far add up to, apart from the game: the roster, held inputs and command counts.

use super::frame::{Control, Frame, Item, RosterChange, put_optional_input, read_input, read_name};
use super::limits::MAX_COMMAND_BYTES;
use super::log::{Log, read_number};
use super::settings::MatchSettings;
use crate::ids::{PlayerId, Tick};
use crate::wire::{Malformed, Reader, Writer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    #[default]
    Absent,
    Present,
    Dropped,
}

/// An input that repeats until changed, in a buffer that is reused.
#[derive(Debug, Default)]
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

#[derive(Debug, Default)]
pub(crate) struct PlayerState {
    pub(crate) presence: Presence,
    pub(crate) name: String,
    pub(crate) input: HeldInput,
    /// How many of this player's commands have run.
    pub(crate) commands: u64,
    /// The pieces so far of a command that spans frames.
    pieces: Vec<u8>,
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
pub(crate) struct Effects {
    pub(crate) advanced: bool,
    pub(crate) roster: Vec<RosterChange>,
    /// Every control but the roster's.
    pub(crate) controls: Vec<Control>,
    /// Whose held input changed.
    pub(crate) changed: Vec<PlayerId>,
    commanders: Vec<PlayerId>,
    commands: Log,
}

impl Effects {
    pub(crate) fn new(settings: &MatchSettings) -> Self {
        Self {
            advanced: false,
            roster: Vec::new(),
            controls: Vec::with_capacity(4),
            changed: Vec::with_capacity(settings.max_players),
            commanders: Vec::with_capacity(64),
            commands: Log::new(0, 64),
        }
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = (PlayerId, &[u8])> {
        let commands = (0..).map_while(|number| self.commands.get(number));
        self.commanders.iter().copied().zip(commands)
    }

    fn clear(&mut self) {
        self.roster.clear();
        self.controls.clear();
        self.changed.clear();
        self.commanders.clear();
        self.commands.restart(0);
    }
}

#[derive(Debug)]
pub(crate) struct MatchState {
    /// The next frame to run. Frames are numbered from the first tick, and outrun ticks in a pause.
    pub(crate) frame: u64,
    /// The next tick to run.
    pub(crate) tick: Tick,
    pub(crate) paused: bool,
    pub(crate) players: Vec<PlayerState>,
}

impl MatchState {
    pub(crate) fn new(settings: &MatchSettings) -> Self {
        let mut players = Vec::new();
        players.resize_with(settings.max_players, PlayerState::default);
        Self {
            frame: settings.first_tick.0,
            tick: settings.first_tick,
            paused: false,
            players,
        }
    }

    /// Runs a frame. After an error the state is of no further use.
    pub(crate) fn apply(&mut self, frame: &Frame<'_>, out: &mut Effects) -> Result<(), Malformed> {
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

    fn apply_item(&mut self, item: Item<'_>, out: &mut Effects) -> Result<(), Malformed> {
        match item {
            Item::Control(Control::Roster(change)) if out.advanced => {
                self.change_roster(&change)?;
                out.changed.push(change.player());
                out.roster.push(change);
            }
            Item::Input(player, input) if out.advanced => {
                self.present(player)?.input.set(input);
                out.changed.push(player);
            }
            Item::Command {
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
            Item::Control(Control::Roster(_)) | Item::Input(..) | Item::Command { .. } => {
                return Err(Malformed::Invalid("play in a frame without a tick"));
            }
            Item::Control(control) => {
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
        let state = self.players.get_mut(change.player().index());
        let state = state.ok_or(invalid)?;
        state.presence = match (change, state.presence) {
            (RosterChange::Joined { name, .. }, Presence::Absent) => {
                (state.name, state.commands) = (name.clone(), 0);
                Presence::Present
            }
            (RosterChange::Returned { .. }, Presence::Dropped) => Presence::Present,
            (RosterChange::Dropped { .. }, Presence::Present) => Presence::Dropped,
            (RosterChange::Left { .. }, Presence::Present | Presence::Dropped) => Presence::Absent,
            _ => return Err(invalid),
        };
        state.input.set(None);
        state.pieces.clear();
        Ok(())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.tick.0);
        out.push(self.paused.into());
        for state in &self.players {
            out.push(state.presence as u8);
            if state.presence != Presence::Absent {
                out.put_text(&state.name);
                put_optional_input(out, state.input.get());
                out.put_varint(state.commands);
                out.put_blob(&state.pieces);
            }
        }
    }

    pub(crate) fn decode(
        frame: u64,
        reader: &mut Reader<'_>,
        settings: &MatchSettings,
    ) -> Result<Self, Malformed> {
        let mut this = Self::new(settings);
        (this.frame, this.tick) = (frame, Tick(read_number(reader)?));
        this.paused = reader.bool()?;
        for state in &mut this.players {
            state.presence = [Presence::Absent, Presence::Present, Presence::Dropped]
                [reader.bounded("a player's presence", 2)?];
            if state.presence != Presence::Absent {
                state.name = read_name(reader)?;
                state.input.set(read_input(reader)?);
                state.commands = read_number(reader)?;
                state.pieces = reader.blob("a command's length", MAX_COMMAND_BYTES)?.into();
            }
        }
        Ok(this)
    }
}
