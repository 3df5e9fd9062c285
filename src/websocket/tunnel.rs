//! The socket's end of a connection: turns WebSocket messages into a channel's records, and back.
//!
//! The I/O thread and a page's callbacks both drive this, so they speak one protocol.

use std::mem;

use web_time::Instant;

use super::channel::{SharedChannel, Side};
use super::cipher::{Cipher, CipherError, KeyOffer, MAX_SEALED_BYTES};
use crate::reason::Reason;
use crate::text::cut;

/// The most text that RFC 6455 allows in a close frame.
const MAX_CLOSE_REASON_BYTES: usize = 123;

/// The close codes of RFC 6455 that are used here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CloseStatus {
    Normal = 1000,
    #[cfg(not(target_family = "wasm"))]
    GoingAway = 1001,
    Protocol = 1002,
    Unsupported = 1003,
    Policy = 1008,
    TooBig = 1009,
}

/// What to put on the socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Outgoing {
    Message(Vec<u8>),
    /// A ping frame. A browser answers it even while its page is busy.
    Knock,
    Close(CloseStatus, String),
}

#[derive(Debug)]
enum Keys {
    /// A dialler has yet to say hello.
    Unoffered {
        is_page: bool,
    },
    Offered(KeyOffer),
    /// A listener awaits the hello.
    Awaited,
    Agreed(Cipher),
    /// The close frame has been handed out.
    Discarded,
}

#[derive(Debug)]
pub(super) struct Tunnel {
    channel: SharedChannel,
    keys: Keys,
    /// Our half of the handshake, until it is sent.
    greeting: Option<Vec<u8>>,
    /// When our half of the handshake left, until the next message gives the first round trip.
    greeted_at: Option<Instant>,
    /// A page has no thread that gives receipts while its game loads.
    is_to_page: bool,
    /// How many records went before the knock that is unanswered.
    knocked_after: Option<u64>,
    refusal: Option<(CloseStatus, String)>,
    record: Vec<u8>,
}

impl Tunnel {
    pub(super) fn new(channel: SharedChannel, side: Side, is_page: bool) -> Self {
        Self {
            channel,
            keys: match side {
                Side::Dialler => Keys::Unoffered { is_page },
                Side::Listener => Keys::Awaited,
            },
            greeting: None,
            greeted_at: None,
            is_to_page: false,
            knocked_after: None,
            refusal: None,
            record: Vec::new(),
        }
    }

    pub(super) fn channel(&self) -> &SharedChannel {
        &self.channel
    }

    /// Takes a binary message.
    pub(super) fn receive(&mut self, message: &[u8], now: Instant) {
        if self.channel.lock().has_ended() {
            return;
        }
        if let Some(at) = self.greeted_at.take() {
            self.channel.lock().start(now.saturating_duration_since(at));
        }
        if let Err(error) = self.decipher(message, now) {
            self.refuse(CloseStatus::Protocol, error.to_string());
        }
    }

    fn decipher(&mut self, message: &[u8], now: Instant) -> Result<(), CipherError> {
        if let Keys::Agreed(cipher) = &mut self.keys {
            cipher.open(message, &mut self.record)?;
            let mut channel = self.channel.lock();
            if let Err(error) = channel.receive(&self.record, now) {
                self.refusal = Some((CloseStatus::Protocol, error.to_string()));
                channel.fail(error.into());
            }
            return Ok(());
        }
        let cipher = match mem::replace(&mut self.keys, Keys::Awaited) {
            Keys::Offered(offer) => offer.finish(message)?,
            Keys::Awaited => {
                let answer = Cipher::answer(message)?;
                self.greeting = Some(answer.message);
                self.is_to_page = answer.is_for_page;
                answer.cipher
            }
            _ => return Err(CipherError::Foreign),
        };
        self.keys = Keys::Agreed(cipher);
        Ok(())
    }

    pub(super) fn receive_text(&mut self) {
        self.refuse(CloseStatus::Unsupported, CipherError::Foreign.to_string());
    }

