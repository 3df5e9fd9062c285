//! The plugin, and its two places in a frame.

use std::marker::PhantomData;
use std::time::Duration;

use bevy_app::{App, AppExit, Last, MainScheduleOrder, Plugin, PreUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_platform::time::Instant;
use bevy_state::app::{AppExtStates, StatesPlugin};
use bevy_state::state::{NextState, State};
use bevy_time::{Real, Time, TimeUpdateStrategy};
use tickwire::{Event, PredictionConfig};

use crate::draw::Smoothing;
use crate::rules::Rules;
use crate::session::{ActiveSession, MatchState, SessionError, SessionEvent};
use crate::state::Units;
use crate::worlds::Worlds;

/// How long an app that exits waits for the others to hear of it, and for its recording to be written.
const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// The schedule in which to give the session this player's input and commands. It runs after `PreUpdate` and just
/// before the frame's ticks, and only while there is an [`ActiveSession`].
#[derive(ScheduleLabel, Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReadInput;

#[derive(ScheduleLabel, Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct RunSession;

#[derive(ScheduleLabel, Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct FlushSession;

/// Runs the [`ActiveSession`] under the rules `R`, and keeps a drawn entity for each unit. Add it after
/// `DefaultPlugins` or `MinimalPlugins`. An app can have one.
pub struct TickwirePlugin<R> {
    prediction: PredictionConfig,
    rules: PhantomData<R>,
}

impl<R> Default for TickwirePlugin<R> {
    fn default() -> Self {
        Self {
            prediction: PredictionConfig::new(),
            rules: PhantomData,
        }
    }
}

impl<R> TickwirePlugin<R> {
    /// How this player predicts. It is on by default, and a depth of 0 switches it off.
    pub fn with_prediction(mut self, config: PredictionConfig) -> Self {
        self.prediction = config;
        self
    }
}

impl<R: Rules> Plugin for TickwirePlugin<R> {
    fn build(&self, app: &mut App) {
        if !app.is_plugin_added::<StatesPlugin>() {
            app.add_plugins(StatesPlugin);
        }
        let worlds = Worlds::<R>::new(self.prediction);
        worlds.confirmed().registry().declare_effects(app);
        (app.insert_resource(worlds))
            .init_resource::<Units>()
            .init_resource::<Smoothing>()
            .init_state::<MatchState>()
            .add_message::<SessionEvent>()
            .add_message::<SessionError>()
            .init_schedule(ReadInput)
            .add_systems(RunSession, run_session::<R>)
            .add_systems(FlushSession, flush_session::<R>);
        for label in [RunSession.intern(), FlushSession.intern()] {
            app.edit_schedule(label, |it| {
                _ = it.set_executor(SingleThreadedExecutor::new())
            });
        }
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        // That is before `StateTransition`, so a new state is entered in the same frame.
        order.insert_after(PreUpdate, RunSession);
        order.insert_after(Last, FlushSession);
    }

    fn name(&self) -> &str {
        "TickwirePlugin"
    }
}

fn run_session<R: Rules>(app: &mut World, mut last_poll: Local<Option<Instant>>) {
    if app.contains_resource::<ActiveSession<R>>() {
        app.run_schedule(ReadInput);
    }
    let now = now(app);
    app.resource_scope(|app, mut worlds: Mut<Worlds<R>>| {
        let session = app.get_resource_mut::<ActiveSession<R>>();
        if session.is_none_or(|mut it| it.take_is_new()) && last_poll.take().is_some() {
            worlds.reset(app);
        }
        let state = app.try_resource_scope(|app, mut session: Mut<ActiveSession<R>>| {
            session.poll(now);
            worlds.step(&mut session, app);
            while let Some(event) = session.next_event() {
                log(&event);
                app.write_message(SessionEvent(event));
            }
            MatchState::of(&session.state())
        });
        // The session is back in the app by now, for the game's observers of drawn entities.
        if state.is_some() {
            let last = last_poll.replace(now).unwrap_or(now);
            worlds.draw(now.saturating_duration_since(last), app);
        }
        if let Some(state) = state.unwrap_or(Some(MatchState::NoSession))
            && *app.resource::<State<MatchState>>() != state
        {
            app.resource_mut::<NextState<MatchState>>().set(state);
        }
    });
}

/// An app that sets its own time, as a test does, has its session run on that.
fn now(app: &World) -> Instant {
    let time = match app.get_resource::<TimeUpdateStrategy>() {
        // Bevy's own reading comes from the renderer, and can be a frame old.
        None | Some(TimeUpdateStrategy::Automatic) => None,
        Some(_) => app.get_resource::<Time<Real>>().and_then(Time::last_update),
    };
    time.unwrap_or_else(Instant::now)
}

/// A game that reads no events must still not desync in silence.
fn log(event: &Event) {
    match event {
        Event::Desync(verdict) => tracing::error!("{verdict}"),
        Event::StepFailed(error) => tracing::error!("{error}"),
        Event::Report(report) => {
            for difference in report.diff().iter().flat_map(|it| it.differences()).take(8) {
                tracing::error!("{difference}");
            }
        }
        _ => {}
    }
}

/// Sends what `Update` has given the session, and leaves the match if the app is about to exit.
fn flush_session<R: Rules>(
    session: Option<ResMut<ActiveSession<R>>>,
    mut exits: MessageReader<AppExit>,
) {
    let is_exiting = exits.read().count() > 0;
    match session {
        Some(mut session) if is_exiting => {
            // Only a host with a successor can, and for everyone else the wait leaves.
            _ = session.hand_over_and_leave();
            session.wait_closed(EXIT_LIMIT);
        }
        Some(mut session) => session.flush(),
        None => {}
    }
}
