//! Runs this package's examples and its tool as child processes.
//!
//! Include it with `#[path = "../support/process.rs"] pub mod process;`. A wait that passes its deadline
//! panics with everything that the child has printed.

use std::collections::BTreeSet;
use std::env;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// This build's features. With any others, cargo would compile the library again.
const FEATURES: [(&str, bool); 6] = [
    ("default", cfg!(feature = "default")),
    ("gns", cfg!(feature = "gns")),
    ("steam", cfg!(feature = "steam")),
    ("discovery", cfg!(feature = "discovery")),
    ("websocket", cfg!(feature = "websocket")),
    ("cli", cfg!(feature = "cli")),
];

/// A command that runs an example, which is first brought up to date.
///
/// `cargo test --test NAME` builds no examples, and cargo holds no lock while tests run.
pub fn example(name: &str) -> Command {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let exe = env::current_exe().unwrap();
    let profile_dir = exe
        .ancestors()
        .nth(2)
        .expect("a test lies in <profile>/deps");
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(name) {
        build_example(name, profile_dir);
        built.insert(name.into());
    }
    let file = PathBuf::from(name).with_extension(env::consts::EXE_EXTENSION);
    Command::new(profile_dir.join("examples").join(file))
}

fn build_example(name: &str, profile_dir: &Path) {
    let features = FEATURES.iter().filter(|(_, is_on)| *is_on);
    let features = Vec::from_iter(features.map(|(name, _)| *name)).join(",");
    let profile = profile_dir.file_name().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args([
            "build",
            "--example",
            name,
            "--no-default-features",
            "--features",
            &features,
        ])
        .arg("--profile")
        .arg(if profile == "debug" {
            "dev".as_ref()
        } else {
            profile
        })
        .arg("--target-dir")
        .arg(profile_dir.parent().unwrap());
    // Cargo set these for this test. A build script that watches one of them would run again.
    for (key, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if prefixes
            .iter()
            .any(|prefix| key.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(key);
        }
    }
    let output = cargo.output().expect("cargo did not start");
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "the example {name} did not build:\n{log}"
    );
}

/// A command that runs the `tickwire` tool, which cargo builds for every test that has feature `cli`.
#[cfg(feature = "cli")]
pub fn tool() -> Command {
    match option_env!("CARGO_BIN_EXE_tickwire") {
        Some(path) => Command::new(path),
        None => panic!("cargo builds the tool only for integration tests and benchmarks"),
    }
}

/// A loopback address whose UDP port was free a moment ago.
pub fn free_addr() -> SocketAddr {
    UdpSocket::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

/// What a child printed, and how it ended.
#[derive(Debug, Default)]
pub struct Output {
    /// The exit status, or `None` if a signal ended it.
    pub code: Option<i32>,
    /// The lines of standard output.
    pub stdout: Vec<String>,
    /// The lines of standard error.
    pub stderr: Vec<String>,
}

enum Line {
    Stdout(String),
    Stderr(String),
}

/// A running child. Dropping it kills it.
pub struct Process {
    command: String,
    child: Child,
    lines: Receiver<Line>,
    output: Output,
}

impl Process {
    /// Starts `command` with all three streams piped.
    pub fn spawn(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (sender, lines) = mpsc::channel();
        read_lines(child.stdout.take().unwrap(), Line::Stdout, sender.clone());
        read_lines(child.stderr.take().unwrap(), Line::Stderr, sender);
        Self {
            command: format!("{command:?}"),
            child,
            lines,
            output: Output::default(),
        }
    }

    /// The operating system's id for the child.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes a line to the child's standard input.
    pub fn write_line(&mut self, line: &str) {
        let stdin = self
            .child
            .stdin
            .as_mut()
            .expect("standard input was closed");
        if let Err(error) = writeln!(stdin, "{line}") {
            self.fail(&format!("did not take its input: {error}"));
        }
    }

    /// Ends the child's standard input.
    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]);
        assert!(kill.status().unwrap().success(), "{kill:?} failed");
    }

    /// Reads on, in both streams, up to the next line that contains `text`, and returns that line.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str, timeout: Duration) -> String {
        let deadline = Instant::now() + timeout;
        loop {
            match self.read(deadline) {
                Ok(line) if line.contains(text) => return line,
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => {
                    self.fail(&format!("did not print {text:?} in {timeout:?}"))
                }
                Err(RecvTimeoutError::Disconnected) => {
                    self.fail(&format!("ended without printing {text:?}"))
                }
            }
        }
    }

    /// Reads on, in both streams, as far as the child has printed.
    pub fn new_lines(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.lines.try_recv().ok().map(|line| self.keep(line))).collect()
    }

    /// Waits for the child to exit, and returns all that it ever printed.
    #[track_caller]
    pub fn finish(mut self, timeout: Duration) -> Output {
        let deadline = Instant::now() + timeout;
        while self.read(deadline).is_ok() {}
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                self.output.code = status.code();
                return std::mem::take(&mut self.output);
            }
            if Instant::now() >= deadline {
                self.fail(&format!("did not exit in {timeout:?}"));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn read(&mut self, deadline: Instant) -> Result<String, RecvTimeoutError> {
        let left = deadline.checked_duration_since(Instant::now());
        let line = self
            .lines
            .recv_timeout(left.ok_or(RecvTimeoutError::Timeout)?)?;
        Ok(self.keep(line))
    }

    fn keep(&mut self, line: Line) -> String {
        let (stream, text) = match line {
            Line::Stdout(text) => (&mut self.output.stdout, text),
            Line::Stderr(text) => (&mut self.output.stderr, text),
        };
        stream.push(text.clone());
        text
    }

    #[track_caller]
    fn fail(&self, what: &str) -> ! {
        let (stdout, stderr) = (self.output.stdout.join("\n"), self.output.stderr.join("\n"));
        panic!(
            "{} {what}\n--- stdout\n{stdout}\n--- stderr\n{stderr}",
            self.command
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Reads on a thread of its own, so that a full pipe never stops the child.
fn read_lines(stream: impl Read + Send + 'static, wrap: fn(String) -> Line, lines: Sender<Line>) {
    thread::spawn(move || {
        for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            lines.send(wrap(String::from_utf8_lossy(&line).into())).ok();
        }
    });
}
