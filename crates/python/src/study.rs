//! A study's session, behind blocking calls.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use krige::{Access, ImportOptions, Listen, Session, Target};
use krige_client::{Client, Conflicts, Interrupt, Limits, Worker, other_owner};
use krige_core::{Metrics, Outcome, Params, Report, Spec, TrialId, TrialState};
use krige_proto::{AskStatus, params_from_wire};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use tokio::runtime::{Builder, Runtime};

use crate::trials::{Estimates, Fields, Keys, fields};
use crate::working::{Function, Working};
use crate::{KrigeError, raise, warn};

/// How often a waiting call looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

pub fn read_spec(spec: &Bound<'_, PyAny>, default_name: &str) -> PyResult<Spec> {
    match spec.extract::<PathBuf>() {
        Ok(path) => krige::read_spec(&path).map_err(raise),
        Err(_) => {
            Spec::from_json(&depythonize(spec)?, default_name).map_err(|error| PyValueError::new_err(error.to_string()))
        }
    }
}

struct Engine {
    name: String,
    /// As last seen, with its revision: any process may update the study.
    spec: Mutex<(u64, Arc<Spec>)>,
    /// It waits as long as the coordinator is away, so that no result is dropped.
    client: Client,
    session: Session,
    runtime: Arc<Runtime>,
    /// Where results wait while the coordinator is away.
    dir: Option<PathBuf>,
}

#[pyclass(frozen)]
pub struct Study {
    /// Left alone in a forked child, where its threads do not exist and its lock is the parent's.
    engine: ManuallyDrop<Engine>,
    process: u32,
}

impl Study {
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn spec(&self) -> (u64, Arc<Spec>) {
        self.engine.spec.lock().expect("nothing panics under this lock").clone()
    }

    fn remember(&self, study: krige_client::Study) -> Arc<Spec> {
        let spec = Arc::new(study.spec);
        *self.engine.spec.lock().expect("nothing panics under this lock") = (study.spec_revision, spec.clone());
        spec
    }

    fn current_spec(&self, py: Python<'_>) -> PyResult<Arc<Spec>> {
        Ok(self.remember(self.wait(py, self.engine.client.study(self.name()))?))
    }

    fn wait<T: Send>(&self, py: Python<'_>, call: impl Future<Output = krige_client::Result<T>> + Send) -> PyResult<T> {
        if self.is_inherited() {
            return Err(KrigeError::new_err("this Study belongs to the parent process; make another in this one"));
        }
        let mut call = std::pin::pin!(call);
        loop {
            let slice = async { tokio::time::timeout(SIGNAL_INTERVAL, &mut call).await };
            match py.detach(|| self.engine.runtime.block_on(slice)) {
                Ok(result) => return result.map_err(raise),
                Err(_) => py.check_signals()?,
            }
        }
    }
}

impl Drop for Study {
    fn drop(&mut self) {
        if !self.is_inherited() {
            self.close();
            // SAFETY: nothing uses the engine after this.
            unsafe { ManuallyDrop::drop(&mut self.engine) }
        }
    }
}

#[pymethods]
impl Study {
    #[new]
    fn new(
        py: Python<'_>,
        spec: &Bound<'_, PyAny>,
        in_memory: bool,
        dir: Option<PathBuf>,
        connect: Option<PathBuf>,
    ) -> PyResult<Self> {
        let spec = Arc::new(read_spec(spec, "study")?);
        // A study in memory serves nobody else, so it can run on the caller's thread and spare the hand-overs.
        let dir = std::path::absolute(dir.unwrap_or_else(Target::default_dir))?;
        let (target, runtime) = match in_memory {
            true => (Target::Memory, Builder::new_current_thread().enable_all().build()?),
            false => {
                let target =
                    Target::choose(connect.map(std::path::absolute).transpose()?, dir.clone()).map_err(raise)?;
                (target, Builder::new_multi_thread().worker_threads(2).enable_all().build()?)
            }
        };
        let session = Session::new(target, Access::Create(Listen::default()));
        let (name, client) = (spec.name.clone(), session.client.with_patience(Duration::MAX));
        let engine = Engine {
            name,
            spec: Mutex::new((0, spec.clone())),
            client,
            session,
            runtime: runtime.into(),
            dir: (!in_memory).then_some(dir),
        };
        let study = Self { engine: ManuallyDrop::new(engine), process: std::process::id() };
        let existing = study.wait(py, study.engine.session.client.existing(&spec.name))?;
        existing.and_then(|it| other_owner(&it.summary)).map_or(Ok(()), |warning| warn(py, &warning))?;
        study.remember(study.wait(py, study.engine.session.client.create(&spec))?.0);
        Ok(study)
    }

