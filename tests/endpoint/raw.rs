//! A peer that speaks the wire format by hand, as a fuzzer would.

use tickwire::Reason;
use tickwire::sim::{Link, SimTransport};
use tickwire::transport::{
    CloseCause, ConnectionId, Delivery, LaneConfig, Transport, TransportError, TransportEvent,
};

use crate::rig::{Rig, secs};

pub const PREFIX: &[u8] = b"TKWR\x02\0\x02\0\0\0\0\0\0\0\0\0";
/// The section that names game "test", version "1.0" and content hash 0.
pub const GAME: &[u8] = b"\x03\x11\x04test\x031.0\0\0\0\0\0\0\0\0";
/// Welcomes client 1 to host "Player".
pub const WELCOME: &[u8] =
    b"\x03\x1cTKWR\x02\0\x02\0\0\0\0\0\0\0\0\0\x0d\x01\x01\x04\x07\x06Player";

pub struct Raw {
    pub transport: SimTransport,
    pub connection: Option<ConnectionId>,
    pub heard: Vec<(u8, Vec<u8>)>,
    pub closed: Option<CloseCause>,
}

impl Raw {
    pub fn new(transport: SimTransport) -> Self {
        Self {
            transport,
            connection: None,
            heard: Vec::new(),
            closed: None,
        }
    }

    /// Connects to the rig's host and says nothing.
    pub fn connect(rig: &mut Rig) -> Self {
        let mut raw = Self::new(rig.network.connect(rig.host_node, Link::perfect()));
        raw.until(rig, |raw| raw.connection.is_some() || raw.closed.is_some());
        raw
    }

    pub fn admitted(rig: &mut Rig) -> Self {
        let mut raw = Self::connect(rig);
        raw.send(0, &[PREFIX, GAME].concat());
        raw.until(rig, |raw| !raw.heard.is_empty());
        assert_eq!(raw.closed, None);
        raw
    }

    pub fn poll(&mut self, now: std::time::Instant) {
        self.transport.poll(now);
        while let Some(event) = self.transport.next_event() {
            match event {
                TransportEvent::Incoming(id) => self.transport.accept(id).unwrap(),
                TransportEvent::Connected(id) => {
                    let lanes = [LaneConfig {
                        priority: 0,
                        weight: 1,
                    }; 8];
                    // The host may have hung up already.
                    if self.transport.configure_lanes(id, &lanes).is_ok() {
                        self.transport.set_send_rate(id, 100 << 20);
                        self.connection = Some(id);
                    }
                }
                TransportEvent::Message { lane, payload, .. } => {
                    self.heard.push((lane, payload.into()))
                }
                TransportEvent::Closed(_, cause) => self.closed = Some(cause),
                other => panic!("unknown event {other:?}"),
            }
        }
    }

    pub fn step(&mut self, rig: &mut Rig) {
        rig.step();
        self.poll(rig.network.now());
    }

    #[track_caller]
    pub fn until(&mut self, rig: &mut Rig, done: impl Fn(&Self) -> bool) {
        rig.until(secs(200), |rig| {
            self.poll(rig.network.now());
            done(self)
        });
    }

    pub fn try_send(&mut self, lane: u8, bytes: &[u8]) -> Result<(), TransportError> {
        let sent = self
            .transport
            .send(self.connection.unwrap(), lane, Delivery::Reliable, bytes);
        self.transport.flush();
        sent
    }

    #[track_caller]
    pub fn send(&mut self, lane: u8, bytes: &[u8]) {
        self.try_send(lane, bytes).unwrap();
    }

    /// Waits for the other side to close, and returns its code and text.
    #[track_caller]
    pub fn close_code(&mut self, rig: &mut Rig) -> (u16, String) {
        self.until(rig, |raw| raw.closed.is_some());
        match self.closed.clone() {
            Some(CloseCause::Peer { code, text }) => (code, text),
            other => panic!("closed by {other:?}"),
        }
    }
}

pub fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 127 {
        bytes.push(value as u8 | 128);
        value /= 128;
    }
    bytes.push(value as u8);
    bytes
}

pub fn is_violation(reason: Option<Reason>, about: &str) -> bool {
    matches!(reason, Some(Reason::ProtocolViolation(text)) if text.contains(about))
}
