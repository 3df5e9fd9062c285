//! Whether the host may go on: who could replace it, and whether they may be doing so.

use std::time::Duration;

use super::links::Links;
use super::members::Members;
use super::timers::{Timer, Timers};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::clock::{Nanos, SECOND, nanos};
use crate::lockstep::succession::{Electorate, HostStatus, is_majority};
use crate::reason::Reason;

/// A host that has lost most players looks for them for the grace period, within these bounds.
const LEAST_STALL: Nanos = 20 * SECOND;
const LONGEST_STALL: Nanos = 60 * SECOND;
/// A hand-over that nobody has taken up by then is called off.
const YIELD_TIME: Nanos = 5 * SECOND;

/// A connected player, as of the last review.
#[derive(Debug, Clone, Copy)]
struct Attendee {
    member: MemberId,
    is_heard: bool,
    /// Whether it has answered the last change of the electors.
    is_informed: bool,
}

#[derive(Debug)]
pub(super) struct Mandate {
    status: HostStatus,
    electorate: Electorate,
    /// The version that first had the present electors.
    changed_in: u64,
    /// Those who have been named as ready successors, and so may think that they still are.
    rivals: Vec<MemberId>,
    /// In order of id.
    attendees: Vec<Attendee>,
    /// Whose game has started again since the host stopped, and so has forgotten how it voted.
    restarted: Vec<MemberId>,
    has_news: bool,
}

impl Mandate {
    pub(super) fn new(mut electors: Vec<MemberId>) -> Self {
        electors.sort_unstable();
        Self {
            status: HostStatus::Holds,
            electorate: Electorate {
                electors,
                ..Electorate::default()
            },
            changed_in: 0,
            rivals: Vec::new(),
            attendees: Vec::new(),
            restarted: Vec::new(),
            has_news: true,
        }
    }

    /// After a takeover: the electors `before` could still choose another host, until they have heard of this one.
    pub(super) fn succeed(&mut self, before: Vec<MemberId>) {
        self.electorate.former = before;
        self.changed_in = self.electorate.version + 1;
    }

    pub(super) fn status(&self) -> HostStatus {
        self.status
    }

    pub(super) fn electorate(&self) -> &Electorate {
        &self.electorate
    }

    fn attendee(&self, member: MemberId) -> Option<Attendee> {
        let at = self.attendees.binary_search_by_key(&member, |it| it.member);
        at.ok().map(|at| self.attendees[at])
    }

    pub(super) fn hears(&self, member: MemberId) -> bool {
        self.attendee(member).is_some_and(|it| it.is_heard)
    }

    pub(super) fn add_rival(&mut self, member: MemberId) {
        if !self.rivals.contains(&member) {
            self.rivals.push(member);
        }
    }

    pub(super) fn note_restart(&mut self, member: MemberId) {
        if self.status != HostStatus::Holds && !self.restarted.contains(&member) {
            let votes = self.electorate.counts(member);
            self.restarted.extend(votes.then_some(member));
        }
    }

    /// A member is gone for `reason`. One who may not know that may still vote, and so counts as lost.
    pub(super) fn see_off(&mut self, member: MemberId, reason: &Reason) {
        let is_cut_off = self.electorate.has(member) && !self.hears(member);
        if reason.is_transient() || (is_cut_off && *reason != Reason::Left) {
            return;
        }
        self.rivals.retain(|&rival| rival != member);
        self.has_news |= self.electorate.strike(member);
    }

    pub(super) fn yield_match(&mut self, timers: &mut Timers) {
        self.enter(HostStatus::Yields);
        timers.set(Timer::Mandate, YIELD_TIME);
    }

    fn enter(&mut self, status: HostStatus) {
        self.status = status;
        if status == HostStatus::Holds {
            self.restarted.clear();
        }
        self.has_news = true;
    }

    /// Raises the version if there is news, here or `elsewhere` in the message.
    pub(super) fn publish(&mut self, elsewhere: bool) {
        self.electorate.version += u64::from(std::mem::take(&mut self.has_news) || elsewhere);
    }

    /// A lone guest who goes on alone takes nobody with it, so the host goes on too.
    fn is_threatened(&self) -> bool {
        let is_lost = |member| !self.hears(member);
        let may_have_voted = |member| is_lost(member) || self.restarted.contains(&member);
        let mut lists = self.electorate.lists().into_iter();
        let could_elect = |list: &[MemberId]| {
            list.len() > 1
                && is_majority(list, may_have_voted)
                && list.iter().any(|&it| is_lost(it))
        };
        lists.any(could_elect) && self.rivals.iter().any(|&rival| may_have_voted(rival))
    }

    pub(super) fn review(
        &mut self,
        (members, links): (&Members, &Links),
        is_lost: impl Fn(PeerId) -> bool,
        grace: Duration,
        timers: &mut Timers,
    ) {
        self.attendees.clear();
        for (seat, record) in members.players() {
            if let Some(link) = links.get(seat).filter(|link| !link.is_local()) {
                self.attendees.push(Attendee {
                    member: record.id(),
                    is_heard: !is_lost(link.peer()),
                    is_informed: link.briefing().answered >= self.changed_in,
                });
            }
        }
        self.attendees.sort_unstable_by_key(|it| it.member);
        let is_due = timers.has_fired(Timer::Mandate);
        match (self.status, self.is_threatened()) {
            (HostStatus::Yields, _) if !is_due => {}
            (HostStatus::Holds | HostStatus::Yields, true) => {
                self.enter(HostStatus::Stalled);
                timers.set(
                    Timer::Mandate,
                    nanos(grace).clamp(LEAST_STALL, LONGEST_STALL),
                );
            }
            (HostStatus::Holds, false) => self.follow_roster(),
            (HostStatus::Stalled | HostStatus::Yields, false) => self.enter(HostStatus::Holds),
            (HostStatus::Stalled, true) if is_due => {
                let heard = self.attendees.iter().filter(|it| it.is_heard);
                self.electorate.electors = heard.map(|it| it.member).collect();
                self.settle();
                self.enter(HostStatus::Holds);
            }
            (HostStatus::Stalled, true) => {}
        }
    }

    fn settle(&mut self) {
        self.electorate.former.clear();
        self.rivals.retain(|&rival| self.electorate.has(rival));
        self.has_news = true;
    }

    /// Brings the electors up to date, one change at a time.
    fn follow_roster(&mut self) {
        let former = &self.electorate.former;
        if !former.is_empty() {
            let is_behind = |member| !self.attendee(member).is_some_and(|it| it.is_informed);
            // Those who are gone are no threat, or the host would have stalled.
            let mut awaited = former.iter().filter(|&&it| self.attendee(it).is_some());
            if is_majority(former, is_behind) && awaited.any(|&it| is_behind(it)) {
                return;
            }
            self.settle();
        }
        let electorate = &self.electorate;
        let electors = self.attendees.iter();
        let electors = electors.filter(|it| it.is_heard || electorate.has(it.member));
        let electors = electors.map(|it| it.member);
        if !electors.clone().eq(electorate.electors.iter().copied()) {
            let electors = electors.collect();
            self.electorate.former = std::mem::replace(&mut self.electorate.electors, electors);
            self.changed_in = self.electorate.version + 1;
            self.has_news = true;
        }
    }
}
