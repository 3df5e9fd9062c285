//! What follows a match.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sequel {
    /// Every connection ends.
    Disband,
    /// The members wait in the lobby, for a new game with the same settings.
    Lobby,
    /// That game starts at once.
    Rematch,
    /// No world is left, so whoever is here gets the lobby that a newcomer would.
    Anew,
}
