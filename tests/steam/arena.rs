//! The `arena` example over Steam.

use std::env;
use std::process::Command;
use std::time::Duration;

use crate::process::{Process, example};
use crate::stage::{ANA, BEN, CAT, DAN, EVE, play};

const PATIENCE: Duration = Duration::from_secs(90);

fn find_arena(role: &mut Command) {
    role.env("ARENA", example("arena").get_program());
}

/// It inherits the role's stand-in and Steam account.
fn arena(words: &str) -> Process {
    let mut command = Command::new(env::var_os("ARENA").unwrap());
    Process::spawn(command.args(words.split(' ')).args(["--bot", "--headless"]))
}

fn last_word(line: &str) -> &str {
    line.rsplit(' ').next().unwrap()
}

fn checksum(arena: Process) -> String {
    checksum_at(arena, 240)
}

fn checksum_at(arena: Process, tick: u64) -> String {
    let output = arena.finish(PATIENCE);
    let summary = output.stdout.last().unwrap();
    assert!(
        output.code == Some(0) && summary.starts_with(&format!("{tick} ticks")),
        "{output:#?}"
    );
    last_word(summary).to_owned()
}

#[test]
fn arena_plays_with_steam_and_lan_players() {
    play(|stage| {
        stage.role_with(ANA, find_arena, |player| {
            let mut host = arena("host 127.0.0.1:0 --steam --players 4 --ticks 240");
            let addr = host.wait_for("listening on", PATIENCE);
            player.post("lobby", last_word(&host.wait_for("Steam lobby", PATIENCE)));
            let on_lan = arena(&format!("join {}", last_word(&addr)));
            let sum = checksum(host);
            assert_eq!(checksum(on_lan), sum);
            player.post("checksum", sum);
        });
        for (user, words) in [(BEN, "join --steam"), (CAT, "+connect_lobby")] {
            stage.role_with(user, find_arena, |player| {
                let joiner = arena(&format!("{words} {}", player.wait("lobby")));
                assert_eq!(checksum(joiner), player.wait("checksum"));
            });
        }
    });
}

#[test]
fn arena_takes_an_invite_while_it_runs() {
    play(|stage| {
        stage.role_with(ANA, find_arena, |player| {
            let mut host = arena("host 127.0.0.1:0 --steam --players 2 --ticks 240");
            player.post("lobby", last_word(&host.wait_for("Steam lobby", PATIENCE)));
            player.post("checksum", checksum(host));
        });
        stage.role_with(BEN, find_arena, |player| {
            let mut lonely = arena("host 127.0.0.1:0 --steam --players 2");
            lonely.wait_for("Steam lobby", PATIENCE);
            player.hub(
                "invite",
                format!("{} {} {}", BEN.id, player.wait("lobby"), ANA.id),
            );
            player.hub("click", BEN.id);
            assert_eq!(checksum(lonely), player.wait("checksum"));
        });
    });
}

#[test]
fn arena_outlives_two_hosts_and_the_lobby_follows() {
    const TICKS: u64 = 1200;
    play(|stage| {
        stage.role_with(ANA, find_arena, |player| {
            let words = format!("host 127.0.0.1:0 --steam --migrate --players 4 --ticks {TICKS}");
            let mut host = arena(&words);
            player.post("lobby", last_word(&host.wait_for("Steam lobby", PATIENCE)));
            host.wait_for("reached tick 300", PATIENCE);
            host.signal("KILL");
        });
        for user in [BEN, CAT, DAN] {
            stage.role_with(user, find_arena, |player| {
                let (name, dir) = (user.persona, tempfile::tempdir().unwrap());
                let file = dir.path().join("match").display().to_string();
                let lobby = player.wait("lobby");
                let mut guest = arena(&format!(
                    "join --steam {lobby} --name {name} --record {file}"
                ));
                if guest
                    .wait_for("is the host now", PATIENCE)
                    .starts_with(name)
                {
                    guest.wait_for("reached tick 600", PATIENCE);
                    return guest.signal("KILL");
                }
                let is_host = guest
                    .wait_for("is the host now", PATIENCE)
                    .starts_with(name);
                guest.wait_for("reached tick 900", PATIENCE);
                if is_host {
                    player.post("moved", "");
                }
                let sum = checksum_at(guest, TICKS);
                assert_eq!(checksum_at(arena(&format!("replay {file}")), TICKS), sum);
                if is_host {
                    player.post("checksum", &sum);
                }
                assert_eq!(sum, player.wait("checksum"));
            });
        }
        stage.role_with(EVE, find_arena, |player| {
            player.wait("moved");
            let newcomer = arena(&format!("join --steam {}", player.wait("lobby")));
            assert_eq!(checksum_at(newcomer, TICKS), player.wait("checksum"));
        });
    });
}
