//! The message endpoint, on the simulated network and over real sockets.

mod congestion;
mod rig;
