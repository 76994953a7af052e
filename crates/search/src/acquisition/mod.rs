//! The worth of a point: its merit, from the objectives' predictions, less its risks.
//!
//! Thompson sampling is the same reckoning on drawn functions, whose predictions have no variance.

mod bound;
mod entropy;
mod frame;
mod hypervolume;
mod improvement;
mod risk;

use faer::{Mat, MatRef};
use krige_core::Allowance;
use krige_gp::{Prediction, Sensitivity};

pub use self::bound::Bound;
pub use self::entropy::Entropy;
pub use self::hypervolume::Undominated;
pub use self::improvement::{Expected, Probable};
use self::risk::Limit;
use crate::Random;
use crate::model::{Model, Surface, Surrogate};

/// What a trial would gain, if it were sure to be acceptable.
pub trait Merit: Send + Sync {
    /// Higher is better, and the logarithm of the chance that the trial is acceptable is added to it.
    /// There is an entry for each objective, with the same value and the derivatives by that one's prediction.
    fn merit(&self, predictions: &[Prediction], direction: &[f64]) -> Vec<Sensitivity>;

    /// Whether it is the logarithm of a gain, which can be divided by a cost.
    fn is_logarithmic(&self) -> bool {
        true
    }

    /// Counts a running trial's assumed targets as a result.
    fn assume(&mut self, _targets: &[f64]) {}

    /// How one point weighs several objectives, if that is left to chance.
    fn direction(&self, _rng: &mut Random) -> Vec<f64> {
        Vec::new()
    }
}

/// Whether a point keeps away from where trials have failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Caution {
    Usual,
    /// A few failures may have been bad luck, and only another trial there can tell.
    SecondChance,
    /// The trial is running already, so it has not failed, and no limit keeps it from starting.
    Running,
}

/// Gives each point a cost, which a batch minimises. The models come as in [`Surrogate::models`], and then its hazards.
pub struct Acquisition {
    pub merit: Box<dyn Merit>,
    /// The objectives' variances are multiplied by this.
    pub inflation: f64,
    limits: Vec<Limit>,
}

impl Acquisition {
    pub fn new(merit: impl Merit + 'static, inflation: f64, surrogate: &Surrogate) -> Self {
        let mut acquisition = Self { merit: Box::new(merit), inflation, limits: Vec::new() };
        acquisition.set_caution(Caution::Usual, surrogate);
        acquisition
    }

    pub fn set_caution(&mut self, caution: Caution, surrogate: &Surrogate) {
        let tuning = &surrogate.tuning;
        let constraint =
            |model: &Model| Limit::Constraint { noise: model.posterior().noise(), penalty: tuning.draw_penalty };
        let wall = surrogate.failure_wall().map(|wall| if caution == Caution::Usual { wall } else { 0.0 });
        let failure = wall.map(|wall| Limit::Failure { margin: tuning.failure_margin, wall });
        let allowance = if caution == Caution::Running { Allowance::UNLIMITED } else { surrogate.allowance };
        let weight = if self.merit.is_logarithmic() { tuning.cost_weight } else { 0.0 };
        let seconds = surrogate.cost().map(|_| Limit::Seconds { weight, allowance });
        self.limits = surrogate.constraints().map(constraint).chain(failure).chain(seconds).collect();
    }

    /// The merit's share of the cost, for each objective.
    fn merit_cost(&self, predictions: impl Iterator<Item = Prediction>, direction: &[f64]) -> Vec<Sensitivity> {
        let inflate = |it: Prediction| Prediction { variance: self.inflation * it.variance, ..it };
        let inflated: Vec<_> = predictions.map(inflate).collect();
        let mut costs = self.merit.merit(&inflated, direction);
        for it in &mut costs {
            *it = Sensitivity { value: -it.value, by_mean: -it.by_mean, by_variance: -self.inflation * it.by_variance };
        }
        costs
    }

    /// Of each point, from each model's predictions at them all.
    pub fn costs(&self, predictions: &[Vec<Prediction>], direction: &[f64]) -> Vec<f64> {
        let (objectives, limits) = predictions.split_at(predictions.len() - self.limits.len());
        let cost = |j: usize| {
            let merit_cost = self.merit_cost(objectives.iter().map(|objective| objective[j]), direction)[0].value;
            self.limits.iter().zip(limits).fold(merit_cost, |cost, (limit, at)| cost + limit.risk(at[j]).value)
        };
        (0..objectives[0].len()).map(cost).collect()
    }

    /// The cost of each point, in its own direction, and its gradient.
    pub fn differentiate(
        &self,
        surfaces: &[&dyn Surface],
        points: MatRef<f64>,
        directions: &[Vec<f64>],
    ) -> (Vec<f64>, Mat<f64>) {
        let (objectives, limits) = surfaces.split_at(surfaces.len() - self.limits.len());
        let (mut costs, mut gradients) = match objectives {
            [only] => only.differentiate(points, &|j, it| self.merit_cost(std::iter::once(it), &directions[j])[0]),
            _ => {
                // Each objective's derivatives rest on the others' predictions too.
                let predictions: Vec<_> = objectives.iter().map(|surface| surface.predict(points)).collect();
                let at = |j: usize| self.merit_cost(predictions.iter().map(|objective| objective[j]), &directions[j]);
                let costs: Vec<_> = (0..points.ncols()).map(at).collect();
                let each = (0..objectives.len()).map(|it| objectives[it].differentiate(points, &|j, _| costs[j][it]));
                each.reduce(|(costs, sum), (_, gradients)| (costs, sum + gradients)).expect("there are objectives")
            }
        };
        for (limit, surface) in self.limits.iter().zip(limits) {
            let (risks, slopes) = surface.differentiate(points, &|_, predicted| limit.risk(predicted));
            costs.iter_mut().zip(risks).for_each(|(cost, risk)| *cost += risk);
            gradients += slopes;
        }
        (costs, gradients)
    }
}

#[cfg(test)]
#[track_caller]
fn assert_slopes_match(acquisition: &impl Merit, predicted: Prediction) {
    let at = |by_mean: f64, by_variance: f64| {
        acquisition
            .merit(&[Prediction { mean: predicted.mean + by_mean, variance: predicted.variance + by_variance }], &[])[0]
    };
    let (found, h) = (at(0.0, 0.0), 1e-6);
    for (slope, rise) in [
        (found.by_mean, at(h, 0.0).value - at(-h, 0.0).value),
        (found.by_variance, at(0.0, h).value - at(0.0, -h).value),
    ] {
        assert!((slope - rise / (2.0 * h)).abs() < 1e-5 * slope.abs().max(1.0), "{slope} at {predicted:?}");
    }
}
