//! The example game's rules and netcode, without its window.

use std::time::Duration;

use bevy_tickwire::prelude::*;

use crate::rules::{Coins, Player};

#[test]
fn the_rules_are_deterministic() {
    let mut best = 0;
    let test = DeterminismTest::<Coins>::new(Coins::config(), |turn| {
        if turn.rng.chance(0.05) {
            turn.input = Some([(); 2].map(|()| turn.rng.below(3) as i8 - 1));
        }
        let mut players = turn.world.try_query::<&Player>().unwrap();
        best = (players.iter(turn.world)).fold(best, |best, it| it.score.max(best));
    });
    test.with_stall(Duration::ZERO).run().unwrap();
    assert!(best > 0, "the bots never reached a coin");
}

#[cfg(feature = "gns")]
#[test]
fn two_apps_play_over_loopback() {
    use std::net::UdpSocket;
    use std::time::Instant;

    use bevy::prelude::*;

    use crate::net;
    use crate::rules::{FIELD, Position};

    let free = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr();
    let address = free.unwrap().to_string();
    let mut apps = [(true, KeyCode::ArrowUp), (false, KeyCode::ArrowDown)].map(|(hosts, key)| {
        let mut session = net::connect(hosts, &address, "Bot").unwrap();
        session.set_ready(true);
        let mut keys = ButtonInput::default();
        keys.press(key);
        let mut app = App::new();
        app.add_plugins((MinimalPlugins, net::plugin));
        app.insert_resource(session).insert_resource(keys);
        app
    });
    let has_both_at_edges = |app: &mut App| {
        let mut players = app.world_mut().query::<(&Player, &Position)>();
        let edge = |player: &Player| [FIELD.y, -FIELD.y][player.id.index()];
        let at_edge = players
            .iter(app.world())
            .filter(|(player, it)| it.0.y == edge(player));
        at_edge.count() == 2
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    while !apps.iter_mut().all(has_both_at_edges) {
        assert!(Instant::now() < deadline);
        apps.iter_mut().for_each(App::update);
        std::thread::yield_now();
    }
}
