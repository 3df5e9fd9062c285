//! Puts a session's events into words, for the terminal and the window.

use tickwire::{Escaped, Event, Member, PlayerId, Session};

use crate::colour::Colour;
use crate::world::World;

pub fn describe(event: &Event, session: &Session<World>) -> Option<String> {
    let name = |player: PlayerId| {
        let member = session.member(player);
        member.map_or_else(|| format!("player {player}"), |it| it.name().to_owned())
    };
    let line = match event {
        Event::Admitted => match session.local_player() {
            Some(player) => format!("admitted as player {player}"),
            None => "admitted as a spectator".to_owned(),
        },
        Event::MemberJoined(who) => format!("{} joined", who.name()),
        Event::MemberDropped(who, why) => format!("{} dropped out: {why}", who.name()),
        Event::MemberReturned(who) => format!("{} is back", who.name()),
        Event::MemberLeft(who, why) => format!("{} is gone: {why}", who.name()),
        Event::MemberChanged(who) => format!("{} is now {}", who.name(), details(who, session)),
        Event::BackInLobby => "back in the lobby, for another match".to_owned(),
        Event::Started => "the match is running".to_owned(),
        Event::Paused { by, .. } => format!("{} paused the match", name(*by)),
        Event::Resumed { by, .. } => format!("{} resumed the match", name(*by)),
        Event::Chat {
            from,
            text,
            to: Some(_),
            ..
        } => format!("{} (to some): {text}", from.name()),
        Event::Chat { from, text, .. } => format!("{}: {text}", from.name()),
        Event::Desync(verdict) => verdict.to_string(),
        Event::ReportSaved(path) => format!("the desync report is in {}", path.display()),
        Event::ReportNotSaved(why) => format!("the desync report was not saved: {why}"),
        Event::Unchecked(players) => {
            let names: Vec<_> = players.iter().map(|&player| name(player)).collect();
            format!("no last checksum came from {}", names.join(", "))
        }
        Event::StepFailed(error) => error.to_string(),
        Event::RecordingFailed(error) => error.to_string(),
        Event::HostChanged { host, .. } => format!("{} is the host now", host.name()),
        Event::LeaderChanged(leader) => format!("{} leads now", leader.name()),
        Event::CallRefused(why) => format!("the relay refused: {why}"),
        Event::Reconnecting(why) => format!("reconnecting: {why}"),
        _ => return None,
    };
    Some(Escaped(&line).to_string())
}

/// A line for each member.
pub fn roster(session: &Session<World>) -> impl Iterator<Item = String> {
    let line = |who: &Member| format!("{} is {}", who.name(), details(who, session));
    session
        .members()
        .iter()
        .map(move |who| Escaped(&line(who)).to_string())
}

fn details(member: &Member, session: &Session<World>) -> String {
    let place = match member.player().zip(Colour::of(member, session.members())) {
        Some((player, colour)) => format!("player {player} in {colour}"),
        None => "a spectator".to_owned(),
    };
    let account = member.account().map(|it| format!(", account {it}"));
    format!(
        "{place} (member {}{})",
        member.id(),
        account.unwrap_or_default()
    )
}
