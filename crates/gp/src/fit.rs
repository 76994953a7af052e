//! Finds the most probable hyperparameters.

use basin::{BoxBounds, ConstraintDescription, ConstraintSet, Constraints, CostFunction, Executor, FirstOrderState};
use basin::{Gradient, Lbfgsb};
use faer::MatRef;

use crate::algebra::dot;
use crate::warp::Warped;
use crate::{Hyper, Likelihood, Prior, Singular, Warp};

const MOST_STEPS: u64 = 25;

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Fixed(&'a [f64]),
    /// The warp's offset is fitted too.
    Warped(&'a Warp),
}

/// The maximum a posteriori hyperparameters near `start`, by L-BFGS-B. It stops once no logarithm moves the log
/// posterior at more than `tolerance`. A start without an additive term stays without.
pub fn fit(
    start: &Hyper,
    prior: &Prior,
    points: MatRef<f64>,
    targets: Targets,
    tolerance: f64,
) -> Result<Hyper, Singular> {
    let (problem, logs) = Posterior::new(start, prior, points, targets);
    let solver = Lbfgsb::new().with_absolute_projected_gradient_tolerance(tolerance / problem.scale());
    let found = Executor::new(problem, solver, FirstOrderState::new(logs)).max_iter(MOST_STEPS).run();
    Ok(with_logs(start, found.map_err(|_| Singular)?.param()))
}

fn with_logs(start: &Hyper, logs: &[f64]) -> Hyper {
    let mut lengthscales: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
    let [joint, additive, sharpness, noise, offset] =
        lengthscales.split_off(start.dim()).try_into().expect("five follow");
    let additive = if start.additive > 0.0 { additive } else { 0.0 };
    Hyper { lengthscales, joint, additive, sharpness, noise, offset, ..start.clone() }
}

struct Posterior<'a> {
    start: &'a Hyper,
    prior: &'a Prior,
    points: MatRef<'a, f64>,
    targets: Targets<'a>,
    low: Vec<f64>,
    high: Vec<f64>,
}

impl<'a> Posterior<'a> {
    /// Also returns the logarithms to start from.
    fn new(start: &'a Hyper, prior: &'a Prior, points: MatRef<'a, f64>, targets: Targets<'a>) -> (Self, Vec<f64>) {
        let beliefs = || std::iter::repeat_n(prior.lengthscale, start.dim()).chain(prior.others());
        let others = [start.joint, start.additive, start.sharpness, start.noise, start.offset];
        let values = start.lengthscales.iter().chain(&others);
        let logs = values.zip(beliefs()).map(|(value, belief)| value.clamp(belief.low, belief.high).ln()).collect();
        let (low, high) = beliefs().map(|belief| (belief.low.ln(), belief.high.ln())).unzip();
        (Self { start, prior, points, targets, low, high }, logs)
    }

    /// The cost is divided by this, so that the solver's first step, the plain gradient, is of a sensible length.
    fn scale(&self) -> f64 {
        0.5 * self.points.ncols() as f64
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
        let hyper = with_logs(self.start, logs);
        let Warped { targets, log_stretch, slopes } = match self.targets {
            Targets::Fixed(fixed) => {
                Warped { targets: fixed.to_vec(), log_stretch: 0.0, slopes: (vec![0.0; fixed.len()], 0.0) }
            }
            Targets::Warped(warp) => warp.at(hyper.offset),
        };
        let Likelihood { loss, mut gradient, by_targets } = Likelihood::of(&hyper, self.points, &targets)?;
        gradient.push(dot(&by_targets, &slopes.0) - slopes.1);
        let cost = (loss - log_stretch + self.prior.penalty(logs, &mut gradient)) / self.scale();
        gradient.iter_mut().for_each(|slope| *slope /= self.scale());
        if cost.is_finite() { Ok((cost, gradient)) } else { Err(Singular) }
    }
}

impl Constraints for Posterior<'_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.low), Some(&self.high)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Axis, LogNormal, Shape};

    #[test]
    fn the_gradient_with_warp_and_prior_matches_finite_differences() {
        let points = faer::Mat::from_fn(15, 30, |i, j| ((i * 31 + j * j * 17) % 41) as f64 / 41.0);
        let losses: Vec<f64> = points.col_iter().map(|x| (4.0 * x[0] + x[1]).exp()).collect();
        let belief = LogNormal { median: 0.7, spread: 1.3, low: 1e-6, high: 1e3 };
        let [lengthscale, joint, additive, sharpness, noise, offset] = [belief; 6];
        let prior = Prior { lengthscale, scatter: 0.5, joint, additive, sharpness, noise, offset };
        let (axes, lengthscales) = ([Axis::Ordered; 15].into(), (1..=15).map(|i| 0.2 * i as f64).collect());
        let start = Hyper {
            shape: Shape::Matern52,
            axes,
            lengthscales,
            joint: 1.5,
            additive: 3.0,
            sharpness: 2.0,
            noise: 0.02,
            offset: 0.2,
            bowl: 0.4,
        };
        let warp = Warp::new(&losses);
        let (problem, logs) = Posterior::new(&start, &prior, points.as_ref(), Targets::Warped(&warp));
        for (index, slope) in problem.gradient(&logs).unwrap().iter().enumerate() {
            let cost_at = |step: f64| {
                let mut moved = logs.clone();
                moved[index] += step;
                problem.cost(&moved).unwrap()
            };
            assert!((slope - (cost_at(1e-5) - cost_at(-1e-5)) / 2e-5).abs() < 1e-7, "at {index}");
        }
    }
}
