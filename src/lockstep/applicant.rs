//! Someone who asks for a seat, having passed the endpoint's checks.

use super::charter::Proof;
use super::hello::Hello;
use crate::ids::PeerId;

#[derive(Debug)]
pub(crate) struct Applicant {
    pub(crate) peer: PeerId,
    pub(crate) name: String,
    pub(crate) proof: Proof,
    pub(crate) hello: Hello,
    /// For the case that it needs a new token.
    pub(crate) random: [u8; 16],
}
