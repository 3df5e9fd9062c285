//! Prediction beside GGRS with rollback, in virtual time.

use tickwire::MatchConfig;
use tickwire::sim::Link;

use crate::links::Link as MeshLink;
use crate::lockstep::SEED;
use crate::mesh::{Mesh, Mode};
use crate::player::{FRAME, FRAME_RATE, Figures};
use crate::rows::{Row, Target, mean};
use crate::star::Star;

const SECONDS: u32 = 60;
const FRAMES: u32 = SECONDS * FRAME_RATE;
const GGRS: &str = "GGRS with rollback";
/// The guests on the usual link.
const NEAR: std::ops::Range<usize> = 1..7;

/// Means over the near players.
#[derive(Default)]
struct Played {
    delay_ms: f64,
    smooth: f64,
    allocations: f64,
    kilobytes: f64,
    work: f64,
    copies: f64,
    on_time: f64,
}

fn felt(figures: &[Figures]) -> Played {
    Played {
        delay_ms: mean(figures.iter().map(Figures::delay_ms)),
        smooth: 100.0 * mean(figures.iter().map(Figures::smooth)),
        allocations: mean(figures.iter().map(|it| it.allocations as f64)) / f64::from(FRAMES),
        ..Played::default()
    }
}

/// Ticks, copies, inputs landed, inputs late and bytes, of the near players together.
fn totals(star: &Star) -> [u64; 5] {
    let (network, nodes) = star.network.as_ref().unwrap();
    NEAR.fold([0; 5], |sums, index| {
        let (peer, traffic) = (&star.peers[index], network.traffic(nodes[index]));
        let (work, stats) = (
            peer.predictor.as_ref().unwrap().stats(),
            peer.session.stats(),
        );
        let bytes = traffic.bytes_up + traffic.bytes_down;
        let counts = [
            work.ticks,
            work.copies,
            stats.inputs_aimed,
            stats.inputs_late,
            bytes,
        ];
        std::array::from_fn(|which| sums[which] + counts[which])
    })
}

fn ours(usual: Link, worst: Link, restlessness: f64) -> Played {
    let links = [usual, usual, usual, usual, usual, usual, worst];
    let mut star = Star::simulated(SEED, MatchConfig::new(8), &links);
    (star.peers.iter_mut()).for_each(|it| it.player.restlessness = restlessness);
    star.predict();
    star.start();
    let before = totals(&star);
    star.run(FRAMES);
    let (after, figures) = (totals(&star), star.take_figures());
    assert_eq!(star.finish(), 0, "peers out of sync");
    let [ticks, copies, landed, late, bytes] =
        std::array::from_fn(|which| (after[which] - before[which]) as f64 / NEAR.len() as f64);
    Played {
        kilobytes: bytes / 1e3 / f64::from(SECONDS),
        work: (ticks + copies) / f64::from(FRAMES),
        copies: copies / f64::from(FRAMES),
        on_time: 100.0 * (1.0 - late / landed),
        ..felt(&figures[NEAR])
    }
}

fn theirs(usual: MeshLink, worst: MeshLink) -> Played {
    let mut mesh = Mesh::started(SEED, 8, Mode::Rollback, usual, worst);
    mesh.run(FRAMES);
    let figures = mesh.take_figures();
    let near = || mesh.peers[NEAR].iter();
    Played {
        kilobytes: mean(near().map(|it| (it.bytes_up + it.bytes_down) as f64))
            / 1e3
            / f64::from(SECONDS),
        work: mean(near().map(|it| it.work as f64)) / f64::from(FRAMES),
        ..felt(&figures[NEAR])
    }
}

pub fn rows() -> Vec<Row> {
    let (wan, ggrs_wan) = (
        ours(Link::wan(), Link::wan(), 0.1),
        theirs(MeshLink::wan(), MeshLink::wan()),
    );
    let (wifi, ggrs_wifi) = (
        ours(Link::wifi(), Link::wifi(), 0.1),
        theirs(MeshLink::wifi(), MeshLink::wifi()),
    );
    let (beside, ggrs_beside) = (
        ours(Link::wan(), Link::laggard(), 0.1),
        theirs(MeshLink::wan(), MeshLink::laggard()),
    );
    let still = ours(Link::wan(), Link::wan(), 0.0);
    vec![
        Row::new("Felt delay, wan", "ms", wan.delay_ms)
            .beside(GGRS, ggrs_wan.delay_ms)
            .target(Target::AtMost(FRAME.as_micros() as f64 / 1e3)),
        Row::new("Felt delay, wifi", "ms", wifi.delay_ms)
            .beside(GGRS, ggrs_wifi.delay_ms)
            .target(Target::AtMost(30.0)),
        Row::new("Own inputs on the predicted tick, wan", "%", wan.on_time)
            .target(Target::AtLeast(98.0)),
        Row::new("Own inputs on the predicted tick, wifi", "%", wifi.on_time),
        Row::new("Drawn world advances, beside a laggard", "%", beside.smooth)
            .beside(GGRS, ggrs_beside.smooth)
            .target(Target::AtLeast(99.9)),
        Row::new("Work a frame, wan", "", wan.work)
            .against(GGRS, ggrs_wan.work)
            .target(Target::AtMost(1.4)),
        Row::new("Work a frame, wifi", "", wifi.work).against(GGRS, ggrs_wifi.work),
        // The depth may end a tick from where it began.
        Row::new("Work a frame, nothing mispredicted", "", still.work)
            .target(Target::AtMost(2.001)),
        Row::new("Copies a frame, nothing mispredicted", "", still.copies)
            .target(Target::AtMost(0.0)),
        Row::new("Client traffic, predicting", "KB/s", wan.kilobytes)
            .against(GGRS, ggrs_wan.kilobytes)
            .target(Target::AtMost(0.1)),
        Row::new("Allocations in a predicted frame", "", wan.allocations)
            .beside(GGRS, ggrs_wan.allocations)
            .target(Target::AtMost(0.0)),
    ]
}
