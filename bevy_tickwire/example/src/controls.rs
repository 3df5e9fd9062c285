//! The keys.

use bevy::prelude::*;

pub type Keys<'w> = Res<'w, ButtonInput<KeyCode>>;

/// -1, 0 or 1 along each axis.
pub fn steering(keys: &Keys) -> [i8; 2] {
    let axis = |less, more| i8::from(keys.pressed(more)) - i8::from(keys.pressed(less));
    [
        axis(KeyCode::ArrowLeft, KeyCode::ArrowRight),
        axis(KeyCode::ArrowDown, KeyCode::ArrowUp),
    ]
}
