//! Paced lockstep: smoothness and delay, whatever the links and the clocks do.

use std::time::Duration;

use tickwire::sim::Link;
use tickwire::{MatchConfig, RawBytes};

use crate::table::{FRAME, Meter, Table, Workload, link, named, secs};

/// Eight players for a minute, the first 5 s left out. With `freezes`, the last one's game stops
/// whenever its link does.
fn measure(seed: u64, links: [Link; 7], workload: Workload, freezes: bool) -> Vec<Meter> {
    // The match starts alike whatever the last link is, so that runs which differ only in that link
    // lose the same packets on the others.
    let mut at_start = links;
    at_start[6] = links[0];
    let mut table = Table::running(seed, MatchConfig::new(8), &at_start, workload);
    table
        .network
        .set_links(table.host, table.peers[7].node, links[6]);
    table.run(5.0);
    table.reset_meters();
    for _ in 0..55 {
        table.run(1.0 - table.network.elapsed().as_secs_f64().fract());
        if freezes && table.network.elapsed().as_secs_f64().round() % 10.0 == 9.0 {
            table.freeze(7, 1.0);
        }
    }
    let meters = table.peers.iter().map(|peer| peer.meter.clone()).collect();
    table.finish_in_sync(0..8);
    meters
}

/// Prints and returns the least smoothness and the longest mean delay.
fn worst(label: &str, meters: &[Meter]) -> (f64, f64) {
    let smooth = meters.iter().map(Meter::smooth).fold(1.0, f64::min);
    let delay = meters.iter().map(Meter::delay_ms).fold(0.0, f64::max);
    let mean = meters.iter().map(Meter::delay_ms).sum::<f64>() / meters.len() as f64;
    println!("{label}: least smooth {smooth:.4}, delay {mean:.1} ms, longest {delay:.1} ms");
    (smooth, delay)
}

#[test]
fn on_a_lan_the_delay_is_two_ticks_at_most() {
    for workload in [Workload::Pad, Workload::Rts] {
        let runs = (0..20).flat_map(|seed| measure(seed, [Link::lan(); 7], workload, false));
        let (smooth, delay) = worst(&format!("lan {workload:?}"), &runs.collect::<Vec<_>>());
        assert!(smooth >= 0.99 && delay <= 2.0 * FRAME.as_secs_f64() * 1000.0 + 1e-6);
    }
}

fn a_laggard_costs_the_others_nothing(workload: Workload) {
    let (mut calm, mut troubled) = (Vec::new(), Vec::new());
    let mut changes = [[0.0; 7]; 20];
    for (seed, changes) in (0..).zip(&mut changes) {
        let mut links = [Link::wan(); 7];
        let without = measure(seed, links, workload, false);
        links[6] = Link::laggard();
        let with = measure(seed, links, workload, seed % 2 == 0);
        *changes =
            std::array::from_fn(|player| with[player].delay_ms() - without[player].delay_ms());
        calm.extend_from_slice(&without[1..]);
        troubled.extend_from_slice(&with[1..7]);
        assert!(with[0].smooth() >= 0.99 && without[0].smooth() >= 0.99);
    }
    let (smooth, delay) = worst(&format!("wan {workload:?}"), &calm);
    let (smooth_beside, _) = worst(&format!("beside a laggard {workload:?}"), &troubled);
    assert!(smooth >= 0.99 && delay <= 110.0 && smooth_beside >= 0.99);

    // One player in one run can differ by half a tick either way with no laggard at all: near a poll's
    // boundary, which packets happen to be lost decides whether frames run one poll later.
    let largest =
        |changes: &mut dyn Iterator<Item = f64>| changes.map(f64::abs).fold(0.0, f64::max);
    let of_a_run = largest(&mut changes.iter().map(|run| run.iter().sum::<f64>() / 7.0));
    let of_a_player =
        largest(&mut (0..7).map(|it| changes.iter().map(|run| run[it]).sum::<f64>() / 20.0));
    let of_both = largest(&mut changes.iter().flatten().copied());
    println!(
        "largest change in delay: {of_a_run:.1} ms in a run, {of_a_player:.1} ms for a player, {of_both:.1} ms for a player in a run"
    );
    assert!(of_a_run <= 5.0 && of_a_player <= 5.0);
}

#[test]
fn pad_players_on_the_internet_are_smooth_with_or_without_a_laggard() {
    a_laggard_costs_the_others_nothing(Workload::Pad);
}

#[test]
fn rts_players_on_the_internet_are_smooth_with_or_without_a_laggard() {
    a_laggard_costs_the_others_nothing(Workload::Rts);
}

#[test]
fn seven_at_30_ms_keep_their_rate_and_delay_beside_one_at_400_ms() {
    let mut links = [link(15); 7];
    let without = measure(1, links, Workload::Rts, false);
    links[6] = link(200);
    let with = measure(1, links, Workload::Rts, false);
    for (with, without) in with[..7].iter().zip(&without) {
        assert!(with.smooth() >= 0.999 && (with.delay_ms() - without.delay_ms()).abs() < 1.0);
    }
    assert!(with[7].smooth() >= 0.99 && with[7].delay_ms() > 400.0);
}

