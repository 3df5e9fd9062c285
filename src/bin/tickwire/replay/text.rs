//! A replay for people: its rules, its roster events as they come, and a summary.

use std::io::{self, Read, Write};

use tickwire::replay::{Entry, Inspector};
use tickwire::{Escaped, PlayerId, Tick};

use super::summary::{Newcomer, Summary, describe};

pub fn write(replay: &mut Inspector<impl Read>, out: &mut impl Write) -> io::Result<Summary> {
    let (settings, version) = (replay.settings(), Escaped(replay.tickwire_version()));
    let (policy, rate_hz, seed) = (settings.policy(), settings.tick_rate(), settings.seed());
    writeln!(out, "{}, recorded by tickwire {version}", replay.game())?;
    writeln!(
        out,
        "{policy:?}, {rate_hz} ticks a second, seed {seed:016x}\n"
    )?;

    let summary = Summary::read(replay, |entry, so_far| {
        events(entry, so_far)
            .into_iter()
            .try_for_each(|(tick, event)| {
                writeln!(out, "{}  tick {tick}: {event}", clock(tick.get(), rate_hz))
            })
    })?;

    let players = summary
        .players
        .iter()
        .map(|(player, name)| who(*player, name));
    writeln!(
        out,
        "\nplayers:   {}",
        players.collect::<Vec<_>>().join(", ")
    )?;
    let (ticks, first) = (summary.ticks(), summary.first_tick.unwrap_or_default());
    writeln!(
        out,
        "length:    {}, {ticks} ticks from tick {first}",
        clock(ticks, rate_hz)
    )?;
    writeln!(
        out,
        "contents:  frames {}, commands {}, checksums {}, snapshots {}",
        summary.frames, summary.commands, summary.checksums, summary.snapshots
    )?;
    if let Some(reason) = &summary.ended {
        writeln!(out, "ended:     {reason}")?;
    }
    writeln!(out, "integrity: {}", summary.integrity())?;
    Ok(summary)
}

fn events(entry: &Entry, so_far: &Summary) -> Vec<(Tick, String)> {
    let mut events = Vec::new();
    match entry {
        Entry::Frame {
            tick,
            paused,
            roster,
            ..
        } => {
            for change in roster {
                let (what, why) = describe(change);
                let why = why.map(|reason| format!(": {reason}")).unwrap_or_default();
                let account = Newcomer::of(change).and_then(|it| it.account);
                let account = account
                    .map(|it| format!(", account {it}"))
                    .unwrap_or_default();
                events.push((
                    *tick,
                    format!(
                        "{} {what}{account}{why}",
                        who(change.player(), so_far.name_in(change))
                    ),
                ));
            }
            if *paused != so_far.paused {
                events.push((*tick, if *paused { "paused" } else { "resumed" }.to_owned()));
            }
        }
        Entry::Snapshot {
            tick,
            loaded: true,
            players,
            ..
        } => {
            let players: Vec<_> = players
                .iter()
                .map(|(player, name)| who(*player, name))
                .collect();
            events.push((
                *tick,
                format!("loads a snapshot with {}", players.join(", ")),
            ));
        }
        _ => {}
    }
    events
}

fn who(player: PlayerId, name: &str) -> String {
    format!("{} (player {player})", Escaped(name))
}

fn clock(ticks: u64, rate_hz: u32) -> String {
    let seconds = ticks / u64::from(rate_hz);
    format!(
        "{}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}
