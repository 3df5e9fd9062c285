//! `tickwire replay`: what a replay holds, and whether it is whole.

mod export;
mod summary;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use tickwire::replay::Inspector;

use crate::failure::Failure;

/// Show a replay's players, length, roster events and integrity
#[derive(clap::Args)]
pub struct Args {
    /// The replay's file
    file: PathBuf,
    /// Print one JSON object with every frame instead of text
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<(), Failure> {
    let file = File::open(&args.file).map_err(|error| Failure::with_file(&args.file, error))?;
    let mut replay =
        Inspector::open(file).map_err(|error| Failure::with_file(&args.file, error))?;
    let summary = if args.json {
        export::write(&mut replay, out)?
    } else {
        text::write(&mut replay, out)?
    };
    summary
        .error
        .map_or(Ok(()), |error| Err(Failure::with_file(&args.file, error)))
}
