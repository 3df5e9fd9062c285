//! The secret with which a player reclaims a seat.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::wire::{Malformed, Reader};

/// What a match keeps of a token: enough to know it again, and of no use for claiming the seat.
pub(crate) type TokenDigest = [u8; 16];

/// The secret with which a player reclaims a seat, even from a restarted game or in a saved match.
///
/// Store it with [`to_hex`](Self::to_hex) and read it back with `parse`. Whoever has it can take the
/// seat, so it has no `Display` and its `Debug` shows nothing.
#[derive(Clone, Copy, Eq)]
pub struct SeatToken(pub(crate) [u8; 16]);

impl SeatToken {
    /// Two bytes name the seat, for a saved game that has no roster. The other fourteen are random.
    pub(crate) fn new(seat: usize, mut random: [u8; 16]) -> Self {
        random[..2].copy_from_slice(&(seat as u16).to_be_bytes());
        Self(random)
    }

    pub(crate) fn seat(&self) -> usize {
        u16::from_be_bytes([self.0[0], self.0[1]]).into()
    }

    pub(crate) fn digest(&self) -> TokenDigest {
        let hash = Sha256::digest(self.0);
        std::array::from_fn(|at| hash[at])
    }

    /// The token as 32 hexadecimal digits.
    pub fn to_hex(&self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}

impl PartialEq for SeatToken {
    /// Looks at all the bits at once, so the time taken tells a guesser nothing.
    fn eq(&self, other: &Self) -> bool {
        std::hint::black_box(u128::from_ne_bytes(self.0) ^ u128::from_ne_bytes(other.0)) == 0
    }
}

impl fmt::Debug for SeatToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SeatToken(..)")
    }
}

/// Text that is not a [`SeatToken`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a seat token is 32 hexadecimal digits")]
#[non_exhaustive]
pub struct SeatTokenError;

impl FromStr for SeatToken {
    type Err = SeatTokenError;

    /// Ignores white space and a byte-order mark around the digits, as an editor may add them.
    fn from_str(text: &str) -> Result<Self, SeatTokenError> {
        let digits = text.trim_start_matches('\u{feff}').trim();
        if digits.len() != 32 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(SeatTokenError);
        }
        let number = u128::from_str_radix(digits, 16).map_err(|_| SeatTokenError)?;
        Ok(Self(number.to_be_bytes()))
    }
}

pub(crate) fn put_claim(out: &mut Vec<u8>, claim: Option<TokenDigest>) {
    out.push(claim.is_some().into());
    out.extend(claim.iter().flatten());
}

pub(crate) fn read_claim(reader: &mut Reader<'_>) -> Result<Option<TokenDigest>, Malformed> {
    reader.bool()?.then(|| reader.array()).transpose()
}
