//! The screen of a match or a replay: turns keys and clicks into input, orders and requests.

use std::path::PathBuf;
use std::time::Instant;

use macroquad::prelude::*;
use tickwire::{Role, State, Tick};

use super::overlay::{self, Overlay};
use super::panels::{self, Click};
use super::{field, ui};
use crate::cli::{Mode, Options};
use crate::colour::Colour;
use crate::outcome::Outcome;
use crate::visit::Visit;
use crate::world::{Order, Pad, SQUADS};

const SEEK_TICKS: i64 = 600;
const SQUAD_KEYS: [KeyCode; SQUADS] = [KeyCode::Key1, KeyCode::Key2, KeyCode::Key3];

pub enum Exit {
    ToMenu,
    ToReplay(PathBuf),
}

pub struct Play {
    visit: Visit,
    /// Set once the visit has ended.
    outcome: Option<Outcome>,
    /// The replay that is being watched.
    replay: Option<PathBuf>,
    overlay: Overlay,
    /// The chat line being typed.
    draft: Option<String>,
    asks_to_leave: bool,
    /// The squad that the next click sends.
    squad: usize,
    replay_speed: f64,
}

impl Play {
    pub fn begin(mode: &Mode, options: &Options) -> Result<Self, String> {
        let mut visit = Visit::begin(mode, options).map_err(|error| error.to_string())?;
        visit.net.is_predicting = options.predict.unwrap_or(true);
        Ok(Self {
            visit,
            outcome: None,
            replay: match mode {
                Mode::Replay { file } => Some(file.clone()),
                _ => None,
            },
            overlay: Overlay::default(),
            draft: None,
            asks_to_leave: false,
            squad: 0,
            replay_speed: 1.0,
        })
    }

    fn recording(&self) -> Option<&PathBuf> {
        self.replay.as_ref().or(self.visit.recording.as_ref())
    }

