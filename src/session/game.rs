//! The types that a game's players send, and how they become bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, check_size};
use crate::binary::{self, CodecError, DecodeAllowance};
use crate::checksum;
use crate::lockstep::{MAX_COMMAND_BYTES, MAX_INPUT_BYTES};

/// Names what a game's players send. Implement it on the world, or on an empty type.
pub trait Game: 'static {
    /// Held state, such as keys down or a stick's position, of up to 1 KiB. The newest wins and repeats
    /// until changed. The default stands in before the first input and during silence.
    type Input: Payload + Default;
    /// A one-shot order of up to 64 KiB. It runs exactly once, in order with its player's others.
    type Command: Payload;
}

/// An input or a command: any serde type, or [`RawBytes`].
///
/// Serde types travel as postcard, which holds no names. Each value is decoded again when it is given, and one
/// that would not run as given is an [`Error::Encode`] that names the serde attribute at fault.
pub trait Payload: sealed::Codec + Send + 'static {}

impl<T: sealed::Codec + Send + 'static> Payload for T {}

/// An input or a command that travels exactly as given, for games with an encoding of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RawBytes(pub Vec<u8>);

pub(super) mod sealed {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::binary;
    use crate::session::error::Error;
    use crate::session::game::{RawBytes, is_same, refused, undecodable};

    pub trait Codec: Sized {
        /// Replaces `out`.
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error>;
        /// Fails unless the encoded `bytes` decode to this value.
        fn check(&self, bytes: &[u8]) -> Result<(), Error>;
        fn decode_from(bytes: &[u8]) -> Result<Self, Error>;
    }

    impl<T: Serialize + DeserializeOwned> Codec for T {
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error> {
            binary::encode_bare(self, out).map_err(refused)
        }

        fn check(&self, bytes: &[u8]) -> Result<(), Error> {
            binary::read_back_bare(self, bytes, |copy| is_same(self, copy)).map_err(refused)
        }

        fn decode_from(bytes: &[u8]) -> Result<Self, Error> {
            binary::decode_bare(bytes).map_err(undecodable)
        }
    }

    impl Codec for RawBytes {
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error> {
            out.clone_from(&self.0);
            Ok(())
        }

        fn check(&self, _: &[u8]) -> Result<(), Error> {
            Ok(())
        }

        fn decode_from(bytes: &[u8]) -> Result<Self, Error> {
            Ok(Self(bytes.to_vec()))
        }
    }
}

fn refused(error: CodecError) -> Error {
    Error::Encode(error.to_string())
}

fn undecodable(error: CodecError) -> Error {
    Error::Decode(error.to_string())
}

/// Checksums are compared, and not bytes, because a hash table comes back in another order.
fn is_same<T: Serialize>(given: &T, copy: &T) -> bool {
    checksum::of(given) == checksum::of(copy)
}

/// Encodes one player's inputs and commands, and refuses those that would not run as given.
pub(crate) struct ValuePacker {
    bytes: Vec<u8>,
    /// The last input that passed. One that is held for many frames is decoded only once.
    checked_input: Vec<u8>,
}

impl ValuePacker {
    pub(crate) fn new() -> Self {
        Self {
            bytes: Vec::with_capacity(MAX_INPUT_BYTES),
            checked_input: Vec::with_capacity(MAX_INPUT_BYTES),
        }
    }

    pub(crate) fn input(&mut self, input: &impl Payload) -> Result<&[u8], Error> {
        input.encode_into(&mut self.bytes)?;
        check_size("the input", self.bytes.len(), MAX_INPUT_BYTES)?;
        if self.bytes.is_empty() || self.bytes != self.checked_input {
            input.check(&self.bytes)?;
            self.checked_input.clone_from(&self.bytes);
        }
        Ok(&self.bytes)
    }

    pub(crate) fn command(&mut self, command: &impl Payload) -> Result<&[u8], Error> {
        command.encode_into(&mut self.bytes)?;
        check_size("the command", self.bytes.len(), MAX_COMMAND_BYTES)?;
        command.check(&self.bytes)?;
        Ok(&self.bytes)
    }
}

/// Encodes a world, and refuses one that can't be loaded.
pub(super) fn encode_checked<T: Serialize + DeserializeOwned>(world: &T) -> Result<Vec<u8>, Error> {
    let bytes = encode(world)?;
    binary::read_back(&bytes, |copy| is_same(world, copy)).map_err(refused)?;
    Ok(bytes)
}

/// Encodes a value as [`Save::write`](crate::Save::write) does: for a saved game or the game's settings.
///
/// The bytes are postcard, followed once by the names and types of the value's fields and variants. So tagged
/// and untagged enums work, and so do skipped fields and variants.
///
/// # Errors
///
/// [`Error::Encode`] for `#[serde(flatten)]`, for a field that `skip_serializing_if` leaves out, and for nesting
/// past 128 levels.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    binary::encode(value, &mut bytes, DecodeAllowance::SAVE).map_err(refused)?;
    Ok(bytes)
}

/// Decodes what [`encode`] made, or plain postcard.
///
/// # Errors
///
/// [`Error::Decode`] if the bytes don't fit `T` or some are left over, if the value nests past 128 levels, or if
/// its collections would take more than 256 MiB of memory plus 64 times the size of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    binary::decode(bytes, DecodeAllowance::SAVE).map_err(undecodable)
}
