//! A value arrives as it was given, or the call that takes it fails and names the cause.

#[path = "../support/allocations.rs"]
pub mod allocations;

mod bounds;
mod causes;
mod paths;
mod property;
mod sets;
mod shapes;
mod stored;

/// Checks that a call failed with an error that says `words`.
#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, words: &str) {
    let Err(error) = outcome else {
        panic!("accepted, where {words:?} was expected");
    };
    let said = error.to_string();
    assert!(said.contains(words), "{said:?} lacks {words:?}");
}
