//! Checksums, dumps, replays, reports and saves, through the public API and against golden files.

mod checksum;
mod diff;
mod game;
mod golden;
mod replay;
mod report;
mod report_file;
mod save;
mod states;
