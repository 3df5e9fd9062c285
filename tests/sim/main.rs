//! The simulated network, and the transports that need no socket.

mod both;
mod broken;
mod conformance;
mod lifecycle;
mod links;
mod pair;
mod sending;
