//! All that a host needs, besides the game's world, to carry a match on later or elsewhere.

use bytes::Bytes;

use super::limits::{MAX_BANS, MAX_MEMBERS};
use super::occupant::{Account, put_account, read_account, read_list, read_member_id, read_name};
use super::settings::MatchSettings;
use super::snapshot::{Packer, Unpacker};
use super::state::{MatchState, check_players};
use super::untold::Untold;
use crate::ids::{MemberId, PlayerId};
use crate::wire::{Malformed, Reader, Writer};

/// Where a connection comes from, as far as a ban can tell. Only equality counts.
pub(crate) type NetworkKey = [u8; 16];

/// Someone whom the host keeps out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ban {
    member: MemberId,
    name: String,
    text: String,
    account: Option<Account>,
    steam_id: Option<u64>,
    network: Option<NetworkKey>,
}

/// What a connection proves about who is behind it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Proof {
    pub(crate) account: Option<Account>,
    pub(crate) steam_id: Option<u64>,
    pub(crate) network: Option<NetworkKey>,
    /// Its whole address, as IPv6.
    pub(crate) address: Option<[u8; 16]>,
}

/// Where the host's transport sees a member.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    /// An IPv6 address, or an IPv4 one mapped into that.
    Ip([u8; 16]),
    Steam(u64),
}

impl Proof {
    pub(crate) fn whereabouts(&self) -> Option<Whereabouts> {
        (self.steam_id.map(Whereabouts::Steam)).or(self.address.map(Whereabouts::Ip))
    }
}

impl Ban {
    /// An address stands in only for someone with no account, since others may share it.
    pub(crate) fn new(member: MemberId, name: &str, text: &str, proof: Proof) -> Self {
        Self {
            member,
            name: name.into(),
            text: text.into(),
            network: proof.network.filter(|_| proof.account.is_none()),
            account: proof.account,
            steam_id: proof.steam_id,
        }
    }

    /// The id that the member had, for [`unban`](crate::Session::unban).
    pub fn member(&self) -> MemberId {
        self.member
    }

    /// The name that the member had.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the host said.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// As a room's leader is shown it.
    pub(crate) fn without_address(&self) -> Self {
        Self {
            network: None,
            ..self.clone()
        }
    }

    /// Whether `proof` is of this very person, and not just from the same address.
    pub(crate) fn names(&self, proof: &Proof) -> bool {
        (self.account.is_some() && self.account == proof.account)
            || (self.steam_id.is_some() && self.steam_id == proof.steam_id)
    }

    pub(crate) fn covers(&self, proof: &Proof) -> bool {
        self.names(proof) || (self.network.is_some() && self.network == proof.network)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.member.0);
        out.put_text(&self.name);
        out.put_text(&self.text);
        put_account(out, self.account.as_ref());
        out.put_varint(self.steam_id.unwrap_or(0));
        out.push(self.network.is_some().into());
        out.extend(self.network.iter().flatten());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let limit = crate::reason::MAX_REASON_BYTES;
        Ok(Self {
            member: read_member_id(reader)?,
            name: read_name(reader)?,
            text: reader.text("a ban's text's length", limit)?.into(),
            account: read_account(reader)?,
            steam_id: Some(reader.varint()?).filter(|&id| id != 0),
            network: reader.bool()?.then(|| reader.array()).transpose()?,
        })
    }
}

/// A match between two ticks: its rules, who has which seat and how they prove it, and who is banned.
#[derive(Debug, Clone)]
pub(crate) struct Charter {
    pub(crate) settings: MatchSettings,
    pub(crate) state: MatchState,
    pub(crate) untold: Vec<Untold>,
    /// The seat of whoever made it.
    pub(crate) author: Option<PlayerId>,
    pub(crate) bans: Vec<Ban>,
}

impl Charter {
    /// The state as it will be once the world has heard all that has become of the seats.
    pub(crate) fn owners(&self) -> MatchState {
        let mut state = self.state.clone();
        self.untold.iter().for_each(|it| it.apply(&mut state));
        state
    }

    /// Writes it with the game's `world`, which is compressed in one go.
    pub(crate) fn encode(&self, world: Bytes, out: &mut Vec<u8>) {
        let mut settings = Vec::new();
        self.settings.encode(&mut settings);
        out.put_blob(&settings);
        out.put_varint(self.untold.len() as u64);
        self.untold.iter().for_each(|it| it.encode(out));
        out.put_varint(self.author.map_or(0, |player| u64::from(player.0) + 1));
        out.put_varint(self.bans.len() as u64);
        self.bans.iter().for_each(|ban| ban.encode(out));
        out.extend_from_slice(&Packer::new(&self.state, world).finish());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<(Self, Bytes), Malformed> {
        let (charter, mut unpacker) = Self::decode_head(reader)?;
        while !unpacker.is_done() {
            unpacker.work()?;
        }
        Ok((charter, unpacker.game.into()))
    }

    /// Leaves the world out.
    pub(crate) fn decode_bare(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Self::decode_head(reader).map(|(charter, _)| charter)
    }

    fn decode_head(reader: &mut Reader<'_>) -> Result<(Self, Unpacker), Malformed> {
        let settings = MatchSettings::decode(reader.blob("the settings' size", usize::MAX)?)?;
        let untold = read_list(reader, Untold::decode)?;
        check_players(untold.iter().map(|it| it.player), settings.max_players)?;
        let author = reader.bounded("a seat", settings.max_players.min(MAX_MEMBERS))?;
        let bans = reader.bounded("the number of bans", MAX_BANS)?;
        let bans = (0..bans).map(|_| Ban::decode(reader));
        let bans = bans.collect::<Result<_, _>>()?;
        let unpacker = Unpacker::new(Bytes::copy_from_slice(reader.rest()), &settings)?;
        unpacker.state.check_members()?;
        let charter = Self {
            settings,
            state: unpacker.state.clone(),
            untold,
            author: author.checked_sub(1).map(|seat| PlayerId(seat as u16)),
            bans,
        };
        charter.owners().check_members()?;
        Ok((charter, unpacker))
    }
}
