//! Turns a study's `[search]` settings into a model's hyperparameters, and the way that they are learned.

use faer::{Mat, MatRef};
use krige_core::{Estimator, Fixed, Kernel as Choice, Process, SearchOptions};
use krige_gp::{Distance, Fitting, Gp, Hyper, Kernel, LogNormal, Prior, Scale, Shape, Singular, Targets, Warp};
use rand::SeedableRng;

use super::stages::{with_stages, without_stages};
use super::targets::{Data, WorseHalf};
use crate::history::{History, Output};
use crate::space::Cube;
use crate::{Random, Tuning};

const FINE_TOLERANCE: f64 = 0.05;
/// In typical gaps. How badly a trial diverged says little to search, but a prediction should come near it.
const WIDEST_FOR_PREDICTION: f64 = 1000.0;
/// A variance, where that of the targets is 1.
const SLIGHT_NOISE: f64 = 5e-4;
/// The logarithm of a ratio of likelihoods.
const EVIDENCE_OF_NOISE: f64 = 2.5;
const STUDENT_DEGREES: f64 = 5.0;

/// The most points that a fit, and a search for a formula, look at.
const MOST_FITTED: usize = 400;
const MOST_FOR_GRAMMAR: usize = 128;
/// Bounds one search for a kernel, in the units of [`work`]: about half a second. Counting work rather than time
/// keeps runs repeatable.
const MOST_WORK: usize = 12_000_000_000;
/// A formula is fitted before it is judged, which is so many times the work.
const WORK_OF_A_FIT: usize = 40;

/// Of one likelihood.
fn work(points: MatRef<f64>) -> usize {
    (points.ncols() + 30).pow(2) * (points.ncols() + 25 * points.nrows())
}

#[derive(Clone)]
pub struct Recipe {
    pub output: Output,
    /// The hyperparameters before any fit.
    pub start: Hyper,
    kernel: Choice,
    prior: Prior,
    tolerance: f64,
    worse_half: WorseHalf,
    tuning: Tuning,
}

/// The kernel before any fit.
fn first_kernel(choice: Choice, cube: &Cube, prior: &Prior, fixed: &Fixed) -> Kernel {
    let length = |&param: &usize| fixed.lengthscales.as_ref().map_or(prior.lengthscale.median, |all| all[param]);
    let lengthscales = cube.params.iter().map(length).collect();
    let plain = Distance::new(Shape::Matern52, lengthscales, fixed.variance.unwrap_or(prior.joint.median));
    match choice {
        Choice::Auto => Distance { additive: prior.additive.median, sharpness: prior.sharpness.median, ..plain }.into(),
        Choice::Matern52 | Choice::Grammar => plain.into(),
        Choice::SquaredExponential => Distance { shape: Shape::SquaredExponential, ..plain }.into(),
        Choice::Additive => Kernel::additive(cube.dim()),
        Choice::Cylindrical => Kernel::cylindrical(&cube.axes),
    }
}

impl Recipe {
    /// Of a model that leans no way. Constraints and failure always have a plain Gaussian process.
    pub fn new(options: &SearchOptions, tuning: &Tuning, history: &History, output: Output) -> Self {
        let is_objective = matches!(output, Output::Objective(_));
        let mut prior = tuning.prior(history.cube.dim());
        prior.noise = match output {
            // A smooth function fits a step only so well, and some trials fail by chance.
            Output::Failure => LogNormal { median: 0.1, spread: 1.0, low: 1e-3, high: 4.0 },
            Output::Cost => LogNormal { median: 0.02, spread: 1.5, low: 1e-4, high: 4.0 },
            _ if options.repeats => LogNormal { median: 0.1, spread: 1.5, low: 1e-6, high: 2.0 },
            _ => prior.noise,
        };
        if output == Output::Cost {
            prior.lengthscale.median *= tuning.cost_smoothness;
        }
        let fixed = options.fixed.clone().filter(|_| is_objective).unwrap_or_default();
        let choice = match options.kernel {
            Choice::Auto if fixed.lengthscales.is_some() || fixed.variance.is_some() => Choice::Matern52,
            Choice::Additive | Choice::Cylindrical | Choice::Grammar if !is_objective => Choice::Auto,
            choice => choice,
        };
        let kernel = first_kernel(choice, &history.cube, &prior, &fixed);
        let noise = fixed.noise.unwrap_or(prior.noise.median.max(0.01));
        let mut start = Hyper::new(history.cube.axes.clone(), kernel, noise);
        start.degrees = (is_objective && options.model == Process::StudentT).then_some(STUDENT_DEGREES);
        let mut recipe = Self {
            output,
            start,
            kernel: choice,
            prior,
            tolerance: tuning.fit_tolerance,
            worse_half: WorseHalf::Capped(tuning.widest_gap),
            tuning: *tuning,
        };
        if options.estimator == Estimator::MaximumLikelihood {
            recipe.prior = prior.flat();
            recipe.tolerance = FINE_TOLERANCE;
        }
        recipe.hold(&fixed);
        recipe
    }

