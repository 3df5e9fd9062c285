//! The report's file format, which `docs/formats-files.md` describes.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::contents::{Contents, Peer, Replay, Report, Side};
use super::error::ReportError;
use crate::checksum::{MAX_DUMP_BYTES, Verdict};
use crate::game_id::GameId;
use crate::ids::{PlayerId, Tick};
use crate::replay::signature::{BadSignature, FileKind, SIGNATURE_BYTES};
use crate::text::{MAX_NAME_BYTES, cut};
use crate::wire::{Malformed, Reader, Writer};

const FORMAT_VERSION: u32 = 1;
/// The signature, then the body's length and hash.
const HEAD_BYTES: usize = SIGNATURE_BYTES + 16;
/// Room for two dumps, and a replay that starts from the largest snapshot.
const MAX_BODY_BYTES: u64 = 1536 << 20;
/// Every seat and spectator, and a relay.
const MAX_PEERS: usize = 1025;
/// LZ4 can't expand data more than this, so a larger claim is refused before memory is spent on it.
const MAX_EXPANSION: usize = 255;

const SUMMARY: u64 = 1;
const SIDES: [u64; 2] = [2, 3];
const REPLAY: u64 = 4;

impl Report {
    /// Reads a report from a source that need not be trusted.
    ///
    /// # Errors
    ///
    /// If reading fails, or the file is no report, is cut short or damaged, or is of a newer version.
    pub fn read(mut source: impl Read) -> Result<Self, ReportError> {
        let mut head = Vec::new();
        source
            .by_ref()
            .take(HEAD_BYTES as u64)
            .read_to_end(&mut head)?;
        let (signature, rest) = head.split_at(head.len().min(SIGNATURE_BYTES));
        FileKind::Report
            .check(signature, FORMAT_VERSION)
            .map_err(signature_error)?;
        let mut rest = Reader::new(rest);
        let (Ok(body_bytes), Ok(hash)) = (rest.u64(), rest.u64()) else {
            return Err(ReportError::CutShort);
        };
        if body_bytes > MAX_BODY_BYTES {
            let (what, value, limit) = ("its size", body_bytes, MAX_BODY_BYTES);
            return Err(Malformed::OverLimit { what, value, limit }.into());
        }
        let mut body = Vec::new();
        source.take(body_bytes).read_to_end(&mut body)?;
        match (body.len() as u64 == body_bytes, xxh3_64(&body) == hash) {
            (true, true) => Ok(Self(Arc::new(decode(&body.into())?))),
            (false, false) => Err(ReportError::CutShort),
            _ => Err(ReportError::Damaged("it doesn't match its hash".into())),
        }
    }

    /// Writes the report's file, and flushes.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(&self.to_bytes())?;
        out.flush()
    }

    /// The report's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![0; HEAD_BYTES];
        out.put_section(SUMMARY, true, |out| self.encode_summary(out));
        for (tag, side) in SIDES.into_iter().zip(self.sides()) {
            out.put_section(tag, true, |out| encode_side(side, out));
        }
        if let Some(replay) = self.replay() {
            out.put_section(REPLAY, false, |out| out.extend_from_slice(&replay));
        }
        let mut head = FileKind::Report.signature(FORMAT_VERSION).to_vec();
        head.put_u64((out.len() - HEAD_BYTES) as u64);
        head.put_u64(xxh3_64(&out[HEAD_BYTES..]));
        out[..HEAD_BYTES].copy_from_slice(&head);
        out
    }

    fn encode_summary(&self, out: &mut Vec<u8>) {
        self.game().encode(out);
        self.verdict().encode(out);
        out.put_varint(self.dump_tick().0);
        out.put_varint(self.peers().len().min(MAX_PEERS) as u64);
        for peer in self.peers().iter().take(MAX_PEERS) {
            out.put_varint(peer.player.map_or(0, |player| u64::from(player.0) + 1));
            for text in [
                &peer.name,
                &peer.game_version,
                &peer.tickwire_version,
                &peer.target,
                &peer.compiler,
            ] {
                out.put_text(cut(text, MAX_NAME_BYTES));
            }
        }
    }
}

