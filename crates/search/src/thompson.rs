//! Thompson sampling: each point minimises its own function drawn from the posterior.

use faer::{Mat, MatRef};
use krige_gp::Paths;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::Random;
use crate::ascent::descend;
use crate::history::{History, columns};
use crate::hypervolume::bounds;
use crate::model::Model;
use crate::pool::Pool;
use crate::ranking::smallest;
use crate::surrogate::Surrogate;

/// Paths that share their cosines and their candidates, and so one thread.
const PATHS_PER_SHARE: usize = 16;
const WAVES: usize = 256;
const CANDIDATES: usize = 192;
/// The minimum of a true draw lies where the model knows least, far too often; a tempered one searches better.
const SPREAD: f64 = 0.6;
const STEPS: usize = 12;
/// Candidates kept for a path whose minimum turns out to be taken.
const RUNNERS_UP: usize = 24;
/// How steeply a draw's cost rises where the draw of a constraint or of failure is above its ceiling.
const PENALTY: f64 = 20.0;

/// Turns one draw from each model into a cost.
struct Costing {
    /// For each of several objectives: its steepness, its value at the reference point, and its range up to that.
    frame: Vec<(f64, f64, f64)>,
    objectives: usize,
    ceilings: Vec<f64>,
}

impl Costing {
    fn new(history: &History, surrogate: &Surrogate) -> Self {
        let models = surrogate.objectives();
        let frame = |(model, (ideal, reference)): (&Model, (f64, f64))| {
            let in_units = |target: f64| (model.scale.steepness() * target).exp();
            (model.scale.steepness(), in_units(reference), (in_units(reference) - in_units(ideal)).max(1e-12))
        };
        let bounds = if models.len() > 1 { bounds(models, &surrogate.front(history)) } else { Vec::new() };
        Self {
            frame: models.iter().zip(bounds).map(frame).collect(),
            objectives: models.len(),
            ceilings: surrogate.limits().map(|model| model.ceiling).collect(),
        }
    }

    /// With several objectives, each draw goes as far as it can along its own `direction` from the reference point,
    /// which on average is to gain hypervolume. Replaces `values` by the cost's derivatives by them.
    fn cost(&self, values: &mut [f64], direction: &[f64]) -> f64 {
        let (objectives, limits) = values.split_at_mut(self.objectives);
        let mut cost = objectives[0];
        let (mut furthest, mut slope) = (0, 1.0);
        for (j, (&(steepness, reference, range), share)) in self.frame.iter().zip(direction).enumerate() {
            let value = (steepness * objectives[j]).min(50.0).exp();
            let reach = (value - reference) / (range * share);
            if j == 0 || reach > cost {
                (cost, furthest, slope) = (reach, j, steepness * value / (range * share));
            }
        }
        objectives.fill(0.0);
        objectives[furthest] = slope;
        for (limit, &ceiling) in limits.iter_mut().zip(&self.ceilings) {
            cost += PENALTY * (*limit - ceiling).max(0.0);
            *limit = if *limit > ceiling { PENALTY } else { 0.0 };
        }
        cost
    }
}

/// For each of `count` draws, positions from the best down.
pub fn rankings(history: &History, surrogate: &Surrogate, count: usize, rng: &mut Random) -> Vec<Vec<Vec<f64>>> {
    let (pool, costing) = (Pool::new(history, surrogate), Costing::new(history, surrogate));
    let models = surrogate.objectives().iter().chain(surrogate.limits());
    let models: Vec<_> = models.map(|model| (model, surrogate.known(model, history))).collect();
    let shares: Vec<(usize, u64)> =
        (0..count).step_by(PATHS_PER_SHARE).map(|first| (PATHS_PER_SHARE.min(count - first), rng.random())).collect();
    let share = |(count, seed): (usize, u64)| {
        let rng = &mut Random::seed_from_u64(seed);
        let paths: Vec<Paths> = models
            .iter()
            .map(|(model, known)| Paths::draw(&model.gp, known.as_ref(), count, WAVES, SPREAD, rng))
            .collect();
        let mut direction =
            |_| costing.frame.iter().map(|_| rng.sample::<f64, _>(StandardNormal).abs() + 1e-3).collect();
        let directions: Vec<Vec<f64>> = (0..count).map(&mut direction).collect();
        let candidates = pool.draw(CANDIDATES, rng);
        let values: Vec<_> = paths.iter().map(|paths| paths.values(candidates.as_ref())).collect();
        let mut drawn = vec![0.0; paths.len()];
        let mut rank = |path: usize| {
            let cost = |j: usize| {
                drawn.iter_mut().zip(&values).for_each(|(drawn, values)| *drawn = values[(j, path)]);
                costing.cost(&mut drawn, &directions[path])
            };
            smallest(&(0..CANDIDATES).map(cost).collect::<Vec<_>>(), RUNNERS_UP)
        };
        let ranked: Vec<Vec<usize>> = (0..count).map(&mut rank).collect();
        let mut ends = columns(pool.cube.dim(), ranked.iter().map(|ranks| candidates.col_as_slice(ranks[0])));
        descend(&pool, &mut ends, STEPS, rng, |points| differentiate(&paths, &costing, &directions, points));
        let ranking = |(path, ranks): (usize, &Vec<usize>)| {
            let runners_up = ranks.iter().map(|&j| candidates.col_as_slice(j));
            std::iter::once(ends.col_as_slice(path)).chain(runners_up).map(<[f64]>::to_vec).collect()
        };
        ranked.iter().enumerate().map(ranking).collect::<Vec<_>>()
    };
    shares.into_par_iter().flat_map_iter(share).collect()
}

/// The cost of draw j at point j, and its gradient.
fn differentiate(
    paths: &[Paths],
    costing: &Costing,
    directions: &[Vec<f64>],
    points: MatRef<f64>,
) -> (Vec<f64>, Mat<f64>) {
    let own: Vec<usize> = (0..points.ncols()).collect();
    let parts: Vec<_> = paths.iter().map(|paths| paths.differentiate(&own, points)).collect();
    let mut gradients = Mat::zeros(points.nrows(), points.ncols());
    let mut cost = |j: usize| {
        let mut drawn: Vec<f64> = parts.iter().map(|(values, _)| values[j]).collect();
        let cost = costing.cost(&mut drawn, &directions[j]);
        for (weight, (_, slopes)) in drawn.iter().zip(&parts) {
            gradients
                .col_as_slice_mut(j)
                .iter_mut()
                .zip(slopes.col_as_slice(j))
                .for_each(|(sum, slope)| *sum += weight * slope);
        }
        cost
    };
    (own.iter().map(|&j| cost(j)).collect(), gradients)
}
