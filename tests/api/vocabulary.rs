//! The ids, reasons and errors at the crate's root.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use serde::{Serialize, de::DeserializeOwned};
use tickwire::{
    ConfigError, Error, Escaped, GameId, MAX_COMMAND_BYTES, MAX_INPUT_BYTES, PeerId, PlayerId,
    Reason, SeatToken, SeatTokenError, StepError, Tick,
};

use crate::{Outcome, game};

implement!([Copy + Default + Ord + Hash + Debug + Display + Serialize + DeserializeOwned + Send + Sync] Tick, PlayerId, PeerId);
implement!([Clone + Eq + Hash + Debug + Display + Send + Sync] GameId);
implement!([Copy + Eq + Debug + Send + Sync] SeatToken);
implement!([std::error::Error + Clone + PartialEq + Send + Sync + 'static] Error, ConfigError, Reason, SeatTokenError, StepError);

variants!(ConfigError:
    ConfigError::OutOfRange { setting: "", value: 0_u64, min: 0_u64, max: 0_u64, .. },
    ConfigError::HostMustListen, ConfigError::ClientMustDial,
);

variants!(Reason:
    Reason::Left, Reason::Closed(_), Reason::Kicked(_), Reason::Full, Reason::WrongGame(_),
    Reason::WrongVersion(_), Reason::WrongContent(_), Reason::WrongPassword, Reason::TooManyAttempts,
    Reason::Refused(_), Reason::Incompatible(_), Reason::TimedOut, Reason::FailedToConnect(_),
    Reason::Lost(_), Reason::ProtocolViolation(_), Reason::NotInLobby, Reason::SteamOffline,
    Reason::LobbyFull, Reason::LobbyGone, Reason::LobbyOwnerLeft, Reason::Finished,
    Reason::LoadingTimedOut, Reason::TooFarBehind, Reason::SeatExpired, Reason::Replaced,
    Reason::NoSnapshot, Reason::Other(_),
);
variants!(Error:
    Error::Config(_), Error::NoRandomness(_), Error::TooLarge { what: _, len: _, limit: _ },
    Error::Encode(_), Error::Decode(_), Error::TooManyCommands, Error::TooMuchChat, Error::NotAPlayer,
    Error::NotTheHost, Error::HostCannotSpectate, Error::MayNotPause, Error::NoSuchMember, Error::NoPlayers,
    Error::NotConnected, Error::LobbyClosed, Error::NotAReplay, Error::InvalidSpeed, Error::AlreadyRecording,
    Error::Record(_), Error::Replay(_),
);
variants!(StepError: StepError::NotInspected(_), StepError::Checksum(_, _), StepError::NotSaved(_));

#[test]
fn ids_wrap_plain_numbers_in_constants() {
    const NUMBERS: (u64, u16, usize, u64) = (
        Tick::new(1).get(),
        PlayerId::new(2).get(),
        PlayerId::new(3).index(),
        PeerId::HOST.get(),
    );
    assert_eq!(NUMBERS, (1, 2, 3, 0));
    assert_eq!(PeerId::new(0), PeerId::HOST);
}

#[test]
fn limits_do_not_shrink() {
    let limits: [usize; 3] = [MAX_INPUT_BYTES, MAX_COMMAND_BYTES, GameId::MAX_TEXT_BYTES];
    let promised = [1024, 64 * 1024, 64];
    assert!(
        limits
            .iter()
            .zip(promised)
            .all(|(&limit, least)| limit >= least),
        "{limits:?}"
    );
}

#[test]
fn what_a_game_stores_reads_back() -> Outcome {
    let id: GameId = game::id();
    let parts: (&str, &str, u64) = (id.name(), id.version(), id.content_hash());
    assert_eq!(parts, ("till", "1.0", 7));

    let hex = "000102030405060708090a0b0c0d0e0f";
    let token: Result<SeatToken, SeatTokenError> = hex.parse();
    assert_eq!(token?.to_hex(), hex);

    let saved: Vec<u8> = tickwire::encode::<(Tick, &str)>(&(Tick::new(300), "a"))?;
    assert_eq!(saved, [0xac, 0x02, 1, b'a']);
    assert_eq!(
        tickwire::decode::<(Tick, String)>(&saved)?,
        (Tick::new(300), "a".into())
    );

    assert_eq!(Escaped("\u{1b}").to_string(), r"\u{1b}");
    Ok(())
}
