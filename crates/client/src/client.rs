//! Calls that find the coordinator again, and repeat themselves, when it goes away.

use std::sync::Arc;
use std::time::Duration;

use krige_core::{Attempt, Metrics, Outcome, Params, Spec, Summary, Trial, TrialId, TrialState};
use krige_proto::{self as wire, params_to_wire, required};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tonic::{Response, Status};

use crate::connection::Stub;
use crate::{Kind, Link, Result, worker_name};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
const SILENT_RETRIES_FOR: Duration = Duration::from_secs(3);

/// Says where the coordinator is now. It is asked again after every failure, since the coordinator may have moved.
#[tonic::async_trait]
pub trait Locate: Send + Sync {
    async fn locate(&self) -> Result<Link>;

    /// Whether the last coordinator left word that this study is over.
    fn was_finished(&self, study: &str) -> bool;
}

#[derive(Clone)]
pub struct Client {
    pub(crate) locator: Arc<dyn Locate>,
    link: Arc<Mutex<Option<Arc<Link>>>>,
    patience: Duration,
}

#[derive(Clone, Debug)]
pub struct Study {
    pub spec: Spec,
    pub summary: Summary,
}

impl Study {
    pub(crate) fn from_wire(study: Option<wire::Study>) -> Result<Self> {
        let study = required(study, "study")?;
        let unreadable =
            |error: String| Kind::Other.because(format!("this krige cannot read the study; upgrade it ({error})"));
        let document = serde_json::from_str(&study.spec_json).map_err(|error| unreadable(error.to_string()))?;
        let spec = Spec::from_json(&document, "").map_err(|error| unreadable(error.to_string()))?;
        let mut summary: Summary = required(study.summary, "summary")?.try_into()?;
        summary.best.iter_mut().for_each(|trial| trial.params = spec.space.in_order(std::mem::take(&mut trial.params)));
        Ok(Self { spec, summary })
    }
}

/// From the system: a generator in memory would give forked processes the same ids, and so the same trials.
pub fn request_id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}

impl Client {
    pub fn new(locator: Arc<dyn Locate>) -> Self {
        Self { locator, link: Arc::default(), patience: Duration::from_secs(10) }
    }

