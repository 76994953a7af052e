//! What search knows of a study's trials.

mod curves;
mod progress;
mod status;

use std::collections::{BTreeMap, HashMap, HashSet};

use faer::Mat;
use krige_core::{Allowance, Front, Point, Series, Spec, TrialId};

use self::curves::{length, outline};
pub use self::progress::Progress;
pub use self::status::{Score, Status, gaps, loss_curves};
use crate::space::{Cube, columns};

/// What a model may predict. Less is better for each. A point is acceptable where a constraint or failure is below zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Objective(usize),
    Constraint(usize),
    Failure,
    /// The logarithm of a whole trial's seconds.
    Cost,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Completed,
    Stopped { step: f64 },
    Failed,
}

struct Result {
    id: TrialId,
    ending: Ending,
    /// Its point is in the space as it is now, and keeps the constraints on parameters.
    is_allowed: bool,
    /// The outline of each objective's curve.
    curves: Vec<Series>,
    cost: Option<f64>,
}

pub struct History {
    pub cube: Cube,
    pub objectives: usize,
    /// How many constraints on metrics there are.
    pub constraints: usize,
    pub repeats: bool,
    /// Every point that has been proposed or observed.
    pub used: HashSet<Point>,
    results: Vec<Result>,
    /// The positions of the results, one after another; and likewise their losses and gaps, NaN where there is none.
    positions: Vec<f64>,
    values: Vec<f64>,
    result_of: HashMap<TrialId, usize>,
    /// The positions of the queued and running trials.
    pub pending: BTreeMap<TrialId, Vec<f64>>,
    pub progress: Progress,
    /// How many more points are waited for, beyond the batch that is being chosen.
    pub backlog: usize,
    /// The best of the results that [count](Self::counts).
    pub front: Front<usize>,
    pub allowance: Allowance,
    pub failures: usize,
    pub has_costs: bool,
    /// Whether any two results differ.
    is_varied: bool,
    /// Counts the results taken back; models built before that are void.
    pub revision: u64,
    pub highest_id: TrialId,
    /// Trials up to this one were set aside by a fresh start.
    last_set_aside: Option<TrialId>,
    /// How many results there were at the last new best, or result from outside.
    pub last_progress: usize,
}

fn are_same(one: &[f64], other: &[f64]) -> bool {
    one.iter().zip(other).all(|(one, other)| one == other || (one.is_nan() && other.is_nan()))
}

impl History {
    /// With fewer results, noise cannot be told from the function.
    pub const FEWEST_RESULTS: usize = 4;

    /// `None` if those are too little for a model.
    pub fn of_scored(spec: &Spec, trials: impl IntoIterator<Item = (TrialId, Point, Status)>) -> Option<Self> {
        let mut history = Self::new(spec);
        for (id, point, status) in trials {
            if matches!(status, Status::Completed(_) | Status::Stopped(_)) {
                history.record(id, &point, status);
            }
        }
        let completed = history.results.iter().filter(|result| result.ending == Ending::Completed);
        (history.is_informed(0) && completed.count() >= Self::FEWEST_RESULTS).then_some(history)
    }

    /// Whether there is anything to learn from, in at least so many results.
    pub fn is_informed(&self, fewest: usize) -> bool {
        self.len() >= fewest && self.is_varied && self.cube.dim() > 0
    }

    pub fn new(spec: &Spec) -> Self {
        Self {
            cube: Cube::new(spec),
            objectives: spec.objectives.len(),
            constraints: spec.metric_constraints().count(),
            repeats: spec.search.repeats,
            used: HashSet::new(),
            results: Vec::new(),
            positions: Vec::new(),
            values: Vec::new(),
            result_of: HashMap::new(),
            pending: BTreeMap::new(),
            backlog: 0,
            front: Front::default(),
            progress: Progress::new(spec),
            allowance: Allowance::UNLIMITED,
            failures: 0,
            has_costs: false,
            is_varied: false,
            revision: 0,
            highest_id: 0,
            last_set_aside: None,
            last_progress: 0,
        }
    }

    pub fn observe(&mut self, id: TrialId, point: &Point, status: Status) {
        self.used.insert(point.clone());
        self.record(id, point, status);
    }

    fn record(&mut self, id: TrialId, point: &Point, status: Status) {
        self.highest_id = self.highest_id.max(id);
        let Some(position) = self.cube.encode(point).filter(|_| Some(id) > self.last_set_aside) else { return };
        if status != Status::Pending {
            self.progress.forget(id);
        }
        let is_from_outside = self.pending.remove(&id).is_none();
        let (ending, Score { losses, gaps, curves, cost }) = match status {
            Status::Completed(score) => (Ending::Completed, score),
            Status::Stopped(score) => match length(&score.curves).filter(|&step| step > 0.0) {
                Some(step) => (Ending::Stopped { step }, score),
                // Without its step, a value from part of the way cannot be compared with final ones.
                None => return self.take_back(id),
            },
            Status::Failed => (Ending::Failed, Score::default()),
            Status::Pending | Status::Abandoned => {
                self.take_back(id);
                return self.pending.extend((status == Status::Pending).then_some((id, position)));
            }
        };
        let mut values = [losses.as_slice(), &gaps].concat();
        values.resize(self.width(), f64::NAN);
        if self
            .result_of
            .get(&id)
            .is_some_and(|&known| self.results[known].ending == ending && are_same(self.row(known), &values))
        {
            return;
        }
        self.take_back(id);
        self.result_of.insert(id, self.len());
        self.results.push(Result {
            id,
            ending,
            is_allowed: self.cube.contains(point) && self.cube.admits(point.coordinates()),
            curves: curves.iter().map(outline).collect(),
            cost: cost.filter(|&seconds| seconds > 0.0),
        });
        self.positions.extend(position);
        self.values.extend(values);
        if self.tally(self.len() - 1) || is_from_outside {
            self.last_progress = self.len();
        }
        if let Some(length) = length(&curves) {
            self.progress.note_ending(length, ending == Ending::Completed);
        }
    }

