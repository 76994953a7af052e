//! Trials and points as Python objects, and back.

use std::collections::BTreeMap;

use krige_core::{Given, Metrics, Origin, ParamsError, Point, Space, Spec, Trial, TrialId};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pythonize::{depythonize, pythonize};

/// The fields of `krige.Trial`, in order.
pub type Fields<'py> = (
    TrialId,
    String,
    Bound<'py, PyAny>,
    Metrics,
    Estimates,
    Option<String>,
    bool,
    Option<String>,
    Option<f64>,
    Option<String>,
);
/// The mean and spread, by objective.
pub type Estimates = BTreeMap<String, (f64, f64)>;

/// The parameters' names as Python strings, made once for many dicts.
pub struct Keys<'a, 'py> {
    py: Python<'py>,
    space: &'a Space,
    names: Vec<Bound<'py, PyString>>,
}

impl<'a, 'py> Keys<'a, 'py> {
    pub fn new(py: Python<'py>, space: &'a Space) -> Self {
        Self { py, space, names: space.names().map(|name| PyString::new(py, name)).collect() }
    }

    fn dict(&self, point: &Point) -> PyResult<Bound<'py, PyAny>> {
        if let Some(params) = point.outside() {
            return Ok(pythonize(self.py, params)?);
        }
        let dict = PyDict::new(self.py);
        for (index, name) in self.names.iter().enumerate() {
            self.space.value(point, index).map_or(Ok(()), |value| dict.set_item(name, pythonize(self.py, &value)?))?;
        }
        Ok(dict.into_any())
    }

    pub fn point(&self, params: &Bound<'_, PyAny>) -> PyResult<Result<Point, ParamsError>> {
        let quickly = || {
            let dict = params.cast::<PyDict>().ok()?;
            let values: Vec<_> = self.names.iter().map(|name| depythonize(&dict.get_item(name).ok()??).ok()).collect();
            let has_no_others = values.iter().flatten().count() == dict.len();
            Given { values, ..Given::default() }.point(self.space).filter(|_| has_no_others)
        };
        quickly().map_or_else(|| Ok(self.space.point(&depythonize(params)?)), |point| Ok(Ok(point)))
    }
}

pub fn fields<'py>(py: Python<'py>, spec: &Spec, trials: Vec<Trial>) -> PyResult<Vec<Fields<'py>>> {
    let keys = Keys::new(py, &spec.space);
    let one = |mut trial: Trial| {
        let duration = trial.duration();
        let (reason, attempt) = (trial.reason().map(String::from), trial.attempts.pop().map(|attempt| attempt.id));
        let estimates = trial.estimate.into_iter().map(|(name, it)| (name, (it.mean, it.spread))).collect();
        let is_imported = trial.origin == Origin::Added;
        Ok((
            trial.id,
            trial.state.to_string(),
            keys.dict(&trial.params)?,
            trial.metrics,
            estimates,
            reason,
            is_imported,
            Some(trial.origin.to_string()),
            duration,
            attempt,
        ))
    };
    trials.into_iter().map(one).collect()
}
