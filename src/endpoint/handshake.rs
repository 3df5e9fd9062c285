//! The messages by which a client is admitted.

use super::config::{EndpointConfig, MAX_SESSION_HELLO_BYTES, MAX_TOKEN_BYTES, Secret};
use super::destination::Destination;
use super::lanes::NOTICE_LANE;
use super::password::{HandshakeKeys, HelloDigest, HostProof, PasswordExchange, PasswordShare};
use crate::content::Content;
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::text::{MAX_NAME_BYTES, clean_name};
use crate::wire::{Malformed, Reader, Writer};

const MAGIC: [u8; 4] = *b"TKWR";
const VERSION: u16 = 2;
/// No optional feature exists yet. Unknown bits are ignored.
const CAPABILITIES: u64 = 0;

/// Bounds the work of reading and hashing either message of a client.
const MAX_HELLO_BYTES: usize = 64 * 1024;

const GAME: u64 = 1;
const NAME: u64 = 2;
const SHARE: u64 = 3;
const TOKEN: u64 = 4;
const SESSION: u64 = 5;
const PEER: u64 = 6;
const PROOF: u64 = 7;
const CONTENT: u64 = 8;
const DESTINATION: u64 = 9;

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

fn check_len(message: &[u8]) -> Result<(), Malformed> {
    if message.len() > MAX_HELLO_BYTES {
        return Err(Malformed::OverLimit {
            what: "a hello's length",
            value: message.len() as u64,
            limit: MAX_HELLO_BYTES as u64,
        });
    }
    Ok(())
}

/// The sections of a client's two messages. Which message holds which depends on the password.
#[derive(Default)]
struct HelloSections {
    game: Option<GameId>,
    content: Option<Content>,
    share: Option<PasswordShare>,
    name: Option<String>,
    token: Secret,
    session: Option<Secret>,
}

impl HelloSections {
    fn decode(mut reader: Reader<'_>) -> Result<Self, Reason> {
        let mut read = Self::default();
        while let Some(mut section) = reader.section()? {
            let body = &mut section.body;
            let mut secret = |what, limit| body.blob(what, limit).map(|bytes| Secret(bytes.into()));
            match section.tag {
                TOKEN => read.token = secret("a token's length", MAX_TOKEN_BYTES)?,
                SESSION => {
                    read.session = Some(secret("a hello's length", MAX_SESSION_HELLO_BYTES)?)
                }
                CONTENT => read.content = Some(Content::decode(body)?),
                DESTINATION => {}
                SHARE => read.share = Some(body.array()?),
                GAME if read.game.is_none() => read.game = Some(GameId::decode(body)?),
                NAME if read.name.is_none() => read.name = Some(read_name(body)?),
                GAME | NAME => return Err(Malformed::Invalid("repeat of a section").into()),
                _ => section
                    .skip()
                    .map_err(|error| Reason::Incompatible(error.to_string()))?,
            }
        }
        Ok(read)
    }

    fn into_hello(self, game: GameId, proof: Option<HostProof>) -> ClientHello {
        ClientHello {
            game,
            name: self.name.unwrap_or_else(|| clean_name("")),
            token: self.token,
            session: self.session,
            proof,
        }
    }
}

/// Whom a new connection's message is for, unless it is only a probe. One that is no hello is the host's to refuse.
pub(crate) fn destination_of(lane: u8, message: &[u8]) -> Option<Destination> {
    let named = || {
        let mut reader = Reader::new(message);
        read_prefix(&mut reader).ok()?;
        let mut first = reader.section().ok()?.filter(|it| it.tag == DESTINATION)?;
        Destination::decode(&mut first.body).ok()
    };
    (lane != NOTICE_LANE).then(|| named().unwrap_or_default())
}

/// What a client says first.
#[derive(Debug)]
pub(super) enum Opening {
    /// It has no password, and so says everything.
    Whole(ClientHello),
    Guarded(GuardedHello),
}

