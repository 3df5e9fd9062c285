//! Plays and checks a short second match on the connections of the first.

use std::time::Duration;

use tickwire::sim::Rng;
use tickwire::{Event, Member, MemberId, PlayerId, Reason, RosterChange, Session, State};

use super::coverage::Situation;
use super::game::{Engine, Order, World};
use super::host::Host;
use super::peer::{News, Peer};
use super::plan::{Draw, ENDLESS_GRACE};
use super::stage::Stage;

/// How the host gets from the first match to the second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rematch {
    AtOnce,
    ByTheLobby,
}

/// One peer's notes on the second match.
#[derive(Debug)]
pub struct Encore {
    pub engine: Engine,
    pub news: News,
    pub is_back_in_lobby: bool,
    /// Whether the second match's `Start` has come, after which every step is its own.
    pub has_begun: bool,
}

/// What a rematch must keep of each member.
type Table = Vec<(String, MemberId, Option<PlayerId>, Vec<u8>)>;

fn session(peer: &Peer) -> &Session<World> {
    peer.session.as_ref().unwrap()
}

fn encore(peer: &Peer) -> &Encore {
    peer.encore.as_ref().unwrap()
}

impl Stage {
    fn stayers(&self) -> impl Iterator<Item = &Peer> {
        self.survivors.iter().map(|&index| &self.peers[index])
    }

    fn session_mut(&mut self, index: usize) -> &mut Session<World> {
        self.peers[index].session.as_mut().unwrap()
    }

