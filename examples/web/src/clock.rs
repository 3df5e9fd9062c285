//! Runs the game's frames, in a hidden tab too.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::EventListener;
use js_sys::Array;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, Url, Window, Worker};

/// A hidden tab gets no animation frames and few timers, but a worker's timer keeps its pace.
const TIMER: &str = "setInterval(() => postMessage(0), 100)";

type Frame = Rc<RefCell<dyn FnMut()>>;

pub fn run(window: Window, frame: impl FnMut() + 'static) -> Result<(), JsValue> {
    let frame: Frame = Rc::new(RefCell::new(frame));
    let document = window.document().ok_or("there is no document")?;
    let script = Blob::new_with_str_sequence(&Array::of1(&TIMER.into()))?;
    let timer = Worker::new(&Url::create_object_url_with_blob(&script)?)?;
    let hidden_frame = Rc::clone(&frame);
    let on_timer = move |_: &_| {
        if document.hidden() {
            hidden_frame.borrow_mut()();
        }
    };
    EventListener::new(&timer, "message", on_timer).forget();
    animate(window, frame)
}

fn animate(window: Window, frame: Frame) -> Result<(), JsValue> {
    frame.borrow_mut()();
    let theirs = window.clone();
    let next = Closure::once_into_js(move || animate(theirs, frame));
    window.request_animation_frame(next.unchecked_ref())?;
    Ok(())
}
