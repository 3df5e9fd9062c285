//! What a peer says when it asks for a seat.

use super::limits::MAX_BUILD_TEXT_BYTES;
use super::log::read_number;
use super::occupant::read_member_id;
use super::succession::{Tail, TicketKey, Voucher};
use super::token::SeatToken;
use crate::ids::MemberId;
use crate::reason::Reason;
use crate::text::cut;
use crate::wire::{Malformed, Reader, Writer};

/// The lockstep protocol that this build speaks. The checksum scheme is part of it.
const PROTOCOL: u64 = 2;

const BUILD: u64 = 1;
const SPECTATE: u64 = 2;
const TOKEN: u64 = 3;
const REJOIN: u64 = 4;
const VOUCHER: u64 = 5;
const STANDBY: u64 = 6;
const TAIL: u64 = 7;

/// How a peer was built, for desync reports.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Build {
    pub(crate) tickwire: String,
    pub(crate) target: String,
    pub(crate) compiler: String,
}

impl Build {
    pub(crate) fn this() -> Self {
        Self {
            tickwire: env!("CARGO_PKG_VERSION").into(),
            target: env!("TICKWIRE_TARGET").into(),
            compiler: env!("TICKWIRE_RUSTC").into(),
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        for text in [&self.tickwire, &self.target, &self.compiler] {
            out.put_text(cut(text, MAX_BUILD_TEXT_BYTES));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut text = || reader.text("a build detail's length", MAX_BUILD_TEXT_BYTES);
        Ok(Self {
            tickwire: text()?.into(),
            target: text()?.into(),
            compiler: text()?.into(),
        })
    }
}

/// What a returning session's game holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holding {
    Nothing,
    /// A world that it has stopped running, because a snapshot was to replace it.
    StoppedWorld,
    RunningWorld,
}

/// How far a returning session had come in the match's frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bookmark {
    /// The first frame that it can't run without the host, and the first that it lacks.
    pub(crate) ran: u64,
    pub(crate) next: u64,
    pub(crate) holding: Holding,
    /// The snapshot of which it has a part, by its frame, and how many bytes.
    pub(crate) download: Option<(u64, u64)>,
}

/// From a session that this host has admitted before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rejoin {
    /// Of the host whose frames it has.
    pub(crate) host_id: u64,
    pub(crate) member: MemberId,
    /// Tells this session from older and newer ones of the same member.
    pub(crate) tenure: u64,
    pub(crate) bookmark: Option<Bookmark>,
}

impl Rejoin {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.host_id);
        out.put_varint(self.member.0);
        out.put_varint(self.tenure);
        if let Some(bookmark) = self.bookmark {
            out.put_varint(bookmark.ran);
            out.put_varint(bookmark.next);
            out.push(bookmark.holding as u8);
            if let Some((frame, bytes)) = bookmark.download {
                out.put_varint(frame);
                out.put_varint(bytes);
            }
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        use Holding::{Nothing, RunningWorld, StoppedWorld};
        let mut rejoin = Self {
            host_id: reader.u64()?,
            member: read_member_id(reader)?,
            tenure: read_number(reader)?,
            bookmark: None,
        };
        if !reader.is_empty() {
            rejoin.bookmark = Some(Bookmark {
                ran: read_number(reader)?,
                next: read_number(reader)?,
                holding: [Nothing, StoppedWorld, RunningWorld][reader.bounded("a holding", 2)?],
                download: match reader.is_empty() {
                    true => None,
                    false => Some((read_number(reader)?, read_number(reader)?)),
                },
            });
        }
        Ok(rejoin)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Hello {
    pub(crate) build: Build,
    pub(crate) spectate: bool,
    pub(crate) token: Option<SeatToken>,
    pub(crate) rejoin: Option<Rejoin>,
    /// For a successor, or a host that was one, in place of the token.
    pub(crate) voucher: Option<Voucher>,
    /// It asks a successor for a line, and not for its seat.
    pub(crate) is_standby: bool,
    /// Of the frames before its bookmark.
    pub(crate) tail: Option<Tail>,
}

impl Hello {
    /// Who it is from, if its ticket was made with `key`.
    pub(crate) fn vouched_by(&self, key: &TicketKey) -> Option<Rejoin> {
        let (rejoin, voucher) = self.rejoin.zip(self.voucher)?;
        (key.issue(rejoin.member) == voucher.ticket).then_some(rejoin)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        // The oldest and the newest protocol spoken. These two come first in every version.
        out.put_varint(PROTOCOL);
        out.put_varint(PROTOCOL);
        out.put_section(BUILD, false, |out| self.build.encode(out));
        if self.spectate {
            out.put_section(SPECTATE, true, |_| {});
        }
        if let Some(token) = self.token {
            out.put_section(TOKEN, true, |out| out.extend(token.0));
        }
        if let Some(rejoin) = self.rejoin {
            out.put_section(REJOIN, true, |out| rejoin.encode(out));
        }
        if let Some(voucher) = self.voucher {
            out.put_section(VOUCHER, true, |out| voucher.encode(out));
        }
        if self.is_standby {
            out.put_section(STANDBY, true, |_| {});
        }
        if let Some(tail) = self.tail {
            out.put_section(TAIL, true, |out| tail.encode(out));
        }
        out
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Reason> {
        let mut reader = Reader::new(bytes);
        let (oldest, newest) = (reader.varint()?, reader.varint()?);
        if !(oldest..=newest).contains(&PROTOCOL) {
            return Err(Reason::Incompatible(format!(
                "the host has lockstep version {PROTOCOL}, and this game {oldest} to {newest}"
            )));
        }
        let mut hello = Self::default();
        while let Some(mut section) = reader.section()? {
            let body = &mut section.body;
            match section.tag {
                BUILD => hello.build = Build::decode(body)?,
                SPECTATE => hello.spectate = true,
                TOKEN => hello.token = Some(SeatToken(body.array()?)),
                REJOIN => hello.rejoin = Some(Rejoin::decode(body)?),
                VOUCHER => hello.voucher = Some(Voucher::decode(body)?),
                STANDBY => hello.is_standby = true,
                TAIL => hello.tail = Some(Tail::decode(body)?),
                _ => section.skip()?,
            }
        }
        Ok(hello)
    }
}
