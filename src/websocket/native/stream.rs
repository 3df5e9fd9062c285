//! A TCP stream, with or without TLS, from which one turn reads only so much.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;

use mio::net::TcpStream;
use rustls::{ClientConnection, StreamOwned};

/// Keeps a peer that never stops sending from holding up the others.
const TURN_BYTES: usize = 64 * 1024;

#[derive(Debug)]
enum Carrier {
    Plain(TcpStream),
    Secure(Box<StreamOwned<ClientConnection, TcpStream>>),
}

#[derive(Debug)]
pub(super) struct Stream {
    carrier: Carrier,
    /// False from when a read finds nothing until the system reports more, which spares a call.
    may_have_bytes: bool,
    turn_bytes: usize,
}

impl Stream {
    pub(super) fn new(tcp: TcpStream, tls: Option<ClientConnection>) -> io::Result<Self> {
        tcp.set_nodelay(true)?;
        Ok(Self {
            carrier: match tls {
                Some(tls) => Carrier::Secure(Box::new(StreamOwned::new(tls, tcp))),
                None => Carrier::Plain(tcp),
            },
            may_have_bytes: true,
            turn_bytes: TURN_BYTES,
        })
    }

    pub(super) fn begin_turn(&mut self, has_event: bool) {
        self.may_have_bytes |= has_event;
        self.turn_bytes = TURN_BYTES;
    }

    /// Whether the turn ended before the bytes did, so that no event will announce the rest.
    pub(super) fn needs_another_turn(&self) -> bool {
        self.turn_bytes == 0
    }

    /// Tells the peer that nothing more will come.
    pub(super) fn finish(&mut self) {
        _ = match &mut self.carrier {
            Carrier::Plain(tcp) => tcp.shutdown(Shutdown::Write),
            Carrier::Secure(tls) => tls.sock.shutdown(Shutdown::Write),
        };
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.may_have_bytes || self.turn_bytes == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let len = match &mut self.carrier {
            Carrier::Plain(tcp) => tcp
                .read(buffer)
                .inspect_err(|_| self.may_have_bytes = false),
            // TLS also blocks for a write, with bytes left to read.
            Carrier::Secure(tls) => tls.read(buffer),
        }?;
        self.turn_bytes = self.turn_bytes.saturating_sub(len);
        Ok(len)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.carrier {
            Carrier::Plain(tcp) => tcp.write(bytes),
            Carrier::Secure(tls) => tls.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.carrier {
            Carrier::Plain(_) => Ok(()),
            Carrier::Secure(tls) => tls.flush(),
        }
    }
}
