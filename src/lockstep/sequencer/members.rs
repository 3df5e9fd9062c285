//! The host's record of everyone who has a seat. [`Members::apply`] alone moves a member's life on.

use super::life::{Cue, Standing, Terms, World};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::charter::{Ban, Proof};
use crate::lockstep::hello::Build;
use crate::lockstep::member::{Lag, Member, SeatIndex};
use crate::lockstep::occupant::{Account, Occupant};
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::state::{MatchState, PlayerState, Presence};
use crate::lockstep::succession::{Absence, Heirloom, Trust};
use crate::lockstep::token::{SeatToken, TokenDigest};
use crate::reason::Reason;

/// The session that speaks for a member, or did last.
#[derive(Debug, Clone, Default)]
pub(super) struct Visit {
    /// `None` until it has come to this host.
    pub(crate) peer: Option<PeerId>,
    /// Higher for each newer session.
    pub(crate) tenure: u64,
    pub(crate) proof: Proof,
    pub(crate) build: Build,
}

#[derive(Debug)]
pub(super) struct MemberRecord {
    occupant: Occupant,
    claim: Option<TokenDigest>,
    visit: Visit,
    standing: Standing,
    ready: bool,
    /// Whether its line of the roster has changed since that was last sent.
    is_news: bool,
}

impl MemberRecord {
    fn new(occupant: Occupant, claim: Option<TokenDigest>) -> Self {
        Self {
            occupant,
            claim,
            visit: Visit::default(),
            standing: Standing::Reserved { is_open: false },
            ready: false,
            is_news: true,
        }
    }

    pub(super) fn id(&self) -> MemberId {
        self.occupant.id
    }

    pub(super) fn occupant(&self) -> &Occupant {
        &self.occupant
    }

    pub(super) fn claim(&self) -> Option<TokenDigest> {
        self.claim
    }

    pub(super) fn visit(&self) -> &Visit {
        &self.visit
    }

    pub(super) fn standing(&self) -> &Standing {
        &self.standing
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready
    }

    /// Whether it is the host's own player.
    pub(super) fn is_local(&self) -> bool {
        self.standing.is_connected() && self.visit.peer == Some(PeerId::HOST)
    }

    /// Between two accounts only the account counts, and otherwise the token.
    pub(super) fn is_claimed_by(&self, proof: &Proof, token: Option<TokenDigest>) -> bool {
        let is_own = match (&self.occupant.account, &proof.account) {
            (Some(Account::Steam(id)), _) if proof.steam_id.is_some() => {
                proof.steam_id == Some(*id)
            }
            (Some(own @ Account::Game(_)), Some(theirs @ Account::Game(_))) => own == theirs,
            _ => token.is_some() && token == self.claim,
        };
        is_own && !self.is_local()
    }

    /// Who the member is known to be, here or not.
    pub(super) fn proof(&self) -> Proof {
        let mut proof = self.visit.proof.clone();
        proof.account = self.occupant.account.clone().or(proof.account);
        proof
    }

    pub(super) fn ban(&self, text: &str) -> Ban {
        Ban::new(self.id(), &self.occupant.name, text, self.proof())
    }

    pub(super) fn heirloom(&self) -> Heirloom {
        Heirloom {
            member: self.id(),
            tenure: self.visit.tenure,
            network: self.visit.proof.network,
            trust: match self.standing.world() {
                World::None | World::Sound => Trust::Sound,
                World::Doubtful => Trust::Doubtful,
                World::Diverged => Trust::Diverged,
            },
            absence: match &self.standing {
                Standing::Held { reason, .. } => Some(Absence::Held(reason.clone())),
                &Standing::Reserved { is_open } => Some(Absence::Reserved { is_open }),
                _ => None,
            },
        }
    }
}

/// One step in a member's life.
#[derive(Debug)]
pub(super) struct Change {
    pub(crate) seat: SeatIndex,
    pub(crate) is_player: bool,
    pub(crate) member: MemberId,
    pub(crate) claim: Option<TokenDigest>,
    pub(crate) before: Standing,
    pub(crate) after: Standing,
    /// Why its connection ended, if that is what happened.
    pub(crate) lost: Option<Reason>,
}

impl Change {
    /// Whether frames stop for it, so that no answer to a request in them will come.
    pub(super) fn ends_stream(&self) -> bool {
        self.before.is_streaming() && !self.after.is_streaming()
    }
}

#[derive(Debug)]
pub(super) struct Members {
    /// Players, then spectators.
    seats: Vec<Option<MemberRecord>>,
    max_players: usize,
    last_id: MemberId,
    /// In a saved match's lobby: whose each seat is while nobody sits in it.
    owners: Vec<Option<PlayerState>>,
    has_news: bool,
    /// Counts the changes.
    revision: u64,
}

