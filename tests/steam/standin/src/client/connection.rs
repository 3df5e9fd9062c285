//! One connection, with GNS's limits: message sizes, lanes, a shared send buffer and a send rate.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::protocol::Frame;
use crate::types::*;
use crate::uplink::{StatusFunction, Uplink, timestamp};

const MAX_MESSAGE_BYTES: usize = 512 * 1024;
const MAX_UNRELIABLE_BYTES: usize = 16_500;
const PACKET_BYTES: usize = 1200;
/// Valve gives no figure for its relay's limit. One user saw heavy loss above about this, in bytes a second.
const RELAY_RATE: f64 = 1024.0 * 1024.0;
const RELAY_BURST_BYTES: f64 = 64.0 * 1024.0;
const END_TIMEOUT: i32 = 5003;
const END_STEAM_CONNECTIVITY: i32 = 5005;

const SEND_BUFFER_SIZE: i32 = 9;
const SEND_RATE_MIN: i32 = 10;
const TIMEOUT_INITIAL: i32 = 24;
const TIMEOUT_CONNECTED: i32 = 25;
const USER_DATA: i32 = 40;
const RECV_BUFFER_SIZE: i32 = 47;
const RECV_BUFFER_MESSAGES: i32 = 48;
const STATUS_FUNCTION: i32 = 201;

/// The settings that are known here: key, `ESteamNetworkingConfigDataType` and default.
const SETTINGS: [(i32, i32, i64); 11] = [
    (SEND_BUFFER_SIZE, 1, 512 * 1024),
    (SEND_RATE_MIN, 1, 256 * 1024),
    (11, 1, 256 * 1024), // SendRateMax
    (TIMEOUT_INITIAL, 1, 10_000),
    (TIMEOUT_CONNECTED, 1, 10_000),
    (32, 1, 1300), // MTU_PacketSize
    (USER_DATA, 2, -1),
    (RECV_BUFFER_SIZE, 1, 1024 * 1024),
    (RECV_BUFFER_MESSAGES, 1, 1000),
    (59, 1, -1), // SendTimeSincePreviousPacket
    (STATUS_FUNCTION, 5, 0),
];

#[derive(Clone)]
pub struct Settings(BTreeMap<i32, i64>);

impl Settings {
    /// `None` if an option is unknown or of the wrong type.
    pub fn new(options: &[ConfigValue]) -> Option<Self> {
        let mut settings = Self(
            SETTINGS
                .iter()
                .map(|&(key, _, value)| (key, value))
                .collect(),
        );
        options
            .iter()
            .all(|option| settings.set(option))
            .then_some(settings)
    }

    pub fn set(&mut self, option: &ConfigValue) -> bool {
        let is_known = SETTINGS
            .iter()
            .any(|&(key, kind, _)| (key, kind) == (option.key, option.kind));
        if is_known {
            // SAFETY: `kind` says which field is set.
            let value = unsafe {
                if option.kind == 1 {
                    option.value.int32.into()
                } else {
                    option.value.int64
                }
            };
            self.0.insert(option.key, value);
        }
        is_known
    }

    fn get(&self, key: i32) -> i64 {
        self.0[&key]
    }
}

#[derive(Default)]
pub struct Lane {
    pub priority: i32,
    pub weight: u16,
    pub queued: Queued,
    messages: VecDeque<Box<Message>>,
    /// How much of the first message has gone.
    sent_bytes: usize,
    /// Bytes ever sent, over the weight.
    served: f64,
}

pub struct Connection {
    pub handle: u32,
    pub peer: u64,
    pub remote: u32,
    pub listener: u32,
    pub group: u32,
    pub settings: Settings,
    pub state: i32,
    pub lanes: Vec<Lane>,
    pub received: VecDeque<Box<Message>>,
    received_bytes: usize,
    /// Reliable messages that found the receive queue full. They count as not yet arrived.
    overflow: VecDeque<Box<Message>>,
    pub silent_since: Option<i64>,
    end: (i32, Vec<u8>),
    made_at: i64,
    thought_at: i64,
    allowance_bytes: f64,
    /// What the relay will still carry.
    relay_bytes: f64,
}

