//! The `tickwire` command-line tool.

mod diff;
mod failure;
mod json;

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
}

fn main() -> ExitCode {
    let command = Command::parse();
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = match command {
        Command::Diff(args) => diff::run(&args, &mut out),
    };
    let flushed = out.flush().map_err(Failure::Output);
    match outcome.and(flushed) {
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
