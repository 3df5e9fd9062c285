//! The types that a game's players send, and how they become bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Error;
use crate::binary;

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
/// Serde types travel as postcard, which is compact and not self-describing: untagged enums, flattened
/// fields and `skip_serializing_if` don't work. A value that nests more than 128 levels deep is
/// [`Undecodable`](crate::Event::Undecodable) on every peer.
pub trait Payload: sealed::Codec + Send + 'static {}

impl<T: sealed::Codec + Send + 'static> Payload for T {}

/// An input or a command that travels exactly as given, for games with an encoding of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RawBytes(pub Vec<u8>);

pub(super) mod sealed {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::session::error::Error;
    use crate::session::game::{RawBytes, append, decode};

    pub trait Codec: Sized {
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error>;
        fn decode_from(bytes: &[u8]) -> Result<Self, Error>;
    }

    impl<T: Serialize + DeserializeOwned> Codec for T {
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error> {
            append(self, out)
        }

        fn decode_from(bytes: &[u8]) -> Result<Self, Error> {
            decode(bytes)
        }
    }

    impl Codec for RawBytes {
        fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), Error> {
            out.extend_from_slice(&self.0);
            Ok(())
        }

        fn decode_from(bytes: &[u8]) -> Result<Self, Error> {
            Ok(Self(bytes.to_vec()))
        }
    }
}

fn append<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
    let extended = postcard::to_extend(value, std::mem::take(out));
    *out = extended.map_err(|error| Error::Encode(error.to_string()))?;
    Ok(())
}

/// Encodes a value as [`Save::write`](crate::Save::write) does: for a saved game or the game's settings.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    append(value, &mut out)?;
    Ok(out)
}

/// Decodes what [`encode`] made. Bytes left over are an error, and so is nesting past 128 levels.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    binary::decode(bytes).map_err(Error::Decode)
}
