//! Takes in a running trial's progress, has it stored now and then, and ends a trial at the end of its curve.

use std::sync::Arc;
use std::time::Duration;

use krige_core::{Curve, Outcome, Report, Spec, Trial, TrialId, TrialState};

use crate::Study;

/// Progress waits this long for a commit, so that many reports share one.
const SAVE_AFTER: Duration = Duration::from_secs(1);
/// However many trials report, storing their curves must not hold up their results.
const MOST_SAVES_PER_TICK: usize = 32;

impl Study {
    /// Has the next commit store all progress, as before a clean stop.
    pub fn save_all_progress(&mut self) {
        self.changed_trials.extend(std::mem::take(&mut self.unsaved).into_keys());
    }

    /// Has the next commit store the progress that has waited longest.
    pub(crate) fn save_due_progress(&mut self) {
        let is_due = |(_, since): &(&TrialId, &Duration)| self.serving - **since >= SAVE_AFTER;
        let mut due: Vec<_> = self.unsaved.iter().filter(is_due).map(|(&id, &since)| (since, id)).collect();
        due.sort_unstable();
        for (_, id) in due.into_iter().take(MOST_SAVES_PER_TICK) {
            self.trial_mut(id);
        }
    }

    /// Stops a running trial for its curve.
    pub fn stop_by_rule(&mut self, id: TrialId, reason: String) {
        self.end_early(id, true, reason);
    }

    pub fn is_running(&self, id: TrialId, attempt_id: &str) -> bool {
        self.running.contains_key(&id) && self.trial(id).attempts.last().is_some_and(|last| last.id == attempt_id)
    }

    /// Its worker hears of it in the reply to each heartbeat. Unless the stop `is_final`, its attempt may still report.
    pub(crate) fn end_early(&mut self, id: TrialId, is_final: bool, reason: String) {
        let spec = self.spec().clone();
        let now = self.now;
        let ended_at = self.time_of_outcome();
        self.change(id, TrialState::Stopped, |trial| {
            trial.metrics = spec.result(trial.progress.latest(), &trial.progress);
            let attempt = trial.attempts.last_mut().expect("a running trial has an attempt");
            attempt.outcome = is_final.then(|| Outcome::Stopped { metrics: trial.progress.latest() });
            attempt.stop_reason = Some(reason);
            attempt.seconds = attempt.age_at(now);
            attempt.ended_at = Some(ended_at);
        });
        self.lost_in_a_row = 0;
    }

    /// Notes that an attempt is alive, and what it reports. Returns whether the trial's curve has changed.
    pub(crate) fn note_progress(&mut self, id: TrialId, attempt: usize, mut reports: Vec<Report>) -> bool {
        let is_timed = self.spec().uses_duration();
        let costs = reports.iter().filter_map(|report| self.spec().reported_cost(&report.metrics));
        let cost = costs.reduce(f64::max);
        let trial = Arc::make_mut(&mut self.trials[id as usize - 1]);
        let earlier_seconds = trial.seconds_of_attempts(attempt);
        let Trial { attempts, progress, .. } = trial;
        let is_retry = attempt > 0;
        let attempt = &mut attempts[attempt];
        attempt.seconds = attempt.age_at(self.now);
        attempt.cost = attempt.cost.into_iter().chain(cost).reduce(f64::max);
        if let Some(first) = reports.first_mut().filter(|_| is_retry && !attempt.has_reported) {
            // It goes on from a checkpoint or starts over, and what came before that step stays.
            first.rewinds = true;
            attempt.has_reported = true;
        } else if is_timed && reports.first().is_some_and(|first| first.rewinds) {
            keep_durations(progress, &mut reports);
        }
        let duration = attempt.seconds.filter(|_| is_timed).map(|seconds| earlier_seconds + seconds);
        let has_changed = progress.record(reports, duration).is_some();
        if has_changed || is_timed {
            self.unsaved.entry(id).or_insert(self.serving);
        }
        self.charge(id);
        has_changed
    }
}

/// A curve that is sent again replaces the old one, but only the old one knows when each step came.
fn keep_durations(old: &Curve, reports: &mut [Report]) {
    for report in reports {
        if let Some(seconds) = old.series(Spec::DURATION).at(report.step) {
            report.metrics.entry(Spec::DURATION.into()).or_insert(seconds);
        }
    }
}
