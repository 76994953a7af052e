//! Where a Pareto front lies, and how to weigh several objectives into one cost.

use krige_core::Front;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Random;
use crate::history::History;
use crate::model::Model;
use crate::model::Surrogate;

/// The reference point lies beyond the front and this share of all results, by this share of the range up to there.
const REFERENCE_QUANTILE: f64 = 0.9;
const REFERENCE_MARGIN: f64 = 0.2;

/// For each objective, the best target on the front, and the one beyond which results add nothing.
pub fn bounds(models: &[Model], front: &Front<usize>) -> Vec<(f64, f64)> {
    let bound = |(objective, model): (usize, &Model)| {
        let steepness = model.scale.steepness();
        let mut all: Vec<f64> = model.estimates.iter().map(|target| (steepness * target).exp()).collect();
        all.sort_unstable_by(f64::total_cmp);
        let on_front = || front.members().iter().map(|(_, targets)| (steepness * targets[objective]).exp());
        let (ideal, nadir) =
            on_front().reduce(f64::min).zip(on_front().reduce(f64::max)).unwrap_or((all[0], all[all.len() - 1]));
        // A young front is short, and must be free to grow towards where other results lie.
        let usual = all[((all.len() - 1) as f64 * REFERENCE_QUANTILE) as usize];
        let reference = nadir.max(usual);
        let reference = reference + (REFERENCE_MARGIN * (reference - ideal)).max(1e-3 * (all[all.len() - 1] - all[0]));
        (ideal.ln() / steepness, reference.ln() / steepness + 1e-6)
    };
    models.iter().enumerate().map(bound).collect()
}

/// For each of several objectives: its steepness, its value at the reference point, and its range up to that.
/// A single objective needs none.
#[derive(Default)]
pub struct Frame(Vec<(f64, f64, f64)>);

impl Frame {
    pub fn new(history: &History, surrogate: &Surrogate) -> Self {
        let models = surrogate.objectives();
        let side = |(model, (ideal, reference)): (&Model, (f64, f64))| {
            let in_units = |target: f64| (model.scale.steepness() * target).exp();
            (model.scale.steepness(), in_units(reference), (in_units(reference) - in_units(ideal)).max(1e-12))
        };
        let bounds = if models.len() > 1 { bounds(models, &surrogate.front(history)) } else { Vec::new() };
        Self(models.iter().zip(bounds).map(side).collect())
    }

    pub fn direction(&self, rng: &mut Random) -> Vec<f64> {
        self.0.iter().map(|_| rng.sample::<f64, _>(StandardNormal).abs() + 1e-3).collect()
    }

    /// To go as far as one can from the reference point, along a random `direction`, is on average to gain
    /// hypervolume. Replaces `targets` by the cost's derivatives by them.
    pub fn cost(&self, targets: &mut [f64], direction: &[f64]) -> f64 {
        let (mut cost, mut furthest, mut slope) = (targets[0], 0, 1.0);
        for (j, (&(steepness, reference, range), share)) in self.0.iter().zip(direction).enumerate() {
            let value = (steepness * targets[j]).min(50.0).exp();
            let reach = (value - reference) / (range * share);
            if j == 0 || reach > cost {
                (cost, furthest, slope) = (reach, j, steepness * value / (range * share));
            }
        }
        targets.fill(0.0);
        targets[furthest] = slope;
        cost
    }
}
