//! How a player asks a relay for a new room.

use bytes::Bytes;
use web_time::Instant;

use crate::endpoint::{ControlEvent, Endpoint, EndpointConfig, PasswordDigest, Secret};
use crate::ids::PeerId;
use crate::lockstep::{MatchConfig, MatchSettings};
use crate::reason::Reason;
use crate::room_code::RoomCode;
use crate::text::{MAX_NAME_BYTES, clean_name};
use crate::wire::{Malformed, Reader, Writer, written};

/// The first byte of what a visitor says to a relay's desk.
pub(crate) const OPEN: u8 = 0;

/// What a player asks for in [`Session::open_room`](crate::Session::open_room). A [`MatchConfig`] converts
/// into one.
///
/// The default is a private room with the relay's own rules.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct NewRoom {
    pub(crate) rules: Option<MatchConfig>,
    pub(crate) public_name: Option<String>,
    pub(crate) is_transient: bool,
    relay_password: Secret,
}

impl NewRoom {
    /// The rules of its matches, with a save to start from if they have one. The relay refuses rules that are
    /// outside its limits.
    pub fn with_rules(mut self, rules: MatchConfig) -> Self {
        self.rules = Some(rules);
        self
    }

    /// Lets anyone [find](crate::rooms::RoomSearch) it, and so its code, under this name. The name is cleaned
    /// as a player's is.
    pub fn with_public_name(mut self, name: impl AsRef<str>) -> Self {
        self.public_name = Some(clean_name(name.as_ref()));
        self
    }

    /// Whether a relay that stores worlds keeps this one, with everyone's seat. On by default.
    ///
    /// Switch it off for short matches: a leaver's seat is then freed, and the room closes with its last player.
    pub fn with_lasting(mut self, lasts: bool) -> Self {
        self.is_transient = !lasts;
        self
    }

    /// For a relay whose operator demands a password of those who open rooms. The room's own is
    /// [`SessionConfig::with_password`](crate::SessionConfig::with_password).
    pub fn with_relay_password(mut self, password: impl Into<String>) -> Self {
        self.relay_password = Secret(password.into().into());
        self
    }

    pub(super) fn relay_password(&self) -> String {
        String::from_utf8_lossy(&self.relay_password.0).into()
    }

    /// `settings` are those of its rules, if it has any.
    pub(crate) fn encode(
        &self,
        settings: Option<&MatchSettings>,
        password: Option<PasswordDigest>,
    ) -> Vec<u8> {
        written(|out| {
            out.push(self.is_transient.into());
            out.put_text(self.public_name.as_deref().unwrap_or_default());
            out.put_blob(password.as_ref().map_or(&[], |digest| &digest[..]));
            if let Some((rules, settings)) = self.rules.as_ref().zip(settings) {
                rules.encode(settings, out);
            }
        })
    }

    pub(crate) fn decode(bytes: &Bytes) -> Result<(Self, Option<PasswordDigest>), Malformed> {
        let reader = &mut Reader::new(bytes);
        let is_transient = reader.bool()?;
        let name = reader.text("a room's name's length", MAX_NAME_BYTES)?;
        let password = read_password(reader)?;
        let rules = (!reader.is_empty()).then(|| MatchConfig::decode(reader, bytes));
        let room = Self {
            rules: rules.transpose()?,
            public_name: (!name.is_empty()).then(|| clean_name(name)),
            is_transient,
            ..Self::default()
        };
        Ok((room, password))
    }
}

pub(crate) fn read_password(reader: &mut Reader<'_>) -> Result<Option<PasswordDigest>, Malformed> {
    match reader.blob("a password's digest", usize::MAX)? {
        [] => Ok(None),
        digest => Reader::new(digest).array().map(Some),
    }
}

impl From<MatchConfig> for NewRoom {
    fn from(rules: MatchConfig) -> Self {
        Self::default().with_rules(rules)
    }
}

/// A visit to the relay's desk, which takes the order and answers with a code.
pub(super) struct Booking {
    order: Option<Bytes>,
    /// With which to join the room.
    config: EndpointConfig,
}

impl Booking {
    /// With the hello for the desk.
    pub(super) fn new(order: Vec<u8>, config: EndpointConfig) -> (Self, Vec<u8>) {
        let mut hello = vec![OPEN];
        hello.put_varint(order.len() as u64);
        let order = Some(order.into());
        (Self { order, config }, hello)
    }

    /// Returns the settings for the new room, once there is one.
    pub(super) fn poll(
        &mut self,
        desk: &mut Endpoint,
        instant: Instant,
    ) -> Result<Option<EndpointConfig>, Reason> {
        desk.poll(instant);
        while let Some(control) = desk.next_control() {
            match control {
                ControlEvent::Connected => {
                    let order = self.order.take().unwrap_or_default();
                    let sent = desk.send_control_transfer(PeerId::HOST, 0, order);
                    sent.map_err(|error| Reason::FailedToConnect(error.to_string()))?;
                }
                ControlEvent::Message { bytes, .. } => {
                    let code = RoomCode::decode(&mut Reader::new(bytes))?;
                    return Ok(Some(self.config.clone().in_room(code)));
                }
                ControlEvent::Disconnected { reason, .. } => return Err(reason),
                ControlEvent::Applicant { .. } | ControlEvent::Transfer { .. } => {}
            }
        }
        Ok(None)
    }
}
