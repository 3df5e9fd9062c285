//! The sending half of a connection: the send buffer, the send rate and resending.

use std::collections::VecDeque;

use super::bodies::Bodies;
use super::lanes::Lanes;
use super::packet::{Ack, Data, HEADER_BYTES, IP_AND_UDP_BYTES, PAYLOAD_BYTES, PacketPiece};
use super::pool::Pool;
use super::time::{MILLISECOND, NEVER, SimNanos, time_to_send};
use super::window::Window;
use crate::transport::{
    ConnectionStatus, Delivery, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES, TransportError,
};

/// Shared by all lanes. As in GNS, bytes that wait for an acknowledgement do not count.
const SEND_BUFFER_BYTES: usize = 512 * 1024;
const DEFAULT_BYTES_PER_SECOND: u32 = 256 * 1024;
const MIN_BYTES_PER_SECOND: u32 = 1024;
/// How long less than a packet waits for more, unless it is flushed.
const NAGLE_DELAY: SimNanos = 5 * MILLISECOND;

struct Unacked {
    piece: PacketPiece,
    packet: u64,
    sent_at: SimNanos,
}

/// The truth about a reliable piece. The sender acts only on the part that an [`Ack`] has covered.
struct Fate {
    arrived_at: SimNanos,
    is_acked: bool,
}

pub(super) struct Sender {
    pub(super) lanes: Lanes,
    pub(super) bodies: Bodies,
    unacked: VecDeque<Unacked>,
    lost: VecDeque<PacketPiece>,
    fates: Window<Fate>,
    packets_sent: u64,
    newest_ack_at: SimNanos,
    bytes_per_second: u32,
    /// When the send rate next allows a packet.
    free_at: SimNanos,
    held_until: SimNanos,
    pending_reliable_bytes: usize,
    pending_unreliable_bytes: usize,
    unacked_bytes: usize,
}

impl Sender {
    pub(super) fn new() -> Self {
        Self {
            lanes: Lanes::default(),
            bodies: Bodies::default(),
            unacked: VecDeque::new(),
            lost: VecDeque::new(),
            fates: Window::default(),
            packets_sent: 0,
            newest_ack_at: 0,
            bytes_per_second: DEFAULT_BYTES_PER_SECOND,
            free_at: 0,
            held_until: 0,
            pending_reliable_bytes: 0,
            pending_unreliable_bytes: 0,
            unacked_bytes: 0,
        }
    }

    pub(super) fn queue(
        &mut self,
        now: SimNanos,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
        pool: &mut Pool,
    ) -> Result<(), TransportError> {
        let (len, lanes) = (message.len(), self.lanes.count());
        let limit = match delivery {
            Delivery::Reliable => MAX_RELIABLE_BYTES,
            Delivery::Unreliable => MAX_UNRELIABLE_BYTES,
        };
        if len > limit {
            return Err(TransportError::TooLarge { len, limit });
        }
        if usize::from(lane) >= lanes {
            return Err(TransportError::NoSuchLane { lane, lanes });
        }
        if self.pending_bytes() + len > SEND_BUFFER_BYTES {
            return Err(TransportError::BufferFull);
        }
        if self.pending_bytes() == 0 {
            self.held_until = now + NAGLE_DELAY;
        }
        let whole = self.bodies.store(lane, delivery, pool.copy(message));
        *self.pending(delivery) += whole.bytes;
        self.lanes.push(whole);
        Ok(())
    }

    fn pending(&mut self, delivery: Delivery) -> &mut usize {
        match delivery {
            Delivery::Reliable => &mut self.pending_reliable_bytes,
            Delivery::Unreliable => &mut self.pending_unreliable_bytes,
        }
    }

    fn pending_bytes(&self) -> usize {
        self.pending_reliable_bytes + self.pending_unreliable_bytes
    }

    pub(super) fn is_drained(&self) -> bool {
        self.pending_bytes() + self.unacked_bytes == 0
    }

    pub(super) fn flush(&mut self) {
        self.held_until = 0;
    }

    pub(super) fn set_rate(&mut self, now: SimNanos, bytes_per_second: u32) {
        let rate = bytes_per_second.max(MIN_BYTES_PER_SECOND);
        if let Some(wait) = self.free_at.checked_sub(now) {
            self.free_at =
                now + wait * SimNanos::from(self.bytes_per_second) / SimNanos::from(rate);
        }
        self.bytes_per_second = rate;
    }

    /// When the next packet goes, given that one is wanted at `wanted_at` even without messages.
    pub(super) fn send_at(&self, wanted_at: SimNanos) -> SimNanos {
        let ready_at = match self.pending_bytes() {
            0 => NEVER,
            1..PAYLOAD_BYTES if self.lost.is_empty() => self.held_until,
            _ => 0,
        };
        ready_at.min(wanted_at).max(self.free_at)
    }

