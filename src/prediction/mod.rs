//! Prediction with rollback, on top of a session's predicted ticks.

mod effects;
mod predictor;
mod workload;

pub use effects::{Effect, Effects};
pub use predictor::{PredictionEvent, PredictionStats, Predictor};
