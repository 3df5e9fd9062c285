//! A private LAN of two machines, each a copy of this test in a network namespace of its own.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::Process;

/// How long any wait may take.
pub const PATIENCE: Duration = Duration::from_secs(40);
/// Also the address of a simulated network's first node.
pub const HOST_IP: &str = "10.0.0.1";
/// The address of the machine that looks for hosts.
pub const BROWSER_IP: &str = "10.0.0.2";
const ROLE: &str = "TICKWIRE_TEST_ROLE";
/// Set in CI, where a machine that can't make namespaces has to fail.
const REQUIRED: &str = "TICKWIRE_REQUIRE_NAMESPACES";

/// Runs `host` on one machine and `browser` on the other, which gets the host's process.
pub fn on_a_lan(host: impl FnOnce(), browser: impl FnOnce(Process)) {
    match env::var(ROLE).as_deref() {
        Ok("host") => {
            assert_no_real_interface();
            println!("in a namespace");
            io::stdin().read_line(&mut String::new()).unwrap();
            bring_up("host0", HOST_IP);
            await_carrier("host0");
            println!("on the LAN");
            // The link goes with this process, so the browser must have seen it come up.
            io::stdin().read_line(&mut String::new()).unwrap();
            host();
        }
        Ok("browser") => {
            assert_no_real_interface();
            let mut host = Process::spawn(&mut rerun(&["--net"], "host"));
            host.wait_for("in a namespace", PATIENCE);
            ip(&format!(
                "link add name browser0 type veth peer name host0 netns {}",
                host.id()
            ));
            bring_up("browser0", BROWSER_IP);
            host.write_line("");
            host.wait_for("on the LAN", PATIENCE);
            await_carrier("browser0");
            host.write_line("");
            browser(host);
            println!("the browser is done");
        }
        _ => start(),
    }
}

fn start() {
    let ways: [&[&str]; 2] = [&["--net"], &["--map-root-user", "--net"]];
    let Some(flags) = ways.into_iter().find(|flags| can_make_a_lan(flags)) else {
        let warning = "A TEST ON A PRIVATE LAN DID NOT RUN: no network namespace could be made. \
                       It takes `unshare`, `ip`, and either root or user namespaces.";
        assert!(env::var_os(REQUIRED).is_none(), "{warning}");
        // Unlike `eprintln!`, this gets past the capture of a passing test's output.
        writeln!(io::stderr(), "\n{warning}").ok();
        return;
    };
    Process::spawn(&mut rerun(flags, "browser")).wait_for("the browser is done", 3 * PATIENCE);
}

fn can_make_a_lan(flags: &[&str]) -> bool {
    let mut unshare = Command::new("unshare");
    unshare
        .args(flags)
        .args("ip link add name a0 type veth peer name b0".split(' '));
    let status = unshare.env("PATH", path()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

/// An ordinary user's path may lack the folders where `ip` lies.
fn path() -> String {
    env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin"
}

/// A command that runs the current test alone, in a new namespace.
fn rerun(flags: &[&str], role: &str) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(flags).arg(env::current_exe().unwrap());
    unshare.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    unshare.env(ROLE, role).env("PATH", path());
    unshare
}

/// Only a fresh namespace has no address at all, so a stray role variable can't reach a real network.
fn assert_no_real_interface() {
    assert!(
        ip("-oneline address").is_empty(),
        "not in a fresh namespace"
    );
}

fn bring_up(interface: &str, address: &str) {
    ip("link set lo up");
    ip(&format!("address add {address}/24 dev {interface}"));
    ip(&format!("link set {interface} up"));
}

/// The kernel takes up to a second to call a link up, and mDNS looks only every five.
fn await_carrier(interface: &str) {
    let deadline = Instant::now() + PATIENCE;
    while !ip(&format!("link show {interface}")).contains("state UP") {
        assert!(Instant::now() < deadline, "{interface} did not come up");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Runs `ip`, and returns what it printed.
pub fn ip(arguments: &str) -> String {
    let output = Command::new("ip")
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "ip {arguments}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}
