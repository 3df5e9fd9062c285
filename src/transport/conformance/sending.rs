//! Checks of how messages travel.

use super::probe::{Checked, HeardMessage, ensure, expect};
use super::rig::{Rig, RigEnd, message, messages};
use crate::transport::contract::Delivery::{Reliable, Unreliable};
use crate::transport::contract::{
    LaneConfig, MAX_LANES, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES, TransportError,
};

/// A send buffer that takes this much counts as unbounded.
const MAX_SEND_BUFFER_BYTES: usize = 64 << 20;

pub(super) fn reliable_order(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    let sent = Vec::from_iter((0..300).map(|number| message(number, number * 37 % 3000)));
    rig.send_all(host, &sent)?;
    rig.send_all(client, &sent)?;
    rig.receive_all(client, &sent)?;
    rig.receive_all(host, &sent)
}

pub(super) fn unreliable(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    let mut sent = messages(50, 100);
    for message in &sent {
        rig.send(client, Unreliable, message)?;
        rig.step()?;
    }
    rig.until("any of 50 unreliable messages", |rig| {
        !rig.record(host).messages.is_empty()
    })?;
    rig.settle()?;
    for got in &rig.record(host).messages {
        let place = sent.iter().position(|sent| sent == got);
        sent.swap_remove(place.ok_or("an unreliable message came twice or changed")?);
    }
    Ok(())
}

pub(super) fn sizes(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    for (delivery, limit) in [
        (Reliable, MAX_RELIABLE_BYTES),
        (Unreliable, MAX_UNRELIABLE_BYTES),
    ] {
        let len = limit + 1;
        let result = rig.try_send(client, 0, delivery, &vec![0; len]);
        expect(
            "a send over the limit",
            result,
            Err(TransportError::TooLarge { len, limit }),
        )?;
    }
    let sent = [0, 1, MAX_RELIABLE_BYTES, 0].map(|len| message(1, len));
    rig.send_all(client, &sent)?;
    rig.receive_all(host, &sent)?;
    for len in [0, 1, MAX_UNRELIABLE_BYTES] {
        get_through(rig, client, host, &message(2, len))?;
    }
    Ok(())
}

/// Repeats an unreliable message until one copy arrives.
fn get_through(rig: &mut Rig<'_>, from: RigEnd, to: RigEnd, message: &HeardMessage) -> Checked {
    for _ in 0..200 {
        rig.send(from, Unreliable, message)?;
        rig.settle()?;
        if rig.record(to).messages.contains(message) {
            return Ok(());
        }
    }
    let (lane, len) = (message.0, message.1.len());
    Err(format!(
        "an unreliable message of {len} bytes on lane {lane} never arrived in 200 tries"
    ))
}

pub(super) fn lanes(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    let lane = |index: usize| LaneConfig {
        priority: index as u8 / 2,
        weight: index as u16 + 1,
    };
    let too_many = Vec::from_iter((0..=MAX_LANES).map(lane));
    let weightless = [LaneConfig {
        priority: 0,
        weight: 0,
    }];
    let configure = |rig: &mut Rig<'_>, lanes: &[LaneConfig]| {
        rig.transport(client).configure_lanes(client.id, lanes)
    };
    let invalid = || Err(TransportError::InvalidLanes);
    expect("configuring no lanes", configure(rig, &[]), invalid())?;
    expect(
        "configuring too many lanes",
        configure(rig, &too_many),
        invalid(),
    )?;
    expect(
        "configuring a weight of 0",
        configure(rig, &weightless),
        invalid(),
    )?;
    lacks_lane(rig, client, 1)?;
    expect(
        "configuring every lane",
        configure(rig, &too_many[..MAX_LANES]),
        Ok(()),
    )?;
    expect(
        "configuring fewer lanes",
        configure(rig, &too_many[..2]),
        invalid(),
    )?;
    lacks_lane(rig, client, MAX_LANES)?;
    lacks_lane(rig, host, 1)?;

    let mut sent = messages(10 * MAX_LANES, 500);
    for (number, (lane, _)) in sent.iter_mut().enumerate() {
        *lane = (number % MAX_LANES) as u8;
    }
    rig.send_all(client, &sent)?;
    rig.receive_all(host, &sent)?;
    get_through(rig, client, host, &sent[MAX_LANES - 1])
}

fn lacks_lane(rig: &mut Rig<'_>, end: RigEnd, lanes: usize) -> Checked {
    let lane = lanes as u8;
    let result = rig.try_send(end, lane, Reliable, b"astray");
    expect(
        "a send past the last lane",
        result,
        Err(TransportError::NoSuchLane { lane, lanes }),
    )
}

/// Sends until the buffer is full, and returns what was taken.
fn fill(rig: &mut Rig<'_>, from: RigEnd) -> Checked<Vec<HeardMessage>> {
    const LEN: usize = 60_000;
    let mut sent = Vec::new();
    while sent.len() * LEN < MAX_SEND_BUFFER_BYTES {
        let next = message(sent.len(), LEN);
        match rig.try_send(from, 0, Reliable, &next.1) {
            Err(TransportError::BufferFull) => return Ok(sent),
            result => expect("a send into a filling buffer", result, Ok(()))?,
        }
        sent.push(next);
    }
    Err(format!(
        "the send buffer took {MAX_SEND_BUFFER_BYTES} bytes without BufferFull"
    ))
}

pub(super) fn backpressure(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    let mut sent = fill(rig, client)?;
    let after = message(0, 50_000);
    rig.send(client, Reliable, &after)?;
    sent.push(after);
    rig.receive_all(host, &sent)
}

pub(super) fn status(rig: &mut Rig<'_>) -> Checked {
    let (_, client) = rig.pair()?;
    let undelivered = |rig: &mut Rig<'_>| {
        let status = rig.transport(client).status(client.id)?;
        Some(status.pending_reliable_bytes + status.unacked_reliable_bytes)
    };
    expect(
        "the undelivered bytes of a new connection",
        undelivered(rig),
        Some(0),
    )?;
    fill(rig, client)?;
    ensure(
        undelivered(rig) > Some(0),
        "a full send buffer showed no undelivered bytes",
    )?;
    rig.until("the undelivered bytes to reach 0", |rig| {
        undelivered(rig) == Some(0)
    })
}

pub(super) fn events_wait(rig: &mut Rig<'_>) -> Checked {
    let (host, client) = rig.pair()?;
    rig.probes[host.probe].appetite = 1;
    let sent = messages(100, 10);
    rig.send_all(client, &sent)?;
    rig.receive_all(host, &sent)
}
