//! Puts together the one true match from every peer's ticks, and checks what is in it.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire::{Event, MemberId, PlayerId, Reason, RosterChange};

use super::coverage::{Coverage, Situation};
use super::game::{Engine, Order, Ran};
use super::peer::Peer;
use super::plan::Ending;
use super::stage::Stage;

pub struct Timeline<'a> {
    stage: &'a Stage,
    ticks: BTreeMap<u64, &'a Ran>,
}

/// Who has a seat.
#[derive(Debug, Clone)]
pub struct Sitter {
    pub name: String,
    pub member: MemberId,
    has_dropped: bool,
}

pub type Seats = BTreeMap<PlayerId, Sitter>;

impl<'a> Timeline<'a> {
    /// Asserts that all ran the same ticks. `relay` is what the relay recorded.
    pub fn agree(stage: &'a Stage, relay: Option<&'a Engine>, coverage: &mut Coverage) -> Self {
        let ticks = relay.into_iter().flat_map(Engine::ticks);
        let mut this = Self {
            stage,
            ticks: ticks.map(|ran| (ran.tick, ran)).collect(),
        };
        let mut tails = Vec::new();
        for peer in &stage.peers {
            let may_draft = stage.plan.is_strict() && !peer.is_spectator && !stage.is_host(peer);
            let drafts = if may_draft { stage.plan.delay + 1 } else { 0 };
            for stretch in &peer.engine.stretches {
                let (body, tail) = stretch.split_at(stretch.len().saturating_sub(drafts as usize));
                for ran in body {
                    let others = *this.ticks.entry(ran.tick).or_insert(ran);
                    assert_eq!(ran, others, "peer {} ran another tick", peer.index);
                }
                tails.push((peer, tail));
            }
        }
        // Whoever got furthest is not the one who was cut off.
        tails.sort_by_key(|(peer, tail)| {
            let last = tail.last().map(|ran| ran.tick);
            (std::cmp::Reverse(last), stage.was_dropped(peer))
        });
        for ran in tails.iter().flat_map(|(_, tail)| *tail) {
            this.ticks.entry(ran.tick).or_insert(ran);
        }
        for (peer, tail) in tails {
            coverage.note(Situation::DraftUndone, this.check_tail(peer, tail));
        }
        let numbers = (stage.plan.first_tick()..).take(this.ticks.len());
        assert!(this.ticks.keys().copied().eq(numbers), "nobody ran a tick");
        this
    }

    pub fn end(&self) -> u64 {
        self.stage.plan.first_tick() + self.ticks.len() as u64
    }

    /// The one exception. Under Strict, the last `delay + 1` ticks of a player who was then cut off or
    /// kicked may hold that player's own input where the host never got it. Returns whether they do.
    fn check_tail(&self, peer: &Peer, tail: &[Ran]) -> bool {
        let Some(first) = tail.iter().position(|ran| ran != self.ticks[&ran.tick]) else {
            return false;
        };
        let (player, last) = (peer.player.unwrap(), tail[tail.len() - 1].tick);
        let without_own_input = |ran: &Ran| {
            let mut ran = Ran {
                hash: 0,
                ..ran.clone()
            };
            ran.inputs.retain(|input| input.0 != player);
            ran
        };
        for ran in &tail[first..] {
            let [own, others] = [ran, self.ticks[&ran.tick]].map(without_own_input);
            assert_eq!(own, others, "peer {} ran another tick", peer.index);
        }
        let (ran, others) = (&tail[first], self.ticks[&tail[first].tick]);
        let is_newer = ran.input(player).is_some_and(|own| {
            let sealed = others.input(player).filter(|it| it.peer == peer.index);
            own.peer == peer.index && sealed.is_none_or(|sealed| sealed.serial < own.serial)
        });
        let latest = ran.tick + self.stage.plan.delay + 1 + u64::from(peer.has_left);
        // A leave is told after the last commands, and in a pause it takes the place of the drop.
        let was_unheard = self.stage.was_dropped(peer)
            || (self.stage.outages(peer)).touches(&self.stage.lately(peer.ended_at));
        let mut later = self.ticks.range(ran.tick + 1..);
        let was_cut_off = later.any(|(&tick, ran)| {
            let mut changes = ran.roster.iter().filter(|it| it.player() == player);
            changes.any(|change| match change {
                RosterChange::Left { reason, .. } if *reason == Reason::Left => was_unheard,
                RosterChange::Left { .. } | RosterChange::Dropped { .. } => {
                    (last + 1..=latest).contains(&tick)
                }
                _ => false,
            })
        });
        // The match may end before a tick can tell of it.
        let was_cut_off_at_the_end = self.end() <= latest
            && !self.stage.survivors.contains(&peer.index)
            && (self.stage.ended_unheard() || self.stage.lost_by_host(peer));
        assert!(
            is_newer && (was_cut_off || was_cut_off_at_the_end),
            "peer {} was not cut off, and ran {ran:?} for {others:?}",
            peer.index
        );
        true
    }

