//! Time as a number, and the estimate of a path's delay that lockstep and replication share.

mod schedule;
mod units;

pub(crate) use schedule::{Schedule, Tuning};
pub(crate) use units::{HITCH, MILLISECOND, Nanos, SECOND, nanos};
