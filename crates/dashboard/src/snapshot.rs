//! A study at one moment, and what several views ask of it.

use std::sync::Arc;

use krige_core::{Attempt, Domain, INACTIVE, Millis, Origin, Outcome, Spec, Summary, Trial, TrialId, TrialState};
use serde::Serialize;

/// It stands in for a log in a report.
pub(crate) const LEFT_OUT: &str = "Logs are left out of a report, unless it is written with --logs.";

pub struct Snapshot {
    pub spec: Arc<Spec>,
    pub summary: Summary,
    /// All of the front, where the summary has only the first.
    pub best: Vec<TrialId>,
    /// Trial `id` is at `id - 1`.
    pub trials: Vec<Arc<Trial>>,
    /// When its time limit passes.
    pub deadline: Option<Millis>,
    pub now: Millis,
}

/// Whether a trial's value can be the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Completed,
    Infeasible,
    Stopped,
}

pub struct Scored<'a> {
    pub trial: &'a Trial,
    pub value: f64,
    pub standing: Standing,
}

impl Snapshot {
    /// For sharing: a program may print anything, secrets too.
    pub fn without_logs(mut self) -> Self {
        for trial in self.trials.iter_mut().filter(|trial| trial.failure().is_some()) {
            for attempt in &mut Arc::make_mut(trial).attempts {
                if let Some(Outcome::Failed { log_tail, .. }) = &mut attempt.outcome {
                    *log_tail = LEFT_OUT.into();
                }
            }
        }
        // After its first line, the reason for a pause quotes a log.
        self.summary.reason.truncate(self.summary.reason.find('\n').unwrap_or(usize::MAX));
        self
    }

    pub(crate) fn trial(&self, id: TrialId) -> Option<&Trial> {
        self.trials.get((id as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    pub(crate) fn best_trials(&self) -> impl Iterator<Item = &Trial> {
        self.best.iter().filter_map(|&id| self.trial(id))
    }

    /// The trials that have a value of an objective, by id.
    pub(crate) fn scored(&self, objective: usize) -> Vec<Scored<'_>> {
        let name = &self.spec.objectives[objective].name;
        let scored = self.trials.iter().filter_map(|trial| {
            let standing = match trial.state {
                TrialState::Completed if self.spec.is_feasible(&trial.params, &trial.metrics) => Standing::Completed,
                TrialState::Completed => Standing::Infeasible,
                TrialState::Stopped => Standing::Stopped,
                _ => return None,
            };
            Some(Scored { trial, value: *trial.metrics.get(name)?, standing })
        });
        scored.collect()
    }

    /// A late success completes a trial while another attempt at it is out, and that one may never report.
    pub(crate) fn end_of(&self, trial: &Trial, attempt: &Attempt) -> Millis {
        let decided = || trial.attempts.iter().filter_map(|other| other.ended_at).max();
        let end = attempt.ended_at.or_else(|| decided().filter(|_| trial.state != TrialState::Running));
        end.unwrap_or(self.now).max(attempt.started_at)
    }
}

/// The attempts that a worker made, without corrections.
pub fn runs(trial: &Trial) -> impl DoubleEndedIterator<Item = &Attempt> {
    trial.attempts.iter().filter(|attempt| trial.origin != Origin::Added && attempt.worker != Attempt::CORRECTION)
}

pub fn seconds(from: Millis, to: Millis) -> f64 {
    to.saturating_sub(from) as f64 / 1000.0
}

/// Whether a trial is among about `most` of `count`. The choice hardly changes as the study grows, so charts keep still.
pub fn is_sampled(id: TrialId, most: usize, count: usize) -> bool {
    // The golden ratio's multiples spread evenly, and are in step with no grid.
    (f64::from(id) * 0.618_033_988_749_895).fract() * (count as f64) < most as f64
}

/// At most about `most` of `items`, evenly spaced, with the last.
pub fn thinned<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().rev().step_by(items.len().div_ceil(most).max(1)).rev()
}

/// Where a coordinate lies on a chart's axis: at its number, or for a choice at its index.
pub fn place(domain: &Domain, coordinate: f64) -> Option<f64> {
    let place = if matches!(domain, Domain::Choice { .. }) { coordinate } else { domain.number(coordinate) };
    (coordinate != INACTIVE && place.is_finite()).then_some(place)
}
