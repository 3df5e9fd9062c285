//! What players type or store, and the check that text stays text.

use std::fmt::Display;

use tickwire::socket::Address;
use tickwire::{Escaped, SeatToken};

/// Panics if `text` could move a cursor, break a line or flip the text around it.
#[track_caller]
pub fn assert_plain(text: impl Display) {
    let text = text.to_string();
    assert_eq!(Escaped(&text).to_string(), text);
}

#[track_caller]
pub fn assert_name(name: &str) {
    assert_plain(name);
    assert!(
        (1..=256).contains(&name.len()) && name.trim() == name,
        "{name:?}"
    );
}

pub fn address(input: &[u8]) {
    match String::from_utf8_lossy(input).parse::<Address>() {
        Ok(address) => {
            assert_plain(&address);
            assert_ne!(address.name().is_some(), address.socket_addr().is_some());
            assert_eq!(address.to_string().parse(), Ok(address));
        }
        Err(error) => {
            assert_plain(&error);
            assert!(error.to_string().len() < 1024);
        }
    }
}

pub fn address_seeds() -> Vec<Vec<u8>> {
    let typed = [
        " Example.ORG. : 80",
        "192.168.1.5",
        "[::ffff:1.2.3.4]:7777",
        "fe80::1%2",
        "a://b",
    ];
    typed.map(Vec::from).into()
}

pub fn token(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(token) = text.parse::<SeatToken>() {
        assert!(text.to_ascii_lowercase().contains(&token.to_hex()));
        assert_eq!(token.to_hex().parse(), Ok(token));
    }
}

pub fn token_seeds() -> Vec<Vec<u8>> {
    vec!["\u{feff} 00112233445566778899AABBccddeeff\r\n".into()]
}