    /// Roster changes are legal, and each order runs in its giver's seat, once and in order.
    pub fn check_content(&self, coverage: &mut Coverage) {
        let peers = &self.stage.peers;
        let (mut seats, mut ever_seated) = (self.first_seats(), Vec::new());
        let (mut commands, mut inputs) = (vec![0; peers.len()], vec![0; peers.len()]);
        let mut goodbyes = Vec::new();
        for ran in self.ticks.values() {
            let tick = ran.tick;
            assert!(ran.roster.is_sorted_by(|a, b| a.player() < b.player()));
            for change in &ran.roster {
                if let RosterChange::Left {
                    player,
                    reason: Reason::Left,
                    ..
                } = change
                {
                    goodbyes.extend(
                        seats
                            .get(player)
                            .filter(|it| !it.has_dropped)
                            .map(|it| it.name.clone()),
                    );
                }
                if let RosterChange::Joined { player, .. } = change {
                    coverage.note(Situation::SeatReused, ever_seated.contains(player));
                    coverage.note(Situation::LateJoin, tick > self.stage.plan.first_tick());
                    ever_seated.push(*player);
                }
                self.change_seats(&mut seats, change, coverage);
            }
            let has_inputs = ran.inputs.iter().map(|input| &input.0).eq(seats.keys());
            assert!(has_inputs, "tick {tick} has inputs for other seats");
            let given = ran.inputs.iter().filter_map(|it| Some((it.0, it.1?)));
            for (player, order) in given.clone().chain(ran.commands.iter().copied()) {
                let sitter = seats.get(&player).map(|it| (&it.name, it.has_dropped));
                let giver = (&peers[order.peer].name, false);
                assert_eq!(sitter, Some(giver), "{order:?} at {tick}");
            }
            for (_, order) in given {
                assert_eq!(peers[order.peer].inputs.get(order.serial), Some(&order));
                let newest = std::mem::replace(&mut inputs[order.peer], order.serial);
                assert!(order.serial >= newest, "an old input came back at {tick}");
            }
            for (_, order) in &ran.commands {
                let next = peers[order.peer].commands.get(commands[order.peer]);
                assert_eq!(
                    Some(order),
                    next,
                    "commands run once and in order, at {tick}"
                );
                commands[order.peer] += 1;
            }
        }
        for (peer, ran) in peers.iter().zip(commands) {
            let was_replaced = (peers[peer.index + 1..].iter())
                .any(|it| it.name == peer.name && it.was_admitted());
            let said_goodbye =
                peer.has_left && peer.is_seated && !was_replaced && goodbyes.contains(&peer.name);
            let may_lose = !said_goodbye && !self.stage.survivors.contains(&peer.index);
            let lost = peer.commands.len() - ran;
            // A rematch drops the command that was given as it was called.
            let dropped = usize::from(peer.encore.is_some());
            assert!(
                lost <= dropped || may_lose,
                "peer {} lost commands",
                peer.index
            );
            coverage.note(Situation::LostCommand, lost > 0);
        }
    }

    fn first_seats(&self) -> Seats {
        let save = self.stage.plan.save.as_ref();
        save.map(|it| it.seats.clone()).unwrap_or_default()
    }

    pub fn seats_before(&self, tick: u64) -> Seats {
        let mut seats = self.first_seats();
        for change in self.ticks.range(..tick).flat_map(|it| &it.1.roster) {
            self.change_seats(&mut seats, change, &mut Coverage::default());
        }
        seats
    }

