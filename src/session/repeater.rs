//! Sends an election's message reliably, and for a moment in datagrams too, which no loss holds up.

use crate::endpoint::Endpoint;
use crate::ids::PeerId;
use crate::lockstep::{Nanos, SECOND};

const INTERVAL: Nanos = SECOND / 40;
const REPEATS: u32 = 8;

/// The newest message of one side of a line.
#[derive(Debug, Default)]
pub(super) struct Repeater {
    serial: u64,
    bytes: Vec<u8>,
    is_sent: bool,
    repeats_left: u32,
    next_at: Nanos,
}

impl Repeater {
    /// `encode` is given the message's serial number.
    pub(super) fn say(&mut self, encode: impl FnOnce(u64, &mut Vec<u8>)) {
        self.serial += 1;
        self.bytes.clear();
        encode(self.serial, &mut self.bytes);
        self.is_sent = false;
        self.repeats_left = REPEATS;
    }

    /// A peer has come who lacks the message.
    pub(super) fn say_again(&mut self) {
        self.is_sent = self.bytes.is_empty();
    }

    pub(super) fn send(
        &mut self,
        endpoint: &mut Endpoint,
        peers: impl Iterator<Item = PeerId>,
        now: Nanos,
    ) {
        let is_new = !std::mem::replace(&mut self.is_sent, true) && !self.bytes.is_empty();
        if !is_new && (self.repeats_left == 0 || now < self.next_at) {
            return;
        }
        self.repeats_left = self.repeats_left.saturating_sub(1);
        self.next_at = now + INTERVAL;
        for peer in peers {
            // A message that is too large for a datagram goes reliably alone, and a line that has ended says so.
            let _ = endpoint.send_control(peer, is_new, &self.bytes);
        }
        endpoint.flush();
    }
}
