//! What the library and the hub say to each other, over a Unix socket.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(from: &mut &[u8]) -> Option<Self>;
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn get(from: &mut &[u8]) -> Option<Self> {
        Some(Self::from_le_bytes(from.split_off(..8)?.try_into().ok()?))
    }
}

impl Wire for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn get(from: &mut &[u8]) -> Option<Self> {
        let len = u64::get(from)? as usize;
        Some(from.split_off(..len)?.to_vec())
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().to_vec().put(out);
    }

    fn get(from: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Vec::get(from)?).ok()
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn get(from: &mut &[u8]) -> Option<Self> {
        (0..u64::get(from)?)
            .map(|_| Some((K::get(from)?, V::get(from)?)))
            .collect()
    }
}

macro_rules! frames {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* },)*) => {
        #[derive(Debug, Clone)]
        pub enum Frame {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        impl Wire for Frame {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(
                    Self::$name { $($field),* } => {
                        stringify!($name).to_owned().put(out);
                        $($field.put(out);)*
                    }
                )*}
            }

            fn get(from: &mut &[u8]) -> Option<Self> {
                match String::get(from)?.as_str() {
                    $(stringify!($name) => Some(Self::$name { $($field: Wire::get(from)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

pub type Data = BTreeMap<String, String>;

frames! {
    // From a library to the hub.
    Hello { user: u64, persona: String },
    Create { call: u64, kind: u64, limit: u64 },
    Join { call: u64, lobby: u64 },
    Leave { lobby: u64 },
    SetData { lobby: u64, key: String, value: String },
    List { call: u64, equal: Data },
    Invite { lobby: u64, friend: u64 },
    AskPersona { user: u64 },
    SetOwner { lobby: u64, owner: u64 },

    // From the hub to a library.
    Welcome {},
    Logon { is_on: u64 },
    Created { call: u64, result: u64, lobby: u64 },
    Entered { call: u64, lobby: u64, response: u64 },
    /// A lobby as its members see it. An `owner` of 0 means that the receiver is no longer one.
    Lobby { lobby: u64, owner: u64, members: BTreeMap<u64, String>, data: Data },
    MemberChanged { lobby: u64, user: u64, flags: u64 },
    ConnectRequested { text: Vec<u8> },
    Listed { call: u64, lobbies: BTreeMap<u64, Data> },
    JoinRequested { lobby: u64, friend: u64 },
    Persona { user: u64, persona: String },
    /// Nothing sent to this user arrives any more.
    Unreachable { user: u64 },

    /// Carried by the relay. `peer` is the receiver on the way to the hub, and the sender after it.
    Relay { peer: u64, packet: Vec<u8> },
    // Packets. `to` and `from` are connection handles.
    Connect { from: u64, port: u64 },
    Accept { from: u64, to: u64 },
    Message { to: u64, lane: u64, flags: u64, payload: Vec<u8> },
    Ack { to: u64, lane: u64, bytes: u64 },
    Close { from: u64, to: u64, code: u64, text: Vec<u8> },
}

impl Frame {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        Self::get(&mut bytes)
    }

    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let mut framed = Vec::new();
        self.to_bytes().put(&mut framed);
        stream.write_all(&framed)
    }

    /// `None` at the end of the stream.
    pub fn read(stream: &mut impl Read) -> Option<Self> {
        let mut len = [0; 8];
        stream.read_exact(&mut len).ok()?;
        let mut bytes = vec![0; u64::from_le_bytes(len) as usize];
        stream.read_exact(&mut bytes).ok()?;
        Self::from_bytes(&bytes)
    }
}
