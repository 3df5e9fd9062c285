//! What a socket knows of one connection.

use std::cell::Cell;
use std::mem;
use std::time::Duration;

use web_time::Instant;

use super::config::SocketConfig;
use super::config::{rate_settings, timeout_setting};
use super::ffi::{Handle, RawStatus, SCOPE_CONNECTION};
use super::library::Library;
use super::segments::Segments;
use super::send_buffer::{Backlog, MIN_HEADER_BYTES, SendBuffer};
use crate::transport::{
    ConnectionStatus, Delivery, Identity, LaneConfig, MAX_LANES, MAX_RELIABLE_BYTES, TransportError,
};

/// The library forgets the largest jitter each time it is asked, so we keep it for this long.
const KEEP_JITTER_FOR: Duration = Duration::from_secs(1);

/// What waits on one lane of a connection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStatus {
    /// Reliable bytes that wait to be sent, or sent again.
    pub pending_reliable_bytes: usize,
    /// Unreliable bytes that wait to be sent.
    pub pending_unreliable_bytes: usize,
    /// Reliable bytes that were sent and not yet acknowledged.
    pub unacked_reliable_bytes: usize,
    /// About how long a message would wait behind those already flushed.
    pub queue_time: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ConnectionPhase {
    /// It waits for the user to accept it.
    Incoming,
    /// It was dialled or accepted, and the user has not yet been told that it is connected.
    Connecting,
    Open,
}

/// Bytes in the outbox, which the library has not seen yet.
#[derive(Clone, Copy, Default)]
struct Unflushed {
    reliable: usize,
    unreliable: usize,
}

pub(super) struct SocketConnection {
    /// `None` while a client's addresses are being tried.
    pub handle: Option<Handle>,
    pub phase: ConnectionPhase,
    /// Whether it is over, and waits only for the user to read its last events.
    pub has_ended: bool,
    /// Whether it is new, or has brought a message, since the last [`has_gone_silent`](Self::has_gone_silent).
    pub was_heard: bool,
    /// All the reliable bytes that it was given.
    reliable_bytes: i64,
    /// About how many of those had been acknowledged at that call, if more were owed.
    owing_at_bytes: Option<i64>,
    pub identity: Identity,
    lanes: Vec<LaneConfig>,
    send_rate: Option<u32>,
    timeout: Option<Option<Duration>>,
    unflushed: [Unflushed; MAX_LANES],
    send_buffer: SendBuffer,
    segments: Segments,
    jitter: Cell<Option<(Duration, Instant)>>,
}

impl SocketConnection {
    pub(super) fn new(phase: ConnectionPhase) -> Self {
        Self {
            handle: None,
            phase,
            has_ended: false,
            was_heard: true,
            reliable_bytes: 0,
            owing_at_bytes: None,
            identity: Identity::Unknown,
            lanes: Vec::new(),
            send_rate: None,
            timeout: None,
            unflushed: Default::default(),
            send_buffer: SendBuffer::default(),
            segments: Segments::default(),
            jitter: Cell::new(None),
        }
    }

    /// Ties it to the library's connection, which gets whatever was set in the meantime.
    pub(super) fn attach(&mut self, library: &Library, handle: Handle) {
        self.handle = Some(handle);
        self.identity = identify(library, handle);
        if !self.lanes.is_empty() {
            library.configure_lanes(handle, &self.lanes);
        }
        if let Some(rate) = self.send_rate.take() {
            self.set_send_rate(library, rate);
        }
        if let Some(timeout) = self.timeout {
            self.set_timeout(library, timeout);
        }
    }

    pub(super) fn configure_lanes(
        &mut self,
        library: &Library,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        let count_fits = (self.lane_count()..=MAX_LANES).contains(&lanes.len());
        if !count_fits || lanes.iter().any(|lane| lane.weight == 0) {
            return Err(TransportError::InvalidLanes);
        }
        if self
            .handle
            .is_some_and(|handle| !library.configure_lanes(handle, lanes))
        {
            return Err(TransportError::NotConnected);
        }
        self.lanes = lanes.to_vec();
        Ok(())
    }

