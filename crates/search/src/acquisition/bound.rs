//! GP-UCB (Srinivas et al., 2010): the optimistic bound μ − √β·σ. At β = 0 it is the posterior mean.

use std::f64::consts::PI;

use krige_core::Beta;
use krige_gp::{Prediction, Sensitivity};

use super::Merit;
use super::frame::Frame;
use crate::Random;
use crate::history::History;
use crate::model::Surrogate;

const USUAL_BETA: f64 = 2.0;
/// The chance that the schedule's guarantee fails.
const DELTA: f64 = 0.1;
/// The theorem's β explores too much; its authors divide it by this in their experiments.
const DIVISOR: f64 = 5.0;

pub struct Bound {
    root_beta: f64,
    frame: Frame,
}

/// βₜ = 2·ln(|D|·t²·π²/6δ), where D gives a continuous axis d·t² levels.
fn srinivas(trial: f64, levels: &[Option<u64>]) -> f64 {
    let continuous = levels.len() as f64 * trial * trial;
    let log_size: f64 =
        levels.iter().map(|levels| levels.map_or(continuous, |it| continuous.min(it as f64)).ln()).sum();
    2.0 * (log_size + (trial * trial * PI * PI / (6.0 * DELTA)).ln()) / DIVISOR
}

impl Bound {
    pub fn new(beta: f64, history: &History, surrogate: &Surrogate) -> Self {
        Self { root_beta: beta.sqrt(), frame: Frame::new(history, surrogate) }
    }

    pub fn ucb(beta: Option<Beta>, history: &History, surrogate: &Surrogate) -> Self {
        let levels: Vec<_> = (0..history.cube.dim()).map(|axis| history.cube.domain(axis).levels()).collect();
        let beta = match beta {
            None => USUAL_BETA,
            Some(Beta::Fixed(beta)) => beta,
            Some(Beta::Srinivas) => srinivas((history.len() + 1) as f64, &levels),
        };
        Self::new(beta, history, surrogate)
    }
}

impl Merit for Bound {
    fn is_logarithmic(&self) -> bool {
        false
    }

    fn merit(&self, predictions: &[Prediction], direction: &[f64]) -> Vec<Sensitivity> {
        let mut bounds: Vec<f64> = predictions.iter().map(|it| it.mean - self.root_beta * it.variance.sqrt()).collect();
        let value = -self.frame.cost(&mut bounds, direction);
        let each = |(slope, it): (f64, &Prediction)| Sensitivity {
            value,
            by_mean: -slope,
            by_variance: slope * self.root_beta / (2.0 * it.variance.sqrt()),
        };
        bounds.into_iter().zip(predictions).map(each).collect()
    }

    fn direction(&self, rng: &mut Random) -> Vec<f64> {
        self.frame.direction(rng)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_and_the_schedule_match_values_worked_out_by_hand() {
        let bound = Bound { root_beta: 3.0, frame: Frame::default() };
        let predicted = Prediction { mean: 1.0, variance: 0.25 };
        assert_eq!(bound.merit(&[predicted], &[])[0].value, 0.5);
        super::super::assert_slopes_match(&bound, predicted);
        // 2·ln(1000·100·π²/0.6)/5, and then with one axis of 1·10² levels.
        assert!((srinivas(10.0, &[Some(10); 3]) - 5.725_28).abs() < 1e-4);
        assert!((srinivas(10.0, &[None]) - 4.804_25).abs() < 1e-4);
    }
}
