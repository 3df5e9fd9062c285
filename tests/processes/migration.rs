//! Matches that outlive the processes that host them.

use crate::arena::{PATIENCE, assert_in_sync, finish, host, join, replay, text, together};
use crate::process::Process;

#[test]
fn hosts() {
    together!(
        that_are_killed_one_after_another_leave_a_match_that_ends_in_sync,
        that_is_interrupted_hands_over_and_a_newcomer_joins_its_successor,
    );
}

/// Takes the guest that has become the host out of `guests`, and returns it with its name.
fn new_host(guests: &mut Vec<(&'static str, Process)>) -> (&'static str, Process) {
    let mut lines = guests
        .iter_mut()
        .map(|it| it.1.wait_for("is the host now", PATIENCE));
    let line = lines.next().unwrap();
    assert!(lines.all(|other| other == line));
    guests.remove(guests.iter().position(|it| line.starts_with(it.0)).unwrap())
}

fn that_are_killed_one_after_another_leave_a_match_that_ends_in_sync() {
    let dir = tempfile::tempdir().unwrap();
    let (mut host, addr) = host("--migrate --players 4 --ticks 900", &[]);
    let start = |name| {
        (
            name,
            join(
                addr,
                "--name",
                &[name, "--record", text(&dir.path().join(name))],
            ),
        )
    };
    let mut guests = Vec::from(["Ana", "Bo", "Cy"].map(start));
    host.wait_for("reached tick 300", PATIENCE);
    host.signal("KILL");
    let (_, mut successor) = new_host(&mut guests);
    successor.wait_for("reached tick 600", PATIENCE);
    successor.signal("KILL");
    let last = new_host(&mut guests);
    guests.push(last);
    let mut endings = Vec::new();
    for (name, guest) in guests {
        endings.push(finish(guest));
        endings.push(replay(&dir.path().join(name), ""));
    }
    assert_in_sync(&endings, 900);
    assert!(endings[0].longest_gap_ms > 2000.0, "{endings:#?}");
}

fn that_is_interrupted_hands_over_and_a_newcomer_joins_its_successor() {
    let (mut host, addr) = host("--migrate --players 3 --ticks 900 --password sesame", &[]);
    let start = |addr, name| (name, join(addr, "--password sesame --name", &[name]));
    let mut guests = Vec::from(["Ana", "Bo"].map(|name| start(addr, name)));
    host.wait_for("reached tick 300", PATIENCE);
    host.signal("INT");
    let (_, successor) = new_host(&mut guests);
    let (successor, addr) = crate::arena::listening(successor);
    finish(join(addr, "", &[])).assert_closed_by("password");
    let endings = [start(addr, "Cy").1, guests.remove(0).1, successor].map(finish);
    assert_in_sync(&endings, 900);
    assert!(
        endings[2].log.contains("is gone: the player left"),
        "{endings:#?}"
    );
    finish(host).assert_closed_by("interrupted");
}
