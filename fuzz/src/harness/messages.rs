//! Endpoints without a session: the handshake, the framing of every lane, and payloads.

use std::time::{Duration, Instant};

use tickwire::PeerId;
use tickwire::endpoint::{
    Endpoint, EndpointConfig, Event, Lane, MAX_MESSAGE_BYTES, Message, Packet, To,
};

use super::craft::{self, DATAGRAM_LANE, NOTICE_LANE, ORDERED_LANE, UNRELIABLE_LANE};
use super::game::game_id;
use super::hub::{self, Hub};
use super::script::{self, ACT, Cast, MUTE, PAD, RAW, RUN, chunk};
use super::text::{assert_name, assert_plain};

/// The host lies to a client, and not a client to the host.
pub const BY_HOST: u8 = 1;
pub const PASSWORD: u8 = 2;
pub const APPROVAL: u8 = 4;
/// The victim takes no events until the script is over.
pub const DEAF: u8 = 8;
/// The liar has another password than the victim.
pub const GUESSES: u8 = 16;
/// The liar has no password, whether the victim has one or not.
pub const HAS_NONE: u8 = 32;
/// The game has named content.
pub const MODS: u8 = 64;

pub const PASSWORD_TEXT: &str = "open sesame";
pub const TOKEN_TEXT: &str = "an invitation";
const GAP: Duration = Duration::from_millis(50);

pub fn check_event(event: &Event) {
    match event {
        Event::JoinRequest(request) => {
            assert_name(request.name());
            assert!(request.token().len() <= 4096);
        }
        Event::Connected { name, .. } => assert_name(name),
        Event::Message(message) => assert!(message.bytes().len() <= MAX_MESSAGE_BYTES),
        Event::TransferCancelled { cause, .. } => assert_plain(cause),
        Event::Disconnected { reason, .. } => assert_plain(reason),
        _ => {}
    }
}

/// A host and a client, of which one lies.
pub struct Pair {
    pub hub: Hub,
    now: Instant,
    pub victim: Endpoint,
    pub liar: Endpoint,
    /// An honest client of a victim that hosts.
    bystander: Option<Endpoint>,
    /// The victim's, since the last [`take_events`](Self::take_events).
    events: Vec<Event>,
    pub options: u8,
}

impl Pair {
    /// The client has dialled, and not yet said hello.
    pub fn new(options: u8) -> Self {
        let game = if options & MODS == 0 {
            game_id()
        } else {
            game_id().with_content("maps", 1).with_content("mod", 2)
        };
        let mut config = EndpointConfig::new(game)
            .with_name("Ana")
            .with_token(TOKEN_TEXT);
        if options & PASSWORD != 0 {
            config = config.with_password(PASSWORD_TEXT);
        }
        if options & APPROVAL != 0 {
            config = config.with_approval(true);
        }
        let liars = match options {
            _ if options & HAS_NONE != 0 => config.clone().with_password(""),
            _ if options & GUESSES != 0 => config.clone().with_password("a guess"),
            _ => config.clone(),
        };
        let (hosts, clients) = if options & BY_HOST != 0 {
            (liars, config)
        } else {
            (config, liars)
        };
        let (hub, port) = Hub::listen();
        let (mut host, now) = (Endpoint::host(port, hosts).unwrap(), Instant::now());
        let client = Endpoint::join(hub.connect_forged(options & BY_HOST != 0), clients).unwrap();
        host.poll(now);
        let (victim, liar) = if options & BY_HOST != 0 {
            (client, host)
        } else {
            (host, client)
        };
        Self {
            hub,
            now,
            victim,
            liar,
            bystander: None,
            events: Vec::new(),
            options,
        }
    }

    pub fn connected(options: u8) -> Self {
        let mut pair = Self::new(options & BY_HOST);
        pair.run(2);
        assert!(matches!(pair.take_events()[..], [Event::Connected { .. }]));
        pair.options = options;
        pair
    }

    pub fn run(&mut self, polls: usize) {
        (0..polls).for_each(|_| self.poll(GAP));
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Sends a forged message, and returns the events that it causes.
    pub fn forge(&mut self, lane: u8, message: &[u8]) -> Vec<Event> {
        self.hub.wires().forge(lane, message);
        self.run(1);
        self.take_events()
    }
}

impl Cast for Pair {
    fn hub(&self) -> &Hub {
        &self.hub
    }

