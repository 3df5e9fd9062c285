//! Keeps the number of a connection's undelivered reliable segments below what the library survives.
//!
//! GNS numbers them with 16 bits, and ends the process when it runs out. Each message is a segment, and
//! each packet boundary within one makes another. The library reports only bytes, so segments are
//! counted in batches, and a batch is forgotten once its lane's backlog fits in the later ones.

use crate::transport::MAX_LANES;

/// In full batches. With each lane's open one that is about half of what GNS can number, and three
/// quarters if the largest message overfills them all. The rest is for delivery out of order.
const MAX_SEGMENTS: usize = 28 * BATCH_SEGMENTS;
const BATCH_SEGMENTS: usize = 1024;
/// More than a packet spends on anything but messages.
pub(super) const PACKET_OVERHEAD_BYTES: usize = 128;

pub(super) struct Segments {
    /// Oldest first.
    full: Vec<Full>,
    open: [Open; MAX_LANES],
}

struct Full {
    lane: usize,
    segments: usize,
    /// The lane's bytes up to its end.
    end: u64,
}

#[derive(Default)]
struct Open {
    messages: usize,
    bytes: usize,
    /// The lane's bytes before it.
    start: u64,
}

impl Default for Segments {
    fn default() -> Self {
        Self {
            full: Vec::with_capacity(MAX_SEGMENTS / BATCH_SEGMENTS),
            open: Default::default(),
        }
    }
}

impl Segments {
    /// Whether one more reliable message may be queued on `lane`. It seldom asks for the lanes' backlogs.
    pub(super) fn has_room(
        &mut self,
        lane: usize,
        packet_bytes: usize,
        undelivered_bytes: impl FnOnce() -> [usize; MAX_LANES],
    ) -> bool {
        let open = &self.open[lane];
        let segments = open.messages + open.bytes / (packet_bytes - PACKET_OVERHEAD_BYTES);
        if segments < BATCH_SEGMENTS {
            return true;
        }
        let end = open.end();
        if self.is_full() {
            let undelivered = undelivered_bytes();
            self.full.retain(|batch| {
                batch.end + undelivered[batch.lane] as u64 > self.open[batch.lane].end()
            });
            if self.is_full() {
                return false;
            }
        }
        self.full.push(Full {
            lane,
            segments,
            end,
        });
        self.open[lane] = Open {
            start: end,
            ..Open::default()
        };
        true
    }

    /// Counts a reliable message, which takes at least `bytes` in the library's backlog.
    pub(super) fn count(&mut self, lane: usize, bytes: usize) {
        self.open[lane].messages += 1;
        self.open[lane].bytes += bytes;
    }

    fn is_full(&self) -> bool {
        self.full.iter().map(|batch| batch.segments).sum::<usize>() >= MAX_SEGMENTS
    }
}

impl Open {
    fn end(&self) -> u64 {
        self.start + self.bytes as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many rounds are taken, of 100,000. Each has a message for every lane in `lanes`, which gives
    /// its size and how many of that lane's last messages are undelivered.
    fn taken(packet_bytes: usize, lanes: &[(usize, usize)]) -> usize {
        let mut segments = Segments::default();
        let take = |&round: &usize| {
            let backlog = |lane| {
                lanes
                    .get(lane)
                    .map_or(0, |&(bytes, window)| round.min(window) * bytes)
            };
            lanes.iter().enumerate().all(|(lane, &(bytes, _))| {
                let has_room =
                    segments.has_room(lane, packet_bytes, || std::array::from_fn(backlog));
                has_room.then(|| segments.count(lane, bytes)).is_some()
            })
        };
        (0..100_000).take_while(take).count()
    }

    #[test]
    fn a_silent_peer_gets_at_most_three_quarters_of_what_the_library_can_number() {
        for packet_bytes in [576, 1300] {
            for bytes in [1, 512, 1300, 70_000, 512 << 10] {
                for lanes in [1, MAX_LANES] {
                    let messages = lanes * taken(packet_bytes, &vec![(bytes, usize::MAX); lanes]);
                    let segments = messages + messages * bytes / (packet_bytes - 100);
                    assert!((25_000..49_152).contains(&segments), "{segments}");
                }
            }
        }
    }

    #[test]
    fn what_one_lane_delivers_makes_no_room_on_a_starved_one() {
        let rounds = taken(1300, &[(65_536, 4), (1, usize::MAX)]);
        assert!((25_000..30_000).contains(&rounds), "{rounds}");
    }

    #[test]
    fn a_peer_that_keeps_up_is_never_held_back() {
        assert_eq!(taken(1300, &[(1, 25_000)]), 100_000);
        assert_eq!(taken(1300, &[(512 << 10, 48), (1, 1000)]), 100_000);
    }
}
