//! Golden bytes. A change here is a new protocol version.

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, Packet, To};
use tickwire::sim::Link;
use tickwire::transport::Transport;
use tickwire::{GameId, PeerId, Reason};

use crate::raw::{GAME, PREFIX, Raw, WELCOME};
use crate::rig::{Game, HOST, Rig, config, secs};

/// A real client, as the rig's only one, connected to a raw host that has not answered yet.
pub fn client_of_raw_host(config: EndpointConfig) -> (Rig, Raw) {
    let mut rig = Rig::new(1, config.clone());
    let mut host = Raw::new(rig.network.listen());
    let transport = rig.network.connect(&host.transport, Link::perfect());
    rig.clients
        .push(Game::new(Endpoint::join(transport, config).unwrap()));
    host.until(&mut rig, |host| !host.heard.is_empty());
    (rig, host)
}

#[test]
fn a_client_says_hello() {
    let config = config().with_name("Ana").with_token([7, 8]);
    let (mut rig, mut host) = client_of_raw_host(config);
    let sections = b"\x04\x04\x03Ana\x08\x03\x02\x07\x08";
    assert_eq!(host.heard, [(0, [PREFIX, GAME, sections].concat())]);
    host.send(1, WELCOME);
    assert_eq!(rig.answer(0), Ok(PeerId::new(1)));
}

#[test]
fn a_host_welcomes_sends_and_says_goodbye() {
    let mut rig = Rig::new(1, config());
    let mut client = Raw::admitted(&mut rig);
    assert_eq!(client.heard.pop(), Some((1, WELCOME.into())));
    let (host, peer) = (&mut rig.host, PeerId::new(1));
    let packet = Packet::new(9)
        .with(true)
        .with(-2)
        .with(1.0)
        .with("a")
        .with(&[5u8][..]);
    let packet = packet.with([1.0, 0.0]).with([0.0, 0.0, 2.0]).with(peer);
    host.send(peer, Lane::Reliable, b"hi").unwrap();
    host.send_json(peer, Lane::Reliable, &[1]).unwrap();
    host.send_binary(peer, Lane::ReliableUnordered, &300u32)
        .unwrap();
    host.send_packet(To::All, Lane::Unreliable, &packet)
        .unwrap();
    host.send(peer, Lane::Newest, b"").unwrap();
    host.send(peer, Lane::newest_of(300), b"k").unwrap();
    host.send_transfer(peer, 6, &b"map"[..]).unwrap();
    host.close("bye");
    assert_eq!(client.close_code(&mut rig), (2, "bye".into()));

    client.heard.sort();
    let packet = b"\0\xaf\x01\x09\x01\x02\x03\x03\0\0\0\0\0\0\xf0\x3f\x04\x01a\x05\x01\x05\
        \x06\0\0\x80\x3f\0\0\0\0\x07\0\0\0\0\0\0\0\0\0\0\0\x40\x08\x01";
    let golden: [(u8, &[u8]); 8] = [
        (1, b"\x05\x05\x02\x03bye"),
        (3, packet),
        (3, b"\x01\0"),
        (3, b"\x04\xac\x02\x04k"),
        (4, b"\x08hi\x0d[1]"),
        (5, b"\x0a\xac\x02"),
        (7, b"\0\0\x06\x03"),
        (7, b"\x02map"),
    ];
    assert_eq!(
        client.heard,
        golden.map(|(lane, bytes)| (lane, bytes.to_vec()))
    );
}

#[test]
fn a_large_unreliable_message_goes_in_numbered_fragments() {
    let mut rig = Rig::new(1, config());
    let mut client = Raw::admitted(&mut rig);
    rig.host.send(To::All, Lane::Newest, &[9; 8000]).unwrap();
    client.until(&mut rig, |client| {
        client.heard.iter().filter(|it| it.0 == 3).count() == 2
    });
    client.heard.retain(|message| message.0 == 3);
    assert_eq!(client.heard[0].1[..8], *b"\x03\xc3\x3e\0\x80\xfa\x01\x09");
    assert_eq!(client.heard[1].1, b"\x03\xc3\x3e\x01\x09\x09\x09");
}

#[test]
fn a_receiver_confirms_declines_and_gives_credit() {
    let mut rig = Rig::new(1, config().with_max_transfer_bytes(5));
    let mut client = Raw::admitted(&mut rig);
    client.send(7, b"\0\x01\0\0");
    client.send(7, b"\0\x02\0\x06");
    client.until(&mut rig, |client| client.heard.len() == 2);
    assert_eq!(
        client.heard[1],
        (1, b"\x09\x01\x01\x0b\x03\x02\x02\x05".into())
    );
    client.send(4, &vec![0; (128 << 10) - 128]);
    client.until(&mut rig, |client| client.heard.len() == 3);
    assert_eq!(client.heard[2], (1, b"\x07\x04\x01\x80\x80\x48".into()));
    client.until(&mut rig, |client| client.heard.len() == 4);
    assert_eq!(client.heard[3], (1, vec![0, 0]), "a probe");
}

