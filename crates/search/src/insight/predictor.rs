//! A model of the whole space for users to query. It is apart from search's own, so that asking changes no later point.

use std::sync::{Arc, OnceLock};

use faer::Mat;
use krige_core::{Forecast, ModelReport, Point, Spec, TrialId};
use krige_gp::{Gp, Prediction, Scale, Singular};
use rayon::prelude::*;

use super::calibration::Calibration;
use super::forecasts::forecast_stopped;
use super::importance;
use crate::Tuning;
use crate::history::{History, Output, Status};
use crate::model::Recipe;
use crate::ranking::{median, smallest};
use crate::space::{columns, squared_distance};

/// Of more results, the model holds the best and those that cover the space most evenly.
const MOST_MEMBERS: usize = 1000;
const BEST_MEMBERS: usize = 250;
const MOST_CONSIDERED: usize = 5000;
const EARLY_RESULTS: usize = 16;
/// As shares of a typical result's gap to the best: how far the crowd reaches, and how far apart its members are kept.
const CROWD: (f64, f64) = (0.05, 0.0025);
const POINTS_PER_SHARE: usize = 256;

/// Why there is no model.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum NoModel {
    /// Too few trials have completed, or all with the same result.
    #[error("a model needs {} completed trials whose results differ", History::FEWEST_RESULTS)]
    TooFewResults,
    /// The fit failed.
    #[error(transparent)]
    Singular(#[from] Singular),
}

/// A model to share, or why there is none.
pub type Fitted = Result<Arc<Predictor>, NoModel>;

/// Predicts each objective anywhere, in its own units.
pub struct Predictor {
    spec: Spec,
    history: History,
    models: Vec<Objective>,
    importances: Vec<OnceLock<Vec<(usize, f64)>>>,
}

/// The model of one objective.
struct Objective {
    gp: Gp,
    scale: Scale,
    /// Without it, an interval is of the function behind the noise, and takes the model at its word.
    calibration: Option<Calibration>,
}

impl Objective {
    fn fit(spec: &Spec, history: &History, index: usize) -> Result<Self, Singular> {
        let (output, members) = (Output::Objective(index), members(history, index));
        let values = Vec::from_iter(members.iter().map(|&result| history.value(output, result)));
        let early = median((0..history.len().min(EARLY_RESULTS)).map(|result| history.value(output, result)));
        let telling = without_crowd(&values, early.expect("there are results"));
        let recipe = Recipe::new(&spec.search, &Tuning::default(), history, output);
        let is_calibrated = !spec.search.repeats && !recipe.is_textbook();
        let (gp, scale) = recipe.for_prediction(history.gather(&members).as_ref(), &values, &telling)?;
        let targets = Vec::from_iter(values.iter().map(|&value| scale.target(value)));
        let calibration = is_calibrated.then(|| Calibration::new(&gp, members, &targets));
        Ok(Self { gp, scale, calibration })
    }
}

impl Predictor {
    /// Fits a model as the spec's `[search]` describes it, of the completed trials and the forecasts of stopped ones.
    pub fn new(spec: &Spec, trials: impl IntoIterator<Item = (TrialId, Point, Status)>) -> Result<Self, NoModel> {
        let mut history = History::of_scored(spec, trials).ok_or(NoModel::TooFewResults)?;
        forecast_stopped(&mut history);
        let model = |index: usize| Objective::fit(spec, &history, index);
        let models = (0..history.objectives).into_par_iter().map(model).collect::<Result<_, _>>()?;
        Ok(Self { spec: spec.clone(), importances: vec![OnceLock::new(); history.objectives], history, models })
    }

    /// As it was when the model was fitted.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The value that it has for a trial, which for a stopped one is a forecast of its end.
    pub fn value(&self, objective: usize, trial: TrialId) -> Option<f64> {
        let loss = self.history.value(Output::Objective(objective), self.history.result_of(trial)?);
        Some(self.spec.objectives[objective].signed(loss))
    }

    /// For each point of the space, a forecast of each objective, whose interval holds the truth with chance `level`.
    pub fn predict(&self, points: &[Point], level: f64) -> Vec<Vec<Forecast>> {
        let share = |points: &[Point]| {
            let positions: Vec<_> =
                points.iter().map(|it| self.history.cube.encode(it).expect("it is in the space")).collect();
            let positions = columns(self.history.cube.dim(), positions.iter().map(Vec::as_slice));
            let each: Vec<_> = (0..self.models.len()).map(|index| self.forecasts(index, &positions, level)).collect();
            (0..points.len()).map(move |j| each.iter().map(|objective| objective[j]).collect())
        };
        points.par_chunks(POINTS_PER_SHARE).flat_map_iter(share).collect()
    }

