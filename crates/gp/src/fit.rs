//! Finds the most probable hyperparameters.

use basin::{BoxBounds, ConstraintDescription, ConstraintSet, Constraints, CostFunction, Executor, FirstOrderState};
use basin::{Gradient, Lbfgsb};
use faer::MatRef;

use crate::{Hyper, Likelihood, Singular};

/// A belief about a positive number: its logarithm is normal, and it lies from `low` to `high`.
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    pub median: f64,
    /// The logarithm's standard deviation; infinity leaves it to the likelihood alone.
    pub spread: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Prior {
    pub lengthscale: LogNormal,
    pub joint: LogNormal,
    /// Unused if the starting point has no additive term.
    pub additive: LogNormal,
    pub noise: LogNormal,
}

/// The maximum a posteriori hyperparameters near `start`, by at most `steps` steps of L-BFGS-B.
pub fn fit(start: &Hyper, prior: &Prior, points: MatRef<f64>, targets: &[f64], steps: u64) -> Result<Hyper, Singular> {
    let mut beliefs = vec![prior.lengthscale; start.dim()];
    beliefs.extend([prior.joint, prior.additive, prior.noise]);
    let values = start.lengthscales.iter().copied().chain([start.joint, start.additive, start.noise]);
    let logs: Vec<f64> =
        values.zip(&beliefs).map(|(value, belief)| value.clamp(belief.low, belief.high).ln()).collect();
    let (low, high) = beliefs.iter().map(|belief| (belief.low.ln(), belief.high.ln())).unzip();
    let problem = Posterior { start, points, targets, beliefs, low, high };
    // A gradient this small is far inside the posterior's own width.
    let solver = Lbfgsb::new().with_absolute_projected_gradient_tolerance(0.05 / problem.scale());
    let found =
        Executor::new(problem, solver, FirstOrderState::new(logs)).max_iter(steps).run().map_err(|_| Singular)?;
    Ok(with_logs(start, found.param()))
}

fn with_logs(start: &Hyper, logs: &[f64]) -> Hyper {
    let (lengthscales, rest) = logs.split_at(start.dim());
    Hyper {
        lengthscales: lengthscales.iter().map(|log| log.exp()).collect(),
        joint: rest[0].exp(),
        additive: if start.additive > 0.0 { rest[1].exp() } else { 0.0 },
        noise: rest[2].exp(),
        ..start.clone()
    }
}

struct Posterior<'a> {
    start: &'a Hyper,
    points: MatRef<'a, f64>,
    targets: &'a [f64],
    beliefs: Vec<LogNormal>,
    low: Vec<f64>,
    high: Vec<f64>,
}

impl Posterior<'_> {
    /// The cost is divided by this, so that the solver's first step, the plain gradient, is of a sensible length.
    fn scale(&self) -> f64 {
        0.5 * self.targets.len() as f64
    }
}

impl CostFunction for Posterior<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Singular;

    fn cost(&self, logs: &Vec<f64>) -> Result<f64, Singular> {
        Ok(self.cost_and_gradient(logs)?.0)
    }
}

impl Gradient for Posterior<'_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, logs: &Vec<f64>) -> Result<Vec<f64>, Singular> {
        Ok(self.cost_and_gradient(logs)?.1)
    }

    fn cost_and_gradient(&self, logs: &Vec<f64>) -> Result<(f64, Vec<f64>), Singular> {
        let Likelihood { mut loss, mut gradient } =
            Likelihood::of(&with_logs(self.start, logs), self.points, self.targets)?;
        for ((log, belief), slope) in logs.iter().zip(&self.beliefs).zip(&mut gradient) {
            let deviation = (log - belief.median.ln()) / belief.spread;
            loss += 0.5 * deviation * deviation;
            *slope = (*slope + deviation / belief.spread) / self.scale();
        }
        if loss.is_finite() { Ok((loss / self.scale(), gradient)) } else { Err(Singular) }
    }
}

impl Constraints for Posterior<'_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.low), Some(&self.high)))
    }
}
