//! A host that sends its clock's reading 20 times a second over the simulated network, to a client that polls
//! at a rate of its own.

use std::time::{Duration, Instant};

use tickwire::GameId;
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, To};
use tickwire::sim::{Link, Network, Rng};

/// The time between two stamps, on the sender's clock.
pub const PERIOD: Duration = Duration::from_millis(50);
/// A frame at 60 Hz.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);

/// One of the receiver's polls.
pub struct Poll {
    /// The receiver's time.
    pub now: Instant,
    /// Since the sender's first stamp.
    pub elapsed: Duration,
    /// What the sender's clock reads now.
    pub truth: Duration,
    /// The stamps that arrived, and when.
    pub stamps: Vec<(Duration, Instant)>,
}

/// The receiver's polls, one each `frame`, without end. The sender's clock is `ppm` millionths fast.
pub fn polls(seed: u64, link: Link, frame: Duration, ppm: f64) -> impl Iterator<Item = Poll> {
    let net = Network::new(seed);
    let config = EndpointConfig::new(GameId::new("stamps", "1")).with_timeout(None);
    let listener = net.listen();
    let mut receiver = Endpoint::join(net.connect(&listener, link), config.clone()).unwrap();
    let mut sender = Endpoint::host(listener, config).unwrap();
    while receiver.local_id().is_none() {
        assert!(net.elapsed() < Duration::from_secs(60), "no connection");
        net.advance(FRAME);
        for endpoint in [&mut sender, &mut receiver] {
            endpoint.poll(net.now());
            while endpoint.next_event().is_some() {}
            endpoint.flush();
        }
    }

    let (start, rate) = (net.now(), 1.0 + ppm / 1e6);
    let phase = frame.mul_f64(Rng::new(seed).between(0.0, 1.0));
    let mut stamp = Duration::ZERO;
    (0..).map(move |count| {
        let elapsed = phase + frame * count;
        while stamp.div_f64(rate) <= elapsed {
            net.advance_to(start + stamp.div_f64(rate));
            sender.poll(net.now());
            (sender.send_binary(To::All, Lane::Unreliable, &stamp)).unwrap();
            sender.flush();
            stamp += PERIOD;
        }
        net.advance_to(start + elapsed);
        receiver.poll(net.now());
        let stamps = std::iter::from_fn(|| receiver.next_event()).map(|event| match event {
            Event::Message(message) => (message.decode().unwrap(), message.arrived()),
            other => panic!("{other:?}"),
        });
        let stamps = stamps.collect();
        receiver.flush();
        Poll {
            now: net.now(),
            elapsed,
            truth: elapsed.mul_f64(rate),
            stamps,
        }
    })
}
