//! A member's life on the host: its states, what can happen to it, and the one function between them.

use crate::lockstep::downstream::Origin;
use crate::lockstep::member::Activity;
use crate::reason::Reason;

/// What the host knows of the world in a member's game.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum World {
    None,
    /// It follows from the match's frames, as far as anyone knows.
    Sound,
    /// It may not: it ran a draft that was sealed otherwise, or another world has become the match's.
    Doubtful,
    /// Its checksum was outvoted.
    Diverged,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Standing {
    /// Connected, and sent no frames yet.
    Idle(World),
    /// Connected, and running the last ticks of the match before.
    Finishing,
    /// Connected, and in need of a snapshot from this frame or later. Until then it keeps its world.
    Awaiting {
        from: u64,
        world: World,
    },
    /// Connected, and making or downloading a sound world to replace this one.
    Loading(World),
    /// Connected, and running the frames that its world has missed.
    CatchingUp(World),
    /// Connected, and at the front of the match.
    Live(World),
    /// Cut off. It may lack the frames from `resume_from` on.
    Held {
        reason: Reason,
        resume_from: u64,
        world: World,
    },
    /// Not here, and with no deadline. A newcomer may take over an open seat.
    Reserved {
        is_open: bool,
    },
    Gone(Reason),
}

/// Something that happens to a member.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cue {
    /// A connection takes the place of any other, and says whether its game has a world of this match.
    Connected {
        has_world: bool,
    },
    /// Frames begin to flow.
    Synced {
        origin: Origin,
        from: u64,
    },
    /// A snapshot is on its way.
    Supplied,
    /// No snapshot is coming, so it goes on with the world that it has.
    KeepsWorld,
    /// It says that it has loaded and caught up.
    Arrived,
    Outvoted,
    /// Its world can no longer be trusted to be the match's.
    Doubted,
    /// Its world is the only one left, and so becomes the match's.
    Adopted,
    /// It is to stop, and load a snapshot from this frame or later.
    Repair {
        from: u64,
    },
    /// The connection ended, with this frame the first that it may lack.
    Lost {
        reason: Reason,
        resume_from: u64,
    },
    /// A newer session of the same member has come.
    Superseded {
        resume_from: u64,
    },
    GraceOver,
    /// The host offers its seat to newcomers.
    Opened,
    Removed(Reason),
    /// The match has ended, and another follows.
    MatchOver,
    /// It says that it has run the last match to its end.
    Finished,
}

/// What decides whether a broken connection costs the seat.
#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    pub(crate) in_lobby: bool,
    pub(crate) has_grace: bool,
    /// In a room that lasts, a player whom the world knows has the seat until the leader takes it.
    pub(crate) keeps_seat: bool,
}

