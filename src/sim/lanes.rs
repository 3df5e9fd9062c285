//! Picks whose bytes go next, by priority and weight.

use std::collections::VecDeque;

use super::packet::PacketPiece;
use crate::transport::{LaneConfig, MAX_LANES, TransportError};

/// A message is not split for the sake of fewer bytes than this.
const MIN_PIECE_BYTES: usize = 16;

struct SimLane {
    config: LaneConfig,
    /// What is left to send of each message.
    queue: VecDeque<PacketPiece>,
    /// Bytes sent, scaled down by the weight. Among equals, the lane with the least goes next.
    served: u64,
}

impl SimLane {
    fn new(config: LaneConfig) -> Self {
        Self {
            config,
            queue: VecDeque::new(),
            served: 0,
        }
    }
}

pub(super) struct Lanes(Vec<SimLane>);

impl Default for Lanes {
    fn default() -> Self {
        Self(vec![SimLane::new(LaneConfig {
            priority: 0,
            weight: 1,
        })])
    }
}

impl Lanes {
    pub(super) fn configure(&mut self, configs: &[LaneConfig]) -> Result<(), TransportError> {
        let count_fits = (self.0.len()..=MAX_LANES).contains(&configs.len());
        if !count_fits || configs.iter().any(|config| config.weight == 0) {
            return Err(TransportError::InvalidLanes);
        }
        let added = &configs[self.0.len()..];
        self.0.extend(added.iter().copied().map(SimLane::new));
        for (lane, config) in self.0.iter_mut().zip(configs) {
            lane.config = *config;
            lane.served = 0;
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, whole: PacketPiece) {
        let index = usize::from(whole.lane);
        if self.0[index].queue.is_empty() {
            self.rejoin(index);
        }
        self.0[index].queue.push_back(whole);
    }

    /// A lane neither saves up a share while it is idle nor owes one once its equals are idle too.
    fn rejoin(&mut self, index: usize) {
        let priority = self.0[index].config.priority;
        let is_equal = |lane: &SimLane| lane.config.priority == priority;
        let busy = self
            .0
            .iter()
            .filter(|lane| is_equal(lane) && !lane.queue.is_empty());
        match busy.map(|lane| lane.served).min() {
            Some(least) => self.0[index].served = self.0[index].served.max(least),
            None => {
                for lane in self.0.iter_mut().filter(|lane| is_equal(lane)) {
                    lane.served = 0;
                }
            }
        }
    }

    /// Cuts up to `room` bytes off the message whose turn it is.
    pub(super) fn cut(&mut self, room: usize) -> Option<PacketPiece> {
        let busy = self.0.iter_mut().filter(|lane| !lane.queue.is_empty());
        let lane = busy.min_by_key(|lane| (lane.config.priority, lane.served))?;
        let rest = lane.queue.front_mut()?;
        let bytes = rest.bytes.min(room);
        if bytes < rest.bytes.min(MIN_PIECE_BYTES) {
            return None;
        }
        let piece = PacketPiece { bytes, ..*rest };
        rest.bytes -= bytes;
        lane.queue.pop_front_if(|rest| rest.bytes == 0);
        lane.served += ((bytes as u64) << 16) / u64::from(lane.config.weight);
        Some(piece)
    }
}
