//! What happens to a match during the storm.

use std::time::Duration;

use tickwire::Member;

use super::peer::Peer;
use super::plan::{Draw, fair_link, foul_link};
use super::stage::{Cue, Stage};

/// A number is a peer's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Join,
    Spectate,
    Start,
    /// One of the harms, drawn when it happens, to whoever is there then.
    Harm,
    Cut(usize),
    Heal(usize),
    Restart(usize),
    Resume,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Harm {
    FoulLink,
    CutUp,
    CutDown,
    Partition,
    /// The link comes back just long enough for a reconnect to get partway.
    Flap,
    Freeze,
    FreezeHost,
    SlowLoading,
    Leave,
    Quit,
    Crash,
    Kick,
    Pause,
    Desync,
    Burst,
    Record,
    Join,
    Spectate,
}

/// Each harm, as often as it is to be drawn.
const HARMS: &[(Harm, u64)] = &[
    (Harm::FoulLink, 4),
    (Harm::CutUp, 3),
    (Harm::CutDown, 2),
    (Harm::Partition, 3),
    (Harm::Flap, 3),
    (Harm::Freeze, 3),
    (Harm::FreezeHost, 1),
    (Harm::SlowLoading, 1),
    (Harm::Leave, 1),
    (Harm::Quit, 1),
    (Harm::Crash, 2),
    (Harm::Kick, 1),
    (Harm::Pause, 2),
    (Harm::Desync, 4),
    (Harm::Burst, 3),
    (Harm::Record, 1),
    (Harm::Join, 3),
    (Harm::Spectate, 1),
];

impl Stage {
    pub fn draw_faults(&mut self) {
        let joiners = self.plan.players - usize::from(!self.plan.has_relay);
        let storm = self.plan.storm.as_millis() as u64;
        for (fault, count, from, until) in [
            (Fault::Join, joiners, 0, 100),
            (Fault::Spectate, self.plan.spectators, 0, 500),
            (Fault::Start, 1, 700, 1000),
            (Fault::Harm, self.rng.pick(&[0, 0, 1, 2]), 0, 700),
            (Fault::Harm, self.rng.within(1, 12) as usize, 700, storm),
        ] {
            for _ in 0..count {
                self.later(fault, from, until);
            }
        }
    }

    fn later(&mut self, fault: Fault, from_ms: u64, until_ms: u64) {
        let after = self.rng.millis(from_ms, until_ms);
        self.cue(after, Cue::Fault(fault));
    }

    pub fn inflict(&mut self, fault: Fault) {
        if fault != Fault::Harm {
            self.tell(format!("{fault:?}"));
        }
        match fault {
            Fault::Join | Fault::Spectate if self.host().is_none() => {}
            Fault::Join | Fault::Spectate => {
                let name = format!("P{}", self.peers.len());
                self.join(name, fault == Fault::Spectate, None);
            }
            Fault::Start => self.host().into_iter().for_each(|host| host.start()),
            Fault::Harm => self.harm_someone(),
            Fault::Heal(index) => {
                let (node, link) = (self.peers[index].node, fair_link(&mut self.rng));
                self.network.heal(node, self.host_node);
                self.network.set_links(node, self.host_node, link);
            }
            Fault::Restart(index) => {
                let old = &self.peers[index];
                let (name, spectate, token) = (old.name.clone(), old.is_spectator, old.token);
                let new = self.join(name, spectate, token);
                self.peers[new].is_restart = true;
                self.peers[new].was_kicked = self.peers[index].was_kicked;
            }
            Fault::Resume => {
                let mut sessions = self.peers.iter_mut().filter_map(Peer::live);
                sessions.any(|session| session.set_paused(false).is_ok());
            }
            Fault::Cut(index) => self
                .network
                .partition(self.peers[index].node, self.host_node),
        }
    }

