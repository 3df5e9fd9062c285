//! Plays Steam's servers: lobbies, invites and the relay.
//!
//! `steam-hub DIR` listens on `DIR/hub` for libraries and on `DIR/control` for one-line commands,
//! prints `ready`, and exits when its standard input ends. The commands:
//!
//! - `logoff USER`: the user loses Steam. They stay in their lobby, and the relay still carries their packets.
//! - `evict USER`: Steam gives up on them, and puts them out of their lobby.
//! - `logon USER`: they have Steam again, and get the news that they missed.
//! - `cut USER`: the relay drops their packets from now on.
//! - `mend USER`: the relay carries their new connections again.
//! - `change USER FLAGS`: their lobby hears of this change in their membership, which is not made.
//! - `connect USER BYTE...`: they ask to join a friend whose rich presence has this text.
//! - `invite USER LOBBY FRIEND`: the friend invites them, as from the overlay.
//! - `lag USER MS`: news of lobbies takes this long to reach them.
//! - `delete LOBBY`: the lobby vanishes.
//! - `click USER`: they accept their invite once they have one. If their game isn't running, its
//!   arguments are written to `DIR/launch`.

mod lobbies;
#[path = "../protocol.rs"]
pub mod protocol;
mod users;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{env, thread};

use lobbies::Hub;
use protocol::Frame;

fn main() -> io::Result<()> {
    let dir = PathBuf::from(env::args_os().nth(1).expect("usage: steam-hub DIR"));
    let hub = Arc::new(Mutex::new(Hub::new(dir.join("launch"))));
    accept(
        UnixListener::bind(dir.join("hub"))?,
        hub.clone(),
        serve_library,
    );
    accept(UnixListener::bind(dir.join("control"))?, hub, serve_control);
    println!("ready");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

fn accept(listener: UnixListener, hub: Arc<Mutex<Hub>>, serve: fn(&Mutex<Hub>, UnixStream)) {
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let hub = hub.clone();
            thread::spawn(move || serve(&hub, stream));
        }
    });
}

fn serve_library(hub: &Mutex<Hub>, stream: UnixStream) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let Some(Frame::Hello { user, persona }) = Frame::read(&mut reader) else {
        return;
    };
    hub.lock().unwrap().users.arrive(user, persona, stream);
    while let Some(frame) = Frame::read(&mut reader) {
        hub.lock().unwrap().handle(user, frame);
    }
    hub.lock().unwrap().depart(user);
}

fn serve_control(hub: &Mutex<Hub>, stream: UnixStream) {
    for line in BufReader::new(&stream).lines().map_while(Result::ok) {
        let mut words = line.split(' ');
        let command = words.next().unwrap_or_default();
        let numbers: Vec<u64> = words.map_while(|word| word.parse().ok()).collect();
        let is_known = hub.lock().unwrap().control(command, &numbers);
        _ = writeln!(&stream, "{}", if is_known { "done" } else { "unknown" });
    }
}
