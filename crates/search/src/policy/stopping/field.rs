//! The trial that is judged among the others, and what their curves show without a model.

use std::collections::BTreeMap;
use std::sync::Arc;

use krige_core::{Objective, Series, Spec, Trial, TrialId, TrialState};

pub const MOST_PEERS: usize = 50;

/// The trial that is judged, among the others.
pub struct Field<'a> {
    pub spec: &'a Spec,
    trials: &'a BTreeMap<TrialId, Arc<Trial>>,
    pub own: &'a Trial,
    /// The program gives several values for a step, as for each batch of an epoch, so the latest step is unfinished.
    revises: bool,
}

impl<'a> Field<'a> {
    pub fn new(spec: &'a Spec, trials: &'a BTreeMap<TrialId, Arc<Trial>>, own: &'a Trial) -> Self {
        let field = Self { spec, trials, own, revises: false };
        let revises = field.others().take(MOST_PEERS).chain([own]).any(|trial| trial.progress.revises());
        Self { revises, ..field }
    }

    /// Those that have a curve, the latest first.
    pub fn others(&self) -> impl Iterator<Item = &'a Trial> + use<'a> {
        let own = self.own.id;
        let latest = self.trials.values().rev().map(Arc::as_ref);
        latest.filter(move |other| other.id != own && !other.progress.is_empty())
    }

    pub fn objectives(&self, trial: &'a Trial) -> impl Iterator<Item = (&'a Objective, &'a Series)> + use<'a> {
        self.spec.objectives.iter().map(|objective| (objective, trial.progress.series(&objective.name)))
    }

    /// The step up to which every objective of a trial has its final values.
    pub fn reached(&self, trial: &'a Trial) -> Option<f64> {
        let unfinished = usize::from(self.revises && trial.state != TrialState::Completed);
        let mut steps = self.objectives(trial).map(|(_, series)| series.points().iter().nth_back(unfinished));
        steps.try_fold(f64::INFINITY, |lowest, point| Some(lowest.min(point?.0)))
    }

    /// Some programs give `nan` until they have a value: at steps without an evaluation, or before a step is revised.
    /// So it counts only if no trial has come back from one, and another has a number at that step.
    pub fn is_beyond_recovery(&self) -> bool {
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

    /// The step of its first report of every objective. Step 0 comes before any training.
    pub fn first_step(&self) -> f64 {
        let firsts = self.objectives(self.own).filter_map(|(_, series)| series.since(f64::MIN_POSITIVE).first());
        firsts.map(|point| point.0).reduce(f64::max).unwrap_or(1.0)
    }

    /// A trial's losses at `step`, or `None` if they are unknown. Between two reports, `pick` chooses one of them.
    pub fn losses(&self, trial: &'a Trial, step: f64, pick: fn(f64, f64) -> f64) -> Option<Vec<f64>> {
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
pub fn numbers(points: &[(f64, f64)]) -> impl DoubleEndedIterator<Item = (f64, f64)> {
    points.iter().copied().filter(|point| point.1.is_finite())
}

/// Whether a number follows a `nan`.
fn has_come_back(series: &Series) -> bool {
    series.points().array_windows().any(|[before, after]| before.1.is_nan() && after.1.is_finite())
}

/// The least loss among `points`; infinite if none is finite.
pub fn least_loss(objective: &Objective, points: &[(f64, f64)]) -> f64 {
    points.iter().map(|point| objective.signed(point.1)).fold(f64::INFINITY, f64::min)
}
