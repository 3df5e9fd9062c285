//! The send rate follows the path.

use std::time::Duration;

use bytes::Bytes;
use tickwire::PeerId;
use tickwire::endpoint::{Event, Lane, TransferId};
use tickwire::sim::Link;

use crate::figures::Figures;
use crate::rig::{Rig, ms, secs};

const NARROW: u32 = 500_000;

/// The host sends a download without end, and a small unreliable message each frame.
struct Download {
    rig: Rig,
    peer: PeerId,
    incoming: Option<TransferId>,
}

impl Download {
    fn start(seed: u64, link: Link) -> Self {
        let (mut rig, peer) = Rig::pair(seed, link);
        rig.host
            .send_transfer(peer, 0, Bytes::from(vec![0; 256 << 20]))
            .unwrap();
        Self {
            rig,
            peer,
            incoming: None,
        }
    }

    fn done_bytes(&self) -> u64 {
        let progress = self
            .incoming
            .and_then(|id| self.rig.clients[0].transfer_progress(id));
        progress.map_or(0, |progress| progress.done_bytes)
    }

    fn measure(&mut self, span: Duration) -> Figures {
        let (start, before) = (self.rig.network.elapsed(), self.done_bytes());
        let (mut sent, mut delays) = (0, Vec::new());
        while self.rig.network.elapsed() - start < span {
            let now = self.rig.network.elapsed();
            // The last ones would have no time to arrive.
            if now - start + ms(400) < span {
                self.rig
                    .host
                    .send_binary(self.peer, Lane::Unreliable, &now)
                    .unwrap();
                self.rig.host.flush();
                sent += 1;
            }
            self.rig.step();
            for event in self.rig.clients[0].events.drain(..) {
                match event {
                    Event::TransferStarted { id, .. } => self.incoming = Some(id),
                    Event::Message(message) => {
                        delays.push(self.rig.network.elapsed() - message.decode().unwrap());
                    }
                    _ => {}
                }
            }
        }
        Figures::new(self.done_bytes() - before, span, sent, delays)
    }

    #[track_caller]
    fn expect(&mut self, link_rate: u32, share: f64, arrived: f64, p95_delay: Duration) {
        let figures = self.measure(secs(10));
        assert!(
            figures.bytes_per_second >= share * f64::from(link_rate),
            "{figures:?}"
        );
        assert!(
            figures.arrived >= arrived && figures.p95_delay <= p95_delay,
            "{figures:?}"
        );
    }
}

fn limited(delay_ms: u64, rate: u32, queue_ms: u64) -> Link {
    Link::perfect()
        .with_delay(ms(delay_ms))
        .with_rate_limit(rate, ms(queue_ms))
}

#[test]
fn a_download_fills_a_narrow_link_as_it_halves_and_doubles() {
    for seed in 0..3 {
        let mut download = Download::start(seed, Link::narrow());
        for rate in [NARROW, NARROW / 2, NARROW, NARROW * 2] {
            download.rig.set_link(limited(25, rate, 100));
            download.measure(secs(4));
            download.expect(rate, 0.8, 0.99, ms(25 + 50));
        }
    }
}

#[test]
fn random_loss_is_not_taken_for_congestion() {
    for (loss, share) in [(0.02, 0.85), (0.1, 0.75), (0.25, 0.6)] {
        for seed in 0..3 {
            let mut download = Download::start(seed, Link::narrow().with_loss(loss));
            download.measure(secs(5));
            download.expect(NARROW, share, 0.93 - loss, ms(25 + 80));
        }
    }
}

#[test]
fn a_deep_queue_is_kept_short() {
    for rate in [60_000, NARROW, 5_000_000] {
        let mut download = Download::start(1, limited(25, rate, 3000));
        download.measure(secs(8));
        // On the slowest, two packets alone take 43 ms.
        download.expect(rate, 0.7, 0.99, ms(25 + 60) + secs(2600) / rate);
    }
}

#[test]
fn a_link_with_hardly_any_queue_is_not_flooded() {
    let mut download = Download::start(1, limited(25, NARROW, 8));
    download.measure(secs(5));
    download.expect(NARROW, 0.7, 0.85, ms(25 + 30));
}

#[test]
fn jitter_and_a_long_path_do_not_starve_a_download() {
    // Jitter reorders packets, and the transport resends many of those that were only late.
    let far = limited(150, 2_000_000, 100)
        .with_jitter(ms(30))
        .with_loss(0.1);
    let wan = Link::wan().with_rate_limit(2_000_000, ms(100));
    for seed in 0..3 {
        for (link, share, delay) in [(wan, 0.6, 100), (far, 0.35, 300)] {
            let mut download = Download::start(seed, link);
            download.measure(secs(15));
            download.expect(2_000_000, share, 0.75, ms(delay));
        }
    }
}