    #[getter]
    fn objectives(&self) -> Vec<String> {
        self.spec().1.objectives.iter().map(|objective| objective.name.clone()).collect()
    }

    #[getter]
    fn lone_objective(&self) -> Option<String> {
        self.spec().1.lone_objective().map(String::from)
    }

    #[getter]
    fn name(&self) -> &str {
        &self.engine.name
    }

    fn ask<'py>(&self, py: Python<'py>, count: u32) -> PyResult<Vec<Fields<'py>>> {
        let response = self.wait(py, self.engine.client.ask_without_lease(self.name(), count))?;
        let spec = match self.spec() {
            (revision, spec) if revision == response.spec_revision => spec,
            _ => self.current_spec(py)?,
        };
        if response.assignments.is_empty() && response.status() == AskStatus::Paused {
            return Err(KrigeError::new_err(format!(
                "the study is paused: {}\nstudy.resume() goes on.",
                response.reason
            )));
        }
        let trial = |assignment: krige_proto::Assignment| {
            let params =
                spec.space.in_order(params_from_wire(assignment.params).map_err(|status| raise(status.into()))?);
            let state = TrialState::Running.to_string();
            Ok((
                assignment.trial_id,
                state,
                pythonize(py, &params)?,
                Metrics::new(),
                Estimates::new(),
                None,
                false,
                None,
                None,
                Some(assignment.attempt_id),
            ))
        };
        response.assignments.into_iter().map(trial).collect()
    }

    /// Returns the trial's new state.
    fn tell(
        &self,
        py: Python<'_>,
        trial_id: TrialId,
        attempt_id: Option<String>,
        metrics: Metrics,
        corrects: bool,
    ) -> PyResult<String> {
        let (client, spec) = (&self.engine.client, &self.spec().1);
        if let Some(warning) = spec.missing_cost(trial_id, &metrics).filter(|_| spec.fault_of(&metrics).is_none()) {
            warn(py, &warning)?;
        }
        self.wait(py, async {
            if corrects {
                return Ok(client.correct(&spec.name, trial_id, Outcome::Completed { metrics }).await?.to_string());
            }
            let attempt_id = match attempt_id {
                Some(known) => known,
                None => client.latest_attempt(spec, trial_id).await?,
            };
            Ok(client.tell_outcome(spec, trial_id, attempt_id, Outcome::Completed { metrics }).await?.to_string())
        })
    }

    /// Returns how many results were new to the study.
    fn add(&self, py: Python<'_>, results: &Bound<'_, PyAny>) -> PyResult<u32> {
        let spec = self.current_spec(py)?;
        let keys = Keys::new(py, &spec.space);
        let result = |(pair, number): (PyResult<Bound<'_, PyAny>>, usize)| {
            let (params, metrics): (Bound<'_, PyAny>, Metrics) = pair?.extract()?;
            Ok((
                keys.point(&params)?.map_err(|cause| PyValueError::new_err(format!("result {number}: {cause}")))?,
                metrics,
            ))
        };
        let results = results.try_iter()?.zip(1..).map(result).collect::<PyResult<_>>()?;
        let taken = self.wait(py, self.engine.client.add(&spec, results))?;
        taken.notes.iter().try_for_each(|note| warn(py, &format!("of the results added, {note}")))?;
        Ok(taken.added)
    }

    fn best<'py>(&self, py: Python<'py>) -> PyResult<Vec<Fields<'py>>> {
        let spec = self.spec().1;
        fields(py, &spec, self.wait(py, self.engine.client.best(&spec))?)
    }

    fn predict<'py>(&self, py: Python<'py>, points: &Bound<'py, PyAny>, level: f64) -> PyResult<Bound<'py, PyAny>> {
        let points: Vec<Params> = depythonize(points)?;
        Ok(pythonize(py, &self.wait(py, self.engine.client.predict(&*self.current_spec(py)?, &points, level))?)?)
    }

    fn models<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.wait(py, self.engine.client.models(self.name()))?)?)
    }

    /// The trials after `after_id` that fit one message, and whether more follow.
    fn page<'py>(&self, py: Python<'py>, after_id: TrialId) -> PyResult<(Vec<Fields<'py>>, bool)> {
        let spec = self.spec().1;
        let (trials, more) = self.wait(py, self.engine.client.page(&spec, after_id, 0, &[]))?;
        Ok((fields(py, &spec, trials)?, more))
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.wait(py, self.engine.client.study(self.name()))?.summary)?)
    }

    fn work(&self, py: Python<'_>, function: Py<PyAny>, slots: usize, trials: Option<u32>) -> PyResult<Working> {
        let Engine { client, dir, runtime, .. } = &*self.engine;
        let study = self.wait(py, client.study(self.name()))?;
        let (limits, interrupt) = (Limits { trials, ..Limits::default() }, Interrupt::default());
        let worker = Worker { client: client.clone(), dir: dir.clone(), slots, limits, interrupt };
        let function = Function { function: function.into(), spec: self.remember(study.clone()) };
        Ok(Working::start(runtime.clone(), worker, study, function))
    }

    fn release(&self, py: Python<'_>, ids: Vec<TrialId>) -> PyResult<Vec<TrialId>> {
        self.wait(py, self.engine.client.release(&self.spec().1, &ids))
    }

    fn retry(&self, py: Python<'_>, ids: Vec<TrialId>) -> PyResult<Vec<TrialId>> {
        self.wait(py, self.engine.client.retry_failed(&self.spec().1, &ids))
    }

    fn queue(&self, py: Python<'_>, params: &Bound<'_, PyAny>) -> PyResult<TrialId> {
        self.wait(py, self.engine.client.queue(self.name(), depythonize(params)?))
    }

    fn stop(&self, py: Python<'_>, trial_id: TrialId) -> PyResult<String> {
        Ok(self.wait(py, self.engine.client.stop(self.name(), trial_id))?.to_string())
    }

    fn dashboard(&self, py: Python<'_>, read_only: bool) -> PyResult<String> {
        Ok(krige::nearest_link(&self.wait(py, self.engine.client.dashboard(self.name(), read_only))?).into())
    }

    fn write_report(&self, py: Python<'_>, path: PathBuf, logs: bool) -> PyResult<()> {
        let page = self.wait(py, self.engine.client.html_report(self.name(), logs))?;
        krige::write_report(&path, &page, logs).map_err(|error| PyOSError::new_err(error.message))
    }

    fn resume(&self, py: Python<'_>) -> PyResult<()> {
        self.wait(py, self.engine.client.resume(self.name(), false)).map(drop)
    }

    /// Returns whether the trial should stop.
    fn report(
        &self,
        py: Python<'_>,
        trial_id: TrialId,
        attempt_id: String,
        step: f64,
        metrics: Metrics,
    ) -> PyResult<bool> {
        self.wait(py, self.engine.client.report(self.name(), trial_id, attempt_id, Report::new(step, metrics)))
    }

    fn update(&self, py: Python<'_>, spec: &Bound<'_, PyAny>, was: &Bound<'_, PyAny>) -> PyResult<()> {
        let spec = Spec { name: self.name().into(), ..read_spec(spec, self.name())? };
        self.remember(self.wait(py, self.engine.client.update(&spec, depythonize(was)?))?.0);
        Ok(())
    }

    /// Returns how many results were new to the study.
    fn import_file(&self, py: Python<'_>, path: PathBuf, correct: bool, repeat: bool) -> PyResult<u32> {
        let options = ImportOptions { by_id: false, conflicts: Conflicts { correct, repeat } };
        let imported = self.wait(py, krige::import(&self.engine.client, self.name(), &path, options))?;
        let counts = (imported.left > 0).then(|| imported.counts());
        for note in counts.iter().chain(&imported.taken.notes) {
            warn(py, &format!("{}: {note}", path.display()))?;
        }
        Ok(imported.taken.added + imported.taken.told + imported.taken.corrected)
    }

    fn pause(&self, py: Python<'_>) -> PyResult<()> {
        self.wait(py, self.engine.client.pause(self.name())).map(drop)
    }

    fn delete(&self, py: Python<'_>) -> PyResult<()> {
        self.wait(py, self.engine.client.delete(self.name()))
    }

    fn close(&self) {
        if !self.is_inherited() {
            self.engine.runtime.block_on(self.engine.session.close());
        }
    }
}
