//! Hands what lockstep wants sent to an endpoint.

use crate::endpoint::Endpoint;
use crate::ids::PeerId;
use crate::lockstep::{Outbox, Output};
use crate::reason::Reason;

/// Carries out one output. A peer whose queue is full has fallen too far behind to be served.
pub(super) fn send(endpoint: &mut Endpoint, outbox: &Outbox, peer: PeerId, output: Output) {
    let sent = match output {
        Output::Message { reliable, range } => {
            endpoint.send_control(peer, reliable, outbox.bytes(range))
        }
        Output::Transfer(cargo, bytes) => endpoint.send_control_transfer(peer, cargo.tag(), bytes),
        Output::Expect(bytes) => return endpoint.expect_control_transfer(peer, bytes as u64),
        Output::Disconnect(reason) => {
            endpoint.disconnect(peer, reason);
            return;
        }
    };
    if sent.is_err() {
        endpoint.disconnect(peer, Reason::TooFarBehind);
    }
}
