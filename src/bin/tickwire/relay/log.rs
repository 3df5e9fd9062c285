//! Prints from a thread of its own, so that a full or closed pipe never stalls or ends a match.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tickwire::rooms::{RoomCode, RoomEvent};
use tickwire::{Escaped, Event, Member};

/// Past this many waiting lines, new ones are dropped.
const MAX_WAITING_LINES: usize = 4096;

struct Line {
    time: SystemTime,
    is_warning: bool,
    room: Option<RoomCode>,
    text: String,
}

impl Line {
    fn print(&self, as_json: bool) -> io::Result<()> {
        // JSON would leave the characters that turn text around, and a terminal may show this.
        let text = Escaped(&self.text).to_string();
        let line = match self.room {
            room if as_json => serde_json::json!({
                "time": self.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
                "level": if self.is_warning { "warn" } else { "info" },
                "room": room.map(|code| code.to_string()),
                "message": text,
            })
            .to_string(),
            Some(code) => format!("room {code}: {text}"),
            None => text,
        };
        writeln!(io::stdout(), "{line}")
    }
}

#[derive(Clone)]
pub struct Log(SyncSender<Line>);

/// Hangs up once every [`Log`] is gone and its lines are out.
pub struct Printer(Receiver<()>);

pub fn start(as_json: bool) -> io::Result<(Log, Printer)> {
    let (lines, waiting) = mpsc::sync_channel::<Line>(MAX_WAITING_LINES);
    let (printing, done) = mpsc::channel();
    thread::Builder::new().name("log".into()).spawn(move || {
        for line in waiting {
            let _ = line.print(as_json);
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
        self.send(None, false, line.into());
    }

    pub fn warn(&self, line: String) {
        self.send(None, true, line);
    }

    fn send(&self, room: Option<RoomCode>, is_warning: bool, text: String) {
        let _ = self.0.try_send(Line {
            time: SystemTime::now(),
            is_warning,
            room,
            text,
        });
    }

    pub fn room_event(&self, event: &RoomEvent) {
        let (code, text) = match event {
            RoomEvent::Match(code, event) => return self.event(Some(*code), event),
            RoomEvent::Damaged(path, error) => {
                return self.warn(format!("{} is kept as it is: {error}", path.display()));
            }
            RoomEvent::Opened(code) => (code, "opened".to_owned()),
            RoomEvent::Woken(code) => (code, "woke".to_owned()),
            RoomEvent::Stored(code) => (code, "stored".to_owned()),
            RoomEvent::NotStored(code, why) => (code, format!("not stored: {why}")),
            RoomEvent::Asleep(code) => (code, "asleep".to_owned()),
            RoomEvent::Closed(code, reason) => (code, format!("closed: {reason}")),
            _ => return,
        };
        self.send(Some(*code), matches!(event, RoomEvent::NotStored(..)), text);
    }

    pub fn event(&self, room: Option<RoomCode>, event: &Event) {
        let is_warning = matches!(
            event,
            Event::Desync(_) | Event::ReportNotSaved(_) | Event::RecordingFailed(_)
        );
        let text = match event {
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
        };
        self.send(room, is_warning, text);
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
