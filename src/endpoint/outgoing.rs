//! Everything that waits to go to one peer, and the order in which it goes.

use std::time::Duration;

use super::lanes::{
    BULK_LANE, CreditStream, DATAGRAM_BYTES, DATAGRAM_LANE, Lane, NOTICE_LANE, UNRELIABLE_LANE,
};
use super::notice::LinkNotice;
use super::pipe::{Class, Outlet, Pipe};
use super::stream::{OutboundMessage, SendQueue};
use super::transfer::{MIN_RECORD_ROOM, TransferSender};
use super::unreliable::{UnreliableFlow, UnreliableSender};
use super::window::{CHUNK_COST, SendWindow};
use crate::transport::Delivery;

/// The most bytes in one reliable transport message.
const CHUNK_BYTES: usize = 32 * 1024;

#[derive(Debug)]
pub(super) struct Outbound {
    pub(super) pipe: Pipe,
    /// A client's next message of the handshake.
    hello: Option<Vec<u8>>,
    notices: Vec<u8>,
    windows: [SendWindow; CreditStream::ALL.len()],
    queues: [SendQueue; CreditStream::FRAMED.len()],
    unreliable: [UnreliableSender; UnreliableFlow::ALL.len()],
    pub(super) game_transfers: TransferSender,
    pub(super) control_transfers: TransferSender,
    /// The rate that control transfers keep to, in bytes a second, and when the next record may go.
    control_pace: Option<(u32, Duration)>,
    unordered: CreditStream,
    /// Rotates among the queues that share a class, so that none starves.
    turn: usize,
}

impl Outbound {
    pub(super) fn new(pipe: Pipe) -> Self {
        Self {
            pipe,
            hello: None,
            notices: Vec::with_capacity(64),
            windows: CreditStream::ALL.map(|stream| SendWindow::new(stream.window_bytes())),
            queues: Default::default(),
            unreliable: UnreliableFlow::ALL.map(UnreliableSender::new),
            game_transfers: TransferSender::new(false),
            control_transfers: TransferSender::new(true),
            control_pace: None,
            unordered: CreditStream::UnorderedA,
            turn: 0,
        }
    }

    pub(super) fn pace_control_transfers(&mut self, bytes_per_second: Option<u32>) {
        let next = self.control_pace.map_or(Duration::ZERO, |(_, next)| next);
        self.control_pace = bytes_per_second.map(|rate| (rate, next));
    }

    pub(super) fn say_hello(&mut self, message: Vec<u8>) {
        self.hello = Some(message);
    }

    pub(super) fn notify(&mut self, notice: &LinkNotice) {
        notice.encode(&mut self.notices);
    }

    pub(super) fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub(super) fn raise_credit(&mut self, stream: CreditStream, limit: u64) {
        self.windows[stream as usize].raise(limit);
    }

    pub(super) fn queued_bytes(&self, lane: Lane) -> usize {
        let queued = |stream: CreditStream| self.queues[stream as usize].len();
        let unsent = |flow: UnreliableFlow| self.unreliable[flow as usize].len();
        match lane {
            Lane::Reliable => queued(CreditStream::Ordered),
            Lane::ReliableUnordered => {
                queued(CreditStream::UnorderedA) + queued(CreditStream::UnorderedB)
            }
            Lane::Unreliable => unsent(UnreliableFlow::Plain),
            Lane::Newest => unsent(UnreliableFlow::Newest) + unsent(UnreliableFlow::Keyed),
        }
    }

    /// Whether the lane had room.
    #[inline]
    pub(super) fn push(
        &mut self,
        lane: Lane,
        payload: &mut OutboundMessage<'_>,
        limit: usize,
    ) -> bool {
        if !fits(self.queued_bytes(lane), payload, limit) {
            return false;
        }
        match lane {
            Lane::Reliable => self.queues[CreditStream::Ordered as usize].push(payload),
            Lane::ReliableUnordered => self.queues[self.unordered as usize].push(payload),
            Lane::Unreliable => self.unreliable[UnreliableFlow::Plain as usize].push(payload),
            Lane::Newest if payload.has_key() => {
                self.unreliable[UnreliableFlow::Keyed as usize].push(payload)
            }
            Lane::Newest => self.unreliable[UnreliableFlow::Newest as usize].push(payload),
        }
        true
    }

    /// Whether the control queue had room.
    pub(super) fn push_control(&mut self, payload: &mut OutboundMessage<'_>, limit: usize) -> bool {
        let queue = &mut self.queues[CreditStream::Control as usize];
        let fits = fits(queue.len(), payload, limit);
        if fits {
            queue.push(payload);
        }
        fits
    }

    pub(super) fn is_empty(&self) -> bool {
        self.notices.is_empty()
            && self.queues.iter().all(|queue| queue.len() == 0)
            && self.unreliable.iter().all(|sender| sender.len() == 0)
            && !self.game_transfers.has_records()
            && !self.control_transfers.has_records()
    }

    pub(super) fn drop_stale(&mut self, now: Duration) {
        self.unreliable
            .iter_mut()
            .for_each(|sender| sender.drop_stale(now));
    }

