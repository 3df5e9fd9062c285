//! Two channels in virtual time, with a path between them that has a rate and a queue without end.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::channel::{Channel, SharedChannel, Side};
use super::entry::{Entry, Piece};
use super::fuzzing::{websocket, websocket_seeds};
use super::inbox::Arrivals;
use super::tunnel::{Outgoing, Tunnel};
use crate::reason::Reason;
use crate::transport::Delivery::{Reliable, Unreliable};
use crate::transport::{CloseCause, Delivery, LaneConfig, TransportError};
use crate::wire::written;

const STEP: Duration = Duration::from_millis(1);
const TIMEOUT: Duration = Duration::from_secs(10);

struct Path {
    host: Channel,
    client: Channel,
    /// On their way to the client and to the host, with when they arrive.
    down: VecDeque<(Instant, Vec<u8>)>,
    up: VecDeque<(Instant, Vec<u8>)>,
    rate: f64,
    delay: Duration,
    free_at: Instant,
    now: Instant,
    steps: u32,
}

impl Path {
    fn open(rate: f64, delay_ms: u64, lanes: &[(u8, u16)]) -> Self {
        let now = Instant::now();
        let mut path = Self {
            host: Channel::new(Side::Listener, TIMEOUT, now),
            client: Channel::new(Side::Dialler, TIMEOUT, now),
            down: VecDeque::new(),
            up: VecDeque::new(),
            rate,
            delay: Duration::from_millis(delay_ms),
            free_at: now,
            now,
            steps: 0,
        };
        while path.host.accept().is_err() {
            path.step();
        }
        let lanes = (lanes.iter()).map(|&(priority, weight)| LaneConfig { priority, weight });
        path.host.configure_lanes(&Vec::from_iter(lanes)).unwrap();
        path
    }

    fn send(&mut self, lane: u8, delivery: Delivery, len: usize) -> Result<(), TransportError> {
        self.host.send(lane, delivery, &vec![0; len], || self.now)
    }

    fn step(&mut self) {
        self.now += STEP;
        self.steps += 1;
        let now = self.now;
        for (to, queue) in [
            (&mut self.client, &mut self.down),
            (&mut self.host, &mut self.up),
        ] {
            while let Some((_, record)) = queue.pop_front_if(|(at, _)| *at <= now) {
                to.receive(&record, now).unwrap();
            }
            if self.steps.is_multiple_of(20) {
                to.tick(now, String::new);
            }
        }
        let next = |from: &mut Channel| {
            Some(written(|out| from.next_record(out, now))).filter(|it| !it.is_empty())
        };
        while let Some(record) = next(&mut self.host) {
            let time = Duration::from_secs_f64(record.len() as f64 / self.rate);
            self.free_at = self.free_at.max(now) + time;
            self.down.push_back((self.free_at + self.delay, record));
        }
        while let Some(record) = next(&mut self.client) {
            self.up.push_back((now + self.delay, record));
        }
    }

    /// The bytes that the client has got on each lane since the last call.
    fn take(&mut self) -> [usize; 3] {
        let (mut arrivals, mut bytes) = (Arrivals::default(), [0; 3]);
        assert_eq!(self.client.collect(&mut arrivals), None);
        while let Some((lane, _, message)) = arrivals.take() {
            bytes[usize::from(lane)] += message.len();
        }
        bytes
    }

    /// Keeps `lanes` full. Returns the share of the path that each got, and the longest queue.
    fn download(&mut self, lanes: &[u8], seconds: u32) -> ([f64; 3], Duration) {
        let (mut bytes, mut queue) = ([0; 3], Duration::ZERO);
        for _ in 0..seconds * 1000 {
            for &lane in lanes {
                if self.host.status().pending_reliable_bytes < 900_000 {
                    self.send(lane, Reliable, 20_000).unwrap();
                }
            }
            self.step();
            let news = self.take();
            bytes = std::array::from_fn(|lane| bytes[lane] + news[lane]);
            queue = queue.max(self.free_at.saturating_duration_since(self.now));
        }
        (
            bytes.map(|it| it as f64 / f64::from(seconds) / self.rate),
            queue,
        )
    }
}

#[test]
fn a_download_fills_any_path_and_keeps_its_queue_short() {
    for (rate, delay_ms, most_ms) in [(5e4, 30, 130), (5e5, 1, 45), (5e5, 25, 45), (5e6, 150, 100)]
    {
        let mut path = Path::open(rate, delay_ms, &[(0, 1)]);
        path.download(&[0], 10);
        // Long enough for a queue that passed for the path's delay to have piled up.
        let ([share, ..], queue) = path.download(&[0], 120);
        let found = format!("{rate} B/s, {delay_ms} ms: {share:.2} of it, queue {queue:?}");
        assert!(share > 0.8 && queue.as_millis() < most_ms, "{found}");
    }
}

#[test]
fn the_window_follows_a_path_that_changes() {
    let mut path = Path::open(2e6, 25, &[(0, 1)]);
    for (rate, delay_ms, seconds) in [(2e6, 25, 3), (2e5, 25, 3), (2e6, 25, 3), (2e6, 100, 15)] {
        path.rate = rate;
        path.delay = Duration::from_millis(delay_ms);
        path.download(&[0], seconds);
        let ([share, ..], queue) = path.download(&[0], 5);
        let found = format!("{rate} B/s, {delay_ms} ms: {share:.2} of it, queue {queue:?}");
        assert!(share > 0.75 && queue.as_millis() < 80, "{found}");
    }
}

