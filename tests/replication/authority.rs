//! One owner and one value, whatever the network does.

use std::collections::{BTreeSet, VecDeque};

use tickwire::PeerId;
use tickwire::replication::{Claims, Merged, Owned, ReplicationError};
use tickwire::sim::Rng;

const HOST: PeerId = PeerId::HOST;
const ANA: PeerId = PeerId::new(1);
const BO: PeerId = PeerId::new(2);

fn made_up(epoch: u32, owner: PeerId, sequence: u32, author: PeerId) -> Owned<u32> {
    tickwire::decode(&tickwire::encode(&(epoch, epoch, owner, sequence, author, 0u32)).unwrap())
        .unwrap()
}

/// Clients send to the host and the host to all, and each message takes any time.
struct Star {
    rng: Rng,
    claims: Claims,
    copies: Vec<Owned<u32>>,
    on_the_way: Vec<(PeerId, usize, Owned<u32>)>,
}

impl Star {
    fn send(&mut self, from: usize) {
        let receivers = if from == 0 {
            1..self.copies.len()
        } else {
            0..1
        };
        let copy = tickwire::encode(&self.copies[from]).unwrap();
        let message = |to| {
            (
                PeerId::new(from as u64),
                to,
                tickwire::decode(&copy).unwrap(),
            )
        };
        self.on_the_way.extend(receivers.map(message));
    }

    fn deliver_any(&mut self, loss: f64) {
        let index = self.rng.below(self.on_the_way.len() as u64) as usize;
        let (from, to, update) = self.on_the_way[index].clone();
        if !self.rng.chance(0.1) {
            self.on_the_way.swap_remove(index);
        }
        if !self.rng.chance(loss) {
            let merged = self.copies[to].merge(from, update, self.claims).unwrap();
            if to == 0 && merged != Merged::Stale {
                self.send(0);
            }
        }
    }

    fn send_all_again(&mut self) {
        (0..self.copies.len()).for_each(|peer| self.send(peer));
        while !self.on_the_way.is_empty() {
            self.deliver_any(0.0);
        }
    }
}

#[test]
fn all_peers_settle_on_one_owner_and_the_newest_value() {
    let mut last_owners = BTreeSet::new();
    for seed in 0..2000 {
        let mut rng = Rng::new(seed);
        let [epoch, sequence] = [(); 2].map(|()| [8, 1 << 31, 0][rng.below(3) as usize] as u32);
        let first = made_up(epoch.wrapping_sub(3), ANA, sequence.wrapping_sub(5), ANA);
        let (peers, loss, handoffs) = (
            2 + rng.below(4),
            rng.between(0.0, 0.8),
            rng.below(3) as f64 / 10.0,
        );
        let mut star = Star {
            rng: rng.fork(),
            claims: [Claims::Allow, Claims::Refuse][rng.below(2) as usize],
            copies: vec![first; peers as usize],
            on_the_way: Vec::new(),
        };
        let mut newest = 0;
        for value in 1..200 {
            let me = PeerId::new(rng.below(peers));
            let copy = &mut star.copies[me.get() as usize];
            if rng.chance(handoffs) {
                copy.hand_to(me, PeerId::new(rng.below(peers)));
            } else if copy.set(me, value).is_ok() {
                newest = value;
            }
            star.send(me.get() as usize);
            while !star.on_the_way.is_empty() && rng.chance(0.7) {
                star.deliver_any(loss);
            }
        }
        star.send_all_again();
        assert!(
            star.copies.iter().all(|it| *it == star.copies[0]),
            "seed {seed}"
        );
        assert!(
            handoffs > 0.0 || *star.copies[0].value() == newest,
            "seed {seed}"
        );

        let owner = star.copies[0].owner();
        star.copies[owner.get() as usize].set(owner, 1000).unwrap();
        star.send_all_again();
        assert!(
            star.copies
                .iter()
                .all(|it| (it.owner(), *it.value()) == (owner, 1000)),
            "seed {seed}"
        );
        last_owners.insert(owner);
    }
    assert_eq!(last_owners.len(), 5);
}

#[test]
fn of_two_claims_at_once_the_lower_peer_wins_in_either_order() {
    let claim = |peer| {
        let mut ball = Owned::new(HOST, 0);
        ball.hand_to(peer, peer);
        (0..peer.get()).for_each(|_| ball.set(peer, peer.get()).unwrap());
        ball
    };
    for (order, second) in [
        ([ANA, BO], Merged::Stale),
        ([BO, ANA], Merged::HandedOver { from: BO }),
    ] {
        let mut ball = Owned::new(HOST, 0);
        let merged = order.map(|peer| ball.merge(peer, claim(peer), Claims::Allow).unwrap());
        assert_eq!(merged, [Merged::HandedOver { from: HOST }, second]);
        assert_eq!(ball, claim(ANA));
    }
}

#[test]
fn a_refused_claim_is_undone_and_an_owner_may_still_hand_over() {
    let mut host = Owned::new(ANA, 1);
    let (mut ana, mut bo) = (host.clone(), host.clone());
    assert!(matches!(
        bo.set(BO, 2),
        Err(ReplicationError::NotOwner { owner: ANA, .. })
    ));
    bo.hand_to(BO, BO);
    bo.set(BO, 2).unwrap();
    assert_eq!(
        host.merge(BO, bo.clone(), Claims::Refuse),
        Ok(Merged::Refused)
    );
    assert_eq!(
        bo.merge(HOST, host.clone(), Claims::Refuse),
        Ok(Merged::HandedOver { from: BO })
    );
    assert_eq!((bo.owner(), *bo.value()), (ANA, 1));

    assert_eq!(
        ana.merge(HOST, host.clone(), Claims::Refuse),
        Ok(Merged::Stale)
    );
    ana.hand_to(ANA, BO);
    assert_eq!(
        host.merge(ANA, ana, Claims::Refuse),
        Ok(Merged::HandedOver { from: ANA })
    );
}

#[test]
fn a_client_cant_speak_for_another_or_run_the_count_round() {
    let forgeries = [
        made_up(0, ANA, 1, ANA),
        made_up(0, ANA, 1, BO),
        made_up(1, BO, 0, HOST),
        made_up(1025, BO, 0, BO),
    ];
    for forgery in forgeries {
        let mut ball = Owned::new(ANA, 7);
        assert_eq!(
            ball.merge(BO, forgery, Claims::Allow),
            Err(ReplicationError::Forged(BO))
        );
        assert_eq!(ball, Owned::new(ANA, 7));
    }
}

#[test]
fn a_client_that_keeps_claiming_costs_the_owner_nothing() {
    let mut host = Owned::new(ANA, 0);
    let (mut ana, mut bo) = (host.clone(), host.clone());
    // The owner's line takes five frames each way, and the other's none.
    let [mut up, mut down] = [(); 2].map(|()| VecDeque::from(vec![host.clone(); 5]));
    for value in 1..100 {
        ana.set(ANA, value).unwrap();
        up.push_back(ana.clone());
        bo.hand_to(BO, BO);
        assert_eq!(
            host.merge(BO, bo.clone(), Claims::Refuse),
            Ok(Merged::Refused)
        );
        host.merge(ANA, up.pop_front().unwrap(), Claims::Refuse)
            .unwrap();
        down.push_back(host.clone());
        bo.merge(HOST, host.clone(), Claims::Refuse).unwrap();
        ana.merge(HOST, down.pop_front().unwrap(), Claims::Refuse)
            .unwrap();
        assert_eq!((*ana.value(), *host.value()), (value, (value - 5).max(0)));
    }
}
