//! The calls with which rules register their state.

use std::any::TypeId;

use bevy_app::App;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::query::ReadOnlyQueryData;
use bevy_ecs::relationship::Relationship;
use bevy_transform::components::Transform;

use super::registry::{Registry, short_name};
use crate::state::Simulated;

/// Methods for the app that [`Rules::build`](crate::Rules::build) is given.
///
/// # Panics
///
/// Each of them panics on any other app, such as the game's own.
pub trait RulesApp {
    /// Makes a component part of the state: it is checked, saved, rolled back, and copied to drawn entities.
    ///
    /// Mark each field that holds an `Entity` with `#[entities]`. Saves and reports know the component by its type's
    /// name, without the path.
    fn simulate_component<C: Simulated>(&mut self) -> &mut Self {
        self.simulate_component_as::<C>(&short_name::<C>())
    }

    /// The same under a name of up to 64 bytes: for a type that was renamed, or that has another's name.
    fn simulate_component_as<C: Simulated>(&mut self, name: &str) -> &mut Self;

    /// Makes a resource part of the state, and copies it to the game's app. Insert it too, here or in a system.
    ///
    /// One that holds an `Entity` derives `MapEntities` too, which lets it have `#[entities]`.
    fn simulate_resource<R: Resource<Mutability = Mutable> + Simulated>(&mut self) -> &mut Self {
        self.simulate_resource_as::<R>(&short_name::<R>())
    }

    /// The same under a name of up to 64 bytes.
    fn simulate_resource_as<R: Resource<Mutability = Mutable> + Simulated>(
        &mut self,
        name: &str,
    ) -> &mut Self;

    /// Makes a relationship part of the state, with the order of its target's list. `ChildOf` is already.
    ///
    /// Only the link is kept, so the two components should have no other fields.
    fn simulate_relationship<R: Relationship>(&mut self) -> &mut Self;

    /// Adds a message that the rules write and the game's app reads once, however often its tick is run.
    ///
    /// A [`Confirmed`](crate::Confirmed) or a [`Cancelled`](crate::Cancelled) follows. It should say what happened
    /// and to whom, by `PlayerId` or `UnitId`, and leave out the exact place and time, which a correction may shift.
    fn add_effect<E: Message + Clone + PartialEq>(&mut self) -> &mut Self;

    /// Keeps a `Transform` on the drawn entity of each unit that matches the query `D`, which moves smoothly between
    /// ticks and across corrections. Where several calls match a unit, the last counts.
    fn draw_at<D: ReadOnlyQueryData + 'static>(
        &mut self,
        place: impl Fn(D::Item<'_, '_>) -> Transform + Send + Sync + 'static,
    ) -> &mut Self;

    /// Gives the rules a copy of a resource of the game's app to read, such as a level from an asset.
    ///
    /// It is copied when a match starts or loads, and the match waits until it exists. It must be the same on
    /// every peer, and nothing checks that but [`GameId::with_content`](tickwire::GameId::with_content).
    fn share_resource<R: Resource + Clone>(&mut self) -> &mut Self;

    /// Lets the rules use a component or a resource that is not part of the state, such as a grid for collisions.
    /// Each tick must make it anew before reading it.
    fn allow_scratch<T: Component>(&mut self) -> &mut Self;
}

impl RulesApp for App {
    #[track_caller]
    fn simulate_component_as<C: Simulated>(&mut self, name: &str) -> &mut Self {
        register(self, |world, registry| {
            registry.extend_schema(|it| it.add_component::<C>(world, name.to_owned()));
        })
    }

    #[track_caller]
    fn simulate_resource_as<R: Resource<Mutability = Mutable> + Simulated>(
        &mut self,
        name: &str,
    ) -> &mut Self {
        register(self, |_, registry| {
            registry.extend_schema(|it| it.add_resource::<R>(name.to_owned()));
        })
    }

    #[track_caller]
    fn simulate_relationship<R: Relationship>(&mut self) -> &mut Self {
        let name = short_name::<R::RelationshipTarget>();
        register(self, |world, registry| {
            registry.extend_schema(|it| it.add_relation::<R>(world, name));
        })
    }

    #[track_caller]
    fn add_effect<E: Message + Clone + PartialEq>(&mut self) -> &mut Self {
        register(self, |_, registry| registry.add_effect::<E>()).add_message::<E>()
    }

    #[track_caller]
    fn draw_at<D: ReadOnlyQueryData + 'static>(
        &mut self,
        place: impl Fn(D::Item<'_, '_>) -> Transform + Send + Sync + 'static,
    ) -> &mut Self {
        register(self, |world, registry| {
            D::init_state(world);
            registry.add_placer::<D>(place);
        })
    }

    #[track_caller]
    fn share_resource<R: Resource + Clone>(&mut self) -> &mut Self {
        register(self, |_, registry| registry.add_shared::<R>())
    }

    #[track_caller]
    fn allow_scratch<T: Component>(&mut self) -> &mut Self {
        register(self, |_, registry| registry.add_scratch(TypeId::of::<T>()))
    }
}

#[track_caller]
fn register(app: &mut App, change: impl FnOnce(&mut World, &mut Registry)) -> &mut App {
    let world = app.world_mut();
    let done = world.try_resource_scope(|world, mut registry| change(world, &mut registry));
    done.expect(
        "call this in Rules::build, on the app that it is given, and not on the game's own",
    );
    app
}
