//! Compiled and never run, since it would start Steam.

use std::fmt::Debug;

use tickwire::GameId;
use tickwire::socket::{Client, Server, Socket, SocketConfig, SocketError};
use tickwire::steam::{
    CreatedOnSteam, Invite, Listing, Lobby, LobbyConfig, LobbyFilter, LobbyId, LobbyMember,
    LobbySearch, LobbyState, Steam, SteamError, SteamId, Visibility, steamworks,
};
use tickwire::transport::Advert;

type Fallible<T> = Result<T, SteamError>;
type Fresh = Socket<CreatedOnSteam>;

implement!([Clone + Debug + Send + Sync + 'static] Steam, Lobby);
implement!([Debug + Send + 'static] LobbySearch);
implement!([Clone + Eq + Debug + Send + Sync] Invite, Listing, LobbyConfig, LobbyFilter, LobbyState, LobbyMember, Visibility);
implement!([std::error::Error + Send + Sync + 'static] SteamError);

signatures! {
    Steam::init => fn(u32) -> Fallible<Steam>;
    Steam::with_client => fn(steamworks::Client) -> Fallible<Steam>;
    Steam::register_handlers => fn(&Steam);
    Steam::forward => fn(&Steam, &steamworks::CallbackResult);
    Steam::client => fn(&Steam) -> &steamworks::Client;
    Steam::id => fn(&Steam) -> SteamId;
    Steam::persona => fn(&Steam) -> String;
    Steam::next_invite => fn(&Steam) -> Option<Invite>;
    Steam::host => fn(&Steam, LobbyConfig) -> Fallible<(Socket<Server>, Lobby)>;
    Steam::join => fn(&Steam, LobbyId) -> Fallible<(Socket<Client>, Lobby)>;
    Steam::join_with => fn(&Steam, LobbyId, SocketConfig) -> Fallible<(Socket<Client>, Lobby)>;
    Steam::find_lobbies => fn(&Steam, &LobbyFilter) -> Fallible<LobbySearch>;
    Steam::lobby_data => fn(&Steam, LobbyId, &str) -> Option<String>;
    Lobby::state => fn(&Lobby) -> LobbyState;
    Lobby::id => fn(&Lobby) -> Option<LobbyId>;
    Lobby::host => fn(&Lobby) -> Option<SteamId>;
    Lobby::members => fn(&Lobby) -> Vec<LobbyMember>;
    Lobby::data => fn(&Lobby, &str) -> Option<String>;
    Lobby::set_data => fn(&Lobby, &str, &str) -> Fallible<()>;
    Lobby::invite => fn(&Lobby, SteamId) -> Fallible<()>;
    Lobby::open_invite_dialog => fn(&Lobby) -> Fallible<()>;
    Lobby::leave => fn(&Lobby);
    LobbySearch::poll => fn(&mut LobbySearch) -> Option<Fallible<Vec<Listing>>>;
    Socket::steam => fn(&Steam) -> Result<Fresh, SocketError>;
    Socket::steam_with_config => fn(&Steam, SocketConfig) -> Result<Fresh, SocketError>;
    Fresh::listen => fn(Fresh, u16) -> Result<Socket<Server>, SocketError>;
    Fresh::connect => fn(Fresh, SteamId, u16) -> Socket<Client>;
}

const _: fn(&GameId) = |game| {
    let _: LobbyConfig = LobbyConfig::new(Visibility::Friends)
        .with_max_members(8_u16)
        .with_members_only(true)
        .with_virtual_port(1_u16)
        .with_socket(SocketConfig::default());
    let _: LobbyFilter = LobbyFilter::new(game)
        .with_any_version(true)
        .with_unjoinable(true)
        .with_worldwide(true)
        .with_data("map", "delta");
};

fields!(Invite { lobby: LobbyId, friend: Option<SteamId> });
fields!(Listing {
    lobby: LobbyId,
    advert: Advert
});
fields!(LobbyMember {
    id: SteamId,
    persona: String
});

variants!(Visibility: Visibility::Private, Visibility::Friends, Visibility::Public);
variants!(LobbyState: LobbyState::Pending, LobbyState::Open, LobbyState::Ended(_));
variants!(SteamError:
    SteamError::NotRunning(_), SteamError::OutOfDate(_), SteamError::Library(_), SteamError::Offline,
    SteamError::SearchFailed(_), SteamError::LobbyNotOpen, SteamError::NotOwner,
    SteamError::MemberLimit(_), SteamError::TooLong { .. }, SteamError::Nul, SteamError::ReservedKey,
    SteamError::Refused(_), SteamError::Socket(_),
);
