//! The session's side of an endpoint, on the simulated network.

use std::time::Duration;

use bytes::Bytes;

use super::{ControlEvent, Endpoint, EndpointConfig, Event, Lane, SendError, To};
use crate::sim::{Link, Network, NodeId};
use crate::{GameId, PeerId, Reason};

const FRAME: Duration = Duration::from_micros(16_667);
const HOST: PeerId = PeerId::HOST;
const FIRST: PeerId = PeerId::new(1);

fn config(hello: &[u8]) -> EndpointConfig {
    EndpointConfig::new(GameId::new("test", "1")).with_session(hello.into())
}

#[derive(Debug, Clone, PartialEq)]
enum Seen {
    Applicant(PeerId, Vec<u8>),
    Connected,
    Reliable(PeerId, Vec<u8>),
    Datagram(PeerId, Vec<u8>),
    Transfer(u64, usize),
    Disconnected(PeerId, Reason),
}

struct StarPoint {
    endpoint: Endpoint,
    node: NodeId,
    seen: Vec<Seen>,
}

impl StarPoint {
    /// Admits all but those whose hello is "no", and greets them at once.
    fn frame(&mut self, network: &Network) {
        self.endpoint.poll(network.now());
        while let Some(control) = self.endpoint.next_control() {
            let seen = match control {
                ControlEvent::Applicant { peer, hello, .. } => Seen::Applicant(peer, hello.into()),
                ControlEvent::Connected => Seen::Connected,
                ControlEvent::Message {
                    peer,
                    reliable: true,
                    bytes,
                    ..
                } => Seen::Reliable(peer, bytes.into()),
                ControlEvent::Message { peer, bytes, .. } => Seen::Datagram(peer, bytes.into()),
                ControlEvent::Transfer { tag, data, .. } => Seen::Transfer(tag, data.len()),
                ControlEvent::Disconnected { peer, reason, .. } => Seen::Disconnected(peer, reason),
            };
            match &seen {
                Seen::Applicant(peer, hello) if hello == b"no" => {
                    self.endpoint.refuse(*peer, Reason::SeatExpired)
                }
                Seen::Applicant(peer, _) => {
                    self.endpoint.admit(*peer);
                    self.endpoint.send_control(*peer, false, b"early").unwrap();
                    self.endpoint.send_control(*peer, true, b"seat").unwrap();
                }
                _ => {}
            }
            self.seen.push(seen);
        }
        self.endpoint.flush();
    }
}

struct Star {
    network: Network,
    host: StarPoint,
    clients: Vec<StarPoint>,
}

impl Star {
    fn new(seed: u64, config: EndpointConfig) -> Self {
        let network = Network::new(seed);
        let listener = network.listen();
        let (node, endpoint) = (listener.node(), Endpoint::host(listener, config).unwrap());
        Self {
            network,
            host: StarPoint {
                endpoint,
                node,
                seen: Vec::new(),
            },
            clients: Vec::new(),
        }
    }

    /// A host and its admitted clients, none of which has seen anything yet.
    fn joined(clients: usize, link: Link) -> Self {
        let mut star = Self::new(1, config(b""));
        for _ in 0..clients {
            star.dial(link, config(b""));
            star.run(60);
        }
        star.host.seen.clear();
        star.clients
            .iter_mut()
            .for_each(|client| client.seen.clear());
        star
    }

    fn dial(&mut self, link: Link, config: EndpointConfig) {
        let dialler = self.network.connect(self.host.node, link);
        let (node, endpoint) = (dialler.node(), Endpoint::join(dialler, config).unwrap());
        self.clients.push(StarPoint {
            endpoint,
            node,
            seen: Vec::new(),
        });
    }

    fn run(&mut self, frames: usize) {
        for _ in 0..frames {
            self.network.advance(FRAME);
            self.host.frame(&self.network);
            self.clients
                .iter_mut()
                .for_each(|client| client.frame(&self.network));
        }
    }
}

#[test]
fn what_is_sent_right_after_admission_arrives_under_loss() {
    for seed in 0..100 {
        let mut star = Star::new(seed, config(b""));
        star.dial(Link::wan().with_loss(0.25), config(b"ticket"));
        star.run(500);
        assert_eq!(star.host.seen, [Seen::Applicant(FIRST, b"ticket".into())]);
        star.clients[0]
            .seen
            .retain(|seen| *seen != Seen::Datagram(HOST, b"early".into()));
        assert_eq!(
            star.clients[0].seen,
            [Seen::Connected, Seen::Reliable(HOST, b"seat".into())]
        );
    }
}

