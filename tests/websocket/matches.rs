//! Lockstep and prediction, crossed with pauses, outages, slow computers and a thin line.

use std::time::Duration;

use tickwire::sim::Rng;
use tickwire::websocket::WebSocket;
use tickwire::{Event, MatchConfig, Policy, State};

use crate::rig::listen;
use crate::table::{Table, config};
use crate::tcp_path::TcpPath;

#[test]
fn the_hello_worlds_match_runs_under_both_policies() {
    for policy in [Policy::Paced, Policy::Strict] {
        let (listener, addr) = listen();
        let mut table = Table::host(listener, config(), MatchConfig::new(2).with_policy(policy));
        table.join(WebSocket::connect(addr).unwrap(), config());
        table.run(90);
        table.finish_in_sync();
    }
}

#[cfg(feature = "gns")]
#[test]
fn one_host_takes_websocket_and_gns_players() {
    let gns = tickwire::socket::Socket::new().unwrap();
    let (gns, (listener, addr)) = (gns.listen("127.0.0.1:0").unwrap(), listen());
    let typed = [
        format!("{}/", gns.local_addr().unwrap()),
        format!("ws://{addr}"),
    ];
    let both = tickwire::transport::Both::new(gns, listener);
    let mut table = Table::host(both, config(), MatchConfig::new(3));
    for typed in typed {
        table.join(tickwire::dial(&typed).unwrap(), config());
    }
    table.run(90);
    table.finish_in_sync();
}

fn is_reconnecting(event: &Event) -> bool {
    matches!(event, Event::Reconnecting(_))
}

#[test]
fn a_player_sits_out_a_short_outage_and_comes_back_from_long_ones_in_a_pause_too() {
    let (listener, addr) = listen();
    let path = TcpPath::start(addr, Duration::from_millis(20), 1e6);
    let config = || config().with_timeout(Duration::from_secs(2));
    let mut table = Table::host(listener, config(), MatchConfig::new(2));
    table.join(WebSocket::connect(path.addr()).unwrap(), config());
    table.run(30);

    path.set_out(true);
    table.pass(Duration::from_millis(400));
    path.set_out(false);
    table.run(30);
    assert_eq!(table.0[1].count(is_reconnecting), 0);

    path.sever();
    table.until("a redial", |all| all[1].count(is_reconnecting) == 1);
    table.run(30);

    table.0[0].session.set_paused(true).unwrap();
    let is_paused = |all: &[crate::table::Player]| all[1].session.state() == State::Paused;
    table.until("the pause", is_paused);
    path.set_out(true);
    table.until("the time-out", |all| all[1].count(is_reconnecting) == 2);
    path.set_out(false);
    table.until("the return", is_paused);
    table.0[0].session.set_paused(false).unwrap();
    table.run(30);
    table.finish_in_sync();
}

#[test]
fn a_slow_computer_downloads_the_world_over_a_thin_line_beside_a_player() {
    let (listener, addr) = listen();
    let line = TcpPath::start(addr, Duration::from_millis(25), 125_000.0);
    let mut table = Table::host(listener, config(), MatchConfig::new(1).with_max_players(3));
    table.run(1);
    let map = &mut table.0[0].worlds.confirmed_mut().map;
    map.resize(200_000, 0);
    Rng::new(1).fill(map);
    for frame_ms in [16, 200] {
        table.join(WebSocket::connect(line.addr()).unwrap(), config());
        table.0.last_mut().unwrap().frame = Duration::from_millis(frame_ms);
        table.run(60);
    }
    table.finish_in_sync();
    assert!(table.0[1].worlds.stats().ticks > 0);
    assert!(table.0.iter().all(|it| it.count(is_reconnecting) == 0));
}
