//! One member's connection: how far it has come in the frames, and how it keeps up.

use std::time::Duration;

use crate::ids::PeerId;
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos, RateLimit, SECOND, nanos};
use crate::lockstep::downstream::{Downstream, FRAMES_OVERHEAD_BYTES, Frames};
use crate::lockstep::limits::{CHAT_BURST, CHAT_INTERVAL, DATAGRAM_BYTES};
use crate::lockstep::log::{Cursor, Log, Run};
use crate::lockstep::loss::LossMeter;
use crate::lockstep::member::Lag;
use crate::lockstep::outbox::Outbox;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::upstream::Play;
use crate::wire::Malformed;

const SLOW_PING: Duration = Duration::from_millis(150);
const SLOW_LOSS: f32 = 0.05;
const SLOW_STRAIN: Nanos = 75 * MILLISECOND;
/// After this much silence a peer is called slow, and is sent little but reliable frames.
const SILENCE: Nanos = 500 * MILLISECOND;
/// By then [`LinkHealth::responsive`] has noticed a computer that is gone.
const HEALTH_LAG: Nanos = 3 * SECOND / 2;
const ROOM: usize = DATAGRAM_BYTES - FRAMES_OVERHEAD_BYTES;
/// With less than this unacknowledged, it is loss that holds frames up, and repeats are the cure.
const CHOKED_BYTES: usize = 4 * DATAGRAM_BYTES;

/// What the layer with the network knows of a connection.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LinkHealth {
    pub(crate) ping: Duration,
    /// Whether the other computer still acknowledges packets, as it does while its game is frozen.
    pub(crate) responsive: bool,
    /// How much of a bulk transfer from it has arrived.
    pub(crate) uploaded: u64,
}

/// A connection's place in one match's frames.
#[derive(Debug)]
struct Feed {
    /// Its first frame. A datagram that speaks of earlier ones is from the match before.
    from: u64,
    cursor: Cursor,
    /// The first frame that it has not run.
    ran: u64,
    /// The first frame that it has never been sent.
    sent: u64,
    last_sent: Nanos,
    /// Frames between the one it ran and the one being filled as its packets arrive, averaged.
    lead: f32,
    strain: Nanos,
}

/// A peer is sent one change of the game's settings at a time, and answers each. So a slow link never
/// queues stale values, and a ready flag that comes before the answer is about settings that are gone.
#[derive(Debug, Default)]
struct SettingsSync {
    is_stale: bool,
    unanswered: u32,
}

#[derive(Debug)]
pub(super) struct MemberLink {
    peer: PeerId,
    feed: Option<Feed>,
    last_heard: Nanos,
    health: LinkHealth,
    loss: LossMeter,
    chat: RateLimit,
    settings: SettingsSync,
}

impl MemberLink {
    pub(super) fn new(peer: PeerId, now: Nanos) -> Self {
        Self {
            peer,
            feed: None,
            last_heard: now,
            health: LinkHealth::default(),
            loss: LossMeter::default(),
            chat: RateLimit::default(),
            settings: SettingsSync::default(),
        }
    }

    pub(super) fn peer(&self) -> PeerId {
        self.peer
    }

    pub(super) fn is_local(&self) -> bool {
        self.peer == PeerId::HOST
    }

    pub(super) fn start_feed(&mut self, from: u64, now: Nanos) {
        self.last_heard = now;
        self.feed = Some(Feed {
            from,
            cursor: Cursor::new(from),
            ran: from,
            sent: from,
            last_sent: now,
            lead: 0.0,
            strain: 0,
        });
    }

    pub(super) fn stop_feed(&mut self) {
        self.feed = None;
    }

    /// The first frame that it may lack, if it is sent frames.
    pub(super) fn acked(&self) -> Option<u64> {
        Some(self.feed.as_ref()?.cursor.acked())
    }

    /// The first frame that it has not run, if it is sent frames.
    pub(super) fn ran(&self) -> Option<u64> {
        Some(self.feed.as_ref()?.ran)
    }

    pub(super) fn set_health(&mut self, health: LinkHealth) {
        self.health = health;
    }

    pub(super) fn uploaded(&self) -> u64 {
        self.health.uploaded
    }

    /// Whether its held input still stands.
    pub(super) fn is_heard(&self, now: Nanos) -> bool {
        self.is_local() || now - self.last_heard <= HITCH
    }

    pub(super) fn is_silent(&self, now: Nanos) -> bool {
        now - self.last_heard > SILENCE
    }

    /// Whether its computer has certainly been there at some time after `since`.
    pub(super) fn shows_life(&self, since: Nanos, now: Nanos) -> bool {
        self.is_local()
            || self.last_heard > since + HITCH
            || (now - since > HEALTH_LAG && self.health.responsive)
    }

    /// Twice the sender's own limit, because a stalled link delivers lines in a bunch.
    pub(super) fn may_chat(&mut self, now: Nanos) -> bool {
        self.chat.allow(now, CHAT_INTERVAL / 2, 2 * CHAT_BURST)
    }

    pub(super) fn has_seen_settings(&self) -> bool {
        !self.settings.is_stale && self.settings.unanswered == 0
    }

    pub(super) fn set_settings_stale(&mut self, is_stale: bool) {
        self.settings.is_stale = is_stale;
    }

    pub(super) fn settings_answered(&mut self) {
        self.settings.unanswered = self.settings.unanswered.saturating_sub(1);
    }

