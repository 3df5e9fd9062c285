//! A desync on the last ticks still reaches everyone.

use crate::arena::{assert_all_blame, finish, host, join, text, together};

#[test]
fn a_desync_near_the_end() {
    together!(
        is_found_by_the_last_checksum,
        reaches_a_player_who_is_leaving
    );
}

fn is_found_by_the_last_checksum() {
    let (host, addr) = host("--players 3 --ticks 130", &[]);
    let [first, odd] =
        ["--ticks 130", "--ticks 130 --corrupt-at 130"].map(|it| join(addr, it, &[]));
    let endings = [host, first, odd].map(finish);
    assert_all_blame(&endings, &endings[2], 130);
}

fn reaches_a_player_who_is_leaving() {
    let dir = tempfile::tempdir().unwrap();
    let (host, addr) = host("--players 3 --ticks 600", &[]);
    let first = join(addr, "", &[]);
    let odd = join(
        addr,
        "--ticks 120 --corrupt-at 119 --report-dir",
        &[text(dir.path())],
    );
    let endings = [host, first, odd].map(finish);
    assert_all_blame(&endings, &endings[2], 120);
    assert_eq!(endings[2].tick, 120);
    assert_eq!(dir.path().read_dir().unwrap().count(), 1, "{endings:#?}");
}
