//! Bulk transfers: one after another on a stream, as a start record and then pieces.

use std::collections::VecDeque;

use bytes::Bytes;

use super::event::Progress;
use super::lanes::CreditStream;
use crate::wire::{Malformed, Reader, Writer};

/// The most unfinished transfers to one peer.
pub(super) const MAX_TRANSFERS: usize = 64;
/// Room for any record but a piece.
pub(super) const MIN_RECORD_ROOM: usize = 64;

/// A transfer's buffer is at most this many times what has come, or `FIRST_BYTES` if that is more.
const GROWTH: usize = 16;
const FIRST_BYTES: usize = 4096;

const CONTROL_BIT: u8 = 1;
const START: u8 = 0;
const PIECE: u8 = 2;
const ABORT: u8 = 4;

/// Which of the two streams on the bulk lane a record belongs to.
pub(super) fn stream_of(record: &[u8]) -> CreditStream {
    match record.first() {
        Some(first) if first & CONTROL_BIT != 0 => CreditStream::ControlBulk,
        _ => CreditStream::GameBulk,
    }
}

fn progress(done: usize, total: usize) -> Progress {
    Progress {
        done_bytes: done as u64,
        total_bytes: total as u64,
    }
}

#[derive(Debug)]
struct QueuedTransfer {
    number: u64,
    tag: u64,
    data: Bytes,
    /// `None` until the start record has gone.
    sent: Option<usize>,
}

/// One stream's outgoing transfers.
#[derive(Debug)]
pub(super) struct TransferSender {
    is_control: bool,
    next_number: u64,
    queue: VecDeque<QueuedTransfer>,
    owes_abort: bool,
    /// The game's transfers that have gone whole and await the peer's word, with their sizes.
    unconfirmed: Vec<(u64, usize)>,
}

impl TransferSender {
    pub(super) fn new(is_control: bool) -> Self {
        Self {
            is_control,
            next_number: 0,
            queue: VecDeque::new(),
            owes_abort: false,
            unconfirmed: Vec::new(),
        }
    }

    pub(super) fn has_records(&self) -> bool {
        self.owes_abort || !self.queue.is_empty()
    }

    pub(super) fn owes_abort(&self) -> bool {
        self.owes_abort
    }

    /// The new transfer's number, or `None` if too many are unfinished.
    pub(super) fn push(&mut self, tag: u64, data: Bytes) -> Option<u64> {
        if self.queue.len() + self.unconfirmed.len() >= MAX_TRANSFERS {
            return None;
        }
        let number = self.next_number;
        self.next_number += 1;
        self.queue.push_back(QueuedTransfer {
            number,
            tag,
            data,
            sent: None,
        });
        Some(number)
    }

    pub(super) fn progress(&self, number: u64) -> Option<Progress> {
        if let Some(queued) = self.queue.iter().find(|queued| queued.number == number) {
            return Some(progress(queued.sent.unwrap_or(0), queued.data.len()));
        }
        let &(_, len) = self.unconfirmed.iter().find(|sent| sent.0 == number)?;
        Some(progress(len, len))
    }

    /// Whether the transfer still had bytes to send.
    pub(super) fn cancel(&mut self, number: u64) -> bool {
        let at = self.queue.iter().position(|queued| queued.number == number);
        let cancelled = at.and_then(|at| self.queue.remove(at));
        self.owes_abort |= cancelled
            .as_ref()
            .is_some_and(|queued| queued.sent.is_some());
        cancelled.is_some()
    }

    pub(super) fn cancel_all(&mut self) {
        self.owes_abort |= self.queue.drain(..).any(|queued| queued.sent.is_some());
    }

    /// Whether the transfer had gone whole and was waiting for the peer's word.
    pub(super) fn confirm(&mut self, number: u64) -> bool {
        let at = self.unconfirmed.iter().position(|sent| sent.0 == number);
        at.map(|at| self.unconfirmed.swap_remove(at)).is_some()
    }

    /// Writes the next record, which stays next until [`advance`](Self::advance).
    pub(super) fn write_next(&self, max_len: usize, out: &mut Vec<u8>) {
        let stream_bit = if self.is_control { CONTROL_BIT } else { 0 };
        match self.queue.front().filter(|_| !self.owes_abort) {
            None => out.push(ABORT | stream_bit),
            Some(QueuedTransfer {
                number,
                tag,
                data,
                sent: None,
            }) => {
                out.push(START | stream_bit);
                out.put_varint(*number);
                out.put_varint(*tag);
                out.put_varint(data.len() as u64);
            }
            Some(QueuedTransfer {
                data,
                sent: Some(sent),
                ..
            }) => {
                out.push(PIECE | stream_bit);
                out.extend_from_slice(&data[*sent..data.len().min(sent + max_len - 1)]);
            }
        }
    }

    pub(super) fn advance(&mut self, record_len: usize) {
        if std::mem::take(&mut self.owes_abort) {
            return;
        }
        let finished = self.queue.pop_front_if(|queued| {
            queued.sent = Some(queued.sent.map_or(0, |sent| sent + record_len - 1));
            queued.sent == Some(queued.data.len())
        });
        if let Some(queued) = finished.filter(|_| !self.is_control) {
            self.unconfirmed.push((queued.number, queued.data.len()));
        }
    }
}

