//! Congestion control of the line that all of a host's connections share.
//!
//! Delay that rises on most connections at once is the host's own queue (RFC 8382). Delay on one is that
//! peer's, and its own rate controller's business. Transfers take only what is spare (RFC 6817), and
//! yield at the first sign of a queue. If the queue stays, everything else is slowed too.
//!
//! Rates are in bytes a second with headers, and times in seconds.

mod allowance;
mod bucket;
mod gauge;
mod growth;
mod scavenger;
mod shared;
mod survey;
mod wobble;

pub(super) use gauge::DelayGauge;
pub(super) use shared::{HEADER_BYTES, LineVerdict, MAX_WITNESSES, Precedence, SharedLine};
