//! A session's life as a member: its states, what can happen to it, and the one function between them.

use crate::lockstep::clock::{Nanos, SECOND};
use crate::reason::Reason;

/// The most that one gap between polls takes from the time for dialling.
const MAX_STEP: Nanos = SECOND;

/// Where a session stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Not yet admitted by the host.
    Connecting,
    /// Admitted, and waiting for the match to start.
    Lobby,
    /// Making the game or downloading it, or waiting for others to.
    Loading,
    /// Running the ticks that passed during the download, before taking a seat.
    CatchingUp,
    /// Playing or watching.
    Running,
    /// In a paused match.
    Paused,
    /// Cut off, and trying to get back in.
    Reconnecting,
    /// Over for this peer. No more steps come.
    Ended(Reason),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Contact {
    /// Never admitted so far.
    Dialling,
    /// Admitted, and sent no frames yet.
    Welcomed,
    /// Sent frames. It must answer the requests in those from `fresh` on.
    Streaming {
        fresh: u64,
    },
    /// Sent all of a match's frames, and kept for the next match.
    Finishing,
    /// It has run them, and has asked for the next match.
    Finished,
    /// Cut off for this reason, with this much time left to get back in.
    Redialling {
        reason: Reason,
        left: Nanos,
    },
    /// Gone for good. Frames in hand still run.
    Closed(Reason),
    Ended(Reason),
}

/// Something that happens to a session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Happening {
    Welcome,
    Sync {
        fresh: u64,
    },
    MatchOver,
    /// No frame in hand can run.
    RanOut,
    /// A connection or a dial ended. It may dial again for `patience`.
    Lost {
        reason: Reason,
        patience: Nanos,
    },
    /// The transport can't dial again.
    CannotDial(Reason),
    TimePassed(Nanos),
    End(Reason),
}

impl Contact {
    /// Where `happening` leads, or `None` if it means nothing here.
    pub(super) fn after(&self, happening: Happening) -> Option<Self> {
        use Contact::*;
        Some(match (self, happening) {
            (Ended(_), _) => return None,
            (_, Happening::End(reason)) => Ended(reason),
            (Closed(reason), Happening::RanOut) => Ended(reason.clone()),
            (Closed(_), _) => return None,

            (Dialling | Welcomed | Finished | Redialling { .. }, Happening::Welcome) => Welcomed,
            (Welcomed, Happening::Sync { fresh }) => Streaming { fresh },
            (Welcomed | Streaming { .. }, Happening::MatchOver) => Finishing,
            (Finishing, Happening::RanOut) => Finished,

            (Dialling, Happening::Lost { reason, .. } | Happening::CannotDial(reason)) => {
                Ended(reason)
            }
            (Redialling { .. }, Happening::Lost { reason, .. }) if reason.is_transient() => {
                return None;
            }
            (Redialling { reason, .. }, Happening::CannotDial(_)) => Closed(reason.clone()),
            (_, Happening::Lost { reason, patience }) if reason.is_transient() && patience > 0 => {
                Redialling {
                    reason,
                    left: patience,
                }
            }
            (_, Happening::Lost { reason, .. } | Happening::CannotDial(reason)) => Closed(reason),
            (Redialling { reason, left }, Happening::TimePassed(gap)) => {
                let (reason, left) = (reason.clone(), left - gap.min(MAX_STEP));
                match left < 0 {
                    true => Closed(reason),
                    false => Redialling { reason, left },
                }
            }
            _ => return None,
        })
    }

    pub(super) fn is_connected(&self) -> bool {
        matches!(
            self,
            Self::Welcomed | Self::Streaming { .. } | Self::Finishing | Self::Finished
        )
    }

    /// The first frame whose requests it must answer, while frames flow.
    pub(super) fn fresh(&self) -> Option<u64> {
        match self {
            Self::Streaming { fresh } => Some(*fresh),
            _ => None,
        }
    }

    /// Whether all the frames that it will get of this match are in hand.
    pub(super) fn has_last_frames(&self) -> bool {
        matches!(self, Self::Finishing | Self::Finished | Self::Closed(_))
    }

    /// Why the host can't be reached any more.
    pub(super) fn closed_by(&self) -> Option<&Reason> {
        match self {
            Self::Closed(reason) | Self::Ended(reason) => Some(reason),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter for each state; a dot where the happening means nothing.
    fn letter(contact: Option<Contact>) -> char {
        match contact {
            None => '.',
            Some(Contact::Dialling) => 'D',
            Some(Contact::Welcomed) => 'W',
            Some(Contact::Streaming { .. }) => 'S',
            Some(Contact::Finishing) => 'f',
            Some(Contact::Finished) => 'F',
            Some(Contact::Redialling { .. }) => 'R',
            Some(Contact::Closed(_)) => 'C',
            Some(Contact::Ended(_)) => 'E',
        }
    }

    #[test]
    fn every_state_against_everything_that_can_happen() {
        let lost = |reason, patience| Happening::Lost { reason, patience };
        let states = [
            Contact::Dialling,
            Contact::Welcomed,
            Contact::Streaming { fresh: 0 },
            Contact::Finishing,
            Contact::Finished,
            Contact::Redialling {
                reason: Reason::TimedOut,
                left: SECOND / 2,
            },
            Contact::Closed(Reason::Finished),
            Contact::Ended(Reason::Finished),
        ];
        for (happening, expected) in [
            //                                            DWSfFRCE
            (Happening::Welcome, /*                   */ "WW..WW.."),
            (Happening::Sync { fresh: 1 }, /*         */ ".S......"),
            (Happening::MatchOver, /*                 */ ".ff....."),
            (Happening::RanOut, /*                    */ "...F..E."),
            (lost(Reason::TimedOut, SECOND), /*       */ "ERRRR..."),
            (lost(Reason::TimedOut, 0), /*            */ "ECCCC..."),
            (lost(Reason::Replaced, SECOND), /*       */ "ECCCCC.."),
            (lost(Reason::Other("".into()), SECOND), /**/ "ECCCCC.."),
            (Happening::CannotDial(Reason::Left), /*  */ "ECCCCC.."),
            (Happening::TimePassed(SECOND / 4), /*    */ ".....R.."),
            (Happening::TimePassed(SECOND), /*        */ ".....C.."),
            (Happening::End(Reason::Left), /*         */ "EEEEEEE."),
        ] {
            let after = states.iter().map(|it| letter(it.after(happening.clone())));
            assert_eq!(String::from_iter(after), expected, "{happening:?}");
        }
    }
}