    /// Enters a result in all that is derived from the results. Returns whether it is a new best.
    fn tally(&mut self, result: usize) -> bool {
        self.failures += usize::from(self.results[result].ending == Ending::Failed);
        self.has_costs |= self.has(Output::Cost, result);
        self.is_varied |= !are_same(self.row(result), self.row(0));
        self.counts(result) && self.front.offer(result, self.row(result)[..self.objectives].to_vec())
    }

    fn retally(&mut self) {
        (self.front, self.failures, self.is_varied) = Default::default();
        self.result_of = self.results.iter().enumerate().map(|(index, result)| (result.id, index)).collect();
        for result in 0..self.len() {
            self.tally(result);
        }
    }

    /// Sets every trial so far aside. Their points stay used.
    pub fn start_afresh(&mut self) {
        (self.results, self.positions, self.values, self.pending) = Default::default();
        (self.last_progress, self.last_set_aside) = (0, Some(self.highest_id));
        self.retally();
    }

    /// Takes in the curves of a trial, if it is pending.
    pub fn observe_progress(&mut self, id: TrialId, curves: &[Series]) {
        if self.pending.contains_key(&id) {
            self.progress.note(id, curves);
        }
    }

    fn take_back(&mut self, id: TrialId) {
        let Some(&index) = self.result_of.get(&id) else { return };
        let (dim, width) = (self.cube.dim(), self.width());
        self.results.remove(index);
        self.positions.drain(index * dim..(index + 1) * dim);
        self.values.drain(index * width..(index + 1) * width);
        self.revision += 1;
        self.retally();
    }

    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// How many trials are running or waited for.
    pub fn concurrency(&self) -> usize {
        self.pending.len() + self.backlog
    }

    /// How many of so many `latest` results are failures.
    pub fn failures_within(&self, latest: usize) -> usize {
        self.results.iter().rev().take(latest).filter(|result| result.ending == Ending::Failed).count()
    }

    /// Whether most of the first so many results are failures.
    pub fn began_by_failing(&self, first: usize) -> bool {
        2 * self.results.iter().take(first).filter(|result| result.ending == Ending::Failed).count() > first
    }

    fn width(&self) -> usize {
        self.objectives + self.constraints
    }

    fn row(&self, result: usize) -> &[f64] {
        &self.values[result * self.width()..][..self.width()]
    }

    pub fn result_of(&self, id: TrialId) -> Option<usize> {
        self.result_of.get(&id).copied()
    }

    pub fn id(&self, result: usize) -> TrialId {
        self.results[result].id
    }

    /// Whether it could be the best: completed, allowed, and within the constraints on metrics.
    pub fn counts(&self, result: usize) -> bool {
        let Result { ending, is_allowed, .. } = self.results[result];
        ending == Ending::Completed && is_allowed && self.row(result)[self.objectives..].iter().all(|&gap| gap <= 0.0)
    }

    /// How many constraints it is known to break.
    pub fn breaches(&self, result: usize) -> usize {
        let broken = self.row(result)[self.objectives..].iter().filter(|&&gap| gap > 0.0);
        broken.count() + usize::from(!self.results[result].is_allowed)
    }

    pub fn has(&self, output: Output, result: usize) -> bool {
        match output {
            Output::Objective(index) => !self.row(result)[index].is_nan(),
            Output::Constraint(index) => !self.row(result)[self.objectives + index].is_nan(),
            Output::Failure => true,
            Output::Cost => self.results[result].cost.is_some(),
        }
    }

    /// Only for a result that [has](Self::has) it. A stopped trial's loss is the one that it had then.
    pub fn value(&self, output: Output, result: usize) -> f64 {
        match (output, self.results[result].ending) {
            (Output::Objective(index), _) => self.row(result)[index],
            (Output::Constraint(index), _) => self.row(result)[self.objectives + index],
            (Output::Failure, Ending::Failed) => 1.0,
            (Output::Failure, _) => -1.0,
            (Output::Cost, ending) => {
                let share = if let Ending::Stopped { step } = ending { self.progress.share(step) } else { 1.0 };
                self.results[result].cost.map_or(f64::NAN, |seconds| (seconds / share).ln())
            }
        }
    }

    pub fn set_loss(&mut self, objective: usize, result: usize, loss: f64) {
        let width = self.width();
        self.values[result * width + objective] = loss;
    }

    pub fn is_stopped(&self, result: usize) -> bool {
        matches!(self.results[result].ending, Ending::Stopped { .. })
    }

    /// The outline of its curve, if it has one.
    pub fn curve(&self, objective: usize, result: usize) -> Option<&Series> {
        self.results[result].curves.get(objective)
    }

    pub fn position(&self, result: usize) -> &[f64] {
        &self.positions[result * self.cube.dim()..][..self.cube.dim()]
    }

    /// The positions of some results, as columns.
    pub fn gather(&self, results: &[usize]) -> Mat<f64> {
        columns(self.cube.dim(), results.iter().map(|&result| self.position(result)))
    }

    /// The point at `position`, if a new trial may have it.
    pub fn open(&self, position: &[f64]) -> Option<Point> {
        let point = self.cube.decode(position);
        ((self.repeats || !self.used.contains(&point)) && self.cube.admits(point.coordinates())).then_some(point)
    }

    pub fn claim(&mut self, position: &[f64]) -> Option<Point> {
        let point = self.open(position)?;
        self.used.insert(point.clone());
        Some(point)
    }
}