    fn poll(&mut self, gap: Duration) {
        self.now += gap;
        self.liar.poll(self.now);
        while let Some(event) = self.liar.next_event() {
            check_event(&event);
            if let Event::JoinRequest(request) = &event {
                self.liar.approve(request);
            }
        }
        self.bystander
            .iter_mut()
            .for_each(|client| client.poll(self.now));
        self.victim.poll(self.now);
        while self.options & DEAF == 0
            && let Some(event) = self.victim.next_event()
        {
            check_event(&event);
            if let Event::JoinRequest(request) = &event {
                self.victim.approve(request);
            }
            // A flood of empty messages would cost the harness far more than the endpoint.
            if self.events.len() < 4096 || !matches!(event, Event::Message(_)) {
                self.events.push(event);
            }
        }
    }

    fn act(&mut self, action: u8, argument: &[u8]) {
        let sender = if action & 8 == 0 {
            &mut self.liar
        } else {
            &mut self.victim
        };
        let Some(peer) = sender.peers().next().map(|peer| peer.id) else {
            return;
        };
        match action % 8 {
            lane @ ..4 => _ = sender.send(peer, Lane::ALL[usize::from(lane)], argument),
            4 => _ = sender.send_transfer(peer, 7, argument.to_vec()),
            5 => _ = sender.send(peer, Lane::newest_of((action >> 4).into()), argument),
            6 => {
                for event in &self.events {
                    if let Event::TransferStarted { id, .. } = event {
                        self.victim.cancel_transfer(*id);
                    }
                }
            }
            _ => _ = sender.kick(peer, "out"),
        }
    }
}

/// An input is a byte of options, and the first message of a client or of a host.
pub fn handshake(mut input: &[u8]) {
    let [options] = script::take(&mut input);
    let mut pair = Pair::new(options & !DEAF);
    pair.hub.wires().forgery.is_muted = true;
    let mut events = pair.forge(
        if options & BY_HOST == 0 {
            DATAGRAM_LANE
        } else {
            NOTICE_LANE
        },
        input,
    );
    pair.run(1);
    events.extend(pair.take_events());
    if options & BY_HOST == 0 && !events.is_empty() {
        let has = |text: &str| {
            input
                .windows(text.len())
                .any(|bytes| bytes == text.as_bytes())
        };
        assert!(has(game_id().name()));
    }
    assert!(options & PASSWORD == 0 || !events.iter().any(is_admission) || has_no_proof(&pair));
}

/// Whether the victim is a client that knows that its host proved nothing.
pub fn has_no_proof(pair: &Pair) -> bool {
    pair.options & BY_HOST != 0 && !pair.victim.peers().any(|host| host.has_proved_password)
}

pub fn is_admission(event: &Event) -> bool {
    matches!(event, Event::JoinRequest(_) | Event::Connected { .. })
}

pub fn tapped(pair: &mut Pair, work: impl FnOnce(&mut Pair)) -> Vec<(u8, Vec<u8>)> {
    pair.hub.wires().forgery.tap = Some(Vec::new());
    work(pair);
    pair.hub.wires().forgery.tap.take().unwrap()
}

pub fn handshake_seeds() -> Vec<Vec<u8>> {
    let seed = |options| {
        let said = tapped(&mut Pair::new(options), |pair| pair.run(2));
        [&[options], &said[0].1[..]].concat()
    };
    let goodbye = [
        &[BY_HOST],
        &craft::section(2, &craft::blob(&[3], b"out"))[..],
    ]
    .concat();
    let names = b"\x1c\0\x01\x03mod\0\x01\x04maps";
    let mismatch = [&[BY_HOST], &craft::section(2, names)[..]].concat();
    let hellos = [0, MODS, PASSWORD | APPROVAL, BY_HOST].map(seed);
    [&hellos[..], &[goodbye, mismatch]].concat()
}

/// An input is a byte of options, and a script.
pub fn framing(mut input: &[u8]) {
    let [options] = script::take(&mut input);
    let mut pair = Pair::connected(options);
    if options & BY_HOST == 0 {
        pair.bystander =
            Some(Endpoint::join(pair.hub.connect(), EndpointConfig::new(game_id())).unwrap());
        pair.run(3);
    }
    script::play(input, &mut pair);
    pair.options &= !DEAF;
    pair.hub.wires().cut(hub::lost());
    pair.run(1);
    let mut is_gone = false;
    for event in pair.take_events() {
        match event {
            Event::Disconnected { peer, .. } if peer.get() < 2 => {
                assert!(!std::mem::replace(&mut is_gone, true))
            }
            Event::Message(message) => assert!(!is_gone && message.peer().get() < 2),
            _ => {}
        }
    }
    assert!(is_gone, "each peer's events end with one `Disconnected`");
    // The script may have had the host kick it, after the liar.
    if let Some(bystander) = pair
        .bystander
        .as_mut()
        .filter(|_| pair.victim.peers().count() == 1)
    {
        bystander
            .send(PeerId::HOST, Lane::Reliable, b"still here")
            .unwrap();
        pair.run(1);
        // It may also have had the host send it a transfer.
        let mut events = pair.take_events();
        events.retain(|event| !matches!(event, Event::TransferDelivered { .. }));
        assert!(
            matches!(&events[..], [Event::Message(message)] if message.bytes() == b"still here"),
            "{events:?}"
        );
    }
}

pub fn framing_seeds() -> Vec<Vec<u8>> {
    // The liar is thrown out, so the host's transfer goes to the bystander.
    let mut seeds = vec![
        [
            vec![0],
            chunk(script::DATAGRAM, &[]),
            chunk(RUN, &[2]),
            chunk(ACT, &[12, 1]),
        ]
        .concat(),
    ];
    for options in [0, BY_HOST, DEAF] {
        for action in [0, 1, 2, 3, 4, 5, 6, 7, 12] {
            let act = [chunk(ACT, &[action, 1, 2, 3]), chunk(RUN, &[2])].concat();
            seeds.push(
                [
                    vec![options],
                    chunk(PAD, &40_000u16.to_le_bytes()),
                    act.clone(),
                    act.clone(),
                ]
                .concat(),
            );
            let said = tapped(&mut Pair::connected(options), |pair| {
                script::play(&act, pair)
            });
            let raw = said
                .iter()
                .flat_map(|(lane, bytes)| chunk(RAW, &[&[*lane], &bytes[..]].concat()));
            seeds.push([vec![options], chunk(MUTE, &[]), raw.collect()].concat());
        }
        let fragment = [
            &[UNRELIABLE_LANE],
            &craft::varints(&[2, 8001, 0, 7998 << 2])[..],
        ]
        .concat();
        let rest = [&[UNRELIABLE_LANE], &craft::varints(&[2, 8001, 1, 0])[..]].concat();
        seeds.push(
            [
                vec![options],
                chunk(PAD, &7997u16.to_le_bytes()),
                chunk(RAW, &fragment),
                chunk(RAW, &rest),
            ]
            .concat(),
        );
    }
    seeds
}

fn receive(pair: &mut Pair, format: u8, payload: &[u8]) -> Message {
    match pair
        .forge(ORDERED_LANE, &craft::framed(format, payload))
        .pop()
    {
        Some(Event::Message(message)) if message.bytes() == payload => message,
        other => panic!("any payload arrives as it was sent, not as {other:?}"),
    }
}

/// An input is a format, and a payload.
pub fn packet(mut input: &[u8]) {
    let [format] = script::take(&mut input);
    let mut pair = Pair::connected(0);
    let message = receive(&mut pair, format, input);
    if let Err(error) = message.decode::<(String, Vec<Option<i64>>)>() {
        assert_plain(error);
    }
    let Ok(packet) = message.packet().map_err(assert_plain) else {
        return;
    };
    assert_eq!(message.packet_kind(), Some(packet.kind()));
    pair.liar
        .send_packet(To::All, Lane::Reliable, &packet)
        .unwrap();
    pair.run(1);
    let Some(Event::Message(again)) = pair.take_events().pop() else {
        panic!("the packet was lost")
    };
    // As text, because NaN differs from itself.
    assert_eq!(
        format!("{:?}", again.packet().unwrap()),
        format!("{packet:?}")
    );
}

pub fn packet_seeds() -> Vec<Vec<u8>> {
    let packet = Packet::new(300)
        .with(-5)
        .with(0.5)
        .with(true)
        .with("é")
        .with(vec![1, 2]);
    let packet = packet
        .with([1.0, 2.0])
        .with([1.0, 2.0, f32::NAN])
        .with(PeerId::new(9));
    let (mut pair, value) = (Pair::connected(0), ("text", vec![Some(1i64), None]));
    pair.liar
        .send_packet(To::All, Lane::Reliable, &packet)
        .unwrap();
    pair.liar
        .send_json(To::All, Lane::Reliable, &value)
        .unwrap();
    pair.liar
        .send_binary(To::All, Lane::Reliable, &value)
        .unwrap();
    pair.run(1);
    let seed = |event| match event {
        Event::Message(message) => [&[message.format() as u8], message.bytes()].concat(),
        other => panic!("{other:?}"),
    };
    pair.take_events().into_iter().map(seed).collect()
}
