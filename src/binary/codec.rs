//! Encoding and decoding, with a legend and bare, and the checks that read a value back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{CodecError, Problem};
use super::guard::{DecodeAllowance, Guard, MAX_DEPTH};
use super::likeness::Likeness;
use super::reader::{self, LegendUse};
use super::scribe::LegendScribe;
use super::{legend, writer};

/// Loading takes longer than saving, so only this much of a world is read back.
const READ_BACK_BYTES: usize = 256 << 10;

/// Whether `T` is made of the standard library's types and our ids alone, all of which bare postcard carries.
fn is_standard<T: ?Sized>() -> bool {
    let mut words =
        std::any::type_name::<T>().split(|c: char| !c.is_alphanumeric() && c != ':' && c != '_');
    words.all(|word| match word.split_once("::") {
        Some(("tickwire", path)) => path.starts_with("ids::"),
        Some((krate, _)) => matches!(krate, "core" | "alloc" | "std"),
        None => {
            let width = word.strip_prefix(['u', 'i', 'f']).unwrap_or(word);
            matches!(word, "bool" | "char" | "str" | "usize" | "isize")
                || width.bytes().all(|byte| byte.is_ascii_digit())
        }
    })
}

/// Replaces `out` with the value and its legend.
pub(crate) fn encode<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
    allowance: DecodeAllowance,
) -> Result<(), CodecError> {
    let scribe = writer::write(value, out, allowance)?;
    // An array of bytes could hold just what another value with a legend does.
    if !is_standard::<T>() || legend::split(out).is_some() {
        let value_len = out.len();
        scribe.write(out)?;
        legend::close(out, value_len);
    }
    scribe.give_back();
    Ok(())
}

/// Replaces `out` with the value alone, which is not to be sent before [`read_back_bare`] has passed it.
pub(crate) fn encode_bare<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
    writer::write(value, out, DecodeAllowance::MESSAGE).map(LegendScribe::give_back)
}

fn read_bare<'de, T: Deserialize<'de>>(bytes: &'de [u8], max_bytes: u64) -> Result<T, CodecError> {
    let mut postcard = postcard::Deserializer::from_bytes(bytes);
    let value = Guard::new(MAX_DEPTH, max_bytes).read(&mut postcard)?;
    reader::finish(postcard).map(|()| value)
}

fn read<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
    allowance: DecodeAllowance,
    uses: &mut LegendUse,
) -> Result<T, CodecError> {
    let max_bytes = allowance.for_bytes(bytes.len());
    match legend::split(bytes) {
        Some((value, legend)) => {
            reader::read(value, legend, Guard::new(MAX_DEPTH, max_bytes), uses)
        }
        None => read_bare(bytes, max_bytes),
    }
}

/// Decodes all of `bytes`, by their legend if they have one.
pub(crate) fn decode<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
    allowance: DecodeAllowance,
) -> Result<T, CodecError> {
    read(bytes, allowance, &mut LegendUse::default())
}

/// Decodes all of what [`encode_bare`] made.
pub(crate) fn decode_bare<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    read_bare(bytes, DecodeAllowance::MESSAGE.for_bytes(bytes.len()))
}

/// Whether `copy` differs from what the `bytes` with a legend hold only in the order of its lists.
fn is_reordered<T: Serialize>(bytes: &[u8], copy: &T) -> bool {
    let likeness = |bytes: &[u8]| decode::<Likeness>(bytes, DecodeAllowance::SAVE).ok();
    let mut again = Vec::new();
    encode(copy, &mut again, DecodeAllowance::SAVE).is_ok()
        && likeness(bytes).is_some_and(|given| Some(given) == likeness(&again))
}

/// Fails if a saved world, or the start of a large one, can't be loaded. `is_same` compares a loaded one with it.
pub(crate) fn read_back<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    is_same: impl FnOnce(&T) -> bool,
) -> Result<(), CodecError> {
    let Some((value, legend)) = legend::split(bytes) else {
        return Ok(());
    };
    let start = &value[..value.len().min(READ_BACK_BYTES)];
    let guard = Guard::new(MAX_DEPTH, DecodeAllowance::SAVE.for_bytes(bytes.len()));
    let mut uses = LegendUse::default();
    match reader::read(start, legend, guard, &mut uses) {
        _ if start.len() < value.len() && uses.ran_out() => Ok(()),
        Ok(copy) if uses.asked_for_types() && !is_same(&copy) && !is_reordered(bytes, &copy) => {
            Err(Problem::LoadsChanged.into())
        }
        Ok(_) => Ok(()),
        Err(error) => Err(unreadable(error)),
    }
}

/// Fails unless the bare `bytes` of `value` decode, on every peer, to something that `is_same` accepts.
pub(crate) fn read_back_bare<T: Serialize + DeserializeOwned>(
    value: &T,
    bytes: &[u8],
    is_same: impl Fn(&T) -> bool,
) -> Result<(), CodecError> {
    // A value can be twice as large on a peer with wider pointers.
    let bare = read_bare(bytes, DecodeAllowance::MESSAGE.for_bytes(bytes.len()) / 2);
    if bare.as_ref().is_ok_and(&is_same) {
        return Ok(());
    }
    let mut explained = Vec::new();
    encode(value, &mut explained, DecodeAllowance::MESSAGE)?;
    let error = match bare {
        Ok(copy) if is_reordered(&explained, &copy) => return Ok(()),
        Ok(_) => Problem::Changed.into(),
        Err(error) => unreadable(error),
    };
    // Reading it with a legend shows what it needed one for.
    let mut uses = LegendUse::with_shifts();
    let with_legend = read(&explained, DecodeAllowance::MESSAGE, &mut uses);
    let has_survived = |copy| is_same(copy) || is_reordered(&explained, copy);
    let cause = uses.cause(with_legend.as_ref().is_ok_and(has_survived));
    Err(match (error.problem(), cause) {
        (Problem::TooMuchMemory(_), _) => error,
        (_, Some(cause)) => cause.into(),
        (_, None) => with_legend.err().map_or(error, unreadable),
    })
}

fn unreadable(error: CodecError) -> CodecError {
    match error.problem() {
        Problem::Other(_) | Problem::LeftOver(_) => Problem::Unreadable(error.to_string()).into(),
        _ => error,
    }
}
