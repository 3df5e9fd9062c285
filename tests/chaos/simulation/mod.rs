//! The whole-system simulation. One seed draws a match and its faults, plays it, heals the network,
//! demands progress and a clean end, and then checks everything that every peer saw.

mod bans;
mod calm;
mod causes;
mod checks;
mod coverage;
mod faults;
mod game;
mod host;
mod line;
mod member_data;
mod migration;
mod peer;
mod plan;
mod prophet;
mod rematch;
mod saves;
mod seeds;
mod spans;
mod stage;
mod timeline;
mod verdicts;
mod watch;
