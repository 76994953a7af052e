//! Lets a user steer a study by hand: queue a point, or stop a trial.

use krige_core::{Origin, Outcome, Params, Trial, TrialId, TrialState};

use crate::{Refusal, Study};

impl Study {
    /// The trial spends a slot of the budget. A repeat of the request gets the same one.
    pub fn queue_point(&mut self, request_id: &str, params: &Params) -> Result<TrialId, Refusal> {
        let added_by = (!request_id.is_empty()).then(|| request_id.to_owned());
        if self.answered_queues.contains(request_id)
            && let Some(trial) = self.trials.iter().rfind(|trial| trial.added_by == added_by)
        {
            return Ok(trial.id);
        }
        let spec = self.spec();
        let point = spec.space.point(params)?;
        if let Some(rule) = spec.broken_rule(&point) {
            return Err(Refusal::Invalid(format!("the point breaks the constraint `{}`", rule.text)));
        }
        // An imported result is from other data or another day, so its point may be run here.
        let mut own =
            self.trials.iter().filter(|trial| trial.state != TrialState::Lost && trial.origin != Origin::Added);
        let same = own.find(|trial| trial.params == point);
        if let Some(Trial { id, state, .. }) = same.filter(|_| !spec.search.repeats).map(|trial| &**trial) {
            return Err(Refusal::Conflict(format!(
                "trial {id} has that point, and is {state}; `repeats` allows another"
            )));
        }
        let is_full = self.slots_beside(self.counts.spent()) == 0;
        if let Some(limit) = self.limit_met().or_else(|| is_full.then(|| "the whole budget has been handed out".into()))
        {
            return Err(Refusal::Invalid(format!("{limit}; change that in the study file, and `krige update`")));
        }
        self.given.insert(point.clone());
        let id = self.next_id();
        self.push(Trial { added_by, ..Trial::queued(id, point, Origin::Start) });
        Ok(id)
    }

    /// A running trial is stopped, and its worker hears so at its next heartbeat; its attempt may still report.
    /// A queued one is lost, which costs no budget. Returns the trial's new state.
    pub fn stop_by_hand(&mut self, id: TrialId) -> Result<TrialState, Refusal> {
        match self.find_trial(id)?.state {
            TrialState::Running => self.end_early(id, false, "stopped by hand".into()),
            // A silent worker that comes back must hear that it is not wanted.
            TrialState::Queued => self.change(id, TrialState::Lost, |trial| {
                trial.attempts.iter_mut().for_each(|attempt| _ = attempt.outcome.get_or_insert(Outcome::Released))
            }),
            TrialState::Stopped | TrialState::Lost => {}
            state => return Err(Refusal::Conflict(format!("trial {id} has already {state}"))),
        }
        Ok(self.trial(id).state)
    }
}
