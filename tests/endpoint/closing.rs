//! However a connection ends, the data comes first and then the true reason.

use std::collections::BTreeMap;

use tickwire::endpoint::{Event, KickError, Lane, SendError, To};
use tickwire::sim::{Link, Rng};
use tickwire::{PeerId, Reason};

use crate::rig::{Game, HOST, Rig, config, ms, secs};

fn queue_a_bit_of_everything(game: &mut Game, peer: PeerId) {
    for number in 0..100 {
        game.send(peer, Lane::Reliable, &[number; 2000]).unwrap();
        game.send(peer, Lane::ReliableUnordered, &[number; 50])
            .unwrap();
    }
    game.send_transfer(peer, 0, vec![0; 100_000]).unwrap();
}

#[track_caller]
fn assert_all_came_and_then(game: &Game, reason: Reason) {
    assert_eq!(game.received().len(), 200);
    assert!(
        game.events
            .iter()
            .any(|event| matches!(event, Event::TransferReceived { .. }))
    );
    assert!(
        matches!(game.events.last(), Some(Event::Disconnected { reason: last, .. }) if *last == reason)
    );
}

#[test]
fn send_close_and_exit_under_loss_delivers_the_data_and_then_the_reason() {
    let text = "é".repeat(200);
    for seed in 0..40 {
        let (mut rig, peer) = Rig::pair(seed, Link::wan().with_loss(0.2));
        if seed % 2 == 0 {
            queue_a_bit_of_everything(&mut rig.host, peer);
            rig.host.close(&text);
            rig.until(secs(30), |rig| rig.host.is_closed());
            rig.network.kill(rig.host_node);
            rig.step();
            assert_all_came_and_then(&rig.clients[0], Reason::Closed(text.clone()));
        } else {
            queue_a_bit_of_everything(&mut rig.clients[0], HOST);
            rig.clients[0].close("");
            rig.until(secs(30), |rig| rig.clients[0].is_closed());
            rig.network.kill(rig.nodes[0]);
            rig.step();
            assert_all_came_and_then(&rig.host, Reason::Left);
        }
    }
}

#[test]
fn a_kick_frees_the_place_at_once_and_delivers_what_was_queued() {
    let mut rig = Rig::new(1, config().with_max_clients(1));
    let peer = rig.join(Link::wan(), config()).unwrap();
    rig.host.send(peer, Lane::Reliable, b"rules").unwrap();
    rig.host.send_transfer(peer, 0, vec![0; 100 << 20]).unwrap();
    rig.clients[0]
        .send(HOST, Lane::Reliable, b"last words")
        .unwrap();
    assert_eq!(rig.clients[0].kick(HOST, ""), Err(KickError::NotTheHost));
    assert_eq!(rig.host.kick(peer, "spam"), Ok(()));
    assert_eq!(rig.host.kick(peer, ""), Err(KickError::NotConnected(peer)));
    assert_eq!(
        rig.host.send(peer, Lane::Reliable, b""),
        Err(SendError::NotConnected(peer))
    );
    assert_eq!(rig.join(Link::lan(), config()), Ok(PeerId::new(2)));
    rig.run(secs(1));
    let kicked = Some(Reason::Kicked("spam".into()));
    assert_eq!(
        (rig.clients[0].received().len(), rig.clients[0].reason()),
        (1, kicked.clone())
    );
    assert_eq!((rig.host.received().len(), rig.host.reason()), (0, kicked));
    assert!(rig.clients[0].is_closed() && rig.clients[0].local_id().is_none());
}

#[test]
fn a_close_gives_up_on_a_peer_that_takes_nothing_or_is_gone() {
    for is_gone in [false, true] {
        let mut rig = Rig::new(1, config().with_timeout(None));
        let peer = rig.join(Link::lan(), config()).unwrap();
        rig.clients[0].takes_events = false;
        if is_gone {
            rig.network.kill(rig.nodes[0]);
        }
        (0..3).for_each(|_| rig.host.send(peer, Lane::Reliable, &[0; 1 << 20]).unwrap());
        rig.host.close("");
        assert!(rig.until(secs(17), |rig| rig.host.is_closed()) > secs(9));
    }
}

#[test]
fn a_close_gives_up_on_a_peer_that_takes_nothing_and_keeps_sending() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    rig.clients[0].takes_events = false;
    (0..3).for_each(|_| rig.host.send(peer, Lane::Reliable, &[0; 1 << 20]).unwrap());
    rig.host.close("");
    rig.until(secs(17), |rig| {
        _ = rig.clients[0].send(HOST, Lane::Reliable, &[0; 2000]);
        rig.host.is_closed()
    });
}

