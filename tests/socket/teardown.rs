//! Starts last, as tests start in order of name. Valgrind needs it too: GNS destroys its tables at exit,
//! so a connection that is still closing then looks like a leak.
#![cfg(target_os = "linux")]

use crate::rig::{udp_sockets, until};

#[test]
fn every_port_that_the_other_tests_opened_is_freed() {
    until(|| (udp_sockets() == 0).then_some(()));
}
