//! A game that has a `steamworks::Client` of its own.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::endpoint::{Endpoint, Event};
use tickwire::socket::SocketConfig;
use tickwire::steam::steamworks::{
    CallbackResult, Client, GameLobbyJoinRequested, LobbyChatUpdate,
};
use tickwire::steam::{LobbyId, Steam};

use crate::party::*;
use crate::stage::*;

/// Joins `lobby`, running `pump` each frame, and gives the first event.
fn first_event(player: &Player, steam: &Steam, lobby: LobbyId, pump: impl Fn()) -> Event {
    let mut endpoint = Endpoint::join(steam.join(lobby).unwrap().0, config(steam)).unwrap();
    player.until(|| {
        pump();
        endpoint.poll(Instant::now());
        endpoint.next_event()
    })
}

fn reason(event: Event) -> Reason {
    match event {
        Event::Disconnected { reason, .. } => reason,
        other => panic!("not disconnected: {other:?}"),
    }
}

#[test]
fn the_game_keeps_its_handlers_and_forwards_what_it_likes() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            host.lobby.invite(BEN.steam_id()).unwrap();
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            let client = Client::init_app(APP_ID).unwrap();
            let (sender, heard) = mpsc::channel();
            let _handler = client.register_callback(move |request: GameLobbyJoinRequested| {
                sender.send(request.lobby_steam_id).unwrap();
            });
            let steam = Steam::with_client(client.clone()).unwrap();
            let pump = || client.process_callbacks(|callback| steam.forward(&callback));

            ben.hub("click", BEN.id);
            let invite = ben.until(|| {
                pump();
                steam.next_invite()
            });
            assert_eq!(heard.try_recv(), Ok(invite.lobby));
            assert!(matches!(
                first_event(ben, &steam, invite.lobby, pump),
                Event::Connected { .. }
            ));
            assert_eq!(
                reason(first_event(ben, &steam, LobbyId::from_raw(1), pump)),
                Reason::LobbyGone
            );
            ben.post("done", "");
        });
    });
}

#[test]
fn we_never_run_the_games_callbacks_and_say_so_if_nobody_does() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let steam = Steam::with_client(Client::init_app(APP_ID).unwrap()).unwrap();
            let hasty = SocketConfig::default().with_connect_timeout(Duration::from_millis(200));
            let (socket, _) = steam.join_with(LobbyId::from_raw(1), hasty).unwrap();
            let reason = disconnected(ana, &mut Endpoint::join(socket, config(&steam)).unwrap());
            assert!(
                reason.to_string().ends_with("it must run its callbacks"),
                "{reason}"
            );
            assert!(!standin_was_called("SteamAPI_ManualDispatch_RunFrame"));
        });
    });
}

#[test]
fn a_failed_join_has_its_cause_only_once_our_handlers_are_asked_for() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let steam = Steam::with_client(Client::init_app(APP_ID).unwrap()).unwrap();
            let join = || {
                reason(first_event(ana, &steam, LobbyId::from_raw(1), || {
                    steam.client().run_callbacks()
                }))
            };
            assert!(matches!(join(), Reason::FailedToConnect(_)));
            steam.register_handlers();
            assert_eq!(join(), Reason::LobbyGone);
        });
    });
}

#[test]
fn the_documented_callback_loop_survives_what_steamworks_cannot_convert() {
    play(|stage| {
        stage.role(ANA, |ana| Party::host(ana, private()).wait("done"));
        stage.role(BEN, |ben| {
            let client = Client::init_app(APP_ID).unwrap();
            let steam = Steam::with_client(client.clone()).unwrap();
            let (_socket, lobby) = steam.join(ben.lobby()).unwrap();
            let next = |pick: fn(CallbackResult) -> Option<String>| {
                ben.until(|| {
                    let mut picked = None;
                    client.process_callbacks(|callback| {
                        steam.forward(&callback);
                        picked = picked.take().or(pick(callback));
                    });
                    picked
                })
            };
            next(|callback| matches!(callback, CallbackResult::LobbyEnter(_)).then(String::new));
            wait_open(ben, &lobby);
            for (flags, change) in [
                (2 | 4, "Disconnected"),
                (2 | 8 | 16, "Banned"),
                (64, "Left"),
                (1, "Entered"),
            ] {
                ben.hub("change", format!("{} {flags}", ANA.id));
                let seen = next(|callback| match callback {
                    CallbackResult::LobbyChatUpdate(update) => {
                        Some(format!("{:?}", update.member_state_change))
                    }
                    _ => None,
                });
                assert_eq!(seen, change);
            }
            ben.hub("connect", format!("{} 104 105 255 33", BEN.id));
            let text = next(|callback| match callback {
                CallbackResult::GameRichPresenceJoinRequested(request) => Some(request.connect),
                _ => None,
            });
            assert_eq!(text, "hi");
            ben.post("done", "");
        });
    });
}

#[test]
fn a_game_that_forwards_from_its_handlers_keeps_the_one_for_member_changes() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let client = Client::init_app(APP_ID).unwrap();
            let (sender, heard) = mpsc::channel();
            let _changes = client.register_callback(move |update: LobbyChatUpdate| {
                _ = sender.send(update.user_changed)
            });
            let steam = Steam::with_client(client.clone()).unwrap();
            let forwarder = steam.clone();
            let _entries = client.register_callback(move |entry| {
                forwarder.forward(&CallbackResult::LobbyEnter(entry))
            });
            let (_socket, lobby) = steam.host(private()).unwrap();
            let opened = ana.until(|| {
                client.run_callbacks();
                lobby.id()
            });
            ana.post("lobby", opened.raw());
            let joiner = ana.until(|| {
                client.run_callbacks();
                heard.try_recv().ok()
            });
            assert_eq!(joiner, BEN.steam_id());
            ana.post("done", "");
        });
        stage.role(BEN, |ben| Party::join(ben, ben.lobby()).wait("done"));
    });
}
