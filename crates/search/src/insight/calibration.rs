//! How far a real trial may come out from a prediction. The model's own variance says too little: real objectives are
//! rougher than its kernel, and rougher in some places than in others.

use krige_gp::Gp;

use crate::history::History;
use crate::space::squared_distance;

/// The errors at so many of the nearest results tell how well the model does round a point.
const NEIGHBOURS: usize = 16;
/// The errors at all the results keep this share of the weight.
const OVERALL: f64 = 0.15;
/// Times the standard deviation, this is added to a variance. It matters most close to a result, where a smooth
/// function could hardly differ and a rough one does.
const ROUGHNESS: f64 = 0.7;
/// Of n results, a model may have overlooked noise of this variance, over n².
const OVERLOOKED: f64 = 100.0;
/// Its hyperparameters were fitted to the very errors that judge it, which are therefore too small by a + b/n.
const OPTIMISM: (f64, f64) = (1.15, 22.0);
/// Errors that are large overall come from a rough function, and have heavier tails: by up to this share of variance.
const TAILS: f64 = 0.5;

pub struct Calibration {
    members: Vec<usize>,
    /// Each member's squared error when it is left out, over the variance that was expected.
    errors: Vec<f64>,
    mean_error: f64,
    /// For each axis, in a squared distance.
    weights: Vec<f64>,
    noise: f64,
}

impl Calibration {
    /// `gp` holds the `members`, with these `targets`.
    pub fn new(gp: &Gp, members: Vec<usize>, targets: &[f64]) -> Self {
        let weights = gp.hyper().lengthscales().iter().map(|length| length.powi(-2)).collect();
        let mut calibration = Self { members, errors: Vec::new(), mean_error: 0.0, weights, noise: gp.hyper().noise };
        for (predicted, target) in gp.left_out(targets).into_iter().zip(targets) {
            let expected = calibration.roughened(predicted.variance);
            calibration.errors.push((target - predicted.mean).powi(2) / expected);
        }
        calibration.mean_error = calibration.errors.iter().sum::<f64>() / targets.len() as f64;
        calibration
    }

    fn roughened(&self, variance: f64) -> f64 {
        let observed = variance + self.noise;
        observed + ROUGHNESS * observed.sqrt() + OVERLOOKED / (self.members.len() as f64).powi(2)
    }

    /// The variance of a trial's target at `position`, where the model gives the function this `variance`.
    pub fn variance(&self, history: &History, position: &[f64], variance: f64) -> f64 {
        let optimism = OPTIMISM.0 + OPTIMISM.1 / self.members.len() as f64;
        let error = OVERALL * self.mean_error + (1.0 - OVERALL) * self.error_near(history, position);
        let tails = 1.0 + TAILS * self.mean_error.min(1.0);
        optimism * tails * error * self.roughened(variance)
    }

    /// A mean whose weights fall to nothing at the last neighbour, so that it does not jump from point to point.
    fn error_near(&self, history: &History, position: &[f64]) -> f64 {
        let distance = |&member: &usize| squared_distance(history.position(member), position, &self.weights);
        let distances = Vec::from_iter(self.members.iter().map(distance));
        let mut sorted = distances.clone();
        let (_, reach, _) = sorted.select_nth_unstable_by(NEIGHBOURS.min(distances.len() - 1), f64::total_cmp);
        let reach = *reach * (1.0 + 1e-9) + f64::MIN_POSITIVE;
        let weights = distances.iter().map(|distance| (1.0 - distance / reach).max(0.0));
        let total: f64 = weights.clone().sum();
        weights.zip(&self.errors).map(|(weight, error)| weight * error).sum::<f64>() / total
    }
}
