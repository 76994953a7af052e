//! Changes what a study asks for, and keeps its history.

use std::sync::Arc;

use krige_core::{Attempt, Metrics, Origin, Outcome, Params, Spec, Trial, TrialState, did_you_mean};
use rand::RngExt;

use crate::duration::add_duration;
use crate::mover::Mover;
use crate::{Refusal, Study, placeholder};

impl Study {
    /// Applies the limits of `spec`, which must agree with the study in all else.
    pub fn reconcile(&mut self, spec: &Spec) -> Result<(), Refusal> {
        let spec = &spec.with_rule_of(Some(self.spec()));
        let wanted = self.spec().with_limits_of(spec);
        let differences = wanted.differences(spec);
        if !differences.is_empty() {
            return Err(Refusal::Conflict(format!(
                "study `{}` exists with other settings. `krige update` applies these and keeps its trials; another `name` starts anew:\n  {}",
                spec.name,
                differences.join("\n  ")
            )));
        }
        if wanted != **self.spec() {
            // A larger budget makes a finer grid.
            self.record.exhausted &= wanted.budget == self.spec().budget;
            self.record.spec = Arc::new(wanted);
            self.record_changed = true;
            self.charge_running();
        }
        Ok(())
    }

    /// Applies all of `spec`, or nothing. Trials that lack a value for a parameter get the one in `was`.
    pub fn update(&mut self, spec: Arc<Spec>, was: &Params) -> Result<(), Refusal> {
        if let Some(name) = was.keys().find(|name| spec.space.names().all(|known| known != *name)) {
            return Err(Refusal::Invalid(format!(
                "there is no parameter `{name}`; {}",
                did_you_mean(name, spec.space.names())
            )));
        }
        let spec = Arc::new(spec.with_rule_of(Some(self.spec())));
        if spec == *self.spec() {
            return Ok(());
        }
        let mover = Mover::new(&self.spec().space, &spec.space, was);
        let trials =
            self.trials.iter().map(|trial| self.carry_over(trial, &spec, &mover)).collect::<Result<Vec<_>, _>>()?;
        self.save_all_progress();
        let mut changed = std::mem::take(&mut self.changed_trials);
        changed.extend(trials.iter().filter(|(_, has_changed)| *has_changed).map(|(trial, _)| trial.id));
        let mut record = self.record.clone();
        (record.seed, record.exhausted, record.spec) = (spec.seed.unwrap_or(record.seed), false, spec);
        let restored = Self::restore(
            record,
            trials.into_iter().map(|(trial, _)| trial.into()).collect(),
            self.attempt_ids.random(),
        );
        *self = Self {
            changed_trials: changed,
            record_changed: true,
            now: self.now,
            revision: self.revision + 1,
            ..restored
        };
        self.charge_running();
        for id in self.queue.iter().chain(&self.suspects).copied().collect::<Vec<_>>() {
            self.set_state(id, TrialState::Queued);
        }
        Ok(())
    }

    /// The trial under the new spec, and whether what is stored of it changes.
    fn carry_over(&self, old: &Trial, spec: &Spec, mover: &Mover) -> Result<(Trial, bool), Refusal> {
        if old.origin == Origin::Unknown {
            return Ok((placeholder(old.id, spec), false));
        }
        let (point, is_extended) = mover.point(&old.params)?;
        let mut trial = old.with_params(point);
        if spec.objectives != self.spec().objectives && (spec.uses_best_step() || self.spec().uses_best_step()) {
            trial.metrics.extend(last_metrics(old).map(|last| spec.result(last, &old.progress)).unwrap_or_default());
        }
        let winner = old.attempts.iter().position(|attempt| matches!(attempt.outcome, Some(Outcome::Completed { .. })));
        if let Some(index) = winner.filter(|_| old.state == TrialState::Completed && old.origin != Origin::Added) {
            let seconds = old.seconds_of_attempts(index + 1) - old.seconds_of_attempts(index);
            add_duration(spec, &mut trial.metrics, old, index, Some(seconds))?;
        }
        trial
            .attempts
            .iter_mut()
            .filter(|attempt| attempt.outcome.is_none())
            .for_each(|attempt| attempt.predates_update = true);
        for name in spec.objectives.iter().map(|objective| &objective.name) {
            let is_new = self.spec().judged_metrics().all(|known| known != name) && name != Spec::DURATION;
            let problem = match trial.state {
                TrialState::Completed if !trial.metrics.contains_key(name) => {
                    "did not report it; give the study another `name`"
                }
                TrialState::Running if is_new => {
                    "is running, and may not report it; pause the study and let its trials end"
                }
                _ => continue,
            };
            return Err(Refusal::Invalid(format!(
                "`{name}` cannot become an objective, since trial {} {problem}",
                trial.id
            )));
        }
        let has_changed = is_extended || trial.metrics != old.metrics || trial.attempts != old.attempts;
        Ok((trial, has_changed))
    }
}

/// What a trial with a curve gave at its end, unless someone has since corrected that.
fn last_metrics(trial: &Trial) -> Option<Metrics> {
    let is_corrected = trial.attempts.iter().any(|attempt| attempt.worker == Attempt::CORRECTION);
    let told = |attempt: &Attempt| match &attempt.outcome {
        Some(Outcome::Completed { metrics }) => Some(metrics.clone()),
        _ => None,
    };
    match trial.state {
        _ if is_corrected || trial.progress.is_empty() => None,
        TrialState::Completed => trial.attempts.iter().find_map(told),
        TrialState::Stopped => Some(trial.progress.latest()),
        _ => None,
    }
}
