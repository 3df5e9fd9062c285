//! Lockstep beside GGRS in virtual time: traffic, cost, allocations, smoothness and delay.

use std::sync::LazyLock;
use std::time::Duration;

use tickwire::MatchConfig;
use tickwire::sim::{Link, SimTransport};
use tickwire::transport::Transport;

use crate::chart::Point;
use crate::clock::thread_cpu_time;
use crate::links::Link as MeshLink;
use crate::mesh::{Mesh, Mode};
use crate::player::{FRAME_RATE, Figures};
use crate::rows::{Row, Target, mean, medians};
use crate::star::Star;
use crate::trays::Carrier;

pub const SEED: u64 = 1;
const SECONDS: u32 = 60;
const FRAMES: u32 = SECONDS * FRAME_RATE;
const SMOOTH_ENOUGH: f64 = 0.99;
/// GGRS keeps 128 inputs for each player.
const MAX_GGRS_DELAY_TICKS: usize = 100;
const WORST_PINGS_MS: [u64; 8] = [60, 100, 150, 200, 300, 400, 500, 600];

static WAN_DELAY_TICKS: LazyLock<usize> = LazyLock::new(|| best_mesh(8, 1, MeshLink::wan()).0);

/// A match of ours on `wan` after its warm-up, with the last client on the `worst` link.
pub fn wan_star(players: usize, worst: Link) -> Star {
    let mut links = vec![Link::wan(); players - 2];
    links.push(worst);
    let mut star = Star::simulated(SEED, MatchConfig::new(players), &links);
    star.start();
    star
}

/// A match in its lobby, whose frames are timed without the network's work, and the host's carrier.
pub fn timed_star(
    players: usize,
    links: &[Link],
    mut carry: impl FnMut(SimTransport) -> Carrier,
) -> (Star, Carrier) {
    let mut carriers = Vec::new();
    let mut star = Star::simulated_through(SEED, MatchConfig::new(players), links, |transport| {
        let is_listener = transport.is_listener();
        carriers.push(carry(transport));
        carriers[carriers.len() - 1].trays(is_listener)
    });
    for (peer, carrier) in star.peers.iter_mut().zip(carriers.clone()) {
        peer.player.stopwatch = thread_cpu_time;
        peer.between_frames = Box::new(move |now| carrier.exchange(now));
    }
    (star, carriers.swap_remove(0))
}

fn wan_mesh(players: usize, delay_ticks: usize, worst: MeshLink) -> Mesh {
    Mesh::started(
        SEED,
        players,
        Mode::Lockstep(delay_ticks),
        MeshLink::wan(),
        worst,
    )
}

/// GGRS's least delay, from `least_ticks` up, at which its peers are 99% smooth, and that match.
fn best_mesh(players: usize, least_ticks: usize, worst: MeshLink) -> (usize, Mesh) {
    least_delay(least_ticks, |ticks| wan_mesh(players, ticks, worst))
}

fn least_delay(least_ticks: usize, start: impl Fn(usize) -> Mesh) -> (usize, Mesh) {
    let smooth_match = |ticks| {
        let mut mesh = start(ticks);
        for _ in 0..SECONDS {
            mesh.run(FRAME_RATE);
            let figures = mesh.peers.iter().map(|peer| peer.player.figures);
            let stalls = mean(figures.map(|it| f64::from(it.frames - it.smooth_frames)));
            if stalls > (1.0 - SMOOTH_ENOUGH) * f64::from(FRAMES) {
                return None;
            }
        }
        Some((ticks, mesh))
    };
    let found = (least_ticks..=MAX_GGRS_DELAY_TICKS).find_map(smooth_match);
    found.expect("GGRS is not 99% smooth at any delay")
}

fn ggrs_at(delay_ticks: usize) -> String {
    format!("GGRS, delay {delay_ticks} ticks")
}

fn traffic(players: usize, client_share: f64) -> Vec<Row> {
    let mut star = wan_star(players, Link::wan());
    let (network, nodes) = star.network.clone().unwrap();
    let totals = || Vec::from_iter(nodes.iter().map(|&node| network.traffic(node)));
    let before = totals();
    star.run(FRAMES);
    let after = totals();
    assert_eq!(star.finish(), 0, "peers out of sync");
    let rate = |bytes: f64| bytes / 1e3 / f64::from(SECONDS);
    let up = |index: usize| rate((after[index].bytes_up - before[index].bytes_up) as f64);
    let down = |index: usize| rate((after[index].bytes_down - before[index].bytes_down) as f64);
    let client = mean((1..players).map(|index| up(index) + down(index)));

    let (ticks, mesh) = best_mesh(players, *WAN_DELAY_TICKS - 1, MeshLink::wan());
    let ggrs_up = rate(mean(mesh.peers.iter().map(|peer| peer.bytes_up as f64)));
    let ggrs_down = rate(mean(mesh.peers.iter().map(|peer| peer.bytes_down as f64)));
    vec![
        Row::new(format!("Client traffic, {players} players"), "KB/s", client)
            .against(ggrs_at(ticks), ggrs_up + ggrs_down)
            .target(Target::AtMost(client_share)),
        Row::new(format!("Host upload, {players} players"), "KB/s", up(0))
            .against(ggrs_at(ticks), ggrs_up)
            .target(Target::AtMost(1.0)),
    ]
}

pub fn traffic_8() -> Vec<Row> {
    traffic(8, 1.0 / 10.0)
}

