//! Makes the transport that the command line asks for. A session works the same on each.

use std::error::Error;

use tickwire::socket::{Socket, SocketConfig};
use tickwire::transport::Transport;

use crate::cli::{Mode, Options};

pub struct Line {
    pub transport: Box<dyn Transport>,
    pub lobby: Option<steam::Lobby>,
}

pub fn is_url(addr: &str) -> bool {
    addr.contains(":/")
}

pub fn listen(addr: &str, options: &Options) -> Result<Line, Box<dyn Error>> {
    let mut transport: Box<dyn Transport> = match is_url(addr) {
        true if options.announce => return Err("the LAN list has no WebSocket hosts".into()),
        true => websocket::listen(addr)?,
        false => Box::new(Socket::new()?.listen(addr)?),
    };
    if options.announce {
        transport = announce(transport)?;
    }
    if options.steam {
        return steam::host(transport);
    }
    let lobby = None;
    Ok(Line { transport, lobby })
}

pub fn connect(addr: &str, options: &Options) -> Result<Line, Box<dyn Error>> {
    if options.steam {
        return steam::join(addr);
    }
    let config = SocketConfig::default().with_connect_timeout(options.timeout);
    let transport = match is_url(addr) {
        true => websocket::connect(addr, options)?,
        false => Box::new(Socket::with_config(config)?.connect(addr)?),
    };
    let lobby = None;
    Ok(Line { transport, lobby })
}

/// The match that the player has just asked, in Steam, to join. The first call starts Steam.
pub fn invite(options: &Options) -> Option<Mode> {
    let addr = options.steam.then(steam::next_invite)??.to_string();
    Some(Mode::Join {
        addr,
        spectate: false,
        room: Default::default(),
    })
}

#[cfg(feature = "discovery")]
fn announce(listener: Box<dyn Transport>) -> Result<Box<dyn Transport>, Box<dyn Error>> {
    Ok(Box::new(tickwire::discovery::announce(listener)?))
}

#[cfg(not(feature = "discovery"))]
fn announce(_: Box<dyn Transport>) -> Result<Box<dyn Transport>, Box<dyn Error>> {
    Err("this build can't announce a match; build it with `--features discovery`".into())
}

#[cfg(feature = "websocket")]
mod websocket {
    use tickwire::websocket::{WebSocket, WebSocketConfig};

    use super::{Error, Options, Transport};

    pub fn listen(url: &str) -> Result<Box<dyn Transport>, Box<dyn Error>> {
        Ok(Box::new(WebSocket::listen(url)?))
    }

    pub fn connect(url: &str, options: &Options) -> Result<Box<dyn Transport>, Box<dyn Error>> {
        let config = WebSocketConfig::default().with_connect_timeout(options.timeout);
        Ok(Box::new(WebSocket::connect_with(url, &config)?))
    }
}

#[cfg(not(feature = "websocket"))]
mod websocket {
    use super::{Error, Options, Transport};

    const MISSING: &str = "this build takes no URL; build it with `--features websocket`";

    pub fn listen(_: &str) -> Result<Box<dyn Transport>, Box<dyn Error>> {
        Err(MISSING.into())
    }

    pub fn connect(_: &str, _: &Options) -> Result<Box<dyn Transport>, Box<dyn Error>> {
        Err(MISSING.into())
    }
}

#[cfg(feature = "steam")]
pub mod steam {
    use std::sync::LazyLock;

    use tickwire::Escaped;
    use tickwire::steam::{LobbyConfig, LobbyId, Steam, Visibility};
    use tickwire::transport::Both;

    use super::{Error, Line, Transport};

    /// Valve's app for trying things out.
    const APP_ID: u32 = 480;

    pub struct Lobby(tickwire::steam::Lobby);

    impl Lobby {
        /// The number by which to join it, once Steam has answered.
        pub fn number(&self) -> Option<u64> {
            self.0.id().map(|id| id.raw())
        }
    }

    pub(super) fn next_invite() -> Option<u64> {
        static STEAM: LazyLock<Option<Steam>> = LazyLock::new(|| Steam::init(APP_ID).ok());
        Some(STEAM.as_ref()?.next_invite()?.lobby.raw())
    }

    pub(super) fn host(lan: Box<dyn Transport>) -> Result<Line, Box<dyn Error>> {
        let (socket, lobby) = Steam::init(APP_ID)?.host(LobbyConfig::new(Visibility::Friends))?;
        Ok(Line {
            transport: Box::new(Both::new(lan, socket)),
            lobby: Some(Lobby(lobby)),
        })
    }

    pub(super) fn join(number: &str) -> Result<Line, Box<dyn Error>> {
        let id = number.trim().parse().map_err(|_| {
            let number = Escaped(number);
            format!("\"{number}\" is not a Steam lobby's number; its host prints that")
        })?;
        let (socket, lobby) = Steam::init(APP_ID)?.join(LobbyId::from_raw(id))?;
        Ok(Line {
            transport: Box::new(socket),
            lobby: Some(Lobby(lobby)),
        })
    }
}

#[cfg(not(feature = "steam"))]
pub mod steam {
    use super::{Error, Line, Transport};

    const MISSING: &str = "this build has no Steam; build it with `--features steam`";

    pub enum Lobby {}

    impl Lobby {
        pub fn number(&self) -> Option<u64> {
            match *self {}
        }
    }

    pub(super) fn next_invite() -> Option<u64> {
        None
    }

    pub(super) fn host(_: Box<dyn Transport>) -> Result<Line, Box<dyn Error>> {
        Err(MISSING.into())
    }

    pub(super) fn join(_: &str) -> Result<Line, Box<dyn Error>> {
        Err(MISSING.into())
    }
}
