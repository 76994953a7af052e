//! Max-value entropy search: what a trial would tell about the best value that there is.
//!
//! This is the bound of GIBBON (Moss et al., 2021), which allows for noise: the mean over drawn minima m of
//! −½·ln(1 − q), where q is the share of an observation's variance that goes once f is known to be above m.
//! In a batch, each point is scored given those before it, which is the chain rule for their joint information.

use krige_gp::{Prediction, Sensitivity, Tails};

use super::Merit;

/// A minimum lies at least this far below the best result, which would otherwise seem to hold all the information.
const LEAST_GAP: f64 = 0.002;

pub struct Entropy {
    minima: Vec<f64>,
    noise: f64,
}

impl Entropy {
    /// `minima` are those of functions drawn from the model, and `noise` is its.
    pub fn new(incumbent: f64, minima: Vec<f64>, noise: f64) -> Self {
        let mut entropy = Self { minima, noise };
        entropy.assume(&[incumbent]);
        entropy
    }

    /// The logarithm of the information about one minimum. With γ = (μ − m)/σ, q = σ²/(σ² + noise)·φ(γ)·h(γ)/Φ(γ)².
    fn about(&self, minimum: f64, Prediction { mean, variance }: Prediction) -> Sensitivity {
        let sd = variance.sqrt();
        let gamma = (mean - minimum) / sd;
        let tail = Tails::Normal.at(gamma);
        let log_q = tail.density + tail.gain - 2.0 * tail.chance - (self.noise / variance).ln_1p();
        let by_gamma = (tail.chance - tail.gain).exp() - 2.0 * (tail.density - tail.chance).exp() - gamma;
        let q = log_q.exp().clamp(1e-100, 1.0 - 1e-9);
        let excess = -(-q).ln_1p() / q;
        let by_log_q = 1.0 / (excess * (1.0 - q));
        Sensitivity {
            value: log_q.min(0.0) + (0.5 * excess).ln(),
            by_mean: by_log_q * by_gamma / sd,
            by_variance: by_log_q * (self.noise / (variance + self.noise) - 0.5 * gamma * by_gamma) / variance,
        }
    }
}

impl Merit for Entropy {
    fn merit(&self, predictions: &[Prediction], _direction: &[f64]) -> Vec<Sensitivity> {
        let each: Vec<_> = self.minima.iter().map(|&minimum| self.about(minimum, predictions[0])).collect();
        let most = each.iter().map(|it| it.value).fold(f64::NEG_INFINITY, f64::max);
        let (mut total, mut by_mean, mut by_variance) = (0.0, 0.0, 0.0);
        for it in &each {
            let weight = (it.value - most).exp();
            (total, by_mean, by_variance) =
                (total + weight, by_mean + weight * it.by_mean, by_variance + weight * it.by_variance);
        }
        let value = most + (total / each.len() as f64).ln();
        vec![Sensitivity { value, by_mean: by_mean / total, by_variance: by_variance / total }]
    }

    fn assume(&mut self, targets: &[f64]) {
        self.minima.iter_mut().for_each(|minimum| *minimum = minimum.min(targets[0] - LEAST_GAP));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_matches_numerical_integration_and_finite_differences() {
        let entropy = Entropy { minima: vec![-1.0, -0.2], noise: 0.05 };
        for mean in [-1.5, -0.2, 0.4, 1.5] {
            let information = |&minimum: &f64| {
                let values = || (0..200_000).map(move |i| minimum + (i as f64 + 0.5) * 5e-5);
                let moment =
                    |power: i32| values().map(|f| f.powi(power) * (-2.0 * (f - mean).powi(2)).exp()).sum::<f64>();
                let left = moment(2) / moment(0) - (moment(1) / moment(0)).powi(2);
                0.5 * ((0.25 + entropy.noise) / (left + entropy.noise)).ln()
            };
            let (expected, predicted) =
                (entropy.minima.iter().map(information).sum::<f64>() / 2.0, Prediction { mean, variance: 0.25 });
            assert!((entropy.merit(&[predicted], &[])[0].value - expected.ln()).abs() < 1e-5, "at {mean}");
            super::super::assert_slopes_match(&entropy, predicted);
        }
        super::super::assert_slopes_match(&entropy, Prediction { mean: 30.0, variance: 0.25 });
    }
}
