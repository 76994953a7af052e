//! Takes in the outcome of an attempt, once.

use krige_core::{Metrics, Outcome, Report, Spec, TrialId, TrialState};

use crate::duration::add_duration;
use crate::{Refusal, Study};

const LONGEST_REASON: usize = 1000;
const LONGEST_LOG_TAIL: usize = 4000;
/// Thirty years. Beyond that a worker's word is not taken, so that sums stay finite.
const LONGEST_ATTEMPT_SECONDS: f64 = 1e9;

/// What a worker says at the end of its attempt.
pub struct Tell {
    pub outcome: Outcome,
    pub progress: Vec<Report>,
    /// How long the attempt ran. Without it, the coordinator's clock says.
    pub seconds: Option<f64>,
}

impl From<Outcome> for Tell {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, progress: Vec::new(), seconds: None }
    }
}

impl Study {
    /// Returns the trial's state afterwards. The first success of any attempt wins, however late; any other outcome
    /// decides only if its attempt still holds the trial. Every outcome is kept with its attempt.
    pub fn tell(&mut self, id: TrialId, attempt_id: &str, told: Tell) -> Result<TrialState, Refusal> {
        let Tell { outcome, progress, seconds } = told;
        let index = self.find_attempt(id, attempt_id)?;
        let (trial, attempt) = (self.trial(id), &self.trial(id).attempts[index]);
        let outcome = self.vet_told(outcome, attempt.predates_update)?;
        let is_success = matches!(outcome, Outcome::Completed { .. });
        // Its worker may not have heard yet, or may report the value that it had got to.
        let was_ruled_out = trial.state == TrialState::Stopped && self.spec().stopping.is_some();
        match &attempt.outcome {
            Some(earlier) if *earlier == outcome => return Ok(trial.state),
            Some(Outcome::Stopped { .. }) if was_ruled_out && !is_success => return Ok(trial.state),
            Some(Outcome::Stopped { .. }) if was_ruled_out => {}
            // Someone gave the trial back for its worker, who then finished after all.
            Some(Outcome::Released) if is_success => {}
            Some(_) => {
                return Err(Refusal::Conflict(format!(
                    "trial {id} already has another result, which stands; `krige tell --correct` replaces it"
                )));
            }
            None => {}
        }
        let holds_trial = trial.state == TrialState::Running && attempt.is_live();
        let seconds = match seconds.filter(|seconds| (0.0..=LONGEST_ATTEMPT_SECONDS).contains(seconds)) {
            None if attempt.lapsed && !is_success => attempt.seconds,
            told => told.or(attempt.age_at(self.now)),
        };
        let decided = match &outcome {
            Outcome::Completed { metrics } if trial.state != TrialState::Completed && !was_ruled_out => {
                let mut metrics = metrics.clone();
                add_duration(self.spec(), &mut metrics, trial, index, seconds)?;
                Some((TrialState::Completed, metrics))
            }
            Outcome::Stopped { metrics } if holds_trial => Some((TrialState::Stopped, metrics.clone())),
            Outcome::Failed { .. } if holds_trial => Some((TrialState::Failed, Metrics::new())),
            Outcome::Released if holds_trial => Some((TrialState::Queued, Metrics::new())),
            _ => None,
        };
        let (state, heard) =
            (decided.as_ref().map_or(trial.state, |(state, _)| *state), self.running.get(&id).copied());
        if decided.is_some() {
            self.note_progress(id, index, progress);
            self.note_result(state);
        }
        let ended_at = self.time_of_outcome();
        let spec = self.spec().clone();
        self.change(id, state, |trial| {
            let attempt = &mut trial.attempts[index];
            attempt.outcome = Some(outcome);
            attempt.seconds = seconds;
            attempt.ended_at = Some(ended_at);
            match decided {
                Some((TrialState::Completed, metrics)) => trial.metrics = spec.result(metrics, &trial.progress),
                Some((TrialState::Stopped, metrics)) => {
                    attempt.stop_reason = Some("stopped by its worker".into());
                    trial.metrics = spec.result(metrics, &trial.progress);
                }
                Some((_, metrics)) => trial.metrics = metrics,
                None => {}
            }
        });
        // An earlier attempt's outcome is no sign of life from the one that runs now.
        if let Some((lease, heard)) = self.running.get_mut(&id).zip(heard) {
            *lease = heard;
        }
        Ok(self.trial(id).state)
    }

    /// Any result shows that workers are alive, and a success that the set-up works.
    pub(crate) fn note_result(&mut self, state: TrialState) {
        self.lost_in_a_row = 0;
        if state == TrialState::Completed {
            self.queue.append(&mut self.suspects);
        }
    }

    /// The duration is left out, so that a repeat of the outcome equals it.
    fn vet_told(&self, mut outcome: Outcome, predates_update: bool) -> Result<Outcome, Refusal> {
        let is_lent = match &mut outcome {
            Outcome::Completed { metrics } if self.spec().uses_duration() && !metrics.contains_key(Spec::DURATION) => {
                metrics.insert(Spec::DURATION.into(), 0.0);
                true
            }
            _ => false,
        };
        let mut outcome = self.vet(outcome, predates_update)?;
        if is_lent && let Outcome::Completed { metrics } = &mut outcome {
            metrics.remove(Spec::DURATION);
        }
        Ok(outcome)
    }

    /// The outcome as it is stored: a judged metric that is not finite is a failure, and long texts are cut.
    /// If it `may_lack_constrained` metrics, it is kept without them, and cannot be best.
    pub(crate) fn vet(&self, outcome: Outcome, may_lack_constrained: bool) -> Result<Outcome, Refusal> {
        Ok(match outcome {
            Outcome::Completed { metrics } => {
                Spec::check_metric_limits(&metrics).map_err(Refusal::Invalid)?;
                if let Some(reason) = self.spec().fault_of(&metrics) {
                    return Ok(Outcome::Failed { reason, log_tail: String::new() });
                }
                if !(may_lack_constrained && self.spec().losses(&metrics).is_some()) {
                    self.spec().check_result(&metrics).map_err(Refusal::Invalid)?;
                }
                Outcome::Completed { metrics: finite(metrics) }
            }
            Outcome::Stopped { metrics } => {
                Spec::check_metric_limits(&metrics).map_err(Refusal::Invalid)?;
                Outcome::Stopped { metrics: finite(metrics) }
            }
            Outcome::Failed { reason, log_tail } => Outcome::Failed {
                reason: reason[..reason.floor_char_boundary(LONGEST_REASON)].to_owned(),
                log_tail: log_tail[log_tail.ceil_char_boundary(log_tail.len().saturating_sub(LONGEST_LOG_TAIL))..]
                    .to_owned(),
            },
            Outcome::Released => Outcome::Released,
        })
    }
}

/// Drops values that are not finite, which JSON cannot hold.
fn finite(mut metrics: Metrics) -> Metrics {
    metrics.retain(|_, value| value.is_finite());
    metrics
}
