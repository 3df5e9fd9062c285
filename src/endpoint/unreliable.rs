//! The unreliable lanes: small messages in batches, large ones in fragments.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::keyed::KeyFilter;
use super::lanes::{DATAGRAM_BYTES, MAX_MESSAGE_BYTES};
use super::message::MessageHeader;
use super::stream::{MAX_KEY_BYTES, MessageRun, OutboundMessage};
use crate::wire::{Malformed, Reader, Writer};

/// Small enough that GNS can put a fragment together even from the smallest packets.
const FRAGMENT_BYTES: usize = 8000;
/// A batch fits one packet, so that a lost packet takes no other's messages with it.
const BATCH_BYTES: usize = DATAGRAM_BYTES - 10;
const MAX_FRAMED_BYTES: usize = MAX_MESSAGE_BYTES + MessageHeader::MAX_BYTES + MAX_KEY_BYTES;
/// Half-arrived messages on one lane: how many, and their whole sizes together.
const MAX_PARTIALS: usize = 64;
const MAX_PARTIAL_BYTES: usize = 4 * MAX_FRAMED_BYTES;
/// A message that has waited this long to leave is dropped: its successors are worth more.
const STALE_AFTER: Duration = Duration::from_secs(1);
const LARGE_BYTES: usize = 16_000;
/// The same for one of over `LARGE_BYTES`, which may wait behind others like it.
const LARGE_STALE_AFTER: Duration = Duration::from_secs(10);

const NEWEST_BIT: u64 = 1;
const FRAGMENT_BIT: u64 = 2;
const KEYED_BIT: u64 = 4;
const SEQUENCE_SHIFT: u32 = 3;

/// Unreliable messages that are numbered together. The game sees the last two as one lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UnreliableFlow {
    Plain,
    Newest,
    Keyed,
}

impl UnreliableFlow {
    pub(super) const ALL: [Self; 3] = [Self::Plain, Self::Newest, Self::Keyed];

    /// Which one a transport message belongs to.
    pub(super) fn of(chunk: &[u8]) -> Self {
        match chunk.first().copied().map_or(0, u64::from) {
            head if head & KEYED_BIT != 0 => Self::Keyed,
            head if head & NEWEST_BIT != 0 => Self::Newest,
            _ => Self::Plain,
        }
    }

    fn bits(self) -> u64 {
        match self {
            Self::Plain => 0,
            Self::Newest => NEWEST_BIT,
            Self::Keyed => KEYED_BIT,
        }
    }
}

#[derive(Debug)]
struct QueuedBatch {
    framed: Bytes,
    sent: usize,
    /// Set by the first poll that finds it still here.
    waiting_since: Option<Duration>,
}

/// One unreliable lane's sending side.
#[derive(Debug)]
pub(super) struct UnreliableSender {
    flow: UnreliableFlow,
    next_sequence: u64,
    queue: VecDeque<QueuedBatch>,
    queue_bytes: usize,
    /// The batch that is filling. It follows the queue, and is reused.
    batch: Vec<u8>,
}

