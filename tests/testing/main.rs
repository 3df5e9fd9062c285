//! The determinism checks that games run in their own tests.

mod misuse;
mod planted;
mod sound;
mod village;