    fn harm_someone(&mut self) {
        let mut ticket = self.rng.below(HARMS.iter().map(|harm| harm.1).sum());
        let drawn = HARMS.iter().find(|(_, weight)| {
            let is_drawn = ticket < *weight;
            ticket = ticket.wrapping_sub(*weight);
            is_drawn
        });
        let harm = drawn.unwrap().0;
        let suits_host = matches!(
            harm,
            Harm::Pause | Harm::Desync | Harm::Burst | Harm::Record
        );
        let victims = self.peers.iter().filter(|it| it.is_live() && !it.has_left);
        let victims = victims.filter(|peer| suits_host || !self.is_host(peer));
        let victims: Vec<_> = victims.map(|peer| peer.index).collect();
        match harm {
            Harm::Join => self.inflict(Fault::Join),
            Harm::Spectate => self.inflict(Fault::Spectate),
            Harm::FreezeHost => self.freeze_host(),
            _ if victims.is_empty() => {}
            _ => {
                let index = self.rng.pick(&victims);
                self.peers[index].is_troubled |= !suits_host;
                self.harm(harm, index);
            }
        }
    }

    /// About as often shorter than the time-out as longer.
    fn outage_ms(&mut self) -> u64 {
        let longest = self.rng.pick(&[400, 2000, 2000, 5000]);
        self.rng.within(longest / 4, longest)
    }

    fn freeze_host(&mut self) {
        let until = self.network.elapsed() + Duration::from_millis(self.outage_ms());
        self.tell(format!("the host freezes until {until:.3?}"));
        self.is_host_troubled = true;
        match &mut self.hub {
            Some(hub) => hub.frozen_until = until,
            None => self.peers[0].frozen_until = until,
        }
    }

    fn harm(&mut self, harm: Harm, index: usize) {
        let outage_ms = self.outage_ms();
        self.tell(format!("{harm:?} of peer {index}, {outage_ms} ms"));
        let (peer, outage) = (&mut self.peers[index], Duration::from_millis(outage_ms));
        match harm {
            Harm::Freeze => peer.frozen_until = self.network.elapsed() + outage,
            Harm::SlowLoading => (peer.engine.defers_loading, peer.loading_time) = (true, outage),
            Harm::Burst => peer.burst(&self.plan),
            Harm::Record => peer.record(),
            Harm::Leave => {
                peer.command(40);
                peer.live().unwrap().leave("");
                (peer.has_left, peer.is_busy) = (true, false);
            }
            // The game exits without waiting, so its goodbye may be lost.
            Harm::Quit => peer.exit(),
            Harm::Crash => {
                self.network.kill(peer.node);
                peer.exit();
                if self.rng.chance(0.85) {
                    self.later(Fault::Restart(index), 0, outage_ms);
                }
            }
            Harm::Kick => {
                let name = peer.name.clone();
                let members = self.host().map(|host| host.members()).unwrap_or_default();
                if let Some(member) = members.iter().find(|member| member.name() == name) {
                    self.kick(member);
                }
            }
            Harm::Pause => {
                peer.live().unwrap().set_paused(true).ok();
                self.later(Fault::Resume, 0, outage_ms);
            }
            Harm::Desync => {
                let world = &mut peer.engine.world;
                let part = [&mut world.units, &mut world.walls];
                // Few values, so that two players sometimes go wrong in the same way.
                part[self.rng.pick(&[0usize, 0, 1])][self.rng.pick(&[0, 0, 1])].health += 1;
            }
            _ => self.harm_link(harm, index, outage_ms),
        }
    }

    fn harm_link(&mut self, harm: Harm, index: usize, mut outage_ms: u64) {
        let (node, host) = (self.peers[index].node, self.host_node);
        match harm {
            Harm::FoulLink => {
                self.network.set_link(node, host, foul_link(&mut self.rng));
                self.network.set_link(host, node, foul_link(&mut self.rng));
                outage_ms *= 2;
            }
            Harm::CutUp => self.network.cut(node, host),
            Harm::CutDown => self.network.cut(host, node),
            _ => self.network.partition(node, host),
        }
        if harm == Harm::Flap {
            let back = self.rng.within(1000, 1800);
            let cut = back + self.rng.within(50, 700);
            self.later(Fault::Heal(index), back, back);
            self.later(Fault::Cut(index), cut, cut);
            outage_ms += cut;
        }
        self.later(Fault::Heal(index), outage_ms, outage_ms);
    }

    pub fn kick(&mut self, member: &Member) {
        if self.host().is_some_and(|mut host| host.kick(member)) {
            self.tell(format!("{} is kicked", member.name()));
            let namesakes = self.peers.iter_mut().filter(|it| it.name == member.name());
            namesakes.for_each(|peer| peer.was_kicked = true);
        }
    }
}
