//! Two listeners as one.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use web_time::Instant;

use super::contract::{
    Advert, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum WhichListener {
    First,
    Second,
}

/// Renumbers connections, since each listener may use any number, the other's included.
#[derive(Debug, Default)]
struct Ids {
    outer: BTreeMap<(WhichListener, ConnectionId), ConnectionId>,
    inner: BTreeMap<ConnectionId, (WhichListener, ConnectionId)>,
    made: u64,
}

impl Ids {
    fn outer(&mut self, side: WhichListener, inner: ConnectionId) -> ConnectionId {
        *self.outer.entry((side, inner)).or_insert_with(|| {
            self.made += 1;
            let outer = ConnectionId::new(self.made);
            self.inner.insert(outer, (side, inner));
            outer
        })
    }

    fn forget(&mut self, outer: ConnectionId) {
        if let Some(key) = self.inner.remove(&outer) {
            self.outer.remove(&key);
        }
    }
}

/// Two listeners as one transport, so that a host takes Steam and LAN players into the same game.
///
/// Their events take turns, so a flood on one does not hold up the other. For three, nest it.
#[derive(Debug)]
pub struct Both<A, B> {
    first: A,
    second: B,
    ids: Ids,
    second_leads: bool,
}

impl<A: Transport, B: Transport> Both<A, B> {
    /// Joins two listeners from which no event has been taken yet.
    pub fn new(first: A, second: B) -> Self {
        Self {
            first,
            second,
            ids: Ids::default(),
            second_leads: false,
        }
    }

    fn route(&self, outer: ConnectionId) -> Option<(&dyn Transport, ConnectionId)> {
        Some(match *self.ids.inner.get(&outer)? {
            (WhichListener::First, inner) => (&self.first, inner),
            (WhichListener::Second, inner) => (&self.second, inner),
        })
    }

    fn route_mut(
        &mut self,
        outer: ConnectionId,
    ) -> Result<(&mut dyn Transport, ConnectionId), TransportError> {
        match self.ids.inner.get(&outer) {
            Some(&(WhichListener::First, inner)) => Ok((&mut self.first, inner)),
            Some(&(WhichListener::Second, inner)) => Ok((&mut self.second, inner)),
            None => Err(TransportError::NotConnected),
        }
    }
}

impl<A: Transport, B: Transport> Transport for Both<A, B> {
    fn poll(&mut self, now: Instant) {
        self.first.poll(now);
        self.second.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        let mut turns: [(WhichListener, &mut dyn Transport); 2] = [
            (WhichListener::First, &mut self.first),
            (WhichListener::Second, &mut self.second),
        ];
        if self.second_leads {
            turns.reverse();
        }
        let (side, mut event) = turns
            .into_iter()
            .find_map(|(side, transport)| Some((side, transport.next_event()?)))?;
        self.second_leads = side == WhichListener::First;
        let (TransportEvent::Incoming(connection)
        | TransportEvent::Connected(connection)
        | TransportEvent::Message { connection, .. }
        | TransportEvent::Closed(connection, _)) = &mut event;
        *connection = self.ids.outer(side, *connection);
        if let TransportEvent::Closed(connection, _) = event {
            self.ids.forget(connection);
        }
        Some(event)
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        let (transport, inner) = self.route_mut(connection)?;
        transport.accept(inner)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        let (transport, inner) = self.route_mut(connection)?;
        transport.configure_lanes(inner, lanes)
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let (transport, inner) = self.route_mut(connection)?;
        transport.send(inner, lane, delivery, message)
    }

    fn flush(&mut self) {
        self.first.flush();
        self.second.flush();
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        if let Ok((transport, inner)) = self.route_mut(connection) {
            transport.close(inner, code, text, linger);
        }
        self.ids.forget(connection);
    }

    fn is_listener(&self) -> bool {
        self.first.is_listener() && self.second.is_listener()
    }

    fn is_lingering(&self) -> bool {
        self.first.is_lingering() || self.second.is_lingering()
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        let (transport, inner) = self.route(connection)?;
        transport.status(inner)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        if let Ok((transport, inner)) = self.route_mut(connection) {
            transport.set_send_rate(inner, bytes_per_second);
        }
    }

    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        if let Ok((transport, inner)) = self.route_mut(connection) {
            transport.set_timeout(inner, timeout);
        }
    }

    fn advertise(&mut self, advert: &Advert) {
        self.first.advertise(advert);
        self.second.advertise(advert);
    }

    /// The first listener's address, or else the second's.
    fn local_addr(&self) -> Option<SocketAddr> {
        self.first.local_addr().or_else(|| self.second.local_addr())
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        let route = self.route(connection);
        route.map_or(Identity::Unknown, |(transport, inner)| {
            transport.identity(inner)
        })
    }

    fn own_identity(&self) -> Identity {
        match self.first.own_identity() {
            Identity::Unknown => self.second.own_identity(),
            known => known,
        }
    }

    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        (self.first.dial_successor(who, port)).or_else(|_| self.second.dial_successor(who, port))
    }

    fn is_announced(&self) -> bool {
        self.first.is_announced() || self.second.is_announced()
    }
}
