//! Adds up what the trials have cost.

use std::time::Duration;

use krige_core::{Attempt, Origin, TrialId, TrialState};

use crate::Study;

/// One trial alone may have been unusually slow.
const FEWEST_EXAMPLES: u32 = 2;

/// Whole nanoseconds, which add up the same in any order.
#[derive(Clone, Copy, Default)]
pub struct Charge {
    pub spent: Duration,
    /// The least that running trials will still cost, if they complete.
    pub promised: Duration,
}

#[derive(Default)]
pub struct Compute {
    /// Trial `id`'s is at `id - 1`.
    charges: Vec<Charge>,
    pub total: Charge,
    /// The least that a completed trial has cost, and the least time that one has taken.
    least: Option<(Duration, Duration)>,
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

impl Study {
    /// Brings a trial's charge up to date. Earlier results that were added have none.
    pub(crate) fn charge(&mut self, id: TrialId) {
        let (trial, spec) = (&self.trials[id as usize - 1], &self.record.spec);
        if trial.origin == Origin::Added {
            return;
        }
        let clock = |attempt: &Attempt| {
            let heard = attempt.seconds.unwrap_or(0.0);
            if spec.compute_limit.is_none() {
                return heard;
            }
            // A worker that died while the coordinator was away did not run on all that time.
            let longest = if attempt.leased { heard + spec.lease.as_secs_f64() } else { f64::INFINITY };
            attempt.age_at(self.now).unwrap_or(heard).min(longest)
        };
        let spent = duration(spec.cost_of(trial, clock));
        let whole = if trial.state == TrialState::Running { self.cheapest() } else { Duration::ZERO };
        let charge = Charge { spent, promised: whole.saturating_sub(spent) };

        let Compute { charges, total, least } = &mut self.compute;
        charges.resize(self.trials.len(), Charge::default());
        let earlier = std::mem::replace(&mut charges[id as usize - 1], charge);
        total.spent = total.spent - earlier.spent + charge.spent;
        total.promised = total.promised - earlier.promised + charge.promised;
        if trial.state == TrialState::Completed {
            let taken = duration(trial.seconds_of_attempts(trial.attempts.len()));
            *least =
                Some(least.map_or((spent, taken), |(cheapest, quickest)| (cheapest.min(spent), quickest.min(taken))));
        }
    }

    /// Charges the running trials for their time so far. With no limit to keep, their heartbeats do that.
    pub(crate) fn charge_running(&mut self) {
        if self.spec().compute_limit.is_none() {
            return;
        }
        for id in Vec::from_iter(self.running.keys().copied()) {
            self.charge(id);
        }
    }

    fn least(&self) -> (Duration, Duration) {
        self.compute.least.filter(|_| self.counts.completed >= FEWEST_EXAMPLES).unwrap_or_default()
    }

    /// The least that a whole trial is taken to cost.
    pub(crate) fn cheapest(&self) -> Duration {
        self.least().0
    }

    /// The least time that a whole trial is taken to need.
    pub(crate) fn quickest(&self) -> Duration {
        self.least().1
    }

    pub fn compute_left(&self) -> Option<Duration> {
        self.spec().compute_limit.map(|limit| limit.saturating_sub(self.compute.total.spent))
    }
}
