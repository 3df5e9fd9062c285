//! A listener that tells the LAN about itself.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use mdns_sd::{IfKind, ServiceInfo};

use super::announcement;
use super::daemon::{Daemon, DiscoveryError, SERVICE_TYPE, unavailable};
use crate::transport::{
    Advert, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

/// How long browsers list a host that has crashed. They ask a live one again before then.
const TTL_SECONDS: u32 = 10;
/// mDNS allows a record once a second, and a cache replaces only records older than that.
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(1250);

/// Makes a listener announce its game on the LAN, from the host's first advert until it is dropped.
///
/// Only the addresses on which it listens are announced.
pub fn announce<T: Transport>(listener: T) -> Result<Announced<T>, DiscoveryError> {
    let addr = listener.local_addr().ok_or(DiscoveryError::NotListening)?;
    let instance = format!("tickwire-{:016x}", getrandom::u64().map_err(unavailable)?);
    let daemon = Daemon::start()?;
    let ip = addr.ip().to_canonical();
    let interfaces = match ip {
        IpAddr::V4(_) if ip.is_loopback() => IfKind::LoopbackV4,
        IpAddr::V6(_) if ip.is_loopback() => IfKind::LoopbackV6,
        IpAddr::V4(_) => IfKind::IPv4,
        // A listener on `::` takes IPv4 too.
        IpAddr::V6(_) => IfKind::All,
    };
    daemon
        .0
        .disable_interface(IfKind::All)
        .map_err(unavailable)?;
    daemon.0.enable_interface(interfaces).map_err(unavailable)?;
    Ok(Announced {
        listener,
        daemon,
        instance,
        addr: SocketAddr::new(ip, addr.port()),
        advert: None,
        revision: 0,
        is_stale: false,
        next_update_at: Instant::now(),
    })
}

/// A listener that [`announce`] has wrapped.
#[derive(Debug)]
pub struct Announced<T> {
    listener: T,
    daemon: Daemon,
    instance: String,
    addr: SocketAddr,
    advert: Option<Advert>,
    revision: u64,
    /// Whether the LAN has yet to hear `advert`.
    is_stale: bool,
    next_update_at: Instant,
}

impl<T> Announced<T> {
    /// Reads the real clock, because the caller's may be virtual and the LAN is not.
    fn update(&mut self) {
        if !self.is_stale || Instant::now() < self.next_update_at {
            return;
        }
        self.next_update_at = Instant::now() + MIN_UPDATE_INTERVAL;
        match self.advert.as_ref().map(|advert| self.register(advert)) {
            Some(Err(error)) => {
                tracing::warn!(%error, "announcing on the LAN failed; trying again")
            }
            _ => self.is_stale = false,
        }
    }

    fn register(&self, advert: &Advert) -> mdns_sd::Result<()> {
        let (name, host) = (&self.instance, format!("{}.local.", self.instance));
        let (ip, port) = (self.addr.ip(), self.addr.port());
        let entries = &announcement::encode(advert, self.revision)[..];
        let mut service = if ip.is_loopback() {
            ServiceInfo::new(SERVICE_TYPE, name, &host, ip, port, entries)?
        } else {
            // Only a service with automatic addresses reaches an interface that comes up later.
            ServiceInfo::new(SERVICE_TYPE, name, &host, (), port, entries)?.enable_addr_auto()
        };
        if !ip.is_loopback() && !ip.is_unspecified() {
            service.set_interfaces(vec![IfKind::Addr(ip)]);
        }
        // The name is random, so asking whether it is taken would only cost time.
        service.set_requires_probe(false);
        service.set_host_ttl(TTL_SECONDS)?;
        service.set_other_ttl(TTL_SECONDS)?;
        self.daemon.0.register(service)
    }
}

impl<T: Transport> Transport for Announced<T> {
    fn poll(&mut self, now: Instant) {
        self.listener.poll(now);
        self.update();
    }

    fn advertise(&mut self, advert: &Advert) {
        self.listener.advertise(advert);
        if self.advert.as_ref() != Some(advert) {
            self.advert = Some(advert.clone());
            self.revision += 1;
            self.is_stale = true;
            self.update();
        }
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        self.listener.next_event()
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        self.listener.accept(connection)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.listener.configure_lanes(connection, lanes)
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        self.listener.send(connection, lane, delivery, message)
    }

    fn flush(&mut self) {
        self.listener.flush();
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        self.listener.close(connection, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        self.listener.is_listener()
    }

    fn is_lingering(&self) -> bool {
        self.listener.is_lingering()
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.listener.status(connection)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        self.listener.set_send_rate(connection, bytes_per_second);
    }

    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        self.listener.set_timeout(connection, timeout);
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        self.listener.local_addr()
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        self.listener.identity(connection)
    }

    fn own_identity(&self) -> Identity {
        self.listener.own_identity()
    }

    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        self.listener.dial_successor(who, port)
    }

    fn promote(&mut self) {
        self.listener.promote();
    }

    fn is_announced(&self) -> bool {
        true
    }
}
