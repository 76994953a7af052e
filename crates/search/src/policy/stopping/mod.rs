//! Judges running trials by their learning curves.

mod field;
mod lead;
mod prospects;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use krige_core::{Stopping, StoppingRule, Trial, TrialId, TrialState, dominates};

use self::field::Field;
use self::prospects::Rival;
use super::Searcher;
use crate::history::{History, Progress, loss_curves};

/// The most of the budget that is stopped while the length of a trial is unknown, unless `min_step` is given.
const BLIND_SHARE: f64 = 0.25;
/// How many of the latest trials are kept as peers.
const MOST_KEPT: usize = 20_000;

/// A trial that should end now.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    /// Its id.
    pub trial: TrialId,
    /// By which rule, at which step, and on what evidence.
    pub reason: String,
    /// The last step of a whole trial, if that is known. One that has meanwhile got there should keep its result.
    pub whole: Option<f64>,
}

/// What judging remembers.
#[derive(Default)]
pub struct Judge {
    /// Those that have a curve.
    trials: BTreeMap<TrialId, Arc<Trial>>,
    /// The step at which the model last let each running trial go on.
    passed: HashMap<TrialId, f64>,
    rival: Option<Rival>,
}

impl Judge {
    pub fn keep(&mut self, trial: Arc<Trial>) {
        if trial.state != TrialState::Running {
            self.passed.remove(&trial.id);
        }
        if trial.progress.is_empty() {
            return;
        }
        self.trials.insert(trial.id, trial);
        if self.trials.len() > MOST_KEPT {
            self.trials.extract_if(.., |_, trial| trial.state != TrialState::Running).next();
        }
    }
}

/// What can be said of a trial without the model.
enum Screening {
    GoesOn,
    Stops { step: f64, evidence: String },
    ForTheModel { step: f64 },
}

/// Such as `epoch 3`.
fn at_step(stopping: &Stopping, step: f64) -> String {
    format!("{} {step}", if stopping.step == Stopping::COUNTED_STEP { "report" } else { &stopping.step })
}

impl Searcher {
    /// Which of these running trials should stop at the end of their [curves](Self::observe_curve).
    ///
    /// Whatever the rule, a trial that no other has beaten at any step goes on.
    pub fn judge(&mut self, trials: &[TrialId]) -> Vec<Stop> {
        let Some(stopping) = self.spec.stopping.clone() else { return Vec::new() };
        let whole = self.history.progress.whole();
        let mut stops = Vec::new();
        let mut stop = |trial: TrialId, step: f64, evidence: String| {
            let reason =
                format!("stopped by the rule `{}` at {}: {evidence}", stopping.rule(), at_step(&stopping, step));
            stops.push(Stop { trial, reason, whole });
        };
        let mut undecided = Vec::new();
        for &id in trials {
            match self.screen(id, &stopping) {
                Screening::GoesOn => {}
                Screening::Stops { step, evidence } => stop(id, step, evidence),
                Screening::ForTheModel { step } => undecided.push((id, step)),
            }
        }
        for some in undecided.chunks(Progress::MOST_JUDGED) {
            some.iter().for_each(|(id, _)| self.observe_progress(&self.judge.trials[id].clone()));
            // If the model fails, nothing is known against them.
            let findings = self.guarded(|searcher| searcher.weigh(some)).unwrap_or_default();
            for (&(id, step), evidence) in some.iter().zip(findings) {
                match evidence {
                    Some(evidence) => stop(id, step, evidence),
                    None => drop(self.judge.passed.insert(id, step)),
                }
            }
        }
        stops
    }

    /// Has the models take in the curve of a trial, if it is running.
    pub(super) fn observe_progress(&mut self, trial: &Trial) {
        if trial.state == TrialState::Running {
            self.history.observe_progress(trial.id, &loss_curves(trial, &self.spec));
        }
    }

    fn screen(&self, id: TrialId, stopping: &Stopping) -> Screening {
        let running = self.judge.trials.get(&id).filter(|trial| trial.state == TrialState::Running);
        let Some((trial, last_step)) = running.and_then(|trial| Some((trial, trial.progress.last_step()?))) else {
            return Screening::GoesOn;
        };
        let tuning = &self.surrogate.tuning;
        let field = Field::new(&self.spec, &self.judge.trials, trial);
        let progress = &self.history.progress;
        if progress.whole().map_or_else(|| self.has_stopped_enough_blindly(stopping), |whole| last_step >= whole) {
            return Screening::GoesOn;
        }
        let usual = progress.whole().unwrap_or(progress.longest()) / tuning.earliest_divisor;
        let earliest = stopping.min_step.unwrap_or(usual).max(field.first_step());
        if trial.progress.has_diverged(&self.spec) {
            let is_lost = last_step >= earliest && field.is_beyond_recovery();
            let evidence = "its objective has become nan".into();
            return if is_lost { Screening::Stops { step: last_step, evidence } } else { Screening::GoesOn };
        }
        let Some(step) = field.reached(trial).filter(|&step| step >= earliest) else { return Screening::GoesOn };
        let has_model = self.history.is_informed(History::FEWEST_RESULTS) && progress.horizon().is_some();
        let screening = if stopping.rule() == StoppingRule::Auto && has_model {
            let is_due = self.judge.passed.get(&id).is_none_or(|&passed| step >= passed * tuning.judging_spacing);
            let is_late = progress.whole().is_some_and(|whole| step > tuning.latest_stop * whole);
            // Someone must get to the end, to show where that is.
            let is_furthest = progress.whole().is_none() && last_step >= progress.longest();
            (is_due && !is_late && !is_furthest && self.history.pending.contains_key(&id))
                .then_some(Screening::ForTheModel { step })
        } else {
            rules::why_behind(&field, stopping, earliest, step).map(|evidence| Screening::Stops { step, evidence })
        };
        let may_stop = |_: &Screening| !lead::is_unbeaten(&field, step) && !self.has_best_checkpoint(trial);
        screening.filter(may_stop).unwrap_or(Screening::GoesOn)
    }

    /// Whether its best step, where that counts, already improves on the results. Only a completed trial can be best.
    fn has_best_checkpoint(&self, trial: &Trial) -> bool {
        let results = self.history.front.members();
        if !self.spec.uses_best_step() || results.is_empty() {
            return false;
        }
        let losses = self.spec.losses(&self.spec.result(trial.progress.latest(), &trial.progress));
        losses.is_some_and(|own| !results.iter().any(|(_, theirs)| *theirs == own || dominates(theirs, &own)))
    }

    /// Until a trial has completed nobody knows what is early, and a guess must not spend the budget on first steps.
    fn has_stopped_enough_blindly(&self, stopping: &Stopping) -> bool {
        let stopped = || self.judge.trials.values().filter(|trial| trial.state == TrialState::Stopped).count();
        let budget = self.spec.budget.filter(|_| stopping.min_step.is_none());
        budget.is_some_and(|budget| stopped() as f64 >= BLIND_SHARE * f64::from(budget))
    }
}
