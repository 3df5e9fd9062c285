//! What is drawn over the field: each player's link, who lags, the speed, any desync, and the latest news.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use macroquad::prelude::*;
use tickwire::{Activity, HostLine, Lag, Member, PlayerId, PredictionStats, Role, Session, State};

use super::ui;
use crate::net::Net;
use crate::visit::Visit;
use crate::world::World;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
const SAMPLES: usize = 60;
const MAX_ROWS: usize = 10;
const ROW_HEIGHT: f32 = 46.0;
const MAX_LINES: usize = 6;
const LINE_LIFE: Duration = Duration::from_secs(10);
const PING: Color = ui::GOOD;
const DELAY: Color = ui::WARNING;

#[derive(Default)]
pub struct Overlay {
    pub hides_players: bool,
    history: BTreeMap<PlayerId, VecDeque<Lag>>,
    /// The newest first, over two seconds.
    predictions: VecDeque<(Instant, PredictionStats)>,
    sampled_at: Option<Instant>,
    news: VecDeque<(Instant, String)>,
}

fn millis(duration: Duration) -> f32 {
    duration.as_secs_f32() * 1e3
}

fn players(session: &Session<World>) -> impl Iterator<Item = (PlayerId, &Member)> {
    let members = session.members().iter();
    members.filter_map(|member| Some((member.player()?, member)))
}

impl Overlay {
    pub fn tell(&mut self, line: String, now: Instant) {
        self.news.push_front((now, line));
        self.news.truncate(MAX_LINES);
    }

    pub fn sample(&mut self, net: &Net, now: Instant) {
        if self.sampled_at.is_some_and(|at| now - at < SAMPLE_INTERVAL) {
            return;
        }
        self.sampled_at = Some(now);
        self.predictions.push_front((now, net.worlds.stats()));
        self.predictions.truncate(9);
        let mut old = std::mem::take(&mut self.history);
        for (player, member) in players(&net.session) {
            let mut samples = old.remove(&player).unwrap_or_default();
            samples.push_front(member.lag());
            samples.truncate(SAMPLES);
            self.history.insert(player, samples);
        }
    }

    pub fn draw_news(&self, now: Instant) {
        let fresh = self.news.iter().filter(|(at, _)| now - *at < LINE_LIFE);
        for (row, (_, line)) in fresh.enumerate() {
            let (line, y) = (ui::shortened(line, 100), 634.0 - row as f32 * 22.0);
            let width = ui::width_of(&line, ui::SMALL) + 16.0;
            ui::fill(
                Rect::new(12.0, y - 11.0, width, 22.0),
                ui::NIGHT.with_alpha(0.8),
            );
            ui::text(&line, vec2(20.0, y), ui::SMALL, ui::INK);
        }
    }

    fn prediction(&self, net: &Net) -> Option<[String; 2]> {
        let ((now, new), (then, old)) = (self.predictions.front()?, self.predictions.back()?);
        if !net.is_predicting {
            return Some(["prediction is off".into(), "F2 switches it on".into()]);
        }
        let seconds = (*now - *then).as_secs_f32().max(0.001);
        let corrections = (new.corrections - old.corrections) as f32 / seconds;
        let work = (new.ticks + new.copies - old.ticks - old.copies) as f32
            / (new.frames - old.frames).max(1) as f32;
        let limit = if new.is_work_limited {
            ", work-limited"
        } else {
            ""
        };
        Some([
            format!("predicting {} ticks{limit}", new.depth),
            format!("{corrections:.0} corrections/s, work {work:.1} a frame"),
        ])
    }

    pub fn draw_players(&self, net: &Net) {
        let (session, world) = (&net.session, net.worlds.world());
        if self.hides_players {
            return;
        }
        let is_live = session.role() != Role::Replay;
        let count = players(session).count();
        let prediction = session.local_player().and_then(|_| self.prediction(net));
        let height = if prediction.is_some() { 100.0 } else { 60.0 }
            + count.min(MAX_ROWS) as f32 * ROW_HEIGHT;
        let width = if is_live { 350.0 } else { 220.0 };
        let area = Rect::new(ui::SIZE.x - 12.0 - width, 12.0, width, height);
        ui::panel(area);
        let (left, right) = (area.x + 12.0, area.right() - 12.0);
        ui::text(
            &format!("tick {}", world.tick),
            vec2(left, 30.0),
            ui::SMALL,
            ui::INK,
        );
        if is_live {
            ui::right_aligned("ping", vec2(right - 84.0, 30.0), ui::SMALL, PING);
            ui::right_aligned("delay, ms", vec2(right, 30.0), ui::SMALL, DELAY);
        }
        for (row, (player, member)) in players(session).take(MAX_ROWS).enumerate() {
            let top = 46.0 + row as f32 * ROW_HEIGHT;
            let colour = ui::colour_of(member, session.members());
            draw_score(player, member, colour, world, vec2(left, top));
            if let Some(samples) = self.history.get(&player).filter(|_| is_live) {
                draw_graph(
                    samples,
                    Rect::new(right - 130.0, top, 130.0, ROW_HEIGHT - 6.0),
                );
            }
        }
        let mut foot = format!("{} checksums agreed", session.stats().checks_agreed);
        if count > MAX_ROWS {
            foot += &format!(", {} more play", count - MAX_ROWS);
        }
        let lines = prediction.into_iter().flatten().chain([foot]).rev();
        for (row, line) in lines.enumerate() {
            let y = area.bottom() - 15.0 - 20.0 * row as f32;
            ui::text(&line, vec2(left, y), ui::SMALL, ui::DIM);
        }
    }
}

