//! What happens to a match with host migration.

use std::time::Duration;

use tickwire::{Error, Role, State};

use super::super::coverage::Situation;
use super::super::plan::{Draw, fair_link, foul_link};
use super::stage::{MigrationStage, Weather};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    Crash,
    /// The host and its first successor at once.
    DoubleCrash,
    HandOver,
    HandOverAndLeave,
    Leave,
    /// One node from all others.
    Isolate,
    /// Two groups from each other.
    Split,
    /// Two nodes from each other, or in one direction.
    CutPair,
    /// All that one node sends, or all that it is sent.
    Mute,
    FoulLink,
    ThinLine,
    Freeze,
    ChangeAddress,
    Join,
    Restart,
    Pause,
    Kick,
    Burst,
    Rematch,
}

use Fault::*;

const CUTS: &[Fault] = &[
    Isolate,
    Isolate,
    Split,
    Split,
    CutPair,
    CutPair,
    Mute,
    HandOver,
    ChangeAddress,
    Pause,
];
const OTHERS: &[Fault] = &[
    Crash,
    Crash,
    Crash,
    DoubleCrash,
    HandOver,
    HandOverAndLeave,
    Leave,
    FoulLink,
    ThinLine,
    Freeze,
    Join,
    Join,
    Restart,
    Restart,
    Kick,
    Burst,
    Rematch,
];

impl MigrationStage {
    pub fn storm(&mut self) {
        if self.weather != Weather::Wild {
            self.demand("start", Duration::from_secs(60), |stage| {
                let is_full = stage
                    .living()
                    .all(|it| it.live().unwrap().state() != State::Connecting);
                is_full && stage.is_settled()
            });
        }
        for _ in 0..self
            .rng
            .within(1, if self.weather == Weather::Wild { 9 } else { 4 })
        {
            let wait = match self.weather {
                Weather::Orderly => self.rng.millis(3000, 4000),
                _ => [
                    self.rng.millis(0, 300),
                    self.rng.millis(1500, 2800),
                    self.rng.millis(0, 6000),
                ][self.rng.below(3) as usize],
            };
            self.run_for(wait);
            match self.weather {
                Weather::Orderly => self.change_host_in_order(),
                Weather::Cuts => self.strike(CUTS),
                Weather::Wild => self.strike(&[CUTS, OTHERS].concat()),
            }
        }
        let wait = self.rng.millis(0, 12_000);
        self.run_for(if self.weather == Weather::Orderly {
            Duration::ZERO
        } else {
            wait
        });
    }

    /// The host goes, and a successor must be in its place soon.
    fn change_host_in_order(&mut self) {
        let players = self
            .living()
            .filter(|it| it.live().unwrap().role() != Role::Spectator);
        let (players, host) = (players.count(), self.hosts()[0]);
        if players == 1 {
            return;
        }
        self.demand("successor", Duration::from_secs(5), |stage| {
            stage.players[host].live().unwrap().successor().is_some()
        });
        let most = if players > 3 { 5 } else { 4 };
        let fault = self
            .rng
            .pick(&[Crash, Crash, HandOver, HandOverAndLeave, DoubleCrash][..most]);
        let (extra, count) = (
            self.rng.pick(&[None, None, Some(Pause), Some(Burst)]),
            self.takeovers.len(),
        );
        if let Some(extra) = extra {
            let (victim, wait) = (self.anyone().unwrap(), self.rng.millis(0, 300));
            self.inflict(extra, victim);
            self.run_for(wait);
        }
        self.inflict(fault, host);
        let limit = match fault {
            Crash if players == 2 => 12,
            Crash | DoubleCrash => 5,
            _ => 3,
        };
        self.demand("takeover", Duration::from_secs(limit), |it| {
            it.takeovers.len() > count
        });
        self.demand("play under the new host", Duration::from_secs(20), |it| {
            it.is_settled() && (fault != HandOverAndLeave || it.players[host].live().is_none())
        });
    }

    fn anyone(&mut self) -> Option<usize> {
        let living = Vec::from_iter(self.living().map(|it| it.index));
        (!living.is_empty()).then(|| self.rng.pick(&living))
    }

    /// Half of all faults strike a host.
    fn strike(&mut self, faults: &[Fault]) {
        let (fault, hosts) = (self.rng.pick(faults), self.hosts());
        let is_for_host = matches!(
            fault,
            DoubleCrash | HandOver | HandOverAndLeave | Kick | Rematch | Join | Restart
        );
        let victim = match is_for_host || self.rng.chance(0.5) {
            true if !hosts.is_empty() => Some(self.rng.pick(&hosts)),
            _ if is_for_host => None,
            _ => self.anyone(),
        };
        victim
            .into_iter()
            .for_each(|victim| self.inflict(fault, victim));
    }

    fn crash(&mut self, index: usize) {
        self.network.kill(self.players[index].node);
        self.players[index].session = None;
    }

