//! The columns that Optuna and Ray Tune write besides parameters and results.

use krige_core::{Constraint, Metrics, Spec};

/// What Ray Tune adds to every result.
pub const RAY_BOOKKEEPING: [&str; 14] = [
    "checkpoint_dir_name",
    "date",
    "done",
    "experiment_tag",
    "hostname",
    "iterations_since_restore",
    "logdir",
    "node_ip",
    "pid",
    "should_checkpoint",
    "time_since_restore",
    "time_this_iter_s",
    "timestamp",
    "trial_id",
];

/// Whether a parameter is the key of Ray's config that `path` leads to, as `model.depth` is for `model/depth`.
pub fn is_at_path(param: &str, path: &str) -> bool {
    param.replace('.', "/") == path
}

/// The study's metrics that can be Optuna's constraints, in order. Those are kept at 0 and below, so a value of one
/// says nothing about a metric with another limit.
pub fn optuna_constraints(spec: &Spec) -> Vec<&str> {
    let holds_at = |constraint: &Constraint, value: f64| {
        let metrics = Metrics::from([(constraint.metrics[0].clone(), value)]);
        constraint.judge(&spec.space, &[], &metrics).holds
    };
    let ends_at_zero =
        |it: &&Constraint| it.params.is_empty() && it.metrics.len() == 1 && holds_at(it, -1e-6) && !holds_at(it, 1e-6);
    spec.metric_constraints().filter(ends_at_zero).map(|constraint| constraint.metrics[0].as_str()).collect()
}

/// The values in a cell such as `(-0.12, 1)`, as Optuna's `constraints_func` gives them.
pub fn listed_numbers(cell: &str) -> Option<Vec<f64>> {
    let items = cell.strip_prefix(['(', '['])?.strip_suffix([')', ']'])?.split(',').map(str::trim);
    let number = |item: &str| item.trim_start_matches("np.float64(").trim_end_matches(')').parse().ok();
    items.filter(|item| !item.is_empty()).map(number).collect()
}
