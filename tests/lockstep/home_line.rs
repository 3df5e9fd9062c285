//! A host whose players share one thin line.

use std::time::Duration;

use tickwire::sim::Link;
use tickwire::{HostLine, MatchConfig, State};

use crate::table::{FRAME, Meter, Table, Workload, link, named, noise, secs, strict};

const SEEDS: std::ops::Range<u64> = 0..5;

fn home_path() -> Link {
    link(30).with_jitter(secs(0.002)).with_loss(0.002)
}

fn set_line(table: &mut Table, kilobytes: u32) {
    (table.network).set_line(table.host, kilobytes * 1000, secs(1.0));
}

/// A match on `home-N` that has run for 5 s, with a seat to spare.
fn home(
    seed: u64,
    kilobytes: u32,
    rules: MatchConfig,
    players: usize,
    workload: Workload,
) -> Table {
    let mut table = Table::host(
        seed,
        named("P0"),
        rules.with_max_players(players + 1),
        workload,
    );
    set_line(&mut table, kilobytes);
    table.seat(&vec![home_path(); players - 1]);
    table.run(5.0);
    table.reset_meters();
    table
}

fn paced_home(seed: u64, kilobytes: u32, players: usize, workload: Workload) -> Table {
    home(
        seed,
        kilobytes,
        MatchConfig::new(players),
        players,
        workload,
    )
}

/// The figures of these peers together, and the least smooth one's smoothness.
fn figures(table: &Table, peers: std::ops::Range<usize>) -> (Meter, f64) {
    let (mut all, mut smooth) = (Meter::default(), 1f64);
    for meter in table.peers[peers].iter().map(|peer| &peer.meter) {
        all.delay += meter.delay;
        all.inputs += meter.inputs;
        for (&delay, count) in &meter.delays {
            *all.delays.entry(delay).or_default() += count;
        }
        smooth = smooth.min(meter.smooth());
    }
    (all, smooth)
}

fn queue(table: &Table) -> Duration {
    table.network.line_delay(table.host)
}

/// Runs for `seconds`, and returns the longest queue and the worst state of the line that a guest heard of.
fn watch(table: &mut Table, seconds: f64) -> (Duration, HostLine) {
    let mut worst = (Duration::ZERO, HostLine::Open);
    for _ in 0..(seconds * 100.0) as u32 {
        table.run(0.01);
        worst = (
            worst.0.max(queue(table)),
            worst.1.max(table.peers[1].session.host_line()),
        );
    }
    worst
}

#[test]
fn l1_eight_rts_players_are_smooth_on_a_home_line() {
    for seed in SEEDS {
        let mut table = paced_home(seed, 250, 8, Workload::Rts);
        let (_, line) = watch(&mut table, 55.0);
        let (all, smooth) = figures(&table, 1..8);
        println!("L1: {smooth:.4} smooth, {:.1} ms, {line:?}", all.delay_ms());
        assert!(smooth >= 0.99 && all.delay_ms() <= 110.0 && line == HostLine::Open);
        table.finish_in_sync(0..8);
    }
}

#[test]
fn l2_a_download_takes_what_is_spare_and_no_more() {
    for (seed, queue) in SEEDS.flat_map(|seed| [0.1, 0.3, 1.0, 2.0].map(|queue| (seed, queue))) {
        let mut table = paced_home(seed, 125, 8, Workload::Pad);
        table.network.set_line(table.host, 125_000, secs(queue));
        table.peers[0].ballast = noise(5_000_000);
        let sent = table.network.traffic(table.host).bytes_up;
        table.run(20.0);
        let spare = 125_000.0 - (table.network.traffic(table.host).bytes_up - sent) as f64 / 20.0;
        let before = figures(&table, 1..8).0.delay_quantile_ms(0.95);
        table.reset_meters();

        let joiner = table.join(named("Late"), home_path());
        let mut has_heard = false;
        let took = table.run_until(200.0, |table| {
            has_heard |= table.peers[0].session.host_line() == HostLine::SlowsDownloads;
            table.peers[joiner].loads == 1
        });
        let (all, smooth) = figures(&table, 1..8);
        let (rise, share) = (
            all.delay_quantile_ms(0.95).saturating_sub(before),
            5e6 / took / spare,
        );
        println!(
            "L2, a queue of {queue} s: {smooth:.4} smooth, p95 up {rise} ms, {share:.2} of what is spare"
        );
        assert!(smooth >= 0.98 && rise <= 60 && share >= 0.6 && has_heard);
        table.wait_for(joiner, State::Running, 30.0);
        table.run(1.0);
        table.finish_in_sync(0..9);
    }
}

