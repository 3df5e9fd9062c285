//! The game: heroes gather wild units into squads and send them at each other.
//!
//! All of it is integer arithmetic, so every computer gets the same result.

use serde::{Deserialize, Serialize};
use tickwire::{Advance, Game, Inspect, MatchSettings, PlayerId, RosterChange, Simulation};

/// Lengths count sixteenths of a pace.
pub const PACE: i32 = 16;
/// The field's width.
pub const WIDTH: i32 = 1920 * PACE;
/// The field's height.
pub const HEIGHT: i32 = 1080 * PACE;
/// How near a hero must come for a wild unit to follow.
pub const RECRUIT_RADIUS: i32 = 60 * PACE;
/// The squads of each hero.
pub const SQUADS: usize = 3;
/// A fresh unit's health.
pub const FULL_HEALTH: u16 = 100;

const UNITS: usize = 3000;
const ESCORT: usize = 150;
const BLOW: u16 = 20;
const HERO_SPEED: i32 = 4 * PACE;
/// Heroes keep this far from the edge, which leaves room for their squads.
const HERO_MARGIN: i32 = 70 * PACE;
const UNIT_SPEED: i32 = 7 * PACE / 2;
/// Units steer and fight once in this many ticks, which keeps a tick cheap.
const STRIDE: usize = 8;
/// Units in the same square of this size fight.
const CELL: i32 = 24 * PACE;
const CORRUPTED_UNIT: usize = 412;

/// What a player holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pad {
    /// A bit for each button.
    pub buttons: u16,
    /// The stick, rightwards.
    pub x: i8,
    /// The stick, downwards.
    pub y: i8,
}

impl Pad {
    /// Doubles the hero's speed, at which no unit can be recruited.
    pub const DASH: u16 = 1;
}

/// What a player orders.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// A squad marches to a place and holds it.
    Send {
        /// Which of them.
        squad: u8,
        /// Where.
        to: Point,
    },
    /// Every squad comes back to the hero.
    Recall,
    /// Does nothing. It stands for the long orders of a bigger game.
    Filler(Vec<u8>),
}

/// A place on the field, or a move across it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    /// Rightwards.
    pub x: i16,
    /// Downwards.
    pub y: i16,
}

impl Point {
    /// The nearest place on the field.
    pub fn on_field(x: i32, y: i32) -> Self {
        Self {
            x: x.clamp(0, WIDTH - 1) as i16,
            y: y.clamp(0, HEIGHT - 1) as i16,
        }
    }

    fn plus(self, (x, y): (i32, i32)) -> Self {
        Self::on_field(i32::from(self.x) + x, i32::from(self.y) + y)
    }

    fn way_to(self, other: Self) -> (i32, i32) {
        (
            i32::from(other.x) - i32::from(self.x),
            i32::from(other.y) - i32::from(self.y),
        )
    }

    fn cell(self) -> usize {
        (i32::from(self.y) / CELL * (WIDTH / CELL) + i32::from(self.x) / CELL) as usize
    }
}

/// Within 7% of a vector's length, without a square root.
fn length((x, y): (i32, i32)) -> i32 {
    let (x, y) = (x.abs(), y.abs());
    x.max(y) + x.min(y) * 3 / 8
}

/// The vector, shortened to `most` if it is longer.
fn at_most(most: i32, (x, y): (i32, i32)) -> (i32, i32) {
    let length = length((x, y)).max(most);
    (x * most / length, y * most / length)
}

/// SplitMix64. It is part of the state, so a joiner draws the same numbers as everyone else.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rng(pub u64);

impl Rng {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number from 0 to just under `bound`.
    pub fn below(&mut self, bound: i32) -> i32 {
        (((self.next() >> 32) * bound as u64) >> 32) as i32
    }

    /// Bytes that don't compress.
    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.next() as u8).collect()
    }

    fn within(&mut self, reach: i32) -> (i32, i32) {
        let mut side = || self.below(2 * reach + 1) - reach;
        (side(), side())
    }

    /// A place at least `margin` from the field's edge.
    fn place(&mut self, margin: i32) -> Point {
        let x = margin + self.below(WIDTH - 2 * margin);
        Point::on_field(x, margin + self.below(HEIGHT - 2 * margin))
    }
}

/// One of the crowd. Its number in [`World::units`] decides its squad.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// Where it is.
    pub at: Point,
    /// How far it moves in a tick.
    pub velocity: Point,
    /// Whom it follows, unless it is wild.
    pub owner: Option<PlayerId>,
    /// It falls when less than one blow is left, and comes back wild.
    pub health: u16,
    /// Whether it was hit in the last round of fighting.
    pub is_hit: bool,
}

