//! Records what one transport reports, and holds it to the order of events.

use std::collections::BTreeMap;
use std::fmt::Debug;

use crate::transport::contract::{CloseCause, ConnectionId, Transport, TransportEvent};

/// A check's result. The error says what the transport did wrong.
pub(super) type Checked<T = ()> = Result<T, String>;

/// A message's lane and bytes.
pub(super) type HeardMessage = (u8, Vec<u8>);

pub(super) fn ensure(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub(super) fn expect<T: PartialEq + Debug>(what: &str, got: T, wanted: T) -> Checked {
    if got == wanted {
        Ok(())
    } else {
        Err(format!("{what} gave {got:?}, not {wanted:?}"))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum ProbeStage {
    #[default]
    New,
    Incoming,
    Accepted,
    Connected,
    ClosedHere,
    Closed(CloseCause),
}

#[derive(Default)]
pub(super) struct ProbeRecord {
    pub(super) stage: ProbeStage,
    pub(super) messages: Vec<HeardMessage>,
}

pub(super) struct TransportProbe<'a> {
    pub(super) transport: Box<dyn Transport + 'a>,
    is_listener: bool,
    pub(super) records: BTreeMap<ConnectionId, ProbeRecord>,
    /// The most events taken after one poll.
    pub(super) appetite: usize,
}

impl<'a> TransportProbe<'a> {
    pub(super) fn new(transport: impl Transport + 'a, is_listener: bool) -> Self {
        Self {
            transport: Box::new(transport),
            is_listener,
            records: BTreeMap::new(),
            // Finite, so that a transport that never runs out of events fails instead of hanging.
            appetite: 10_000,
        }
    }

    pub(super) fn take_events(&mut self) -> Checked {
        for _ in 0..self.appetite {
            let Some(event) = self.transport.next_event() else {
                break;
            };
            let (TransportEvent::Incoming(connection)
            | TransportEvent::Connected(connection)
            | TransportEvent::Message { connection, .. }
            | TransportEvent::Closed(connection, _)) = event;
            self.records
                .entry(connection)
                .or_default()
                .note(event, self.is_listener)?;
        }
        Ok(())
    }
}

impl ProbeRecord {
    fn note(&mut self, event: TransportEvent<'_>, is_listener: bool) -> Checked {
        use ProbeStage::{Accepted, Connected, Incoming, New};
        let is_dialling = self.stage == New && !is_listener;
        match (event, &self.stage) {
            (TransportEvent::Incoming(_), New) if is_listener => self.stage = Incoming,
            (TransportEvent::Connected(_), stage) if is_dialling || *stage == Accepted => {
                self.stage = Connected;
            }
            (TransportEvent::Message { lane, payload, .. }, Connected) => {
                self.messages.push((lane, payload.to_vec()));
            }
            (TransportEvent::Closed(_, cause), stage)
                if is_dialling || matches!(stage, Incoming | Accepted | Connected) =>
            {
                self.stage = ProbeStage::Closed(cause);
            }
            (TransportEvent::Message { .. }, stage) => {
                return Err(format!("a message came on a connection that was {stage:?}"));
            }
            (event, stage) => {
                return Err(format!("{event:?} came on a connection that was {stage:?}"));
            }
        }
        Ok(())
    }
}
