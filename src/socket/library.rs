//! Safe calls into a back end: standalone GNS or Steam.

use std::ffi::{CStr, c_char};
use std::mem;
use std::net::SocketAddr;
use std::ptr::{self, NonNull};

use super::ffi::{
    self, Handle, Info, Interface, RawLaneStatus, RawMessage, RawStatus, Setting, Table,
};
use super::message::LibraryMessage;
use crate::text::Escaped;
use crate::transport::{CloseCause, Delivery, Identity, LaneConfig, MAX_LANES};

/// What differs between the back ends, beyond where their [`Table`] comes from.
pub(crate) trait Backend: Send + Sync {
    /// Calls `SendMessages`, whose signature differs. The library takes every message, sent or not.
    ///
    /// # Safety
    /// `sockets` is this back end's, and both pointers are to `count` elements.
    unsafe fn send_messages(
        &self,
        sockets: Interface,
        count: i32,
        messages: *mut *mut RawMessage,
        results: *mut i64,
    );

    /// The most that one connection may send, in bytes a second.
    fn max_send_rate(&self) -> u32 {
        u32::MAX
    }

    /// Runs whatever else must run for callbacks to arrive.
    fn pump(&self) {}

    /// The account behind a Steam id that a peer showed, if this back end verifies such ids.
    fn account(&self, _steam_id: u64) -> Option<Identity> {
        None
    }

    /// This computer's account, if this back end has accounts.
    fn own_account(&self) -> Option<Identity> {
        None
    }

    /// Improves on the cause that the end code alone gives.
    fn refine(&self, cause: CloseCause) -> CloseCause {
        cause
    }
}

/// Where a socket listens or connects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    #[cfg(feature = "gns")]
    Ip(SocketAddr),
    /// An account and one of its virtual ports.
    #[cfg(feature = "steam")]
    Steam(u64, u16),
}

impl Place {
    pub(super) fn socket_addr(self) -> Option<SocketAddr> {
        match self {
            #[cfg(feature = "gns")]
            Self::Ip(address) => Some(address),
            #[cfg(feature = "steam")]
            Self::Steam(..) => None,
        }
    }
}

/// Which received messages to take.
#[derive(Clone, Copy)]
pub(super) enum ReceiveQueue {
    Group(u32),
    Connection(Handle),
}

/// An initialised back end.
///
/// The library checks every handle, so a stale one makes a call fail and is never unsound.
pub(crate) struct Library {
    table: Table,
    sockets: Interface,
    utils: Interface,
    pub(super) backend: Box<dyn Backend>,
}

// SAFETY: both libraries lock internally, and allow every call here from any thread.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

/// Calls a function of the table on one of the two interfaces.
macro_rules! call {
    ($library:ident.$interface:ident.$function:ident($($argument:expr),*)) => {
        ($library.table.$function)($library.$interface $(, $argument)*)
    };
}

impl Library {
    /// # Safety
    /// The table and both interfaces belong to one library, which stays initialised while `backend` lives.
    pub(crate) unsafe fn new(
        table: Table,
        sockets: Interface,
        utils: Interface,
        backend: Box<dyn Backend>,
    ) -> Self {
        Self {
            table,
            sockets,
            utils,
            backend,
        }
    }

    /// Sends the library's log to `tracing`, in place of any other handler.
    pub(crate) fn take_log(&self) {
        // Anything more detailed costs formatting for every packet.
        const CONNECTION_EVENTS: i32 = 5;
        // SAFETY: the handler is a plain function, which any thread may call at any time.
        unsafe { call!(self.utils.set_log(CONNECTION_EVENTS, log)) }
    }

    pub(super) fn run_callbacks(&self) {
        self.backend.pump();
        // SAFETY: the interface is live.
        unsafe { call!(self.sockets.run_callbacks()) }
    }

    pub(super) fn timestamp_us(&self) -> i64 {
        // SAFETY: the interface is live.
        unsafe { call!(self.utils.timestamp_us()) }
    }

