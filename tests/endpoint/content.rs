//! Named content, and the refusal that lists what differs.

use std::collections::HashSet;

use tickwire::endpoint::{Endpoint, EndpointConfig};
use tickwire::sim::{Link, Network};
use tickwire::{ContentMismatch, GameId, Reason};

use crate::format::client_of_raw_host;
use crate::raw::{GAME, PREFIX, Raw};
use crate::rig::{Rig, config};

fn game<N: ToString>(pieces: impl IntoIterator<Item = (N, u64)>) -> GameId {
    let add = |game: GameId, (name, hash): (N, u64)| game.with_content(name.to_string(), hash);
    pieces.into_iter().fold(GameId::new("test", "1.0"), add)
}

fn join(host: GameId, client: GameId) -> Result<(), Reason> {
    let mut rig = Rig::new(1, EndpointConfig::new(host));
    rig.join(Link::wan(), EndpointConfig::new(client)).map(drop)
}

#[track_caller]
fn mismatch(host: GameId, client: GameId) -> ContentMismatch {
    match join(host, client) {
        Err(Reason::ContentDiffers(names)) => *names,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_refusal_names_the_missing_the_extra_and_the_differing() {
    let host = game([("base", 1), ("trains", 2), ("map", 3), ("boats", 4)]);
    let client = game([("map", 9), ("base", 1), ("cheats\n", 5)]);
    let names = mismatch(host.clone(), client.clone());
    assert_eq!(names.missing(), ["boats", "trains"]);
    assert_eq!(names.extra(), ["cheats\n"]);
    assert_eq!(names.differing(), ["map"]);
    assert_eq!(
        join(host, client).unwrap_err().to_string(),
        r"the host has other game content: missing boats, trains; extra cheats\u{a}; different map"
    );
    let plain = GameId::new("test", "1.0");
    assert_eq!(mismatch(plain.clone(), game([("mod", 1)])).extra(), ["mod"]);
    assert_eq!(mismatch(game([("mod", 1)]), plain).missing(), ["mod"]);
}

#[test]
fn a_difference_that_names_do_not_explain_is_still_wrong_content() {
    let host = game([("mod", 1)]).with_content_hash(7);
    let reason = Reason::WrongContent(host.content_hash());
    assert_eq!(join(host, game([("mod", 1)])), Err(reason));
}

#[test]
fn an_id_equals_what_a_replay_or_an_advert_keeps_of_it() {
    let id = game([("a", 1), ("b", 2)]).with_content_hash(7);
    let reordered = GameId::new("test", "1.0")
        .with_content_hash(7)
        .with_content("b", 0);
    let reordered = reordered.with_content("a", 1).with_content("b", 2);
    let stored = GameId::new("test", "1.0").with_content_hash(id.content_hash());
    // Replays hold this number.
    let bytes = b"\x07\0\0\0\0\0\0\0\x02\x01a\x01\0\0\0\0\0\0\0\x01b\x02\0\0\0\0\0\0\0";
    assert_eq!(id.content_hash(), xxhash_rust::xxh3::xxh3_64(bytes));
    assert_eq!(HashSet::from([&id, &reordered, &stored]).len(), 1);
    assert_eq!(join(stored, id.clone()), Ok(()));
    assert_eq!(join(reordered, id), Ok(()));
}

#[test]
fn the_longest_lists_arrive_whole_and_longer_ones_are_errors() {
    let pieces = |first: u64, count| game((first..first + count).map(|n| (format!("{n:064}"), n)));
    let names = mismatch(pieces(0, 512), pieces(512, 512));
    assert_eq!((names.missing().len(), names.extra().len()), (512, 512));
    assert!(names.to_string().ends_with("0515 and 508 more"), "{names}");
    for (game, text) in [
        (pieces(0, 513), "the number of content pieces is 513"),
        (
            game([("x".repeat(65), 0)]),
            "a content name's length in bytes is 65",
        ),
    ] {
        let error =
            Endpoint::host(Network::new(1).listen(), EndpointConfig::new(game)).unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }
}

#[test]
fn the_pieces_and_the_refusal_have_their_bytes_and_false_ones_are_violations() {
    let pieces = b"\x10\x13\0\0\0\0\0\0\0\0\x01\x01a\x05\0\0\0\0\0\0\0";
    let (_, host) = client_of_raw_host(EndpointConfig::new(game([("a", 5)])));
    let hello = &host.heard[0].1;
    assert!(hello[PREFIX.len() + GAME.len()..].starts_with(pieces));

    let mut rig = Rig::new(1, config());
    let mut answer = |hello: &[u8]| {
        let mut client = Raw::connect(&mut rig);
        client.send(0, hello);
        (client.close_code(&mut rig), client.heard)
    };
    let goodbye = b"\x05\x0e\x1c\x07extra a\0\x01\x01a\0";
    assert_eq!(
        answer(hello),
        ((28, "extra a".into()), vec![(1, goodbye.into())])
    );
    for (section, about) in [
        (&pieces[..], "hash"),
        (b"\x10\x0a\0\0\0\0\0\0\0\0\x81\x04", "513"),
    ] {
        let ((code, text), _) = answer(&[PREFIX, GAME, section].concat());
        assert!(code == 15 && text.contains(about), "{text}");
    }
}
