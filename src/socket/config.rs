//! A socket's settings.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::ffi::{Setting, key};
use super::segments::PACKET_OVERHEAD_BYTES;
use super::send_buffer::SendLimits;
use crate::range::{ConfigError, in_range};
use crate::transport::{MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
/// The largest buffer that GNS accepts.
const MAX_BUFFER: usize = 256 * MIB;
/// What every IPv6 path must carry, 1,280 bytes, less the headers of IPv6 and UDP. GNS doesn't probe.
const DEFAULT_PACKET_BYTES: usize = 1232;
/// GNS puts an unreliable message together from 21 pieces at most, and the first may be of any size.
const MAX_UNRELIABLE_PACKETS: usize = 20;
/// GNS counts a message's header, and the rest of its last packet, against the receive buffer.
const RECEIVE_SLACK_BYTES: usize = 4 * KIB;
/// The rates that GNS accepts, in bytes a second.
const SEND_RATES: RangeInclusive<usize> = KIB..=100 * MIB;

/// A socket's settings, which hold for each of its connections.
///
/// The defaults suit an endpoint or a session. Values are checked when the socket is made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SocketConfig {
    pub(crate) connect_timeout: Duration,
    timeout: Option<Duration>,
    pub(super) linger_timeout: Duration,
    send_rate: u32,
    pub(super) send_limits: SendLimits,
    receive_buffer_bytes: usize,
    receive_buffer_messages: usize,
    pub(super) packet_bytes: usize,
    measures_jitter: bool,
    pub(crate) takes_library_log: bool,
}

impl Default for SocketConfig {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(10),
            timeout: Some(Duration::from_secs(10)),
            linger_timeout: Duration::from_secs(10),
            send_rate: 256 * 1024,
            send_limits: SendLimits {
                bytes: 512 * KIB,
                tiny_messages: 3072,
            },
            receive_buffer_bytes: 32 * MIB,
            receive_buffer_messages: 131_072,
            packet_bytes: DEFAULT_PACKET_BYTES,
            measures_jitter: true,
            takes_library_log: true,
        }
    }
}

impl SocketConfig {
    /// How long a name lookup, and then each address, may take. Default 10 s.
    ///
    /// A server has as long to accept an incoming connection.
    pub fn with_connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// How long a reply may be overdue before the connection ends: at least 1 ms, or `None` for ever.
    /// Default 10 s.
    ///
    /// On an idle connection it takes up to 10 s more until a reply is due. An endpoint switches this
    /// timer off and keeps an exact one.
    pub fn with_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// How long a connection that was closed with linger may deliver nothing before the rest is given
    /// up. Default 10 s.
    pub fn with_linger_timeout(mut self, timeout: Duration) -> Self {
        self.linger_timeout = timeout;
        self
    }

    /// The rate at which a new connection sends: 1 KiB/s to 100 MiB/s, default 256 KiB/s.
    ///
    /// GNS has no congestion control, so a rate above the path's loses most packets. An endpoint
    /// steers the rate itself. On Steam it is at most 1,000,000.
    pub fn with_send_rate(mut self, bytes_per_second: u32) -> Self {
        self.send_rate = bytes_per_second;
        self
    }

    pub(super) fn with_send_rate_at_most(mut self, bytes_per_second: u32) -> Self {
        self.send_rate = self.send_rate.min(bytes_per_second);
        self
    }

    /// How much may wait to be sent, on all lanes together: 4 KiB to 64 MiB, default 512 KiB.
    ///
    /// Past it a send is refused. An empty buffer takes a message of any legal size. Whatever this
    /// is, reliable sends are also refused while the undelivered messages, plus the packets that they
    /// fill, number about 30,000.
    pub fn with_send_buffer_bytes(mut self, bytes: usize) -> Self {
        self.send_limits.bytes = bytes;
        self
    }

    /// About how many reliable messages under 512 bytes, sent in a row, may be undelivered: at least
    /// 256, default 3,072. Past it a send is refused.
    ///
    /// More allows more of them a second, but lets a lost packet or a busy computer stall GNS for
    /// seconds. It is better to put many into one message, as an endpoint does.
    pub fn with_tiny_messages_in_flight(mut self, messages: usize) -> Self {
        self.send_limits.tiny_messages = messages;
        self
    }

    /// How much may wait to be read: 512 KiB to 256 MiB, default 32 MiB.
    ///
    /// Memory is taken only as messages wait. Past the limit, unreliable messages are lost and the
    /// peer has to send reliable ones again.
    pub fn with_receive_buffer_bytes(mut self, bytes: usize) -> Self {
        self.receive_buffer_bytes = bytes;
        self
    }

