//! Messages without lockstep.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::SocketAddr;
use std::ops::DerefMut;
use std::time::Duration;

use tickwire::endpoint::{
    CancelCause, DecodeError, Endpoint, EndpointConfig, Event, Format, JoinRequest, KickError,
    Lane, MAX_MESSAGE_BYTES, Message, Messages, Packet, Peer, PeerStats, Progress, Role, SendError,
    To, TransferId, Value,
};
use tickwire::transport::{Identity, Transport};
use tickwire::{ConfigError, PeerId};

use crate::{Outcome, game, transport};

type Sent = Result<(), SendError>;
type Read<T> = Result<T, DecodeError>;

implement!([DerefMut<Target = Messages> + Debug + Send + Sync + 'static] Endpoint);
implement!([Clone + Debug + Send + Sync] EndpointConfig);
implement!([Clone + PartialEq + Debug + Send + Sync] Event, Message, JoinRequest, Packet, Value);
implement!([Copy + PartialEq + Debug + Send + Sync] To, Format, Role, Progress, PeerStats, CancelCause);
implement!([Copy + Eq + Hash + Debug + Send + Sync] Lane, TransferId);
implement!([Display] Lane, CancelCause);
implement!([Into<Value>] i32, i64, u32, f32, f64, bool, &str, String, Vec<u8>, [f32; 2], [f32; 3], PeerId);
implement!([std::error::Error + Clone + Eq + Send + Sync + 'static] SendError, DecodeError, KickError);

signatures! {
    Endpoint::host => fn(Box<dyn Transport>, EndpointConfig) -> Result<Endpoint, ConfigError>;
    Endpoint::messages => fn(&mut Endpoint) -> &mut Messages;
    Endpoint::kick => fn(&mut Endpoint, PeerId, &str) -> Result<(), KickError>;
    Endpoint::close => fn(&mut Endpoint, &str);
    Endpoint::is_closed => fn(&Endpoint) -> bool;
    Endpoint::wait_closed => fn(&mut Endpoint, Duration) -> bool;
    Messages::send => fn(&mut Messages, To, Lane, &[u8]) -> Sent;
    Messages::send_json => fn(&mut Messages, PeerId, Lane, &str) -> Sent;
    Messages::send_binary => fn(&mut Messages, To, Lane, &[u32]) -> Sent;
    Messages::send_transfer => fn(&mut Messages, PeerId, u64, Vec<u8>) -> Result<TransferId, SendError>;
    Messages::transfer_progress => fn(&Messages, TransferId) -> Option<Progress>;
    Messages::cancel_transfer => fn(&mut Messages, TransferId) -> bool;
    Messages::reject => fn(&mut Messages, &JoinRequest, &str);
    Messages::peer => fn(&Messages, PeerId) -> Option<Peer<'_>>;
    Messages::queued_bytes => fn(&Messages, PeerId, Lane) -> usize;
    Messages::role => fn(&Messages) -> Role;
    Messages::local_id => fn(&Messages) -> Option<PeerId>;
    Messages::local_name => fn(&Messages) -> &str;
    Messages::port => fn(&Messages) -> Option<u16>;
    Messages::lan_addr => fn(&Messages) -> Option<SocketAddr>;
    Message::peer => fn(&Message) -> PeerId;
    Message::lane => fn(&Message) -> Lane;
    Message::format => fn(&Message) -> Format;
    Message::bytes => fn(&Message) -> &[u8];
    Message::into_bytes => fn(Message) -> bytes::Bytes;
    Message::decode => fn(&'static Message) -> Read<&'static str>;
    Message::packet_kind => fn(&Message) -> Option<u32>;
    Message::packet_of_kind => fn(&Message, u32) -> Option<Read<Packet>>;
    JoinRequest::name => fn(&JoinRequest) -> &str;
    JoinRequest::identity => fn(&JoinRequest) -> &Identity;
    TransferId::peer => fn(&TransferId) -> PeerId;
    TransferId::is_outgoing => fn(&TransferId) -> bool;
    Packet::push => fn(&mut Packet, Value);
    Packet::kind => fn(&Packet) -> u32;
    Packet::values => fn(&Packet) -> &[Value];
    Packet::int => fn(&Packet, usize) -> Read<i64>;
    Packet::float => fn(&Packet, usize) -> Read<f64>;
    Packet::bool => fn(&Packet, usize) -> Read<bool>;
    Packet::text => fn(&Packet, usize) -> Read<&str>;
    Packet::bytes => fn(&Packet, usize) -> Read<&[u8]>;
    Packet::vec2 => fn(&Packet, usize) -> Read<[f32; 2]>;
    Packet::vec3 => fn(&Packet, usize) -> Read<[f32; 3]>;
    Packet::peer => fn(&Packet, usize) -> Read<PeerId>;
}

const _: () = assert!(MAX_MESSAGE_BYTES >= 1 << 20 && Packet::MAX_VALUES >= 65_536);

fields!(Peer<'static> { id: PeerId, name: &str, identity: &Identity, ping: Duration, stats: PeerStats });
fields!(Progress {
    done_bytes: u64,
    total_bytes: u64
});
fields!(PeerStats {
    bytes_sent: u64, bytes_received: u64, messages_sent: u64, messages_received: u64, queued_bytes: usize,
    send_rate: u32, out_bytes_per_second: f32, in_bytes_per_second: f32, jitter: Duration,
    loss: Option<f32>,
});

variants!(To: To::Peer(_), To::All, To::AllBut(_));
// A star has two ends, so a game may match on this one without a wildcard.
const _: fn(Role) = |(Role::Host | Role::Client)| {};
variants!(Lane: Lane::Reliable, Lane::ReliableUnordered, Lane::Newest, Lane::Unreliable);
variants!(Format: Format::Bytes, Format::Json, Format::Binary, Format::Packet);
variants!(CancelCause: CancelCause::Peer, CancelCause::TooLarge { .. }, CancelCause::OutOfMemory);
variants!(Value:
    Value::Int(_), Value::Float(_), Value::Bool(_), Value::Text(_), Value::Bytes(_), Value::Vec2(_),
    Value::Vec3(_), Value::Peer(_),
);
variants!(Event:
    Event::TransferStarted { id: _, tag: _, len: _, .. },
    Event::TransferReceived { id: _, tag: _, data: _, .. },
    Event::TransferDelivered { id: _, .. },
    Event::TransferCancelled { id: _, cause: _, .. },
    Event::Disconnected { peer: _, reason: _, .. },
);
variants!(SendError:
    SendError::TooLarge { .. }, SendError::NotConnected(_), SendError::LaneFull { peers: _, .. },
    SendError::TooManyTransfers { .. }, SendError::Encode(_),
);
variants!(KickError: KickError::NotTheHost, KickError::NotConnected(_));
variants!(DecodeError:
    DecodeError::WrongFormat { .. }, DecodeError::Invalid(_), DecodeError::WrongValue { .. },
);

#[test]
fn an_approved_client_gets_a_packet_over_a_transport_of_the_games_own() -> Outcome {
    let config = EndpointConfig::new(game::id())
        .with_name("Ana")
        .with_password("sesame")
        .with_token(*b"ticket")
        .with_approval(true)
        .with_max_clients(2_usize)
        .with_timeout(Duration::from_secs(5))
        .with_lane_bytes(4096_usize)
        .with_max_transfer_bytes(0_usize);
    let mut harness = transport::Wrapping::new();
    let (listener, dialler) = harness.pair()?;
    let mut host = Endpoint::host(listener, config.clone())?;
    let mut client = Endpoint::join(dialler, config)?;
    let mut heard: Vec<Packet> = Vec::new();
    for _ in 0..200 {
        let now = tickwire::transport::conformance::Harness::wait(&mut harness);
        for endpoint in [&mut host, &mut client] {
            endpoint.poll(now);
            match endpoint.next_event() {
                Some(Event::JoinRequest(ask)) if ask.token() == b"ticket" => endpoint.approve(&ask),
                Some(Event::Connected { peer, name, .. }) if peer != PeerId::HOST => {
                    endpoint.send_packet(peer, Lane::Reliable, &Packet::new(1).with(name))?;
                }
                Some(Event::Message(message)) => heard.push(message.packet()?),
                _ => {}
            }
            endpoint.flush();
        }
    }
    assert_eq!(heard, [Packet::new(1_u32).with("Ana")]);
    let names: Vec<&str> = host.peers().map(|peer: Peer<'_>| peer.name).collect();
    assert_eq!(names, ["Ana"]);
    Ok(())
}
