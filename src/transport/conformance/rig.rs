//! A listener and its clients under test, and the moves that checks are made of.

use std::time::Duration;

use web_time::Instant;

use super::harness::Harness;
use super::probe::{Checked, HeardMessage, ProbeRecord, ProbeStage, TransportProbe, expect};
use crate::transport::contract::{CloseCause, ConnectionId, Delivery, Transport, TransportError};

/// The longest wait for anything that should happen.
const DEADLINE: Duration = Duration::from_secs(20);
/// How long to watch for something that should not.
const QUIET: Duration = Duration::from_millis(100);
/// Enough to move the largest messages quickly, and little enough for a busy machine.
const SEND_BYTES_PER_SECOND: u32 = 4 << 20;

pub(super) const LISTENER: usize = 0;

/// One side of a connection.
#[derive(Clone, Copy)]
pub(super) struct RigEnd {
    /// The listener's index, or a client's, counted from 1.
    pub(super) probe: usize,
    pub(super) id: ConnectionId,
}

pub(super) struct Rig<'a> {
    pub(super) probes: Vec<TransportProbe<'a>>,
    wait: Box<dyn FnMut() -> Instant + 'a>,
}

impl<'a> Rig<'a> {
    pub(super) fn new<H: Harness>(harness: &'a mut H, clients: usize) -> Checked<Self> {
        let listener = harness
            .listen()
            .map_err(|error| format!("listening failed: {error}"))?;
        let mut probes = Vec::new();
        for _ in 0..clients {
            let client = harness.connect(&listener);
            probes.push(TransportProbe::new(
                client.map_err(|error| format!("dialling failed: {error}"))?,
                false,
            ));
        }
        probes.insert(LISTENER, TransportProbe::new(listener, true));
        Ok(Self {
            probes,
            wait: Box::new(|| harness.wait()),
        })
    }

    pub(super) fn transport(&mut self, end: RigEnd) -> &mut dyn Transport {
        &mut *self.probes[end.probe].transport
    }

    pub(super) fn record(&mut self, end: RigEnd) -> &mut ProbeRecord {
        self.probes[end.probe].records.entry(end.id).or_default()
    }

    pub(super) fn step(&mut self) -> Checked<Instant> {
        for probe in &mut self.probes {
            probe.transport.flush();
        }
        let now = (self.wait)();
        for probe in &mut self.probes {
            probe.transport.poll(now);
            probe.take_events()?;
        }
        Ok(now)
    }

    /// Steps until `find` finds something.
    pub(super) fn find<T>(
        &mut self,
        what: &str,
        mut find: impl FnMut(&mut Self) -> Option<T>,
    ) -> Checked<T> {
        let mut started_at = None;
        loop {
            if let Some(found) = find(self) {
                return Ok(found);
            }
            let now = self.step()?;
            if now.saturating_duration_since(*started_at.get_or_insert(now)) > DEADLINE {
                return Err(format!("waited {DEADLINE:?} in vain for {what}"));
            }
        }
    }

    pub(super) fn until(
        &mut self,
        what: &str,
        mut holds: impl FnMut(&mut Self) -> bool,
    ) -> Checked {
        self.find(what, |rig| holds(rig).then_some(()))
    }

    /// Gives a stray event the time to show.
    pub(super) fn settle(&mut self) -> Checked {
        let started_at = self.step()?;
        while self.step()?.saturating_duration_since(started_at) < QUIET {}
        Ok(())
    }

    /// Waits for a connection of `probe` to be in a stage that is `wanted`.
    pub(super) fn reach(
        &mut self,
        probe: usize,
        what: &str,
        wanted: impl Fn(&ProbeStage) -> bool,
    ) -> Checked<RigEnd> {
        self.find(what, |rig| {
            let mut records = rig.probes[probe].records.iter();
            let (&id, _) = records.find(|(_, record)| wanted(&record.stage))?;
            Some(RigEnd { probe, id })
        })
    }

    pub(super) fn incoming(&mut self) -> Checked<RigEnd> {
        self.reach(LISTENER, "Incoming", |stage| *stage == ProbeStage::Incoming)
    }

