//! Ends a study at its target or its time limit. Trials that are running then still finish.

use humantime::format_duration;
use krige_core::{Millis, Origin};

use crate::Study;

impl Study {
    fn has_reached_target(&self) -> bool {
        let target = self.spec().target.map(|target| self.spec().objectives[0].signed(target));
        target.zip(self.front.members().first()).is_some_and(|(target, (_, best))| best[0] <= target)
    }

    /// When the time limit passes, once a trial has started.
    pub fn deadline(&self) -> Option<Millis> {
        self.first_started_at?.checked_add(self.spec().time_limit?.as_millis().try_into().ok()?)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline().is_some_and(|end| self.now >= end)
    }

    pub(crate) fn has_met_a_limit(&self) -> bool {
        self.has_reached_target() || self.is_out_of_time()
    }

    pub(crate) fn limit_met(&self) -> Option<String> {
        let target = self.spec().target.filter(|_| self.has_reached_target());
        let time = self.spec().time_limit.filter(|_| self.is_out_of_time()).map(format_duration);
        let is_imported = self.best().next().is_some_and(|id| self.trial(id).origin == Origin::Added);
        let by_whom = if is_imported { " by an imported result" } else { "" };
        let target = target.map(|target| format!("the target of {target} has been reached{by_whom}"));
        target.or(time.map(|limit| format!("the time limit of {limit} has passed")))
    }
}
