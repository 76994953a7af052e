//! Ends a study at its target, its time limit or its compute limit. Trials that are running then still finish.

use humantime::format_duration;
use krige_core::{Allowance, Millis, Origin, Spec};

use crate::Study;

/// Reported seconds are rounded, so a trial that misses a limit by less than this share of itself is taken to fit.
const SLACK: f64 = 1e-3;

impl Study {
    fn has_reached_target(&self) -> bool {
        let target = self.spec().target.map(|target| self.spec().objectives[0].signed(target));
        target.zip(self.front.members().first()).is_some_and(|(target, (_, best))| best[0] <= target)
    }

    /// When the time limit passes, once a trial has started.
    pub fn deadline(&self) -> Option<Millis> {
        self.first_started_at?.checked_add(self.spec().time_limit?.as_millis().try_into().ok()?)
    }

    /// From when on even the quickest trial so far would end after the deadline.
    pub fn last_start(&self) -> Option<Millis> {
        Some(self.deadline()?.saturating_sub(self.quickest().as_millis() as Millis))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.last_start().is_some_and(|last| self.now >= last)
    }

    /// How many more trials could finish within the compute limit, were each as cheap as the cheapest so far.
    pub(crate) fn affordable(&self) -> usize {
        let Some(left) = self.compute_left() else { return usize::MAX };
        let free = left.saturating_sub(self.compute.total.promised);
        if free.is_zero() { 0 } else { (free.div_duration_f64(self.cheapest()) + SLACK) as usize }
    }

    pub fn allowance(&self) -> Allowance {
        if self.is_spent() {
            return Allowance::NOTHING;
        }
        let is_by_clock = self.spec().cost.as_ref().is_none_or(|cost| cost == Spec::DURATION);
        let deadline = self.deadline().filter(|_| is_by_clock);
        let time = deadline.map_or(f64::INFINITY, |end| end.saturating_sub(self.now) as f64 / 1000.0);
        let compute = self.compute_left().map_or(f64::INFINITY, |left| left.as_secs_f64());
        Allowance {
            share: time.min(compute / f64::from(self.counts.running + 1)),
            most: time.min(compute - self.compute.total.promised.as_secs_f64()),
        }
    }

    pub(crate) fn has_met_a_limit(&self) -> bool {
        self.has_reached_target() || self.is_out_of_time() || self.affordable() == 0
    }

    pub(crate) fn limit_met(&self) -> Option<String> {
        const TOO_NEAR: &str = "leaves too little for another trial";
        let spec = self.spec();
        if let Some(target) = spec.target.filter(|_| self.has_reached_target()) {
            let is_imported = self.best().next().is_some_and(|id| self.trial(id).origin == Origin::Added);
            let by_whom = if is_imported { " by an imported result" } else { "" };
            return Some(format!("the target of {target} has been reached{by_whom}"));
        }
        if let Some(limit) = spec.time_limit.filter(|_| self.is_out_of_time()) {
            let how = if Some(self.now) >= self.deadline() { "has passed" } else { TOO_NEAR };
            return Some(format!("the time limit of {} {how}", format_duration(limit)));
        }
        let limit = spec.compute_limit.filter(|_| self.affordable() == 0)?;
        let how = if self.compute.total.spent >= limit { "has been spent" } else { TOO_NEAR };
        Some(format!("the compute limit of {} {how}", format_duration(limit)))
    }
}
