//! What a trial costs: the seconds of its attempts, by the clock or by the study's `cost` metric.

use crate::{Attempt, Metrics, Origin, Outcome, Spec, Trial, TrialId};

/// Thirty years. A larger cost is not believed, so that sums stay finite.
const LARGEST_COST: f64 = 1e9;

impl Spec {
    /// Whether search weighs what a point costs.
    pub fn weighs_cost(&self) -> bool {
        self.compute_limit.is_some() || self.time_limit.is_some()
    }

    /// The `cost` metric among `metrics`, if it is there and could be true.
    pub fn reported_cost(&self, metrics: &Metrics) -> Option<f64> {
        metrics.get(self.cost.as_ref()?).copied().filter(|seconds| (0.0..=LARGEST_COST).contains(seconds))
    }

    /// A warning, if a result lacks that metric. The clock needs none to stand in for `duration`.
    pub fn missing_cost(&self, id: TrialId, metrics: &Metrics) -> Option<String> {
        let cost =
            self.cost.as_ref().filter(|&cost| cost != Self::DURATION && self.reported_cost(metrics).is_none())?;
        Some(format!("trial {id} gave no seconds as `{cost}`, so the clock is charged instead"))
    }

    /// In seconds. `clock` says how long a live attempt has run. An attempt that has ended without giving the `cost`
    /// metric, as in a crash, is charged by the clock.
    pub fn cost_of(&self, trial: &Trial, clock: impl Fn(&Attempt) -> f64) -> f64 {
        if trial.origin == Origin::Added {
            return self.reported_cost(&trial.metrics).unwrap_or(0.0);
        }
        let mut total = 0.0;
        for attempt in &trial.attempts {
            let told = match &attempt.outcome {
                Some(Outcome::Completed { metrics } | Outcome::Stopped { metrics }) => self.reported_cost(metrics),
                _ => None,
            };
            match told.or(attempt.cost).filter(|_| self.cost.is_some()) {
                // A duration takes in the earlier attempts.
                Some(seconds) if self.cost.as_deref() == Some(Self::DURATION) => total = seconds.max(total),
                Some(seconds) if attempt.worker != Attempt::CORRECTION => total += seconds,
                Some(_) => {}
                None if !attempt.is_live() => total += attempt.duration().unwrap_or(0.0),
                None if self.cost.is_none() => total += clock(attempt),
                None => {}
            }
        }
        total
    }
}
