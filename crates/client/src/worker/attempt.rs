//! Sees one attempt through, from its assignment to its acknowledged outcome.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use krige_core::Outcome;
use krige_proto::{AskResponse, Assignment, AttemptRef, StudyState, TellRequest, TellResponse, params_from_wire};
use tokio::sync::Mutex;

use super::leases::Leases;
use super::outbox;
use super::secrets::Secrets;
use crate::{Client, Evaluator, Interrupt, Job, Kind, Result, StudyFolder};

/// What all of a worker's attempts share.
pub struct Bench {
    pub client: Client,
    pub study: String,
    pub dir: Option<PathBuf>,
    /// With the revision of the spec that it was made for.
    pub evaluator: Mutex<(u64, Arc<dyn Evaluator>)>,
    pub leases: Arc<Leases>,
    pub interrupt: Interrupt,
}

/// How an attempt ended, and the study's state after that, if the coordinator said.
pub struct Told {
    pub attempt: AttemptRef,
    pub outcome: Outcome,
    pub took: Duration,
    /// It completed, or was stopped early with a value. Either shows that this worker's set-up works.
    pub has_result: bool,
    pub study_state: StudyState,
}

impl Bench {
    /// An error from the future means that the worker should stop.
    pub fn start(
        self: &Arc<Self>,
        assignment: Assignment,
        terms: &AskResponse,
        slot: usize,
    ) -> Result<impl Future<Output = Result<Told>> + use<>> {
        let Assignment { trial_id, attempt_id, params, attempt_number, earlier_seconds, first_attempt_id } = assignment;
        let job = Job {
            trial_id,
            attempt_number,
            first_attempt_id,
            earlier_seconds,
            began: Instant::now(),
            params: params_from_wire(params)?,
            folder: self.dir.as_ref().map(|dir| StudyFolder::new(dir, &terms.study_uid)).transpose()?,
            slot,
            timeout: terms.timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            unwanted: self.leases.hold(&attempt_id, trial_id),
            interrupt: self.interrupt.clone(),
            leases: self.leases.clone(),
            attempt_id,
        };
        let (bench, revision) = (self.clone(), terms.spec_revision);
        Ok(async move { bench.run(job, revision).await })
    }

    async fn evaluator_for(&self, revision: u64) -> Result<Arc<dyn Evaluator>> {
        let mut evaluator = self.evaluator.lock().await;
        if evaluator.0 != revision {
            let study = self.client.tireless().study(&self.study).await?;
            *evaluator = (study.spec_revision, evaluator.1.renewed(study.spec)?.unwrap_or(evaluator.1.clone()));
        }
        Ok(evaluator.1.clone())
    }

    async fn try_out(&self, job: &Job, revision: u64) -> Result<Outcome> {
        let evaluator = tokio::select! {
            biased;
            _ = self.interrupt.wait() => return Ok(Outcome::Released),
            evaluator = self.evaluator_for(revision) => evaluator?,
        };
        let mut outcome = evaluator.evaluate(job).await?;
        if let Outcome::Failed { reason, log_tail } = &mut outcome {
            let secrets = Secrets::of_this_process(evaluator.command_line().unwrap_or_default());
            *reason = secrets.masked(reason);
            *log_tail = secrets.masked(log_tail);
        }
        Ok(outcome)
    }

    async fn run(&self, job: Job, revision: u64) -> Result<Told> {
        let ran = self.try_out(&job, revision).await;
        let took = job.began.elapsed();
        if let Ok(Outcome::Failed { reason, log_tail }) = &ran {
            let last_line = log_tail.lines().map(str::trim).rfind(|line| !line.is_empty() && !reason.contains(line));
            let last_words = last_line.map(|line| format!("; its last line: {line:.200}")).unwrap_or_default();
            tracing::warn!("trial {} failed: {reason}{last_words}", job.trial_id);
        }
        let request = TellRequest {
            study: self.study.clone(),
            trial_id: job.trial_id,
            outcome: Some(ran.as_ref().map_or(Outcome::Released, Outcome::clone).into()),
            progress: self.client.curves.whole(&job.attempt_id),
            seconds: Some(took.as_secs_f64()),
            attempt_id: job.attempt_id,
        };
        let told = outbox::deliver(&self.client, job.folder.as_ref(), &request, &self.interrupt).await;
        self.leases.let_go(&request.attempt_id);
        let outcome = ran?;
        let response = match told {
            Ok(response) => {
                tracing::debug!(trial = job.trial_id, attempt = request.attempt_id, outcome = %serde_json::json!(outcome), "acknowledged");
                response
            }
            Err(error) if error.kind == Kind::Other => return Err(error),
            Err(error) => {
                tracing::warn!("the outcome of trial {} was not taken: {error}", job.trial_id);
                TellResponse::default()
            }
        };
        Ok(Told {
            attempt: AttemptRef { trial_id: job.trial_id, attempt_id: request.attempt_id },
            has_result: matches!(outcome, Outcome::Completed { .. }) || response.stopped_with_result,
            outcome,
            took,
            study_state: response.study_state(),
        })
    }
}
