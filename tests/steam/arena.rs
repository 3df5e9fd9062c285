//! The `arena` example over Steam.

use std::env;
use std::process::Command;
use std::time::Duration;

use crate::process::{Process, example};
use crate::stage::{ANA, BEN, CAT, play};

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
    let output = arena.finish(PATIENCE);
    let summary = output.stdout.last().unwrap();
    assert!(
        output.code == Some(0) && summary.starts_with("240 ticks"),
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
