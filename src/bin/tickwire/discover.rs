//! `tickwire discover`: the hosts that announce themselves on the LAN.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickwire::Escaped;
use tickwire::discovery::{Browser, FoundHost};

use crate::failure::Failure;
use crate::json;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// List the hosts that announce themselves on the LAN
#[derive(clap::Args)]
pub struct Args {
    /// List only this game's hosts
    #[arg(long, value_name = "NAME")]
    game: Option<String>,
    /// How long to look
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Print one JSON array instead of text
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<(), Failure> {
    let mut browser = Browser::new().map_err(Failure::other)?;
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(args.seconds) {
        thread::sleep(POLL_INTERVAL);
        browser.poll();
    }
    let is_wanted = |host: &&FoundHost| {
        args.game
            .as_ref()
            .is_none_or(|name| name == host.advert().game.name())
    };
    let hosts: Vec<_> = browser.hosts().iter().filter(is_wanted).collect();
    if args.json {
        json::write_line(out, &Value::from_iter(hosts.into_iter().map(to_json)))?;
    } else if hosts.is_empty() {
        writeln!(out, "no hosts found in {} s", args.seconds)?;
    } else {
        hosts
            .into_iter()
            .try_for_each(|host| writeln!(out, "{}", to_line(host)))?;
    }
    Ok(())
}

fn to_line(host: &FoundHost) -> String {
    let advert = host.advert();
    format!(
        "{}  {}  {}  {}/{} players{}{}",
        host.addr(),
        advert.game.to_string().trim_end(),
        Escaped(&advert.host_name),
        advert.players,
        advert.max_players,
        if advert.has_password {
            ", password"
        } else {
            ""
        },
        if advert.joinable {
            ""
        } else {
            ", not joinable"
        },
    )
}

fn to_json(host: &FoundHost) -> Value {
    let advert = host.advert();
    json!({
        "addresses": host.addresses(),
        "game": json::game(&advert.game),
        "name": advert.host_name,
        "players": advert.players,
        "max_players": advert.max_players,
        "joinable": advert.joinable,
        "has_password": advert.has_password,
    })
}
