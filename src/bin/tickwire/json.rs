//! JSON in printable ASCII, so that no text from a player can act on the terminal that shows it.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use tickwire::GameId;

struct Ascii;

impl Formatter for Ascii {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        fragment.encode_utf16().try_for_each(|unit| match unit {
            0x20..0x7f => out.write_all(&[unit as u8]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, Ascii))?;
    writeln!(out)
}

/// A 64-bit hash or seed as text, because many JSON readers round numbers past 53 bits.
pub fn hex(number: u64) -> String {
    format!("{number:016x}")
}

pub fn game(game: &GameId) -> Value {
    json!({
        "name": game.name(),
        "version": game.version(),
        "content_hash": hex(game.content_hash()),
    })
}
