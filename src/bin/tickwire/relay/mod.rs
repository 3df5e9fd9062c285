//! `tickwire relay`: hosts one match after another, with no game code.

mod args;
mod log;
mod password;
mod recording;
mod serve;

pub use args::Args;
pub use serve::run;
