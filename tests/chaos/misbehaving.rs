//! Under Paced, a client that floods, lies or holds things back costs only itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tickwire::sim::{Link, SimTransport};
use tickwire::transport::{
    ConnectionId, ConnectionStatus, Delivery, LaneConfig, Transport, TransportError, TransportEvent,
};
use tickwire::{Event, MAX_COMMAND_BYTES, MatchConfig, Reason, Session};

use crate::memory::footprint;
use crate::table::{Table, Workload, named};

/// Peers below this index are honest, and the host is one of them.
const HONEST: usize = 4;
const ROGUE: usize = HONEST;
/// The lane of a session's reliable messages, which carry its checksums.
const CONTROL_LANE: u8 = 2;
/// The replay for reports reserves 4 MiB, and a player's waiting commands take up to 1 MiB twice over.
const HOST_FOOTPRINT_BYTES: usize = 10 << 20;

#[derive(Debug, Clone, Copy)]
enum Trick {
    /// Sends every datagram 300 times, as fast as the link goes.
    FloodDatagrams,
    RepeatReliable,
    /// Sends one datagram again and again, so it is heard and acknowledges nothing.
    WithholdAcknowledgements,
    WithholdChecksums,
}

/// A transport that plays a trick once it is armed.
struct Rogue {
    inner: SimTransport,
    trick: Trick,
    is_armed: Arc<AtomicBool>,
    stale: Option<(ConnectionId, Vec<u8>)>,
}

impl Transport for Rogue {
    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let trick = self.is_armed.load(Ordering::Relaxed).then_some(self.trick);
        let repeats = match (trick, delivery) {
            (Some(Trick::FloodDatagrams), Delivery::Unreliable) => 300,
            (Some(Trick::RepeatReliable), Delivery::Reliable) => 3,
            (Some(Trick::WithholdChecksums), _) if lane == CONTROL_LANE => return Ok(()),
            (Some(Trick::WithholdAcknowledgements), Delivery::Unreliable) => {
                self.stale.take_if(|stale| stale.0 != connection);
                let (_, stale) = self.stale.get_or_insert((connection, message.to_vec()));
                return self.inner.send(connection, lane, delivery, stale);
            }
            _ => 0,
        };
        self.inner.send(connection, lane, delivery, message)?;
        for _ in 0..repeats {
            self.inner.send(connection, lane, delivery, message).ok();
        }
        Ok(())
    }

    fn poll(&mut self, now: Instant) {
        self.inner.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        self.inner.next_event()
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        self.inner.accept(connection)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.inner.configure_lanes(connection, lanes)
    }

    fn flush(&mut self) {
        self.inner.flush();
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        self.inner.close(connection, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        self.inner.is_listener()
    }

    fn is_lingering(&self) -> bool {
        self.inner.is_lingering()
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.inner.status(connection)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, _: u32) {
        self.inner.set_send_rate(connection, 10 << 20);
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        self.inner.reconnect()
    }
}

fn honest_table() -> Table {
    let rules = MatchConfig::new(HONEST)
        .with_max_players(HONEST + 2)
        .with_lag_limit(Some(Duration::from_secs(10)))
        .with_repairs(3);
    let mut table = Table::running(7, rules, &[Link::wan(); HONEST - 1], Workload::Rts);
    table.peers[0].ballast = (0..50_000u32).flat_map(u32::to_le_bytes).collect();
    table.run(5.0);
    table
}

/// Lets `mischief` act twice a second for 30 s, and ends the match without the rogues.
fn suffer(table: &mut Table, mut mischief: impl FnMut(&mut Table)) {
    table.reset_meters();
    for _ in 0..60 {
        mischief(table);
        table.run(0.5);
    }
    for (index, peer) in table.peers[..HONEST].iter().enumerate() {
        let (smooth, delay_ms) = (peer.meter.smooth(), peer.meter.delay_ms());
        assert!(smooth >= 0.99, "peer {index} was {smooth} smooth");
        assert!(delay_ms < 150.0, "peer {index}'s delay was {delay_ms} ms");
    }
    let rogues = &mut table.peers[HONEST..];
    rogues.iter_mut().for_each(|rogue| rogue.session.leave(""));
}

fn with_rogue() -> Table {
    let mut table = honest_table();
    table.join(named("Rogue"), Link::wan());
    table.run(5.0);
    table
}

fn host_footprint(mut table: Table) -> usize {
    footprint(table.peers.swap_remove(0).session)
}

