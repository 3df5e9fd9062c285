//! A host and a client that are already connected.

use std::time::Duration;

use tickwire::sim::{Link, Network, SimTransport};
use tickwire::transport::{
    CloseCause, ConnectionId, ConnectionStatus, Delivery, Transport, TransportEvent,
};

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

#[derive(Debug, Clone, PartialEq)]
pub enum Seen {
    Incoming(ConnectionId),
    Connected(ConnectionId),
    Message {
        lane: u8,
        age: Duration,
        payload: Vec<u8>,
    },
    Closed(CloseCause),
}

pub fn drain(net: &Network, transport: &mut impl Transport) -> Vec<Seen> {
    transport.poll(net.now());
    let mut seen = Vec::new();
    while let Some(event) = transport.next_event() {
        seen.push(match event {
            TransportEvent::Incoming(id) => Seen::Incoming(id),
            TransportEvent::Connected(id) => Seen::Connected(id),
            TransportEvent::Message {
                lane, age, payload, ..
            } => Seen::Message {
                lane,
                age,
                payload: payload.to_vec(),
            },
            TransportEvent::Closed(_, cause) => Seen::Closed(cause),
            other => panic!("unknown event {other:?}"),
        });
    }
    seen
}

/// Takes a client on a perfect link through the handshake. Returns the host's id, then the client's.
pub fn shake_hands(
    net: &Network,
    host: &mut impl Transport,
    client: &mut SimTransport,
) -> (ConnectionId, ConnectionId) {
    let [Seen::Incoming(down)] = drain(net, host)[..] else {
        panic!("nobody knocked");
    };
    host.accept(down).unwrap();
    assert_eq!(drain(net, host), [Seen::Connected(down)]);
    let [Seen::Connected(up)] = drain(net, client)[..] else {
        panic!("the client did not connect");
    };
    (down, up)
}

pub struct Pair {
    pub net: Network,
    pub host: SimTransport,
    pub client: SimTransport,
    /// The host's id for the connection.
    pub down: ConnectionId,
    /// The client's id for it.
    pub up: ConnectionId,
}

impl Pair {
    pub fn new(seed: u64, link: Link) -> Self {
        let net = Network::new(seed);
        let mut host = net.listen();
        let mut client = net.connect(&host, Link::perfect());
        let (down, up) = shake_hands(&net, &mut host, &mut client);
        net.set_links(host.node(), client.node(), link);
        Self {
            net,
            host,
            client,
            down,
            up,
        }
    }

    /// Sends from the client at once.
    pub fn send(&mut self, lane: u8, delivery: Delivery, message: &[u8]) {
        self.client.send(self.up, lane, delivery, message).unwrap();
        self.client.flush();
    }

    /// Sends `count` numbered unreliable messages, `gap` apart.
    pub fn stream(&mut self, count: u32, gap: Duration) {
        for number in 0..count {
            self.send(0, Delivery::Unreliable, &number.to_le_bytes());
            self.net.advance(gap);
        }
    }

    pub fn status(&self) -> ConnectionStatus {
        self.client.status(self.up).unwrap()
    }

    pub fn host_sees(&mut self) -> Vec<Seen> {
        drain(&self.net, &mut self.host)
    }

    pub fn client_sees(&mut self) -> Vec<Seen> {
        drain(&self.net, &mut self.client)
    }

    /// What has reached the host: each message's lane, time of arrival and bytes.
    pub fn arrivals(&mut self) -> Vec<(u8, Duration, Vec<u8>)> {
        let now = self.net.elapsed();
        let arrival = |seen| match seen {
            Seen::Message { lane, age, payload } => (lane, now - age, payload),
            other => panic!("expected a message, got {other:?}"),
        };
        self.host_sees().into_iter().map(arrival).collect()
    }

    /// The numbers in the messages that have reached the host.
    pub fn numbers(&mut self) -> Vec<u32> {
        self.arrivals()
            .iter()
            .map(|(_, _, bytes)| number(bytes))
            .collect()
    }
}

pub fn number(message: &[u8]) -> u32 {
    u32::from_le_bytes(message[..4].try_into().unwrap())
}
