//! One TCP connection, from its dial or its request to its close.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use tungstenite::error::{CapacityError, ProtocolError};
use tungstenite::handshake::MidHandshake;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{ClientHandshake, Error, HandshakeError, Message};
use web_time::Instant;

use super::dial::TcpDial;
use super::stream::Stream;
use super::tls::{self, Tls};
use super::upgrade::{Decision, RequestHead};
use crate::websocket::channel::{SharedChannel, Side};
use crate::websocket::cipher::MAX_SEALED_BYTES;
use crate::websocket::tunnel::{CloseStatus, Outgoing, Tunnel};
use crate::websocket::url::Url;

/// How much is handed to the system at once, and the most in one turn.
const BATCH_BYTES: usize = 32 * 1024;
const TURN_BYTES: usize = 4 * BATCH_BYTES;
/// Tiny frames cost far more than their bytes, a ping most of all.
const TURN_MESSAGES: usize = 128;
const READ_BYTES: usize = 4096;

type Socket = tungstenite::WebSocket<Stream>;
type Upgraded = Result<Socket, HandshakeError<ClientHandshake<Stream>>>;

fn limits() -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(MAX_SEALED_BYTES)
        .write_buffer_size(2 * BATCH_BYTES)
        .max_write_buffer_size(3 * BATCH_BYTES)
        .max_message_size(Some(MAX_SEALED_BYTES))
        .max_frame_size(Some(MAX_SEALED_BYTES))
}

/// Where a client dials.
#[derive(Debug, Clone)]
pub(super) struct Destination {
    pub(super) url: Url,
    pub(super) tls: Option<Tls>,
}

/// Why a turn stopped reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ReadEnd {
    /// There is no more, or no room for more.
    Wait,
    TurnIsOver,
    /// Frames can no longer be told apart.
    Illegible,
}

enum TcpPhase {
    Dialling(TcpDial, Destination),
    /// A client awaits the answer to its request.
    Asking(Box<MidHandshake<ClientHandshake<Stream>>>),
    /// A listener reads the request. It believes these proxies.
    Asked(Stream, RequestHead, Arc<[IpAddr]>),
    Open(Box<Socket>),
    /// Reads on and discards, since closing with bytes unread would destroy our last words.
    Draining(Stream),
    Over,
}

/// What a connection needs after its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    AnEvent,
    AnotherTurn,
    Nothing,
}

pub(super) struct Connection {
    phase: TcpPhase,
    tunnel: Tunnel,
    token: Token,
    /// Who has dialled a listener.
    source: Option<SocketAddr>,
}

impl Connection {
    pub(super) fn dial(to: Destination, channel: SharedChannel, token: Token) -> io::Result<Self> {
        Ok(Self {
            phase: TcpPhase::Dialling(TcpDial::start(to.url.address())?, to),
            tunnel: Tunnel::new(channel, Side::Dialler, false),
            token,
            source: None,
        })
    }

    pub(super) fn accept(
        (mut tcp, peer): (TcpStream, SocketAddr),
        proxies: Arc<[IpAddr]>,
        channel: SharedChannel,
        (registry, token): (&Registry, Token),
    ) -> io::Result<Self> {
        registry.register(&mut tcp, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self {
            phase: TcpPhase::Asked(Stream::new(tcp, None)?, RequestHead::default(), proxies),
            tunnel: Tunnel::new(channel, Side::Listener, false),
            token,
            source: Some(SocketAddr::new(peer.ip().to_canonical(), peer.port())),
        })
    }

    pub(super) fn token(&self) -> Token {
        self.token
    }

    pub(super) fn channel(&self) -> &SharedChannel {
        self.tunnel.channel()
    }

    pub(super) fn source(&self) -> Option<SocketAddr> {
        self.source
    }

    /// Runs the timers. Follow it with a turn.
    pub(super) fn tick(&mut self, now: Instant) {
        let obstacle = || match &self.phase {
            TcpPhase::Dialling(dial, _) => Some(dial.obstacle().to_owned()),
            TcpPhase::Asking(_) => Some("something listens there, but it did not answer".into()),
            _ => None,
        };
        if self.tunnel.tick(now, obstacle) {
            self.phase = TcpPhase::Over;
        }
    }

    /// Ends a listener's connection that the game will never answer.
    pub(super) fn turn_away(&mut self) {
        let why = "the host stopped listening".into();
        self.tunnel.refuse(CloseStatus::GoingAway, why);
    }

