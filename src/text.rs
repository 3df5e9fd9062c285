//! Keeps text from users harmless: in names, on terminals and in logs.

use std::fmt::{self, Write};

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

/// The most characters, as a reader counts them, in a name.
pub(crate) const MAX_NAME_CHARS: usize = 32;
/// The most bytes in a name: one character can carry any number of combining marks.
pub(crate) const MAX_NAME_BYTES: usize = 256;
const DEFAULT_NAME: &str = "Player";

/// Whether `c` could move a cursor, break a line or flip the direction of the text around it.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `c` shows nothing by itself.
pub(crate) fn is_blank(c: char) -> bool {
    // These take up room: a Hangul filler, the empty Braille cell, annotation marks and a null notehead.
    let is_filler = matches!(
        c,
        '\u{115f}' | '\u{2800}' | '\u{fff9}'..='\u{fffc}' | '\u{1d159}'
    );
    c.is_whitespace() || c.width() == Some(0) || is_filler
}

/// A player's name as everyone will see it.
pub(crate) fn clean_name(raw: &str) -> String {
    let safe: String = raw.chars().filter(|&c| !is_unsafe(c)).collect();
    let mut name = String::new();
    // Further in, invisible characters shape Persian, Indic scripts and emoji.
    let characters = safe
        .graphemes(true)
        .skip_while(|character| character.chars().all(is_blank));
    for character in characters.take(MAX_NAME_CHARS) {
        if name.len() + character.len() > MAX_NAME_BYTES {
            break;
        }
        name.push_str(character);
    }
    match name.trim() {
        "" => DEFAULT_NAME,
        name => name,
    }
    .to_owned()
}

/// A password without what pasting it or reading it as a line leaves at its ends.
///
/// One that has nothing else stays whole, since an empty one would let everyone in.
pub(crate) fn trim_password(raw: &str) -> &str {
    let is_stray = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
            || (is_unsafe(c) && !c.is_control())
    };
    match raw.trim_matches(is_stray) {
        "" => raw,
        password => password,
    }
}

/// The longest start of `text` that fits `max_bytes` without splitting a character.
pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Displays text from another player so that it stays text on a terminal or in a log.
///
/// Control and text-direction characters appear as escapes.
///
/// ```
/// let chat = "gg\u{1b}[2J";
/// assert_eq!(tickwire::Escaped(chat).to_string(), r"gg\u{1b}[2J");
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if is_unsafe(c) {
                write!(f, "{}", c.escape_unicode())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_trimmed_and_lose_control_and_direction_characters() {
        assert_eq!(clean_name("  A\u{202e}n\u{1b}a\n "), "Ana");
        assert_eq!(clean_name(" \u{0}\t"), "Player");
    }

    #[test]
    fn a_name_that_shows_nothing_is_the_default() {
        let blanks = "\u{200b}\u{ad}\u{2062}\u{3164}\u{feff}\u{200d}\u{2060}\u{34f}\u{115f}\u{1160}\u{ffa0}\
                      \u{180e}\u{2800}\u{fe0f}\u{e0041}\u{3000}";
        for blank in blanks.chars() {
            assert_eq!(
                clean_name(&format!("{blank} {blank}")),
                "Player",
                "{blank:?}"
            );
        }
        assert_eq!(clean_name(blanks), "Player");
        assert_eq!(clean_name(&("\u{200b}".repeat(40) + "Ana")), "Ana");
    }

    #[test]
    fn real_names_stay_whole() {
        for name in [
            "علی\u{200c}رضا",
            "അര്\u{200d}ജുന്\u{200d}",
            "ශ්\u{200d}රී",
            "ᠨᠠᠷ\u{180e}ᠠ",
            "葛\u{e0100}城",
            "\u{1112}\u{1161}\u{11ab}",
            "น้ำฝน",
            "Nguye\u{302}\u{303}n Văn",
            "👩\u{200d}🚀",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "⠁⠝⠁",
            "_",
        ] {
            assert_eq!(clean_name(name), name);
        }
    }

    #[test]
    fn names_are_cut_between_characters() {
        assert_eq!(clean_name(&"e\u{301}".repeat(40)), "e\u{301}".repeat(32));
        let one_huge_character = format!("a{}", "\u{301}".repeat(500));
        assert_eq!(clean_name(&one_huge_character), "Player");
        assert_eq!(cut("aé", 2), "a");
    }
}