    fn second_host(&mut self) -> Host<'_> {
        match &mut self.hub {
            Some(hub) => Host::Relay(hub.relay.as_mut().unwrap()),
            None => Host::Player(self.peers[0].session.as_mut().unwrap()),
        }
    }

    /// The members who stayed to the end, as the host has them.
    fn staying_members(&mut self) -> Vec<Member> {
        let mut members = self.second_host().members();
        members.retain(|member| self.stayers().any(|peer| peer.name == member.name()));
        members
    }

    fn table(&mut self) -> Table {
        let row = |it: Member| (it.name().into(), it.id(), it.player(), it.data().into());
        self.staying_members().into_iter().map(row).collect()
    }

    pub fn play_rematch(&mut self, rematch: Rematch) {
        let table = self.table();
        self.call_rematch(rematch);
        self.demand("return to the lobby", |stage| {
            !stage.stayers().any(Peer::is_live)
        });
        let are_back = self.stayers().all(|peer| encore(peer).is_back_in_lobby);
        assert!(are_back, "someone ended instead of going back to the lobby");
        assert_eq!(self.table(), table, "a rematch keeps seats, ids and data");
        if rematch == Rematch::ByTheLobby {
            self.get_ready();
        }
        self.demand("second start", |stage| {
            stage
                .stayers()
                .all(|peer| session(peer).state() == State::Running)
        });
        self.cut_a_guest_off();
        let orders = self.give_one_command_each();
        self.second_host().end_at(0);
        self.hub.iter_mut().for_each(|hub| hub.closes_at_end = true);
        self.demand("second end", |stage| {
            stage
                .stayers()
                .all(|peer| matches!(session(peer).state(), State::Ended(_)))
        });
        self.check_second_match(&orders);
        self.coverage
            .note(Situation::Rematch, rematch == Rematch::AtOnce);
        self.coverage
            .note(Situation::BackInLobby, rematch == Rematch::ByTheLobby);
    }

    /// Each player gives a last command, which must not spill into the second match.
    fn call_rematch(&mut self, rematch: Rematch) {
        self.end_asked_at = self.network.elapsed();
        self.tell(format!("the host calls a rematch: {rematch:?}"));
        for &index in &self.survivors {
            let peer = &mut self.peers[index];
            peer.command(8);
            peer.encore = Some(Encore {
                engine: Engine {
                    ballast_bytes: self.plan.ballast_bytes,
                    ..Engine::default()
                },
                news: News::new(),
                is_back_in_lobby: false,
                has_begun: false,
            });
        }
        self.hub
            .iter_mut()
            .for_each(|hub| hub.closes_at_end = false);
        self.second_host().rematch(rematch);
    }

    /// Nobody is ready at first, and new data unreadies only its owner.
    fn get_ready(&mut self) {
        self.run_for(Duration::from_millis(500));
        let are_waiting = self
            .stayers()
            .all(|peer| session(peer).state() == State::Lobby);
        assert!(are_waiting, "the lobby did not wait");
        let is_anyone_ready = self.staying_members().iter().any(Member::is_ready);
        assert!(!is_anyone_ready, "a ready flag outlived the match");
        let players = self.stayers().filter(|peer| !peer.is_spectator);
        // One stays unready, so that the lobby stays open.
        let players = Vec::from_iter(players.skip(1).map(|peer| peer.index));
        let count_ready = |stage: &mut Self| {
            let members = stage.staying_members();
            members.iter().filter(|it| it.is_ready()).count()
        };
        for &index in &players {
            self.session_mut(index).set_ready(true);
        }
        self.demand("ready flags", |stage| count_ready(stage) == players.len());
        if let Some(&index) = players.first() {
            self.session_mut(index).set_member_data(*b"second").unwrap();
            self.demand("new data", |stage| {
                stage
                    .staying_members()
                    .iter()
                    .any(|it| it.data() == b"second")
            });
            self.run_for(Duration::from_millis(300));
            assert_eq!(count_ready(self), players.len() - 1, "ready after new data");
        }
        self.second_host().start();
    }

    /// A seat token must still be good in the second match.
    fn cut_a_guest_off(&mut self) {
        let guests = self.stayers().filter(|peer| !self.is_host(peer));
        let guests = Vec::from_iter(guests.map(|peer| peer.node));
        let Some(timeout) = self.plan.timeout.filter(|it| it.as_secs() < 2) else {
            return;
        };
        if !guests.is_empty() && self.plan.grace == ENDLESS_GRACE && self.rng.chance(0.5) {
            let node = self.rng.pick(&guests);
            self.tell(format!("{node:?} is cut off"));
            self.network.partition(node, self.host_node);
            self.run_for(timeout * 3 / 2);
            self.network.heal(node, self.host_node);
        }
    }

    fn give_one_command_each(&mut self) -> Vec<(PlayerId, Order)> {
        let mut orders = Vec::new();
        for index in self.survivors.clone() {
            let peer = &self.peers[index];
            let Some(player) = peer.player else { continue };
            let (order, bytes) = Order::make(index, peer.commands.len(), 8, &mut Rng::new(0));
            self.session_mut(index).command(&bytes).unwrap();
            orders.push((player, order));
        }
        self.demand("progress in the second match", |stage| {
            stage.stayers().map(session).all(|session| {
                session.state() == State::Running && session.pending_commands().next().is_none()
            })
        });
        orders
    }

    fn check_second_match(&self, orders: &[(PlayerId, Order)]) {
        let first = &encore(self.stayers().next().unwrap()).engine;
        for peer in self.stayers() {
            let (index, Encore { engine, news, .. }) = (peer.index, encore(peer));
            assert_eq!(session(peer).state(), State::Ended(Reason::Finished));
            assert_eq!(session(peer).local_player(), peer.player);
            let ends = [engine, first].map(|it| (it.next_tick(), it.world));
            assert_eq!(
                ends[0], ends[1],
                "peer {index} ended the second match apart"
            );
            let is_alarmed = news.iter().any(|it| matches!(it.1, Event::Desync(_)));
            assert!(!is_alarmed, "a false alarm in the second match");
            let opening = engine.ticks().next().unwrap();
            // The start waits for no spectator, and for a player only up to the loading time-out.
            let may_be_late = peer.is_spectator || self.plan.loading_timeout.as_secs() < 2;
            if may_be_late && opening.tick > 0 {
                continue;
            }
            assert_eq!(opening.tick, 0, "peer {index}'s second start");
            for (player, _) in orders {
                let has_joined = opening.roster.iter().any(|change| {
                    matches!(change, RosterChange::Joined { .. }) && change.player() == *player
                });
                assert!(has_joined, "{player:?} is missing from the second match");
            }
            if engine.stretches.len() == 1 {
                let ran = Vec::from_iter(engine.ticks().flat_map(|ran| &ran.commands));
                let is_same =
                    ran.len() == orders.len() && orders.iter().all(|it| ran.contains(&it));
                assert!(is_same, "the second match ran {ran:?} for {orders:?}");
            }
        }
    }
}
