//! Players in two homes, each behind a router that forwards no port.

use std::process::Command;

use crate::lan::{BROWSER_IP, PATIENCE, ip, on_a_lan};
use crate::process::{Process, example, tool};

/// Each connection gets a port of its own, and nothing comes in unasked.
const ROUTER_RULES: &str = "table ip home {
    chain outbound { type nat hook postrouting priority 100; oifname wan masquerade fully-random; }
    chain through { type filter hook forward priority 0; iifname wan ct state != established drop; }
}";

/// A network namespace, which lasts as long as this process in it.
struct Machine(Process);

impl Machine {
    fn new() -> Self {
        let mut unshare = Command::new("unshare");
        let mut holder = Process::spawn(unshare.args(["--net", "sh", "-c", "echo made; read _"]));
        holder.wait_for("made", PATIENCE);
        Self(holder)
    }

    fn command(&self) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--net", "--target", &self.0.id().to_string()]);
        nsenter
    }

    fn run(&self, script: &str) {
        let output = self.command().args(["sh", "-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }
}

/// A router and the computer behind it. Every home has the same private addresses.
fn home(number: u8) -> [Machine; 2] {
    let [router, computer] = [Machine::new(), Machine::new()];
    ip(&format!(
        "link add street{number} type veth peer name wan netns {}",
        router.0.id()
    ));
    ip(&format!(
        "address add 10.1.{number}.1/24 dev street{number}"
    ));
    ip(&format!("link set street{number} up"));
    router.run(&format!(
        "ip link add lan type veth peer name wifi netns {}
        ip address add 192.168.1.1/24 dev lan; ip link set lan up
        ip address add 10.1.{number}.2/24 dev wan; ip link set wan up
        ip route add default via 10.1.{number}.1
        echo 1 > /proc/sys/net/ipv4/ip_forward
        echo '{ROUTER_RULES}' | nft -f -",
        computer.0.id()
    ));
    computer.run(
        "ip link set lo up; ip address add 192.168.1.2/24 dev wifi; ip link set wifi up
        ip route add default via 192.168.1.1",
    );
    [router, computer]
}

#[test]
fn two_players_behind_a_nat_each_play_by_code() {
    let arena = example("arena");
    on_a_lan(
        || _ = std::io::stdin().read_line(&mut String::new()),
        |_other_machine| {
            let words = format!("relay {BROWSER_IP}:7777 --game arena --players 2 --rooms 1");
            let mut relay = Process::spawn(tool().args(words.split(' ')));
            relay.wait_for("listening", PATIENCE);
            let homes = [home(1), home(2)];
            let play = |number: usize, flags: &str| {
                let words =
                    format!("join {BROWSER_IP}:7777 --bot --headless --json --ticks 180 {flags}");
                Process::spawn(
                    homes[number][1]
                        .command()
                        .arg(arena.get_program())
                        .args(words.split(' ')),
                )
            };
            let mut first = play(0, "--new-room");
            let second = play(1, &format!("--{}", first.wait_for("room ", PATIENCE)));
            let endings = [first, second].map(|player| {
                let output = player.finish(PATIENCE);
                assert_eq!(output.code, Some(0), "{output:#?}");
                let json: serde_json::Value =
                    serde_json::from_str(output.stdout.last().unwrap()).unwrap();
                (json["tick"].clone(), json["checksum"].clone())
            });
            assert_eq!((&endings[0], &endings[0].0), (&endings[1], &180.into()));
        },
    );
}
