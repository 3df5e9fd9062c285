//! A small sound game, and a place in it to plant a bug that bites from one tick on.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tickwire::testing::Trial;
use tickwire::{
    Advance, Game, Inspect, MatchConfig, MatchSettings, PlayerId, RosterChange, Simulation,
};

/// The tick in which every planted bug first bites.
pub const BITE: u64 = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Bug {
    #[default]
    None,
    HashOrder,
    WallClock,
    Stopwatch,
    Unseeded,
    /// `streak` is neither saved nor inspected.
    Unsaved,
    /// `streak` is inspected, and not saved.
    UnsavedPart,
    LocalPlayer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Farmer {
    position: i64,
    grain: u64,
    fields_seen: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Village {
    bug: Bug,
    farmers: BTreeMap<PlayerId, Farmer>,
    prices: HashMap<u32, u64>,
    market: Vec<u32>,
    weather: u64,
    bonus: u64,
    #[serde(skip)]
    streak: u64,
    #[serde(skip)]
    founded: Option<Instant>,
    #[serde(skip)]
    pub me: Option<PlayerId>,
}

impl Game for Village {
    type Input = i8;
    type Command = u8;
}

impl Simulation for Village {
    fn start(settings: &MatchSettings) -> Self {
        Self {
            bug: tickwire::decode(settings.game_settings()).unwrap(),
            prices: (0..64).map(|ware| (ware, settings.seed())).collect(),
            founded: Some(Instant::now()),
            ..Self::default()
        }
    }

    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for change in tick.roster_changes() {
            if let RosterChange::Joined { player, .. } = change {
                self.farmers.insert(*player, Farmer::default());
            }
        }
        for (player, &pace) in tick.inputs() {
            self.farmers.get_mut(&player).unwrap().position += i64::from(pace);
        }
        for (player, &sacks) in tick.commands() {
            self.farmers.get_mut(&player).unwrap().grain += u64::from(sacks);
        }
        self.streak += 1;
        if tick.tick().get() >= BITE {
            self.bite();
        }
    }

    fn inspect(&self, state: Inspect<'_>) {
        match state.part("village", self) {
            state if self.bug == Bug::UnsavedPart => state.part("streak", &self.streak).finish(),
            state => state.finish(),
        }
    }
}

impl Village {
    fn bite(&mut self) {
        match self.bug {
            Bug::None | Bug::UnsavedPart => {}
            Bug::HashOrder => self.market = self.prices.keys().copied().collect(),
            Bug::WallClock => self.weather = UNIX_EPOCH.elapsed().unwrap().as_secs(),
            Bug::Stopwatch => {
                let age = self.founded.map(|founded| founded.elapsed());
                self.weather = age.unwrap_or_default().as_millis() as u64;
            }
            Bug::Unseeded => self.weather = RandomState::new().hash_one(0),
            Bug::Unsaved => self.bonus = self.streak,
            Bug::LocalPlayer => {
                if let Some(farmer) = self.me.and_then(|me| self.farmers.get_mut(&me)) {
                    farmer.fields_seen += 1;
                }
            }
        }
    }
}

pub fn rules(bug: Bug) -> MatchConfig {
    let settings = tickwire::encode(&bug).unwrap();
    MatchConfig::new(3)
        .with_max_players(4)
        .with_game_settings(settings)
}

pub fn trial(rules: MatchConfig) -> Trial<'static, Village> {
    let trial = Trial::<Village>::new(rules, |turn| {
        if turn.rng.chance(0.1) {
            turn.input = Some(turn.rng.next_u64() as i8);
        }
        if turn.rng.chance(0.05) {
            turn.commands.push(turn.rng.next_u64() as u8);
        }
    });
    trial
        .with_local_player(|village, me| village.me = me)
        .with_stall(Duration::ZERO)
}
