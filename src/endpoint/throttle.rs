//! Limits how fast one source can guess passwords and codes, or ask for rooms.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use crate::transport::Identity;

/// After its burst, a source gets one attempt for each of these.
const INTERVAL: Duration = Duration::from_secs(5);

/// Who an attempt counts against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AttemptOrigin {
    Unknown,
    V4(u32),
    /// A /64, since one household has all of it.
    V6(u64),
    Steam(u64),
}

impl From<&Identity> for AttemptOrigin {
    fn from(identity: &Identity) -> Self {
        match identity {
            Identity::Address(addr) => match addr.ip().to_canonical() {
                IpAddr::V4(ip) => Self::V4(ip.to_bits()),
                IpAddr::V6(ip) => Self::V6((ip.to_bits() >> 64) as u64),
            },
            Identity::Steam { id, .. } => Self::Steam(*id),
            Identity::Unknown => Self::Unknown,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Throttle {
    burst: u32,
    max_sources: usize,
    /// When each source's attempts are all forgotten.
    forgiven_at: BTreeMap<AttemptOrigin, Duration>,
}

/// For wrong passwords.
impl Default for Throttle {
    fn default() -> Self {
        Self::new(5, 256)
    }
}

impl Throttle {
    /// One source gets `burst` attempts at once. Sources past `max_sources` share one allowance.
    pub(crate) fn new(burst: u32, max_sources: usize) -> Self {
        Self {
            burst,
            max_sources,
            forgiven_at: BTreeMap::new(),
        }
    }

    fn account(&mut self, source: AttemptOrigin, now: Duration) -> AttemptOrigin {
        let is_full = |this: &Self| this.forgiven_at.len() >= this.max_sources;
        if is_full(self) {
            self.forgiven_at.retain(|_, at| *at > now);
        }
        match is_full(self) && !self.forgiven_at.contains_key(&source) {
            true => AttemptOrigin::Unknown,
            false => source,
        }
    }

    pub(crate) fn allows(&mut self, source: AttemptOrigin, now: Duration) -> bool {
        let account = self.account(source, now);
        (self.forgiven_at.get(&account)).is_none_or(|at| *at <= now + INTERVAL * (self.burst - 1))
    }

    pub(crate) fn count(&mut self, source: AttemptOrigin, now: Duration) {
        let account = self.account(source, now);
        let at = self.forgiven_at.entry(account).or_default();
        *at = now.max(*at) + INTERVAL;
    }
}
