//! What the match looks like. These systems see the drawn entities, and nothing that they do reaches the rules.

use bevy::prelude::*;
use bevy_tickwire::prelude::*;

use crate::rules::{Coin, FIELD, Hound, Player, Scored};

const GOLD: Color = Color::srgb(1.0, 0.8, 0.1);

#[derive(Component)]
struct Label;

/// A "+1" that rises and fades.
#[derive(Component)]
struct Popup(Timer);

pub fn plugin(app: &mut App) {
    app.add_systems(Startup, lay_field)
        .add_observer(dress_player)
        .add_observer(dress_coin)
        .add_observer(dress_hound)
        .add_systems(Update, (write_labels, pop_up, fade));
}

fn lay_field(mut commands: Commands) {
    commands.spawn(Camera2d);
    let grass = Sprite::from_color(Color::srgb(0.1, 0.2, 0.14), FIELD.as_vec2() * 2.0 + 28.0);
    commands.spawn((grass, Transform::from_xyz(0.0, 0.0, -1.0)));
}

fn dress_player(add: On<Add, Player>, players: Query<&Player>, mut commands: Commands) -> Result {
    let hue = players.get(add.entity)?.id.index() as f32 * 90.0 + 200.0;
    let label = (
        Label,
        Text2d::default(),
        TextFont::from_font_size(16.0),
        Transform::from_xyz(0.0, 26.0, 1.0),
    );
    let body = Sprite::from_color(Color::hsl(hue % 360.0, 0.8, 0.6), Vec2::splat(28.0));
    commands.entity(add.entity).insert(body).with_child(label);
    Ok(())
}

fn dress_coin(add: On<Add, Coin>, mut commands: Commands) {
    (commands.entity(add.entity)).insert(Sprite::from_color(GOLD, Vec2::splat(12.0)));
}

fn dress_hound(add: On<Add, Hound>, mut commands: Commands) {
    let body = Sprite::from_color(Color::srgb(0.9, 0.2, 0.2), Vec2::new(30.0, 16.0));
    commands.entity(add.entity).insert(body);
}

fn write_labels(
    roster: If<Res<Roster>>,
    players: Query<&Player>,
    mut labels: Query<(&ChildOf, &mut Text2d), With<Label>>,
) {
    for (child_of, mut text) in &mut labels {
        if let Ok(player) = players.get(child_of.parent())
            && let Some(seat) = roster.get(player.id)
        {
            text.0 = format!("{} {}", seat.name(), player.score);
        }
    }
}

fn pop_up(
    mut commands: Commands,
    mut scored: MessageReader<Scored>,
    units: Res<Units>,
    places: Query<&Transform>,
) {
    for Scored { by, points } in scored.read() {
        if let Some(Ok(place)) = units.entity(*by).map(|it| places.get(it)) {
            commands.spawn((
                Popup(Timer::from_seconds(1.0, TimerMode::Once)),
                Text2d::new(format!("{points:+}")),
                TextColor(GOLD),
                Transform::from_translation(place.translation + Vec3::new(0.0, 44.0, 2.0)),
            ));
        }
    }
}

fn fade(
    mut commands: Commands,
    time: Res<Time>,
    mut popups: Query<(Entity, &mut Popup, &mut Transform, &mut TextColor)>,
) {
    for (entity, mut popup, mut place, mut colour) in &mut popups {
        place.translation.y += 40.0 * time.delta_secs();
        (colour.0).set_alpha(popup.0.tick(time.delta()).fraction_remaining());
        if popup.0.is_finished() {
            commands.entity(entity).despawn();
        }
    }
}
