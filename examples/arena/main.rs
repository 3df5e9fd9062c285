//! A small real game on tickwire: heroes gather thousands of units and send them at each other.
//!
//! `world.rs` is the game and `net.rs` is its netcode. docs/arena.md has the command line.

mod bot;
mod cli;
mod colour;
mod dial;
mod glide;
mod headless;
mod meter;
mod net;
mod news;
mod outcome;
mod recording;
mod save;
mod seat;
mod visit;
mod window;
mod world;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use outcome::Outcome;

fn main() -> ExitCode {
    let cli = match cli::parse() {
        Ok(cli) => cli,
        Err(error) => {
            error.print().ok();
            return u8::from(error.use_stderr()).into();
        }
    };
    // Steam's overlay attaches only to a window that opens after it. An invite on the command line is in `cli.mode`.
    dial::invite(&cli.options);
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_interrupted.clone()).expect("it can be caught");
    }
    let open_window = || {
        window::run(
            cli.mode.clone(),
            cli.options.clone(),
            is_interrupted.clone(),
        )
    };
    let shown = (!cli.options.headless).then(open_window).flatten();
    let outcome = shown.unwrap_or_else(|| match &cli.mode {
        Some(mode) => headless::run(mode, &cli.options, &is_interrupted),
        None => Outcome::never_began("the menu needs a window; give a command, or see --help"),
    });
    outcome.announce(cli.options.json).into()
}