    /// Hands the transport what it should have now, most urgent first.
    pub(super) fn pump(&mut self, outlet: &mut Outlet<'_>, scratch: &mut Vec<u8>) {
        self.hello.take_if(|hello| {
            self.pipe
                .send(outlet, DATAGRAM_LANE, Delivery::Reliable, hello)
        });
        if !self.is_empty() {
            if self.has_notices()
                && self
                    .pipe
                    .send(outlet, NOTICE_LANE, Delivery::Reliable, &self.notices)
            {
                self.notices.clear();
            }
            while self.send_chunk(outlet, CreditStream::Control) {}
            let has_unordered = self.queues[self.unordered as usize].len() > 0;
            self.turn = self.turn.wrapping_add(1);
            self.take_turns(UnreliableFlow::ALL, |this, flow| {
                this.send_unreliable(outlet, scratch, flow)
            });
            let reliable = [
                CreditStream::Ordered,
                CreditStream::UnorderedA,
                CreditStream::UnorderedB,
            ];
            self.take_turns(reliable, |this, stream| this.send_chunk(outlet, stream));
            let bulk = [CreditStream::ControlBulk, CreditStream::GameBulk];
            self.take_turns(bulk, |this, stream| {
                this.send_record(outlet, scratch, stream)
            });
            if has_unordered {
                self.unordered = match self.unordered {
                    CreditStream::UnorderedA => CreditStream::UnorderedB,
                    _ => CreditStream::UnorderedA,
                };
            }
        }
        self.pipe.end_flush();
    }

    /// Lets each of `queues` send one transport message in turn, until none can.
    fn take_turns<T: Copy, const N: usize>(
        &mut self,
        mut queues: [T; N],
        mut send: impl FnMut(&mut Self, T) -> bool,
    ) {
        queues.rotate_left(self.turn % N);
        while queues
            .iter()
            .fold(false, |any, &queue| send(self, queue) | any)
        {}
    }

    /// The most bytes that the next chunk of `stream` may have.
    fn chunk_room(
        &mut self,
        outlet: &mut Outlet<'_>,
        stream: CreditStream,
        wanted: usize,
    ) -> usize {
        let class = match stream {
            CreditStream::Control => Class::Control,
            CreditStream::GameBulk | CreditStream::ControlBulk => Class::Bulk,
            _ => Class::Reliable,
        };
        let wanted = wanted
            .min(CHUNK_BYTES)
            .min(self.windows[stream as usize].room());
        match self.pipe.room(outlet, class, wanted) {
            // Slivers would each pay for a header.
            room if room < wanted.min(DATAGRAM_BYTES) => 0,
            room => room.min(wanted),
        }
    }

    fn send_chunk(&mut self, outlet: &mut Outlet<'_>, stream: CreditStream) -> bool {
        let queued = self.queues[stream as usize].len();
        if queued == 0 {
            return false;
        }
        let room = self.chunk_room(outlet, stream, queued);
        let chunk = self.queues[stream as usize].peek(room);
        let len = chunk.len();
        if len == 0
            || !self
                .pipe
                .send(outlet, stream.transport_lane(), Delivery::Reliable, chunk)
        {
            return false;
        }
        self.queues[stream as usize].advance(len);
        self.windows[stream as usize].spend(len);
        true
    }

    fn send_unreliable(
        &mut self,
        outlet: &mut Outlet<'_>,
        scratch: &mut Vec<u8>,
        flow: UnreliableFlow,
    ) -> bool {
        let sender = &mut self.unreliable[flow as usize];
        if sender.len() == 0 || self.pipe.room(outlet, Class::Unreliable, 1) == 0 {
            return false;
        }
        scratch.clear();
        sender.write_next(scratch);
        let sent = self
            .pipe
            .send(outlet, UNRELIABLE_LANE, Delivery::Unreliable, scratch);
        if sent {
            sender.advance();
        }
        sent
    }

    fn transfers(&mut self, stream: CreditStream) -> &mut TransferSender {
        match stream {
            CreditStream::ControlBulk => &mut self.control_transfers,
            _ => &mut self.game_transfers,
        }
    }

    fn send_record(
        &mut self,
        outlet: &mut Outlet<'_>,
        scratch: &mut Vec<u8>,
        stream: CreditStream,
    ) -> bool {
        if !self.transfers(stream).has_records() {
            return false;
        }
        // A transfer that waits for its turn gets no credit, and must still be able to abort.
        let kept = if self.transfers(stream).owes_abort() {
            0
        } else {
            MIN_RECORD_ROOM + CHUNK_COST
        };
        let mut credit = self.windows[stream as usize].room().saturating_sub(kept);
        let pace = (self.control_pace).filter(|_| stream == CreditStream::ControlBulk);
        match pace {
            Some((_, next)) if outlet.now < next => return false,
            Some((rate, _)) => credit = credit.min((rate as usize / 50).max(DATAGRAM_BYTES / 2)),
            None => {}
        }
        let room = self.chunk_room(outlet, stream, credit);
        if room < MIN_RECORD_ROOM {
            return false;
        }
        scratch.clear();
        self.transfers(stream).write_next(room, scratch);
        let sent = self
            .pipe
            .send(outlet, BULK_LANE, Delivery::Reliable, scratch);
        if sent {
            self.transfers(stream).advance(scratch.len());
            self.windows[stream as usize].spend(scratch.len());
            if let Some((rate, next)) = pace {
                let start = next.max(outlet.now.saturating_sub(outlet.poll_interval));
                let time = Duration::from_secs(scratch.len() as u64) / rate;
                self.control_pace = Some((rate, start + time));
            }
        }
        sent
    }
}

fn fits(queued: usize, payload: &OutboundMessage<'_>, limit: usize) -> bool {
    queued == 0 || queued + payload.bytes.len() < limit
}
