//! Reads compact binary from a peer, whose nesting must not overflow the stack.

use postcard::de_flavors::{Flavor, Slice};
use serde::Deserialize;

use super::error::DecodeError;

/// Hundreds of levels of any ordinary type, and a fraction of the smallest usual stack.
const MAX_STACK_BYTES: usize = 256 * 1024;

/// Postcard doesn't count its depth, but each level of a recursive type reads a byte. So the source of
/// the bytes can watch the stack.
struct Watched<'de> {
    bytes: Slice<'de>,
    stack_start: usize,
}

/// Postcard gives this for a type that needs a self-describing format, and has none for depth.
const TOO_DEEP: postcard::Error = postcard::Error::WontImplement;

fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

impl<'de> Flavor<'de> for Watched<'de> {
    type Remainder = &'de [u8];
    type Source = &'de [u8];

    #[inline]
    fn pop(&mut self) -> postcard::Result<u8> {
        if stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES {
            return Err(TOO_DEEP);
        }
        self.bytes.pop()
    }

    fn size_hint(&self) -> Option<usize> {
        self.bytes.size_hint()
    }

    #[inline]
    fn try_take_n(&mut self, count: usize) -> postcard::Result<&'de [u8]> {
        self.bytes.try_take_n(count)
    }

    fn finalize(self) -> postcard::Result<&'de [u8]> {
        self.bytes.finalize()
    }
}

pub(crate) fn decode<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T, DecodeError> {
    let source = Watched {
        bytes: Slice::new(bytes),
        stack_start: stack_position(),
    };
    let mut deserializer = postcard::Deserializer::from_flavor(source);
    let decoded =
        T::deserialize(&mut deserializer).and_then(|value| Ok((value, deserializer.finalize()?)));
    match decoded {
        Ok((value, [])) => Ok(value),
        Ok((_, rest)) => Err(format!("{} bytes are left over", rest.len())),
        Err(TOO_DEEP) => {
            Err("it nests too deeply, or its type needs a self-describing format".into())
        }
        Err(error) => Err(error.to_string()),
    }
    .map_err(DecodeError::Invalid)
}
