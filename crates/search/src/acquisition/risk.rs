//! What it costs a point that it may break a constraint on metrics, fail, or take long.

use krige_gp::{Prediction, Sensitivity, Tails};

use crate::model::BLUR;

/// How steeply a point is held back once it is expected to end beyond the study's limit.
const OVERRUN_WALL: f64 = 20.0;

/// An output that must come out low.
pub enum Limit {
    /// The cost is −ln of the chance that it is below zero. A drawn function leaves nothing to chance, and has the `penalty`.
    Constraint { noise: f64, penalty: f64 },
    /// A failed trial shows little, and once the rest is well searched no chance is small enough to outweigh the gain
    /// that a failing region seems to hold. So there is a `wall`, `margin` standard deviations before the edge.
    Failure { margin: f64, wall: f64 },
    /// The logarithm of a trial's seconds counts with this `weight`, and should not be above `most`.
    Seconds { weight: f64, most: f64 },
}

impl Limit {
    pub fn risk(&self, Prediction { mean, variance }: Prediction) -> Sensitivity {
        match *self {
            Self::Constraint { penalty, .. } if variance == 0.0 => {
                let by_mean = if mean > 0.0 { penalty } else { 0.0 };
                Sensitivity { value: by_mean * mean, by_mean, by_variance: 0.0 }
            }
            Self::Constraint { noise, .. } => {
                let chance = Tails::Normal.log_chance(Prediction { mean, variance: variance + noise }, 0.0);
                Sensitivity { value: -chance.value, by_mean: -chance.by_mean, by_variance: -chance.by_variance }
            }
            Self::Seconds { weight, most } => {
                let slope = if mean > most { OVERRUN_WALL } else { 0.0 };
                let value = weight * mean + OVERRUN_WALL * (mean - most).max(0.0);
                Sensitivity { value, by_mean: weight + slope, by_variance: 0.0 }
            }
            Self::Failure { margin, wall } => {
                let variance = variance + BLUR;
                let z = mean / variance.sqrt();
                let over = (z + margin).max(0.0);
                let by_z = 2.0 * wall * over;
                Sensitivity {
                    value: wall * over * over,
                    by_mean: by_z / variance.sqrt(),
                    by_variance: -by_z * z / (2.0 * variance),
                }
            }
        }
    }
}
