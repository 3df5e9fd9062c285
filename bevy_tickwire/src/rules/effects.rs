//! Messages that go from the rules to the game's app once, however often their tick is run.

use std::any::Any;
use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use tickwire::Effect;

/// An [effect](crate::RulesApp::add_effect) that has fired did happen, in a tick that every peer has.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Confirmed<E: Message>(pub E);

/// An [effect](crate::RulesApp::add_effect) that has fired was only predicted. Fade it out, if it still plays.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cancelled<E: Message>(pub E);

trait AnyEffect: Any + Send + Sync {
    fn is(&self, other: &dyn Any) -> bool;
    fn tell(&self, news: Effect<()>, app: &mut World);
}

impl<E: Message + Clone + PartialEq> AnyEffect for E {
    fn is(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn tell(&self, news: Effect<()>, app: &mut World) {
        match news {
            Effect::Fired(()) => _ = app.write_message(self.clone()),
            Effect::Confirmed(()) => _ = app.write_message(Confirmed(self.clone())),
            Effect::Cancelled(()) => _ = app.write_message(Cancelled(self.clone())),
        }
    }
}

/// An effect of any type, as a key for [`tickwire::Effects`].
#[derive(Clone)]
pub(crate) struct EffectKey(Arc<dyn AnyEffect>);

impl PartialEq for EffectKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&*other.0 as &dyn Any)
    }
}

impl EffectKey {
    pub(crate) fn tell(news: Effect<Self>, app: &mut World) {
        match news {
            Effect::Fired(key) => key.0.tell(Effect::Fired(()), app),
            Effect::Confirmed(key) => key.0.tell(Effect::Confirmed(()), app),
            Effect::Cancelled(key) => key.0.tell(Effect::Cancelled(()), app),
        }
    }
}

/// One registered type of effect.
pub(super) struct EffectKind {
    collect: fn(&mut World, &mut Vec<EffectKey>),
    declare: fn(&mut App),
}

impl EffectKind {
    pub(super) fn of<E: Message + Clone + PartialEq>() -> Self {
        Self {
            collect: |world, keys| {
                let mut messages = world.resource_mut::<Messages<E>>();
                keys.extend(messages.drain().map(|it| EffectKey(Arc::new(it))));
            },
            declare: |app| {
                (app.add_message::<E>())
                    .add_message::<Confirmed<E>>()
                    .add_message::<Cancelled<E>>();
            },
        }
    }

    /// Takes what the tick has written.
    pub(super) fn collect(&self, world: &mut World, keys: &mut Vec<EffectKey>) {
        (self.collect)(world, keys);
    }

    /// Adds its messages to the game's app.
    pub(super) fn declare(&self, app: &mut App) {
        (self.declare)(app);
    }
}
