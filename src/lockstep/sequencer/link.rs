//! One member's connection: how far it has come in the frames, and how it keeps up.

use std::time::Duration;

use super::feed::{Feed, Filling};
use super::ration::Ration;
use super::transit::Transit;
use crate::ids::PeerId;
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos, RateLimit, SECOND, nanos};
use crate::lockstep::downstream::{Downstream, Echo, Frames};
use crate::lockstep::limits::{CHAT_BURST, CHAT_INTERVAL, DATAGRAM_BYTES};
use crate::lockstep::log::{Log, Run};
use crate::lockstep::loss::{LossMeter, wrapped_millis};
use crate::lockstep::member::Lag;
use crate::lockstep::outbox::Outbox;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::speed::TickLoad;
use crate::lockstep::upstream::Play;
use crate::wire::Malformed;

const SLOW_PING: Duration = Duration::from_millis(150);
const SLOW_LOSS: f32 = 0.05;
const SLOW_STRAIN: Nanos = 75 * MILLISECOND;
/// After this much silence a peer is called slow, and is sent little but reliable frames.
const SILENCE: Nanos = 500 * MILLISECOND;
/// By then [`LinkHealth::responsive`] has noticed a computer that is gone.
const HEALTH_LAG: Nanos = 3 * SECOND / 2;
/// With less than this unacknowledged, it is loss that holds frames up, and repeats are the cure.
const CHOKED_BYTES: usize = 4 * DATAGRAM_BYTES;

/// What the layer with the network knows of a connection.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LinkHealth {
    pub(crate) ping: Duration,
    /// Whether the other computer still acknowledges packets, as it does while its game is frozen.
    pub(crate) responsive: bool,
    /// How much of a bulk transfer from it has arrived, and its size.
    pub(crate) upload: (u64, u64),
}

/// How a peer keeps up with one match's frames.
#[derive(Debug, Clone, Copy, Default)]
struct Headway {
    /// The first frame that it has not run, and how many it has from there.
    ran: u64,
    backlog: u64,
    /// Frames between the one it ran and the one being filled as its packets arrive, averaged.
    lead: f32,
    strain: Nanos,
    load: TickLoad,
}

/// When and how frames go out.
#[derive(Debug, Clone, Copy)]
pub(super) struct Beat {
    pub(super) now: Nanos,
    pub(super) period: Nanos,
    /// After this long without a new frame, a datagram goes all the same.
    pub(super) repeat: Nanos,
    /// Whether the host's line has no room for more than the least repeats.
    pub(super) is_lean: bool,
}

/// A peer is sent one change of the game's settings at a time, and answers each. So a slow link never
/// queues stale values, and a ready flag that comes before the answer is about settings that are gone.
#[derive(Debug, Default)]
struct SettingsSync {
    is_stale: bool,
    unanswered: u32,
}

/// What a peer has been sent about host migration.
#[derive(Debug)]
pub(super) struct Briefing {
    /// The versions of the list of successors that it was sent last, and has answered.
    pub(crate) sent: u64,
    pub(crate) answered: u64,
    /// As a successor: the revision of the estate that it has, and the first ban that it lacks.
    pub(crate) estate: u64,
    pub(crate) bans_due: Option<usize>,
}

impl Briefing {
    pub(super) fn forget_estate(&mut self) {
        self.estate = 0;
        self.bans_due = Some(0);
    }
}

#[derive(Debug)]
pub(super) struct MemberLink {
    peer: PeerId,
    feed: Option<Feed>,
    headway: Headway,
    transit: Transit,
    last_heard: Nanos,
    health: LinkHealth,
    loss: LossMeter,
    /// For the next datagram.
    echo: Option<Echo>,
    chat: RateLimit,
    settings: SettingsSync,
    briefing: Briefing,
    leads: bool,
}