    /// Whether to send it the settings now. With `may_wait`, not before it has answered the last.
    pub(super) fn takes_settings(&mut self, may_wait: bool) -> bool {
        let takes = self.settings.is_stale && !(may_wait && self.settings.unanswered > 0);
        if takes {
            self.settings.is_stale = false;
            self.settings.unanswered += 1;
        }
        takes
    }

    pub(super) fn count_datagram(&mut self, bytes: &[u8]) {
        self.loss.arrived(bytes);
    }

    /// Takes its progress, and returns the first frame that it lacks, or `None` if the message is stale.
    /// For a live member, `composing` is the frame that is being filled.
    pub(super) fn progress(
        &mut self,
        play: &Play<'_>,
        at: Nanos,
        composing: Option<u64>,
    ) -> Result<Option<u64>, Malformed> {
        let Some(feed) = self.feed.as_mut().filter(|it| play.received >= it.from) else {
            return Ok(None);
        };
        let ran = play.received.checked_sub(play.unrun);
        let ran = ran.filter(|_| play.received <= feed.sent);
        let ran = ran.ok_or(Malformed::Invalid("acknowledgement"))?;
        feed.cursor.ack(play.received);
        self.last_heard = self.last_heard.max(at);
        if ran >= feed.ran {
            feed.ran = ran;
            feed.strain = play.strain_ms.min(3_600_000) as Nanos * MILLISECOND;
            if let Some(composing) = composing {
                feed.lead += (composing.saturating_sub(ran) as f32 - feed.lead) / 16.0;
            }
        }
        Ok(Some(feed.cursor.acked()))
    }

    /// Sends the frames that it lacks, if a datagram is due. `head` has the rest of the message.
    pub(super) fn send_due(
        &mut self,
        (now, first_frame): (Nanos, u64),
        settings: &MatchSettings,
        (stream, head): (&Log, Frames<'_>),
        outbox: &mut Outbox,
    ) {
        let (is_silent, is_local, period) =
            (self.is_silent(now), self.is_local(), settings.period());
        let Some(feed) = &mut self.feed else { return };
        // Under Paced the next frame is the next repeat; this only covers a clock that stands still.
        // Before the first frame there is only input to acknowledge.
        let repeat = match stream.end() > first_frame {
            true => period * 3 / if settings.is_strict() { 4 } else { 2 },
            false => HITCH,
        };
        let (idle, has_new) = (now - feed.last_sent, feed.sent < stream.end());
        let is_due = match is_silent {
            true => idle >= HITCH || (is_local && has_new),
            false => idle >= repeat.min(HITCH) || has_new,
        };
        if !is_due {
            return;
        }
        feed.last_sent = now;
        feed.sent = stream.end();
        // Repeats would pile up in front of a game that isn't reading. They also go ahead of overdue
        // frames on the reliable path, without which they are of no use, and would keep the gap open.
        let behind = stream.end().saturating_sub(feed.cursor.acked()) as Nanos * period;
        let is_choked = stream.bytes_from(feed.cursor.acked()) > CHOKED_BYTES
            && behind > HITCH + nanos(self.health.ping);
        let room = if is_silent || is_choked { 0 } else { ROOM };
        let peer = self.peer;
        let frames = (feed.cursor).send(stream, room, |run| send_reliably(outbox, peer, head, run));
        outbox.send(peer, false, |out| {
            Downstream::Frames(Frames { frames, ..head }).encode(out);
            out.extend(self.loss.stamp());
        });
    }

    /// Sends all that it lacks reliably.
    pub(super) fn flush(&mut self, (stream, head): (&Log, Frames<'_>), outbox: &mut Outbox) {
        if let Some(feed) = &mut self.feed {
            feed.sent = stream.end();
            (feed.cursor).flush(stream, |run| send_reliably(outbox, self.peer, head, run));
        }
    }

    pub(super) fn lag(
        &self,
        now: Nanos,
        is_live: bool,
        sealed: u64,
        settings: &MatchSettings,
    ) -> Lag {
        let is_silent = is_live && self.is_silent(now);
        let (ping, responsive, loss) = (self.health.ping, self.health.responsive, self.loss.loss());
        let (lead, strain, ran) =
            (self.feed.as_ref()).map_or((0.0, 0, sealed), |it| (it.lead, it.strain, it.ran));
        let mut delay = settings.delay as f32;
        if !settings.is_strict() {
            // A slow host seals few frames in a round trip, but no input comes back sooner than one.
            delay = (delay.max(lead)).max(ping.as_nanos() as f32 / settings.period() as f32);
        }
        Lag {
            ping,
            loss,
            input_delay: Duration::from_nanos((delay * settings.period() as f32) as u64),
            ticks_behind: sealed.saturating_sub(ran).min(u32::MAX.into()) as u32,
            slow_link: ping > SLOW_PING || loss > SLOW_LOSS || (is_silent && !responsive),
            slow_computer: (is_silent && responsive)
                || (is_live && strain > SLOW_STRAIN.max(settings.period() * 3 / 2)),
        }
    }
}

pub(super) fn send_reliably(outbox: &mut Outbox, peer: PeerId, head: Frames<'_>, frames: Run<'_>) {
    outbox.send(peer, true, |out| {
        Downstream::Frames(Frames { frames, ..head }).encode(out);
    });
}
