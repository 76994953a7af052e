//! Says how a study is going, and why.

use std::time::Duration;

use humantime::format_duration;
use krige_core::{Attempt, Millis, Params, Pause, StudyState, Summary, Trial, TrialState};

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
    pub fn reason(&self, now: Millis) -> String {
        let limit = if self.record.exhausted { "every point of the space" } else { "the whole budget" };
        match self.pause() {
            Some(Pause::Losing) => "several trials in a row were lost with their workers".into(),
            Some(Pause::Failing) => {
                let failed = self.trials.iter().rev().filter(|trial| trial.state == TrialState::Failed);
                let (id, (reason, log_tail)) =
                    failed.filter_map(|t| Some((t.id, t.failure()?))).next().unwrap_or_default();
                format!("no trial has succeeded, and {} failed. Trial {id}: {reason}\n{log_tail}", self.counts.failed)
                    .trim_end()
                    .into()
            }
            None if self.is_over() => format!("{limit} has been tried"),
            None if self.counts.running == 0 => self.why_idle(now),
            None => {
                let spent = self.is_spent().then(|| format!("{limit} has been handed out"));
                let held = self.why_held().or(spent.as_ref().map(|_| "the last trials are running".into()));
                spent.into_iter().chain(held).collect::<Vec<_>>().join("; ")
            }
        }
    }

    fn why_idle(&self, now: Millis) -> String {
        let newest = self.trials.iter().rev().take(RECENT_TRIALS);
        match newest.flat_map(|trial| &trial.attempts).max_by_key(|attempt| attempt.ended_at) {
            Some(Attempt { worker, ended_at: Some(ended_at), lapsed, .. }) => {
                let age = format_duration(Duration::from_secs(now.saturating_sub(*ended_at) / 1000));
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

    /// `waiting` and `fallback` are the coordinator's to know.
    pub fn summary(&self, waiting: u32, fallback: Option<String>, now: Millis) -> Summary {
        Summary {
            name: self.spec().name.clone(),
            uid: self.record.uid.clone(),
            state: self.state(),
            reason: self.reason(now),
            budget: self.spec().budget,
            counts: self.counts,
            waiting,
            fallback,
            best: self.best.iter().map(|&id| self.named(self.trial(id))).collect(),
        }
    }
}
