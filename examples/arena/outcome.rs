//! How a match went for one peer, as a line of text, as JSON and as an exit status.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tickwire::{PlayerId, Tick, Verdict, checksum};

use crate::world::World;

#[derive(Serialize)]
pub struct Desync {
    tick: Tick,
    players: Vec<PlayerId>,
    parts: Vec<String>,
}

impl From<&Verdict> for Desync {
    fn from(verdict: &Verdict) -> Self {
        Self {
            tick: verdict.tick(),
            players: verdict.players().to_vec(),
            parts: verdict.parts().to_vec(),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Outcome {
    pub player: Option<PlayerId>,
    pub tick: u64,
    pub checksum: String,
    pub smooth: f64,
    pub input_delay_ms: f64,
    pub felt_delay_ms: f64,
    pub longest_gap_ms: f64,
    pub desync: Option<Desync>,
    pub closed: Option<String>,
    #[serde(skip)]
    pub ping: Duration,
    #[serde(skip)]
    pub bytes_sent: u64,
    #[serde(skip)]
    pub bytes_received: u64,
}

impl Outcome {
    pub fn of(world: &World) -> Self {
        let sum = checksum::of(world).expect("a world is plain data");
        Self {
            tick: world.tick,
            checksum: format!("{sum:016x}"),
            ..Self::default()
        }
    }

    pub fn never_began(why: impl fmt::Display) -> Self {
        Self {
            closed: Some(why.to_string()),
            ..Self::of(&World::default())
        }
    }

    /// Prints it, and returns the exit status.
    pub fn announce(&self, as_json: bool) -> u8 {
        if self.tick > 0 {
            say(self);
        }
        if let Some(why) = &self.closed {
            eprintln!("arena: {why}");
        }
        if as_json {
            say(serde_json::to_string(self).expect("an outcome is plain data"));
        }
        match self {
            Self {
                desync: Some(_), ..
            } => 3,
            Self {
                closed: Some(_), ..
            } => 1,
            _ => 0,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ticks, ping {} ms, sent {:.1} kB, received {:.1} kB, checksum {}",
            self.tick,
            self.ping.as_millis(),
            self.bytes_sent as f64 / 1e3,
            self.bytes_received as f64 / 1e3,
            self.checksum
        )
    }
}

/// Prints a line. Unlike `println`, it lets the match go on when nobody reads any more.
pub fn say(line: impl fmt::Display) {
    use std::io::Write;
    writeln!(std::io::stdout(), "{line}").ok();
}
