//! The fuzzer's way to the parsers of this transport.

use std::time::Duration;

use web_time::Instant;

use super::channel::{Channel, SharedChannel, Side};
use super::entry::{Entry, MAX_RECORD_BYTES, Piece};
use super::inbox::Arrivals;
use super::native::upgrade::RequestHead;
use super::tunnel::Tunnel;
use super::url::Url;
use crate::text::Escaped;
use crate::transport::Delivery;
use crate::wire::{Reader, Writer, written};

/// Takes any bytes as a URL, an HTTP request, a hello, and a run of decrypted records.
pub fn websocket(input: &[u8]) {
    match String::from_utf8_lossy(input).parse::<Url>() {
        Ok(url) => assert_eq!(url.to_string().parse(), Ok(url)),
        Err(error) => assert_eq!(Escaped(&error.to_string()).to_string(), error.to_string()),
    }
    let (peer, mut head) = (([10, 0, 0, 1], 1).into(), RequestHead::default());
    (input.chunks(100)).find_map(|bytes| head.push(bytes, peer, &[[10, 0, 0, 1].into()]));
    for side in [Side::Listener, Side::Dialler] {
        let now = Instant::now();
        let fresh = || Channel::new(side, Duration::from_secs(10), now);
        let mut tunnel = Tunnel::new(SharedChannel::new(fresh()), side, false);
        for _ in 0..2 {
            while tunnel.next_outgoing(now).is_some() {}
            tunnel.receive(input, now);
        }
        let mut channel = tunnel.channel().lock();
        assert!(!channel.has_opened() && channel.accept().is_err());
        drop(channel);
        converse(fresh(), input, now);
    }
}

/// Feeds a busy channel the length-prefixed records in `input`.
fn converse(mut channel: Channel, input: &[u8], mut now: Instant) {
    let (mut records, mut arrivals, mut out) =
        (Reader::new(input), Arrivals::default(), Vec::new());
    while let Ok(record) = records.blob("", MAX_RECORD_BYTES)
        && channel.receive(record, now).is_ok()
    {
        _ = channel.accept();
        _ = channel.send(0, Delivery::Reliable, &[0; 3000], || now);
        now += Duration::from_millis(record.len() as u64 * 10);
        channel.tick(now, String::new);
        for _ in 0..4 {
            out.clear();
            channel.next_record(&mut out, now);
            assert!(out.len() <= MAX_RECORD_BYTES);
        }
        channel.collect(&mut arrivals);
        while let Some((_, _, message)) = arrivals.take() {
            assert!(message.len() <= input.len());
        }
        assert!(channel.status().send_rate > 0);
    }
}

/// One valid input of each kind.
pub fn websocket_seeds() -> Vec<Vec<u8>> {
    let piece = |is_last| {
        Entry::Piece(Piece {
            lane: 3,
            delivery: Delivery::Reliable,
            is_last,
            bytes: b"piece",
        })
    };
    let receipt = |records| Entry::Receipt {
        records,
        held: Duration::from_millis(1),
    };
    let (code, text) = (7, "bye");
    let records = |first: Entry<'_>| {
        let rest = [piece(false), receipt(1), piece(true), receipt(4)];
        written(|out| {
            for entry in [[first].as_slice(), &rest, &[Entry::Close { code, text }]].concat() {
                out.put_blob(&written(|record| entry.encode(record)));
            }
        })
    };
    vec![
        records(Entry::Ping),
        records(Entry::Accept),
        [&b"tickwire\x01\x01"[..], &[9; 32]].concat(),
        " WSS://[::1]:8443/game?room=1#top".into(),
        "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nX-Forwarded-For: 1.1.1.1, [::1]:2\r\n\r\n"
            .into(),
    ]
}
