//! Writes the formats by hand, with the lengths and hashes that let any content reach its parser.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub const DATAGRAM_LANE: u8 = 0;
pub const NOTICE_LANE: u8 = 1;
pub const CONTROL_LANE: u8 = 2;
pub const UNRELIABLE_LANE: u8 = 3;
pub const ORDERED_LANE: u8 = 4;
pub const BULK_LANE: u8 = 7;

/// The first byte of a record on the bulk lane. A session's own transfers add `CONTROL_BIT`.
pub const START: u8 = 0;
pub const PIECE: u8 = 2;
pub const CONTROL_BIT: u8 = 1;

pub const SNAPSHOT_BLOCK: u8 = 3;
pub const REPLAY_HEAD_BYTES: usize = 16;
pub const BLOCK_HEAD_BYTES: usize = 29;
pub const REPORT_HEAD_BYTES: usize = 32;
pub const SAVE_HEAD_BYTES: usize = 32;

pub fn varints(values: &[u64]) -> Vec<u8> {
    let mut out = Vec::new();
    for mut value in values.iter().copied() {
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
    }
    out
}

/// Takes a varint off bytes that the library wrote.
pub fn take_varint(bytes: &mut &[u8]) -> u64 {
    let last = bytes
        .iter()
        .position(|&byte| byte < 0x80)
        .expect("a varint");
    let digits = bytes.split_off(..=last).expect("it was just found");
    digits
        .iter()
        .rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f))
}

/// `head` as varints, then `body` behind its length.
pub fn blob(head: &[u64], body: &[u8]) -> Vec<u8> {
    [&varints(head), &varints(&[body.len() as u64]), body].concat()
}

pub fn section(tag: u64, body: &[u8]) -> Vec<u8> {
    blob(&[tag << 1 | 1], body)
}

/// A message as it lies in a stream. The format is 0 for bytes, 1 for JSON, 2 for binary, 3 for a packet.
pub fn framed(format: u8, payload: &[u8]) -> Vec<u8> {
    [
        &varints(&[(payload.len() as u64) << 2 | u64::from(format & 3)]),
        payload,
    ]
    .concat()
}

fn signature(magic: &[u8; 4]) -> Vec<u8> {
    let mut out = [&magic[..], b"\r\n\x1a\n", &1u32.to_le_bytes()].concat();
    out.extend((xxh3_64(&out) as u32).to_le_bytes());
    out
}

/// A replay file that is being written.
pub struct Replay {
    pub bytes: Vec<u8>,
    chain: u64,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            bytes: signature(b"\x89TWP"),
            chain: 0,
        }
    }
}

impl Replay {
    pub fn block(&mut self, kind: u8, tick: u64, body: &[u8]) {
        self.block_claiming(kind, tick, body.len() as u32, body);
    }

    pub fn block_claiming(&mut self, kind: u8, tick: u64, len: u32, body: &[u8]) {
        let head = [
            &[kind][..],
            &len.to_le_bytes(),
            &tick.to_le_bytes(),
            &xxh3_64(body).to_le_bytes(),
        ]
        .concat();
        self.chain = xxh3_64_with_seed(&head, self.chain);
        self.bytes
            .extend([&head[..], &self.chain.to_le_bytes(), body].concat());
    }
}

/// A file that is one body behind its length and hash.
fn sealed(magic: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let [len, hash] = [body.len() as u64, xxh3_64(body)].map(u64::to_le_bytes);
    [&signature(magic)[..], &len, &hash, body].concat()
}

pub fn report(body: &[u8]) -> Vec<u8> {
    sealed(b"\x89TWD", body)
}

pub fn save(body: &[u8]) -> Vec<u8> {
    sealed(b"\x89TWS", body)
}

/// A report's first section, for a game without a name and a match without peers.
pub fn empty_summary() -> Vec<u8> {
    section(1, &[0; 18])
}

pub fn report_of(dumps: [&[u8]; 2]) -> Vec<u8> {
    let [left, right] =
        dumps.map(|dump| blob(&[0, 1, dump.len() as u64], &lz4_flex::block::compress(dump)));
    report(&[empty_summary(), section(2, &left), section(3, &right)].concat())
}

/// A dump whose one part holds `value`.
pub fn dump(names: &[&str], value: &[u8]) -> Vec<u8> {
    let mut out = [&b"TWDP"[..], &varints(&[1, 0, names.len() as u64])].concat();
    out.extend(names.iter().flat_map(|name| blob(&[], name.as_bytes())));
    out.extend(blob(&[1], b"state"));
    out.extend(xxh3_64(value).to_le_bytes());
    out.extend(blob(&[0], value));
    out
}
