//! A lasting room's match, written down. Room files hold it, so `docs/formats-files.md` fixes its layout.

use bytes::Bytes;

use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::charter::Ban;
use crate::lockstep::downstream::Agreed;
use crate::lockstep::limits::{MAX_BANS, MAX_QUEUED_COMMAND_BYTES};
use crate::lockstep::log::{Log, read_number};
use crate::lockstep::member::Member;
use crate::lockstep::occupant::{read_list, read_member_id, read_player};
use crate::lockstep::offer::Offer;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Unpacker;
use crate::lockstep::state::{FrameOutcome, MatchState};
use crate::lockstep::succession::{Estate, TicketKey};
use crate::wire::{Malformed, Reader, Writer, written};

/// The world on which `frame` runs. Without a snapshot, it is a new game.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Anchor {
    pub(crate) frame: u64,
    pub(crate) snapshot: Option<Bytes>,
}

/// The commands of a player who has left, for which there has been no tick yet.
#[derive(Debug, Clone)]
pub(crate) struct LastCommands {
    pub(crate) player: PlayerId,
    pub(crate) first: u64,
    pub(crate) records: Vec<u8>,
}

impl LastCommands {
    fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.player.0.into());
        out.put_varint(self.first);
        out.put_blob(&self.records);
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            player: read_player(reader)?,
            first: read_number(reader)?,
            records: reader
                .blob("the commands' size", MAX_QUEUED_COMMAND_BYTES)?
                .into(),
        })
    }
}

/// Tells whether a chronicle would differ from an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Counts of the changes in everything but play.
    pub(crate) revisions: [u64; 3],
    pub(crate) anchor: Option<u64>,
    pub(crate) first_frame: u64,
    pub(crate) has_begun: bool,
    pub(crate) next_frame: u64,
}

impl Stamp {
    pub(crate) fn differs_only_in_play(self, other: Self) -> bool {
        let next_frame = other.next_frame;
        Self { next_frame, ..self } == other
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Chronicle {
    pub(crate) host_id: u64,
    pub(crate) epoch: u64,
    pub(crate) key: TicketKey,
    pub(crate) owner: Option<MemberId>,
    pub(crate) settings: MatchSettings,
    pub(crate) estate: Estate,
    pub(crate) bans: Vec<Ban>,
    pub(crate) roster: Vec<Member>,
    pub(crate) agreed: Agreed,
    /// Once frames are sealed: a world, and all frames since.
    pub(crate) play: Option<(Anchor, Offer)>,
    pub(crate) last_commands: Vec<LastCommands>,
}

impl Chronicle {
    pub(crate) fn has_begun(&self) -> bool {
        self.play.is_some()
    }

    /// The frames from the anchor on, with those of `others` that fit on, and the state after them.
    pub(super) fn replay(&self, others: &[&Offer]) -> Result<Option<(Log, MatchState)>, Malformed> {
        let Some((anchor, frames)) = &self.play else {
            return Ok(None);
        };
        let mut state = MatchState::new(&self.settings);
        state.frame = anchor.frame;
        if let Some(snapshot) = &anchor.snapshot {
            state = Unpacker::new(snapshot.clone(), &self.settings)?.state;
        }
        if (state.frame, frames.first()) != (anchor.frame, anchor.frame) {
            return Err(Malformed::Invalid("first frame of a room"));
        }
        let outcome = &mut FrameOutcome::new(&self.settings);
        Ok(Some(Offer::gather(frames, others, (state, outcome))))
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.host_id);
        out.put_varint(self.epoch);
        self.key.encode(out);
        out.put_varint(self.owner.map_or(0, |owner| owner.0));
        out.put_blob(&written(|out| self.settings.encode(out)));
        self.estate.encode(out);
        out.put_varint(self.bans.len() as u64);
        self.bans.iter().for_each(|ban| ban.encode(out));
        out.put_varint(self.roster.len() as u64);
        self.roster.iter().for_each(|member| member.encode(out));
        out.put_varint(self.agreed.count);
        out.put_varint(self.agreed.tick.0);
        out.push(self.play.is_some().into());
        if let Some((anchor, frames)) = &self.play {
            out.put_blob(anchor.snapshot.as_deref().unwrap_or_default());
            frames.encode(out);
        }
        out.put_varint(self.last_commands.len() as u64);
        self.last_commands.iter().for_each(|it| it.encode(out));
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let read_play = |reader: &mut Reader<'_>| {
            let snapshot = reader.blob("a snapshot's size", usize::MAX)?;
            let snapshot = (!snapshot.is_empty()).then(|| Bytes::copy_from_slice(snapshot));
            let frames = Offer::decode(reader)?;
            let frame = frames.first();
            Ok((Anchor { frame, snapshot }, frames))
        };
        let this = Self {
            host_id: reader.u64()?,
            epoch: read_number(reader)?,
            key: TicketKey::decode(reader)?,
            owner: Some(read_member_id(reader)?).filter(|owner| owner.0 != 0),
            settings: MatchSettings::decode(reader.blob("the settings' size", usize::MAX)?)?,
            estate: Estate::decode(reader)?,
            bans: (0..reader.bounded("the number of bans", MAX_BANS)?)
                .map(|_| Ban::decode(reader))
                .collect::<Result<_, _>>()?,
            roster: read_list(reader, Member::decode)?,
            agreed: Agreed {
                count: read_number(reader)?,
                tick: Tick(read_number(reader)?),
            },
            play: reader.bool()?.then(|| read_play(reader)).transpose()?,
            last_commands: read_list(reader, LastCommands::decode)?,
        };
        let mut seats = this.roster.iter().map(|member| member.seat);
        if !seats.clone().is_sorted_by(|a, b| a < b) || seats.any(|it| it >= this.settings.seats())
        {
            return Err(Malformed::Invalid("seat"));
        }
        this.replay(&[]).map(|_| this)
    }
}
