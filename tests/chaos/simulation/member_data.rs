//! Checks that everyone learns each member's own id and data.

use tickwire::{Event, MemberId};

use super::peer::Peer;
use super::stage::Stage;
use super::timeline::Sitter;

impl Stage {
    /// Whether every live peer shows the last data that each of the others gave.
    pub fn is_data_shared(&self) -> bool {
        let live = || self.peers.iter().filter(|peer| peer.is_live());
        let shows = |viewer: &Peer, name: &str, data: &[u8]| {
            let mut members = viewer.session.iter().flat_map(|it| it.members());
            members.any(|member| member.name() == name && member.data() == data)
        };
        live().all(|owner| {
            let mut last = owner.data.last().into_iter();
            last.all(|data| live().all(|viewer| shows(viewer, &owner.name, data)))
        })
    }

    /// A newcomer in the ticks has the id that the host gave it, and data that it gave.
    pub fn check_newcomer(&self, sitter: &Sitter, data: &[u8]) {
        let name = &sitter.name;
        let is_host = !self.plan.has_relay && self.peers[0].name == *name;
        let mut ids = self.ids();
        assert!(
            is_host || ids.any(|it| it == (sitter.member, &**name)),
            "{name}'s id"
        );
        let mut given = self.lives(name).flat_map(|peer| &peer.data);
        let is_heir = self.plan.save.iter().any(|it| it.seat_of(name).is_some());
        let is_own = data.is_empty() || given.any(|it| it == data) || is_heir;
        assert!(is_own, "{name} joined with another's data");
    }

    /// The ids of those whom the host admitted or read from a save.
    fn ids(&self) -> impl Iterator<Item = (MemberId, &str)> {
        let saved = self.plan.save.iter().flat_map(|it| it.seats.values());
        let admitted = self
            .host_news()
            .iter()
            .filter_map(|(_, event)| match event {
                Event::MemberJoined(member) => Some((member.id(), member.name())),
                _ => None,
            });
        saved.map(|it| (it.member, &*it.name)).chain(admitted)
    }

    pub fn check_ids(&self) {
        for (id, name) in self.ids() {
            let is_reused = self.ids().any(|other| other.0 == id && other.1 != name);
            assert!(!is_reused, "{name} has another's id");
        }
    }
}
