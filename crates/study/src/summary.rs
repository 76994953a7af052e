//! Says how a study is going, and why.

use std::time::Duration;

use humantime::format_duration;
use krige_core::{Attempt, Params, Pause, StudyState, Summary, Trial, TrialState};

use crate::Study;

/// How far back to look for the last sign of a worker.
const RECENT_TRIALS: usize = 10_000;

impl Study {
    pub fn state(&self) -> StudyState {
        match self.pause() {
            Some(_) => StudyState::Paused,
            None if self.is_over() => StudyState::Finished,
            None => StudyState::Active,
        }
    }

    /// Why the study is in its state, or why no more runs. Empty while all is as expected.
    pub fn reason(&self) -> String {
        let used = match self.record.exhausted {
            true if self.spec().rules().next().is_some() => "every point that could be found within the constraints",
            true => "every point of the space",
            false => "the whole budget",
        };
        let limit = |how: &str| self.limit_met().unwrap_or_else(|| format!("{used} has been {how}"));
        match self.pause() {
            Some(Pause::Asked) => "it was paused on request; `krige resume` goes on".into(),
            Some(Pause::Losing) => "several trials in a row were lost with their workers".into(),
            Some(Pause::Failing) => {
                let failed = self.trials.iter().rev().filter(|trial| trial.state == TrialState::Failed);
                let (id, (reason, log_tail)) =
                    failed.filter_map(|t| Some((t.id, t.failure()?))).next().unwrap_or_default();
                let problem = match self.has_succeeded() {
                    true => format!("the last {} trials all failed", self.streak().count()),
                    false => format!("no trial has succeeded, and {} failed", self.counts.failed),
                };
                format!("{problem}. Trial {id}: {reason}\n{log_tail}").trim_end().into()
            }
            None if self.is_over() => limit("tried"),
            None if self.counts.running == 0 => self.why_idle(),
            None => {
                let spent = self.is_spent().then(|| limit("handed out"));
                let held = self.why_held().or(spent.as_ref().map(|_| "the last trials are running".into()));
                spent.into_iter().chain(held).collect::<Vec<_>>().join("; ")
            }
        }
    }

    fn why_idle(&self) -> String {
        let newest = self.trials.iter().rev().take(RECENT_TRIALS);
        match newest.flat_map(|trial| &trial.attempts).max_by_key(|attempt| attempt.ended_at) {
            Some(Attempt { worker, ended_at: Some(ended_at), lapsed, .. }) => {
                let age = format_duration(Duration::from_secs(self.now.saturating_sub(*ended_at) / 1000));
                let how = if *lapsed { "fell silent" } else { "ended a trial" };
                format!("no worker is running a trial; the last, {worker:?}, {how} {age} ago")
            }
            _ => "no worker has asked for a trial yet".into(),
        }
    }

    /// Why trials that count as running may not be.
    fn why_held(&self) -> Option<String> {
        let lease = self.spec().lease;
        let leased =
            self.running.iter().filter(|&(&id, _)| self.trial(id).attempts.last().is_some_and(|last| last.leased));
        match leased.clone().filter(|&(_, &heard)| self.serving - heard > lease / 2).count() {
            0 if leased.count() > 0 => None,
            0 => Some("the running trials owe no heartbeat, so they wait to be told or released".into()),
            silent => {
                let lease = format_duration(lease);
                Some(format!(
                    "the workers of {silent} trials are silent, and lose them at the end of their {lease} lease"
                ))
            }
        }
    }

    pub fn named(&self, trial: &Trial) -> Trial<Params> {
        trial.with_params(self.spec().space.named(&trial.params))
    }

    /// The caller adds who waits, how search fares, and the best trials, which under noise a model picks.
    pub fn summary(&self) -> Summary {
        Summary {
            name: self.spec().name.clone(),
            uid: self.record.uid.clone(),
            state: self.state(),
            reason: self.reason(),
            budget: self.spec().budget,
            compute_spent: self.compute.total.spent.as_secs_f64(),
            compute_left: self.compute_left().map(|left| left.as_secs_f64()),
            counts: self.counts,
            waiting: 0,
            fallback: None,
            kernels: Vec::new(),
            best: Vec::new(),
            best_count: 0,
            best_own: None,
            provenance: self.record.provenance.clone(),
        }
    }
}
