//! Says how a study is going, and why.

use krige_core::{Params, Pause, StudyState, Summary, Trial, TrialState};

use crate::Study;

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
            None if self.is_spent() => format!("{limit} has been handed out; the last trials are running"),
            None if self.counts.running == 0 => "no worker is running a trial".into(),
            None => String::new(),
        }
    }

    pub fn named(&self, trial: &Trial) -> Trial<Params> {
        trial.with_params(self.spec().space.named(&trial.params))
    }

    /// `waiting` and `fallback` are the coordinator's to know.
    pub fn summary(&self, waiting: u32, fallback: Option<String>) -> Summary {
        Summary {
            name: self.spec().name.clone(),
            uid: self.record.uid.clone(),
            state: self.state(),
            reason: self.reason(),
            budget: self.spec().budget,
            counts: self.counts,
            waiting,
            fallback,
            best: self.best.iter().map(|&id| self.named(self.trial(id))).collect(),
        }
    }
}
