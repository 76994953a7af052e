//! Thompson sampling: each point minimises its own function drawn from the posterior.

use faer::MatRef;
use krige_gp::Paths;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::Random;
use crate::ascent::descend;
use crate::history::{History, columns};
use crate::model::Model;
use crate::pool::Pool;
use crate::ranking::smallest;

/// Paths that share their cosines and their candidates, and so one thread.
const PATHS_PER_SHARE: usize = 16;
const WAVES: usize = 256;
const CANDIDATES: usize = 192;
/// The minimum of a true draw lies where the model knows least, far too often; a tempered one searches better.
const SPREAD: f64 = 0.6;
const STEPS: usize = 12;
/// Candidates kept for a path whose minimum turns out to be taken.
const RUNNERS_UP: usize = 24;

/// For each of `count` draws, positions from the best down. `known` holds the GP's own points.
pub fn rankings(
    history: &History,
    model: &Model,
    known: MatRef<f64>,
    count: usize,
    rng: &mut Random,
) -> Vec<Vec<Vec<f64>>> {
    let pool = Pool::new(history, model);
    let shares: Vec<(usize, u64)> =
        (0..count).step_by(PATHS_PER_SHARE).map(|first| (PATHS_PER_SHARE.min(count - first), rng.random())).collect();
    let share = |(count, seed): (usize, u64)| {
        let rng = &mut Random::seed_from_u64(seed);
        let paths = Paths::draw(&model.gp, known, count, WAVES, SPREAD, rng);
        let candidates = pool.draw(CANDIDATES, rng);
        let values = paths.values(candidates.as_ref());
        let ranked: Vec<Vec<usize>> = (0..count).map(|path| smallest(values.col_as_slice(path), RUNNERS_UP)).collect();
        let mut ends = columns(pool.cube.dim(), ranked.iter().map(|ranks| candidates.col_as_slice(ranks[0])));
        let own: Vec<usize> = (0..count).collect();
        descend(&pool, &mut ends, STEPS, |points| paths.differentiate(&own, points));
        let ranking = |(path, ranks): (usize, &Vec<usize>)| {
            let runners_up = ranks.iter().map(|&j| candidates.col_as_slice(j));
            std::iter::once(ends.col_as_slice(path)).chain(runners_up).map(<[f64]>::to_vec).collect()
        };
        ranked.iter().enumerate().map(ranking).collect::<Vec<_>>()
    };
    shares.into_par_iter().flat_map_iter(share).collect()
}
