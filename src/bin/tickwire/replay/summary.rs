//! What a replay's entries add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use tickwire::replay::{Entry, Inspector, ReplayError};
use tickwire::{Account, MemberId, PlayerId, Reason, RosterChange, Tick};

/// Seats change hands, so without a bound the list would grow with the match.
const MAX_LISTED_PLAYERS: usize = 4096;

#[derive(Default)]
pub struct Summary {
    pub players: BTreeSet<(PlayerId, String)>,
    /// Who has each seat now, or had it last.
    names: BTreeMap<PlayerId, String>,
    pub first_tick: Option<Tick>,
    /// The tick after the last one that runs.
    pub end_tick: Tick,
    pub paused: bool,
    pub frames: u64,
    pub commands: u64,
    pub checksums: u64,
    pub snapshots: u64,
    pub ended: Option<Reason>,
    pub error: Option<ReplayError>,
}

impl Summary {
    /// Reads to the end or the first fault. `each` gets an entry and the summary of those before it.
    pub fn read(
        replay: &mut Inspector<impl Read>,
        mut each: impl FnMut(&Entry, &Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut summary = Self::default();
        loop {
            match replay.next_entry() {
                Ok(Some(entry)) => {
                    each(&entry, &summary)?;
                    summary.add(entry);
                }
                last => {
                    summary.error = last.err();
                    return Ok(summary);
                }
            }
        }
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Frame {
                tick,
                advances,
                paused,
                roster,
                commands,
                ..
            } => {
                self.first_tick.get_or_insert(tick);
                self.end_tick = Tick::new(tick.get() + u64::from(advances));
                self.paused = paused;
                self.frames += 1;
                self.commands += commands.len() as u64;
                for change in roster {
                    if let Some(newcomer) = Newcomer::of(&change) {
                        self.seat(change.player(), newcomer.name.to_owned());
                    }
                }
            }
            Entry::Snapshot {
                tick,
                loaded,
                players,
                ..
            } => {
                self.snapshots += 1;
                if loaded {
                    self.first_tick.get_or_insert(tick);
                    self.end_tick = tick;
                    players
                        .into_iter()
                        .for_each(|(player, name)| self.seat(player, name));
                }
            }
            Entry::Checksum { .. } => self.checksums += 1,
            Entry::End(reason) => self.ended = Some(reason),
            _ => {}
        }
    }

    fn seat(&mut self, player: PlayerId, name: String) {
        if self.players.len() < MAX_LISTED_PLAYERS {
            self.players.insert((player, name.clone()));
        }
        self.names.insert(player, name);
    }

    /// The name of the player whom `change` concerns.
    pub fn name_in<'a>(&'a self, change: &'a RosterChange) -> &'a str {
        match Newcomer::of(change) {
            Some(newcomer) => newcomer.name,
            None => self.names.get(&change.player()).map_or("", String::as_str),
        }
    }

    pub fn ticks(&self) -> u64 {
        self.end_tick
            .get()
            .saturating_sub(self.first_tick.unwrap_or_default().get())
    }

    pub fn integrity(&self) -> &'static str {
        match self.error {
            None => "whole",
            Some(ReplayError::CutShort { .. }) => "cut short",
            Some(ReplayError::Damaged { .. }) => "damaged",
            Some(_) => "unreadable",
        }
    }
}

/// Someone who takes a seat.
pub struct Newcomer<'a> {
    pub name: &'a str,
    pub member: MemberId,
    pub account: Option<&'a Account>,
    pub data: &'a [u8],
}

impl<'a> Newcomer<'a> {
    pub fn of(change: &'a RosterChange) -> Option<Self> {
        match change {
            RosterChange::Joined {
                name,
                member,
                account,
                data,
                ..
            }
            | RosterChange::Reassigned {
                name,
                member,
                account,
                data,
                ..
            } => Some(Self {
                name,
                member: *member,
                account: account.as_ref(),
                data,
            }),
            _ => None,
        }
    }
}

/// What happened, as a word, and why if there is a reason.
pub fn describe(change: &RosterChange) -> (&'static str, Option<&Reason>) {
    match change {
        RosterChange::Joined { .. } => ("joined", None),
        RosterChange::Reassigned { .. } => ("reassigned", None),
        RosterChange::Left { reason, .. } => ("left", Some(reason)),
        RosterChange::Dropped { reason, .. } => ("dropped", Some(reason)),
        RosterChange::Returned { .. } => ("returned", None),
        _ => ("changed", None),
    }
}