    pub(super) fn accept(&mut self) -> Checked<RigEnd> {
        let end = self.incoming()?;
        expect("accept", self.transport(end).accept(end.id), Ok(()))?;
        self.record(end).stage = ProbeStage::Accepted;
        self.until("Connected at the listener", |rig| {
            rig.record(end).stage == ProbeStage::Connected
        })?;
        Ok(end)
    }

    pub(super) fn connected(&mut self, client: usize) -> Checked<RigEnd> {
        self.reach(client, "Connected at the client", |stage| {
            *stage == ProbeStage::Connected
        })
    }

    /// Connects the only client. Returns the listener's end, then the client's.
    pub(super) fn pair(&mut self) -> Checked<(RigEnd, RigEnd)> {
        let ends = (self.accept()?, self.connected(1)?);
        for end in [ends.0, ends.1] {
            self.transport(end)
                .set_send_rate(end.id, SEND_BYTES_PER_SECOND);
        }
        Ok(ends)
    }

    pub(super) fn try_send(
        &mut self,
        from: RigEnd,
        lane: u8,
        delivery: Delivery,
        bytes: &[u8],
    ) -> Result<(), TransportError> {
        self.transport(from).send(from.id, lane, delivery, bytes)
    }

    /// Sends, waiting for room if need be.
    pub(super) fn send(
        &mut self,
        from: RigEnd,
        delivery: Delivery,
        (lane, bytes): &HeardMessage,
    ) -> Checked {
        let result = self.find("room in the send buffer", |rig| {
            Some(rig.try_send(from, *lane, delivery, bytes))
                .filter(|result| *result != Err(TransportError::BufferFull))
        })?;
        expect(
            &format!("sending {} bytes on lane {lane}", bytes.len()),
            result,
            Ok(()),
        )
    }

    pub(super) fn send_all(&mut self, from: RigEnd, messages: &[HeardMessage]) -> Checked {
        messages
            .iter()
            .try_for_each(|message| self.send(from, Delivery::Reliable, message))
    }

    /// Demands these messages and no others, each lane's in order.
    pub(super) fn receive_all(&mut self, at: RigEnd, sent: &[HeardMessage]) -> Checked {
        let what = format!("{} reliable messages", sent.len());
        self.until(&what, |rig| rig.record(at).messages.len() >= sent.len())?;
        self.settle()?;
        let mut got = std::mem::take(&mut self.record(at).messages);
        expect("counting the messages", got.len(), sent.len())?;
        let mut sent = Vec::from_iter(sent);
        got.sort_by_key(|(lane, _)| *lane);
        sent.sort_by_key(|(lane, _)| *lane);
        match got.iter().zip(sent).find(|(got, sent)| got != sent) {
            None => Ok(()),
            Some(((got_lane, got), (lane, sent))) => Err(format!(
                "a message of {} bytes was due on lane {lane}, but a different one came: {} bytes on lane {got_lane}",
                sent.len(),
                got.len()
            )),
        }
    }

    pub(super) fn close(&mut self, end: RigEnd, code: u16, text: &str, linger: bool) {
        self.transport(end).close(end.id, code, text, linger);
        self.record(end).stage = ProbeStage::ClosedHere;
    }

    /// Demands that a connection of `probe` be closed by its peer with this code and text.
    pub(super) fn hear_close(&mut self, probe: usize, code: u16, text: &str) -> Checked {
        let end = self.reach(probe, "Closed", |stage| {
            matches!(stage, ProbeStage::Closed(_))
        })?;
        let text = text.into();
        let wanted = ProbeStage::Closed(CloseCause::Peer { code, text });
        expect("the peer's close", &self.record(end).stage, &wanted)
    }
}

/// A message on lane 0 whose bytes depend on its number and on their place.
pub(super) fn message(number: usize, len: usize) -> HeardMessage {
    let byte = |place: usize| (number >> (place % 2 * 8)).wrapping_add(place % 251) as u8;
    (0, (0..len).map(byte).collect())
}

pub(super) fn messages(count: usize, len: usize) -> Vec<HeardMessage> {
    (0..count).map(|number| message(number, len)).collect()
}
