//! Draws the predicted world.

use std::f64::consts::TAU;

use tickwire::{PlayerId, Predictor};
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use crate::world::{HEIGHT, Point, WIDTH, World};

const WILD: &str = "#44527e";
const SEATS: [&str; 6] = [
    "#5cc8ff", "#ff6b9d", "#ffd166", "#6ee7a0", "#b794ff", "#ff9f5c",
];

pub struct Field {
    pen: CanvasRenderingContext2d,
    zoom: f64,
}

impl Field {
    pub fn new(canvas: HtmlCanvasElement) -> Result<Self, JsValue> {
        let pen = canvas.get_context("2d")?.ok_or("there is no 2D canvas")?;
        Ok(Self {
            pen: pen.dyn_into()?,
            zoom: f64::from(canvas.width()) / f64::from(WIDTH),
        })
    }

    fn place(&self, point: Point) -> (f64, f64) {
        (
            f64::from(point.x) * self.zoom,
            f64::from(point.y) * self.zoom,
        )
    }

    fn draw_units(&self, world: &World, owner: Option<PlayerId>, size: f64) {
        for unit in world.units.iter().filter(|unit| unit.owner == owner) {
            let (x, y) = self.place(unit.at);
            (self.pen).fill_rect(x - size / 2.0, y - size / 2.0, size, size);
        }
    }

    pub fn draw(&self, worlds: &Predictor<World>, me: Option<PlayerId>) -> Result<(), JsValue> {
        let (pen, world) = (&self.pen, worlds.world());
        let (width, height) = self.place(Point::on_field(WIDTH, HEIGHT));
        pen.clear_rect(0.0, 0.0, width.ceil(), height.ceil());
        pen.set_fill_style_str(WILD);
        self.draw_units(world, None, 2.0);
        pen.set_font("14px sans-serif");
        pen.set_text_align("center");
        pen.set_stroke_style_str("white");
        for player in (0..world.heroes.len() as u16).map(PlayerId::new) {
            let Some(hero) = world.hero(player) else {
                continue;
            };
            pen.set_fill_style_str(SEATS[player.index() % SEATS.len()]);
            self.draw_units(world, Some(player), 3.0);
            let (x, y) = self.place(hero.at);
            pen.begin_path();
            pen.arc(x, y, 8.0, 0.0, TAU)?;
            pen.fill();
            if me == Some(player) {
                pen.stroke();
            }
            pen.set_fill_style_str("white");
            pen.fill_text(&format!("{}: {}", hero.name, hero.kills), x, y - 14.0)?;
        }
        Ok(())
    }
}
