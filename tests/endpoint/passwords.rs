//! What a password keeps from a false host. The false host here is written from the format's page.

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use hkdf::Hkdf;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use sha2::{Digest, Sha256};
use spake2::{Ed25519Group, Identity, Password, Spake2};
use tickwire::endpoint::{EndpointConfig, Event, Lane};
use tickwire::sim::Link;
use tickwire::{PeerId, Reason, Session, SessionConfig, transport};

use crate::format::client_of_raw_host;
use crate::raw::{GAME, PREFIX, Raw, WELCOME, is_violation};
use crate::rig::{HOST, Rig, config, ms, secs};

const PASSWORD: &str = "open sesame";
/// The name and the token of `ana`, as sections.
const CREDENTIALS: &[u8] = b"\x04\x04\x03Ana\x08\x07\x06ticket";
const SHARE_HEAD: &[u8] = b"\x07\x21";
const CHALLENGE_HEAD: &[u8] = b"\x0f\x22\x01";
const LABELS: [&[u8]; 2] = [b"tickwire 2 client", b"tickwire 2 host"];

fn locked() -> EndpointConfig {
    config().with_password(PASSWORD)
}

fn ana() -> EndpointConfig {
    locked().with_name("Ana").with_token("ticket")
}

/// A host's side of the exchange. Equal seeds give the same secret number.
struct Guess {
    challenge: Vec<u8>,
    seal: [u8; 32],
    proof: [u8; 32],
}

impl Guess {
    fn new(password: &str, hello: &[u8]) -> Self {
        let [client, host] = LABELS.map(Identity::new);
        let rng = ChaCha20Rng::seed_from_u64(1);
        let (exchange, share) =
            Spake2::<Ed25519Group>::start_b_with_rng(&Password::new(password), &client, &host, rng);
        let secret = exchange.finish(&hello[hello.len() - 33..]).unwrap();
        let keys = Hkdf::<Sha256>::new(Some(&Sha256::digest(hello)), &secret);
        let [seal, proof] = LABELS.map(|label| {
            let mut key = [0; 32];
            keys.expand(label, &mut key).unwrap();
            key
        });
        Self {
            challenge: [CHALLENGE_HEAD, &share].concat(),
            seal,
            proof,
        }
    }

    fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        ChaCha20Poly1305::new(&self.seal.into())
            .decrypt(&Nonce::default(), sealed)
            .ok()
    }

    fn welcome(&self) -> Vec<u8> {
        [b"\x03\x3e", &WELCOME[2..], b"\x0f\x20", &self.proof].concat()
    }
}

/// What came on a lane, in order.
fn heard(raw: &Raw, lane: u8) -> Vec<Vec<u8>> {
    let on_lane = raw.heard.iter().filter(|message| message.0 == lane);
    on_lane.map(|message| message.1.clone()).collect()
}

/// Ana dials a host that answers with `password`, up to her second message.
fn challenged_with(password: &str) -> (Rig, Raw, Guess) {
    let (mut rig, mut host) = client_of_raw_host(ana());
    let guess = Guess::new(password, &host.heard[0].1);
    host.send(1, &guess.challenge);
    host.until(&mut rig, |host| heard(host, 0).len() == 2);
    (rig, host, guess)
}

#[test]
fn a_false_host_gets_a_share_and_sealed_bytes_and_can_test_one_guess() {
    let mut records = Vec::new();
    for _ in 0..2 {
        let (mut rig, mut host, guess) = challenged_with("letmein");
        host.send(4, b"\x08hi");
        host.send(1, &guess.welcome());
        assert_eq!(rig.answer(0), Err(Reason::WrongPassword));
        assert!(matches!(
            rig.clients[0].events[..],
            [Event::Disconnected { .. }]
        ));
        assert_eq!(host.close_code(&mut rig), (8, String::new()));

        // Every byte that it received is accounted for.
        let [(0, hello), (0, sealed), (1, goodbye)] = &host.heard[..] else {
            panic!("{:?}", host.heard);
        };
        let share = hello
            .strip_prefix(&[PREFIX, GAME, SHARE_HEAD, b"A"].concat()[..])
            .unwrap();
        assert_eq!((share.len(), sealed.len()), (32, CREDENTIALS.len() + 16));
        assert_eq!(goodbye, b"\x05\x02\x08\0");

        // Going through a word list afterwards finds nothing, though the password is on it.
        for word in ["letmein", "123456", PASSWORD] {
            assert_eq!(Guess::new(word, hello).open(sealed), None, "{word}");
        }
        records.push([share.to_vec(), sealed.clone()]);
    }
    assert!(records[0][0] != records[1][0] && records[0][1] != records[1][1]);
}