    pub fn is_over(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn quit(mut self) -> Outcome {
        self.outcome.unwrap_or_else(|| self.visit.quit())
    }

    pub fn interrupt(mut self) -> Outcome {
        self.outcome.unwrap_or_else(|| self.visit.interrupt())
    }

    pub fn frame(&mut self, now: Instant) -> Option<Exit> {
        if !self.is_over() {
            self.play(now);
        }
        let net = &self.visit.net;
        field::draw(
            net.worlds.world(),
            (net.worlds.tick_fraction(), &net.glide),
            net.session.members(),
            net.session.local_player(),
        );
        if net.worlds.stats().depth == 0 {
            net.session.pending_commands().for_each(field::draw_pending);
        }
        if net.is_in_match() {
            self.overlay.draw_players(net);
            overlay::draw_warnings(&self.visit);
        }
        let click = self.dialog();
        self.overlay.draw_news(now);
        if !self.is_over() {
            self.draw_hints();
            self.chat(now);
        }
        self.obey(click?, now)
    }

    fn play(&mut self, now: Instant) {
        let (mut pad, mut orders) = (Pad::default(), Vec::new());
        if self.draft.is_none() {
            self.overlay.hides_players ^= is_key_pressed(KeyCode::Tab);
            if self.visit.net.session.role() == Role::Replay {
                self.steer_replay(now);
            } else if !self.visit.net.is_in_match() {
                self.asks_to_leave = false;
            } else {
                self.visit.net.is_predicting ^= is_key_pressed(KeyCode::F2);
                if is_key_pressed(KeyCode::F5) {
                    let (Ok(line) | Err(line)) = self.visit.save();
                    self.overlay.tell(line, now);
                }
                self.asks_to_leave ^= is_key_pressed(KeyCode::Escape);
                if !self.asks_to_leave {
                    (pad, orders) = (read_pad(), self.read_orders(now));
                }
            }
        }
        // A poll yields at most 8 ticks, so a computer that draws very slowly polls more than once.
        for _ in 0..=(get_frame_time() * 10.0).min(8.0) as u8 {
            for line in self.visit.frame(now, pad, std::mem::take(&mut orders)) {
                self.overlay.tell(line, now);
            }
        }
        self.overlay.sample(&self.visit.net, now);
        self.visit.net.glide.fade(get_frame_time());
        if self.outcome.is_none() && self.visit.is_over(now) {
            self.outcome = Some(self.visit.end());
        }
    }

    fn read_orders(&mut self, now: Instant) -> Vec<Order> {
        if is_key_pressed(KeyCode::P) {
            let session = &mut self.visit.net.session;
            let result = session.set_paused(session.state() != State::Paused);
            self.report(result, now);
        }
        let steps = presses(KeyCode::Minus, KeyCode::Equal);
        if steps != 0 {
            let session = &mut self.visit.net.session;
            let factor = session.speed().wanted() * 2f64.powi(steps.into());
            let result = session.set_speed(factor.clamp(0.25, 4.0));
            self.report(result, now);
        }
        let picked = SQUAD_KEYS.into_iter().position(is_key_pressed);
        self.squad = picked.unwrap_or(self.squad);
        let to = field::under_mouse();
        let send = |squad: usize| Order::Send {
            squad: squad as u8,
            to,
        };
        let mut orders = Vec::new();
        if is_mouse_button_pressed(MouseButton::Left) {
            orders.push(send(self.squad));
            self.squad = (self.squad + 1) % SQUADS;
        }
        if is_mouse_button_pressed(MouseButton::Right) {
            orders.extend((0..SQUADS).map(send));
        }
        orders.extend(is_key_pressed(KeyCode::Space).then_some(Order::Recall));
        orders
    }

    fn steer_replay(&mut self, now: Instant) {
        let session = &mut self.visit.net.session;
        let factor = 2f64.powi(presses(KeyCode::Down, KeyCode::Up).into());
        self.replay_speed = (self.replay_speed * factor).clamp(0.25, 16.0);
        let mut result = Ok(());
        if factor != 1.0 || is_key_pressed(KeyCode::P) {
            let pauses = factor == 1.0 && session.state() != State::Paused;
            result = session.set_replay_speed(if pauses { 0.0 } else { self.replay_speed });
        }
        let jump = i64::from(presses(KeyCode::Left, KeyCode::Right)) * SEEK_TICKS;
        if jump != 0 {
            result = session.seek(Tick::new(session.tick().get().saturating_add_signed(jump)));
        }
        self.report(result, now);
        if is_key_pressed(KeyCode::Escape) {
            self.outcome = Some(self.visit.quit());
        }
    }

    fn chat(&mut self, now: Instant) {
        let Some(draft) = &mut self.draft else {
            let can_chat = self.visit.net.session.role() != Role::Replay;
            self.draft = (can_chat && ui::is_enter_pressed()).then(String::new);
            return;
        };
        ui::text_box(draft, Rect::new(12.0, 652.0, 620.0, 32.0), true);
        if ui::is_enter_pressed() && !draft.is_empty() {
            let result = self.visit.net.session.chat(draft);
            self.report(result, now);
        }
        if ui::is_enter_pressed() || is_key_pressed(KeyCode::Escape) {
            self.draft = None;
        }
    }

    fn dialog(&self) -> Click {
        let session = &self.visit.net.session;
        let is_replay = session.role() == Role::Replay;
        if let Some(outcome) = &self.outcome {
            // If no tick ran, the file still holds an earlier match.
            let has_replay = self.recording().is_some() && session.tick().get() > 0;
            return panels::ended(outcome, is_replay, has_replay);
        }
        match session.state() {
            _ if self.asks_to_leave => panels::leaving(session.role()),
            State::Lobby => panels::lobby(&self.visit, session.is_ready()),
            State::Paused => {
                ui::dialog("Paused", vec2(220.0, 84.0));
                None
            }
            _ if is_replay => None,
            State::Connecting | State::Loading | State::CatchingUp => panels::joining(session),
            _ => None,
        }
    }

    fn obey(&mut self, label: &str, now: Instant) -> Option<Exit> {
        let session = &mut self.visit.net.session;
        let mut result = Ok(());
        self.asks_to_leave = false;
        match label {
            panels::MENU => return Some(Exit::ToMenu),
            panels::REPLAY => return self.recording().cloned().map(Exit::ToReplay),
            panels::LEAVE if session.tick().get() == 0 => return Some(Exit::ToMenu),
            panels::LEAVE => self.outcome = Some(self.visit.quit()),
            panels::END => result = session.end_at(session.tick()),
            panels::REMATCH => result = session.rematch(),
            panels::TO_LOBBY => result = session.return_to_lobby(),
            panels::GIVE_SEAT => result = self.visit.give_seat_to_heir(),
            panels::COLOUR => {
                let members = session.members();
                if let Some(colour) = session
                    .local_member()
                    .and_then(|me| Colour::of(me, members))
                {
                    let next = colour.next_free(members);
                    result = session.set_member_data(next.to_data());
                }
            }
            panels::START => result = session.start(),
            panels::READY | panels::NOT_READY => session.set_ready(!session.is_ready()),
            _ => {}
        }
        self.report(result, now);
        None
    }

    fn report(&mut self, result: Result<(), tickwire::Error>, now: Instant) {
        if let Err(error) = result {
            self.overlay.tell(error.to_string(), now);
        }
    }

    fn draw_hints(&self) {
        let (speed, squad) = (self.replay_speed, self.squad + 1);
        let hints = match self.visit.net.session.role() {
            Role::Replay => format!(
                "Replay at {speed}×  ·  ↑↓ speed  ·  ←→ seek 10 s  ·  P pause  ·  Tab players  ·  Esc stop"
            ),
            _ if self.visit.net.session.state() == State::Connecting => return,
            _ if !self.visit.net.is_in_match() => "Enter chat".to_owned(),
            Role::Spectator => "Spectating  ·  Enter chat  ·  Tab players  ·  Esc leave".to_owned(),
            _ => format!(
                "WASD move · Shift dash · click squad {squad} · right all · \
                 Space recall · Enter chat · P pause · -/= speed · F2 predict · F5 save · Tab players · Esc leave"
            ),
        };
        let bar = Rect::new(0.0, ui::SIZE.y - 28.0, ui::SIZE.x, 28.0);
        ui::fill(bar, ui::NIGHT.with_alpha(0.85));
        ui::centred(&hints, bar.center(), ui::SMALL, ui::DIM);
    }
}

/// -1, 0 or 1, for the keys pressed in this frame.
fn presses(less: KeyCode, more: KeyCode) -> i8 {
    i8::from(is_key_pressed(more)) - i8::from(is_key_pressed(less))
}

fn read_pad() -> Pad {
    use KeyCode::{A, D, Down, Left, LeftShift, Right, RightShift, S, Up, W};
    let is_held = |keys: [KeyCode; 2]| keys.into_iter().any(is_key_down);
    let stick = |less, more| (i8::from(is_held(more)) - i8::from(is_held(less))) * i8::MAX;
    Pad {
        buttons: u16::from(is_held([LeftShift, RightShift])) * Pad::DASH,
        x: stick([A, Left], [D, Right]),
        y: stick([W, Up], [S, Down]),
    }
}
