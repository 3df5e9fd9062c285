//! Each fault of a link does what it says.

use std::time::Duration;

use tickwire::sim::{Link, Network};
use tickwire::transport::{Delivery, Transport};

use crate::pair::{Pair, drain, ms, number, shake_hands};

#[test]
fn a_perfect_link_delivers_without_the_clock_moving() {
    let mut pair = Pair::new(0, Link::perfect());
    pair.send(0, Delivery::Reliable, b"now");
    assert_eq!(pair.arrivals(), [(0, ms(0), b"now".to_vec())]);
    assert_eq!(pair.status().unacked_reliable_bytes, 0);
}

#[test]
fn wan_has_its_delay_jitter_and_loss() {
    let mut pair = Pair::new(1, Link::wan());
    pair.stream(20_000, ms(50));
    let delay = |(_, at, bytes): (u8, Duration, Vec<u8>)| at - ms(50) * number(&bytes);
    let mut delays: Vec<_> = pair.arrivals().into_iter().map(delay).collect();
    delays.sort();
    assert!((19_500..19_700).contains(&delays.len()), "{}", delays.len());
    let at_percent = |percent: usize| delays[(delays.len() - 1) * percent / 100].as_millis();
    assert_eq!([0, 25, 75, 100].map(at_percent), [25, 27, 32, 34]);
}

#[test]
fn burst_loss_comes_in_runs() {
    let mut pair = Pair::new(2, Link::lan().with_burst_loss(0.01, 8));
    pair.stream(50_000, ms(5));
    let numbers = pair.numbers();
    let runs = numbers.windows(2).filter(|two| two[1] - two[0] > 1).count();
    let mean = (50_000 - numbers.len()) as f64 / runs as f64;
    assert!(
        (400..520).contains(&runs) && (7.0..9.0).contains(&mean),
        "{runs} runs of {mean}"
    );
}

#[test]
fn reordering_swaps_packets_and_loses_none() {
    let mut pair = Pair::new(3, Link::lan().with_reordering(0.2, ms(25)));
    pair.stream(500, ms(10));
    pair.net.advance(ms(100));
    let mut numbers = pair.numbers();
    assert!(!numbers.is_sorted());
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..500));
}

#[test]
fn a_freeze_holds_packets_and_lets_them_go_together() {
    let mut pair = Pair::new(4, Link::lan().with_freeze(ms(300), ms(1000)));
    pair.stream(11, ms(100));
    let times: Vec<_> = pair
        .arrivals()
        .iter()
        .map(|(_, at, _)| at.as_millis())
        .collect();
    assert_eq!(times[5..], [501, 601, 1001, 1001, 1001, 1001]);
}

#[test]
fn a_send_rate_above_a_narrow_link_fills_its_queue_and_loses_the_rest() {
    let run = |rate| {
        let mut pair = Pair::new(5, Link::narrow());
        pair.client.set_send_rate(pair.up, rate);
        for _ in 0..400 {
            pair.send(0, Delivery::Unreliable, &[0; 1190]);
        }
        pair.net.advance(ms(450));
        let ping = pair.status().ping.as_millis();
        pair.net.advance(ms(2000));
        (pair.arrivals().len(), ping)
    };
    assert_eq!(run(400_000).0, 400);
    let (arrived, ping) = run(1_000_000);
    assert!((200..250).contains(&arrived), "{arrived}");
    assert!((145..156).contains(&ping), "{ping}");
}

#[test]
fn all_of_a_nodes_links_share_its_line_until_that_is_lifted() {
    let net = Network::new(5);
    let mut host = net.listen();
    let mut clients = [(); 4].map(|()| {
        let mut client = net.connect(&host, Link::perfect());
        (shake_hands(&net, &mut host, &mut client).0, client)
    });
    // Packets of 1,000 bytes take 10 ms each.
    let mut send_to_each = |bytes_per_second, queue| {
        net.set_line(host.node(), bytes_per_second, queue);
        for (id, _) in &clients {
            host.send(*id, 0, Delivery::Unreliable, &[0; 937]).unwrap();
        }
        host.flush();
        let delay = net.line_delay(host.node());
        net.advance(ms(100));
        assert_eq!(net.line_delay(host.node()), ms(0));
        let arrived = clients.iter_mut().map(|(_, it)| drain(&net, it).len());
        (delay, arrived.sum::<usize>())
    };
    assert_eq!(send_to_each(100_000, ms(1000)), (ms(40), 4));
    assert_eq!(send_to_each(100_000, ms(15)), (ms(20), 2));
    assert_eq!(send_to_each(0, ms(0)), (ms(0), 4));
}

#[test]
fn wifi_loses_as_much_as_wan_and_holds_packets_up() {
    let mut pair = Pair::new(1, Link::wifi());
    pair.stream(20_000, ms(10));
    let delay = |(_, at, bytes): (u8, Duration, Vec<u8>)| at - ms(10) * number(&bytes);
    let delays: Vec<_> = pair.arrivals().into_iter().map(delay).collect();
    assert!((19_450..19_750).contains(&delays.len()), "{}", delays.len());
    assert!((ms(175)..=ms(185)).contains(delays.iter().max().unwrap()));
}

#[test]
fn a_cut_works_one_way_until_healed() {
    let mut pair = Pair::new(6, Link::lan());
    pair.net.cut(pair.client.node(), pair.host.node());
    pair.send(0, Delivery::Reliable, b"up");
    pair.host
        .send(pair.down, 0, Delivery::Unreliable, b"down")
        .unwrap();
    pair.net.advance(ms(2000));
    assert_eq!((pair.host_sees().len(), pair.client_sees().len()), (0, 1));
    pair.net.heal(pair.host.node(), pair.client.node());
    pair.net.advance(ms(200));
    assert_eq!(pair.arrivals().len(), 1);
}

#[test]
fn an_isolated_node_gets_nothing_until_restored() {
    let mut pair = Pair::new(7, Link::perfect());
    pair.net.isolate(pair.host.node());
    pair.stream(3, ms(10));
    pair.net.restore(pair.host.node());
    pair.stream(1, ms(10));
    assert_eq!(pair.numbers(), [0]);
}

#[test]
fn a_seed_repeats_its_run() {
    let run = |seed| {
        let mut pair = Pair::new(seed, Link::laggard().with_burst_loss(0.01, 4));
        for size in 0..300 {
            pair.send(0, Delivery::Reliable, &vec![1; size * 5]);
            pair.stream(1, ms(16));
        }
        (pair.arrivals(), pair.net.traffic(pair.host.node()))
    };
    assert!(run(8) == run(8));
    assert!(run(8) != run(9));
}

#[test]
fn absurd_settings_and_foreign_nodes_do_not_panic() {
    let forever = Duration::MAX;
    let link = Link::perfect()
        .with_delay(forever)
        .with_jitter(forever)
        .with_loss(f64::NAN)
        .with_burst_loss(-1.0, 0)
        .with_reordering(7.0, forever)
        .with_rate_limit(1, forever)
        .with_freeze(forever, forever);
    let mut pair = Pair::new(10, link);
    pair.client.set_send_rate(pair.up, 0);
    pair.send(0, Delivery::Reliable, b"lost");
    pair.net.advance(forever);
    pair.net.advance(forever);
    assert_eq!(pair.client_sees().len(), 1);

    let other = Network::new(0);
    other.kill(pair.client.node());
    assert_eq!(other.traffic(pair.client.node()).packets_up, 0);
    let mut caller = other.connect(pair.client.node(), Link::lan());
    other.advance(ms(10_000));
    assert_eq!(crate::pair::drain(&other, &mut caller).len(), 1);
}
