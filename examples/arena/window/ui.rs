//! Text, panels, buttons and text boxes, on a canvas of one size that is scaled to fit the window.

use macroquad::prelude::*;
use tickwire::Member;

use crate::colour::Colour;

pub const SIZE: Vec2 = vec2(1280.0, 720.0);
pub const NIGHT: Color = Color::from_hex(0x0b1020);
pub const INK: Color = Color::from_hex(0xf2f5ff);
pub const DIM: Color = Color::from_hex(0x9aa7c7);
pub const ACCENT: Color = Color::from_hex(0x4cc9f0);
pub const GOOD: Color = Color::from_hex(0x80ed99);
pub const WARNING: Color = Color::from_hex(0xffc857);
pub const ALARM: Color = Color::from_hex(0xff6b7a);
const SLATE: Color = Color::from_hex(0x141c33);
const EDGE: Color = Color::from_hex(0x2e3b63);

pub const SMALL: f32 = 14.0;
pub const NORMAL: f32 = 17.0;
pub const LARGE: f32 = 28.0;

const MAX_TYPED_BYTES: usize = 256;

pub fn paint(colour: Colour) -> Color {
    Color::from_hex(match colour {
        Colour::Sky => 0x4cc9f0,
        Colour::Pink => 0xff5d8f,
        Colour::Gold => 0xffd166,
        Colour::Green => 0x80ed99,
        Colour::Violet => 0xb892ff,
        Colour::Orange => 0xff9248,
        Colour::Teal => 0x2ee6c5,
        Colour::White => 0xf1f1f1,
        Colour::Blue => 0x6c8cff,
        Colour::Lime => 0xd4f04c,
    })
}

pub fn colour_of(member: &Member, members: &[Member]) -> Color {
    Colour::of(member, members).map_or(DIM, paint)
}

pub fn load_font() {
    let font = load_ttf_font_from_bytes(epaint_default_fonts::HACK_REGULAR);
    set_default_font(font.expect("the font is built in"));
}

fn scale() -> f32 {
    (screen_width() / SIZE.x)
        .min(screen_height() / SIZE.y)
        .max(0.1)
}

fn camera() -> Camera2D {
    Camera2D {
        target: SIZE / 2.0,
        zoom: 2.0 * scale() / vec2(screen_width(), screen_height()),
        ..Camera2D::default()
    }
}

pub fn begin_frame() {
    clear_background(NIGHT);
    set_camera(&camera());
}

/// Drops the characters that no text box took.
pub fn end_frame() {
    while get_char_pressed().is_some() {}
}

pub fn mouse() -> Vec2 {
    camera().screen_to_world(mouse_position().into())
}

pub fn is_enter_pressed() -> bool {
    is_key_pressed(KeyCode::Enter) || is_key_pressed(KeyCode::KpEnter)
}

/// Glyphs are made at the size at which they appear, so that they stay sharp.
fn font(size: f32) -> (u16, f32) {
    let pixels = (size * scale()).round().max(1.0);
    (pixels as u16, 1.0 / scale())
}

pub fn width_of(line: &str, size: f32) -> f32 {
    let (font_size, font_scale) = font(size);
    measure_text(line, None, font_size, font_scale).width
}

/// Draws a line whose left end and middle height are at `at`.
pub fn text(line: &str, at: Vec2, size: f32, color: Color) {
    let (font_size, font_scale) = font(size);
    let params = TextParams {
        font_size,
        font_scale,
        color,
        ..TextParams::default()
    };
    draw_text_ex(line, at.x.round(), (at.y + size * 0.35).round(), params);
}

pub fn centred(line: &str, at: Vec2, size: f32, color: Color) {
    text(
        line,
        at - vec2(width_of(line, size) / 2.0, 0.0),
        size,
        color,
    );
}

pub fn right_aligned(line: &str, at: Vec2, size: f32, color: Color) {
    text(line, at - vec2(width_of(line, size), 0.0), size, color);
}

