//! A match in real time, whose peers all live in the test's process.

use std::time::{Duration, Instant};

use tickwire::transport::Transport;
use tickwire::{
    Advance, Event, Game, GameId, MatchConfig, Predictor, Reason, Session, SessionConfig,
    Simulation, State, Tick,
};

use crate::rig::wait_for;

/// The hello world's game, with a history, and a map for joiners to download.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Rope {
    pub pulled: i64,
    pub history: u64,
    pub map: Vec<u8>,
}

impl Game for Rope {
    type Input = i8;
    type Command = ();
}

impl Simulation for Rope {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.pulled += tick.inputs().map(|(_, &pull)| i64::from(pull)).sum::<i64>();
        self.history = self.history.wrapping_mul(31) ^ self.pulled as u64;
    }
}

pub fn config() -> SessionConfig {
    SessionConfig::new(GameId::new("tug-of-war", "1.0"))
}

pub struct Player {
    pub session: Session<Rope>,
    pub worlds: Predictor<Rope>,
    pub events: Vec<Event>,
    /// The time between its frames.
    pub frame: Duration,
    polled_at: Option<Instant>,
}

impl Player {
    pub fn new(session: Session<Rope>) -> Self {
        Self {
            session,
            worlds: Predictor::default(),
            events: Vec::new(),
            frame: Duration::from_millis(16),
            polled_at: None,
        }
    }

    /// Plays a frame, if one is due.
    pub fn play(&mut self, now: Instant) {
        if self.polled_at.is_some_and(|at| now < at + self.frame) {
            return;
        }
        self.polled_at = Some(now);
        let pull = (self.session.tick().get() / 7 % 3) as i8 + 1;
        self.session.set_input(&pull).unwrap();
        self.session.poll(now);
        self.worlds.drive(&mut self.session).unwrap();
        (self.events).extend(std::iter::from_fn(|| self.session.next_event()));
    }

    pub fn count(&self, is_it: fn(&Event) -> bool) -> usize {
        self.events.iter().filter(|event| is_it(event)).count()
    }
}

/// The host is the first player.
pub struct Table(pub Vec<Player>);

impl Table {
    pub fn host(
        listener: impl Transport + 'static,
        config: SessionConfig,
        rules: MatchConfig,
    ) -> Self {
        let session = Session::host(listener, config, rules).unwrap();
        Self(vec![Player::new(session)])
    }

    pub fn join(&mut self, dialler: impl Transport + 'static, config: SessionConfig) {
        (self.0).push(Player::new(Session::join(dialler, config).unwrap()));
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&[Player]) -> bool) {
        wait_for(what, || {
            self.0.iter_mut().for_each(|it| it.play(Instant::now()));
            holds(&self.0).then_some(())
        });
    }

    pub fn pass(&mut self, time: Duration) {
        let until = Instant::now() + time;
        self.until("time to pass", |_| Instant::now() >= until);
    }

    /// Until everyone has run `ticks` more than the host has now.
    #[track_caller]
    pub fn run(&mut self, ticks: u64) {
        let goal = Tick::new(self.0[0].session.tick().get() + ticks);
        self.until("the ticks", |all| {
            for player in all {
                assert!(!player.session.is_closed(), "{:#?}", player.events);
            }
            all.iter().all(|it| it.session.tick() >= goal)
        });
    }

    /// Ends the match, and demands one world of everyone.
    #[track_caller]
    pub fn finish_in_sync(&mut self) {
        let end = Tick::new(self.0[0].session.tick().get() + 30);
        self.0[0].session.end_at(end).unwrap();
        self.until("the end", |all| all.iter().all(|it| it.session.is_closed()));
        let hosts = self.0[0].worlds.confirmed();
        assert!(hosts.pulled > end.get() as i64);
        for player in &self.0 {
            assert_eq!(player.session.state(), State::Ended(Reason::Finished));
            assert!(player.worlds.confirmed() == hosts && player.session.tick() == end);
        }
    }
}