pub fn traffic_32() -> Vec<Row> {
    traffic(32, 1.0 / 50.0)
}

pub fn cost() -> Vec<Row> {
    let (mut star, _) = timed_star(8, &[Link::wan(); 7], |it| Carrier::new(Some(it), None));
    star.start();
    let mut mesh = wan_mesh(8, *WAN_DELAY_TICKS, MeshLink::wan());
    for peer in &mut mesh.peers {
        peer.player.stopwatch = thread_cpu_time;
    }
    let [host, client, ggrs] = medians(61, || {
        star.run(5 * FRAME_RATE);
        mesh.run(5 * FRAME_RATE);
        let (ours, theirs) = (star.take_figures(), mesh.take_figures());
        [&ours[..1], &ours[1..], &theirs].map(|peers| mean(peers.iter().map(Figures::cost_us)))
    });
    assert_eq!(star.finish(), 0, "peers out of sync");
    let row = |role, ours, limit| {
        Row::new(format!("{role} cost per frame, 8 players"), "µs", ours)
            .against(ggrs_at(*WAN_DELAY_TICKS), ggrs)
            .target(Target::AtMost(limit))
    };
    vec![row("Client", client, 0.2), row("Host", host, 1.0)]
}

pub fn allocations() -> Vec<Row> {
    let mut star = Star::simulated(SEED, MatchConfig::new(8), &[Link::wan(); 7]);
    star.start_with_commands_and_recording();
    star.run(FRAMES);
    let ours = star.take_figures();
    assert_eq!(star.finish(), 0, "peers out of sync");
    let mut mesh = wan_mesh(8, *WAN_DELAY_TICKS, MeshLink::wan());
    mesh.run(FRAMES);
    let per_frame =
        |peers: &[Figures]| mean(peers.iter().map(|it| it.allocations as f64)) / f64::from(FRAMES);
    let ggrs = per_frame(&mesh.take_figures());
    let row = |role, peers| {
        Row::new(
            format!("{role} allocations per frame"),
            "",
            per_frame(peers),
        )
        .beside(ggrs_at(*WAN_DELAY_TICKS), ggrs)
        .target(Target::AtMost(0.0))
    };
    vec![row("Client", &ours[1..]), row("Host", &ours[..1])]
}

/// The mean smoothness in percent, and the mean delay in milliseconds.
fn feel(peers: &[Figures]) -> (f64, f64) {
    let smooth = mean(peers.iter().map(Figures::smooth));
    (100.0 * smooth, mean(peers.iter().map(Figures::delay_ms)))
}

fn played(mut star: Star) -> Vec<Figures> {
    star.run(FRAMES);
    let figures = star.take_figures();
    assert_eq!(star.finish(), 0, "peers out of sync");
    figures
}

/// How GGRS feels to the seven on `wan`, at the delay that suits `wan`.
fn untuned_feel(worst: MeshLink) -> (f64, f64) {
    let mut mesh = wan_mesh(8, *WAN_DELAY_TICKS, worst);
    mesh.run(FRAMES);
    feel(&mesh.take_figures()[..7])
}

pub fn delay() -> Vec<Row> {
    let settings = [
        ("lan", [Link::lan(); 2], [MeshLink::lan(); 2]),
        ("wan", [Link::wan(); 2], [MeshLink::wan(); 2]),
        (
            "beside a laggard",
            [Link::wan(), Link::laggard()],
            [MeshLink::wan(), MeshLink::laggard()],
        ),
    ];
    let mut rows = Vec::new();
    for (name, [usual, worst], mesh_links) in settings {
        let links = [usual, usual, usual, usual, usual, usual, worst];
        let mut star = Star::simulated(SEED, MatchConfig::new(8), &links);
        star.start();
        let (smooth, delay_ms) = feel(&played(star)[1..7]);
        let start =
            |ticks| Mesh::started(SEED, 8, Mode::Lockstep(ticks), mesh_links[0], mesh_links[1]);
        let (ticks, mut mesh) = least_delay(1, start);
        let (ggrs_smooth, ggrs_delay_ms) = feel(&mesh.take_figures()[..7]);
        let mut row = Row::new(format!("Input delay, {name}"), "ms", delay_ms);
        if name == "wan" {
            row = row.target(Target::AtMost(100.0));
        }
        rows.push(row.against(ggrs_at(ticks), ggrs_delay_ms));
        let (ticks, ggrs_smooth) = match worst == usual {
            true => (ticks, ggrs_smooth),
            false => (*WAN_DELAY_TICKS, untuned_feel(mesh_links[1]).0),
        };
        rows.push(
            Row::new(format!("Smooth, {name}"), "%", smooth).against(ggrs_at(ticks), ggrs_smooth),
        );
    }
    rows
}

/// Eight players on `wan`, one of them ever further away.
pub fn sweep() -> Vec<Point> {
    let mut least_ticks = 1;
    let point = |ping_ms: u64| {
        let one_way = Duration::from_millis(ping_ms / 2);
        let ours = played(wan_star(8, Link::wan().with_delay(one_way)));
        let worst = MeshLink::wan().with_delay(one_way);
        let (ticks, mut mesh) = best_mesh(8, least_ticks, worst);
        least_ticks = ticks;
        Point {
            ping_ms: ping_ms as f64,
            series: [
                untuned_feel(worst),
                feel(&mesh.take_figures()[..7]),
                feel(&ours[7..]),
                feel(&ours[1..7]),
            ],
        }
    };
    WORST_PINGS_MS.map(point).into()
}
