//! An odd player reloads from the majority and plays on.

use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, Reason};

use crate::disk::Disk;
use crate::news::*;
use crate::table::{Peer, Table, Workload, named, replayed};

fn repairs(peer: &Peer) -> usize {
    let is_repair = |event: &&Event| matches!(event, Event::Repaired(_));
    peer.events.iter().filter(is_repair).count()
}

#[track_caller]
fn finish_alike(table: &mut Table) {
    table.finish();
    for peer in &table.peers {
        assert_eq!(peer.ended(), Some(Reason::Finished));
        assert_eq!(peer.world, table.peers[0].world);
        assert_eq!(peer.world.commands[&peer.player()], peer.given);
        assert_eq!(peer.session.stats().last_agreed, Some(peer.session.tick()));
    }
}

#[test]
fn a_client_or_the_host_is_repaired_and_loses_no_command() {
    for (seed, odd) in (0..12).zip([2, 0].into_iter().cycle()) {
        for policy in POLICIES {
            let mut table = playing(seed, 3, rules(3, policy).with_repairs(1));
            table.peers[odd].ballast = vec![1; 10];
            corrupt(&mut table, odd);
            table.run(8.0);
            finish_alike(&mut table);
            assert_eq!(numbers(common_verdict(&table).players()), [odd as u16]);
            assert!(table.peers[odd].ballast.is_empty());
            for (index, peer) in table.peers.iter().enumerate() {
                assert_eq!(repairs(peer), usize::from(index == odd));
                assert_eq!(differing_paths(&peer.events), ["hash"]);
                assert_eq!(peer.roster.len(), 3, "a repair is no change of the roster");
            }
        }
    }
}

#[test]
fn nobody_is_repaired_by_default() {
    let mut table = playing(1, 3, MatchConfig::new(3));
    corrupt(&mut table, 1);
    table.run(10.0);
    table.finish();
    assert_eq!(table.peers[1].loads, 0);
    assert_ne!(table.peers[1].world, table.peers[0].world);
}

#[test]
fn repairs_run_out() {
    for policy in POLICIES {
        let mut table = playing(2, 3, rules(3, policy).with_repairs(2));
        for _ in 0..4 {
            corrupt(&mut table, 1);
            table.run(6.0);
        }
        table.finish();
        let odd = &table.peers[1];
        assert_eq!((repairs(odd), verdicts(&odd.events).len()), (2, 3));
        assert_eq!(reports(&odd.events).len(), 3);
        assert_ne!(odd.world, table.peers[0].world);
        table.assert_same_ticks([0, 2]);
    }
}

#[test]
fn on_a_tie_the_hosts_state_stands() {
    for policy in POLICIES {
        let mut table = playing(3, 2, rules(2, policy).with_repairs(1));
        corrupt(&mut table, 0);
        table.run(8.0);
        finish_alike(&mut table);
        assert_eq!(table.peers.iter().map(repairs).collect::<Vec<_>>(), [0, 1]);
    }
}

#[test]
fn two_at_once_are_repaired_through_a_relay() {
    for policy in POLICIES {
        let rules = rules(5, policy).with_repairs(1);
        let mut table = Table::relay(4, named("relay"), rules, Workload::Rts);
        table.seat(&[Link::wan(); 5]);
        table.run(3.3);
        corrupt(&mut table, 0);
        table.peers[3].world.parts.push(1);
        table.run(8.0);
        finish_alike(&mut table);
        let verdict = common_verdict(&table);
        assert_eq!(numbers(verdict.players()), [0, 3]);
        assert_eq!(verdict.parts().len(), 2);
    }
}

#[test]
fn under_paced_a_large_repair_stalls_nobody_else() {
    for odd in [0, 2] {
        let mut table = playing(5, 3, MatchConfig::new(3).with_repairs(1));
        let mut ballast = vec![0; 5 << 20];
        tickwire::sim::Rng::new(1).fill(&mut ballast);
        table
            .peers
            .iter_mut()
            .for_each(|it| it.ballast.clone_from(&ballast));
        table.run(3.0);
        table.reset_meters();
        corrupt(&mut table, odd);
        table.run_until(120.0, |table| repairs(&table.peers[odd]) == 1);
        table.run(10.0);
        for index in (0..3).filter(|&index| index != odd) {
            let smooth = table.peers[index].meter.smooth();
            assert!(smooth >= 0.99, "peer {index}: {smooth}");
        }
        finish_alike(&mut table);
    }
}

#[test]
fn a_repaired_peers_recording_shows_the_desync_and_ends_in_sync() {
    for (odd, policy) in [0, 2]
        .into_iter()
        .flat_map(|odd| POLICIES.map(|it| (odd, it)))
    {
        let mut table = playing(6, 3, rules(3, policy).with_repairs(1));
        let disk = Disk::default();
        table.peers[odd].session.record(disk.writer()).unwrap();
        table.run(1.0);
        let tick = corrupt(&mut table, odd);
        table.run(8.0);
        finish_alike(&mut table);
        let viewer = replayed(disk.file()).unwrap();
        assert_eq!(
            viewer.session.verdict().map(|it| it.tick().get()),
            Some(tick)
        );
        assert_eq!((viewer.loads, &viewer.world), (2, &table.peers[1].world));
        assert_eq!(viewer.ended(), Some(Reason::Finished));

        // The report was made before the load, so its replay is of the fault.
        let replay = only(reports(&table.peers[odd].events)).replay().unwrap();
        let viewer = replayed(replay.into_owned()).unwrap();
        assert_eq!(
            viewer.session.verdict().map(|it| it.tick().get()),
            Some(tick)
        );
    }
}
