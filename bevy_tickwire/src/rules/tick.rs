//! What a game's rules are, and what they are told of each tick.

use std::sync::Arc;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time};
use tickwire::{Advance, Game, MatchSettings, Payload, PlayerId, Tick};

/// A game's rules. Implement it on an empty type.
pub trait Rules: Send + Sync + 'static {
    /// Held state, such as keys down. See [`Game::Input`].
    type Input: Payload + Default + Clone + Sync;
    /// A one-shot order. See [`Game::Command`].
    type Command: Payload + Clone + Sync;

    /// Registers the state with [`RulesApp`](crate::RulesApp), and adds systems to [`Setup`](crate::Setup) and
    /// [`Simulate`](crate::Simulate).
    ///
    /// `app` is an empty app of the rules' own, and not the game's. This is called for every copy of the world.
    fn build(app: &mut App);
}

/// What every player holds in this tick.
#[derive(Resource)]
pub struct PlayerInputs<R: Rules> {
    held: Vec<(PlayerId, R::Input)>,
    merged: Vec<(PlayerId, R::Input)>,
}

impl<R: Rules> PlayerInputs<R> {
    /// One player's input, or `None` if the seat is empty. A dropped player's is the default.
    pub fn get(&self, player: PlayerId) -> Option<&R::Input> {
        let index = self.held.binary_search_by_key(&player, |it| it.0).ok()?;
        Some(&self.held[index].1)
    }

    /// The input of every player in the match, in seat order.
    pub fn iter(&self) -> impl Iterator<Item = (PlayerId, &R::Input)> {
        self.held.iter().map(|(player, input)| (*player, input))
    }

    /// The values that a player's input passed through since the last tick. See [`Advance::merged_inputs`].
    pub fn merged(&self, player: PlayerId) -> impl Iterator<Item = &R::Input> {
        let own = self.merged.iter().filter(move |it| it.0 == player);
        own.map(|(_, input)| input)
    }
}

/// The orders that run in this tick.
#[derive(Resource)]
pub struct PlayerCommands<R: Rules>(Vec<(PlayerId, R::Command)>);

impl<R: Rules> PlayerCommands<R> {
    /// In seat order, and then in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (PlayerId, &R::Command)> {
        self.0.iter().map(|(player, command)| (*player, command))
    }
}

/// The tick's number, and the match's settings.
#[derive(Resource, Debug, Clone)]
pub struct MatchInfo {
    tick: Tick,
    settings: Arc<MatchSettings>,
}

impl MatchInfo {
    /// The tick that is running. In [`Setup`](crate::Setup) it is 0.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The seed, the tick rate and the game's own settings.
    pub fn settings(&self) -> &MatchSettings {
        &self.settings
    }

    pub(super) fn new(settings: &MatchSettings) -> Self {
        Self {
            tick: Tick::new(0),
            settings: Arc::new(settings.clone()),
        }
    }

    /// Whether both go back to the same start or load.
    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.settings, &other.settings)
    }
}

pub(super) fn install<R: Rules>(world: &mut World) {
    world.insert_resource(PlayerInputs::<R> {
        held: Vec::new(),
        merged: Vec::new(),
    });
    world.insert_resource(PlayerCommands::<R>(Vec::new()));
    world.init_resource::<Time>();
    world.init_resource::<Time<Fixed>>();
}

pub(super) fn present<R, G>(world: &mut World, tick: &Advance<'_, G>)
where
    R: Rules,
    G: Game<Input = R::Input, Command = R::Command>,
{
    let mut inputs = world.resource_mut::<PlayerInputs<R>>();
    inputs.held.clear();
    inputs.merged.clear();
    for (player, input) in tick.inputs() {
        inputs.held.push((player, input.clone()));
        let merged = tick.merged_inputs(player);
        inputs.merged.extend(merged.map(|it| (player, it.clone())));
    }
    let commands = tick.commands().map(|(player, it)| (player, it.clone()));
    world.resource_mut::<PlayerCommands<R>>().0 = commands.collect();
    let info = || MatchInfo::new(tick.settings());
    world.get_resource_or_insert_with(info).tick = tick.tick();

    // Worked out from the tick's number, so that there is nothing to save.
    let step = Duration::from_secs(1) / tick.settings().tick_rate();
    let nanos = (step.as_nanos() as u64).saturating_mul(tick.tick().get());
    let mut time = Time::<Fixed>::from_duration(step);
    time.advance_by(Duration::from_nanos(nanos));
    time.advance_by(step);
    *world.resource_mut::<Time>() = time.as_generic();
    *world.resource_mut::<Time<Fixed>>() = time;
}