/// The line, cut to `most` characters. All of the font's characters are equally wide.
pub fn shortened(line: &str, most: usize) -> String {
    match line.chars().nth(most) {
        Some(_) => line.chars().take(most - 1).chain(['…']).collect(),
        None => line.to_owned(),
    }
}

/// Draws up to three centred lines, the first at `at`.
pub fn paragraph(words: &str, at: Vec2, width: f32, color: Color) {
    let (font_size, font_scale) = font(SMALL);
    let wrapped = wrap_text(words, None, font_size, font_scale, width);
    for (row, line) in wrapped.lines().take(3).enumerate() {
        centred(line, at + vec2(0.0, row as f32 * 19.0), SMALL, color);
    }
}

pub fn fill(area: Rect, color: Color) {
    draw_rectangle(area.x, area.y, area.w, area.h, color);
}

pub fn outline(area: Rect, color: Color) {
    draw_rectangle_lines(area.x, area.y, area.w, area.h, 2.0, color);
}

pub fn panel(area: Rect) {
    fill(area, SLATE.with_alpha(0.88));
    outline(area, EDGE);
}

/// A panel in the middle of the window, with a heading.
pub fn dialog(heading: &str, size: Vec2) -> Rect {
    let corner = (SIZE - size) / 2.0;
    let area = Rect::new(corner.x, corner.y, size.x, size.y);
    panel(area);
    centred(heading, vec2(SIZE.x / 2.0, area.y + 42.0), LARGE, INK);
    area
}

fn is_clicked(area: Rect) -> bool {
    is_mouse_button_pressed(MouseButton::Left) && area.contains(mouse())
}

/// Returns whether it was clicked.
pub fn button(label: &str, area: Rect) -> bool {
    let is_hovered = area.contains(mouse());
    fill(area, ACCENT.with_alpha(if is_hovered { 0.4 } else { 0.16 }));
    outline(area, ACCENT);
    centred(label, area.center(), NORMAL, INK);
    is_clicked(area)
}

/// A row of buttons along the foot of a dialog. Returns the label that was clicked.
pub fn buttons<'a>(labels: &[&'a str], dialog: Rect) -> Option<&'a str> {
    let width = (dialog.w - 32.0) / labels.len() as f32;
    let place = |column: usize| {
        let x = dialog.x + 24.0 + column as f32 * width;
        Rect::new(x, dialog.bottom() - 64.0, width - 16.0, 40.0)
    };
    let clicked = labels.iter().enumerate();
    let clicked = clicked.filter(|(column, label)| button(label, place(*column)));
    clicked.fold(None, |_, (_, label)| Some(*label))
}

/// Takes typing if it has the focus. Returns whether it was clicked.
pub fn text_box(value: &mut String, area: Rect, has_focus: bool) -> bool {
    if has_focus {
        let is_shortcut = is_key_down(KeyCode::LeftControl) || is_key_down(KeyCode::RightControl);
        if is_key_pressed(KeyCode::Backspace) {
            value.pop();
            if is_shortcut {
                value.clear();
            }
        }
        while let Some(typed) = get_char_pressed() {
            // Some systems report the arrow keys as characters of the private-use area.
            let is_text = !typed.is_control() && !('\u{e000}'..='\u{f8ff}').contains(&typed);
            if is_text && value.len() < MAX_TYPED_BYTES {
                value.push(typed);
            }
        }
    }
    fill(area, NIGHT);
    outline(area, if has_focus { ACCENT } else { EDGE });
    let room = ((area.w - 24.0) / width_of("m", NORMAL)) as usize;
    let hidden = value.chars().count().saturating_sub(room);
    let shown: String = value.chars().skip(hidden).collect();
    let at = vec2(area.x + 10.0, area.center().y);
    text(&shown, at, NORMAL, INK);
    if has_focus {
        let x = at.x + width_of(&shown, NORMAL) + 1.0;
        fill(Rect::new(x, at.y - 9.0, 2.0, 18.0), ACCENT);
    }
    is_clicked(area)
}
