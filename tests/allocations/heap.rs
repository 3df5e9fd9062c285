//! Counts what this thread allocates, leaving out what a transport does.

#![allow(unsafe_code, reason = "an allocator can't be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire::transport::{
    Advert, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

/// One account of heap use.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// Allocations and reallocations.
    pub allocations: u64,
    /// Bytes allocated less bytes freed.
    pub bytes: isize,
    /// The most that `bytes` has been.
    pub peak_bytes: isize,
}

thread_local! {
    static CURRENT: Cell<Usage> = const {
        Cell::new(Usage { allocations: 0, bytes: 0, peak_bytes: 0 })
    };
}

impl Usage {
    /// Charges what `work` allocates and frees to this account and no other.
    pub fn charge<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(*self);
        let result = work();
        *self = CURRENT.replace(outer);
        result
    }
}

fn note(allocations: u64, bytes: isize) {
    let mut usage = CURRENT.get();
    usage.allocations += allocations;
    usage.bytes += bytes;
    usage.peak_bytes = usage.peak_bytes.max(usage.bytes);
    CURRENT.set(usage);
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting doesn't allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(1, size as isize - layout.size() as isize);
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        note(0, -(layout.size() as isize));
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A transport whose use of the heap is charged to nobody.
pub struct Uncharged<T>(pub T);

macro_rules! forward {
    ($(fn $name:ident($this:ident: $self_type:ty $(, $arg:ident: $type:ty)*) $(-> $result:ty)?;)*) => {$(
        fn $name($this: $self_type $(, $arg: $type)*) $(-> $result)? {
            Usage::default().charge(|| $this.0.$name($($arg),*))
        }
    )*};
}

impl<T: Transport> Transport for Uncharged<T> {
    forward! {
        fn is_listener(self: &Self) -> bool;
        fn poll(self: &mut Self, now: Instant);
        fn next_event(self: &mut Self) -> Option<TransportEvent<'_>>;
        fn accept(self: &mut Self, id: ConnectionId) -> Result<(), TransportError>;
        fn configure_lanes(self: &mut Self, id: ConnectionId, lanes: &[LaneConfig])
            -> Result<(), TransportError>;
        fn send(self: &mut Self, id: ConnectionId, lane: u8, delivery: Delivery, message: &[u8])
            -> Result<(), TransportError>;
        fn flush(self: &mut Self);
        fn close(self: &mut Self, id: ConnectionId, code: u16, text: &str, linger: bool);
        fn is_lingering(self: &Self) -> bool;
        fn status(self: &Self, id: ConnectionId) -> Option<ConnectionStatus>;
        fn set_send_rate(self: &mut Self, id: ConnectionId, bytes_per_second: u32);
        fn set_timeout(self: &mut Self, id: ConnectionId, timeout: Option<Duration>);
        fn advertise(self: &mut Self, advert: &Advert);
        fn reconnect(self: &mut Self) -> Result<(), TransportError>;
        fn local_addr(self: &Self) -> Option<SocketAddr>;
        fn identity(self: &Self, id: ConnectionId) -> Identity;
    }
}
