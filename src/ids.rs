//! The numbers that name ticks, players, members and peers.

use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($int:ty)) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) $int);

        impl $name {
            /// Wraps a number.
            pub const fn new(number: $int) -> Self {
                Self(number)
            }

            /// The plain number.
            pub const fn get(self) -> $int {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// One step of the game, counted from 0.
    ///
    /// The state "at tick 60" is the state after 60 ticks have run, just before tick 60 does.
    Tick(u64)
}

number! {
    /// A player's seat in a match, from 0 up to the match's most players.
    ///
    /// It is the same on every peer and survives a reconnect, so game state may hold it. A seat that
    /// was left for good can go to a later player.
    PlayerId(u16)
}

number! {
    /// A player or a spectator, from admission until they are gone for good. A host never reuses one.
    ///
    /// It is the same on every peer, and outlasts a reconnect, a rematch and a saved match, so game
    /// state may hold it.
    MemberId(u64)
}

number! {
    /// One admitted connection. The host is 0; clients count from 1 and numbers are never reused.
    ///
    /// A player who reconnects gets a new one, so game state must not hold it.
    PeerId(u64)
}

impl PlayerId {
    /// The number as an index into a per-player array.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl PeerId {
    /// The host.
    pub const HOST: Self = Self(0);
}

/// A map for look-ups on every message, which keeps the order of insertion. Its hash is one
/// multiplication, which is safe only because this side hands out the ids: a peer can't choose them.
pub(crate) type IdMap<K, V> = IndexMap<K, V, BuildHasherDefault<IdHasher>>;

#[derive(Debug, Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, number: u64) {
        let product = u128::from(self.0 ^ number) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
