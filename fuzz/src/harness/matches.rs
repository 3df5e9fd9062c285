//! Live matches in which one peer lies. An input is a byte of options, a byte of polls that pass
//! before the script begins, and the script.

use std::time::{Duration, Instant};

use tickwire::endpoint::{Lane, To};
use tickwire::{
    Event, MatchConfig, PauseRule, PlayerId, Policy, Relay, Session, SessionConfig, State, Tick,
};

use super::game::{Player, World, check_event, game_id};
use super::hub::{self, Hub};
use super::script::{self, Cast};

pub const STRICT: u8 = 1;
pub const DELAY: u8 = 2;
pub const REPAIRS: u8 = 4;
pub const SAVED_GAME: u8 = 8;
/// The client on the forged connection watches.
pub const SPECTATE: u8 = 16;
/// The match starts without it.
pub const LATE: u8 = 32;
/// Nobody takes events until the script is over.
pub const DEAF: u8 = 64;

pub const INPUT: u8 = 0;
pub const COMMAND: u8 = 1;
pub const CHAT: u8 = 2;
pub const PAUSE: u8 = 3;
pub const READY: u8 = 4;
/// Changes the world of the client on the forged connection.
pub const CORRUPT: u8 = 5;
pub const MESSAGE: u8 = 6;
pub const FREEZE: u8 = 7;
/// The client on the forged connection starts over, with its token if the argument is even.
pub const RESTART: u8 = 8;
/// One more honest spectator comes, and needs a snapshot; or the one who came leaves.
pub const VISIT: u8 = 9;
pub const END: u8 = 10;
pub const LEAVE: u8 = 11;

pub const PERIOD: Duration = Duration::from_millis(50);
const SEATS: usize = 4;
const MAX_RESTARTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Victim {
    Host,
    Relay,
    Client,
}

pub struct Match {
    pub hub: Hub,
    pub now: Instant,
    relay: Option<Relay>,
    /// Two honest players, who outvote a lying client; or the lying host alone.
    pub others: Vec<Player>,
    /// The client on the forged connection.
    pub client: Player,
    pub visitor: Option<Player>,
    victim: Victim,
    options: u8,
    is_frozen: bool,
    restarts: usize,
    polls: i16,
}

/// Short limits let a short script reach them.
fn config() -> SessionConfig {
    SessionConfig::new(game_id())
        .with_timeout(Duration::from_secs(2))
        .with_replay_snapshot_interval(16)
}

fn rules(options: u8, players: usize) -> MatchConfig {
    let has = |option| options & option != 0;
    let rules = MatchConfig::new(players + usize::from(!has(SPECTATE | LATE)))
        .with_max_players(SEATS)
        .with_max_spectators(2)
        .with_seed(1)
        .with_tick_rate(20)
        .with_checksum_interval(4)
        .with_policy(if has(STRICT) {
            Policy::Strict
        } else {
            Policy::Paced
        })
        .with_input_delay(if has(DELAY) { 2 } else { 0 })
        .with_repairs(if has(REPAIRS) { 2 } else { 0 })
        .with_pause_rule(PauseRule::Players)
        .with_lag_limit(Some(Duration::from_secs(2)))
        .with_rejoin_grace(Duration::from_secs(3))
        .with_loading_timeout(Some(Duration::from_secs(15)));
    match has(SAVED_GAME) {
        true => rules.with_saved_game(Tick::new(100), tickwire::encode(&World::default()).unwrap()),
        false => rules,
    }
}

fn join(port: hub::Port, config: SessionConfig) -> Player {
    Player::new(Session::join(port, config).unwrap())
}

impl Match {
    pub fn new(victim: Victim, options: u8) -> Self {
        let (hub, port) = Hub::listen();
        let players = if victim == Victim::Client { 1 } else { 2 };
        let (mut relay, mut others, rules) = (None, Vec::new(), rules(options, players));
        match victim {
            Victim::Relay => relay = Some(Relay::host(port, config(), rules).unwrap()),
            _ => others.push(Player::new(Session::host(port, config(), rules).unwrap())),
        }
        others.resize_with(players, || join(hub.connect(), config()));
        let port = hub.connect_forged(victim == Victim::Client);
        Self {
            client: join(port, config().with_spectating(options & SPECTATE != 0)),
            hub,
            now: Instant::now(),
            relay,
            others,
            visitor: None,
            victim,
            options,
            is_frozen: false,
            restarts: 0,
            polls: 0,
        }
    }

    pub fn run(&mut self, polls: usize) {
        (0..polls).for_each(|_| self.poll(PERIOD));
    }

    fn liar(&mut self) -> &mut Session<World> {
        match self.victim {
            Victim::Client => &mut self.others[0].session,
            _ => &mut self.client.session,
        }
    }

    fn restart(&mut self, argument: u8) {
        self.restarts += 1;
        let mut config = config().with_spectating(argument & 2 != 0);
        if let Some(token) = self
            .client
            .session
            .seat_token()
            .filter(|_| argument & 1 == 0)
        {
            config = config.with_seat_token(token);
        }
        self.hub.wires().cut(hub::lost());
        self.client = join(
            self.hub.connect_forged(self.victim == Victim::Client),
            config,
        );
    }

