//! Holds every drop, lost seat and refusal against the faults that could have caused it.

use std::collections::BTreeSet;
use std::time::Duration;

use tickwire::{Event, Reason, StepError};

use super::bans::BAN_TEXT;
use super::host::KICK_TEXT;
use super::peer::{BACKGROUND_FRAME, Peer};
use super::plan::{ENDLESS_GRACE, Ending, MAX_SPECTATORS};
use super::spans::{Span, Spans, before};
use super::stage::Stage;

/// How much longer than its outage a peer may seem silent: a resend, a round trip and a poll on each
/// side. Two ticks are added to it.
const RESEND_MARGIN: Duration = Duration::from_millis(450);
/// How long a peer with a sound link may take to notice a drop, dial and be admitted.
const REDIAL_MARGIN: Duration = Duration::from_millis(2500);
/// How long after an outage a host may still be saying goodbye over a link that has yet to speed up.
const GOODBYE_MARGIN: Duration = Duration::from_secs(5);
/// How long 64 KiB take at the least send rate.
const HUGE_FRAME_TIME: Duration = Duration::from_millis(2700);
/// For clocks that drift, and for timers that are read once a poll.
const CLOCK_MARGIN: Duration = Duration::from_millis(250);
/// How long a player must have been in the match, and reachable, to count as a snapshot's donor.
const DONOR_MARGIN: Duration = Duration::from_secs(3);
/// After this much silence a session dials a spare connection, and may switch to it.
const SPARE_DIAL_AFTER: Duration = Duration::from_secs(1);
/// The simulated network's own time-out, for a match that sets none.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);

fn is_outage(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::TimedOut | Reason::TooFarBehind | Reason::Lost(_) | Reason::FailedToConnect(_)
    )
}

