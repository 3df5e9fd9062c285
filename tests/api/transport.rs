//! A transport written outside the library.

use std::cell::Cell;
use std::fmt::Debug;
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire::sim::{Link, Network, SimTransport};
use tickwire::transport::conformance::{self, Failure, Failures, Harness, Rule, SetupError};
use tickwire::transport::{
    Advert, Both, CloseCause, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig,
    MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES, MAX_LANES, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES,
    Transport, TransportError, TransportEvent,
};
use tickwire::{GameId, Reason};

type Done = Result<(), TransportError>;

implement!([Transport] Box<dyn Transport>, Both<Scrambled, Box<dyn Transport>>);
implement!([Copy + Ord + Hash + Debug + Send + Sync] ConnectionId);
implement!([Copy + PartialEq + Debug + Send + Sync] Delivery, LaneConfig, ConnectionStatus, Rule);
implement!([Clone + Eq + Debug + Send + Sync] Advert, CloseCause, Identity, TransportEvent<'static>);
implement!([std::error::Error + Clone + Eq + Send + Sync + 'static] TransportError, Failure, Failures);

signatures! {
    Scrambled::set_send_rate => fn(&mut Scrambled, ConnectionId, u32);
    Scrambled::set_timeout => fn(&mut Scrambled, ConnectionId, Option<Duration>);
    Scrambled::advertise => fn(&mut Scrambled, &Advert);
    Scrambled::reconnect => fn(&mut Scrambled) -> Done;
    Scrambled::local_addr => fn(&Scrambled) -> Option<SocketAddr>;
    Scrambled::identity => fn(&Scrambled, ConnectionId) -> Identity;
    Both::new => fn(Scrambled, SimTransport) -> Both<Scrambled, SimTransport>;
    Advert::new => fn(GameId, String, u16) -> Advert;
    conformance::check => fn(&mut Wrapping, Rule) -> Result<(), Failure>;
    Failures::as_slice => fn(&Failures) -> &[Failure];
}

fields!(Failure {
    rule: Rule,
    detail: String
});
fields!(Advert {
    game: GameId,
    host_name: String,
    players: u16,
    max_players: u16,
    joinable: bool,
    has_password: bool,
});
fields!(ConnectionStatus {
    ping: Duration, jitter: Duration, local_quality: Option<f32>, remote_quality: Option<f32>,
    out_bytes_per_second: f32, in_bytes_per_second: f32, send_rate: u32, pending_reliable_bytes: usize,
    pending_unreliable_bytes: usize, unacked_reliable_bytes: usize,
});

variants!(Rule:
    Rule::Handshake, Rule::Refusal, Rule::ReliableOrder, Rule::Unreliable, Rule::Sizes, Rule::Lanes,
    Rule::Backpressure, Rule::Status, Rule::EventsWait, Rule::CloseReason, Rule::SilenceAfterClose,
    Rule::Linger, Rule::UnknownConnection, Rule::SeveralClients, Rule::Reconnect,
);

// A larger limit would ask more of the transports that exist, and a smaller one would break their callers.
const _: () = assert!(MAX_LANES == 8 && MAX_CLOSE_CODE == 1999 && MAX_CLOSE_TEXT_BYTES == 127);
const _: () = assert!(MAX_RELIABLE_BYTES == 524_288 && MAX_UNRELIABLE_BYTES == 16_500);

// What a transport has to make itself, or to take apart in full.
const _: fn(SocketAddr) = |address| {
    let id = ConnectionId::new(ConnectionId::new(1_u64).get());
    let _ = LaneConfig {
        priority: 0_u8,
        weight: 1_u16,
    };
    let _ = ConnectionStatus::default();
    let _ = [
        Identity::Unknown,
        Identity::Address(address),
        Identity::Steam {
            id: 1_u64,
            persona: String::new(),
        },
    ];
    let _ = [
        TransportEvent::Closed(
            id,
            CloseCause::Peer {
                code: 0_u16,
                text: String::new(),
            },
        ),
        TransportEvent::Closed(id, CloseCause::Network(Reason::Lost(String::new()))),
    ];
    let _ = [
        TransportError::NotConnected,
        TransportError::TooLarge {
            len: 1_usize,
            limit: 0_usize,
        },
        TransportError::BufferFull,
        TransportError::NoSuchLane {
            lane: 1_u8,
            lanes: 1_usize,
        },
        TransportError::InvalidLanes,
        TransportError::Unsupported,
        TransportError::Failed(String::new()),
    ];
};
const _: fn(Delivery) -> u8 = |delivery| match delivery {
    Delivery::Reliable => 0,
    Delivery::Unreliable => 1,
};

/// Inverts every byte on the way. It has only the required methods, and is not `Sync`.
pub struct Scrambled {
    inner: SimTransport,
    lent: Cell<Vec<u8>>,
}

fn inverted(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| !byte).collect()
}

impl Transport for Scrambled {
    fn poll(&mut self, now: Instant) {
        self.inner.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        Some(match self.inner.next_event()? {
            TransportEvent::Incoming(id) => TransportEvent::Incoming(id),
            TransportEvent::Connected(id) => TransportEvent::Connected(id),
            TransportEvent::Message {
                connection,
                lane,
                age,
                payload,
            } => {
                self.lent.set(inverted(payload));
                let payload: &[u8] = self.lent.get_mut();
                TransportEvent::Message {
                    connection,
                    lane,
                    age,
                    payload,
                }
            }
            other => other,
        })
    }

    fn accept(&mut self, id: ConnectionId) -> Done {
        self.inner.accept(id)
    }

    fn configure_lanes(&mut self, id: ConnectionId, lanes: &[LaneConfig]) -> Done {
        self.inner.configure_lanes(id, lanes)
    }

    fn send(&mut self, id: ConnectionId, lane: u8, delivery: Delivery, message: &[u8]) -> Done {
        self.inner.send(id, lane, delivery, &inverted(message))
    }

    fn flush(&mut self) {
        self.inner.flush();
    }

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        self.inner.close(id, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        self.inner.is_listener()
    }

    fn is_lingering(&self) -> bool {
        self.inner.is_lingering()
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        self.inner.status(id)
    }
}

pub struct Wrapping(Network);

impl Wrapping {
    pub fn new() -> Self {
        Self(Network::new(0))
    }

    pub fn pair(&mut self) -> Result<(Scrambled, Scrambled), SetupError> {
        let listener = self.listen()?;
        let dialler = self.connect(&listener)?;
        Ok((listener, dialler))
    }
}

impl Harness for Wrapping {
    type Listener = Scrambled;
    type Client = Scrambled;

    fn listen(&mut self) -> Result<Scrambled, SetupError> {
        let (inner, lent) = (self.0.listen(), Cell::default());
        Ok(Scrambled { inner, lent })
    }

    fn connect(&mut self, listener: &Scrambled) -> Result<Scrambled, SetupError> {
        let (inner, lent) = (
            self.0.connect(&listener.inner, Link::lan()),
            Cell::default(),
        );
        Ok(Scrambled { inner, lent })
    }

    fn wait(&mut self) -> Instant {
        self.0.advance(Duration::from_millis(1));
        self.0.now()
    }
}

#[test]
fn the_required_methods_are_enough_to_conform() {
    let outcome: Result<(), Failures> = conformance::run(&mut Wrapping::new());
    assert_eq!(outcome, Ok(()));
}