impl MemberLink {
    pub(super) fn new(peer: PeerId, now: Nanos) -> Self {
        Self {
            peer,
            feed: None,
            headway: Headway::default(),
            transit: Transit::default(),
            last_heard: now,
            health: LinkHealth::default(),
            loss: LossMeter::default(),
            echo: None,
            chat: RateLimit::default(),
            settings: SettingsSync::default(),
            leads: false,
            briefing: Briefing {
                sent: 0,
                answered: 0,
                estate: 0,
                bans_due: Some(0),
            },
        }
    }

    pub(super) fn peer(&self) -> PeerId {
        self.peer
    }

    pub(super) fn is_local(&self) -> bool {
        self.peer == PeerId::HOST
    }

    /// Whether it may do what only the host's own player may.
    pub(super) fn has_host_rights(&self) -> bool {
        self.is_local() || self.leads
    }

    pub(super) fn set_leads(&mut self, leads: bool) {
        self.leads = leads;
    }

    pub(super) fn start_feed(&mut self, from: u64, now: Nanos) {
        self.last_heard = now;
        self.feed = Some(Feed::new(from, now));
        self.headway = Headway {
            ran: from,
            ..Headway::default()
        };
    }

    pub(super) fn stop_feed(&mut self) {
        self.feed = None;
    }

    /// The first frame that it may lack, if it is sent frames.
    pub(super) fn acked(&self) -> Option<u64> {
        self.feed.as_ref().map(Feed::acked)
    }

    /// The first frame that it has not run, if it is sent frames.
    pub(super) fn ran(&self) -> Option<u64> {
        self.feed.as_ref().map(|_| self.headway.ran)
    }

    /// What ticks cost its computer, and how many frames it has in hand.
    pub(super) fn load(&self) -> (TickLoad, u64) {
        (self.headway.load, self.headway.backlog)
    }

    /// How long the host's datagrams now wait on their way to it.
    pub(super) fn queue(&self) -> Nanos {
        self.transit.queue()
    }

    pub(super) fn set_health(&mut self, health: LinkHealth) {
        self.health = health;
    }

    pub(super) fn ping(&self) -> Duration {
        self.health.ping
    }

    pub(super) fn briefing(&self) -> &Briefing {
        &self.briefing
    }

    pub(super) fn briefing_mut(&mut self) -> &mut Briefing {
        &mut self.briefing
    }

