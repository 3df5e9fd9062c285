//! What two endpoints tell each other about their connection.

use std::time::Duration;

use super::event::CancelCause;
use super::handshake::{Challenge, HostWelcome};
use super::lanes::{CreditStream, NOTICE_LANE, TRANSPORT_LANES};
use crate::reason::Reason;
use crate::text::cut;
use crate::transport::{ConnectionId, Delivery, MAX_CLOSE_TEXT_BYTES, Transport, TransportError};
use crate::wire::{Malformed, Reader, Writer};

/// How long the transport may try to deliver a goodbye to a silent peer.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) enum LinkNotice {
    /// Asks for nothing but the transport's acknowledgement.
    Probe,
    Challenge(Challenge),
    Welcome(HostWelcome),
    Goodbye(Reason),
    Credit {
        stream: CreditStream,
        limit: u64,
    },
    Delivered {
        number: u64,
    },
    Declined {
        number: u64,
        cause: CancelCause,
    },
    /// The transfer under way waits for its turn.
    Queued,
    /// So many more unreliable bytes came, which the transport does not acknowledge.
    Arrived {
        bytes: u64,
    },
}

impl LinkNotice {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Arrived { bytes } => out.put_section(6, false, |body| body.put_varint(*bytes)),
            Self::Challenge(challenge) => out.put_section(7, true, |body| challenge.encode(body)),
            Self::Queued => out.put_section(8, false, |_| {}),
            Self::Probe => out.put_section(0, false, |_| {}),
            Self::Welcome(welcome) => out.put_section(1, true, |body| welcome.encode(body)),
            Self::Goodbye(reason) => out.put_section(2, true, |body| reason.encode(body)),
            Self::Credit { stream, limit } => out.put_section(3, true, |body| {
                body.push(*stream as u8);
                body.put_varint(*limit);
            }),
            Self::Delivered { number } => out.put_section(4, true, |body| body.put_varint(*number)),
            Self::Declined { number, cause } => out.put_section(5, true, |body| {
                body.put_varint(*number);
                match cause {
                    CancelCause::Peer => body.push(0),
                    CancelCause::OutOfMemory => body.push(1),
                    CancelCause::TooLarge { limit } => {
                        body.push(2);
                        body.put_varint(*limit);
                    }
                }
            }),
        }
    }

    /// Hands it straight to the transport, for a connection that has no link or is losing it.
    pub(super) fn send(
        &self,
        transport: &mut dyn Transport,
        connection: ConnectionId,
    ) -> Result<(), TransportError> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        transport.send(connection, NOTICE_LANE, Delivery::Reliable, &bytes)
    }

    /// The next notice that asks for something, or `None` at the end.
    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Option<Self>, Reason> {
        while let Some(mut section) = reader.section()? {
            let body = &mut section.body;
            return Ok(Some(match section.tag {
                1 => Self::Welcome(HostWelcome::decode(body)?),
                2 => Self::Goodbye(Reason::decode(body)?),
                3 => Self::Credit {
                    stream: *CreditStream::ALL
                        .get(usize::from(body.u8()?))
                        .ok_or(Malformed::Invalid("stream"))?,
                    limit: body.varint()?,
                },
                4 => Self::Delivered {
                    number: body.varint()?,
                },
                5 => Self::Declined {
                    number: body.varint()?,
                    cause: match body.u8()? {
                        1 => CancelCause::OutOfMemory,
                        2 => CancelCause::TooLarge {
                            limit: body.varint()?,
                        },
                        _ => CancelCause::Peer,
                    },
                },
                6 => Self::Arrived {
                    bytes: body.varint()?,
                },
                7 => Self::Challenge(Challenge::decode(body)?),
                8 => Self::Queued,
                _ => {
                    section.skip()?;
                    continue;
                }
            }));
        }
        Ok(None)
    }
}

/// Closes a connection at once. The transport's close carries the reason, if it gets through.
pub(crate) fn hang_up(transport: &mut dyn Transport, connection: ConnectionId, reason: &Reason) {
    close(transport, connection, reason, false);
}

/// Says goodbye to a client that has said hello to no endpoint.
pub(crate) fn turn_away(transport: &mut dyn Transport, connection: ConnectionId, reason: &Reason) {
    // Without its lanes the goodbye fails, and the close tells the reason.
    let _ = transport.configure_lanes(connection, &TRANSPORT_LANES);
    say_goodbye(transport, connection, reason);
}

/// Closes a connection after a reliable goodbye, which survives loss and has room for all the text.
pub(super) fn say_goodbye(
    transport: &mut dyn Transport,
    connection: ConnectionId,
    reason: &Reason,
) {
    match LinkNotice::Goodbye(reason.clone()).send(transport, connection) {
        Ok(()) => close_after_data(transport, connection, reason),
        Err(_) => hang_up(transport, connection, reason),
    }
}

/// Closes a connection once the transport has delivered what it holds.
pub(super) fn close_after_data(
    transport: &mut dyn Transport,
    connection: ConnectionId,
    reason: &Reason,
) {
    transport.flush();
    transport.set_timeout(connection, Some(GOODBYE_TIMEOUT));
    close(transport, connection, reason, true);
}

fn close(transport: &mut dyn Transport, connection: ConnectionId, reason: &Reason, linger: bool) {
    let (code, text) = reason.to_code();
    transport.close(connection, code, cut(&text, MAX_CLOSE_TEXT_BYTES), linger);
}
