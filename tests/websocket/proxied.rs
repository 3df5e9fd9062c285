//! Behind a real nginx, set up as the manual says.

use std::io::Read;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use tickwire::websocket::{WebSocket, WebSocketConfig};
use tickwire::{Event, MatchConfig, Reason, StartRule, State};

use crate::nginx::{Authority, Nginx, manuals_location};
use crate::rig::{PATIENCE, assert_fails_to_connect, listen, listen_with};
use crate::table::{Player, Table, config};

const FAR_YEAR: i32 = 3000;

fn trusting(authority: &Authority) -> WebSocketConfig {
    // As Windows saves it.
    let pem = format!("\u{feff}{}", authority.root().replace('\n', "\r\n"));
    WebSocketConfig::default().with_root_certificate(pem)
}

#[test]
fn a_match_with_a_big_world_runs_over_wss() {
    let (authority, (listener, addr)) = (Authority::new("ours"), listen());
    let certificate = authority.issue("localhost", FAR_YEAR);
    let nginx = Nginx::start(Some(&certificate), &manuals_location(addr.port(), ""));
    let url = format!("wss://localhost:{}/game", nginx.port);
    let mut table = Table::host(listener, config(), MatchConfig::new(1).with_max_players(3));
    table.run(1);
    let map = &mut table.0[0].worlds.confirmed_mut().map;
    map.resize(1 << 20, 0);
    tickwire::sim::Rng::new(1).fill(map);
    for _ in 0..2 {
        let dialler = WebSocket::connect_with(&url, &trusting(&authority));
        table.join(dialler.unwrap(), config());
    }
    table.run(90);
    table.finish_in_sync();
}

#[test]
fn each_bad_certificate_and_each_wrong_turn_gives_its_reason() {
    let (ours, foreign) = (Authority::new("ours"), Authority::new("foreign"));
    let (listener, addr) = listen();
    let locations = manuals_location(addr.port(), "") + "location / { return 404; }";
    let good = ours.issue("localhost", FAR_YEAR);
    drop(listener);
    for (certificate, scheme, path, words) in [
        (&ours.issue("localhost", 2001), "wss", "game", "has expired"),
        (
            &foreign.issue("localhost", FAR_YEAR),
            "wss",
            "game",
            "issuer",
        ),
        (
            &ours.issue("other.test", FAR_YEAR),
            "wss",
            "game",
            "another name",
        ),
        (&good, "wss", "chess", "404 Not Found; check the path"),
        (&good, "wss", "game", "502 Bad Gateway; the host behind it"),
        (&good, "ws", "game", "400 Bad Request"),
    ] {
        let nginx = Nginx::start(Some(certificate), &locations);
        let url = format!("{scheme}://localhost:{}/{path}", nginx.port);
        assert_fails_to_connect(&url, &trusting(&ours), words);
    }
    let nginx = Nginx::start(Some(&good), &locations);
    let url = format!("wss://localhost:{}/game", nginx.port);
    assert_fails_to_connect(&url, &WebSocketConfig::default(), "issuer");
}

#[test]
fn a_proxy_that_drops_the_upgrade_headers_is_told_apart_from_a_wrong_path() {
    let (_listener, addr) = listen();
    let nginx = Nginx::start(
        None,
        &format!("location /game {{ proxy_pass http://{addr}; }}"),
    );
    let url = format!("ws://127.0.0.1:{}/game", nginx.port);
    assert_fails_to_connect(&url, &WebSocketConfig::default(), "pass on the Upgrade");
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_named_proxy_is_believed_about_the_players_address() {
    use tickwire::transport::{Identity, Transport};

    let proxy = "127.0.0.2".parse().unwrap();
    let trusted = WebSocketConfig::default().with_trusted_proxy(proxy);
    for (config, seen) in [(trusted, "127.0.0.1"), (Default::default(), "127.0.0.2")] {
        let (listener, addr) = listen_with(&config);
        let nginx = Nginx::start(
            None,
            &manuals_location(addr.port(), "proxy_bind 127.0.0.2;"),
        );
        let client = WebSocket::connect(format!("ws://127.0.0.1:{}/game", nginx.port));
        let pair = crate::rig::Pair::new(listener, client.unwrap());
        let Identity::Address(source) = pair.host.identity(pair.at_host) else {
            panic!("the player has no address");
        };
        assert_eq!(source.ip().to_string(), seen);
    }
}

/// The proxy passes on the URL's query as the player's address, so that one computer can be two.
#[test]
fn wrong_passwords_count_against_the_forwarded_address() {
    let trusted = WebSocketConfig::default().with_trusted_proxy([127, 0, 0, 1].into());
    let (listener, addr) = listen_with(&trusted);
    let location = manuals_location(addr.port(), "").replace("$proxy_add_x_forwarded_for", "$args");
    let nginx = Nginx::start(None, &location);
    let mut table = Table::host(
        listener,
        config().with_password("right"),
        MatchConfig::new(3),
    );
    let mut knock = |source: &str, password: &str| {
        let dialler = WebSocket::connect(format!("ws://127.0.0.1:{}/game?{source}", nginx.port));
        table.join(dialler.unwrap(), config().with_password(password));
        let state = |all: &[Player]| all.last().unwrap().session.state();
        table.until("an answer", |all| {
            matches!(state(all), State::Lobby | State::Ended(_))
        });
        state(&table.0)
    };
    let is_locked_out = |_| knock("192.0.2.1", "wrong") == State::Ended(Reason::TooManyAttempts);
    assert!((0..20).any(is_locked_out));
    assert_eq!(knock("192.0.2.2", "right"), State::Lobby);
}

/// nginx's own limit is 60 s. A shorter one is harder to meet, and quicker to show.
#[test]
fn a_quiet_lobby_outlasts_a_proxy_that_closes_idle_sockets() {
    let patient = WebSocketConfig::default().with_connect_timeout(10 * PATIENCE);
    let (listener, addr) = listen_with(&patient);
    let nginx = Nginx::start(
        None,
        &manuals_location(addr.port(), "proxy_read_timeout 3s;"),
    );
    let url = format!("ws://127.0.0.1:{}/game", nginx.port);
    let rules = MatchConfig::new(2).with_start_rule(StartRule::Manual);
    let mut table = Table::host(listener, config(), rules);
    table.join(WebSocket::connect(&url).unwrap(), config());
    table.until("the lobby", |all| all[1].session.members().len() == 2);

    // Nobody polls while the proxy closes two idle sockets, one after the other.
    for _ in 0..2 {
        let tcp = TcpStream::connect(("127.0.0.1", nginx.port)).unwrap();
        tcp.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut idle = tungstenite::client(&url, tcp).unwrap().0.into_inner();
        let opened_at = Instant::now();
        assert_eq!(idle.read(&mut [0]).unwrap(), 0);
        assert!(opened_at.elapsed() > Duration::from_secs(2));
    }
    table.pass(Duration::from_millis(100));
    table.0[0].session.start().unwrap();
    table.run(30);
    table.finish_in_sync();
    assert_eq!(table.0[1].count(|it| matches!(it, Event::Admitted)), 1);
}
