//! What a study asks for, and how it stands.

use krige_core::{Direction, Domain, Origin, Param, Spec, Summary, Trial, display_value};
use serde_json::{Value, json};

use crate::Snapshot;

/// A study's line in the list of all.
pub fn overview(spec: &Spec, summary: &Summary) -> Value {
    let Summary { name, state, reason, budget, counts, waiting, fallback, best, best_count, .. } = summary;
    let objectives = spec.objectives.iter().map(|objective| {
        let best = best.first().and_then(|trial| trial.metrics.get(&objective.name));
        json!({ "name": objective.name, "maximize": objective.direction == Direction::Maximize, "best": best })
    });
    json!({
        "name": name, "state": state, "reason": reason, "budget": budget, "counts": counts, "done": counts.done(),
        "waiting": waiting, "fallback": fallback, "bestCount": best_count, "objectives": Value::from_iter(objectives),
        "computeSpent": summary.compute_spent, "computeLeft": summary.compute_left,
        "bestImported": best.iter().any(|trial| trial.origin == Origin::Added),
    })
}

pub fn show(study: &Snapshot) -> Value {
    let (spec, best) = (&study.spec, study.best_trials().next());
    let mut shown = overview(spec, &study.summary);
    shown["params"] = spec.space.params.iter().map(describe).collect();
    shown["total"] = study.trials.len().into();
    shown["target"] = spec.target.into();
    shown["step"] = spec.stopping.as_ref().map(|stopping| stopping.step.as_str()).into();
    shown["best"] = best.map(|trial| super::trial::settings(study, trial)).into();
    shown["bounds"] =
        best.filter(|_| spec.objectives.len() == 1).map_or(Vec::new(), |trial| on_bounds(spec, trial)).into();
    shown
}

fn describe(Param { name, domain, when }: &Param) -> Value {
    let mut shown = domain.to_json();
    (shown["name"], shown["conditional"]) = (json!(name), json!(!when.is_empty()));
    if let Domain::Choice { values, .. } = domain {
        // As text, since JavaScript cannot tell 1 from 1.0.
        shown["values"] = values.iter().map(Value::to_string).collect();
        shown["labels"] = values.iter().map(display_value).collect();
    }
    shown
}

fn on_bounds(spec: &Spec, trial: &Trial) -> Vec<Value> {
    let bound = |(Param { name, domain, .. }, &x): (&Param, &f64)| {
        domain.bound_at(x).map(|(side, bound)| json!({ "name": name, "side": side, "bound": bound }))
    };
    spec.space.params.iter().zip(trial.params.coordinates()).filter_map(bound).collect()
}
