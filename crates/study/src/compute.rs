//! Adds up what the trials have cost.

use std::time::Duration;

use krige_core::{Attempt, Origin, TrialId, TrialState};

use crate::Study;

#[derive(Default)]
pub struct Compute {
    /// Trial `id`'s is at `id - 1`. Whole nanoseconds add up the same in any order.
    charges: Vec<Duration>,
    pub spent: Duration,
    /// The least that a completed trial has cost, and the least time that one has taken.
    pub cheapest: Option<Duration>,
    pub quickest: Option<Duration>,
    /// The least that the running trials will still cost, if they complete.
    pub promised: Duration,
}

fn least(known: Option<Duration>, new: Duration) -> Option<Duration> {
    Some(known.map_or(new, |known| known.min(new)))
}

impl Study {
    /// Brings a trial's charge up to date. Earlier results that were added have none.
    pub(crate) fn charge(&mut self, id: TrialId) {
        let (trial, spec) = (&self.trials[id as usize - 1], &self.record.spec);
        let clock = |attempt: &Attempt| {
            // A worker that died while the coordinator was away did not run on all that time.
            let longest =
                if attempt.leased { attempt.seconds.unwrap_or(0.0) + spec.lease.as_secs_f64() } else { f64::INFINITY };
            attempt.age_at(self.now).unwrap_or(0.0).min(longest)
        };
        let is_own = trial.origin != Origin::Added;
        let seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let charge = if is_own { seconds(spec.cost_of(trial, clock)) } else { Duration::ZERO };
        let compute = &mut self.compute;
        compute.charges.resize(self.trials.len(), Duration::ZERO);
        let earlier = std::mem::replace(&mut compute.charges[id as usize - 1], charge);
        compute.spent = compute.spent - earlier + charge;
        if is_own && trial.state == TrialState::Completed {
            compute.cheapest = least(compute.cheapest, charge);
            compute.quickest = least(compute.quickest, seconds(trial.duration().unwrap_or(0.0)));
        }
    }

    /// Charges the running trials for their time so far.
    pub(crate) fn charge_running(&mut self) {
        for id in Vec::from_iter(self.running.keys().copied()) {
            self.charge(id);
        }
        let Compute { charges, cheapest, promised, .. } = &mut self.compute;
        let rest = |&id: &TrialId| cheapest.unwrap_or_default().saturating_sub(charges[id as usize - 1]);
        *promised = self.running.keys().map(rest).sum();
    }

    pub fn compute_left(&self) -> Option<Duration> {
        self.spec().compute_limit.map(|limit| limit.saturating_sub(self.compute.spent))
    }
}
