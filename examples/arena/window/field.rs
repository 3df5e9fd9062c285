//! Draws the world, part of the way from the tick before to the last one.

use std::f32::consts::TAU;

use macroquad::prelude::*;
use tickwire::{Member, PlayerId};

use super::ui;
use crate::colour::Colour;
use crate::glide::Glide;
use crate::world::{FULL_HEALTH, Hero, Order, Point, RECRUIT_RADIUS, Unit, WIDTH, World};

const ZOOM: f32 = ui::SIZE.x / WIDTH as f32;
const WILD: Color = Color::from_hex(0x44527e);
const GRID: Color = Color::from_hex(0x121a30);

fn on_canvas(point: Point) -> Vec2 {
    vec2(point.x.into(), point.y.into()) * ZOOM
}

pub fn under_mouse() -> Point {
    let at = ui::mouse() / ZOOM;
    Point::on_field(at.x as i32, at.y as i32)
}

pub fn draw(
    world: &World,
    (fraction, glide): (f32, &Glide),
    members: &[Member],
    me: Option<PlayerId>,
) {
    let seats = (0..world.heroes.len() as u16).map(PlayerId::new);
    let colours = Vec::from_iter(seats.clone().map(|player| {
        let member = members.iter().find(|it| it.player() == Some(player));
        member.map_or(ui::paint(Colour::of_seat(player)), |it| {
            ui::colour_of(it, members)
        })
    }));
    ui::outline(
        Rect::new(-1.0, -1.0, ui::SIZE.x + 2.0, ui::SIZE.y + 2.0),
        WILD,
    );
    for line in (80..ui::SIZE.x as u16).step_by(80).map(f32::from) {
        ui::fill(Rect::new(line, 0.0, 1.0, ui::SIZE.y), GRID);
        if line < ui::SIZE.y {
            ui::fill(Rect::new(0.0, line, ui::SIZE.x, 1.0), GRID);
        }
    }
    for unit in &world.units {
        draw_unit(unit, &colours, fraction);
    }
    for (player, &colour) in seats.zip(&colours) {
        if let Some(hero) = world.hero(player) {
            let offset = Vec2::from(glide.offset(player)) * ZOOM;
            draw_hero(hero, colour, (fraction, offset), me == Some(player));
        }
    }
}

fn draw_unit(unit: &Unit, colours: &[Color], fraction: f32) {
    let stride = on_canvas(unit.velocity);
    let at = on_canvas(unit.at) - stride * (1.0 - fraction);
    let Some(&colour) = unit.owner.and_then(|owner| colours.get(owner.index())) else {
        return draw_rectangle(at.x - 1.0, at.y - 1.0, 2.0, 2.0, WILD);
    };
    let vigour = f32::from(unit.health) / f32::from(FULL_HEALTH);
    let ahead = stride.normalize_or(Vec2::X) * (3.5 + 2.0 * vigour);
    let (tail, wing) = (at - ahead * 0.7, ahead.perp() * 0.5);
    if unit.is_hit {
        draw_poly(at.x, at.y, 8, 7.0, 0.0, colour.with_alpha(0.25));
    }
    let colour = if unit.is_hit { WHITE } else { colour };
    draw_triangle(at + ahead, tail + wing, tail - wing, colour);
}

fn draw_hero(hero: &Hero, colour: Color, (fraction, offset): (f32, Vec2), is_mine: bool) {
    let (from, to) = (on_canvas(hero.was_at), on_canvas(hero.at));
    let at = from.lerp(to, fraction) + offset;
    for (squad, post) in hero.posts.iter().enumerate() {
        if let Some(post) = post.map(on_canvas) {
            draw_line(at.x, at.y, post.x, post.y, 1.0, colour.with_alpha(0.16));
            draw_post(post, is_mine.then_some(squad), colour);
        }
    }
    if hero.is_dashing {
        let (wake, side) = (
            (from - to) * 9.0,
            (to - from).normalize_or_zero().perp() * 8.0,
        );
        draw_triangle(at + side, at - side, at + wake, colour.with_alpha(0.45));
    } else {
        let reach = RECRUIT_RADIUS as f32 * ZOOM;
        draw_poly(at.x, at.y, 40, reach, 0.0, colour.with_alpha(0.09));
    }
    draw_poly(at.x, at.y, 24, 15.0, 0.0, colour.with_alpha(0.25));
    draw_poly(at.x, at.y, 24, 10.0, 0.0, colour);
    draw_poly(
        at.x,
        at.y,
        16,
        5.0,
        0.0,
        if is_mine { WHITE } else { ui::NIGHT },
    );
    let name = ui::shortened(&hero.name, 16);
    let half = vec2(ui::width_of(&name, ui::SMALL) / 2.0 + 4.0, 9.0);
    let label = (at - vec2(0.0, 27.0)).clamp(half, ui::SIZE - half);
    let corner = label - half;
    let plate = Rect::new(corner.x, corner.y, half.x * 2.0, half.y * 2.0);
    ui::fill(plate, ui::NIGHT.with_alpha(0.75));
    ui::centred(&name, label, ui::SMALL, colour);
}

fn draw_post(at: Vec2, squad: Option<usize>, colour: Color) {
    match squad {
        Some(squad) => {
            draw_poly(at.x, at.y, 4, 12.0, 0.0, colour);
            ui::centred(&(squad + 1).to_string(), at, ui::SMALL, ui::NIGHT);
        }
        None => draw_poly(at.x, at.y, 4, 5.0, 0.0, colour),
    }
}

/// Marks an order at once, though it has yet to make its round trip.
pub fn draw_pending(order: Order) {
    if let Order::Send { to, .. } = order {
        let at = on_canvas(to);
        for way in (0..4).map(|quarter| Vec2::from_angle(quarter as f32 * TAU / 4.0)) {
            let (from, to) = (at + way * 8.0, at + way * 18.0);
            draw_line(from.x, from.y, to.x, to.y, 2.0, WHITE);
        }
    }
}
