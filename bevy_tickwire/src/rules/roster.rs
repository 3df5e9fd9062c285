//! Who is in the match, as the rules know it.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use tickwire::{PlayerId, RosterChange};

/// The players, as of this tick. It is part of the saved state, and the game's app has a copy.
#[derive(Resource, Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    seats: BTreeMap<PlayerId, Seat>,
    #[serde(skip)]
    changes: Vec<RosterChange>,
}

/// A player in the [`Roster`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    name: String,
    data: Vec<u8>,
    is_connected: bool,
}

impl Seat {
    /// The player's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Their [own data](tickwire::Session::set_member_data), as it was when they joined.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// `false` while the seat is held for a player who has dropped.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }
}

impl Roster {
    /// The player in a seat.
    pub fn get(&self, player: PlayerId) -> Option<&Seat> {
        self.seats.get(&player)
    }

    /// Every player, in seat order.
    pub fn iter(&self) -> impl Iterator<Item = (PlayerId, &Seat)> {
        self.seats.iter().map(|(player, seat)| (*player, seat))
    }

    /// Who joined, left, dropped or came back on this tick. Outside the rules there are none.
    pub fn changes(&self) -> &[RosterChange] {
        &self.changes
    }

    /// Those who take an empty seat on this tick. The first players do on the first tick.
    pub fn joined(&self) -> impl Iterator<Item = PlayerId> {
        let is_join = |it: &&RosterChange| matches!(it, RosterChange::Joined { .. });
        self.changes.iter().filter(is_join).map(|it| it.player())
    }

    pub(super) fn begin_tick(&mut self, changes: &[RosterChange]) {
        for change in changes {
            let player = change.player();
            let was_connected = self.get(player).is_none_or(Seat::is_connected);
            match change {
                RosterChange::Joined { name, data, .. }
                | RosterChange::Reassigned { name, data, .. } => {
                    let seat = Seat {
                        name: name.clone(),
                        data: data.clone(),
                        is_connected: was_connected,
                    };
                    self.seats.insert(player, seat);
                }
                RosterChange::Left { .. } => _ = self.seats.remove(&player),
                RosterChange::Dropped { .. } => self.set_connected(player, false),
                RosterChange::Returned { .. } => self.set_connected(player, true),
                _ => {}
            }
        }
        self.changes = changes.to_vec();
    }

    pub(super) fn end_tick(&mut self) {
        self.changes.clear();
    }

    fn set_connected(&mut self, player: PlayerId, is_connected: bool) {
        if let Some(seat) = self.seats.get_mut(&player) {
            seat.is_connected = is_connected;
        }
    }
}
