//! Judges a match that has been played: its ends, its news, its recordings and its memory.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire::{Event, MAX_COMMAND_BYTES, Reason, StepError};

use super::coverage::{Coverage, Situation};
use super::game::{Ran, Replay};
use super::peer::{News, Peer};
use super::plan::Ending;
use super::stage::Stage;
use super::timeline::Timeline;

/// What a session or a relay may hold besides snapshots and large orders.
const BASE_FOOTPRINT_BYTES: usize = 1 << 20;
/// A running match reserves this for the replay in its reports.
const TAPE_BYTES: usize = 4 << 20;

fn pauses(news: &News) -> impl Iterator<Item = (bool, u64, u16)> {
    news.iter().filter_map(|(_, event)| match event {
        Event::Paused { tick, by, .. } => Some((true, tick.get(), by.get())),
        Event::Resumed { tick, by, .. } => Some((false, tick.get(), by.get())),
        _ => None,
    })
}

impl Stage {
    pub fn check(&mut self) -> Coverage {
        self.check_heirs();
        self.check_ids();
        let mut coverage = std::mem::take(&mut self.coverage);
        let hub = self.hub.as_ref();
        let relayed = hub.and_then(|hub| hub.recording.play(self.plan.ballast_bytes));
        self.check_news(self.host_news(), hub.map_or(self.peers.first(), |_| None));
        self.check_removals();
        if (relayed.as_ref())
            .is_some_and(|it| self.plan.is_strict() && self.adopted_a_lost_draft(it))
        {
            self.save = None;
            return coverage;
        }
        let timeline = Timeline::agree(self, relayed.as_ref().map(|it| &it.engine), &mut coverage);
        timeline.check_content(&mut coverage);
        timeline.check_delay(&mut coverage);
        timeline.check_rate();
        self.check_verdicts(&mut coverage);
        self.check_reports(&mut coverage);
        if let Some(replay) = &relayed {
            let ticks = replay.engine.ticks().count() as u64;
            assert_eq!(self.plan.first_tick() + ticks, timeline.end());
            self.check_alarm(replay, &self.peers);
        }
        for peer in &self.peers {
            self.check_news(&peer.news, Some(peer));
            self.check_end(peer, timeline.end());
            self.check_game_settings(peer);
            self.check_recording(peer, &mut coverage);
            self.note_peer(peer, &mut coverage);
        }
        self.check_memory();
        self.note_match(&mut coverage);
        let seats = self.save.as_ref().map(|it| timeline.seats_before(it.tick));
        if let Some((save, seats)) = self.save.as_mut().zip(seats) {
            save.seats = seats;
        }
        coverage
    }

    /// Whether a Strict relay went on with the last world left, though that had run input which never
    /// reached the relay. No one timeline holds for such a match.
    fn adopted_a_lost_draft(&self, relayed: &Replay) -> bool {
        let sealed = BTreeMap::from_iter(relayed.engine.ticks().map(|ran| (ran.tick, ran)));
        let players = || self.peers.iter().filter(|peer| peer.was_seated);
        players().any(|peer| {
            let went_on = peer.engine.stretches.iter().any(|stretch| {
                let drafts = self.plan.delay as usize + 1;
                let body = &stretch[..stretch.len().saturating_sub(drafts)];
                let inputs = |ran: &Ran| sealed.get(&ran.tick).map(|it| it.inputs != ran.inputs);
                body.iter().any(|ran| inputs(ran) == Some(true))
            });
            // Everyone else who had the world went, or lost it, after this player's drop.
            let was_last = players().filter(|it| it.name != peer.name).all(|other| {
                !other.is_live_throughout(&(other.born_at..self.end_asked_at))
                    || self.removals(&other.name).next().is_some()
                    || !other.playing.touches(
                        &(Duration::ZERO..peer.admissions().nth(1).unwrap_or(Duration::MAX)),
                    )
            });
            went_on && was_last && self.was_dropped(peer)
        })
    }

    /// Whether the host lost a connection of this peer's or a namesake's before the match's end.
    pub fn lost_by_host(&self, peer: &Peer) -> bool {
        self.host_news().iter().any(|(_, event)| match event {
            Event::MemberDropped(member, _) | Event::MemberLeft(member, _) => {
                member.name() == peer.name
            }
            _ => false,
        })
    }