    /// Notes that the system has news of the socket.
    pub(super) fn wake(&mut self) {
        if let Some(stream) = self.stream() {
            stream.begin_turn(true);
        }
    }

    fn stream(&mut self) -> Option<&mut Stream> {
        match &mut self.phase {
            TcpPhase::Dialling(..) | TcpPhase::Over => None,
            TcpPhase::Asking(handshake) => Some(handshake.get_mut().get_mut()),
            TcpPhase::Asked(stream, ..) | TcpPhase::Draining(stream) => Some(stream),
            TcpPhase::Open(socket) => Some(socket.get_mut()),
        }
    }

    /// Reads and writes what it can, within bounds.
    pub(super) fn take_turn(&mut self, registry: &Registry) -> Need {
        if let Some(stream) = self.stream() {
            stream.begin_turn(false);
        }
        let phase = std::mem::replace(&mut self.phase, TcpPhase::Over);
        let (phase, has_more) = self.advance(phase, registry).unwrap_or_else(|error| {
            self.channel().lock().break_off(explain(&error));
            (TcpPhase::Over, false)
        });
        self.phase = phase;
        let has_more = has_more || self.stream().is_some_and(|it| it.needs_another_turn());
        match self.phase {
            TcpPhase::Over => Need::Nothing,
            _ if has_more => Need::AnotherTurn,
            _ => Need::AnEvent,
        }
    }

