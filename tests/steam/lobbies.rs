//! Making, finding, describing and leaving lobbies.

use tickwire::endpoint::EndpointConfig;
use tickwire::steam::{
    Listing, Lobby, LobbyConfig, LobbyFilter, LobbyState, SteamError, Visibility,
};
use tickwire::{GameId, PeerId, Reason};

use crate::party::*;
use crate::stage::*;

pub fn search(player: &Player, filter: &LobbyFilter) -> Vec<Listing> {
    let mut search = player.steam().find_lobbies(filter).unwrap();
    let found = player.until(|| search.poll()).unwrap();
    assert!(search.poll().is_none());
    found
}

pub fn names(lobby: &Lobby) -> Vec<String> {
    lobby
        .members()
        .into_iter()
        .map(|member| member.persona)
        .collect()
}

#[test]
fn a_search_finds_public_lobbies_by_game_version_and_data() {
    play(|stage| {
        let lobbies = [
            ("hidden", Visibility::Private, game()),
            ("friends", Visibility::Friends, game()),
            ("other", Visibility::Public, GameId::new("chess", "1.0")),
            ("old", Visibility::Public, GameId::new(game().name(), "0.9")),
            ("current", Visibility::Public, game()),
        ];
        let mut previous = None;
        for ((persona, visibility, game), id) in lobbies.into_iter().zip(CAT.id..) {
            let before = previous.replace(persona);
            stage.role(User { id, persona }, |host| {
                before.map(|cue| host.wait(cue));
                let config = EndpointConfig::new(game).with_name(persona);
                let party = Party::host_with(host, LobbyConfig::new(visibility), config);
                if persona == "current" {
                    party.lobby.set_data("map", "dunes").unwrap();
                }
                host.post(persona, "is open");
                host.wait("searched");
            });
        }
        stage.role(BEN, |ben| {
            let filter = LobbyFilter::new(&game());
            let dunes = filter
                .clone()
                .with_data("map", "dunes")
                .with_worldwide(true);
            let found = ben.until(|| search(ben, &dunes).pop());
            assert_eq!(
                ben.steam().lobby_data(found.lobby, "map").as_deref(),
                Some("dunes")
            );
            let hosts = |filter| {
                Vec::from_iter(
                    search(ben, &filter)
                        .into_iter()
                        .map(|it| it.advert.host_name),
                )
            };
            assert_eq!(hosts(filter.clone()), ["current"]);
            assert_eq!(
                hosts(filter.clone().with_any_version(true)),
                ["old", "current"]
            );
            assert!(hosts(filter.with_data("map", "ice")).is_empty());
            ben.post("searched", "");
        });
    });
}

#[test]
fn lobby_data_and_members_follow_the_game() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let config = config(&ana.steam()).with_max_clients(1);
            let mut host = Party::host_with(ana, LobbyConfig::new(Visibility::Public), config);
            host.lobby.set_data("map", "dunes").unwrap();
            let ben = host.connected();
            assert_eq!(names(&host.lobby), ["Ana", "Ben"]);
            host.say(ben, "welcome");
            assert_eq!(host.disconnected(), Reason::Left);
            host.until(|lobby| names(lobby) == ["Ana"]);
            host.wait("seen");
        });
        stage.role(BEN, |ben| {
            let (joinable, any) = (
                LobbyFilter::new(&game()),
                LobbyFilter::new(&game()).with_unjoinable(true),
            );
            let with_players = |count| {
                ben.until(|| {
                    search(ben, &any)
                        .pop()
                        .filter(|it| it.advert.players == count)
                })
            };
            let listing = with_players(1);
            assert_eq!(
                (listing.advert.max_players, listing.advert.joinable),
                (2, true)
            );

            let mut guest = Party::join(ben, listing.lobby);
            guest.connected();
            guest.hear("welcome");
            assert_eq!(guest.lobby.host(), Some(ANA.steam_id()));
            assert_eq!(guest.lobby.data("map").as_deref(), Some("dunes"));
            assert!(matches!(
                guest.lobby.set_data("map", "ice"),
                Err(SteamError::NotOwner)
            ));
            ben.until(|| search(ben, &joinable).is_empty().then_some(()));
            assert!(!with_players(2).advert.joinable);

            let lobby = guest.lobby.clone();
            drop(guest);
            assert_eq!(lobby.state(), LobbyState::Ended(Reason::Left));
            ben.until(|| {
                search(ben, &joinable)
                    .pop()
                    .filter(|it| it.advert.players == 1)
            });
            ben.post("seen", "");
        });
    });
}

