//! Host migration on the host: keeps every member told who would follow, and the successors told the rest.

use super::heirs::Heirs;
use super::household::Household;
use super::links::Links;
use super::mandate::Mandate;
use super::members::Members;
use super::timers::{Timer, Timers};
use crate::ids::{MemberId, PeerId, Tick};
use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::config::HouseRules;
use crate::lockstep::downstream::Downstream;
use crate::lockstep::limits::MAX_BANS_IN_MESSAGE;
use crate::lockstep::sequel::Sequel;
use crate::lockstep::succession::{Entry, Estate, HostStatus, Readiness, Succession};
use crate::reason::Reason;

const REVIEW_INTERVAL: Nanos = 100 * MILLISECOND;

/// Changes whenever the estate may have.
type Stamp = (u64, u64, u64, bool, Option<(Tick, Sequel)>);

#[derive(Debug)]
pub(super) struct Regency {
    epoch: u64,
    rules: HouseRules,
    entry: Entry,
    mandate: Mandate,
    heirs: Heirs,
    stamp: Option<Stamp>,
    /// The estate, and a number that counts its changes from 1.
    estate: Option<(Estate, u64)>,
    /// Whom the bans are on, as of the last review.
    banned: Vec<MemberId>,
}

impl Regency {
    pub(super) fn new(epoch: u64, (rules, entry): (HouseRules, Entry)) -> Self {
        Self {
            epoch,
            rules,
            entry,
            mandate: Mandate::new(Vec::new()),
            heirs: Heirs::default(),
            stamp: None,
            estate: None,
            banned: Vec::new(),
        }
    }

    /// After a takeover: the players who have followed are the electors, and the other successors stay so.
    pub(super) fn inherit(&mut self, succession: &Succession, members: &Members, now: Nanos) {
        let guests = || members.players().filter(|(_, it)| !it.is_local());
        let electors = guests().filter(|(_, it)| it.standing().is_connected());
        self.mandate = Mandate::new(electors.map(|(_, it)| it.id()).collect());
        let is_guest = |member: &MemberId| guests().any(|(_, it)| it.id() == *member);
        let before = succession.electorate.electors.iter().copied();
        self.mandate.succeed(before.filter(is_guest).collect());
        for heir in succession.heirs.iter().filter(|it| is_guest(&it.member)) {
            self.heirs.inherit(heir, now);
            if heir.is_ready {
                self.mandate.add_rival(heir.member);
            }
        }
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn status(&self) -> HostStatus {
        self.mandate.status()
    }

    /// Returns whether there is anyone to hand over to.
    pub(super) fn yield_match(&mut self, timers: &mut Timers) -> bool {
        let may = self.status() == HostStatus::Holds && self.heirs.has_successor();
        if may {
            self.mandate.yield_match(timers);
        }
        may
    }

    pub(super) fn note_restart(&mut self, member: MemberId) {
        self.mandate.note_restart(member);
    }

    pub(super) fn see_off(&mut self, member: MemberId, reason: &Reason) {
        self.mandate.see_off(member, reason);
    }

    pub(super) fn hear(&mut self, member: MemberId, readiness: Option<Readiness>, now: Nanos) {
        self.heirs.hear(member, readiness, now);
    }

    /// `is_lost` says whether a connection has fallen silent.
    pub(super) fn review(
        &mut self,
        house: &Household<'_>,
        is_lost: impl Fn(PeerId) -> bool,
        links: &mut Links,
        timers: &mut Timers,
    ) {
        timers.set(Timer::Succession, REVIEW_INTERVAL);
        let (members, grace) = (house.members, house.current.settings().grace);
        (self.mandate).review((members, links), is_lost, grace, timers);
        self.heirs.refresh(members, links, &mut self.mandate);
        if self.status() == HostStatus::Holds && !house.current.has_only_world() {
            self.heirs.pick(members, links, &self.mandate);
        }
        self.mandate.publish(self.heirs.take_news());
        self.update_estate(house, links);
        // A successor has the estate by the time that it, or anyone, hears that the host yields.
        self.brief_heirs(house, links);
        self.brief_members(members, links);
    }

    fn update_estate(&mut self, house: &Household<'_>, links: &mut Links) {
        let (door, current) = (house.door, house.current);
        let (first_frame, end) = (
            current.sealer().first_frame(),
            current.course().planned_end(),
        );
        let stamp = (
            house.members.revision(),
            door.revision(),
            first_frame,
            house.is_reunion,
            end.map(|(tick, _, sequel)| (*tick, *sequel)),
        );
        if self.stamp.replace(stamp) == Some(stamp) {
            return;
        }
        let estate = house.estate(self.rules.clone(), self.entry);
        match &self.estate {
            Some((old, _)) if *old == estate => {}
            old => self.estate = Some((estate, old.as_ref().map_or(1, |old| old.1 + 1))),
        }
        let banned = Vec::from_iter(door.bans().iter().map(|ban| ban.member()));
        if banned != self.banned {
            let kept = banned.iter().zip(&self.banned).take_while(|(a, b)| a == b);
            let kept = kept.count();
            for briefing in links.briefings() {
                briefing.bans_due = Some(briefing.bans_due.map_or(kept, |due| due.min(kept)));
            }
            self.banned = banned;
        }
    }

    fn brief_heirs(&mut self, house: &Household<'_>, links: &mut Links) {
        let Some((estate, revision)) = &self.estate else {
            return;
        };
        for seat in 0..house.current.settings().max_players {
            let Some(briefing) = links.get_mut(seat).map(|link| link.briefing_mut()) else {
                continue;
            };
            if self.heirs.seats().all(|heir| heir != seat) {
                briefing.forget_estate();
                continue;
            }
            let is_stale = std::mem::replace(&mut briefing.estate, *revision) != *revision;
            let (bans, due) = (house.door.bans(), briefing.bans_due);
            let until = bans.len().min(due.unwrap_or(0) + MAX_BANS_IN_MESSAGE);
            briefing.bans_due = due.and(Some(until)).filter(|&until| until < bans.len());
            if is_stale {
                links.tell(seat, &Downstream::Estate(Box::new(estate.clone())));
            }
            if let Some(from) = due {
                links.tell(seat, &Downstream::Bans(from, bans[from..until].to_vec()));
            }
        }
    }

    fn brief_members(&mut self, members: &Members, links: &mut Links) {
        let electorate = self.mandate.electorate();
        for (seat, record) in members.all() {
            let Some(briefing) = links.get_mut(seat).map(|link| link.briefing_mut()) else {
                continue;
            };
            if std::mem::replace(&mut briefing.sent, electorate.version) != electorate.version {
                let succession = Succession {
                    status: self.status(),
                    electorate: electorate.clone(),
                    heirs: self.heirs.describe(record.id()),
                };
                links.tell(seat, &Downstream::Succession(succession));
            }
        }
    }
}
