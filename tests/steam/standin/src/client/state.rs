//! Everything that the library knows, under one lock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::CString;
use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::network::Network;
use crate::protocol::Data;
use crate::uplink::Uplink;

#[derive(Default)]
pub struct State {
    pub called: BTreeSet<&'static str>,
    pub user: u64,
    pub uplink: Uplink,
    pub network: Network,
    /// This frame's callbacks.
    pub frame: VecDeque<(i32, Vec<u8>)>,
    pub lobbies: BTreeMap<u64, Lobby>,
    pub filters: Data,
    pub found: Vec<u64>,
    pub personas: BTreeMap<u64, String>,
    /// Every string that was ever returned, so that no pointer to one dangles.
    pub strings: BTreeSet<CString>,
}

/// A lobby that we are in, or whose data a search brought.
#[derive(Default)]
pub struct Lobby {
    pub owner: u64,
    pub members: Vec<u64>,
    pub data: Data,
}

pub fn lock() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}
