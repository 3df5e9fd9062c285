//! All listeners and connections, and the packets that the relay brings for them.

use std::collections::{BTreeMap, BTreeSet};

use crate::connection::{Connection, Settings};
use crate::protocol::Frame;
use crate::types::*;
use crate::uplink::{Uplink, timestamp};

/// GNS can configure more lanes than it can receive on.
const MAX_RECEIVED_LANES: u64 = 8;
const END_INTERNAL_ERROR: i32 = 5002;

#[derive(Default)]
pub struct Network {
    /// By handle: the virtual port, and what connections inherit.
    pub listeners: BTreeMap<u32, (i32, Settings)>,
    pub connections: BTreeMap<u32, Connection>,
    pub groups: BTreeSet<u32>,
    handles: u32,
}

impl Network {
    pub fn new_handle(&mut self) -> u32 {
        self.handles += 1;
        self.handles
    }

    pub fn think(&mut self, uplink: &mut Uplink) {
        self.connections
            .values_mut()
            .for_each(|connection| connection.think(uplink));
    }

    pub fn lose(&mut self, peer: u64) {
        for connection in self.connections.values_mut().filter(|it| it.peer == peer) {
            connection.silent_since.get_or_insert_with(timestamp);
        }
    }

    pub fn receive(&mut self, uplink: &mut Uplink, peer: u64, packet: Frame) {
        if let Frame::Connect { from, port } = packet {
            return self.knock(uplink, peer, from as u32, port as i32);
        }
        let Some(connection) = self.addressee(peer, &packet) else {
            return;
        };
        match packet {
            Frame::Accept { from, .. } => {
                connection.remote = from as u32;
                connection.enter(uplink, FINDING_ROUTE);
                connection.enter(uplink, CONNECTED);
            }
            Frame::Message { lane, .. } if lane >= MAX_RECEIVED_LANES => {
                connection.end(uplink, PROBLEM, END_INTERNAL_ERROR, b"Invalid lane");
            }
            Frame::Message {
                lane,
                flags,
                payload,
                ..
            } => {
                let mut message = Message::new(payload);
                message.lane = lane as u16;
                message.flags = flags as i32 & SEND_RELIABLE;
                connection.arrive(uplink, message);
            }
            Frame::Ack { lane, bytes, .. } => {
                connection.lanes[lane as usize].queued.unacked_reliable -= bytes as i32;
            }
            Frame::Close { code, text, .. } => {
                connection.end(uplink, CLOSED_BY_PEER, code as i32, &text)
            }
            other => panic!("the relay brought {other:?}"),
        }
    }

    fn addressee(&mut self, peer: u64, packet: &Frame) -> Option<&mut Connection> {
        let is_addressed = |connection: &Connection| match *packet {
            // The peer gave up before it learnt our handle.
            Frame::Close { from, to: 0, .. } => connection.remote == from as u32,
            Frame::Accept { to, .. }
            | Frame::Message { to, .. }
            | Frame::Ack { to, .. }
            | Frame::Close { to, .. } => connection.handle == to as u32,
            _ => false,
        };
        // A peer that was unreachable and is heard again is a new process, with handles of its own.
        let mut live = self
            .connections
            .values_mut()
            .filter(|it| it.is_active() && it.silent_since.is_none());
        live.find(|connection| connection.peer == peer && is_addressed(connection))
    }

    /// As on Steam, a knock on a port where nobody listens gets no answer.
    fn knock(&mut self, uplink: &mut Uplink, peer: u64, remote: u32, port: i32) {
        let handle = self.new_handle();
        if let Some((&listener, (_, settings))) = self.listeners.iter().find(|(_, it)| it.0 == port)
        {
            let mut connection = Connection::new(handle, peer, settings.clone());
            (connection.listener, connection.remote) = (listener, remote);
            connection.enter(uplink, CONNECTING);
            self.connections.insert(handle, connection);
        }
    }
}
