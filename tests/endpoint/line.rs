//! A host whose connections share one thin line.

use std::time::Duration;

use bytes::Bytes;
use tickwire::PeerId;
use tickwire::endpoint::{Event, Lane, To, TransferId};
use tickwire::sim::Link;

use crate::rig::{Rig, config, ms, secs};

const LINE: u32 = 250_000;

/// A host that sends everyone a message each frame, and some a download without end.
struct Household {
    rig: Rig,
    peers: Vec<PeerId>,
    downloads: Vec<Option<TransferId>>,
    message: Vec<u8>,
}

#[derive(Debug)]
struct Outcome {
    /// Bytes a second, for each client.
    downloaded: Vec<f64>,
    received: Vec<f64>,
    p95_queue: Duration,
}

impl Household {
    fn new(seed: u64, links: &[Link], line: u32, queue: Duration) -> Self {
        let mut rig = Rig::new(seed, config());
        rig.network.set_line(rig.host_node, line, queue);
        let peers = links.iter().map(|&link| rig.join(link, config()).unwrap());
        let peers = Vec::from_iter(peers);
        rig.run(secs(1));
        Self {
            rig,
            peers,
            downloads: vec![None; links.len()],
            message: vec![0; 20],
        }
    }

    fn download(&mut self, clients: impl IntoIterator<Item = usize>) {
        let data = Bytes::from(vec![0; 32 << 20]);
        for peer in clients.into_iter().map(|client| self.peers[client]) {
            self.rig.host.send_transfer(peer, 0, data.clone()).unwrap();
        }
    }

    fn done_bytes(&self, client: usize) -> u64 {
        let progress =
            self.downloads[client].and_then(|id| self.rig.clients[client].transfer_progress(id));
        progress.map_or(0, |progress| progress.done_bytes)
    }

    fn measure(&mut self, seconds: u32) -> Outcome {
        let clients = 0..self.peers.len();
        let before = Vec::from_iter(clients.clone().map(|client| self.done_bytes(client)));
        let (mut received, mut queues) = (vec![0.0; self.peers.len()], Vec::new());
        for _ in 0..60 * seconds {
            // A full lane is the sign to send less.
            self.rig
                .host
                .send(To::All, Lane::Unreliable, &self.message)
                .ok();
            self.rig.step();
            queues.push(self.rig.network.line_delay(self.rig.host_node));
            for (index, client) in self.rig.clients.iter_mut().enumerate() {
                for event in client.events.drain(..) {
                    match event {
                        Event::TransferStarted { id, .. } => self.downloads[index] = Some(id),
                        Event::Message(it) => {
                            received[index] += it.bytes().len() as f64 / f64::from(seconds)
                        }
                        _ => {}
                    }
                }
            }
        }
        queues.sort();
        let rate = |client| (self.done_bytes(client) - before[client]) as f64 / f64::from(seconds);
        let outcome = Outcome {
            downloaded: clients.map(rate).collect(),
            received,
            p95_queue: queues[queues.len() * 95 / 100],
        };
        println!("{outcome:.0?}");
        outcome
    }
}

fn path() -> Link {
    Link::wan().with_jitter(ms(2)).with_loss(0.002)
}

/// Asserts that the rates add up to `least`, and that none is under half of an even share.
#[track_caller]
fn assert_shared(rates: &[f64], least: f64) {
    let sum: f64 = rates.iter().sum();
    let is_fair = rates
        .iter()
        .all(|rate| rate * 2.0 * rates.len() as f64 > sum);
    assert!(sum >= least && is_fair, "{rates:?}");
}

#[test]
fn many_downloads_share_what_is_spare_and_keep_any_queue_short() {
    for (seed, queue) in (0..).zip([100, 300, 1000, 2000]) {
        let mut home = Household::new(seed, &[path(); 12], LINE, ms(queue));
        home.download(0..12);
        home.measure(4);
        let outcome = home.measure(20);
        let spare = f64::from(LINE) - 12.0 * 60.0 * 85.0;
        assert_shared(&outcome.downloaded, 0.6 * spare);
        assert!(outcome.p95_queue < ms(70));
        assert!(outcome.received.iter().all(|&it| it > 0.98 * 1200.0));
    }
}

#[test]
fn downloads_follow_the_line_as_it_narrows_and_widens() {
    let mut home = Household::new(1, &[path(); 4], LINE, secs(1));
    home.download(0..2);
    for line in [LINE, LINE / 3, 4 * LINE] {
        home.rig.network.set_line(home.rig.host_node, line, secs(1));
        home.measure(12);
        let outcome = home.measure(10);
        assert_shared(&outcome.downloaded[..2], 0.6 * (f64::from(line) - 21_000.0));
        assert!(outcome.p95_queue < ms(80));
    }
}

#[test]
fn a_flood_of_messages_to_everyone_is_slowed_to_the_line() {
    for seed in 0..3 {
        let mut home = Household::new(seed, &[path(); 16], LINE, secs(1));
        home.message = vec![0; 600];
        home.measure(10);
        let outcome = home.measure(20);
        assert_shared(&outcome.received, 0.65 * f64::from(LINE));
        assert!(outcome.p95_queue < ms(150));
    }
}

#[test]
fn one_clients_narrow_link_slows_nobody_else() {
    let narrow = path().with_rate_limit(50_000, secs(1));
    let wide = path().with_rate_limit(1_000_000, ms(100));
    let mut home = Household::new(1, &[narrow, wide, path()], 0, secs(1));
    home.download(0..2);
    home.measure(8);
    let outcome = home.measure(10);
    assert!(outcome.downloaded[0] > 25_000.0 && outcome.downloaded[1] > 700_000.0);
}

#[test]
fn a_longer_route_to_everyone_is_soon_taken_for_what_it_is() {
    let mut home = Household::new(1, &[path(); 4], LINE, secs(1));
    home.download(0..2);
    home.measure(5);
    for &node in &home.rig.nodes {
        (home.rig.network).set_links(home.rig.host_node, node, path().with_delay(ms(70)));
    }
    home.measure(8);
    let outcome = home.measure(10);
    assert_shared(&outcome.downloaded[..2], 0.6 * f64::from(LINE));
    assert!(outcome.received.iter().all(|&it| it > 0.98 * 1200.0));
}

#[test]
fn jitter_and_stalls_on_every_link_are_no_queue() {
    for link in [Link::wifi(), Link::wan().with_jitter(ms(20))] {
        let mut home = Household::new(1, &[link; 4], 0, secs(1));
        home.message = vec![0; 1000];
        let outcome = home.measure(30);
        assert!(outcome.received.iter().all(|&it| it > 0.95 * 60_000.0));
        home.download(0..1);
        assert!(home.measure(3).downloaded[0] > 200_000.0);
    }
}
