//! Prints from a thread of its own, so that a full or closed pipe never stalls or ends a match.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use tickwire::{Escaped, Event, Member};

/// Past this many waiting lines, new ones are dropped.
const MAX_WAITING_LINES: usize = 4096;

#[derive(Clone)]
pub struct Log(SyncSender<String>);

/// Hangs up once every [`Log`] is gone and its lines are out.
pub struct Printer(Receiver<()>);

pub fn start() -> io::Result<(Log, Printer)> {
    let (lines, waiting) = mpsc::sync_channel::<String>(MAX_WAITING_LINES);
    let (printing, done) = mpsc::channel();
    thread::Builder::new().name("log".into()).spawn(move || {
        for line in waiting {
            let _ = writeln!(io::stdout(), "{}", Escaped(&line));
        }
        drop(printing);
    })?;
    Ok((Log(lines), Printer(done)))
}

impl Printer {
    pub fn wait(self, limit: Duration) {
        let _ = self.0.recv_timeout(limit);
    }
}

impl Log {
    pub fn line(&self, line: impl Into<String>) {
        let _ = self.0.try_send(line.into());
    }

    pub fn event(&self, event: &Event) {
        self.line(match event {
            Event::MemberJoined(member) => {
                format!("{} joined as {}", who(member), identity(member))
            }
            Event::MemberDropped(member, reason) => format!("{} dropped: {reason}", who(member)),
            Event::MemberReturned(member) => format!("{} returned", who(member)),
            Event::MemberLeft(member, reason) => format!("{} left: {reason}", who(member)),
            Event::MemberChanged(member) => {
                format!("{} has {} bytes of data", who(member), member.data().len())
            }
            Event::Started => "the match started".to_owned(),
            Event::Paused { tick, by, .. } => format!("player {by} paused at tick {tick}"),
            Event::Resumed { tick, by, .. } => format!("player {by} resumed at tick {tick}"),
            Event::Desync(verdict) => verdict.to_string(),
            Event::ReportSaved(path) => format!("desync report saved to {}", path.display()),
            Event::ReportNotSaved(why) => format!("desync report not saved: {why}"),
            Event::RecordingFailed(error) => error.to_string(),
            Event::Ended(reason) => format!("the match ended: {reason}"),
            _ => return,
        });
    }
}

fn who(member: &Member) -> String {
    match member.player() {
        Some(player) => format!("{} (player {player})", member.name()),
        None => format!("{} (spectator)", member.name()),
    }
}

fn identity(member: &Member) -> String {
    match member.account() {
        Some(account) => format!("member {}, account {account}", member.id()),
        None => format!("member {}", member.id()),
    }
}