#[test]
fn a_later_release_gets_in_if_it_can_and_a_reason_if_not() {
    let mut rig = Rig::new(1, config());
    let mut try_hello = |parts: &[&[u8]]| {
        let mut client = Raw::connect(&mut rig);
        client.send(0, &parts.concat());
        rig.run(secs(1));
        client.poll(rig.network.now());
        client.closed.is_some().then(|| client.close_code(&mut rig))
    };
    let versions_1_to_9 = b"TKWR\x01\0\x09\0\xff\xff\xff\xff\xff\xff\xff\xff";
    assert_eq!(try_hello(&[versions_1_to_9, b"\x7e\x01?", GAME]), None);
    let (code, text) = try_hello(&[b"TKWR\x03\0\x09\0\0\0\0\0\0\0\0\0", b"anything"]).unwrap();
    assert!(code == 11 && text.contains("3 to 9"), "{code} {text}");
    assert_eq!(try_hello(&[PREFIX, GAME, b"\x7f\x01?"]).unwrap().0, 11);
    assert_eq!(try_hello(&[b"GET / HTTP/1.1"]).unwrap().0, 11);
    let session_hello = b"\x0b\x01\0";
    assert_eq!(try_hello(&[PREFIX, GAME, session_hello]).unwrap().0, 11);
}

/// What release 0.1.0 said for "Ana" with password "pw", and how it welcomed client 1.
const RELEASED_HELLO: &[u8] = b"TKWR\x01\0\x01\0\0\0\0\0\0\0\0\0\
    \x03\x11\x04test\x031.0\0\0\0\0\0\0\0\0\x04\x04\x03Ana\x06\x03\x02pw";
const RELEASED_WELCOME: &[u8] =
    b"\x03\x1cTKWR\x01\0\x01\0\0\0\0\0\0\0\0\0\x0d\x01\x01\x04\x07\x06Player";

#[test]
fn a_version_1_client_is_refused_by_a_close_that_it_reads_as_incompatible() {
    for host in [config(), config().with_password("pw")] {
        let mut rig = Rig::new(1, host);
        let mut client = Raw::connect(&mut rig);
        client.send(0, RELEASED_HELLO);
        let text = "one side has protocol version 2 and the other 1 to 1";
        assert_eq!(client.close_code(&mut rig), (11, text.into()));
        assert_eq!((client.heard, rig.host.events), (vec![], vec![]));
    }
}

#[test]
fn a_version_1_host_can_read_that_it_must_refuse_and_is_refused_if_it_does_not() {
    let refusal = "one side has protocol version 1 and the other 2 to 2";
    for client in [config(), config().with_password("pw")] {
        let (mut rig, mut host) = client_of_raw_host(client.clone());
        // That release reads no further than a range of versions that lacks 1.
        assert!(matches!(&host.heard[0], (0, hello) if hello.starts_with(b"TKWR\x02\0\x02\0")));
        host.transport
            .close(host.connection.unwrap(), 11, refusal, false);
        assert_eq!(rig.answer(0), Err(Reason::Incompatible(refusal.into())));

        let (mut rig, mut host) = client_of_raw_host(client);
        host.send(1, RELEASED_WELCOME);
        assert!(matches!(rig.answer(0), Err(Reason::Incompatible(_))));
        assert_eq!(host.close_code(&mut rig).0, 11);
    }
}

#[test]
fn a_client_takes_a_reason_from_the_close_alone() {
    let cases = [
        (0, Reason::FailedToConnect("the host hung up".into())),
        (11, Reason::Incompatible("why".into())),
        (14, Reason::Lost("why".into())),
        (1500, Reason::Other("why".into())),
    ];
    for (code, reason) in cases {
        let (mut rig, mut host) = client_of_raw_host(EndpointConfig::new(GameId::new("", "")));
        host.transport
            .close(host.connection.unwrap(), code, "why", false);
        assert_eq!(rig.answer(0), Err(reason.clone()));
        assert!(matches!(
            &rig.clients[0].events[..],
            [Event::Disconnected { peer: HOST, reason: told, .. }] if *told == reason
        ));
    }
}

#[test]
fn messages_that_overtake_the_welcome_follow_it() {
    let (mut rig, mut host) = client_of_raw_host(config());
    host.send(4, b"\x08hi");
    rig.run(secs(1));
    assert_eq!(rig.clients[0].events, []);
    host.send(1, WELCOME);
    rig.answer(0).unwrap();
    assert!(matches!(
        rig.clients[0].events[..],
        [Event::Connected { .. }, Event::Message(_)]
    ));
}
