//! These run inside network namespaces of their own, because discovery multicasts.

use std::io;
use std::time::Instant;

use serde_json::Value;

use crate::lan::{HOST_IP, on_a_lan};
use crate::process::Process;
use crate::tool::{PATIENCE, Tool};

#[test]
fn an_announced_relay_is_listed() {
    let tool = Tool::new();
    let host = || {
        let args =
            "relay 0.0.0.0:7777 --game purse --players 2 --password x --name <b>Attic --announce";
        let relay = Process::spawn(&mut tool.command(args));
        io::stdin().read_line(&mut String::new()).unwrap();
        relay.signal("TERM");
        assert_eq!(relay.finish(PATIENCE).code, Some(0));
    };
    on_a_lan(host, |mut host| {
        let (deadline, mut text) = (Instant::now() + PATIENCE, String::new());
        while !text.contains("purse") && Instant::now() < deadline {
            text = tool.succeeds("discover --seconds 2");
        }
        let json = tool.succeeds("discover --game purse --json");
        let others = tool.succeeds("discover --game chess --seconds 1");
        host.write_line("");
        assert_eq!(host.finish(PATIENCE).code, Some(0));

        assert_eq!(
            text,
            format!("{HOST_IP}:7777  purse  <b>Attic  0/32 players, password\n")
        );
        let found: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(found[0]["addresses"][0], format!("{HOST_IP}:7777"));
        assert_eq!(others, "no hosts found in 1 s\n");
    });
}
