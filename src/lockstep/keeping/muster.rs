//! A stored room's first moments: it waits for those who were playing, and hears how far they had come.

use super::chronicle::{Anchor, Chronicle, LastCommands};
use crate::ids::{MemberId, PeerId, Tick};
use crate::lockstep::applicant::Applicant;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::downstream::Downstream;
use crate::lockstep::election::{Inheritance, Victory};
use crate::lockstep::hello::Hello;
use crate::lockstep::member::{Activity, Member};
use crate::lockstep::offer::Offer;
use crate::lockstep::position::Position;
use crate::lockstep::state::FrameOutcome;
use crate::lockstep::succession::Succession;
use crate::lockstep::testimony::Testimony;
use crate::lockstep::upstream::Upstream;
use crate::reason::Reason;
use crate::wire::{Malformed, written};

/// A session notices within its default time-out of 10 s that the relay has gone, and most do so sooner.
const WAIT: Nanos = 10 * SECOND;
/// Beyond the seats, since a member's old and new connection may both be there.
const SPARE_CALLERS: usize = 8;
/// Bounds on how far ahead of the file a session can be, so that a liar can't use the numbers up.
const MAX_EPOCHS_AHEAD: u64 = 1 << 10;
const MAX_FRAMES_AHEAD: u64 = 1 << 32;

#[derive(Debug)]
enum Word {
    /// It is a newcomer, or its game has started again.
    None,
    Awaited,
    Given(Box<Testimony>),
}

#[derive(Debug)]
struct Caller {
    applicant: Applicant,
    member: Option<MemberId>,
    word: Word,
}

/// All that a relay takes a stored room up with.
#[derive(Debug)]
pub(crate) struct Revival {
    pub(crate) inheritance: Inheritance,
    pub(crate) victory: Victory,
    pub(crate) applicants: Vec<Applicant>,
    pub(crate) owner: Option<MemberId>,
    /// `None` if the file's frames don't reach up to the sessions'.
    pub(crate) anchor: Option<Anchor>,
    pub(crate) last_commands: Vec<LastCommands>,
}

#[derive(Debug)]
pub(crate) struct Muster {
    chronicle: Chronicle,
    /// Where the file ends.
    position: Position,
    next_frame: u64,
    callers: Vec<Caller>,
    /// The wait begins with the first caller.
    deadline: Option<Nanos>,
}

impl Muster {
    pub(crate) fn new(chronicle: Chronicle) -> Self {
        let first_frame = chronicle.estate.first_frame;
        Self {
            position: Position {
                epoch: chronicle.epoch,
                first_frame,
                has_begun: chronicle.has_begun(),
            },
            next_frame: (chronicle.play.as_ref()).map_or(first_frame, |(_, it)| it.firm_end()),
            chronicle,
            callers: Vec::new(),
            deadline: None,
        }
    }

    /// The member whose ticket a hello has, unless that one has gone.
    pub(crate) fn knows(&self, hello: &Hello) -> Option<MemberId> {
        let member = hello.vouched_by(&self.chronicle.key)?.member;
        let estate = &self.chronicle.estate;
        (member > estate.last_member || estate.heirloom(member).is_some()).then_some(member)
    }

    /// Lets an applicant wait for the match. Returns what to ask it, if it may have frames.
    pub(crate) fn admit(&mut self, applicant: Applicant) -> Result<Option<Vec<u8>>, Reason> {
        let witness = self.knows(&applicant.hello);
        let claim = applicant.hello.token.map(|token| token.digest());
        let mut roster = self.chronicle.roster.iter();
        let claimed = roster.find(|it| claim.is_some() && it.claim == claim);
        let member = witness.or(claimed.map(Member::id));
        let alike = self.callers.iter().filter(|it| it.member == member).count();
        if alike >= member.map_or(self.chronicle.settings.seats(), |_| SPARE_CALLERS) {
            return Err(Reason::TooManyAttempts);
        }
        self.callers.push(Caller {
            applicant,
            member,
            word: witness.map_or(Word::None, |_| Word::Awaited),
        });
        let recall = Downstream::Recall(self.position.first_frame, self.next_frame);
        Ok(witness.map(|_| written(|out| recall.encode(out))))
    }

    pub(crate) fn disconnected(&mut self, peer: PeerId) {
        self.callers.retain(|it| it.applicant.peer != peer);
    }

