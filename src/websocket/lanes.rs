//! Messages that wait to be sent. TCP can't reorder or take back what it holds, so they wait here.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use web_time::Instant;

use super::entry::{Entry, PIECE_HEADER_BYTES, Piece, size_limit};
use crate::transport::{Delivery, LaneConfig, MAX_LANES, TransportError};

/// For all lanes together.
const SEND_BUFFER_BYTES: usize = 1 << 20;
/// What a message counts besides its bytes, so that empty ones are bounded too.
const MESSAGE_COST: usize = 8;
/// An unreliable message that has not begun to leave by then is dropped.
pub(super) const STALE_AFTER: Duration = Duration::from_millis(200);

#[derive(Debug)]
struct Waiting {
    /// How much of it has yet to leave.
    len: usize,
    delivery: Delivery,
    stale_at: Option<Instant>,
}

#[derive(Debug)]
struct SendLane {
    config: LaneConfig,
    bytes: BytesMut,
    messages: VecDeque<Waiting>,
    /// Bytes sent over weight. Among lanes of one priority, the lowest goes next.
    served: u64,
}

impl SendLane {
    fn new(config: LaneConfig) -> Self {
        Self {
            config,
            bytes: BytesMut::new(),
            messages: VecDeque::new(),
            served: 0,
        }
    }
}

#[derive(Debug)]
pub(super) struct SendLanes {
    lanes: Vec<SendLane>,
    messages: usize,
    reliable_bytes: usize,
    unreliable_bytes: usize,
}

impl SendLanes {
    pub(super) fn new() -> Self {
        let (priority, weight) = (0, 1);
        Self {
            lanes: vec![SendLane::new(LaneConfig { priority, weight })],
            messages: 0,
            reliable_bytes: 0,
            unreliable_bytes: 0,
        }
    }

    pub(super) fn configure(&mut self, configs: &[LaneConfig]) -> Result<(), TransportError> {
        if !(self.lanes.len()..=MAX_LANES).contains(&configs.len())
            || configs.iter().any(|config| config.weight == 0)
        {
            return Err(TransportError::InvalidLanes);
        }
        for (index, &config) in configs.iter().enumerate() {
            match self.lanes.get_mut(index) {
                Some(lane) => lane.config = config,
                None => self.lanes.push(SendLane::new(config)),
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages == 0
    }

    pub(super) fn waiting_bytes(&self, delivery: Delivery) -> usize {
        match delivery {
            Delivery::Reliable => self.reliable_bytes,
            Delivery::Unreliable => self.unreliable_bytes,
        }
    }

    fn waiting_bytes_mut(&mut self, delivery: Delivery) -> &mut usize {
        match delivery {
            Delivery::Reliable => &mut self.reliable_bytes,
            Delivery::Unreliable => &mut self.unreliable_bytes,
        }
    }

    /// `now` is asked only for an unreliable message.
    pub(super) fn push(
        &mut self,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
        now: impl FnOnce() -> Instant,
    ) -> Result<(), TransportError> {
        let (len, limit, lanes) = (message.len(), size_limit(delivery), self.lanes.len());
        let index = usize::from(lane);
        if len > limit {
            return Err(TransportError::TooLarge { len, limit });
        }
        if index >= lanes {
            return Err(TransportError::NoSuchLane { lane, lanes });
        }
        let held = self.reliable_bytes + self.unreliable_bytes + self.messages * MESSAGE_COST;
        if held + len + MESSAGE_COST > SEND_BUFFER_BYTES {
            return Err(TransportError::BufferFull);
        }
        if self.lanes[index].messages.is_empty() {
            // An idle lane saves up no turns.
            let priority = self.lanes[index].config.priority;
            let rivals = self.busy().filter(|(_, it)| it.config.priority == priority);
            self.lanes[index].served = rivals.map(|(_, it)| it.served).min().unwrap_or(0);
        }
        let lane = &mut self.lanes[index];
        lane.bytes.extend_from_slice(message);
        lane.messages.push_back(Waiting {
            len,
            delivery,
            stale_at: (delivery == Delivery::Unreliable).then(|| now() + STALE_AFTER),
        });
        self.messages += 1;
        *self.waiting_bytes_mut(delivery) += len;
        Ok(())
    }

    fn busy(&self) -> impl Iterator<Item = (usize, &SendLane)> {
        let lanes = self.lanes.iter().enumerate();
        lanes.filter(|(_, lane)| !lane.messages.is_empty())
    }

    /// Drops the stale messages at the head of each lane.
    pub(super) fn drop_stale(&mut self, now: Instant) {
        let is_stale = |message: &mut Waiting| message.stale_at.is_some_and(|at| at <= now);
        for lane in &mut self.lanes {
            while let Some(message) = lane.messages.pop_front_if(is_stale) {
                lane.bytes.advance(message.len);
                self.messages -= 1;
                self.unreliable_bytes -= message.len;
            }
        }
    }

    /// Appends pieces until `record` has about `limit` bytes, and returns how many of them are reliable.
    ///
    /// With `urgent_only`, only the lanes of the first priority take part, if there is a second.
    /// Messages that are stale by `now` are dropped.
    pub(super) fn fill(
        &mut self,
        record: &mut Vec<u8>,
        limit: usize,
        urgent_only: bool,
        now: Instant,
    ) -> usize {
        let priorities = || self.lanes.iter().map(|lane| lane.config.priority);
        let urgent = priorities()
            .min()
            .filter(|&it| Some(it) < priorities().max());
        let mut reliable_bytes = 0;
        while record.len() + PIECE_HEADER_BYTES < limit {
            if self.unreliable_bytes > 0 {
                self.drop_stale(now);
            }
            let next = self
                .busy()
                .min_by_key(|(_, it)| (it.config.priority, it.served));
            let Some((index, _)) =
                next.filter(|(_, it)| !urgent_only || Some(it.config.priority) == urgent)
            else {
                break;
            };
            let room = limit - record.len() - PIECE_HEADER_BYTES;
            if let Some((Delivery::Reliable, len)) = self.take_piece(index, room, record) {
                reliable_bytes += len;
            }
        }
        reliable_bytes
    }

    fn take_piece(
        &mut self,
        index: usize,
        room: usize,
        record: &mut Vec<u8>,
    ) -> Option<(Delivery, usize)> {
        let lane = &mut self.lanes[index];
        let message = lane.messages.front_mut()?;
        let (len, delivery) = (message.len.min(room), message.delivery);
        message.len -= len;
        message.stale_at = None;
        let is_last = message.len == 0;
        Entry::Piece(Piece {
            lane: index as u8,
            delivery,
            is_last,
            bytes: &lane.bytes[..len],
        })
        .encode(record);
        lane.bytes.advance(len);
        lane.served += ((len as u64 + 1) << 16) / u64::from(lane.config.weight);
        if is_last {
            lane.messages.pop_front();
            self.messages -= 1;
        }
        *self.waiting_bytes_mut(delivery) -= len;
        Some((delivery, len))
    }
}
