//! Hundreds of players: the host's cost and memory, and a match over real sockets.

use std::time::Instant;

use tickwire::MatchConfig;
use tickwire::sim::Link;
use tickwire::socket::Socket;

use crate::lockstep::{SEED, timed_star, wan_star};
use crate::player::FRAME_RATE;
use crate::rows::{Row, Target, median, medians};
use crate::star::Star;
use crate::trays::{Carrier, Tape};

const SIZES: [usize; 2] = [32, 256];
const ROUNDS: u32 = 31;
const ROUND_FRAMES: u32 = 2 * FRAME_RATE;

fn host_cost_row(measure: &str, matches: &mut [(Star, Carrier); 2]) -> Row {
    let [small, large] = medians(ROUNDS as usize, || {
        matches.each_mut().map(|(star, _)| {
            star.take_figures();
            star.run(ROUND_FRAMES);
            star.take_figures()[0].cost_us()
        })
    });
    Row::new(measure, "µs", large).against("tickwire, 32 players", small)
}

/// Clients in the host's process push its data out of the processor's caches, and more clients push
/// more. So each host then plays its match again by itself, from a tape of what reached it.
pub fn host_cost() -> Vec<Row> {
    let mut live = SIZES.map(|players| {
        let mut tape = Some(Tape::default());
        let links = vec![Link::wan(); players - 1];
        timed_star(players, &links, |it| Carrier::new(Some(it), tape.take()))
    });
    live.iter_mut().for_each(|(star, _)| star.start());
    let crowded = host_cost_row("Host cost, 256 players in its process", &mut live);
    let mut alone = live.each_ref().map(|(star, carrier)| {
        let mut again = timed_star(star.peers.len(), &[], |_| {
            Carrier::new(None, carrier.take_tape())
        });
        again.0.run(star.frames as u32 - ROUNDS * ROUND_FRAMES);
        again
    });
    let row = host_cost_row("Host cost per frame, 256 players", &mut alone);
    for (live, alone) in live.iter_mut().zip(&alone) {
        let outcome =
            |(star, carrier): &(Star, Carrier)| (star.peers[0].player.world, carrier.sent_bytes());
        assert_eq!(
            outcome(live),
            outcome(alone),
            "the host played another match"
        );
        assert_eq!(live.0.finish(), 0, "peers out of sync");
    }
    vec![row.target(Target::AtMost(12.0)), crowded]
}

/// Plays for a minute, and gives the peers out of sync and the median client's smoothness.
fn play(star: &mut Star, label: &str) -> [Row; 2] {
    let start = Instant::now();
    star.run(60 * FRAME_RATE);
    // A machine that can't keep up polls less often, and then every poll finds a tick.
    let pace = match star.network {
        Some(_) => 1.0,
        None => (60.0 / start.elapsed().as_secs_f64()).min(1.0),
    };
    let clients = star.take_figures().split_off(1);
    let smooth = 100.0 * pace * median(clients.iter().map(|it| it.smooth()));
    [
        Row::new(format!("{label}: out of sync"), "", star.finish() as f64)
            .target(Target::AtMost(0.0)),
        Row::new(format!("{label}: median client smooth"), "%", smooth),
    ]
}

pub fn real_256() -> Vec<Row> {
    let host = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
    let address = host.local_addr().unwrap();
    let clients = (1..256).map(|_| Socket::new().unwrap().connect(address).unwrap());
    let mut star = Star::new(SEED, MatchConfig::new(256), host, clients.collect());
    star.start();
    let [sync, smooth] = play(&mut star, "256 over GNS");
    vec![sync, smooth.target(Target::AtLeast(99.0))]
}

pub fn simulated_1024() -> Vec<Row> {
    let mut star = wan_star(1024, Link::wan());
    let [sync, smooth] = play(&mut star, "1,024 simulated");
    let peak_mib = star.peers[0].player.heap.peak_bytes as f64 / f64::from(1 << 20);
    let memory = Row::new("1,024 simulated: host's peak heap", "MiB", peak_mib);
    vec![sync, smooth, memory.target(Target::AtMost(256.0))]
}
