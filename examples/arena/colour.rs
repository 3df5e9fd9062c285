//! The colour that a player picks in the lobby. It travels as the member's data, and is no part of the world.

use std::fmt;

use clap::ValueEnum;
use tickwire::{Member, PlayerId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Colour {
    Sky,
    Pink,
    Gold,
    Green,
    Violet,
    Orange,
    Teal,
    White,
    Blue,
    Lime,
}

impl Colour {
    fn nth(index: usize) -> Self {
        let all = Self::value_variants();
        all[index % all.len()]
    }

    /// That of a player who has picked none.
    pub fn of_seat(player: PlayerId) -> Self {
        Self::nth(player.index())
    }

    /// The data comes from another computer, so anything but a colour is no choice.
    fn picked_by(member: &Member) -> Option<Self> {
        match member.data() {
            &[index] => Self::value_variants().get(usize::from(index)).copied(),
            _ => None,
        }
    }

    /// A spectator has none. A player whose seat's colour another has picked gets that one's instead.
    pub fn of(member: &Member, members: &[Member]) -> Option<Self> {
        let swap = |&colour: &Self| {
            let pickers = members
                .iter()
                .filter(|it| Self::picked_by(it) == Some(colour));
            pickers.filter_map(Member::player).map(Self::of_seat).next()
        };
        let swaps = std::iter::successors(Some(Self::of_seat(member.player()?)), swap);
        Self::picked_by(member).or_else(|| swaps.take(Self::value_variants().len()).last())
    }

    /// The next one that nobody has, or just the next if all are taken.
    pub fn next_free(self, members: &[Member]) -> Self {
        let mut others = (1..Self::value_variants().len()).map(|it| Self::nth(self as usize + it));
        let free = others.find(|&colour| {
            members
                .iter()
                .all(|it| Self::of(it, members) != Some(colour))
        });
        free.unwrap_or(Self::nth(self as usize + 1))
    }

    pub fn to_data(self) -> [u8; 1] {
        [self as u8]
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
