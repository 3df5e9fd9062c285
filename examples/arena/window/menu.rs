//! The first screen: host, join, or watch a replay.

use std::io::ErrorKind;
use std::path::PathBuf;

use macroquad::prelude::*;

use super::lan::LanList;
use super::play::Play;
use super::{field, ui};
use crate::cli::{Hosting, Mode, Options, Policy, RoomChoice};
use crate::recording::Recording;
use crate::save;
use crate::world::World;

const LEFT: f32 = 380.0;
const WIDTH: f32 = 520.0;
const LABELS: [&str; 5] = [
    "Your name",
    "Host on",
    "Join",
    "Room on that relay",
    "Replay",
];

pub struct Menu {
    options: Options,
    /// The text boxes' contents, in the order of their labels.
    values: [String; 5],
    focus: usize,
    lan: LanList,
    error: String,
    backdrop: World,
}

fn row(index: usize) -> f32 {
    176.0 + index as f32 * 60.0
}

/// Where a match that begins in the menu is recorded, unless `--record` says otherwise.
fn last_match(number: u32) -> PathBuf {
    match number {
        1 => "last-match.twreplay".into(),
        _ => format!("last-match-{number}.twreplay").into(),
    }
}

/// Several windows may play from one folder, and each needs a file of its own.
fn free_recording() -> PathBuf {
    let is_busy = |path: &PathBuf| {
        Recording::open(path).is_err_and(|it| it.kind() == ErrorKind::ResourceBusy)
    };
    let free = (1..=1024).map(last_match).find(|path| !is_busy(path));
    free.unwrap_or_else(|| last_match(1))
}

impl Menu {
    pub fn new(options: Options) -> Self {
        let recording = options.record.clone().unwrap_or_else(|| last_match(1));
        let recording = recording.display().to_string();
        Self {
            values: [
                &options.name,
                "0.0.0.0:7777",
                "localhost:7777",
                "",
                &recording,
            ]
            .map(Into::into),
            options,
            focus: 0,
            lan: LanList::default(),
            error: String::new(),
            backdrop: World::new(1),
        }
    }

    pub fn frame(&mut self) -> Option<Play> {
        field::draw(&self.backdrop, (1.0, &Default::default()), &[], None);
        ui::panel(Rect::new(LEFT - 36.0, 36.0, WIDTH + 72.0, 648.0));
        ui::centred("ARENA", vec2(640.0, 86.0), 52.0, ui::ACCENT);
        let motto = "3,000 units in lockstep, on tickwire";
        ui::centred(motto, vec2(640.0, 130.0), ui::SMALL, ui::DIM);
        ui::paragraph(&self.error, vec2(640.0, 626.0), WIDTH, ui::ALARM);
        self.text_boxes();
        let mode = self.choice()?;
        self.open(&mode)
    }

    fn text_boxes(&mut self) {
        if is_key_pressed(KeyCode::Tab) {
            self.focus = (self.focus + 1) % LABELS.len();
        }
        for (index, (label, value)) in LABELS.iter().zip(&mut self.values).enumerate() {
            ui::text(label, vec2(LEFT, row(index) - 11.0), ui::SMALL, ui::DIM);
            let area = Rect::new(LEFT, row(index), 290.0, 36.0);
            if ui::text_box(value, area, self.focus == index) {
                self.focus = index;
            }
        }
    }

    fn choice(&mut self) -> Option<Mode> {
        let [_, listen, addr, code, file] = &self.values;
        let half =
            |index, column: f32| Rect::new(LEFT + 300.0 + column * 115.0, row(index), 105.0, 36.0);
        let is_entered = |index| self.focus == index && ui::is_enter_pressed();
        let join = |addr, spectate| Mode::Join {
            addr,
            spectate,
            room: RoomChoice::default(),
        };
        let visit = |room| Mode::Join {
            addr: addr.clone(),
            spectate: false,
            room,
        };
        let host = |saved| {
            Mode::Host(Hosting {
                addr: listen.clone(),
                players: None,
                saved,
                rematches: 0,
                policy: Policy::Paced,
                delay: None,
                max_players: None,
                speed: None,
                ballast: 0,
                migrate: false,
                starts_by_hand: true,
            })
        };
        let mut choice = None;
        if ui::button("Host", half(1, 0.0)) || is_entered(1) {
            choice = Some(host(None));
        }
        if ui::button(
            "Host saved match",
            Rect {
                w: 220.0,
                ..half(0, 0.0)
            },
        ) {
            let file = self.options.save.clone();
            choice = Some(host(Some(file.unwrap_or(save::DEFAULT_FILE.into()))));
        }
        let announces = &mut self.options.announce;
        let label = if *announces { "Listed" } else { "Unlisted" };
        if cfg!(feature = "discovery") && ui::button(label, half(1, 1.0)) {
            *announces = !*announces;
        }
        if ui::button("Play", half(2, 0.0)) || is_entered(2) {
            choice = Some(join(addr.clone(), false));
        }
        if ui::button("Spectate", half(2, 1.0)) {
            choice = Some(join(addr.clone(), true));
        }
        if ui::button("Enter", half(3, 0.0)) || is_entered(3) {
            match code.parse() {
                Ok(code) => {
                    choice = Some(visit(RoomChoice {
                        room: Some(code),
                        ..RoomChoice::default()
                    }))
                }
                Err(error) => self.error = error.to_string(),
            }
        }
        if ui::button("New", half(3, 1.0)) {
            choice = Some(visit(RoomChoice {
                new_room: true,
                ..RoomChoice::default()
            }));
        }
        if ui::button("Watch", half(4, 0.0)) || is_entered(4) {
            choice = Some(Mode::Replay { file: file.into() });
        }
        ui::text("On the LAN", vec2(LEFT, row(5) - 6.0), ui::SMALL, ui::DIM);
        let picked = self.lan.frame(Rect::new(LEFT, row(5) + 9.0, WIDTH, 110.0));
        picked.map(|addr| join(addr, false)).or(choice)
    }

    /// If it can't be opened, the menu says why.
    pub fn open(&mut self, mode: &Mode) -> Option<Play> {
        let mut options = self.options.clone();
        options.name = self.values[0].clone();
        if let Mode::Replay { .. } = mode {
            options.record = None;
            options.save = None;
            options.corrupt_at = None;
        } else {
            let recording = options.record.get_or_insert_with(free_recording);
            self.values[4] = recording.display().to_string();
        }
        let play = Play::begin(mode, &options);
        self.error = play.as_ref().err().cloned().unwrap_or_default();
        self.lan = LanList::default();
        play.ok()
    }
}