    /// The same connection, giving up on an absent coordinator only after `patience`.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    async fn try_once<T>(&self, call: impl AsyncFnOnce(Stub) -> std::result::Result<Response<T>, Status>) -> Result<T> {
        let link = match &mut *self.link.lock().await {
            Some(link) => link.clone(),
            none => none.insert(Arc::new(self.locator.locate().await?)).clone(),
        };
        let result: Result<T> = call(link.0.clone()).await.map(Response::into_inner).map_err(Into::into);
        if result.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
            self.link.lock().await.take_if(|current| Arc::ptr_eq(current, &link));
        }
        result
    }

    pub(crate) async fn call<R: Clone, T, F>(&self, request: &R, method: impl Fn(Stub, R) -> F) -> Result<T>
    where
        F: Future<Output = std::result::Result<Response<T>, Status>>,
    {
        let (mut failing_since, mut delay, mut has_warned) = (None, FIRST_RETRY, false);
        loop {
            let error = match self.try_once(|stub| method(stub, request.clone())).await {
                Err(error) if error.kind == Kind::Unavailable => error,
                result => return result,
            };
            let waited = failing_since.get_or_insert_with(Instant::now).elapsed();
            if waited >= self.patience {
                return Err(error);
            }
            if waited > SILENT_RETRIES_FOR && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("{error}; still trying");
            }
            // Jitter keeps a cluster of workers from coming back all at once.
            sleep(delay.mul_f64(rand::random_range(0.5..1.0))).await;
            delay = (2 * delay).min(SLOWEST_RETRY);
        }
    }

    /// Returns once a coordinator has left with word that the study is over.
    pub(crate) async fn left_finished(&self, study: &str) {
        loop {
            sleep(Duration::from_secs(1)).await;
            if self.locator.was_finished(study) && !self.link.try_lock().is_ok_and(|link| link.is_some()) {
                return;
            }
        }
    }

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
                request_id: request_id(),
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

    /// Also returns whether the study is new.
    pub async fn create(&self, spec: &Spec) -> Result<(Study, bool)> {
        let request = wire::CreateStudyRequest { spec_json: spec.to_json().to_string() };
        let response = self.call(&request, |mut stub, request| async move { stub.create_study(request).await }).await?;
        Ok((Study::from_wire(response.study)?, response.created))
    }

    pub async fn study(&self, name: &str) -> Result<Study> {
        let request = wire::GetStudyRequest { study: name.into() };
        Study::from_wire(
            self.call(&request, |mut stub, request| async move { stub.get_study(request).await }).await?.study,
        )
    }

    pub async fn resume(&self, name: &str) -> Result<Study> {
        let request = wire::ResumeStudyRequest { study: name.into() };
        Study::from_wire(
            self.call(&request, |mut stub, request| async move { stub.resume_study(request).await }).await?.study,
        )
    }

    /// Queues failed trials again, each named with the attempt that failed.
    pub async fn retry(&self, study: &str, attempts: Vec<wire::AttemptRef>) -> Result<()> {
        let request = wire::RetryTrialsRequest { study: study.into(), attempts };
        self.call(&request, |mut stub, request| async move { stub.retry_trials(request).await }).await.map(drop)
    }

    /// Gives back the running trials among `ids`; with no `ids`, all that owe no heartbeat. Returns their ids.
    pub async fn release(&self, spec: &Spec, ids: &[TrialId]) -> Result<Vec<TrialId>> {
        let mut held = Vec::new();
        let note = |mut trial: Trial<Params>| {
            let is_meant = |attempt: &Attempt| if ids.is_empty() { !attempt.leased } else { ids.contains(&trial.id) };
            held.extend(trial.attempts.pop().filter(is_meant).map(|attempt| (trial.id, attempt.id)));
            Ok(())
        };
        self.for_each_trial(spec, &[TrialState::Running], note).await?;
        if let Some(id) = ids.iter().find(|id| held.iter().all(|(running, _)| running != *id)) {
            return Err(Kind::Input.because(format!("trial {id} is not running")));
        }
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
        let request = wire::TellRequest { study, trial_id, attempt_id, outcome, progress: Vec::new() };
        Ok(self.tell(&request).await?.trial_state().try_into()?)
    }

    pub async fn studies(&self) -> Result<Vec<Summary>> {
        let mut summaries: Vec<Summary> = Vec::new();
        loop {
            let request = wire::ListStudiesRequest {
                after_name: summaries.last().map(|last| last.name.clone()).unwrap_or_default(),
            };
            let page = self.call(&request, |mut stub, request| async move { stub.list_studies(request).await }).await?;
            for summary in page.studies {
                summaries.push(summary.try_into()?);
            }
            if !page.more {
                return Ok(summaries);
            }
        }
    }

    /// Adds earlier results. All are checked before any is sent, since they may take several messages.
    pub async fn add(&self, spec: &Spec, results: Vec<(Params, Metrics)>) -> Result<()> {
        for ((params, metrics), number) in results.iter().zip(1..) {
            spec.check_earlier_result(number, params, metrics).map_err(|cause| Kind::Input.because(cause))?;
        }
        let to_wire = |(params, metrics)| wire::EarlierResult { params: params_to_wire(params), metrics };
        let mut results = results.into_iter().map(to_wire).peekable();
        while results.peek().is_some() {
            let (results, _) = wire::page(&mut results, usize::MAX);
            let request = wire::AddTrialsRequest { study: spec.name.clone(), request_id: request_id(), results };
            self.call(&request, |mut stub, request| async move { stub.add_trials(request).await }).await?;
        }
        Ok(())
    }

    /// A page of the trials after `after_id` that are in one of `states` (or any), and whether more follow.
    pub async fn page(
        &self,
        spec: &Spec,
        after_id: TrialId,
        limit: u32,
        states: &[TrialState],
    ) -> Result<(Vec<Trial<Params>>, bool)> {
        let states = states.iter().map(|&state| wire::TrialState::from(state).into()).collect();
        let request = wire::ListTrialsRequest { study: spec.name.clone(), after_id, limit, states };
        let page = self.call(&request, |mut stub, request| async move { stub.list_trials(request).await }).await?;
        let from_wire = |trial: wire::Trial| {
            let trial: Trial<Params> = trial.try_into()?;
            Ok(Trial { params: spec.space.in_order(trial.params), ..trial })
        };
        Ok((page.trials.into_iter().map(from_wire).collect::<Result<_>>()?, page.more))
    }

    /// Visits every trial in one of `states` (or any) in order of id, holding one page at a time.
    pub async fn for_each_trial(
        &self,
        spec: &Spec,
        states: &[TrialState],
        mut visit: impl FnMut(Trial<Params>) -> Result<()>,
    ) -> Result<()> {
        let mut after_id = 0;
        loop {
            let (trials, more) = self.page(spec, after_id, 0, states).await?;
            after_id = trials.last().map_or(after_id, |trial| trial.id);
            trials.into_iter().try_for_each(&mut visit)?;
            if !more {
                return Ok(());
            }
        }
    }

    pub async fn trial(&self, spec: &Spec, id: TrialId) -> Result<Trial<Params>> {
        let trial = self.page(spec, id.saturating_sub(1), 1, &[]).await?.0.pop().filter(|trial| trial.id == id);
        trial.ok_or_else(|| Kind::Missing.because(format!("study `{}` has no trial {id}", spec.name)))
    }

    /// The id of a trial's latest attempt, for a caller that knows only the trial's.
    pub async fn latest_attempt(&self, spec: &Spec, id: TrialId) -> Result<String> {
        let attempt = self.trial(spec, id).await?.attempts.pop();
        attempt.map(|attempt| attempt.id).ok_or_else(|| Kind::Input.because(format!("trial {id} was never handed out")))
    }
}
