//! The `chat` and `transfer` examples, as processes.

use std::fs;
use std::time::Duration;

use crate::process::{Process, example, free_addr};
use crate::rig::noise;

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn transfer_moves_a_file() {
    let dir = tempfile::tempdir().unwrap();
    for len in [0, 5_000_000] {
        let (addr, data) = (free_addr().to_string(), noise(1, len));
        let transfer = |args| {
            Process::spawn(
                example("transfer")
                    .current_dir(&dir)
                    .args::<[&str; 3], _>(args),
            )
        };
        fs::write(dir.path().join("from"), &data).unwrap();
        let mut receiver = transfer(["receive", &addr, "to"]);
        receiver.wait_for("listening", PATIENCE);
        let sender = transfer(["send", &addr, "from"]);
        assert_eq!(
            [sender, receiver].map(|side| side.finish(PATIENCE).code),
            [Some(0); 2]
        );
        assert!(fs::read(dir.path().join("to")).unwrap() == data);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
    }
}

#[test]
fn transfer_names_a_bad_path_before_it_waits() {
    let dir = tempfile::tempdir().unwrap();
    for mode in ["send", "receive"] {
        let args = [mode, &free_addr().to_string(), "missing/file"];
        let output =
            Process::spawn(example("transfer").current_dir(&dir).args(args)).finish(PATIENCE);
        assert!(
            output.code == Some(1) && output.stderr[0].contains("missing/file"),
            "{output:?}"
        );
    }
}

#[test]
fn chat_passes_lines_on_and_keeps_them_harmless() {
    let addr = free_addr().to_string();
    let [mut host, mut ana, mut bo] =
        [("host", "Host"), ("join", "Ana"), ("join", "Bo")].map(|(mode, name)| {
            let mut chat = Process::spawn(example("chat").args([mode, &addr, "--name", name]));
            chat.wait_for(
                if mode == "host" {
                    "hosting"
                } else {
                    "connected"
                },
                PATIENCE,
            );
            chat
        });
    ana.write_line("gg\u{1b}[2J");
    assert_eq!(bo.wait_for("Ana:", PATIENCE), r"Ana: gg\u{1b}[2J");
    host.write_line("/kick 1");
    let kicked = ana.finish(PATIENCE);
    assert!(
        kicked.code == Some(1) && kicked.stderr[0].contains("kicked"),
        "{kicked:?}"
    );
    host.write_line("good night");
    host.close_stdin();
    bo.wait_for("Host: good night", PATIENCE);
    assert_eq!(
        [host, bo].map(|chat| chat.finish(PATIENCE).code),
        [Some(0); 2]
    );
}
