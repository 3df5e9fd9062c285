//! Lobby data: Steam's limits, and the keys under which a match describes itself.

use std::str::FromStr;

use steamworks::{LobbyId, Matchmaking, SteamId};

use super::config::{LobbyConfig, MAX_MEMBERS, Visibility};
use super::error::SteamError;
use crate::game_id::GameId;
use crate::text::{clean_name, cut};
use crate::transport::Advert;

const MAX_KEY_BYTES: usize = 255;
/// Steam's buffer is 8 KiB, with the NUL.
const MAX_VALUE_BYTES: usize = 8191;

const PREFIX: &str = "tickwire.";
/// Where to connect: the format's version, the host's Steam id and its virtual port.
const HOST: &str = "tickwire.host";
const HOST_FORMAT: &str = "1";
/// For a successor: who can find the lobby, its most members, and whether only they may connect.
const CONFIG: &str = "tickwire.lobby";
pub(super) const GAME: &str = "tickwire.game";
pub(super) const VERSION: &str = "tickwire.version";
pub(super) const JOINABLE: &str = "tickwire.joinable";
const CONTENT: &str = "tickwire.content";
const HOST_NAME: &str = "tickwire.host_name";
const PLAYERS: &str = "tickwire.players";
const MAX_PLAYERS: &str = "tickwire.max_players";
const PASSWORD: &str = "tickwire.password";

/// Checks what Steam would refuse, and `steamworks` would panic on.
pub(super) fn check(key: &str, value: &str) -> Result<(), SteamError> {
    for (what, text, limit) in [
        ("key", key, MAX_KEY_BYTES),
        ("value", value, MAX_VALUE_BYTES),
    ] {
        let len = text.len();
        if len > limit {
            return Err(SteamError::TooLong { what, len, limit });
        }
        if text.contains('\0') {
            return Err(SteamError::Nul);
        }
    }
    Ok(())
}

/// Checks an entry that the game wants to set. Steam ignores the case of keys.
pub(super) fn check_own(key: &str, value: &str) -> Result<(), SteamError> {
    check(key, value)?;
    if key.is_empty() || cut(key, PREFIX.len()).eq_ignore_ascii_case(PREFIX) {
        return Err(SteamError::ReservedKey);
    }
    Ok(())
}

/// `text` as a value that Steam takes.
pub(super) fn fit(text: &str) -> String {
    cut(text, MAX_VALUE_BYTES).replace('\0', " ")
}

pub(super) fn host_entry(host: SteamId, virtual_port: u16) -> (&'static str, String) {
    (HOST, format!("{HOST_FORMAT} {} {virtual_port}", host.raw()))
}

pub(super) fn read_host(matchmaking: &Matchmaking, lobby: LobbyId) -> Option<(SteamId, u16)> {
    parse_host(&matchmaking.lobby_data(lobby, HOST)?)
}

pub(super) fn config_entry(config: &LobbyConfig) -> (&'static str, String) {
    let (visibility, members) = (config.visibility as u8, config.max_members);
    let value = format!("{visibility} {members} {}", config.members_only);
    (CONFIG, value)
}

pub(super) fn read_config(matchmaking: &Matchmaking, lobby: LobbyId) -> Option<LobbyConfig> {
    parse_config(&matchmaking.lobby_data(lobby, CONFIG)?)
}

fn parse_config(value: &str) -> Option<LobbyConfig> {
    use Visibility::{Friends, Private, Public};
    let mut words = value.split(' ');
    let visibility = *[Private, Friends, Public].get(words.next()?.parse::<usize>().ok()?)?;
    let members = words.next()?.parse::<u16>().ok()?.clamp(1, MAX_MEMBERS);
    let config = LobbyConfig::new(visibility).with_max_members(members);
    Some(config.with_members_only(words.next()?.parse().ok()?))
}

