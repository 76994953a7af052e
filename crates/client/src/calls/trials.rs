//! Taking trials and reporting on them.

use krige_core::{Attempt, Origin, Outcome, Params, Report, Spec, Trial, TrialId, TrialState};
use krige_proto::random_text;
use krige_proto::{self as wire, params_to_wire};

use crate::{Client, Kind, Result, worker_name};

impl Client {
    pub async fn ask(&self, request: &wire::AskRequest) -> Result<wire::AskResponse> {
        self.call(request, |mut stub, request| async move { stub.ask(request).await }).await
    }

    /// Up to `count` trials that owe no heartbeats. There are fewer only if the study has no more to give, and the
    /// response then says why.
    pub async fn ask_without_lease(&self, study: &str, count: u32) -> Result<wire::AskResponse> {
        let mut assignments = Vec::new();
        loop {
            let (study, count) = (study.to_owned(), count - assignments.len() as u32);
            let request = wire::AskRequest {
                study,
                count,
                request_id: random_text(),
                worker: worker_name(),
                lease: false,
                no_wait: true,
            };
            let mut response = self.ask(&request).await?;
            let is_whole = response.assignments.len() >= count as usize;
            assignments.append(&mut response.assignments);
            if is_whole || !matches!(response.status(), wire::AskStatus::Assigned | wire::AskStatus::Wait) {
                return Ok(wire::AskResponse { assignments, ..response });
            }
        }
    }

    pub async fn tell(&self, request: &wire::TellRequest) -> Result<wire::TellResponse> {
        self.call(request, |mut stub, request| async move { stub.tell(request).await }).await
    }

    pub async fn heartbeat(&self, request: &wire::HeartbeatRequest) -> Result<wire::HeartbeatResponse> {
        self.call(request, |mut stub, request| async move { stub.heartbeat(request).await }).await
    }

    /// Queues a point of the caller's own, and returns its trial.
    pub async fn queue(&self, study: &str, params: Params) -> Result<TrialId> {
        let request =
            wire::QueueTrialRequest { study: study.into(), request_id: random_text(), params: params_to_wire(params) };
        Ok(self.call(&request, |mut stub, request| async move { stub.queue_trial(request).await }).await?.trial_id)
    }

    /// Stops a running trial, or withdraws a queued one. Returns its new state.
    pub async fn stop(&self, study: &str, trial_id: TrialId) -> Result<TrialState> {
        let request = wire::StopTrialRequest { study: study.into(), trial_id };
        let response = self.call(&request, |mut stub, request| async move { stub.stop_trial(request).await }).await?;
        Ok(response.trial_state().try_into()?)
    }

    /// Queues failed trials again, each named with the attempt that failed.
    pub async fn retry(&self, study: &str, attempts: Vec<wire::AttemptRef>) -> Result<()> {
        let request = wire::RetryTrialsRequest { study: study.into(), attempts };
        self.call(&request, |mut stub, request| async move { stub.retry_trials(request).await }).await.map(drop)
    }

    /// The latest attempt of each trial in `state` that is among `ids`; with no `ids`, of each that `is_usual`.
    async fn latest_attempts(
        &self,
        spec: &Spec,
        state: TrialState,
        ids: &[TrialId],
        is_usual: fn(&Attempt) -> bool,
    ) -> Result<Vec<(TrialId, String)>> {
        let mut found = Vec::new();
        let note = |mut trial: Trial| {
            let is_meant = |attempt: &Attempt| if ids.is_empty() { is_usual(attempt) } else { ids.contains(&trial.id) };
            let latest = trial.attempts.pop().filter(|_| trial.origin != Origin::Added);
            found.extend(latest.filter(is_meant).map(|attempt| (trial.id, attempt.id)));
            Ok(())
        };
        self.for_each_trial(spec, 0, &[state], note).await?;
        match ids.iter().find(|id| found.iter().all(|(known, _)| known != *id)) {
            Some(id) => Err(Kind::Input.because(format!("trial {id} is not {state}"))),
            None => Ok(found),
        }
    }

    /// Queues the failed trials among `ids` again; with no `ids`, all. Returns their ids.
    pub async fn retry_failed(&self, spec: &Spec, ids: &[TrialId]) -> Result<Vec<TrialId>> {
        let failed = self.latest_attempts(spec, TrialState::Failed, ids, |_| true).await?;
        let attempts = failed.iter().cloned().map(|(trial_id, attempt_id)| wire::AttemptRef { trial_id, attempt_id });
        let mut attempts = Vec::from_iter(attempts).into_iter().peekable();
        while attempts.peek().is_some() {
            let (page, _) = wire::page(&mut attempts, usize::MAX);
            self.retry(&spec.name, page).await?;
        }
        Ok(failed.iter().map(|(id, _)| *id).collect())
    }

    /// Gives back the running trials among `ids`; with no `ids`, all that owe no heartbeat. Returns their ids.
    pub async fn release(&self, spec: &Spec, ids: &[TrialId]) -> Result<Vec<TrialId>> {
        let held = self.latest_attempts(spec, TrialState::Running, ids, |attempt| !attempt.leased).await?;
        for (id, attempt_id) in &held {
            self.tell_outcome(spec, *id, attempt_id.clone(), Outcome::Released).await?;
        }
        Ok(held.into_iter().map(|(id, _)| id).collect())
    }

    /// Returns the trial's new state.
    pub async fn tell_outcome(
        &self,
        spec: &Spec,
        trial_id: TrialId,
        attempt_id: String,
        outcome: Outcome,
    ) -> Result<TrialState> {
        let (study, outcome) = (spec.name.clone(), Some(outcome.into()));
        let progress = self.curves.whole(&attempt_id);
        let request = wire::TellRequest { study, trial_id, attempt_id, outcome, progress, seconds: None };
        let response = self.tell(&request).await?;
        self.curves.forget(&request.attempt_id);
        Ok(response.trial_state().try_into()?)
    }

    /// Reports one step of a running trial, and returns whether the trial should stop.
    pub async fn report(&self, study: &str, trial_id: TrialId, attempt_id: String, report: Report) -> Result<bool> {
        if !report.step.is_finite() {
            return Err(Kind::Input.because(format!("a step is a finite number, not {}", report.step)));
        }
        Spec::check_metric_limits(&report.metrics).map_err(|cause| Kind::Input.because(cause))?;
        self.curves.record(&attempt_id, vec![report], None);
        let beat = || async {
            let progress = self.curves.take_unsent(&attempt_id);
            let beats = vec![wire::Beat { trial_id, attempt_id: attempt_id.clone(), progress }];
            let response =
                self.heartbeat(&wire::HeartbeatRequest { study: study.into(), beats, await_verdicts: true }).await;
            let is_lost = self.curves.note_answer(&attempt_id, response.as_ref().ok().map(|it| it.incarnation));
            response.map(|response| (!response.stop_attempt_ids.is_empty(), is_lost))
        };
        let (stops, _) = match beat().await? {
            (false, true) => beat().await?,
            answer => answer,
        };
        if stops {
            self.curves.forget(&attempt_id);
        }
        Ok(stops)
    }

    /// Returns the trial's new state.
    pub async fn correct(&self, study: &str, trial_id: TrialId, outcome: Outcome) -> Result<TrialState> {
        let request = wire::CorrectTrialRequest { study: study.into(), trial_id, outcome: Some(outcome.into()) };
        let response =
            self.call(&request, |mut stub, request| async move { stub.correct_trial(request).await }).await?;
        Ok(response.trial_state().try_into()?)
    }
}
