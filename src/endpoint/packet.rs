//! Messages that describe themselves.

use super::error::DecodeError;
use crate::ids::PeerId;
use crate::wire::{Malformed, Reader, Writer};

/// One value in a [`Packet`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A whole number.
    Int(i64),
    /// A number with a fraction.
    Float(f64),
    /// Yes or no.
    Bool(bool),
    /// Text. From a peer it may hold anything: show it through [`Escaped`](crate::Escaped).
    Text(String),
    /// Raw bytes.
    Bytes(Vec<u8>),
    /// Two coordinates.
    Vec2([f32; 2]),
    /// Three coordinates.
    Vec3([f32; 3]),
    /// A peer's id.
    Peer(PeerId),
}

macro_rules! value_from {
    ($($variant:ident: $($from:ty),+;)+) => {$($(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

value_from! {
    Int: i8, i16, i32, i64, u8, u16, u32;
    Float: f32, f64;
    Bool: bool;
    Text: String, &str;
    Bytes: Vec<u8>, &[u8];
    Vec2: [f32; 2];
    Vec3: [f32; 3];
    Peer: PeerId;
}

impl Value {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Bool(_) => "a bool",
            Self::Text(_) => "text",
            Self::Bytes(_) => "bytes",
            Self::Vec2(_) => "a 2-vector",
            Self::Vec3(_) => "a 3-vector",
            Self::Peer(_) => "a peer id",
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.push(match self {
            Self::Bool(value) => u8::from(*value),
            Self::Int(_) => 2,
            Self::Float(_) => 3,
            Self::Text(_) => 4,
            Self::Bytes(_) => 5,
            Self::Vec2(_) => 6,
            Self::Vec3(_) => 7,
            Self::Peer(_) => 8,
        });
        match self {
            Self::Bool(_) => {}
            Self::Int(value) => out.put_signed(*value),
            Self::Float(value) => out.put_u64(value.to_bits()),
            Self::Text(text) => out.put_text(text),
            Self::Bytes(bytes) => out.put_blob(bytes),
            Self::Vec2(axes) => out.extend(axes.iter().flat_map(|axis| axis.to_le_bytes())),
            Self::Vec3(axes) => out.extend(axes.iter().flat_map(|axis| axis.to_le_bytes())),
            Self::Peer(peer) => out.put_varint(peer.get()),
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let axis = |reader: &mut Reader<'_>| reader.array().map(f32::from_le_bytes);
        Ok(match reader.u8()? {
            0 => Self::Bool(false),
            1 => Self::Bool(true),
            2 => Self::Int(reader.signed()?),
            3 => Self::Float(f64::from_bits(reader.u64()?)),
            4 => reader.text("a text's length", usize::MAX)?.into(),
            5 => reader.blob("a value's length", usize::MAX)?.into(),
            6 => Self::Vec2([axis(reader)?, axis(reader)?]),
            7 => Self::Vec3([axis(reader)?, axis(reader)?, axis(reader)?]),
            8 => Self::Peer(PeerId::new(reader.varint()?)),
            _ => return Err(Malformed::Invalid("value type")),
        })
    }
}

/// A kind and a list of values, for a game that doesn't want to declare message types.
///
/// ```
/// use tickwire::endpoint::Packet;
///
/// const SPAWN: u32 = 7;
/// let packet = Packet::new(SPAWN).with("goblin").with([12.0, 3.5]).with(40);
///
/// let (name, position, health) = (packet.text(0)?, packet.vec2(1)?, packet.int(2)?);
/// assert_eq!((name, position, health), ("goblin", [12.0, 3.5], 40));
/// assert!(packet.bool(0).is_err());
/// # Ok::<(), tickwire::endpoint::DecodeError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Packet {
    kind: u32,
    values: Vec<Value>,
}

macro_rules! getters {
    ($($name:ident -> $type:ty, $what:literal, $variant:ident($value:ident) => $result:expr;)+) => {$(
        #[doc = concat!("The value at `index`, which must be ", $what, ".")]
        pub fn $name(&self, index: usize) -> Result<$type, DecodeError> {
            match self.values.get(index) {
                Some(Value::$variant($value)) => Ok($result),
                other => Err(DecodeError::WrongValue {
                    index,
                    expected: $what,
                    found: other.map_or("missing", Value::type_name),
                }),
            }
        }
    )+};
}

impl Packet {
    /// The most values in a packet. One with more is refused when sent and when read.
    pub const MAX_VALUES: usize = 65_536;

    /// An empty packet. The game decides what each kind means.
    pub fn new(kind: u32) -> Self {
        Self {
            kind,
            values: Vec::new(),
        }
    }

    /// The packet with one more value.
    #[must_use]
    pub fn with(mut self, value: impl Into<Value>) -> Self {
        self.push(value);
        self
    }

    /// Adds a value at the end.
    pub fn push(&mut self, value: impl Into<Value>) {
        self.values.push(value.into());
    }

    /// The number that says what the packet is about.
    pub fn kind(&self) -> u32 {
        self.kind
    }

    /// Every value, in order.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    getters! {
        int -> i64, "an integer", Int(value) => *value;
        float -> f64, "a float", Float(value) => *value;
        bool -> bool, "a bool", Bool(value) => *value;
        text -> &str, "text", Text(value) => value;
        bytes -> &[u8], "bytes", Bytes(value) => value;
        vec2 -> [f32; 2], "a 2-vector", Vec2(value) => *value;
        vec3 -> [f32; 3], "a 3-vector", Vec3(value) => *value;
        peer -> PeerId, "a peer id", Peer(value) => *value;
    }

    fn check_count(values: usize) -> Result<(), Malformed> {
        if values > Self::MAX_VALUES {
            return Err(Malformed::OverLimit {
                what: "the number of values in a packet",
                value: values as u64,
                limit: Self::MAX_VALUES as u64,
            });
        }
        Ok(())
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) -> Result<(), Malformed> {
        Self::check_count(self.values.len())?;
        out.put_varint(self.kind.into());
        self.values.iter().for_each(|value| value.encode(out));
        Ok(())
    }

    pub(super) fn decode_kind(reader: &mut Reader<'_>) -> Result<u32, Malformed> {
        Ok(reader.bounded("a packet's kind", u32::MAX as usize)? as u32)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        let mut packet = Self::new(Self::decode_kind(&mut reader)?);
        while !reader.is_empty() {
            Self::check_count(packet.values.len() + 1)?;
            packet.values.push(Value::decode(&mut reader)?);
        }
        Ok(packet)
    }
}
