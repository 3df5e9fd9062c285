//! A host of `arena` on GNS and WebSocket, behind an nginx that also serves the page.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{env, thread};

use tickwire::socket::Socket;
use tickwire::transport::{Both, Transport};
use tickwire::websocket::WebSocket;
use tickwire::{Event, GameId, MatchConfig, Session, SessionConfig, Tick, checksum};

use crate::chromium::wait_until;
use crate::nginx::{Nginx, manuals_location};
use crate::world::World;

pub fn game() -> GameId {
    GameId::new("arena", "1")
}

pub fn checksum_of(world: &World) -> String {
    format!("{:016x}", checksum::of(world).unwrap())
}

pub struct Match {
    pub session: Session<World>,
    pub world: World,
    pub events: Vec<Event>,
}

impl Match {
    pub fn count(&self, is_it: fn(&Event) -> bool) -> usize {
        self.events.iter().filter(|event| is_it(event)).count()
    }
}

pub struct Host {
    pub gns: SocketAddr,
    pub websocket_port: u16,
    nginx: Nginx,
    state: Arc<Mutex<Match>>,
}

impl Host {
    pub fn start(timeout: Duration, rules: MatchConfig) -> Self {
        let site = env::var("TICKWIRE_SITE").expect("scripts/cross sets this");
        let gns = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
        let websocket = WebSocket::listen("127.0.0.1:0").unwrap();
        let (addr, port) = (gns.local_addr(), websocket.local_addr().unwrap().port());
        let locations = manuals_location(port, "") + &format!("root {site:?};");
        let config = SessionConfig::new(game()).with_name("Host");
        let both = Both::new(gns, websocket);
        let session = Session::host(
            both,
            config.with_timeout(timeout),
            rules.with_max_players(8),
        );
        let state = Arc::new(Mutex::new(Match {
            session: session.unwrap(),
            world: World::default(),
            events: Vec::new(),
        }));
        let theirs = Arc::downgrade(&state);
        thread::spawn(move || {
            while let Some(state) = theirs.upgrade() {
                thread::sleep(Duration::from_millis(8));
                let it = &mut *state.lock().unwrap();
                it.session.poll(Instant::now());
                it.session.drive(&mut it.world).unwrap();
                (it.events).extend(std::iter::from_fn(|| it.session.next_event()));
            }
        });
        Self {
            gns: addr.unwrap(),
            websocket_port: port,
            nginx: Nginx::start(None, &locations),
            state,
        }
    }

    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}/game", self.nginx.port)
    }

    /// The page's address, with `more` in its query.
    pub fn page(&self, more: &str) -> String {
        format!(
            "http://127.0.0.1:{}/?{more}&host={}",
            self.nginx.port,
            self.url()
        )
    }

    pub fn get(&self) -> MutexGuard<'_, Match> {
        self.state.lock().unwrap()
    }

    pub fn run(&self, ticks: u64) {
        let goal = self.get().world.tick + ticks;
        wait_until("the ticks", || self.get().world.tick >= goal);
    }

    /// Ends the match. Returns its last tick and its checksum.
    pub fn finish(&self) -> (u64, String) {
        let mut state = self.get();
        let end = state.world.tick + 60;
        state.session.end_at(Tick::new(end)).unwrap();
        drop(state);
        wait_until("the end", || self.get().world.tick == end);
        (end, checksum_of(&self.get().world))
    }
}
