//! A listener's port, and whom to drop when too many connections are not in the game.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use mio::Token;
use mio::net::TcpListener;
use socket2::Type;

use crate::socket::{Address, SocketError, claim_port, dual_stack, listening_address};

/// The most connections that are in their handshake, wait for the game's answer, or are closing.
const MAX_STRANGERS: usize = 512;
/// Room for the largest match to dial at once.
const BACKLOG: i32 = 1024;
/// Windows frees a dropped listener's port only once the thread that polled it has let go.
const RELEASE_WAIT: Duration = Duration::from_millis(if cfg!(windows) { 500 } else { 0 });

pub(super) fn bind(address: &Address) -> Result<(TcpListener, SocketAddr), SocketError> {
    claim_port(listening_address(address)?, RELEASE_WAIT, open)
}

fn open(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = dual_stack(address, Type::STREAM)?;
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
