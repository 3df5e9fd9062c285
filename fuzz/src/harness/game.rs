//! A small game that checks everything its session hands it.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tickwire::{Advance, Event, Game, GameId, Member, PlayerId, RosterChange, Session, Step};

use super::messages::check_event as check_endpoint_event;
use super::text::{assert_name, assert_plain};

pub fn game_id() -> GameId {
    GameId::new("fuzz", "1")
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct World {
    /// A hash of all that has happened.
    pub sum: u64,
    commands: BTreeMap<PlayerId, u8>,
}

impl Game for World {
    type Input = i16;
    type Command = Vec<u8>;
}

impl World {
    fn mix(&mut self, player: PlayerId, value: u64) {
        self.sum = (self.sum.rotate_left(5) ^ value ^ u64::from(player.get()) << 32)
            .wrapping_mul(0x1_0000_01b3);
    }

    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for change in tick.roster_changes() {
            assert!(change.player().index() < tick.settings().max_players());
            self.mix(change.player(), 1);
            match change {
                RosterChange::Joined { name, .. } | RosterChange::Reassigned { name, .. } => {
                    assert_name(name)
                }
                RosterChange::Left { reason, .. } | RosterChange::Dropped { reason, .. } => {
                    assert_plain(reason)
                }
                _ => {}
            }
        }
        tick.inputs()
            .for_each(|(player, &input)| self.mix(player, input as u64));
        for (player, command) in tick.commands() {
            assert!(player.index() < tick.settings().max_players());
            self.mix(player, xxhash_rust::xxh3::xxh3_64(command));
            *self.commands.entry(player).or_default() ^= command.len() as u8;
        }
    }
}

pub struct Player {
    pub session: Session<World>,
    pub world: World,
    /// The world's sum after each tick.
    pub sums: BTreeMap<u64, u64>,
    pub events: Vec<Event>,
    /// `None` until there is a world.
    next_tick: Option<Option<u64>>,
}

impl Player {
    pub fn new(session: Session<World>) -> Self {
        Self {
            session,
            world: World::default(),
            sums: BTreeMap::new(),
            events: Vec::new(),
            next_tick: None,
        }
    }

    /// Polls and takes the steps, and returns how many ticks ran.
    pub fn poll(&mut self, now: Instant) -> usize {
        self.session.poll(now);
        let mut ticks = 0;
        while let Some(step) = self.session.next_step() {
            assert!(self.next_tick.is_some() || matches!(step, Step::Start(_) | Step::Load(_)));
            match step {
                Step::Start(_) => (self.world, self.next_tick) = (World::default(), Some(None)),
                Step::Load(load) => {
                    self.world = load.read().unwrap_or_default();
                    self.next_tick = Some(Some(load.tick().get()));
                }
                Step::Advance(tick) => {
                    let number = tick.tick().get();
                    let expected = self.next_tick.replace(Some(number + 1)).flatten();
                    assert!(expected.is_none_or(|expected| expected == number));
                    self.world.advance(&tick);
                    self.sums.insert(number, self.world.sum);
                    ticks += 1;
                }
                Step::Inspect(state) => state
                    .part("sum", &self.world.sum)
                    .part("commands", &self.world.commands)
                    .finish(),
                Step::Save(save) => _ = save.write(&self.world),
            }
        }
        ticks
    }

    /// Takes the events, and reads what a game would draw.
    pub fn look(&mut self) {
        let seats = self
            .session
            .settings()
            .map_or(0, |settings| settings.max_players());
        while let Some(event) = self.session.next_event() {
            check_event(&event, seats);
            if !matches!(event, Event::Endpoint(_) | Event::Chat { .. }) {
                self.events.push(event);
            }
        }
        assert!((0.0..=1.0).contains(&self.session.tick_fraction()));
        self.session
            .members()
            .iter()
            .for_each(|member| check_member(member, seats));
        check_players(self.session.waiting_for(), seats);
        check_players(self.session.local_player().as_slice(), seats);
        assert!(self.session.stats().frames_waiting <= 65_536);
        assert!(
            self.session
                .download_progress()
                .is_none_or(|it| it.done_bytes <= it.total_bytes)
        );
    }
}

/// A game may index an array with any player that it is handed.
#[track_caller]
fn check_players(players: &[PlayerId], seats: usize) {
    assert!(
        players.iter().all(|player| player.index() < seats),
        "{players:?} of {seats}"
    );
}

pub fn check_member(member: &Member, seats: usize) {
    member.account().into_iter().for_each(assert_plain);
    assert_name(member.name());
    check_players(member.player().as_slice(), seats);
    assert!((0.0..=1.0).contains(&member.lag().loss));
}

pub fn check_event(event: &Event, seats: usize) {
    match event {
        Event::MemberJoined(member)
        | Event::MemberReturned(member)
        | Event::MemberChanged(member) => check_member(member, seats),
        Event::MemberDropped(member, reason) | Event::MemberLeft(member, reason) => {
            check_member(member, seats);
            assert_plain(reason);
        }
        Event::Paused { by: player, .. }
        | Event::Resumed { by: player, .. }
        | Event::Undecodable { player, .. } => {
            check_players(&[*player], seats);
        }
        Event::Chat { from, text, .. } => {
            check_member(from, seats);
            assert_plain(text);
        }
        Event::Desync(verdict) => {
            assert_plain(verdict);
            check_players(verdict.players(), seats);
        }
        Event::Report(report) => {
            report.to_string().split('\n').for_each(assert_plain);
            check_players(report.verdict().players(), seats);
            report
                .sides()
                .iter()
                .for_each(|side| check_players(side.players(), seats));
            report
                .peers()
                .iter()
                .for_each(|peer| check_players(peer.player.as_slice(), seats));
        }
        Event::Unchecked(players) => check_players(players, seats),
        Event::ReplayFailed(error) => assert_plain(error),
        Event::Reconnecting(reason) | Event::Ended(reason) => assert_plain(reason),
        Event::Endpoint(event) => check_endpoint_event(event),
        _ => {}
    }
}
