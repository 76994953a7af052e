//! Keeps a broken command or machine from eating the budget of a study that works elsewhere.

use krige_core::Outcome;
use krige_proto::{AttemptRef, StudyState};

use super::attempt::Told;
use crate::{Client, Error, Kind};

const FAILURES_UNTIL_DOUBT: usize = 5;

/// A worker's failures before its first success.
#[derive(Default)]
pub struct Probation {
    has_succeeded: bool,
    failures: Vec<AttemptRef>,
    last_failure: String,
}

impl Probation {
    pub fn note(&mut self, Told { attempt, outcome, has_result, study_state, .. }: Told) {
        match outcome {
            _ if has_result => *self = Self { has_succeeded: true, ..Self::default() },
            // A study that has paused itself takes care of these.
            Outcome::Failed { .. } if study_state == StudyState::Paused => self.failures.clear(),
            Outcome::Failed { reason, log_tail } if !self.has_succeeded => {
                self.last_failure = format!("Trial {}: {reason}\n{log_tail}", attempt.trial_id);
                self.failures.push(attempt);
            }
            _ => {}
        }
    }

    /// The worker should take no more trials, unless one that it is running succeeds.
    pub fn is_in_doubt(&self) -> bool {
        self.failures.len() >= FAILURES_UNTIL_DOUBT
    }

    /// Hands the failed trials back, and says why the worker stops.
    pub async fn give_up(self, client: &Client, study: &str) -> Error {
        let problem =
            format!("this worker's first {} trials all failed. {}", self.failures.len(), self.last_failure.trim_end());
        match client.retry(study, self.failures).await {
            Ok(()) => {
                Kind::Other.because(format!("{problem}\nMend the cause and start again: they are queued once more."))
            }
            Err(error) => Kind::Other.because(format!("{problem}\nThey could not be queued again: {error}")),
        }
    }
}
