//! A sender and a receiver on loopback, for each library.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use gns::sys::{ESteamNetworkingConfigValue as Key, ESteamNetworkingConnectionState as State};
use gns::{GnsConfig, GnsGlobal, GnsSocket, IsClient, IsServer, SendFlags, SendOutcome};
use renet::{ChannelConfig, ConnectionConfig, RenetClient, RenetServer, SendType};
use renet_netcode::{
    ClientAuthentication, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication,
    ServerConfig,
};
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, SendError, TransferId};
use tickwire::socket::Socket;
use tickwire::{GameId, PeerId};

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

/// Both ends of a reliable, ordered, encrypted connection.
pub trait Pair {
    /// Queues as much of `data` as there is room for and sends at once. Returns the bytes taken.
    fn send(&mut self, data: &'static [u8]) -> usize;

    /// Appends what has arrived.
    fn receive(&mut self, received: &mut Vec<u8>);

    /// Lets the sender take in acknowledgements.
    fn poll_sender(&mut self) {}

    /// Bytes that have arrived and that the library holds until the rest has.
    fn held_bytes(&self) -> usize {
        0
    }
}

fn until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(
            start.elapsed() < Duration::from_secs(20),
            "could not connect"
        );
        thread::sleep(Duration::from_millis(1));
    }
}

/// Two endpoints with the default settings.
pub struct Ours {
    host: Endpoint,
    client: Endpoint,
    /// `None` sends everything as one transfer.
    message_bytes: Option<usize>,
    download: Option<TransferId>,
}

impl Ours {
    pub fn connect(message_bytes: Option<usize>) -> Self {
        let config = EndpointConfig::new(GameId::new("bench", "1"));
        let listener = Socket::new()
            .unwrap()
            .listen(SocketAddr::from(ANY_PORT))
            .unwrap();
        let dialler = Socket::new()
            .unwrap()
            .connect(listener.local_addr().unwrap());
        let mut pair = Self {
            host: Endpoint::host(listener, config.clone()).unwrap(),
            client: Endpoint::join(dialler.unwrap(), config).unwrap(),
            message_bytes,
            download: None,
        };
        until(|| {
            pair.receive(&mut Vec::new());
            pair.poll_sender();
            pair.client.local_id().is_some()
        });
        pair
    }
}

impl Pair for Ours {
    fn send(&mut self, data: &'static [u8]) -> usize {
        let mut taken = 0;
        if let Some(message_bytes) = self.message_bytes {
            for message in data.chunks(message_bytes) {
                match self.client.send(PeerId::HOST, Lane::Reliable, message) {
                    Err(SendError::LaneFull { .. }) => break,
                    outcome => outcome.unwrap(),
                }
                taken += message.len();
            }
        } else if !data.is_empty() {
            self.client.send_transfer(PeerId::HOST, 0, data).unwrap();
            taken = data.len();
        }
        self.client.flush();
        taken
    }

    fn receive(&mut self, received: &mut Vec<u8>) {
        self.host.poll(Instant::now());
        while let Some(event) = self.host.next_event() {
            match event {
                Event::Message(message) => received.extend_from_slice(message.bytes()),
                Event::TransferStarted { id, .. } => self.download = Some(id),
                Event::TransferReceived { data, .. } => (*received, self.download) = (data, None),
                Event::Connected { .. } => {}
                event => panic!("unexpected: {event:?}"),
            }
        }
    }

    fn poll_sender(&mut self) {
        self.client.poll(Instant::now());
        while self.client.next_event().is_some() {}
    }

    fn held_bytes(&self) -> usize {
        let progress = self.download.and_then(|id| self.host.transfer_progress(id));
        progress.map_or(0, |progress| progress.done_bytes as usize)
    }
}

/// The `gns` crate by itself, sending without copying, in batches, through `SendMessages`.
pub struct Plain {
    client: GnsSocket<IsClient>,
    server: GnsSocket<IsServer>,
    message_bytes: usize,
    buffer_bytes: usize,
}

impl Plain {
    /// GNS sorts a batch on the stack.
    const MAX_BATCH: usize = 1024;
    /// GNS numbers a connection's unacknowledged segments with 16 bits, and past that ends the process.
    const MAX_UNDELIVERED: usize = 32 * 1024;

    pub fn connect(message_bytes: usize, bytes_per_second: usize, buffer_bytes: usize) -> Self {
        let global = GnsGlobal::get().unwrap();
        let port = UdpSocket::bind(ANY_PORT)
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let server = GnsSocket::new(global)
            .listen(ANY_PORT.0.into(), port)
            .unwrap();
        let client = GnsSocket::new(global)
            .connect(ANY_PORT.0.into(), port)
            .unwrap();
        let configure = |connection| {
            for (key, value) in [
                (Key::k_ESteamNetworkingConfig_SendRateMin, bytes_per_second),
                (Key::k_ESteamNetworkingConfig_SendRateMax, bytes_per_second),
                (Key::k_ESteamNetworkingConfig_SendBufferSize, buffer_bytes),
                (Key::k_ESteamNetworkingConfig_RecvBufferSize, 32 << 20),
                (Key::k_ESteamNetworkingConfig_RecvBufferMessages, 1 << 17),
            ] {
                let value = GnsConfig::Int32(value as i32);
                global
                    .utils()
                    .set_connection_config_value(connection, key, value)
                    .unwrap();
            }
        };
        configure(client.connection());
        until(|| {
            global.poll_callbacks();
            for event in server.receive_events() {
                if event.info().state() == State::k_ESteamNetworkingConnectionState_Connecting {
                    configure(event.connection());
                    server.accept(event.connection()).unwrap();
                }
            }
            let mut states = client.receive_events().map(|event| event.info().state());
            states.any(|state| state == State::k_ESteamNetworkingConnectionState_Connected)
        });
        Self {
            client,
            server,
            message_bytes,
            buffer_bytes,
        }
    }
}

