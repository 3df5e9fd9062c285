//! The determinism checks that games run in their own tests.

#[path = "../../examples/arena/world.rs"]
pub mod world;

mod arena;
mod misuse;
mod planted;
mod rollback;
mod sound;
mod village;
