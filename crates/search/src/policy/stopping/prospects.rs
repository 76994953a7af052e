//! The rule `auto`: a trial goes on while the rest of it is a better use of its worker than a new point.

use krige_core::{Lie, Objective, SearchOptions, Strategy, TrialId, dominates};
use krige_gp::{Prediction, Singular};
use rand::SeedableRng;

use crate::Random;
use crate::acquisition::Caution;
use crate::batch::Liar;
use crate::model::Model;
use crate::policy::Searcher;
use crate::space::columns;

/// So many of the latest pending trials are assumed while the best new point is looked for.
const MOST_ASSUMED: usize = 64;
/// The best new point is looked for again after one change for so many workers.
const WORKERS_PER_CHANGE: usize = 8;
/// The likely ends are within so many standard deviations of the forecast.
const REACH: f64 = 2.0;

/// The best new point, which a running trial must match.
#[derive(Clone, Copy)]
pub struct Rival {
    /// The logarithm of its expected improvement, less what its risks and its cost take off.
    worth: f64,
    seconds: f64,
    /// How many results and points there were then.
    found_at: usize,
}

/// How a running trial is expected to end.
struct Prospect {
    id: TrialId,
    /// For each of the surrogate's surfaces.
    predictions: Vec<Prediction>,
    /// The objectives' expected targets; `None` if it is expected to break a constraint.
    targets: Option<Vec<f64>>,
}

impl Searcher {
    /// For each trial, at its step, the evidence against it if it should stop.
    pub(super) fn weigh(&mut self, trials: &[(TrialId, f64)]) -> Result<Vec<Option<String>>, Singular> {
        self.surrogate.update(&self.history, &self.around_fit)?;
        if self.surrogate.objectives().iter().any(|model| model.members.is_empty()) {
            return Ok(vec![None; trials.len()]);
        }
        let prospects = self.prospects();
        let front = self.surrogate.front(&self.history);
        let mut rng = Random::seed_from_u64(self.seed);
        rng.set_stream(!(self.history.used.len() as u64));
        let expected = || prospects.iter().filter_map(|prospect| prospect.targets.as_deref());
        let rival = self.rival(expected(), &mut rng)?;

        // A trial is measured against results rather than forecasts, as long as there are any: its result is sure
        // to count, whatever becomes of the others.
        let mut acquisition = self.improvement(&mut rng)?.acquisition;
        if front.members().is_empty() {
            expected().for_each(|targets| acquisition.merit.assume(targets));
        }
        acquisition.set_caution(Caution::Running, &self.surrogate);
        acquisition.inflation = 1.0;
        let direction = acquisition.merit.direction(&mut rng);

        let (tuning, progress) = (&self.surrogate.tuning, &self.history.progress);
        let is_strong = rival.seconds < self.history.allowance.share && self.spec.search.strategy.uses_model();
        let crowding = (self.history.pending.len() as f64 / tuning.workers_at_full_weight).max(1.0);
        let weight = if is_strong { tuning.rival_weight / crowding } else { 0.0 };
        let bar = rival.worth + weight.max(tuning.least_rival_weight).ln();
        let others = || front.members().iter().map(|(_, targets)| targets.as_slice()).chain(expected());
        let is_expected_to_win = |own: &[f64]| !others().any(|other| dominates(other, own));
        let finding = |&(id, step): &(TrialId, f64)| {
            let prospect = prospects.iter().find(|prospect| prospect.id == id)?;
            let predictions = Vec::from_iter(prospect.predictions.iter().map(|&prediction| vec![prediction]));
            let worth = -acquisition.costs(&predictions, &direction)[0];
            let rest = if progress.whole().is_some() { 1.0 - progress.share(step) } else { 1.0 };
            let stops = worth - rest.ln() < bar && !prospect.targets.as_deref().is_some_and(is_expected_to_win);
            stops.then(|| self.evidence(prospect, &prospects))
        };
        Ok(trials.iter().map(finding).collect())
    }

    /// Whatever the strategy, expected improvement is the measure that can be set against a cost.
    fn improvement(&mut self, rng: &mut Random) -> Result<Liar, Singular> {
        let options = SearchOptions { strategy: Strategy::Ei, ..self.spec.search.clone() };
        Liar::new(&options, Lie::Believer, &self.history, &mut self.surrogate, rng)
    }

