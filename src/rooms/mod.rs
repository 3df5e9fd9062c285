//! Many matches on one port, each under a code that its players share.
//!
//! | To | Start at |
//! |---|---|
//! | open a room | [`Session::open_room`](crate::Session::open_room), with a [`NewRoom`] |
//! | join one | [`SessionConfig::with_room`](crate::SessionConfig::with_room), with a [`RoomCode`] |
//! | list the public ones | [`RoomSearch`] |
//! | run the relay in your own program | [`Rooms`] |

mod config;
mod desk;
mod event;
mod file;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod keeper;
mod listing;
mod registry;
mod room;
mod search;
mod server;
mod store;
mod switchboard;

pub use crate::room_code::{RoomCode, RoomCodeError};
pub use crate::session::NewRoom;
pub use config::RoomsConfig;
pub use event::{RoomEvent, RoomStats};
pub use listing::{RoomFilter, RoomInfo};
pub use search::RoomSearch;
pub use server::Rooms;
