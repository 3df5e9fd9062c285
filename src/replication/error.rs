//! Why a replication call was refused.

use crate::ids::PeerId;

/// Why a call was refused. A refused call changes nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicationError {
    /// A setting is out of range.
    #[error("{setting} is {value}, but must be from {min} to {max}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which setting.
        setting: &'static str,
        /// What was given.
        value: f64,
        /// The least allowed.
        min: f64,
        /// The most allowed.
        max: f64,
    },
    /// A ring is no larger than the one before it.
    #[error("a ring of radius {radius} follows one of {inner}; list rings from the inside out")]
    #[non_exhaustive]
    RingOrder {
        /// The ring's radius.
        radius: f32,
        /// That of the one before it.
        inner: f32,
    },
    /// A position or a value holds NaN or infinity.
    #[error("a position or a value holds NaN or infinity")]
    NotFinite,
    /// The peer is not a viewer.
    #[error("peer {0} is not a viewer; call set_viewer first")]
    NoSuchViewer(PeerId),
    /// There is no room for another viewer or override.
    #[error("there are already {limit} {what}, which is the limit; remove those that are gone")]
    #[non_exhaustive]
    Full {
        /// Of what.
        what: &'static str,
        /// How many fit.
        limit: usize,
    },
    /// Another peer owns the value.
    #[error("peer {owner} owns this value; have it handed over before you set it")]
    #[non_exhaustive]
    NotOwner {
        /// Who does.
        owner: PeerId,
    },
    /// A client sent an update that no honest peer makes.
    #[error("peer {0} sent an update that it can't have made")]
    Forged(PeerId),
}
