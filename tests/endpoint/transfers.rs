//! Bulk transfers.

use tickwire::PeerId;
use tickwire::endpoint::{Bytes, CancelCause, Event, Lane, SendError, TransferId};
use tickwire::sim::Link;

use crate::allocations::retained_bytes;
use crate::raw::{Raw, varint};
use crate::rig::{Game, HOST, Rig, config, ms, noise, secs};

fn cancelled(game: &Game) -> Vec<(TransferId, CancelCause)> {
    let cancellation = |event: &Event| match *event {
        Event::TransferCancelled { id, cause, .. } => Some((id, cause)),
        _ => None,
    };
    game.events.iter().filter_map(cancellation).collect()
}

fn started(game: &Game) -> Option<TransferId> {
    game.events.iter().rev().find_map(|event| match event {
        Event::TransferStarted { id, .. } => Some(*id),
        _ => None,
    })
}

fn whole(game: &Game) -> Vec<(u64, &[u8])> {
    let transfers = game.events.iter().filter_map(|event| match event {
        Event::TransferReceived { tag, data, .. } => Some((*tag, &data[..])),
        _ => None,
    });
    transfers.collect()
}

#[test]
fn transfers_arrive_in_order_with_progress_on_both_sides() {
    let (mut rig, peer) = Rig::pair(1, Link::wan());
    let data = noise(1, 9_000_000);
    let big = rig.clients[0].send_transfer(HOST, 7, data.clone()).unwrap();
    let empty = rig.clients[0].send_transfer(HOST, 8, Vec::new()).unwrap();
    let mut seen = Vec::new();
    rig.until(secs(30), |rig| {
        if let Some(received) = started(&rig.host).and_then(|id| rig.host.transfer_progress(id))
            && let Some(sent) = rig.clients[0].transfer_progress(big)
        {
            assert!(received.done_bytes <= sent.done_bytes && received.total_bytes == 9_000_000);
            seen.push(received.done_bytes);
        }
        rig.clients[0].events.len() == 3
    });
    assert!(seen.len() > 20 && seen.is_sorted());
    assert!(whole(&rig.host) == [(7, &data[..]), (8, &[])]);
    assert_eq!(
        started(&rig.host).map(|id| (id.peer(), id.is_outgoing())),
        Some((peer, false))
    );
    assert!(matches!(
        rig.clients[0].events[1..],
        [Event::TransferDelivered { id: first, .. }, Event::TransferDelivered { id: second, .. }]
            if [first, second] == [big, empty]
    ));
    assert_eq!(
        (
            rig.clients[0].transfer_progress(big),
            rig.clients[0].cancel_transfer(big)
        ),
        (None, false)
    );
}

#[test]
fn either_side_cancels_and_the_next_transfer_goes_on() {
    for by_sender in [true, false] {
        let (mut rig, peer) = Rig::pair(1, Link::narrow());
        let outgoing = rig.host.send_transfer(peer, 1, vec![0; 50 << 20]).unwrap();
        let unstarted = rig.host.send_transfer(peer, 2, vec![0; 50 << 20]).unwrap();
        rig.host.send_transfer(peer, 3, &b"next"[..]).unwrap();
        rig.run(secs(1));
        let incoming = started(&rig.clients[0]).unwrap();
        assert!(rig.host.cancel_transfer(unstarted));
        assert!(match by_sender {
            true => rig.host.cancel_transfer(outgoing),
            false => rig.clients[0].cancel_transfer(incoming),
        });
        rig.run(secs(2));
        let (told, id, canceller) = match by_sender {
            true => (&rig.clients[0], incoming, &rig.host),
            false => (&rig.host, outgoing, &rig.clients[0]),
        };
        assert_eq!(cancelled(told), [(id, CancelCause::Peer)]);
        assert_eq!(cancelled(canceller), []);
        assert_eq!(whole(&rig.clients[0]), [(3, &b"next"[..])]);
    }
}