    fn check_game_settings(&self, peer: &Peer) {
        let is_last = peer
            .game_settings
            .iter()
            .all(|it| *it == self.game_settings);
        assert!(is_last, "peer {} began with old settings", peer.index);
    }

    fn check_news(&self, news: &News, peer: Option<&Peer>) {
        for (at, event) in news {
            match event {
                Event::MemberDropped(member, reason) | Event::MemberLeft(member, reason) => {
                    self.check_departure(member.name(), reason, &(Duration::ZERO..*at));
                }
                Event::Reconnecting(reason) => self.check_reconnect(peer.unwrap(), reason, *at),
                Event::StepFailed(StepError::NotSaved(_)) if peer.unwrap().engine.cannot_save => {}
                Event::StepFailed(_) | Event::Undecodable { .. } | Event::RecordingFailed(_) => {
                    panic!("{event:?}")
                }
                Event::BackInLobby => assert!(self.lost_its_world(), "nobody called a rematch"),
                Event::Unchecked(players) => {
                    let mut survivors = self.survivors.iter().map(|&it| self.peers[it].player);
                    assert!(!survivors.any(|it| it.is_some_and(|it| players.contains(&it))));
                }
                _ => {}
            }
        }
        // A host that was repaired skipped some frames.
        if self.plan.has_relay || self.peers[0].engine.stretches.len() < 2 {
            let sealed: Vec<_> = pauses(self.host_news()).collect();
            let is_whole = self.plan.has_relay || self.plan.ending != Ending::Crash;
            assert!(!is_whole || pauses(news).all(|pause| sealed.contains(&pause)));
        }
    }

    /// A recording plays as the ticks that its peer ran, from soon after it began to the last.
    fn check_recording(&self, peer: &Peer, coverage: &mut Coverage) {
        let Some((recording, before)) = &peer.recording else {
            return;
        };
        let replay = recording.play(self.plan.ballast_bytes);
        let played: Vec<_> = replay.iter().flat_map(|it| it.engine.ticks()).collect();
        let ran: Vec<_> = peer.engine.ticks().skip(*before).collect();
        let (index, counts) = (peer.index, (played.len(), ran.len()));
        // A game that exits without waiting loses what follows a snapshot that is not yet compressed.
        let may_lack = if peer.ended.is_some() {
            0
        } else {
            3 * self.plan.ticks_per_poll()
        };
        // One that is waiting for a repair can only save in the poll after that is called off.
        let late = if self.was_accused(peer) {
            self.plan.ticks_per_poll()
        } else {
            0
        };
        let is_whole = (0..=late.min(ran.len())).any(|late| {
            ran[late..].starts_with(&played) && ran.len() - late - played.len() <= may_lack
        });
        assert!(is_whole, "peer {index}'s replay differs: {counts:?}");
        if let Some(replay) = &replay {
            self.check_alarm(replay, std::slice::from_ref(peer));
        }
        coverage.note(Situation::Replay, !played.is_empty());
        coverage.note(Situation::MidMatchReplay, !played.is_empty() && *before > 0);
    }

    /// A replay raises an alarm only if the checksums in it came from a world with a planted desync.
    fn check_alarm(&self, replay: &Replay, sources: &[Peer]) {
        let mut inspected = sources.iter().flat_map(|peer| &peer.engine.inspected);
        let is_pure = inspected.all(|(_, world)| world.is_pure());
        assert!(!(is_pure && replay.found_desync), "a replay's false alarm");
    }

    fn check_memory(&self) {
        let plan = &self.plan;
        // A large order is in several queues at once, and each grows by doubling.
        let large: usize = self.peers.iter().map(|peer| peer.large_order_bytes).sum();
        let limit = BASE_FOOTPRINT_BYTES + 16 * large + 6 * plan.ballast_bytes;
        let peers = self.peers.iter();
        let peers = peers.map(|it| (it.footprint_bytes, it.ended.is_some(), self.is_host(it)));
        let hub = (self.hub.iter()).map(|it| (it.footprint_bytes, it.has_ended, true));
        for (bytes, has_ended, is_host) in peers.chain(hub) {
            // A host writes a large frame out once for each connection.
            let copies =
                2 * large.min(2 * MAX_COMMAND_BYTES) * plan.max_players() * usize::from(is_host);
            let limit = limit + copies + if has_ended { 0 } else { TAPE_BYTES };
            assert!(bytes <= limit, "a session held {bytes} bytes, over {limit}");
        }
    }