    /// Values from outside describe the textbook model: standardised results, and a prior mean of zero.
    fn hold(&mut self, fixed: &Fixed) {
        let beliefs = [&mut self.prior.lengthscale, &mut self.prior.joint, &mut self.prior.noise];
        let are_fixed = [fixed.lengthscales.is_some(), fixed.variance.is_some(), fixed.noise.is_some()];
        beliefs.into_iter().zip(are_fixed).filter(|it| it.1).for_each(|(belief, _)| *belief = LogNormal::FIXED);
        if are_fixed.contains(&true) {
            self.start.offset = Warp::STRAIGHT;
            self.start.constant = Some(0.0);
            self.prior.offset = LogNormal::FIXED;
            self.worse_half = WorseHalf::Capped(Warp::STRAIGHT);
        }
    }

    pub fn is_textbook(&self) -> bool {
        self.start.offset == Warp::STRAIGHT
    }

    /// With the leanings that help search, at some cost to the model's predictions of bad points.
    pub fn for_search(options: &SearchOptions, tuning: &Tuning, history: &History, output: Output) -> Self {
        let mut recipe = Self::new(options, tuning, history, output);
        if recipe.is_textbook() || matches!(output, Output::Constraint(_) | Output::Cost) {
            return recipe;
        }
        let bowl = tuning.bowl / (history.cube.dim() as f64).sqrt();
        recipe.start.bowl = bowl;
        if output == Output::Failure {
            return recipe;
        }
        if bowl > 0.0 {
            recipe.prior.bowl = LogNormal { median: bowl, spread: tuning.bowl_spread, low: 1e-3, high: 10.0 };
        }
        // Several objectives are weighed against each other in their own units, and so are repeats.
        if history.objectives > 1 || options.repeats {
            return recipe;
        }
        if tuning.rank_reach > 0.0 {
            recipe.worse_half = WorseHalf::Ranked(tuning.rank_reach);
        }
        if tuning.noise_growth > 0.0 {
            let (median, spread) = (tuning.noise_growth, tuning.noise_growth_spread);
            recipe.start.noise_growth = median;
            recipe.prior.noise_growth = LogNormal { median, spread, ..recipe.prior.noise };
        }
        recipe
    }

    pub fn data(&self, values: &[f64]) -> Data {
        Data::new(self.output, values, self.worse_half)
    }

    /// Calls `learn` with no more than `most` of the points, evenly picked.
    fn with_some<T>(&self, most: usize, points: MatRef<f64>, values: &[f64], learn: impl FnOnce(Fitting) -> T) -> T {
        let picked = Vec::from_iter(evenly(values.len(), most));
        let (points, data) = (gathered(points, &picked), self.data(&Vec::from_iter(picked.iter().map(|&j| values[j]))));
        learn(Fitting {
            points: points.as_ref(),
            targets: data.targets(),
            prior: self.tuning.suited(self.prior, values.len()),
            tolerance: self.tolerance,
        })
    }

    /// Improves on `start`. The effort spent on the kernel's form follows `new_results`, those since it was last learned.
    pub fn learn(
        &self,
        start: &Hyper,
        points: MatRef<f64>,
        values: &[f64],
        new_results: usize,
    ) -> Result<Hyper, Singular> {
        if self.kernel.is_learned() && start.place_dim() < start.dim() {
            return self.learn_form_at_ends(start, points, values, new_results);
        }
        let rng = &mut Random::seed_from_u64(values.iter().fold(0, |seed, value| seed ^ value.to_bits()));
        let mut start = start.clone();
        if self.kernel == Choice::Grammar {
            start = self.with_some(MOST_FOR_GRAMMAR, points, values, |data| {
                let tries = new_results.min(MOST_WORK / WORK_OF_A_FIT / work(data.points));
                data.fit_formula(&start, tries.max(1), rng)
            })?;
        }
        self.with_some(MOST_FITTED, points, values, |data| match self.kernel {
            Choice::Additive => data.fit_groups(&start, (2 * new_results).min(MOST_WORK / work(data.points)), rng),
            _ => data.fit(&start),
        })
    }

