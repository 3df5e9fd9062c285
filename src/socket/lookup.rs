//! Finds a host's IP addresses, on a thread of its own if that takes a name lookup.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::{self, JoinHandle};

use super::dial::Finder;
use super::ips::dialling_order;
use super::library::Place;
use crate::reason::Reason;

pub(super) struct Lookup {
    name: String,
    port: u16,
    thread: Option<io::Result<JoinHandle<io::Result<Vec<Place>>>>>,
}

impl Lookup {
    pub(super) fn new(name: &str, port: u16) -> Self {
        Self {
            name: name.to_owned(),
            port,
            thread: None,
        }
    }

    fn is_under_way(&self) -> bool {
        matches!(&self.thread, Some(Ok(thread)) if !thread.is_finished())
    }
}

impl Finder for Lookup {
    fn start(&mut self) {
        if self.is_under_way() {
            return;
        }
        let host = (self.name.clone(), self.port);
        let thread = thread::Builder::new().name("tickwire-lookup".to_owned());
        self.thread = Some(thread.spawn(move || host.to_socket_addrs().map(places)));
    }

    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>> {
        if self.is_under_way() {
            return None;
        }
        let outcome = self.thread.take()?.and_then(|thread| {
            let panicked = |_| Err(io::Error::other("the lookup failed"));
            thread.join().unwrap_or_else(panicked)
        });
        let name = &self.name;
        Some(outcome.map_err(|error| {
            Reason::FailedToConnect(format!("the name {name} was not found ({error})"))
        }))
    }
}

pub(super) fn places(addresses: impl IntoIterator<Item = SocketAddr>) -> Vec<Place> {
    dialling_order(addresses)
        .into_iter()
        .map(Place::Ip)
        .collect()
}