#[test]
fn a_close_does_not_wait_for_a_download_that_it_throws_away() {
    let far = Link::perfect().with_delay(ms(100));
    let (mut rig, peer) = Rig::pair(1, far);
    let id = rig.host.send_transfer(peer, 0, vec![0; 200 << 20]).unwrap();
    rig.until(secs(60), |rig| {
        rig.host.transfer_progress(id).unwrap().done_bytes > 40 << 20
    });
    rig.clients[0].close("");
    rig.until(secs(2), |rig| rig.clients[0].is_closed());
}

#[test]
fn a_close_does_not_time_out_a_peer_that_is_loading() {
    for (load, messages) in [(secs(6), 3), (secs(20), 0)] {
        let mut rig = Rig::new(1, config().with_timeout(secs(2)));
        let peer = rig.join(Link::lan(), config()).unwrap();
        rig.clients[0].polls = false;
        (0..3).for_each(|_| rig.host.send(peer, Lane::Reliable, &[0; 1 << 20]).unwrap());
        rig.host.close("bye");
        rig.run(load);
        rig.clients[0].polls = true;
        rig.until(secs(10), |rig| rig.clients[0].reason().is_some());
        assert_eq!(
            (rig.clients[0].received().len(), rig.clients[0].reason()),
            (messages, Some(Reason::Closed("bye".into())))
        );
    }
}

#[test]
fn two_sides_that_close_at_once_do_not_wait_for_each_other() {
    let (mut rig, _) = Rig::pair(1, Link::lan());
    for game in [&mut rig.host, &mut rig.clients[0]] {
        (0..3).for_each(|_| game.send(To::All, Lane::Reliable, &[0; 1 << 20]).unwrap());
        game.close("");
    }
    rig.until(secs(3), |rig| {
        rig.host.is_closed() && rig.clients[0].is_closed()
    });
}

#[test]
fn a_closed_host_tells_those_who_wait_and_those_who_come_later() {
    let mut rig = Rig::new(1, config().with_approval(true));
    rig.dial(Link::lan(), config());
    rig.run(secs(1));
    rig.host.close("bed time");
    let closed = Err(Reason::Closed("bed time".into()));
    assert_eq!(
        (rig.answer(0), rig.join(Link::lan(), config())),
        (closed.clone(), closed)
    );
}

#[test]
fn a_client_can_give_up_at_any_point_of_its_handshake() {
    for frames in 0..15 {
        let mut rig = Rig::new(1, config());
        rig.dial(Link::wan(), config());
        (0..frames).for_each(|_| rig.step());
        rig.clients[0].close("");
        rig.run(secs(12));
        let ends = rig.clients[0]
            .events
            .iter()
            .filter(|it| matches!(it, Event::Disconnected { .. }));
        assert_eq!(
            (ends.count(), rig.clients[0].reason()),
            (1, Some(Reason::Left))
        );
        assert!(rig.clients[0].is_closed() && rig.host.peers().count() == 0);
    }
}

#[test]
fn waiting_for_a_close_is_bounded() {
    let (mut rig, peer) = Rig::pair(1, Link::wan());
    rig.host
        .send(
            peer,
            Lane::Reliable,
            b"stuck, since nobody advances the network",
        )
        .unwrap();
    assert!(!rig.host.wait_closed(ms(20)));
}

#[test]
fn rapid_joining_and_leaving_keeps_each_peers_events_in_order() {
    let (mut rig, mut rng) = (Rig::new(1, config().with_max_clients(8)), Rng::new(1));
    for _ in 0..3000 {
        if rng.chance(0.3) {
            rig.dial(Link::wan().with_loss(0.1), config());
        }
        for client in &mut rig.clients {
            if let Some(peer) = client.local_id() {
                client
                    .send(HOST, Lane::ALL[rng.below(4) as usize], b"hi")
                    .unwrap();
                match rng.below(40) {
                    0 => client.close(""),
                    1 => drop(rig.host.kick(peer, "")),
                    _ => {}
                }
            }
        }
        rig.clients
            .retain(|client| !client.is_closed() && !rng.chance(0.005));
        rig.step();
    }
    rig.host.close("");
    rig.step();
    let mut is_connected = BTreeMap::new();
    for event in &rig.host.events {
        match event {
            Event::Connected { peer, .. } => {
                assert_eq!(peer.get(), is_connected.len() as u64 + 1);
                is_connected.insert(*peer, true);
            }
            Event::Message(message) => assert!(is_connected[&message.peer()]),
            Event::Disconnected { peer, .. } => {
                assert_eq!(is_connected.insert(*peer, false), Some(true))
            }
            other => panic!("{other:?}"),
        }
    }
    assert!(
        is_connected.len() > 200 && !is_connected.values().any(|&it| it),
        "{}",
        is_connected.len()
    );
}
