//! Plays one seed's match: the storm, the calm and the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use tickwire::sim::{Network, NodeId, Rng};
use tickwire::transport::Identity;
use tickwire::{Event, Member, PlayerId, SeatToken, Session, State};

use super::bans::Ban;
use super::coverage::{Coverage, Situation};
use super::faults::Fault;
use super::game::World;
use super::host::{Host, Hub};
use super::peer::{News, Peer};
use super::plan::{Draw, Ending, Plan, fair_link};
use super::saves::Save;
use super::spans::Spans;
use super::watch::Watch;

/// How long a healed match may take to show progress or to end. The longest time-outs, for a dump and
/// for a snapshot's donor, are 30 s each.
const PATIENCE: Duration = Duration::from_secs(150);
/// How long a host that closes, and one that finishes, waits for a player's last inputs.
const CLOSE_WAIT: Duration = Duration::from_millis(980);
const FINISH_WAIT: Duration = Duration::from_millis(4900);
/// For what a healed link still has to resend, and for the time-outs that are about to fire.
const AFTERMATH: Duration = Duration::from_millis(1500);

const SEND_BUFFER_BYTES: usize = 512 << 10;
const NARROWING_TIME: Duration = Duration::from_secs(5);
const LONG_FRAME: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cue {
    Peer(usize),
    Relay,
    Fault(Fault),
}

pub struct Stage {
    pub plan: Plan,
    pub network: Network,
    pub host_node: NodeId,
    /// Without a relay, the first is the host.
    pub peers: Vec<Peer>,
    pub hub: Option<Hub>,
    /// When the host was frozen.
    pub host_stalls: Spans,
    /// When the host took its line for too thin for play, and so for any download.
    pub thin_line: Spans,
    /// When a burst was given under a budget that seals it in one frame.
    pub huge_frames: Vec<Duration>,
    /// Whether any was given under a budget over the default.
    pub has_wide_burst: bool,
    pub watch: Watch,
    /// The highest that anyone set.
    pub top_speed: f64,
    /// The last value that the host set.
    pub game_settings: Vec<u8>,
    /// Whether the pause that lasts through the healing has been asked for.
    pub is_pause_held: bool,
    pub bans: Vec<Ban>,
    /// The seats that the host has opened to newcomers, and whose they were.
    pub opened_seats: Vec<(PlayerId, String)>,
    pub save: Option<Save>,
    /// Those who showed progress after the storm.
    pub survivors: Vec<usize>,
    pub end_asked_at: Duration,
    pub coverage: Coverage,
    pub story: Vec<(Duration, String)>,
    pub rng: Rng,
    is_stormy: bool,
    epoch: Instant,
    cues: BinaryHeap<Reverse<(Duration, Cue)>>,
}

