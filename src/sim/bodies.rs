//! Holds the bytes of one direction's messages from the send until their last piece arrives.

use std::mem;

use super::packet::PacketPiece;
use super::pool::Pool;
use super::window::Window;
use crate::transport::{Delivery, MAX_LANES};

struct Body {
    bytes: Vec<u8>,
    /// Zero once the message is whole, or can never be.
    missing_bytes: usize,
}

#[derive(Default)]
pub(super) struct Bodies {
    reliable: [Window<Body>; MAX_LANES],
    unreliable: [Window<Body>; MAX_LANES],
}

impl Bodies {
    fn window(&mut self, lane: u8, delivery: Delivery) -> &mut Window<Body> {
        match delivery {
            Delivery::Reliable => &mut self.reliable[usize::from(lane)],
            Delivery::Unreliable => &mut self.unreliable[usize::from(lane)],
        }
    }

    /// Keeps a message and returns it as one piece.
    pub(super) fn store(&mut self, lane: u8, delivery: Delivery, bytes: Vec<u8>) -> PacketPiece {
        let missing_bytes = bytes.len() + 1;
        let body = Body {
            bytes,
            missing_bytes,
        };
        PacketPiece {
            message: self.window(lane, delivery).push(body),
            number: 0,
            bytes: missing_bytes,
            lane,
            delivery,
        }
    }

    /// Takes in a piece's first arrival and hands over the messages that it frees.
    pub(super) fn arrive(&mut self, piece: PacketPiece, mut deliver: impl FnMut(Vec<u8>)) {
        let window = self.window(piece.lane, piece.delivery);
        let Some(body) = window
            .get_mut(piece.message)
            .filter(|body| body.missing_bytes > 0)
        else {
            return;
        };
        body.missing_bytes -= piece.bytes;
        if piece.delivery == Delivery::Unreliable && body.missing_bytes == 0 {
            deliver(mem::take(&mut body.bytes));
        }
        while let Some(body) = window.pop_if(|body| body.missing_bytes == 0) {
            if piece.delivery == Delivery::Reliable {
                deliver(body.bytes);
            }
        }
    }

    /// Gives up the unreliable messages that had a piece in a lost packet.
    pub(super) fn lose(&mut self, pieces: &[PacketPiece], pool: &mut Pool) {
        for piece in pieces
            .iter()
            .filter(|piece| piece.delivery == Delivery::Unreliable)
        {
            let window = self.window(piece.lane, piece.delivery);
            if let Some(body) = window.get_mut(piece.message) {
                body.missing_bytes = 0;
                pool.recycle(mem::take(&mut body.bytes));
            }
            while window.pop_if(|body| body.missing_bytes == 0).is_some() {}
        }
    }
}
