//! What is past a limit is refused at once and in little memory, from a peer or from a file.

#[path = "../../fuzz/src/harness/mod.rs"]
mod harness;

mod dumps;
mod files;
mod lying_client;
mod lying_host;
mod messages;
mod nesting;
mod seeds;

use std::fmt::Display;

/// Checks that an error or a reason says `words`.
#[track_caller]
fn assert_says(error: impl Display, words: &str) {
    let said = error.to_string();
    assert!(said.contains(words), "{said:?} lacks {words:?}");
}
