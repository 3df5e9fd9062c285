//! Each seed's match with host migration. Hosts crash, hand over and are cut off in every way, so this one
//! has no fixed host, and may have several histories.

mod checks;
mod faults;
mod player;
mod stage;

pub use stage::MigrationStage;