    /// Takes the liar away, and demands that the honest players go on in sync.
    pub fn check_honest_players(&mut self) {
        self.hub.wires().cut(hub::lost());
        self.client.session.leave("");
        self.options &= !DEAF;
        let goal = self
            .others
            .iter()
            .map(|player| player.session.tick().get())
            .max()
            .unwrap()
            + 3;
        for polls in 0.. {
            self.poll(PERIOD);
            let is_there = |player: &Player| player.sums.keys().next_back() >= Some(&goal);
            if self.others.iter().all(is_there) {
                break;
            }
            match self.others[0].session.state() {
                State::Paused => self.others[0].session.set_paused(false).unwrap(),
                State::Lobby if self.relay.is_some() => {
                    self.relay.iter_mut().for_each(|relay| _ = relay.start())
                }
                State::Lobby => _ = self.others[0].session.start(),
                state => assert!(
                    polls < 200,
                    "the match is stuck: {state:?} {:?}",
                    self.others[1].events
                ),
            }
        }
        // A relay can't tell a donor's snapshot from a false one.
        let visitor = self.visitor.iter().filter(|_| self.victim == Victim::Host);
        let honest = Vec::from_iter(
            self.others
                .iter()
                .filter_map(|player| player.session.local_player()),
        );
        for player in self.others.iter().chain(visitor) {
            for (tick, sum) in &player.sums {
                assert_eq!(
                    self.others[0].sums.get(tick).unwrap_or(sum),
                    sum,
                    "at tick {tick}"
                );
            }
        }
        for event in self.others.iter().flat_map(|player| &player.events) {
            assert!(!harms(event, &honest), "{event:?}");
        }
    }
}

fn harms(event: &Event, honest: &[PlayerId]) -> bool {
    match event {
        Event::Desync(verdict) => verdict
            .players()
            .iter()
            .any(|player| honest.contains(player)),
        Event::Undecodable { player, .. } => honest.contains(player),
        Event::Reconnecting(_) | Event::Ended(_) | Event::Repaired(_) | Event::StepFailed(_) => {
            true
        }
        _ => false,
    }
}

impl Cast for Match {
    fn hub(&self) -> &Hub {
        &self.hub
    }

    fn poll(&mut self, gap: Duration) {
        (self.now, self.polls) = (self.now + gap, self.polls.wrapping_add(1));
        if let Some(relay) = &mut self.relay {
            relay.poll(self.now);
            std::iter::from_fn(|| relay.next_event()).for_each(|event| check_event(&event, SEATS));
        }
        for player in &mut self.others {
            player.session.set_input(&(self.polls / 3)).unwrap();
        }
        let client = Some(&mut self.client).filter(|_| !self.is_frozen);
        for player in self
            .others
            .iter_mut()
            .chain(client)
            .chain(&mut self.visitor)
        {
            assert!(player.poll(self.now) <= 125, "a poll's ticks are bounded");
            if self.options & DEAF == 0 {
                player.look();
            }
        }
    }

    fn act(&mut self, action: u8, argument: &[u8]) {
        let first = argument.first().copied().unwrap_or(0);
        match action % (LEAVE + 1) {
            INPUT => _ = self.liar().set_input(&first.into()),
            COMMAND => _ = self.liar().command(&argument.to_vec()),
            CHAT => _ = self.liar().chat(&String::from_utf8_lossy(argument)),
            PAUSE => _ = self.liar().set_paused(first & 1 == 1),
            READY => self.liar().set_ready(first & 1 == 1),
            CORRUPT => self.client.world.sum ^= 1,
            MESSAGE => {
                _ = self.liar().messages().send(
                    To::All,
                    Lane::ALL[usize::from(first % 4)],
                    argument,
                )
            }
            FREEZE => self.is_frozen ^= true,
            RESTART if self.restarts < MAX_RESTARTS => self.restart(first),
            VISIT if self.visitor.is_some() => self.visitor = None,
            VISIT => self.visitor = Some(join(self.hub.connect(), config().with_spectating(true))),
            END => _ = self.liar().end_at(Tick::new(first.into())),
            LEAVE => self.liar().leave("bye"),
            _ => {}
        }
    }
}

fn play(victim: Victim, mut input: &[u8]) -> Match {
    let [options, polls] = script::take(&mut input);
    let mut game = Match::new(victim, options);
    game.run(usize::from(polls % 16));
    script::play(input, &mut game);
    game
}

pub fn host(input: &[u8]) {
    play(Victim::Host, input).check_honest_players();
}

pub fn relay(input: &[u8]) {
    play(Victim::Relay, input).check_honest_players();
}

pub fn client(input: &[u8]) {
    let mut game = play(Victim::Client, input);
    game.client.look();
    game.client.session.leave("");
    assert!(matches!(game.client.session.state(), State::Ended(_)));
}
