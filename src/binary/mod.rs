//! Turns serde values into bytes and back, so that a value arrives as it was given or is refused.
//!
//! The bytes are postcard, which holds no names and no types. Where the caller can read the value back, as with an
//! input or a command, that is all that is sent. Elsewhere only `Serialize` is known, which doesn't show whether
//! `Deserialize` will need names. So there a legend follows, which gives each name and type once.

mod codec;
mod error;
mod guard;
mod json;
mod legend;
mod likeness;
mod reader;
mod scribe;
mod table;
mod writer;

pub(crate) use codec::{decode, decode_bare, encode, encode_bare, read_back, read_back_bare};
pub(crate) use error::CodecError;
pub(crate) use guard::DecodeAllowance;
pub(crate) use json::{decode_json, encode_json};
