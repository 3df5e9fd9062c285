//! The real `libsteam_api`, with no Steam client to talk to.

use tickwire::steam::{Steam, SteamError};

use crate::stage::*;

#[test]
fn steam_gives_a_clear_error_and_the_lan_still_works() {
    play(|stage| {
        // Cargo's search path leads to the real library. The role's home has no Steam in it.
        let path = std::env::var_os("LD_LIBRARY_PATH").unwrap();
        stage.role_with(ANA, |command| _ = command.env("LD_LIBRARY_PATH", path), |_ana| {
            // A function that failed to resolve would have given another error.
            let error = Steam::init(APP_ID).unwrap_err();
            assert!(matches!(&error, SteamError::NotRunning(text) if !text.is_empty() && !text.contains("stand-in")));
            assert!(error.to_string().starts_with("Steam is not running"), "{error}");
            #[cfg(feature = "gns")]
            meet_on_the_lan(_ana);
        });
    });
}

#[cfg(feature = "gns")]
fn meet_on_the_lan(player: &Player) {
    use tickwire::endpoint::{Endpoint, EndpointConfig, Event};
    use tickwire::socket::Socket;

    let config = || EndpointConfig::new(crate::party::game());
    let server = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
    let client = Socket::new()
        .unwrap()
        .connect(server.local_addr().unwrap())
        .unwrap();
    let mut host = Endpoint::host(server, config()).unwrap();
    let mut guest = Endpoint::join(client, config()).unwrap();
    let event = player.until(|| {
        host.poll(std::time::Instant::now());
        guest.poll(std::time::Instant::now());
        guest.next_event()
    });
    assert!(matches!(event, Event::Connected { .. }), "{event:?}");
}
