//! Picks a batch by an acquisition: one point at a time, each assumed to have a value before the next is chosen.

use faer::MatRef;
use krige_core::{Lie, Origin, SearchOptions, Strategy};
use krige_gp::{Prediction, Singular};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::ascent::descend;
use super::candidates::Pool;
use super::thompson;
use crate::Random;
use crate::acquisition::{Acquisition, Bound, Caution, Entropy, Expected, Probable, Undominated};
use crate::history::{History, Output};
use crate::model::{Model, Surrogate};
use crate::ranking::smallest;
use crate::space::columns;

/// Work is cut into a fixed number of shares, so that the result does not depend on the thread count.
const SHARES: usize = 2;
/// Entropy search learns about the minima of so many drawn functions.
const ENTROPY_DRAWS: usize = 8;

/// The most trials that the models assume. A point then costs the same however large its batch is.
pub const MOST_ASSUMED: usize = 512;

pub struct Liar {
    /// The positions that the models assume, the oldest first.
    pub assumed: Vec<Vec<f64>>,
    pub lie: Lie,
    pub acquisition: Acquisition,
    pub origin: Origin,
}

impl Liar {
    /// With the strategy's acquisition, and no trial assumed.
    pub fn new(
        options: &SearchOptions,
        lie: Lie,
        history: &History,
        surrogate: &mut Surrogate,
        rng: &mut Random,
    ) -> Result<Self, Singular> {
        surrogate.models_mut().for_each(|model| model.posterior_mut().forget_assumed());
        let models = surrogate.objectives();
        let front = surrogate.front(history);
        // Until a result counts, any that does is a gain.
        let worst = || models[0].estimates.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let incumbent = front.members().first().map_or_else(worst, |(_, best)| best[0]);
        let tails = models[0].posterior().tails();
        let tuning = &surrogate.tuning;
        let usual = match history.progress.horizon() {
            Some(_) => tuning.curve_inflation,
            None if history.has_costs => tuning.cost_inflation,
            None => tuning.inflation,
        };
        let inflation = usual + tuning.early_inflation / history.len() as f64;
        let (acquisition, origin) = match options.strategy {
            Strategy::Pi => (Acquisition::new(Probable { incumbent, tails }, inflation, surrogate), Origin::Pi),
            // β says how far to trust the model.
            Strategy::Ucb => {
                (Acquisition::new(Bound::ucb(options.beta, history, surrogate), 1.0, surrogate), Origin::Ucb)
            }
            Strategy::Mean => (Acquisition::new(Bound::new(0.0, history, surrogate), 1.0, surrogate), Origin::Mean),
            Strategy::Entropy => {
                let minima = thompson::minimise(history, surrogate, ENTROPY_DRAWS, Caution::Usual, rng)?;
                let minima = minima.into_iter().map(|minimum| minimum.cost).collect();
                let entropy = Entropy::new(incumbent, minima, models[0].posterior().noise());
                (Acquisition::new(entropy, 1.0, surrogate), Origin::Entropy)
            }
            _ if models.len() == 1 => {
                (Acquisition::new(Expected { incumbent, tails }, inflation, surrogate), Origin::Ei)
            }
            _ => {
                let region = Undominated::new(models, &front, history.highest_id as usize);
                (Acquisition::new(region, inflation, surrogate), Origin::Ei)
            }
        };
        Ok(Self { assumed: Vec::new(), lie, acquisition, origin })
    }

    /// `None` leaves it to the prediction.
    fn constant(&self, model: &Model) -> Option<f64> {
        let estimates = model.estimates.iter().copied();
        match (model.output, self.lie) {
            (Output::Objective(_), Lie::Best) => estimates.reduce(f64::min),
            (Output::Objective(_), Lie::Mean) => Some(estimates.sum::<f64>() / model.estimates.len() as f64),
            (Output::Objective(_), Lie::Worst) => estimates.reduce(f64::max),
            _ => None,
        }
    }