    /// Makes the next packet, in the empty `pieces`: lost pieces first, whatever their lane.
    pub(super) fn pack(&mut self, now: SimNanos, ack: Ack, pieces: Vec<PacketPiece>) -> Data {
        self.packets_sent += 1;
        let mut data = Data {
            number: self.packets_sent,
            sent_at: now,
            wire_bytes: HEADER_BYTES,
            wants_ack: false,
            ack,
            pieces,
        };
        while let Some(piece) = self.next_piece(data.wire_bytes - HEADER_BYTES) {
            if piece.delivery == Delivery::Reliable {
                data.wants_ack = true;
                self.unacked_bytes += piece.bytes;
                self.unacked.push_back(Unacked {
                    piece,
                    packet: data.number,
                    sent_at: now,
                });
            }
            data.wire_bytes += piece.wire_bytes(data.pieces.is_empty());
            data.pieces.push(piece);
        }
        // An idle connection saves up one packet's worth of its rate, no more.
        let saved = time_to_send(PAYLOAD_BYTES, self.bytes_per_second);
        self.free_at = self.free_at.max(now.saturating_sub(saved))
            + time_to_send(data.wire_bytes - IP_AND_UDP_BYTES, self.bytes_per_second);
        data
    }

    fn next_piece(&mut self, used_bytes: usize) -> Option<PacketPiece> {
        let room = PAYLOAD_BYTES.saturating_sub(used_bytes + PacketPiece::MAX_FRAMING_BYTES);
        if room == 0 || self.pending_bytes() == 0 {
            return None;
        }
        while !self.lost.is_empty() {
            let piece = self.lost.pop_front_if(|piece| piece.bytes <= room)?;
            self.pending_reliable_bytes -= piece.bytes;
            if !self.settle(piece) {
                return Some(piece);
            }
        }
        let mut piece = self.lanes.cut(room)?;
        *self.pending(piece.delivery) -= piece.bytes;
        if piece.delivery == Delivery::Reliable {
            piece.number = self.fates.push(Fate {
                arrived_at: NEVER,
                is_acked: false,
            });
        }
        Some(piece)
    }

    /// Records that a piece reached the other side. False if it had before.
    pub(super) fn mark_arrived(&mut self, now: SimNanos, piece: PacketPiece) -> bool {
        if piece.delivery == Delivery::Unreliable {
            return true;
        }
        let fate = self.fates.get_mut(piece.number);
        let first = fate.filter(|fate| fate.arrived_at == NEVER);
        first.map(|fate| fate.arrived_at = now).is_some()
    }

    /// Forgets a piece if an acknowledgement has covered its arrival.
    fn settle(&mut self, piece: PacketPiece) -> bool {
        if let Some(fate) = self.fates.get_mut(piece.number) {
            if fate.arrived_at > self.newest_ack_at {
                return false;
            }
            fate.is_acked = true;
        }
        while self.fates.pop_if(|fate| fate.is_acked).is_some() {}
        true
    }

    pub(super) fn take_ack(&mut self, ack: &Ack) {
        self.newest_ack_at = self.newest_ack_at.max(ack.written_at);
        self.judge(|sent| sent.packet <= ack.through);
    }

    /// When the oldest unacknowledged piece has waited for `patience`.
    pub(super) fn overdue_at(&self, patience: SimNanos) -> SimNanos {
        self.unacked
            .front()
            .map_or(NEVER, |sent| sent.sent_at + patience)
    }

    pub(super) fn expire(&mut self, now: SimNanos, patience: SimNanos) {
        self.judge(|sent| sent.sent_at + patience <= now);
    }

    /// Declares each of the oldest unacknowledged pieces delivered or lost, while `is_due`.
    fn judge(&mut self, is_due: impl Fn(&Unacked) -> bool) {
        while let Some(Unacked { piece, .. }) = self.unacked.pop_front_if(|sent| is_due(sent)) {
            self.unacked_bytes -= piece.bytes;
            if !self.settle(piece) {
                self.pending_reliable_bytes += piece.bytes;
                self.lost.push_back(piece);
            }
        }
    }

    pub(super) fn describe(&self, status: &mut ConnectionStatus) {
        status.send_rate = self.bytes_per_second;
        status.pending_reliable_bytes = self.pending_reliable_bytes;
        status.pending_unreliable_bytes = self.pending_unreliable_bytes;
        status.unacked_reliable_bytes = self.unacked_bytes;
    }
}
