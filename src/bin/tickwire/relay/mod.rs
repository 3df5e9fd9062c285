//! `tickwire relay`: hosts one match after another, and players' rooms, with no game code.

mod agones;
mod args;
mod http;
mod limits;
mod log;
mod password;
mod recording;
mod serve;
mod signals;
mod vitals;

pub use args::Args;
pub use serve::run;
