//! Who may have which seat, who is banned, and what those who have lost a seat are told.

use std::collections::VecDeque;

use super::comebacks::{Comebacks, FormerSelf, Heir};
use super::life::Standing;
use super::members::{MemberRecord, Members};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::applicant::Applicant;
use crate::lockstep::charter::{Ban, Proof};
use crate::lockstep::clock::Nanos;
use crate::lockstep::config::MatchConfig;
use crate::lockstep::hello::{Hello, Rejoin};
use crate::lockstep::limits::{MAX_BANS, MAX_MEMBERS};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::succession::{Departure, Lineage, MAX_DEPARTURES, Ticket, TicketKey};
use crate::lockstep::token::{SeatToken, TokenDigest};
use crate::reason::Reason;

/// How many of those who have gone are remembered. The rest hear that their seat has expired.
const MAX_DEPARTED: usize = 2 * MAX_MEMBERS;

/// The seat that an applicant gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    /// Its own.
    Return(SeatIndex),
    /// That of whoever saved the match, which a host with no claim is taken to be.
    Author(SeatIndex),
    /// Another's, who loses it.
    TakeOver(SeatIndex),
    Free(SeatIndex),
}

/// What a saved game means for the seats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Heritage {
    None,
    /// It has no roster, so only a token says whose a seat was.
    Tokens,
    Roster {
        author: Option<SeatIndex>,
    },
}

/// How a host that has taken over knows the members of those before it, and a lasting room its own.
#[derive(Debug)]
pub(super) struct Descent {
    pub(crate) lineage: Lineage,
    pub(crate) key: TicketKey,
    pub(crate) epoch: u64,
    /// A member with a higher id came too late for this host to hear of it.
    pub(crate) last_known: MemberId,
}

#[derive(Debug)]
pub(super) struct Door {
    host_id: u64,
    descent: Option<Descent>,
    /// Who brought the saved match: the host's own player, or the first to come to a new room.
    bringer: PeerId,
    /// Counts the changes to the bans.
    revision: u64,
    late_join: bool,
    /// A game keeps its token for a room that lasts, even if the world never heard of that player.
    ignores_stale_tokens: bool,
    heritage: Heritage,
    departed: VecDeque<Departure>,
    comebacks: Comebacks,
    bans: Vec<Ban>,
    /// Those who can be neither admitted nor refused yet, and since when.
    waiting: Vec<(Applicant, Nanos)>,
}

impl Door {
    pub(super) fn new(host_id: u64, config: &MatchConfig) -> Self {
        let bans = config.charter().map(|(_, charter)| charter.bans.clone());
        let mut door = Self {
            host_id,
            descent: None,
            bringer: PeerId(config.is_led.into()),
            revision: 0,
            late_join: config.late_join,
            ignores_stale_tokens: config.keeps_world.is_some(),
            heritage: Heritage::None,
            departed: VecDeque::new(),
            comebacks: Comebacks::default(),
            bans: bans.unwrap_or_default(),
            waiting: Vec::new(),
        };
        door.open(config);
        door
    }

    pub(super) fn inherit(&mut self, descent: Descent, bans: Vec<Ban>, departed: Vec<Departure>) {
        self.descent = Some(descent);
        self.bringer = PeerId::HOST;
        self.bans = bans;
        self.departed = departed.into();
    }

    /// Gives every member a ticket, by which a later relay knows it.
    pub(super) fn issue_tickets(&mut self, key: TicketKey) {
        self.descent = Some(Descent {
            lineage: Lineage::default(),
            key,
            epoch: 0,
            last_known: MemberId(0),
        });
    }

