//! Judges a running trial's learning curve against the others'.

mod lead;
mod rules;

use std::sync::Arc;

use krige_core::{Objective, Series, Spec, Stopping, Trial, TrialState};

/// Unless `min_step` is given, the first rung is a whole trial's length divided by this.
const FIRST_RUNG_DIVISOR: f64 = 27.0;
/// The most of the budget that is stopped before any trial has completed, unless `min_step` is given.
const BLIND_SHARE: f64 = 0.25;
/// How many of the latest trials are looked through for peers.
const HORIZON: usize = 20_000;
const MOST_PEERS: usize = 50;
/// So many completed trials show how long a whole one is.
const EXAMPLES: usize = 10;

/// Whatever the rule says, a trial that no other has beaten at any step goes on.
pub fn is_hopeless(spec: &Spec, trials: &[Arc<Trial>], trial: &Trial, stopped: u32) -> bool {
    let (Some(stopping), Some(last_step)) = (&spec.stopping, trial.progress.last_step()) else { return false };
    let field = Field::new(spec, trials, trial);
    let whole = field.whole_length();
    // Until a trial has completed nobody knows what is early, and a guess must not spend the budget on first steps.
    let is_blind = whole.is_none() && stopping.min_step.is_none();
    if is_blind && spec.budget.is_some_and(|budget| f64::from(stopped) >= BLIND_SHARE * f64::from(budget)) {
        return false;
    }
    let earliest = field.earliest_stop(stopping, whole);
    let may_stop_at = |step: &f64| *step >= earliest && whole.is_none_or(|whole| last_step < whole);
    if trial.progress.has_diverged(spec) {
        return field.is_beyond_recovery() && may_stop_at(&last_step);
    }
    let Some(step) = field.reached(trial).filter(may_stop_at) else { return false };
    rules::is_behind(&field, stopping, earliest, step) && !lead::is_unbeaten(&field, step)
}

/// The trial that is judged, among the others.
struct Field<'a> {
    spec: &'a Spec,
    trials: &'a [Arc<Trial>],
    own: &'a Trial,
    /// The program gives several values for a step, as for each batch of an epoch, so the latest step is unfinished.
    revises: bool,
}

impl<'a> Field<'a> {
    fn new(spec: &'a Spec, trials: &'a [Arc<Trial>], own: &'a Trial) -> Self {
        let field = Self { spec, trials, own, revises: false };
        let revises = field.others().take(MOST_PEERS).chain([own]).any(|trial| trial.progress.revises());
        Self { revises, ..field }
    }

    /// Those that have a curve, the latest first.
    fn others(&self) -> impl Iterator<Item = &'a Trial> + use<'a> {
        let own = self.own.id;
        let latest = self.trials.iter().rev().take(HORIZON).map(Arc::as_ref);
        latest.filter(move |other| other.id != own && !other.progress.is_empty())
    }

    fn objectives(&self, trial: &'a Trial) -> impl Iterator<Item = (&'a Objective, &'a Series)> + use<'a> {
        self.spec.objectives.iter().map(|objective| (objective, trial.progress.series(&objective.name)))
    }

    /// The step up to which every objective of a trial has its final values.
    fn reached(&self, trial: &'a Trial) -> Option<f64> {
        let unfinished = usize::from(self.revises && trial.state != TrialState::Completed);
        let mut steps = self.objectives(trial).map(|(_, series)| series.points().iter().nth_back(unfinished));
        steps.try_fold(f64::INFINITY, |lowest, point| Some(lowest.min(point?.0)))
    }

    /// Some programs give `nan` until they have a value: at steps without an evaluation, or before a step is revised.
    /// So it counts only if no trial has come back from one, and another has a number at that step.
    fn is_beyond_recovery(&self) -> bool {
        let is_lost = |(objective, series): (&Objective, &Series)| {
            let points = series.points();
            let Some(first) = points.iter().position(|point| point.1.is_nan()) else { return false };
            let curves = || self.others().map(|other| other.progress.series(&objective.name));
            let has_number = |curve: &Series| curve.around(points[points.len() - 1].0).is_some();
            points.len() - first > usize::from(self.revises)
                && curves().any(has_number)
                && !curves().take(MOST_PEERS).chain([series]).any(has_come_back)
        };
        self.objectives(self.own).any(is_lost)
    }

    fn whole_length(&self) -> Option<f64> {
        let completed = self.others().filter(|other| other.state == TrialState::Completed);
        completed.filter_map(|other| other.progress.last_step()).take(EXAMPLES).reduce(f64::max)
    }

    fn earliest_stop(&self, stopping: &Stopping, whole: Option<f64>) -> f64 {
        let longest =
            || whole.or_else(|| self.others().filter_map(|other| other.progress.last_step()).reduce(f64::max));
        // Step 0 comes before any training.
        let firsts = self.objectives(self.own).filter_map(|(_, series)| series.since(f64::MIN_POSITIVE).first());
        let first = firsts.map(|point| point.0).reduce(f64::max).unwrap_or(1.0);
        stopping.min_step.unwrap_or_else(|| longest().unwrap_or(0.0) / FIRST_RUNG_DIVISOR).max(first)
    }

    /// A trial's losses at `step`, or `None` if they are unknown. Between two reports, `pick` chooses one of them.
    fn losses(&self, trial: &'a Trial, step: f64, pick: fn(f64, f64) -> f64) -> Option<Vec<f64>> {
        self.reached(trial).filter(|&reached| step <= reached)?;
        let loss = |(objective, series): (&Objective, &Series)| {
            let before = numbers(series.until(step)).next_back()?;
            let after = numbers(series.since(step)).next()?;
            Some(pick(objective.signed(before.1), objective.signed(after.1)))
        };
        self.objectives(trial).map(loss).collect()
    }
}

/// The points without `nan`, which some programs give at steps that have no evaluation.
fn numbers(points: &[(f64, f64)]) -> impl DoubleEndedIterator<Item = (f64, f64)> {
    points.iter().copied().filter(|point| point.1.is_finite())
}

/// Whether a number follows a `nan`.
fn has_come_back(series: &Series) -> bool {
    series.points().array_windows().any(|[before, after]| before.1.is_nan() && after.1.is_finite())
}

/// The least loss among `points`; infinite if none is finite.
fn least_loss(objective: &Objective, points: &[(f64, f64)]) -> f64 {
    points.iter().map(|point| objective.signed(point.1)).fold(f64::INFINITY, f64::min)
}
