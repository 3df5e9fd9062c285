//! The code that one player reads out, and the others type.

use std::fmt;
use std::str::FromStr;

use crate::text::is_blank;
use crate::wire::{Malformed, Reader, Writer};

/// Crockford's digits: none is taken for another, and there is no U to spell words with.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LENGTH: usize = 8;
const COUNT: u64 = 1 << (5 * LENGTH);

/// Names a room on a relay, such as `7KQ2-M9XD`. It is drawn from a million million, so it also keeps
/// strangers out.
///
/// ```
/// use tickwire::rooms::RoomCode;
///
/// let typed: RoomCode = " 7kq2 m9xd\n".parse()?;
/// assert_eq!(typed.to_string(), "7KQ2-M9XD");
/// # Ok::<(), tickwire::rooms::RoomCodeError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoomCode(u64);

/// Why a text is not a [`RoomCode`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RoomCodeError {
    /// It has this many letters and digits.
    #[error("a room's code has {LENGTH} letters and digits, and this has {0}")]
    Length(usize),
    /// It has a character that no code has.
    #[error("no room's code has the character {0:?}")]
    Character(char),
}

impl RoomCode {
    pub(crate) fn new(random: u64) -> Self {
        Self(random % COUNT)
    }

    /// Below 2⁴⁰.
    pub(crate) fn number(self) -> u64 {
        self.0
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_u64(self.0);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let number = Some(reader.u64()?).filter(|&it| it < COUNT);
        number.map(Self).ok_or(Malformed::Invalid("room code"))
    }
}

impl FromStr for RoomCode {
    type Err = RoomCodeError;

    /// Takes any letter case, and passes over spaces and dashes. O reads as 0, and I and L as 1.
    fn from_str(text: &str) -> Result<Self, RoomCodeError> {
        let (mut number, mut length) = (0, 0);
        for typed in text.chars() {
            // East Asian keyboards type wide letters, and phones turn a dash into a longer one.
            let narrow = match typed {
                '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(typed) - 0xfee0) as u8),
                _ => typed,
            };
            let digit = match narrow.to_ascii_uppercase() {
                '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{30fc}' => continue,
                blank if is_blank(blank) => continue,
                'O' => '0',
                'I' | 'L' => '1',
                other => other,
            };
            let value = DIGITS.iter().position(|&it| char::from(it) == digit);
            number = number << 5 | value.ok_or(RoomCodeError::Character(typed))? as u64;
            length += 1;
        }
        match length {
            LENGTH => Ok(Self(number)),
            _ => Err(RoomCodeError::Length(length)),
        }
    }
}

impl fmt::Display for RoomCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |place: usize| char::from(DIGITS[(self.0 >> (5 * place)) as usize % 32]);
        let mut text = String::from_iter((0..LENGTH).rev().map(digit));
        text.insert(LENGTH / 2, '-');
        f.pad(&text)
    }
}

impl fmt::Debug for RoomCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RoomCode({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_however_it_was_typed() {
        for typed in [
            "10AB-YZ19",
            "loabyzi9",
            " 1O ab – yz L9\r\n",
            "\u{feff}10AB\u{a0}YZ19\u{200b}",
            "１０ａｂーＹＺ１９",
        ] {
            assert_eq!(typed.parse::<RoomCode>().unwrap().to_string(), "10AB-YZ19");
        }
    }

    #[test]
    fn what_is_no_code_is_named() {
        let error = |text: &str| text.parse::<RoomCode>().unwrap_err();
        assert_eq!(error(""), RoomCodeError::Length(0));
        assert_eq!(error(&"A".repeat(99)), RoomCodeError::Length(99));
        assert_eq!(error("../ABCDEFGH"), RoomCodeError::Character('.'));
        assert!(!error("\u{1b}").to_string().contains('\u{1b}'));
    }
}
