//! The relay's desk: where players open rooms, and ask for the public ones.

use web_time::Instant;

use super::event::RoomEvent;
use super::listing::{self, LIST, RoomFilter};
use super::registry::Registry;
use super::switchboard::Port;
use crate::endpoint::{self, AttemptOrigin, ControlEvent, Endpoint, Throttle};
use crate::game_id::GameId;
use crate::ids::{IdMap, PeerId};
use crate::lockstep::{Nanos, SECOND};
use crate::reason::Reason;
use crate::session::{Error, NewRoom, OPEN, SessionConfig};
use crate::wire::{Malformed, Reader, written};

/// An order's rules, game settings and saved roster, besides its world.
const ORDER_OVERHEAD_BYTES: usize = 1 << 20;
const MAX_VISITORS: usize = 1024;
const MAX_SOURCES: usize = 16_384;
const LIST_BURST: u32 = 10;
/// A visitor has this long, and as long again for each 64 KiB of its order that comes.
const PATIENCE: Nanos = 15 * SECOND;
const PROGRESS_BYTES: u64 = 64 * 1024;

enum Errand {
    /// With the size of the order.
    Open(u64),
    List(RoomFilter),
}

impl Errand {
    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(bytes);
        match reader.u8()? {
            OPEN => reader.varint().map(Self::Open),
            LIST => RoomFilter::decode(reader).map(Self::List),
            _ => Err(Malformed::Invalid("question to a relay")),
        }
    }
}

struct Visitor {
    origin: AttemptOrigin,
    /// Until its order has come: its game, and the order's size.
    order: Option<(GameId, u64)>,
    received: u64,
    deadline: Nanos,
}

pub(super) struct Desk {
    endpoint: Endpoint,
    visitors: IdMap<PeerId, Visitor>,
    openings: Throttle,
    listings: Throttle,
}

impl Desk {
    /// The relay's password guards it too.
    pub(super) fn new(
        port: Port,
        session: &SessionConfig,
        rooms: &Registry,
    ) -> Result<Self, Error> {
        let mut config = (session.endpoint().clone().at_desk())
            .with_session(Vec::new())
            .with_max_transfer_bytes(0)
            .with_approval(rooms.config().needs_approval);
        if config.game().version().is_empty() {
            config = config.with_any_version();
        }
        Ok(Self {
            endpoint: Endpoint::host(port, config)?,
            visitors: IdMap::default(),
            openings: Throttle::new(rooms.config().rooms_per_source as u32, MAX_SOURCES),
            listings: Throttle::new(LIST_BURST, MAX_SOURCES),
        })
    }

    pub(super) fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    pub(super) fn poll(&mut self, rooms: &mut Registry, instant: Instant, now: Nanos) {
        self.endpoint.poll(instant);
        (self.endpoint).waive_approval(|hello| hello.first() == Some(&LIST));
        while let Some(control) = self.endpoint.next_control() {
            let (peer, outcome) = match control {
                ControlEvent::Applicant {
                    peer,
                    identity,
                    hello,
                    ..
                } => {
                    let (origin, errand) = ((&identity).into(), Errand::decode(hello));
                    let errand = errand.map_err(Reason::from);
                    match errand.and_then(|it| self.check(origin, &it, rooms, now).map(|()| it)) {
                        Ok(errand) => self.receive((peer, origin), errand, rooms, now),
                        Err(reason) => self.endpoint.refuse(peer, reason),
                    }
                    continue;
                }
                ControlEvent::Transfer { peer, data, .. } => {
                    (peer, self.book(peer, data, rooms, now))
                }
                ControlEvent::Disconnected { peer, .. } => {
                    self.visitors.swap_remove(&peer);
                    continue;
                }
                ControlEvent::Message { .. } | ControlEvent::Connected => continue,
            };
            if let Err(reason) = outcome {
                self.endpoint.disconnect(peer, reason);
            }
        }
        while let Some(event) = self.endpoint.next_event() {
            if let endpoint::Event::JoinRequest(request) = event {
                rooms.news().push(RoomEvent::OpenRequest(request));
            }
        }
        for (&peer, visitor) in &mut self.visitors {
            let progress = self.endpoint.control_transfer_progress(peer);
            let received = progress.map_or(0, |(_, done, _)| done);
            if received >= visitor.received + PROGRESS_BYTES {
                visitor.received = received;
                visitor.deadline = now + PATIENCE;
            }
            if now > visitor.deadline {
                self.endpoint.disconnect(peer, Reason::TimedOut);
            }
        }
        self.endpoint.flush();
    }

    fn check(
        &mut self,
        origin: AttemptOrigin,
        errand: &Errand,
        rooms: &mut Registry,
        now: Nanos,
    ) -> Result<(), Reason> {
        let throttle = match *errand {
            Errand::List(_) => &mut self.listings,
            Errand::Open(size) => {
                let limit = rooms.config().max_world_bytes;
                if size > (limit + ORDER_OVERHEAD_BYTES) as u64 {
                    let text =
                        format!("a room here has at most {limit} bytes of world, not {size}");
                    return Err(Reason::Refused(text));
                }
                let orders = self.visitors.values();
                let orders = orders.filter_map(|it| Some((it.origin, it.order.as_ref()?.1)));
                let own = orders.clone().filter(|it| it.0 == origin).count();
                rooms.check_opening((origin, own), size + orders.map(|it| it.1).sum::<u64>())?;
                &mut self.openings
            }
        };
        let now = std::time::Duration::from_nanos(now as u64);
        if self.visitors.len() >= MAX_VISITORS || !throttle.allows(origin, now) {
            return Err(Reason::TooManyAttempts);
        }
        let mib = match *errand {
            Errand::Open(size) => size >> 20,
            Errand::List(_) => 0,
        };
        (0..=mib).for_each(|_| throttle.count(origin, now));
        Ok(())
    }

    fn receive(
        &mut self,
        (peer, origin): (PeerId, AttemptOrigin),
        errand: Errand,
        rooms: &Registry,
        now: Nanos,
    ) {
        // An endpoint that takes any version keeps that of the first whom it admits.
        self.endpoint.admit(peer);
        let game = self.endpoint.game().clone();
        self.endpoint.unpin();
        let order = match errand {
            Errand::Open(size) => {
                self.endpoint.expect_control_transfer(peer, size);
                Some((game, size))
            }
            Errand::List(filter) => {
                self.answer(
                    peer,
                    &written(|out| listing::encode(&rooms.list(&game, &filter), out)),
                );
                None
            }
        };
        let visitor = Visitor {
            origin,
            order,
            received: 0,
            deadline: now + PATIENCE,
        };
        self.visitors.insert(peer, visitor);
    }

    fn book(
        &mut self,
        peer: PeerId,
        order: Vec<u8>,
        rooms: &mut Registry,
        now: Nanos,
    ) -> Result<(), Reason> {
        let Some(visitor) = self.visitors.get_mut(&peer) else {
            return Ok(());
        };
        let (game, _) = visitor
            .order
            .take()
            .ok_or(Malformed::Invalid("second order"))?;
        visitor.deadline = now + PATIENCE;
        let code = rooms.open((visitor.origin, game), NewRoom::decode(&order.into())?)?;
        self.answer(peer, &written(|out| code.encode(out)));
        Ok(())
    }

    /// The visitor hangs up once it has this.
    fn answer(&mut self, peer: PeerId, bytes: &[u8]) {
        // It fails only for one who has gone.
        let _ = self.endpoint.send_control(peer, true, bytes);
    }
}
