//! What it costs a point that it may break a constraint on metrics, or fail.

use krige_gp::{Prediction, Sensitivity, Tails};

use crate::Tuning;
use crate::history::Output;
use crate::model::Model;

/// An output that must come out below zero.
pub struct Limit {
    ceiling: f64,
    noise: f64,
    /// Of the logarithm of the chance that it does.
    weight: f64,
    wall: f64,
    penalty: f64,
}

impl Limit {
    pub fn new(model: &Model, tuning: &Tuning) -> Self {
        let is_failure = model.output == Output::Failure;
        Self {
            ceiling: model.ceiling,
            noise: model.posterior().noise(),
            weight: if is_failure { tuning.failure_weight } else { 1.0 },
            wall: if is_failure { tuning.failure_wall } else { 0.0 },
            penalty: tuning.draw_penalty,
        }
    }

    /// −ln of the chance that a trial comes out below zero. For failure there is a wall too, at the model's ceiling:
    /// once the rest is well searched, no chance is small enough to outweigh the gain that a failing region seems to hold.
    pub fn risk(&self, Prediction { mean, variance }: Prediction) -> Sensitivity {
        let over = (mean - self.ceiling).max(0.0);
        if variance == 0.0 {
            // A drawn function leaves nothing to chance.
            let by_mean = if over > 0.0 { self.penalty } else { 0.0 };
            return Sensitivity { value: self.penalty * over, by_mean, by_variance: 0.0 };
        }
        let chance = Tails::Normal.log_chance(Prediction { mean, variance: variance + self.noise }, 0.0);
        Sensitivity {
            value: self.wall * over * over - self.weight * chance.value,
            by_mean: 2.0 * self.wall * over - self.weight * chance.by_mean,
            by_variance: -self.weight * chance.by_variance,
        }
    }
}