#[test]
fn the_game_hears_nothing_of_the_refused() {
    let mut star = Star::new(1, config(b""));
    star.dial(Link::lan(), config(b"no"));
    star.dial(Link::lan(), EndpointConfig::new(GameId::new("test", "1")));
    star.run(30);
    assert_eq!(
        star.clients[0].seen,
        [Seen::Disconnected(HOST, Reason::SeatExpired)]
    );
    let plain = star.clients[1].endpoint.next_event();
    assert!(matches!(
        plain,
        Some(Event::Disconnected {
            reason: Reason::Incompatible(_),
            ..
        })
    ));
    assert_eq!(
        (star.host.seen.len(), star.host.endpoint.next_event()),
        (1, None)
    );
    assert_eq!(star.network.advert(star.host.node), None);
}

#[test]
fn the_first_admitted_client_pins_the_version_even_within_one_poll() {
    let versioned =
        |version| EndpointConfig::new(GameId::new("test", version)).with_session(Vec::new());
    let mut star = Star::new(1, versioned("").with_any_version());
    star.dial(Link::perfect(), versioned("2"));
    star.dial(Link::perfect(), versioned("3"));
    star.run(30);
    assert_eq!(star.host.endpoint.game().version(), "2");
    assert_eq!(
        star.clients[1].seen,
        [Seen::Disconnected(HOST, Reason::WrongVersion("2".into()))]
    );
    star.host.endpoint.unpin();
    star.clients[1].endpoint.reconnect(Vec::new()).unwrap();
    star.run(30);
    star.host.endpoint.advertise(2, 4, true);
    assert_eq!(
        star.network.advert(star.host.node).unwrap().game.version(),
        "3"
    );
}

#[test]
fn control_passes_a_game_that_floods_and_never_reads() {
    let mut star = Star::joined(1, Link::narrow());
    star.host
        .endpoint
        .send_transfer(FIRST, 0, vec![0; 20 << 20])
        .unwrap();
    star.host
        .endpoint
        .send_control_transfer(FIRST, 0, vec![0; 20 << 20].into())
        .unwrap();
    for frame in 0..1800 {
        for &lane in Lane::ALL {
            let sent = star.host.endpoint.send(To::All, lane, &[0; 20_000]);
            assert!(matches!(sent, Ok(()) | Err(SendError::LaneFull { .. })));
        }
        if frame == 300 {
            star.clients[0].seen.clear();
        }
        star.host
            .endpoint
            .send_control(FIRST, false, b"frame")
            .unwrap();
        star.host
            .endpoint
            .send_control(FIRST, true, b"seal")
            .unwrap();
        star.run(1);
    }
    for kind in [
        Seen::Datagram(HOST, b"frame".into()),
        Seen::Reliable(HOST, b"seal".into()),
    ] {
        let count = star.clients[0]
            .seen
            .iter()
            .filter(|&seen| *seen == kind)
            .count();
        assert!((1480..1520).contains(&count), "{count} of {kind:?}");
    }
}

#[test]
fn a_large_message_does_not_delay_datagrams_and_its_backlog_drains() {
    let mut star = Star::joined(1, Link::narrow());
    let host = &mut star.host.endpoint;
    let too_large = |len, limit| Err(SendError::TooLarge { len, limit });
    assert_eq!(
        host.send_control(FIRST, false, &[0; 1121]),
        too_large(1121, 1120)
    );
    assert_eq!(
        host.send_control(FIRST, true, &vec![0; (2 << 20) + 1]),
        too_large((2 << 20) + 1, 2 << 20)
    );
    let large = vec![7; 2 << 20];
    (0..7).for_each(|_| host.send_control(FIRST, true, &large).unwrap());
    assert!(matches!(
        host.send_control(FIRST, true, &large),
        Err(SendError::LaneFull { .. })
    ));
    star.run(300);
    star.clients[0].seen.clear();
    star.host
        .endpoint
        .send_control(FIRST, false, &[1; 1120])
        .unwrap();
    star.run(6);
    assert_eq!(star.clients[0].seen, [Seen::Datagram(HOST, vec![1; 1120])]);
    star.run(2000);
    assert!(star.clients[0].seen.last() == Some(&Seen::Reliable(HOST, large)));
}

#[test]
fn a_flooder_gets_its_ration_and_the_others_their_turn() {
    let mut star = Star::joined(2, Link::lan());
    (0..100_000).for_each(|_| {
        star.clients[0]
            .endpoint
            .send_control(HOST, true, b"")
            .unwrap()
    });
    star.run(30);
    star.clients[1]
        .endpoint
        .send_control(HOST, true, b"me")
        .unwrap();
    star.clients[1].endpoint.flush();
    star.host.seen.clear();
    star.run(1);
    assert_eq!(star.host.seen.len(), 257);
    assert!(
        star.host
            .seen
            .contains(&Seen::Reliable(PeerId::new(2), b"me".into()))
    );
    star.clients[0].endpoint.close_with(Reason::Left);
    star.run(20);
    assert_eq!(
        star.host.seen.last(),
        Some(&Seen::Disconnected(FIRST, Reason::Left))
    );
}