#[test]
fn a_host_that_answers_with_the_right_password_reads_the_credentials_and_is_believed() {
    let (mut rig, mut host, guess) = challenged_with(PASSWORD);
    assert_eq!(guess.open(&heard(&host, 0)[1]).unwrap(), CREDENTIALS);
    host.send(1, &guess.welcome());
    assert_eq!(rig.answer(0), Ok(PeerId::new(1)));
    assert!(rig.clients[0].peer(HOST).unwrap().has_proved_password);
}

#[test]
fn no_shortcut_makes_a_client_believe_a_false_host() {
    let (mut rig, mut host) = client_of_raw_host(ana());
    host.send(1, WELCOME);
    assert_eq!(rig.answer(0), Err(Reason::WrongPassword), "no challenge");

    let (mut rig, mut host, _) = challenged_with("letmein");
    host.send(1, WELCOME);
    assert_eq!(rig.answer(0), Err(Reason::WrongPassword), "no proof");

    let (_, _, recorded) = challenged_with(PASSWORD);
    let (mut rig, mut host) = client_of_raw_host(ana());
    host.send(
        1,
        &[recorded.challenge.clone(), recorded.welcome()].concat(),
    );
    assert_eq!(rig.answer(0), Err(Reason::WrongPassword), "a replay");

    let (mut rig, mut host) = client_of_raw_host(ana());
    let own_share = &host.heard[0].1[PREFIX.len() + GAME.len() + 2..];
    host.send(1, &[CHALLENGE_HEAD, own_share].concat());
    assert!(is_violation(rig.answer(0).err(), "share"), "a reflection");

    for second_challenge in [&recorded.challenge[..], b"\x0f\x02\0\0"] {
        let (mut rig, mut host, _) = challenged_with("letmein");
        host.send(1, second_challenge);
        assert!(is_violation(rig.answer(0).err(), "challenge"));
        host.close_code(&mut rig);
        assert_eq!(heard(&host, 0).len(), 2, "a second guess");
    }
}

#[test]
fn a_host_that_has_no_password_never_gets_the_token() {
    let (mut rig, mut host) = client_of_raw_host(ana());
    host.send(1, b"\x0f\x02\0\x01");
    assert_eq!(rig.answer(0), Err(Reason::NoPassword));
    assert_eq!(host.close_code(&mut rig).0, 27);
    assert_eq!(heard(&host, 0).len(), 1);

    let (mut rig, mut host) = client_of_raw_host(ana());
    host.send(1, b"\x0f\x02\0\0");
    host.until(&mut rig, |host| heard(host, 0).len() == 2);
    assert_eq!(heard(&host, 0)[1], b"\x04\x04\x03Ana");
}

#[test]
fn both_sides_can_read_whether_the_password_was_proved() {
    for (host, client, is_proved) in [
        (locked(), ana(), true),
        (config(), ana(), false),
        (config(), config(), false),
    ] {
        let mut rig = Rig::new(1, host);
        let peer = rig.join(Link::wan().with_loss(0.2), client).unwrap();
        assert_eq!(rig.host.peer(peer).unwrap().has_proved_password, is_proved);
        assert_eq!(
            rig.clients[0].peer(HOST).unwrap().has_proved_password,
            is_proved
        );
    }
}

/// Passes Ana's handshake on to a real host, with her hello changed by `edit`.
fn relayed(edit: fn(&mut Vec<u8>)) -> (Rig, Raw) {
    let (mut rig, mut front) = client_of_raw_host(ana());
    let mut back = Raw::connect(&mut rig);
    edit(&mut front.heard[0].1);
    rig.until(secs(5), |rig| {
        for (lane, message) in front.heard.drain(..) {
            back.try_send(lane, &message).ok();
        }
        for (lane, message) in back.heard.drain(..) {
            front.try_send(lane, &message).ok();
        }
        front.poll(rig.network.now());
        back.poll(rig.network.now());
        rig.clients[0].is_answered()
    });
    (rig, front)
}

#[test]
fn a_false_host_that_relays_to_the_real_one_cannot_change_the_hello_but_reads_what_follows() {
    let (mut rig, _front) = relayed(|hello| hello.extend(b"\x7e\0"));
    assert_eq!(rig.answer(0), Err(Reason::WrongPassword));

    let (mut rig, mut front) = relayed(|_| {});
    rig.clients[0].send(HOST, Lane::Reliable, b"hi").unwrap();
    front.until(&mut rig, |front| heard(front, 4) == [b"\x08hi"]);
}

