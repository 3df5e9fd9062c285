//! Matches through a proxy that delays and loses packets.

use std::time::Duration;

use crate::arena::{Ending, assert_all_blame, assert_in_sync, finish, host, join, together};
use crate::proxy::{Direction, Link, Proxy};

#[test]
fn three_players_behind_a_lossy_proxy() {
    together!(
        agree_when_paced,
        agree_when_strict,
        all_name_the_corrupted_one,
        those_who_predict_agree_with_one_who_does_not
    );
}

fn play_600_ticks(rules: &str, last_player: &str) -> [Ending; 3] {
    let (host, addr) = host(&format!("--players 3 --ticks 600 {rules}"), &[]);
    let link = Link::perfect()
        .with_delay(Duration::from_millis(40))
        .with_loss(0.1);
    let proxy = Proxy::start(addr, link).unwrap();
    let [first, second] = ["", last_player].map(|words| join(proxy.addr(), words, &[]));
    let endings = [host, first, second].map(finish);
    for direction in [Direction::Up, Direction::Down] {
        assert!(proxy.counters(direction).dropped_packets > 10);
    }
    endings
}

fn agree_when_paced() {
    let endings = play_600_ticks("--policy paced", "");
    assert_in_sync(&endings, 600);
    // An input can't come back sooner than its round trip.
    assert!(endings[1].input_delay_ms >= 80.0, "{endings:#?}");
}

fn agree_when_strict() {
    assert_in_sync(&play_600_ticks("--policy strict --delay 6", ""), 600);
}

fn all_name_the_corrupted_one() {
    let endings = play_600_ticks("", "--corrupt-at 200");
    assert_all_blame(&endings, &endings[2], 240);
    assert_eq!(endings[0].checksum, endings[1].checksum);
    assert_ne!(endings[0].checksum, endings[2].checksum);
}

#[test]
fn a_laggard_among_eight_holds_nobody_up() {
    let (host, addr) = host("--players 8 --ticks 1200", &[]);
    let [wan, bad] = [Link::wan(), Link::laggard()].map(|link| Proxy::start(addr, link).unwrap());
    let laggard = join(bad.addr(), "", &[]);
    let others = [(); 6].map(|()| join(wan.addr(), "", &[]));
    let endings = Vec::from_iter([laggard, host].into_iter().chain(others).map(finish));
    assert_in_sync(&endings, 1200);

    let (laggard, others) = endings.split_first().unwrap();
    for ending in &endings {
        let (smooth, delay) = (ending.smooth, ending.input_delay_ms);
        println!(
            "player {:?}: smooth {smooth:.4}, input delay {delay:.0} ms",
            ending.player
        );
    }
    // The laggard's link freezes for a tenth of the time. Players who waited for it would share its delay.
    for other in others {
        assert!(
            other.input_delay_ms < laggard.input_delay_ms,
            "{endings:#?}"
        );
    }
}

fn those_who_predict_agree_with_one_who_does_not() {
    let (host, addr) = host("--players 5 --ticks 600", &[]);
    let proxy = Proxy::start(addr, Link::wan()).unwrap();
    let guests =
        ["", "--predict", "--predict", "--predict"].map(|words| join(proxy.addr(), words, &[]));
    let endings = Vec::from_iter([host].into_iter().chain(guests).map(finish));
    assert_in_sync(&endings, 600);
    let is_quicker = |it: &Ending| it.felt_delay_ms < endings[1].felt_delay_ms / 2.0;
    assert!(endings[2..].iter().all(is_quicker), "{endings:#?}");
}