impl Stage {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed).fork();
        Self::open(Plan::draw(seed, &mut rng), rng)
    }

    pub fn open(plan: Plan, rng: Rng) -> Self {
        let network = Network::new(plan.seed);
        let game_settings = plan.save.as_ref().map(|it| it.game_settings.clone());
        let listener = network.listen();
        let mut stage = Self {
            host_node: listener.node(),
            epoch: network.now(),
            plan,
            network,
            peers: Vec::new(),
            hub: None,
            host_stalls: Spans::default(),
            thin_line: Spans::default(),
            huge_frames: Vec::new(),
            has_wide_burst: false,
            watch: Watch::default(),
            top_speed: 1.0,
            game_settings: game_settings.unwrap_or_default(),
            bans: Vec::new(),
            opened_seats: Vec::new(),
            save: None,
            is_pause_held: false,
            survivors: Vec::new(),
            end_asked_at: Duration::ZERO,
            coverage: Coverage::default(),
            story: Vec::new(),
            rng,
            is_stormy: true,
            cues: BinaryHeap::new(),
        };
        stage.restore_line();
        if stage.plan.has_relay {
            let frame = stage.plan.frame(&mut stage.rng);
            stage.hub = Some(Hub::new(listener, &stage.plan, frame));
            stage.cue(Duration::ZERO, Cue::Relay);
        } else {
            let (name, token) = stage.draw_host();
            let config = token
                .into_iter()
                .fold(stage.plan.config(&name), |it, token| {
                    it.with_seat_token(token)
                });
            let session = Session::host(listener, config, stage.plan.rules());
            stage.add(name, session.unwrap(), stage.host_node);
        }
        stage
    }

    pub fn cue(&mut self, after: Duration, cue: Cue) {
        self.cues
            .push(Reverse((self.network.elapsed() + after, cue)));
    }

    pub fn tell(&mut self, line: String) {
        self.story.push((self.network.elapsed(), line));
    }

    pub fn host(&mut self) -> Option<Host<'_>> {
        match &mut self.hub {
            Some(hub) if hub.has_ended => None,
            Some(hub) => hub.relay.as_mut().map(Host::Relay),
            None => self.peers[0].live().map(Host::Player),
        }
    }

    pub fn member(&mut self, name: &str) -> Option<Member> {
        let members = self.host()?.members();
        members.into_iter().find(|member| member.name() == name)
    }

    pub fn host_news(&self) -> &News {
        self.hub
            .as_ref()
            .map_or_else(|| &self.peers[0].news, |hub| &hub.news)
    }

    pub fn had_trouble(&self) -> bool {
        self.host_stalls.touches(&(Duration::ZERO..Duration::MAX))
            || self.peers.iter().any(|it| it.was_harmed)
    }

    pub fn is_host(&self, peer: &Peer) -> bool {
        peer.node == self.host_node
    }

    pub fn new_name(&self) -> String {
        let letter = if self.plan.save.is_some() { 'Q' } else { 'P' };
        format!("{letter}{}", self.peers.len())
    }

    /// Starts a game that dials the host, and returns its index.
    pub fn join(&mut self, name: String, spectate: bool, token: Option<SeatToken>) -> usize {
        let transport = self
            .network
            .connect(self.host_node, fair_link(&mut self.rng));
        let config = self.plan.config(&name).with_spectating(spectate);
        let config = token
            .into_iter()
            .fold(config, |config, token| config.with_seat_token(token));
        let node = transport.node();
        let index = self.add(name, Session::join(transport, config).unwrap(), node);
        self.peers[index].token = token;
        self.set_address(index, index);
        index
    }

    pub fn set_address(&mut self, index: usize, address: usize) {
        let peer = &mut self.peers[index];
        peer.address = address;
        // Bans may go into a save, so the match that goes on from one has other addresses.
        let ip = Ipv4Addr::new(10, self.plan.save.is_some().into(), address as u8, 1);
        let identity = Identity::Address(SocketAddr::from((ip, 1024 + index as u16)));
        self.network.set_identity(peer.node, identity);
    }

    fn add(&mut self, name: String, mut session: Session<World>, node: NodeId) -> usize {
        let index = self.peers.len();
        session.set_ready(true);
        let (now, rng) = (self.network.elapsed(), self.rng.fork());
        let mut peer = Peer::new(index, name, (session, node), &self.plan, now, rng);
        if self.rng.chance(0.1) {
            peer.record();
        }
        if self.rng.chance(0.3) {
            peer.change_data();
        }
        let phase = peer.frame.mul_f64(self.rng.below(100) as f64 / 100.0);
        self.peers.push(peer);
        self.cue(phase, Cue::Peer(index));
        index
    }

    /// Runs the next cue, unless that comes after `deadline`.
    fn step(&mut self, deadline: Duration) -> bool {
        if self.cues.peek().is_none_or(|next| next.0.0 > deadline) {
            // The last cue is no place to stop: an ended peer has cues until its recording's thread is done.
            self.network.advance_to(self.epoch + deadline);
            return false;
        }
        let Reverse((at, cue)) = self.cues.pop().unwrap();
        self.network.advance_to(self.epoch + at);
        match cue {
            Cue::Peer(index) => self.poll_peer(index, at),
            Cue::Relay => {
                let hub = self.hub.as_mut().unwrap();
                let frame = hub.frame;
                if at >= hub.frozen_until {
                    hub.poll(self.epoch, at);
                    self.watch_host(at);
                }
                self.cue(frame, Cue::Relay);
            }
            Cue::Fault(fault) if self.is_stormy => self.inflict(fault),
            Cue::Fault(_) => {}
        }
        true
    }

    fn watch_host(&mut self, at: Duration) {
        self.watch_line(at);
        let mut watch = std::mem::take(&mut self.watch);
        watch.read(self.host_news());
        let has_lobby_ended = self.host().is_some_and(|host| watch.look(&host, at));
        self.watch = watch;
        if has_lobby_ended && self.plan.has_rough_start {
            self.later(Fault::HarmLoader, 0, 400);
        }
    }

    fn poll_peer(&mut self, index: usize, at: Duration) {
        let peer = &mut self.peers[index];
        if at >= peer.frozen_until {
            peer.poll(self.epoch, at, &self.plan);
            if peer.node == self.host_node {
                self.watch_host(at);
            }
        }
        let peer = &self.peers[index];
        let Some(session) = peer
            .session
            .as_ref()
            .filter(|it| peer.ended.is_none() || !it.is_closed())
        else {
            return;
        };
        let (gap, tick) = (peer.gap(at), session.tick().get());
        self.coverage
            .note(Situation::Slowed, session.speed().held_by().is_some());
        if let Some(stats) = peer.prophet.as_ref().map(|it| it.stats()) {
            let is_paused = session.state() == State::Paused;
            self.coverage.note(Situation::Predicted, stats.depth > 0);
            self.coverage
                .note(Situation::Corrected, stats.corrections > 0);
            self.coverage
                .note(Situation::PredictedInPause, stats.depth > 0 && is_paused);
        }
        // A frame that takes long is a freeze like any other.
        if gap > peer.frame.max(LONG_FRAME) {
            match self.is_host(peer) {
                true => self.host_stalls.add(at..at + gap),
                false => self.peers[index].stalls.add(at..at + gap),
            }
            self.peers[index].busy_until = at + gap;
        }
        self.cue(gap, Cue::Peer(index));
        // Only a draft lets a player run a tick that the host has not sealed.
        if self.plan.is_strict()
            && let Some(Host::Player(host)) = self.host()
            && host.state() == State::Running
        {
            let sealed = host.tick().get() + host.stats().frames_waiting as u64;
            self.coverage.note(Situation::Draft, tick > sealed);
        }
    }

    pub fn run_for(&mut self, span: Duration) {
        let until = self.network.elapsed() + span;
        while self.step(until) {}
    }

    /// Runs until `is_done`, which is asked ten times a second.
    pub fn demand(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) {
        let mut until = self.network.elapsed();
        // A command takes the input delay to be sealed and as long to run, perhaps at half speed.
        let deadline = until + PATIENCE + self.plan.period() * 6 * self.plan.delay as u32;
        while !is_done(self) {
            let states = || Vec::from_iter(self.peers.iter().map(Peer::summary));
            assert!(until < deadline, "no {what} after healing: {:?}", states());
            until += Duration::from_millis(100);
            while self.step(until) {}
        }
    }

    pub fn play(&mut self) {
        self.draw_faults();
        while self.step(self.plan.storm) {}
        if self.plan.ending == Ending::Calm {
            self.heal();
            self.demand_drained_line();
            if self.had_trouble() {
                self.run_for(AFTERMATH);
            }
            self.demand_entry();
            self.demand_progress_in_pause();
            self.demand_progress();
        }
        match self.plan.rematch {
            Some(rematch) if !self.survivors.is_empty() => self.play_rematch(rematch),
            _ => self.end(),
        }
        self.heal();
        self.demand("end", |stage| {
            stage.host().is_none() && !stage.peers.iter().any(Peer::is_live)
        });
        self.close();
    }

    fn heal(&mut self) {
        if !std::mem::take(&mut self.is_stormy) {
            return;
        }
        self.tell("the network heals".into());
        if let Some(hub) = &mut self.hub {
            hub.frozen_until = Duration::ZERO;
        }
        let now = self.network.elapsed();
        let queued = self.network.line_delay(self.host_node);
        let host = self.peers.iter().find(|it| self.is_host(it));
        let busy_until = host.map_or(now, |it| it.busy_until);
        self.host_stalls.close(busy_until.max(now + queued));
        self.restore_line();
        for peer in &mut self.peers {
            peer.frozen_until = Duration::ZERO;
            peer.calm_down();
            peer.cuts.close(now);
            peer.background.close(now);
            // The new link may be far narrower. What it drops of a large snapshot fills the send buffer.
            if self.plan.ballast_bytes > SEND_BUFFER_BYTES {
                peer.cuts.add(now..now + NARROWING_TIME);
            }
            if peer.session.is_some() {
                peer.stalls.close(peer.busy_until.max(now));
            }
            if peer.node != self.host_node {
                self.network.heal(peer.node, self.host_node);
                self.network
                    .set_links(peer.node, self.host_node, fair_link(&mut self.rng));
            }
        }
    }

    fn end(&mut self) {
        let ending = self.plan.ending;
        self.end_asked_at = self.network.elapsed();
        self.tell(format!("the host ends the match: {ending:?}"));
        let Some(host) = self.host() else { return };
        match ending {
            Ending::Calm | Ending::Finish => host.end_at(0),
            Ending::Close => host.close(),
            Ending::Crash => {
                self.network.kill(self.host_node);
                match &mut self.hub {
                    Some(hub) => hub.exit(),
                    None => self.peers[0].exit(self.end_asked_at),
                }
            }
        }
        if ending != Ending::Calm {
            let until = self.end_asked_at + Duration::from_secs(self.rng.pick(&[0, 2, 7]));
            while self.host().is_some() && self.step(until) {}
        }
    }

    /// Whether the host crashed, or waited at the end for as long as it will.
    pub fn ended_unheard(&self) -> bool {
        let wait = match self.plan.ending {
            Ending::Crash => return true,
            Ending::Close => CLOSE_WAIT,
            Ending::Calm | Ending::Finish => FINISH_WAIT,
        };
        let end = self
            .host_news()
            .iter()
            .find(|it| matches!(it.1, Event::Ended(_)));
        end.is_some_and(|(at, _)| *at >= self.end_asked_at + wait)
    }

    /// Everyone must become free to exit.
    fn close(&mut self) {
        self.demand("close", |stage| {
            let mut sessions = stage.peers.iter().filter_map(|it| it.session.as_ref());
            let relay = stage.hub.as_ref().and_then(|hub| hub.relay.as_ref());
            let is_closed =
                sessions.all(Session::is_closed) && relay.is_none_or(|it| it.is_closed());
            // Recordings are written in real time, so virtual time must not run away from them.
            let is_writing =
                stage.hub.is_some() || stage.peers.iter().any(|it| it.recording.is_some());
            if !is_closed && is_writing {
                stage.wait_for_writers();
            }
            is_closed
        });
        let now = self.network.elapsed();
        self.peers.iter_mut().for_each(|peer| peer.exit(now));
        self.hub.iter_mut().for_each(Hub::exit);
    }

    fn wait_for_writers(&self) {
        let waited = self
            .network
            .elapsed()
            .saturating_sub(self.story.last().unwrap().0);
        if waited > PATIENCE / 2 {
            std::thread::sleep(Duration::from_millis(20));
        } else {
            std::thread::yield_now();
        }
    }
}
