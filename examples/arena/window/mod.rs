//! The game in a window: the menu, the field and the overlay. No netcode lives here.

mod app;
mod field;
mod lan;
mod menu;
mod overlay;
mod panels;
mod play;
mod ui;

pub use app::run;