#[test]
fn bad_strings_and_sizes_are_errors() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let steam = ana.steam();
            for members in [0, 251, u16::MAX] {
                let error = steam.host(private().with_max_members(members)).unwrap_err();
                assert!(matches!(error, SteamError::MemberLimit(given) if given == members));
            }
            let nul_game = GameId::new("a\0b", "1\0");
            let lobby = Party::host_with(
                ana,
                LobbyConfig::new(Visibility::Public),
                EndpointConfig::new(nul_game.clone()),
            );
            ana.until(|| search(ana, &LobbyFilter::new(&nul_game)).pop());
            let lobby = &lobby.lobby;

            let (key, value) = ("k".repeat(255), "v".repeat(8191));
            lobby.set_data(&key, &value).unwrap();
            assert_eq!(lobby.data(&key).as_ref(), Some(&value));
            let error = |key: &str, value: &str| lobby.set_data(key, value).unwrap_err();
            assert!(matches!(
                error(&(key + "k"), ""),
                SteamError::TooLong {
                    len: 256,
                    limit: 255,
                    ..
                }
            ));
            assert!(matches!(
                error("k", &(value + "v")),
                SteamError::TooLong { len: 8192, .. }
            ));
            assert!(matches!(
                (error("k\0", ""), error("k", "\0")),
                (SteamError::Nul, SteamError::Nul)
            ));
            assert!(matches!(
                error("TickWire.host", "1"),
                SteamError::ReservedKey
            ));
            assert_eq!(
                (
                    lobby.data("\0"),
                    steam.lobby_data(lobby.id().unwrap(), "\0")
                ),
                (None, None)
            );
            let filter = LobbyFilter::new(&game()).with_data("\0", "");
            assert!(matches!(steam.find_lobbies(&filter), Err(SteamError::Nul)));

            lobby.open_invite_dialog().unwrap();
            assert!(standin_was_called(
                "SteamAPI_ISteamFriends_ActivateGameOverlayInviteDialog"
            ));
            lobby.leave();
            assert!(matches!(
                lobby.invite(BEN.steam_id()),
                Err(SteamError::LobbyNotOpen)
            ));
        });
    });
}

#[test]
fn a_member_is_admitted_even_if_the_host_hears_of_them_late() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host_with(ana, private(), config(&ana.steam()));
            ana.hub("lag", format!("{} 500", ANA.id));
            ana.post("lobby", host.lobby.id().unwrap().raw());
            host.connected();
            host.hear("made it");
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            guest.say(PeerId::HOST, "made it");
            guest.disconnected();
        });
    });
}

#[test]
fn dropping_an_older_socket_keeps_the_lobby_for_a_newer_one() {
    play(|stage| {
        stage.role(ANA, |ana| Party::host(ana, private()).wait("done"));
        stage.role(BEN, |ben| {
            let older = Party::admitted(ben);
            let mut newer = Party::join(ben, ben.lobby());
            drop(older);
            newer.connected();
            assert_eq!(names(&newer.lobby), ["Ana", "Ben"]);
            ben.post("done", "");
        });
    });
}

#[test]
fn a_lobby_that_opens_after_its_socket_was_dropped_is_left() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let steam = ana.steam();
            drop(steam.host(private()).unwrap());
            let has_left = || standin_was_called("SteamAPI_ISteamMatchmaking_LeaveLobby");
            assert!(!has_left());
            ana.until(|| (steam.next_invite().is_none() && has_left()).then_some(()));
        });
    });
}

#[test]
fn entering_another_lobby_leaves_the_first_and_keeps_its_connection() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            host.connected();
            host.hear("still here");
            host.until(|lobby| names(lobby) == ["Ana"]);
            ana.post("done", "");
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            let own = Party::host_with(ben, private(), config(&ben.steam()));
            assert_eq!(guest.lobby.state(), LobbyState::Ended(Reason::Left));
            guest.say(PeerId::HOST, "still here");
            guest.wait("done");
            assert_eq!(own.lobby.state(), LobbyState::Open);
        });
    });
}

#[test]
fn a_joiner_who_enters_before_the_hosts_data_waits_for_it() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host_with(ana, private(), config(&ana.steam()));
            let (id, steam) = (host.lobby.id().unwrap(), ana.steam());
            let set = |value: &str| {
                assert!(
                    steam
                        .client()
                        .matchmaking()
                        .set_lobby_data(id, "tickwire.host", value)
                )
            };
            let entry = host.lobby.data("tickwire.host").unwrap();
            set("");
            ana.post("lobby", id.raw());
            host.until(|lobby| lobby.members().len() == 2);
            set(&entry);
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            Party::admitted(ben);
            ben.post("done", "");
        });
    });
}
