//! A dial that the transport never ends.

use std::time::{Duration, Instant};

use tickwire::endpoint::{Endpoint, EndpointConfig};
use tickwire::transport::{
    ConnectionId, ConnectionStatus, Delivery, LaneConfig, Transport, TransportError, TransportEvent,
};
use tickwire::{GameId, Reason, Session, State};

use crate::rig::{Game, config, secs};

struct Unanswered {
    has_deadline: bool,
}

type Outcome = Result<(), TransportError>;

impl Transport for Unanswered {
    fn is_listener(&self) -> bool {
        false
    }
    fn poll(&mut self, _: Instant) {}
    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        None
    }
    fn accept(&mut self, _: ConnectionId) -> Outcome {
        Err(TransportError::NotConnected)
    }
    fn configure_lanes(&mut self, _: ConnectionId, _: &[LaneConfig]) -> Outcome {
        Err(TransportError::NotConnected)
    }
    fn send(&mut self, _: ConnectionId, _: u8, _: Delivery, _: &[u8]) -> Outcome {
        Err(TransportError::NotConnected)
    }
    fn flush(&mut self) {}
    fn close(&mut self, _: ConnectionId, _: u16, _: &str, _: bool) {}
    fn is_lingering(&self) -> bool {
        false
    }
    fn status(&self, _: ConnectionId) -> Option<ConnectionStatus> {
        None
    }
    fn has_dial_deadline(&self) -> bool {
        self.has_deadline
    }
}

/// The first second, of ten minutes, at which `has_ended`.
fn first_second(mut has_ended: impl FnMut(Instant) -> bool) -> Option<u64> {
    let start = Instant::now();
    (0..600).find(|&second| has_ended(start + Duration::from_secs(second)))
}

fn gives_up_at(transport: impl Transport + 'static, config: EndpointConfig) -> Option<u64> {
    let transport: Box<dyn Transport> = Box::new(transport);
    let mut client = Game::new(Endpoint::join(transport, config).unwrap());
    first_second(|now| {
        client.frame(now);
        matches!(client.reason(), Some(Reason::FailedToConnect(_))) && client.is_closed()
    })
}

#[test]
fn an_endpoint_gives_a_dial_up_unless_the_transport_will() {
    let at = |has_deadline, config| gives_up_at(Unanswered { has_deadline }, config);
    assert_eq!(at(false, config()), Some(61));
    assert_eq!(at(false, config().with_timeout(secs(90))), Some(91));
    assert_eq!(at(false, config().with_timeout(None)), None);
    assert_eq!(at(true, config()), None);
}

#[cfg(feature = "gns")]
#[test]
fn a_socket_keeps_its_own_deadline() {
    use tickwire::socket::{Socket, SocketConfig};
    let deaf = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let socket = Socket::with_config(SocketConfig::default().with_connect_timeout(secs(900)));
    let dialler = socket.unwrap().connect(deaf.local_addr().unwrap()).unwrap();
    assert_eq!(gives_up_at(dialler, config()), None);
}

#[test]
fn a_session_gives_a_dial_up_too() {
    struct Idle;
    impl tickwire::Game for Idle {
        type Input = ();
        type Command = ();
    }
    let transport = Unanswered {
        has_deadline: false,
    };
    let mut session = Session::<Idle>::join(transport, GameId::new("test", "1")).unwrap();
    let ended = first_second(|now| {
        session.poll(now);
        while session.next_step().is_some() {}
        matches!(session.state(), State::Ended(Reason::FailedToConnect(_)))
    });
    assert_eq!(ended, Some(61));
}
