//! Coins: two to four players race for coins, and a hound chases whoever leads.
//!
//! ```sh
//! cargo run -- host 127.0.0.1:7777 Ana
//! cargo run -- join 127.0.0.1:7777 Bo
//! ```

mod controls;
mod lobby;
mod net;
mod rules;
mod view;

use bevy::prelude::*;

fn main() -> Result<AppExit> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (hosts, address, name) = match &arguments[..] {
        [role, address, name] if role == "host" || role == "join" => {
            (role == "host", address, name)
        }
        _ => return Err("usage: coins host|join ADDRESS NAME".into()),
    };
    let window = Window {
        title: format!("Coins: {name}"),
        resolution: (640, 480).into(),
        ..default()
    };
    let windows = WindowPlugin {
        primary_window: Some(window),
        ..default()
    };
    Ok(App::new()
        .add_plugins(DefaultPlugins.set(windows))
        .add_plugins((net::plugin, lobby::plugin, view::plugin))
        .insert_resource(net::connect(hosts, address, name)?)
        .run())
}
