//! A relay's stand-in for a player: it reads the same messages, for the news and the recording.

use bytes::Bytes;

use super::clock::Nanos;
use super::control::Control;
use super::downstream::Downstream;
use super::evidence::Evidence;
use super::frame::{Frame, FrameItem};
use super::journal::{Journal, JournalEntry};
use super::notice::{Notice, Notices};
use super::outbox::Cargo;
use super::recipient::Recipient;
use super::roster::Roster;
use super::settings::MatchSettings;
use crate::ids::Tick;
use crate::reason::Reason;
use crate::wire::Malformed;

#[derive(Debug, Default)]
pub(crate) struct Clerk {
    roster: Roster,
    /// The next tick, while a match runs.
    tick: Option<Tick>,
    /// Of the match that began last.
    settings: Option<MatchSettings>,
    notices: Notices,
    journal: Journal,
}

impl Clerk {
    pub(crate) fn notices(&mut self) -> &mut Notices {
        &mut self.notices
    }

    pub(crate) fn journal(&mut self) -> Option<(&mut Journal, &MatchSettings)> {
        Some((&mut self.journal, self.settings.as_ref()?))
    }

    fn frame(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let Some(tick) = &mut self.tick else {
            return Ok(());
        };
        self.journal.frame(bytes);
        let frame = Frame::open(bytes)?;
        if frame.has_controls() {
            frame.for_each(|item| {
                match item {
                    FrameItem::Control(Control::Paused(by)) => {
                        self.notices.push(Notice::Paused(*tick, by));
                    }
                    FrameItem::Control(Control::Resumed(by)) => {
                        self.notices.push(Notice::Resumed(*tick, by));
                    }
                    _ => {}
                }
                Ok(())
            })?;
        }
        tick.0 += u64::from(frame.advances());
        Ok(())
    }

    fn end_match(&mut self, reason: Reason) {
        if self.tick.take().is_some() {
            self.journal.push(JournalEntry::End(reason.clone()));
        }
        self.notices.push(Notice::Ended(reason));
    }
}

impl Recipient for Clerk {
    fn handle(&mut self, _: bool, bytes: &[u8], _: Nanos) -> Result<(), Reason> {
        let notices = &mut self.notices;
        match Downstream::decode(bytes)? {
            Some(Downstream::Welcome(welcome)) => {
                self.tick = Some(welcome.settings.first_tick);
                self.settings = Some(welcome.settings);
                notices.push(Notice::Started);
            }
            Some(Downstream::Frames(frames)) => {
                frames.frames.for_each(|_, frame| self.frame(frame))?;
            }
            Some(Downstream::Roster(members)) => self.roster.update(members, notices),
            Some(Downstream::Gone {
                member,
                held,
                reason,
            }) => self.roster.remove(member, held, reason, notices),
            Some(Downstream::Reference(tick, sum)) => {
                self.journal.push(JournalEntry::Checksum(tick, sum))
            }
            Some(Downstream::Verdict(verdict)) => notices.push(Notice::Desync(verdict)),
            Some(Downstream::Unchecked(players)) => notices.push(Notice::Unchecked(players)),
            Some(Downstream::MatchOver(reason)) => self.end_match(reason),
            _ => {}
        }
        Ok(())
    }

    fn handle_transfer(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(), Reason> {
        match (cargo, self.tick) {
            (Cargo::Snapshot(_), Some(tick)) => self.journal.push(JournalEntry::Snapshot {
                tick,
                bytes,
                loaded: true,
            }),
            (Cargo::Evidence(_), _) => {
                let evidence = Box::new(Evidence::decode(&bytes)?);
                self.journal.push(JournalEntry::Evidence(evidence));
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, reason: Reason) {
        self.roster = Roster::default();
        self.end_match(reason);
    }
}
