//! What happens to a match during the storm.

use std::time::Duration;

use tickwire::{Activity, MAX_COMMAND_BYTES, Member, PlayerId, State};

use super::coverage::Situation;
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
    /// A harm to someone who is loading.
    HarmLoader,
    ChangeSettings,
    /// A pause that nobody ends during the storm.
    HoldPause,
    /// A desync, just before that pause.
    Desync,
    Cut(usize),
    Heal(usize),
    Restart(usize),
    Resume,
    RestoreLine,
    Save,
    /// The owner of this seat in the saved match comes.
    Heir(PlayerId),
    /// A held seat is opened, and a newcomer comes for it.
    OpenSeat,
    ChangeData,
    /// A stranger comes from this peer's address.
    Disguise(usize),
    /// By the ban's number.
    Unban(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Harm {
    FoulLink,
    CutUp,
    CutDown,
    Partition,
    /// The link comes back just long enough for a reconnect to get partway.
    Flap,
    /// Everyone is cut off at once.
    Blackout,
    Freeze,
    FreezeHost,
    /// The host's line narrows.
    Squeeze,
    /// The window polls five times a second.
    Background,
    SetSpeed,
    SlowLoading,
    Leave,
    Quit,
    Crash,
    /// Everyone but the host crashes.
    MassCrash,
    /// A second game starts with the token of one that still runs.
    Twin,
    Kick,
    Ban,
    OpenSeat,
    ChangeData,
    Pause,
    Desync,
    Burst,
    Record,
    Join,
    Spectate,
}

impl Harm {
    fn suits_host(self) -> bool {
        matches!(
            self,
            Self::Pause
                | Self::Desync
                | Self::Burst
                | Self::Record
                | Self::ChangeData
                | Self::Background
                | Self::SetSpeed
        )
    }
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
    (Harm::Squeeze, 4),
    (Harm::Background, 2),
    (Harm::SetSpeed, 1),
    (Harm::SlowLoading, 1),
    (Harm::Leave, 1),
    (Harm::Quit, 1),
    (Harm::Crash, 2),
    (Harm::Blackout, 1),
    (Harm::MassCrash, 1),
    (Harm::Twin, 1),
    (Harm::Kick, 1),
    (Harm::Ban, 1),
    (Harm::OpenSeat, 2),
    (Harm::ChangeData, 2),
    (Harm::Pause, 2),
    (Harm::Desync, 4),
    (Harm::Burst, 3),
    (Harm::Record, 1),
    (Harm::Join, 3),
    (Harm::Spectate, 1),
];

const LOADER_HARMS: &[Harm] = &[
    Harm::Partition,
    Harm::Partition,
    Harm::CutDown,
    Harm::Freeze,
    Harm::Crash,
    Harm::Crash,
    Harm::Twin,
    Harm::Kick,
];

impl Stage {
    pub fn draw_faults(&mut self) {
        let joiners = match self.plan.save {
            Some(_) => 0,
            None => self.plan.players - usize::from(!self.plan.has_relay),
        };
        self.draw_heirs();
        let storm = self.plan.storm.as_millis() as u64;
        // Some lobbies wait for a latecomer for longer than a time-out.
        let late = usize::from(joiners > 0 && self.rng.chance(0.1));
        let wait = 1800 * late as u64;
        for (fault, count, from, until) in [
            (Fault::Join, joiners - late, 0, 100),
            (Fault::Join, late, wait, wait + 100),
            (Fault::Spectate, self.plan.spectators, 0, 500),
            (Fault::ChangeSettings, self.rng.pick(&[0, 0, 1, 3]), 0, 600),
            (Fault::ChangeData, self.rng.pick(&[0, 1, 2]), 0, 600),
            (Fault::Save, self.plan.is_saved.into(), 1200, storm),
            (Fault::Start, 1, wait + 700, wait + 1000),
            (Fault::Harm, self.rng.pick(&[0, 0, 1, 2]), 0, 700),
            (Fault::Harm, self.rng.within(1, 12) as usize, 700, storm),
        ] {
            for _ in 0..count {
                self.later(fault, from, until);
            }
        }
        if self.plan.holds_pause {
            let at = self.rng.within(1200, storm - 500);
            self.later(Fault::HoldPause, at, at);
            if self.plan.repairs > 0 {
                self.later(Fault::Desync, at - 500, at);
            }
        }
    }

    pub fn later(&mut self, fault: Fault, from_ms: u64, until_ms: u64) {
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
                self.join(self.new_name(), fault == Fault::Spectate, None);
            }
            Fault::Start => self.host().into_iter().for_each(|host| host.start()),
            Fault::Harm => self.harm_someone(),
            Fault::HarmLoader => {
                let harm = self.rng.pick(LOADER_HARMS);
                self.harm_one_of(harm, |peer| {
                    peer.session
                        .as_ref()
                        .is_some_and(|it| it.state() == State::Loading)
                });
            }
            Fault::Desync => self.harm_one_of(Harm::Desync, |_| true),
            Fault::ChangeData => self.harm_one_of(Harm::ChangeData, |_| true),
            Fault::RestoreLine => self.restore_line(),
            Fault::Save => self.save(),
            Fault::Heir(seat) => self.join_as_heir(seat),
            Fault::OpenSeat => self.open_seat(),
            Fault::Disguise(index) => self.start_stranger(index),
            Fault::Unban(number) => self.unban(number),
            Fault::ChangeSettings => self.change_settings(),
            Fault::HoldPause => {
                let mut sessions = self.peers.iter_mut().filter_map(Peer::live);
                self.is_pause_held = sessions.any(|session| session.set_paused(true).is_ok());
                self.watch.is_resuming &= !self.is_pause_held;
            }
            Fault::Heal(index) => {
                self.peers[index].cuts.close(self.network.elapsed());
                let (node, link) = (self.peers[index].node, fair_link(&mut self.rng));
                self.network.heal(node, self.host_node);
                self.network.set_links(node, self.host_node, link);
            }
            Fault::Restart(index) => self.restart(index),
            Fault::Resume if self.is_pause_held => {}
            Fault::Resume => {
                let mut sessions = self.peers.iter_mut().filter_map(Peer::live);
                self.watch.is_resuming |= sessions.any(|session| session.set_paused(false).is_ok());
            }
            Fault::Cut(index) => {
                let peer = &mut self.peers[index];
                peer.cuts.open(self.network.elapsed());
                self.network.partition(peer.node, self.host_node);
            }
        }
    }

    fn change_settings(&mut self) {
        let mut bytes = vec![0; self.rng.pick(&[1, 8, 3000])];
        self.rng.fill(&mut bytes);
        if self.host().is_some_and(|it| it.set_game_settings(&bytes)) {
            self.game_settings = bytes;
        }
    }

    fn open_seat(&mut self) {
        let members = self.host().map(|it| it.members()).unwrap_or_default();
        let mut held = members
            .iter()
            .filter(|it| it.activity() == Activity::Dropped);
        if let Some((seat, member)) = held.find_map(|it| Some((it.player()?, it)))
            && self.host().is_some_and(|host| host.open_seat(seat))
        {
            self.tell(format!("{}'s seat is opened", member.name()));
            self.opened_seats.push((seat, member.name().into()));
            self.later(Fault::Join, 0, 300);
        }
    }

    /// Starts a game with a new name and no token, on this peer's computer.
    fn start_stranger(&mut self, index: usize) {
        let new = self.join(self.new_name(), self.peers[index].is_spectator, None);
        self.set_address(new, self.peers[index].address);
    }

    /// Starts a game with this peer's token. If it never got one, that is a stranger.
    fn restart(&mut self, index: usize) {
        let old = &self.peers[index];
        let (spectate, token, kicked_at) = (old.is_spectator, old.token, old.kicked_at);
        if token.is_none() {
            return self.start_stranger(index);
        }
        let new = self.join(old.name.clone(), spectate, token);
        self.set_address(new, self.peers[index].address);
        self.peers[new].is_restart = true;
        self.peers[new].kicked_at = kicked_at;
    }

    fn harm_someone(&mut self) {
        let mut ticket = self.rng.below(HARMS.iter().map(|harm| harm.1).sum());
        let drawn = HARMS.iter().find(|(_, weight)| {
            let is_drawn = ticket < *weight;
            ticket = ticket.wrapping_sub(*weight);
            is_drawn
        });
        match drawn.unwrap().0 {
            Harm::Join => self.inflict(Fault::Join),
            Harm::Spectate => self.inflict(Fault::Spectate),
            Harm::OpenSeat => self.open_seat(),
            Harm::FreezeHost => self.freeze_host(),
            Harm::Squeeze => {
                let millis = self.outage_ms();
                self.squeeze_line(millis);
            }
            Harm::Blackout => self.harm_all(Harm::Partition, Situation::Blackout),
            Harm::MassCrash => self.harm_all(Harm::Crash, Situation::MassCrash),
            harm => self.harm_one_of(harm, |_| true),
        }
    }

    fn victims(&self, harm: Harm) -> Vec<usize> {
        let victims = self.peers.iter().filter(|it| it.is_live() && !it.has_left);
        let victims = victims.filter(|peer| harm.suits_host() || !self.is_host(peer));
        // With a third game, or one that is not in yet, it would be open which is the older.
        let victims = victims.filter(|peer| {
            let is_newest = self.lives(&peer.name).all(|it| it.index <= peer.index);
            match harm {
                Harm::Twin => {
                    is_newest && peer.was_admitted() && self.removals(&peer.name).next().is_none()
                }
                Harm::Crash => is_newest,
                _ => true,
            }
        });
        victims.map(|peer| peer.index).collect()
    }

    fn harm_one_of(&mut self, harm: Harm, is_wanted: fn(&Peer) -> bool) {
        let mut victims = self.victims(harm);
        victims.retain(|&index| is_wanted(&self.peers[index]));
        if !victims.is_empty() {
            let (index, outage_ms) = (self.rng.pick(&victims), self.outage_ms());
            self.harm(harm, index, outage_ms);
        }
    }

    fn harm_all(&mut self, harm: Harm, situation: Situation) {
        let (victims, outage_ms) = (self.victims(harm), self.outage_ms());
        self.coverage.note(situation, victims.len() > 1);
        for index in victims {
            self.harm(harm, index, outage_ms);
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
        self.host_stalls.add(self.network.elapsed()..until);
        match &mut self.hub {
            Some(hub) => hub.frozen_until = until,
            None => self.peers[0].frozen_until = until,
        }
    }

    fn harm(&mut self, harm: Harm, index: usize, outage_ms: u64) {
        let now = self.network.elapsed();
        self.tell(format!("{harm:?} of peer {index}, {outage_ms} ms"));
        let (peer, outage) = (&mut self.peers[index], Duration::from_millis(outage_ms));
        peer.was_harmed |= !harm.suits_host();
        match harm {
            Harm::Freeze => {
                peer.frozen_until = now + outage;
                peer.stalls.add(now..peer.frozen_until);
            }
            Harm::SlowLoading => {
                peer.engine.defers_loading = true;
                peer.loading_time = outage;
            }
            Harm::Background => {
                peer.background.add(now..now + 3 * outage);
                self.coverage.note(Situation::Background, true);
            }
            Harm::SetSpeed => {
                let speed = self.rng.pick(&[0.5, 1.0, 2.0]);
                if peer.live().unwrap().set_speed(speed).is_ok() {
                    self.top_speed = self.top_speed.max(speed);
                    self.coverage.note(Situation::SpeedSet, true);
                }
            }
            Harm::Twin => self.restart(index),
            Harm::Burst => {
                peer.burst(&self.plan);
                peer.bursts.push(now);
                self.has_wide_burst |= self.plan.command_budget > 480;
                let sealed_at = now + self.plan.period() * self.plan.delay as u32;
                (self.huge_frames)
                    .extend((self.plan.command_budget >= MAX_COMMAND_BYTES).then_some(sealed_at));
            }
            Harm::Record => peer.record(),
            Harm::ChangeData => peer.change_data(),
            Harm::Leave => peer.leave(),
            // The game exits without waiting, so its goodbye may be lost.
            Harm::Quit => peer.exit(now),
            Harm::Crash => {
                self.network.kill(peer.node);
                peer.exit(now);
                if self.rng.chance(0.1) {
                    peer.token = None;
                }
                if self.rng.chance(0.85) {
                    self.later(Fault::Restart(index), 0, outage_ms);
                }
            }
            Harm::Kick | Harm::Ban => {
                let name = peer.name.clone();
                if self.rng.chance(0.4) {
                    self.harm_link(Harm::Partition, index, outage_ms);
                }
                if harm == Harm::Ban {
                    self.ban(index);
                } else if let Some(member) = self.member(&name) {
                    self.kick(&member);
                }
            }
            Harm::Pause => {
                self.watch.is_resuming &= peer.live().unwrap().set_paused(true).is_err();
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
        let mut is_outage = true;
        match harm {
            Harm::FoulLink => {
                let [up, down] = [(); 2].map(|()| foul_link(&mut self.rng));
                self.network.set_link(node, host, up.0);
                self.network.set_link(host, node, down.0);
                is_outage = up.1 || down.1;
                outage_ms *= 2;
            }
            Harm::CutUp => self.network.cut(node, host),
            Harm::CutDown => self.network.cut(host, node),
            _ => self.network.partition(node, host),
        }
        if is_outage {
            self.peers[index].cuts.open(self.network.elapsed());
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
            let now = self.network.elapsed();
            namesakes.for_each(|peer| peer.kicked_at = peer.kicked_at.or(Some(now)));
        }
    }
}
