//! An in-memory transport that only fills and empties buffers during a frame, as GGRS's socket does in
//! this benchmark. The simulated network behind it does its work between frames.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tickwire::sim::SimTransport;
use tickwire::transport::{
    ConnectionId, ConnectionStatus, Delivery, LaneConfig, Transport, TransportError, TransportEvent,
};

struct Tray<T> {
    items: VecDeque<(T, Range<usize>)>,
    bytes: Vec<u8>,
}

impl<T> Default for Tray<T> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            bytes: Vec::new(),
        }
    }
}

impl<T> Tray<T> {
    fn push(&mut self, item: T, bytes: &[u8]) {
        if self.items.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.items.push_back((item, start..self.bytes.len()));
    }

    fn pop(&mut self) -> Option<(T, &[u8])> {
        let (item, range) = self.items.pop_front()?;
        Some((item, &self.bytes[range]))
    }
}

/// The same event with another payload, if it is a message.
fn with_payload<'a>(event: TransportEvent<'_>, payload: &'a [u8]) -> TransportEvent<'a> {
    match event {
        TransportEvent::Message {
            connection,
            lane,
            age,
            ..
        } => TransportEvent::Message {
            connection,
            lane,
            age,
            payload,
        },
        TransportEvent::Incoming(id) => TransportEvent::Incoming(id),
        TransportEvent::Connected(id) => TransportEvent::Connected(id),
        TransportEvent::Closed(id, cause) => TransportEvent::Closed(id, cause),
        event => panic!("unexpected: {event:?}"),
    }
}

/// All that a peer has learned from the network, so that its part can be played again without one.
#[derive(Default)]
pub struct Tape {
    /// What arrived at each exchange.
    arrivals: VecDeque<Tray<TransportEvent<'static>>>,
    statuses: VecDeque<Option<ConnectionStatus>>,
}

#[derive(Default)]
struct Shared {
    /// Without one, the tape is played. With one, it is recorded.
    network: Option<SimTransport>,
    tape: Option<Tape>,
    arrived: Tray<TransportEvent<'static>>,
    leaving: Tray<(ConnectionId, u8, Delivery)>,
    sent_bytes: usize,
}

impl Shared {
    fn send_all(&mut self) {
        while let Some(((id, lane, delivery), bytes)) = self.leaving.pop() {
            self.sent_bytes += bytes.len();
            let outcome = self
                .network
                .as_mut()
                .map(|it| it.send(id, lane, delivery, bytes));
            assert!(
                matches!(
                    outcome,
                    None | Some(Ok(()) | Err(TransportError::NotConnected))
                ),
                "{outcome:?}"
            );
        }
        self.network.iter_mut().for_each(Transport::flush);
    }

    fn receive_all(&mut self, now: Instant) {
        let Some(network) = &mut self.network else {
            let mut tray = self.tape.as_mut().unwrap().arrivals.pop_front().unwrap();
            while let Some((event, payload)) = tray.pop() {
                self.arrived.push(event, payload);
            }
            return;
        };
        let mut copy = Tray::default();
        network.poll(now);
        while let Some(event) = network.next_event() {
            let payload = match event {
                TransportEvent::Message { payload, .. } => payload,
                _ => &[],
            };
            let event = with_payload(event, &[]);
            if self.tape.is_some() {
                copy.push(event.clone(), payload);
            }
            self.arrived.push(event, payload);
        }
        if let Some(tape) = &mut self.tape {
            tape.arrivals.push_back(copy);
        }
    }
}

/// The side that the benchmark keeps.
#[derive(Clone)]
pub struct Carrier(Arc<Mutex<Shared>>);

impl Carrier {
    /// With a network and a tape it records, and with only a tape it plays that.
    pub fn new(network: Option<SimTransport>, tape: Option<Tape>) -> Self {
        let shared = Shared {
            network,
            tape,
            ..Shared::default()
        };
        Self(Arc::new(Mutex::new(shared)))
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap()
    }

    fn on_network<R>(&self, call: impl FnOnce(&mut SimTransport) -> R) -> Option<R> {
        self.lock().network.as_mut().map(call)
    }

    /// The side that a session gets.
    pub fn trays(&self, is_listener: bool) -> Trays {
        Trays {
            carrier: self.clone(),
            is_listener,
            polled: Tray::default(),
        }
    }

    /// Gives the network what was sent, and takes what has arrived.
    pub fn exchange(&self, now: Instant) {
        let mut shared = self.lock();
        shared.send_all();
        shared.receive_all(now);
    }

    pub fn sent_bytes(&self) -> usize {
        self.lock().sent_bytes
    }

    /// Ends the recording.
    pub fn take_tape(&self) -> Option<Tape> {
        self.lock().tape.take()
    }
}

pub struct Trays {
    carrier: Carrier,
    is_listener: bool,
    polled: Tray<TransportEvent<'static>>,
}

impl Transport for Trays {
    fn poll(&mut self, _: Instant) {
        if self.polled.items.is_empty() {
            mem::swap(&mut self.polled, &mut self.carrier.lock().arrived);
        }
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        let (event, payload) = self.polled.pop()?;
        Some(with_payload(event, payload))
    }

    fn accept(&mut self, id: ConnectionId) -> Result<(), TransportError> {
        self.carrier
            .on_network(|it| it.accept(id))
            .unwrap_or(Ok(()))
    }

    fn configure_lanes(
        &mut self,
        id: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.carrier
            .on_network(|it| it.configure_lanes(id, lanes))
            .unwrap_or(Ok(()))
    }

    fn send(
        &mut self,
        id: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        self.carrier
            .lock()
            .leaving
            .push((id, lane, delivery), message);
        Ok(())
    }

    fn flush(&mut self) {}

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        self.carrier.lock().send_all();
        self.carrier
            .on_network(|it| it.close(id, code, text, linger));
    }

    fn is_listener(&self) -> bool {
        self.is_listener
    }

    fn is_lingering(&self) -> bool {
        self.carrier.on_network(|it| it.is_lingering()) == Some(true)
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        let Shared { network, tape, .. } = &mut *self.carrier.lock();
        let Some(network) = network else {
            return tape.as_mut()?.statuses.pop_front()?;
        };
        let status = network.status(id);
        if let Some(tape) = tape {
            tape.statuses.push_back(status);
        }
        status
    }

    fn set_send_rate(&mut self, id: ConnectionId, bytes_per_second: u32) {
        self.carrier
            .on_network(|it| it.set_send_rate(id, bytes_per_second));
    }

    fn set_timeout(&mut self, id: ConnectionId, timeout: Option<Duration>) {
        self.carrier.on_network(|it| it.set_timeout(id, timeout));
    }
}
