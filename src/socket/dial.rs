//! Tries a host's addresses, a little apart, until one answers.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::farewell::{self, Farewell};
use super::ffi::{Handle, Setting};
use super::library::{Library, Place};
use crate::reason::Reason;
use crate::transport::{CloseCause, ConnectionId};

/// How long an address has to itself before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(250);

/// Works out where a host is, without blocking.
pub(crate) trait Finder: Send {
    /// Begins a search, unless one is under way.
    fn start(&mut self);

    /// The outcome of the search, once there is one.
    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>>;
}

/// A host whose places are known.
impl Finder for Vec<Place> {
    fn start(&mut self) {}

    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>> {
        Some(Ok(self.clone()))
    }
}

/// The attempts that the user sees as one connection.
pub(super) struct Dial {
    pub id: ConnectionId,
    /// `None` until the finder has answered.
    untried: Option<VecDeque<Place>>,
    attempts: Vec<Handle>,
    last_step: Instant,
    failure: CloseCause,
}

impl Dial {
    pub(super) fn new(id: ConnectionId) -> Self {
        Self {
            id,
            untried: None,
            attempts: Vec::new(),
            last_step: Instant::now(),
            failure: failure("it has no address"),
        }
    }

    /// Starts the attempts that are due, and fails once none is left.
    pub(super) fn advance(
        &mut self,
        library: &Library,
        finder: &mut dyn Finder,
        settings: &[Setting],
        timeout: Duration,
    ) -> Result<(), CloseCause> {
        let untried = match &mut self.untried {
            Some(untried) => untried,
            None => match finder.found() {
                Some(places) => self
                    .untried
                    .insert(places.map_err(CloseCause::Network)?.into()),
                None if self.last_step.elapsed() < timeout => return Ok(()),
                None => return Err(failure("looking for it took too long")),
            },
        };
        while self.attempts.is_empty() || self.last_step.elapsed() >= STAGGER {
            let Some(place) = untried.pop_front() else {
                break;
            };
            match library.connect(place, settings) {
                Some(handle) => {
                    self.attempts.push(handle);
                    self.last_step = Instant::now();
                }
                None => {
                    let cause = failure("this computer could not open a connection to it");
                    self.failure = library.backend.refine(cause);
                }
            }
        }
        if self.attempts.is_empty() {
            return Err(self.failure.clone());
        }
        Ok(())
    }

    pub(super) fn has(&self, handle: Handle) -> bool {
        self.attempts.contains(&handle)
    }

    /// Frees an attempt that ended without connecting. A refusal by the host is final.
    pub(super) fn lose(&mut self, library: &Library, handle: Handle) {
        self.failure = farewell::cause(library, handle, false);
        self.attempts.retain(|&attempt| attempt != handle);
        Farewell::default().close(library, handle);
        if matches!(self.failure, CloseCause::Peer { .. }) {
            self.untried = Some(VecDeque::new());
            self.close_attempts(library, &Farewell::default(), None);
        }
    }

    pub(super) fn close_attempts(
        &mut self,
        library: &Library,
        farewell: &Farewell,
        keep: Option<Handle>,
    ) {
        for handle in self
            .attempts
            .drain(..)
            .filter(|&handle| Some(handle) != keep)
        {
            farewell.close(library, handle);
        }
    }
}

pub(super) fn failure(why: &str) -> CloseCause {
    CloseCause::Network(Reason::FailedToConnect(why.to_owned()))
}
