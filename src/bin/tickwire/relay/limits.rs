//! The relay's flags for rooms.

use std::path::PathBuf;
use std::time::Duration;

use tickwire::rooms::RoomsConfig;

#[derive(clap::Args)]
#[command(next_help_heading = "Rooms")]
pub struct RoomArgs {
    /// Let players open rooms, up to this many at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rooms: Option<u32>,
    /// Store rooms in this directory, so that their worlds last
    #[arg(long, value_name = "DIR", requires = "rooms")]
    world_dir: Option<PathBuf>,
    /// How many open rooms one address may have opened [default: 8]
    #[arg(long, value_name = "N", requires = "rooms")]
    rooms_per_source: Option<usize>,
    /// The highest tick rate that a room may ask for [default: 120, or --tick-rate if that is more]
    #[arg(long, value_name = "HZ", requires = "rooms")]
    max_tick_rate: Option<u32>,
    /// The largest world in a room [default: 32]
    #[arg(long, value_name = "MIB", requires = "rooms")]
    max_world: Option<u16>,
    /// The memory that one room may hold [default: 256]
    #[arg(long, value_name = "MIB", requires = "rooms")]
    room_memory: Option<u32>,
    /// The memory that all rooms may hold [default: 2048]
    #[arg(long, value_name = "MIB", requires = "rooms")]
    memory: Option<u32>,
    /// The most that the stored rooms may take [default: 16384]
    #[arg(long, value_name = "MIB", requires = "world_dir")]
    disk: Option<u32>,
    /// How often a running room is stored [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "world_dir")]
    save_interval: Option<u32>,
    /// Delete a stored room that nobody has entered for this long [default: never]
    #[arg(long, value_name = "DAYS", requires = "world_dir", value_parser = clap::value_parser!(u32).range(1..))]
    expire: Option<u32>,
}

impl RoomArgs {
    /// `tick_rate` is that of the relay's own rules, which a room may always have.
    pub fn config(&self, tick_rate: u32) -> RoomsConfig {
        let bytes = |mib: u32| u64::from(mib) << 20;
        let mut config = RoomsConfig::new(self.rooms.unwrap_or(0) as usize)
            .with_max_tick_rate(self.max_tick_rate.unwrap_or(tick_rate.max(120)))
            .with_expiry((self.expire).map(|days| Duration::from_hours(24 * u64::from(days))));
        if let Some(dir) = &self.world_dir {
            config = config.with_world_dir(dir);
        }
        if let Some(rooms) = self.rooms_per_source {
            config = config.with_max_rooms_per_source(rooms);
        }
        if let Some(mib) = self.max_world {
            config = config.with_max_snapshot_bytes(usize::from(mib).saturating_mul(1 << 20));
        }
        if let Some(mib) = self.room_memory {
            config = config.with_max_room_memory_bytes(bytes(mib));
        }
        if let Some(mib) = self.memory {
            config = config.with_max_memory_bytes(bytes(mib));
        }
        if let Some(mib) = self.disk {
            config = config.with_max_disk_bytes(bytes(mib));
        }
        match self.save_interval {
            Some(seconds) => config.with_save_interval(Duration::from_secs(seconds.into())),
            None => config,
        }
    }
}