#[test]
fn a_client_sends_only_the_transfers_that_were_asked_for() {
    for (allowed, sizes, arrived) in [(10, [10, 0], 1), (10, [11, 0], 0)] {
        let mut star = Star::joined(1, Link::lan());
        star.host.endpoint.expect_control_transfer(FIRST, allowed);
        for len in sizes {
            star.clients[0]
                .endpoint
                .send_control_transfer(HOST, 5, vec![0; len].into())
                .unwrap();
        }
        star.run(30);
        let seen = &star.host.seen;
        assert_eq!(seen[..seen.len() - 1], vec![Seen::Transfer(5, 10); arrived]);
        assert!(matches!(
            seen.last(),
            Some(Seen::Disconnected(FIRST, Reason::ProtocolViolation(_)))
        ));
    }
}

#[test]
fn a_snapshot_shows_progress_and_can_be_replaced() {
    let mut star = Star::joined(1, Link::lan());
    let snapshot = Bytes::from(vec![0; 30 << 20]);
    star.host
        .endpoint
        .send_control_transfer(FIRST, 1, snapshot)
        .unwrap();
    star.run(30);
    let (_, done, total) = star.clients[0]
        .endpoint
        .control_transfer_progress(HOST)
        .unwrap();
    assert!(done > 0 && done < total && total == 30 << 20);
    star.run(200);
    assert_eq!(star.clients[0].seen, [Seen::Transfer(1, 30 << 20)]);
    assert!(star.host.endpoint.byte_counts().sent > 30 << 20);
}

#[test]
fn a_disconnect_comes_once_and_after_the_last_message() {
    let mut star = Star::joined(2, Link::wan());
    let second = PeerId::new(2);
    for peer in [FIRST, second] {
        star.host
            .endpoint
            .send_control(peer, true, b"last")
            .unwrap();
    }
    assert!(star.host.endpoint.disconnect(FIRST, Reason::TooFarBehind));
    star.host.endpoint.close_with(Reason::Finished);
    assert!(!star.host.endpoint.is_closed());
    star.run(120);
    assert!(star.host.endpoint.is_closed());
    let ends = [(FIRST, Reason::TooFarBehind), (second, Reason::Finished)];
    assert_eq!(
        star.host.seen,
        ends.clone()
            .map(|(peer, reason)| Seen::Disconnected(peer, reason))
    );
    for (client, (_, reason)) in star.clients.iter().zip(ends) {
        assert_eq!(
            client.seen,
            [
                Seen::Reliable(HOST, b"last".into()),
                Seen::Disconnected(HOST, reason)
            ]
        );
    }
}

#[test]
fn a_reconnect_makes_a_new_peer_and_keeps_the_games_events() {
    let mut star = Star::joined(1, Link::lan());
    star.host
        .endpoint
        .send(FIRST, Lane::Reliable, b"chat")
        .unwrap();
    star.run(10);
    star.clients[0].endpoint.reconnect(b"again".into()).unwrap();
    star.run(30);
    assert!(matches!(
        star.clients[0].seen[..2],
        [Seen::Disconnected(HOST, Reason::Lost(_)), Seen::Connected]
    ));
    assert_eq!(
        star.host.seen.last(),
        Some(&Seen::Applicant(PeerId::new(2), b"again".into()))
    );
    let events = Vec::from_iter(std::iter::from_fn(|| star.clients[0].endpoint.next_event()));
    assert!(matches!(
        events[..],
        [
            Event::Connected { .. },
            Event::Message(_),
            Event::Disconnected { .. },
            Event::Connected { .. }
        ]
    ));
}

#[test]
fn visitors_to_a_game_that_takes_no_events_are_forgotten_not_refused() {
    let mut star = Star::joined(1, Link::perfect());
    for _ in 0..100 {
        star.clients[0]
            .endpoint
            .send(HOST, Lane::Reliable, &vec![0; 1 << 20])
            .unwrap();
        star.run(40);
        star.clients[0].endpoint.reconnect(Vec::new()).unwrap();
        star.run(5);
    }
    assert_eq!(star.clients[0].endpoint.local_id(), Some(PeerId::new(101)));
    let kept = std::iter::from_fn(|| star.host.endpoint.next_event()).count();
    assert!(kept < 3 * 64, "{kept}");
}

