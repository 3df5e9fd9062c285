//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use tickwire::rooms::RoomCode;

use crate::bot::Workload;
use crate::colour::Colour;

pub const MAX_BALLAST_BYTES: u32 = 10_000_000;

/// A small lockstep game. Without a command, it opens its menu in a window.
#[derive(Parser)]
#[command(name = "arena")]
pub struct Cli {
    #[command(subcommand)]
    pub mode: Option<Mode>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Subcommand)]
pub enum Mode {
    /// Hosts a match, and plays in it.
    Host(Hosting),
    /// Joins a host or a relay, before or during its match.
    Join {
        /// The host's address, its ws:// or wss:// URL or, with --steam, its lobby's number.
        addr: String,
        /// Watches without a seat.
        #[arg(long)]
        spectate: bool,
        #[command(flatten)]
        room: RoomChoice,
    },
    /// Plays a recording.
    Replay {
        /// What --record wrote.
        file: PathBuf,
    },
}

#[derive(Clone, Default, Args)]
pub struct RoomChoice {
    /// Opens a room on a relay, and prints its code.
    #[arg(long, conflicts_with_all = ["spectate", "room"])]
    pub new_room: bool,
    /// Joins the room with this code on a relay.
    #[arg(long, value_name = "CODE")]
    pub room: Option<RoomCode>,
    /// For --new-room, on a relay that has a password. --password is the room's.
    #[arg(long, value_name = "PASSWORD", requires = "new_room")]
    pub relay_password: Option<String>,
}

#[derive(Clone, Args)]
pub struct Hosting {
    /// Where to listen, with ws:// in front for WebSocket. Port 0 picks a free port.
    pub addr: String,
    /// The match starts when this many are in, the host included.
    #[arg(long, value_name = "N", required_unless_present = "saved")]
    pub players: Option<usize>,
    /// Continues what --save wrote, once its players are back with their seat files.
    #[arg(long = "continue", value_name = "FILE", conflicts_with = "players")]
    pub saved: Option<PathBuf>,
    /// Plays this many more matches on the same connections, each until --ticks.
    #[arg(long, value_name = "N", default_value_t = 0, requires = "ticks")]
    pub rematches: u32,
    /// Whether a tick waits for everybody's input.
    #[arg(long, value_enum, default_value = "paced")]
    pub policy: Policy,
    /// The input delay: exact under strict, a minimum under paced.
    #[arg(long, value_name = "TICKS")]
    pub delay: Option<u32>,
    /// The number of seats [default: 32, or N if that is more].
    #[arg(long, value_name = "M")]
    pub max_players: Option<usize>,
    /// The speed at which the first match starts, from 0.1 to 8.
    #[arg(long, value_name = "FACTOR")]
    pub speed: Option<f64>,
    /// Makes the world this much bigger, with bytes that don't compress.
    #[arg(long, value_name = "BYTES", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_BALLAST_BYTES)))]
    pub ballast: u32,
    /// Lets another player take over when this host quits or crashes.
    #[arg(long)]
    pub migrate: bool,
    /// Set by the menu, whose lobby has a start button.
    #[arg(skip)]
    pub starts_by_hand: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Policy {
    /// The host keeps time and waits for nobody.
    Paced,
    /// Every tick waits for every player.
    Strict,
}

#[derive(Clone, Args)]
pub struct Options {
    /// The player's name.
    #[arg(long, global = true, default_value = "Player")]
    pub name: String,
    /// The player's colour [default: the seat's own].
    #[arg(long, global = true, value_enum)]
    pub colour: Option<Colour>,
    /// Lets a bot play.
    #[arg(long, global = true)]
    pub bot: bool,
    /// Has the bot give a benchmark's commands instead of its own.
    #[arg(long, global = true, value_enum, requires = "bot")]
    pub workload: Option<Workload>,
    /// Prints each second's smooth frames and input delays, as JSON.
    #[arg(long, global = true)]
    pub samples: bool,
    /// Shows this player's input at once. It is on by default in a window, where F2 switches it.
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub predict: Option<bool>,
    /// Opens no window. Without a display there is none anyway.
    #[arg(long, global = true)]
    pub headless: bool,
    /// Prints the outcome as a JSON object on the last line.
    #[arg(long, global = true)]
    pub json: bool,
    /// Records the match. A second match goes to FILE with .2 before its extension, and so on.
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Saves the match when it ends here, and at F5 in the window.
    #[arg(long, global = true, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// How long the other side may be unreachable.
    #[arg(long, global = true, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub timeout: Duration,
    /// At this tick a host ends the match for everyone, and anyone else leaves.
    #[arg(long, global = true, value_name = "T", value_parser = clap::value_parser!(u64).range(1..))]
    pub ticks: Option<u64>,
    /// Plants a desync: adds 1 to one unit's health, here only.
    #[arg(long, global = true, value_name = "TICK")]
    pub corrupt_at: Option<u64>,
    /// Where a desync report goes.
    #[arg(long, global = true, value_name = "DIR")]
    pub report_dir: Option<PathBuf>,
    /// The password that a host demands, or that a joiner gives.
    #[arg(long, global = true)]
    pub password: Option<String>,
    /// Keeps the seat token, so that a restarted process gets its seat back, in a saved match too.
    #[arg(long, global = true, value_name = "PATH")]
    pub seat_file: Option<PathBuf>,
    /// Hosts a Steam lobby as well, or joins one. Needs feature `steam`.
    #[arg(long, global = true)]
    pub steam: bool,
    /// Lets the LAN list find this host. Needs feature `discovery`.
    #[arg(long, global = true)]
    pub announce: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|it| (0.1..=1e6).contains(it));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.1 to 1000000")
}

/// Steam starts a game with `+connect_lobby ID` when its player accepts an invite.
pub fn parse() -> Result<Cli, clap::Error> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if let Some(at) = words.iter().position(|word| word == "+connect_lobby") {
        words.splice(at..=at, ["join".into(), "--steam".into()]);
    }
    Cli::try_parse_from(words)
}
