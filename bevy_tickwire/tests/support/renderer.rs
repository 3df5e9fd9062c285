// Stand-ins for the types of Bevy's renderer that the manual names, so that its code compiles without the renderer.

#[derive(Component)]
struct Camera2d;

#[derive(Component)]
struct Sprite;

impl Sprite {
    fn from_color(_: Color, _: Vec2) -> Self {
        Self
    }
}

struct Color;

impl Color {
    const WHITE: Self = Self;
}