    pub(super) fn set_send_rate(&mut self, library: &Library, bytes_per_second: u32) {
        let bytes_per_second = bytes_per_second.min(library.backend.max_send_rate());
        // Changing a setting takes the library's global lock.
        let is_new = self.send_rate.replace(bytes_per_second) != Some(bytes_per_second);
        if is_new && let Some(handle) = self.handle {
            for setting in rate_settings(bytes_per_second) {
                library.set(SCOPE_CONNECTION, handle, &setting);
            }
        }
    }

    pub(super) fn set_timeout(&mut self, library: &Library, timeout: Option<Duration>) {
        self.timeout = Some(timeout);
        if let Some(handle) = self.handle {
            library.set(SCOPE_CONNECTION, handle, &timeout_setting(timeout));
        }
    }

    /// Checks everything for which the library would refuse or mistreat a message.
    pub(super) fn admit(
        &mut self,
        library: &Library,
        lane: u8,
        delivery: Delivery,
        len: usize,
        config: &SocketConfig,
    ) -> Result<Handle, TransportError> {
        let is_open = self.phase == ConnectionPhase::Open && !self.has_ended;
        let handle = self
            .handle
            .filter(|_| is_open)
            .ok_or(TransportError::NotConnected)?;
        let limit = match delivery {
            Delivery::Reliable => MAX_RELIABLE_BYTES,
            Delivery::Unreliable => config.max_unreliable_bytes(),
        };
        if len > limit {
            return Err(TransportError::TooLarge { len, limit });
        }
        let lanes = self.lane_count();
        if usize::from(lane) >= lanes {
            return Err(TransportError::NoSuchLane { lane, lanes });
        }
        let ask = || backlog(library, handle, &self.unflushed);
        let ask_lanes = || undelivered_by_lane(library, handle, lanes, &self.unflushed);
        let has_room = self.send_buffer.has_room(len, config.send_limits, ask)
            && (delivery == Delivery::Unreliable
                || self
                    .segments
                    .has_room(lane.into(), config.packet_bytes, ask_lanes));
        has_room.then_some(handle).ok_or(TransportError::BufferFull)
    }

    /// Counts a message that [`admit`](Self::admit) passed into the outbox.
    pub(super) fn count_queued(&mut self, lane: u8, delivery: Delivery, len: usize) {
        let unflushed = &mut self.unflushed[usize::from(lane)];
        match delivery {
            Delivery::Reliable => {
                unflushed.reliable += len;
                self.reliable_bytes += len as i64;
                self.segments.count(lane.into(), len + MIN_HEADER_BYTES);
            }
            Delivery::Unreliable => unflushed.unreliable += len,
        }
        self.send_buffer.count(delivery, len);
    }

    pub(super) fn count_flushed(&mut self) {
        self.unflushed = Default::default();
    }

    /// Whether the peer has owed an acknowledgement since the last call, and sent neither one nor a
    /// message. Its library acknowledges even while its game is loading.
    pub(super) fn has_gone_silent(&mut self, library: &Library) -> bool {
        let was_heard = mem::take(&mut self.was_heard);
        let Some(handle) = self.handle.filter(|_| self.phase == ConnectionPhase::Open) else {
            return false;
        };
        let owed = backlog(library, handle, &self.unflushed).undelivered_reliable_bytes;
        // The library counts its headers too, so this can dip; it rises only by acknowledgements.
        let acked = self.reliable_bytes - owed as i64;
        let earlier = mem::replace(&mut self.owing_at_bytes, (owed > 0).then_some(acked));
        !was_heard && earlier.is_some_and(|earlier| acked <= earlier)
    }

