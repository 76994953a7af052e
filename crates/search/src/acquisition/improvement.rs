//! Improvement on the best result: its expected size, and its probability.

use krige_gp::{Prediction, Sensitivity, Tails};

use super::Merit;

pub struct Expected {
    pub incumbent: f64,
    pub tails: Tails,
}

impl Merit for Expected {
    fn merit(&self, predictions: &[Prediction], _direction: &[f64]) -> Vec<Sensitivity> {
        vec![self.tails.log_improvement(predictions[0], self.incumbent)]
    }

    fn assume(&mut self, targets: &[f64]) {
        self.incumbent = self.incumbent.min(targets[0]);
    }
}

/// In standard deviations of the targets. Without it, the surest gain is an ever smaller step from the best result.
const MARGIN: f64 = 0.01;

pub struct Probable {
    pub incumbent: f64,
    pub tails: Tails,
}

impl Merit for Probable {
    fn merit(&self, predictions: &[Prediction], _direction: &[f64]) -> Vec<Sensitivity> {
        vec![self.tails.log_chance(predictions[0], self.incumbent - MARGIN)]
    }

    fn assume(&mut self, targets: &[f64]) {
        self.incumbent = self.incumbent.min(targets[0]);
    }
}