    /// The next phase, and whether it has more to do at once.
    fn advance(&mut self, phase: TcpPhase, registry: &Registry) -> Result<(TcpPhase, bool), Error> {
        if !matches!(phase, TcpPhase::Open(_) | TcpPhase::Draining(_)) {
            let mut channel = self.channel().lock();
            channel.give_up_if_left();
            if channel.has_ended() {
                return Ok((TcpPhase::Over, false));
            }
        }
        Ok(match phase {
            TcpPhase::Dialling(mut dial, to) => match dial.outcome() {
                None => (TcpPhase::Dialling(dial, to), false),
                Some(tcp) => {
                    after_asking(self.ask(tcp.map_err(io::Error::other)?, &to, registry)?)?
                }
            },
            TcpPhase::Asking(handshake) => after_asking(handshake.handshake().map(|it| it.0))?,
            TcpPhase::Asked(stream, head, proxies) => self.read_request(stream, head, proxies)?,
            TcpPhase::Open(socket) => self.exchange(socket)?,
            TcpPhase::Draining(mut stream) => match io::copy(&mut stream, &mut io::sink()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    (TcpPhase::Draining(stream), false)
                }
                _ => (TcpPhase::Over, false),
            },
            TcpPhase::Over => (TcpPhase::Over, false),
        })
    }

    fn ask(
        &self,
        tcp: std::net::TcpStream,
        to: &Destination,
        registry: &Registry,
    ) -> io::Result<Upgraded> {
        tcp.set_nonblocking(true)?;
        let mut tcp = TcpStream::from_std(tcp);
        registry.register(
            &mut tcp,
            self.token,
            Interest::READABLE | Interest::WRITABLE,
        )?;
        let tls = to.tls.as_ref().map(Tls::start).transpose();
        let stream = Stream::new(tcp, tls.map_err(io::Error::other)?)?;
        let asked =
            tungstenite::client::client_with_config(to.url.to_string(), stream, Some(limits()));
        Ok(asked.map(|(socket, _)| socket))
    }

    fn read_request(
        &mut self,
        mut stream: Stream,
        mut head: RequestHead,
        proxies: Arc<[IpAddr]>,
    ) -> io::Result<(TcpPhase, bool)> {
        let (mut bytes, peer) = ([0; READ_BYTES], self.source.ok_or(ErrorKind::NotConnected)?);
        let len = match stream.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                return Ok((TcpPhase::Asked(stream, head, proxies), false));
            }
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            len => len?,
        };
        // A new socket has room for a response.
        let phase = match head.push(&bytes[..len], peer, &proxies) {
            None => TcpPhase::Asked(stream, head, proxies),
            Some(Decision::Upgrade {
                response,
                rest,
                source,
            }) => {
                stream.write_all(&response)?;
                self.source = Some(source);
                let socket =
                    Socket::from_partially_read(stream, rest, Role::Server, Some(limits()));
                TcpPhase::Open(Box::new(socket))
            }
            Some(Decision::Refuse { response }) => {
                stream.write_all(&response)?;
                stream.finish();
                let why = "it asked for no WebSocket".into();
                self.channel().lock().break_off(why);
                TcpPhase::Draining(stream)
            }
        };
        Ok((phase, true))
    }

    fn exchange(&mut self, mut socket: Box<Socket>) -> Result<(TcpPhase, bool), Error> {
        let read_end = self.read(&mut socket)?;
        let has_more = match self.write(&mut socket) {
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => false,
            has_more => has_more?,
        };
        if read_end != ReadEnd::Illegible {
            let has_more = has_more || read_end == ReadEnd::TurnIsOver;
            return Ok((TcpPhase::Open(socket), has_more));
        }
        let mut stream = socket.into_inner();
        stream.finish();
        Ok((TcpPhase::Draining(stream), true))
    }

    fn read(&mut self, socket: &mut Socket) -> Result<ReadEnd, Error> {
        for _ in 0..TURN_MESSAGES {
            if self.channel().lock().is_full() {
                return Ok(ReadEnd::Wait);
            }
            match socket.read() {
                Ok(Message::Binary(message)) => self.tunnel.receive(&message, Instant::now()),
                Ok(Message::Text(_)) => self.tunnel.receive_text(),
                Ok(Message::Pong(_)) => self.tunnel.receive_pong(),
                Ok(Message::Close(frame)) => {
                    (self.tunnel).receive_close(frame.as_ref().map_or("", |it| &it.reason));
                }
                Ok(Message::Ping(_) | Message::Frame(_)) => {}
                Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    return Ok(ReadEnd::Wait);
                }
                Err(Error::Capacity(CapacityError::MessageTooLong { size, .. })) => {
                    self.tunnel.receive_oversized(size);
                    return Ok(ReadEnd::Illegible);
                }
                Err(error @ (Error::Protocol(_) | Error::Utf8(_))) => {
                    self.tunnel.refuse(CloseStatus::Protocol, explain(&error));
                    return Ok(ReadEnd::Illegible);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(ReadEnd::TurnIsOver)
    }

    /// Returns whether the turn ended before the messages did.
    ///
    /// Nothing is taken from the lanes until the system has all that went before.
    fn write(&mut self, socket: &mut Socket) -> Result<bool, Error> {
        for _ in 0..TURN_BYTES / BATCH_BYTES {
            socket.flush()?;
            let mut bytes = 0;
            while bytes < BATCH_BYTES {
                match self.tunnel.next_outgoing(Instant::now()) {
                    Some(Outgoing::Close(status, why)) => socket.close(Some(CloseFrame {
                        code: (status as u16).into(),
                        reason: why.into(),
                    }))?,
                    Some(Outgoing::Knock) => socket.write(Message::Ping(Default::default()))?,
                    Some(Outgoing::Message(message)) => {
                        bytes += message.len();
                        socket.write(Message::binary(message))?;
                    }
                    None => return socket.flush().map(|()| false),
                }
            }
        }
        socket.flush().map(|()| true)
    }
}

fn after_asking(upgraded: Upgraded) -> Result<(TcpPhase, bool), Error> {
    match upgraded {
        Ok(socket) => Ok((TcpPhase::Open(Box::new(socket)), true)),
        Err(HandshakeError::Interrupted(mid)) => Ok((TcpPhase::Asking(Box::new(mid)), false)),
        Err(HandshakeError::Failure(error)) => Err(error),
    }
}

/// A sentence for the player.
fn explain(error: &Error) -> String {
    match error {
        Error::Io(error) => match error.get_ref().and_then(|it| it.downcast_ref()) {
            Some(error) => tls::explain(error),
            None if error.kind() == ErrorKind::UnexpectedEof => "the socket was closed".into(),
            None => error.to_string(),
        },
        Error::Http(response) => {
            let advice = match response.status().as_u16() {
                426 => "it must pass on the Upgrade and Connection headers, over HTTP/1.1",
                502..=504 => "the host behind it may be down",
                _ => "check the path, and whether it takes ws:// or wss://",
            };
            format!("a web server answered {}; {advice}", response.status())
        }
        Error::Protocol(ProtocolError::HttparseError(_) | ProtocolError::HandshakeIncomplete) => {
            "what listens there is no WebSocket server, or takes only wss://".into()
        }
        Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => {
            "the socket was closed".into()
        }
        other => other.to_string(),
    }
}
