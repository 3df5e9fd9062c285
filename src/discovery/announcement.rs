//! An [`Advert`] as the entries of a DNS TXT record. `docs/discovery.md` has the format.

use crate::game_id::GameId;
use crate::text::{clean_name, cut};
use crate::transport::Advert;

const FORMAT_VERSION: &str = "1";
/// A TXT entry holds 255 bytes, key included.
const MAX_HOST_NAME_BYTES: usize = 255 - "name=".len();

/// `revision` makes each record new. A cache that still holds an equal one would miss the change back.
pub(crate) fn encode(advert: &Advert, revision: u64) -> [(&'static str, String); 10] {
    let game = &advert.game;
    [
        ("txtvers", FORMAT_VERSION.into()),
        ("game", cut(game.name(), GameId::MAX_TEXT_BYTES).into()),
        (
            "version",
            cut(game.version(), GameId::MAX_TEXT_BYTES).into(),
        ),
        ("content", format!("{:016x}", game.content_hash())),
        (
            "name",
            cut(&clean_name(&advert.host_name), MAX_HOST_NAME_BYTES).into(),
        ),
        ("players", advert.players.to_string()),
        ("max", advert.max_players.to_string()),
        ("joinable", u8::from(advert.joinable).to_string()),
        ("password", u8::from(advert.has_password).to_string()),
        ("revision", revision.to_string()),
    ]
}

/// Reads entries that anyone on the LAN may have written. Unknown keys are skipped, and of a repeated
/// key the first counts.
pub(crate) fn decode(entries: &[(&str, &[u8])]) -> Option<Advert> {
    let text = |key: &str, max_bytes: usize| {
        let (_, value) = entries
            .iter()
            .find(|(found, _)| found.eq_ignore_ascii_case(key))?;
        str::from_utf8(value)
            .ok()
            .filter(|text| text.len() <= max_bytes)
    };
    let count = |key| text(key, 5)?.parse::<u16>().ok();
    let flag = |key| {
        count(key)
            .filter(|&number| number <= 1)
            .map(|number| number == 1)
    };
    text("txtvers", 1).filter(|&version| version == FORMAT_VERSION)?;
    let game = GameId::new(
        text("game", GameId::MAX_TEXT_BYTES)?,
        text("version", GameId::MAX_TEXT_BYTES)?,
    );
    Some(Advert {
        game: game.with_content_hash(u64::from_str_radix(text("content", 16)?, 16).ok()?),
        host_name: clean_name(text("name", MAX_HOST_NAME_BYTES)?),
        players: count("players")?,
        max_players: count("max")?,
        joinable: flag("joinable")?,
        has_password: flag("password")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: [(&str, &[u8]); 9] = [
        ("txtvers", b"1"),
        ("game", b"arena"),
        ("version", b"1.2"),
        ("content", b"00000000000000ff"),
        ("name", b"Zo\xc3\xab"),
        ("players", b"3"),
        ("max", b"8"),
        ("joinable", b"1"),
        ("password", b"0"),
    ];

    fn advert() -> Advert {
        let game = GameId::new("arena", "1.2").with_content_hash(255);
        Advert {
            players: 3,
            ..Advert::new(game, "Zoë", 8)
        }
    }

    fn decode_with(key: &str, value: &[u8]) -> Option<Advert> {
        decode(&[&[(key, value)], &GOLDEN[..]].concat())
    }

    #[test]
    fn version_1_never_changes() {
        let [encoded @ .., revision] = encode(&advert(), 4);
        assert_eq!(revision, ("revision", "4".into()));
        assert_eq!(
            encoded
                .each_ref()
                .map(|(key, value)| (*key, value.as_bytes())),
            GOLDEN
        );
        assert_eq!(decode(&GOLDEN), Some(advert()));
        assert_eq!(decode_with("later", b"\xff"), Some(advert()));
    }

    #[test]
    fn a_missing_or_bad_entry_voids_the_announcement() {
        for missing in 0..GOLDEN.len() {
            assert_eq!(
                decode(&[&GOLDEN[..missing], &GOLDEN[missing + 1..]].concat()),
                None
            );
        }
        let bad: [(&str, &[u8]); 8] = [
            ("txtvers", b"2"),
            ("game", &[b'a'; 65]),
            ("VERSION", b"\xff"),
            ("content", b"10000000000000000"),
            ("players", b"65536"),
            ("max", b"-1"),
            ("joinable", b""),
            ("password", b"2"),
        ];
        for (key, value) in bad {
            assert_eq!(decode_with(key, value), None, "{key}");
        }
    }

    #[test]
    fn a_name_is_cleaned_on_arrival() {
        let advert = decode_with("name", "\u{1b}\u{202e}Eve\n".as_bytes());
        assert_eq!(advert.unwrap().host_name, "Eve");
    }

    #[test]
    fn the_longest_texts_fit_their_entries() {
        let long = "é".repeat(200);
        let advert = Advert::new(GameId::new(&long, &long), "👍🏽".repeat(99), u16::MAX);
        let encoded = encode(&advert, u64::MAX);
        assert!(
            encoded
                .iter()
                .all(|(key, value)| key.len() + 1 + value.len() <= 255)
        );
        assert!(
            decode(
                &encoded
                    .each_ref()
                    .map(|(key, value)| (*key, value.as_bytes()))
            )
            .is_some()
        );
    }
}
