//! Addresses as players type them.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::text::{Escaped, cut};

/// The port of an address that names none.
pub const DEFAULT_PORT: u16 = 7777;

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
/// How much of the offending text an error repeats.
const MAX_QUOTED_BYTES: usize = 64;

/// A host name or IP address, and a port. Parsing one never touches the network.
///
/// The port may be left out, and letter case and spaces around the parts don't matter.
///
/// ```
/// use tickwire::socket::Address;
///
/// let typed: Address = " Example.ORG ".parse()?;
/// assert_eq!(typed.to_string(), "example.org:7777");
/// assert_eq!("::1".parse::<Address>()?.to_string(), "[::1]:7777");
///
/// let error = "example.org:70000".parse::<Address>().unwrap_err();
/// assert_eq!(error.to_string(), "the port \"70000\" is not a number from 0 to 65535");
/// # Ok::<(), tickwire::socket::AddressError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    host: Host,
    port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Host {
    Ip(IpAddr),
    Name(String),
}

/// Why text is not an address. It displays as a sentence for the player.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// There is nothing but spaces.
    #[error("the address is empty; give a host name or an IP address")]
    Empty,
    /// It has a scheme or a path.
    #[error("the address is a URL; give only the host and port, as in example.org:7777")]
    Url,
    /// There is only a port.
    #[error("the address has no host; put one before the port, as in 192.168.1.5:7777")]
    MissingHost,
    /// What follows the colon, given here, is no port.
    #[error("the port \"{}\" is not a number from 0 to 65535", Escaped(.0))]
    InvalidPort(String),
    /// The host, given here, looks like an IP address and is none.
    #[error(
        "\"{}\" is not an IP address; they look like 192.168.1.5, ::1 or [::1]:7777",
        Escaped(.0)
    )]
    InvalidIp(String),
    /// An IPv6 address has a zone, which GNS can't use.
    #[error("an IPv6 zone (after the %) is not supported; use another address of the host")]
    Zone,
    /// The host name has this character.
    #[error("a host name can't contain {0:?}; it has only ASCII letters, digits, '-', '_' and '.'")]
    InvalidCharacter(char),
    /// The host name has this many bytes.
    #[error("the host name is {0} bytes, over the limit of {MAX_NAME_BYTES}")]
    NameTooLong(usize),
    /// This piece of the host name, between dots, is empty, too long, or has a hyphen at one end.
    #[error(
        "\"{}\" can't stand between the dots of a host name: each piece has 1 to {MAX_LABEL_BYTES} characters and no '-' at either end",
        Escaped(.0)
    )]
    InvalidLabel(String),
    /// A URL starts like this, which is neither `ws://` nor `wss://`.
    #[error("a game's URL starts with ws:// or wss://, not like \"{}\"", Escaped(.0))]
    Scheme(String),
    /// A URL's path has this character.
    #[error("a URL's path can't contain {0:?}; escape it with %, as in %20 for a space")]
    InvalidPath(char),
    /// A URL's path is too long.
    #[error("the URL's path is {len} bytes, over the limit of {limit}")]
    PathTooLong {
        /// Its size, with the query.
        len: usize,
        /// The most allowed.
        limit: usize,
    },
}

impl Address {
    /// The host name in lower case, unless the host is an IP address.
    pub fn name(&self) -> Option<&str> {
        match &self.host {
            Host::Ip(_) => None,
            Host::Name(name) => Some(name),
        }
    }

    /// The IP address and port, unless the host is a name.
    pub fn socket_addr(&self) -> Option<SocketAddr> {
        match self.host {
            Host::Ip(ip) => Some(SocketAddr::new(ip, self.port)),
            Host::Name(_) => None,
        }
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn parse(text: &str, default_port: u16) -> Result<Self, AddressError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(AddressError::Empty);
        }
        if text.contains('/') {
            return Err(AddressError::Url);
        }
        let (host, port) = split(text)?;
        let port = port.map_or(Ok(default_port), parse_port)?;
        Ok(Self { host, port })
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self {
            host: Host::Ip(address.ip()),
            port: address.port(),
        }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        Self::parse(text, DEFAULT_PORT)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Ip(ip) => SocketAddr::new(*ip, self.port).fmt(f),
            Host::Name(name) => write!(f, "{name}:{}", self.port),
        }
    }
}

fn split(text: &str) -> Result<(Host, Option<&str>), AddressError> {
    if let Some(bracketed) = text.strip_prefix('[') {
        let invalid = || AddressError::InvalidIp(quote(text));
        let (ip, rest) = bracketed.split_once(']').ok_or_else(invalid)?;
        let port = match rest.trim_start() {
            "" => None,
            rest => Some(rest.strip_prefix(':').ok_or_else(invalid)?),
        };
        return Ok((parse_ipv6(ip.trim())?, port));
    }
    match text.split_once(':') {
        None => Ok((parse_host(text)?, None)),
        Some((_, rest)) if rest.contains(':') => Ok((parse_ipv6(text)?, None)),
        Some((host, port)) => Ok((parse_host(host.trim_end())?, Some(port))),
    }
}

