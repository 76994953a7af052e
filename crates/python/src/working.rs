//! The worker loop, with a Python function in place of a command.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use krige_client::{End, Evaluator, Interrupt, Kind, Result, Worker};
use krige_core::{Outcome, Spec, TrialId};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::{KrigeError, raise, warn};

#[pyclass(frozen)]
pub struct Job {
    #[pyo3(get)]
    id: TrialId,
    #[pyo3(get)]
    attempt: String,
    #[pyo3(get)]
    params: Py<PyAny>,
    #[pyo3(get)]
    slot: usize,
    #[pyo3(get)]
    timeout: Option<f64>,
    job: krige_client::Job,
}

#[pymethods]
impl Job {
    fn is_unwanted(&self) -> bool {
        self.job.unwanted.is_cancelled()
    }
}

/// Takes a [`Job`], blocks until it has run, and returns its outcome as a dict.
#[derive(Clone)]
pub struct Function {
    pub function: Arc<Py<PyAny>>,
    pub spec: Arc<Spec>,
}

impl Function {
    fn call(&self, py: Python<'_>, job: krige_client::Job) -> PyResult<Outcome> {
        let params = pythonize(py, &self.spec.space.in_order(job.params.clone()))?.unbind();
        let earlier_seconds = job.earlier_seconds;
        let timeout = job.timeout.map(|limit| limit.as_secs_f64());
        let job = Job { id: job.trial_id, attempt: job.attempt_id.clone(), params, slot: job.slot, timeout, job };
        let (id, answer) = (job.id, self.function.bind(py).call1((job,))?);
        let mut outcome = depythonize(&answer)?;
        if let Outcome::Completed { metrics } = &mut outcome {
            // The coordinator's own count would include the start of a process.
            if self.spec.uses_duration() {
                metrics
                    .entry(Spec::DURATION.into())
                    .or_insert(earlier_seconds + answer.get_item("seconds")?.extract::<f64>()?);
            }
            if let Some(reason) = self.spec.fault_of(metrics).or(self.spec.check_result(metrics).err()) {
                outcome = Outcome::Failed { reason, log_tail: String::new() };
            } else if let Some(warning) = self.spec.missing_cost(id, metrics) {
                warn(py, &warning)?;
            }
        }
        if let Outcome::Failed { reason, .. } = &outcome {
            warn(py, &format!("trial {id} failed: {reason}"))?;
        }
        Ok(outcome)
    }
}

#[tonic::async_trait]
impl Evaluator for Function {
    async fn evaluate(&self, job: &krige_client::Job) -> Result<Outcome> {
        let (this, job) = (self.clone(), job.clone());
        let call =
            move || Python::attach(|py| this.call(py, job).map_err(|error| Kind::Other.because(error.value(py))));
        tokio::task::spawn_blocking(call).await.map_err(|error| Kind::Other.because(error))?
    }

    fn renewed(&self, spec: Spec) -> Result<Option<Arc<dyn Evaluator>>> {
        Ok(Some(Arc::new(Self { spec: spec.into(), ..self.clone() })))
    }
}

#[pyclass(frozen)]
pub struct Working {
    runtime: Arc<Runtime>,
    interrupt: Interrupt,
    task: Mutex<Option<JoinHandle<Result<End>>>>,
}

impl Working {
    pub fn start(runtime: Arc<Runtime>, worker: Worker, study: krige_client::Study, function: Function) -> Self {
        let interrupt = worker.interrupt.clone();
        Self { task: Mutex::new(Some(runtime.spawn(worker.work(study, function)))), runtime, interrupt }
    }
}

#[pymethods]
impl Working {
    /// Waits up to `seconds`, and returns whether the worker has ended.
    fn join(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        let ended = py.detach(|| {
            let mut task = self.task.lock().expect("nothing panics under this lock");
            let Some(running) = task.as_mut() else { return Some(Ok(Ok(End::Interrupted))) };
            let slice = async { tokio::time::timeout(Duration::from_secs_f64(seconds), running).await };
            self.runtime.block_on(slice).ok().inspect(|_| *task = None)
        });
        match ended.transpose().map_err(|error| KrigeError::new_err(error.to_string()))?.transpose().map_err(raise)? {
            Some(End::Paused { reason }) => Err(KrigeError::new_err(format!(
                "the study is paused: {reason}\nMend the cause and call optimize again: none of the budget is lost."
            ))),
            end => Ok(end.is_some()),
        }
    }

    fn interrupt(&self) {
        self.interrupt.set();
    }
}
