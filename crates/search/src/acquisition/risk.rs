//! What it costs a point that it may break a constraint on metrics, fail, or take long.

use krige_core::Allowance;
use krige_gp::{Prediction, Sensitivity, Tails};

use crate::model::BLUR;

/// How steeply a point is held back beyond its share of the seconds that are left, and beyond all of them.
const OVERRUN_WALLS: [f64; 2] = [20.0, 1e9];
/// The logarithm of a cost is taken to be known to within this.
const COST_ERROR: f64 = 0.05;

/// An output that must come out low.
pub enum Limit {
    /// The cost is −ln of the chance that it is below zero. A drawn function leaves nothing to chance, and has the `penalty`.
    Constraint { noise: f64, penalty: f64 },
    /// A failed trial shows little, and once the rest is well searched no chance is small enough to outweigh the gain
    /// that a failing region seems to hold. So there is a `wall`, `margin` standard deviations before the edge.
    Failure { margin: f64, wall: f64 },
    /// The logarithm of a trial's seconds counts with this `weight`.
    Seconds { weight: f64, allowance: Allowance },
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
            Self::Seconds { weight, allowance } => {
                let mut risk = Sensitivity { value: weight * mean, by_mean: weight, by_variance: 0.0 };
                for (seconds, wall) in [allowance.share, allowance.most].into_iter().zip(OVERRUN_WALLS) {
                    let over = mean - seconds.ln() - COST_ERROR;
                    // With nothing left, no point is better than another for it.
                    if over > 0.0 && over.is_finite() {
                        risk.value += wall * over;
                        risk.by_mean += wall;
                    }
                }
                risk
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
