//! Judges points and results against a spec, on either side of the wire.

use crate::{Constraint, Curve, Metrics, Point, Spec, Stopping, Trial, TrialState, Use, near_miss};

impl Spec {
    /// The built-in metric: the seconds of a trial's attempts together, unless it reports its own.
    pub const DURATION: &str = "duration";
    /// In one result, or one learning curve.
    pub const MOST_METRICS: usize = 1000;

    /// The metrics that the objectives and constraints name. Some may come twice.
    pub fn judged_metrics(&self) -> impl Iterator<Item = &str> {
        let constrained = self.constraints.iter().flat_map(|constraint| &constraint.metrics);
        self.objectives.iter().map(|objective| &objective.name).chain(constrained).map(String::as_str)
    }

    /// The same, each once.
    pub fn distinct_metrics(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.judged_metrics().filter(|name| seen.insert(*name)).map(String::from).collect()
    }

    pub fn uses_duration(&self) -> bool {
        self.judged_metrics().any(|name| name == Self::DURATION)
    }

    /// The objective that a bare number stands for, if only one must be reported.
    pub fn lone_objective(&self) -> Option<&str> {
        let names = || self.objectives.iter().map(|objective| objective.name.as_str());
        match names().filter(|&name| name != Self::DURATION).collect::<Vec<_>>()[..] {
            [] => names().next(),
            [name] => Some(name),
            _ => None,
        }
    }

    pub fn check_metric_limits(metrics: &Metrics) -> Result<(), String> {
        if metrics.len() > Self::MOST_METRICS || metrics.keys().any(|name| name.len() > Self::LONGEST_NAME) {
            return Err(format!(
                "a result holds at most {} metrics, with names of {} bytes",
                Self::MOST_METRICS,
                Self::LONGEST_NAME
            ));
        }
        Ok(())
    }

    /// Checks that `metrics` are within the limits and give all that is judged.
    pub fn check_result(&self, metrics: &Metrics) -> Result<(), String> {
        Self::check_metric_limits(metrics)?;
        let Some(missing) = self.judged_metrics().find(|name| !metrics.contains_key(*name)) else { return Ok(()) };
        let hint =
            near_miss(missing, metrics.keys().map(String::as_str)).map(|given| format!("; is `{given}` a typo?"));
        let role = if self.objectives.iter().any(|it| it.name == missing) { "objective" } else { "constrained metric" };
        Err(format!("the result has no value for the {role} `{missing}`{}", hint.unwrap_or_default()))
    }

    /// Checks a result from outside the study. A failure need not give the rest.
    pub fn check_earlier_result(&self, metrics: &Metrics) -> Result<(), String> {
        if self.fault_of(metrics).is_some() { Self::check_metric_limits(metrics) } else { self.check_result(metrics) }
    }

    /// Why a result is a failure, if it is.
    pub fn fault_of(&self, metrics: &Metrics) -> Option<String> {
        let mut values = self.judged_metrics().filter_map(|name| metrics.get_key_value(name));
        values.find(|(_, value)| !value.is_finite()).map(|(name, value)| format!("{name} is {value}"))
    }

    /// Each objective's value, signed so that less is better.
    pub fn losses(&self, metrics: &Metrics) -> Option<Vec<f64>> {
        self.objectives.iter().map(|objective| objective.loss(metrics)).collect()
    }

    /// The printed name that counts progress. Without `[stopping]`, a best step is looked for in every line.
    pub fn step_name(&self) -> &str {
        let usual = if self.uses_best_step() { Stopping::COUNTED_STEP } else { Stopping::USUAL_STEP };
        self.stopping.as_ref().map_or(usual, |stopping| &stopping.step)
    }

    pub fn uses_best_step(&self) -> bool {
        self.objectives.iter().any(|objective| objective.uses == Use::Best)
    }

    /// A trial's last `metrics`, with each objective that uses its best step at the best of that and its curve.
    /// A curve whose steps started again is of the first fold alone, so that has no say.
    pub fn result(&self, mut metrics: Metrics, curve: &Curve) -> Metrics {
        for objective in self.objectives.iter().filter(|objective| objective.uses == Use::Best && !curve.is_closed()) {
            let values = curve.series(&objective.name).points().iter().map(|point| point.1);
            let values = values.chain(metrics.get(&objective.name).copied()).filter(|value| value.is_finite());
            let least = values.map(|value| objective.signed(value)).reduce(f64::min);
            metrics.extend(least.map(|loss| (objective.name.clone(), objective.signed(loss))));
        }
        metrics
    }

    /// The constraints on parameters alone.
    pub fn rules(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| constraint.metrics.is_empty())
    }

    pub fn metric_constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| !constraint.metrics.is_empty())
    }

    pub fn broken_rule(&self, point: &Point) -> Option<&Constraint> {
        self.rules().find(|rule| !rule.judge(&self.space, point.coordinates(), &Metrics::new()).holds)
    }

    /// Whether a trial may be run at `point`.
    pub fn allows(&self, point: &Point) -> bool {
        !point.is_outside() && self.broken_rule(point).is_none()
    }

    /// `None` unless the trial has completed, and there are constraints to keep.
    pub fn keeps_constraints(&self, trial: &Trial) -> Option<bool> {
        let is_judged = trial.state == TrialState::Completed && !self.constraints.is_empty();
        is_judged.then(|| self.is_feasible(&trial.params, &trial.metrics))
    }

    pub fn is_feasible(&self, point: &Point, metrics: &Metrics) -> bool {
        self.constraints.iter().all(|constraint| constraint.judge(&self.space, point.coordinates(), metrics).holds)
    }
}
