//! The file that a player sends in after a desync, and what can be learnt from it.

mod contents;
mod error;
mod file;
mod html;
#[cfg(test)]
mod tests;
mod text;

pub use contents::{Peer, Report, Side};
pub use error::ReportError;
