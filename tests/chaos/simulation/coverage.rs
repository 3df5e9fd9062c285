//! Counts the seeds that reached each kind of situation.

use std::collections::BTreeSet;

macro_rules! situations {
    ($($name:ident),* $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Situation {
            $($name),*
        }

        pub const SITUATIONS: &[Situation] = &[$(Situation::$name),*];
    };
}

situations! {
    Paced, Strict, Relay, SavedGame, LongDelay, Spectator, LateJoin, Pause,
    Leave, Kick, Drop, SeatGivenUp, SeatReused, Resume, SnapshotRejoin, Restart,
    TooFarBehind, LoadingTimedOut, Draft, DraftUndone, ExactDelay, LostCommand,
    Verdict, Tie, PartsNamed, FieldNamed, Repair, HostRepair, SpectatorVerdict,
    Replay, MidMatchReplay, CalmEnd, AbruptEnd, HostCrash,
    HeldPause, SeatTakenInPause, RepairInPause, ReturnInPause, DropWhileLoading, ShortOutage,
    Blackout, MassCrash, Replaced, KickHeardOnReturn, SettingsChanged, Full, SeatExpired,
    SavedSeat, Absent, Reassigned, SeatGiven, Ban, BanHeld, Unbanned, MemberData, Rematch, BackInLobby,
    LobbyRedial, QueuedInput, QueueDrained, Slowed, Background, SpeedSet,
    Predicted, Corrected, PredictedInPause,
    Takeover, TakeoverInLobby, ThirdHost, HandOver, HostAndHeirCrash, OldHostBack, TicksUndone, Fork,
}

/// What one seed reached.
#[derive(Debug, Default)]
pub struct Coverage(pub BTreeSet<Situation>);

impl Coverage {
    pub fn note(&mut self, situation: Situation, is_reached: bool) {
        if is_reached {
            self.0.insert(situation);
        }
    }
}
