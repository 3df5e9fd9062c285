//! Opens the window, and goes between the menu and a match.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use macroquad::prelude::*;

use super::menu::Menu;
use super::play::{Exit, Play};
use super::ui;
use crate::cli::{Mode, Options};
use crate::dial;
use crate::outcome::Outcome;

/// Keeps the loop from spinning where the driver does not wait for the display.
const SHORTEST_FRAME: Duration = Duration::from_millis(4);

/// Returns how the last match went, or `None` if no window could be opened.
pub fn run(
    mode: Option<Mode>,
    options: Options,
    is_interrupted: Arc<AtomicBool>,
) -> Option<Outcome> {
    let needs_x11 = cfg!(all(unix, not(target_os = "macos")));
    if needs_x11 && env::var_os("DISPLAY").is_none_or(|name| name.is_empty()) {
        return None;
    }
    let (has_opened, outcome) = (Rc::new(Cell::new(false)), Rc::new(Cell::new(None)));
    let shared = (has_opened.clone(), outcome.clone());
    let conf = Conf {
        window_title: format!("arena: {}", tickwire::Escaped(&options.name)),
        window_width: ui::SIZE.x as i32,
        window_height: ui::SIZE.y as i32,
        high_dpi: true,
        ..Conf::default()
    };
    let app = async move {
        shared.0.set(true);
        shared
            .1
            .set(Some(show(mode, options, &is_interrupted).await));
    };
    // A panic is macroquad's only way to say that the display or OpenGL does not work.
    let open = panic::AssertUnwindSafe(|| macroquad::Window::from_config(conf, app));
    match panic::catch_unwind(open) {
        Err(panic) if has_opened.get() => panic::resume_unwind(panic),
        Err(_) => {
            eprintln!("arena: no window could be opened, so this runs headless");
            None
        }
        Ok(()) => outcome.take(),
    }
}

async fn show(mode: Option<Mode>, options: Options, is_interrupted: &AtomicBool) -> Outcome {
    prevent_quit();
    ui::load_font();
    let mut play = match mode.map(|mode| Play::begin(&mode, &options)).transpose() {
        Ok(play) => play,
        Err(why) => return Outcome::never_began(why),
    };
    // A script is waiting for the outcome of the match that it asked for.
    let is_scripted = play.is_some() && (options.json || options.ticks.is_some());
    let (mut menu, mut last) = (Menu::new(options.clone()), Outcome::of(&Default::default()));
    loop {
        let now = Instant::now();
        ui::begin_frame();
        if is_interrupted.load(Ordering::Relaxed) {
            return play.map_or(last, Play::interrupt);
        }
        if is_quit_requested() || (is_scripted && play.as_ref().is_none_or(Play::is_over)) {
            return play.map_or(last, Play::quit);
        }
        if let Some(mode) = dial::invite(&options) {
            last = play.take().map_or(last, Play::quit);
            play = menu.open(&mode);
        }
        if let Some(exit) = play.as_mut().and_then(|play| play.frame(now)) {
            last = play.take().map_or(last, Play::quit);
            if let Exit::ToReplay(file) = exit {
                play = menu.open(&Mode::Replay { file });
            }
        } else if play.is_none() {
            play = menu.frame();
        }
        ui::end_frame();
        next_frame().await;
        thread::sleep(SHORTEST_FRAME.saturating_sub(now.elapsed()));
    }
}
