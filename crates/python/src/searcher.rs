//! Search without a study, for frameworks that keep the trials themselves.

use std::sync::Mutex;

use krige_core::{Spec, TrialId};
use krige_search::{self as search, Batch, Score, Status, Tuning};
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

    /// `score` is the losses, the constraints' gaps and the learning curve.
    fn observe(
        &self,
        py: Python<'_>,
        id: TrialId,
        params: &Bound<'_, PyAny>,
        state: &str,
        score: (Vec<f64>, Vec<f64>, Steps),
    ) -> PyResult<()> {
        let (point, (losses, gaps, curve)) = (self.spec.space.place(depythonize(params)?), score);
        let series =
            |objective: usize| curve.iter().filter_map(|(step, all)| Some((*step, *all.get(objective)?))).collect();
        let curves = (0..losses.len()).map(series).collect();
        let is_sound = losses.len() == self.spec.objectives.len() && losses.iter().all(|loss| loss.is_finite());
        let status = match state {
            "running" => Status::Pending,
            "completed" if is_sound => Status::Completed(Score { losses, gaps, curves }),
            "stopped" if is_sound && !curve.is_empty() => Status::Stopped(Score { losses, gaps, curves }),
            "stopped" | "lost" => Status::Abandoned,
            "completed" | "failed" => Status::Failed,
            _ => return Err(PyValueError::new_err(format!("unknown state `{state}`"))),
        };
        py.detach(|| self.searcher.lock().expect("search has not panicked").observe(id, &point, status));
        Ok(())
    }

    /// The points, which are fewer once the space is used up; and why the model was passed over, if it was.
    fn propose<'py>(&self, py: Python<'py>, count: usize) -> PyResult<(Bound<'py, PyAny>, Option<String>)> {
        let propose = || self.searcher.lock().expect("search has not panicked").complete(Batch::new(count, 0));
        let batch = py.detach(|| krige::search_threads(count).install(propose));
        let points: Vec<_> = batch.proposals.iter().map(|it| self.spec.space.named(&it.point)).collect();
        Ok((pythonize(py, &points)?, batch.fallback))
    }
}
