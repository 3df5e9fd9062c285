//! Addresses, and the socket with each feature that brings it.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::SocketAddr;

use tickwire::socket::{Address, AddressError, DEFAULT_PORT, ToAddress};

use crate::Outcome;

implement!([Clone + Eq + Hash + Debug + Display + From<SocketAddr> + Send + Sync] Address);
implement!(
    [ToAddress] & str,
    String,
    &String,
    SocketAddr,
    Address,
    &Address
);
implement!([std::error::Error + Clone + Eq + Send + Sync + 'static] AddressError);

variants!(AddressError:
    AddressError::Empty, AddressError::Url, AddressError::MissingHost, AddressError::InvalidPort(_),
    AddressError::InvalidIp(_), AddressError::Zone, AddressError::InvalidCharacter(_),
    AddressError::NameTooLong(_), AddressError::InvalidLabel(_),
);

#[test]
fn an_address_comes_from_text() -> Outcome {
    let address: Address = "localhost".parse()?;
    let parts: (Option<&str>, Option<SocketAddr>, u16) =
        (address.name(), address.socket_addr(), address.port());
    assert_eq!(parts, (Some("localhost"), None, DEFAULT_PORT));
    assert_eq!("localhost:7777".to_address()?, address);
    Ok(())
}

#[cfg(any(feature = "gns", feature = "steam"))]
mod either_back_end {
    use std::time::Duration;

    use tickwire::socket::{
        Active, Client, LaneStatus, Outgoing, Server, Socket, SocketConfig, SocketError,
    };
    use tickwire::transport::{ConnectionId, Delivery, Transport, TransportError};

    use super::{Debug, SocketAddr};

    type Done = Result<(), TransportError>;

    implement!([Transport + Debug + 'static] Socket<Server>, Socket<Client>);
    implement!([Active] Server, Client);
    implement!([Clone + Default + Eq + Debug + Send + Sync] SocketConfig, LaneStatus);
    implement!([std::error::Error + Send + Sync + 'static] SocketError);

    signatures! {
        Socket::<Server>::local_addr => fn(&Socket<Server>) -> Option<SocketAddr>;
        Socket::<Server>::accept => fn(&mut Socket<Server>, ConnectionId) -> Done;
        Socket::<Client>::connection => fn(&Socket<Client>) -> ConnectionId;
        Socket::<Client>::send_now => fn(&mut Socket<Client>, ConnectionId, u8, Delivery, &[u8]) -> Done;
        Socket::<Client>::lane_status => fn(&Socket<Client>, ConnectionId, u8) -> Option<LaneStatus>;
    }

    const _: fn(&mut Socket<Server>, ConnectionId) = |socket, connection| {
        let message = Outgoing {
            connection,
            lane: 0_u8,
            delivery: Delivery::Reliable,
            payload: b"hi",
        };
        let _: Vec<(usize, TransportError)> = socket.send_batch([message]);
    };

    const _: fn(Duration, usize) -> SocketConfig = |span, size| {
        SocketConfig::default()
            .with_connect_timeout(span)
            .with_timeout(Some(span))
            .with_linger_timeout(span)
            .with_send_rate(1024_u32)
            .with_send_buffer_bytes(size)
            .with_tiny_messages_in_flight(size)
            .with_receive_buffer_bytes(size)
            .with_receive_buffer_messages(size)
            .with_packet_bytes(size)
            .with_jitter_measurement(true)
            .with_library_log(true)
    };

    fields!(LaneStatus {
        pending_reliable_bytes: usize,
        pending_unreliable_bytes: usize,
        unacked_reliable_bytes: usize,
        queue_time: Duration,
    });

    variants!(SocketError:
        SocketError::Address(_), SocketError::PortZero, SocketError::ListenOnName(_),
        SocketError::PortInUse(_), SocketError::VirtualPortInUse(_), SocketError::Bind { .. },
        SocketError::Config(_), SocketError::Library(_),
    );
}

#[cfg(feature = "gns")]
mod standalone {
    use std::time::{Duration, Instant};

    use tickwire::socket::{Client, Created, Server, Socket, SocketConfig, SocketError};
    use tickwire::{MatchConfig, Session, State};

    use super::{Outcome, SocketAddr};
    use crate::game::{self, Bare};

    signatures! {
        Socket::connect_any => fn(Socket<Created>, &[SocketAddr]) -> Result<Socket<Client>, SocketError>;
    }

    #[test]
    fn a_joiner_reaches_the_lobby_on_loopback() -> Outcome {
        let created: Socket<Created> = Socket::with_config(SocketConfig::default())?;
        let server: Socket<Server> = created.listen("127.0.0.1:0")?;
        let address: SocketAddr = server.local_addr().ok_or("no address")?;
        let client: Socket<Client> = Socket::new()?.connect(address)?;
        let mut host = Session::<Bare>::host(server, game::id(), MatchConfig::new(3))?;
        let mut joiner = Session::<Bare>::join(client, game::id())?;
        let deadline = Instant::now() + Duration::from_secs(30);
        while joiner.state() == State::Connecting && Instant::now() < deadline {
            host.poll(Instant::now());
            joiner.poll(Instant::now());
            std::thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(joiner.state(), State::Lobby);
        Ok(())
    }
}
