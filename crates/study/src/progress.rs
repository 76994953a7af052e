//! Keeps each trial's learning curve, at a bounded size.

use krige_core::{Report, Spec, TrialId};

use crate::Study;
use crate::tell::finite;

const MOST_VALUES: usize = 5000;

impl Study {
    /// Progress is advisory: unusable reports are dropped, and the rest is stored with the trial's next change.
    pub(crate) fn note_progress(&mut self, id: TrialId, reports: Vec<Report>) {
        let curve = &mut self.trials[id as usize - 1].progress;
        let is_usable = |report: &Report| report.step.is_finite() && Spec::check_metric_limits(&report.metrics).is_ok();
        for Report { step, metrics } in reports.into_iter().filter(is_usable) {
            // A repeated or retried step replaces what came from there on.
            curve.truncate(curve.partition_point(|earlier| earlier.step < step));
            curve.push(Report { step, metrics: finite(metrics) });
        }
        while curve.iter().map(|report| report.metrics.len() + 1).sum::<usize>() > MOST_VALUES {
            let mut from_end = curve.len();
            curve.retain(|_| {
                from_end -= 1;
                from_end.is_multiple_of(2)
            });
        }
    }
}
