//! Keeps the number of a connection's undelivered reliable segments below what the library survives.
//!
//! GNS numbers them with 16 bits, and ends the process when it runs out. Each message is a segment, and
//! each packet boundary within one makes another. The library reports only bytes, so segments are
//! counted in batches: a new one starts only when the backlog shows that the oldest has been delivered.

/// Together half of what GNS can number. The other half is for delivery out of order, and for the
/// message that overfills a batch.
const BATCHES: usize = 16;
const BATCH_SEGMENTS: usize = 2048;
/// More than a packet spends on anything but messages.
const PACKET_OVERHEAD_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Segments {
    /// The bytes of each full batch, newest last, with zeros before the first.
    full: [usize; BATCHES - 1],
    messages: usize,
    bytes: usize,
}

impl Segments {
    /// Whether one more reliable message may be queued. It asks for the backlog once a batch.
    pub(super) fn has_room(
        &mut self,
        packet_bytes: usize,
        undelivered_bytes: impl FnOnce() -> usize,
    ) -> bool {
        let boundaries = self.bytes / (packet_bytes - PACKET_OVERHEAD_BYTES);
        if self.messages + boundaries < BATCH_SEGMENTS {
            return true;
        }
        let [oldest, newer @ ..] = self.full;
        if oldest != 0 && undelivered_bytes() > newer.iter().sum::<usize>() + self.bytes {
            return false;
        }
        self.full[0] = self.bytes;
        self.full.rotate_left(1);
        (self.messages, self.bytes) = (0, 0);
        true
    }

    /// Counts a reliable message, which takes at least `bytes` in the library's backlog.
    pub(super) fn count(&mut self, bytes: usize) {
        self.messages += 1;
        self.bytes += bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many messages are taken, of 100,000, if only the last `window` are undelivered.
    fn taken(bytes: usize, packet_bytes: usize, window: usize) -> usize {
        let mut segments = Segments::default();
        let take = |&sent: &usize| {
            let has_room = segments.has_room(packet_bytes, || sent.min(window) * bytes);
            has_room.then(|| segments.count(bytes)).is_some()
        };
        (0..100_000).take_while(take).count()
    }

    #[test]
    fn a_silent_peer_gets_about_half_of_what_the_library_can_number() {
        for packet_bytes in [576, 1300] {
            for bytes in [1, 512, 1300, 70_000, 512 << 10] {
                let messages = taken(bytes, packet_bytes, usize::MAX);
                let segments = messages + messages * bytes / (packet_bytes - 100);
                assert!((30_000..40_000).contains(&segments), "{segments}");
            }
        }
    }

    #[test]
    fn a_peer_that_keeps_up_is_never_held_back() {
        assert_eq!(taken(1, 1300, 30_000), 100_000);
        assert_eq!(taken(512 << 10, 1300, 64), 100_000);
    }
}
