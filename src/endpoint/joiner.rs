//! A client's side of the handshake, and how far it trusts a host that has proved nothing yet.

use std::mem;

use super::config::EndpointConfig;
use super::handshake::{Challenge, ClientHello, HostWelcome, Opening};
use super::password::{ExpectedProof, HelloDigest, PasswordExchange};
use crate::reason::Reason;
use crate::wire::Malformed;

/// What a client waits for.
#[derive(Debug)]
pub(super) enum Joiner {
    Challenge(Box<PasswordExchange>, HelloDigest),
    ProvenWelcome(ExpectedProof),
    /// One side has no password, so there is nothing to prove.
    Welcome,
}

impl Joiner {
    /// The joiner, and its first message.
    pub(super) fn start(config: &EndpointConfig) -> Result<(Self, Vec<u8>), Reason> {
        if !config.has_password() {
            return Ok((Self::Welcome, Opening::encode(config, None)));
        }
        let (exchange, share) = PasswordExchange::as_client(&config.password)?;
        let hello = Opening::encode(config, Some(&share));
        let digest = HelloDigest::of(&hello);
        Ok((Self::Challenge(Box::new(exchange), digest), hello))
    }

    /// The client's second message.
    pub(super) fn answer(
        &mut self,
        challenge: Challenge,
        config: &EndpointConfig,
    ) -> Result<Vec<u8>, Reason> {
        let Self::Challenge(exchange, hello) = mem::replace(self, Self::Welcome) else {
            return Err(Malformed::Invalid("challenge: none was due").into());
        };
        match challenge {
            Challenge::Password(share) => {
                let credentials = ClientHello::credentials(config, true);
                let (sealed, proof) = exchange.finish(&share, hello)?.seal(&credentials);
                *self = Self::ProvenWelcome(proof);
                Ok(sealed)
            }
            // Any false host can say this, so it gets nothing that the password was to guard.
            Challenge::NoPassword { reads_token } => {
                if config.demands_proof() || (reads_token && !config.token.0.is_empty()) {
                    return Err(Reason::NoPassword);
                }
                tracing::warn!("a password was given, but the host has none and so proves nothing");
                Ok(ClientHello::credentials(config, false))
            }
        }
    }

    /// Whether the host has proved the password, if its welcome can be believed at all.
    pub(super) fn judge(&self, welcome: &HostWelcome) -> Result<bool, Reason> {
        match (self, welcome.proof()) {
            (Self::Welcome, _) => Ok(false),
            (Self::ProvenWelcome(expected), Some(proof)) if expected.is_met_by(proof) => Ok(true),
            _ => Err(Reason::WrongPassword),
        }
    }
}
