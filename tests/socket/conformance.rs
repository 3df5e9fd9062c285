//! The promises of every transport.

use tickwire::socket::{Client, Server, Socket};
use tickwire::transport::conformance::{self, Harness, SetupError};

use crate::rig;

struct OnLoopback;

impl Harness for OnLoopback {
    type Listener = Socket<Server>;
    type Client = Socket<Client>;

    fn listen(&mut self) -> Result<Socket<Server>, SetupError> {
        Ok(rig::listen("127.0.0.1:0"))
    }

    fn connect(&mut self, server: &Socket<Server>) -> Result<Socket<Client>, SetupError> {
        Ok(rig::connect(server.local_addr().ok_or("no address")?))
    }
}

#[test]
fn the_socket_conforms() {
    conformance::run(&mut OnLoopback).unwrap();
}
