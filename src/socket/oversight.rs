//! Lets a lobby decide who may connect to a socket, and explain why its connections go silent.

use std::collections::BTreeMap;
use std::time::Duration;

use web_time::Instant;

use super::connection::SocketConnection;
use super::library::{Library, Place};
use crate::reason::Reason;
use crate::transport::{Advert, CloseCause, ConnectionId, Identity};

/// How long a stranger waits to be refused: their connection can overtake the news that they joined.
const HOLD_FOR: Duration = Duration::from_secs(3);
/// Further strangers are refused at once.
const MAX_HELD: usize = 64;
/// While there is trouble, a connection that answers nothing for this long is ended.
const SILENCE: Duration = Duration::from_secs(2);
/// The most that one poll adds to the silence, since a game that doesn't poll hears nothing.
const MAX_STEP: Duration = Duration::from_millis(100);

/// The lobby of a socket.
pub(crate) trait Overseer: Send {
    /// Catches up, and gives the trouble that may keep peers from being reached, if there is any.
    fn poll(&mut self) -> Option<Reason>;

    fn admits(&mut self, peer: &Identity) -> bool;

    fn advertise(&mut self, advert: &Advert);

    /// The same lobby's overseer for a socket that stands by at `place`, or dials a successor there.
    fn for_successor(&self, place: Place, listens: bool) -> Box<dyn Overseer>;

    /// Its socket carries the match from now on.
    fn promote(&mut self);
}

pub(super) enum Ruling {
    Admit,
    Refuse,
    End(Reason),
}

#[derive(Default)]
pub(super) struct Oversight {
    pub overseer: Option<Box<dyn Overseer>>,
    /// Incoming connections that the user doesn't know of yet.
    held: Vec<(ConnectionId, Instant)>,
    trouble: Option<Trouble>,
}

struct Trouble {
    reason: Reason,
    polled_at: Instant,
    listened_for: Duration,
}

impl Oversight {
    /// Holds an incoming connection for a ruling, unless there is no overseer.
    pub(super) fn hold(&mut self, id: ConnectionId) -> bool {
        if self.overseer.is_some() {
            self.held.push((id, Instant::now()));
        }
        self.overseer.is_some()
    }

    /// Stops holding a connection, and says whether it was held.
    pub(super) fn release(&mut self, id: ConnectionId) -> bool {
        let position = self.held.iter().position(|&(held, _)| held == id);
        position
            .map(|position| self.held.remove(position))
            .is_some()
    }

    /// Blames the trouble, if there is any, for a connection that failed.
    pub(super) fn explain(&self, cause: CloseCause) -> CloseCause {
        match &self.trouble {
            Some(trouble) => blame(cause, || Some(trouble.reason.clone())),
            None => cause,
        }
    }

    pub(super) fn poll(
        &mut self,
        library: &Library,
        connections: &mut BTreeMap<ConnectionId, SocketConnection>,
    ) -> Vec<(ConnectionId, Ruling)> {
        let mut rulings = Vec::new();
        let Some(overseer) = &mut self.overseer else {
            return rulings;
        };
        let trouble = overseer.poll();
        let mut kept = 0;
        self.held.retain(|&(id, since)| {
            let ruling = if connections
                .get(&id)
                .is_some_and(|it| overseer.admits(&it.identity))
            {
                Ruling::Admit
            } else if since.elapsed() >= HOLD_FOR || kept == MAX_HELD {
                Ruling::Refuse
            } else {
                kept += 1;
                return true;
            };
            rulings.push((id, ruling));
            false
        });
        // Steam's relay often outlasts a lobby or a logon, so trouble alone ends no match.
        if let Some(reason) = self.listen(trouble) {
            for (&id, connection) in connections {
                if connection.has_gone_silent(library) {
                    rulings.push((id, Ruling::End(reason.clone())));
                }
            }
        }
        rulings
    }

    /// Gives the trouble each time that another span of listening has passed.
    fn listen(&mut self, reason: Option<Reason>) -> Option<Reason> {
        let earlier = self.trouble.take();
        let (reason, now) = (reason?, Instant::now());
        let listened_for = earlier.map_or(Duration::ZERO, |earlier| {
            earlier.listened_for + (now - earlier.polled_at).min(MAX_STEP)
        });
        let is_due = listened_for >= SILENCE;
        let trouble = self.trouble.insert(Trouble {
            reason,
            polled_at: now,
            listened_for: if is_due { Duration::ZERO } else { listened_for },
        });
        is_due.then(|| trouble.reason.clone())
    }
}

/// Replaces a cause that says only that the network failed with `culprit`, if there is one.
pub(crate) fn blame(cause: CloseCause, culprit: impl FnOnce() -> Option<Reason>) -> CloseCause {
    match cause {
        CloseCause::Network(
            vague @ (Reason::TimedOut | Reason::Lost(_) | Reason::FailedToConnect(_)),
        ) => CloseCause::Network(culprit().unwrap_or(vague)),
        cause => cause,
    }
}