#[test]
fn the_rate_recovers_from_a_longer_route_and_from_an_outage() {
    let mut download = Download::start(1, Link::narrow());
    download.measure(secs(5));
    download.rig.set_link(limited(120, NARROW, 100));
    download.measure(secs(6));
    download.expect(NARROW, 0.7, 0.95, ms(120 + 100));

    download.rig.set_link(Link::narrow());
    download.rig.network.isolate(download.rig.nodes[0]);
    download.measure(secs(5));
    download.rig.network.restore(download.rig.nodes[0]);
    download.measure(secs(4));
    download.expect(NARROW, 0.8, 0.99, ms(25 + 50));
}

#[test]
fn a_wide_path_is_found_within_a_second() {
    for link in [
        Link::lan(),
        Link::perfect().with_delay(ms(30)).with_loss(0.02),
    ] {
        let mut download = Download::start(1, link);
        download.measure(secs(1));
        let figures = download.measure(secs(2));
        assert!(figures.bytes_per_second > 10e6, "{figures:?}");
    }
}

#[test]
fn the_rate_of_a_quiet_game_neither_inflates_nor_starves() {
    for (frame_bytes, link) in [
        (100, Link::laggard()),
        (1000, Link::wan()),
        (10_000, Link::wan()),
    ] {
        let (mut rig, peer) = Rig::pair(1, link);
        let needed = 60 * frame_bytes as u32;
        for frame in 0..3600 {
            // Late in the frame, so that the next poll finds it still in the transport.
            rig.network.advance(ms(15));
            rig.host
                .send(peer, Lane::Reliable, &vec![0; frame_bytes])
                .unwrap();
            rig.host.flush();
            rig.frame = ms(1);
            rig.step();
            rig.clients[0].events.clear();
            let rate = rig.host.peer(peer).unwrap().stats.send_rate;
            let range = (needed * 3 / 2).max(128 << 10)..=(needed * 4).max(512 << 10);
            assert!(
                frame < 120 || range.contains(&rate),
                "{rate} at frame {frame} for {needed}"
            );
        }
    }
}

#[test]
fn a_flood_of_unreliable_messages_is_slowed_to_the_link() {
    let (mut rig, peer) = Rig::pair(1, Link::narrow());
    let mut sent_before = 0;
    for frame in 0..1200 {
        if frame == 600 {
            rig.clients[0].events.clear();
            sent_before = rig.network.traffic(rig.host_node).bytes_up;
        }
        for _ in 0..30 {
            rig.host.send(peer, Lane::Newest, &[0; 1000]).unwrap();
        }
        rig.step();
    }
    let sent = (rig.network.traffic(rig.host_node).bytes_up - sent_before) as f64;
    let received = rig.clients[0].received().len() as f64 * 1000.0;
    assert!(received > 0.7 * 10.0 * f64::from(NARROW), "{received}");
    assert!(received > 0.85 * sent, "{received} of {sent}");
}

#[test]
fn a_link_that_freezes_for_a_second_catches_up_at_once() {
    let (mut rig, peer) = Rig::pair(1, Link::wan().with_freeze(secs(1), secs(10)));
    let mut worst = Duration::ZERO;
    for _ in 0..3600 {
        let frame = (rig.network.elapsed(), vec![0u8; 1500]);
        rig.host.send_binary(peer, Lane::Reliable, &frame).unwrap();
        rig.step();
        for event in rig.clients[0].events.drain(..) {
            if let Event::Message(message) = event {
                let (sent_at, _): (Duration, &[u8]) = message.decode().unwrap();
                let now = rig.network.elapsed();
                // From a second after each thaw until the next freeze.
                if (1..9).contains(&(now.as_secs() % 10)) {
                    worst = worst.max(now - sent_at);
                }
            }
        }
    }
    assert!((ms(30)..ms(400)).contains(&worst), "{worst:?}");
}

#[test]
fn a_longer_route_does_not_starve_a_game() {
    for (every_frames, bytes) in [(1, 200), (1, 1500), (1, 8000), (50, 60_000)] {
        for delay in [30, 150] {
            let (mut rig, peer) = Rig::pair(1, Link::lan());
            for frame in 0..900 {
                if frame == 180 {
                    rig.set_link(Link::wan().with_delay(ms(delay)));
                }
                if frame % every_frames == 0 {
                    rig.host
                        .send(peer, Lane::Reliable, &vec![0; bytes])
                        .unwrap();
                }
                rig.step();
                let rate = rig.host.peer(peer).unwrap().stats.send_rate as usize;
                let needed = 60 * bytes / every_frames;
                assert!(
                    frame < 540 || rate > needed * 3 / 2,
                    "{rate} for {needed} at {frame}, {delay} ms"
                );
            }
        }
    }
}

#[test]
fn heavy_jitter_is_not_taken_for_a_queue() {
    for jitter in [10, 20, 30] {
        let link = Link::wan().with_loss(0.0).with_jitter(ms(jitter));
        let (mut rig, peer) = Rig::pair(jitter, link);
        for _ in 0..1200 {
            for _ in 0..10 {
                rig.host.send(peer, Lane::Unreliable, &[0; 1100]).unwrap();
            }
            rig.step();
        }
        rig.run(secs(1));
        let arrived = rig.clients[0].received().len();
        assert!(arrived > 11_700, "{arrived} of 12,000 at ±{jitter} ms");
    }
}
