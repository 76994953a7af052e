//! Pauses a study: on request, or so that a broken set-up cannot eat the budget.

use std::sync::Arc;

use krige_core::{Millis, Origin, Outcome, Pause, Strategy, Trial, TrialId, TrialState};

use crate::Study;

/// Before the first success.
const FAILURES_UNTIL_PAUSE: u32 = 5;
/// After it, a run of failures must be this long, and this unlikely at the study's own rate of failure.
const SHORTEST_STREAK: usize = 10;
const STREAK_CHANCE: f64 = 1e-6;

/// When a trial of the study's own last had an outcome.
pub(crate) fn ended_at(trial: &Trial) -> Option<Millis> {
    trial.attempts.iter().filter(|attempt| attempt.outcome.is_some()).filter_map(|attempt| attempt.ended_at).max()
}

impl Study {
    /// The time to store with an outcome. Runs of failures are read from these, so they never go back with the clock.
    pub(crate) fn time_of_outcome(&self) -> Millis {
        if self.now < self.latest_outcome_at { self.latest_outcome_at + 1 } else { self.now }
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.counts.completed + self.counts.stopped > self.blank_stops
    }

    /// The trials that have failed since the last success. One that failed twice is taken to be at fault itself.
    pub(crate) fn streak(&self) -> impl Iterator<Item = TrialId> {
        self.first_failures.range((self.succeeded_at + 1, 0)..).map(|&(_, id)| id)
    }

    pub(crate) fn first_failure(trial: &Trial) -> Option<(Millis, TrialId)> {
        let failures = trial.attempts.iter().filter(|attempt| matches!(attempt.outcome, Some(Outcome::Failed { .. })));
        ended_at(trial).filter(|_| trial.state == TrialState::Failed && failures.count() == 1).map(|at| (at, trial.id))
    }

    fn has_broken_down(&self) -> bool {
        let streak = self.streak().take(1000).count();
        let usual =
            f64::from(self.counts.failed + 1 - streak as u32) / f64::from(self.counts.done() + 2 - streak as u32);
        // A grid may well walk through a bad region.
        streak >= SHORTEST_STREAK
            && usual.powi(streak as i32) < STREAK_CHANCE
            && self.spec().search.strategy != Strategy::Grid
    }

    /// A success ends a `Failing` pause by itself: quick crashes often come in before the next slow result.
    pub fn pause(&self) -> Option<Pause> {
        let is_failing = match self.counts.failed {
            0 => false,
            _ if self.has_succeeded() => self.has_broken_down() && !self.has_met_a_limit(),
            failed => failed >= FAILURES_UNTIL_PAUSE || self.is_over(),
        };
        self.record.pause.or(is_failing.then_some(Pause::Failing))
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_spent() && self.counts.running == 0
    }

    /// Running trials go on, and their results are taken.
    pub fn ask_to_pause(&mut self) {
        self.record_changed |= self.record.pause.replace(Pause::Asked) != Some(Pause::Asked);
    }

    /// Queues a trial again if this attempt, its latest, failed it.
    pub fn retry(&mut self, id: TrialId, attempt_id: &str) {
        if let Ok(index) = self.find_attempt(id, attempt_id)
            && index + 1 == self.trial(id).attempts.len()
            && self.trial(id).state == TrialState::Failed
            && self.trial(id).origin != Origin::Added
        {
            self.set_state(id, TrialState::Queued);
        }
    }

    /// Ends any pause. The failures that caused one may be the set-up's fault, so those are queued again.
    pub fn resume(&mut self) {
        self.record_changed |= self.record.pause.take().is_some();
        self.lost_in_a_row = 0;
        if self.pause() == Some(Pause::Failing) {
            let has_failed = |trial: &&Arc<Trial>| trial.state == TrialState::Failed && trial.origin != Origin::Added;
            let suspects: Vec<TrialId> = match self.has_succeeded() {
                true => self.streak().collect(),
                false => self.trials.iter().filter(has_failed).map(|trial| trial.id).collect(),
            };
            suspects.into_iter().for_each(|id| self.set_state(id, TrialState::Queued));
        }
    }
}
