//! Trials side by side: their learning curves, and the Pareto front.

use std::collections::HashSet;

use krige_core::{Trial, TrialState};
use serde_json::{Value, json};

use crate::Snapshot;
use crate::snapshot::{Standing, is_sampled, thinned};

const MOST_CURVES: usize = 150;
const MOST_RUNNING: usize = 50;
const MOST_REPORTS: usize = 60;
const MOST_DOTS: usize = 1000;

fn values(study: &Snapshot, metrics: &krige_core::Metrics) -> Option<Vec<f64>> {
    study.spec.objectives.iter().map(|objective| metrics.get(&objective.name).copied()).collect()
}

pub fn curves(study: &Snapshot) -> Value {
    let reporting: Vec<&Trial> =
        study.trials.iter().filter(|trial| !trial.progress.is_empty()).map(|it| &**it).collect();
    let running = reporting.iter().rev().filter(|trial| trial.state == TrialState::Running).take(MOST_RUNNING);
    let sure: HashSet<_> = running.map(|trial| trial.id).chain(study.best.iter().copied().take(MOST_RUNNING)).collect();
    let curve = |trial: &&Trial| {
        let series = || study.spec.objectives.iter().map(|objective| trial.progress.series(&objective.name));
        let point = |&(step, _): &(f64, f64)| {
            Some((step, series().map(|it| it.interpolated(step)).collect::<Option<Vec<_>>>()?))
        };
        let steps = trial.progress.series(&study.spec.objectives[0].name).thinned(MOST_REPORTS);
        let points = Vec::from_iter(steps.points().iter().filter_map(point));
        let kind = if study.best.contains(&trial.id) { "best".into() } else { trial.state.to_string() };
        json!({ "id": trial.id, "kind": kind, "points": points })
    };
    let shown =
        reporting.iter().filter(|trial| sure.contains(&trial.id) || is_sampled(trial.id, MOST_CURVES, reporting.len()));
    json!({ "count": reporting.len(), "curves": Value::from_iter(shown.map(curve)) })
}

pub fn pareto(study: &Snapshot) -> Value {
    let (scored, front): (_, Vec<&Trial>) = (study.scored(0), study.best_trials().collect());
    let on_front: HashSet<_> = study.best.iter().collect();
    let others = scored.iter().filter(|it| it.standing != Standing::Stopped && !on_front.contains(&it.trial.id));
    let others =
        others.filter(|it| is_sampled(it.trial.id, MOST_DOTS, scored.len())).map(|it| (it.trial, json!(it.standing)));
    let dots = others.chain(thinned(&front, MOST_DOTS).map(|&trial| (trial, json!("best"))));
    dots.filter_map(|(trial, kind)| Some(json!([trial.id, values(study, &trial.metrics)?, kind]))).collect()
}
