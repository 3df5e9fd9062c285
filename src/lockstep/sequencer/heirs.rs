//! The host's successors: whom it picks, and in which order.

use std::time::Duration;

use super::life::{Standing, World};
use super::links::Links;
use super::mandate::Mandate;
use super::members::Members;
use crate::ids::MemberId;
use crate::lockstep::charter::Whereabouts;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::succession::{Heir, MAX_SUCCESSORS, Place, Readiness};

/// A successor stays ready for this long without lines from most players, since a joiner needs time to dial.
const BENEFIT_OF_DOUBT: Nanos = 5 * SECOND;
/// After this long without them it gives way to a player who has not been tried.
const PROBATION: Nanos = 10 * SECOND;
/// One who can't listen, or can't be reached, is not asked again for this long.
const SHUN_TIME: Nanos = 60 * SECOND;
/// A smaller difference in ping is not worth a change.
const PING_MARGIN: Duration = Duration::from_millis(50);

#[derive(Debug)]
struct Candidate {
    member: MemberId,
    /// `None` while it is not connected.
    seat: Option<SeatIndex>,
    whereabouts: Option<Whereabouts>,
    readiness: Option<Readiness>,
    is_ready: bool,
    /// When it was picked, or last had lines from most players.
    reached_at: Nanos,
    is_heard: bool,
    ping: Duration,
}

impl Candidate {
    fn new(member: MemberId, is_ready: bool, now: Nanos) -> Self {
        Self {
            member,
            seat: None,
            whereabouts: None,
            readiness: None,
            is_ready,
            reached_at: now,
            is_heard: true,
            ping: Duration::ZERO,
        }
    }

    fn goes_before(&self, other: &Self) -> bool {
        let rank = |it: &Self| {
            (
                !it.is_ready,
                !it.is_heard,
                it.readiness.map(|it| it.unreached),
            )
        };
        rank(self) < rank(other)
            || (rank(self) == rank(other) && self.ping + PING_MARGIN < other.ping)
    }
}

#[derive(Debug, Default)]
pub(super) struct Heirs {
    /// The first in line comes first.
    list: Vec<Candidate>,
    /// With the time until which each is.
    shunned: Vec<(MemberId, Nanos)>,
    has_news: bool,
}

impl Heirs {
    /// Keeps a successor of the host before.
    pub(super) fn inherit(&mut self, heir: &Heir, now: Nanos) {
        (self.list).push(Candidate::new(heir.member, heir.is_ready, now));
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = SeatIndex> {
        self.list.iter().filter_map(|it| it.seat)
    }

    pub(super) fn has_successor(&self) -> bool {
        self.list.iter().any(|it| it.is_ready && it.is_heard)
    }

    pub(super) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// The list as `receiver` is sent it.
    pub(super) fn describe(&self, receiver: MemberId) -> Vec<Heir> {
        let heir = |it: &Candidate| Heir {
            member: it.member,
            is_ready: it.is_ready,
            place: (it.whereabouts.zip(it.readiness)).map(|(whereabouts, readiness)| Place {
                whereabouts,
                port: readiness.port,
                ticket: readiness.key.issue(receiver),
            }),
        };
        self.list.iter().map(heir).collect()
    }

    /// Takes a member's word that it listens, or with `None` that it can't.
    pub(super) fn hear(&mut self, member: MemberId, readiness: Option<Readiness>, now: Nanos) {
        let Some(at) = self.list.iter().position(|it| it.member == member) else {
            return;
        };
        let Some(new) = readiness else {
            return self.dismiss(at, now);
        };
        let old = self.list[at].readiness.replace(new);
        self.has_news |= old.is_none_or(|old| (old.port, old.key) != (new.port, new.key));
    }

    fn dismiss(&mut self, at: usize, now: Nanos) {
        self.shunned
            .push((self.list.remove(at).member, now + SHUN_TIME));
        self.has_news = true;
    }

    /// Follows the successors' seats and lines, and drops those who are gone or out of step.
    pub(super) fn refresh(&mut self, members: &Members, links: &Links, mandate: &mut Mandate) {
        let (now, count) = (links.now(), self.list.len());
        self.list.retain_mut(|it| {
            let found = members.find(it.member);
            let Some((seat, record)) = found.filter(|(_, it)| it.standing().is_connected()) else {
                self.has_news |= std::mem::take(&mut it.is_ready);
                it.seat = None;
                it.is_heard = false;
                // It may yet be elected, and then the host must know where to find it.
                return mandate.electorate().counts(it.member);
            };
            if !is_in_step(record.standing()) {
                return false;
            }
            let whereabouts = record.visit().proof.whereabouts();
            let has_quorum = it.readiness.is_some_and(|it| it.has_quorum);
            if has_quorum {
                it.reached_at = now;
            }
            let is_ready = has_quorum || (it.is_ready && now - it.reached_at < BENEFIT_OF_DOUBT);
            self.has_news |= (it.is_ready, it.whereabouts) != (is_ready, whereabouts);
            it.seat = Some(seat);
            it.whereabouts = whereabouts;
            it.is_ready = is_ready;
            it.is_heard = mandate.hears(it.member);
            it.ping = ping(links, seat);
            if is_ready {
                mandate.add_rival(it.member);
            }
            true
        });
        self.has_news |= self.list.len() < count;
    }

    /// Makes one change for the better, and moves the better successors up.
    pub(super) fn pick(&mut self, members: &Members, links: &Links, mandate: &Mandate) {
        let now = links.now();
        self.shunned.retain(|&(_, until)| now < until);
        let outsiders = members.players().filter(|(_, it)| {
            matches!(
                it.standing(),
                Standing::Idle(_) | Standing::Live(World::Sound)
            ) && mandate.hears(it.id())
                && it.visit().proof.whereabouts().is_some()
                && self.list.iter().all(|listed| listed.member != it.id())
                && self.shunned.iter().all(|shunned| shunned.0 != it.id())
        });
        if let Some((seat, best)) = outsiders.min_by_key(|(seat, _)| ping(links, *seat)) {
            let is_worse = |it: &Candidate| match it.is_ready {
                true => ping(links, seat) + PING_MARGIN < it.ping,
                false => it.seat.is_some() && now - it.reached_at > PROBATION,
            };
            // The first in line is never given up for one who may turn out to be out of reach.
            match self.list.iter().rposition(is_worse) {
                _ if self.list.len() < MAX_SUCCESSORS => {}
                Some(at) if !self.list[at].is_ready => self.dismiss(at, now),
                Some(at) if at == MAX_SUCCESSORS - 1 => self.dismiss(at, now),
                _ => {}
            }
            if self.list.len() < MAX_SUCCESSORS {
                self.list.push(Candidate {
                    seat: Some(seat),
                    ..Candidate::new(best.id(), false, now)
                });
                self.has_news = true;
            }
        }
        for at in (1..self.list.len()).rev() {
            if self.list[at].goes_before(&self.list[at - 1]) {
                self.list.swap(at, at - 1);
                self.has_news = true;
            }
        }
    }
}

fn is_in_step(standing: &Standing) -> bool {
    matches!(standing.world(), World::None | World::Sound)
        && !matches!(standing, Standing::Awaiting { .. })
}

fn ping(links: &Links, seat: SeatIndex) -> Duration {
    links
        .get(seat)
        .map_or(Duration::MAX / 2, |link| link.ping())
}
