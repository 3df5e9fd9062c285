//! Interest, interpolation, clocks and authority, in virtual time.

#[path = "../support/allocations.rs"]
pub mod allocations;
#[path = "../support/stamps.rs"]
pub mod stamps;

mod authority;
mod budgets;
mod clocks;
mod interest;
mod tracks;

fn ms(count: u64) -> std::time::Duration {
    std::time::Duration::from_millis(count)
}
