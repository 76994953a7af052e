//! Keeps a GP in step with the history, at a cost that stops growing with it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use krige_core::Kernel;
use krige_gp::{Gp, Hyper, LogNormal, Prior, Shape, Singular, Targets, Warp, fit};

use crate::cube::Cube;
use crate::history::History;
use crate::ranking::smallest;

/// The most results that a model starts with: those nearest to the best one.
const MOST_MEMBERS: usize = 300;
/// With fewer results a fit is quick, and each result changes it, so the request waits for it.
const FEWEST_FOR_BACKGROUND: usize = 50;
/// Stopping this early is no loss: hyperparameters that move only on clear evidence search better.
const FIT_TOLERANCE: f64 = 0.5;

/// Where it has seen nothing, the model expects the walls to be a little worse than the middle. Otherwise their
/// uncertainty alone draws trial after trial to them.
const BOWL: f64 = 1.3;

type Fitted = Result<Hyper, Singular>;
/// Whoever needs it first runs it: a rayon thread if one is free, and otherwise the request.
type Refit = Arc<LazyLock<Fitted, Box<dyn FnOnce() -> Fitted + Send>>>;

/// Runs the fit that it is given. Search has no clock, so this is how a caller times one.
pub type AroundFit = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

pub struct Model {
    pub gp: Gp,
    /// The results that the GP holds, in its order.
    pub members: Vec<usize>,
    /// The members' denoised targets.
    pub estimates: Vec<f64>,
    /// How many results, and which revision of them, the model reflects.
    seen: (usize, u64),
    refit: Option<Refit>,
    /// The result count at which the refit is swapped in. A count rather than a time keeps runs repeatable.
    due: usize,
}

fn prior(dim: usize) -> Prior {
    let belief = |median, spread, low, high| LogNormal { median, spread, low, high };
    Prior {
        // Distances in the cube grow with √d.
        lengthscale: belief(0.3 * (dim as f64).sqrt(), 1.0, 1e-4, 1e3),
        scatter: 0.5,
        joint: belief(2.0, 1.5, 1e-3, 1e4),
        additive: belief(15.0, 2.0, 1e-3, 1e4),
        sharpness: belief(2.0, 1.5, 0.01, 100.0),
        noise: belief(1e-3, 3.0, 1e-8, 2.0),
        offset: belief(1.0, 2.0, 0.02, 100.0),
    }
}

impl Model {
    pub fn new(cube: &Cube, kernel: Kernel) -> Self {
        let prior = prior(cube.dim());
        let hyper = Hyper {
            shape: if kernel == Kernel::SquaredExponential { Shape::SquaredExponential } else { Shape::Matern52 },
            axes: cube.axes.clone(),
            lengthscales: vec![prior.lengthscale.median; cube.dim()],
            joint: prior.joint.median,
            additive: if kernel == Kernel::Auto { prior.additive.median } else { 0.0 },
            sharpness: prior.sharpness.median,
            noise: 0.01,
            offset: prior.offset.median,
            bowl: BOWL / (cube.dim() as f64).sqrt(),
        };
        Self { gp: Gp::new(hyper), members: Vec::new(), estimates: Vec::new(), seen: (0, 0), refit: None, due: 0 }
    }

    /// Takes in the new results, and drops any running trials that were assumed.
    pub fn update(&mut self, history: &History, around_fit: &AroundFit) -> Result<(), Singular> {
        self.gp.truncate(self.members.len());
        let (count, is_revised) = (history.len(), history.revision != self.seen.1);
        if count == self.seen.0 && !is_revised {
            return Ok(());
        }
        if count >= self.due || is_revised {
            self.rebuild(history, is_revised, around_fit.clone())?;
        } else {
            let new: Vec<usize> = (self.seen.0..count).collect();
            self.gp.extend(history.gather(&new).as_ref())?;
            self.members.extend(new);
        }
        let targets = self.warp(history).targets(self.gp.hyper().offset);
        self.gp.set_targets(&targets);
        self.estimates = self.gp.denoise(&targets);
        self.seen = (count, history.revision);
        Ok(())
    }

    fn warp(&self, history: &History) -> Warp {
        Warp::new(&self.members.iter().map(|&result| history.losses[result]).collect::<Vec<_>>())
    }

    fn rebuild(&mut self, history: &History, is_revised: bool, around_fit: AroundFit) -> Result<(), Singular> {
        let count = history.len();
        // After a flood of results, a fit that began before it is out of date.
        let is_current = !is_revised && count < self.due + self.members.len() / 4;
        let refitted = self.refit.take().filter(|_| is_current).map(|refit| (**refit).clone()).transpose()?;
        self.members = nearest_to_best(history, refitted.as_ref().unwrap_or(self.gp.hyper()));
        let (points, warp) = (history.gather(&self.members), self.warp(history));
        let own_points = points.clone();
        let refine = move |start: &Hyper| {
            let (prior, mut fitted) = (prior(start.dim()), None);
            around_fit(&mut || {
                fitted = Some(fit(start, &prior, points.as_ref(), Targets::Warped(&warp), FIT_TOLERANCE))
            });
            fitted.expect("the fit was run")
        };
        let hyper = refitted.map_or_else(|| refine(self.gp.hyper()), Ok)?;
        self.gp = Gp::new(hyper.clone());
        self.due = count + 1;
        if count >= FEWEST_FOR_BACKGROUND {
            self.due = count + self.members.len() / 16;
            self.refit = Some(in_background(move || refine(&hyper)));
        }
        self.gp.extend(own_points.as_ref())
    }

    /// Members' places in the GP, best first.
    pub fn leaders(&self, count: usize) -> Vec<usize> {
        smallest(&self.estimates, count)
    }
}

fn in_background(work: impl FnOnce() -> Fitted + Send + 'static) -> Refit {
    let refit: Refit = Arc::new(LazyLock::new(Box::new(work)));
    let wanted = Arc::downgrade(&refit);
    // A panic resurfaces in the request that needs the fit; here it would abort the process.
    rayon::spawn(move || drop(catch_unwind(AssertUnwindSafe(|| wanted.upgrade().map(|refit| refit.is_ok())))));
    refit
}

/// Nearest as the kernel measures it, so that the neighbourhood is long in the axes that matter little.
fn nearest_to_best(history: &History, hyper: &Hyper) -> Vec<usize> {
    if history.len() <= MOST_MEMBERS {
        return (0..history.len()).collect();
    }
    let best = history.position(smallest(&history.losses, 1)[0]);
    let weights: Vec<f64> = hyper.lengthscales.iter().map(|length| length.powi(-2)).collect();
    let distance = |result: usize| {
        // Unordered levels are 1 apart, and no two ordered positions are further.
        let squares = history.position(result).iter().zip(best).map(|(a, b)| ((a - b) * (a - b)).min(1.0));
        squares.zip(&weights).map(|(square, weight)| square * weight).sum()
    };
    smallest(&(0..history.len()).map(distance).collect::<Vec<f64>>(), MOST_MEMBERS)
}
