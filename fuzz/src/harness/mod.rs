//! The targets that need only the public API, and their tools. `tests/limits` compiles this too.

pub mod craft;
pub mod election;
pub mod files;
pub mod game;
pub mod hub;
pub mod matches;
pub mod memory;
pub mod messages;
pub mod password;
pub mod script;
pub mod text;
pub mod traffic;

use memory::MIB;

/// Something that takes any bytes, and panics only on a bug.
pub struct Target {
    pub name: &'static str,
    check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// The most memory that an input of a few KiB may cost, the harness's own included.
    cap_bytes: usize,
}

impl Target {
    pub const fn new(
        name: &'static str,
        check: fn(&[u8]),
        seeds: fn() -> Vec<Vec<u8>>,
        cap_bytes: usize,
    ) -> Self {
        Self {
            name,
            check,
            seeds,
            cap_bytes,
        }
    }

    pub fn run(&self, input: &[u8]) {
        memory::within(self.cap_bytes, || (self.check)(input));
    }
}

/// Each session in a match reserves 4 MiB for the replay that a report would hold.
pub const TARGETS: [Target; 14] = [
    Target::new("address", text::address, text::address_seeds, MIB),
    Target::new("token", text::token, text::token_seeds, MIB),
    Target::new(
        "handshake",
        messages::handshake,
        messages::handshake_seeds,
        MIB,
    ),
    Target::new(
        "password",
        password::password,
        password::password_seeds,
        24 * MIB,
    ),
    Target::new("packet", messages::packet, messages::packet_seeds, 2 * MIB),
    Target::new(
        "framing",
        messages::framing,
        messages::framing_seeds,
        24 * MIB,
    ),
    Target::new("dump", files::dump, files::dump_seeds, 16 * MIB),
    Target::new("report", files::report, traffic::reports, 64 * MIB),
    Target::new("replay", files::replay, traffic::replays, 8 * MIB),
    Target::new("save", files::save, traffic::saves, 24 * MIB),
    Target::new("host", matches::host, traffic::client_scripts, 64 * MIB),
    Target::new("relay", matches::relay, traffic::client_scripts, 64 * MIB),
    Target::new("client", matches::client, traffic::host_scripts, 64 * MIB),
    Target::new(
        "election",
        election::election,
        election::election_seeds,
        64 * MIB,
    ),
];
