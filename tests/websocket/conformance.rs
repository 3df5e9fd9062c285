//! The promises of every transport.

use tickwire::transport::Transport;
use tickwire::transport::conformance::{self, Harness, SetupError};
use tickwire::websocket::WebSocket;

struct OnLoopback;

impl Harness for OnLoopback {
    type Listener = WebSocket;
    type Client = WebSocket;

    fn listen(&mut self) -> Result<WebSocket, SetupError> {
        Ok(WebSocket::listen("127.0.0.1:0")?)
    }

    fn connect(&mut self, host: &WebSocket) -> Result<WebSocket, SetupError> {
        Ok(WebSocket::connect(host.local_addr().ok_or("no address")?)?)
    }
}

#[test]
fn websocket_conforms() {
    conformance::run(&mut OnLoopback).unwrap();
}
