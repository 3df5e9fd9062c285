//! The keys, the mouse and the buttons.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use gloo_events::EventListener;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, EventTarget, KeyboardEvent, MouseEvent, Window};

use crate::world::{Order, Pad, Point, SQUADS, WIDTH};

/// What the player wants in one frame.
#[derive(Default)]
pub struct Wishes {
    pub pad: Pad,
    pub orders: Vec<Order>,
    pub leaves: bool,
    pub watches_replay: bool,
}

#[derive(Default)]
struct Hands {
    keys: BTreeSet<String>,
    clicks: usize,
    wishes: Wishes,
}

impl Hands {
    fn press(&mut self, event: &Event) {
        let target = event.target().and_then(|it| it.dyn_into::<Element>().ok());
        if target.is_some_and(|it| it.tag_name() == "INPUT") {
            return;
        }
        let key = event.unchecked_ref::<KeyboardEvent>().code();
        if key == "KeyR" {
            self.wishes.orders.push(Order::Recall);
        }
        self.keys.insert(key);
    }

    fn release(&mut self, event: &Event) {
        (self.keys).remove(&event.unchecked_ref::<KeyboardEvent>().code());
    }

    fn click(&mut self, event: &Event) {
        let Some(field) = event.target().map(JsCast::unchecked_into::<Element>) else {
            return;
        };
        let mouse = event.unchecked_ref::<MouseEvent>();
        let scale = |pixels: i32| pixels * WIDTH / field.client_width().max(1);
        self.clicks += 1;
        self.wishes.orders.push(Order::Send {
            squad: (self.clicks % SQUADS) as u8,
            to: Point::on_field(scale(mouse.offset_x()), scale(mouse.offset_y())),
        });
    }
}

pub struct Controls(Rc<RefCell<Hands>>);

impl Controls {
    pub fn new(window: &Window, element: impl Fn(&'static str) -> Element) -> Self {
        let hands = Rc::new(RefCell::new(Hands::default()));
        let on = |target: &EventTarget, name, handle: fn(&mut Hands, &Event)| {
            let hands = Rc::clone(&hands);
            let listener = move |event: &Event| handle(&mut hands.borrow_mut(), event);
            EventListener::new(target, name, listener).forget();
        };
        on(window, "keydown", Hands::press);
        on(window, "keyup", Hands::release);
        on(window, "blur", |hands, _| hands.keys.clear());
        on(&element("field"), "click", Hands::click);
        on(&element("leave"), "click", |it, _| it.wishes.leaves = true);
        on(&element("watch"), "click", |it, _| {
            it.wishes.watches_replay = true;
        });
        Self(hands)
    }

    pub fn take(&self) -> Wishes {
        let mut hands = self.0.borrow_mut();
        let is_down = |key| hands.keys.contains(key);
        let axis = |less, more| (i8::from(is_down(more)) - i8::from(is_down(less))) * i8::MAX;
        let pad = Pad {
            buttons: u16::from(is_down("ShiftLeft")) * Pad::DASH,
            x: axis("KeyA", "KeyD"),
            y: axis("KeyW", "KeyS"),
        };
        Wishes {
            pad,
            ..std::mem::take(&mut hands.wishes)
        }
    }
}