impl Standing {
    /// Where `cue` leads, or `None` if it means nothing here.
    pub(super) fn after(&self, cue: Cue, terms: Terms) -> Option<Self> {
        use Standing::*;
        let world = self.world();
        Some(match (self, cue) {
            (Gone(_), _) => return None,
            (_, Cue::Removed(reason)) => Gone(reason),

            (_, Cue::Connected { has_world: false }) => Idle(World::None),
            (Reserved { .. }, Cue::Connected { .. }) => Idle(World::Doubtful),
            // It may have finished a load without our hearing of it.
            (_, Cue::Connected { .. }) if world == World::None => Idle(World::Sound),
            (_, Cue::Connected { .. }) => Idle(world),

            (Idle(_), Cue::Synced { origin, from }) if !terms.in_lobby => match origin {
                Origin::Start => Loading(World::None),
                Origin::Snapshot => Awaiting {
                    from,
                    world: World::None,
                },
                Origin::Reload => Awaiting { from, world },
                Origin::Resume | Origin::Continue => CatchingUp(world),
            },
            (Awaiting { .. }, Cue::Supplied) => Loading(world),
            (Awaiting { .. }, Cue::KeepsWorld) if world != World::None => CatchingUp(world),
            (Awaiting { .. }, Cue::Adopted) if world != World::None => CatchingUp(World::Sound),
            (Loading(_), Cue::Arrived) => Live(World::Sound),
            (CatchingUp(_), Cue::Arrived) => Live(world),
            (Live(World::Diverged | World::Doubtful), Cue::Adopted) => Live(World::Sound),
            (Live(World::Diverged), Cue::Repair { from }) => Awaiting { from, world },

            (_, Cue::Outvoted) if world == World::Sound => self.with_world(World::Diverged),
            (_, Cue::Doubted) if self.can_be_doubted() => self.with_world(World::Doubtful),

            (
                _,
                Cue::Lost {
                    reason,
                    resume_from,
                },
            ) if self.is_connected() => {
                match !terms.in_lobby && terms.has_grace && reason.is_transient() {
                    true => Held {
                        reason,
                        resume_from,
                        world,
                    },
                    false if terms.keeps_seat => Reserved { is_open: false },
                    false => Gone(reason),
                }
            }
            (_, Cue::Superseded { resume_from }) if self.is_connected() => Held {
                reason: Reason::Replaced,
                resume_from,
                world,
            },
            (Held { .. }, Cue::GraceOver) if terms.keeps_seat => Reserved { is_open: false },
            (Held { reason, .. }, Cue::GraceOver) => Gone(reason.clone()),
            (Held { .. } | Reserved { .. }, Cue::Opened) => Reserved { is_open: true },

            (Held { .. }, Cue::MatchOver) => self.with_world(World::None),
            (Reserved { is_open: true }, Cue::MatchOver) => Gone(Reason::SeatGiven),
            (Reserved { .. }, Cue::MatchOver) => Gone(Reason::Absent),
            (_, Cue::MatchOver) => Finishing,
            (Finishing, Cue::Finished) => Idle(World::None),
            _ => return None,
        })
    }

    /// A held member may have finished a load without our hearing of it.
    fn can_be_doubted(&self) -> bool {
        let is_held = matches!(self, Self::Held { .. });
        is_held || self.world() != World::None
    }

    pub(super) fn world(&self) -> World {
        match *self {
            Self::Idle(world)
            | Self::Awaiting { world, .. }
            | Self::Loading(world)
            | Self::CatchingUp(world)
            | Self::Live(world)
            | Self::Held { world, .. } => world,
            Self::Finishing | Self::Reserved { .. } | Self::Gone(_) => World::None,
        }
    }

    fn with_world(&self, new: World) -> Self {
        let mut next = self.clone();
        match &mut next {
            Self::Idle(world)
            | Self::Awaiting { world, .. }
            | Self::Loading(world)
            | Self::CatchingUp(world)
            | Self::Live(world)
            | Self::Held { world, .. } => *world = new,
            Self::Finishing | Self::Reserved { .. } | Self::Gone(_) => {}
        }
        next
    }

    pub(super) fn is_connected(&self) -> bool {
        !matches!(
            self,
            Self::Held { .. } | Self::Reserved { .. } | Self::Gone(_)
        )
    }

    pub(super) fn is_reserved(&self) -> bool {
        matches!(self, Self::Reserved { .. })
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Whether it is sent the match's frames.
    pub(super) fn is_streaming(&self) -> bool {
        self.is_running() || matches!(self, Self::Awaiting { .. })
    }

    /// Whether it runs frames, or has all that it needs to.
    pub(super) fn is_running(&self) -> bool {
        matches!(self, Self::Loading(_) | Self::CatchingUp(_) | Self::Live(_))
    }

    /// Whether a world can be had from it, now or soon.
    pub(super) fn offers_world(&self) -> bool {
        self.is_running() || (self.is_connected() && self.world() != World::None)
    }

    pub(super) fn activity(&self) -> Activity {
        match self {
            Self::Idle(_) | Self::Finishing => Activity::InLobby,
            Self::Awaiting { .. } | Self::Loading(_) | Self::CatchingUp(_) => Activity::Loading,
            Self::Live(_) => Activity::Live,
            Self::Held { .. } | Self::Reserved { .. } | Self::Gone(_) => Activity::Dropped,
        }
    }
}
