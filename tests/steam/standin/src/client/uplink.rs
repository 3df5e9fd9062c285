//! The ways out of the library: to the hub, and to the game's callbacks.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::net::UnixStream;
use std::slice;
use std::sync::LazyLock;
use std::time::Instant;

use crate::protocol::Frame;
use crate::types::StatusChanged;

const CALL_COMPLETED: i32 = 703;
const STATUS_CHANGED: i32 = 1221;

pub type StatusFunction = unsafe extern "C" fn(*const StatusChanged);

#[derive(Default)]
pub struct Uplink {
    pub hub: Option<UnixStream>,
    pub is_logged_on: bool,
    pub posts_status: bool,
    pub was_rate_limited: bool,
    /// Callbacks by id, which the next frame makes available.
    pub posted: VecDeque<(i32, Vec<u8>)>,
    pub results: BTreeMap<u64, (i32, Vec<u8>)>,
    /// Changes for connections that have a function of their own.
    pub status_changes: Vec<(StatusFunction, StatusChanged)>,
    calls: u64,
}

impl Uplink {
    pub fn send(&mut self, frame: Frame) {
        if let Some(hub) = &mut self.hub {
            _ = frame.write(hub);
        }
    }

    pub fn relay(&mut self, peer: u64, packet: Frame) {
        self.send(Frame::Relay {
            peer,
            packet: packet.to_bytes(),
        });
    }

    /// Starts an asynchronous call.
    pub fn call(&mut self, request: impl FnOnce(u64) -> Frame) -> u64 {
        self.calls += 1;
        self.send(request(self.calls));
        self.calls
    }

    /// Posts a call's result, and then the callback with the same struct.
    pub fn complete(&mut self, call: u64, id: i32, result: Vec<u8>) {
        let len = result.len() as u32;
        let completed = [
            &call.to_ne_bytes()[..],
            &id.to_ne_bytes(),
            &len.to_ne_bytes(),
        ]
        .concat();
        self.results.insert(call, (id, result.clone()));
        self.posted
            .extend([(CALL_COMPLETED, completed), (id, result)]);
    }

    pub fn post_status(&mut self, function: Option<StatusFunction>, change: StatusChanged) {
        if let Some(function) = function.filter(|_| !self.posts_status) {
            return self.status_changes.push((function, change));
        }
        // SAFETY: the struct is packed and has no padding.
        let bytes =
            unsafe { slice::from_raw_parts((&raw const change).cast(), size_of_val(&change)) };
        self.posted.push_back((STATUS_CHANGED, bytes.to_vec()));
    }
}

/// The library's clock, in microseconds. As the header promises, it starts well above zero.
pub fn timestamp() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    30 * 86_400_000_000 + START.elapsed().as_micros() as i64
}
