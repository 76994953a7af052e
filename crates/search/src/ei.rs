//! Batch expected improvement: one point at a time, each assumed to have a value before the next is chosen.

use faer::{Mat, MatRef};
use krige_core::Lie;
use krige_gp::{Prediction, Sensitivity, Singular};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::Random;
use crate::ascent::descend;
use crate::history::{History, columns};
use crate::log_ei::log_ei;
use crate::model::Model;
use crate::pool::Pool;
use crate::ranking::smallest;

/// Work is cut into a fixed number of shares, so that the result does not depend on the thread count.
const SHARES: usize = 2;
const CANDIDATES: usize = 192;
const STARTS: usize = 4;
const STEPS: usize = 20;
/// A constant lie goes no further than this many standard deviations from the prediction. An incredible one would
/// bend the model far and wide.
const FURTHEST_LIE: f64 = 1.0;
/// A model whose hyperparameters were fitted to its own few points is too sure of itself, by about this factor.
const INFLATION: f64 = 1.7;

pub struct Liar {
    lie: Lie,
    /// The lowest value so far, lies included.
    incumbent: f64,
    best: f64,
    mean: f64,
    worst: f64,
}

impl Liar {
    pub fn new(model: &Model, lie: Lie) -> Self {
        let estimates = || model.estimates.iter().copied();
        let (best, worst) = (estimates().fold(f64::INFINITY, f64::min), estimates().fold(f64::NEG_INFINITY, f64::max));
        Self { lie, incumbent: best, best, mean: estimates().sum::<f64>() / model.estimates.len() as f64, worst }
    }

    /// Has the model assume a value at each of `points`, until its next update.
    pub fn assume(&mut self, model: &mut Model, points: MatRef<f64>) -> Result<(), Singular> {
        let values = model.gp.assume(points, |Prediction { mean, variance }| {
            let sd = variance.sqrt();
            let lie = match self.lie {
                Lie::Best => self.best,
                Lie::Mean => self.mean,
                Lie::Worst => self.worst,
                Lie::Auto | Lie::Believer => mean,
            };
            lie.min(mean + FURTHEST_LIE * sd).max(mean - FURTHEST_LIE * sd)
        })?;
        self.incumbent = values.into_iter().fold(self.incumbent, f64::min);
        Ok(())
    }

    /// The unused position of the highest expected improvement that was found.
    pub fn choose(&self, history: &History, model: &Model, rng: &mut Random) -> Option<Vec<f64>> {
        let pool = Pool::new(history, model);
        let seeds: [u64; SHARES] = rng.random();
        let share = |seed: u64| self.search(history, model, &pool, &mut Random::seed_from_u64(seed));
        let found: Vec<_> = seeds.into_par_iter().filter_map(share).collect();
        found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, position)| position)
    }

    fn search(&self, history: &History, model: &Model, pool: &Pool, rng: &mut Random) -> Option<(f64, Vec<f64>)> {
        let cost = |Prediction { mean, variance }| {
            let predicted = Prediction { mean, variance: INFLATION * variance };
            let Sensitivity { value, by_mean, by_variance } = log_ei(predicted, self.incumbent);
            Sensitivity { value: -value, by_mean: -by_mean, by_variance: -INFLATION * by_variance }
        };
        let costs = |points: &Mat<f64>| {
            model.gp.predict(points.as_ref()).into_iter().map(|p| cost(p).value).collect::<Vec<_>>()
        };
        let candidates = pool.draw(CANDIDATES, rng);
        let candidate_costs = costs(&candidates);
        let starts = smallest(&candidate_costs, STARTS).into_iter().map(|j| candidates.col_as_slice(j));
        let mut ends = columns(pool.cube.dim(), starts);
        descend(pool, &mut ends, STEPS, |points| model.gp.differentiate(points, cost));
        let all_costs = [costs(&ends), candidate_costs].concat();
        let position = |j: usize| if j < STARTS { ends.col_as_slice(j) } else { candidates.col_as_slice(j - STARTS) };
        let is_unused = |&j: &usize| !history.used.contains(&pool.cube.decode(position(j)));
        smallest(&all_costs, all_costs.len()).into_iter().find(is_unused).map(|j| (all_costs[j], position(j).to_vec()))
    }
}
