//! The rules, and running them.

use std::fmt;

use super::harness::Harness;
use super::probe::Checked;
use super::rig::Rig;
use super::{connecting, sending};

macro_rules! rules {
    ($($(#[$doc:meta])* $rule:ident => $check:path,)*) => {
        /// One promise of a transport. Every check also demands the documented order of events.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Rule {
            $($(#[$doc])* $rule,)*
        }

        impl Rule {
            const ALL: &[Self] = &[$(Self::$rule),*];

            fn check(self, rig: &mut Rig<'_>) -> Checked {
                match self {
                    $(Self::$rule => $check(rig),)*
                }
            }
        }
    };
}

rules! {
    /// A listener's connection opens when it is accepted and no sooner.
    Handshake => connecting::handshake,
    /// Closing an incoming connection tells the client the code and text.
    Refusal => connecting::refusal,
    /// Reliable messages arrive whole, once and in order, in both directions.
    ReliableOrder => sending::reliable_order,
    /// Unreliable messages arrive whole and at most once.
    Unreliable => sending::unreliable,
    /// Messages of 0 bytes up to the limit arrive, and one byte more is refused.
    Sizes => sending::sizes,
    /// Each side sets up its own lanes, bad ones are refused, and messages keep their lane.
    Lanes => sending::lanes,
    /// The send buffer is bounded. What it took arrives, and what it refused does not.
    Backpressure => sending::backpressure,
    /// The status counts reliable bytes until they are delivered.
    Status => sending::status,
    /// Events that were not taken survive the next poll.
    EventsWait => sending::events_wait,
    /// The peer gets a close's code, and its text cut between characters. Then the connection is gone.
    CloseReason => connecting::close_reason,
    /// Nothing is reported after a local close, not even what had already arrived.
    SilenceAfterClose => connecting::silence_after_close,
    /// A lingering close delivers what was queued, then the reason, and ends.
    Linger => connecting::linger,
    /// A call with an unknown id fails and harms no connection.
    UnknownConnection => connecting::unknown_connection,
    /// A listener keeps its clients apart.
    SeveralClients => connecting::several_clients,
    /// Reconnecting is unsupported, or gives a working connection under new ids.
    Reconnect => connecting::reconnect,
}

/// A rule that a transport broke.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{rule:?}: {detail}")]
#[non_exhaustive]
pub struct Failure {
    /// The rule.
    pub rule: Rule,
    /// What the transport did.
    pub detail: String,
}

/// Every rule that a transport broke. `Debug` lists them as `Display` does, for the sake of `unwrap`.
#[derive(Clone, PartialEq, Eq)]
pub struct Failures(Vec<Failure>);

impl Failures {
    /// The failures, of which there is at least one.
    pub fn as_slice(&self) -> &[Failure] {
        &self.0
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the transport broke {} of {} rules",
            self.0.len(),
            Rule::ALL.len()
        )?;
        self.0
            .iter()
            .try_for_each(|failure| write!(f, "\n- {failure}"))
    }
}

impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failures {}

/// Checks every rule, each on fresh transports. On real time that takes a few seconds, and 20 s more
/// for each thing that should happen and does not.
pub fn run(harness: &mut impl Harness) -> Result<(), Failures> {
    let failures = Vec::from_iter(
        Rule::ALL
            .iter()
            .filter_map(|&rule| check(harness, rule).err()),
    );
    if failures.is_empty() {
        Ok(())
    } else {
        Err(Failures(failures))
    }
}

/// Checks one rule.
pub fn check(harness: &mut impl Harness, rule: Rule) -> Result<(), Failure> {
    let clients = if rule == Rule::SeveralClients { 3 } else { 1 };
    let checked = Rig::new(harness, clients).and_then(|mut rig| rule.check(&mut rig));
    checked.map_err(|detail| Failure { rule, detail })
}