    /// How many messages may wait to be read: at least 1,000, default 131,072.
    ///
    /// Keep it well above the largest burst: after an overflow on a lossy path, GNS can hold back
    /// reliable messages until another is sent.
    pub fn with_receive_buffer_messages(mut self, messages: usize) -> Self {
        self.receive_buffer_messages = messages;
        self
    }

    /// The largest UDP payload: 576 to 1,300 bytes, default 1,232, which passes VPNs and other tunnels
    /// with an MTU of 1,280.
    ///
    /// An unreliable message must fit 20 packets, so below 953 bytes the largest ones are refused
    /// with [`TooLarge`](crate::transport::TransportError::TooLarge). An endpoint's always fit.
    pub fn with_packet_bytes(mut self, bytes: usize) -> Self {
        self.packet_bytes = bytes;
        self
    }

    /// Whether packets carry the 2 bytes of timing from which the peer works out jitter. Default on.
    pub fn with_jitter_measurement(mut self, on: bool) -> Self {
        self.measures_jitter = on;
        self
    }

    /// Whether to send the networking library's log to `tracing`. Default on.
    ///
    /// A process has one handler for that log. Switch this off on every socket to keep the game's own.
    pub fn with_library_log(mut self, on: bool) -> Self {
        self.takes_library_log = on;
        self
    }

    pub(super) fn max_unreliable_bytes(&self) -> usize {
        MAX_UNRELIABLE_BYTES
            .min(MAX_UNRELIABLE_PACKETS * (self.packet_bytes - PACKET_OVERHEAD_BYTES))
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let connect_ms = timeout_ms(Some(self.connect_timeout)) as usize;
        let (rate, send) = (self.send_rate as usize, self.send_limits);
        let (bytes, messages) = (self.receive_buffer_bytes, self.receive_buffer_messages);
        let reply_ms = timeout_ms(self.timeout) as usize;
        let settings = [
            (
                "the time-out in milliseconds",
                reply_ms,
                1..=i32::MAX as usize,
            ),
            (
                "the connect time-out in milliseconds",
                connect_ms,
                1..=i32::MAX as usize,
            ),
            ("the send rate in bytes a second", rate, SEND_RATES),
            (
                "the send buffer's size in bytes",
                send.bytes,
                4 * KIB..=MAX_BUFFER / 4,
            ),
            (
                "the number of tiny messages in flight",
                send.tiny_messages,
                256..=MAX_BUFFER,
            ),
            (
                "the receive buffer's size in bytes",
                bytes,
                MAX_RELIABLE_BYTES..=MAX_BUFFER,
            ),
            (
                "the receive buffer's size in messages",
                messages,
                1000..=MAX_BUFFER,
            ),
            ("a packet's size in bytes", self.packet_bytes, 576..=1300),
        ];
        settings.into_iter().try_for_each(|(name, value, range)| {
            in_range(
                name,
                value as u64,
                *range.start() as u64,
                *range.end() as u64,
            )
        })
    }

    /// The settings as GNS takes them. [`check`](Self::check) has made sure that they fit.
    pub(super) fn settings(&self) -> Vec<Setting> {
        let receive_bytes = MAX_BUFFER.min(self.receive_buffer_bytes + RECEIVE_SLACK_BYTES);
        let mut settings = vec![
            Setting::int(key::TIMEOUT_INITIAL, timeout_ms(Some(self.connect_timeout))),
            timeout_setting(self.timeout),
            // We keep the send limit ourselves. If GNS did, it could refuse part of a batch whose
            // messages we had already accepted.
            Setting::int(key::SEND_BUFFER_SIZE, MAX_BUFFER as i32),
            Setting::int(key::RECV_BUFFER_SIZE, receive_bytes as i32),
            Setting::int(
                key::RECV_BUFFER_MESSAGES,
                self.receive_buffer_messages as i32,
            ),
            Setting::int(key::MTU_PACKET_SIZE, self.packet_bytes as i32),
            Setting::int(key::SEND_PACKET_TIMING, self.measures_jitter.into()),
        ];
        settings.extend(rate_settings(self.send_rate));
        settings
    }
}

pub(super) fn timeout_setting(timeout: Option<Duration>) -> Setting {
    Setting::int(key::TIMEOUT_CONNECTED, timeout_ms(timeout))
}

/// GNS sends at a rate between two bounds and never probes, so both are set to the rate.
pub(super) fn rate_settings(bytes_per_second: u32) -> [Setting; 2] {
    let rate = (bytes_per_second as usize).clamp(*SEND_RATES.start(), *SEND_RATES.end());
    [key::SEND_RATE_MIN, key::SEND_RATE_MAX].map(|key| Setting::int(key, rate as i32))
}

/// GNS has no "never"; its longest time-out is 24 days.
fn timeout_ms(timeout: Option<Duration>) -> i32 {
    let ms = timeout.and_then(|timeout| timeout.as_millis().try_into().ok());
    ms.unwrap_or(i32::MAX)
}