    fn cut(&mut self, pairs: Vec<(usize, usize)>, span: Duration) {
        let until = self.network.elapsed() + span;
        self.first_cut.get_or_insert(self.network.elapsed());
        for (from, to) in pairs.into_iter().filter(|(from, to)| from != to) {
            let (from, to) = (self.players[from].node, self.players[to].node);
            self.network.cut(from, to);
            self.cuts.push((until, from, to));
        }
    }

    fn inflict(&mut self, fault: Fault, victim: usize) {
        let span =
            [self.rng.millis(100, 3000), self.rng.millis(2000, 15_000)][self.rng.below(2) as usize];
        let other = self.anyone().unwrap();
        let (everyone, coin) = (0..self.players.len(), self.rng.chance(0.5));
        let side = Vec::from_iter(everyone.clone().filter(|&it| match fault {
            Split => it == victim || self.rng.chance(0.4),
            _ => it == victim,
        }));
        self.tell(format!(
            "{fault:?} strikes {side:?}, with {other}, {coin} and {span:?}"
        ));
        let other_id = self.id_of(other);
        let session = self.players[victim].live_mut().unwrap();
        let is_host = session.role() == Role::Host;
        let outcome = match fault {
            Crash | DoubleCrash => {
                let heir = session
                    .successor()
                    .filter(|_| fault == DoubleCrash)
                    .map(|it| it.id());
                let heir = everyone
                    .clone()
                    .find(|&it| heir.is_some() && self.id_of(it) == heir);
                heir.into_iter()
                    .chain([victim])
                    .for_each(|it| self.crash(it));
                self.coverage
                    .note(Situation::HostAndHeirCrash, heir.is_some());
                Ok(())
            }
            HandOver => session.hand_over(),
            HandOverAndLeave => session.hand_over_and_leave(),
            Leave if is_host => session.hand_over_and_leave(),
            Leave => {
                session.leave("");
                Ok(())
            }
            Pause => session.set_paused(session.state() != State::Paused),
            Kick => {
                let member = session
                    .members()
                    .iter()
                    .find(|it| Some(it.id()) == other_id)
                    .cloned();
                self.kicked.push(other);
                member.map_or(Ok(()), |member| session.kick(&member, "out"))
            }
            Rematch => {
                self.has_rematch = true;
                if coin {
                    session.rematch()
                } else {
                    session.return_to_lobby()
                }
            }
            _ => {
                self.harm(fault, (victim, other), (&side, coin), span);
                Ok(())
            }
        };
        use Error::{MayNotPause, NoPlayers, NoSuccessor, NoSuchMember, NotConnected, NotTheHost};
        let is_expected = |it: &Error| {
            *it == Error::HostIsChanging
                || matches!(
                    it,
                    MayNotPause
                        | NoPlayers
                        | NoSuccessor
                        | NoSuchMember
                        | NotConnected
                        | NotTheHost
                )
        };
        self.coverage
            .note(Situation::HandOver, fault == HandOver && outcome.is_ok());
        assert!(
            outcome.as_ref().err().is_none_or(is_expected),
            "{outcome:?}"
        );
    }

    /// The faults that are no call on a session.
    fn harm(
        &mut self,
        fault: Fault,
        (victim, other): (usize, usize),
        (side, coin): (&[usize], bool),
        span: Duration,
    ) {
        let (node, everyone) = (self.players[victim].node, 0..self.players.len());
        let outside = everyone.filter(|it| !side.contains(it));
        let across = outside.flat_map(|far| side.iter().map(move |&near| (near, far)));
        match fault {
            Isolate | Split => self.cut(across.flat_map(|(a, b)| [(a, b), (b, a)]).collect(), span),
            Mute => self.cut(
                across
                    .map(|(a, b)| if coin { (a, b) } else { (b, a) })
                    .collect(),
                span,
            ),
            CutPair => self.cut(
                [(victim, other), (other, victim)][..1 + usize::from(coin)].into(),
                span,
            ),
            FoulLink => {
                (self.network).set_links(node, self.players[other].node, foul_link(&mut self.rng).0)
            }
            ThinLine => self
                .network
                .set_line(node, 30_000, Duration::from_millis(500)),
            Freeze => self.players[victim].frozen_until = self.network.elapsed() + span,
            ChangeAddress => self.network.change_address(node),
            Join => self.join(victim, coin && other % 2 == 0, None),
            Restart => {
                let gone = self.players.iter().filter(|it| it.live().is_none());
                let token = gone.filter_map(|it| it.token).next_back();
                self.join(victim, false, token);
            }
            Burst => self.players[victim].command(600 * self.plan.tick_rate),
            _ => unreachable!("{fault:?} is a call"),
        }
    }

    pub fn heal(&mut self) {
        self.tell("the network heals".into());
        self.cuts.iter_mut().for_each(|cut| cut.0 = Duration::ZERO);
        for index in 0..self.players.len() {
            let node = self.players[index].node;
            self.players[index].frozen_until = Duration::ZERO;
            self.network.set_line(node, 0, Duration::ZERO);
            for other in (0..index).filter(|_| self.weather == Weather::Wild) {
                (self.network).set_links(node, self.players[other].node, fair_link(&mut self.rng));
            }
        }
    }
}
