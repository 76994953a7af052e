//! How far the running trials have got, and how long a whole trial is.

use std::collections::VecDeque;

use krige_core::{Series, Spec, TrialId};

use super::curves::{length, outline};

/// Each adds to the models, so they hold only the running trials that have reported most lately.
const MOST_RUNNING: usize = 64;

pub struct Progress {
    /// Each with the outline of every objective's curve, the latest to report last.
    running: VecDeque<(TrialId, Vec<Series>)>,
    /// Counts the changes to those.
    pub revision: u64,
    max_step: Option<f64>,
    longest_completed: f64,
    longest: f64,
    /// Whether trials may be stopped. Otherwise their curves add nothing to their results.
    is_stopping: bool,
}

impl Progress {
    /// So many trials can be judged at once, with room for others.
    pub const MOST_JUDGED: usize = MOST_RUNNING / 2;

    pub fn new(spec: &Spec) -> Self {
        Self {
            running: VecDeque::new(),
            revision: 0,
            max_step: spec.stopping.as_ref().and_then(|stopping| stopping.max_step),
            longest_completed: 0.0,
            longest: 0.0,
            is_stopping: spec.stopping.is_some(),
        }
    }

    pub fn note(&mut self, id: TrialId, curves: &[Series]) {
        self.forget(id);
        let Some(length) = length(curves).filter(|&length| length > 0.0) else { return };
        self.longest = self.longest.max(length);
        if self.running.len() == MOST_RUNNING {
            self.running.pop_front();
        }
        self.running.push_back((id, curves.iter().map(outline).collect()));
    }

    pub fn forget(&mut self, id: TrialId) {
        self.running.retain(|(known, _)| *known != id);
        self.revision += 1;
    }

    pub fn note_ending(&mut self, length: f64, is_completed: bool) {
        self.longest = self.longest.max(length);
        if is_completed {
            self.longest_completed = self.longest_completed.max(length);
        } else {
            self.is_stopping = true;
        }
    }

    pub fn running(&self) -> impl Iterator<Item = (TrialId, &[Series])> {
        self.running.iter().map(|(id, curves)| (*id, curves.as_slice()))
    }

    /// The last step of a whole trial, if that is known.
    pub fn whole(&self) -> Option<f64> {
        self.max_step.or((self.longest_completed > 0.0).then_some(self.longest_completed))
    }

    /// The furthest step that any trial has reached.
    pub fn longest(&self) -> f64 {
        self.longest
    }

    /// The step whose value the models forecast; `None` while they need no curves. Until a trial has completed it is
    /// just beyond the furthest one, and rounded, since each change costs new models.
    pub fn horizon(&self) -> Option<f64> {
        let is_needed = self.is_stopping && self.longest > 0.0;
        is_needed.then(|| self.whole().unwrap_or(self.longest.log2().ceil().exp2()))
    }

    /// The share of the horizon that `step` is.
    pub fn share(&self, step: f64) -> f64 {
        self.horizon().filter(|_| step > 0.0).map_or(1.0, |horizon| (step / horizon).min(1.0))
    }
}
