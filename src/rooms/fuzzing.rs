//! The fuzzer's way in to a relay's desk, to a stored room, and to the room that wakes from it.

use bytes::Bytes;

use super::file::RoomFile;
use super::listing::{self, RoomFilter};
use crate::ids::{MemberId, PeerId, PlayerId, Tick};
use crate::lockstep::parsers::{Rejoin, Testimony, Upstream, Voucher};
use crate::lockstep::{
    Applicant, Directive, Hello, MatchConfig, MatchState, Muster, Position, Proof, SECOND, Sequel,
    Sequencer,
};
use crate::replay::signature::FileKind;
use crate::room_code::RoomCode;
use crate::save;
use crate::session::NewRoom;
use crate::wire::{Reader, written};

/// Two players have left it, and a third is banned.
const STORED: &[u8] = include_bytes!("../../tests/rooms/golden/version-1.twroom");

fn stored() -> RoomFile {
    RoomFile::from_bytes(&Bytes::from_static(STORED)).expect("the golden file is whole")
}

/// Wakes a room for its first player, who says `message` to the muster, and again as the leader.
fn wake(file: RoomFile, message: &[u8]) {
    let (member, peer) = (MemberId(1), PeerId(1));
    let hello = Hello {
        rejoin: Some(Rejoin {
            host_id: file.chronicle.host_id,
            member,
            tenure: 9,
            bookmark: None,
        }),
        voucher: Some(Voucher {
            ticket: file.chronicle.key.issue(member),
            seat: 0,
            claim: None,
        }),
        ..Hello::default()
    };
    let mut muster = Muster::new(file.chronicle);
    let _ = muster.admit(Applicant {
        peer,
        name: "Ana".into(),
        proof: Proof::default(),
        hello,
        random: [1; 16],
    });
    let _ = muster.handle(peer, message);
    let Ok(revival) = muster.conclude() else {
        return;
    };
    let rules = file.rules.for_room(Some(std::time::Duration::from_secs(1)));
    let settings = revival.inheritance.settings.clone();
    let mut sequencer = Sequencer::revive((&rules, settings), revival, 7);
    let arrival = written(|out| Upstream::Arrived.encode(out));
    for (poll, message) in (0..20).zip([&arrival, message].into_iter().cycle()) {
        sequencer.begin_poll(poll * SECOND / 10);
        sequencer.handle(peer, true, message, poll * SECOND / 10);
        let _ = (sequencer.take_directive()).map(|it| sequencer.obey(it, [2; 16]));
        sequencer.poll();
        sequencer.outbox().clear();
    }
    if let Some(chronicle) = sequencer
        .chronicle(&rules)
        .filter(|_| sequencer.sequel().is_none())
    {
        let file = RoomFile {
            plaque: file.plaque,
            rules,
            chronicle,
        };
        RoomFile::from_bytes(&file.to_bytes().into()).expect("a room reads what it wrote");
    }
}

/// Reads the bytes as the body of a stored room, and wakes that.
pub fn stored_room(input: &[u8]) {
    let file = save::seal(FileKind::Room, |out| out.extend(input));
    if let Ok(file) = RoomFile::from_bytes(&file.into()) {
        wake(file, &[]);
    }
}

/// A running room, and one in its lobby.
pub fn stored_room_seeds() -> Vec<Vec<u8>> {
    let mut lobby = stored();
    lobby.chronicle.play = None;
    let body = |file: RoomFile| save::unseal(FileKind::Room, &file.to_bytes()).map(Vec::from);
    Vec::from_iter([stored(), lobby].into_iter().flat_map(body))
}

/// Reads the bytes as a typed code, as all that is said at a desk, and as a member's word to a room.
pub fn rooms(input: &[u8]) {
    if let Ok(code) = String::from_utf8_lossy(input).parse::<RoomCode>() {
        assert_eq!(code.to_string().parse(), Ok(code));
    }
    let _ = RoomFilter::decode(&mut Reader::new(input));
    let _ = listing::decode(&mut Reader::new(input));
    if let Ok((
        NewRoom {
            rules: Some(rules), ..
        },
        _,
    )) = NewRoom::decode(&Bytes::copy_from_slice(input))
        && let Ok(rules) = super::config::RoomsConfig::new(1).fit(rules, true)
        && let Ok(settings) = rules.settings(0, None)
    {
        Sequencer::new(&rules, settings, 7, false).poll();
    }
    wake(stored(), input);
}

/// One of each.
pub fn rooms_seeds() -> Vec<Vec<u8>> {
    let chronicle = stored().chronicle;
    let (settings, frames) = (&chronicle.settings, chronicle.play.expect("it has begun").1);
    let mut state = MatchState::new(settings);
    state.frame = frames.firm_end() + 5;
    let position = Position {
        has_begun: true,
        ..Position::default()
    };
    let testimony = Upstream::Testimony(Box::new(Testimony::new(
        position,
        (settings, &state),
        frames,
    )));
    let directives = [
        Directive::GameSettings(b"desert".into()),
        Directive::EndAt(Tick(500)),
        Directive::PlayAgain(Sequel::Rematch),
        Directive::Ban(MemberId(2), "no".into()),
        Directive::Unban(MemberId(3)),
        Directive::OpenSeat(PlayerId(1)),
        Directive::GiveSeat(PlayerId(2), MemberId(1)),
    ];
    let said = directives
        .map(Upstream::Direct)
        .into_iter()
        .chain([testimony]);
    let rules = MatchConfig::new(2).with_saved_game(Tick(0), "world");
    let order = NewRoom::from(rules).with_public_name("Base");
    let others = [
        order.encode(Some(settings), Some([3; 32])),
        written(|out| RoomFilter::default().with_name("base").encode(out)),
        b"7kq2-m9xd".into(),
    ];
    Vec::from_iter(said.map(|it| written(|out| it.encode(out))).chain(others))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_take_their_seeds_cut_and_changed() {
        let targets = [
            (rooms as fn(&[u8]), rooms_seeds()),
            (stored_room, stored_room_seeds()),
        ];
        for (target, seeds) in targets {
            assert!(seeds.len() > 1);
            for (seed, at) in seeds
                .iter()
                .flat_map(|it| (0..it.len()).map(move |at| (it, at)))
            {
                let mut changed = seed.clone();
                changed[at] ^= 1 << (at % 8);
                target(&changed);
                target(&seed[..=at]);
            }
        }
    }
}
