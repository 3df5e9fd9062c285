//! The rules. They run alike on every peer, so they use integers, and know nothing of keys or sprites.

use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use bevy_tickwire::tickwire::{StartRule, checksum};
use serde::{Deserialize, Serialize};

/// From the middle to the edges, in pixels.
pub const FIELD: IVec2 = IVec2::new(300, 190);
const WINNING_SCORE: u32 = 15;
const COINS: usize = 8;
const PLAYER_SPEED: i32 = 4;
const HOUND_SPEED: i32 = 1;
const HOUND_REST_TICKS: u32 = 180;
const REACH: i32 = 24;

#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position(pub IVec2);

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
pub struct Player {
    pub id: PlayerId,
    pub score: u32,
}

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coin;

#[derive(Component, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hound {
    #[entities]
    prey: Option<Entity>,
    rest: u32,
}

/// An effect: the game shows it once, though its tick may run many times.
#[derive(Message, Clone, PartialEq)]
pub struct Scored {
    pub by: UnitId,
    pub points: i32,
}

pub struct Coins;

impl Coins {
    pub fn config() -> MatchConfig {
        MatchConfig::new(2)
            .with_max_players(4)
            .with_start_rule(StartRule::WhenReady)
            .with_host_migration(true)
    }
}

impl Rules for Coins {
    type Input = [i8; 2];
    type Command = ();

    fn build(app: &mut App) {
        app.simulate_component::<Position>()
            .simulate_component::<Player>()
            .simulate_component::<Coin>()
            .simulate_component::<Hound>()
            .add_effect::<Scored>()
            .draw_at::<&Position>(|it| Transform::from_translation(it.0.as_vec2().extend(0.0)));

        let play = (walk, collect, scatter, hunt).chain().run_if(is_open);
        app.add_systems(Setup, release_hound)
            .add_systems(Simulate, (seat, play).chain());
    }
}

impl Player {
    pub fn has_won(&self) -> bool {
        self.score >= WINNING_SCORE
    }
}

impl Position {
    fn touches(self, other: Self) -> bool {
        self.0.distance_squared(other.0) < REACH * REACH
    }
}

fn is_open(players: Query<&Player>) -> bool {
    !players.iter().any(Player::has_won)
}

fn release_hound(mut commands: Commands) {
    commands.spawn((Hound::default(), Position(IVec2::new(0, FIELD.y))));
}

fn seat(mut commands: Commands, roster: Res<Roster>, players: Query<(Entity, &Player)>) {
    for (entity, player) in &players {
        if roster.get(player.id).is_none() {
            commands.entity(entity).despawn();
        }
    }
    for id in roster.joined() {
        let start = IVec2::new(id.index() as i32 * 120 - 180, 0);
        commands.spawn((Player { id, score: 0 }, Position(start)));
    }
}

fn walk(inputs: Res<PlayerInputs<Coins>>, mut players: Query<(&Player, &mut Position)>) {
    for (player, mut position) in &mut players {
        let [x, y] = inputs.get(player.id).copied().unwrap_or_default();
        // An input comes from another computer, and may be any value.
        let step = IVec2::new(x.into(), y.into()).signum() * PLAYER_SPEED;
        position.0 = (position.0 + step).clamp(-FIELD, FIELD);
    }
}

/// Two players can reach a coin on the same tick, so the order matters.
fn collect(
    mut commands: Commands,
    mut players: Ordered<(&UnitId, &mut Player, &Position)>,
    coins: Query<(Entity, &Position), With<Coin>>,
    mut scored: MessageWriter<Scored>,
) {
    for (coin, &place) in &coins {
        if let Some((&by, mut player, _)) = players.iter_mut().find(|it| it.2.touches(place)) {
            player.score += 1;
            scored.write(Scored { by, points: 1 });
            commands.entity(coin).despawn();
        }
    }
}

fn scatter(mut commands: Commands, info: Res<MatchInfo>, coins: Query<&Coin>) -> Result {
    if coins.count() < COINS {
        let random = checksum::of(&(info.settings().seed(), info.tick()))?;
        let along = |bits: u64, edge: i32| i32::from(bits as u16) % (2 * edge) - edge;
        let place = IVec2::new(along(random, FIELD.x), along(random >> 16, FIELD.y));
        commands.spawn((Coin, Position(place)));
    }
    Ok(())
}

fn hunt(
    hound: Single<(&mut Hound, &mut Position), Without<Player>>,
    mut players: Ordered<(Entity, &UnitId, &mut Player, &Position)>,
    mut scored: MessageWriter<Scored>,
) {
    let (mut hound, mut position) = hound.into_inner();
    if hound.rest > 0 {
        hound.rest -= 1;
        return;
    }
    let Some(Ok((_, &by, mut prey, &place))) = hound.prey.map(|it| players.get_mut(it)) else {
        let leader = players.iter().max_by_key(|it| it.2.score);
        hound.prey = leader.filter(|it| it.2.score > 0).map(|it| it.0);
        return;
    };
    let step = (place.0 - position.0).signum() * HOUND_SPEED;
    position.0 += step;
    if position.touches(place) {
        prey.score = prey.score.saturating_sub(1);
        scored.write(Scored { by, points: -1 });
        hound.prey = None;
        hound.rest = HOUND_REST_TICKS;
    }
}