    pub(crate) fn handle(&mut self, peer: PeerId, bytes: &[u8]) -> Result<(), Malformed> {
        let is_asked = |it: &&mut Caller| it.applicant.peer == peer && it.is_awaited();
        let (Some(caller), Some(Upstream::Testimony(testimony))) = (
            self.callers.iter_mut().find(is_asked),
            Upstream::decode(bytes)?,
        ) else {
            return Ok(());
        };
        let furthest = (testimony.position.first_frame)
            .max(testimony.frame())
            .max(testimony.state(&self.chronicle.settings)?.tick.0);
        if testimony.position.epoch > self.position.epoch + MAX_EPOCHS_AHEAD
            || furthest > self.next_frame + MAX_FRAMES_AHEAD
        {
            return Err(Malformed::Invalid("place in the match"));
        }
        caller.word = Word::Given(testimony);
        Ok(())
    }

    /// Whether everyone who was playing when the file was written has been heard, or the wait is over.
    pub(crate) fn is_complete(&mut self, now: Nanos) -> bool {
        self.deadline = (!self.callers.is_empty()).then(|| self.deadline.unwrap_or(now + WAIT));
        let mut expected = (self.chronicle.roster.iter())
            .filter(|it| it.activity() != Activity::Dropped && it.player().is_some());
        let is_here =
            |member: &Member| self.callers.iter().any(|it| it.member == Some(member.id()));
        let are_heard = !self.callers.iter().any(Caller::is_awaited);
        (self.deadline).is_some_and(|it| now >= it || (are_heard && expected.all(is_here)))
    }

    pub(crate) fn conclude(self) -> Result<Revival, Malformed> {
        let (mut chronicle, stored) = (self.chronicle, self.position);
        let heard = self.callers.iter().filter_map(|caller| match &caller.word {
            Word::Given(testimony) => Some((caller.applicant.hello.rejoin?.host_id, &**testimony)),
            _ => None,
        });
        let mut witnesses = Vec::from_iter(heard);
        let positions = witnesses.iter().map(|(_, it)| it.position);
        let position = positions.fold(stored, Ord::max);
        witnesses.retain(|(_, it)| it.position == position);
        let furthest = witnesses.iter().max_by_key(|(_, it)| it.frame());
        let offers = Vec::from_iter(witnesses.iter().map(|(_, it)| &it.frames));

        let is_next = position.first_frame != stored.first_frame;
        if is_next || !position.has_begun {
            chronicle.play = None;
            chronicle.last_commands.clear();
        }
        if let Some((_, witness)) = furthest.filter(|_| chronicle.play.is_none()) {
            chronicle.settings.seed = witness.seed;
            chronicle.settings.game.clone_from(&witness.game);
        }
        if is_next && position.has_begun {
            chronicle.settings.first_tick = Tick(0);
        }
        let mut play = chronicle.replay(&offers)?;
        let mut anchor = chronicle.play.map(|(anchor, _)| anchor);
        if let Some((_, witness)) = furthest.filter(|_| position.has_begun)
            && play
                .as_ref()
                .is_none_or(|(log, _)| log.end() < witness.frame())
        {
            let outcome = &mut FrameOutcome::new(&chronicle.settings);
            let start = (witness.state(&chronicle.settings)?, outcome);
            play = Some(Offer::gather(&witness.frames, &offers, start));
            anchor = None;
        }

        let host_id = furthest.map_or(chronicle.host_id, |(host_id, _)| *host_id);
        if host_id != chronicle.host_id {
            (chronicle.estate.lineage).branch(chronicle.host_id, self.next_frame);
        }
        Ok(Revival {
            inheritance: Inheritance {
                host_id,
                position,
                is_over: is_next && !position.has_begun,
                settings: chronicle.settings,
                succession: Succession::default(),
                estate: chronicle.estate,
                bans: chronicle.bans,
                roster: chronicle.roster,
                leaves: Vec::new(),
                play,
                agreed: chronicle.agreed,
            },
            victory: Victory {
                epoch: position.epoch + 1,
                key: chronicle.key,
                supporters: Vec::new(),
                leavers: Vec::new(),
            },
            applicants: self.callers.into_iter().map(|it| it.applicant).collect(),
            owner: chronicle.owner,
            anchor,
            last_commands: chronicle.last_commands,
        })
    }
}

impl Caller {
    fn is_awaited(&self) -> bool {
        matches!(self.word, Word::Awaited)
    }
}
