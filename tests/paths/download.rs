//! A host that gives each client a map, and a client that fetches it.

use std::thread;
use std::time::{Duration, Instant};

use tickwire::GameId;
use tickwire::endpoint::{Endpoint, EndpointConfig, Event};
use tickwire::socket::Socket;

use crate::lan::PATIENCE;

const MAP_BYTES: usize = 200_000;

fn config() -> EndpointConfig {
    EndpointConfig::new(GameId::new("paths", "1"))
}

pub fn host(address: &str) -> Endpoint {
    Endpoint::host(Socket::new().unwrap().listen(address).unwrap(), config()).unwrap()
}

/// Serves until the other machine ends this process, and calls `on_join` for each client.
pub fn serve(mut host: Endpoint, mut on_join: impl FnMut()) {
    println!("listening");
    let start = Instant::now();
    while start.elapsed() < 3 * PATIENCE {
        host.poll(Instant::now());
        while let Some(event) = host.next_event() {
            if let Event::Connected { peer, .. } = event {
                host.send_transfer(peer, 0, vec![7; MAP_BYTES]).unwrap();
                on_join();
            }
        }
        thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn fetch(address: &str) {
    let dialler = Socket::new().unwrap().connect(address).unwrap();
    let mut client = Endpoint::join(dialler, config()).unwrap();
    let start = Instant::now();
    loop {
        client.poll(Instant::now());
        match client.next_event() {
            Some(Event::TransferReceived { data, .. }) => return assert!(data == [7; MAP_BYTES]),
            Some(Event::Disconnected { reason, .. }) => panic!("at {address}: {reason}"),
            _ => assert!(start.elapsed() < PATIENCE, "no map came from {address}"),
        }
        thread::sleep(Duration::from_millis(2));
    }
}
