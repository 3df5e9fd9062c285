//! Whose update of an entity counts.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::ReplicationError;
use crate::ids::PeerId;

/// A client that is more hand-offs ahead than this is lying. If believed, it could run the count round.
const MAX_EPOCHS_AHEAD: i32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Version {
    /// Raised by each hand-off, and by each refusal of one. It wraps.
    epoch: u32,
    /// The epoch in which the owner got the value.
    tenure: u32,
    owner: PeerId,
    /// Raised by each value that the owner sets, and 0 after a hand-off. It wraps.
    sequence: u32,
    /// The owner, or whoever made the hand-off.
    author: PeerId,
}

fn lead(number: u32, over: u32) -> i32 {
    number.wrapping_sub(over) as i32
}

impl Version {
    fn shares_tenure(self, other: Self) -> bool {
        (self.owner, self.tenure) == (other.owner, other.tenure)
    }

    /// The greater one counts. Within a tenure epochs don't, so that a refused claim costs the owner nothing.
    fn compare(self, other: Self) -> Ordering {
        let epochs = if self.shares_tenure(other) {
            0
        } else {
            lead(self.epoch, other.epoch)
        };
        (epochs.cmp(&0))
            .then(other.owner.cmp(&self.owner))
            .then(lead(self.tenure, other.tenure).cmp(&0))
            .then(lead(self.sequence, other.sequence).cmp(&0))
            .then(other.author.cmp(&self.author))
    }

    fn handed(self, by: PeerId, to: PeerId) -> Self {
        Self {
            epoch: self.epoch.wrapping_add(1),
            tenure: self.epoch.wrapping_add(1),
            owner: to,
            sequence: 0,
            author: by,
        }
    }
}

/// What a host does when a client that doesn't own a value takes it, or gives it away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claims {
    /// It lets it.
    Allow,
    /// It keeps the owner and the value that it has.
    Refuse,
}

/// What came of an update.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merged {
    /// It was no newer, and was dropped.
    Stale,
    /// The value is now the update's.
    Updated,
    /// The value is now the update's, and so is the owner.
    HandedOver {
        /// Who owned it before.
        from: PeerId,
    },
    /// It was a claim, and this copy now outranks it. Send this copy to everyone.
    Refused,
}

/// A value that one peer at a time may set. Each peer keeps a copy in its entity, sends that copy whole, and
/// [`merge`](Self::merge)s those that it receives.
///
/// Peers that have merged the same copies agree, in whatever order those came. A later hand-off beats an
/// earlier one, of two at once the lower new owner wins, and an owner's later value beats its earlier ones.
#[derive(Debug, Clone, Eq)]
pub struct Owned<T> {
    version: Version,
    value: T,
    /// The sequence that this copy gave out last. A hand-off that is undone must not bring a number back into use.
    last_set: u32,
}

impl<T: PartialEq> PartialEq for Owned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version && self.value == other.value
    }
}

impl<T> Owned<T> {
    /// The first copy. Make it on one peer, and send it to the others.
    pub fn new(owner: PeerId, value: T) -> Self {
        let version = Version {
            epoch: 0,
            tenure: 0,
            owner,
            sequence: 0,
            author: owner,
        };
        Self {
            version,
            value,
            last_set: version.sequence,
        }
    }

    /// The newest value that this copy has met.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// Who may set it.
    pub fn owner(&self) -> PeerId {
        self.version.owner
    }

    /// Changes the value, if the local peer `me` owns it.
    pub fn set(&mut self, me: PeerId, value: T) -> Result<(), ReplicationError> {
        let owner = self.owner();
        if me != owner {
            return Err(ReplicationError::NotOwner { owner });
        }
        let is_reused = (0..1 << 30).contains(&lead(self.last_set, self.version.sequence));
        self.last_set = if is_reused {
            self.last_set
        } else {
            self.version.sequence
        }
        .wrapping_add(1);
        self.version.sequence = self.last_set;
        self.version.author = me;
        self.value = value;
        Ok(())
    }

    /// Makes `owner` the owner, at once on this copy. To take the value, name the local peer `me` twice.
    ///
    /// The host may yet [refuse](Claims) it, and so may a hand-off made elsewhere at the same time.
    pub fn hand_to(&mut self, me: PeerId, owner: PeerId) {
        if owner != self.owner() {
            self.version = self.version.handed(me, owner);
        }
    }

    /// Takes a copy that came from the peer `from`, if it is newer. The host is always believed, so
    /// `claims` has no effect on a client.
    pub fn merge(
        &mut self,
        from: PeerId,
        update: Self,
        claims: Claims,
    ) -> Result<Merged, ReplicationError> {
        let (old, new) = (self.version, update.version);
        // Only the host refuses, so only its word raises an epoch within a tenure.
        if new.shares_tenure(old) && from == PeerId::HOST && lead(new.epoch, old.epoch) > 0 {
            self.version.epoch = new.epoch;
        }
        if new.compare(old).is_le() {
            return Ok(Merged::Stale);
        }
        if from != PeerId::HOST {
            let is_its_own = new.author == from && (new.owner == from || new.sequence == 0);
            if !is_its_own || lead(new.epoch, old.epoch) > MAX_EPOCHS_AHEAD {
                return Err(ReplicationError::Forged(from));
            }
            if from != old.owner && claims == Claims::Refuse {
                self.version = match new.shares_tenure(old) {
                    // It made the same hand-off as another did, with its own value.
                    true => old.handed(PeerId::HOST, old.owner),
                    false => Version {
                        epoch: new.epoch.wrapping_add(1),
                        ..old
                    },
                };
                return Ok(Merged::Refused);
            }
        }
        let epoch = if new.shares_tenure(old) {
            self.version.epoch
        } else {
            new.epoch
        };
        self.version = Version { epoch, ..new };
        self.value = update.value;
        Ok(match new.owner == old.owner {
            true => Merged::Updated,
            false => Merged::HandedOver { from: old.owner },
        })
    }
}

/// As the tuple `(epoch, tenure, owner, sequence, author, value)`, which costs no names on the wire.
impl<T: Serialize> Serialize for Owned<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let it = self.version;
        (
            it.epoch,
            it.tenure,
            it.owner,
            it.sequence,
            it.author,
            &self.value,
        )
            .serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Owned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (epoch, tenure, owner, sequence, author, value) =
            Deserialize::deserialize(deserializer)?;
        let version = Version {
            epoch,
            tenure,
            owner,
            sequence,
            author,
        };
        Ok(Self {
            version,
            value,
            last_set: version.sequence,
        })
    }
}
