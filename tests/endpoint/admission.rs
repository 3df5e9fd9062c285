//! Who gets in, and what those who don't are told.

use std::net::SocketAddr;

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, JoinRequest, Lane, Role, SendError, To};
use tickwire::sim::{Link, Network};
use tickwire::transport::Identity;
use tickwire::{GameId, PeerId, Reason};

use crate::format::client_of_raw_host;
use crate::raw::Raw;
use crate::rig::{HOST, Rig, config, ms, secs};

#[test]
fn peers_are_listed_in_join_order_with_clean_names() {
    let mut rig = Rig::new(1, config().with_name("Host"));
    let long = "e\u{301}".repeat(40);
    for name in [" A\u{202e}na\n", "", &long] {
        rig.join(Link::wan(), config().with_name(name)).unwrap();
    }
    rig.clients[0].send(HOST, Lane::Reliable, b"hello").unwrap();
    rig.run(secs(2));
    let peers = Vec::from_iter(rig.host.peers().map(|peer| (peer.id.get(), peer.name)));
    assert_eq!(peers, [(1, "Ana"), (2, "Player"), (3, &long[..32 * 3])]);
    let ana = rig.host.peer(PeerId::new(1)).unwrap();
    assert!((ms(50)..ms(70)).contains(&ana.ping) && matches!(ana.identity, Identity::Address(_)));
    assert!(
        ana.stats.messages_received == 1
            && ana.stats.bytes_received >= 6
            && ana.stats.bytes_sent > 0
    );
    assert_eq!(
        (rig.host.role(), rig.host.local_id()),
        (Role::Host, Some(HOST))
    );
    assert_eq!(rig.host.port(), rig.host.lan_addr().map(|addr| addr.port()));

    let client = &rig.clients[1];
    assert_eq!(
        (client.role(), client.local_id()),
        (Role::Client, Some(PeerId::new(2)))
    );
    assert!(
        matches!(&client.events[..], [Event::Connected { peer: HOST, name, .. }] if name == "Host")
    );
    assert_eq!(Vec::from_iter(client.peers().map(|peer| peer.id)), [HOST]);
}

#[test]
fn each_refusal_has_its_reason_and_the_hosts_game_hears_nothing() {
    let game = |name, version, hash| {
        EndpointConfig::new(GameId::new(name, version).with_content_hash(hash))
    };
    let right = game("test", "1.0", 7).with_password("sesame");
    let cases = [
        (game("other", "1.0", 7), Reason::WrongGame("test".into())),
        (game("test", "1.1", 7), Reason::WrongVersion("1.0".into())),
        (game("test", "1.0", 8), Reason::WrongContent(7)),
        (game("test", "1.0", 7), Reason::WrongPassword),
        (
            right.clone().with_password("sesame\0"),
            Reason::WrongPassword,
        ),
        (right.clone().with_password("Sesame"), Reason::WrongPassword),
        (right.clone(), Reason::Full),
    ];
    for seed in 0..10 {
        let mut rig = Rig::new(seed, right.clone().with_max_clients(1));
        rig.join(Link::lan(), right.clone()).unwrap();
        for (config, reason) in cases.clone() {
            assert_eq!(
                rig.join(Link::wan().with_loss(0.2), config),
                Err(reason),
                "seed {seed}"
            );
        }
        assert_eq!(rig.host.events.len(), 1);
    }
}

#[test]
fn a_host_takes_1024_clients_at_once_and_no_more() {
    let mut rig = Rig::new(1, config().with_max_clients(1024));
    for _ in 0..1025 {
        rig.dial(Link::wan(), config());
    }
    rig.until(secs(10), |rig| {
        rig.clients.iter().all(|client| client.is_answered())
    });
    let refusals = Vec::from_iter(rig.clients.iter().filter_map(|client| client.reason()));
    assert_eq!(
        (rig.host.peers().count(), refusals),
        (1024, vec![Reason::Full])
    );
}

fn join_from(rig: &mut Rig, address: &str, password: &str) -> Result<PeerId, Reason> {
    let client = rig.dial(Link::lan(), config().with_password(password));
    let address: SocketAddr = address.parse().unwrap();
    rig.network
        .set_identity(rig.nodes[client], Identity::Address(address));
    rig.answer(client)
}

#[test]
fn guesses_are_limited_per_address_and_then_tell_nothing() {
    let mut rig = Rig::new(1, config().with_password("sesame"));
    for guess in 0..5 {
        let address = format!("[fd00::{guess}]:{guess}");
        assert_eq!(
            join_from(&mut rig, &address, "guess"),
            Err(Reason::WrongPassword)
        );
    }
    assert_eq!(
        join_from(&mut rig, "[fd00::9]:1", "sesame"),
        Err(Reason::TooManyAttempts)
    );
    join_from(&mut rig, "10.0.0.2:1", "sesame").unwrap();
    rig.run(secs(5));
    assert_eq!(
        join_from(&mut rig, "[fd00::9]:1", "guess"),
        Err(Reason::WrongPassword)
    );
    assert_eq!(
        join_from(&mut rig, "[fd00::9]:1", "guess"),
        Err(Reason::TooManyAttempts)
    );
    rig.run(secs(5));
    join_from(&mut rig, "[fd00::9]:1", "sesame").unwrap();
}

