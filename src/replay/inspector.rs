//! Reads what a replay holds, with no game to play it.

use std::io::Read;

use super::error::ReplayError;
use super::reader::ReplayReader;
use super::record::Record;
use crate::game_id::GameId;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{
    Frame, FrameOutcome, MatchSettings, MatchState, Presence, RosterChange, Unpacker,
};
use crate::reason::Reason;
use crate::wire::Malformed;

/// Reads any game's replay entry by entry, for tools and statistics. Memory doesn't grow with its length.
///
/// To play one, use [`Session::replay`](crate::Session::replay).
///
/// ```no_run
/// use tickwire::replay::{Entry, Inspector};
///
/// let mut replay = Inspector::open(std::fs::File::open("final.twreplay")?)?;
/// let mut orders = 0;
/// while let Some(entry) = replay.next_entry()? {
///     if let Entry::Frame { commands, .. } = entry {
///         orders += commands.len();
///     }
/// }
/// println!("{orders} commands in a match of {}", replay.game());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Inspector<R> {
    reader: ReplayReader<R>,
    settings: MatchSettings,
    state: MatchState,
    effects: FrameOutcome,
    /// Whether the next frame follows from `state`. If not, a snapshot may come first.
    has_state: bool,
    failed: Option<ReplayError>,
}

/// One thing in a replay. Inputs and commands are in the game's own encoding.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// A sealed frame.
    #[non_exhaustive]
    Frame {
        /// The tick that it runs, or the next one if it runs none.
        tick: Tick,
        /// Whether it runs a tick. A paused or ending match seals frames that don't.
        advances: bool,
        /// Whether the match is paused after it.
        paused: bool,
        /// Who joined, left, dropped or came back.
        roster: Vec<RosterChange>,
        /// The inputs that changed. `None` is the game's default.
        inputs: Vec<(PlayerId, Option<Vec<u8>>)>,
        /// The [values that the tick merged](crate::Advance::merged_inputs), each player's oldest first.
        merged_inputs: Vec<(PlayerId, Vec<u8>)>,
        /// The commands that run.
        commands: Vec<(PlayerId, Vec<u8>)>,
    },
    /// The checksum of the state at a tick. A relay records it some frames later.
    #[non_exhaustive]
    Checksum {
        /// How many ticks had run.
        tick: Tick,
        /// The checksum.
        sum: u64,
    },
    /// A saved state.
    #[non_exhaustive]
    Snapshot {
        /// How many ticks had run.
        tick: Tick,
        /// Its compressed size.
        size_bytes: usize,
        /// Whether playback loads it: at the start, or after a rejoin or a repair, when the ticks
        /// can jump either way. Other snapshots serve only for seeking.
        loaded: bool,
        /// Who had a seat, and their names.
        players: Vec<(PlayerId, String)>,
    },
    /// Why the match ended for the peer that recorded it.
    End(Reason),
}

impl<R: Read> Inspector<R> {
    /// Reads the replay's header. `source` needs no buffer.
    ///
    /// # Errors
    ///
    /// If it is no replay, is of a newer version, or its header is cut short or damaged.
    pub fn open(source: R) -> Result<Self, ReplayError> {
        let reader = ReplayReader::open(source)?;
        let settings = MatchSettings::decode(&reader.header().settings)
            .map_err(|error| reader.damaged(error))?;
        Ok(Self {
            reader,
            state: MatchState::new(&settings),
            effects: FrameOutcome::new(&settings),
            settings,
            has_state: false,
            failed: None,
        })
    }

    /// The game that was played.
    pub fn game(&self) -> &GameId {
        &self.reader.header().game
    }

    /// The version of tickwire that recorded it.
    pub fn tickwire_version(&self) -> &str {
        &self.reader.header().tickwire_version
    }

    /// The match's rules.
    pub fn settings(&self) -> &MatchSettings {
        &self.settings
    }

    /// The next entry, or `None` after the last of a whole file.
    ///
    /// # Errors
    ///
    /// From the place where the file is cut short or damaged. The entries before it are sound.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, ReplayError> {
        while self.failed.is_none() {
            let entry = match self.reader.next_record()? {
                None => return Ok(None),
                Some(Record::Frame([])) => {
                    self.has_state = false;
                    continue;
                }
                Some(Record::Frame(frame)) => {
                    if !std::mem::replace(&mut self.has_state, true) {
                        self.state = MatchState::new(&self.settings);
                    }
                    run(frame, &mut self.state, &mut self.effects)
                }
                Some(Record::Snapshot { bytes, .. }) => self.snapshot(bytes),
                Some(Record::Checksum { tick, sum }) => Ok(Entry::Checksum { tick, sum }),
                Some(Record::End(reason)) => Ok(Entry::End(reason)),
            };
            match entry {
                Ok(entry) => return Ok(Some(entry)),
                Err(error) => self.failed = Some(self.reader.damaged(error)),
            }
        }
        self.failed.clone().map_or(Ok(None), Err)
    }

    fn snapshot(&mut self, bytes: bytes::Bytes) -> Result<Entry, Malformed> {
        let size_bytes = bytes.len();
        let state = Unpacker::new(bytes, &self.settings)?.state;
        let seats = (0..).map(PlayerId).zip(&state.players);
        let taken = seats.filter(|(_, seat)| seat.presence != Presence::Absent);
        let entry = Entry::Snapshot {
            tick: state.tick,
            size_bytes,
            loaded: !self.has_state,
            players: taken
                .map(|(player, seat)| (player, seat.occupant.name.clone()))
                .collect(),
        };
        if !std::mem::replace(&mut self.has_state, true) {
            self.state = state;
        }
        Ok(entry)
    }
}

fn run(
    frame: &[u8],
    state: &mut MatchState,
    effects: &mut FrameOutcome,
) -> Result<Entry, Malformed> {
    let tick = state.tick;
    state.apply(&Frame::open(frame)?, effects)?;
    effects.changed.sort_unstable();
    effects.changed.dedup();
    let input = |player: PlayerId| state.players[player.index()].input.get().map(Vec::from);
    let owned = |(player, bytes): (PlayerId, &[u8])| (player, bytes.to_vec());
    Ok(Entry::Frame {
        tick,
        advances: effects.advanced,
        paused: state.paused,
        roster: effects.roster.clone(),
        inputs: effects
            .changed
            .iter()
            .map(|&player| (player, input(player)))
            .collect(),
        merged_inputs: effects.merged_inputs().map(owned).collect(),
        commands: effects.commands().map(owned).collect(),
    })
}
