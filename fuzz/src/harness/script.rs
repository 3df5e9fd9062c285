//! A fuzzer's input as a list of things that happen to a connection.
//!
//! The liar is a real peer, so any script gets past the handshake and its secrets, and acknowledges
//! what it should. The script edits or mutes what the liar sends, and adds messages of its own.

use std::time::Duration;

use tickwire::transport::CloseCause;

use super::craft::{self, BULK_LANE, CONTROL_BIT, CONTROL_LANE, DATAGRAM_LANE, PIECE, START};
use super::hub::{self, Edit, Hub};
use super::memory::MIB;

/// Polls everyone: how often, and which of `GAPS_MS` apart.
pub const RUN: u8 = 0;
/// Something that the liar's game does: which, and with what.
pub const ACT: u8 = 1;
pub const DATAGRAM: u8 = 2;
pub const CONTROL: u8 = 3;
/// One of a session's own transfers, whole: its tag, and its bytes.
pub const TRANSFER: u8 = 4;
/// A transport message: its lane, and its bytes.
pub const RAW: u8 = 5;
/// An [`Edit`]: its lane, offset, how much goes, and what comes.
pub const EDIT: u8 = 6;
pub const MUTE: u8 = 7;
/// The last forged message again, so many times.
pub const REPEAT: u8 = 8;
/// Adds so many zeros, as two bytes count them, to the next forged message.
pub const PAD: u8 = 9;
/// Ends the connection: as lost, or with a close code and text.
pub const CUT: u8 = 10;

pub const GAPS_MS: [u64; 8] = [50, 50, 1, 16, 250, 250, 1000, 6000];
/// These keep a run short. `tests/limits` has the floods.
const MAX_POLLS: usize = 150;
const MAX_FORGED_BYTES: usize = 2 * MIB;
const MAX_FORGED_MESSAGES: usize = 5000;

/// Takes `N` bytes, with zeros for those that are missing.
pub fn take<const N: usize>(input: &mut &[u8]) -> [u8; N] {
    std::array::from_fn(|_| input.split_off_first().copied().unwrap_or(0))
}

/// Splits any bytes into chunks: a kind, a length (255 and two more bytes for a long one), a body.
pub fn chunks(mut input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let kind = *input.split_off_first()?;
        let len = match take(&mut input) {
            [255] => u16::from_le_bytes(take(&mut input)).into(),
            [len] => usize::from(len),
        };
        Some((kind, input.split_off(..len.min(input.len()))?))
    })
}

pub fn chunk(kind: u8, body: &[u8]) -> Vec<u8> {
    match u8::try_from(body.len()) {
        Ok(len) if len < 255 => [&[kind, len], body].concat(),
        _ => [&[kind, 255], &(body.len() as u16).to_le_bytes(), body].concat(),
    }
}

/// The peers that a script plays on.
pub trait Cast {
    fn hub(&self) -> &Hub;
    fn poll(&mut self, gap: Duration);
    fn act(&mut self, action: u8, argument: &[u8]);
}

#[derive(Default)]
struct Forger {
    last: (u8, Vec<u8>),
    padding: usize,
    bytes: usize,
    messages: usize,
}

impl Forger {
    fn padded(&mut self, body: &[u8]) -> Vec<u8> {
        [body, &vec![0; std::mem::take(&mut self.padding)]].concat()
    }

    fn send(&mut self, hub: &Hub, lane: u8, message: Vec<u8>) {
        self.last = (lane, message);
        self.repeat(hub);
    }

    fn repeat(&mut self, hub: &Hub) {
        (self.bytes, self.messages) = (self.bytes + self.last.1.len(), self.messages + 1);
        if self.bytes <= MAX_FORGED_BYTES && self.messages <= MAX_FORGED_MESSAGES {
            hub.wires().forge(self.last.0, &self.last.1);
        }
    }

    fn obey(&mut self, hub: &Hub, kind: u8, mut body: &[u8]) {
        let has_head = !matches!(kind, DATAGRAM | CONTROL | PAD);
        let [head] = if has_head { take(&mut body) } else { [0] };
        let padded = self.padded(body);
        match kind {
            DATAGRAM => self.send(hub, DATAGRAM_LANE, padded),
            CONTROL => self.send(hub, CONTROL_LANE, craft::framed(0, &padded)),
            RAW => self.send(hub, head % 8, padded),
            TRANSFER => {
                let start = [
                    (START | CONTROL_BIT).into(),
                    0,
                    head.into(),
                    padded.len() as u64,
                ];
                self.send(hub, BULK_LANE, craft::varints(&start));
                self.send(
                    hub,
                    BULK_LANE,
                    [&[PIECE | CONTROL_BIT], &padded[..]].concat(),
                );
            }
            EDIT => {
                let [offset, removed] = take(&mut body).map(usize::from);
                hub.wires().forgery.edit = Some(Edit {
                    lane: head % 8,
                    offset,
                    removed,
                    bytes: body.into(),
                });
            }
            MUTE => hub.wires().forgery.is_muted ^= true,
            REPEAT => (0..2 * usize::from(head)).for_each(|_| self.repeat(hub)),
            PAD => self.padding = u16::from_le_bytes(take(&mut body)).into(),
            _ if head == 0 => hub.wires().cut(hub::lost()),
            _ => {
                let text = String::from_utf8_lossy(&body[..body.len().min(42)]).into();
                hub.wires().cut(CloseCause::Peer {
                    code: head.into(),
                    text,
                });
            }
        }
    }
}

pub fn play(script: &[u8], cast: &mut impl Cast) {
    let (mut forger, mut polls_left) = (Forger::default(), MAX_POLLS);
    for (kind, mut body) in chunks(script) {
        match kind % (CUT + 1) {
            RUN => {
                let [polls, gap] = take(&mut body).map(usize::from);
                let polls = (polls % 16 + 1).min(polls_left);
                polls_left -= polls;
                (0..polls).for_each(|_| cast.poll(Duration::from_millis(GAPS_MS[gap % 8])));
            }
            ACT => {
                let [action] = take(&mut body);
                cast.act(action, &forger.padded(body));
            }
            kind => forger.obey(cast.hub(), kind, body),
        }
    }
    cast.poll(Duration::from_millis(GAPS_MS[0]));
}
