//! Counts lost datagrams. A transport's own figure takes one that was overtaken for lost.
//!
//! A datagram of play or of frames ends in four bytes: a time in wrapping milliseconds, a wrapping
//! counter, and the loss that its sender sees, in 200ths.

use super::clock::{MILLISECOND, Nanos};

/// The time as a datagram has it.
pub(crate) fn wrapped_millis(time: Nanos) -> u16 {
    (time / MILLISECOND) as u16
}

/// How many datagrams the figure covers: one turn of the counter.
const WINDOW: f32 = 256.0;
/// A counter up to this far behind the newest came late. Any other is ahead of it.
const MAX_LATENESS: u8 = 64;

/// Until a link has shown better.
const ASSUMED_LOSS: f32 = 0.02;
/// A window's figure differs from the usual one by up to this much by chance.
const CHANCE: f32 = 0.025;

/// One side of one connection.
#[derive(Debug)]
pub(crate) struct LossMeter {
    sent: u8,
    newest: Option<u8>,
    /// A bit for each value of the counter that was passed over and has not come since.
    missing: [u64; 4],
    reported: u8,
    /// The other side's figure, averaged over several windows.
    usual: f32,
}

impl Default for LossMeter {
    fn default() -> Self {
        Self {
            sent: 0,
            newest: None,
            missing: [0; 4],
            reported: 0,
            usual: ASSUMED_LOSS,
        }
    }
}

impl LossMeter {
    /// The last bytes of the next datagram.
    pub(crate) fn stamp(&mut self, time: u16) -> [u8; 4] {
        self.sent = self.sent.wrapping_add(1);
        let [low, high] = time.to_le_bytes();
        [
            low,
            high,
            self.sent,
            (self.incoming() * 200.0).round() as u8,
        ]
    }

    /// Returns the datagram's time, unless a later one has come.
    pub(crate) fn arrived(&mut self, datagram: &[u8]) -> Option<u16> {
        let &[low, high, counter, reported] = datagram.last_chunk()?;
        let newest = *self.newest.get_or_insert(counter);
        if newest.wrapping_sub(counter) > MAX_LATENESS {
            for step in 1..counter.wrapping_sub(newest) {
                let skipped = newest.wrapping_add(step);
                self.missing[usize::from(skipped / 64)] |= 1 << (skipped % 64);
            }
            (self.newest, self.reported) = (Some(counter), reported.min(200));
            self.usual += (f32::from(self.reported) / 200.0 - self.usual) / (2.0 * WINDOW);
        }
        self.missing[usize::from(counter / 64)] &= !(1 << (counter % 64));
        (self.newest == Some(counter)).then_some(u16::from_le_bytes([low, high]))
    }

    fn incoming(&self) -> f32 {
        let missing: u32 = self.missing.iter().map(|bits| bits.count_ones()).sum();
        missing as f32 / WINDOW
    }

    /// The share of what this side sends that is lost: a steady figure, which rises at once with the loss.
    pub(crate) fn outgoing(&self) -> f32 {
        self.usual.max(f32::from(self.reported) / 200.0 - CHANCE)
    }

    /// The share lost in the worse direction.
    pub(crate) fn loss(&self) -> f32 {
        self.incoming().max(f32::from(self.reported) / 200.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reordering_is_no_loss_and_both_sides_learn_of_what_is() {
        let (mut sender, mut receiver) = (LossMeter::default(), LossMeter::default());
        for (kept, loss) in [(10, 0.0), (9, 0.1)] {
            for _ in 0..200 {
                let stamps = [(); 10].map(|()| sender.stamp(0));
                stamps[10 - kept..]
                    .iter()
                    .rev()
                    .for_each(|it| _ = receiver.arrived(it));
            }
            sender.arrived(&receiver.stamp(0));
            assert!((receiver.loss() - loss).abs() < 0.01);
            assert!((sender.loss() - loss).abs() < 0.01);
        }
    }
}
