//! Runs the tool in a directory of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;

use tempfile::TempDir;

use tickwire::SessionConfig;

use crate::{game, process};

pub const PATIENCE: Duration = Duration::from_secs(40);
/// Markup, a terminal escape, its one-character form, and a change of text direction.
pub const NASTY: &str = "<img src=x>\"&\u{1b}[2J\u{9b}\u{202e}";

pub fn config(name: &str) -> SessionConfig {
    SessionConfig::new(game::game()).with_name(name)
}

pub struct Tool(TempDir);

impl Tool {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_file(name: &str, bytes: &[u8]) -> Self {
        let tool = Self::new();
        fs::write(tool.path(name), bytes).unwrap();
        tool
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = process::tool();
        command.args(args.split(' ')).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a run that must end with `status`.
    pub fn run(&self, args: &str, status: i32) -> (String, String) {
        let Output {
            status: found,
            stdout,
            stderr,
        } = self.command(args).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{stderr}");
        assert_harmless(&stdout);
        assert_harmless(&stderr);
        (stdout, stderr)
    }

    pub fn succeeds(&self, args: &str) -> String {
        self.run(args, 0).0
    }

    pub fn fails(&self, args: &str) -> String {
        self.run(args, 1).1
    }

    /// Runs with a standard output whose reader has gone.
    pub fn assert_survives_a_closed_pipe(&self, args: &str) {
        let (_, closed) = std::io::pipe().unwrap();
        let output = self.command(args).stdout(closed).output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

pub fn assert_harmless(text: &str) {
    let harmful = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(!text.contains(harmful), "{text:?}");
}
