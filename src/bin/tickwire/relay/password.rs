//! The relay's password, which must be one that players can type.

use std::env::{self, VarError};

use crate::failure::Failure;

/// Unlike a flag, it doesn't show in the list of processes.
const VARIABLE: &str = "TICKWIRE_PASSWORD";

/// The flag's value, or else the variable's. Empty means none.
pub fn choose(flag: Option<&str>) -> Result<String, Failure> {
    let refuse = |source, flaw| Failure::other(format_args!("{source} {flaw}"));
    let (source, password) = match (flag, env::var(VARIABLE)) {
        (Some(text), _) => ("--password", text.to_owned()),
        (None, Ok(text)) if is_quoted(&text) => {
            let flaw =
                "is in quotes, which players would have to type; remove them, or use --password";
            return Err(refuse(VARIABLE, flaw.to_owned()));
        }
        (None, Ok(text)) => (VARIABLE, text),
        (None, Err(VarError::NotPresent)) => return Ok(String::new()),
        (None, Err(VarError::NotUnicode(_))) => {
            return Err(refuse(
                VARIABLE,
                "is not UTF-8; save it in that encoding".to_owned(),
            ));
        }
    };
    match stray_character(&password) {
        Some((place, stray)) => {
            let flaw = format!(
                "{place} {}, which players would not type; remove it",
                describe(stray)
            );
            Err(refuse(source, flaw))
        }
        None => Ok(password),
    }
}

/// Docker's `--env-file` and the `set` of Windows keep the quotes.
fn is_quoted(text: &str) -> bool {
    let is_in = |quote| {
        text.strip_prefix(quote)
            .is_some_and(|rest| rest.ends_with(quote))
    };
    is_in('"') || is_in('\'')
}

fn stray_character(password: &str) -> Option<(&'static str, char)> {
    let is_unseen = |c: &char| c.is_control() || matches!(c, '\u{feff}' | '\u{200b}');
    let is_blank = |c: &char| c.is_whitespace() || is_unseen(c);
    let found = [
        ("starts with", password.chars().next().filter(is_blank)),
        ("ends in", password.chars().next_back().filter(is_blank)),
        ("contains", password.chars().find(is_unseen)),
    ];
    found
        .into_iter()
        .find_map(|(place, stray)| Some((place, stray?)))
}

fn describe(stray: char) -> String {
    match stray {
        ' ' => "a space".to_owned(),
        '\t' => "a tab".to_owned(),
        '\n' => "a line break".to_owned(),
        '\r' => "a carriage return, as from a file with Windows line ends".to_owned(),
        '\u{feff}' => "a byte order mark".to_owned(),
        other => format!("the invisible character U+{:04X}", u32::from(other)),
    }
}
