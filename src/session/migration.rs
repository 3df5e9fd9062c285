//! A session's part in host migration: its lines to the successors, and its listener if it is one.

use std::time::Duration;

use web_time::Instant;

use super::lines::{Lines, Switch};
use super::standby::Standby;
use crate::endpoint::{Endpoint, EndpointConfig};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::{Follower, Nanos, Victory, Voter};
use crate::reason::Reason;

/// A host whose computer has been silent for this long is lost. One that is loading is never silent.
const HOST_SILENCE: Duration = Duration::from_secs(2);

/// What a session is to do about its host.
pub(super) enum Move {
    Follow(Switch),
    TakeOver(Box<Endpoint>, Victory),
}

#[derive(Default)]
enum Post {
    #[default]
    None,
    Held(Box<Standby>),
    /// It was asked to stand by, and can't.
    Declined,
}

#[derive(Default)]
pub(super) struct Migration {
    lines: Lines,
    post: Post,
    voter: Voter,
}

impl Migration {
    /// Whether a successor has its pledge or may have won with it, so that it takes nothing from the match's
    /// own endpoint.
    pub(super) fn is_bound(&self) -> bool {
        self.voter.bound_to().is_some() || self.voter.is_in_doubt()
    }

    pub(super) fn reaches(&self, heir: MemberId) -> bool {
        self.lines.reaches(heir)
    }

    /// `main` is the endpoint that carries the match, and `config` what the game gave for it.
    pub(super) fn poll(
        &mut self,
        follower: &mut Follower,
        (main, config): (&mut Endpoint, &EndpointConfig),
        (instant, now): (Instant, Nanos),
    ) -> Option<Move> {
        self.keep_post(follower, main, config);
        let is_cut_off = !main.is_host()
            && config.timeout().is_some()
            && main.is_silent(PeerId::HOST, HOST_SILENCE);
        let is_in_doubt = self.voter.is_in_doubt();
        if is_in_doubt && !main.is_host() {
            // The host must not count this member as one that it still has.
            main.disconnect(PeerId::HOST, Reason::TimedOut);
        }
        let view = follower.viewpoint(is_cut_off || is_in_doubt)?;
        self.lines.tend((follower, &view), (main, config), now);
        if let Some(switch) = self.lines.receive((&view, &mut self.voter), (instant, now)) {
            self.voter.settle();
            return Some(Move::Follow(switch));
        }
        let mut readiness = None;
        if let Post::Held(standby) = &mut self.post {
            standby.receive(instant);
            readiness = standby.readiness(&view, now);
            if standby.campaign(follower, (&view, &mut self.voter), now)
                && let Post::Held(standby) = std::mem::take(&mut self.post)
            {
                self.voter.settle();
                let (endpoint, victory) = standby.conclude(self.voter.promised());
                return Some(Move::TakeOver(Box::new(endpoint), victory));
            }
        }
        self.lines.send(follower, (&view, &self.voter), now);
        if readiness.is_some() {
            follower.stand_by(readiness);
        }
        follower.set_bound(self.is_bound());
        None
    }

    /// Listens for as long as the host names this player.
    fn keep_post(&mut self, follower: &mut Follower, main: &mut Endpoint, config: &EndpointConfig) {
        match (follower.holdings().and_then(|it| it.entry()), &self.post) {
            (None, _) => self.post = Post::None,
            (Some(entry), Post::None) if follower.is_connected() => {
                self.post = match Standby::open(main, config, entry) {
                    Ok(standby) => Post::Held(Box::new(standby)),
                    Err(error) => {
                        tracing::debug!(%error, "this player can't be a successor");
                        follower.stand_by(None);
                        Post::Declined
                    }
                };
            }
            (Some(_), _) => {}
        }
    }

    /// This player has left the match.
    pub(super) fn leave(self) {
        self.lines.leave();
    }
}