#[test]
fn both_sides_limits_hold() {
    let mut rig = Rig::new(1, config().with_max_transfer_bytes(1000));
    let peer = rig.join(Link::lan(), config()).unwrap();
    let too_large = SendError::TooLarge {
        len: 1001,
        limit: 1000,
    };
    assert_eq!(
        rig.host.send_transfer(peer, 0, vec![0; 1001]),
        Err(too_large)
    );
    let id = rig.clients[0]
        .send_transfer(HOST, 0, vec![0; 1001])
        .unwrap();
    for _ in 0..63 {
        rig.clients[0]
            .send_transfer(HOST, 1, vec![0; 1000])
            .unwrap();
    }
    let too_many = SendError::TooManyTransfers {
        peer: HOST,
        limit: 64,
    };
    assert_eq!(
        rig.clients[0].send_transfer(HOST, 1, Vec::new()),
        Err(too_many)
    );
    rig.run(secs(2));
    let cause = CancelCause::TooLarge { limit: 1000 };
    assert_eq!(cancelled(&rig.clients[0]), [(id, cause)]);
    assert_eq!(whole(&rig.host).len(), 63);
}

#[test]
fn a_host_that_takes_no_uploads_still_sends_its_map() {
    let mut rig = Rig::new(1, config().with_max_incoming_transfer_bytes(0));
    let peer = rig.join(Link::lan(), config()).unwrap();
    rig.host.send_transfer(peer, 1, &b"map"[..]).unwrap();
    let id = rig.clients[0].send_transfer(HOST, 2, vec![0]).unwrap();
    rig.run(secs(1));
    assert_eq!(whole(&rig.clients[0]), [(1, &b"map"[..])]);
    let cause = CancelCause::TooLarge { limit: 0 };
    assert_eq!(cancelled(&rig.clients[0]), [(id, cause)]);
    assert!(whole(&rig.host).is_empty());
}

#[test]
fn a_transfer_yields_to_messages() {
    let (mut rig, peer) = Rig::pair(1, Link::narrow());
    rig.host.send_transfer(peer, 0, vec![0; 50 << 20]).unwrap();
    rig.run(secs(5));
    let id = started(&rig.clients[0]).unwrap();
    let before = rig.clients[0].transfer_progress(id).unwrap().done_bytes;
    rig.host
        .send(peer, Lane::Reliable, &vec![0; 1 << 20])
        .unwrap();
    let took = rig.until(secs(10), |rig| !rig.clients[0].received().is_empty());
    let meanwhile = rig.clients[0].transfer_progress(id).unwrap().done_bytes - before;
    assert!(
        took < ms(2600) && meanwhile < 100_000,
        "{took:?} {meanwhile}"
    );
}

#[test]
fn an_untaken_transfer_holds_up_the_next() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    rig.clients[0].takes_events = false;
    let ids = [(); 3].map(|()| rig.host.send_transfer(peer, 0, vec![0; 10 << 20]).unwrap());
    rig.run(secs(200));
    let second = rig.host.transfer_progress(ids[1]).unwrap();
    assert!(second.done_bytes <= 4 << 20, "{second:?}");
    rig.clients[0].takes_events = true;
    rig.until(secs(20), |rig| whole(&rig.clients[0]).len() == 3);
}

const MIB: usize = 1 << 20;

/// A host, and clients that have each begun to upload `len` bytes.
fn uploading(clients: usize, len: usize) -> (Rig, Vec<TransferId>) {
    let (mut rig, data) = (Rig::new(1, config()), Bytes::from(vec![0; len]));
    for _ in 0..clients {
        rig.join(Link::lan(), config()).unwrap();
    }
    let upload = |client: &mut Game| client.send_transfer(HOST, 0, data.clone()).unwrap();
    let ids = rig.clients.iter_mut().map(upload).collect();
    (rig, ids)
}

fn sent_bytes(rig: &Rig, client: usize, id: TransferId) -> usize {
    rig.clients[client]
        .transfer_progress(id)
        .unwrap()
        .done_bytes as usize
}

