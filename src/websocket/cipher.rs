//! The Noise handshake that gives a connection its own keys, and the sealing of records with them.
//!
//! `ws://` encrypts nothing and a proxy ends `wss://`, so this runs inside both.

use snow::{Builder, HandshakeState, TransportState};

use super::entry::MAX_RECORD_BYTES;

const PATTERN: &str = "Noise_NN_25519_ChaChaPoly_SHA256";
const MAGIC: &[u8; 8] = b"tickwire";
const VERSION: u8 = 1;
/// The magic, the version, and whether the dialler is a page. The keys depend on all of it.
const PROLOGUE_BYTES: usize = MAGIC.len() + 2;
const KEY_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
/// The largest WebSocket message.
pub(super) const MAX_SEALED_BYTES: usize = MAX_RECORD_BYTES + TAG_BYTES;

/// Why a WebSocket message was of no use. The text fits a close frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum CipherError {
    #[error("the other side does not speak tickwire's protocol")]
    Foreign,
    #[error(
        "the host speaks version {VERSION} of tickwire's WebSocket protocol, and the player {0}"
    )]
    Version(u8),
    #[error("no keys could be made, for lack of random numbers")]
    NoKeys,
    #[error("a message was changed on the way")]
    Changed,
}

fn builder(prologue: &[u8]) -> Result<Builder<'_>, snow::Error> {
    Builder::new(PATTERN.parse()?).prologue(prologue)
}

/// Appends the handshake's next message to `out`.
fn write(state: &mut HandshakeState, out: &mut Vec<u8>) -> Result<(), CipherError> {
    let mut message = [0; KEY_BYTES + TAG_BYTES];
    let len = state.write_message(&[], &mut message);
    out.extend_from_slice(&message[..len.map_err(|_| CipherError::NoKeys)?]);
    Ok(())
}

/// A dialler's half of the handshake.
#[derive(Debug)]
pub(super) struct KeyOffer(Box<HandshakeState>);

impl KeyOffer {
    /// The offer, and the hello that carries it.
    pub(super) fn new(is_page: bool) -> Result<(Self, Vec<u8>), CipherError> {
        let mut hello = [&MAGIC[..], &[VERSION, is_page.into()]].concat();
        let state = builder(&hello).and_then(Builder::build_initiator);
        let mut state = state.map_err(|_| CipherError::NoKeys)?;
        write(&mut state, &mut hello)?;
        Ok((Self(Box::new(state)), hello))
    }

    pub(super) fn finish(mut self, answer: &[u8]) -> Result<Cipher, CipherError> {
        let read = self.0.read_message(answer, &mut []);
        let keys = read.and_then(|_| self.0.into_transport_mode());
        keys.map(Cipher).map_err(|_| CipherError::Foreign)
    }
}

/// What a listener makes of a hello.
pub(super) struct KeyAnswer {
    pub(super) cipher: Cipher,
    pub(super) message: Vec<u8>,
    pub(super) is_for_page: bool,
}

#[derive(Debug)]
pub(super) struct Cipher(TransportState);

impl Cipher {
    pub(super) fn answer(hello: &[u8]) -> Result<KeyAnswer, CipherError> {
        let is_for_page = match hello.strip_prefix(MAGIC) {
            Some(&[VERSION, page @ (0 | 1), ..]) => page == 1,
            Some(&[other, ..]) if other != VERSION => return Err(CipherError::Version(other)),
            _ => return Err(CipherError::Foreign),
        };
        let (prologue, offer) = hello.split_at(PROLOGUE_BYTES);
        let state = builder(prologue).and_then(Builder::build_responder);
        let mut state = state.map_err(|_| CipherError::NoKeys)?;
        if offer.len() != KEY_BYTES || state.read_message(offer, &mut []).is_err() {
            return Err(CipherError::Foreign);
        }
        let mut message = Vec::new();
        write(&mut state, &mut message)?;
        let keys = state.into_transport_mode();
        Ok(KeyAnswer {
            cipher: Self(keys.map_err(|_| CipherError::NoKeys)?),
            message,
            is_for_page,
        })
    }

    pub(super) fn seal(&mut self, record: &[u8]) -> Result<Vec<u8>, CipherError> {
        let mut sealed = vec![0; record.len() + TAG_BYTES];
        let written = self.0.write_message(record, &mut sealed);
        written.map(|_| sealed).map_err(|_| CipherError::NoKeys)
    }

    /// Replaces `record`. A message that was dropped, repeated or moved fails like a changed one.
    pub(super) fn open(&mut self, sealed: &[u8], record: &mut Vec<u8>) -> Result<(), CipherError> {
        record.resize(sealed.len().min(MAX_SEALED_BYTES), 0);
        let len = self.0.read_message(sealed, record);
        record.truncate(len.map_err(|_| CipherError::Changed)?);
        Ok(())
    }
}
