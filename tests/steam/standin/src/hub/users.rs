//! The running games, and the two ways to them: the prompt relay and the slower news of lobbies.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::protocol::Frame;

const DEFAULT_LAG: Duration = Duration::from_millis(20);

pub struct User {
    pub persona: String,
    pub is_logged_on: bool,
    pub is_cut: bool,
    pub lag: Duration,
    prompt: Sender<Frame>,
    lagged: Sender<(Instant, Frame)>,
    /// News of lobbies that waits for them to log on again.
    missed: Vec<Frame>,
}

#[derive(Default)]
pub struct Users(pub BTreeMap<u64, User>);

impl Users {
    /// Writing is left to threads, so that a game that has stopped reading never holds up the hub.
    pub fn arrive(&mut self, id: u64, persona: String, mut stream: UnixStream) {
        let (prompt, to_write) = mpsc::channel::<Frame>();
        thread::spawn(move || {
            to_write
                .iter()
                .try_for_each(|frame| frame.write(&mut stream))
        });
        let (lagged, to_delay) = mpsc::channel::<(Instant, Frame)>();
        let due = prompt.clone();
        thread::spawn(move || {
            for (at, frame) in to_delay {
                thread::sleep(at.saturating_duration_since(Instant::now()));
                _ = due.send(frame);
            }
        });
        _ = prompt.send(Frame::Welcome {});
        let user = User {
            persona,
            is_logged_on: true,
            is_cut: false,
            lag: DEFAULT_LAG,
            prompt,
            lagged,
            missed: Vec::new(),
        };
        self.0.insert(id, user);
    }

    pub fn tell(&self, id: u64, frame: Frame) {
        if let Some(user) = self.0.get(&id) {
            _ = user.lagged.send((Instant::now() + user.lag, frame));
        }
    }

    /// Tells of a lobby, which takes a logon.
    pub fn tell_news(&mut self, id: u64, frame: Frame) {
        match self.0.get_mut(&id) {
            Some(user) if !user.is_logged_on => user.missed.push(frame),
            _ => self.tell(id, frame),
        }
    }

    pub fn set_logged_on(&mut self, id: u64, is_on: bool) {
        let Some(user) = self.0.get_mut(&id) else {
            return;
        };
        user.is_logged_on = is_on;
        let (missed, is_on) = (std::mem::take(&mut user.missed), is_on.into());
        self.tell_at_once(id, Frame::Logon { is_on });
        missed
            .into_iter()
            .for_each(|frame| self.tell_news(id, frame));
    }

    pub fn tell_at_once(&self, id: u64, frame: Frame) {
        if let Some(user) = self.0.get(&id) {
            _ = user.prompt.send(frame);
        }
    }

    pub fn relay(&self, from: u64, to: u64, packet: Vec<u8>) {
        if [from, to]
            .iter()
            .all(|id| self.0.get(id).is_some_and(|user| !user.is_cut))
        {
            self.tell_at_once(to, Frame::Relay { peer: from, packet });
        }
    }

    /// Starts the time-outs of every connection to or from `id`.
    pub fn isolate(&self, id: u64) {
        for &other in self.0.keys() {
            self.tell_at_once(other, Frame::Unreachable { user: id });
            self.tell_at_once(id, Frame::Unreachable { user: other });
        }
    }

    pub fn persona(&self, id: u64) -> String {
        self.0
            .get(&id)
            .map(|user| user.persona.clone())
            .unwrap_or_default()
    }

    pub fn is_logged_on(&self, id: u64) -> bool {
        self.0.get(&id).is_some_and(|user| user.is_logged_on)
    }
}
