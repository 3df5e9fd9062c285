//! What a match must do once the network has healed: first while it stays paused, and then running.

use tickwire::{Activity, Event, Reason, State};

use super::coverage::Situation;
use super::peer::Peer;
use super::plan::{Draw, ENDLESS_GRACE};
use super::stage::Stage;

impl Stage {
    fn live_peers(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(|peer| peer.is_live())
    }

    fn has_players(&self) -> bool {
        self.live_peers().any(|peer| !peer.is_spectator)
    }

    /// Everyone who has not ended must finish loading and get in, though nobody resumes the match.
    pub fn demand_entry(&mut self) {
        self.demand("entry", |stage| {
            stage.clear_the_way();
            let is_in = |peer: &Peer| peer.playing.holds() && !peer.has_left;
            !stage.has_players() || stage.live_peers().all(is_in)
        });
    }

    /// A pause holds up no repair, and keeps nobody from a free seat.
    pub fn demand_progress_in_pause(&mut self) {
        if !self.watch.is_paused() || !self.has_players() {
            return;
        }
        self.coverage.note(Situation::HeldPause, true);
        self.demand("repair in the pause", |stage| {
            !stage.live_peers().any(|peer| stage.is_repair_due(peer))
        });
        self.demand_entry();
        self.hand_over_a_seat();
    }

    /// Whether a verdict found the peer's present world wrong, and it can have a better one.
    fn is_repair_due(&self, peer: &Peer) -> bool {
        let is_odd = self.host_news().iter().any(|(_, event)| {
            let Event::Desync(verdict) = event else {
                return false;
            };
            // Of two who tie, the first wins.
            let odd = match verdict.players() {
                [_, second] if verdict.is_tie() => std::slice::from_ref(second),
                _ if verdict.is_tie() => &[],
                named => named,
            };
            // The loser of a tie may have been right, and its world the last one left.
            let mut inspected = peer.engine.inspected.iter();
            peer.engine.loaded_at < verdict.tick().get()
                && inspected.any(|(tick, world)| *tick == verdict.tick().get() && !world.is_pure())
                && peer.player.is_some_and(|seat| odd.contains(&seat))
        });
        let mut donors = self.live_peers().filter(|it| it.can_donate());
        is_odd
            && self.accusations(peer).count() <= self.plan.repairs as usize
            && donors.any(|it| it.engine.world.is_pure() && it.playing.holds())
            && !peer.engine.world.is_pure()
    }

    /// One player leaves the paused match, and a newcomer must get in.
    fn hand_over_a_seat(&mut self) {
        let players = self
            .peers
            .iter()
            .filter(|it| it.is_live() && !it.is_spectator);
        let leavers = players.clone().filter(|peer| {
            let mut others = players.clone().filter(|it| it.index != peer.index);
            !self.is_host(peer) && others.any(|it| it.can_donate() && !self.was_accused(it))
        });
        let leavers = Vec::from_iter(leavers.map(|peer| peer.index));
        if leavers.is_empty() || !self.plan.late_join || !self.watch.is_paused() {
            return;
        }
        let leaver = self.rng.pick(&leavers);
        self.tell(format!("peer {leaver} makes room"));
        self.peers[leaver].leave();
        // An inquiry into a desync goes without a leaver's answers.
        self.peers[leaver].was_harmed |= self.peers.iter().any(|it| !it.engine.world.is_pure());
        self.demand("free seat in the pause", |stage| {
            let members = stage.host().map(|it| it.members()).unwrap_or_default();
            let name = &stage.peers[leaver].name;
            members.iter().all(|member| member.name() != name)
        });
        let newcomer = self.join(self.new_name(), false, None);
        self.peers[newcomer].calm_down();
        self.demand_entry();
        let end = &self.peers[newcomer].ended;
        // The check that comes with its snapshot may find that the only world which can be saved is wrong.
        let is_donor = |peer: &Peer| peer.can_donate() && !self.was_accused(peer);
        let fails_to_save = self.live_peers().any(|it| it.engine.cannot_save);
        if *end == Some(Reason::NoSnapshot) && fails_to_save && !self.live_peers().any(is_donor) {
            return;
        }
        assert_eq!(end, &None, "a newcomer can't have the free seat");
        let is_paused = self.peers[newcomer].live().unwrap().state() == State::Paused;
        self.coverage.note(Situation::SeatTakenInPause, is_paused);
    }

    /// Everyone who has not ended must get a new command through, and run ticks sealed after the storm.
    pub fn demand_progress(&mut self) {
        let Some(host) = self.host() else { return };
        let tick = host.tick() + 2;
        self.peers.iter_mut().for_each(|peer| peer.command(8));
        let tick = tick.max(self.plan.first_tick()) + self.plan.delay;
        self.demand("progress", |stage| {
            stage.clear_the_way();
            stage.resume();
            if !stage.has_players() {
                return true;
            }
            let is_done = stage.live_peers().all(|peer| peer.is_up_to_date(tick))
                && stage.is_data_shared()
                && stage.has_no_laggard();
            if is_done {
                stage.survivors = stage.live_peers().map(|peer| peer.index).collect();
            }
            is_done
        });
    }

    /// Whether the host has heard that everyone is within a second of where the input delay puts them.
    fn has_no_laggard(&mut self) -> bool {
        let most = 2 * self.plan.delay + 8 + self.plan.tick_rate;
        let members = self.host().map(|it| it.members()).unwrap_or_default();
        let is_here = |name| self.lives(name).any(Peer::is_live);
        let mut here = members.iter().filter(|it| is_here(it.name()));
        here.all(|it| it.activity() == Activity::Live && u64::from(it.lag().ticks_behind) <= most)
    }

    fn resume(&mut self) {
        for session in self.peers.iter_mut().filter_map(Peer::live) {
            if session.state() == State::Paused {
                self.watch.is_resuming |= session.set_paused(false).is_ok();
            }
        }
    }

    /// Does what people would: ends the lobby, and kicks the dead if no time-out will, or if a
    /// relay would wait for their world for longer than anyone cares to.
    fn clear_the_way(&mut self) {
        self.host().into_iter().for_each(|host| host.start());
        let awaits_world = self.plan.has_relay
            && self.plan.grace == ENDLESS_GRACE
            && self.live_peers().all(|it| it.engine.stretches.is_empty());
        if self.plan.timeout.is_none() || awaits_world {
            let members = self.host().map(|host| host.members()).unwrap_or_default();
            for member in members {
                let has_come = self.lives(member.name()).next().is_some();
                if has_come && !self.lives(member.name()).any(Peer::is_live) {
                    self.kick(&member);
                }
            }
        }
    }
}
