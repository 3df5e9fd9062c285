//! Lobbies and invites, by the rules in `isteammatchmaking.h`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::protocol::{Data, Frame};
use crate::users::Users;

const FIRST_LOBBY_ID: u64 = 109_775_240_000_000_000;
const PUBLIC: u64 = 2;
const MAX_MEMBERS: u64 = 250;
const MAX_RESULTS: usize = 50;

// `EResult`.
const OK: u64 = 1;
const NO_CONNECTION: u64 = 3;
const INVALID_PARAM: u64 = 8;

// `EChatRoomEnterResponse`.
const SUCCESS: u64 = 1;
const DOES_NOT_EXIST: u64 = 2;
const FULL: u64 = 4;
const ERROR: u64 = 5;

// `EChatMemberStateChange`.
const ENTERED: u64 = 1;
const LEFT: u64 = 2;
const DISCONNECTED: u64 = 4;

struct Lobby {
    kind: u64,
    limit: usize,
    /// The first is the owner.
    members: Vec<u64>,
    data: Data,
}

#[derive(Default)]
pub struct Hub {
    pub users: Users,
    lobbies: BTreeMap<u64, Lobby>,
    lobbies_made: u64,
    /// By invitee: the lobby and who invited.
    invites: BTreeMap<u64, (u64, u64)>,
    clicks: BTreeSet<u64>,
    launch_file: PathBuf,
}

impl Hub {
    pub fn new(launch_file: PathBuf) -> Self {
        Self {
            launch_file,
            ..Self::default()
        }
    }

    pub fn handle(&mut self, user: u64, frame: Frame) {
        match frame {
            Frame::Relay { peer, packet } => self.users.relay(user, peer, packet),
            Frame::Create { call, kind, limit } => self.create(user, call, kind, limit),
            Frame::Join { call, lobby } => {
                let response = self.join(user, lobby);
                self.users.tell(
                    user,
                    Frame::Entered {
                        call,
                        lobby,
                        response,
                    },
                );
            }
            Frame::Leave { lobby } => self.leave(user, lobby, LEFT),
            Frame::SetOwner { lobby, owner } => self.set_owner(user, lobby, owner),
            Frame::SetData { lobby, key, value } => self.set_data(user, lobby, key, value),
            Frame::List { call, equal } => {
                let lobbies = self.list(&equal);
                self.users.tell(user, Frame::Listed { call, lobbies });
            }
            Frame::Invite { lobby, friend } => {
                self.invites.insert(friend, (lobby, user));
                self.follow_invite(friend);
            }
            Frame::AskPersona { user: other } => {
                let persona = self.users.persona(other);
                self.users.tell(
                    user,
                    Frame::Persona {
                        user: other,
                        persona,
                    },
                );
            }
            other => panic!("a library sent {other:?}"),
        }
    }

    /// Carries out a command from a test, and says whether it is one.
    pub fn control(&mut self, command: &str, numbers: &[u64]) -> bool {
        let user = numbers.first().and_then(|id| self.users.0.get_mut(id));
        match (command, numbers, user) {
            ("logon" | "logoff", &[id], Some(_)) => {
                self.users.set_logged_on(id, command == "logon")
            }
            ("evict", &[id], Some(_)) => self.leave_others(id, 0, DISCONNECTED),
            ("mend", &[_], Some(user)) => user.is_cut = false,
            ("change", &[id, flags], Some(_)) => {
                let found = self
                    .lobbies
                    .iter()
                    .find(|(_, lobby)| lobby.members.contains(&id));
                found
                    .map(|(&lobby, _)| lobby)
                    .into_iter()
                    .for_each(|lobby| self.announce(lobby, id, flags));
            }
            ("connect", &[id, ref bytes @ ..], Some(_)) => {
                let text = bytes.iter().map(|&byte| byte as u8).collect();
                self.users.tell(id, Frame::ConnectRequested { text });
            }
            ("invite", &[id, lobby, friend], _) => _ = self.invites.insert(id, (lobby, friend)),
            ("cut", &[id], Some(user)) => {
                user.is_cut = true;
                self.users.isolate(id);
            }
            ("lag", &[_, ms], Some(user)) => user.lag = Duration::from_millis(ms),
            ("delete", &[lobby], _) => {
                for member in self
                    .lobbies
                    .remove(&lobby)
                    .map(|it| it.members)
                    .unwrap_or_default()
                {
                    self.put_out(member, lobby);
                }
            }
            ("click", &[id], _) => {
                self.clicks.insert(id);
                self.follow_invite(id);
            }
            _ => return false,
        }
        true
    }

    pub fn depart(&mut self, user: u64) {
        self.leave_others(user, 0, DISCONNECTED);
        self.users.isolate(user);
        self.users.0.remove(&user);
    }

