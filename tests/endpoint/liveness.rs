//! A dead peer is found on time, and a live one is never blamed.

use std::time::Duration;

use tickwire::Reason;
use tickwire::endpoint::{Lane, To};
use tickwire::sim::Link;

use crate::rig::{HOST, Rig, config, ms, secs};

#[test]
fn a_dead_peer_is_reported_within_a_second_of_the_time_out_whatever_the_traffic() {
    let traffics: [fn(&mut Rig); 5] = [
        |_| {},
        |rig| drop(rig.host.send(To::All, Lane::Unreliable, b"state")),
        |rig| drop(rig.host.send(To::All, Lane::Reliable, b"chat")),
        |rig| drop(rig.host.send(To::All, Lane::Reliable, &[0; 100_000])),
        |rig| drop(rig.clients[0].send(HOST, Lane::Newest, b"input")),
    ];
    for (timeout, config) in [
        (secs(10), config()),
        (secs(2), config().with_timeout(secs(2))),
    ] {
        for (seed, traffic) in traffics.iter().enumerate() {
            let mut rig = Rig::new(seed as u64, config.clone());
            rig.join(Link::wan(), config.clone()).unwrap();
            for _ in 0..200 + seed * 7 {
                traffic(&mut rig);
                rig.step();
            }
            rig.network.partition(rig.host_node, rig.nodes[0]);
            let (cut_at, mut reported) = (rig.network.elapsed(), [None; 2]);
            rig.until(secs(20), |rig| {
                traffic(rig);
                for (at, game) in reported.iter_mut().zip([&rig.host, &rig.clients[0]]) {
                    if game.peers().count() == 0 {
                        assert_eq!(game.reason(), Some(Reason::TimedOut));
                        at.get_or_insert(rig.network.elapsed() - cut_at);
                    }
                }
                !reported.contains(&None)
            });
            let is_on_time = |at: &Option<Duration>| at.unwrap().abs_diff(timeout) < secs(1);
            assert!(
                reported.iter().all(is_on_time),
                "traffic {seed}: {reported:?}"
            );
        }
    }
}

#[test]
fn a_game_that_loads_for_a_minute_stays_connected_and_loses_nothing() {
    for host_loads in [true, false] {
        let (mut rig, peer) = Rig::pair(1, Link::wan());
        rig.run(ms(510));
        (rig.host.polls, rig.clients[0].polls) = (!host_loads, host_loads);
        for _ in 0..3660 {
            rig.host.send(peer, Lane::Reliable, &[0; 500]).unwrap();
            rig.clients[0]
                .send(HOST, Lane::Reliable, &[0; 500])
                .unwrap();
            rig.step();
        }
        (rig.host.polls, rig.clients[0].polls) = (true, true);
        rig.run(secs(15));
        for game in [&rig.host, &rig.clients[0]] {
            assert_eq!((game.reason(), game.received().len()), (None, 3660));
        }
    }
}

#[test]
fn two_idle_sides_that_both_stall_blame_nobody() {
    let (mut rig, _) = Rig::pair(1, Link::wan());
    for _ in 0..40 {
        rig.network.advance(secs(60));
        rig.step();
    }
    assert_eq!((rig.host.reason(), rig.clients[0].reason()), (None, None));
}

#[test]
fn with_the_time_out_off_no_hidden_timer_fires() {
    let mut rig = Rig::new(1, config().with_timeout(None));
    let peer = rig.join(Link::wan(), config().with_timeout(None)).unwrap();
    rig.network.isolate(rig.nodes[0]);
    rig.host.send(peer, Lane::Reliable, &[0; 100_000]).unwrap();
    rig.run(secs(200));
    rig.network.restore(rig.nodes[0]);
    rig.until(secs(5), |rig| rig.clients[0].received().len() == 1);
}

#[test]
fn ordinary_traffic_needs_no_probes() {
    let (mut rig, peer) = Rig::pair(1, Link::wan());
    let sent = |rig: &Rig| rig.host.peer(peer).unwrap().stats.bytes_sent;
    let before = sent(&rig);
    for _ in 0..1200 {
        rig.clients[0]
            .send(HOST, Lane::Unreliable, b"input")
            .unwrap();
        rig.step();
    }
    assert_eq!(sent(&rig), before);
}

#[test]
fn time_that_runs_backwards_or_leaps_is_harmless() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    let early = rig.network.now();
    rig.run(secs(1));
    rig.host.poll(early);
    rig.host.send(peer, Lane::Reliable, b"on").unwrap();
    rig.network.advance(secs(3600));
    rig.until(secs(1), |rig| rig.clients[0].received().len() == 1);
}