impl Connection {
    pub fn new(handle: u32, peer: u64, settings: Settings) -> Self {
        Self {
            handle,
            peer,
            remote: 0,
            listener: 0,
            group: 0,
            settings,
            state: NONE,
            lanes: vec![Lane {
                weight: 1,
                ..Lane::default()
            }],
            received: VecDeque::new(),
            received_bytes: 0,
            overflow: VecDeque::new(),
            silent_since: None,
            end: (0, Vec::new()),
            made_at: timestamp(),
            thought_at: timestamp(),
            allowance_bytes: 0.0,
            relay_bytes: RELAY_BURST_BYTES,
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, CONNECTING | FINDING_ROUTE | CONNECTED)
    }

    pub fn send_rate(&self) -> i32 {
        self.settings.get(SEND_RATE_MIN) as i32
    }

    pub fn info(&self) -> ConnectionInfo {
        const RELAYED: i32 = 16;
        let mut end_debug = [0; 128];
        let len = self.end.1.len().min(127);
        end_debug[..len].copy_from_slice(&self.end.1[..len]);
        ConnectionInfo {
            identity: Identity::new(self.peer),
            user_data: self.settings.get(USER_DATA),
            listener: self.listener,
            address_and_data_centres: [0; 28],
            state: self.state,
            end_reason: self.end.0,
            end_debug,
            description: [0; 128],
            flags: RELAYED,
            reserved: [0; 63],
        }
    }

    pub fn queued(&self) -> Queued {
        let sum = |part: fn(&Queued) -> i32| self.lanes.iter().map(|lane| part(&lane.queued)).sum();
        Queued {
            pending_unreliable: sum(|queued| queued.pending_unreliable),
            pending_reliable: sum(|queued| queued.pending_reliable),
            unacked_reliable: sum(|queued| queued.unacked_reliable),
        }
    }

    pub fn enter(&mut self, uplink: &mut Uplink, state: i32) {
        let old_state = mem::replace(&mut self.state, state);
        // SAFETY: the setting is null or a function of this type.
        let function = unsafe {
            mem::transmute::<i64, Option<StatusFunction>>(self.settings.get(STATUS_FUNCTION))
        };
        uplink.post_status(
            function,
            StatusChanged {
                handle: self.handle,
                info: self.info(),
                old_state,
            },
        );
    }

    /// Ends it, and discards what was not sent. What was received stays readable.
    pub fn end(&mut self, uplink: &mut Uplink, state: i32, code: i32, text: &[u8]) {
        if !self.is_active() {
            return;
        }
        if state != CLOSED_BY_PEER {
            let (from, to) = (self.handle.into(), self.remote.into());
            uplink.relay(
                self.peer,
                Frame::Close {
                    from,
                    to,
                    code: code as u64,
                    text: text.to_vec(),
                },
            );
        }
        self.end = (code, text.to_vec());
        self.lanes.fill_with(Lane::default);
        self.enter(uplink, state);
    }

    /// Returns an `EResult`.
    pub fn send(&mut self, mut message: Box<Message>) -> i32 {
        let (len, queued) = (message.len, self.queued());
        let pending = i64::from(queued.pending_reliable + queued.pending_unreliable);
        if !self.is_active() {
            return NO_CONNECTION;
        } else if len as usize > MAX_MESSAGE_BYTES || usize::from(message.lane) >= self.lanes.len()
        {
            return INVALID_PARAM;
        } else if pending + i64::from(len) > self.settings.get(SEND_BUFFER_SIZE) {
            return LIMIT_EXCEEDED;
        }
        if len as usize > MAX_UNRELIABLE_BYTES {
            message.flags |= SEND_RELIABLE;
        }
        let lane = &mut self.lanes[usize::from(message.lane)];
        if message.is_reliable() {
            lane.queued.pending_reliable += wire_bytes(&message) as i32;
        } else {
            lane.queued.pending_unreliable += len;
        }
        lane.messages.push_back(message);
        OK
    }

    pub fn arrive(&mut self, uplink: &mut Uplink, message: Box<Message>) {
        if message.is_reliable() {
            self.overflow.push_back(message);
            self.take_in_overflow(uplink);
        } else if self.has_room(&message) {
            self.take_in(message);
        }
    }

    pub fn pop_received(&mut self) -> Option<Box<Message>> {
        let message = self.received.pop_front()?;
        self.received_bytes -= message.buffer.len();
        Some(message)
    }

