//! What Steam's callbacks have told this process. They only leave it here, since calling into
//! `steamworks` from one can deadlock.

use std::collections::VecDeque;
use std::env;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use steamworks::{LobbyId, SteamId};

use crate::reason::Reason;

/// How many of each kind of news are kept. Past it the oldest goes.
const MAX_KEPT: usize = 16;

static NEWS: LazyLock<Mutex<News>> = LazyLock::new(|| {
    let arguments = env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    Mutex::new(News {
        invites: Invite::from_command_line(arguments).into_iter().collect(),
        refusals: VecDeque::new(),
    })
});

struct News {
    invites: VecDeque<Invite>,
    refusals: VecDeque<(LobbyId, Reason)>,
}

/// The player asked to join a lobby: they accepted an invite, or chose "Join game" on a friend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invite {
    /// The lobby to pass to [`Steam::join`](super::Steam::join).
    pub lobby: LobbyId,
    /// The friend through whom they came, if Steam says.
    pub friend: Option<SteamId>,
}

impl Invite {
    fn from_command_line(arguments: impl Iterator<Item = String>) -> Option<Self> {
        let mut rest = arguments.skip_while(|argument| argument != "+connect_lobby");
        let id = rest.nth(1)?.parse().ok().filter(|&id| id != 0)?;
        Some(Self {
            lobby: LobbyId::from_raw(id),
            friend: None,
        })
    }
}

fn lock() -> MutexGuard<'static, News> {
    NEWS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == MAX_KEPT {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// Ignores a repeat, which comes when the game forwards a callback that we also handle.
pub(super) fn post_invite(lobby: LobbyId, friend: SteamId) {
    let friend = Some(friend).filter(|friend| friend.raw() != 0);
    let invite = Invite { lobby, friend };
    let invites = &mut lock().invites;
    if !invites.contains(&invite) {
        keep(invites, invite);
    }
}

pub(super) fn take_invite() -> Option<Invite> {
    lock().invites.pop_front()
}

/// Notes Steam's answer, an `EChatRoomEnterResponse`, to an attempt to enter `lobby`.
pub(super) fn post_entry(lobby: LobbyId, response: u32) {
    let refused = |why: &str| Reason::Refused(why.to_owned());
    let reason = match response {
        1 => return,
        2 => Reason::LobbyGone,
        3 => refused("the lobby is closed to this account"),
        4 => Reason::LobbyFull,
        6 | 9 => refused("this account is banned"),
        7 => refused("a limited Steam account can't join lobbies"),
        10 | 11 => refused("this account and a member of the lobby have blocked each other"),
        15 => Reason::TooManyAttempts,
        other => Reason::FailedToConnect(format!(
            "Steam failed to enter the lobby (response {other})"
        )),
    };
    keep(&mut lock().refusals, (lobby, reason));
}

/// Why Steam last refused to let us into `lobby`. It says so once.
pub(super) fn take_refusal(lobby: LobbyId) -> Option<Reason> {
    let mut last = None;
    lock().refusals.retain(|(refused, reason)| {
        if *refused == lobby {
            last = Some(reason.clone());
        }
        *refused != lobby
    });
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_connect_lobby_argument_counts() {
        let lobby = |line: &str| {
            Invite::from_command_line(line.split(' ').map(str::to_owned)).map(|it| it.lobby.raw())
        };
        assert_eq!(
            lobby("game --fast +connect_lobby 109 --windowed"),
            Some(109)
        );
        for line in [
            "game",
            "game +connect_lobby",
            "game +connect_lobby x",
            "game +connect_lobby 0",
        ] {
            assert_eq!(lobby(line), None, "{line}");
        }
    }
}
