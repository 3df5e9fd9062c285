//! Holds verdicts and reports against the states that the peers really had.

use std::time::Duration;

use tickwire::report::Report;
use tickwire::{Event, PlayerId, Verdict};

use super::coverage::{Coverage, Situation};
use super::game::{Replay, World};
use super::peer::{News, Peer};
use super::stage::Stage;

fn verdicts(news: &News) -> impl Iterator<Item = (Duration, &Verdict)> {
    news.iter().filter_map(|(at, event)| match event {
        Event::Desync(verdict) => Some((*at, verdict)),
        _ => None,
    })
}

fn states(peer: &Peer, tick: u64) -> impl Iterator<Item = World> {
    let inspected = peer.engine.inspected.iter();
    inspected.filter(move |it| it.0 == tick).map(|it| it.1)
}

impl Stage {
    /// The states that players showed at `tick`. A seat has several if it was reloaded or changed hands.
    fn shown(&self, tick: u64, is_wanted: impl Fn(PlayerId) -> bool) -> Vec<(PlayerId, World)> {
        let seated = self.peers.iter().filter_map(|it| Some((it.player?, it)));
        seated
            .filter(|(player, _)| is_wanted(*player))
            .flat_map(|(player, peer)| states(peer, tick).map(move |world| (player, world)))
            .collect()
    }

    pub fn was_accused(&self, peer: &Peer) -> bool {
        self.accusations(peer).next().is_some()
    }

    /// The ticks of the verdicts that name the peer's seat.
    pub fn accusations(&self, peer: &Peer) -> impl Iterator<Item = u64> {
        verdicts(self.host_news())
            .filter(|(_, it)| peer.player.is_some_and(|seat| it.players().contains(&seat)))
            .map(|(_, verdict)| verdict.tick().get())
    }

    pub fn check_verdicts(&self, coverage: &mut Coverage) {
        let given: Vec<_> = verdicts(self.host_news()).collect();
        assert!(given.is_sorted_by(|a, b| a.1.tick() < b.1.tick()));
        for (_, verdict) in &given {
            self.check_verdict(verdict);
            coverage.note(Situation::Verdict, true);
            coverage.note(Situation::Tie, verdict.is_tie());
            coverage.note(Situation::PartsNamed, !verdict.parts().is_empty());
        }
        for peer in &self.peers {
            let (own, heard): (Vec<_>, Vec<_>) = verdicts(&peer.news)
                .map(|(_, verdict)| verdict)
                .partition(|verdict| verdict.players().is_empty());
            let mut rest = given.iter().map(|it| it.1);
            let is_hosts = heard.iter().all(|heard| rest.any(|it| it == *heard));
            assert!(is_hosts, "peer {} heard {heard:?}", peer.index);
            if self.survivors.contains(&peer.index) && !peer.has_reconnected() {
                let mut due = given.iter().filter(|(at, _)| *at > peer.news[0].0);
                let has_all = due.all(|(_, verdict)| heard.contains(verdict));
                assert!(has_all, "peer {} missed a verdict", peer.index);
            }
            for verdict in own {
                let players = self.shown(verdict.tick().get(), |_| true);
                let is_right = states(peer, verdict.tick().get()).any(|own| {
                    let mut planted = players.iter().filter(|it| it.1.hash == own.hash);
                    peer.is_spectator && planted.any(|it| it.1 != own)
                });
                assert!(is_right, "peer {}'s false alarm: {verdict}", peer.index);
                coverage.note(Situation::SpectatorVerdict, true);
            }
        }
        self.check_no_desync_went_unseen();
    }

