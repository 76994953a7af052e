//! Sees one attempt through, from its assignment to its acknowledged outcome.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use krige_core::Outcome;
use krige_proto::{AskResponse, Assignment, AttemptRef, StudyState, TellRequest, params_from_wire};
use tokio::sync::Mutex;

use super::leases::Leases;
use super::outbox;
use crate::runner::Job;
use crate::{Client, Interrupt, Kind, Result, Runner, StudyFolder};

/// What all of a worker's attempts share.
pub struct Bench {
    pub client: Client,
    pub study: String,
    pub dir: PathBuf,
    /// With the revision of the spec that it was made for.
    pub runner: Mutex<(u64, Arc<Runner>)>,
    pub leases: Leases,
    pub interrupt: Interrupt,
}

/// How an attempt ended, and the study's state after that, if the coordinator said.
pub struct Told {
    pub attempt: AttemptRef,
    pub outcome: Outcome,
    pub took: Duration,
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
        let Assignment { trial_id, attempt_id, params, attempt_number } = assignment;
        let job = Job {
            trial_id,
            attempt_number,
            params: params_from_wire(params)?,
            folder: StudyFolder::new(&self.dir, &terms.study_uid)?,
            slot,
            timeout: terms.timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            unwanted: self.leases.hold(&attempt_id, trial_id),
            interrupt: self.interrupt.clone(),
        };
        let (bench, revision) = (self.clone(), terms.spec_revision);
        Ok(async move { bench.run(job, attempt_id, revision).await })
    }

    async fn runner_for(&self, revision: u64) -> Result<Arc<Runner>> {
        let mut runner = self.runner.lock().await;
        if runner.0 != revision {
            let study = self.client.tireless().study(&self.study).await?;
            *runner = (study.spec_revision, Arc::new(runner.1.renewed(study.spec)?));
        }
        Ok(runner.1.clone())
    }

    async fn try_out(&self, job: &Job, attempt_id: &str, revision: u64) -> Result<Outcome> {
        let runner = tokio::select! {
            biased;
            _ = self.interrupt.wait() => return Ok(Outcome::Released),
            runner = self.runner_for(revision) => runner?,
        };
        runner.run(job, |report| self.leases.report(attempt_id, report, runner.spec.stopping.is_some())).await
    }

    async fn run(&self, job: Job, attempt_id: String, revision: u64) -> Result<Told> {
        let began = Instant::now();
        let ran = self.try_out(&job, &attempt_id, revision).await;
        let took = began.elapsed();
        if let Ok(Outcome::Failed { reason, .. }) = &ran {
            tracing::warn!("trial {} failed: {reason}", job.trial_id);
        }
        let request = TellRequest {
            study: self.study.clone(),
            trial_id: job.trial_id,
            outcome: Some(ran.as_ref().map_or(Outcome::Released, Outcome::clone).into()),
            progress: self.leases.take_unsent(&attempt_id),
            attempt_id,
        };
        let told = outbox::deliver(&self.client, &job.folder, &request, &self.interrupt).await;
        self.leases.let_go(&request.attempt_id);
        let outcome = ran?;
        let study_state = match told {
            Ok(response) => {
                tracing::debug!(trial = job.trial_id, attempt = request.attempt_id, outcome = %serde_json::json!(outcome), "acknowledged");
                response.study_state()
            }
            Err(error) if error.kind == Kind::Other => return Err(error),
            Err(error) => {
                tracing::warn!("the outcome of trial {} was not taken: {error}", job.trial_id);
                StudyState::Unspecified
            }
        };
        Ok(Told {
            attempt: AttemptRef { trial_id: job.trial_id, attempt_id: request.attempt_id },
            outcome,
            took,
            study_state,
        })
    }
}