impl UnreliableSender {
    pub(super) fn new(flow: UnreliableFlow) -> Self {
        Self {
            flow,
            next_sequence: 0,
            queue: VecDeque::new(),
            queue_bytes: 0,
            batch: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.queue_bytes + self.batch.len()
    }

    pub(super) fn push(&mut self, payload: &mut OutboundMessage<'_>) {
        let len = payload.max_framed_len();
        if self.batch.len() + len > BATCH_BYTES && !self.batch.is_empty() {
            self.enqueue(Bytes::copy_from_slice(&self.batch));
            self.batch.clear();
        }
        if len > BATCH_BYTES {
            self.enqueue(payload.framed());
        } else {
            payload.write(&mut self.batch);
        }
    }

    fn enqueue(&mut self, framed: Bytes) {
        self.queue_bytes += framed.len();
        self.queue.push_back(QueuedBatch {
            framed,
            sent: 0,
            waiting_since: None,
        });
    }

    pub(super) fn drop_stale(&mut self, now: Duration) {
        let unstamped = self.queue.iter_mut().rev();
        for queued in unstamped.take_while(|queued| queued.waiting_since.is_none()) {
            queued.waiting_since = Some(now);
        }
        while let Some(stale) = self.queue.pop_front_if(|queued| {
            let is_large = queued.framed.len() > LARGE_BYTES;
            let limit = if is_large {
                LARGE_STALE_AFTER
            } else {
                STALE_AFTER
            };
            queued.sent == 0
                && queued
                    .waiting_since
                    .is_some_and(|since| now - since > limit)
        }) {
            self.queue_bytes -= stale.framed.len();
        }
    }

    /// Writes the next transport message, which stays next until [`advance`](Self::advance).
    pub(super) fn write_next(&self, out: &mut Vec<u8>) {
        let (framed, sent) = match self.queue.front() {
            Some(queued) => (&queued.framed[..], queued.sent),
            None => (&self.batch[..], 0),
        };
        let head = self.next_sequence << SEQUENCE_SHIFT | self.flow.bits();
        if framed.len() > FRAGMENT_BYTES {
            out.put_varint(head | FRAGMENT_BIT);
            out.put_varint(framed.len() as u64);
            out.put_varint((sent / FRAGMENT_BYTES) as u64);
        } else {
            // Only newest-wins needs to number its batches.
            out.put_varint(if self.flow == UnreliableFlow::Plain {
                0
            } else {
                head
            });
        }
        out.extend_from_slice(&framed[sent..framed.len().min(sent + FRAGMENT_BYTES)]);
    }

    pub(super) fn advance(&mut self) {
        if let Some(queued) = self.queue.front_mut() {
            let len = FRAGMENT_BYTES.min(queued.framed.len() - queued.sent);
            queued.sent += len;
            self.queue_bytes -= len;
            if queued.sent < queued.framed.len() {
                return;
            }
            self.queue.pop_front();
        } else {
            self.batch.clear();
        }
        self.next_sequence += 1;
    }
}

#[derive(Debug)]
struct Partial {
    sequence: u64,
    len: usize,
    fragments: Vec<Option<Box<[u8]>>>,
    touched_at: Duration,
}

/// One unreliable lane's receiving side.
#[derive(Debug, Default)]
pub(super) struct UnreliableReceiver {
    /// On the newest-wins lane, anything numbered below this is late.
    oldest_wanted: u64,
    keys: KeyFilter,
    partials: Vec<Partial>,
}

impl UnreliableReceiver {
    /// The messages that this transport message holds or completes.
    pub(super) fn receive<'a>(
        &mut self,
        chunk: &'a [u8],
        now: Duration,
    ) -> Result<Option<MessageRun<'a>>, Malformed> {
        let mut reader = Reader::new(chunk);
        let head = reader.varint()?;
        let sequence = head >> SEQUENCE_SHIFT;
        if sequence < self.oldest_wanted {
            return Ok(None);
        }
        let bytes = match head & FRAGMENT_BIT {
            0 if reader.rest().len() <= FRAGMENT_BYTES => Cow::Borrowed(reader.rest()),
            0 => return Err(Malformed::Invalid("length of an unreliable batch")),
            _ => match self.reassemble(sequence, reader, now)? {
                Some(whole) => Cow::Owned(whole),
                None => return Ok(None),
            },
        };
        let flow = UnreliableFlow::of(chunk);
        if flow == UnreliableFlow::Keyed {
            return self.keys.sift(&bytes, sequence);
        }
        let (MessageRun { messages, .. }, rest) = MessageRun::split(&bytes, MAX_MESSAGE_BYTES)?;
        if messages == 0 || !rest.is_empty() {
            return Err(Malformed::Truncated);
        }
        if flow == UnreliableFlow::Newest {
            self.oldest_wanted = sequence + 1;
            self.partials.retain(|partial| partial.sequence > sequence);
        }
        Ok(Some(MessageRun { bytes, messages }))
    }

    fn reassemble(
        &mut self,
        sequence: u64,
        mut reader: Reader<'_>,
        now: Duration,
    ) -> Result<Option<Vec<u8>>, Malformed> {
        let len = reader.bounded("a fragmented message's length", MAX_FRAMED_BYTES)?;
        let index = reader.bounded("a fragment's index", len.saturating_sub(1) / FRAGMENT_BYTES)?;
        let at = self
            .partials
            .iter()
            .position(|partial| partial.sequence == sequence);
        let mut partial = at.map_or_else(
            || Partial {
                sequence,
                len,
                fragments: vec![None; len.div_ceil(FRAGMENT_BYTES)],
                touched_at: now,
            },
            |at| self.partials.remove(at),
        );
        let expected = FRAGMENT_BYTES.min(len - index * FRAGMENT_BYTES);
        if len == 0 || len != partial.len || reader.rest().len() != expected {
            return Err(Malformed::Invalid("length of a fragment"));
        }
        partial.fragments[index] = Some(reader.rest().into());
        partial.touched_at = now;
        if partial.fragments.iter().all(Option::is_some) {
            let fragments: Vec<_> = partial.fragments.into_iter().flatten().collect();
            return Ok(Some(fragments.concat()));
        }
        self.partials.push(partial);
        while self.partials.len() > MAX_PARTIALS
            || self.partials.iter().map(|it| it.len).sum::<usize>() > MAX_PARTIAL_BYTES
        {
            self.partials.remove(0);
        }
        Ok(None)
    }

    /// Frees messages whose missing fragments will not come.
    pub(super) fn drop_stale(&mut self, now: Duration) {
        self.partials
            .retain(|partial| now - partial.touched_at <= LARGE_STALE_AFTER);
    }
}
