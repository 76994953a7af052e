//! Notices workers that have gone, and gives their trials to others.

use std::time::Duration;

use krige_core::{Pause, Report, TrialId, TrialState, heartbeat_interval};

use crate::Study;

const LAPSES_UNTIL_LOST: usize = 3;
const LOSSES_UNTIL_PAUSE: u32 = 5;

/// What a heartbeat came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    Alive,
    /// The trial's curve has changed.
    Progress,
    /// The attempt should end.
    Unwanted,
}

impl Study {
    /// Renews an attempt's lease, and takes in its progress.
    pub fn heartbeat(&mut self, id: TrialId, attempt_id: &str, progress: Vec<Report>) -> Heard {
        let Ok(index) = self.find_attempt(id, attempt_id) else { return Heard::Unwanted };
        let trial = self.trial(id);
        let (state, is_latest) = (trial.state, index + 1 == trial.attempts.len());
        if trial.attempts[index].outcome.is_some() {
            return Heard::Unwanted;
        }
        if is_latest && state == TrialState::Queued {
            // It lapsed, but nobody else has taken the trial, so no work need be repeated.
            let attempt = &mut self.trial_mut(id).attempts[index];
            (attempt.lapsed, attempt.ended_at) = (false, None);
            self.set_state(id, TrialState::Running);
        }
        if is_latest && let Some(heard) = self.running.get_mut(&id) {
            *heard = self.serving;
            if self.note_progress(id, index, progress) {
                return Heard::Progress;
            }
        }
        let is_decided = matches!(self.trial(id).state, TrialState::Completed | TrialState::Stopped);
        if is_decided { Heard::Unwanted } else { Heard::Alive }
    }

    /// Lets `served` pass on the leases' clock, which stands still while the coordinator is away.
    /// Trials without a lease go by the wall clock and the study's `timeout`. Returns the trials that lapsed.
    pub fn advance(&mut self, served: Duration) -> Vec<TrialId> {
        self.serving += served;
        self.save_due_progress();
        let has_lapsed = |(&id, &heard): (&TrialId, &Duration)| {
            let attempt = self.trial(id).attempts.last()?;
            let age = Duration::from_millis(self.now.saturating_sub(attempt.started_at));
            let is_over = match attempt.leased {
                true => self.serving - heard > self.spec().lease,
                false => self.spec().timeout.is_some_and(|timeout| age > timeout),
            };
            is_over.then_some(id)
        };
        let lapsed: Vec<TrialId> = self.running.iter().filter_map(has_lapsed).collect();
        lapsed.iter().for_each(|&id| self.lapse(id));
        lapsed
    }

    fn lapse(&mut self, id: TrialId) {
        let now = self.now;
        let unheard = heartbeat_interval(self.spec().lease).as_secs_f64();
        let attempts = &mut self.trial_mut(id).attempts;
        let attempt = attempts.last_mut().expect("a running trial has an attempt");
        // A worker that died did so before its next heartbeat was due, however long ago that is.
        let longest = if attempt.leased { attempt.seconds.unwrap_or(0.0) + unheard } else { f64::INFINITY };
        attempt.seconds = attempt.age_at(now).map(|age| age.min(longest)).or(attempt.seconds);
        (attempt.lapsed, attempt.ended_at) = (true, Some(now));
        if attempts.iter().filter(|attempt| attempt.lapsed).count() < LAPSES_UNTIL_LOST {
            return self.set_state(id, TrialState::Queued);
        }
        self.set_state(id, TrialState::Lost);
        self.lost_in_a_row += 1;
        if self.lost_in_a_row >= LOSSES_UNTIL_PAUSE {
            self.record.pause.get_or_insert(Pause::Losing);
            self.record_changed = true;
        }
    }
}
