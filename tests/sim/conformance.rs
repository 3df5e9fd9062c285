//! The simulated network passes the conformance suite, and broken transports do not.

use std::time::Instant;

use tickwire::sim::{Link, Network, NodeId, SimTransport};
use tickwire::transport::conformance::{self, Harness, Rule, SetupError};
use tickwire::transport::{Both, Transport};

use crate::broken::{Broken, Bug};
use crate::pair::ms;

/// Dials each new listener over `link`, and passes both ends through `wrap`.
struct Simulated<F> {
    net: Network,
    link: Link,
    host: Option<NodeId>,
    wrap: F,
}

fn simulated<F: FnMut(SimTransport) -> Box<dyn Transport>>(
    net: &Network,
    link: Link,
    wrap: F,
) -> Simulated<F> {
    Simulated {
        net: net.clone(),
        link,
        host: None,
        wrap,
    }
}

impl<F: FnMut(SimTransport) -> Box<dyn Transport>> Harness for Simulated<F> {
    type Listener = Box<dyn Transport>;
    type Client = Box<dyn Transport>;

    fn listen(&mut self) -> Result<Self::Listener, SetupError> {
        let listener = self.net.listen();
        self.host = Some(listener.node());
        Ok((self.wrap)(listener))
    }

    fn connect(&mut self, _: &Self::Listener) -> Result<Self::Client, SetupError> {
        Ok((self.wrap)(self.net.connect(self.host.unwrap(), self.link)))
    }

    fn wait(&mut self) -> Instant {
        self.net.advance(ms(1));
        self.net.now()
    }
}

#[test]
fn the_simulated_network_conforms_on_every_preset() {
    for link in [
        Link::perfect(),
        Link::lan(),
        Link::wan(),
        Link::laggard(),
        Link::narrow(),
    ] {
        conformance::run(&mut simulated(&Network::new(0), link, |node| {
            Box::new(node)
        }))
        .unwrap();
    }
}

#[test]
fn both_conforms_on_either_side() {
    let net = Network::new(0);
    for is_first in [true, false] {
        let wrap = |node: SimTransport| -> Box<dyn Transport> {
            match node.local_addr() {
                None => Box::new(node),
                Some(_) if is_first => Box::new(Both::new(node, net.listen())),
                Some(_) => Box::new(Both::new(net.listen(), node)),
            }
        };
        conformance::run(&mut simulated(&net, Link::wan(), wrap)).unwrap();
    }
}

fn rules_broken_by(bug: Option<Bug>) -> Vec<Rule> {
    let wrap = |node| -> Box<dyn Transport> { Box::new(Broken::new(node, bug)) };
    match conformance::run(&mut simulated(&Network::new(0), Link::lan(), wrap)) {
        Ok(()) => Vec::new(),
        Err(failures) => failures
            .as_slice()
            .iter()
            .map(|failure| failure.rule)
            .collect(),
    }
}

#[test]
fn every_rule_catches_a_bug() {
    assert_eq!(rules_broken_by(None), []);
    for (bug, rule) in [
        (Bug::AcceptsUnasked, Rule::Handshake),
        (Bug::AlwaysListens, Rule::Handshake),
        (Bug::DropsCloseText, Rule::Refusal),
        (Bug::CorruptsLongMessages, Rule::ReliableOrder),
        (Bug::RepeatsUnreliable, Rule::Unreliable),
        (Bug::SwallowsEmptyMessages, Rule::Sizes),
        (Bug::UsesOneLane, Rule::Lanes),
        (Bug::HidesFullBuffer, Rule::Backpressure),
        (Bug::ReportsNothingPending, Rule::Status),
        (Bug::PollDiscardsEvents, Rule::EventsWait),
        (Bug::DropsCloseText, Rule::CloseReason),
        (Bug::ReportsOwnClose, Rule::SilenceAfterClose),
        (Bug::NeverLingers, Rule::Linger),
        (Bug::IgnoresTopBitOfIds, Rule::UnknownConnection),
        (Bug::AnswersTheNewestClient, Rule::SeveralClients),
        (Bug::PretendsToReconnect, Rule::Reconnect),
    ] {
        let broken = rules_broken_by(Some(bug));
        assert!(broken.contains(&rule), "{bug:?} broke only {broken:?}");
    }
}