    pub fn think(&mut self, uplink: &mut Uplink) {
        let now = timestamp();
        let seconds = (now - mem::replace(&mut self.thought_at, now)) as f64 / 1e6;
        let (since, timeout) = match self.state {
            CONNECTED => (self.silent_since, TIMEOUT_CONNECTED),
            _ => (Some(self.made_at), TIMEOUT_INITIAL),
        };
        if since.is_some_and(|since| now - since >= self.settings.get(timeout) * 1000) {
            let code = if uplink.is_logged_on {
                END_TIMEOUT
            } else {
                END_STEAM_CONNECTIVITY
            };
            self.end(uplink, PROBLEM, code, b"Timed out");
        }
        if self.state == CONNECTED {
            self.take_in_overflow(uplink);
            self.allowance_bytes += seconds * f64::from(self.send_rate());
            self.relay_bytes += seconds * RELAY_RATE;
            while self.allowance_bytes > 0.0 && self.transmit(uplink) {}
            self.relay_bytes = self.relay_bytes.min(RELAY_BURST_BYTES);
            self.allowance_bytes = self.allowance_bytes.min(PACKET_BYTES as f64);
        }
    }

    /// Sends one packet's worth from the lane whose turn it is, and says whether there was one.
    fn transmit(&mut self, uplink: &mut Uplink) -> bool {
        let busy = self
            .lanes
            .iter_mut()
            .filter(|lane| !lane.messages.is_empty());
        let turn = |lane: &Lane| (lane.priority, lane.served as u64);
        let Some(lane) = busy.min_by_key(|lane| turn(lane)) else {
            return false;
        };
        let (total, is_reliable) = (
            wire_bytes(&lane.messages[0]),
            lane.messages[0].is_reliable(),
        );
        let bytes = (total - lane.sent_bytes).min(PACKET_BYTES);
        self.allowance_bytes -= bytes as f64;
        if self.relay_bytes < bytes as f64 {
            // The packet is lost. If it is reliable, it is sent again.
            uplink.was_rate_limited = true;
            if !is_reliable {
                lane.queued.pending_unreliable -= (total - mem::take(&mut lane.sent_bytes)) as i32;
                lane.messages.pop_front();
            }
            return true;
        }
        self.relay_bytes -= bytes as f64;
        lane.served += bytes as f64 / f64::from(lane.weight);
        lane.sent_bytes += bytes;
        if is_reliable {
            lane.queued.pending_reliable -= bytes as i32;
            lane.queued.unacked_reliable += bytes as i32;
        } else {
            lane.queued.pending_unreliable -= bytes as i32;
        }
        if lane.sent_bytes == total {
            lane.sent_bytes = 0;
            let message = lane.messages.pop_front().unwrap();
            let (to, lane, flags) = (
                self.remote.into(),
                message.lane.into(),
                message.flags as u64,
            );
            uplink.relay(
                self.peer,
                Frame::Message {
                    to,
                    lane,
                    flags,
                    payload: message.buffer,
                },
            );
        }
        true
    }

    fn has_room(&self, message: &Message) -> bool {
        (self.received.len() as i64) < self.settings.get(RECV_BUFFER_MESSAGES)
            && (self.received_bytes + message.buffer.len()) as i64
                <= self.settings.get(RECV_BUFFER_SIZE)
    }

    fn take_in_overflow(&mut self, uplink: &mut Uplink) {
        while self
            .overflow
            .front()
            .is_some_and(|message| self.has_room(message))
        {
            let message = self.overflow.pop_front().unwrap();
            let (to, lane, bytes) = (
                self.remote.into(),
                message.lane.into(),
                wire_bytes(&message) as u64,
            );
            uplink.relay(self.peer, Frame::Ack { to, lane, bytes });
            self.take_in(message);
        }
    }

    fn take_in(&mut self, mut message: Box<Message>) {
        message.handle = self.handle;
        message.peer = Identity::new(self.peer);
        message.connection_user_data = self.settings.get(USER_DATA);
        message.received = timestamp();
        self.received_bytes += message.buffer.len();
        self.received.push_back(message);
    }
}

/// As in GNS, a reliable message counts with its header.
fn wire_bytes(message: &Message) -> usize {
    message.buffer.len() + usize::from(message.is_reliable())
}
