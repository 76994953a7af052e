//! Keeps a GP in step with the history, at a cost that stops growing with it.

use std::sync::{Arc, LazyLock};

use faer::Mat;
use krige_core::Kernel;
use krige_gp::{Axis, Gp, Hyper, LogNormal, Prior, Shape, Singular, fit};

use crate::cube::Cube;
use crate::history::History;
use crate::warp::warp;

/// The most results that a model starts with: those nearest to the best one.
const MOST_MEMBERS: usize = 300;
/// With fewer results a fit is quick, and each result changes it, so the request waits for it.
const FEWEST_FOR_BACKGROUND: usize = 50;
const FIT_STEPS: u64 = 25;

/// Whoever needs it first runs it: a rayon thread if one is free, and otherwise the request.
type Refit = Arc<LazyLock<Result<Hyper, Singular>, Box<dyn FnOnce() -> Result<Hyper, Singular> + Send>>>;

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
    Prior {
        lengthscale: LogNormal { median: 0.2 * (dim as f64).sqrt(), spread: 3f64.sqrt(), low: 1e-4, high: 1e3 },
        joint: LogNormal { median: 1.0, spread: 1.5, low: 1e-3, high: 1e3 },
        additive: LogNormal { median: 1.0, spread: 1.5, low: 1e-3, high: 1e3 },
        noise: LogNormal { median: 1e-3, spread: 3.0, low: 1e-6, high: 2.0 },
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
            sharpness: 1.0,
            noise: 0.01,
        };
        Self { gp: Gp::new(hyper), members: Vec::new(), estimates: Vec::new(), seen: (0, 0), refit: None, due: 0 }
    }

    /// Takes in the new results, and drops any running trials that were assumed.
    pub fn update(&mut self, history: &History) -> Result<(), Singular> {
        self.gp.truncate(self.members.len());
        let (count, is_revised) = (history.len(), history.revision != self.seen.1);
        if count == self.seen.0 && !is_revised {
            return Ok(());
        }
        if count >= self.due || is_revised {
            self.rebuild(history, is_revised)?;
        } else {
            let new: Vec<usize> = (self.seen.0..count).collect();
            self.gp.extend(history.gather(&new).as_ref())?;
            self.members.extend(new);
        }
        let targets = self.targets(history);
        self.gp.set_targets(&targets);
        self.estimates = self.gp.denoise(&targets);
        self.seen = (count, history.revision);
        Ok(())
    }

    fn targets(&self, history: &History) -> Vec<f64> {
        warp(&self.members.iter().map(|&result| history.losses[result]).collect::<Vec<_>>())
    }

    fn rebuild(&mut self, history: &History, is_revised: bool) -> Result<(), Singular> {
        let count = history.len();
        // After a flood of results, a fit that began before it is out of date.
        let is_current = !is_revised && count < self.due + self.members.len() / 4;
        let refitted = self.refit.take().filter(|_| is_current).map(|refit| (**refit).clone()).transpose()?;
        self.members = nearest_to_best(history, refitted.as_ref().unwrap_or(self.gp.hyper()));
        let (points, targets) = (history.gather(&self.members), self.targets(history));
        let hyper = match refitted {
            Some(hyper) => hyper,
            None => refine(self.gp.hyper(), &points, &targets)?,
        };
        self.gp = Gp::new(hyper.clone());
        self.gp.extend(points.as_ref())?;
        self.due = count + 1;
        if count >= FEWEST_FOR_BACKGROUND {
            self.due = count + self.members.len() / 16;
            let refit: Refit = Arc::new(LazyLock::new(Box::new(move || refine(&hyper, &points, &targets))));
            let wanted = Arc::downgrade(&refit);
            rayon::spawn(move || {
                // A panic resurfaces in the request that needs the fit; here it would abort the process.
                let run = std::panic::AssertUnwindSafe(|| wanted.upgrade().map(|refit| refit.is_ok()));
                let _ = std::panic::catch_unwind(run);
            });
            self.refit = Some(refit);
        }
        Ok(())
    }

    /// Members' places in the GP, best first.
    pub fn leaders(&self, count: usize) -> Vec<usize> {
        smallest(&self.estimates, count)
    }
}

fn refine(start: &Hyper, points: &Mat<f64>, targets: &[f64]) -> Result<Hyper, Singular> {
    fit(start, &prior(start.dim()), points.as_ref(), targets, FIT_STEPS)
}

fn nearest_to_best(history: &History, hyper: &Hyper) -> Vec<usize> {
    if history.len() <= MOST_MEMBERS {
        return (0..history.len()).collect();
    }
    let best = history.position(smallest(&history.losses, 1)[0]);
    let distances: Vec<f64> =
        (0..history.len()).map(|result| distance(hyper, best, history.position(result))).collect();
    smallest(&distances, MOST_MEMBERS)
}

/// r², as the kernel measures it.
pub fn distance(hyper: &Hyper, a: &[f64], b: &[f64]) -> f64 {
    let gaps = a.iter().zip(b).zip(hyper.axes.iter()).map(|((a, b), axis)| match axis {
        Axis::Ordered => a - b,
        Axis::Unordered(_) => f64::from(a != b),
    });
    gaps.zip(&hyper.lengthscales).map(|(gap, length)| (gap / length).powi(2)).sum()
}

/// The indices of the `count` smallest values, smallest first.
pub fn smallest(values: &[f64], count: usize) -> Vec<usize> {
    let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]).then(a.cmp(b));
    let mut indices: Vec<usize> = (0..values.len()).collect();
    if count < indices.len() {
        indices.select_nth_unstable_by(count, order);
        indices.truncate(count);
    }
    indices.sort_unstable_by(order);
    indices
}
