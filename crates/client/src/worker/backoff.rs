//! Slows a worker that did work and now only fails, as when its GPU drops out, so that it cannot eat the budget.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use krige_core::{Outcome, StudyState, TrialId};
use krige_proto::AttemptRef;
use tokio::time::{Instant, sleep};

use super::attempt::Told;
use crate::Client;

/// Beyond one for each slot, since quick failures come in before slow successes.
const TOLERATED_FAILURES: usize = 4;
const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Backoff {
    threshold: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How long the last success took.
    usual: Option<Duration>,
    streak: usize,
    /// Those of the streak that still count as failed.
    failures: Vec<AttemptRef>,
    /// The study's successes when the streak became long.
    successes_then: Option<u32>,
    /// The study's successes when each trial was last handed back.
    handed_back: HashMap<TrialId, u32>,
}

impl Backoff {
    pub fn new(slots: usize) -> Self {
        Self { threshold: TOLERATED_FAILURES + slots, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    pub fn note(&self, told: &Told) {
        let mut state = self.state();
        match told.outcome {
            _ if told.has_result => *state = State { usual: Some(told.took), ..State::default() },
            Outcome::Failed { .. } if state.usual.is_some() => {
                state.streak += 1;
                state.failures.push(told.attempt.clone());
            }
            _ => {}
        }
    }

    pub fn is_due(&self) -> bool {
        self.state().streak >= self.threshold
    }

    /// Waits before the next trial, twice as long after each failure.
    pub async fn wait(&self, client: &Client, study: &str) {
        let (began, mut has_warned) = (Instant::now(), false);
        while let Ok(summary) = client.study(study).await.map(|study| study.summary) {
            let (delay, returned) =
                self.state().review(self.threshold, summary.counts.completed + summary.counts.stopped);
            if !returned.is_empty() && client.retry(study, returned.clone()).await.is_ok() {
                tracing::warn!("{} failed trials are queued again, in case this machine is at fault", returned.len());
            }
            let left = delay.saturating_sub(began.elapsed());
            if left.is_zero() || summary.state != StudyState::Active {
                return;
            }
            if left >= FIRST_DELAY / 2 && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("{} trials in a row failed here; waiting {delay:.0?}", self.state().streak);
            }
            sleep(left.min(POLL_INTERVAL)).await;
        }
    }
}

impl State {
    /// The delay, and the failures to hand back.
    fn review(&mut self, threshold: usize, successes: u32) -> (Duration, Vec<AttemptRef>) {
        let others_succeed = successes > *self.successes_then.get_or_insert(successes);
        let doublings = self.streak.saturating_sub(threshold).min(16);
        let delay = (FIRST_DELAY * (1 << doublings)).min(LONGEST_DELAY);
        // Until another worker shows otherwise, the points may be at fault, or every machine, in which case the study
        // pauses itself. Then it is enough to fail no faster than successes came.
        // A trial is handed back only once between successes, so that a study still ends.
        let delay = if others_succeed { delay } else { delay.min(self.usual.unwrap_or_default()) };
        let is_new = |failure: &mut AttemptRef| {
            others_succeed && self.handed_back.insert(failure.trial_id, successes) != Some(successes)
        };
        (delay, self.failures.extract_if(.., is_new).collect())
    }
}