    fn forecasts(&self, index: usize, positions: &Mat<f64>, level: f64) -> Vec<Forecast> {
        let Objective { gp, scale, calibration } = &self.models[index];
        let signed = |loss: f64| self.spec.objectives[index].signed(loss);
        let reach = gp.tails().quantile(Prediction { mean: 0.0, variance: 1.0 }, 0.5 + 0.5 * level);
        let forecast = |(column, predicted): (usize, Prediction)| {
            let (mean, _) = scale.losses(predicted, gp.hyper().noise);
            let (variance, noise) = match calibration {
                Some(it) => (it.variance(&self.history, positions.col_as_slice(column), predicted.variance), 0.0),
                None => (predicted.variance, gp.hyper().noise),
            };
            let (_, spread) = scale.losses(Prediction { variance, ..predicted }, noise);
            let [one, other] = [-reach, reach].map(|z| signed(scale.loss(predicted.mean + z * variance.sqrt(), noise)));
            Forecast { mean: signed(mean), spread, low: one.min(other), high: one.max(other) }
        };
        gp.predict(positions.as_ref()).into_iter().enumerate().map(forecast).collect()
    }

    /// The index of each parameter that is not a constant, with its share of how much an objective varies over the
    /// whole space, the largest first.
    pub fn importance(&self, objective: usize) -> &[(usize, f64)] {
        let known = &self.importances[objective];
        // A thread that waits inside `get_or_init` may be given another caller's job by rayon, and deadlock.
        known.get().unwrap_or_else(|| {
            let found = importance::of(&self.models[objective].gp, &self.history.cube);
            known.get_or_init(|| found)
        })
    }

    /// Each objective's, as a formula.
    pub fn kernels(&self) -> Vec<String> {
        self.models.iter().map(|model| self.history.cube.describe(model.gp.hyper())).collect()
    }

    /// What was fitted, for each objective.
    pub fn reports(&self) -> Vec<ModelReport> {
        let named = |&(param, share): &(usize, f64)| (self.spec.space.params[param].name.clone(), share);
        let report = |(index, kernel): (usize, String)| {
            let gp = &self.models[index].gp;
            ModelReport {
                objective: self.spec.objectives[index].name.clone(),
                kernel,
                results: gp.len() as u32,
                noise: gp.hyper().noise,
                log_likelihood: gp.log_likelihood(),
                importance: self.importance(index).iter().map(named).collect(),
            }
        };
        self.kernels().into_iter().enumerate().map(report).collect()
    }
}

/// Search leaves a crowd of results next to the best. A warp fitted to them magnifies that one spot, and the model then
/// takes the rest of the space for flat. So of `sorted`, this picks only a few of the crowd.
fn without_crowd(sorted: &[f64], early: f64) -> Vec<usize> {
    let typical = early.max(sorted[sorted.len() / 2]) - sorted[0];
    let mut kept = vec![0];
    for (index, value) in sorted.iter().enumerate().skip(1) {
        if value - sorted[0] >= CROWD.0 * typical || value - sorted[kept[kept.len() - 1]] >= CROWD.1 * typical {
            kept.push(index);
        }
    }
    kept
}

/// Best first.
fn members(history: &History, objective: usize) -> Vec<usize> {
    let losses: Vec<f64> =
        (0..history.len()).map(|result| history.value(Output::Objective(objective), result)).collect();
    let mut ranked = smallest(&losses, losses.len());
    if ranked.len() <= MOST_MEMBERS {
        return ranked;
    }
    let rest = ranked.split_off(BEST_MEMBERS);
    let mut gaps: Vec<_> =
        rest.iter().step_by(rest.len().div_ceil(MOST_CONSIDERED)).map(|&it| (f64::INFINITY, it)).collect();
    let (weights, mut latest) = (vec![1.0; history.cube.dim()], ranked[0]);
    while ranked.len() < MOST_MEMBERS {
        for (gap, result) in &mut gaps {
            *gap = gap.min(squared_distance(history.position(*result), history.position(latest), &weights));
        }
        let furthest = (0..gaps.len()).max_by(|&a, &b| gaps[a].0.total_cmp(&gaps[b].0)).expect("there are more");
        latest = gaps.swap_remove(furthest).1;
        ranked.push(latest);
    }
    ranked.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
    ranked
}
