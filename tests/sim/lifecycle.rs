//! Connecting, closing, crashing and timing out.

use tickwire::sim::{Link, Network};
use tickwire::transport::{Advert, CloseCause, Delivery, Identity, Transport};
use tickwire::{GameId, Reason};

use crate::pair::{Pair, Seen, drain, ms, shake_hands};

const TIMED_OUT: Seen = Seen::Closed(CloseCause::Network(Reason::TimedOut));

fn closed_by_peer(code: u16, text: &str) -> Seen {
    Seen::Closed(CloseCause::Peer {
        code,
        text: text.into(),
    })
}

#[test]
fn the_handshake_survives_heavy_loss() {
    for seed in 0..200 {
        let net = Network::new(seed);
        let mut host = net.listen();
        let mut client = net.connect(&host, Link::wan().with_loss(0.3));
        for _ in 0..100 {
            net.advance(ms(100));
            if let [Seen::Incoming(id)] = drain(&net, &mut host)[..] {
                host.accept(id).unwrap();
            }
        }
        assert!(
            matches!(drain(&net, &mut client)[..], [Seen::Connected(_)]),
            "seed {seed}"
        );
    }
}

#[test]
fn dialling_a_dead_host_fails_after_ten_seconds() {
    let net = Network::new(0);
    let host = net.listen().node();
    let mut client = net.connect(host, Link::lan());
    net.advance(ms(9_999));
    assert_eq!(drain(&net, &mut client), []);
    net.advance(ms(1));
    let seen = drain(&net, &mut client);
    assert!(matches!(
        seen[..],
        [Seen::Closed(CloseCause::Network(Reason::FailedToConnect(
            _
        )))]
    ));
}

#[test]
fn nodes_stay_connected_while_nobody_polls() {
    let mut pair = Pair::new(1, Link::wan());
    pair.send(0, Delivery::Reliable, b"kept");
    pair.net.advance(ms(3_600_000));
    assert_eq!(pair.status().unacked_reliable_bytes, 0);
    assert_eq!(pair.arrivals().len(), 1);
}

#[test]
fn the_time_out_starts_when_an_answer_is_owed() {
    let seconds_to_notice = |is_sending: bool| {
        let mut pair = Pair::new(2, Link::lan());
        pair.net.kill(pair.host.node());
        if is_sending {
            pair.send(0, Delivery::Reliable, b"anyone?");
        }
        (1..60).find(|_| {
            pair.net.advance(ms(1000));
            pair.client_sees() == [TIMED_OUT]
        })
    };
    assert_eq!(
        (seconds_to_notice(true), seconds_to_notice(false)),
        (Some(10), Some(17))
    );
}

#[test]
fn without_a_time_out_a_connection_outlasts_any_partition() {
    let mut pair = Pair::new(3, Link::lan());
    pair.client.set_timeout(pair.up, None);
    pair.host.set_timeout(pair.down, None);
    pair.net.partition(pair.host.node(), pair.client.node());
    pair.send(0, Delivery::Reliable, b"eventually");
    pair.net.advance(ms(600_000));
    pair.net.heal(pair.host.node(), pair.client.node());
    pair.net.advance(ms(200));
    assert_eq!(pair.arrivals().len(), 1);
}

#[test]
fn only_a_lingering_close_delivers_what_was_queued() {
    let run = |linger| {
        let mut pair = Pair::new(4, Link::wan().with_loss(0.2));
        for _ in 0..100 {
            pair.send(0, Delivery::Reliable, &[0; 1000]);
        }
        pair.client.close(pair.up, 9, "bye", linger);
        assert_eq!(pair.client.is_lingering(), linger);
        pair.net.advance(ms(9000));
        assert!(!pair.client.is_lingering());
        let mut seen = pair.host_sees();
        assert_eq!(seen.pop(), Some(closed_by_peer(9, "bye")));
        seen.len()
    };
    assert_eq!(run(true), 100);
    assert!(run(false) <= 2);
}

#[test]
fn a_close_can_be_lost() {
    let mut pair = Pair::new(5, Link::lan());
    pair.net.partition(pair.host.node(), pair.client.node());
    pair.host.close(pair.down, 3, "unheard", false);
    pair.net.advance(ms(6000));
    pair.net.heal(pair.host.node(), pair.client.node());
    pair.net.advance(ms(2000));
    assert!(matches!(
        pair.client_sees()[..],
        [Seen::Closed(CloseCause::Network(Reason::Lost(_)))]
    ));
}

#[test]
fn a_dropped_node_still_delivers_and_a_killed_one_does_not() {
    for (is_killed, expected) in [(false, closed_by_peer(1, "")), (true, TIMED_OUT)] {
        let mut pair = Pair::new(6, Link::lan());
        pair.send(0, Delivery::Reliable, &[0; 50_000]);
        pair.client.close(pair.up, 1, "", true);
        if is_killed {
            pair.net.kill(pair.client.node());
        }
        drop(pair.client);
        pair.net.advance(ms(20_000));
        let events = drain(&pair.net, &mut pair.host);
        assert_eq!(events.len(), if is_killed { 1 } else { 2 });
        assert_eq!(events.last(), Some(&expected));
    }
}

#[test]
fn a_node_that_dials_again_comes_from_another_port() {
    let mut pair = Pair::new(7, Link::perfect());
    pair.client.reconnect().unwrap();
    let (again, _) = shake_hands(&pair.net, &mut pair.host, &mut pair.client);
    let [Identity::Address(old), Identity::Address(new)] =
        [pair.down, again].map(|id| pair.host.identity(id))
    else {
        panic!("no addresses");
    };
    assert!(old.ip() == new.ip() && old.port() != new.port());
}

#[test]
fn identities_and_adverts_can_be_set_and_read() {
    let mut pair = Pair::new(8, Link::lan());
    let steam = Identity::Steam {
        id: 76,
        persona: "Ana".into(),
    };
    pair.net.set_identity(pair.client.node(), steam.clone());
    assert_eq!(pair.host.identity(pair.down), steam);
    let advert = Advert::new(GameId::new("arena", "1"), "Bo", 4);
    pair.host.advertise(&advert);
    assert_eq!(pair.net.advert(pair.host.node()), Some(advert));
}
