//! Plans the rows that are results of the study's own trials.

use krige_core::{Outcome, TrialId, TrialState};

use super::{Imported, OtherResult, Step, is_close};
use crate::duration::add_duration;
use crate::{Refusal, Study};

impl Study {
    /// `None` if the trial has that result already.
    pub(super) fn plan_own(
        &self,
        id: TrialId,
        mut outcome: Outcome,
        other_result: OtherResult,
        imported: &mut Imported,
    ) -> Result<Option<Step>, Refusal> {
        let trial = self.find_trial(id)?;
        let is_decided = match trial.state {
            // As in `tell`, one that was stopped by hand may still complete.
            TrialState::Stopped => {
                self.spec().stopping.is_some() || trial.attempts.last().is_none_or(|it| it.outcome.is_some())
            }
            state => matches!(state, TrialState::Completed | TrialState::Failed),
        };
        let agrees = |(name, &value): (&String, &f64)| trial.metrics.get(name).is_none_or(|&old| is_close(old, value));
        let only_fills_blanks = trial.state == TrialState::Completed
            && matches!(&outcome, Outcome::Completed { metrics } if metrics.iter().all(agrees));
        let is_known = match &mut outcome {
            Outcome::Completed { metrics } if trial.state == TrialState::Completed => {
                let is_known = only_fills_blanks && metrics.keys().all(|name| trial.metrics.contains_key(name));
                *metrics = trial.metrics.clone().into_iter().chain(std::mem::take(metrics)).collect();
                is_known
            }
            Outcome::Completed { metrics } => {
                if let Some(attempt) = trial.attempts.last() {
                    let seconds = attempt.seconds.filter(|_| attempt.outcome.is_some()).or(attempt.age_at(self.now));
                    add_duration(self.spec(), metrics, trial, trial.attempts.len() - 1, seconds)?;
                }
                false
            }
            _ => false,
        };
        let outcome = self.vet(outcome, trial.attempts.last().is_some_and(|attempt| attempt.predates_update))?;
        match outcome {
            _ if is_known => return Ok(None),
            Outcome::Failed { .. } if trial.state == TrialState::Failed => return Ok(None),
            _ if is_decided && other_result != OtherResult::Correct && !only_fills_blanks => {
                let difference = self.difference(id, &outcome);
                return Err(Refusal::Conflict(format!(
                    "trial {id} already has another result; --correct replaces it: {difference}"
                )));
            }
            _ if is_decided => self.note_correction(id, &outcome, imported),
            _ if trial.attempts.is_empty() => return Err(Refusal::Invalid(format!("trial {id} was never handed out"))),
            _ => imported.told += 1,
        }
        Ok(Some(Step::Decide(id, outcome)))
    }
}
