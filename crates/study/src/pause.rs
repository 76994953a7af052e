//! Stops a broken set-up from eating the budget, and starts again once it is mended.

use krige_core::{Origin, Pause, Trial, TrialId, TrialState};

use crate::Study;

const FAILURES_UNTIL_PAUSE: u32 = 5;

impl Study {
    fn has_succeeded(&self) -> bool {
        self.counts.completed + self.counts.stopped > 0
    }

    /// A success ends a `Failing` pause by itself: quick crashes often come in before the first slow result.
    pub fn pause(&self) -> Option<Pause> {
        let has_only_failed = self.counts.failed > 0 && !self.has_succeeded();
        let is_failing = has_only_failed && (self.counts.failed >= FAILURES_UNTIL_PAUSE || self.is_over());
        self.record.pause.or(is_failing.then_some(Pause::Failing))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_spent() && self.counts.running == 0
    }

    /// Queues a trial again if this attempt, its latest, failed it.
    pub fn retry(&mut self, id: TrialId, attempt_id: &str) {
        if let Ok(index) = self.find_attempt(id, attempt_id)
            && index + 1 == self.trial(id).attempts.len()
            && self.trial(id).state == TrialState::Failed
        {
            self.set_state(id, TrialState::Queued);
        }
    }

    /// Ends any pause. Until a trial has succeeded, failures may be the set-up's fault, so those are queued again.
    pub fn resume(&mut self) {
        if self.pause() == Some(Pause::Failing) {
            let has_failed = |trial: &&Trial| trial.state == TrialState::Failed && trial.origin != Origin::Added;
            for id in self.trials.iter().filter(has_failed).map(|trial| trial.id).collect::<Vec<_>>() {
                self.set_state(id, TrialState::Queued);
            }
        }
        self.record_changed |= self.record.pause.take().is_some();
        self.lost_in_a_row = 0;
    }
}
