//! Notes when the host was in its lobby, loading and paused.

use std::time::Duration;

use tickwire::{Activity, Event, State};

use super::host::Host;
use super::peer::News;
use super::spans::{Span, Spans};

#[derive(Debug, Default)]
pub struct Watch {
    lobby_ended_at: Option<Duration>,
    started_at: Option<Duration>,
    /// When the match was paused with a player connected, which stops the grace period.
    pauses: Spans,
    has_paused: bool,
    /// Whether a resume has been asked for, which a slow or Strict host tells of only later.
    pub is_resuming: bool,
    news_read: usize,
}

impl Watch {
    pub fn read(&mut self, news: &News) {
        for (at, event) in &news[self.news_read..] {
            match event {
                Event::Started => self.started_at = self.started_at.or(Some(*at)),
                Event::Paused { .. } => self.has_paused = true,
                Event::Resumed { .. } => self.has_paused = false,
                _ => {}
            }
        }
        self.news_read = news.len();
    }

    /// Call it after each of the host's polls. Returns whether the lobby has just ended.
    pub fn look(&mut self, host: &Host<'_>, at: Duration) -> bool {
        let is_paused = match host {
            // A frame that waits may be the one that resumes.
            Host::Player(it) => it.state() == State::Paused && it.stats().frames_waiting == 0,
            Host::Relay(relay) => {
                let mut players = relay.members().filter(|it| it.player().is_some());
                self.has_paused && players.any(|it| it.activity() == Activity::Live)
            }
        };
        self.pauses.sample(at, is_paused && !self.is_resuming);
        let has_ended = self.lobby_ended_at.is_none() && !host.is_in_lobby();
        if has_ended {
            self.lobby_ended_at = Some(at);
        }
        has_ended
    }

    pub fn is_paused(&self) -> bool {
        self.pauses.holds()
    }

    pub fn unpaused(&self, when: &Span) -> Duration {
        self.pauses.rest_of(when)
    }

    pub fn was_in_lobby(&self, at: Duration) -> bool {
        self.lobby_ended_at.is_none_or(|ended_at| at <= ended_at)
    }

    pub fn started_at(&self) -> Duration {
        self.started_at.unwrap_or(Duration::MAX)
    }

    pub fn had_started(&self, at: Duration) -> bool {
        self.started_at() < at
    }
}