#[test]
fn a_message_knows_how_long_it_waited() {
    let mut star = Star::joined(1, Link::lan());
    star.clients[0]
        .endpoint
        .send_control(HOST, false, b"")
        .unwrap();
    star.clients[0].endpoint.flush();
    star.network.advance(Duration::from_millis(11));
    star.host.endpoint.poll(star.network.now());
    let control = star.host.endpoint.next_control();
    assert!(
        matches!(control, Some(ControlEvent::Message { age, .. }) if age == Duration::from_millis(10))
    );
}

#[test]
fn a_frozen_game_is_told_from_a_dead_link_with_the_time_out_off() {
    let mut star = Star::new(1, config(b"").with_timeout(None));
    star.dial(Link::lan(), config(b""));
    star.run(30);
    let frozen = star.clients.pop().unwrap();
    for _ in 0..600 {
        star.run(1);
        assert!(star.host.endpoint.quiet_for(FIRST).unwrap() < Duration::from_millis(700));
    }
    star.network.isolate(frozen.node);
    star.run(1200);
    assert!(star.host.endpoint.quiet_for(FIRST).unwrap() > Duration::from_secs(19));
}

#[test]
fn control_passes_bulk_data_that_was_handed_over_for_a_slower_frame() {
    let mut star = Star::joined(
        1,
        Link::lan().with_rate_limit(500_000, Duration::from_millis(20)),
    );
    star.host
        .endpoint
        .send_control_transfer(FIRST, 0, vec![0; 20 << 20].into())
        .unwrap();
    for _ in 0..100 {
        star.network.advance(5 * FRAME);
        star.run(1);
    }
    (0..100).for_each(|_| star.host.frame(&star.network));
    star.host
        .endpoint
        .send_control(FIRST, true, b"seal")
        .unwrap();
    star.host.endpoint.flush();
    star.network.advance(10 * FRAME);
    star.clients[0].frame(&star.network);
    assert_eq!(star.clients[0].seen, [Seen::Reliable(HOST, b"seal".into())]);
}

#[test]
fn a_steady_frame_allocates_nothing() {
    let mut star = Star::joined(8, Link::lan());
    let mut play = |frames: usize| {
        let mut taken = 0;
        for _ in 0..frames {
            star.network.advance(FRAME);
            let sides = std::iter::once(&mut star.host).chain(&mut star.clients);
            for (index, StarPoint { endpoint, .. }) in sides.enumerate() {
                endpoint.poll(star.network.now());
                while endpoint.next_control().is_some() {
                    taken += 1;
                }
                for peer in if index == 0 { 1..9 } else { 0..1 }.map(PeerId::new) {
                    endpoint.send_control(peer, false, &[0; 60]).unwrap();
                    endpoint.send_control(peer, true, &[0; 20]).unwrap();
                }
                endpoint.flush();
            }
        }
        assert!(taken >= (frames - 1) * 32);
    };
    play(1000);
    assert_eq!(crate::allocations::allocated_bytes(|| play(3000)), 0);
}

#[test]
fn a_host_that_once_proved_the_password_must_prove_it_on_every_reconnect() {
    for (first_password, outcome) in [
        ("sesame", Seen::Disconnected(HOST, Reason::NoPassword)),
        ("", Seen::Connected),
    ] {
        let mut star = Star::new(1, config(b"").with_password(first_password));
        star.dial(Link::lan(), config(b"new").with_password("sesame"));
        star.run(60);
        assert_eq!(star.host.seen, [Seen::Applicant(FIRST, b"new".into())]);

        star.host.endpoint.config = config(b"");
        star.clients[0].endpoint.reconnect(b"token".into()).unwrap();
        star.clients[0].seen.clear();
        star.run(60);
        assert_eq!(star.clients[0].seen[1], outcome);
        let applicant = Seen::Applicant(PeerId::new(2), b"token".into());
        assert_eq!(
            star.host.seen.contains(&applicant),
            outcome == Seen::Connected
        );
    }
}

#[test]
fn a_host_that_takes_any_version_names_what_differs_from_its_first_client() {
    let modded = |name| {
        EndpointConfig::new(GameId::new("test", "1").with_content(name, 1)).with_session(Vec::new())
    };
    let mut star = Star::new(1, config(b"").with_any_version());
    for name in ["trains", "boats"] {
        star.dial(Link::lan(), modded(name));
        star.run(60);
    }
    assert!(matches!(
        &star.clients[1].seen[..],
        [Seen::Disconnected(_, Reason::ContentDiffers(names))]
            if names.missing() == ["trains"] && names.extra() == ["boats"]
    ));
}
