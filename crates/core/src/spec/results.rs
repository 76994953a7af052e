//! Checks results against a spec, on either side of the wire.

use crate::{Metrics, Params, Point, Spec, near_miss};

const MOST_METRICS: usize = 1000;

impl Spec {
    pub fn check_metric_limits(metrics: &Metrics) -> Result<(), String> {
        if metrics.len() > MOST_METRICS || metrics.keys().any(|name| name.len() > Self::LONGEST_NAME) {
            return Err(format!(
                "a result holds at most {MOST_METRICS} metrics, with names of {} bytes",
                Self::LONGEST_NAME
            ));
        }
        Ok(())
    }

    /// Checks that `metrics` are within the limits and give every objective.
    pub fn check_result(&self, metrics: &Metrics) -> Result<(), String> {
        Self::check_metric_limits(metrics)?;
        let Some(missing) = self.objectives.iter().find(|objective| !metrics.contains_key(&objective.name)) else {
            return Ok(());
        };
        let hint =
            near_miss(&missing.name, metrics.keys().map(String::as_str)).map(|given| format!("; is `{given}` a typo?"));
        Err(format!("the result has no value for the objective `{}`{}", missing.name, hint.unwrap_or_default()))
    }

    /// Checks the `number`th of some results from outside the study, and returns its point.
    pub fn check_earlier_result(&self, number: usize, params: &Params, metrics: &Metrics) -> Result<Point, String> {
        let point =
            self.check_result(metrics).and_then(|()| self.space.point(params).map_err(|error| error.to_string()));
        point.map_err(|cause| format!("result {number}: {cause}"))
    }

    /// Why a checked result is a failure, if it is.
    pub fn fault_of(&self, metrics: &Metrics) -> Option<String> {
        let mut values = self.objectives.iter().filter_map(|objective| metrics.get_key_value(&objective.name));
        values.find(|(_, value)| !value.is_finite()).map(|(name, value)| format!("{name} is {value}"))
    }
}
