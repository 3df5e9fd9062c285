//! Limits how fast passwords can be guessed.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use crate::transport::Identity;

/// One source gets this many wrong guesses at once, and then one for each interval.
const BURST: u32 = 5;
const INTERVAL: Duration = Duration::from_secs(5);
/// Sources past this many share one allowance.
const MAX_SOURCES: usize = 256;

/// Who an attempt counts against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AttemptOrigin {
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

#[derive(Debug, Default)]
pub(super) struct Throttle {
    /// When each source's wrong guesses are all forgotten.
    forgiven_at: BTreeMap<AttemptOrigin, Duration>,
}

impl Throttle {
    fn account(&mut self, source: AttemptOrigin, now: Duration) -> AttemptOrigin {
        self.forgiven_at.retain(|_, at| *at > now);
        if self.forgiven_at.len() >= MAX_SOURCES && !self.forgiven_at.contains_key(&source) {
            return AttemptOrigin::Unknown;
        }
        source
    }

    pub(super) fn allows(&mut self, source: AttemptOrigin, now: Duration) -> bool {
        let account = self.account(source, now);
        (self.forgiven_at.get(&account)).is_none_or(|at| *at - now <= INTERVAL * (BURST - 1))
    }

    pub(super) fn count_failure(&mut self, source: AttemptOrigin, now: Duration) {
        let account = self.account(source, now);
        *self.forgiven_at.entry(account).or_insert(now) += INTERVAL;
    }
}
