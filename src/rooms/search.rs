//! [`RoomSearch`]: one question to a relay about its public rooms.

use web_time::Instant;

use super::listing::{self, LIST, RoomFilter, RoomInfo};
use crate::endpoint::{ControlEvent, Endpoint};
use crate::reason::Reason;
use crate::session::{Error, SessionConfig};
use crate::transport::Transport;
use crate::wire::Reader;

/// Asks a relay for its public rooms: up to 100, the fullest first. To refresh the list, make another.
///
/// One address may ask ten times at once, and then once every 5 s.
#[derive(Debug)]
pub struct RoomSearch {
    desk: Endpoint,
    answer: Option<Result<Vec<RoomInfo>, Reason>>,
}

impl RoomSearch {
    /// Asks the relay that `transport` has dialled. A password in `config` is the relay's own.
    pub fn new(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        filter: &RoomFilter,
    ) -> Result<Self, Error> {
        let mut hello = vec![LIST];
        filter.encode(&mut hello);
        let config = config.into().endpoint().clone().at_desk();
        Ok(Self {
            desk: Endpoint::join(transport, config.with_session(hello))?,
            answer: None,
        })
    }

    /// Call it once a frame. It gives `None` until the relay has answered or the attempt has failed.
    pub fn poll(&mut self, now: Instant) -> Option<&Result<Vec<RoomInfo>, Reason>> {
        self.desk.poll(now);
        while self.answer.is_none()
            && let Some(control) = self.desk.next_control()
        {
            self.answer = match control {
                ControlEvent::Message { bytes, .. } => {
                    Some(listing::decode(&mut Reader::new(bytes)).map_err(Reason::from))
                }
                ControlEvent::Disconnected { reason, .. } => Some(Err(reason)),
                _ => None,
            };
        }
        if self.answer.is_some() {
            self.desk.close("");
        }
        self.answer.as_ref()
    }
}