    /// Of the running trials that the models hold.
    fn prospects(&self) -> Vec<Prospect> {
        let (history, objectives) = (&self.history, self.surrogate.objectives());
        let ids = Vec::from_iter(history.progress.running().map(|(id, _)| id));
        let points = columns(history.cube.dim(), ids.iter().map(|id| history.pending[id].as_slice()));
        let mut predictions = Vec::from_iter(objectives.iter().map(|model| model.forecasts(history, &ids)));
        predictions.extend(self.surrogate.surfaces()[objectives.len()..].iter().map(|it| it.predict(points.as_ref())));
        let prospect = |(j, &id): (usize, &TrialId)| {
            let predictions = Vec::from_iter(predictions.iter().map(|all| all[j]));
            let (ends, limits) = predictions[..self.surrogate.models().count()].split_at(objectives.len());
            let is_feasible = limits.iter().all(|gap| gap.mean <= 0.0);
            Prospect { id, targets: is_feasible.then(|| ends.iter().map(|end| end.mean).collect()), predictions }
        };
        ids.iter().enumerate().map(prospect).collect()
    }

    /// It must improve on the targets that are `expected` of running trials too.
    fn rival<'a>(&mut self, expected: impl Iterator<Item = &'a [f64]>, rng: &mut Random) -> Result<Rival, Singular> {
        let found_at = self.history.len() + self.history.used.len();
        // With many workers, one more result or point changes little.
        let lasts = self.history.pending.len() / WORKERS_PER_CHANGE;
        if let Some(rival) = self.judge.rival.filter(|rival| rival.found_at.abs_diff(found_at) <= lasts) {
            return Ok(rival);
        }
        let mut liar = self.improvement(rng)?;
        expected.for_each(|targets| liar.acquisition.merit.assume(targets));
        let Self { history, surrogate, judge, .. } = self;
        surrogate.settle_stopped(history)?;
        let pending = Vec::from_iter(history.pending.values().rev().take(MOST_ASSUMED).cloned());
        liar.assume(history, surrogate, &pending)?;
        // With no point left to try, nothing is a better use of a worker.
        let mut rival = Rival { worth: f64::NEG_INFINITY, seconds: 0.0, found_at };
        if let Some(position) = liar.choose(history, surrogate, rng) {
            let point = columns(history.cube.dim(), [position.as_slice()]);
            let predictions = Vec::from_iter(surrogate.surfaces().iter().map(|it| it.predict(point.as_ref())));
            liar.acquisition.set_caution(Caution::Running, surrogate);
            rival.worth = -liar.acquisition.costs(&predictions, &liar.acquisition.merit.direction(rng))[0];
            rival.seconds = surrogate.cost().map_or(0.0, |cost| cost.predict(point.as_ref())[0].mean.exp());
        }
        Ok(*judge.rival.insert(rival))
    }

    /// Its forecast, against the best result or the best forecast of the `others`.
    fn evidence(&self, prospect: &Prospect, others: &[Prospect]) -> String {
        let history = &self.history;
        let compare = |(index, (objective, model)): (usize, (&Objective, &Model))| {
            let show = |loss: f64| rounded(objective.signed(loss));
            let Prediction { mean, variance } = prospect.predictions[index];
            let [end, one, other] =
                [0.0, -REACH, REACH].map(|z| show(model.scale.loss(mean + z * variance.sqrt(), 0.0)));
            let best = history.front.members().iter().map(|(_, losses)| losses[index]).reduce(f64::min);
            let expected =
                others.iter().filter_map(|other| Some(model.scale.loss(other.targets.as_ref()?[index], 0.0)));
            let rival = match (best, expected.reduce(f64::min)) {
                (Some(best), Some(expected)) if expected < best => {
                    format!("; the best is {}, and a running trial is forecast at {}", show(best), show(expected))
                }
                (Some(best), _) => format!("; the best is {}", show(best)),
                (None, Some(expected)) => format!("; the best forecast is {}", show(expected)),
                (None, None) => String::new(),
            };
            let (low, high) = (one.min(other), one.max(other));
            format!("`{}` is forecast to end at about {end}, likely from {low} to {high}{rival}", objective.name)
        };
        let objectives = self.spec.objectives.iter().zip(self.surrogate.objectives());
        let breach = prospect.targets.is_none().then(|| "it is expected to break a constraint".to_owned());
        Vec::from_iter(objectives.enumerate().map(compare).chain(breach)).join(". ")
    }
}

/// To four significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().expect("it is a number")
}