fn parse_ipv6(text: &str) -> Result<Host, AddressError> {
    if text.contains('%') {
        return Err(AddressError::Zone);
    }
    let ip = Ipv6Addr::from_str(text).map_err(|_| AddressError::InvalidIp(quote(text)))?;
    Ok(Host::Ip(ip.into()))
}

fn parse_host(text: &str) -> Result<Host, AddressError> {
    if is_digits(text) {
        return Err(AddressError::MissingHost);
    }
    // A resolver would read "192.168.1", "010.0.0.1" or "0x7f.1" as some address, so they are no names.
    if text
        .split('.')
        .all(|piece| is_digits(piece) || is_hex(piece))
    {
        let ip = IpAddr::from_str(text).map_err(|_| AddressError::InvalidIp(quote(text)))?;
        return Ok(Host::Ip(ip));
    }
    let allowed = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if let Some(character) = text.chars().find(|c| !allowed(c)) {
        return Err(AddressError::InvalidCharacter(character));
    }
    let name = text.strip_suffix('.').unwrap_or(text);
    if name.len() > MAX_NAME_BYTES {
        return Err(AddressError::NameTooLong(name.len()));
    }
    match name.split('.').find(|label| !is_label(label)) {
        Some(label) => Err(AddressError::InvalidLabel(quote(label))),
        None => Ok(Host::Name(text.to_ascii_lowercase())),
    }
}

fn parse_port(text: &str) -> Result<u16, AddressError> {
    let text = text.trim();
    let port = text.parse().ok().filter(|_| is_digits(text));
    port.ok_or_else(|| AddressError::InvalidPort(quote(text)))
}

fn is_label(label: &str) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&label.len()) && !label.starts_with('-') && !label.ends_with('-')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'x' | b'X', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit))
}

fn quote(text: &str) -> String {
    cut(text, MAX_QUOTED_BYTES).to_owned()
}

/// Text, a [`SocketAddr`] or an [`Address`]: what a socket can listen on or connect to.
pub trait ToAddress {
    /// Converts it, without a name lookup.
    fn to_address(&self) -> Result<Address, AddressError>;
}

impl ToAddress for str {
    fn to_address(&self) -> Result<Address, AddressError> {
        self.parse()
    }
}

impl ToAddress for String {
    fn to_address(&self) -> Result<Address, AddressError> {
        self.parse()
    }
}

impl ToAddress for SocketAddr {
    fn to_address(&self) -> Result<Address, AddressError> {
        Ok((*self).into())
    }
}

impl ToAddress for Address {
    fn to_address(&self) -> Result<Address, AddressError> {
        Ok(self.clone())
    }
}

impl<T: ToAddress + ?Sized> ToAddress for &T {
    fn to_address(&self) -> Result<Address, AddressError> {
        (**self).to_address()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::AddressError::*;
    use super::*;

    #[test]
    fn what_players_type_is_understood() {
        for (typed, meant) in [
            ("192.168.1.5", "192.168.1.5:7777"),
            ("\t192.168.1.5 : 80\n", "192.168.1.5:80"),
            ("0.0.0.0:0", "0.0.0.0:0"),
            ("LocalHost", "localhost:7777"),
            ("My_PC.local.:65535", "my_pc.local.:65535"),
            ("1password.example", "1password.example:7777"),
            ("::1", "[::1]:7777"),
            ("[::1]", "[::1]:7777"),
            ("[ FE80::A ] : 9", "[fe80::a]:9"),
        ] {
            assert_eq!(typed.to_address().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_cannot_work_names_its_cause() {
        for (typed, error) in [
            (" \u{a0}", Empty),
            ("https://example.org", Url),
            ("example.org/play", Url),
            (":7777", MissingHost),
            ("7777", MissingHost),
            ("host:70000", InvalidPort("70000".into())),
            ("host:+1", InvalidPort("+1".into())),
            ("host:", InvalidPort(String::new())),
            ("192.168.1", InvalidIp("192.168.1".into())),
            ("0x7f000001", InvalidIp("0x7f000001".into())),
            ("300.1.1.1:5", InvalidIp("300.1.1.1".into())),
            ("[::1", InvalidIp("[::1".into())),
            ("[::1]7777", InvalidIp("[::1]7777".into())),
            ("a:1:2", InvalidIp("a:1:2".into())),
            ("fe80::1%eth0", Zone),
            ("my host", InvalidCharacter(' ')),
            ("bücher.example", InvalidCharacter('ü')),
            ("a..b", InvalidLabel(String::new())),
            ("-a.b", InvalidLabel("-a".into())),
            (&"a".repeat(254), NameTooLong(254)),
        ] {
            assert_eq!(typed.to_address(), Err(error), "{typed}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 4000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn text_round_trips_or_gives_a_printable_error(text in r"[\[\]:.aF01 %é\x1b-]{0,12}") {
            match text.to_address() {
                Ok(address) => prop_assert_eq!(address.to_string().parse(), Ok(address)),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}
