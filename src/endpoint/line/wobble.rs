//! Measures a ping's jitter. A queue grows or drains for a while, and only jitter keeps turning round.

/// A rise or a fall that goes on for more readings than this is a queue's.
const LONGEST_SWING: u32 = 4;
/// How many swings the figure covers.
const MEMORY: u32 = 24;
/// A busy connection's ping that hardly moves for more readings than this has no such jitter. What was
/// measured was its own queue, and fades by `FADE` a reading.
const STEADY_READINGS: u32 = 5;
const FADE: f64 = 0.1;

#[derive(Debug, Default)]
pub(super) struct Wobble {
    /// The swing that is under way, and how many steps it has had.
    swing: f64,
    steps: u32,
    last_swing: f64,
    swings: u32,
    mean: f64,
    steady_readings: u32,
}

impl Wobble {
    /// The usual swing, which is about the ping's standard deviation.
    pub(super) fn get(&self) -> f64 {
        self.mean
    }

    /// Takes the change from one reading to the next. Swings of less than `least` say nothing, and that
    /// is more than 0 only while the connection is busy.
    pub(super) fn step(&mut self, step: f64, least: f64) {
        let is_steady = least > 0.0 && step.abs() <= self.mean / 4.0;
        self.steady_readings = if is_steady {
            self.steady_readings.saturating_add(1)
        } else {
            0
        };
        if self.steady_readings > STEADY_READINGS {
            self.mean *= 1.0 - FADE;
        }
        if step * self.swing < 0.0 {
            let is_brief = std::mem::take(&mut self.steps) <= LONGEST_SWING;
            let swing = std::mem::take(&mut self.swing).abs();
            let swing = if is_brief { swing } else { 0.0 };
            // A queue that comes and goes at once swings too, by a lot but seldom.
            let size = swing.min(self.last_swing).min(0.01 + 3.0 * self.mean);
            self.last_swing = swing;
            if size >= least {
                self.swings = (self.swings + 1).min(MEMORY);
                self.mean += (size - self.mean) / f64::from(self.swings.max(4));
            }
        }
        self.swing += step;
        self.steps = self.steps.saturating_add((step != 0.0).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swings_are_forgotten_once_a_busy_connection_is_steady_but_not_an_idle_one() {
        for (least, is_kept) in [(0.002, false), (0.0, true)] {
            let mut wobble = Wobble::default();
            for step in [0.01, -0.01].repeat(10) {
                wobble.step(step, least);
            }
            assert!(wobble.get() > 0.008);
            (0..40).for_each(|_| wobble.step(0.0, least));
            assert_eq!(wobble.get() > 0.001, is_kept);
        }
    }
}
