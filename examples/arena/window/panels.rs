//! The dialogs of a match: joining, the lobby, leaving, and the end.

use macroquad::prelude::*;
use tickwire::{Member, Role, Session, State};

use super::ui;
use crate::outcome::Outcome;
use crate::visit::Visit;
use crate::world::World;

pub const LEAVE: &str = "Leave";
pub const BACK: &str = "Back";
pub const END: &str = "End match";
pub const REPLAY: &str = "Watch replay";
pub const MENU: &str = "Menu";
pub const READY: &str = "Ready";
pub const NOT_READY: &str = "Not ready";
pub const START: &str = "Start";
pub const COLOUR: &str = "Colour";
pub const GIVE_SEAT: &str = "Give the seat";
pub const REMATCH: &str = "Rematch";
pub const TO_LOBBY: &str = "To lobby";

const SMALL_DIALOG: Vec2 = vec2(560.0, 220.0);
const MAX_LOBBY_ROWS: usize = 8;

/// Each of these returns the label of the button that was clicked.
pub type Click = Option<&'static str>;

pub fn joining(session: &Session<World>) -> Click {
    let (heading, detail) = match (session.state(), session.download_progress()) {
        (State::Connecting, _) => ("Connecting…", String::new()),
        (State::CatchingUp, _) => {
            let frames = session.stats().frames_waiting;
            ("Catching up…", format!("{frames} frames to go"))
        }
        (_, Some(it)) => {
            let detail = format!("{} of {} bytes", it.done_bytes, it.total_bytes);
            ("Downloading the match…", detail)
        }
        _ => ("Loading…", String::new()),
    };
    let area = ui::dialog(heading, SMALL_DIALOG);
    ui::centred(&detail, vec2(640.0, area.y + 88.0), ui::SMALL, ui::DIM);
    if let Some(it) = session.download_progress() {
        let bar = Rect::new(area.x + 24.0, area.y + 110.0, area.w - 48.0, 12.0);
        let w = bar.w * it.done_bytes as f32 / it.total_bytes.max(1) as f32;
        ui::fill(bar, ui::NIGHT);
        ui::fill(Rect { w, ..bar }, ui::ACCENT);
    }
    ui::buttons(&[LEAVE], area)
}

pub fn lobby(visit: &Visit, is_ready: bool) -> Click {
    let session = &visit.net.session;
    let area = ui::dialog("Lobby", vec2(560.0, 420.0));
    let members = session.members();
    let here = members.iter().filter(|it| it.peer().is_some()).count();
    let note = match (&visit.addr, session.room()) {
        (Some(addr), _) => format!("{here} here; hosting on {addr}"),
        (None, Some(code)) => format!("{here} here; the room's code is {code}"),
        (None, None) => format!("{here} here; waiting for the start"),
    };
    ui::centred(&note, vec2(640.0, area.y + 76.0), ui::SMALL, ui::DIM);
    for (row, member) in members.iter().take(MAX_LOBBY_ROWS).enumerate() {
        let colour = ui::colour_of(member, members);
        draw_member(member, colour, area, area.y + 116.0 + row as f32 * 30.0);
    }
    let ready = if is_ready { NOT_READY } else { READY };
    match session.role() {
        _ if session.is_leader() => {
            ui::buttons(&[START, ready, COLOUR, LEAVE], area).or(offer_seat(visit, area))
        }
        Role::Player => ui::buttons(&[ready, COLOUR, LEAVE], area),
        _ => ui::buttons(&[LEAVE], area),
    }
}

/// Under the lobby of a saved match.
fn offer_seat(visit: &Visit, lobby: Rect) -> Click {
    let (absent, heir) = visit.heir()?;
    let [absent, heir] = [absent, heir].map(|it| ui::shortened(it.name(), 12));
    let area = Rect::new(lobby.x, lobby.bottom() + 8.0, lobby.w, 56.0);
    ui::panel(area);
    let offer = format!("{heir} can play for {absent}");
    ui::text(
        &offer,
        vec2(area.x + 24.0, area.center().y),
        ui::SMALL,
        ui::INK,
    );
    let button = Rect::new(area.right() - 184.0, area.y + 8.0, 160.0, 40.0);
    ui::button(GIVE_SEAT, button).then_some(GIVE_SEAT)
}

fn draw_member(member: &Member, colour: Color, area: Rect, y: f32) {
    draw_circle(area.x + 34.0, y, 7.0, colour);
    let name = ui::shortened(member.name(), 26);
    ui::text(&name, vec2(area.x + 54.0, y), ui::NORMAL, ui::INK);
    let ping = format!("{} ms", member.lag().ping.as_millis());
    ui::right_aligned(&ping, vec2(area.right() - 140.0, y), ui::SMALL, ui::DIM);
    let (status, colour) = match member.player() {
        None => ("watches", ui::DIM),
        Some(_) if member.peer().is_none() => ("not here", ui::WARNING),
        Some(_) if member.is_ready() => ("ready", ui::GOOD),
        Some(_) => ("not ready", ui::DIM),
    };
    ui::right_aligned(status, vec2(area.right() - 26.0, y), ui::NORMAL, colour);
}

pub fn leaving(role: Role) -> Click {
    let (heading, note, labels): (_, _, &[_]) = match role {
        Role::Host => (
            "End the match?",
            "It ends for everyone.",
            &[REMATCH, TO_LOBBY, END, BACK],
        ),
        _ => ("Leave the match?", "The others play on.", &[LEAVE, BACK]),
    };
    let area = ui::dialog(heading, SMALL_DIALOG);
    ui::centred(note, vec2(640.0, area.y + 96.0), ui::SMALL, ui::DIM);
    ui::buttons(labels, area)
}

pub fn ended(outcome: &Outcome, was_replay: bool, has_replay: bool) -> Click {
    let heading = match outcome.tick {
        0 => "No match was played",
        _ if was_replay => "The replay is over",
        _ => "The match is over",
    };
    let area = ui::dialog(heading, SMALL_DIALOG);
    if outcome.tick > 0 {
        let (verdict, colour) = match outcome.desync {
            Some(_) => ("out of sync", ui::ALARM),
            None => ("in sync", ui::GOOD),
        };
        let line = format!(
            "{} ticks, {verdict}, checksum {}",
            outcome.tick, outcome.checksum
        );
        ui::centred(&line, vec2(640.0, area.y + 82.0), ui::SMALL, colour);
    }
    let why = outcome.closed.as_deref().unwrap_or_default();
    ui::paragraph(why, vec2(640.0, area.y + 104.0), area.w - 48.0, ui::WARNING);
    match has_replay && outcome.tick > 0 {
        true => ui::buttons(&[REPLAY, MENU], area),
        false => ui::buttons(&[MENU], area),
    }
}