/// What a start record says.
#[derive(Debug, Clone, Copy)]
pub(super) struct Offer {
    pub(super) number: u64,
    pub(super) tag: u64,
    pub(super) len: u64,
}

/// What a record changed.
#[derive(Debug)]
pub(super) enum TransferChange {
    /// Follow it with [`TransferReceiver::accept`], or the pieces are thrown away.
    Offered(Offer),
    Aborted(Offer),
    /// The rest of its pieces are thrown away.
    OutOfMemory(Offer),
}

/// Makes room for `needed` bytes of `total`, so that a mere claim reserves little. The sizes are
/// counted down from `total`, which keeps the last and largest copy to a small share of it.
fn grow(data: &mut Vec<u8>, needed: usize, total: usize) -> bool {
    let mut size = total;
    while needed > data.capacity() && size / GROWTH >= needed.max(FIRST_BYTES) {
        size /= GROWTH;
    }
    needed <= data.capacity() || data.try_reserve_exact(size - data.len()).is_ok()
}

#[derive(Debug)]
struct Arriving {
    offer: Offer,
    missing: u64,
    /// The most to reserve for it.
    reserve_bytes: usize,
    /// `None` if it is not wanted.
    data: Option<Vec<u8>>,
}

/// One stream's incoming transfer.
#[derive(Debug, Default)]
pub(super) struct TransferReceiver {
    current: Option<Arriving>,
}

impl TransferReceiver {
    /// Follow each record with [`take_finished`](Self::take_finished).
    pub(super) fn receive(&mut self, record: &[u8]) -> Result<Option<TransferChange>, Malformed> {
        let mut reader = Reader::new(record);
        match (reader.u8()? & !CONTROL_BIT, &mut self.current) {
            (START, None) => {
                let (number, tag, len) = (reader.varint()?, reader.varint()?, reader.varint()?);
                let offer = Offer { number, tag, len };
                self.current = Some(Arriving {
                    offer,
                    missing: len,
                    reserve_bytes: usize::MAX,
                    data: None,
                });
                Ok(Some(TransferChange::Offered(offer)))
            }
            (PIECE, Some(arriving)) => {
                let piece = reader.rest();
                arriving.missing = (arriving.missing.checked_sub(piece.len() as u64))
                    .ok_or(Malformed::Invalid("piece: it runs past its transfer's end"))?;
                if let Some(data) = &mut arriving.data {
                    let needed = data.len() + piece.len();
                    let total =
                        (arriving.offer.len as usize).min(arriving.reserve_bytes.max(needed));
                    if !grow(data, needed, total) {
                        arriving.data = None;
                        return Ok(Some(TransferChange::OutOfMemory(arriving.offer)));
                    }
                    data.extend_from_slice(piece);
                }
                Ok(None)
            }
            (ABORT, Some(_)) => {
                let wanted = self
                    .current
                    .take()
                    .filter(|arriving| arriving.data.is_some());
                Ok(wanted.map(|arriving| TransferChange::Aborted(arriving.offer)))
            }
            _ => Err(Malformed::Invalid("transfer record")),
        }
    }

    /// Keeps the pieces of what was just offered, whose size the caller has checked.
    pub(super) fn accept(&mut self) {
        if let Some(arriving) = &mut self.current {
            arriving.data = Some(Vec::new());
        }
    }

    /// Keeps the buffer of the transfer under way from growing ahead past `bytes`.
    pub(super) fn reserve_at_most(&mut self, bytes: usize) {
        if let Some(arriving) = &mut self.current {
            arriving.reserve_bytes = bytes;
        }
    }

    pub(super) fn take_finished(&mut self) -> Option<(Offer, Vec<u8>)> {
        let finished = self.current.take_if(|arriving| arriving.missing == 0)?;
        Some((finished.offer, finished.data?))
    }

    /// The tag of the wanted transfer that is under way.
    pub(super) fn tag(&self) -> Option<u64> {
        Some(self.current.as_ref()?.offer.tag)
    }

    /// Gives up the transfer that is under way, and returns its tag and what has come.
    pub(super) fn take_unfinished(&mut self) -> Option<(u64, Vec<u8>)> {
        let Arriving { offer, data, .. } = self.current.take()?;
        Some((offer.tag, data?))
    }

    /// The wanted transfer that is under way, with its number.
    pub(super) fn progress(&self) -> Option<(u64, Progress)> {
        let Arriving { offer, data, .. } = self.current.as_ref()?;
        Some((
            offer.number,
            progress(data.as_ref()?.len(), offer.len as usize),
        ))
    }

    /// Whether that transfer was under way.
    pub(super) fn decline(&mut self, number: u64) -> bool {
        let arriving = self
            .current
            .as_mut()
            .filter(|arriving| arriving.offer.number == number);
        arriving.and_then(|arriving| arriving.data.take()).is_some()
    }
}
