//! Paths that drop long packets without a word.

use std::net::UdpSocket;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::sim::Rng;
use tickwire::socket::Socket;
use tickwire::{Advance, Game, GameId, MatchConfig, Session, Simulation};

use crate::download::{fetch, host, serve};
use crate::lan::{BROWSER_IP, PATIENCE, ip, on_a_lan};

#[test]
fn a_download_passes_a_path_that_drops_packets_over_1280_bytes() {
    on_a_lan(
        || {
            ip("address add fd00::1/64 dev host0 nodad");
            let host = host("[::]:7777");
            println!("ready to probe");
            std::io::stdin().read_line(&mut String::new()).unwrap();
            let probe = UdpSocket::bind("0.0.0.0:0").unwrap();
            for len in [1300, 1252] {
                probe.send_to(&vec![0; len], (BROWSER_IP, 9000)).unwrap();
            }
            serve(host, || {});
        },
        |mut host| {
            // The host's end of the cable keeps its 1,500, so it learns nothing of the limit.
            ip("link set browser0 mtu 1280");
            ip("address add fd00::2/64 dev browser0 nodad");
            let probed = UdpSocket::bind((BROWSER_IP, 9000)).unwrap();
            probed.set_read_timeout(Some(PATIENCE)).unwrap();
            host.wait_for("ready to probe", PATIENCE);
            host.write_line("");
            let first = probed.recv(&mut [0; 2000]).unwrap();
            assert_eq!(first, 1252, "the path must drop the longer probe");
            fetch("10.0.0.1");
            fetch("fd00::1");
        },
    );
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct World {
    terrain: Vec<u8>,
    presses: u32,
}

impl Game for World {
    type Input = bool;
    type Command = ();
}

impl Simulation for World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.presses += tick.inputs().filter(|(_, pressed)| **pressed).count() as u32;
    }
}

fn play(
    session: &mut Session<World>,
    world: &mut World,
    done: impl Fn(&Session<World>, &World) -> bool,
) {
    let start = Instant::now();
    while !done(session, world) {
        assert!(start.elapsed() < PATIENCE, "still {:?}", session.state());
        session.poll(Instant::now());
        session.drive(world).unwrap();
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_late_joiner_loads_and_plays_through_such_a_path() {
    let game = || GameId::new("paths", "1");
    on_a_lan(
        || {
            let listener = Socket::new().unwrap().listen("0.0.0.0").unwrap();
            let config = MatchConfig::new(1).with_max_players(2);
            let mut session = Session::host(listener, game(), config).unwrap();
            let mut world = World::default();
            play(&mut session, &mut world, |session, _| {
                session.tick().get() > 5
            });
            // Only a snapshot can bring this to the joiner.
            world.terrain = vec![0; 100_000];
            Rng::new(1).fill(&mut world.terrain);
            println!("playing");
            play(&mut session, &mut world, |session, _| session.is_closed());
        },
        |mut host| {
            ip("link set browser0 mtu 1280");
            host.wait_for("playing", PATIENCE);
            let dialler = Socket::new().unwrap().connect("10.0.0.1").unwrap();
            let (mut session, mut world) =
                (Session::join(dialler, game()).unwrap(), World::default());
            session.set_input(&true).unwrap();
            play(&mut session, &mut world, |_, world| world.presses >= 30);
            assert_eq!(world.terrain.len(), 100_000);
        },
    );
}
