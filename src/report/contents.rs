//! What a report holds.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::error::ReportError;
use crate::checksum::{Diff, Dump, Verdict, diff};
use crate::game_id::GameId;
use crate::ids::{PlayerId, Tick};
use crate::replay::Recording;
use crate::text::Escaped;

/// How many of a side's players are named before the rest are counted.
const MAX_NAMED_HOLDERS: usize = 4;

/// Everything known about one desync. It holds no password and no seat token.
///
/// Cloning it is cheap. Writing, comparing and displaying it take time in proportion to the state's
/// size, so with a large state do those off the game's thread.
///
/// ```no_run
/// use tickwire::report::Report;
///
/// let report = Report::read(std::fs::File::open("desync.twreport")?)?;
/// for difference in report.diff()?.differences() {
///     println!("{difference}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Report(pub(super) Arc<Contents>);

#[derive(Debug)]
pub(super) struct Contents {
    pub(super) game: GameId,
    pub(super) verdict: Verdict,
    pub(super) peers: Vec<Peer>,
    pub(super) dump_tick: Tick,
    pub(super) sides: [Side; 2],
    pub(super) replay: Option<Replay>,
}

pub(super) enum Replay {
    Recording(Recording),
    File(Bytes),
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Someone in the match, and what they ran. Show its text through [`Escaped`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// Their seat, or `None` for a spectator or a relay.
    pub player: Option<PlayerId>,
    /// Their name.
    pub name: String,
    /// The version of their game.
    pub game_version: String,
    /// The version of tickwire in it.
    pub tickwire_version: String,
    /// The target triple that it was built for.
    pub target: String,
    /// The compiler that built it.
    pub compiler: String,
}

/// One of the two states in dispute.
#[derive(Clone, Default)]
pub struct Side {
    pub(crate) players: Vec<PlayerId>,
    pub(crate) dump: Option<Bytes>,
}

impl Side {
    /// The players who held this state.
    pub fn players(&self) -> &[PlayerId] {
        &self.players
    }

    /// The state, for [`Dump::from_bytes`], if one of them sent it.
    pub fn dump(&self) -> Option<&[u8]> {
        self.dump.as_deref()
    }
}

impl fmt::Debug for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Side")
            .field("players", &self.players)
            .field("dump_bytes", &self.dump().map(<[u8]>::len))
            .finish()
    }
}

impl Report {
    /// Copies and parses nothing. The agreeing side comes first.
    pub(crate) fn new(
        game: GameId,
        verdict: Verdict,
        peers: Vec<Peer>,
        dump_tick: Tick,
        sides: [Side; 2],
        replay: Option<Recording>,
    ) -> Self {
        Self(Arc::new(Contents {
            game,
            verdict,
            peers,
            dump_tick,
            sides,
            replay: replay.map(Replay::Recording),
        }))
    }

    /// The game that was played.
    pub fn game(&self) -> &GameId {
        &self.0.game
    }

    /// Who was out of sync, at which tick, and the last tick at which all agreed.
    pub fn verdict(&self) -> &Verdict {
        &self.0.verdict
    }

    /// Who was in the match.
    pub fn peers(&self) -> &[Peer] {
        &self.0.peers
    }

    /// The tick of both dumps. It is later than the verdict's, whose state was gone by then.
    pub fn dump_tick(&self) -> Tick {
        self.0.dump_tick
    }

    /// The agreeing side, then the odd one. On a tie neither is the right one.
    pub fn sides(&self) -> &[Side; 2] {
        &self.0.sides
    }

    /// The match so far as a replay file, if one was kept.
    pub fn replay(&self) -> Option<Cow<'_, [u8]>> {
        self.0.replay.as_ref().map(|replay| match replay {
            Replay::Recording(recording) => recording.to_bytes().into(),
            Replay::File(bytes) => bytes[..].into(),
        })
    }

    /// Compares the two states. The agreeing one is on the left.
    ///
    /// # Errors
    ///
    /// If a dump is missing or can't be read.
    pub fn diff(&self) -> Result<Diff, ReportError> {
        self.dumps().map(|[left, right]| diff(&left, &right))
    }

    pub(super) fn dumps(&self) -> Result<[Dump; 2], ReportError> {
        let parse = |index: usize| {
            let holders = self.holders(index);
            match self.sides()[index].dump.clone() {
                Some(bytes) => {
                    Dump::parse(bytes).map_err(|error| ReportError::BadDump { holders, error })
                }
                None => Err(ReportError::MissingDump { holders }),
            }
        };
        Ok([parse(0)?, parse(1)?])
    }

    /// Who held a side's state, safe for a terminal: `Ana, Bo`.
    pub(super) fn holders(&self, side: usize) -> String {
        let players = self.sides()[side].players();
        let named = players.iter().take(MAX_NAMED_HOLDERS);
        let names = named
            .map(|&player| self.name_of(player))
            .collect::<Vec<_>>()
            .join(", ");
        match players.len() {
            0 => ["the agreeing side", "the odd side"][side].to_owned(),
            1..=MAX_NAMED_HOLDERS => names,
            count => format!("{names} and {} more", count - MAX_NAMED_HOLDERS),
        }
    }

    /// A player's name, safe for a terminal, with the seat if the name alone is ambiguous.
    pub(super) fn name_of(&self, player: PlayerId) -> String {
        let Some(peer) = self.peers().iter().find(|peer| peer.player == Some(player)) else {
            return format!("player {player}");
        };
        match self
            .peers()
            .iter()
            .filter(|other| other.name == peer.name)
            .count()
        {
            1 => Escaped(&peer.name).to_string(),
            _ => format!("{} #{player}", Escaped(&peer.name)),
        }
    }
}
