//! What the host does with a peer's messages. The connection says whose they are; a peer can't.

use bytes::Bytes;

use super::host::Sequencer;
use super::seat::Stage;
use crate::ids::{PeerId, PlayerId};
use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::downstream::Downstream;
use crate::lockstep::limits::{
    CHAT_BURST, CHAT_INTERVAL, MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MAX_QUEUED_COMMAND_BYTES,
    MAX_QUEUED_COMMANDS, MAX_QUEUED_INPUTS,
};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::outbox::Cargo;
use crate::lockstep::upstream::{Play, Upstream, read_order};
use crate::wire::Malformed;

impl Sequencer {
    /// Takes a message that arrived at `at`. A peer that breaks the protocol is disconnected.
    pub(crate) fn handle(&mut self, peer: PeerId, reliable: bool, bytes: &[u8], at: Nanos) {
        if let Some(&index) = self.by_peer.get(&peer)
            && let Err(error) = self.dispatch(index, peer, reliable, bytes, at)
        {
            self.expel(index, error.into());
        }
    }

    pub(crate) fn handle_transfer(&mut self, peer: PeerId, cargo: Cargo, bytes: Bytes) {
        match cargo {
            Cargo::Snapshot => self.take_snapshot(peer, bytes),
            Cargo::Dump(frame) => self.take_dump(peer, frame, bytes),
            Cargo::Evidence => {
                self.disconnect(peer, Malformed::Invalid("transfer").into());
            }
        }
    }

    fn dispatch(
        &mut self,
        index: SeatIndex,
        peer: PeerId,
        reliable: bool,
        bytes: &[u8],
        at: Nanos,
    ) -> Result<(), Malformed> {
        let Some(message) = Upstream::decode(bytes)? else {
            return Ok(());
        };
        match message {
            Upstream::Play(play) => {
                if !reliable && let Some(link) = self.link_mut(index) {
                    link.loss.arrived(bytes);
                }
                self.play(index, play, at)?;
            }
            Upstream::Checksum(tick, sum) => self.referee.vote(index, tick, sum)?,
            Upstream::Parts(tick, parts) => self.take_parts(peer, tick, parts)?,
            Upstream::SaveFailed(frame) => self.save_failed(peer, frame),
            Upstream::GotEvidence => self
                .link_mut(index)
                .into_iter()
                .for_each(|link| link.evidence_until = None),
            Upstream::Ready(ready) => self.set_ready(index, ready),
            Upstream::GotGameSettings => self.got_game_settings(index),
            Upstream::Arrived => self.arrived(index),
            Upstream::Pause(paused) => {
                let is_player = index < self.settings.max_players;
                if is_player && self.settings.pause_rule.allows(peer == PeerId::HOST) {
                    self.toggle_pause = (paused != self.paused).then_some(PlayerId(index as u16));
                }
            }
            Upstream::Chat(text) => {
                // Twice the sender's own limit, because a stalled link delivers lines in a bunch.
                let now = self.now;
                let link = self.link_mut(index);
                if link.is_some_and(|link| link.chat.allow(now, CHAT_INTERVAL / 2, 2 * CHAT_BURST))
                {
                    self.send_roster();
                    self.tell_all(&Downstream::Chat(index, text));
                }
            }
        }
        Ok(())
    }

    fn arrived(&mut self, index: SeatIndex) {
        if let Some(seat) = &mut self.seats[index]
            && let Some(link) = seat
                .link
                .as_mut()
                .filter(|it| it.stage == Stage::CatchingUp)
        {
            // Until now the snapshot might not have come, and the old state must not be resumed.
            if std::mem::take(&mut link.has_snapshot) {
                (seat.diverged, seat.tainted) = (false, false);
            }
            self.set_stage(index, Stage::Live);
        }
    }

    fn play(&mut self, index: SeatIndex, play: Play<'_>, at: Nanos) -> Result<(), Malformed> {
        let Some(seat) = &mut self.seats[index] else {
            return Ok(());
        };
        let Some(link) = &mut seat.link else {
            return Ok(());
        };
        let ran = play.received.checked_sub(play.unrun);
        let ran = ran.filter(|_| link.stage != Stage::Lobby && play.received <= link.sent);
        let ran = ran.ok_or(Malformed::Invalid("acknowledgement"))?;
        link.cursor.ack(play.received);
        self.history.acked(index, link.cursor.acked());
        link.last_heard = link.last_heard.max(at);
        if ran >= link.ran {
            link.ran = ran;
            link.strain = play.strain_ms.min(3_600_000) as Nanos * MILLISECOND;
            if link.stage == Stage::Live {
                link.lead += (self.history.end().saturating_sub(ran) as f32 - link.lead) / 16.0;
            }
        }
        if index >= self.settings.max_players {
            return Ok(());
        }
        let strict = self.settings.is_strict();
        let inputs_end = play.inputs.for_each(|number, record| {
            // Under Paced the newest input wins, so the sender may have skipped some.
            if number > seat.inputs.end() && !strict {
                seat.inputs.renumber(number - seat.inputs.len() as u64);
            }
            if number == seat.inputs.end() {
                check_size(record, "an input's length", MAX_INPUT_BYTES)?;
                seat.inputs.push(record);
            }
            match seat.inputs.len() > MAX_QUEUED_INPUTS {
                true if strict => return Err(Malformed::Invalid("number of waiting inputs")),
                true => seat.inputs.pop(),
                false => {}
            }
            Ok(())
        })?;
        if play.through > self.tick.0 + u64::from(self.settings.delay) + 1 {
            return Err(Malformed::Invalid("input tick"));
        }
        if inputs_end <= seat.inputs.end() {
            seat.through = seat.through.max(play.through);
        }
        play.commands.for_each(|number, record| {
            if number == seat.commands.end() {
                check_size(record, "a command's length", MAX_COMMAND_BYTES)?;
                seat.commands.push(record);
            }
            if seat.commands.len() > MAX_QUEUED_COMMANDS
                || seat.commands.bytes_from(0) > MAX_QUEUED_COMMAND_BYTES
            {
                return Err(Malformed::Invalid("amount of waiting commands"));
            }
            Ok(())
        })?;
        Ok(())
    }
}

fn check_size(record: &[u8], what: &'static str, limit: usize) -> Result<(), Malformed> {
    let (value, limit) = (read_order(record)?.1.len() as u64, limit as u64);
    if value > limit {
        return Err(Malformed::OverLimit { what, value, limit });
    }
    Ok(())
}
