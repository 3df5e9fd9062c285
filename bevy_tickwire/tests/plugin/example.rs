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
fn two_apps_play_over_loopback_and_the_host_hands_over_as_it_exits() {
    use std::net::UdpSocket;
    use std::time::Instant;

    use bevy::prelude::*;
    use tickwire::Role;

    use crate::net;
    use crate::rules::{FIELD, Position};

    fn play(mut session: ActiveSession<Coins>, key: KeyCode) -> App {
        session.set_ready(true);
        let mut keys = ButtonInput::default();
        keys.press(key);
        let mut app = App::new();
        app.add_plugins((MinimalPlugins, net::plugin));
        app.insert_resource(session).insert_resource(keys);
        app
    }

    fn until(app: &mut App, what: &str, is_done: impl Fn(&ActiveSession<Coins>, Vec<i32>) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            app.update();
            let mut players = app.world_mut().query::<(&Player, &Position)>();
            let mut heights: Vec<_> = players.iter(app.world()).map(|it| it.1.0.y).collect();
            heights.sort();
            if is_done(app.world().resource(), heights) {
                return;
            }
            assert!(Instant::now() < deadline, "never: {what}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    let free = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr();
    let address = free.unwrap().to_string();
    let [host, guest] = [true, false].map(|hosts| net::connect(hosts, &address, "Bot").unwrap());
    let host = std::thread::spawn(|| {
        let mut app = play(host, KeyCode::ArrowUp);
        until(&mut app, "both are at their edges", |session, heights| {
            heights == [-FIELD.y, FIELD.y] && session.successor().is_some()
        });
        app.world_mut().write_message(AppExit::Success);
        app.update();
    });
    until(
        &mut play(guest, KeyCode::ArrowDown),
        "the guest hosts alone",
        |session, heights| heights == [-FIELD.y] && session.role() == Role::Host,
    );
    host.join().unwrap();
}