    pub(super) fn descent(&self) -> Option<&Descent> {
        self.descent.as_ref()
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn lineage(&self) -> Option<&Lineage> {
        self.descent.as_ref().map(|it| &it.lineage)
    }

    pub(super) fn latest_departures(&self) -> Vec<Departure> {
        let older = self.departed.len().saturating_sub(MAX_DEPARTURES);
        self.departed.range(older..).cloned().collect()
    }

    pub(super) fn ticket_for(&self, member: MemberId) -> Option<Ticket> {
        Some(self.descent.as_ref()?.key.issue(member))
    }

    /// The member whose ticket for this host the hello has.
    pub(super) fn vouches_for(&self, hello: &Hello) -> Option<MemberId> {
        Some(hello.vouched_by(&self.descent.as_ref()?.key)?.member)
    }

    /// Takes the rules of the next match.
    pub(super) fn open(&mut self, config: &MatchConfig) {
        self.heritage = match (config.charter(), &config.saved_game) {
            (Some((_, charter)), _) => Heritage::Roster {
                author: charter.author.map(|player| player.index()),
            },
            (None, Some(_)) => Heritage::Tokens,
            (None, None) => Heritage::None,
        };
    }

    pub(super) fn host_id(&self) -> u64 {
        self.host_id
    }

    /// Call it before [`decide`](Self::decide). See [`Comebacks::update`].
    pub(super) fn update(&self, hello: &mut Hello) -> Option<SeatToken> {
        (self.comebacks).update(hello, self.vouches_for(hello), self.host_id)
    }

    /// Notes that the sender of `hello` has become a new `member`, whom `token` proves.
    pub(super) fn note_newcomer(
        &mut self,
        hello: &Hello,
        (member, token): (MemberId, SeatToken),
        members: &Members,
    ) {
        let (claim, vouched) = (hello.token.map(|it| it.digest()), self.vouches_for(hello));
        let gone = (self.departed.iter_mut())
            .rfind(|it| Some(it.member) == vouched || (claim.is_some() && it.claim == claim));
        let former = match &gone {
            Some(gone) => gone.answer.is_none().then_some(gone.member),
            None => vouched,
        };
        // A saved match's lobby keeps the seat of a member who is cut off.
        let Some(former) = former.filter(|&it| members.find(it).is_none()) else {
            return;
        };
        let former = FormerSelf {
            member: former,
            claim: gone.as_ref().and_then(|it| it.claim),
            heir: hello.rejoin.map_or(Heir::Restart, |_| Heir::Anyone),
        };
        if let Some(gone) = gone.filter(|_| hello.rejoin.is_none()) {
            gone.answer = Some(Reason::Replaced);
        }
        self.comebacks.note(former, member, token);
    }

    /// Notes that a guest who was `old`, with `claim`, has been moved and is now `record`, whom `token` proves.
    pub(super) fn note_move(
        &mut self,
        (old, claim): (MemberId, Option<TokenDigest>),
        record: &MemberRecord,
        token: SeatToken,
    ) {
        let former = FormerSelf {
            member: old,
            claim,
            heir: match record.id() == old {
                true => Heir::Anyone,
                false => Heir::Session(record.visit().tenure),
            },
        };
        self.comebacks.note(former, record.id(), token);
    }

    pub(super) fn decide(
        &self,
        applicant: &Applicant,
        members: &Members,
        in_lobby: bool,
    ) -> Result<Admission, Reason> {
        let hello = &applicant.hello;
        let token = hello.token.map(|token| token.digest());
        let vouched = self.vouches_for(hello);
        let is_own = |seat, record: &MemberRecord| {
            let has_ticket = vouched == Some(record.id()) && !record.is_local();
            members.is_player(seat) != hello.spectate
                && (has_ticket || record.is_claimed_by(&applicant.proof, token))
        };
        let refuse = |test: fn(&Ban, &Proof) -> bool| {
            let ban = self.bans.iter().find(|ban| test(ban, &applicant.proof));
            let ban = ban.filter(|_| applicant.peer != PeerId::HOST);
            ban.map_or(Ok(()), |ban| Err(Reason::Banned(ban.text().into())))
        };
        refuse(Ban::names)?;
        let mut is_newcomer =
            hello.token.is_none() || hello.spectate || in_lobby || self.ignores_stale_tokens;
        if let Some(rejoin) = hello.rejoin {
            if let Some(seat) = self.seat_to_rejoin((rejoin, vouched.is_some()), members, is_own)? {
                return Ok(Admission::Return(seat));
            }
            is_newcomer = true;
        }
        if let Some((seat, record)) = members.players().find(|(seat, it)| is_own(*seat, it)) {
            return match hello.rejoin {
                Some(rejoin) if rejoin.tenure < record.visit().tenure => Err(Reason::Replaced),
                _ => Ok(Admission::Return(seat)),
            };
        }
        // Someone else at a banned address keeps the seat that they have.
        refuse(Ban::covers)?;
        let mut departed = self.departed.iter().rev();
        match departed.find(|gone| token.is_some() && gone.claim == token) {
            Some(Departure {
                answer: Some(answer),
                ..
            }) if (!is_newcomer && *answer != Reason::Replaced)
                || matches!(answer, Reason::Banned(_)) =>
            {
                return Err(answer.clone());
            }
            Some(_) => is_newcomer = true,
            None => {}
        }
        if hello.spectate {
            return spectator_seat(members);
        }
        if let Some(admission) = self.former_seat(applicant, members) {
            return self.check_late_join(in_lobby).map(|()| admission);
        }
        if !is_newcomer {
            return Err(Reason::SeatExpired);
        }
        self.newcomer_seat(members, in_lobby)
    }

    /// For a session that dials again by itself: its seat, or `None` if it may come as a newcomer.
    fn seat_to_rejoin(
        &self,
        (rejoin, has_ticket): (Rejoin, bool),
        members: &Members,
        is_own: impl Fn(SeatIndex, &MemberRecord) -> bool,
    ) -> Result<Option<SeatIndex>, Reason> {
        let is_descended = self.lineage().is_some_and(|it| it.knows(rejoin.host_id));
        if rejoin.host_id != self.host_id && !is_descended && !has_ticket {
            return Err(Reason::SeatExpired);
        }
        let is_unheard_of = (self.descent.as_ref()).is_some_and(|it| {
            has_ticket && it.last_known < rejoin.member && rejoin.host_id != self.host_id
        });
        let gone = self.departed.iter().rfind(|it| it.member == rejoin.member);
        // A relay that has opened a saved match again keeps the same seats, for those who come anew.
        let is_of_last_match = |record: &MemberRecord| {
            rejoin.host_id == self.host_id
                && record.visit().peer.is_none()
                && gone.is_some_and(|it| it.answer.is_some())
        };
        match (members.find(rejoin.member)).filter(|(_, record)| !is_of_last_match(record)) {
            Some((_, record)) if rejoin.tenure < record.visit().tenure => Err(Reason::Replaced),
            Some((seat, record)) if is_own(seat, record) => Ok(Some(seat)),
            Some(_) => Err(Reason::SeatExpired),
            None => match gone {
                Some(gone) => gone.answer.clone().map_or(Ok(None), Err),
                None if is_unheard_of => Ok(None),
                None => Err(Reason::SeatExpired),
            },
        }
    }

    /// The seat that an applicant had before, though it can't prove that.
    fn former_seat(&self, applicant: &Applicant, members: &Members) -> Option<Admission> {
        if let Heritage::Roster { author: Some(seat) } = self.heritage
            && applicant.peer == self.bringer
            && let Some(author) = members.get(seat)
        {
            let accounts = (&author.occupant().account, &applicant.proof.account);
            return Some(match accounts {
                (Some(own), Some(theirs)) if own != theirs => Admission::TakeOver(seat),
                _ => Admission::Author(seat),
            });
        }
        let hello = &applicant.hello;
        let seat = (hello.token.map(|it| it.seat())).or(hello.voucher.map(|it| it.seat))?;
        let has_say = self.heritage == Heritage::Tokens || hello.rejoin.is_some();
        (has_say && members.is_player(seat) && members.get(seat).is_none())
            .then_some(Admission::Free(seat))
    }

    pub(super) fn newcomer_seat(
        &self,
        members: &Members,
        in_lobby: bool,
    ) -> Result<Admission, Reason> {
        if let Some(seat) = members.player_who(|it| *it == Standing::Reserved { is_open: true }) {
            return Ok(Admission::TakeOver(seat));
        }
        let seat = members.free_seat(false).ok_or(Reason::Full)?;
        self.check_late_join(in_lobby)
            .map(|()| Admission::Free(seat))
    }

    fn check_late_join(&self, in_lobby: bool) -> Result<(), Reason> {
        match in_lobby || self.late_join {
            true => Ok(()),
            false => Err(Reason::Refused("the match has started".into())),
        }
    }

    /// Remembers what to tell a member who is gone for `reason`.
    pub(super) fn see_off(
        &mut self,
        member: MemberId,
        claim: Option<TokenDigest>,
        reason: &Reason,
        in_lobby: bool,
    ) {
        if self.departed.len() == MAX_DEPARTED {
            self.departed.pop_front();
        }
        let answer = match reason {
            _ if in_lobby && reason.is_transient() => None,
            Reason::Kicked(_)
            | Reason::Banned(_)
            | Reason::SeatGiven
            | Reason::Finished
            | Reason::LoadingTimedOut
            | Reason::NoSnapshot => Some(reason.clone()),
            _ => Some(Reason::SeatExpired),
        };
        self.departed.push_back(Departure {
            member,
            claim,
            answer,
        });
    }

    /// The match has ended for all, those whom its lobby lost included.
    pub(super) fn disband(&mut self, members: Vec<MemberRecord>, reason: &Reason) {
        // A relay may open its save again, which knows the old tokens.
        self.comebacks.clear();
        for gone in &mut self.departed {
            if matches!(gone.answer, None | Some(Reason::Replaced)) {
                gone.answer = Some(Reason::Finished);
            }
        }
        for record in members {
            self.see_off(record.id(), record.claim(), reason, false);
        }
    }

    pub(super) fn bans(&self) -> &[Ban] {
        &self.bans
    }

    /// Returns whether there was room.
    pub(super) fn ban(&mut self, ban: Ban) -> bool {
        let has_room = self.bans.len() < MAX_BANS;
        self.revision += 1;
        self.bans.extend(has_room.then_some(ban));
        has_room
    }

    /// Returns whether the member was banned.
    pub(super) fn unban(&mut self, member: MemberId) -> bool {
        let count = self.bans.len();
        self.bans.retain(|ban| ban.member() != member);
        let was_banned = self.bans.len() < count;
        self.revision += u64::from(was_banned);
        for gone in &mut self.departed {
            if was_banned && gone.member == member {
                gone.answer = Some(Reason::SeatExpired);
            }
        }
        was_banned
    }

    /// Lets an applicant wait, or says why it can't.
    pub(super) fn park(&mut self, applicant: Applicant, since: Nanos) -> Result<(), Reason> {
        if self.waiting.len() == MAX_MEMBERS {
            return Err(Reason::Full);
        }
        self.waiting.push((applicant, since));
        Ok(())
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn keeps_waiting(&self, peer: PeerId) -> bool {
        self.waiting.iter().any(|(it, _)| it.peer == peer)
    }

    pub(super) fn take_waiting(&mut self) -> Vec<(Applicant, Nanos)> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn stop_waiting(&mut self, peer: PeerId) {
        self.waiting.retain(|(applicant, _)| applicant.peer != peer);
    }
}

/// A spectator who is cut off gives way to one who is here.
fn spectator_seat(members: &Members) -> Result<Admission, Reason> {
    let mut held = members.spectators();
    let held = held.find(|(_, record)| !record.standing().is_connected());
    (members.free_seat(true).map(Admission::Free))
        .or(held.map(|(seat, _)| Admission::TakeOver(seat)))
        .ok_or(Reason::Full)
}
