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

    /// A spectator has none. The data comes from another computer, so anything but a colour is no choice.
    pub fn of(member: &Member) -> Option<Self> {
        let picked = match member.data() {
            &[index] => Self::value_variants().get(usize::from(index)).copied(),
            _ => None,
        };
        let player = member.player()?;
        Some(picked.unwrap_or(Self::of_seat(player)))
    }

    /// The next one that nobody has, or just the next if all are taken.
    pub fn next_free(self, members: &[Member]) -> Self {
        let mut others = (1..Self::value_variants().len()).map(|it| Self::nth(self as usize + it));
        let free = others.find(|&colour| members.iter().all(|it| Self::of(it) != Some(colour)));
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
