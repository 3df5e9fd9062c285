//! How two sides prove that they share a password, without showing it: SPAKE2, and the keys from it.
//!
//! The client proves first, by sealing its credentials. So a host judges each guess itself, and can
//! limit them. A false host learns only whether the one password that it answered with was right.

use std::fmt;

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use hkdf::Hkdf;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use sha2::{Digest, Sha256};
use spake2::{Ed25519Group, Identity, Password, Spake2};
use subtle::ConstantTimeEq;

use super::config::Secret;
use crate::reason::Reason;
use crate::wire::Malformed;

const CLIENT: &[u8] = b"tickwire 2 client";
const HOST: &[u8] = b"tickwire 2 host";

/// One side's SPAKE2 message: a letter for the side, and a point.
pub(super) type PasswordShare = [u8; 33];
/// What only a host that knows the password can put into its welcome.
pub(super) type HostProof = [u8; 32];

/// Stands for a whole hello. The keys depend on it, so nobody between the two can change one.
#[derive(Debug, Clone, Copy)]
pub(super) struct HelloDigest([u8; 32]);

impl HelloDigest {
    pub(super) fn of(hello: &[u8]) -> Self {
        Self(Sha256::digest(hello).into())
    }
}

/// One side of an exchange that awaits the other's share.
pub(super) struct PasswordExchange(Spake2<Ed25519Group>);

type Starter = fn(&Password, &Identity, &Identity, ChaCha20Rng) -> (Spake2<Ed25519Group>, Vec<u8>);

impl PasswordExchange {
    pub(super) fn as_client(password: &Secret) -> Result<(Self, PasswordShare), Reason> {
        Self::start(password, Spake2::start_a_with_rng)
    }

    pub(super) fn as_host(password: &Secret) -> Result<(Self, PasswordShare), Reason> {
        Self::start(password, Spake2::start_b_with_rng)
    }

    fn start(password: &Secret, start: Starter) -> Result<(Self, PasswordShare), Reason> {
        // The crate's own source of randomness would panic where this fails.
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| {
            Reason::FailedToConnect(format!("the system gave no random bytes: {error}"))
        })?;
        let (exchange, share) = start(
            &Password::new(&password.0),
            &Identity::new(CLIENT),
            &Identity::new(HOST),
            ChaCha20Rng::from_seed(seed),
        );
        let share = share.try_into().expect("a share on Ed25519 has 33 bytes");
        Ok((Self(exchange), share))
    }

    /// Any password gives keys. They equal the other side's only if the passwords do.
    pub(super) fn finish(
        self,
        theirs: &PasswordShare,
        hello: HelloDigest,
    ) -> Result<HandshakeKeys, Malformed> {
        let secret = (self.0.finish(theirs)).map_err(|_| Malformed::Invalid("password share"))?;
        let keys = Hkdf::<Sha256>::new(Some(&hello.0), &secret);
        let derive = |label| {
            let mut key = [0; 32];
            (keys.expand(label, &mut key)).expect("HKDF gives far more than 32 bytes");
            key
        };
        Ok(HandshakeKeys {
            seal: derive(CLIENT),
            proof: derive(HOST),
        })
    }
}

impl fmt::Debug for PasswordExchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordExchange")
    }
}

/// What an exchange ends in. Each method takes the keys, since they serve one message.
pub(super) struct HandshakeKeys {
    seal: [u8; 32],
    proof: HostProof,
}

impl HandshakeKeys {
    /// The client's credentials as they travel, and the proof that the host must answer with.
    pub(super) fn seal(self, credentials: &[u8]) -> (Vec<u8>, ExpectedProof) {
        let sealed = ChaCha20Poly1305::new(&self.seal.into())
            .encrypt(&Nonce::default(), credentials)
            .expect("credentials are far below the cipher's limit");
        (sealed, ExpectedProof(self.proof))
    }

    /// The client's credentials and the host's proof, unless the client has another password.
    pub(super) fn open(self, sealed: &[u8]) -> Option<(Vec<u8>, HostProof)> {
        let opened = ChaCha20Poly1305::new(&self.seal.into()).decrypt(&Nonce::default(), sealed);
        Some((opened.ok()?, self.proof))
    }
}

impl fmt::Debug for HandshakeKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HandshakeKeys")
    }
}

/// What a client compares its welcome with.
pub(super) struct ExpectedProof(HostProof);

impl ExpectedProof {
    pub(super) fn is_met_by(&self, proof: &HostProof) -> bool {
        self.0.ct_eq(proof).into()
    }
}

impl fmt::Debug for ExpectedProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExpectedProof")
    }
}