    pub(super) fn listen(&self, place: Place, settings: &[Setting]) -> Option<u32> {
        let (count, settings) = (settings.len() as i32, settings.as_ptr());
        // SAFETY: the address and the `count` settings outlive the call.
        let listener = unsafe {
            match place {
                #[cfg(feature = "gns")]
                Place::Ip(ip) => call!(self.sockets.listen_ip(&ip.into(), count, settings)),
                #[cfg(feature = "steam")]
                Place::Steam(_, port) => {
                    call!(self.sockets.listen_p2p(port.into(), count, settings))
                }
            }
        };
        (listener != 0).then_some(listener)
    }

    pub(super) fn connect(&self, place: Place, settings: &[Setting]) -> Option<Handle> {
        let (count, settings) = (settings.len() as i32, settings.as_ptr());
        // SAFETY: the address or identity and the `count` settings outlive the call.
        let handle = unsafe {
            match place {
                #[cfg(feature = "gns")]
                Place::Ip(ip) => call!(self.sockets.connect_ip(&ip.into(), count, settings)),
                #[cfg(feature = "steam")]
                Place::Steam(id, port) => {
                    let host = ffi::RawIdentity::steam(id);
                    call!(
                        self.sockets
                            .connect_p2p(&host, port.into(), count, settings)
                    )
                }
            }
        };
        (handle != 0).then_some(handle)
    }

    /// Also ends every connection that came in through it, without telling the peers.
    pub(super) fn close_listener(&self, listener: u32) {
        // SAFETY: only a handle is passed.
        unsafe { call!(self.sockets.close_listener(listener)) };
    }

    pub(super) fn accept(&self, handle: Handle) -> bool {
        // SAFETY: only a handle is passed.
        unsafe { call!(self.sockets.accept(handle)) == ffi::RESULT_OK }
    }

    /// Frees a connection at once, with whatever waits in it in either direction.
    pub(super) fn close(&self, handle: Handle, end_code: i32, text: &CStr) {
        // SAFETY: the text outlives the call, which copies it.
        unsafe { call!(self.sockets.close(handle, end_code, text.as_ptr(), false)) };
    }

    /// Changes a setting of the listener or connection that `scope` says `handle` is.
    pub(super) fn set(&self, scope: i32, handle: u32, setting: &Setting) {
        // SAFETY: the setting outlives the call, and its value is of the kind that it declares.
        unsafe { call!(self.utils.set(setting, scope, handle as isize)) };
    }

    pub(super) fn info(&self, handle: Handle) -> Option<Info> {
        // SAFETY: `Info` is all integers, so zero is valid, and the call writes within it.
        unsafe {
            let mut info = mem::zeroed();
            call!(self.sockets.info(handle, &mut info)).then_some(info)
        }
    }

    /// A connection's state, and that of its first `lanes` lanes.
    pub(super) fn status(
        &self,
        handle: Handle,
        lanes: usize,
    ) -> Option<(RawStatus, [RawLaneStatus; MAX_LANES])> {
        let lanes = lanes.min(MAX_LANES) as i32;
        // SAFETY: both types are all numbers, so zero is valid, and there is room for `lanes`.
        unsafe {
            let mut out: (RawStatus, [RawLaneStatus; MAX_LANES]) = mem::zeroed();
            let result = call!(
                self.sockets
                    .status(handle, &mut out.0, lanes, out.1.as_mut_ptr())
            );
            (result == ffi::RESULT_OK).then_some(out)
        }
    }

    pub(super) fn configure_lanes(&self, handle: Handle, lanes: &[LaneConfig]) -> bool {
        let priorities: Vec<i32> = lanes.iter().map(|lane| lane.priority.into()).collect();
        let weights: Vec<u16> = lanes.iter().map(|lane| lane.weight).collect();
        let (count, priorities, weights) =
            (lanes.len() as i32, priorities.as_ptr(), weights.as_ptr());
        // SAFETY: both vectors have `count` elements and outlive the call.
        let result = unsafe {
            call!(
                self.sockets
                    .configure_lanes(handle, count, priorities, weights)
            )
        };
        result == ffi::RESULT_OK
    }