#[test]
fn l3_the_queue_drains_after_the_line_has_narrowed() {
    for (seed, workload) in SEEDS.flat_map(|seed| [(seed, Workload::Pad), (seed, Workload::Rts)]) {
        let mut table = paced_home(seed, 250, 16, workload);
        set_line(&mut table, 40);
        assert!(watch(&mut table, 2.0).0 > secs(0.5));
        set_line(&mut table, 250);
        let took = table.run_until(10.0, |table| queue(table) < secs(0.06));
        table.run(10.0 - took);
        table.reset_meters();
        let mut queues = Vec::from_iter((0..2000).map(|_| watch(&mut table, 0.01).0));
        queues.sort();
        let (all, smooth) = figures(&table, 1..16);
        println!(
            "L3 {workload:?}: drained in {took:.1} s, then p95 {:?}, {smooth:.4} smooth, {:.1} ms",
            queues[1900],
            all.delay_ms()
        );
        assert!(queues[1900] < secs(0.06));
        assert_eq!(table.peers[0].roster.len(), 16);
        table.finish_in_sync(0..16);
    }
}

/// Returns how long a 60 KiB command takes, and by how much the others' delay rises meanwhile at the 95th percentile.
fn paste(table: &mut Table) -> (f64, u64) {
    table.run(20.0);
    let before = figures(table, 2..8).0.delay_quantile_ms(0.95);
    table.reset_meters();
    table.peers[1].command(60 * 1024).unwrap();
    let player = table.peers[1].player();
    let took = table.run_until(20.0, |table| table.peers[1].world.commands[&player] == 1);
    table.run(0.3);
    let rise = figures(table, 2..8)
        .0
        .delay_quantile_ms(0.95)
        .saturating_sub(before);
    table.finish_in_sync(0..8);
    (took, rise)
}

#[test]
fn l4_a_large_command_goes_as_fast_as_the_line_allows() {
    for seed in SEEDS {
        let (took, rise) = paste(&mut paced_home(seed, 250, 8, Workload::Pad));
        println!("L4 on home-250: {took:.2} s, p95 up {rise} ms");
        assert!(rise <= 60);
        let (took, rise) = paste(&mut paced_home(seed, 100_000, 8, Workload::Pad));
        println!("L4 on an open line: {took:.2} s, p95 up {rise} ms");
        assert!(took <= 1.0 && rise <= 60);
        let links = [Link::wan(); 7];
        let (took, rise) = paste(&mut Table::running(
            seed,
            MatchConfig::new(8),
            &links,
            Workload::Pad,
        ));
        println!("L4 on wan: {took:.2} s, p95 up {rise} ms");
        assert!(took <= 1.0 && rise <= 60);
    }
}

#[test]
fn l5_thirty_two_players_fit_a_home_line() {
    for seed in SEEDS {
        let mut table = paced_home(seed, 250, 32, Workload::Pad);
        table.run(55.0);
        let (all, smooth) = figures(&table, 1..32);
        println!("L5: {smooth:.4} smooth, {:.1} ms", all.delay_ms());
        assert!(smooth >= 0.98 && all.delay_ms() <= 140.0);
        table.finish_in_sync(0..32);
    }
}

#[test]
fn play_gives_way_in_order_and_recovers_and_no_guest_is_blamed() {
    for seed in SEEDS {
        let mut table = paced_home(seed, 35, 8, Workload::Pad);
        table.run(10.0);
        table.reset_meters();
        let (longest, line) = watch(&mut table, 20.0);
        let (all, smooth) = figures(&table, 1..8);
        println!(
            "thin: {longest:?} {smooth:.4} smooth, {:.1} ms",
            all.delay_ms()
        );
        assert!(line == HostLine::BatchesTicks && longest < secs(0.25) && smooth >= 0.97);
        assert!(
            table.peers[0]
                .session
                .members()
                .iter()
                .all(|it| !it.lag().slow_link)
        );

        (0..8).for_each(|peer| table.peers[peer].command(8 * 1024).unwrap());
        let (longest, line) = watch(&mut table, 20.0);
        println!("thin with commands: {longest:?}");
        assert!(line == HostLine::DelaysCommands && longest < secs(1.0));

        set_line(&mut table, 250);
        table.run(40.0);
        table.reset_meters();
        assert_eq!(watch(&mut table, 10.0).1, HostLine::Open);
        assert!(figures(&table, 1..8).0.delay_ms() <= 110.0);
        assert_eq!(table.peers[0].roster.len(), 8);
        table.finish_in_sync(0..8);
    }
}