/// A connection, always from the same address, that has said a hello with a valid share.
fn stranger(rig: &mut Rig) -> Raw {
    let hello = client_of_raw_host(ana()).1.heard.remove(0).1;
    let transport = rig.network.connect(rig.host_node, Link::perfect());
    let address = transport::Identity::Address("10.9.9.9:1".parse().unwrap());
    rig.network.set_identity(transport.node(), address);
    let mut raw = Raw::new(transport);
    raw.until(rig, |raw| raw.connection.is_some());
    raw.send(0, &hello);
    raw
}

#[test]
fn a_stranger_gets_only_a_share_and_cannot_outrun_the_limit_on_guesses() {
    let mut rig = Rig::new(1, locked());
    let mut strangers = Vec::from_iter((0..8).map(|_| stranger(&mut rig)));
    // All come from one place, and are challenged before the first guess is judged.
    let mut codes = Vec::new();
    for raw in &mut strangers {
        raw.until(&mut rig, |raw| !raw.heard.is_empty());
        assert!(
            matches!(&raw.heard[..], [(1, it)] if it.starts_with(CHALLENGE_HEAD) && it.len() == 36)
        );
    }
    for raw in &mut strangers {
        raw.send(0, &[0; 40]);
        codes.push(raw.close_code(&mut rig).0);
    }
    assert_eq!(codes, [8, 8, 8, 8, 8, 9, 9, 9]);
    assert_eq!(stranger(&mut rig).close_code(&mut rig).0, 9);
    assert_eq!(rig.host.events, []);
}

#[test]
fn a_client_that_never_answers_its_challenge_times_out() {
    let mut rig = Rig::new(1, locked());
    assert_eq!(stranger(&mut rig).close_code(&mut rig).0, 12);
    assert!(rig.network.elapsed() < secs(11));
}

#[test]
fn a_poll_challenges_eight_clients_at_most_and_a_crowd_still_gets_in() {
    let mut rig = Rig::new(1, locked().with_max_clients(200));
    for _ in 0..200 {
        rig.dial(Link::perfect(), ana());
    }
    let (mut admitted, mut most) = (0, 0);
    let took = rig.until(secs(5), |rig| {
        most = most.max(rig.host.peers().count() - admitted);
        admitted = rig.host.peers().count();
        admitted == 200
    });
    assert!(most == 8 && took < ms(600), "{most} {took:?}");
}

#[test]
fn a_seat_token_is_sealed_for_a_false_host_and_withheld_from_one_without_a_password() {
    let token = "5a".repeat(16).parse().unwrap();
    for has_password in [true, false] {
        let mut rig = Rig::new(1, config());
        let mut host = Raw::new(rig.network.listen());
        let dialler = rig.network.connect(&host.transport, Link::perfect());
        let config = SessionConfig::from(locked()).with_seat_token(token);
        let mut session = Session::<Idle>::join(dialler, config).unwrap();
        let mut play_until = |host: &mut Raw, done: fn(&Raw) -> bool| {
            rig.until(secs(5), |rig| {
                session.poll(rig.network.now());
                host.poll(rig.network.now());
                done(host)
            });
        };
        play_until(&mut host, |host| !host.heard.is_empty());
        let guess = Guess::new("letmein", &host.heard[0].1);
        host.send(
            1,
            if has_password {
                &guess.challenge
            } else {
                b"\x0f\x02\0\0"
            },
        );
        play_until(&mut host, |host| host.heard.len() == 2);
        host.try_send(1, &guess.welcome()).ok();
        play_until(&mut host, |host| host.closed.is_some());
        assert_eq!(heard(&host, 0).len(), 1 + usize::from(has_password));
        let shows_token = |message: &Vec<u8>| message.windows(16).any(|it| it == [0x5a; 16]);
        assert!(!heard(&host, 0).iter().any(shows_token));
    }
}

struct Idle;

impl tickwire::Game for Idle {
    type Input = ();
    type Command = ();
}

#[test]
fn what_pasting_or_a_file_leaves_around_a_password_does_not_count() {
    let join = |hosts: &str, clients: &str| {
        let mut rig = Rig::new(1, config().with_password(hosts));
        rig.join(Link::lan(), config().with_password(clients)).err()
    };
    for stray in [
        "open sesame\r\n",
        " open sesame\u{a0}",
        "\u{feff}open sesame\n",
        "\u{202a}open sesame\u{202c}\u{200b}",
    ] {
        assert_eq!(join(stray, PASSWORD), None, "{stray:?}");
        assert_eq!(join(PASSWORD, stray), None, "{stray:?}");
    }
    for (hosts, clients) in [(PASSWORD, "opensesame"), (" ", ""), ("ที่", "ท")] {
        assert_eq!(join(hosts, clients), Some(Reason::WrongPassword));
    }
}
