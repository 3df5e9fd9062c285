//! Looks a host up and opens TCP to it, on a thread of its own, since a name lookup blocks.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use crate::socket::{Address, dialling_order};

/// How long each address gets in the first pass, where there is another to try.
const FIRST_ATTEMPT: Duration = Duration::from_secs(1);
/// TCP waits ever longer between its own tries, so starting over finds a path that is back sooner.
const ATTEMPT: Duration = Duration::from_secs(3);
/// A host that refuses may be about to start.
const RETRY_AFTER: Duration = Duration::from_millis(250);

#[derive(Debug)]
enum DialNews {
    /// What to blame if time runs out.
    Obstacle(String),
    Done(Result<TcpStream, String>),
}

/// A dial under way. It tries until it is dropped, and its thread ends with the attempt at hand.
#[derive(Debug)]
pub(super) struct TcpDial {
    news: Receiver<DialNews>,
    obstacle: String,
}

impl TcpDial {
    pub(super) fn start(address: &Address) -> io::Result<Self> {
        let (sender, news) = mpsc::sync_channel(4);
        let theirs = address.clone();
        let thread = thread::Builder::new().name("tickwire-dial".into());
        thread.spawn(move || dial(&theirs, &sender))?;
        Ok(Self {
            news,
            obstacle: format!("looking up {address} took too long"),
        })
    }

    pub(super) fn outcome(&mut self) -> Option<Result<TcpStream, String>> {
        loop {
            match self.news.try_recv().ok()? {
                DialNews::Obstacle(obstacle) => self.obstacle = obstacle,
                DialNews::Done(outcome) => return Some(outcome),
            }
        }
    }

    pub(super) fn obstacle(&self) -> &str {
        &self.obstacle
    }
}

fn look_up(address: &Address) -> Result<Vec<SocketAddr>, String> {
    let Some(name) = address.name() else {
        return Ok(dialling_order(address.socket_addr()));
    };
    let found = (name, address.port()).to_socket_addrs().map(dialling_order);
    found.map_err(|error| format!("the name {name} was not found ({error})"))
}

/// Returns early once nobody listens to `news`.
fn dial(address: &Address, news: &SyncSender<DialNews>) -> Option<()> {
    let places = match look_up(address) {
        Ok(places) => places,
        Err(why) => return news.send(DialNews::Done(Err(why))).ok(),
    };
    let mut obstacle = format!("{address} did not answer");
    let mut patience = match places.len() {
        1 => ATTEMPT,
        _ => FIRST_ATTEMPT,
    };
    let mut was_refused = false;
    loop {
        news.send(DialNews::Obstacle(obstacle.clone())).ok()?;
        for place in &places {
            match TcpStream::connect_timeout(place, patience) {
                // Dialling a free port of one's own again and again, TCP in time picks it for both ends.
                Ok(tcp) if tcp.local_addr().is_ok_and(|own| own == *place) => {}
                Ok(tcp) => return news.send(DialNews::Done(Ok(tcp))).ok(),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    was_refused = true;
                    obstacle = format!("nothing listens for WebSockets at {address}");
                }
                Err(error) if was_refused || error.kind() == ErrorKind::TimedOut => {}
                Err(error) => obstacle = format!("there is no way to {address} ({error})"),
            }
            news.send(DialNews::Obstacle(obstacle.clone())).ok()?;
        }
        patience = ATTEMPT;
        thread::sleep(RETRY_AFTER);
    }
}
