//! What must hold of a match with host migration, however many histories it has had.

use std::collections::HashSet;
use std::time::Duration;

use tickwire::{Event, Reason, State};

use super::super::coverage::Situation;
use super::super::game::Ran;
use super::player::Player;
use super::stage::{MigrationStage, Weather};

/// By then everyone has joined, and has been told where the successors listen.
const SUCCESSORS_KNOWN: Duration = Duration::from_secs(2);

impl MigrationStage {
    /// `present` is how many connected players the winner knew of, the old host and itself included.
    pub fn note_takeover(&mut self, winner: usize, epoch: u64, present: usize) {
        let rival = self.takeovers.iter().find(|it| it.2 == epoch);
        assert!(
            rival.is_none() || self.may_have_forked,
            "two hosts seal for epoch {epoch}: {winner} and {rival:?}"
        );
        // In wild weather the old host may have gone on with newcomers, and have crashed since.
        let has_rival = self.hosts().len() > 1 || self.weather == Weather::Wild;
        let mut others = self.hosts().into_iter().filter(|&it| it != winner);
        let was_left_alone = others.any(|it| {
            self.players[it].connected_players() <= 2
                && self.players[it].live().unwrap().state() != State::Reconnecting
        });
        self.may_have_forked |= was_left_alone;
        let has_missed_kick = self.living().any(|it| self.kicked.contains(&it.index));
        self.may_have_forked |=
            (present <= 2 && has_rival) || (has_missed_kick && self.hosts().len() > 1);
        self.takeovers.push((self.network.elapsed(), winner, epoch));
        let state = self.players[winner].live().unwrap().state();
        self.coverage.note(Situation::Takeover, true);
        self.coverage
            .note(Situation::TakeoverInLobby, state == State::Lobby);
        self.coverage
            .note(Situation::ThirdHost, self.takeovers.len() > 1);
    }

    /// A world's hash is of all its ticks. So one that differs from its host's has mixed two histories.
    pub fn check_history(&self, index: usize) {
        let player = &self.players[index];
        let is_running = player.live().is_some_and(|it| it.state() == State::Running);
        let mut hosts = self.players.iter().filter(|it| it.is_host());
        let host = hosts.find(|host| host.reign == player.reign && host.old_ticks == 0);
        let (Some(host), Some(own)) = (host, player.firm_ticks(&self.plan).last()) else {
            return;
        };
        let ticks = host.firm_ticks(&self.plan);
        let at = ticks.binary_search_by_key(&own.tick, |ran| ran.tick);
        if let (Ok(at), true) = (at, is_running && player.old_ticks == 0 && !self.has_rematch) {
            assert_eq!(own, &ticks[at], "peer {index} has mixed two histories");
        }
    }

    pub fn check_calm(&mut self) {
        let hosts = self.hosts();
        self.coverage.note(Situation::Fork, hosts.len() > 1);
        if self.weather != Weather::Wild && !self.may_have_forked {
            assert_eq!(hosts.len(), 1, "the match has parted: {hosts:?}");
            for player in self.players.iter().filter(|it| it.session.is_some()) {
                let ended = player.ended.as_ref();
                let ended =
                    ended.filter(|it| **it != Reason::Left && !self.may_be_stranded(player, it));
                assert_eq!(ended, None, "peer {} lost its seat", player.index);
            }
        }
    }

    /// A player who is cut off can find only the successors that it has heard of. It knows none in the first
    /// moments of a match, and may not know the host after next.
    fn may_be_stranded(&self, player: &Player, reason: &Reason) -> bool {
        let missed = self.takeovers.iter().filter(|it| it.2 > player.reign.1);
        let is_early = self.first_cut.is_some_and(|at| at < SUCCESSORS_KNOWN);
        matches!(reason, Reason::TimedOut | Reason::HostChanged)
            && missed.count() >= if is_early { 1 } else { 2 }
    }

    /// The ticks that led to a peer's world, newest first.
    fn history(&self, player: &Player) -> Vec<&Ran> {
        let mut key = player
            .engine
            .ticks()
            .next_back()
            .map(|ran| (ran.tick, ran.hash));
        let mut history = Vec::new();
        while let Some((before, ran)) = key.and_then(|key| self.ticks.get(&key)) {
            history.push(ran);
            key = ran.tick.checked_sub(1).map(|tick| (tick, *before));
        }
        history
    }

    pub fn check_end(&mut self, survivors: &[usize]) {
        let mut is_undone = false;
        for &index in survivors {
            let player = &self.players[index];
            assert_eq!(player.ended, Some(Reason::Finished), "peer {index}");
            let mut fellows = survivors.iter().map(|&it| &self.players[it]);
            let fellow = fellows.find(|it| it.reign == player.reign).unwrap();
            assert_eq!(player.engine.world, fellow.engine.world, "peer {index}");
            if !self.has_rematch {
                is_undone |= self.check_commands_and_ticks(player);
            }
        }
        self.coverage.note(Situation::TicksUndone, is_undone);
        for player in &mut self.players {
            let (index, broke) = (player.index, |it: &Reason| {
                matches!(it, Reason::ProtocolViolation(_))
            });
            let is_wrong = |event: &Event| match event {
                Event::Desync(_) => true,
                Event::Ended(why) | Event::MemberLeft(_, why) => broke(why),
                _ => false,
            };
            let wrong = player.news.iter().find(|it| is_wrong(&it.1));
            assert!(wrong.is_none(), "peer {index} heard {wrong:?}");
            let returned = |it: &Event| matches!(it, Event::HostChanged { .. });
            let was_deposed =
                index == 0 && player.has_heard(returned) && player.engine.stretches.len() > 1;
            self.coverage.note(Situation::OldHostBack, was_deposed);

            player.session = None;
            let replay = player
                .recording
                .take()
                .and_then(|it| it.play(self.plan.ballast_bytes));
            if let Some(replay) = replay {
                assert!(!replay.found_desync, "peer {index}'s recording");
                let is_whole = self.weather != Weather::Orderly
                    || replay.engine.ticks().eq(player.engine.ticks());
                assert!(
                    is_whole,
                    "peer {index}'s recording has {} ticks, not its {}",
                    replay.engine.ticks().count(),
                    player.engine.ticks().count()
                );
            }
        }
    }

    /// Returns whether any tick that the peer ran is not in its last history.
    fn check_commands_and_ticks(&self, player: &Player) -> bool {
        let (index, history) = (player.index, self.history(player));
        let first = history.last().map(|ran| ran.tick);
        assert_eq!(
            first,
            Some(self.plan.first_tick()),
            "peer {index}'s world has no history"
        );
        let commands = history.iter().rev().flat_map(|ran| &ran.commands);
        let own = Vec::from_iter(commands.map(|it| it.1).filter(|it| it.peer == index));
        // A lobby that a new host opens in place of a match drops what was given before.
        if !player.has_heard(|it| matches!(it, Event::BackInLobby)) {
            assert_eq!(
                own, player.commands,
                "peer {index}'s commands run once each, and in order"
            );
        }
        let kept = HashSet::<_>::from_iter(history.iter().map(|ran| (ran.tick, ran.hash)));
        let undone = player
            .engine
            .ticks()
            .find(|ran| !kept.contains(&(ran.tick, ran.hash)));
        if self.weather == Weather::Orderly {
            assert_eq!(undone, None, "peer {index} lost a tick that it ran");
            assert_eq!(
                player.engine.stretches.len(),
                1,
                "peer {index} loaded a snapshot"
            );
        }
        undone.is_some()
    }
}
