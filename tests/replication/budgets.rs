//! Views that can't send all that is due.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tickwire::GameId;
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane};
use tickwire::replication::{Change, Interest, Rings, Visibility};
use tickwire::sim::{Link, Network, Rng};

use crate::interest::{ANA, watched};
use crate::ms;

#[test]
fn nothing_in_view_starves_and_the_budget_holds() {
    for seed in 0..40 {
        let mut rng = Rng::new(seed);
        let (residents, budget) = (20 + rng.below(200), 500 + rng.below(5000));
        let mut interest = watched();
        interest.set_budget(ANA, budget as u32).unwrap();
        let near = Vec::from_iter((0..residents).map(|_| rng.chance(0.5)));
        let sizes = Vec::from_iter((0..residents).map(|_| 5 + rng.below(60)));
        let (start, mut spent) = (Instant::now(), 0);
        let mut sent_in = vec![0; residents as usize];
        // The time to send everything once, passers-by too. An entity of the outer ring waits four of these.
        let round = (sizes.iter().sum::<u64>() + 40 * 20) * 20 / budget + 1;
        for update in 0..20 * round + 100 {
            let x = |id: u64| if near[id as usize] { 10.0 } else { 100.0 };
            let staying = (0..residents).map(|id| (id, [x(id), 0.0]));
            let passing = (update..update + 40).map(|id| (1000 + id, [1.0, 0.0]));
            interest.update(start + ms(50 * update), staying.chain(passing));
            let view = interest.views().next().unwrap();
            while let Some(change) = view.next_change() {
                let bytes = match change {
                    Change::Entered(id) | Change::Due(id) if id < residents => {
                        sent_in[id as usize] = update;
                        sizes[id as usize]
                    }
                    Change::Left(_) => 0,
                    _ => 20,
                };
                view.spend(bytes as usize);
                spent += bytes;
            }
            assert!(spent <= budget * (update + 1) / 20 + 65, "seed {seed}");
            let longest = update - sent_in.iter().min().unwrap();
            assert!(
                longest <= 4 * (round + 3),
                "seed {seed}: {longest} of {round}"
            );
        }
    }
}

#[test]
fn under_a_budget_the_rings_keep_their_proportions() {
    let (mut interest, start, mut counts) = (watched(), Instant::now(), [0; 2]);
    interest.set_budget(ANA, 2000).unwrap();
    for update in 0..2000 {
        let entities = (0..200).map(|id| (id, [[10.0, 100.0][id as usize % 2], 0.0]));
        interest.update(start + ms(50 * update), entities);
        let view = interest.views().next().unwrap();
        while let Some(Change::Entered(id) | Change::Due(id)) = view.next_change() {
            view.spend(10);
            counts[id as usize % 2] += 1;
        }
    }
    assert!(
        (19_900..=20_100).contains(&(counts[0] + counts[1])),
        "{counts:?}"
    );
    assert!(
        (35..=45).contains(&(10 * counts[0] / counts[1])),
        "{counts:?}"
    );
}

#[test]
fn what_must_not_be_seen_leaves_even_with_no_budget_left() {
    let (mut interest, entities) = (watched(), [(1, [0.0; 2]), (2, [0.0; 2])]);
    interest.update(Instant::now(), entities);
    while interest.views().next().unwrap().next_change().is_some() {}
    interest.set_budget(ANA, 0).unwrap();
    interest.set_visibility(2, Visibility::Never).unwrap();
    interest.update(Instant::now(), entities);
    let view = interest.views().next().unwrap();
    assert_eq!(
        [view.next_change(), view.next_change()],
        [Some(Change::Left(2)), None]
    );
}

