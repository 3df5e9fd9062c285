//! The relay's command line.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tickwire::rooms::RoomsConfig;
use tickwire::websocket::WebSocketConfig;
use tickwire::{GameId, MatchConfig, PauseRule, Policy, SessionConfig};

use super::limits::RoomArgs;
use super::password;
use crate::failure::Failure;

const DEFAULT_MAX_PLAYERS: usize = 32;

/// Host one match after another, and players' rooms, with no game code
#[derive(clap::Args)]
pub struct Args {
    /// Where to listen, such as 0.0.0.0:7777; port 0 picks a free one
    pub addr: String,
    /// Take WebSocket players too, browsers included, on this TCP address
    #[arg(long, value_name = "ADDR")]
    pub websocket: Option<String>,
    /// Believe this web server about its WebSocket players' addresses; may be given again
    #[arg(long, value_name = "IP", requires = "websocket", value_parser = ip)]
    trusted_proxy: Vec<IpAddr>,
    /// The game's name; other games are refused
    #[arg(long, value_name = "NAME")]
    game: String,
    /// How many players a match starts with
    #[arg(long, value_name = "N")]
    players: usize,
    /// How many seats there are, for late joiners too [default: 32, or --players if that is more]
    #[arg(long, value_name = "M")]
    max_players: Option<usize>,
    /// The only version to admit [default: that of each match's first joiner]
    #[arg(long, value_name = "VERSION")]
    game_version: Option<String>,
    /// The content hash that goes with --game-version, in hexadecimal [default: 0]
    #[arg(long, value_name = "HEX", requires = "game_version", value_parser = hex)]
    content_hash: Option<u64>,
    /// When a tick is sealed
    #[arg(long, value_enum, default_value = "paced")]
    policy: PolicyArg,
    /// The input delay: exact if strict, a minimum if paced [default: 3 if strict, 0 if paced]
    #[arg(long, value_name = "TICKS")]
    delay: Option<u32>,
    /// Ticks a second
    #[arg(long, value_name = "HZ", default_value_t = 60)]
    tick_rate: u32,
    /// Ticks between checksums, or 0 for none
    #[arg(long, value_name = "TICKS", default_value_t = 60)]
    checksum_interval: u32,
    /// How long a dropped player's seat is held, and that player dials again [default: 60; with
    /// --allow-pause the player dials for 180]
    #[arg(long, value_name = "SECONDS")]
    rejoin_grace: Option<u32>,
    /// Let any player pause the match
    #[arg(long)]
    allow_pause: bool,
    /// The password to demand [default: $TICKWIRE_PASSWORD, or none]
    #[arg(long)]
    password: Option<String>,
    /// Record every match of the default room into this directory
    #[arg(long, value_name = "DIR")]
    pub record_dir: Option<PathBuf>,
    /// Write desync reports into this directory
    #[arg(long, value_name = "DIR")]
    pub report_dir: Option<PathBuf>,
    /// Announce the relay on the LAN
    #[arg(long)]
    pub announce: bool,
    /// The name to announce it under
    #[arg(long, default_value = "Relay")]
    name: String,
    /// Serve /metrics and /health on this TCP address
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Log a JSON object on each line
    #[arg(long)]
    pub log_json: bool,
    /// When told to stop, first let the matches finish for up to this long
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    pub drain: u32,
    #[command(flatten)]
    rooms: RoomArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PolicyArg {
    /// On the relay's clock, waiting for nobody
    Paced,
    /// When everyone's input is in
    Strict,
}

fn hex(text: &str) -> Result<u64, std::num::ParseIntError> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16)
}

fn ip(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    text.trim().trim_matches(['[', ']']).parse()
}

impl Args {
    pub fn websocket_config(&self) -> WebSocketConfig {
        let proxies = self.trusted_proxy.iter().copied();
        proxies.fold(
            WebSocketConfig::default(),
            WebSocketConfig::with_trusted_proxy,
        )
    }

    pub fn config(&self) -> Result<SessionConfig, Failure> {
        let version = self.game_version.clone().unwrap_or_default();
        let game =
            GameId::new(&self.game, version).with_content_hash(self.content_hash.unwrap_or(0));
        let config = SessionConfig::new(game)
            .with_name(&self.name)
            .with_password(password::choose(self.password.as_deref())?);
        Ok(match &self.report_dir {
            Some(dir) => config.with_report_dir(dir),
            None => config,
        })
    }

    fn seats(&self) -> usize {
        (self.max_players).unwrap_or(self.players.max(DEFAULT_MAX_PLAYERS))
    }

    /// A room's leader may always pause.
    pub fn rooms_config(&self) -> RoomsConfig {
        let rules = match self.allow_pause {
            true => self.rules(),
            false => self.rules().with_pause_rule(PauseRule::Host),
        };
        (self.rooms.config(self.tick_rate))
            .with_max_players(self.seats())
            .with_rules(rules)
    }

    pub fn rules(&self) -> MatchConfig {
        let rules = MatchConfig::new(self.players)
            .with_max_players(self.seats())
            .with_policy(match self.policy {
                PolicyArg::Paced => Policy::Paced,
                PolicyArg::Strict => Policy::Strict,
            })
            .with_tick_rate(self.tick_rate)
            .with_checksum_interval(self.checksum_interval)
            .with_pause_rule(if self.allow_pause {
                PauseRule::Players
            } else {
                PauseRule::Nobody
            });
        // A grace period that is set also bounds redialling, which by default outlasts it for a pause.
        let rules = match self.rejoin_grace {
            Some(seconds) => rules.with_rejoin_grace(Duration::from_secs(seconds.into())),
            None => rules,
        };
        match self.delay {
            Some(ticks) => rules.with_input_delay(ticks),
            None => rules,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, Command, FromArgMatches};

    use super::*;

    fn rules(flags: &str) -> String {
        let line = format!("relay ADDR --game purse --players 2 --allow-pause {flags}");
        let command = Args::augment_args(Command::new("relay"));
        let args = Args::from_arg_matches(&command.get_matches_from(line.split_whitespace()));
        format!("{:?}", args.unwrap().rules())
    }

    #[test]
    fn the_grace_period_is_the_librarys_unless_it_is_given() {
        let plain = MatchConfig::new(2)
            .with_max_players(DEFAULT_MAX_PLAYERS)
            .with_pause_rule(PauseRule::Players);
        assert_eq!(rules(""), format!("{plain:?}"));
        let given = plain.with_rejoin_grace(Duration::from_secs(60));
        assert_eq!(rules("--rejoin-grace 60"), format!("{given:?}"));
    }
}
