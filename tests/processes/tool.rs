//! `arena` with the `tickwire` tool: its relay, and its diff of real reports.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use crate::arena::{
    PATIENCE, assert_all_blame, assert_in_sync, finish, host, join, listening, text, together,
};
use crate::process::{Process, tool};

const HOSTILE_NAME: &str = "<script>Cy</script>\u{1b}[2J\u{202e}";
const CLEANED_NAME: &str = "<script>Cy</script>[2J";

#[test]
fn relay_and_diff() {
    together!(
        three_bots_finish_through_the_relay_though_one_is_late,
        the_diff_names_player_unit_and_health,
        the_diff_names_them_through_the_relay,
    );
}

fn relay(players: &str) -> (Process, SocketAddr) {
    let words = format!("relay 127.0.0.1:0 --game arena --players {players}");
    listening(Process::spawn(tool().args(words.split(' '))))
}

fn three_bots_finish_through_the_relay_though_one_is_late() {
    let (_relay, addr) = relay("2");
    let bot = || join(addr, "--ticks 720", &[]);
    let (mut first, second) = (bot(), bot());
    first.wait_for("reached tick 300", PATIENCE);
    let endings = [first, second, bot()].map(finish);
    assert_in_sync(&endings, 720);
    assert_eq!(endings[2].player, Some(2));
}

fn the_diff_names_player_unit_and_health() {
    let dir = tempfile::tempdir().unwrap();
    let (host, addr) = host(
        "--players 3 --ticks 420 --name Ana --report-dir",
        &[text(dir.path())],
    );
    let second = join(addr, "--name Bo", &[]);
    let odd = join(addr, "--corrupt-at 100 --name", &[HOSTILE_NAME]);
    check_verdict_and_report([host, second, odd], dir.path());
}

fn the_diff_names_them_through_the_relay() {
    let dir = tempfile::tempdir().unwrap();
    let (_relay, addr) = relay("3");
    let first = join(
        addr,
        "--ticks 420 --name Ana --report-dir",
        &[text(dir.path())],
    );
    let second = join(addr, "--ticks 420 --name Bo", &[]);
    let odd = join(addr, "--ticks 420 --corrupt-at 100 --name", &[HOSTILE_NAME]);
    check_verdict_and_report([first, second, odd], dir.path());
}

fn check_verdict_and_report(peers: [Process; 3], dir: &Path) {
    let endings = peers.map(finish);
    assert_all_blame(&endings, &endings[2], 120);
    let report = dir.read_dir().unwrap().next().expect("no report").unwrap();
    let page = dir.join("page.html");
    let mut diff = tool();
    diff.arg("diff").arg(report.path()).arg("--html").arg(&page);
    let output = Process::spawn(&mut diff).finish(PATIENCE);
    assert_eq!(output.code, Some(0), "{output:#?}");

    let differences = Vec::from_iter(output.stdout.iter().filter(|line| line.contains(" vs ")));
    let [line] = differences[..] else {
        panic!("not one difference: {output:#?}");
    };
    let values = line.strip_prefix("units[412].health: ").expect(line);
    let (agreeing, odd) = values.split_once(" vs ").unwrap();
    let health: u16 = agreeing.split(' ').next().unwrap().parse().unwrap();
    assert!(
        agreeing.contains("Ana") && agreeing.contains("Bo"),
        "{line}"
    );
    assert_eq!(odd, format!("{} ({CLEANED_NAME})", health + 1));

    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("&#60;script&#62;Cy") && !page.contains("<script"));
    let logs = endings.into_iter().map(|ending| ending.log);
    for printed in logs.chain(output.stdout).chain([page]) {
        assert!(!printed.contains(['\u{1b}', '\u{202e}']), "{printed:?}");
    }
}
