//! The browser's own WebSockets, driven by their events.
//!
//! A page has no thread for them. But a hidden tab still gets their events, so it answers from those.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use gloo_events::EventListener;
use gloo_timers::callback::Interval;
use js_sys::{ArrayBuffer, Uint8Array};
use send_wrapper::SendWrapper;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{BinaryType, CloseEvent, Event, MessageEvent};
use web_time::Instant;

use super::channel::{SharedChannel, Side};
use super::cipher::MAX_SEALED_BYTES;
use super::config::WebSocketConfig;
use super::tunnel::{CloseStatus, Outgoing, Tunnel};
use super::url::Url;
use crate::socket::SocketError;
use crate::transport::ConnectionId;

const TICK_MS: u32 = 100;
/// The browser takes any amount, so a host that gives false receipts must not get more out of us.
const MAX_BUFFERED_BYTES: u32 = 1 << 20;

/// A socket, until it has closed. Its handlers own it, so it can linger after the transport is gone.
type Slot = RefCell<Option<PageSocket>>;

struct PageSocket {
    socket: web_sys::WebSocket,
    tunnel: Tunnel,
    url: Url,
    has_opened: bool,
    _listeners: [EventListener; 3],
    _timer: Interval,
}

impl PageSocket {
    fn open(url: &Url, channel: SharedChannel) -> Result<Weak<Slot>, JsValue> {
        let socket = web_sys::WebSocket::new(&url.to_string())?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let slot = Rc::new(RefCell::new(None));
        let on = |name, handle: fn(&mut Self, &Event) -> bool| {
            let slot = Rc::clone(&slot);
            EventListener::new(&socket, name, move |event| {
                run(&slot, |socket| handle(socket, event));
            })
        };
        let listeners = [
            on("open", Self::on_open),
            on("message", Self::on_message),
            on("close", Self::on_close),
        ];
        let timed = Rc::clone(&slot);
        slot.replace(Some(Self {
            socket,
            tunnel: Tunnel::new(channel, Side::Dialler, true),
            url: url.clone(),
            has_opened: false,
            _listeners: listeners,
            _timer: Interval::new(TICK_MS, move || run(&timed, Self::on_tick)),
        }));
        Ok(Rc::downgrade(&slot))
    }

    fn on_open(&mut self, _: &Event) -> bool {
        self.has_opened = true;
        false
    }

    fn on_message(&mut self, event: &Event) -> bool {
        let data = event.unchecked_ref::<MessageEvent>().data();
        match data.dyn_ref::<ArrayBuffer>().map(|it| Uint8Array::new(it)) {
            None => self.tunnel.receive_text(),
            Some(bytes) if bytes.length() as usize > MAX_SEALED_BYTES => {
                self.tunnel.receive_oversized(bytes.length() as usize);
            }
            Some(bytes) => self.tunnel.receive(&bytes.to_vec(), Instant::now()),
        }
        // A page can't stop reading.
        if self.tunnel.channel().lock().is_full() {
            let why = "the page took none of its messages for too long";
            self.tunnel.refuse(CloseStatus::Policy, why.into());
        }
        // In a hidden tab the next timer may be a minute away.
        self.tunnel.channel().lock().hurry_receipt();
        false
    }

    fn on_close(&mut self, event: &Event) -> bool {
        if self.has_opened {
            let text = event.unchecked_ref::<CloseEvent>().reason();
            self.tunnel.receive_close(&text);
        } else {
            self.tunnel.channel().lock().break_off(format!(
                "the browser could not open {}; its console says whether the address, the server or the certificate is at fault",
                self.url.address()
            ));
        }
        true
    }

    fn on_tick(&mut self) -> bool {
        let obstacle =
            || (!self.has_opened).then(|| format!("{} did not answer", self.url.address()));
        self.tunnel.tick(Instant::now(), obstacle)
    }

    /// Sends what is due. Returns whether the socket is of no more use.
    fn send(&mut self) -> bool {
        if !self.has_opened {
            let mut channel = self.tunnel.channel().lock();
            channel.give_up_if_left();
            return channel.has_ended();
        }
        while self.socket.buffered_amount() < MAX_BUFFERED_BYTES
            && let Some(outgoing) = self.tunnel.next_outgoing(Instant::now())
        {
            // These fail only on a socket that has yet to open, or for a code that a page may not use.
            _ = match outgoing {
                Outgoing::Message(message) => self.socket.send_with_u8_array(&message),
                Outgoing::Knock => Ok(()),
                Outgoing::Close(_, why) => {
                    (self.socket).close_with_code_and_reason(CloseStatus::Normal as u16, &why)
                }
            };
        }
        false
    }
}

impl Drop for PageSocket {
    fn drop(&mut self) {
        _ = self.socket.close();
    }
}

/// Runs `handle` and then sends. If either says that the socket is done, frees it with its handlers.
fn run(slot: &Slot, handle: impl FnOnce(&mut PageSocket) -> bool) {
    let done = (slot.borrow_mut()).take_if(|socket| handle(socket) || socket.send());
    drop(done);
}

/// A client's sockets.
pub(super) struct Sockets {
    url: Url,
    /// A transport must be `Send`. The page's one thread is the only one that can use this.
    slots: SendWrapper<BTreeMap<ConnectionId, Weak<Slot>>>,
}

impl Sockets {
    pub(super) fn dialling(url: &Url, _: &WebSocketConfig) -> Result<Self, SocketError> {
        Ok(Self {
            url: url.clone(),
            slots: SendWrapper::new(BTreeMap::new()),
        })
    }

    pub(super) fn dial(&mut self, id: ConnectionId, channel: SharedChannel) {
        self.slots.retain(|_, slot| slot.strong_count() > 0);
        match PageSocket::open(&self.url, channel.clone()) {
            Ok(slot) => _ = self.slots.insert(id, slot),
            Err(error) => {
                let why = error.unchecked_into::<js_sys::Error>().message();
                (channel.lock()).break_off(format!("the browser refused: {why}"));
            }
        }
    }

    /// Sends what these connections have queued.
    pub(super) fn serve(&mut self, ids: &[ConnectionId]) {
        for slot in ids.iter().filter_map(|id| self.slots.get(id)?.upgrade()) {
            run(&slot, |_| false);
        }
    }
}
