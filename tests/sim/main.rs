//! The simulated network, and the transports that need no socket.

mod lifecycle;
mod links;
mod pair;
mod sending;
