//! The lobby screen, and the text that is shown over a match.

use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use bevy_tickwire::tickwire::{Member, State};

use crate::controls::Keys;
use crate::rules::{Coins, Player};

#[derive(Component)]
struct Banner;

pub fn plugin(app: &mut App) {
    app.add_systems(Startup, |mut commands: Commands| {
        commands.spawn((
            Banner,
            Text2d::default(),
            Transform::from_xyz(0.0, 0.0, 9.0),
        ));
    })
    .add_systems(Update, toggle_ready.run_if(in_state(MatchState::Lobby)))
    .add_systems(Update, (play_again, write_banner));
}

fn toggle_ready(keys: Keys, mut session: ResMut<ActiveSession<Coins>>) {
    if keys.just_pressed(KeyCode::Space) {
        let is_ready = session.is_ready();
        session.set_ready(!is_ready);
    }
}

/// A predicted win can be taken back, so this asks the confirmed world.
fn winner(worlds: &Worlds<Coins>) -> Option<PlayerId> {
    let world = worlds.confirmed().world();
    let mut players = world.try_query::<&Player>()?;
    let winners = players.iter(world).filter(|it| it.has_won());
    winners.map(|it| it.id).min()
}

fn play_again(keys: Keys, worlds: Res<Worlds<Coins>>, mut session: ResMut<ActiveSession<Coins>>) {
    if keys.just_pressed(KeyCode::Enter)
        && winner(&worlds).is_some()
        && let Err(error) = session.return_to_lobby()
    {
        warn!("{error}");
    }
}

fn write_banner(
    session: Res<ActiveSession<Coins>>,
    worlds: Res<Worlds<Coins>>,
    mut banner: Single<&mut Text2d, With<Banner>>,
) {
    let line = |member: &Member| {
        let flag = if member.is_ready() { "ready" } else { "..." };
        format!(
            "{:<12} {:>3} ms  {flag}\n",
            member.name(),
            member.lag().ping.as_millis()
        )
    };
    banner.0 = match (session.state(), winner(&worlds)) {
        (State::Lobby, _) => {
            let members: String = session.members().iter().map(line).collect();
            format!("COINS\n\n{members}\nSpace: ready    Arrows: move")
        }
        (State::Running, None) => String::new(),
        (State::Running, Some(winner)) => {
            let name = session.member(winner).map_or("Someone", Member::name);
            format!("{name} wins\n\nThe host presses Enter to play again")
        }
        (State::Ended(reason), _) => format!("The match is over:\n{reason}"),
        (other, _) => format!("{other:?}..."),
    };
}
