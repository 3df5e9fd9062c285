//! Ready flags, and the changes of the game's settings that clear them.
//!
//! A peer is sent one change at a time and answers each. So a slow link never queues stale values, and
//! a ready flag that comes before the answer is known to be about settings that are gone.

use super::host::Sequencer;
use crate::lockstep::downstream::Downstream;
use crate::lockstep::member::SeatIndex;

impl Sequencer {
    pub(super) fn set_ready(&mut self, index: SeatIndex, ready: bool) {
        if self.is_in_lobby()
            && let Some(seat) = &mut self.seats[index]
            && seat
                .link
                .as_ref()
                .is_some_and(|link| !link.lacks_settings && !link.owes_settings_answer)
        {
            (seat.ready, seat.changed, self.roster_changed) = (ready, true, true);
        }
    }

    /// For the lobby only.
    pub(crate) fn set_game_settings(&mut self, bytes: Vec<u8>) {
        if self.settings.game == bytes {
            return;
        }
        self.settings.game = bytes;
        for seat in self.seats.iter_mut().flatten() {
            if std::mem::take(&mut seat.ready) {
                (seat.changed, self.roster_changed) = (true, true);
            }
            if let Some(link) = &mut seat.link {
                link.lacks_settings = true;
            }
        }
        self.send_game_settings();
    }

    pub(super) fn got_game_settings(&mut self, index: SeatIndex) {
        if let Some(link) = self.link_mut(index) {
            link.owes_settings_answer = false;
            // The host's own player reads them back before the next poll.
            if link.is_local() {
                self.send_game_settings();
            }
        }
    }

    /// Sends the settings to those who lack them and have answered. After the lobby it waits for no answer.
    pub(super) fn send_game_settings(&mut self) {
        let (may_wait, mut encoded) = (self.is_in_lobby(), None);
        for link in self
            .seats
            .iter_mut()
            .flatten()
            .filter_map(|seat| seat.link.as_mut())
        {
            if link.lacks_settings && !(may_wait && link.owes_settings_answer) {
                (link.lacks_settings, link.owes_settings_answer) = (false, true);
                let message = Downstream::GameSettings(&self.settings.game);
                let encode = || self.outbox.encode(true, |out| message.encode(out));
                let output = encoded.get_or_insert_with(encode).clone();
                self.outbox.push(link.peer, output);
            }
        }
        // A peer clears every flag on a change, also those set since, if it gets the change late.
        if encoded.is_some() {
            for seat in self.seats.iter_mut().flatten().filter(|seat| seat.ready) {
                (seat.changed, self.roster_changed) = (true, true);
            }
        }
    }
}
