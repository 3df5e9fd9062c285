//! Starts `arena` processes and reads how they ended.

use std::net::SocketAddr;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::Deserialize;

use crate::process::{Process, example};

/// Far more than any step needs, because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Runs scenarios at the same time. They mostly wait for the clock, and the test harness would run only
/// one for each core.
macro_rules! together {
    ($($scenario:ident),+ $(,)?) => {
        crate::arena::run_together(&[$((stringify!($scenario), $scenario)),+])
    };
}
pub(crate) use together;

pub fn run_together(scenarios: &[(&str, fn())]) {
    thread::scope(|scope| {
        for &(name, scenario) in scenarios {
            let thread = thread::Builder::new().name(name.into());
            thread.spawn_scoped(scope, scenario).unwrap();
        }
    });
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Desync {
    pub tick: u64,
    pub players: Vec<u16>,
    pub parts: Vec<String>,
}

/// The JSON object, in which every key must be present, and what came with it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    #[serde(deserialize_with = "Option::deserialize")]
    pub player: Option<u16>,
    pub tick: u64,
    pub checksum: String,
    pub smooth: f64,
    pub input_delay_ms: f64,
    pub felt_delay_ms: f64,
    pub longest_gap_ms: f64,
    #[serde(deserialize_with = "Option::deserialize")]
    pub desync: Option<Desync>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub closed: Option<String>,
    #[serde(skip)]
    pub code: Option<i32>,
    #[serde(skip)]
    pub log: String,
}

impl Ending {
    #[track_caller]
    pub fn assert_closed_by(&self, text: &str) {
        let is_named = self.closed.as_ref().is_some_and(|why| why.contains(text));
        assert!(is_named && self.code == Some(1), "{text:?}: {self:#?}");
    }
}

/// Starts a headless bot. `words` are split at spaces, and `more` are not.
pub fn start(words: &str, more: &[&str]) -> Process {
    let mut command = example("arena");
    command.args(words.split_whitespace()).args(more);
    Process::spawn(command.args(["--bot", "--headless", "--json"]))
}

pub fn host(words: &str, more: &[&str]) -> (Process, SocketAddr) {
    listening(start(&format!("host 127.0.0.1:0 {words}"), more))
}

/// Waits for a host or a relay to say where it listens.
pub fn listening(mut process: Process) -> (Process, SocketAddr) {
    let line = process.wait_for("listening on ", PATIENCE);
    let addr = line.rsplit(' ').next().unwrap().parse().unwrap();
    (process, addr)
}

pub fn join(addr: SocketAddr, words: &str, more: &[&str]) -> Process {
    start(&format!("join {addr} {words}"), more)
}

pub fn replay(file: &Path, words: &str) -> Ending {
    finish(start(&format!("replay {words}"), &[text(file)]))
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn finish(process: Process) -> Ending {
    let output = process.finish(PATIENCE);
    let json = output.stdout.last().map_or("", String::as_str);
    let ending = serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {output:#?}"));
    Ending {
        code: output.code,
        log: [output.stdout, output.stderr].concat().join("\n"),
        ..ending
    }
}

#[track_caller]
pub fn assert_in_sync(endings: &[Ending], tick: u64) {
    for ending in endings {
        let is_sound = ending.code == Some(0) && ending.desync.is_none() && ending.closed.is_none();
        let agrees = ending.tick == tick && ending.checksum == endings[0].checksum;
        assert!(is_sound && agrees, "not in sync at {tick}: {endings:#?}");
    }
}

/// Demands that all were told the same: that `odd` alone differs, in `units`, at `tick`.
#[track_caller]
pub fn assert_all_blame(endings: &[Ending], odd: &Ending, tick: u64) {
    let verdict = Desync {
        tick,
        players: vec![odd.player.unwrap()],
        parts: vec!["units".into()],
    };
    for ending in endings {
        let is_told = ending.desync.as_ref() == Some(&verdict) && ending.code == Some(3);
        assert!(is_told, "not told {verdict:?}: {endings:#?}");
    }
}
