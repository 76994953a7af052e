//! The best trials of a noisy study: those that the model rates highest, rather than the luckiest.

use std::collections::BTreeMap;

use krige_core::{Estimate, Front, Point, Spec, TrialId};

use crate::Tuning;
use crate::history::{History, Status};
use crate::model::{Model, Surrogate, untimed};

/// A point is judged this many standard deviations above its mean, so that of two alike the better known one wins.
const CAUTION: f64 = 0.5;

/// One of the best trials, and what the model makes of it.
#[derive(Clone, Debug)]
pub struct Recommendation {
    /// Of a point's repeats, the one nearest to the estimate.
    pub trial: TrialId,
    /// By objective.
    pub estimate: BTreeMap<String, Estimate>,
}

/// Empty if there is too little to go by. It fits a model of its own, so that asking changes no later point.
pub fn recommend(spec: &Spec, trials: Vec<(TrialId, Point, Status)>) -> Vec<Recommendation> {
    let completed = trials.into_iter().filter(|(.., status)| matches!(status, Status::Completed(_)));
    let Some(history) = History::of_scored(spec, completed) else { return Vec::new() };
    let mut surrogate = Surrogate::new(&spec.search, &Tuning::default(), &history);
    if surrogate.update(&history, &untimed()).is_err() {
        return Vec::new();
    }
    let models = surrogate.objectives();
    let mut results: Vec<usize> = models[0].members.iter().copied().chain(history.front.keys()).collect();
    results.retain(|&result| history.counts(result));
    let points = history.gather(&results);
    let estimate = |model: &Model| -> Vec<Estimate> {
        let in_units = |predicted| model.scale.losses(predicted, model.posterior().noise());
        model
            .posterior()
            .predict(points.as_ref())
            .into_iter()
            .map(in_units)
            .map(|(mean, spread)| Estimate { mean, spread })
            .collect()
    };
    let estimates: Vec<_> = models.iter().map(estimate).collect();
    // A point that was observed to keep a constraint may have been lucky in that too.
    let limits: Vec<_> = surrogate.constraints().map(|model| model.posterior().predict(points.as_ref())).collect();
    let is_safe = |&j: &usize| limits.iter().all(|limit| limit[j].mean <= 0.0);
    let has_safe = (0..results.len()).any(|j| is_safe(&j));
    let rated = |j: usize| (j, estimates.iter().map(|it| it[j].mean + CAUTION * it[j].spread).collect());
    let front: Front<usize> = (0..results.len()).filter(|j| !has_safe || is_safe(j)).map(rated).collect();
    let mut chosen: Vec<Recommendation> = Vec::new();
    for j in front.keys() {
        let miss = |&result: &usize| (history.value(models[0].output, result) - estimates[0][j].mean).abs();
        let repeats =
            results.iter().copied().filter(|&result| history.position(result) == history.position(results[j]));
        let trial = history.id(repeats.min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(results[j]));
        let named = spec.objectives.iter().zip(&estimates);
        let estimate = named
            .map(|(objective, it)| (objective.name.clone(), Estimate { mean: objective.signed(it[j].mean), ..it[j] }));
        if chosen.iter().all(|earlier| earlier.trial != trial) {
            chosen.push(Recommendation { trial, estimate: estimate.collect() });
        }
    }
    chosen
}