    /// Not every player votes on every check, so a verdict is right if some of those who could agree on it.
    fn check_verdict(&self, verdict: &Verdict) {
        let tick = verdict.tick().get();
        let shown = self.shown(tick, |_| true);
        let is_named = |player| verdict.players().contains(&player);
        let is_right = shown.iter().any(|&(_, standing)| {
            let holders = shown.iter().filter(|it| it.1 == standing);
            let is_planted = |it: &World| it.hash == standing.hash && *it != standing;
            let is_odd =
                |&seat: &PlayerId| shown.iter().any(|it| it.0 == seat && is_planted(&it.1));
            let odd = verdict.players().iter().filter(|it| is_odd(it)).count();
            let named_holders = holders.clone().filter(|it| is_named(it.0)).count();
            let paths = shown
                .iter()
                .filter(|it| is_named(it.0) && is_planted(&it.1));
            let paths: Vec<_> = paths.flat_map(|it| it.1.differences(&standing)).collect();
            let differs = |part: &String| paths.iter().any(|path| path.starts_with(part));
            verdict.parts().iter().all(differs)
                && match verdict.is_tie() {
                    true => {
                        named_holders > 0 && odd >= named_holders.min(verdict.players().len() / 2)
                    }
                    false => odd == verdict.players().len() && holders.count() >= named_holders + 2,
                }
        });
        assert!(is_right, "{verdict}, but the states were {shown:?}");
        let has_excuse = self.had_trouble() || self.survivors.is_empty();
        assert!(
            has_excuse || !verdict.parts().is_empty(),
            "{verdict} names no part"
        );
    }

    /// The last tick is always checked, so survivors who end apart must have been told.
    fn check_no_desync_went_unseen(&self) {
        let survivors = self.survivors.iter().map(|&index| &self.peers[index]);
        let (spectators, players): (Vec<_>, Vec<_>) = survivors.partition(|it| it.is_spectator);
        let trusted = players.iter().filter(|peer| !self.was_accused(peer));
        let worlds: Vec<_> = trusted.map(|peer| peer.engine.world).collect();
        if self.plan.checksum_interval == 0 || worlds.is_empty() {
            return;
        }
        let are_alike = worlds.iter().all(|world| *world == worlds[0]);
        assert!(are_alike, "no verdict on {worlds:?}");
        for peer in spectators {
            let is_alike = players
                .iter()
                .any(|it| it.engine.world == peer.engine.world);
            let was_told = verdicts(&peer.news).next().is_some();
            assert!(is_alike || was_told, "peer {} strayed unawares", peer.index);
        }
    }

    pub fn check_reports(&self, coverage: &mut Coverage) {
        let peers = self.peers.iter().map(|peer| (Some(peer), &peer.news));
        for (peer, news) in peers.chain(self.hub.iter().map(|hub| (None, &hub.news))) {
            let mut reports = news.iter().filter_map(|(_, event)| match event {
                Event::Report(report) => Some(report),
                _ => None,
            });
            for report in reports.clone() {
                coverage.note(Situation::FieldNamed, self.check_report(report));
            }
            if let Some(peer) = peer.filter(|peer| self.is_host(peer))
                && let Some(file) = reports.next().and_then(Report::replay)
            {
                let replay = Replay::play(file.into_owned(), self.plan.ballast_bytes);
                let mut own = peer.engine.ticks();
                let is_own = replay.engine.ticks().all(|ran| own.any(|it| it == ran));
                assert!(is_own, "a report's replay has other ticks");
            }
        }
    }

    /// Returns whether it names a field.
    fn check_report(&self, report: &Report) -> bool {
        assert!(verdicts(self.host_news()).any(|(_, it)| it == report.verdict()));
        if report.sides().iter().any(|side| side.dump().is_none()) {
            assert!(
                self.had_trouble() || self.plan.repairs > 0,
                "a dump is missing"
            );
            return false;
        }
        let diff = report.diff().unwrap();
        let paths: Vec<_> = diff.differences().iter().map(|it| it.path()).collect();
        let [left, right] = report
            .sides()
            .each_ref()
            .map(|side| self.shown(report.dump_tick().get(), |it| side.players().contains(&it)));
        let is_right = left
            .iter()
            .any(|left| right.iter().any(|it| left.1.differences(&it.1) == paths));
        assert!(is_right, "a report names {paths:?} for {left:?}, {right:?}");
        !paths.is_empty()
    }
}
