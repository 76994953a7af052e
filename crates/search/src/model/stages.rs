//! Learning curves in a model: one process over the point and the stage of training.
//!
//! A stage is 0 at a trial's end, and 1 less for each factor of 16 in its steps before that.

use faer::{Mat, MatRef};
use krige_core::{Series, TrialId};
use krige_gp::{Axis, Distance, Factor, Hyper, Kernel, LogNormal, Shape};

use crate::Tuning;
use crate::history::{History, Output};
use crate::space::columns;

const STEPS_PER_STAGE: f64 = 16.0;
/// The standard deviation of the logarithm of a variance.
const VARIANCE_SPREAD: f64 = 1.5;
/// On the axis that tells trials apart, each lies this far from the next: far beyond any lengthscale.
const TRIALS_APART: f64 = 1e4;

/// Where a model holds a trial's value at `stage`. Trials that have not run have negative numbers.
fn context(stage: f64, trial: f64) -> [f64; 2] {
    [stage, trial * TRIALS_APART]
}

/// The ends of trials at `points`, given each one's number.
pub fn ends(points: MatRef<f64>, trial: impl Fn(usize) -> f64) -> Mat<f64> {
    let dim = points.nrows();
    Mat::from_fn(dim + 2, points.ncols(), |i, j| if i < dim { points[(i, j)] } else { context(0.0, trial(j))[i - dim] })
}

/// A loss is then the sum of three parts: the point's effect, of which some lasts and some changes from stage to
/// stage; the curve that all trials share; and the trial's own wandering.
pub fn with_stages(mut hyper: Hyper, tuning: &Tuning) -> Hyper {
    let (stage, trial) = (hyper.dim(), hyper.dim() + 1);
    let belief = |median: f64, spread: f64| LogNormal { median, spread, low: median / 300.0, high: median * 30.0 };
    let absent = belief(0.0, 0.0);
    // With no sharpness, a one-coordinate term is a constant.
    let level = belief(1e-9, 0.0);
    let change_length = belief(tuning.change_length, tuning.stage_spread);
    let effect = [change_length, belief(tuning.change, tuning.stage_spread), belief(1.0 - tuning.change, 0.0), level];
    let shared = [belief(tuning.shared_length, 0.0), belief(tuning.shared, VARIANCE_SPREAD), absent, level];
    let own = [belief(tuning.own_length, tuning.stage_spread), belief(tuning.own, VARIANCE_SPREAD), absent, level];
    for term in &mut hyper.kernel.terms {
        term.push(Factor::of_context(vec![stage], Shape::Matern52, effect));
    }
    hyper.kernel.terms.push(vec![Factor::of_context(vec![stage], Shape::Exponential, shared)]);
    hyper.kernel.terms.push(vec![Factor::of_context(vec![stage, trial], Shape::Exponential, own)]);
    hyper.axes = hyper.axes.iter().copied().chain([Axis::Context; 2]).collect();
    hyper
}

/// The variance of a trial's own wandering, which is 0 without stages.
pub fn luck(hyper: &Hyper) -> f64 {
    let own = hyper.kernel.terms.last().map(|term| &term[0]).filter(|factor| factor.beliefs.is_some());
    own.and_then(Factor::plain).map_or(0.0, Distance::variance)
}

pub fn without_stages(hyper: &Hyper) -> Hyper {
    Hyper { axes: hyper.axes[..hyper.place_dim()].into(), kernel: Kernel::of_place(&hyper.kernel), ..hyper.clone() }
}

/// Observations of one output: a row for each result, or with a horizon a few for each trial's curve.
pub struct Rows<'a> {
    history: &'a History,
    output: Output,
    horizon: Option<f64>,
    tuning: &'a Tuning,
    coordinates: Vec<f64>,
    pub values: Vec<f64>,
}

impl<'a> Rows<'a> {
    pub fn new(history: &'a History, output: Output, horizon: Option<f64>, tuning: &'a Tuning) -> Self {
        Self { history, output, horizon, tuning, coordinates: Vec::new(), values: Vec::new() }
    }

    pub fn add_results(&mut self, results: &[usize]) {
        let history = self.history;
        for &result in results {
            let (position, id, value) =
                (history.position(result), history.id(result), history.value(self.output, result));
            let curve = match (self.output, self.horizon) {
                (Output::Objective(index), Some(_)) => history.curve(index, result).filter(|it| it.last().is_some()),
                _ => None,
            };
            let is_stopped = curve.is_some() && history.is_stopped(result);
            if !is_stopped {
                self.add(position, f64::INFINITY, id, value);
            }
            curve.inspect(|curve| self.add_curve(position, id, curve, is_stopped));
        }
    }

    pub fn add_running(&mut self) {
        let (Output::Objective(index), Some(_)) = (self.output, self.horizon) else { return };
        let history = self.history;
        for (id, curves) in history.progress.running() {
            self.add_curve(&history.pending[&id], id, &curves[index], true);
        }
    }

    /// Its values at the marks, which are the same for all trials so that those can be compared.
    fn add_curve(&mut self, position: &[f64], id: TrialId, curve: &Series, with_last: bool) {
        let (Some(horizon), Some((last, loss))) = (self.horizon, curve.last()) else { return };
        if with_last {
            self.add(position, last, id, loss);
        }
        let spacing = self.tuning.mark_spacing;
        let marks = (1..).map(|mark| horizon / spacing.powi(mark));
        let marks = marks.take_while(|&step| step * self.tuning.first_mark_divisor >= horizon);
        for step in marks.filter(|&step| step * spacing.sqrt() <= last).take(self.tuning.marks) {
            // The step of a report, since the line between two says little where they are far apart.
            if let Some(&(step, loss)) = curve.since(step).first().filter(|point| point.0 < last.min(step * spacing)) {
                self.add(position, step, id, loss);
            }
        }
    }

    /// A final value's step is infinite.
    fn add(&mut self, position: &[f64], step: f64, id: TrialId, value: f64) {
        self.coordinates.extend(position);
        let stage = |horizon: &f64| (step / horizon).log(STEPS_PER_STAGE).min(0.0);
        self.coordinates.extend(self.horizon.iter().flat_map(|horizon| context(stage(horizon), id.into())));
        self.values.push(value);
    }

    pub fn points(&self) -> Mat<f64> {
        columns(self.history.cube.dim() + 2 * usize::from(self.horizon.is_some()), [self.coordinates.as_slice()])
    }
}
