//! Heavier workloads and a worse link, in virtual time.

use tickwire::MatchConfig;
use tickwire::sim::Link;

use crate::lockstep::SEED;
use crate::rows::{Row, Target, mean};
use crate::table::{Meter, Table, Workload};

const SECONDS: f64 = 60.0;

/// Plays a minute, and returns the host's upload in KB/s and the guests' figures.
fn play(players: usize, link: Link, workload: Workload) -> (f64, Vec<Meter>) {
    let links = vec![link; players - 1];
    let mut table = Table::running(SEED, MatchConfig::new(players), &links, workload);
    table.run(5.0);
    table.reset_meters();
    let before = table.network.traffic(table.host).bytes_up;
    table.run(SECONDS);
    let bytes = table.network.traffic(table.host).bytes_up - before;
    let meters = Vec::from_iter(table.peers[1..].iter().map(|it| it.meter.clone()));
    table.finish_in_sync(0..players);
    (bytes as f64 / 1e3 / SECONDS, meters)
}

pub fn upload() -> Vec<Row> {
    let row = |measure, players, workload, most| {
        Row::new(measure, "KB/s", play(players, Link::wan(), workload).0)
            .target(Target::AtMost(most))
    };
    vec![
        row("Host upload, 8 on rts", 8, Workload::Rts, 85.0),
        row("Host upload, 32 on mouse", 32, Workload::Mouse, 1000.0),
    ]
}

pub fn wifi() -> Vec<Row> {
    let (_, guests) = play(8, Link::wifi(), Workload::Pad);
    let over_guests = |figure: fn(&Meter) -> f64| mean(guests.iter().map(figure));
    vec![
        Row::new("Input delay, wifi", "ms", over_guests(Meter::delay_ms)),
        Row::new("Smooth, wifi", "%", 100.0 * over_guests(Meter::smooth)),
    ]
}
