//! `arena`'s world on a canvas. `net.rs` is the netcode, and the rest is the page around it.
//!
//! The page's address may name `host` and `name`, and `corrupt=TICK` plants a desync.
#![cfg(target_family = "wasm")]

mod clock;
mod controls;
mod field;
mod net;
#[allow(dead_code)]
#[path = "../../arena/world.rs"]
mod world;

use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, Document, Element, Url, UrlSearchParams, Window};

use controls::Controls;
use field::Field;
use net::Net;

/// Where `scripts/web` hosts.
const DEFAULT_HOST: &str = "ws://127.0.0.1:7778";

/// The game and the elements that show it.
struct Page {
    document: Document,
    field: Field,
    controls: Controls,
    /// Or why there is no match.
    net: Result<Net, String>,
}

fn element(document: &Document, id: &str) -> Element {
    let found = document.get_element_by_id(id);
    found.expect_throw("index.html lacks an element")
}

#[wasm_bindgen(start)]
fn start() -> Result<(), JsValue> {
    console_error_panic_hook::set_once();
    let window = web_sys::window().ok_or("there is no window")?;
    let mut page = Page::new(&window)?;
    clock::run(window, move || page.frame().unwrap_throw())
}

impl Page {
    /// Joins the host that the page's address names.
    fn new(window: &Window) -> Result<Self, JsValue> {
        let document = window.document().ok_or("there is no document")?;
        let query = UrlSearchParams::new_with_str(&window.location().search()?)?;
        let setting = |id, default: &str| {
            let value = query.get(id).unwrap_or(default.into());
            (element(&document, id).set_attribute("value", &value)).map(|()| value)
        };
        let (host, name) = (setting("host", DEFAULT_HOST)?, setting("name", "Browser")?);
        let corrupt_at = query.get("corrupt").and_then(|tick| tick.parse().ok());
        Ok(Self {
            field: Field::new(element(&document, "field").dyn_into()?)?,
            controls: Controls::new(window, |id| element(&document, id)),
            net: Net::join(&host, &name, corrupt_at).map_err(|error| error.to_string()),
            document,
        })
    }

    /// Plays one frame, and draws it unless the tab is hidden.
    fn frame(&mut self) -> Result<(), JsValue> {
        let wishes = self.controls.take();
        if let Ok(net) = &mut self.net
            && let Err(error) = net.frame(wishes)
        {
            self.net = Err(error.to_string());
        }
        // Names and reasons come from other players, so they are only ever set as text.
        let show = |id, text: &str| element(&self.document, id).set_text_content(Some(text));
        let net = match &mut self.net {
            Ok(net) => net,
            Err(why) => {
                show("status", why);
                return Ok(());
            }
        };
        show("status", &net.status());
        if let Some(report) = net.take_report() {
            show("differences", &report.to_string());
            offer(&element(&self.document, "report"), &report.to_bytes())?;
        }
        if let Some(replay) = net.take_replay() {
            offer(&element(&self.document, "replay"), &replay)?;
            element(&self.document, "watch").remove_attribute("hidden")?;
        }
        if self.document.hidden() {
            return Ok(());
        }
        self.field.draw(net.worlds(), net.player())
    }
}

/// Has `link` download `bytes`.
fn offer(link: &Element, bytes: &[u8]) -> Result<(), JsValue> {
    let blob = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes)))?;
    link.set_attribute("href", &Url::create_object_url_with_blob(&blob)?)?;
    link.remove_attribute("hidden")
}
