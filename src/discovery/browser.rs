//! The list of hosts on the LAN.

use std::net::{SocketAddr, SocketAddrV6};
use std::time::{Duration, Instant};

use mdns_sd::{Metrics, Receiver, ResolvedService, ScopedIp, ServiceEvent};

use super::announcement;
use super::daemon::{Daemon, DiscoveryError, SERVICE_TYPE, unavailable};
use crate::transport::Advert;

/// A host's further addresses are left out.
const MAX_ADDRESSES: usize = 8;
const MAX_EVENTS_PER_POLL: usize = 256;
/// The mDNS cache has no bound of its own. Past this many entries it is thrown away.
const MAX_CACHED_RECORDS: i64 = 20_000;
const HEALTH_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A host that announces itself. Anyone on the LAN can announce anything.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundHost {
    instance: String,
    advert: Advert,
    addresses: Vec<SocketAddr>,
}

impl FoundHost {
    /// The game, the host's name, its players, and whether it takes a password.
    pub fn advert(&self) -> &Advert {
        &self.advert
    }

    /// The address most likely to work.
    pub fn addr(&self) -> SocketAddr {
        self.addresses[0]
    }

    /// One to eight addresses: IPv4, then IPv6, then loopback.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    fn read(service: &ResolvedService) -> Option<Self> {
        let entries = service.get_properties().iter();
        let entries =
            Vec::from_iter(entries.map(|entry| (entry.key(), entry.val().unwrap_or_default())));
        let addresses = service
            .addresses
            .iter()
            .map(|ip| socket_addr(ip, service.port));
        let mut addresses = Vec::from_iter(addresses.filter(can_be_dialled));
        addresses.sort_by_key(|addr| (addr.ip().is_loopback(), *addr));
        addresses.dedup();
        addresses.truncate(MAX_ADDRESSES);
        addresses.first()?;
        Some(Self {
            instance: service.fullname.clone(),
            advert: announcement::decode(&entries)?,
            addresses,
        })
    }
}

fn socket_addr(ip: &ScopedIp, port: u16) -> SocketAddr {
    match ip {
        ScopedIp::V6(ip) if ip.addr().is_unicast_link_local() => {
            SocketAddrV6::new(*ip.addr(), port, 0, ip.scope_id().index).into()
        }
        _ => (ip.to_ip_addr().to_canonical(), port).into(),
    }
}

fn can_be_dialled(addr: &SocketAddr) -> bool {
    let is_broadcast = matches!(addr, SocketAddr::V4(addr) if addr.ip().is_broadcast());
    !(addr.port() == 0 || addr.ip().is_unspecified() || addr.ip().is_multicast() || is_broadcast)
}

/// Lists the hosts on the LAN, of every game and version, for as long as it lives.
///
/// ```no_run
/// let mut browser = tickwire::discovery::Browser::new()?;
/// // Once a frame, while the menu is open:
/// browser.poll();
/// for host in browser.hosts() {
///     println!("{} at {}", host.advert().host_name, host.addr());
/// }
/// # Ok::<(), tickwire::discovery::DiscoveryError>(())
/// ```
#[derive(Debug)]
pub struct Browser {
    daemon: Daemon,
    events: Receiver<ServiceEvent>,
    hosts: Vec<FoundHost>,
    metrics: Option<Receiver<Metrics>>,
    next_check_at: Instant,
}

impl Browser {
    /// Further hosts are not listed.
    pub const MAX_HOSTS: usize = 256;

    /// Starts looking, on a thread of its own.
    pub fn new() -> Result<Self, DiscoveryError> {
        let daemon = Daemon::start()?;
        Ok(Self {
            events: daemon.0.browse(SERVICE_TYPE).map_err(unavailable)?,
            daemon,
            hosts: Vec::new(),
            metrics: None,
            next_check_at: Instant::now(),
        })
    }

    /// Brings the list up to date without blocking, and says whether it changed.
    pub fn poll(&mut self) -> bool {
        let mut has_changed = self.restart_if_swamped();
        for _ in 0..MAX_EVENTS_PER_POLL {
            has_changed |= match self.events.try_recv() {
                Ok(ServiceEvent::ServiceResolved(service)) => {
                    self.set(&service.fullname, FoundHost::read(&service))
                }
                Ok(ServiceEvent::ServiceRemoved(_, instance)) => self.set(&instance, None),
                Ok(_) => false,
                Err(_) => break,
            };
        }
        has_changed
    }

    /// The hosts as of the last poll, in the order in which they were found.
    pub fn hosts(&self) -> &[FoundHost] {
        &self.hosts
    }

    fn set(&mut self, instance: &str, host: Option<FoundHost>) -> bool {
        let mut listed = self.hosts.iter();
        match (
            listed.position(|old| old.instance.eq_ignore_ascii_case(instance)),
            host,
        ) {
            (Some(index), Some(host)) if self.hosts[index] != host => self.hosts[index] = host,
            (Some(index), None) => drop(self.hosts.remove(index)),
            (None, Some(host)) if self.hosts.len() < Self::MAX_HOSTS => self.hosts.push(host),
            _ => return false,
        }
        true
    }

    /// Starts afresh if the cache is over its bound, or if the thread ended the search because its
    /// events were not taken. Says whether that changed the list.
    fn restart_if_swamped(&mut self) -> bool {
        if Instant::now() < self.next_check_at {
            return false;
        }
        let mut has_changed = false;
        if self.events.is_disconnected() || self.cached_records() > MAX_CACHED_RECORDS {
            tracing::debug!("restarting the search for LAN hosts");
            has_changed = !self.hosts.is_empty();
            self.hosts.clear();
            match Self::new() {
                Ok(fresh) => *self = fresh,
                Err(error) => tracing::warn!(%error, "the search for LAN hosts did not restart"),
            }
        }
        self.metrics = self.daemon.0.get_metrics().ok();
        self.next_check_at = Instant::now() + HEALTH_CHECK_INTERVAL;
        has_changed
    }

    fn cached_records(&self) -> i64 {
        let metrics = self.metrics.iter().flat_map(Receiver::try_recv).flatten();
        let cached = metrics.filter(|(name, _)| name.starts_with("cached-"));
        cached.map(|(_, count)| count).sum()
    }
}
