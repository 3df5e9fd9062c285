//! What only the host, or a room's leader, can ask of a session.

use super::error::Error;
use super::game::Game;
use super::hub::{Hub, game_settings};
use super::live::Live;
use super::play::Session;
use crate::endpoint::JoinRequest;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::{Ban, Directive, Member, Sequel};

impl<G: Game> Session<G> {
    fn hub(&mut self) -> Result<&mut Hub, Error> {
        let live = self.live_mut().ok_or(Error::NotTheHost)?;
        // The next host would never hear of it.
        let is_changing = live.is_host_changing();
        let hub = live.hub_mut().ok_or(Error::NotTheHost)?;
        (!is_changing).then_some(hub).ok_or(Error::HostIsChanging)
    }

    /// A leader's goes to the relay, which tells of a refusal with an event.
    fn direct(&mut self, directive: Directive) -> Result<(), Error> {
        let live = self.live_mut().filter(|live| live.follower().leads());
        match live.map(Live::follower_mut) {
            Some(follower) if follower.is_connected() => follower.direct(directive),
            Some(_) => return Err(Error::NotConnected),
            None => self.hub()?.obey(directive)?,
        }
        Ok(())
    }

    /// As the host or leader, in the lobby: replaces the [game's own settings](crate::MatchConfig::with_game_settings),
    /// such as the map.
    ///
    /// Everyone gets [`Event::GameSettingsChanged`](crate::Event::GameSettingsChanged), and the match
    /// starts with the last value. A change clears every ready flag, even one that is on its way, so that
    /// nobody is ready for settings that they have not seen. A peer on a slow link skips to the newest
    /// value. An offline session's first lobby ends at its first poll.
    pub fn set_game_settings(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        self.direct(game_settings(bytes.into())?)?;
        self.flush();
        Ok(())
    }

    /// As the host or leader: ends the lobby now, with whoever is in it.
    pub fn start(&mut self) -> Result<(), Error> {
        self.direct(Directive::Start)
    }

    /// As the host or leader: ends the match for everyone before `tick` runs, or now if that has passed.
    ///
    /// Every peer gets the last tick and a last checksum, and then [`Reason::Finished`](crate::Reason::Finished).
    pub fn end_at(&mut self, tick: Tick) -> Result<(), Error> {
        self.direct(Directive::EndAt(tick))
    }

    /// As the host or leader: ends the match now, and takes everyone back to the lobby on the same connections.
    ///
    /// Every peer gets the last tick and then [`Event::BackInLobby`](crate::Event::BackInLobby). Members
    /// keep their seats, ids and data. The next match is a new game with the same settings and a new
    /// seed. It starts when all who are there are ready, unless the start rule is manual.
    pub fn return_to_lobby(&mut self) -> Result<(), Error> {
        self.direct(Directive::PlayAgain(Sequel::Lobby))
    }

    /// As the host or leader: like [`return_to_lobby`](Self::return_to_lobby), and the next match starts at once.
    pub fn rematch(&mut self) -> Result<(), Error> {
        self.direct(Directive::PlayAgain(Sequel::Rematch))
    }

    /// As the host: passes the match to the [`successor`](Self::successor), and stays in it as a player.
    ///
    /// The host's other calls are refused from now on. Everyone gets
    /// [`Event::HostChanged`](crate::Event::HostChanged), or this peer gets
    /// [`Event::HandOverFailed`](crate::Event::HandOverFailed) and hosts as before.
    pub fn hand_over(&mut self) -> Result<(), Error> {
        let has_successor = self.successor().is_some();
        let hub = self.hub()?;
        has_successor
            .then(|| hub.hand_over())
            .ok_or(Error::NoSuccessor)??;
        self.flush();
        Ok(())
    }

    /// As the host: [hands over](Self::hand_over), and then leaves as any player does.
    ///
    /// Keep polling until [`is_closed`](Self::is_closed), or call [`wait_closed`](Self::wait_closed). After an
    /// error the session still hosts. [`Error::NoSuccessor`] and [`Error::HostIsChanging`] may last, and then
    /// [`leave`](Self::leave) ends the match. Between two matches, [`Error::NotConnected`] passes in a moment.
    pub fn hand_over_and_leave(&mut self) -> Result<(), Error> {
        if !self.live().is_some_and(Live::is_handing_over) {
            self.hand_over()?;
        }
        let now = self.now();
        self.live_mut().into_iter().for_each(|live| live.part(now));
        Ok(())
    }

    /// As the host or leader: removes a player or a spectator, connected or not, with up to 512 bytes of `text`.
    ///
    /// Their seat is freed and their session ends. The person may join again as someone new, without
    /// the old seat token; to keep
    /// them out, [`ban`](Self::ban) them.
    pub fn kick(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.direct(Directive::Kick(member.id(), text.into()))
    }

    /// As the host or leader: [kicks](Self::kick) a member, and refuses that person from now on.
    ///
    /// It goes by the member's [`Account`](crate::Account), or without one by the network address. Others
    /// at that address keep their seats, but can't join anew. The host's saves hold its bans.
    pub fn ban(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.direct(Directive::Ban(member.id(), text.into()))
    }

    /// As the host or leader: lifts the ban on a former member.
    pub fn unban(&mut self, member: MemberId) -> Result<(), Error> {
        self.direct(Directive::Unban(member))
    }

    /// On the host or a room's leader: those who are banned, oldest first. Any other session has none.
    pub fn bans(&self) -> &[Ban] {
        self.live().map_or(&[], |live| match live.hub() {
            Some(hub) => hub.sequencer().bans(),
            None => live.follower().bans(),
        })
    }

    /// As the host or leader: lets the next newcomer take over the seat of a dropped or absent player, whom the
    /// world then sees [`Reassigned`](crate::RosterChange::Reassigned).
    ///
    /// Until then the seat is held without limit, and its own player may still come back to it.
    pub fn open_seat(&mut self, seat: PlayerId) -> Result<(), Error> {
        self.direct(Directive::OpenSeat(seat))
    }

    /// As the host or leader, in the lobby: moves a player to a seat that is free, or whose player is not here.
    ///
    /// That player gets [`Event::Admitted`](crate::Event::Admitted) again, with a new seat token. One who sat
    /// in their own seat of a saved match gets a new id, since the old one stays with that seat.
    pub fn give_seat(&mut self, seat: PlayerId, to: &Member) -> Result<(), Error> {
        self.direct(Directive::GiveSeat(seat, to.id()))?;
        self.flush();
        Ok(())
    }

    /// As the host: lets in someone who [asked](crate::SessionConfig::with_approval), if there is a seat.
    /// [`Event::Approved`](crate::Event::Approved) then names the member.
    pub fn approve(&mut self, request: &JoinRequest) -> Result<(), Error> {
        self.hub()?.approve(request, None)
    }

    /// As the host: [approves](Self::approve), and vouches that this is the game's `account`, of 1 to
    /// 128 bytes. The seat then belongs to the account, and a ban goes by it.
    pub fn approve_as(&mut self, request: &JoinRequest, account: &str) -> Result<(), Error> {
        self.hub()?.approve(request, Some(account))
    }
}
