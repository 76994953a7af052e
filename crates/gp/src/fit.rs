//! Finds the most probable hyperparameters.

use basin::{BoxBounds, ConstraintDescription, ConstraintSet, Constraints, CostFunction, Executor, FirstOrderState};
use basin::{Gradient, Lbfgsb};
use faer::MatRef;

use crate::algebra::dot;
use crate::likelihood::Likelihood;
use crate::prior::Role;
use crate::warp::Warped;
use crate::{Gp, Hyper, Prior, Singular, Warp};

const MOST_STEPS: u64 = 25;

/// The values that a process is fitted to.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// These, as they are.
    Fixed(&'a [f64]),
    /// The warp's offset is fitted too.
    Warped(&'a Warp),
}

impl Targets<'_> {
    /// The targets, where a warp has this offset.
    pub fn values(self, offset: f64) -> Vec<f64> {
        self.at(offset).targets
    }

    /// How far each loss is above the best, in standard deviations of the targets at an offset of 1.
    /// Fixed targets have no best, and all their heights are 0.
    pub fn heights(self) -> Vec<f64> {
        match self {
            Self::Fixed(fixed) => vec![0.0; fixed.len()],
            Self::Warped(warp) => warp.heights(),
        }
    }

    pub(crate) fn at(self, offset: f64) -> Warped {
        match self {
            Self::Fixed(fixed) => {
                Warped { targets: fixed.to_vec(), log_stretch: 0.0, slopes: (vec![0.0; fixed.len()], 0.0) }
            }
            Self::Warped(warp) => warp.at(offset),
        }
    }
}

/// Data and beliefs, from which hyperparameters are learned.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    /// A column for each; at least one.
    pub points: MatRef<'a, f64>,
    /// One for each point.
    pub targets: Targets<'a>,
    /// [`Prior::flat`] gives maximum likelihood.
    pub prior: Prior,
    /// A fit stops once no logarithm moves the log posterior at more than this.
    pub tolerance: f64,
}

impl Fitting<'_> {
    /// The maximum a posteriori hyperparameters near `start`, by at most 25 steps of L-BFGS-B.
    pub fn fit(&self, start: &Hyper) -> Result<Hyper, Singular> {
        let (problem, logs) = Posterior::new(start, *self);
        if logs.is_empty() {
            return Ok(start.clone());
        }
        let solver = Lbfgsb::new().with_absolute_projected_gradient_tolerance(self.tolerance / problem.scale());
        let found = Executor::new(problem.clone(), solver, FirstOrderState::new(logs)).max_iter(MOST_STEPS).run();
        Ok(problem.hyper(found.map_err(|_| Singular)?.param()))
    }

    /// The process with these hyperparameters, given the data.
    pub fn posterior(&self, hyper: &Hyper) -> Result<Gp, Singular> {
        let mut gp = Gp::new(hyper.clone());
        gp.extend(self.points, &self.targets.heights())?;
        gp.set_targets(&self.targets.values(hyper.offset));
        Ok(gp)
    }

    /// The negative log posterior, which is comparable between kernels and warps. Infinite if there is none.
    pub fn cost(&self, hyper: &Hyper) -> f64 {
        let (problem, logs) = Posterior::new(hyper, *self);
        let likelihood = self.posterior(hyper).map_or(f64::NEG_INFINITY, |gp| gp.log_likelihood());
        let penalty = self.prior.penalty(&problem.roles, &logs, &mut logs.clone());
        penalty - likelihood - self.targets.at(hyper.offset).log_stretch
    }
}

/// A function of the logarithms of the knobs that are free, each in its unit.
#[derive(Clone)]
struct Posterior<'a> {
    start: &'a Hyper,
    data: Fitting<'a>,
    heights: Vec<f64>,
    /// The free knobs' places among all.
    free: Vec<usize>,
    roles: Vec<Role>,
    low: Vec<f64>,
    high: Vec<f64>,
}

impl<'a> Posterior<'a> {
    /// Also returns the logarithms to start from.
    fn new(start: &'a Hyper, data: Fitting<'a>) -> (Self, Vec<f64>) {
        let (free, roles, low, high, mut logs): (_, _, _, _, Vec<f64>) = Default::default();
        let mut problem = Self { start, data, heights: data.targets.heights(), free, roles, low, high };
        for (place, knob) in start.clone().knobs().into_iter().enumerate() {
            let belief = data.prior.of(knob.role);
            if belief.spread > 0.0 {
                problem.free.push(place);
                problem.roles.push(knob.role);
                problem.low.push(belief.low.ln());
                problem.high.push(belief.high.ln());
                logs.push((*knob.value / knob.unit).clamp(belief.low, belief.high).ln());
            }
        }
        (problem, logs)
    }