#[test]
fn an_hour_at_any_frame_rate_with_drifting_clocks_keeps_even_ticks_and_a_level_delay() {
    let mut table = Table::host(5, named("P0"), MatchConfig::new(5), Workload::Pad);
    for (fps, drift_ppm) in [(60, 200.0), (60, -200.0), (30, 200.0), (144, -200.0)] {
        let index = table.join(named("P"), link(20));
        (table.peers[index].frame, table.peers[index].drift_ppm) = (secs(1.0) / fps, drift_ppm);
    }
    table.run(5.0);
    // Ten minutes hold several whole slips of a poll's phase against the host's.
    let tenths = [(); 6].map(|()| {
        table.reset_meters();
        table.run(600.0);
        table
            .peers
            .iter()
            .map(|peer| peer.meter.clone())
            .collect::<Vec<_>>()
    });
    for meters in &tenths {
        for (index, meter) in meters.iter().enumerate() {
            let [none, one, two, more] = meter.polls_by_ticks;
            let uneven = match index {
                3 => none + one + more,
                4 => two + more,
                _ => none + two + more,
            };
            // A clock that is 200 ppm off must gain or lose 7.2 ticks in ten minutes.
            assert!(uneven <= 9, "peer {index}: {:?}", meter.polls_by_ticks);
            assert!(
                (meter.delay_ms() - tenths[0][index].delay_ms()).abs() < 3.0,
                "peer {index}"
            );
        }
    }
    table.finish_in_sync(0..5);
}

#[test]
fn the_delay_follows_the_round_trip_up_and_down_without_hunting() {
    let mut table = Table::running(6, MatchConfig::new(2), &[link(10)], Workload::Rts);
    let mut settled = |one_way_ms| {
        table
            .network
            .set_links(table.host, table.peers[1].node, link(one_way_ms));
        table.run(8.0);
        table.reset_meters();
        table.run(20.0);
        let meter = &table.peers[1].meter;
        assert_eq!(
            meter.polls_by_ticks[1],
            meter.polls_by_ticks.iter().sum::<u64>(),
            "{meter:?}"
        );
        meter.delay_ms()
    };
    let [before, during, after] = [10, 150, 10].map(&mut settled);
    assert!(
        before <= 51.0 && (300.0..=335.0).contains(&during),
        "{before} {during}"
    );
    assert!((after - before).abs() < 1.0, "{before} {after}");
    table.finish_in_sync(0..2);
}

#[test]
fn a_minimum_delay_takes_away_the_hosts_advantage() {
    let rules = MatchConfig::new(3).with_input_delay(6);
    let mut table = Table::running(7, rules, &[link(1), link(25)], Workload::Pad);
    table.run(5.0);
    table.reset_meters();
    table.run(10.0);
    for peer in &table.peers {
        assert!(
            (peer.meter.delay_ms() - 100.0).abs() < 1.0,
            "{:?}",
            peer.meter
        );
    }
}

#[test]
fn after_a_hitch_the_host_rebases_instead_of_bursting() {
    let mut table = Table::running(8, MatchConfig::new(2), &[Link::wan()], Workload::Pad);
    table.run(5.0);
    let before = table.peers[0].tick();
    table.freeze(0, 2.0);
    table.run(5.0);
    assert!(table.peers[0].tick().abs_diff(before + 180) <= 2);
    table.reset_meters();
    table.run(10.0);
    assert!(table.peers[1].meter.smooth() >= 0.98 && table.peers[1].meter.delay_ms() <= 117.0);
}

#[test]
fn catching_up_is_bounded_per_poll_and_the_fraction_moves_evenly() {
    let mut table = Table::running(9, MatchConfig::new(2), &[link(10)], Workload::Idle);
    table.run(5.0);
    table.freeze(1, 3.0);
    let (mut last, mut most) = (table.peers[1].tick(), 0);
    table.run_until(5.0, |table| {
        most =
            most.max(table.peers[1].tick() - std::mem::replace(&mut last, table.peers[1].tick()));
        most > 0 && table.peers[0].tick() - last < 4
    });
    assert_eq!(most, 8);

    table.peers[1].frame = FRAME / 4;
    table.run(20.0);
    let position = |table: &Table| {
        table.peers[1].tick() as f64 + f64::from(table.peers[1].session.tick_fraction())
    };
    for _ in 0..400 {
        let before = position(&table);
        table.run(FRAME.as_secs_f64() / 4.0);
        assert!((position(&table) - before - 0.25).abs() < 0.02);
    }
}

