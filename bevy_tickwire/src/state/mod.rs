//! The registered state of a world: how it is copied to another world, shown for a checksum, and saved.

mod column;
mod component;
mod newborn;
mod parts;
mod relation;
mod resource;
mod save;
mod schema;
mod table;
mod units;

pub(crate) use column::{Destination, Vanished};
pub use component::Simulated;
pub(crate) use parts::Parts;
pub(crate) use resource::is_resource;
pub(crate) use save::SavedWorld;
pub(crate) use schema::Schema;
pub(crate) use table::EntityTable;
pub(crate) use units::{Birth, Unit};
pub use units::{UnitId, Units};
