//! Takes in the outcome of an attempt, once.

use krige_core::{Metrics, Millis, Outcome, Report, Spec, TrialId, TrialState};

use crate::{Refusal, Study};

const LONGEST_REASON: usize = 1000;
const LONGEST_LOG_TAIL: usize = 4000;

impl Study {
    /// Returns the trial's state afterwards. The first success of any attempt wins, however late; any other outcome
    /// decides only if its attempt still holds the trial. Every outcome is kept with its attempt.
    pub fn tell(
        &mut self,
        id: TrialId,
        attempt_id: &str,
        outcome: Outcome,
        progress: Vec<Report>,
        now: Millis,
    ) -> Result<TrialState, Refusal> {
        let index = self.find_attempt(id, attempt_id)?;
        let outcome = self.vet(outcome)?;
        let trial = self.trial(id);
        match &trial.attempts[index].outcome {
            Some(earlier) if *earlier == outcome => return Ok(trial.state),
            // Someone gave the trial back for its worker, who then finished after all.
            Some(Outcome::Released) if matches!(outcome, Outcome::Completed { .. }) => {}
            Some(_) => return Err(Refusal::Conflict(format!("trial {id} already has another result, which stands"))),
            None => {}
        }
        let holds_trial = trial.state == TrialState::Running && trial.attempts[index].is_live();
        let decided = match &outcome {
            Outcome::Completed { metrics } if trial.state != TrialState::Completed => {
                Some((TrialState::Completed, Some(metrics)))
            }
            Outcome::Stopped { metrics } if holds_trial => Some((TrialState::Stopped, Some(metrics))),
            Outcome::Failed { .. } if holds_trial => Some((TrialState::Failed, None)),
            Outcome::Released if holds_trial => Some((TrialState::Queued, None)),
            _ => None,
        };
        if let Some((state, metrics)) = decided {
            self.note_progress(id, progress);
            self.trial_mut(id).metrics = metrics.cloned().unwrap_or_default();
            self.set_state(id, state);
            self.lost_in_a_row = 0;
            if state == TrialState::Completed {
                self.queue.append(&mut self.suspects);
            }
        }
        let attempt = &mut self.trial_mut(id).attempts[index];
        (attempt.outcome, attempt.ended_at) = (Some(outcome), Some(now));
        Ok(self.trial(id).state)
    }

    /// The outcome as it is stored: a non-finite objective is a failure, and long texts are cut.
    fn vet(&self, outcome: Outcome) -> Result<Outcome, Refusal> {
        Ok(match outcome {
            Outcome::Completed { metrics } => {
                self.spec().check_result(&metrics).map_err(Refusal::Invalid)?;
                match self.spec().fault_of(&metrics) {
                    Some(reason) => Outcome::Failed { reason, log_tail: String::new() },
                    None => Outcome::Completed { metrics: finite(metrics) },
                }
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
pub(crate) fn finite(mut metrics: Metrics) -> Metrics {
    metrics.retain(|_, value| value.is_finite());
    metrics
}
