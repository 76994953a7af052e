//! Keeps a GP of one output in step with the history, at a cost that stops growing with it.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use krige_core::Kernel;
use krige_gp::{Gp, Hyper, Scale, Shape, Singular};

use crate::history::History;
use crate::output::{Data, Output};
use crate::ranking::smallest;

/// The most results that a model starts with: those nearest to the best ones.
const MOST_MEMBERS: usize = 300;
/// When members must be chosen, one repeated point gets no more places than this.
const MOST_REPEATS: usize = 24;
/// A Pareto front stands for itself by this many of its results.
const MOST_ANCHORS: usize = 12;
/// With fewer results a fit is quick, and each result changes it, so the request waits for it.
const FEWEST_FOR_BACKGROUND: usize = 50;
/// The ceiling is at its lowest when this share of so many of the latest trials have failed.
const ALARMING_SHARE: f64 = 0.35;
const RECENT: usize = 16;

/// Where it has seen nothing, the model expects the walls to be a little worse than the middle. Otherwise their
/// uncertainty alone draws trial after trial to them.
const BOWL: f64 = 1.3;

type Fitted = Result<Hyper, Singular>;
/// Whoever needs it first runs it: a rayon thread if one is free, and otherwise the request.
type Refit = Arc<LazyLock<Fitted, Box<dyn FnOnce() -> Fitted + Send>>>;

/// Runs the fit that it is given. Search has no clock, so this is how a caller times one.
pub type AroundFit = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

pub struct Model {
    pub output: Output,
    pub gp: Gp,
    /// The results that the GP holds, in its order.
    pub members: Vec<usize>,
    /// The members' denoised targets.
    pub estimates: Vec<f64>,
    /// From an objective's targets back to its losses.
    pub scale: Scale,
    /// A new trial must be predicted below this, if the output is a constraint or failure.
    pub ceiling: f64,
    /// How many results, and which revision of them, the model reflects.
    seen: (usize, u64),
    refit: Option<Refit>,
    /// The result counts at which the members are chosen anew, and at which the refit is swapped in.
    /// Counts rather than times keep runs repeatable.
    members_due: usize,
    refit_due: usize,
}

impl Model {
    pub fn new(history: &History, kernel: Kernel, output: Output) -> Self {
        let (cube, prior) = (&history.cube, output.prior(history.cube.dim(), history.repeats));
        let bowl = if matches!(output, Output::Constraint(_)) { 0.0 } else { BOWL };
        let hyper = Hyper {
            shape: if kernel == Kernel::SquaredExponential { Shape::SquaredExponential } else { Shape::Matern52 },
            axes: cube.axes.clone(),
            lengthscales: vec![prior.lengthscale.median; cube.dim()],
            joint: prior.joint.median,
            additive: if kernel == Kernel::Auto { prior.additive.median } else { 0.0 },
            sharpness: prior.sharpness.median,
            noise: prior.noise.median.max(0.01),
            offset: prior.offset.median,
            bowl: bowl / (cube.dim() as f64).sqrt(),
        };
        let (members, estimates, scale) = Default::default();
        Self {
            output,
            gp: Gp::new(hyper),
            members,
            estimates,
            scale,
            ceiling: 0.0,
            seen: (0, 0),
            refit: None,
            members_due: 0,
            refit_due: 0,
        }
    }

    /// Takes in the new results, and drops any running trials that were assumed.
    pub fn update(&mut self, history: &History, around_fit: &AroundFit) -> Result<(), Singular> {
        self.gp.truncate(self.members.len());
        let (count, is_revised) = (history.len(), history.revision != self.seen.1);
        if count == self.seen.0 && !is_revised {
            return Ok(());
        }
        if count >= self.members_due || is_revised {
            self.rebuild(history, is_revised, around_fit.clone())?;
        } else {
            let new: Vec<usize> = (self.seen.0..count).filter(|&result| history.has(self.output, result)).collect();
            if !new.is_empty() {
                self.gp.extend(history.gather(&new).as_ref())?;
            }
            self.members.extend(new);
        }
        self.seen = (count, history.revision);
        if !self.members.is_empty() {
            let data = self.data(history);
            let targets = data.targets(self.gp.hyper());
            self.gp.set_targets(&targets);
            self.estimates = self.gp.denoise(&targets);
            if self.output == Output::Failure {
                self.ceiling = ceiling(history, &self.members, &self.estimates);
            }
            if let Data::Warped(warp) = data {
                self.scale = warp.scale(self.gp.hyper().offset);
            }
        }
        Ok(())
    }

    fn data(&self, history: &History) -> Data {
        self.output.data(self.members.iter().map(|&result| history.value(self.output, result)).collect())
    }

