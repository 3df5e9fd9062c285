//! What one member's word can and can't do in an election.

use super::*;
use crate::ids::{MemberId, PeerId};
use crate::lockstep::charter::Proof;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::hello::{Hello, Rejoin};
use crate::lockstep::offer::Offer;
use crate::lockstep::position::Position;
use crate::lockstep::succession::{Electorate, Heir, Succession, TicketKey, Voucher};
use crate::wire::written;

const HEIR: MemberId = MemberId(2);

fn key() -> TicketKey {
    TicketKey::new([7; 16])
}

fn hello(member: u64, ticket_of: u64) -> Hello {
    Hello {
        rejoin: Some(Rejoin {
            host_id: 1,
            member: MemberId(member),
            tenure: 1,
            bookmark: None,
        }),
        voucher: Some(Voucher {
            ticket: key().issue(MemberId(ticket_of)),
            seat: 0,
            claim: None,
        }),
        is_standby: true,
        ..Hello::default()
    }
}

fn electorate(version: u64, electors: &[u64]) -> Electorate {
    Electorate {
        version,
        electors: electors.iter().copied().map(MemberId).collect(),
        former: Vec::new(),
    }
}

/// Member 2 is the successor of five electors, each of whom has a line to it under its own number.
struct Rig {
    election: Election,
    voter: Voter,
    succession: Succession,
    now: Nanos,
}

impl Rig {
    fn new() -> Self {
        let mut election = Election::new(key());
        for member in 3..=6 {
            let caller = (PeerId(member), String::new(), Proof::default());
            assert_eq!(election.admit(caller, &hello(member, member)), Ok(None));
        }
        let succession = Succession {
            electorate: electorate(1, &[2, 3, 4, 5, 6]),
            heirs: vec![Heir {
                member: HEIR,
                is_ready: true,
                place: None,
            }],
            ..Succession::default()
        };
        Self {
            election,
            voter: Voter::default(),
            succession,
            now: 0,
        }
    }

    fn hear(&mut self, member: u64, promised: u64, electorate: Electorate) {
        let pledge = Pledge {
            hello: hello(member, member),
            offer: Offer::default(),
        };
        let stance = Stance {
            promised,
            position: Position::default(),
            electorate,
            mood: match promised {
                0 => Mood::Lost,
                _ => Mood::Pledged(Box::new(pledge)),
            },
        };
        self.now += 1;
        let bytes = written(|out| stance.encode(self.now as u64, out));
        self.election.handle(PeerId(member), &bytes).unwrap();
    }

    fn poll(&mut self, is_lost: bool) -> Option<Outcome> {
        self.now += SECOND * 4 / 5;
        let view = view(&self.succession, is_lost);
        (self.election).poll((&view, &mut self.voter), || Some(0), |_| true, self.now)
    }
}

fn view(succession: &Succession, is_lost: bool) -> Viewpoint<'_> {
    Viewpoint {
        member: HEIR,
        position: Position::default(),
        succession,
        is_lost,
        may_vote: true,
    }
}

fn call(epoch: u64) -> Call {
    Call {
        epoch,
        ..Call::default()
    }
}

#[test]
fn a_successor_asks_when_most_have_lost_the_host_and_wins_with_most_pledges() {
    let (mut rig, known) = (Rig::new(), || electorate(1, &[2, 3, 4, 5, 6]));
    rig.hear(3, 0, known());
    assert_eq!(rig.poll(true), None);
    rig.hear(4, 0, known());
    assert_eq!(rig.poll(false), None, "it has its host");
    assert_eq!(rig.poll(true), Some(Outcome::Call(call(1))));
    rig.hear(3, 1, known());
    assert_eq!([rig.poll(true), rig.poll(true)], [None, None]);
    rig.hear(4, 1, known());
    assert_eq!([rig.poll(true), rig.poll(true)], [None, Some(Outcome::Won)]);
}

#[test]
fn a_member_can_neither_shrink_the_electorate_nor_speak_for_another() {
    let mut rig = Rig::new();
    rig.hear(3, 0, electorate(99, &[2, 3]));
    assert!((0..20).all(|_| rig.poll(true).is_none()));
    let caller = (PeerId(9), String::new(), Proof::default());
    assert!(rig.election.admit(caller, &hello(4, 3)).is_err());
    let pledge = Pledge {
        hello: hello(4, 4),
        offer: Offer::default(),
    };
    let stance = Stance {
        mood: Mood::Pledged(Box::new(pledge)),
        ..Stance::default()
    };
    let bytes = written(|out| stance.encode(u64::from(u32::MAX), out));
    assert!(rig.election.handle(PeerId(3), &bytes).is_err());
}

#[test]
fn a_successor_with_an_old_list_needs_most_of_the_newest_too() {
    let mut rig = Rig::new();
    rig.hear(3, 0, electorate(1, &[2, 3, 4, 5, 6]));
    rig.hear(4, 0, electorate(2, &[4, 5, 6]));
    assert!((0..20).all(|_| rig.poll(true).is_none()));
}

#[test]
fn a_member_pledges_once_for_an_epoch_and_never_while_it_has_its_host() {
    let (succession, mut voter) = (Succession::default(), Voter::default());
    let (a, b) = (MemberId(3), MemberId(4));
    let mut hear = |heir, epoch, is_lost| {
        voter.hear((heir, call(epoch)), &view(&succession, is_lost), 0);
        voter.bound_to()
    };
    assert_eq!(hear(a, 1, false), None);
    assert_eq!(hear(a, 1, true), Some(a));
    assert_eq!(hear(b, 2, true), Some(a));
    assert_eq!(hear(a, 0, true), None);
    assert_eq!(hear(b, 1, true), None);
    assert_eq!(hear(b, 2, true), Some(b));
}

#[test]
fn neither_a_spectator_nor_an_empty_list_keeps_a_takeover_from_happening() {
    for (liar, electors) in [(9, &[7, 8, 9][..]), (6, &[])] {
        let mut rig = Rig::new();
        let spectator = (PeerId(9), String::new(), Proof::default());
        assert_eq!(rig.election.admit(spectator, &hello(9, 9)), Ok(None));
        rig.hear(liar, 0, electorate(99, electors));
        (3..=5).for_each(|member| rig.hear(member, 0, electorate(1, &[2, 3, 4, 5, 6])));
        assert_eq!(rig.poll(true), Some(Outcome::Call(call(1))));
    }
}
