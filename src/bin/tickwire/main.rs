//! The `tickwire` command-line tool.

mod diff;
mod discover;
mod failure;
mod json;
mod relay;
mod replay;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;
use tickwire::Escaped;

use failure::Failure;

/// Tools for games that use tickwire.
#[derive(Parser)]
#[command(name = "tickwire", version)]
enum Command {
    Diff(diff::Args),
    Replay(replay::Args),
    Relay(Box<relay::Args>),
    Discover(discover::Args),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    warnings
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    let outcome = match command {
        Command::Diff(args) => printing(|out| diff::run(&args, out)),
        Command::Replay(args) => printing(|out| replay::run(&args, out)),
        Command::Relay(args) => relay::run(&args),
        Command::Discover(args) => printing(|out| discover::run(&args, out)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as `head` does.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            // If standard error is gone too, the exit status is all that is left to say it with.
            let _ = writeln!(io::stderr(), "tickwire: {}", Escaped(&failure.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn printing(
    run: impl FnOnce(&mut BufWriter<io::Stdout>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout());
    let outcome = run(&mut out);
    outcome.and(out.flush().map_err(Failure::Output))
}