    fn note_peer(&self, peer: &Peer, coverage: &mut Coverage) {
        let repairs = peer.count(|event| matches!(event, Event::Repaired(_)));
        assert!(repairs <= self.plan.repairs as usize, "too many repairs");
        let is_back = peer.has_reconnected() && peer.is_seated;
        let reloads = peer.engine.stretches.len().saturating_sub(1 + repairs);
        let has_run = peer.engine.ticks().next().is_some();
        coverage.note(Situation::Resume, is_back && reloads == 0);
        coverage.note(Situation::SnapshotRejoin, is_back && reloads > 0);
        coverage.note(Situation::Restart, peer.is_restart && peer.is_seated);
        coverage.note(Situation::Repair, repairs > 0);
        coverage.note(Situation::HostRepair, repairs > 0 && self.is_host(peer));
        let is_paused_at = |at: Duration| {
            self.watch
                .unpaused(&(at..at + Duration::from_millis(1)))
                .is_zero()
        };
        for (at, event) in &peer.news {
            match event {
                Event::Repaired(_) => coverage.note(Situation::RepairInPause, is_paused_at(*at)),
                Event::Admitted => coverage.note(
                    Situation::ReturnInPause,
                    peer.is_restart && is_paused_at(*at),
                ),
                Event::Ended(Reason::Replaced) => coverage.note(Situation::Replaced, true),
                Event::Ended(Reason::SeatGiven) => coverage.note(Situation::SeatGiven, true),
                Event::Ended(Reason::Banned(_)) => {
                    coverage.note(Situation::BanHeld, !peer.was_admitted())
                }
                Event::Reconnecting(_) => coverage.note(
                    Situation::LobbyRedial,
                    self.watch.was_in_lobby(*at) && has_run,
                ),
                Event::MemberChanged(member) => coverage.note(
                    Situation::MemberData,
                    member.name() != peer.name && !member.data().is_empty(),
                ),
                Event::Ended(Reason::Full) => coverage.note(Situation::Full, true),
                Event::Ended(Reason::SeatExpired) => coverage.note(Situation::SeatExpired, true),
                Event::Ended(Reason::Kicked(_)) => coverage.note(
                    Situation::KickHeardOnReturn,
                    peer.kicked_at.is_some_and(|it| it < peer.born_at),
                ),
                _ => {}
            }
        }
        let was_banned = self.bans_on(&peer.name).any(|it| it.end < peer.born_at);
        coverage.note(Situation::Unbanned, was_banned && peer.was_admitted());
        let was_cut = peer.cuts.touches(&(Duration::ZERO..Duration::MAX));
        coverage.note(
            Situation::ShortOutage,
            was_cut && has_run && !self.lost_by_host(peer),
        );
        coverage.note(Situation::Spectator, peer.is_spectator && has_run);
    }

    fn note_match(&self, coverage: &mut Coverage) {
        let plan = &self.plan;
        coverage.note(Situation::SettingsChanged, !self.game_settings.is_empty());
        for (at, event) in self.host_news() {
            if let Event::MemberDropped(_, why) | Event::MemberLeft(_, why) = event {
                let is_loading = !self.watch.was_in_lobby(*at) && !self.watch.had_started(*at);
                coverage.note(
                    Situation::DropWhileLoading,
                    is_loading && *why == Reason::TimedOut,
                );
                coverage.note(Situation::TooFarBehind, *why == Reason::TooFarBehind);
                coverage.note(Situation::LoadingTimedOut, *why == Reason::LoadingTimedOut);
            }
        }
        coverage.note(Situation::Pause, pauses(self.host_news()).count() > 0);
        coverage.note(Situation::Ban, !self.bans.is_empty());
        coverage.note(Situation::Paced, !plan.is_strict());
        coverage.note(Situation::Strict, plan.is_strict());
        coverage.note(Situation::Relay, plan.has_relay);
        coverage.note(Situation::SavedGame, plan.saved_at.is_some());
        coverage.note(Situation::LongDelay, plan.delay > 32);
        coverage.note(Situation::CalmEnd, !self.survivors.is_empty());
        coverage.note(Situation::AbruptEnd, plan.ending != Ending::Calm);
        coverage.note(Situation::HostCrash, plan.ending == Ending::Crash);
    }
}
