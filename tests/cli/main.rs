//! The `tickwire` tool, run as a process.

mod diff;
#[path = "../formats/report_file.rs"]
mod report_file;
mod tool;
