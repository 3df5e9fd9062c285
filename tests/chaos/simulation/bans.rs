//! Bans an address, tries to get past the ban, and lifts it again.

use std::time::Duration;

use tickwire::MemberId;

use super::faults::Fault;
use super::spans::Span;
use super::stage::Stage;

pub const BAN_TEXT: &str = "stay out";

#[derive(Debug)]
pub struct Ban {
    member: MemberId,
    address: usize,
    span: Span,
}

impl Stage {
    /// Bans a member who has an address to itself.
    pub fn ban(&mut self, index: usize) {
        let (name, address) = (self.peers[index].name.clone(), self.peers[index].address);
        let is_shared = self
            .peers
            .iter()
            .any(|it| it.address == address && it.name != name);
        // The host knows no address of a saved player who has yet to come.
        let is_known = self.lives(&name).any(|it| it.was_admitted());
        let Some(member) = self.member(&name).filter(|_| is_known && !is_shared) else {
            return;
        };
        if !self.host().is_some_and(|mut host| host.ban(&member)) {
            return;
        }
        self.tell(format!("{name} is banned"));
        self.bans.push(Ban {
            member: member.id(),
            address,
            span: self.network.elapsed()..Duration::MAX,
        });
        self.later(Fault::Disguise(index), 0, 1500);
        if self.rng.chance(0.4) {
            self.later(Fault::Unban(self.bans.len() - 1), 0, 1500);
        }
    }

    pub fn unban(&mut self, number: usize) {
        let member = self.bans[number].member;
        if let Some(mut host) = self.host() {
            host.unban(member);
            self.bans[number].span.end = self.network.elapsed();
        }
    }

    /// The bans, lifted or not, on the address of whoever has this name.
    pub fn bans_on(&self, name: &str) -> impl Iterator<Item = &Span> {
        let address = self.lives(name).next().map(|peer| peer.address);
        let bans = self
            .bans
            .iter()
            .filter(move |it| Some(it.address) == address);
        bans.map(|ban| &ban.span)
    }

    pub fn is_banned_throughout(&self, name: &str, when: &Span) -> bool {
        self.bans_on(name)
            .any(|ban| ban.start < when.start && when.end < ban.end)
    }
}