    fn create(&mut self, user: u64, call: u64, kind: u64, limit: u64) {
        let (result, lobby) = if !self.users.is_logged_on(user) {
            (NO_CONNECTION, 0)
        } else if !(1..=MAX_MEMBERS).contains(&limit) {
            (INVALID_PARAM, 0)
        } else {
            self.lobbies_made += 1;
            let id = FIRST_LOBBY_ID + self.lobbies_made;
            let lobby = Lobby {
                kind,
                limit: limit as usize,
                members: vec![user],
                data: Data::new(),
            };
            self.lobbies.insert(id, lobby);
            self.leave_others(user, id, LEFT);
            self.publish(id);
            (OK, id)
        };
        self.users.tell(
            user,
            Frame::Created {
                call,
                result,
                lobby,
            },
        );
    }

    fn join(&mut self, user: u64, id: u64) -> u64 {
        match self.lobbies.get_mut(&id) {
            _ if !self.users.is_logged_on(user) => return ERROR,
            None => return DOES_NOT_EXIST,
            Some(lobby) if lobby.members.contains(&user) => {}
            Some(lobby) if lobby.members.len() >= lobby.limit => return FULL,
            Some(lobby) => lobby.members.push(user),
        }
        self.leave_others(user, id, LEFT);
        self.publish(id);
        self.announce(id, user, ENTERED);
        SUCCESS
    }

    fn leave(&mut self, user: u64, id: u64, flags: u64) {
        let Some(lobby) = self
            .lobbies
            .get_mut(&id)
            .filter(|it| it.members.contains(&user))
        else {
            return;
        };
        lobby.members.retain(|&member| member != user);
        if lobby.members.is_empty() {
            self.lobbies.remove(&id);
        }
        self.put_out(user, id);
        self.publish(id);
        self.announce(id, user, flags);
    }

    /// A user can be in only one regular lobby. The header doesn't say what a second does to the first.
    fn leave_others(&mut self, user: u64, kept: u64, flags: u64) {
        for id in Vec::from_iter(self.lobbies.keys().copied().filter(|&id| id != kept)) {
            self.leave(user, id, flags);
        }
    }

    fn set_owner(&mut self, user: u64, id: u64, owner: u64) {
        if let Some(lobby) = self.lobbies.get_mut(&id).filter(|it| it.members[0] == user) {
            lobby.members.sort_by_key(|&member| member != owner);
            self.publish(id);
        }
    }

    /// Tells the other members of a change in `user`.
    fn announce(&mut self, lobby: u64, user: u64, flags: u64) {
        let members = self
            .lobbies
            .get(&lobby)
            .into_iter()
            .flat_map(|it| &it.members);
        for &member in members.filter(|&&member| member != user) {
            self.users
                .tell_news(member, Frame::MemberChanged { lobby, user, flags });
        }
    }

    fn set_data(&mut self, user: u64, id: u64, key: String, value: String) {
        if let Some(lobby) = self.lobbies.get_mut(&id).filter(|it| it.members[0] == user) {
            lobby.data.insert(key, value);
            self.publish(id);
        }
    }

    fn list(&self, equal: &Data) -> BTreeMap<u64, Data> {
        let is_listed = |lobby: &Lobby| {
            let matches = equal
                .iter()
                .all(|(key, value)| lobby.data.get(key) == Some(value));
            matches && lobby.kind == PUBLIC && lobby.members.len() < lobby.limit
        };
        let listed = self.lobbies.iter().filter(|(_, lobby)| is_listed(lobby));
        listed
            .map(|(&id, lobby)| (id, lobby.data.clone()))
            .take(MAX_RESULTS)
            .collect()
    }

    fn follow_invite(&mut self, user: u64) {
        let Some(&(lobby, friend)) = self
            .invites
            .get(&user)
            .filter(|_| self.clicks.remove(&user))
        else {
            return;
        };
        self.invites.remove(&user);
        if self.users.0.contains_key(&user) {
            self.users
                .tell(user, Frame::JoinRequested { lobby, friend });
        } else {
            let draft = self.launch_file.with_extension("draft");
            fs::write(&draft, format!("+connect_lobby {lobby}")).unwrap();
            fs::rename(draft, &self.launch_file).unwrap();
        }
    }

    fn publish(&mut self, id: u64) {
        let Some(lobby) = self.lobbies.get(&id) else {
            return;
        };
        let members = lobby
            .members
            .iter()
            .map(|&member| (member, self.users.persona(member)));
        let frame = Frame::Lobby {
            lobby: id,
            owner: lobby.members[0],
            members: members.collect(),
            data: lobby.data.clone(),
        };
        for &member in &lobby.members {
            self.users.tell_news(member, frame.clone());
        }
    }

    fn put_out(&mut self, user: u64, lobby: u64) {
        let (members, data) = Default::default();
        self.users.tell_news(
            user,
            Frame::Lobby {
                lobby,
                owner: 0,
                members,
                data,
            },
        );
    }
}
