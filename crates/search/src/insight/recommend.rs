//! The best trials of a noisy study, and what the model makes of them.

use std::collections::BTreeMap;

use krige_core::{Estimate, Front, Kernel, Point, SearchOptions, Spec, TrialId};
use krige_gp::Singular;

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

/// With `repeats`, the trials that the model rates highest, rather than the luckiest. Without, the best observed, with an
/// estimate of each objective in which the fit finds real noise.
///
/// Empty if there is too little to go by. It fits a model of its own, so that asking changes no later point.
pub fn recommend(spec: &Spec, trials: Vec<(TrialId, Point, Status)>) -> Vec<Recommendation> {
    let completed = trials.into_iter().filter(|(.., status)| matches!(status, Status::Completed(_)));
    let Some(history) = History::of_scored(spec, completed) else { return Vec::new() };
    let Ok(surrogate) = fitted(spec, &history) else { return Vec::new() };
    if spec.search.repeats { rated_best(spec, &history, &surrogate) } else { observed_best(spec, &history, &surrogate) }
}

fn fitted(spec: &Spec, history: &History) -> Result<Surrogate, Singular> {
    // The search for a kernel's form is too slow to run for every study that may turn out to be noisy.
    let kernel = if spec.search.repeats { spec.search.kernel } else { Kernel::Auto };
    let options = SearchOptions { kernel, repeats: true, refit_every: Some(1), ..spec.search.clone() };
    let mut surrogate = Surrogate::new(&options, &Tuning::default(), history);
    surrogate.update(history, &untimed())?;
    if spec.search.repeats && history.len() > surrogate.tuning.members {
        // That model holds the results round the luckiest. The next holds those round the one that it rates best.
        surrogate.choose_members_again();
        surrogate.update(history, &untimed())?;
    }
    Ok(surrogate)
}

/// As losses.
fn estimates(model: &Model, history: &History, results: &[usize]) -> Vec<Estimate> {
    let in_units = |predicted| {
        let (mean, spread) = model.scale.losses(predicted, model.posterior().noise());
        Estimate { mean, spread }
    };
    model.posterior().predict(history.gather(results).as_ref()).into_iter().map(in_units).collect()
}

fn named(spec: &Spec, objective: usize, loss: Estimate) -> (String, Estimate) {
    let objective = &spec.objectives[objective];
    (objective.name.clone(), Estimate { mean: objective.signed(loss.mean), ..loss })
}

fn observed_best(spec: &Spec, history: &History, surrogate: &Surrogate) -> Vec<Recommendation> {
    let results = Vec::from_iter(history.front.keys());
    let bare = |&result: &usize| Recommendation { trial: history.id(result), estimate: BTreeMap::new() };
    let mut best = Vec::from_iter(results.iter().map(bare));
    let noisy = surrogate.objectives().iter().enumerate().filter(|(_, model)| model.has_real_noise(history));
    for (objective, model) in noisy {
        for (one, loss) in best.iter_mut().zip(estimates(model, history, &results)) {
            one.estimate.extend([named(spec, objective, loss)]);
        }
    }
    best
}

fn rated_best(spec: &Spec, history: &History, surrogate: &Surrogate) -> Vec<Recommendation> {
    let models = surrogate.objectives();
    let mut results: Vec<usize> = models[0].members.iter().copied().chain(history.front.keys()).collect();
    results.retain(|&result| history.counts(result));
    let estimates = Vec::from_iter(models.iter().map(|model| estimates(model, history, &results)));
    // A point that was observed to keep a constraint may have been lucky in that too.
    let points = history.gather(&results);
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
        let estimate = estimates.iter().enumerate().map(|(objective, losses)| named(spec, objective, losses[j]));
        if chosen.iter().all(|earlier| earlier.trial != trial) {
            chosen.push(Recommendation { trial, estimate: estimate.collect() });
        }
    }
    chosen
}