    pub(super) fn status(&self, library: &Library) -> Option<ConnectionStatus> {
        let Some(handle) = self.handle else {
            return Some(ConnectionStatus::default());
        };
        let (raw, _) = library.status(handle, 0)?;
        let quality = |share: f32| (share >= 0.0).then_some(share);
        let mut status = ConnectionStatus {
            ping: Duration::from_millis(count(raw.ping_ms) as u64),
            jitter: self.recent_jitter(&raw),
            local_quality: quality(raw.local_quality),
            remote_quality: quality(raw.remote_quality),
            out_bytes_per_second: raw.out_bytes_per_second,
            in_bytes_per_second: raw.in_bytes_per_second,
            send_rate: count(raw.send_rate) as u32,
            pending_reliable_bytes: count(raw.pending_reliable),
            pending_unreliable_bytes: count(raw.pending_unreliable),
            unacked_reliable_bytes: count(raw.unacked_reliable),
        };
        for lane in &self.unflushed {
            status.pending_reliable_bytes += lane.reliable;
            status.pending_unreliable_bytes += lane.unreliable;
        }
        Some(status)
    }

    pub(super) fn lane_status(&self, library: &Library, lane: u8) -> Option<LaneStatus> {
        let lane = Some(usize::from(lane)).filter(|&lane| lane < self.lane_count())?;
        let (status, lanes) = library.status(self.handle?, lane + 1)?;
        self.recent_jitter(&status);
        let (raw, unflushed) = (lanes[lane], self.unflushed[lane]);
        let queue_time_us = Some(raw.queue_time_us).filter(|us| (0..i64::MAX).contains(us));
        Some(LaneStatus {
            pending_reliable_bytes: count(raw.pending_reliable) + unflushed.reliable,
            pending_unreliable_bytes: count(raw.pending_unreliable) + unflushed.unreliable,
            unacked_reliable_bytes: count(raw.unacked_reliable),
            queue_time: Duration::from_micros(queue_time_us.unwrap_or(0) as u64),
        })
    }

    fn lane_count(&self) -> usize {
        self.lanes.len().max(1)
    }

    fn recent_jitter(&self, raw: &RawStatus) -> Duration {
        let (sample, now) = (
            Duration::from_micros(count(raw.max_jitter_us) as u64),
            Instant::now(),
        );
        match self.jitter.get() {
            Some((peak, at)) if peak > sample && now - at < KEEP_JITTER_FOR => peak,
            _ => {
                self.jitter.set(Some((sample, now)));
                sample
            }
        }
    }
}

/// A connection that is gone has none, and the flush finds that out.
fn backlog(library: &Library, handle: Handle, unflushed: &[Unflushed]) -> Backlog {
    let Some((raw, _)) = library.status(handle, 0) else {
        return Backlog::default();
    };
    let unflushed = |part: fn(&Unflushed) -> usize| unflushed.iter().map(part).sum::<usize>();
    let reliable = count(raw.pending_reliable) + unflushed(|lane| lane.reliable);
    let unreliable = count(raw.pending_unreliable) + unflushed(|lane| lane.unreliable);
    Backlog {
        pending_bytes: reliable + unreliable,
        undelivered_reliable_bytes: reliable + count(raw.unacked_reliable),
    }
}

/// The reliable bytes that each of the first `lanes` lanes has yet to deliver.
fn undelivered_by_lane(
    library: &Library,
    handle: Handle,
    lanes: usize,
    unflushed: &[Unflushed; MAX_LANES],
) -> [usize; MAX_LANES] {
    let Some((_, raw)) = library.status(handle, lanes) else {
        return [0; MAX_LANES];
    };
    std::array::from_fn(|lane| {
        count(raw[lane].pending_reliable)
            + count(raw[lane].unacked_reliable)
            + unflushed[lane].reliable
    })
}

/// The library gives -1 for what it doesn't know.
fn count(raw: i32) -> usize {
    raw.try_into().unwrap_or(0)
}

fn identify(library: &Library, handle: Handle) -> Identity {
    const UNAUTHENTICATED: i32 = 1;
    let Some(info) = library.info(handle) else {
        return Identity::Unknown;
    };
    let verified = info
        .identity
        .steam_id()
        .filter(|_| info.flags & UNAUTHENTICATED == 0);
    let address = Some(std::net::SocketAddr::from(info.address)).filter(|at| at.port() != 0);
    let account = verified.and_then(|id| library.backend.account(id));
    account
        .or(address.map(Identity::Address))
        .unwrap_or(Identity::Unknown)
}
