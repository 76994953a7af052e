//! Search without a study, for frameworks that keep the trials themselves.

use std::sync::{Arc, Mutex, MutexGuard};

use krige_core::{Allowance, Origin, Report, Spec, Trial, TrialId, TrialState};
use krige_search::{self as search, Batch, Score, Status, Tuning, loss_curves};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

/// Each step with its losses.
type Steps = Vec<(f64, Vec<f64>)>;

#[pyclass(frozen)]
pub struct Searcher {
    spec: Spec,
    searcher: Mutex<search::Searcher>,
}

impl Searcher {
    fn searcher(&self) -> MutexGuard<'_, search::Searcher> {
        self.searcher.lock().expect("search has not panicked")
    }
}

#[pymethods]
impl Searcher {
    /// `tuning` replaces some of search's constants, for an experiment.
    #[new]
    #[pyo3(signature = (spec, seed, tuning=None))]
    fn new(spec: &Bound<'_, PyAny>, seed: u64, tuning: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let spec = crate::study::read_spec(spec, "study")?;
        let tuning: Tuning = tuning.map(depythonize).transpose()?.unwrap_or_default();
        Ok(Self { searcher: Mutex::new(search::Searcher::tuned(&spec, seed, &tuning)), spec })
    }

    /// `score` is the losses, the constraints' gaps and the learning curve. `cost` is in seconds.
    #[pyo3(signature = (id, params, state, score, cost=None))]
    fn observe(
        &self,
        py: Python<'_>,
        id: TrialId,
        params: &Bound<'_, PyAny>,
        state: &str,
        score: (Vec<f64>, Vec<f64>, Steps),
        cost: Option<f64>,
    ) -> PyResult<()> {
        let (losses, gaps, curve) = score;
        let named = |losses: &[f64]| {
            self.spec.objectives.iter().map(|it| it.name.clone()).zip(losses.iter().copied()).collect()
        };
        let mut trial = Trial::queued(id, self.spec.space.place(depythonize(params)?), Origin::Unknown);
        trial.metrics = named(&losses);
        trial.progress = curve.iter().map(|(step, losses)| Report::new(*step, named(losses))).collect();
        let is_sound = losses.len() == self.spec.objectives.len() && losses.iter().all(|loss| loss.is_finite());
        let score = Score { losses, gaps, curves: loss_curves(&trial, &self.spec), cost };
        let status;
        (trial.state, status) = match state {
            "running" => (TrialState::Running, Status::Pending),
            "completed" if is_sound => (TrialState::Completed, Status::Completed(score)),
            "stopped" if trial.progress.has_diverged(&self.spec) => (TrialState::Stopped, Status::Failed),
            "stopped" if is_sound => (TrialState::Stopped, Status::Stopped(score)),
            "stopped" | "lost" => (TrialState::Lost, Status::Abandoned),
            "completed" | "failed" => (TrialState::Failed, Status::Failed),
            _ => return Err(PyValueError::new_err(format!("unknown state `{state}`"))),
        };
        py.detach(|| {
            let mut searcher = self.searcher();
            searcher.observe(id, &trial.params, status);
            searcher.observe_curve(Arc::new(trial));
        });
        Ok(())
    }

    /// Why a running trial should stop at the end of its curve, if it should.
    fn judge(&self, py: Python<'_>, id: TrialId) -> Option<String> {
        let stops = py.detach(|| krige::search_threads(1).install(|| self.searcher().judge(&[id])));
        stops.into_iter().next().map(|stop| stop.reason)
    }

    /// As [`search::Searcher::allow`].
    fn allow(&self, py: Python<'_>, share: f64, most: f64) {
        py.detach(|| self.searcher().allow(Allowance { share, most }));
    }

    /// The points, which are fewer once the space is used up; and why the model was passed over, if it was.
    fn propose<'py>(&self, py: Python<'py>, count: usize) -> PyResult<(Bound<'py, PyAny>, Option<String>)> {
        let propose = || self.searcher().complete(Batch::new(count, 0));
        let batch = py.detach(|| krige::search_threads(count).install(propose));
        let points: Vec<_> = batch.proposals.iter().map(|it| self.spec.space.named(&it.point)).collect();
        Ok((pythonize(py, &points)?, batch.fallback))
    }
}