    fn hyper(&self, logs: &[f64]) -> Hyper {
        let mut hyper = self.start.clone();
        let mut knobs = hyper.knobs();
        self.free.iter().zip(logs).for_each(|(&place, log)| *knobs[place].value = knobs[place].unit * log.exp());
        hyper
    }

    /// The cost is divided by this, so that the solver's first step, the plain gradient, is of a sensible length.
    fn scale(&self) -> f64 {
        0.5 * self.data.points.ncols() as f64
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
        let hyper = self.hyper(logs);
        let Warped { targets, log_stretch, slopes } = self.data.targets.at(hyper.offset);
        let Likelihood { loss, gradient: mut all, by_targets } =
            Likelihood::of(&hyper, self.data.points, &targets, &self.heights)?;
        all.push(dot(&by_targets, &slopes.0) - slopes.1);
        let mut gradient: Vec<f64> = self.free.iter().map(|&place| all[place]).collect();
        let cost = (loss - log_stretch + self.data.prior.penalty(&self.roles, logs, &mut gradient)) / self.scale();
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
    use crate::{Axis, Distance, Factor, Kernel, Shape};

    #[test]
    fn every_kernels_gradient_with_warp_and_prior_matches_finite_differences() {
        let mut axes = [Axis::Ordered; 15];
        axes[14] = Axis::Unordered(3);
        let coordinate = |i: usize, j: usize| ((i * 31 + j * j * 17) % 41) as f64 / 41.0;
        let points = faer::Mat::from_fn(15, 30, |i, j| if i == 14 { (j % 3) as f64 } else { coordinate(i, j) });
        let warp = Warp::new(&points.col_iter().map(|x| (4.0 * x[0] + x[1]).exp()).collect::<Vec<_>>(), 10.0);
        let usual = Prior::new(15);
        let prior = Prior { noise_growth: usual.noise, bowl: usual.joint, ..usual };
        let data = Fitting { points: points.as_ref(), targets: Targets::Warped(&warp), prior, tolerance: 1.0 };
        let ard = Distance::new(Shape::Matern52, (1..=15).map(|i| 0.2 * i as f64).collect(), 1.5);
        let pair = |shape| Factor::stationary(vec![3, 14], Distance::new(shape, vec![0.4, 0.9], 0.7));
        let terms = vec![
            vec![Factor::periodic(0, 0.3, 0.8), pair(Shape::RationalQuadratic), Factor::linear(vec![1], 1.0)],
            vec![Factor::linear(vec![0, 1, 2], 0.5)],
            vec![pair(Shape::SquaredExponential)],
        ];
        let on_context = |axes, shape| Factor::of_context(axes, shape, [usual.joint; 4]);
        let staged = vec![
            vec![pair(Shape::Matern52), on_context(vec![12], Shape::Matern52)],
            vec![on_context(vec![12, 13], Shape::Exponential)],
        ];
        let kernels = [
            Kernel { terms: staged },
            Distance { additive: 3.0, sharpness: 2.0, ..ard }.into(),
            Kernel { terms },
            Kernel::cylindrical(&axes),
            Kernel::additive(15),
        ];
        for (kernel, degrees) in kernels.iter().flat_map(|kernel| [(kernel, None), (kernel, Some(5.0))]) {
            let start =
                Hyper { noise_growth: 0.05, offset: 0.2, bowl: 0.4, degrees, ..Hyper::new(axes, kernel.clone(), 0.02) };
            let (problem, logs) = Posterior::new(&start, data);
            assert!((problem.cost(&logs).unwrap() * problem.scale() - data.cost(&start)).abs() < 1e-9);
            for (index, slope) in problem.gradient(&logs).unwrap().iter().enumerate() {
                let cost_at = |step: f64| {
                    let mut moved = logs.clone();
                    moved[index] += step;
                    problem.cost(&moved).unwrap()
                };
                assert!((slope - (cost_at(1e-5) - cost_at(-1e-5)) / 2e-5).abs() < 1e-6, "at {index} of {kernel:?}");
            }
        }
    }
}