impl Stage {
    /// Every run of the game that has this name. They share a seat token.
    pub fn lives(&self, name: &str) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(move |peer| peer.name == name)
    }

    /// When and why the host gave up a member of this name.
    pub fn removals(&self, name: &str) -> impl Iterator<Item = (Duration, &Reason)> {
        let news = self.host_news().iter();
        news.filter_map(move |(at, event)| match event {
            Event::MemberLeft(member, why) if member.name() == name => Some((*at, why)),
            _ => None,
        })
    }

    fn resend_margin(&self) -> Duration {
        RESEND_MARGIN + Duration::from_secs(2) / self.plan.tick_rate as u32
    }

    fn timeout(&self) -> Duration {
        self.plan.timeout.unwrap_or(NETWORK_TIMEOUT)
    }

    /// When the peer and the host could not hear each other.
    pub fn outages(&self, peer: &Peer) -> Spans {
        // After an outage a link carries little at first, and a huge frame or a burst then takes seconds.
        let mut crawls = Spans::default();
        for &at in self.huge_frames.iter().chain(&peer.bursts) {
            let when = at.saturating_sub(GOODBYE_MARGIN)..at + HUGE_FRAME_TIME;
            if peer.cuts.touches(&when)
                || (peer.bursts.contains(&at) && self.host_stalls.touches(&when))
            {
                crawls.add(at..at + HUGE_FRAME_TIME);
            }
        }
        // A burst that was given in a pause is sealed when that ends, and all links then share the line for it.
        if self.plan.line.is_some() && !self.huge_frames.is_empty() {
            for (at, event) in self.host_news() {
                if matches!(event, Event::Resumed { .. }) {
                    crawls.add(*at..*at + HUGE_FRAME_TIME);
                }
            }
        }
        let parts = [&peer.cuts, &peer.stalls, &self.host_stalls, &crawls];
        let mut outages = Spans::union(&parts, self.resend_margin());
        // A window in the background is a poll behind as an outage begins. It takes one more to hear that
        // the outage is over, and one to answer.
        for window in self
            .peers
            .iter()
            .filter(|it| it.index == peer.index || self.is_host(it))
        {
            outages.widen(&window.background, [BACKGROUND_FRAME, 2 * BACKGROUND_FRAME]);
        }
        Spans::union(&[&outages], self.resend_margin())
    }

    fn is_slow(&self, peer: &Peer) -> bool {
        peer.tick_cost.mul_f64(self.top_speed / 0.85) > self.plan.period()
    }

    fn could_outlast(&self, outages: &Spans, limit: Duration, when: &Span) -> bool {
        outages.lasts(limit.saturating_sub(self.resend_margin()), when)
    }

    /// The time in which a fault must have struck, to explain what its victim or the host saw `at`.
    pub fn lately(&self, at: Duration) -> Span {
        before(at, self.timeout() + self.resend_margin())
    }

    /// A member goes only for a reason that was true at some time in `when`.
    pub fn check_departure(&self, name: &str, reason: &Reason, when: &Span) {
        let is_true = match reason {
            Reason::Absent => self.stayed_away(name),
            // A saved seat whose owner never came goes with the world.
            Reason::NoSnapshot if self.stayed_away(name) => self.lost_its_world(),
            Reason::SeatGiven => {
                let gave_way = |peer: &Peer| peer.is_spectator && self.was_dropped(peer);
                self.was_opened(name) || self.lives(name).any(gave_way)
            }
            Reason::Banned(text) => {
                text == BAN_TEXT && self.bans_on(name).any(|it| it.start <= when.end)
            }
            _ => self
                .lives(name)
                .any(|peer| self.had_cause(peer, reason, when)),
        };
        assert!(
            is_true,
            "{name} went for no such cause: {reason:?} in {when:.3?}"
        );
    }

    /// A session gives its connection up after a time-out, or sooner for a spare one.
    pub fn check_reconnect(&self, peer: &Peer, reason: &Reason, at: Duration) {
        // The host's goodbye may come late, or not at all.
        let mut news = self.host_news().iter().filter(|it| it.0 <= at);
        let was_told = news.any(|(_, event)| match event {
            Event::MemberDropped(it, why) => it.name() == peer.name && why == reason,
            Event::MemberLeft(it, _) => it.name() == peer.name && is_outage(reason),
            _ => false,
        });
        if was_told && self.outages(peer).touches(&before(at, GOODBYE_MARGIN)) {
            return;
        }
        let when = self.lately(at);
        if !is_outage(reason) || !self.could_outlast(&self.outages(peer), SPARE_DIAL_AFTER, &when) {
            self.check_departure(&peer.name, reason, &when);
        }
    }

    fn had_cause(&self, peer: &Peer, reason: &Reason, when: &Span) -> bool {
        match reason {
            Reason::Left => peer.has_left || peer.ended.is_none(),
            Reason::Kicked(text) => peer.kicked_at.is_some() && text == KICK_TEXT,
            Reason::Replaced => peer.is_restart || peer.has_reconnected(),
            // Only the host knows when it gave up, so `check_removals` judges these.
            Reason::NoSnapshot | Reason::LoadingTimedOut => {
                self.removals(&peer.name).any(|(_, why)| why == reason)
            }
            Reason::TooFarBehind => {
                // What piled up in an outage drains slowly until the link has sped up again.
                let when = when.start.saturating_sub(GOODBYE_MARGIN)..when.end;
                self.is_slow(peer)
                    || self.could_outlast(&self.outages(peer), self.plan.lag_limit(), &when)
            }
            Reason::TimedOut | Reason::Lost(_) => {
                self.could_outlast(&self.outages(peer), self.timeout(), when)
                    || self.host_crashed_by(when.end)
            }
            _ => false,
        }
    }

    pub fn was_dropped(&self, peer: &Peer) -> bool {
        let mut news = self.host_news().iter();
        news.any(
            |it| matches!(&it.1, Event::MemberDropped(member, _) if member.name() == peer.name),
        )
    }

    /// Whether the host had stopped waiting for this run of a game by then.
    fn lost_by(&self, peer: &Peer, until: Duration) -> bool {
        let mut news = self
            .host_news()
            .iter()
            .filter(|it| (peer.born_at..until).contains(&it.0));
        news.any(|(_, event)| {
            matches!(event, Event::MemberDropped(it, _) | Event::MemberLeft(it, _) if it.name() == peer.name)
        })
    }

    fn host_crashed_by(&self, at: Duration) -> bool {
        self.plan.ending == Ending::Crash && self.end_asked_at <= at
    }

    /// Whether the match had ended by then, or the host had been told to end it.
    fn is_over_by(&self, at: Duration) -> bool {
        let mut news = self.host_news().iter();
        self.end_asked_at <= at || news.any(|it| it.0 <= at && matches!(it.1, Event::Ended(_)))
    }

    /// Judges each drop and each removal at the time when the host made it.
    pub fn check_removals(&self) {
        for (index, (at, event)) in self.host_news().iter().enumerate() {
            match event {
                Event::MemberDropped(member, reason) => {
                    self.check_departure(member.name(), reason, &self.lately(*at));
                }
                Event::MemberLeft(member, reason) if is_outage(reason) => {
                    let held_since = self.held_since(member.name(), index);
                    self.check_expiry(member.name(), reason, held_since, *at);
                }
                Event::MemberLeft(member, Reason::Absent) => {
                    assert!(self.is_over_by(*at), "{} lost a saved seat", member.name());
                }
                Event::MemberLeft(member, Reason::NoSnapshot) => {
                    self.check_no_snapshot(member.name(), *at);
                }
                Event::Ended(Reason::NoSnapshot) => self.check_lost_world(*at),
                Event::MemberLeft(member, Reason::LoadingTimedOut) => {
                    self.check_loading_timeout(member.name(), *at);
                }
                Event::MemberJoined(member) | Event::MemberReturned(member) => {
                    let mut kicks = self.lives(member.name()).filter_map(|it| it.kicked_at);
                    // A lobby takes a new session for a newcomer, whatever token it brings.
                    let is_kicked =
                        kicks.any(|it| it + CLOCK_MARGIN < *at && !self.watch.was_in_lobby(it));
                    assert!(!is_kicked, "{} came back after a kick", member.name());
                    let is_banned =
                        self.is_banned_throughout(member.name(), &before(*at, CLOCK_MARGIN));
                    assert!(!is_banned, "{} got past a ban", member.name());
                }
                _ => {}
            }
        }
    }

    /// When the member dropped, if its seat was held just before the host's news number `index`.
    fn held_since(&self, name: &str, index: usize) -> Option<Duration> {
        let mut earlier = self.host_news()[..index].iter().rev();
        earlier.find_map(|(at, event)| match event {
            Event::MemberDropped(it, _) if it.name() == name => Some(Some(*at)),
            Event::MemberReturned(it) | Event::MemberJoined(it) if it.name() == name => Some(None),
            _ => None,
        })?
    }

    /// A seat is held for the whole grace period, pauses apart, and whoever can reach the host gets it.
    fn check_expiry(&self, name: &str, reason: &Reason, since: Option<Duration>, at: Duration) {
        let Some(since) = since else {
            self.check_departure(name, reason, &self.lately(at));
            let holds_none = self.plan.grace.is_zero() || self.watch.was_in_lobby(at);
            assert!(holds_none || self.is_over_by(at), "{name} was not held");
            return;
        };
        let held = self.watch.unpaused(&(since..at));
        assert!(
            held + CLOCK_MARGIN >= self.plan.grace || self.is_over_by(at),
            "{name} was held for only {held:.3?} of unpaused time"
        );
        let chance = before(at, REDIAL_MARGIN);
        let could_return = self
            .lives(name)
            .any(|peer| peer.is_live_throughout(&chance) && !self.outages(peer).touches(&chance));
        assert!(!could_return, "{name} lost a seat with a sound link");
    }

    /// Whether some other player could have given a snapshot throughout `when`.
    fn had_donor(&self, name: &str, when: &Span) -> bool {
        self.peers.iter().any(|peer| {
            peer.can_donate()
                && !self.was_accused(peer)
                && peer.name != name
                && peer.playing.covers(when)
                && !self.outages(peer).touches(when)
        })
    }

    fn check_no_snapshot(&self, name: &str, at: Duration) {
        let when = before(at, DONOR_MARGIN);
        let had_donor = self.had_donor(name, &when);
        assert!(
            !had_donor,
            "{name} got no snapshot, though there was a donor"
        );
        let has_world = self.lives(name).any(|peer| {
            peer.can_donate()
                && !self.was_opened(name)
                && peer.was_seated
                && peer.is_live_throughout(&when)
        });
        // A world that ran a lost draft can't go on beside a sound one whose game fails to save.
        let fails = |(_, it): &(_, Event)| matches!(it, Event::StepFailed(StepError::NotSaved(_)));
        let may_be_lost =
            self.plan.is_strict() && self.peers.iter().any(|it| it.news.iter().any(fails));
        assert!(
            !has_world || may_be_lost,
            "{name} got no snapshot, though it had a world"
        );
    }

    /// Whether the host offered this player's seat to others, and so gave up on their world.
    pub fn was_opened(&self, name: &str) -> bool {
        self.opened_seats.iter().any(|it| it.1 == name)
    }

    pub fn lost_its_world(&self) -> bool {
        let mut news = self.host_news().iter();
        news.any(|it| matches!(it.1, Event::Ended(Reason::NoSnapshot)))
    }

    /// A relay gives a match up only if no player whom it could reach has the world.
    fn check_lost_world(&self, at: Duration) {
        assert!(self.plan.has_relay, "a hosting player has a world");
        let when = before(at, DONOR_MARGIN);
        let has_world = self.peers.iter().any(|peer| {
            let mut successors = self.lives(&peer.name).filter(|it| it.index > peer.index);
            peer.can_donate()
                && !self.was_opened(&peer.name)
                && !successors.any(|it| it.born_at < at)
                && peer.kicked_at.is_none_or(|kick| kick > at)
                && !self.bans_on(&peer.name).any(|ban| ban.start <= at)
                && peer.was_seated
                && peer.is_live_throughout(&when)
                && !self.outages(peer).touches(&when)
        });
        assert!(!has_world, "the relay gave up a match whose world survived");
    }

    fn check_loading_timeout(&self, name: &str, at: Duration) {
        let limit = self.plan.loading_timeout;
        let was_slow = self.lives(name).any(|peer| {
            let delays = Spans::union(
                &[&self.outages(peer), &peer.loads, &self.thin_line],
                REDIAL_MARGIN,
            );
            self.is_slow(peer) || self.could_outlast(&delays, limit, &before(at, REDIAL_MARGIN))
        });
        // Before the first tick, a world comes from the host.
        let lacked_donor =
            self.watch.had_started(at) && !self.had_donor(name, &before(at, limit + DONOR_MARGIN));
        // Nobody gets to the front of a Strict match while it waits for someone else.
        let mut others = self
            .peers
            .iter()
            .filter(|it| it.name != name && it.was_seated);
        let was_held_up = self.plan.is_strict()
            && self.watch.had_started(at)
            && others.any(|it| {
                !self.lost_by(it, at - limit) && self.outages(it).covers(&before(at, limit))
            });
        assert!(
            was_slow || lacked_donor || was_held_up,
            "{name} had no cause to load slowly"
        );
    }

    /// Whether every seat of the peer's kind was taken at some time in `when`, by the host's own news.
    fn was_full(&self, peer: &Peer, when: &Span) -> bool {
        let saved = self
            .plan
            .save
            .iter()
            .flat_map(|it| it.seats.keys().copied());
        let saved = BTreeSet::from_iter(saved);
        let mut players = saved.clone();
        players.extend(self.peers[0].player.filter(|_| !self.plan.has_relay));
        let mut spectators = 0;
        let is_full = |players: usize, spectators| match peer.is_spectator {
            true => spectators == MAX_SPECTATORS,
            false => players == self.plan.max_players(),
        };
        for (at, event) in self.host_news().iter().take_while(|it| it.0 <= when.end) {
            if *at >= when.start && is_full(players.len(), spectators) {
                return true;
            }
            match event {
                Event::MemberJoined(member) => match member.player() {
                    Some(seat) => players.extend([seat]),
                    None => spectators += 1,
                },
                Event::MemberLeft(member, _) => match member.player() {
                    Some(seat) if saved.contains(&seat) && self.watch.was_in_lobby(*at) => {}
                    Some(seat) => players.retain(|it| *it != seat),
                    None => spectators -= 1,
                },
                _ => {}
            }
        }
        is_full(players.len(), spectators)
    }

    /// Whether a relay had gone on, by then, to a new lobby that keeps a saved match's seats.
    fn has_reopened_save(&self, at: Duration) -> bool {
        let mut news = self.host_news().iter();
        let has_ended = news.any(|it| it.0 <= at && matches!(it.1, Event::Ended(_)));
        has_ended && self.plan.has_relay && self.plan.save.is_some()
    }

    /// Whether that lobby's free seats had gone to the other newcomers who waited for it.
    fn was_next_lobby_full(&self, peer: &Peer) -> bool {
        let saved = self.plan.save.as_ref().map_or(0, |it| it.seats.len());
        let rivals = self.peers.iter().filter(|it| {
            it.index != peer.index
                && it.born_at < peer.ended_at
                && it.admissions().any(|at| self.has_reopened_save(at))
        });
        self.has_reopened_save(peer.ended_at) && saved + rivals.count() >= self.plan.max_players()
    }

    /// Whether it came as a newcomer: it was never in, or a lobby had freed its seat.
    fn is_newcomer(&self, peer: &Peer) -> bool {
        let mut removals = self.removals(&peer.name);
        !peer.was_admitted() || removals.any(|(at, _)| self.watch.was_in_lobby(at))
    }

    pub fn check_end(&self, peer: &Peer, last_tick: u64) {
        let Some(reason) = &peer.ended else { return };
        let (index, at) = (peer.index, peer.ended_at);
        let has_survived = self.survivors.contains(&index);
        let mut successors = self.lives(&peer.name).filter(|it| it.index > index);
        if has_survived {
            let end = (reason, peer.engine.next_tick());
            assert_eq!(end, (&Reason::Finished, last_tick), "peer {index}");
            let was_replaced = successors.any(Peer::was_admitted);
            assert!(!was_replaced, "peer {index} outlived its replacement");
            return;
        }
        let is_over = self.plan.ending != Ending::Calm || self.survivors.is_empty();
        let is_true = match reason {
            Reason::Finished | Reason::Closed(_) => is_over,
            Reason::Full => {
                self.is_newcomer(peer)
                    && (self.was_full(peer, &(peer.born_at..at)) || self.was_next_lobby_full(peer))
            }
            Reason::Refused(_) => self.is_newcomer(peer) && !self.plan.late_join,
            Reason::SeatExpired => {
                let last = self.removals(&peer.name).filter(|it| it.0 <= at).last();
                (peer.is_restart || peer.has_reconnected())
                    && !self.is_banned_throughout(&peer.name, &before(at, REDIAL_MARGIN))
                    && (self.is_over_by(at)
                        || last.is_some_and(|(_, why)| !matches!(why, Reason::Kicked(_))))
            }
            // Whoever was banned may hear of it later. Anyone else must have asked during the ban.
            Reason::Banned(text) => {
                text == BAN_TEXT
                    && self
                        .bans_on(&peer.name)
                        .any(|ban| ban.start <= at && (peer.born_at <= ban.end || peer.is_restart))
            }
            Reason::NoSnapshot if self.lost_its_world() => true,
            Reason::Replaced => successors.next().is_some(),
            _ if is_outage(reason) => self.is_over_by(at) || self.could_give_up(peer, reason),
            _ => {
                self.check_departure(&peer.name, reason, &(Duration::ZERO..at));
                true
            }
        };
        assert!(is_true, "peer {index} ended for no such cause: {reason:?}");
        let must_return = self.plan.grace == ENDLESS_GRACE && peer.was_seated && !is_over;
        if must_return && *reason != Reason::Replaced && peer.kicked_at.is_none() {
            let was_given_up = self.removals(&peer.name).any(|(_, why)| {
                matches!(
                    why,
                    Reason::NoSnapshot
                        | Reason::LoadingTimedOut
                        | Reason::Left
                        | Reason::Banned(_)
                        | Reason::SeatGiven
                )
            });
            assert!(
                peer.has_left || was_given_up,
                "peer {index} lost a held seat: {reason:?}"
            );
        }
    }

    /// Whether a session that ended for want of a connection had tried for as long as it should.
    fn could_give_up(&self, peer: &Peer, reason: &Reason) -> bool {
        let at = peer.ended_at;
        if !peer.was_admitted() {
            return self.outages(peer).touches(&(peer.born_at..at));
        }
        self.check_departure(&peer.name, reason, &(Duration::ZERO..at));
        if peer.has_left || self.plan.grace.is_zero() {
            return true;
        }
        let mut news = peer.news.iter().rev();
        let last = news.find(|it| matches!(it.1, Event::Reconnecting(_) | Event::Admitted));
        let Some(&(since, Event::Reconnecting(_))) = last else {
            return false;
        };
        let limit = self.plan.redial_limit.unwrap_or(self.plan.grace);
        at - since + CLOCK_MARGIN >= limit && self.outages(peer).touches(&before(at, REDIAL_MARGIN))
    }
}
