//! How fast a rate that was cut feels its way up again.

/// Growth a second at first. A queue then builds so slowly that it is short when news of it comes.
const CAUTIOUS: f64 = 0.04;
/// With no queue for this long the line has probably widened, and growth doubles again and again.
const CAUTIOUS_TIME: f64 = 4.5;
const DOUBLING_TIME: f64 = 1.25;
const BOLDEST: f64 = 1.0;

#[derive(Debug, Default)]
pub(super) struct Growth {
    calm_time: f64,
}

impl Growth {
    /// The factor by which to grow after `elapsed` more time without a queue.
    pub(super) fn factor(&mut self, elapsed: f64) -> f64 {
        self.calm_time += elapsed;
        let boldness = ((self.calm_time - CAUTIOUS_TIME) / DOUBLING_TIME)
            .clamp(0.0, 8.0)
            .exp2();
        1.0 + (CAUTIOUS * boldness).min(BOLDEST) * elapsed
    }
}