    fn rebuild(&mut self, history: &History, is_revised: bool, around_fit: AroundFit) -> Result<(), Singular> {
        let count = history.len();
        // A crowd of workers brings results faster than any fit could follow.
        let stride = history.crowd().saturating_sub(MOST_MEMBERS) / 3;
        // After a flood of results, a fit that began before it is out of date.
        let is_current = !is_revised && count < self.refit_due + stride.max(self.members.len() / 4);
        let is_due = count >= self.refit_due || is_revised;
        let refitted =
            self.refit.take_if(|_| is_due).filter(|_| is_current).map(|refit| (**refit).clone()).transpose()?;
        self.members = self.nearest_to_best(history, refitted.as_ref().unwrap_or(self.gp.hyper()));
        self.members_due = count + 1;
        if self.members.is_empty() {
            self.gp.truncate(0);
            return Ok(());
        }
        let (points, data) = (history.gather(&self.members), self.data(history));
        let (own_points, prior) = (points.clone(), self.output.prior(history.cube.dim(), history.repeats));
        let refine = move |start: &Hyper| {
            let mut fitted = None;
            around_fit(&mut || fitted = Some(data.fit(start, &prior, points.as_ref())));
            fitted.expect("the fit was run")
        };
        let hyper = match refitted {
            None if is_due => refine(self.gp.hyper())?,
            refitted => refitted.unwrap_or_else(|| self.gp.hyper().clone()),
        };
        self.gp = Gp::new(hyper.clone());
        if self.members.len() >= FEWEST_FOR_BACKGROUND {
            self.members_due = count + self.members.len() / 16;
            if is_due {
                self.refit_due = self.members_due.max(count + stride.min(count));
                self.refit = Some(in_background(move || refine(&hyper)));
            }
        }
        self.gp.extend(own_points.as_ref())
    }

    /// Nearest as the kernel measures it, so that the neighbourhood is long in the axes that matter little.
    fn nearest_to_best(&self, history: &History, hyper: &Hyper) -> Vec<usize> {
        let mut results: Vec<usize> = (0..history.len()).filter(|&result| history.has(self.output, result)).collect();
        if results.len() <= MOST_MEMBERS {
            return results;
        }
        if history.repeats {
            let mut seen = HashMap::<Vec<u64>, usize>::new();
            results.retain(|&result| {
                let count = seen.entry(history.position(result).iter().map(|x| x.to_bits()).collect()).or_default();
                *count += 1;
                *count <= MOST_REPEATS
            });
        }
        let front = history.front.members();
        let mut anchors: Vec<usize> = history.front.keys().step_by(front.len().div_ceil(MOST_ANCHORS).max(1)).collect();
        if anchors.is_empty() {
            // Until a result counts, the latest one is where search has got to.
            anchors.push(history.len() - 1);
        }
        let weights: Vec<f64> = hyper.lengthscales.iter().map(|length| length.powi(-2)).collect();
        let between = |one: usize, other: usize| -> f64 {
            // Unordered levels are 1 apart, and no two ordered positions are further.
            let squares =
                history.position(one).iter().zip(history.position(other)).map(|(a, b)| ((a - b) * (a - b)).min(1.0));
            squares.zip(&weights).map(|(square, weight)| square * weight).sum()
        };
        let distance =
            |&result: &usize| anchors.iter().map(|&anchor| between(result, anchor)).fold(f64::INFINITY, f64::min);
        smallest(&results.iter().map(distance).collect::<Vec<f64>>(), MOST_MEMBERS)
            .into_iter()
            .map(|index| results[index])
            .collect()
    }
}

/// Where the loss falls towards a region that fails, search would probe its edge with every second trial. So the more
/// have failed of late, the more a point must look like those that succeeded.
fn ceiling(history: &History, members: &[usize], estimates: &[f64]) -> f64 {
    let has_failed = |&result: &usize| history.value(Output::Failure, result) > 0.0;
    let recent = history.len().saturating_sub(RECENT)..history.len();
    let share = recent.clone().filter(has_failed).count() as f64 / recent.len() as f64;
    let mut safe: Vec<f64> =
        members.iter().zip(estimates).filter(|(result, _)| !has_failed(result)).map(|(_, &it)| it).collect();
    safe.sort_unstable_by(f64::total_cmp);
    safe.get(safe.len() / 2).map_or(0.0, |usual| usual * (share / ALARMING_SHARE).min(1.0))
}

fn in_background(work: impl FnOnce() -> Fitted + Send + 'static) -> Refit {
    let refit: Refit = Arc::new(LazyLock::new(Box::new(work)));
    let wanted = Arc::downgrade(&refit);
    // A panic resurfaces in the request that needs the fit; here it would abort the process.
    rayon::spawn(move || drop(catch_unwind(AssertUnwindSafe(|| wanted.upgrade().map(|refit| refit.is_ok())))));
    refit
}
