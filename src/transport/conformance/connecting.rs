//! Checks of how connections begin and end.

use super::probe::{Checked, ProbeStage, ensure, expect};
use super::rig::{LISTENER, Rig, RigEnd, message, messages};
use crate::transport::contract::{
    ConnectionId, Delivery, LaneConfig, MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES, TransportError,
};

const NOT_CONNECTED: Result<(), TransportError> = Err(TransportError::NotConnected);

pub(super) fn handshake(rig: &mut Rig<'_>) -> Checked {
    for (index, probe) in rig.probes.iter().enumerate() {
        expect(
            "is_listener",
            probe.transport.is_listener(),
            index == LISTENER,
        )?;
    }
    let knocking = rig.incoming()?;
    let early = rig.try_send(knocking, 0, Delivery::Reliable, b"early");
    expect("a send before accept", early, NOT_CONNECTED)?;
    rig.settle()?;
    let host = rig.accept()?;
    let greeting = messages(1, 10);
    rig.send_all(host, &greeting)?;
    let client = rig.connected(1)?;
    rig.receive_all(client, &greeting)
}

pub(super) fn refusal(rig: &mut Rig<'_>) -> Checked {
    let knocking = rig.incoming()?;
    rig.close(knocking, 4, "full", false);
    rig.hear_close(1, 4, "full")?;
    is_gone(rig, knocking)
}

pub(super) fn close_reason(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    rig.close(client, MAX_CLOSE_CODE, &"é".repeat(100), false);
    rig.hear_close(
        LISTENER,
        MAX_CLOSE_CODE,
        &"é".repeat(MAX_CLOSE_TEXT_BYTES / 2),
    )?;
    is_gone(rig, host)?;
    is_gone(rig, client)
}

pub(super) fn silence_after_close(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    rig.send_all(client, &messages(200, 10))?;
    rig.probes[LISTENER].appetite = 1;
    rig.until("a message", |rig| !rig.record(host).messages.is_empty())?;
    rig.close(host, 1, "enough", false);
    rig.hear_close(client.probe, 1, "enough")?;
    rig.settle()
}

pub(super) fn linger(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    let idle = !rig.transport(host).is_lingering();
    ensure(idle, "is_lingering was true before any close")?;
    // The client takes no event until all is over, so its messages have to outlive the close.
    rig.probes[client.probe].appetite = 0;
    let last_words = messages(100, 300);
    rig.send_all(host, &last_words)?;
    rig.close(host, 2, "bye", true);
    rig.until("the end of lingering", |rig| {
        !rig.transport(host).is_lingering()
    })?;
    rig.settle()?;
    rig.probes[client.probe].appetite = last_words.len();
    rig.hear_close(client.probe, 2, "bye")?;
    rig.receive_all(client, &last_words)
}

pub(super) fn unknown_connection(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    for end in [host, client] {
        // Wrong in one bit, so that a transport that ignores part of an id shows.
        for bit in [0, 40, 63] {
            let id = ConnectionId::new(end.id.get() ^ (1 << bit));
            is_gone(rig, RigEnd { id, ..end })?;
        }
    }
    let sent = messages(1, 10);
    rig.send_all(client, &sent)?;
    rig.receive_all(host, &sent)
}

fn is_gone(rig: &mut Rig<'_>, end: RigEnd) -> Checked {
    let sent = rig.try_send(end, 0, Delivery::Reliable, b"late");
    expect("a send on no connection", sent, NOT_CONNECTED)?;
    let transport = rig.transport(end);
    expect(
        "the status of no connection",
        transport.status(end.id),
        None,
    )?;
    ensure(
        transport.accept(end.id).is_err(),
        "accept took a connection that does not exist",
    )?;
    let lane = LaneConfig {
        priority: 0,
        weight: 1,
    };
    let configured = transport.configure_lanes(end.id, &[lane]);
    expect("lanes for no connection", configured, NOT_CONNECTED)?;
    transport.set_send_rate(end.id, 1);
    transport.set_timeout(end.id, None);
    transport.close(end.id, 0, "", true);
    ensure(
        !transport.is_lingering(),
        "closing no connection made it linger",
    )
}

pub(super) fn several_clients(rig: &mut Rig<'_>) -> Checked {
    let hosts = [rig.accept()?, rig.accept()?, rig.accept()?];
    let clients = [rig.connected(1)?, rig.connected(2)?, rig.connected(3)?];
    for client in clients {
        rig.send_all(client, &[message(client.probe, 10)])?;
    }
    for host in hosts {
        let echo = rig.find("each client's message", |rig| {
            rig.record(host).messages.pop()
        })?;
        rig.send_all(host, &[echo])?;
    }
    for client in clients {
        rig.receive_all(client, &[message(client.probe, 10)])?;
    }
    rig.close(clients[0], 1, "", false);
    rig.hear_close(LISTENER, 1, "")?;
    rig.settle()?;
    let open = hosts
        .iter()
        .filter(|host| rig.record(**host).stage == ProbeStage::Connected);
    expect("counting the connections left of three", open.count(), 2)
}

/// A reused id shows as an event on a closed connection.
pub(super) fn reconnect(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    rig.close(host, 1, "", false);
    rig.hear_close(client.probe, 1, "")?;
    match rig.transport(client).reconnect() {
        Err(TransportError::Unsupported) => return Ok(()),
        result => expect("reconnect", result, Ok(()))?,
    }
    let (host, client) = rig.pair()?;
    let sent = messages(1, 10);
    rig.send_all(client, &sent)?;
    rig.receive_all(host, &sent)
}
