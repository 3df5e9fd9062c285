//! The first message in each direction.

use super::config::{
    EndpointConfig, MAX_PASSWORD_BYTES, MAX_SESSION_HELLO_BYTES, MAX_TOKEN_BYTES, Secret,
};
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::text::{MAX_NAME_BYTES, clean_name};
use crate::wire::{Malformed, Reader, Writer};

const MAGIC: [u8; 4] = *b"TKWR";
const VERSION: u16 = 1;
/// No optional feature exists yet. Unknown bits are ignored.
const CAPABILITIES: u64 = 0;

const GAME: u64 = 1;
const NAME: u64 = 2;
const PASSWORD: u64 = 3;
const TOKEN: u64 = 4;
const SESSION: u64 = 5;
const PEER: u64 = 6;

/// These 16 bytes keep their layout in every release.
fn write_prefix(out: &mut Vec<u8>) {
    out.extend(MAGIC);
    out.extend(VERSION.to_le_bytes());
    out.extend(VERSION.to_le_bytes());
    out.put_u64(CAPABILITIES);
}

fn read_prefix(reader: &mut Reader<'_>) -> Result<(), Reason> {
    if reader.array() != Ok(MAGIC) {
        return Err(Reason::Incompatible(
            "one side is not a tickwire endpoint".into(),
        ));
    }
    let oldest = u16::from_le_bytes(reader.array()?);
    let newest = u16::from_le_bytes(reader.array()?);
    reader.u64()?;
    if !(oldest..=newest).contains(&VERSION) {
        return Err(Reason::Incompatible(format!(
            "one side has protocol version {VERSION} and the other {oldest} to {newest}"
        )));
    }
    Ok(())
}

fn read_name(body: &mut Reader<'_>) -> Result<String, Malformed> {
    body.text("a name's length", MAX_NAME_BYTES).map(clean_name)
}

/// What a client says first.
#[derive(Debug)]
pub(super) struct ClientHello {
    pub(super) game: GameId,
    pub(super) name: String,
    pub(super) password: Secret,
    pub(super) token: Secret,
    pub(super) session: Option<Secret>,
}

impl ClientHello {
    pub(super) fn encode(config: &EndpointConfig) -> Vec<u8> {
        let mut out = Vec::new();
        write_prefix(&mut out);
        out.put_section(GAME, true, |body| config.game.encode(body));
        out.put_section(NAME, false, |body| body.put_text(&config.name));
        for (tag, secret) in [(PASSWORD, &config.password), (TOKEN, &config.token)] {
            if !secret.0.is_empty() {
                out.put_section(tag, false, |body| body.put_blob(&secret.0));
            }
        }
        if let Some(hello) = &config.session {
            out.put_section(SESSION, true, |body| body.put_blob(&hello.0));
        }
        out
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Reason> {
        let mut reader = Reader::new(bytes);
        read_prefix(&mut reader)?;
        let (mut game, mut name, mut session) = (None, None, None);
        let (mut password, mut token) = Default::default();
        while let Some(mut section) = reader.section()? {
            let body = &mut section.body;
            let mut secret = |what, limit| body.blob(what, limit).map(|bytes| Secret(bytes.into()));
            match section.tag {
                PASSWORD => password = secret("a password's length", MAX_PASSWORD_BYTES)?,
                TOKEN => token = secret("a token's length", MAX_TOKEN_BYTES)?,
                SESSION => session = Some(secret("a hello's length", MAX_SESSION_HELLO_BYTES)?),
                GAME if game.is_none() => game = Some(GameId::decode(body)?),
                NAME if name.is_none() => name = Some(read_name(body)?),
                GAME | NAME => return Err(Malformed::Invalid("repeat of a section").into()),
                _ => section
                    .skip()
                    .map_err(|error| Reason::Incompatible(error.to_string()))?,
            }
        }
        Ok(Self {
            game: game.ok_or(Malformed::Invalid("hello: it names no game"))?,
            name: name.unwrap_or_else(|| clean_name("")),
            password,
            token,
            session,
        })
    }
}

/// How a host admits a client.
#[derive(Debug)]
pub(super) struct HostWelcome {
    pub(super) peer: PeerId,
    pub(super) host_name: String,
}

impl HostWelcome {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        write_prefix(out);
        out.put_section(PEER, true, |body| body.put_varint(self.peer.get()));
        out.put_section(NAME, false, |body| body.put_text(&self.host_name));
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Reason> {
        read_prefix(reader)?;
        let (mut peer, mut host_name) = (PeerId::HOST, clean_name(""));
        while let Some(mut section) = reader.section()? {
            match section.tag {
                PEER => peer = PeerId::new(section.body.varint()?),
                NAME => host_name = read_name(&mut section.body)?,
                _ => section.skip()?,
            }
        }
        if peer == PeerId::HOST {
            return Err(Malformed::Invalid("welcome: it gives no client number").into());
        }
        Ok(Self { peer, host_name })
    }
}