/// Takes a lobby that we own out of searches.
pub(super) fn unlist(matchmaking: &Matchmaking, lobby: LobbyId) {
    if matchmaking.lobby_data(lobby, GAME).is_some() {
        matchmaking.set_lobby_data(lobby, GAME, "");
    }
}

fn parse_host(value: &str) -> Option<(SteamId, u16)> {
    let (id, port) = value
        .strip_prefix(HOST_FORMAT)?
        .strip_prefix(' ')?
        .split_once(' ')?;
    Some((SteamId::from_raw(id.parse().ok()?), port.parse().ok()?))
}

/// The game's name comes last, so that a search by it finds no half-written advert.
pub(super) fn advert_entries(advert: &Advert) -> [(&'static str, String); 8] {
    [
        (VERSION, fit(advert.game.version())),
        (CONTENT, advert.game.content_hash().to_string()),
        (HOST_NAME, fit(&advert.host_name)),
        (PLAYERS, advert.players.to_string()),
        (MAX_PLAYERS, advert.max_players.to_string()),
        (PASSWORD, advert.has_password.to_string()),
        (JOINABLE, advert.joinable.to_string()),
        (GAME, fit(advert.game.name())),
    ]
}

/// Reads an advert that a stranger wrote. `get` gives the value of a key.
pub(super) fn read_advert(get: impl Fn(&str) -> Option<String>) -> Option<Advert> {
    fn parse<T: FromStr>(value: Option<String>) -> Option<T> {
        value?.parse().ok()
    }
    let text = |key| cut(&get(key).unwrap_or_default(), GameId::MAX_TEXT_BYTES).to_owned();
    Some(Advert {
        game: GameId::new(text(GAME), text(VERSION)).with_content_hash(parse(get(CONTENT))?),
        host_name: clean_name(&get(HOST_NAME).unwrap_or_default()),
        players: parse(get(PLAYERS))?,
        max_players: parse(get(MAX_PLAYERS))?,
        joinable: parse(get(JOINABLE))?,
        has_password: parse(get(PASSWORD))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: [(&str, &str); 8] = [
        ("tickwire.version", "1.2"),
        ("tickwire.content", "255"),
        ("tickwire.host_name", "Ana"),
        ("tickwire.players", "0"),
        ("tickwire.max_players", "8"),
        ("tickwire.password", "false"),
        ("tickwire.joinable", "true"),
        ("tickwire.game", "arena"),
    ];

    fn read_with(changed: &str, to: &str) -> Option<Advert> {
        read_advert(|key| {
            let (_, value) = GOLDEN.iter().find(|entry| entry.0 == key)?;
            Some(if key == changed { to } else { value }.to_owned())
        })
    }

    #[test]
    fn the_format_is_fixed() {
        let advert = Advert::new(GameId::new("arena", "1.2").with_content_hash(255), "Ana", 8);
        assert_eq!(
            advert_entries(&advert),
            GOLDEN.map(|(key, value)| (key, value.to_owned()))
        );
        assert_eq!(read_with("", ""), Some(advert));
        let host = SteamId::from_raw(76);
        assert_eq!(
            host_entry(host, 777),
            ("tickwire.host", "1 76 777".to_owned())
        );
        assert_eq!(parse_host("1 76 777"), Some((host, 777)));
        let config = LobbyConfig::new(Visibility::Friends).with_max_members(8);
        assert_eq!(config_entry(&config), ("tickwire.lobby", "1 8 true".into()));
        assert_eq!(parse_config("1 8 true"), Some(config));
        assert_eq!(parse_config("3 8 true"), None);
    }

    #[test]
    fn a_strangers_data_is_cleaned_or_ignored() {
        assert_eq!(
            read_with(HOST_NAME, "\u{1b}Eve\n").unwrap().host_name,
            "Eve"
        );
        assert_eq!(read_with(PLAYERS, "-1"), None);
        for value in ["", "2 76 777", "11 76 777", "1 76", "1 76 70000"] {
            assert_eq!(parse_host(value), None);
        }
    }
}