    fn change_seats(&self, seats: &mut Seats, change: &RosterChange, coverage: &mut Coverage) {
        let seat = change.player();
        let newcomer = |name: &str, member, data, has_dropped| {
            let sitter = Sitter {
                name: name.into(),
                member,
                has_dropped,
            };
            self.stage.check_newcomer(&sitter, data);
            Some(sitter)
        };
        let ever = Duration::ZERO..Duration::MAX;
        let after = match (change, seats.remove(&seat)) {
            (
                RosterChange::Joined {
                    name, member, data, ..
                },
                None,
            ) => newcomer(name, *member, data, false),
            (
                RosterChange::Reassigned {
                    name, member, data, ..
                },
                Some(old),
            ) => {
                let was_opened = self.stage.opened_seats.iter().any(|it| it.0 == seat);
                assert!(was_opened, "{}'s seat was never opened", old.name);
                coverage.note(Situation::Reassigned, true);
                newcomer(name, *member, data, old.has_dropped)
            }
            (RosterChange::Returned { .. }, Some(old)) if old.has_dropped => Some(Sitter {
                has_dropped: false,
                ..old
            }),
            (RosterChange::Dropped { reason, .. }, Some(old)) if !old.has_dropped => {
                coverage.note(Situation::Drop, true);
                coverage.note(Situation::Absent, *reason == Reason::Absent);
                self.stage.check_departure(&old.name, reason, &ever);
                Some(Sitter {
                    has_dropped: true,
                    ..old
                })
            }
            (RosterChange::Left { reason, .. }, Some(old)) => {
                coverage.note(Situation::Leave, *reason == Reason::Left);
                coverage.note(Situation::Kick, matches!(reason, Reason::Kicked(_)));
                coverage.note(Situation::SeatGivenUp, old.has_dropped);
                self.stage.check_departure(&old.name, reason, &ever);
                None
            }
            (_, before) => panic!("{change:?} in a seat that held {before:?}"),
        };
        seats.extend(after.map(|after| (seat, after)));
    }

    /// No match outruns the fastest clock in it, but for the ticks that Strict seals ahead.
    pub fn check_rate(&self) {
        let (plan, news) = (&self.stage.plan, self.stage.host_news());
        let end = news.iter().find(|it| matches!(it.1, Event::Ended(_)));
        let seconds = end
            .map_or(self.stage.network.elapsed(), |it| it.0)
            .as_secs_f64();
        // Nobody waits for a player's first `delay` ticks.
        let seatings = self
            .ticks
            .values()
            .filter(|ran| !ran.roster.is_empty())
            .count() as u64;
        let ahead = if plan.is_strict() {
            (plan.delay + 2) * (seatings + 2 + u64::from(plan.repairs))
        } else {
            0
        };
        let most =
            (seconds * 1.02 * self.stage.top_speed * plan.tick_rate as f64) as u64 + ahead + 8;
        assert!(
            self.ticks.len() as u64 <= most,
            "{} ticks in {seconds} s",
            self.ticks.len()
        );
    }

    /// Under Strict, what a player holds while running a tick runs exactly `delay` ticks later.
    /// It is later only while earlier values get a tick each.
    pub fn check_delay(&self, coverage: &mut Coverage) {
        let plan = &self.stage.plan;
        if !plan.is_strict() || plan.delay == 0 {
            return;
        }
        for peer in &self.stage.peers {
            // A player who waits for a repair gives no input, and nobody waits for it.
            let is_steady = !self.stage.lost_by_host(peer)
                && !peer.has_reconnected()
                && self.stage.lives(&peer.name).count() == 1
                && !self.stage.was_accused(peer)
                && (plan.ending == Ending::Calm || self.stage.is_host(peer));
            for &(tick, held) in peer.held.iter().filter(|_| is_steady) {
                let (Some(ran), Some(player)) = (self.ticks.get(&(tick + plan.delay)), peer.player)
                else {
                    break;
                };
                let index = peer.index;
                let serial = |order: Option<Order>| order.map(|it| it.serial);
                let last = self.ticks[&(ran.tick - 1)].input(player);
                let input = ran.input(player);
                let is_queued = serial(last) < serial(input) && serial(input) < serial(held);
                assert!(
                    input == held || is_queued,
                    "peer {index} held {held:?} at {tick}, and {input:?} ran"
                );
                coverage.note(Situation::ExactDelay, input == held);
                coverage.note(Situation::QueuedInput, is_queued);
            }
        }
    }
}
