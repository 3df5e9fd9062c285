//! Measures a ping's jitter. A queue grows or drains for a while, and only jitter keeps turning round.

/// A rise or a fall that goes on for more readings than this is a queue's.
const LONGEST_SWING: u32 = 4;
/// How many swings the figure covers.
const MEMORY: u32 = 24;

#[derive(Debug, Default)]
pub(super) struct Wobble {
    /// The swing that is under way, and how many steps it has had.
    swing: f64,
    steps: u32,
    last_swing: f64,
    swings: u32,
    mean: f64,
}

impl Wobble {
    /// The usual swing, which is about the ping's standard deviation.
    pub(super) fn get(&self) -> f64 {
        self.mean
    }

    /// Takes the change from one reading to the next. Swings of less than `least` say nothing.
    pub(super) fn step(&mut self, step: f64, least: f64) {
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