    pub(super) fn create_group(&self) -> Option<u32> {
        // SAFETY: the interface is live.
        let group = unsafe { call!(self.sockets.create_group()) };
        (group != 0).then_some(group)
    }

    pub(super) fn destroy_group(&self, group: u32) {
        // SAFETY: only a handle is passed.
        unsafe { call!(self.sockets.destroy_group(group)) };
    }

    /// Messages that the connection has already received move into the group too.
    pub(super) fn join_group(&self, handle: Handle, group: u32) {
        // SAFETY: only handles are passed.
        unsafe { call!(self.sockets.join_group(handle, group)) };
    }

    /// Fills the spare capacity of `into` with received messages, as far as there are any.
    pub(super) fn receive(&self, source: ReceiveQueue, into: &mut Vec<LibraryMessage>) {
        let spare = into.spare_capacity_mut();
        let (room, slots) = (spare.len() as i32, spare.as_mut_ptr().cast());
        // SAFETY: a `LibraryMessage` is a pointer to a message. The library writes `count` of them, at most
        // `room`, and leaves their release to us.
        unsafe {
            let count = match source {
                ReceiveQueue::Group(group) => {
                    call!(self.sockets.receive_on_group(group, slots, room))
                }
                ReceiveQueue::Connection(handle) => {
                    call!(self.sockets.receive_on_connection(handle, slots, room))
                }
            };
            into.set_len(into.len() + count.max(0) as usize);
        }
    }

    /// Copies `payload` into a message that will leave without a Nagle delay.
    ///
    /// The library allocates the buffer too: it changes a reliable message's length while sending, so
    /// a buffer of ours would be freed with the wrong size.
    pub(super) fn message(
        &self,
        handle: Handle,
        lane: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Option<LibraryMessage> {
        let len = payload.len().try_into().ok()?;
        // SAFETY: a message that is not null is ours alone, and has a buffer of `len` bytes.
        unsafe {
            let mut raw = NonNull::new(call!(self.utils.allocate_message(len)))?;
            let message = raw.as_mut();
            if !payload.is_empty() {
                ptr::copy_nonoverlapping(payload.as_ptr(), message.data, payload.len());
            }
            message.handle = handle;
            message.lane = lane.into();
            message.flags = match delivery {
                Delivery::Reliable => ffi::SEND_NO_NAGLE | ffi::SEND_RELIABLE,
                Delivery::Unreliable => ffi::SEND_NO_NAGLE,
            };
            Some(LibraryMessage::own(raw))
        }
    }

    /// Hands over all `messages`. Each gets a result, which is negative if it was refused.
    pub(super) fn send(&self, messages: &mut Vec<LibraryMessage>, results: &mut Vec<i64>) {
        let count = messages.len();
        results.clear();
        results.resize(count, 0);
        // SAFETY: a `LibraryMessage` is a pointer to a message, and both vectors have `count` elements. The
        // library now releases the messages, so the vector forgets them.
        unsafe {
            messages.set_len(0);
            let (messages, results) = (messages.as_mut_ptr().cast(), results.as_mut_ptr());
            self.backend
                .send_messages(self.sockets, count as i32, messages, results);
        }
    }
}

/// The library's "warnings" include routine things, such as a slow thread, so each level drops by one.
unsafe extern "C" fn log(level: i32, text: *const c_char) {
    if text.is_null() {
        return;
    }
    // SAFETY: the library passes a C string that lives for the call.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    // This assertion fails harmlessly when a port is closed just before the library's thread polls.
    let is_false_alarm = text.contains("Assertion Failed: pSock->m_callback.m_fnCallback");
    let text = Escaped(text.trim_end());
    match level {
        ..=2 if !is_false_alarm => tracing::warn!(target: "tickwire::gns", "{text}"),
        3..=4 => tracing::info!(target: "tickwire::gns", "{text}"),
        _ => tracing::debug!(target: "tickwire::gns", "{text}"),
    }
}
