//! A `ws://` or `wss://` URL, or a bare address, as a player types it.

use std::fmt;
use std::str::FromStr;

use crate::socket::{Address, AddressError, DEFAULT_PORT};
use crate::text::cut;

/// Web servers refuse request lines not much longer than this.
const MAX_PATH_BYTES: usize = 4096;
const MAX_QUOTED_BYTES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Url {
    is_secure: bool,
    address: Address,
    /// With the query. It starts with a slash.
    path: String,
}

impl Url {
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn is_secure(&self) -> bool {
        self.is_secure
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    fn scheme(is_secure: bool) -> (&'static str, u16) {
        if is_secure { ("wss", 443) } else { ("ws", 80) }
    }
}

/// Whether it starts like `wss//`, which would otherwise dial a host named `wss`.
fn lacks_colon(text: &str) -> bool {
    let start = text.split_once("//").map_or("", |(start, _)| start);
    (["ws", "wss", "http", "https"].iter()).any(|scheme| start.eq_ignore_ascii_case(scheme))
}

/// Quotes the start of `text`, but none of a `user:password@`.
fn wrong_scheme(text: &str) -> AddressError {
    let start = match text.find('/') {
        Some(slash) if text.contains('@') => {
            &text[..text.len() - text[slash..].trim_start_matches('/').len()]
        }
        _ => text,
    };
    AddressError::Scheme(cut(start, MAX_QUOTED_BYTES).into())
}

impl FromStr for Url {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let (is_secure, default_port, rest) = match text.split_once(":/") {
            Some((scheme, rest)) if !scheme.contains(['/', '?', '#']) => {
                let is_secure = scheme.eq_ignore_ascii_case("wss");
                let (name, port) = Self::scheme(is_secure);
                let rest = rest
                    .strip_prefix('/')
                    .filter(|_| scheme.eq_ignore_ascii_case(name));
                (is_secure, port, rest.ok_or_else(|| wrong_scheme(text))?)
            }
            _ if lacks_colon(text) => return Err(wrong_scheme(text)),
            _ => (false, DEFAULT_PORT, text),
        };
        // A fragment never travels.
        let rest = rest.split_once('#').map_or(rest, |(rest, _)| rest.trim());
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // Any other error would repeat the password in `user:password@host`.
        if host.contains('@') {
            return Err(AddressError::InvalidCharacter('@'));
        }
        let address = Address::parse(host, default_port)?;
        let is_allowed = |c: &char| c.is_ascii_graphic() && !"\"<>\\`".contains(*c);
        if let Some(character) = path.chars().find(|c| !is_allowed(c)) {
            return Err(AddressError::InvalidPath(character));
        }
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
        if path.len() > MAX_PATH_BYTES {
            return Err(AddressError::PathTooLong {
                len: path.len(),
                limit: MAX_PATH_BYTES,
            });
        }
        Ok(Self {
            is_secure,
            address,
            path,
        })
    }
}

/// Without the scheme's own port, since some web servers match the `Host` header letter for letter.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, port) = Self::scheme(self.is_secure);
        let address = self.address.to_string();
        let host = address.strip_suffix(&format!(":{port}"));
        write!(f, "{scheme}://{}{}", host.unwrap_or(&address), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::AddressError::*;
    use super::{MAX_PATH_BYTES, Url};

    #[test]
    fn what_players_type_is_understood() {
        for (typed, meant, port) in [
            ("example.org", "ws://example.org:7777/", 7777),
            ("example.org:81/", "ws://example.org:81/", 81),
            ("ws://example.org", "ws://example.org/", 80),
            ("ws://example.org:443", "ws://example.org:443/", 443),
            (" WSS://Example.ORG/Game\r\n", "wss://example.org/Game", 443),
            ("\u{a0}wss:// a.b : 443 /", "wss://a.b/", 443),
            ("wss://a.b?room=1#top", "wss://a.b/?room=1", 443),
            ("a.b/?next=ws://c", "ws://a.b:7777/?next=ws://c", 7777),
            ("ws://[::1]", "ws://[::1]/", 80),
            ("ws://[::80]:8080/x", "ws://[::80]:8080/x", 8080),
            ("::1", "ws://[::1]:7777/", 7777),
        ] {
            let url: Url = typed.parse().unwrap();
            assert_eq!((url.to_string(), url.address.port()), (meant.into(), port));
        }
    }

    #[test]
    fn what_cannot_work_names_its_cause() {
        let (len, limit) = (MAX_PATH_BYTES + 1, MAX_PATH_BYTES);
        for (typed, error) in [
            ("ws://", Empty),
            ("https://a.b", Scheme("https://a.b".into())),
            ("wss:/a.b", Scheme("wss:/a.b".into())),
            ("ws://:80", MissingHost),
            ("ws://a.b:http", InvalidPort("http".into())),
            ("ws://ana:secret@a.b", InvalidCharacter('@')),
            ("ws://a.b/my game", InvalidPath(' ')),
            ("ws://a.b/x\r\nCookie: y", InvalidPath('\r')),
            (
                &format!("a/{}", "b".repeat(limit)),
                PathTooLong { len, limit },
            ),
        ] {
            assert_eq!(typed.parse::<Url>(), Err(error), "{typed}");
        }
    }
}
