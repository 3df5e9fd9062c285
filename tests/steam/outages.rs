//! Steam and its relay go away, and come back.

use std::time::{Duration, Instant};

use tickwire::endpoint::Event as EndpointEvent;
use tickwire::steam::{LobbyConfig, LobbyFilter, LobbyState, Visibility};
use tickwire::transport::{Transport, TransportEvent};
use tickwire::{Event, PeerId, Reason, State};

use crate::lobbies::{names, search};
use crate::matches::Peer;
use crate::party::*;
use crate::stage::*;

/// Takes away a user's Steam and relay, until `wifi_on`. Steam puts them out of their lobby.
fn wifi_off(player: &Player, user: User) {
    for command in ["logoff", "cut", "evict"] {
        player.hub(command, user.id);
    }
}

fn wifi_on(player: &Player, user: User) {
    for command in ["mend", "logon"] {
        player.hub(command, user.id);
    }
}

/// The Wi-Fi of `dropped`, who is one of the two players, is off for 10 s.
fn play_through_an_outage(stage: &mut Stage, dropped: User) {
    stage.role(ANA, |ana| {
        let (mut host, lobby) = Peer::host_for_two(ana);
        host.wait("playing");
        wifi_off(ana, dropped);
        let start = Instant::now();
        host.until(|_, event| matches!(event, Some(Event::MemberDropped(..))).then_some(()));
        host.until(|_, _| {
            ana.posted("cut off")
                .filter(|_| start.elapsed() >= Duration::from_secs(10))
        });
        wifi_on(ana, dropped);
        host.wait("back");
        host.until(|_, _| (names(&lobby) == ["Ana", "Ben"]).then_some(()));
        assert_eq!(
            (lobby.state(), lobby.id()),
            (LobbyState::Open, Some(ana.lobby()))
        );
        host.call_time();
        host.finish_in_sync(ANA, &[BEN], 2);
    });
    stage.role(BEN, |ben| {
        let mut guest = Peer::join(ben, ben.lobby(), game());
        guest.play_to(60);
        let seat = guest.until(|session, _| session.local_player());
        ben.post("playing", "");
        let reason = guest.until(|_, event| match event? {
            Event::Reconnecting(reason) => Some(reason),
            Event::Ended(reason) => panic!("{reason}"),
            _ => None,
        });
        let expected = if dropped.id == BEN.id {
            Reason::SteamOffline
        } else {
            Reason::LobbyOwnerLeft
        };
        assert_eq!(reason, expected);
        ben.post("cut off", "");
        let returned = guest.until(|session, _| match session.state() {
            State::Running => session.local_player(),
            State::Ended(reason) => panic!("{reason}"),
            _ => None,
        });
        assert_eq!(returned, seat);
        ben.post("back", "");
        guest.finish_in_sync(BEN, &[ANA], 2);
    });
}

#[test]
fn a_guest_whose_wifi_drops_dials_again_and_keeps_its_seat() {
    play(|stage| play_through_an_outage(stage, BEN));
}

#[test]
fn a_host_whose_wifi_drops_gets_its_guest_and_its_lobby_back() {
    play(|stage| play_through_an_outage(stage, ANA));
}

#[test]
fn a_host_that_is_logged_off_for_a_moment_keeps_its_lobby() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            ana.hub("logoff", ANA.id);
            host.until(|lobby| lobby.state() != LobbyState::Open);
            assert_eq!(host.lobby.state(), LobbyState::Pending);
            ana.hub("logon", ANA.id);
            host.until(|lobby| lobby.state() == LobbyState::Open);
            ana.post("back", "");
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            ben.wait("back");
            Party::admitted(ben);
            ben.post("done", "");
        });
    });
}

fn public_with_map(player: &Player) -> Party<'_> {
    let host = Party::host(player, LobbyConfig::new(Visibility::Public));
    host.lobby.set_data("map", "dunes").unwrap();
    host
}

fn on_dunes() -> LobbyFilter {
    LobbyFilter::new(&game()).with_data("map", "dunes")
}

#[test]
fn a_host_that_was_put_out_takes_its_lobby_back_from_a_guest() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = public_with_map(ana);
            host.wait("admitted");
            ana.hub("logoff", ANA.id);
            ana.hub("evict", ANA.id);
            host.until(|lobby| lobby.state() == LobbyState::Pending);
            host.wait("unlisted");
            ana.hub("logon", ANA.id);
            host.wait("found");
            host.lobby.set_data("map", "ice").unwrap();
            host.wait("done");
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            guest.wait("listed");
            ben.post("admitted", "");
            guest.until(|lobby| lobby.data("map").is_some_and(|map| map == "ice"));
            assert_eq!(guest.lobby.state(), LobbyState::Open);
            ben.post("done", "");
        });
        stage.role(CAT, |cat| {
            cat.until(|| search(cat, &on_dunes()).pop());
            cat.post("listed", "");
            cat.until(|| search(cat, &on_dunes()).is_empty().then_some(()));
            cat.post("unlisted", "");
            let listing = cat.until(|| search(cat, &on_dunes()).pop());
            assert_eq!(listing.lobby, cat.lobby());
            Party::admitted(cat);
            cat.post("found", "");
        });
    });
}

#[test]
fn a_lobby_that_an_outage_emptied_is_made_again_and_its_guest_may_return() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = public_with_map(ana);
            host.wait("admitted");
            wifi_off(ana, ANA);
            wifi_off(ana, BEN);
            host.until(|lobby| lobby.state() == LobbyState::Pending);
            host.wait("cut off");
            wifi_on(ana, ANA);
            host.until(|lobby| {
                lobby.state() == LobbyState::Open && lobby.id() != Some(ana.lobby())
            });
            wifi_on(ana, BEN);
            host.wait("returned");
            host.wait("found");
        });
        stage.role(BEN, |ben| {
            let (mut socket, _) = ben.steam().join(ben.lobby()).unwrap();
            let connects = |socket: &mut dyn Transport| {
                ben.until(|| {
                    socket.poll(Instant::now());
                    match socket.next_event()? {
                        TransportEvent::Connected(_) => Some(true),
                        TransportEvent::Closed { .. } => Some(false),
                        _ => None,
                    }
                })
            };
            assert!(connects(&mut socket));
            ben.post("admitted", "");
            assert!(!connects(&mut socket));
            ben.post("cut off", "");
            ben.until(|| ben.steam().client().user().logged_on().then_some(()));
            ben.until(|| {
                socket.reconnect().unwrap();
                connects(&mut socket).then_some(())
            });
            ben.post("returned", "");
        });
        stage.role(CAT, |cat| {
            let is_new = |listing: &tickwire::steam::Listing| listing.lobby != cat.lobby();
            let listing = cat.until(|| search(cat, &on_dunes()).pop().filter(is_new));
            Party::join(cat, listing.lobby).connected();
            cat.post("found", "");
        });
    });
}

#[test]
fn a_transfer_stays_under_the_relays_rate_limit() {
    play(|stage| {
        stage.role(ANA, |ana| {
            let mut host = Party::host(ana, private());
            let ben = host.connected();
            host.endpoint
                .messages()
                .send_transfer(ben, 0, vec![7; 5 << 20])
                .unwrap();
            while !matches!(host.next(), EndpointEvent::Message(_)) {}
            assert!(!standin_was_called("the relay's rate limit"));
        });
        stage.role(BEN, |ben| {
            let mut guest = Party::admitted(ben);
            while !matches!(guest.next(), EndpointEvent::TransferReceived { .. }) {}
            guest.say(PeerId::HOST, "thanks");
            guest.disconnected();
        });
    });
}
