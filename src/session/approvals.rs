//! The join requests that a host's game has approved, until each has become a member.

use std::collections::VecDeque;

use super::error::Error;
use super::event::Event;
use super::identity::{game_account, proof};
use super::random::random;
use crate::endpoint::{Endpoint, JoinRequest};
use crate::ids::PeerId;
use crate::lockstep::{Account, Applicant, Hello, Sequencer};
use crate::reason::Reason;
use crate::transport::{ConnectionId, Identity};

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
    /// Lets a request in at the endpoint's next poll, as the holder of `account`.
    pub(super) fn approve(
        &mut self,
        endpoint: &mut Endpoint,
        request: &JoinRequest,
        account: Option<&str>,
    ) -> Result<(), Error> {
        let account = account.map(game_account).transpose()?;
        endpoint.approve(request);
        if !self.decided.iter().any(|(old, _)| old == request) {
            self.decided.push((request.clone(), account));
        }
        Ok(())
    }

    /// Who asks for a seat on a connection that has become `peer`.
    pub(super) fn applicant(
        &mut self,
        (connection, peer): (ConnectionId, PeerId),
        name: String,
        identity: &Identity,
        hello: &[u8],
    ) -> Result<Applicant, Reason> {
        Ok(Applicant {
            peer,
            name,
            proof: proof(identity, self.connect(connection, peer)),
            hello: Hello::decode(hello)?,
            random: random().map_err(|error| Reason::Refused(error.to_string()))?,
        })
    }

    /// Returns the account that the game vouched for, if it approved the connection.
    fn connect(&mut self, connection: ConnectionId, peer: PeerId) -> Option<Account> {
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
