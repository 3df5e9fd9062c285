//! Hellos that no session of this library would say.

use super::Sequencer;
use crate::ids::{MemberId, PeerId};
use crate::lockstep::applicant::Applicant;
use crate::lockstep::charter::Proof;
use crate::lockstep::config::MatchConfig;
use crate::lockstep::downstream::Downstream;
use crate::lockstep::hello::{Hello, Rejoin};
use crate::lockstep::limits::MAX_NUMBER;
use crate::lockstep::outbox::Output;
use crate::lockstep::token::SeatToken;

#[test]
fn the_tenure_after_the_highest_can_still_be_read() {
    let (rules, host_id, random) = (MatchConfig::new(2), 7, [1; 16]);
    let mut sequencer = Sequencer::new(&rules, rules.settings(0, None).unwrap(), host_id, false);
    let token = Some(SeatToken::new(0, random));
    let lie = Some(Rejoin {
        host_id,
        member: MemberId(1),
        tenure: MAX_NUMBER,
        bookmark: None,
    });
    for (peer, token, rejoin) in [(1, None, None), (2, token, lie), (3, token, None)] {
        let applicant = Applicant {
            peer: PeerId(peer),
            name: "Bo".into(),
            proof: Proof::default(),
            hello: Hello {
                token,
                rejoin,
                ..Hello::default()
            },
            random,
        };
        sequencer.admit(applicant).unwrap();
    }
    let (outbox, mut tenures) = (sequencer.outbox(), Vec::new());
    while let Some((_, output)) = outbox.pop() {
        if let Output::Message { range, .. } = output
            && let Some(Downstream::Welcome(it)) = Downstream::decode(outbox.bytes(range)).unwrap()
        {
            tenures.push(it.tenure);
        }
    }
    assert_eq!(tenures[1..], [MAX_NUMBER; 2]);
}