fn draw_score(player: PlayerId, member: &Member, colour: Color, world: &World, at: Vec2) {
    let name = ui::shortened(member.name(), 16);
    ui::text(&name, at + vec2(0.0, 10.0), ui::NORMAL, colour);
    let units = world.units.iter().filter(|it| it.owner == Some(player));
    let kills = world.hero(player).map_or(0, |hero| hero.kills);
    let score = format!("{} units {kills} kills", units.count());
    ui::text(&score, at + vec2(0.0, 30.0), ui::SMALL, ui::DIM);
}

/// The newest sample is on the right, with its figures above it.
fn draw_graph(samples: &VecDeque<Lag>, area: Rect) {
    ui::fill(area, ui::NIGHT.with_alpha(0.8));
    let figures = |lag: &Lag| [millis(lag.ping), millis(lag.input_delay)];
    let top = samples.iter().flat_map(figures).fold(150.0, f32::max);
    for (which, colour, inset) in [(0, PING, 84.0), (1, DELAY, 4.0)] {
        let point = |age: usize| {
            let height = figures(&samples[age])[which] / top * (area.h - 19.0);
            let x = area.right() - age as f32 * area.w / (SAMPLES - 1) as f32;
            vec2(x, area.bottom() - 2.0 - height)
        };
        for (from, to) in (1..samples.len()).map(|age| (point(age - 1), point(age))) {
            draw_line(from.x, from.y, to.x, to.y, 1.5, colour);
        }
        let now = format!(
            "{:.0}",
            samples.front().map_or(0.0, |it| figures(it)[which])
        );
        ui::right_aligned(
            &now,
            vec2(area.right() - inset, area.y + 9.0),
            ui::SMALL,
            colour,
        );
    }
}

/// What is the matter with a player, if anything.
fn trouble(player: PlayerId, member: &Member, session: &Session<World>) -> Option<String> {
    let (name, lag) = (ui::shortened(member.name(), 16), member.lag());
    Some(match member.activity() {
        _ if matches!(session.state(), State::Ended(_)) => return None,
        Activity::Dropped => format!("{name} is cut off; the seat is held"),
        Activity::Loading => format!("{name} is joining"),
        _ if session.waiting_for().contains(&player) => format!("Waiting for {name}"),
        _ if lag.slow_computer => format!("{name} lags: slow computer"),
        _ if lag.slow_link => {
            let (ping, loss) = (lag.ping.as_millis(), lag.loss * 100.0);
            format!("{name} lags: slow link, {ping} ms, {loss:.0}% loss")
        }
        _ => return None,
    })
}

/// The match's speed, unless it is normal.
fn speed(session: &Session<World>) -> Option<(String, Color)> {
    let (actual, wanted) = (session.speed().actual(), session.speed().wanted());
    if actual >= wanted {
        return (actual != 1.0).then(|| (format!("Speed {actual}×"), ui::INK));
    }
    let mut line = format!("Speed {actual:.2}× of {wanted}×");
    if let Some(holder) = session.speed().held_by().and_then(|it| session.member(it)) {
        let name = ui::shortened(holder.name(), 16);
        line += &format!(": {name}'s computer can't keep up");
    }
    Some((line, ui::WARNING))
}

/// What gives way on the host's line, if anything.
fn host_line(session: &Session<World>) -> Option<(String, Color)> {
    let (effect, colour) = match session.host_line() {
        HostLine::Open => return None,
        HostLine::SlowsDownloads => ("downloads are slowed", ui::INK),
        HostLine::BatchesTicks => ("input takes longer", ui::WARNING),
        _ => ("orders have to wait", ui::WARNING),
    };
    let whose = match session.role() {
        Role::Host => "Your",
        _ => "The host's",
    };
    Some((format!("{whose} upload is full: {effect}"), colour))
}

pub fn draw_warnings(visit: &Visit) {
    let session = &visit.net.session;
    let mut lines = Vec::new();
    // The session forgets its verdict at a rematch.
    if let Some(verdict) = session.verdict().and(visit.verdict.as_ref()) {
        lines.push((
            tickwire::Escaped(&verdict.to_string()).to_string(),
            ui::ALARM,
        ));
    }
    if session.state() == State::Reconnecting {
        lines.push(("The connection broke; reconnecting…".into(), ui::ALARM));
    }
    if !matches!(session.state(), State::Ended(_)) {
        lines.extend(speed(session));
        lines.extend(host_line(session));
    }
    let troubles = players(session).filter_map(|(player, it)| trouble(player, it, session));
    lines.extend(troubles.take(4).map(|line| (line, ui::WARNING)));
    for (row, (line, colour)) in lines.into_iter().enumerate() {
        let line = ui::shortened(&line, 84);
        let width = ui::width_of(&line, ui::NORMAL) + 26.0;
        let area = Rect::new(12.0, 12.0 + row as f32 * 38.0, width, 32.0);
        ui::panel(area);
        ui::fill(Rect { w: 4.0, ..area }, colour);
        ui::text(&line, vec2(26.0, area.center().y), ui::NORMAL, colour);
    }
}