/// A player's own figure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hero {
    /// The player's name.
    pub name: String,
    /// Where it is.
    pub at: Point,
    /// Where it was a tick ago.
    pub was_at: Point,
    /// Where each squad was sent. The others stay with the hero.
    pub posts: [Option<Point>; SQUADS],
    /// How many units its squads have felled.
    pub kills: u32,
    /// Whether it is dashing.
    pub is_dashing: bool,
}

/// The whole state of a match.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct World {
    /// How many ticks have run.
    pub tick: u64,
    /// By seat.
    pub heroes: Vec<Option<Hero>>,
    /// Always the same number of them.
    pub units: Vec<Unit>,
    /// The match's random numbers.
    pub rng: Rng,
    /// Stands for the map of a bigger game. A joiner downloads it, and no tick touches it.
    pub ballast: Vec<u8>,
}

impl Game for World {
    type Input = Pad;
    type Command = Order;
}

impl Simulation for World {
    fn start(settings: &MatchSettings) -> Self {
        Self::new(settings.seed())
    }

    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for change in tick.roster_changes() {
            match change {
                RosterChange::Joined { player, name, .. } => self.seat(*player, name),
                RosterChange::Reassigned { player, name, .. } => {
                    if let Some(hero) = self.hero_mut(*player) {
                        hero.name.clone_from(name);
                    }
                }
                RosterChange::Left { player, .. } => self.unseat(*player),
                _ => {}
            }
        }
        for (player, pad) in tick.inputs() {
            self.steer_hero(player, pad);
        }
        for (player, order) in tick.commands() {
            self.obey(player, order);
        }
        let turn = (self.tick % STRIDE as u64) as usize;
        self.steer_units(turn);
        for unit in &mut self.units {
            let velocity = (unit.velocity.x.into(), unit.velocity.y.into());
            unit.at = unit.at.plus(velocity);
        }
        if turn == 0 {
            self.fight();
        }
        self.tick = tick.tick().get() + 1;
    }

    fn inspect(&self, state: Inspect<'_>) {
        state
            .part("tick", &self.tick)
            .part("heroes", &self.heroes)
            .part("units", &self.units)
            .part("rng", &self.rng)
            .finish();
    }
}