#[test]
fn thirty_two_uploads_of_256_mib_hold_the_memory_of_one_and_the_rest_wait() {
    let (mut rig, ids) = uploading(32, 256 * MIB);
    // A finished transfer counts until the game takes it, and no wait is too long.
    rig.host.takes_events = false;
    let retained = retained_bytes(|| rig.run(secs(180)));
    // Each client may hold 5 MiB. Its own buffers and the simulated network's count here too.
    assert!(
        (256 * MIB..(256 + 32 * 6) * MIB).contains(&(retained as usize)),
        "{retained}"
    );
    let is_done = |client: usize| rig.clients[client].transfer_progress(ids[client]).is_none();
    let waiting = Vec::from_iter((0..32).filter(|&client| !is_done(client)));
    assert_eq!((waiting.len(), rig.host.peers().count()), (31, 32));

    let moving = |rig: &Rig| {
        waiting
            .iter()
            .filter(|&&it| sent_bytes(rig, it, ids[it]) > 5 * MIB)
            .count()
    };
    assert_eq!(moving(&rig), 0);
    rig.host.takes_events = true;
    rig.run(secs(3));
    assert_eq!((whole(&rig.host).len(), moving(&rig)), (1, 1));
}

#[test]
fn uploads_that_wait_all_arrive_even_from_clients_that_are_closing() {
    let (mut rig, _) = uploading(3, 130 * MIB);
    rig.clients.iter_mut().for_each(|client| client.close(""));
    let mut arrived = Vec::new();
    let took = rig.until(secs(120), |rig| {
        arrived.extend(whole(&rig.host).iter().map(|it| it.1.len()));
        rig.host.events.clear();
        rig.clients.iter().all(|client| client.is_closed())
    });
    assert_eq!(arrived, [130 * MIB; 3]);
    assert!(
        took > secs(20),
        "the last must wait longer than a close would: {took:?}"
    );
}

/// A client that sends the start of a 256 MiB upload, and then only signs of life.
fn dawdler(rig: &mut Rig, sent_bytes: usize) -> Raw {
    let mut raw = Raw::admitted(rig);
    raw.send(7, &[&b"\0\0\0"[..], &varint(256 * MIB as u64)].concat());
    for _ in 0..sent_bytes / 65_536 {
        raw.send(7, &[2; 65_537]);
        raw.step(rig);
    }
    rig.run(secs(1));
    raw
}

#[test]
fn an_offer_alone_holds_up_nobody() {
    let mut rig = Rig::new(1, config());
    let _offerer = dawdler(&mut rig, 0);
    rig.join(Link::lan(), config()).unwrap();
    rig.clients[0]
        .send_transfer(HOST, 0, vec![0; 8 * MIB])
        .unwrap();
    rig.until(secs(10), |rig| whole(&rig.host).len() == 1);
}

#[test]
fn a_waiting_upload_can_be_cancelled_a_small_one_passes_and_a_dawdler_loses_its_turn() {
    let mut rig = Rig::new(1, config());
    let mut raw = dawdler(&mut rig, MIB);
    let dawdling = started(&rig.host).unwrap();
    rig.join(Link::lan(), config()).unwrap();
    let uploads = [(1, 8), (2, 5), (3, 8)];
    let [first, ..] = uploads.map(|(tag, mib)| {
        rig.clients[0]
            .send_transfer(HOST, tag, vec![0; mib * MIB])
            .unwrap()
    });
    rig.run(secs(10));
    assert!(sent_bytes(&rig, 0, first) <= 5 * MIB);
    assert!(rig.clients[0].cancel_transfer(first));
    rig.until(secs(10), |rig| whole(&rig.host).len() == 1);

    let waited = rig.until(secs(120), |rig| {
        raw.send(7, &[2, 0]);
        whole(&rig.host).len() == 2
    });
    assert!(waited > secs(90), "{waited:?}");
    assert_eq!(
        cancelled(&rig.host)[1..],
        [(dawdling, CancelCause::OutOfMemory)]
    );
}

#[test]
fn a_client_that_says_wait_does_not_hold_up_a_closing_host() {
    let mut rig = Rig::new(1, config());
    let mut raw = Raw::admitted(&mut rig);
    rig.host
        .send_transfer(PeerId::new(1), 0, vec![0; 8 * MIB])
        .unwrap();
    rig.host.close("");
    rig.until(secs(20), |rig| {
        raw.try_send(1, b"\x10\0").ok();
        rig.host.is_closed()
    });
    assert_eq!(raw.close_code(&mut rig).0, 2);
}