    /// A kernel's form is searched for without stages, so it is learned from the completed trials alone.
    fn learn_form_at_ends(
        &self,
        start: &Hyper,
        points: MatRef<f64>,
        values: &[f64],
        new_results: usize,
    ) -> Result<Hyper, Singular> {
        let (places, context) = points.split_at_row(start.place_dim());
        let ends = Vec::from_iter((0..values.len()).filter(|&j| context[(0, j)] == 0.0));
        let mut start = start.clone();
        if ends.len() >= History::FEWEST_RESULTS {
            let finals = Vec::from_iter(ends.iter().map(|&j| values[j]));
            let form = self.learn(&without_stages(&start), gathered(places, &ends).as_ref(), &finals, new_results)?;
            start = with_stages(form, &self.tuning);
        }
        self.with_some(MOST_FITTED, points, values, |data| data.fit(&start))
    }

    /// Whether the noise of `fitted` is large, and a fit with hardly any is much worse.
    pub fn has_real_noise(&self, fitted: &Hyper, points: MatRef<f64>, values: &[f64]) -> bool {
        let is_needed = |data: Fitting| {
            let quiet = Fitting { prior: Prior { noise: LogNormal::FIXED, ..data.prior }, ..data };
            let without = quiet.fit(&Hyper { noise: SLIGHT_NOISE, ..fitted.clone() });
            without.is_ok_and(|without| quiet.cost(&without) > quiet.cost(fitted) + EVIDENCE_OF_NOISE)
        };
        fitted.noise > 10.0 * SLIGHT_NOISE && self.with_some(MOST_FITTED, points, values, is_needed)
    }

    /// A model of an objective that is fitted with more care than search's. It holds all the
    /// points, but only the noise is learned from them all; the rest is from those in `telling`.
    pub fn for_prediction(
        mut self,
        points: MatRef<f64>,
        values: &[f64],
        telling: &[usize],
    ) -> Result<(Gp, Scale), Singular> {
        let is_textbook = self.is_textbook();
        let widest = if is_textbook { Warp::STRAIGHT } else { WIDEST_FOR_PREDICTION };
        self.tolerance = FINE_TOLERANCE;
        self.worse_half = WorseHalf::Capped(widest);
        let telling = if is_textbook { &Vec::from_iter(0..values.len()) } else { telling };
        let picked = Vec::from_iter(
            evenly(telling.len(), if is_textbook { usize::MAX } else { MOST_FITTED }).map(|j| telling[j]),
        );
        let (some, their_values) = (gathered(points, &picked), Vec::from_iter(picked.iter().map(|&j| values[j])));
        let hyper = self.learn(&self.start, some.as_ref(), &their_values, 3 * picked.len())?;
        let mut hyper = self.with_some(MOST_FITTED, some.as_ref(), &their_values, |data| data.fit(&hyper))?;
        let scale = Warp::new(&their_values, widest).scale(hyper.offset);
        let targets = Vec::from_iter(values.iter().map(|&value| scale.target(value)));
        if telling.len() < values.len() {
            let (fixed, picked) = (LogNormal::FIXED, Vec::from_iter(evenly(values.len(), MOST_FITTED)));
            let prior = Prior {
                lengthscale: fixed,
                joint: fixed,
                additive: fixed,
                sharpness: fixed,
                offset: fixed,
                ..self.prior
            };
            let (points, targets) = (gathered(points, &picked), Vec::from_iter(picked.iter().map(|&j| targets[j])));
            hyper = Fitting { points: points.as_ref(), targets: Targets::Fixed(&targets), prior, tolerance: 0.5 }
                .fit(&hyper)?;
        }
        Ok((Gp::trained(hyper, points, &targets)?, scale))
    }
}

/// No more than `most` of the indices below `count`.
fn evenly(count: usize, most: usize) -> impl Iterator<Item = usize> {
    (0..count.min(most)).map(move |j| j * count / count.min(most))
}

fn gathered(points: MatRef<f64>, columns: &[usize]) -> Mat<f64> {
    Mat::from_fn(points.nrows(), columns.len(), |i, j| points[(i, columns[j])])
}
