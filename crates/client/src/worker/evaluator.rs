//! What a worker hands its trials to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use krige_core::{AttemptId, Outcome, Params, Report, Spec, TrialId};
use tokio_util::sync::CancellationToken;

use super::leases::Leases;
use crate::{Interrupt, Result, StudyFolder};

/// One attempt at a trial.
#[derive(Clone)]
pub struct Job {
    pub trial_id: TrialId,
    pub attempt_id: AttemptId,
    pub attempt_number: u32,
    /// Tells the trial from another that had its id.
    pub first_attempt_id: AttemptId,
    /// How long its earlier attempts ran, which belongs to its `duration`.
    pub earlier_seconds: f64,
    pub params: Params,
    /// If the worker has a directory.
    pub folder: Option<StudyFolder>,
    /// No two jobs that run at once have the same.
    pub slot: usize,
    /// The evaluator fails an attempt that takes longer.
    pub timeout: Option<Duration>,
    /// Cancelled when the coordinator no longer wants the result.
    pub unwanted: CancellationToken,
    pub interrupt: Interrupt,
    pub(super) began: Instant,
    pub(super) leases: Arc<Leases>,
}

impl Job {
    /// Sends progress with a later heartbeat; soon, if the study may stop the trial for it.
    pub fn report(&self, reports: Vec<Report>, spec: &Spec) {
        let duration = spec.uses_duration().then(|| self.earlier_seconds + self.began.elapsed().as_secs_f64());
        self.leases.report(&self.attempt_id, reports, duration, spec.stopping.is_some());
    }
}

/// Runs trials. Any `Fn(&Job) -> Outcome` is one, and may block.
#[tonic::async_trait]
pub trait Evaluator: Send + Sync {
    /// An error is no fault of the trial's: that is given back, and the worker stops.
    async fn evaluate(&self, job: &Job) -> Result<Outcome>;

    /// Another evaluator, if an update of the study calls for one.
    fn renewed(&self, _spec: Spec) -> Result<Option<Arc<dyn Evaluator>>> {
        Ok(None)
    }

    /// What it runs, so that a change between two workers can be pointed out.
    fn command_line(&self) -> Option<&str> {
        None
    }
}

#[tonic::async_trait]
impl<F: Fn(&Job) -> Outcome + Send + Sync> Evaluator for F {
    async fn evaluate(&self, job: &Job) -> Result<Outcome> {
        Ok(tokio::task::block_in_place(|| self(job)))
    }
}
