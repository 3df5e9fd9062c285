//! Two listeners as one.

use tickwire::GameId;
use tickwire::sim::{Link, Network};
use tickwire::transport::{Advert, Both, Delivery, Identity, Transport};

use crate::pair::{Seen, drain, ms, shake_hands};

#[test]
fn listeners_with_equal_ids_stay_apart_and_take_turns() {
    // Two fresh networks number their connections alike.
    let nets = [Network::new(0), Network::new(0)];
    let listeners = nets.each_ref().map(Network::listen);
    let nodes = listeners.each_ref().map(|listener| listener.node());
    let [first, second] = listeners;
    let mut host = Both::new(first, second);
    let [
        (mut loud, (to_loud, loud_id)),
        (mut quiet, (to_quiet, quiet_id)),
    ] = [0, 1].map(|side| {
        let mut client = nets[side].connect(nodes[side], Link::perfect());
        let ids = shake_hands(&nets[side], &mut host, &mut client);
        (client, ids)
    });
    assert!(loud_id == quiet_id && to_loud != to_quiet);

    for _ in 0..1000 {
        loud.send(loud_id, 0, Delivery::Reliable, b"loud").unwrap();
    }
    quiet
        .send(quiet_id, 0, Delivery::Reliable, b"quiet")
        .unwrap();
    host.send(to_quiet, 0, Delivery::Reliable, b"reply")
        .unwrap();
    nets.iter().for_each(|net| net.advance(ms(100)));
    let seen = drain(&nets[0], &mut host);
    let is_quiet =
        |seen: &Seen| matches!(seen, Seen::Message { payload, .. } if payload == b"quiet");
    assert!(seen.len() == 1001 && seen[..2].iter().any(is_quiet));
    assert_eq!(
        (
            drain(&nets[0], &mut loud).len(),
            drain(&nets[1], &mut quiet).len()
        ),
        (0, 1)
    );

    nets[1].set_identity(quiet.node(), Identity::Unknown);
    assert_eq!(host.identity(to_quiet), Identity::Unknown);
    assert!(matches!(host.identity(to_loud), Identity::Address(_)));
    host.advertise(&Advert::new(GameId::new("arena", "1"), "Ana", 4));
    assert!(nets[0].advert(nodes[0]).is_some() && nets[1].advert(nodes[1]).is_some());
}