#[test]
fn a_silent_players_input_falls_to_the_default_and_comes_back() {
    let mut table = Table::running(10, MatchConfig::new(2), &[link(10)], Workload::Idle);
    table.peers[1]
        .session
        .set_input(&RawBytes(vec![1]))
        .unwrap();
    table.run(1.0);
    let mut held_after = |polls: u32, client_polls: bool| {
        let mut held = Vec::new();
        for _ in 0..polls {
            table.network.advance(FRAME);
            if client_polls {
                table.peers[1].poll(table.network.now());
            }
            let host = &mut table.peers[0].session;
            host.poll(table.network.now());
            while let Some(step) = host.next_step() {
                if let tickwire::Step::Advance(tick) = step {
                    held = tick.inputs().nth(1).unwrap().1.0.clone();
                }
            }
        }
        held
    };
    assert_eq!(held_after(12, false), [1]);
    assert_eq!(held_after(6, false), [0u8; 0]);
    assert_eq!(held_after(3, true), [1]);
}

#[test]
fn everyone_can_tell_a_slow_link_from_a_slow_computer() {
    let links = [link(10), link(120).with_loss(0.1), link(10)];
    let mut table = Table::running(11, MatchConfig::new(4), &links, Workload::Pad);
    table.peers[3].tick_cost = Duration::from_millis(19);
    table.run(15.0);
    let causes = |table: &Table, viewer: usize| -> Vec<_> {
        let members = table.peers[viewer].session.members().iter();
        members
            .map(|member| (member.lag().slow_link, member.lag().slow_computer))
            .collect()
    };
    for viewer in 0..4 {
        assert_eq!(
            causes(&table, viewer),
            [(false, false), (false, false), (true, false), (false, true)]
        );
    }
    let lags: Vec<_> = table.peers[1]
        .session
        .members()
        .iter()
        .map(|member| member.lag())
        .collect();
    assert!(
        lags[2].ping.as_millis().abs_diff(240) < 20 && lags[2].loss > 0.04,
        "{lags:?}"
    );
    assert!(
        lags[2].input_delay > lags[2].ping && lags[3].ticks_behind > 60,
        "{lags:?}"
    );

    // Silence, too, has one cause or the other.
    table.freeze(3, 5.0);
    table.network.isolate(table.peers[1].node);
    table.run(2.0);
    for _ in 0..10 {
        table.run(0.25);
        assert_eq!(
            [causes(&table, 0)[1], causes(&table, 0)[3]],
            [(true, false), (false, true)]
        );
    }
}

#[test]
fn a_60_kib_command_over_a_bad_link_stalls_nobody_else() {
    let links = [Link::wan(), Link::wan(), link(150).with_loss(0.05)];
    let mut table = Table::running(12, MatchConfig::new(4), &links, Workload::Pad);
    table.run(5.0);
    table.reset_meters();
    table.peers[3].command(60 * 1024).unwrap();
    let took = table.run_until(15.0, |table| {
        table.peers[1].world.commands[&table.peers[3].player()] == 1
    });
    table.run(15.0 - took);
    assert!(
        table.peers[..3]
            .iter()
            .all(|peer| peer.meter.smooth() >= 0.99)
    );
    table.finish_in_sync(0..4);
}

#[test]
fn the_largest_inputs_from_everyone_on_every_frame_never_outgrow_a_datagram() {
    for policy in [tickwire::Policy::Paced, tickwire::Policy::Strict] {
        let links = [link(15), link(15), link(150).with_loss(0.05)];
        let mut table = Table::running(
            13,
            MatchConfig::new(4).with_policy(policy),
            &links,
            Workload::Idle,
        );
        let mut rng = tickwire::sim::Rng::new(13);
        for frame in 0..1200 {
            for peer in &mut table.peers {
                let mut input = RawBytes(vec![0; tickwire::MAX_INPUT_BYTES]);
                rng.fill(&mut input.0);
                peer.session.set_input(&input).unwrap();
            }
            if frame == 300 {
                table.reset_meters();
                table.peers[3].command(60 * 1024).unwrap();
            }
            table.run(FRAME.as_secs_f64());
        }
        if policy == tickwire::Policy::Paced {
            assert!(
                table.peers[..3]
                    .iter()
                    .all(|peer| peer.meter.smooth() >= 0.99)
            );
        }
        table.finish_in_sync(0..4);
        for peer in &table.peers {
            assert!(table.network.traffic(peer.node).largest_unreliable_bytes <= 1120);
        }
    }
}

#[test]
fn frames_too_large_to_repeat_still_play_smoothly() {
    let mut table = Table::running(1, MatchConfig::new(3), &[Link::wan(); 2], Workload::Idle);
    for frame in 0..3600u32 {
        if frame == 600 {
            table.reset_meters();
        }
        let input = frame.to_le_bytes().repeat(175);
        table.peers[0]
            .session
            .set_input(&tickwire::RawBytes(input))
            .unwrap();
        table.run(1.0 / 60.0);
    }
    for peer in &table.peers[1..] {
        assert!(peer.meter.smooth() > 0.98, "{:?}", peer.meter);
    }
}