impl Opening {
    /// With a share, the credentials are left for the second message.
    pub(super) fn encode(config: &EndpointConfig, share: Option<&PasswordShare>) -> Vec<u8> {
        let mut out = Vec::new();
        write_prefix(&mut out);
        if config.destination != Destination::Host {
            out.put_section(DESTINATION, true, |body| config.destination.encode(body));
        }
        out.put_section(GAME, true, |body| config.game.encode(body));
        if config.game.content().has_pieces() {
            out.put_section(CONTENT, false, |body| config.game.content().encode(body));
        }
        match share {
            Some(share) => out.put_section(SHARE, true, |body| body.extend(share)),
            None => out.extend(ClientHello::credentials(config, true)),
        }
        out
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Reason> {
        let mut reader = Reader::new(bytes);
        read_prefix(&mut reader)?;
        check_len(bytes)?;
        let mut sections = HelloSections::decode(reader)?;
        let mut game =
            (sections.game.take()).ok_or(Malformed::Invalid("hello: it names no game"))?;
        if let Some(content) = sections.content.take() {
            game = game.with_pieces(content)?;
        }
        Ok(match sections.share {
            None => Self::Whole(sections.into_hello(game, None)),
            Some(share) => Self::Guarded(GuardedHello {
                game,
                share,
                digest: HelloDigest::of(bytes),
            }),
        })
    }

    pub(super) fn game(&self) -> &GameId {
        match self {
            Self::Whole(hello) => &hello.game,
            Self::Guarded(hello) => &hello.game,
        }
    }
}

/// The first message of a client that has a password.
#[derive(Debug)]
pub(super) struct GuardedHello {
    game: GameId,
    share: PasswordShare,
    digest: HelloDigest,
}

impl GuardedHello {
    /// The host's answer. With a password, this is the costly step: four multiplications on the curve.
    pub(super) fn challenge(
        self,
        config: &EndpointConfig,
    ) -> Result<(Challenge, HalfHello), Reason> {
        let game = self.game;
        if !config.has_password() {
            let reads_token = config.needs_approval;
            return Ok((
                Challenge::NoPassword { reads_token },
                HalfHello { game, keys: None },
            ));
        }
        let (exchange, share) = PasswordExchange::as_host(&config.password)?;
        let keys = Some(exchange.finish(&self.share, self.digest)?);
        Ok((Challenge::Password(share), HalfHello { game, keys }))
    }
}

/// How a host asks a client that has a password for its credentials.
#[derive(Debug, Clone, Copy)]
pub(super) enum Challenge {
    Password(PasswordShare),
    NoPassword { reads_token: bool },
}

impl Challenge {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::NoPassword { reads_token } => out.extend([0, u8::from(*reads_token)]),
            Self::Password(share) => {
                out.push(1);
                out.extend(share);
            }
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(match reader.bool()? {
            true => Self::Password(reader.array()?),
            false => Self::NoPassword {
                reads_token: reader.bool()?,
            },
        })
    }
}

/// What a host knows of a client that it has challenged.
#[derive(Debug)]
pub(super) struct HalfHello {
    game: GameId,
    keys: Option<HandshakeKeys>,
}

impl HalfHello {
    /// Reads the client's second message. `None` means that its password is wrong.
    pub(super) fn complete(self, message: &[u8]) -> Result<Option<ClientHello>, Reason> {
        check_len(message)?;
        let (credentials, proof) = match self.keys.map(|keys| keys.open(message)) {
            None => (message.to_vec(), None),
            Some(Some((credentials, proof))) => (credentials, Some(proof)),
            Some(None) => return Ok(None),
        };
        let sections = HelloSections::decode(Reader::new(&credentials))?;
        Ok(Some(sections.into_hello(self.game, proof)))
    }
}

/// All that a client has said.
#[derive(Debug)]
pub(super) struct ClientHello {
    pub(super) game: GameId,
    pub(super) name: String,
    pub(super) token: Secret,
    pub(super) session: Option<Secret>,
    proof: Option<HostProof>,
}

impl ClientHello {
    /// The sections that say who the client is.
    pub(super) fn credentials(config: &EndpointConfig, with_token: bool) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_section(NAME, false, |body| body.put_text(&config.name));
        if with_token && !config.token.0.is_empty() {
            out.put_section(TOKEN, false, |body| body.put_blob(&config.token.0));
        }
        if let Some(hello) = &config.session {
            out.put_section(SESSION, true, |body| body.put_blob(&hello.0));
        }
        out
    }

    pub(super) fn welcome(&self, peer: PeerId, host_name: &str) -> HostWelcome {
        HostWelcome {
            peer,
            host_name: host_name.into(),
            proof: self.proof,
        }
    }
}

/// How a host admits a client.
#[derive(Debug)]
pub(super) struct HostWelcome {
    pub(super) peer: PeerId,
    pub(super) host_name: String,
    proof: Option<HostProof>,
}

impl HostWelcome {
    pub(super) fn proof(&self) -> Option<&HostProof> {
        self.proof.as_ref()
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        write_prefix(out);
        out.put_section(PEER, true, |body| body.put_varint(self.peer.get()));
        out.put_section(NAME, false, |body| body.put_text(&self.host_name));
        if let Some(proof) = &self.proof {
            out.put_section(PROOF, true, |body| body.extend(proof));
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Reason> {
        read_prefix(reader)?;
        let mut welcome = Self {
            peer: PeerId::HOST,
            host_name: clean_name(""),
            proof: None,
        };
        while let Some(mut section) = reader.section()? {
            match section.tag {
                PEER => welcome.peer = PeerId::new(section.body.varint()?),
                NAME => welcome.host_name = read_name(&mut section.body)?,
                PROOF => welcome.proof = Some(section.body.array()?),
                _ => section.skip()?,
            }
        }
        if welcome.peer == PeerId::HOST {
            return Err(Malformed::Invalid("welcome: it gives no client number").into());
        }
        Ok(welcome)
    }
}
