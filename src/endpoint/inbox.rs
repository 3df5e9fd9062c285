//! The events that wait for the game.

use std::collections::{BTreeSet, VecDeque};

use bytes::{Buf, Bytes};
use web_time::Instant;

use super::event::Event;
use super::lanes::{CreditStream, Lane, MAX_MESSAGE_BYTES};
use super::message::{Message, MessageHeader};
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::ConnectionId;

/// The most memory in the untaken events of peers that have left.
const MAX_DEPARTED_BYTES: usize = 64 << 20;
/// Stands for a departed peer's first and last event.
const DEPARTURE_COST: usize = 4096;

/// The bound against which an entry counts until the game takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InboxAccount {
    /// None: something else limits how many there are.
    Free,
    Stream(CreditStream),
    Unreliable(usize),
    Departed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Charge {
    pub(super) connection: ConnectionId,
    pub(super) account: InboxAccount,
    pub(super) cost: usize,
}

impl Charge {
    pub(super) fn free(connection: ConnectionId) -> Self {
        Self {
            connection,
            account: InboxAccount::Free,
            cost: 0,
        }
    }
}

#[derive(Debug)]
enum InboxItem {
    Event(Event),
    /// Messages are split off as the game takes them, so tiny ones cost no more than their bytes.
    Run(PeerId, Lane, Bytes, Instant),
}

#[derive(Debug, Default)]
pub(super) struct EventInbox {
    entries: VecDeque<(Charge, InboxItem)>,
    departed_bytes: usize,
}

impl EventInbox {
    pub(super) fn push(&mut self, charge: Charge, event: Event) {
        self.entries.push_back((charge, InboxItem::Event(event)));
    }

    /// `run` holds one or more whole messages.
    pub(super) fn push_run(
        &mut self,
        charge: Charge,
        peer: PeerId,
        lane: Lane,
        run: Bytes,
        arrived: Instant,
    ) {
        self.entries
            .push_back((charge, InboxItem::Run(peer, lane, run, arrived)));
    }

    /// Queues a peer's last event. `held_bytes` is what its untaken events cost.
    pub(super) fn push_departure(
        &mut self,
        connection: ConnectionId,
        peer: PeerId,
        reason: Reason,
        held_bytes: usize,
    ) {
        let cost = held_bytes + DEPARTURE_COST;
        self.departed_bytes += cost;
        let charge = Charge {
            connection,
            account: InboxAccount::Departed,
            cost,
        };
        self.push(charge, Event::Disconnected { peer, reason });
    }

    /// The next event, and the charge that taking it lifts.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<(Event, Option<Charge>)> {
        let event = match &mut self.entries.front_mut()?.1 {
            InboxItem::Run(peer, lane, run, arrived) => {
                let header = MessageHeader::read(run, MAX_MESSAGE_BYTES).ok()?;
                run.advance(header.header_len);
                let payload = run.split_to(header.payload_len);
                let (peer, lane, format) = (*peer, *lane, header.format);
                let event = Event::Message(Message {
                    peer,
                    lane,
                    format,
                    payload,
                    arrived: *arrived,
                });
                if !run.is_empty() {
                    return Some((event, None));
                }
                Some(event)
            }
            InboxItem::Event(_) => None,
        };
        let (charge, item) = self.entries.pop_front()?;
        if charge.account == InboxAccount::Departed {
            self.departed_bytes -= charge.cost;
        }
        match item {
            InboxItem::Event(event) => Some((event, Some(charge))),
            InboxItem::Run(..) => Some((event?, Some(charge))),
        }
    }

    /// Drops a connection's oldest entries in `account` until they cost `bytes`; returns their cost.
    pub(super) fn shed(
        &mut self,
        connection: ConnectionId,
        account: InboxAccount,
        bytes: usize,
    ) -> usize {
        let mut freed = 0;
        self.entries.retain(|(charge, _)| {
            let shed =
                freed < bytes && charge.connection == connection && charge.account == account;
            freed += if shed { charge.cost } else { 0 };
            !shed
        });
        freed
    }

    /// Takes back the join request of a client that has gone, if the game has not seen it.
    pub(super) fn withdraw(&mut self, connection: ConnectionId) {
        self.entries
            .retain(|(charge, _)| charge.connection != connection);
    }

    /// The bytes in the untaken transfers that are larger than `floor`.
    pub(super) fn transfer_bytes_over(&self, floor: usize) -> usize {
        let lens = self.entries.iter().map(|(_, item)| match item {
            InboxItem::Event(Event::TransferReceived { data, .. }) => data.len(),
            _ => 0,
        });
        lens.filter(|&len| len > floor).sum()
    }

    pub(super) fn is_clogged(&self) -> bool {
        self.departed_bytes > MAX_DEPARTED_BYTES
    }

    /// Drops every event of the peers that came and went without the game hearing of them.
    pub(super) fn forget_unseen_visitors(&mut self) {
        let (mut unseen, mut visitors) = (BTreeSet::new(), BTreeSet::new());
        for (charge, item) in &self.entries {
            if matches!(item, InboxItem::Event(Event::Connected { .. })) {
                unseen.insert(charge.connection);
            } else if charge.account == InboxAccount::Departed
                && unseen.contains(&charge.connection)
            {
                visitors.insert(charge.connection);
                self.departed_bytes -= charge.cost;
            }
        }
        self.entries
            .retain(|(charge, _)| !visitors.contains(&charge.connection));
    }
}