impl Pair for Plain {
    fn send(&mut self, data: &'static [u8]) -> usize {
        let (connection, utils) = (self.client.connection(), GnsGlobal::get().unwrap().utils());
        let mut count = data.len().div_ceil(self.message_bytes).min(Self::MAX_BATCH);
        if count > 1 {
            let (status, _) = self
                .client
                .get_connection_real_time_status(connection, 0)
                .unwrap();
            let room = self
                .buffer_bytes
                .saturating_sub(status.pending_bytes_reliable() as usize);
            let undelivered =
                status.pending_bytes_reliable() + status.bytes_sent_unacked_reliable();
            let allowed =
                Self::MAX_UNDELIVERED.saturating_sub(undelivered as usize / self.message_bytes);
            count = count.min(room / self.message_bytes).min(allowed);
        }
        if count == 0 {
            return 0;
        }
        let messages = data.chunks(self.message_bytes).take(count).enumerate();
        let outcomes = self.client.send_messages(messages.map(|(index, message)| {
            let mut flags = SendFlags::RELIABLE;
            flags.set(SendFlags::NO_NAGLE, index + 1 == count);
            utils.allocate_message(connection, flags, message)
        }));
        let sent = outcomes
            .iter()
            .filter(|it| matches!(it, SendOutcome::Sent(_)));
        data.len().min(sent.count() * self.message_bytes)
    }

    fn receive(&mut self, received: &mut Vec<u8>) {
        loop {
            let messages = self.server.receive_messages::<256>().unwrap();
            let is_last = messages.len() < 256;
            messages.for_each(|message| received.extend_from_slice(message.payload()));
            if is_last {
                return;
            }
        }
    }
}

/// renet over netcode, sending without copying.
pub struct Renet {
    client: (RenetClient, NetcodeClientTransport, Instant),
    server: (RenetServer, NetcodeServerTransport, Instant),
    message_bytes: usize,
}

impl Renet {
    const CLIENT_ID: u64 = 1;

    pub fn connect(message_bytes: usize, bytes_per_tick: usize, channel_bytes: usize) -> Self {
        let config = |max_memory_usage_bytes| {
            let resend_time = Duration::from_millis(20);
            let channels = vec![ChannelConfig {
                channel_id: 0,
                max_memory_usage_bytes,
                send_type: SendType::ReliableOrdered { resend_time },
            }];
            ConnectionConfig {
                available_bytes_per_tick: bytes_per_tick as u64,
                server_channels_config: channels.clone(),
                client_channels_config: channels,
            }
        };
        let current_time = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        let [listener, dialler] = [(); 2].map(|()| UdpSocket::bind(ANY_PORT).unwrap());
        let server_addr = listener.local_addr().unwrap();
        let server_config = ServerConfig {
            current_time,
            max_clients: 1,
            protocol_id: 0,
            public_addresses: vec![server_addr],
            authentication: ServerAuthentication::Unsecure,
        };
        // "Unsecure" means a well-known key for the token. The packets are encrypted all the same.
        let token = ClientAuthentication::Unsecure {
            protocol_id: 0,
            client_id: Self::CLIENT_ID,
            server_addr,
            user_data: None,
        };
        let server = NetcodeServerTransport::new(server_config, listener).unwrap();
        let client = NetcodeClientTransport::new(current_time, token, dialler).unwrap();
        let mut pair = Self {
            client: (
                RenetClient::new(config(channel_bytes)),
                client,
                Instant::now(),
            ),
            // A receiver whose channel overflows disconnects.
            server: (RenetServer::new(config(1 << 30)), server, Instant::now()),
            message_bytes,
        };
        until(|| {
            pair.poll_sender();
            pair.receive(&mut Vec::new());
            pair.client.0.is_connected()
        });
        pair
    }
}

fn lap(last: &mut Instant) -> Duration {
    let now = Instant::now();
    now - std::mem::replace(last, now)
}

impl Pair for Renet {
    fn send(&mut self, data: &'static [u8]) -> usize {
        let (client, transport, _) = &mut self.client;
        let count = client.channel_available_memory(0) / self.message_bytes;
        for message in data.chunks(self.message_bytes).take(count) {
            client.send_message(0, message);
        }
        transport.send_packets(client).unwrap();
        data.len().min(count * self.message_bytes)
    }

    fn receive(&mut self, received: &mut Vec<u8>) {
        let (server, transport, last) = &mut self.server;
        let elapsed = lap(last);
        server.update(elapsed);
        transport.update(elapsed, server).unwrap();
        while let Some(message) = server.receive_message(Self::CLIENT_ID, 0) {
            received.extend_from_slice(&message);
        }
    }

    fn poll_sender(&mut self) {
        self.server.1.send_packets(&mut self.server.0);
        let (client, transport, last) = &mut self.client;
        let elapsed = lap(last);
        client.update(elapsed);
        transport.update(elapsed, client).unwrap();
    }
}
