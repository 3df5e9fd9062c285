//! A listener's port, and whom to drop when too many connections are not in the game.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use mio::Token;
use mio::net::TcpListener;
use socket2::{Domain, Socket, Type};

use crate::socket::{Address, SocketError, listening_address};

/// The most connections that are in their handshake, wait for the game's answer, or are closing.
const MAX_STRANGERS: usize = 512;
/// Room for the largest match to dial at once.
const BACKLOG: i32 = 1024;
/// Windows frees a dropped listener's port only once the thread that polled it has let go.
const RETRIES: u32 = if cfg!(windows) { 50 } else { 0 };
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub(super) fn bind(address: &Address) -> Result<(TcpListener, SocketAddr), SocketError> {
    let address = listening_address(address)?;
    let (mut outcome, mut retries) = (open(address), RETRIES);
    while retries > 0 && matches!(&outcome, Err(cause) if cause.kind() == ErrorKind::AddrInUse) {
        thread::sleep(RETRY_INTERVAL);
        retries -= 1;
        outcome = open(address);
    }
    outcome.map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => SocketError::PortInUse(address.port()),
        _ => SocketError::Bind { address, cause },
    })
}

fn open(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // It lets a host restart at once. On Windows it would let two hosts share the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    let listener = TcpListener::from_std(socket.into());
    let bound = listener.local_addr()?;
    Ok((listener, bound))
}

/// The connections that are not open, oldest first, with their sources.
#[derive(Debug, Default)]
pub(super) struct Strangers(BTreeMap<Token, IpAddr>);

impl Strangers {
    pub(super) fn insert(&mut self, token: Token, source: IpAddr) {
        // One household has a whole /64.
        let household = match source {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            ip => ip,
        };
        self.0.insert(token, household);
    }

    pub(super) fn remove(&mut self, token: Token) {
        self.0.remove(&token);
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= MAX_STRANGERS
    }

    /// The oldest connection of the source that has the most, so that a flood only displaces itself.
    pub(super) fn most_expendable(&self) -> Option<Token> {
        let mut sources = BTreeMap::new();
        for (&token, source) in &self.0 {
            sources.entry(source).or_insert((0, token)).0 += 1;
        }
        let crowd = |&(count, oldest): &(usize, Token)| (count, std::cmp::Reverse(oldest));
        Some(sources.into_values().max_by_key(crowd)?.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_displaces_only_itself() {
        let mut strangers = Strangers::default();
        let sources = ["1.1.1.1", "2001:db8::1", "2.2.2.2", "2001:db8::2"];
        for (number, source) in sources.into_iter().enumerate() {
            strangers.insert(Token(number), source.parse().unwrap());
        }
        assert_eq!(strangers.most_expendable(), Some(Token(1)));
        strangers.remove(Token(1));
        assert_eq!(strangers.most_expendable(), Some(Token(0)));
    }
}
