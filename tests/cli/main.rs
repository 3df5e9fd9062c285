//! The `tickwire` tool, run as a process.

mod diff;
#[cfg(target_os = "linux")]
mod discover;
#[cfg(unix)]
mod relay;
mod replay;
#[cfg(unix)]
mod rooms;
mod tool;

#[path = "../formats/game.rs"]
mod game;
#[cfg(target_os = "linux")]
#[path = "../support/lan.rs"]
pub mod lan;
#[path = "../support/process.rs"]
pub mod process;
#[path = "../formats/report_file.rs"]
mod report_file;
