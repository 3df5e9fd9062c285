//! Whoever takes the sequencer's messages.

use bytes::Bytes;

use super::clock::Nanos;
use super::outbox::Cargo;
use crate::reason::Reason;

/// Takes what a sequencer sends to one peer: a follower, or the clerk of a relay.
pub(crate) trait Recipient {
    /// Takes a message that arrived at `at`. An error is a reason to disconnect.
    fn handle(&mut self, reliable: bool, bytes: &[u8], at: Nanos) -> Result<(), Reason>;

    /// Takes a whole bulk transfer. An error is a reason to disconnect.
    fn handle_transfer(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(), Reason>;

    /// The sequencer will send nothing more, and can't be dialled again.
    fn close(&mut self, reason: Reason);
}
