use crate::{controls, rules::Coins};
use bevy::prelude::*;
use bevy_tickwire::{prelude::*, tickwire::socket::Socket};

pub fn plugin(app: &mut App) {
    app.add_plugins(TickwirePlugin::<Coins>::default());
    app.add_systems(ReadInput, steer);
}

pub fn connect(hosts: bool, address: &str, name: &str) -> Result<ActiveSession<Coins>> {
    let me = SessionConfig::new(GameId::new("coins", "1")).with_name(name);
    Ok(ActiveSession::new(match hosts {
        true => Session::host(Socket::new()?.listen(address)?, me, Coins::config())?,
        false => Session::join(Socket::new()?.connect(address)?, me)?,
    }))
}

fn steer(keys: controls::Keys, mut session: ResMut<ActiveSession<Coins>>) -> Result {
    Ok(session.set_input(&controls::steering(&keys))?)
}
