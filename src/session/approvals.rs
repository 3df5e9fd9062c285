//! The join requests that a host's game has approved, until each has become a member.

use std::collections::VecDeque;

use super::event::Event;
use crate::endpoint::JoinRequest;
use crate::ids::PeerId;
use crate::lockstep::{Account, Sequencer};
use crate::transport::ConnectionId;

/// Past this many untaken events, the oldest goes.
const MAX_EVENTS: usize = 2048;

#[derive(Debug, Default)]
pub(super) struct Approvals {
    /// The endpoint acts on these at its next poll.
    decided: Vec<(JoinRequest, Option<Account>)>,
    /// Connected, and not yet given a seat.
    connected: Vec<(PeerId, JoinRequest)>,
    events: VecDeque<Event>,
}

impl Approvals {
    pub(super) fn add(&mut self, request: &JoinRequest, account: Option<Account>) {
        if !self.decided.iter().any(|(old, _)| old == request) {
            self.decided.push((request.clone(), account));
        }
    }

    /// An approved connection has become `peer`. Returns the account that the game vouched for.
    pub(super) fn connect(&mut self, connection: ConnectionId, peer: PeerId) -> Option<Account> {
        let mut decided = self.decided.iter();
        let at = decided.position(|(request, _)| request.connection() == connection)?;
        let (request, account) = self.decided.swap_remove(at);
        self.connected.push((peer, request));
        account
    }

    /// After a poll: reports those who have a seat now, and forgets those who never will.
    pub(super) fn settle(&mut self, sequencer: &Sequencer) {
        self.decided.clear();
        for (peer, request) in std::mem::take(&mut self.connected) {
            if let Some(member) = sequencer.member_at(peer) {
                if self.events.len() == MAX_EVENTS {
                    self.events.pop_front();
                }
                self.events.push_back(Event::Approved { request, member });
            } else if sequencer.keeps_waiting(peer) {
                self.connected.push((peer, request));
            }
        }
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }
}