impl World {
    /// A field of wild units.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng(seed);
        let wild = |_| Unit {
            at: rng.place(0),
            velocity: Point::default(),
            owner: None,
            health: FULL_HEALTH,
            is_hit: false,
        };
        Self {
            units: (0..UNITS).map(wild).collect(),
            rng,
            ..Self::default()
        }
    }

    /// Plants a desync: one unit gains 1 health.
    ///
    /// Health changes only by whole blows, so the extra point never goes away and never changes a fight.
    pub fn corrupt(&mut self) {
        if let Some(unit) = self.units.get_mut(CORRUPTED_UNIT) {
            unit.health = unit.health.wrapping_add(1);
        }
    }

    /// The hero in a seat.
    pub fn hero(&self, player: PlayerId) -> Option<&Hero> {
        self.heroes.get(player.index())?.as_ref()
    }

    fn hero_mut(&mut self, player: PlayerId) -> Option<&mut Hero> {
        self.heroes.get_mut(player.index())?.as_mut()
    }

    fn seat(&mut self, player: PlayerId, name: &str) {
        let at = self.rng.place(150 * PACE);
        if self.heroes.len() <= player.index() {
            self.heroes.resize(player.index() + 1, None);
        }
        self.heroes[player.index()] = Some(Hero {
            name: name.to_owned(),
            at,
            was_at: at,
            posts: [None; SQUADS],
            kills: 0,
            is_dashing: false,
        });
        let wild = self.units.iter_mut().filter(|unit| unit.owner.is_none());
        for unit in wild.take(ESCORT) {
            (unit.owner, unit.at) = (Some(player), at.plus(self.rng.within(RECRUIT_RADIUS)));
        }
    }

    fn unseat(&mut self, player: PlayerId) {
        if let Some(hero) = self.heroes.get_mut(player.index()) {
            *hero = None;
        }
        for unit in &mut self.units {
            unit.owner.take_if(|owner| *owner == player);
        }
    }

    fn steer_hero(&mut self, player: PlayerId, pad: &Pad) {
        let Some(hero) = self.hero_mut(player) else {
            return;
        };
        hero.is_dashing = pad.buttons & Pad::DASH != 0;
        let speed = HERO_SPEED << u8::from(hero.is_dashing);
        let push = |stick: i8| i32::from(stick) * speed / i32::from(i8::MAX);
        hero.was_at = hero.at;
        let to = hero.at.plus(at_most(speed, (push(pad.x), push(pad.y))));
        let inside = |at: i16, side: i32| i32::from(at).clamp(HERO_MARGIN, side - HERO_MARGIN);
        hero.at = Point::on_field(inside(to.x, WIDTH), inside(to.y, HEIGHT));
    }

    /// An order comes from another computer, so none of its numbers is trusted.
    fn obey(&mut self, player: PlayerId, order: &Order) {
        let Some(hero) = self.hero_mut(player) else {
            return;
        };
        match *order {
            Order::Send { squad, to } => {
                if let Some(post) = hero.posts.get_mut(usize::from(squad)) {
                    *post = Some(to.plus((0, 0)));
                }
            }
            Order::Recall => hero.posts = [None; SQUADS],
            Order::Filler(_) => {}
        }
    }

    fn steer_units(&mut self, turn: usize) {
        let Self {
            heroes, units, rng, ..
        } = self;
        for (index, unit) in units.iter_mut().enumerate().skip(turn).step_by(STRIDE) {
            unit.owner = unit.owner.or_else(|| recruiter(heroes, unit.at));
            let hero = unit
                .owner
                .and_then(|owner| heroes.get(owner.index())?.as_ref());
            let (x, y) = match hero {
                Some(hero) => {
                    let post = hero.posts[index % SQUADS].unwrap_or(hero.at);
                    swirl(unit.at.way_to(post), index)
                }
                None => (unit.velocity.x.into(), unit.velocity.y.into()),
            };
            let (nudge_x, nudge_y) = rng.within(if hero.is_some() { 10 } else { 3 });
            let speed = if hero.is_some() { UNIT_SPEED } else { PACE / 2 };
            let (x, y) = at_most(speed, (x + nudge_x, y + nudge_y));
            (unit.velocity.x, unit.velocity.y) = (x as i16, y as i16);
        }
    }

    /// Each unit may strike the one that came into its square before it.
    fn fight(&mut self) {
        let mut last_in = vec![u16::MAX; (WIDTH / CELL * (HEIGHT / CELL)) as usize];
        for index in 0..self.units.len() {
            let unit = &mut self.units[index];
            unit.is_hit = false;
            let (Some(owner), Some(cell)) = (unit.owner, last_in.get_mut(unit.at.cell())) else {
                continue;
            };
            let other = usize::from(std::mem::replace(cell, index as u16));
            let rival = self.units.get(other).and_then(|other| other.owner);
            if let Some(rival) = rival.filter(|&rival| rival != owner) {
                self.strike(owner, other);
                self.strike(rival, index);
            }
        }
    }

    fn strike(&mut self, by: PlayerId, victim: usize) {
        if self.rng.below(4) == 0 {
            return;
        }
        let unit = &mut self.units[victim];
        (unit.health, unit.is_hit) = (unit.health.saturating_sub(BLOW), true);
        if unit.health < BLOW {
            unit.health += FULL_HEALTH;
            (unit.owner, unit.at, unit.is_hit) = (None, self.rng.place(0), false);
            if let Some(hero) = self.hero_mut(by) {
                hero.kills = hero.kills.saturating_add(1);
            }
        }
    }
}

fn recruiter(heroes: &[Option<Hero>], at: Point) -> Option<PlayerId> {
    let is_near = |hero: &Hero| !hero.is_dashing && length(at.way_to(hero.at)) < RECRUIT_RADIUS;
    let seat = heroes
        .iter()
        .position(|hero| hero.as_ref().is_some_and(is_near))?;
    Some(PlayerId::new(seat as u16))
}

/// The velocity that takes a unit to a ring of its own around its post, and then along that ring.
fn swirl(way: (i32, i32), index: usize) -> (i32, i32) {
    let ring = (24 + (index * 37 % 71) as i32) * PACE;
    let distance = length(way).max(1);
    let inward = ((distance - ring) / 12).clamp(-UNIT_SPEED, UNIT_SPEED);
    let around = PACE * 3 / 2;
    (
        (way.0 * inward - way.1 * around) / distance,
        (way.1 * inward + way.0 * around) / distance,
    )
}

/// One frame of a bot: its pad changes with chance 1 in 10, and it gives about one order a second.
pub fn bot(rng: &mut Rng, world: &World, pad: &mut Pad) -> Option<Order> {
    if rng.below(10) == 0 {
        let [low, high, x, y, ..] = rng.next().to_le_bytes();
        *pad = Pad {
            buttons: u16::from_le_bytes([low, high]),
            x: x as i8,
            y: y as i8,
        };
    }
    if rng.below(60) != 0 {
        return None;
    }
    let seat = rng.below(world.heroes.len() as i32) as u16;
    let to = match (rng.below(8), world.hero(PlayerId::new(seat))) {
        (0, _) => return Some(Order::Recall),
        (1..=4, Some(prey)) => prey.at,
        _ => rng.place(100 * PACE),
    };
    let squad = rng.below(SQUADS as i32) as u8;
    Some(Order::Send { squad, to })
}