fn signature_error(error: BadSignature) -> ReportError {
    match error {
        BadSignature::Foreign => ReportError::NotAReport,
        BadSignature::OtherKind => ReportError::IsAReplay,
        BadSignature::LineEndsConverted => ReportError::LineEndsConverted,
        BadSignature::CutShort => ReportError::CutShort,
        BadSignature::Damaged => ReportError::Damaged("its signature fails its check".into()),
        BadSignature::NewerVersion(found) => ReportError::NewerVersion {
            found,
            supported: FORMAT_VERSION,
        },
    }
}

fn encode_side(side: &Side, out: &mut Vec<u8>) {
    out.put_varint(side.players.len() as u64);
    for player in &side.players {
        out.put_varint(player.0.into());
    }
    // An oversized dump from a peer would make the whole report unreadable.
    if let Some(dump) = side.dump().filter(|dump| dump.len() <= MAX_DUMP_BYTES) {
        out.push(true.into());
        out.put_varint(dump.len() as u64);
        out.put_blob(&lz4_flex::block::compress(dump));
    } else {
        out.push(false.into());
    }
}

fn decode(body: &Bytes) -> Result<Contents, Malformed> {
    let mut reader = Reader::new(body);
    let summary = reader.section()?.filter(|section| section.tag == SUMMARY);
    let summary = &mut summary.ok_or(Malformed::Invalid("first section"))?.body;
    let mut contents = Contents {
        game: GameId::decode(summary)?,
        verdict: Verdict::decode(summary)?,
        dump_tick: Tick(summary.varint()?),
        peers: (0..summary.bounded("the number of peers", MAX_PEERS)?)
            .map(|_| decode_peer(summary))
            .collect::<Result<_, _>>()?,
        sides: Default::default(),
        replay: None,
    };
    let mut last_tag = SUMMARY;
    while let Some(mut section) = reader.section()? {
        // Repeats would let a small file be decompressed over and over.
        if std::mem::replace(&mut last_tag, section.tag) >= section.tag {
            return Err(Malformed::Invalid("order of sections"));
        }
        match SIDES.iter().position(|&tag| tag == section.tag) {
            Some(side) => contents.sides[side] = decode_side(&mut section.body)?,
            None if section.tag == REPLAY => {
                contents.replay = Some(Replay::File(body.slice_ref(section.body.rest())))
            }
            None => section.skip()?,
        }
    }
    Ok(contents)
}

fn decode_peer(reader: &mut Reader<'_>) -> Result<Peer, Malformed> {
    let player = reader.bounded("a player", MAX_PEERS)?.checked_sub(1);
    let mut text = || {
        reader
            .text("a text's length", MAX_NAME_BYTES)
            .map(str::to_owned)
    };
    Ok(Peer {
        player: player.map(|player| PlayerId(player as u16)),
        name: text()?,
        game_version: text()?,
        tickwire_version: text()?,
        target: text()?,
        compiler: text()?,
    })
}

fn decode_side(reader: &mut Reader<'_>) -> Result<Side, Malformed> {
    let players = (0..reader.bounded("the number of players", MAX_PEERS)?)
        .map(|_| Ok(PlayerId(reader.bounded("a player", MAX_PEERS)? as u16)))
        .collect::<Result<_, _>>()?;
    let dump = reader.bool()?.then(|| decompress(reader)).transpose()?;
    Ok(Side { players, dump })
}

fn decompress(reader: &mut Reader<'_>) -> Result<Bytes, Malformed> {
    let len = reader.bounded("a dump's size", MAX_DUMP_BYTES)?;
    let packed = reader.blob("a compressed dump's size", usize::MAX)?;
    let mut dump = vec![0; len.min(packed.len().saturating_mul(MAX_EXPANSION))];
    match lz4_flex::block::decompress_into(packed, &mut dump) {
        Ok(written) if written == len => Ok(dump.into()),
        _ => Err(Malformed::Invalid("compressed dump")),
    }
}