    /// Has the models assume values for `trials`, until their next update.
    pub fn assume(
        &mut self,
        history: &History,
        surrogate: &mut Surrogate,
        trials: &[Vec<f64>],
    ) -> Result<(), Singular> {
        self.assume_off_by(history, surrogate, trials, &mut || 0.0)
    }

    /// For the latest of too many trials. Their values are drawn from the model, so that the points which follow do
    /// not land again on the trials that were left out.
    pub fn assume_drawn(
        &mut self,
        history: &History,
        surrogate: &mut Surrogate,
        trials: &[Vec<f64>],
        rng: &mut Random,
    ) -> Result<(), Singular> {
        let latest = &trials[trials.len().saturating_sub(MOST_ASSUMED / 2)..];
        self.assume_off_by(history, surrogate, latest, &mut || rng.sample(StandardNormal))
    }

    /// `error` says by how many standard deviations each value misses the lie.
    fn assume_off_by(
        &mut self,
        history: &History,
        surrogate: &mut Surrogate,
        trials: &[Vec<f64>],
        error: &mut dyn FnMut() -> f64,
    ) -> Result<(), Singular> {
        self.assumed.extend_from_slice(trials);
        let points = columns(history.cube.dim(), trials.iter().map(Vec::as_slice));
        let tuning = surrogate.tuning;
        let assume = |model: &mut Model| {
            let constant = self.constant(model);
            model.posterior_mut().assume(points.as_ref(), &mut |Prediction { mean, variance }| {
                let furthest = variance.sqrt() * tuning.furthest_lie;
                let lie = constant.unwrap_or(mean).min(mean + furthest).max(mean - furthest);
                lie + error() * variance.sqrt()
            })
        };
        let values = surrogate.models_mut().map(assume).collect::<Result<Vec<_>, _>>()?;
        let (objectives, limits) = values.split_at(surrogate.objectives().len());
        for j in (0..trials.len()).filter(|&j| limits.iter().all(|limit| limit[j] <= 0.0)) {
            self.acquisition.merit.assume(&objectives.iter().map(|objective| objective[j]).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// The open position of the lowest cost that was found.
    pub fn choose(&self, history: &History, surrogate: &Surrogate, rng: &mut Random) -> Option<Vec<f64>> {
        let direction = self.acquisition.merit.direction(rng);
        let pool = Pool::new(history, surrogate);
        let seeds: [u64; SHARES] = rng.random();
        let share = |seed: u64| self.search(history, surrogate, &pool, &direction, &mut Random::seed_from_u64(seed));
        let found: Vec<_> = seeds.into_par_iter().filter_map(share).collect();
        found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, position)| position)
    }

    fn search(
        &self,
        history: &History,
        surrogate: &Surrogate,
        pool: &Pool,
        direction: &[f64],
        rng: &mut Random,
    ) -> Option<(f64, Vec<f64>)> {
        let tuning = &surrogate.tuning;
        let surfaces = surrogate.surfaces();
        let costs = |points: MatRef<f64>| {
            let predictions: Vec<_> = surfaces.iter().map(|surface| surface.predict(points)).collect();
            self.acquisition.costs(&predictions, direction)
        };
        let candidates = pool.draw(tuning.candidates, rng);
        let candidate_costs = costs(candidates.as_ref());
        let starts = smallest(&candidate_costs, tuning.starts).into_iter().map(|j| candidates.col_as_slice(j));
        let mut ends = columns(pool.cube.dim(), starts);
        let directions = vec![direction.to_vec(); ends.ncols()];
        let differentiate = |points: MatRef<f64>| self.acquisition.differentiate(&surfaces, points, &directions);
        descend(pool, &mut ends, tuning.steps, rng, differentiate);
        let all_costs = [costs(ends.as_ref()), candidate_costs].concat();
        let position = |j: usize| match j.checked_sub(ends.ncols()) {
            None => ends.col_as_slice(j),
            Some(candidate) => candidates.col_as_slice(candidate),
        };
        let is_open = |&j: &usize| history.open(position(j)).is_some();
        smallest(&all_costs, all_costs.len()).into_iter().find(is_open).map(|j| (all_costs[j], position(j).to_vec()))
    }
}