/// Returns the first reason for which the host put the rogue out.
fn play_trick(trick: Trick) -> Option<Reason> {
    let mut table = honest_table();
    let is_armed = Arc::new(AtomicBool::new(false));
    let rogue = Rogue {
        inner: table.network.connect(table.host, Link::wan()),
        trick,
        is_armed: Arc::clone(&is_armed),
        stale: None,
    };
    let node = rogue.inner.node();
    table.add(Session::join(rogue, named("Rogue")).unwrap(), node);
    // A large command would go reliably, with an acknowledgement in front.
    table.peers[ROGUE].workload = Workload::Pad;
    table.run(3.0);
    is_armed.store(true, Ordering::Relaxed);
    suffer(&mut table, |_| {});
    table.finish_in_sync(0..HONEST);
    let reason = table.peers[0].events.iter().find_map(|event| match event {
        Event::MemberDropped(_, reason) | Event::MemberLeft(_, reason) => Some(reason.clone()),
        _ => None,
    });
    assert!(host_footprint(table) < HOST_FOOTPRINT_BYTES);
    reason.filter(|reason| *reason != Reason::Left)
}

#[test]
fn a_flood_of_repeated_datagrams_changes_nothing() {
    assert_eq!(play_trick(Trick::FloodDatagrams), None);
}

#[test]
fn repeating_reliable_messages_is_a_violation() {
    let reason = play_trick(Trick::RepeatReliable);
    assert!(
        matches!(reason, Some(Reason::ProtocolViolation(_))),
        "{reason:?}"
    );
}

#[test]
fn withholding_acknowledgements_is_falling_behind() {
    let reason = play_trick(Trick::WithholdAcknowledgements);
    assert_eq!(reason, Some(Reason::TooFarBehind));
}

#[test]
fn withholding_checksums_is_falling_behind() {
    let reason = play_trick(Trick::WithholdChecksums);
    assert_eq!(reason, Some(Reason::TooFarBehind));
}

#[test]
fn a_flood_of_commands_and_chat_delays_only_the_flooder() {
    let mut table = with_rogue();
    suffer(&mut table, |table| {
        let rogue = &mut table.peers[ROGUE];
        while rogue.command(MAX_COMMAND_BYTES).is_ok() {}
        while rogue.command(8).is_ok() {}
        while rogue.session.chat(&"!".repeat(512)).is_ok() {}
        for peer in &table.peers[..HONEST] {
            assert!(peer.session.pending_commands().count() <= 4);
        }
    });
    assert!(table.peers[ROGUE].session.pending_commands().count() > 100);
    table.finish_in_sync(0..HONEST);
    assert!(host_footprint(table) < HOST_FOOTPRINT_BYTES);
}

fn join_and_leave(table: &mut Table) {
    if let Some(older) = table.peers[HONEST..].iter_mut().nth_back(1) {
        older.session.leave("");
    }
    table.join(named("Rogue"), Link::lan());
}

#[test]
fn joining_and_leaving_in_a_loop_stops_nobody() {
    let mut table = honest_table();
    suffer(&mut table, join_and_leave);
    assert!(table.peers.iter().filter(|peer| peer.loads > 0).count() > 25);
    table.finish_in_sync(0..HONEST);
}

#[test]
fn the_hosts_memory_does_not_grow_with_the_visitors_that_it_has_had() {
    let [short, long] = [20, 100].map(|visits| {
        let mut table = honest_table();
        for _ in 0..visits {
            join_and_leave(&mut table);
            table.run(0.6);
        }
        table.finish();
        host_footprint(table)
    });
    assert!(long < short + short / 4, "{short} bytes, then {long}");
}

#[test]
fn lying_about_checksums_gets_only_the_liar_named_and_reloaded() {
    let mut table = with_rogue();
    suffer(&mut table, |table| table.peers[ROGUE].world.hash ^= 1);
    table.finish();
    table.assert_same_ticks(0..HONEST);
    let liar = [table.peers[ROGUE].player()];
    for peer in &table.peers[..HONEST] {
        let named = peer.events.iter().filter_map(|event| match event {
            Event::Desync(verdict) => Some(verdict.players()),
            _ => None,
        });
        // One verdict at first, and one after each of the three repairs.
        assert_eq!(named.collect::<Vec<_>>(), [&liar; 4]);
        assert_eq!((peer.loads, peer.ended()), (0, Some(Reason::Finished)));
    }
}