    pub(super) fn upload(&self) -> (u64, u64) {
        self.health.upload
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

    pub(super) fn count_datagram(&mut self, bytes: &[u8], at: Nanos) {
        if let Some(figure @ 1..) = self.loss.arrived(bytes) {
            self.transit.hear(figure, at);
        }
    }

    /// Takes its progress, and returns the first frame that it lacks, or `None` if the message is stale.
    /// For a live member, `composing` is the frame that is being filled.
    pub(super) fn progress(
        &mut self,
        play: &Play<'_>,
        at: Nanos,
        composing: Option<u64>,
    ) -> Result<Option<u64>, Malformed> {
        let Some(feed) = &mut self.feed else {
            return Ok(None);
        };
        let Some(ran) = feed.ack(play)? else {
            return Ok(None);
        };
        self.last_heard = self.last_heard.max(at);
        if let (Some(sent_at), Some(frame)) = (play.sent_at, composing)
            && (self.echo).is_none_or(|it| sent_at.wrapping_sub(it.sent_at) as i16 > 0)
        {
            let frame = frame as u8;
            self.echo = Some(Echo { sent_at, frame });
        }
        let headway = &mut self.headway;
        if ran >= headway.ran {
            (headway.ran, headway.backlog, headway.load) = (ran, play.unrun, play.load);
            headway.strain = play.strain_ms.min(3_600_000) as Nanos * MILLISECOND;
            if let Some(composing) = composing {
                headway.lead += (composing.saturating_sub(ran) as f32 - headway.lead) / 16.0;
            }
        }
        Ok(Some(feed.acked()))
    }

    /// Sends the frames that it lacks, if a datagram is due. `head` has the rest of the message.
    /// Returns whether one is due and has to wait for its `ration`.
    pub(super) fn send_due(
        &mut self,
        Beat {
            now,
            period,
            repeat,
            is_lean,
        }: Beat,
        (stream, head): (&Log, Frames<'_>),
        ration: &mut Ration,
        outbox: &mut Outbox,
    ) -> bool {
        let (is_silent, is_local, peer) = (self.is_silent(now), self.is_local(), self.peer);
        let Some(feed) = &mut self.feed else {
            return false;
        };
        let mut reliable_bytes = 0;
        let mut reliably = |run: Run<'_>| {
            reliable_bytes += run.records.len();
            send_reliably(outbox, peer, head, run);
        };
        feed.mend(stream, &mut reliably);
        let (idle, has_new) = (now - feed.last_sent(), feed.has_new(stream));
        let is_due = match is_silent {
            true => idle >= HITCH || (is_local && has_new),
            false => idle >= repeat.min(HITCH) || has_new,
        };
        if !is_due || !(is_local || ration.grants(idle, period)) {
            return is_due;
        }
        // Datagrams would pile up in front of a game that isn't reading. They also go ahead of overdue
        // frames on the reliable path, and would keep the gap open.
        let behind = stream.end().saturating_sub(feed.acked()) as Nanos * period;
        let is_choked = stream.bytes_from(feed.acked()) > CHOKED_BYTES
            && behind > HITCH + nanos(self.health.ping);
        let filling = if is_silent || is_choked {
            Filling::Bare
        } else if is_lean {
            Filling::Lean
        } else {
            Filling::ForLoss(self.loss.outgoing())
        };
        let frames = feed.send(stream, (filling, now), reliably);
        outbox.send(peer, false, |out| {
            let start = out.len();
            let echo = self.echo.take();
            Downstream::Frames(Frames {
                frames,
                echo,
                ..head
            })
            .encode(out);
            out.extend(self.loss.stamp(wrapped_millis(now)));
            if !is_local {
                ration.spend(out.len() - start + reliable_bytes);
            }
        });
        false
    }

    /// Sends all that it lacks reliably.
    pub(super) fn flush(&mut self, (stream, head): (&Log, Frames<'_>), outbox: &mut Outbox) {
        if let Some(feed) = &mut self.feed {
            feed.flush(stream, |run| send_reliably(outbox, self.peer, head, run));
        }
    }

    /// The host's own `queue` is in every ping, and no fault of this link.
    pub(super) fn lag(
        &self,
        (now, period, queue): (Nanos, Nanos, Duration),
        is_live: bool,
        sealed: u64,
        settings: &MatchSettings,
    ) -> Lag {
        let is_silent = is_live && self.is_silent(now);
        let (ping, responsive, loss) = (self.health.ping, self.health.responsive, self.loss.loss());
        let Headway {
            lead, strain, load, ..
        } = self.feed.as_ref().map(|_| self.headway).unwrap_or_default();
        let mut delay = settings.delay as f32;
        if !settings.is_strict() {
            // A slow host seals few frames in a round trip, but no input comes back sooner than one.
            delay = (delay.max(lead)).max(ping.as_nanos() as f32 / period as f32);
        }
        let behind = sealed.saturating_sub(self.ran().unwrap_or(sealed));
        let is_strained = is_live && strain > SLOW_STRAIN.max(period * 3 / 2);
        Lag {
            ping,
            loss,
            input_delay: Duration::from_nanos((delay * period as f32) as u64),
            ticks_behind: behind.min(u32::MAX.into()) as u32,
            slow_link: ping.saturating_sub(queue) > SLOW_PING
                || (loss > SLOW_LOSS && queue < SLOW_PING)
                || (is_silent && !responsive),
            slow_computer: (is_silent && responsive)
                || is_strained
                || load.need > period.min(settings.period()) * 51 / 50,
        }
    }
}

pub(super) fn send_reliably(outbox: &mut Outbox, peer: PeerId, head: Frames<'_>, frames: Run<'_>) {
    outbox.send(peer, true, |out| {
        Downstream::Frames(Frames { frames, ..head }).encode(out);
    });
}
