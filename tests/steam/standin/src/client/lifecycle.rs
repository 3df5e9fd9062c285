//! Starting and stopping, the interface accessors, and the library's two threads.

use std::ffi::{CStr, c_char};
use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{env, ptr, thread};

use crate::matchmaking;
use crate::protocol::Frame;
use crate::state::{self, State};
use crate::types::This;

fn start(state: &mut State) -> Option<()> {
    let mut hub = UnixStream::connect(env::var_os("STANDIN_HUB")?).ok()?;
    let user = env::var("STANDIN_USER").ok()?.parse().ok()?;
    let persona = env::var("STANDIN_PERSONA").ok()?;
    state.user = user;
    state.personas.insert(user, persona.clone());
    Frame::Hello { user, persona }.write(&mut hub).ok()?;
    let mut reader = BufReader::new(hub.try_clone().ok()?);
    Frame::read(&mut reader)?;
    state.uplink.hub = Some(hub);
    state.uplink.is_logged_on = true;
    state.uplink.posts_status = env::var_os("STANDIN_POST_STATUS").is_some();
    thread::spawn(move || {
        while let Some(frame) = Frame::read(&mut reader) {
            receive(&mut state::lock(), frame);
        }
    });
    thread::spawn(|| {
        while service(&mut state::lock()) {
            thread::sleep(Duration::from_millis(1));
        }
    });
    Some(())
}

fn service(state: &mut State) -> bool {
    state.network.think(&mut state.uplink);
    state.called.extend(
        state
            .uplink
            .was_rate_limited
            .then_some("the relay's rate limit"),
    );
    state.uplink.hub.is_some()
}

fn receive(state: &mut State, frame: Frame) {
    match frame {
        Frame::Relay { peer, packet } => {
            let packet = Frame::from_bytes(&packet).unwrap();
            state.network.receive(&mut state.uplink, peer, packet);
        }
        Frame::Unreachable { user } => state.network.lose(user),
        Frame::Logon { is_on } => state.uplink.is_logged_on = is_on != 0,
        frame => matchmaking::receive(state, frame),
    }
}

/// Like Steam's, an interface is null unless Steam is initialised.
fn interface(state: &State) -> This {
    if state.uplink.hub.is_some() {
        ptr::dangling::<u64>().cast()
    } else {
        ptr::null()
    }
}

flat! {
    fn SteamAPI_InitFlat(state, error: *mut c_char) -> i32 {
        const FAILED_GENERIC: i32 = 1;
        const TEXT: &CStr = c"the stand-in's hub is not running";
        if start(state).is_some() {
            return 0;
        }
        unsafe { ptr::copy(TEXT.as_ptr(), error, TEXT.count_bytes() + 1) };
        FAILED_GENERIC
    }

    fn SteamAPI_Shutdown(state) {
        if let Some(hub) = state.uplink.hub.take() {
            _ = hub.shutdown(Shutdown::Both);
        }
    }

    fn SteamAPI_GetHSteamPipe(state) -> i32 { 1 }
    fn SteamGameServer_GetHSteamPipe(state) -> i32 { 0 }
    fn SteamGameServer_Shutdown(state) {}
    fn SteamAPI_SteamUser_v023(state) -> This { interface(state) }
    fn SteamAPI_SteamFriends_v018(state) -> This { interface(state) }
    fn SteamAPI_SteamMatchmaking_v009(state) -> This { interface(state) }
    fn SteamAPI_SteamNetworkingSockets_SteamAPI_v012(state) -> This { interface(state) }
    fn SteamAPI_SteamNetworkingUtils_SteamAPI_v004(state) -> This { interface(state) }
    fn SteamAPI_ISteamUser_GetSteamID(state, _this: This) -> u64 { state.user }
    fn SteamAPI_ISteamUser_BLoggedOn(state, _this: This) -> bool { state.uplink.is_logged_on }

    // No part of Steam: tells a test whether a function of this library has been called, or
    // "the relay's rate limit" has been met.
    fn standin_was_called(state, name: *const c_char) -> bool {
        state.called.contains(unsafe { CStr::from_ptr(name) }.to_str().unwrap())
    }
}
