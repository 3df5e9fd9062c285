//! The sequencer's parts together, as they are written down for a successor or for the disk.

use super::current::CurrentMatch;
use super::door::Door;
use super::members::Members;
use crate::ids::MemberId;
use crate::lockstep::config::HouseRules;
use crate::lockstep::keeping::{Anchor, Chronicle, Stamp};
use crate::lockstep::offer::Offer;
use crate::lockstep::succession::{Entry, Estate};

pub(super) struct Household<'a> {
    pub(crate) door: &'a Door,
    pub(crate) members: &'a Members,
    pub(crate) current: &'a CurrentMatch,
    pub(crate) is_reunion: bool,
}

impl Household<'_> {
    pub(super) fn estate(&self, rules: HouseRules, entry: Entry) -> Estate {
        Estate {
            rules,
            entry,
            lineage: self.door.lineage().cloned().unwrap_or_default(),
            first_frame: self.current.sealer().first_frame(),
            began_from_save: self.current.began_from_save(),
            is_reunion: self.is_reunion,
            end: self.current.course().planned_end().cloned(),
            last_member: self.members.last_id(),
            members: self.members.all().map(|it| it.1.heirloom()).collect(),
            departures: self.door.latest_departures(),
        }
    }

    /// The leader has given this many `directives`.
    pub(super) fn stamp(&self, directives: u64) -> Stamp {
        let sealer = self.current.sealer();
        Stamp {
            revisions: [self.members.revision(), self.door.revision(), directives],
            anchor: self.current.anchor().map(|it| it.frame),
            first_frame: sealer.first_frame(),
            has_begun: self.current.course().seals_frames(),
            next_frame: sealer.sealed().end(),
        }
    }

    pub(super) fn chronicle(
        &self,
        rules: HouseRules,
        owner: Option<MemberId>,
    ) -> Option<Chronicle> {
        let (descent, sealed) = (self.door.descent()?, self.current.sealer().sealed());
        let since = |anchor: &Anchor| {
            let frames = Offer::new(sealed.run(anchor.frame..sealed.end()), sealed.end());
            (anchor.clone(), frames)
        };
        let records = self.members.all();
        Some(Chronicle {
            host_id: self.door.host_id(),
            epoch: descent.epoch,
            key: descent.key,
            owner,
            settings: self.current.settings().clone(),
            estate: self.estate(rules, Entry::default()),
            bans: self.door.bans().to_vec(),
            roster: Vec::from_iter(records.map(|(seat, it)| self.members.describe(seat, it))),
            agreed: self.current.agreed(),
            last_commands: Vec::from_iter(
                self.current
                    .sealer()
                    .chairs()
                    .filter_map(|it| it.1.last_commands()),
            ),
            play: match self.current.course().seals_frames() {
                true => Some(since(self.current.anchor()?)),
                false => None,
            },
        })
    }
}