#[test]
fn lanes_go_by_priority_and_then_by_weight() {
    let mut path = Path::open(5e5, 10, &[(0, 1), (1, 3), (1, 1)]);
    for lane in [1, 2] {
        path.send(lane, Reliable, 400_000).unwrap();
    }
    (0..300).for_each(|_| path.step());
    path.send(0, Unreliable, 10).unwrap();
    (0..50).for_each(|_| path.step());
    assert_eq!(path.take(), [10, 0, 0]);
    while path.take()[1] == 0 {
        path.step();
    }
    let status = path.host.status();
    let left = status.pending_reliable_bytes + status.unacked_reliable_bytes;
    assert!((260_000..280_000).contains(&left), "{left}");
}

#[test]
fn urgent_messages_do_not_keep_the_others_out_of_a_window_that_they_fill() {
    let mut path = Path::open(5e5, 10, &[(0, 1), (1, 1)]);
    // Someone else's queue, for which the window shrinks to its least.
    path.delay = Duration::from_millis(200);
    for step in 0..4000 {
        if step % 16 == 0 {
            path.send(0, Unreliable, 200).unwrap();
        }
        if step == 3000 {
            path.send(1, Reliable, 100).unwrap();
        }
        path.step();
    }
    assert_eq!(path.take()[1], 100);
}

#[test]
fn unreliable_messages_go_stale_while_the_path_stalls() {
    let mut path = Path::open(5e5, 10, &[(0, 1)]);
    path.free_at += Duration::from_secs(3);
    for _ in 0..2900 {
        path.send(0, Unreliable, 100).unwrap();
        path.step();
        assert!(path.host.status().pending_unreliable_bytes <= 22_000);
    }
    (0..1000).for_each(|_| path.step());
    assert!((16_000..40_000).contains(&path.take()[0]));
}

#[test]
fn a_silent_peer_times_out_but_a_gap_between_ticks_blames_nobody() {
    let mut path = Path::open(5e5, 10, &[(0, 1)]);
    path.send(0, Reliable, 1).unwrap();
    path.step();
    let ticks = (1..100).find(|&minutes| {
        (path.host).tick(path.now + minutes * Duration::from_secs(60), String::new);
        path.host.has_ended()
    });
    assert_eq!(ticks, Some(10));
    let cause = path.host.collect(&mut Arrivals::default());
    assert_eq!(cause, Some(CloseCause::Network(Reason::TimedOut)));
}

#[test]
fn an_inbox_that_nobody_empties_drops_unreliable_messages_and_then_is_full() {
    let mut path = Path::open(5e5, 1, &[(0, 1)]);
    (0..10).for_each(|_| path.step());
    let mut push = |delivery, is_last| {
        let piece = Piece {
            lane: 0,
            delivery,
            is_last,
            bytes: &[0; 16_000],
        };
        let record = written(|out| Entry::Piece(piece).encode(out));
        (path.client.receive(&record, path.now)).map(|()| path.client.is_full())
    };
    assert!((0..2000).all(|_| push(Unreliable, true) == Ok(false)));
    let taken = (0..2000).position(|_| push(Reliable, true) == Ok(true));
    assert!((900..930).contains(&taken.unwrap()), "{taken:?}");
    let error = (0..40).find_map(|_| push(Reliable, false).err()).unwrap();
    assert!(error.to_string().contains("over the limit of 524288"));
}

#[test]
fn entries_out_of_turn_are_refused() {
    let held = Duration::ZERO;
    for entry in [Entry::Accept, Entry::Receipt { records: 9, held }] {
        let mut path = Path::open(5e5, 1, &[(0, 1)]);
        let record = written(|out| entry.encode(out));
        assert!(path.host.receive(&record, path.now).is_err());
    }
}

/// The handshake and first record of a new connection.
fn first_messages() -> Vec<Vec<u8>> {
    let now = Instant::now();
    let mut ends = [Side::Dialler, Side::Listener].map(|side| {
        let channel = SharedChannel::new(Channel::new(side, TIMEOUT, now));
        Tunnel::new(channel, side, false)
    });
    let messages = Vec::from_iter((0..3).map(|turn| {
        let Some(Outgoing::Message(message)) = ends[turn % 2].next_outgoing(now) else {
            panic!("turn {turn} had no message");
        };
        ends[1 - turn % 2].receive(&message, now);
        message
    }));
    assert!(ends[1].channel().lock().is_incoming());
    messages
}

#[test]
fn every_connection_has_keys_of_its_own() {
    for (one, other) in first_messages().into_iter().zip(first_messages()) {
        assert!(one.len() == other.len() && one != other);
    }
}

#[test]
fn the_fuzz_target_takes_its_seeds_whole_cut_and_changed() {
    for seed in websocket_seeds() {
        for at in 0..seed.len() {
            let mut changed = seed.clone();
            changed[at] ^= 1 << (at % 8);
            websocket(&changed);
            websocket(&seed[..=at]);
        }
    }
}