fn request(rig: &mut Rig, token: &str) -> (usize, JoinRequest) {
    rig.host.events.clear();
    let client = rig.dial(Link::wan(), config().with_name("Bo").with_token(token));
    rig.until(secs(5), |rig| !rig.host.events.is_empty());
    match rig.host.events.pop() {
        Some(Event::JoinRequest(request)) => (client, request),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_game_decides_on_a_token_in_its_own_time() {
    let mut rig = Rig::new(1, config().with_approval(true).with_max_clients(1));
    let (client, stranger) = request(&mut rig, "forged");
    assert_eq!((stranger.name(), stranger.token()), ("Bo", &b"forged"[..]));
    let text = "no ".repeat(100);
    rig.host.reject(&stranger, &text);
    assert_eq!(rig.answer(client), Err(Reason::Refused(text)));

    let (client, forgotten) = request(&mut rig, "");
    assert!(matches!(rig.answer(client), Err(Reason::Refused(text)) if text.contains("in time")));
    rig.host.approve(&forgotten);

    let ((first, invited), (second, late)) =
        (request(&mut rig, "invite"), request(&mut rig, "invite"));
    rig.run(secs(15));
    assert_eq!(
        rig.clients[first].send(To::All, Lane::Reliable, b""),
        Err(SendError::NotConnected(HOST))
    );
    rig.host.approve(&invited);
    rig.host.approve(&late);
    assert_eq!(
        (rig.answer(first), rig.answer(second)),
        (Ok(PeerId::new(1)), Err(Reason::Full))
    );
}

#[test]
fn secrets_stay_out_of_debug_output() {
    let secretive = config()
        .with_password("hunter2")
        .with_token("hunter2")
        .with_approval(true);
    let mut rig = Rig::new(1, secretive.clone());
    rig.dial(Link::lan(), secretive.clone());
    rig.until(secs(5), |rig| !rig.host.events.is_empty());
    let shown = format!(
        "{secretive:?} {:?} {:?}",
        rig.host.endpoint, rig.host.events
    );
    assert!(
        shown.contains("JoinRequest") && !shown.contains("hunter2") && !shown.contains("104, 117")
    );
}

#[test]
fn half_open_handshakes_are_bounded_in_number_and_time() {
    let mut rig = Rig::new(1, config().with_max_clients(1));
    rig.frame = ms(1);
    let mut idlers = Vec::from_iter((0..65).map(|_| Raw::connect(&mut rig)));
    assert!(idlers.iter().all(|idler| idler.closed.is_none()));
    assert_eq!(
        rig.join(Link::lan(), config()),
        Err(Reason::TooManyAttempts)
    );
    rig.run(secs(1));
    rig.join(Link::lan(), config()).unwrap();
    assert_eq!(idlers[0].close_code(&mut rig).0, 9);
    assert_eq!(idlers[64].close_code(&mut rig).0, 12);
    assert!(rig.network.elapsed() < secs(11));
}

#[test]
fn a_host_that_is_absent_or_mute_fails_the_join() {
    let mut rig = Rig::new(1, config());
    rig.network.kill(rig.host_node);
    assert!(matches!(
        rig.join(Link::lan(), config()),
        Err(Reason::FailedToConnect(_))
    ));
    assert!(rig.clients[0].is_closed());

    let (mut rig, _mute_host) = client_of_raw_host(config());
    assert_eq!(
        rig.answer(0),
        Err(Reason::FailedToConnect("the host did not answer".into()))
    );
}

#[test]
fn the_advert_follows_the_clients() {
    let locked = config()
        .with_password("x")
        .with_max_clients(1)
        .with_name("Ana");
    let mut rig = Rig::new(1, locked.clone());
    let advert = |rig: &Rig| {
        let advert = rig.network.advert(rig.host_node).unwrap();
        assert!(advert.has_password && advert.host_name == "Ana");
        (advert.players, advert.max_players, advert.joinable)
    };
    assert_eq!(advert(&rig), (1, 2, true));
    let peer = rig.join(Link::lan(), locked).unwrap();
    assert_eq!(advert(&rig), (2, 2, false));
    rig.host.kick(peer, "").unwrap();
    assert_eq!(advert(&rig), (1, 2, true));
    rig.host.close("");
    assert_eq!(advert(&rig), (1, 2, false));
}

#[test]
fn settings_out_of_range_are_errors() {
    let cases = [
        (
            config().with_max_clients(0),
            "the number of clients is 0, but must be from 1 to 1024",
        ),
        (config().with_max_clients(1025), "is 1025"),
        (
            config().with_password("x".repeat(257)),
            "password's length in bytes is 257",
        ),
        (config().with_token([0; 4097]), "token's length"),
        (config().with_timeout(ms(0)), "time-out"),
        (config().with_lane_bytes(0), "lane"),
        (config().with_max_transfer_bytes(usize::MAX), "transfer"),
        (
            EndpointConfig::new(GameId::new("x".repeat(65), "")),
            "game name",
        ),
    ];
    for (config, text) in cases {
        let error = Endpoint::host(Network::new(1).listen(), config).unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }
    let (mut rig, longest) = (
        Rig::new(1, config().with_timeout(std::time::Duration::MAX)),
        [0; 4096],
    );
    rig.join(Link::lan(), config().with_token(longest)).unwrap();
    rig.run(secs(2));
}