impl Members {
    pub(super) fn new(settings: &MatchSettings) -> Self {
        Self {
            seats: (0..settings.seats()).map(|_| None).collect(),
            max_players: settings.max_players,
            last_id: MemberId(0),
            owners: Vec::new(),
            has_news: false,
            revision: 0,
        }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn last_id(&self) -> MemberId {
        self.last_id
    }

    /// Gives nobody an id up to this one.
    pub(super) fn skip_ids(&mut self, last: MemberId) {
        self.last_id = self.last_id.max(last);
    }

    /// Keeps the seat of a member of the host before.
    pub(super) fn inherit(&mut self, member: Member, visit: Visit, standing: Standing) {
        let seat = member.seat;
        if let Some(place) = self.seats.get_mut(seat) {
            *place = Some(MemberRecord {
                visit,
                standing,
                ..MemberRecord::new(member.occupant, member.claim)
            });
        }
        self.pass_claim_to_owner(seat);
    }

    /// Keeps the seats of a saved roster for their owners.
    pub(super) fn reserve(&mut self, state: &MatchState) {
        self.last_id = self.last_id.max(state.last_member);
        self.owners = vec![None; self.max_players];
        for (seat, owner) in state.seated() {
            self.owners[seat] = Some(owner.clone());
            self.restore(seat);
        }
    }

    /// Gives a free seat back to its owner in the saved roster. Returns whether it has one.
    pub(super) fn restore(&mut self, seat: SeatIndex) -> bool {
        let Some(Some(owner)) = self.owners.get(seat) else {
            return false;
        };
        self.seats[seat]
            .get_or_insert_with(|| MemberRecord::new(owner.occupant.clone(), owner.claim));
        self.has_news = true;
        true
    }

    /// The seat no longer goes back to this member.
    pub(super) fn disown(&mut self, seat: SeatIndex, member: MemberId) {
        if let Some(owner) = self.owners.get_mut(seat) {
            owner.take_if(|owner| owner.occupant.id == member);
        }
    }

    /// The lobby is over, so whoever leaves now has left.
    pub(super) fn disown_all(&mut self) {
        self.owners.clear();
    }

    /// In a saved match's lobby: whether everyone who was there at the save is back.
    pub(super) fn are_owners_back(&self) -> Option<bool> {
        let is_expected = |seat: SeatIndex| matches!(self.owners.get(seat), Some(Some(owner)) if owner.presence == Presence::Present);
        let mut missing = self.players().filter(|(_, it)| !it.standing.is_connected());
        (self.owners.iter().any(Option::is_some))
            .then(|| !missing.any(|(seat, _)| is_expected(seat)))
    }

    pub(super) fn get(&self, seat: SeatIndex) -> Option<&MemberRecord> {
        self.seats.get(seat)?.as_ref()
    }

    pub(super) fn standing(&self, seat: SeatIndex) -> Option<&Standing> {
        self.get(seat).map(MemberRecord::standing)
    }

    pub(super) fn find(&self, member: MemberId) -> Option<(SeatIndex, &MemberRecord)> {
        self.all().find(|(_, record)| record.id() == member)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (SeatIndex, &MemberRecord)> {
        let seats = self.seats.iter().enumerate();
        seats.filter_map(|(seat, record)| Some((seat, record.as_ref()?)))
    }

    pub(super) fn players(&self) -> impl Iterator<Item = (SeatIndex, &MemberRecord)> {
        self.all().take_while(|(seat, _)| self.is_player(*seat))
    }

    pub(super) fn spectators(&self) -> impl Iterator<Item = (SeatIndex, &MemberRecord)> {
        self.all().skip_while(|(seat, _)| self.is_player(*seat))
    }

    /// The first player whose standing passes `test`.
    pub(super) fn player_who(&self, test: impl Fn(&Standing) -> bool) -> Option<SeatIndex> {
        let found = self.players().find(|(_, record)| test(&record.standing));
        found.map(|(seat, _)| seat)
    }

    pub(super) fn count_players(&self, test: impl Fn(&Standing) -> bool) -> usize {
        self.players().filter(|(_, it)| test(&it.standing)).count()
    }

    pub(super) fn is_player(&self, seat: SeatIndex) -> bool {
        seat < self.max_players
    }

    pub(super) fn free_seat(&self, spectator: bool) -> Option<SeatIndex> {
        let mut seats = match spectator {
            true => self.max_players..self.seats.len(),
            false => 0..self.max_players,
        };
        seats.find(|&seat| self.seats[seat].is_none())
    }

    /// Puts a new member, not yet connected, in a free seat.
    pub(super) fn add(&mut self, seat: SeatIndex, name: String, account: Option<Account>) {
        self.last_id.0 += 1;
        let occupant = Occupant {
            id: self.last_id,
            name,
            account,
            data: Vec::new(),
        };
        self.seats[seat] = Some(MemberRecord::new(occupant, None));
    }

    /// In the lobby: moves a player to a free seat. A saved roster's member stays with its own seat, so
    /// whoever sat there goes on as a new one.
    pub(super) fn relocate(&mut self, from: SeatIndex, to: SeatIndex) {
        let Some(mut record) = self.seats[from].take() else {
            return;
        };
        if self.restore(from) && self.get(from).is_some_and(|it| it.id() == record.id()) {
            self.last_id.0 += 1;
            record.occupant.id = self.last_id;
            record.occupant.account = record.visit.proof.account.clone();
        }
        self.seats[to] = Some(record);
        self.edit(to, |record| record.ready = false);
    }

    /// Moves a member's life on. One that is gone frees its seat at once.
    pub(super) fn apply(&mut self, seat: SeatIndex, cue: Cue, terms: Terms) -> Option<Change> {
        let record = self.seats.get_mut(seat)?.as_mut()?;
        let lost = match &cue {
            Cue::Lost { reason, .. } => Some(reason.clone()),
            _ => None,
        };
        let after = record.standing.after(cue, terms)?;
        let change = Change {
            seat,
            is_player: seat < self.max_players,
            member: record.id(),
            claim: record.claim,
            before: std::mem::replace(&mut record.standing, after.clone()),
            after,
            lost,
        };
        self.revision += 1;
        match change.after {
            Standing::Gone(_) => self.seats[seat] = None,
            Standing::Idle(_) | Standing::Finishing => self.edit(seat, |it| it.ready = false),
            _ if change.before.activity() != change.after.activity() => self.edit(seat, |_| {}),
            _ => {}
        }
        Some(change)
    }

    /// Frees every seat, and returns who was in them.
    pub(super) fn clear(&mut self) -> Vec<MemberRecord> {
        self.owners.clear();
        self.seats.iter_mut().filter_map(Option::take).collect()
    }

    fn edit(&mut self, seat: SeatIndex, edit: impl FnOnce(&mut MemberRecord)) {
        if let Some(record) = &mut self.seats[seat] {
            edit(record);
            record.is_news = true;
            self.has_news = true;
            self.revision += 1;
        }
    }

    pub(super) fn set_visit(&mut self, seat: SeatIndex, visit: Visit) {
        self.edit(seat, |record| record.visit = visit);
    }

    pub(super) fn rename(&mut self, seat: SeatIndex, name: String) {
        self.edit(seat, |record| record.occupant.name = name);
    }

    /// Makes the token that claims the seat from now on.
    pub(super) fn issue_token(&mut self, seat: SeatIndex, random: [u8; 16]) -> SeatToken {
        let token = SeatToken::new(seat, random);
        self.edit(seat, |record| record.claim = Some(token.digest()));
        self.pass_claim_to_owner(seat);
        token
    }

    /// A saved roster's member who leaves the lobby comes back with the token that it has now.
    fn pass_claim_to_owner(&mut self, seat: SeatIndex) {
        if let (Some(Some(owner)), Some(Some(record))) =
            (self.owners.get_mut(seat), self.seats.get(seat))
            && owner.occupant.id == record.id()
        {
            owner.claim = record.claim;
        }
    }

    pub(super) fn set_ready(&mut self, seat: SeatIndex, ready: bool) {
        self.edit(seat, |record| record.ready = ready);
    }

    /// Clears every ready flag, or with `keep` only has the set ones sent again.
    pub(super) fn touch_ready_flags(&mut self, keep: bool) {
        for seat in 0..self.seats.len() {
            if self.get(seat).is_some_and(MemberRecord::is_ready) {
                self.set_ready(seat, keep);
            }
        }
    }

    pub(super) fn set_data(&mut self, seat: SeatIndex, data: &[u8], unreadies: bool) {
        self.edit(seat, |record| {
            record.occupant.data = data.to_vec();
            record.ready &= !unreadies;
        });
    }

    /// A line of the roster, without the lag figures.
    pub(super) fn describe(&self, seat: SeatIndex, record: &MemberRecord) -> Member {
        Member {
            seat,
            spectator: !self.is_player(seat),
            peer: record.visit.peer.filter(|_| record.standing.is_connected()),
            steam_id: match record.occupant.account {
                Some(Account::Steam(id)) => Some(id),
                _ => record.visit.proof.steam_id,
            },
            occupant: record.occupant.clone(),
            claim: record.claim,
            ready: record.ready,
            activity: record.standing.activity(),
            lag: Lag::default(),
        }
    }

    /// The lines that have changed since the last call.
    pub(super) fn take_news(&mut self) -> Vec<Member> {
        if !std::mem::take(&mut self.has_news) {
            return Vec::new();
        }
        let changed = self.all().filter(|(_, record)| record.is_news);
        let news = changed.map(|(seat, it)| self.describe(seat, it)).collect();
        for record in self.seats.iter_mut().flatten() {
            record.is_news = false;
        }
        news
    }
}
