//! Tools for games that send state. They do no I/O, and each works without the others.
//!
//! | To know | Use |
//! |---|---|
//! | who needs to hear of which entity | [`Interest`] |
//! | what time it is at the sender, and what time to draw | [`RemoteClock`] |
//! | where to draw an entity between its updates | [`Track`] |
//! | whose update counts | [`Owned`] |
//!
//! The manual's page is `docs/replication.md`.

mod budget;
mod clock;
mod error;
mod grid;
mod interest;
mod interpolate;
mod overrides;
mod owned;
mod rings;
mod track;
mod view;

pub use clock::{Moment, RemoteClock};
pub use error::ReplicationError;
pub use interest::Interest;
pub use interpolate::{Angle, Interpolate, Mix, Motion, Pose, Rotation};
pub use overrides::Visibility;
pub use owned::{Claims, Merged, Owned};
pub use rings::Rings;
pub use track::{Drawn, Fit, Track};
pub use view::{Change, View};