#[test]
fn a_thin_line_survives_a_pause_an_outage_and_a_slow_computer_under_either_policy() {
    for seed in SEEDS {
        for rules in [MatchConfig::new(6), strict(6)] {
            let mut table = home(seed, 30, rules, 6, Workload::Rts);
            table.peers[0].tick_cost = FRAME * 5 / 4;
            table.run(5.0);
            table.peers[0].session.set_paused(true).unwrap();
            table.cut_off(2, 15.0);
            table.peers[0].session.set_paused(false).unwrap();
            table.wait_for(2, State::Running, 30.0);
            table.run(10.0);
            table.run_until(5.0, |table| queue(table) < secs(0.06));
            table.finish_in_sync(0..6);
        }
    }
}

#[test]
fn the_hosts_upload_stays_near_each_frame_twice() {
    for (players, workload, most) in [(8, Workload::Rts, 85_000), (32, Workload::Mouse, 1_000_000)]
    {
        let links = vec![Link::wan(); players - 1];
        let mut table = Table::running(1, MatchConfig::new(players), &links, workload);
        table.run(5.0);
        let before = table.network.traffic(table.host).bytes_up;
        table.run(20.0);
        let rate = (table.network.traffic(table.host).bytes_up - before) / 20;
        println!("{players} on {workload:?}: {rate} B/s");
        assert!(rate <= most);
    }
}

#[test]
fn a_guests_large_inputs_leave_room_for_its_checksums_on_a_thin_uplink() {
    for seed in SEEDS {
        let rules = MatchConfig::new(2).with_checksum_interval(1);
        let thin = link(40).with_rate_limit(30_000, secs(0.3));
        let mut table = Table::running(seed, rules, &[thin], Workload::Idle);
        table.peers[1].frame = FRAME / 2;
        for n in 0..1200u32 {
            let input = tickwire::RawBytes(n.to_le_bytes().repeat(75));
            table.peers[1].session.set_input(&input).unwrap();
            table.run(0.05);
        }
        assert_eq!(table.roster_of(0), ["Joined 0", "Joined 1"]);
        let lag = table.peers[0].session.members()[1].lag();
        assert!(lag.ticks_behind < 60, "{lag:?}");
    }
}

#[test]
fn a_line_that_inputs_alone_fill_is_named_as_the_cause_and_recovers() {
    let cases = [
        (8, Workload::Rts, 25),
        (16, Workload::Mouse, 125),
        (16, Workload::Rts, 60),
    ];
    for (seed, (players, workload, kilobytes)) in (0..2).flat_map(|seed| cases.map(|it| (seed, it)))
    {
        let mut table = paced_home(seed, 1000, players, workload);
        set_line(&mut table, kilobytes);
        table.run(10.0);
        let mut blamed = 0;
        for _ in 0..60 {
            table.run(1.0);
            let host = &table.peers[0].session;
            assert!(queue(&table) > secs(0.5) && host.host_line() >= HostLine::BatchesTicks);
            blamed += host
                .members()
                .iter()
                .filter(|it| it.lag().slow_link)
                .count();
        }
        assert!(blamed < players * 60 / 20, "{blamed}");
        assert_eq!(table.roster_of(0).len(), players, "nobody was dropped");
        set_line(&mut table, 1000);
        table.run_until(60.0, |table| {
            table.peers[0].session.host_line() == HostLine::Open
        });
        table.finish_in_sync(0..players);
    }
}

#[test]
fn a_route_that_grows_much_longer_for_everyone_is_no_thin_line_for_long() {
    for (seed, delay, seconds) in [(0, 80, 15.0), (1, 200, 60.0)] {
        let mut table = paced_home(seed, 1000, 8, Workload::Rts);
        for peer in &table.peers[1..] {
            table.network.set_links(table.host, peer.node, link(delay));
        }
        table.run(seconds);
        assert_eq!(watch(&mut table, 20.0).1, HostLine::Open, "{delay} ms");
    }
}

#[test]
fn a_lone_download_that_breaks_its_connection_gets_through_on_the_next() {
    for seed in SEEDS {
        let config = |name| named(name).with_timeout(secs(1.0));
        let rules = MatchConfig::new(1).with_max_players(2);
        let mut table = Table::host(seed, config("P0"), rules, Workload::Pad);
        table.network.set_line(table.host, 90_000, secs(0.3));
        table.peers[0].ballast = noise(600_000);
        table.run(1.0);
        let joiner = table.join(config("Late"), home_path());
        table.wait_for(joiner, State::Running, 40.0);
    }
}