/// A host with 400 KB/s of state for each client. Returns, for the last 20 s of a minute, the bytes a second that
/// the least served got, and the 95th percentile of delay.
fn flood(seed: u64, clients: usize, link: Link, upload: u32) -> (usize, Duration) {
    let net = Network::new(seed);
    let config = EndpointConfig::new(GameId::new("flood", "1"));
    let listener = net.listen();
    let node = listener.node();
    net.set_line(node, upload, ms(1000));
    let mut host = Endpoint::host(listener, config.clone()).unwrap();
    let join = |_| Endpoint::join(net.connect(node, link), config.clone()).unwrap();
    let mut clients = Vec::from_iter((0..clients).map(join));
    let mut interest = Interest::<2>::new(Rings::default());
    let (mut delays, mut received) = (Vec::new(), BTreeMap::new());
    for frame in 0..6000 {
        net.advance(ms(10));
        host.poll(net.now());
        while let Some(event) = host.next_event() {
            match event {
                Event::Connected { peer, .. } => interest.set_viewer(peer, [0.0; 2]).unwrap(),
                other => panic!("{other:?}"),
            }
        }
        if frame % 5 == 0 {
            interest.follow_send_rates(host.peers());
            interest.update(net.now(), (0..200).map(|id| (id, [0.0; 2])));
            for view in interest.views() {
                while view.next_change().is_some() {
                    let mut bytes = [0; 100];
                    bytes[..16].copy_from_slice(&net.elapsed().as_millis().to_le_bytes());
                    host.send(view.viewer(), Lane::Unreliable, &bytes).unwrap();
                    view.spend(bytes.len());
                }
            }
        }
        host.flush();
        for (index, client) in clients.iter_mut().enumerate() {
            client.poll(net.now());
            let bytes = received.entry(index).or_insert(0);
            while let Some(event) = client.next_event() {
                if let (Event::Message(message), 4000..) = (event, frame) {
                    let sent = u128::from_le_bytes(message.bytes()[..16].try_into().unwrap());
                    delays.push(net.elapsed() - ms(sent as u64));
                    *bytes += message.bytes().len();
                }
            }
            client.flush();
        }
    }
    delays.sort();
    (
        received.into_values().min().unwrap() / 20,
        delays[delays.len() * 95 / 100],
    )
}

#[test]
fn a_budget_follows_what_the_connection_carries() {
    let thin = |rate, queue| Link::wan().with_rate_limit(rate, ms(queue));
    let cases = [
        (1, Link::wan(), 0, 380_000, 60),
        (1, thin(60_000, 100), 0, 30_000, 150),
        (1, thin(60_000, 1000), 0, 30_000, 400),
        (4, Link::wan(), 250_000, 45_000, 150),
    ];
    for (clients, link, upload, least, most_delay) in cases {
        for seed in 0..4 {
            let (rate, delay) = flood(seed, clients, link, upload);
            println!("{clients} clients, upload {upload}: {rate} B/s, {delay:?}");
            assert!(rate >= least && delay < ms(most_delay), "{link:?}");
        }
    }
}

#[test]
fn a_host_that_catches_up_with_several_ticks_in_a_frame_keeps_its_rate() {
    for between_ticks in [ms(0), ms(2)] {
        let net = Network::new(1);
        let config = EndpointConfig::new(GameId::new("catch up", "1"));
        let listener = net.listen();
        let dialled = net.connect(&listener, Link::lan());
        let mut client = Endpoint::join(dialled, config.clone()).unwrap();
        let mut host = Endpoint::host(listener, config).unwrap();
        let mut interest = Interest::<2>::new(Rings::default());
        for frame in 0..60 {
            net.advance(ms(50));
            host.poll(net.now());
            if let Some(Event::Connected { peer, .. }) = host.next_event() {
                interest.set_viewer(peer, [0.0; 2]).unwrap();
            }
            let mut sent = 0;
            for tick in 0..if frame == 40 { 3 } else { 1 } {
                interest.follow_send_rates(host.peers());
                let now = net.now() + between_ticks * tick;
                interest.update(now, (0..100).map(|id| (id, [0.0; 2])));
                for view in interest.views() {
                    while view.next_change().is_some() {
                        (host.send(view.viewer(), Lane::Unreliable, &[0; 30])).unwrap();
                        view.spend(30);
                        sent += 1;
                    }
                }
            }
            assert!(frame < 20 || sent >= 100, "frame {frame}: {sent}");
            host.flush();
            client.poll(net.now());
            while client.next_event().is_some() {}
            client.flush();
        }
    }
}
