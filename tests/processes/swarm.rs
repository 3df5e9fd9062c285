//! The `swarm` example, with a process for the server and for each client.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::process::{Process, example};
use crate::proxy::{Direction, Link, Proxy};

const PATIENCE: Duration = Duration::from_secs(30);
/// About half of what a client would be sent without one.
const BUDGET: f64 = 16_000.0;

fn swarm(words: &str) -> Process {
    Process::spawn(example("swarm").args(words.split(' ')))
}

fn numbers(line: &str) -> Vec<u32> {
    line.split([' ', ','])
        .filter_map(|word| word.parse().ok())
        .collect()
}

#[test]
fn clients_behind_a_wan_proxy_see_their_surroundings_within_the_budget() {
    let mut server = swarm(&format!("serve 127.0.0.1:0 --budget {BUDGET}"));
    let port = numbers(&server.wait_for("listening", PATIENCE))[0];
    let address = SocketAddr::from(([127, 0, 0, 1], port as u16));
    let proxies = [(); 2].map(|()| Proxy::start(address, Link::wan()).unwrap());
    let mut clients =
        (proxies.each_ref()).map(|it| swarm(&format!("join {} --headless", it.addr())));
    let mut next_second =
        || (clients.each_mut()).map(|it| numbers(&it.wait_for("in view", PATIENCE)));
    assert!((0..20).any(|_| next_second().iter().all(|it| it[0] > 150)));

    let sent = || {
        proxies
            .each_ref()
            .map(|it| it.counters(Direction::Down).bytes)
    };
    let (start, before) = (Instant::now(), sent());
    let seconds = [(); 8].map(|()| next_second());
    for (after, before) in sent().into_iter().zip(before) {
        let rate = (after - before) as f64 / start.elapsed().as_secs_f64();
        println!("{rate:.0} B/s");
        assert!((0.7 * BUDGET..=BUDGET).contains(&rate), "{rate}");
    }
    // The outer ring has room for 220 of the 5,000.
    let is_sound = |it: &&Vec<u32>| (150..300).contains(&it[0]) && it[1] < it[0] / 8 && it[2] < 450;
    assert!(
        seconds.as_flattened().iter().filter(is_sound).count() >= 12,
        "{seconds:?}"
    );

    server.signal("TERM");
    assert_eq!(server.finish(PATIENCE).code, Some(0));
    for client in clients {
        let output = client.finish(PATIENCE);
        assert!(
            output.stderr.concat().contains("the server has stopped"),
            "{output:?}"
        );
    }
}
