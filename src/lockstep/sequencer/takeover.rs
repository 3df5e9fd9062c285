//! Who has which seat when a successor takes over, from a roster, an estate and frames that may disagree.

use super::life::{Standing, World};
use super::members::{Members, Visit};
use crate::ids::MemberId;
use crate::lockstep::charter::Proof;
use crate::lockstep::election::Inheritance;
use crate::lockstep::limits::MAX_MEMBERS;
use crate::lockstep::member::{Activity, Member, SeatIndex};
use crate::lockstep::succession::{Absence, Trust};
use crate::reason::Reason;

/// The old host may have given out this many ids of which its successor never heard.
const UNKNOWN_IDS: u64 = MAX_MEMBERS as u64;

/// What is left to do once the members have their records. Until then all but the reserved count as connected.
#[derive(Debug, Default)]
pub(super) struct Loose {
    /// The highest id of anyone whose fate is known.
    pub(crate) last_known: MemberId,
    /// The seats that were held or reserved already, and why.
    pub(crate) absent: Vec<(SeatIndex, Reason)>,
    /// The seats whose unfinished command may be from a game that has since started again. A pause tells of
    /// no drop.
    pub(crate) cut_short: Vec<SeatIndex>,
    /// Those whom the frames still have in a seat that they have lost.
    pub(crate) gone: Vec<(SeatIndex, MemberId, Reason)>,
}

/// Gives `members` a record for everyone who has a seat.
pub(super) fn inherit_seats(inheritance: &Inheritance, members: &mut Members) -> Loose {
    // A lobby has none.
    let state = inheritance.play.as_ref().map(|(_, state)| state);
    let estate = &inheritance.estate;
    let paused = state.filter(|it| it.paused).into_iter();
    let unfinished = (paused.flat_map(|it| it.seated())).filter(|it| it.1.piece_bytes() > 0);
    let mut loose = Loose {
        last_known: estate.last_member,
        cut_short: unfinished.map(|(seat, _)| seat).collect(),
        ..Loose::default()
    };
    let mut roster = inheritance.roster.clone();
    roster.retain(|member| !inheritance.has_seen_leave(member.id()));
    for told in state.map(Member::all_in).unwrap_or_default() {
        let (seat, id) = (told.seat, told.id());
        let listed = roster.iter().find(|it| it.seat == seat).map(Member::id);
        let leave = inheritance.leaves.iter().rfind(|it| it.0 == id);
        let has_left = id <= estate.last_member && estate.heirloom(id).is_none();
        match leave
            .map(|it| it.1.clone())
            .or(has_left.then_some(Reason::Left))
        {
            _ if listed == Some(id) => {}
            // The frames tell of whoever has taken the seat over, and of no leave.
            Some(Reason::SeatGiven) if listed.is_some() => {}
            Some(reason) => loose.gone.push((seat, id, reason)),
            None if listed > Some(id) => {}
            // A frame has overtaken the roster's news.
            None => {
                roster.retain(|it| it.seat != seat && it.id() != id);
                roster.push(told);
            }
        }
    }
    let mut last_id = state.map_or(estate.last_member, |it| {
        it.last_member.max(estate.last_member)
    });
    for member in roster {
        let heirloom = estate.heirloom(member.id());
        let world = match heirloom.map(|it| it.trust) {
            _ if state.is_none() => World::None,
            Some(Trust::Doubtful) => World::Doubtful,
            Some(Trust::Diverged) => World::Diverged,
            Some(Trust::Sound) | None => World::Sound,
        };
        let absence = (member.activity == Activity::Dropped).then(|| {
            (heirloom.and_then(|it| it.absence.clone())).unwrap_or(Absence::Held(Reason::TimedOut))
        });
        let standing = match &absence {
            Some(Absence::Reserved { is_open }) => Standing::Reserved { is_open: *is_open },
            _ if state.is_none() => Standing::Idle(world),
            _ => Standing::CatchingUp(world),
        };
        loose.absent.extend(absence.map(|absence| match absence {
            Absence::Held(reason) => (member.seat, reason),
            Absence::Reserved { .. } => (member.seat, Reason::Absent),
        }));
        let visit = Visit {
            tenure: heirloom.map_or(0, |it| it.tenure),
            proof: Proof {
                steam_id: member.steam_id,
                network: heirloom.and_then(|it| it.network),
                ..Proof::default()
            },
            ..Visit::default()
        };
        last_id = last_id.max(member.id());
        members.inherit(member, visit, standing);
    }
    members.skip_ids(MemberId(last_id.0 + UNKNOWN_IDS));
    loose
}