    pub(super) fn receive_oversized(&mut self, len: usize) {
        let why = format!("a message is {len} bytes, over the limit of {MAX_SEALED_BYTES}");
        self.refuse(CloseStatus::TooBig, why);
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn receive_pong(&mut self) {
        if let Some(records) = self.knocked_after.take() {
            self.channel.lock().take_browsers_word(records);
        }
    }

    /// Takes a close frame. Anyone on the path can forge one, so it is never the peer's own goodbye.
    pub(super) fn receive_close(&mut self, text: &str) {
        self.channel.lock().break_off(match text {
            "" => "the socket was closed".into(),
            text => format!("the socket was closed: {text}"),
        });
    }

    /// Ends the connection, and tells the peer why.
    pub(super) fn refuse(&mut self, status: CloseStatus, why: String) {
        let mut channel = self.channel.lock();
        if !channel.has_ended() {
            self.refusal = Some((status, why.clone()));
            channel.break_off(why);
        }
    }

    /// Call it until there is nothing, or the socket is full.
    pub(super) fn next_outgoing(&mut self, now: Instant) -> Option<Outgoing> {
        if matches!(self.keys, Keys::Discarded) {
            return None;
        }
        match self.next_message(now) {
            Ok(Some(message)) => return Some(message),
            Ok(None) => {}
            Err(error) => self.refuse(CloseStatus::Protocol, error.to_string()),
        }
        if !self.channel.lock().has_ended() {
            return None;
        }
        self.keys = Keys::Discarded;
        let (status, why) = (self.refusal.take()).unwrap_or((CloseStatus::Normal, String::new()));
        let why = cut(&why, MAX_CLOSE_REASON_BYTES).into();
        Some(Outgoing::Close(status, why))
    }

    fn next_message(&mut self, now: Instant) -> Result<Option<Outgoing>, CipherError> {
        if let Keys::Unoffered { is_page } = self.keys {
            let (offer, hello) = KeyOffer::new(is_page)?;
            self.keys = Keys::Offered(offer);
            self.greeting = Some(hello);
        }
        if let Some(greeting) = self.greeting.take() {
            self.greeted_at = Some(now);
            return Ok(Some(Outgoing::Message(greeting)));
        }
        let mut channel = self.channel.lock();
        let Keys::Agreed(cipher) = &mut self.keys else {
            channel.give_up_if_left();
            return Ok(None);
        };
        self.record.clear();
        if let Some(records) = channel.unanswered(now).filter(|_| self.is_to_page) {
            if self.knocked_after.is_none() {
                self.knocked_after = Some(records);
                return Ok(Some(Outgoing::Knock));
            }
            channel.next_receipt(&mut self.record, now);
        } else if self.greeted_at.is_none() {
            channel.next_record(&mut self.record, now);
        }
        drop(channel);
        if self.record.is_empty() {
            return Ok(None);
        }
        Ok(Some(Outgoing::Message(cipher.seal(&self.record)?)))
    }

    /// Runs the timers. Until the WebSocket is open, `obstacle` says what is in the way.
    ///
    /// Returns whether the socket has had its time to close, and should be dropped.
    pub(super) fn tick(&mut self, now: Instant, obstacle: impl FnOnce() -> Option<String>) -> bool {
        let (keys, refusal) = (&self.keys, &mut self.refusal);
        self.channel.lock().tick(now, || {
            let why = obstacle().unwrap_or_else(|| match keys {
                Keys::Offered(_) => "a WebSocket server answered, but no tickwire host".into(),
                Keys::Agreed(_) => "the host's game did not answer".into(),
                _ => "no tickwire hello came in time".into(),
            });
            *refusal = Some((CloseStatus::Policy, why.clone()));
            why
        })
    }
}

/// However the socket goes, the game hears of it.
impl Drop for Tunnel {
    fn drop(&mut self) {
        let reason = Reason::Lost("its socket was dropped".into());
        self.channel.lock().fail(reason);
    }
}
