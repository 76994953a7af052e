//! Thompson sampling: each point minimises its own function drawn from the posterior.

use faer::{Mat, MatRef};
use krige_gp::{Prediction, Sensitivity, Singular};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::ascent::descend;
use super::candidates::Pool;
use crate::Random;
use crate::acquisition::{Acquisition, Bound, Caution};
use crate::history::History;
use crate::model::{Draws, Surface, Surrogate};
use crate::ranking::smallest;
use crate::space::columns;

/// Draws that share their cosines and their candidates, and so one thread.
const DRAWS_PER_SHARE: usize = 16;
/// Candidates kept for a draw whose minimum turns out to be taken.
const RUNNERS_UP: usize = 24;
/// Only a bold draw is lowest where every trial has failed, and nothing is known of the objective.
const SECOND_CHANCE_SPREAD: f64 = 2.0;

/// What was found of one draw.
pub struct Minimum {
    pub cost: f64,
    /// From the best down.
    pub positions: Vec<Vec<f64>>,
}

/// Draws `count` functions, and finds where each is lowest.
pub fn minimise(
    history: &History,
    surrogate: &Surrogate,
    count: usize,
    caution: Caution,
    rng: &mut Random,
) -> Result<Vec<Minimum>, Singular> {
    let pool = Pool::new(history, surrogate);
    let mut acquisition = Acquisition::new(Bound::new(0.0, history, surrogate), 1.0, surrogate);
    acquisition.set_caution(caution, surrogate);
    let spread = if caution == Caution::Usual { surrogate.tuning.draw_spread } else { SECOND_CHANCE_SPREAD };
    let shares: Vec<(usize, u64)> =
        (0..count).step_by(DRAWS_PER_SHARE).map(|first| (DRAWS_PER_SHARE.min(count - first), rng.random())).collect();
    let share =
        |(count, seed)| minimise_share(surrogate, &pool, &acquisition, count, spread, &mut Random::seed_from_u64(seed));
    Ok(shares.into_par_iter().map(share).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn minimise_share(
    surrogate: &Surrogate,
    pool: &Pool,
    acquisition: &Acquisition,
    count: usize,
    spread: f64,
    rng: &mut Random,
) -> Result<Vec<Minimum>, Singular> {
    let tuning = &surrogate.tuning;
    let candidates = pool.draw(tuning.candidates, rng);
    let draws = surrogate.models().map(|it| it.posterior().draw(candidates.as_ref(), count, spread, rng));
    let draws: Vec<Box<dyn Draws>> = draws.collect::<Result<_, _>>()?;
    let directions: Vec<Vec<f64>> = (0..count).map(|_| acquisition.merit.direction(rng)).collect();

    let values: Vec<_> = draws.iter().map(|draws| draws.values(candidates.as_ref())).collect();
    // Failure is not drawn: half of all trials at a drawn edge would fail.
    let hazards = Vec::from_iter(surrogate.hazards().map(|hazard| hazard.predict(candidates.as_ref())));
    let rank = |draw: usize| {
        let drawn = values.iter().map(|values| certain(values.col_as_slice(draw)));
        let predictions = Vec::from_iter(drawn.chain(hazards.clone()));
        smallest(&acquisition.costs(&predictions, &directions[draw]), RUNNERS_UP)
    };
    let ranked: Vec<Vec<usize>> = (0..count).map(rank).collect();

    let differentiate = |points: MatRef<f64>| {
        let tangents: Vec<_> = draws.iter().map(|draws| Tangents(draws.tangents(points))).collect();
        let surfaces: Vec<_> = tangents.iter().map(|it| it as &dyn Surface).chain(surrogate.hazards()).collect();
        acquisition.differentiate(&surfaces, points, &directions)
    };
    let mut ends = columns(pool.cube.dim(), ranked.iter().map(|ranks| candidates.col_as_slice(ranks[0])));
    let costs = descend(pool, &mut ends, tuning.draw_steps, rng, differentiate);
    let minimum = |(draw, ranks): (usize, &Vec<usize>)| {
        let runners_up = ranks.iter().map(|&j| candidates.col_as_slice(j));
        let positions = std::iter::once(ends.col_as_slice(draw)).chain(runners_up);
        Minimum { cost: costs[draw], positions: positions.map(<[f64]>::to_vec).collect() }
    };
    Ok(ranked.iter().enumerate().map(minimum).collect())
}

fn certain(values: &[f64]) -> Vec<Prediction> {
    values.iter().map(|&mean| Prediction { mean, variance: 0.0 }).collect()
}

/// Drawn functions' values and gradients. It answers only for the points at which they were taken.
struct Tangents((Vec<f64>, Mat<f64>));

impl Surface for Tangents {
    fn predict(&self, _points: MatRef<f64>) -> Vec<Prediction> {
        certain(&self.0.0)
    }

    fn differentiate(
        &self,
        points: MatRef<f64>,
        score: &dyn Fn(usize, Prediction) -> Sensitivity,
    ) -> (Vec<f64>, Mat<f64>) {
        let scores: Vec<_> = self.predict(points).into_iter().enumerate().map(|(j, it)| score(j, it)).collect();
        let gradients = Mat::from_fn(points.nrows(), points.ncols(), |i, j| scores[j].by_mean * self.0.1[(i, j)]);
        (scores.iter().map(|score| score.value).collect(), gradients)
    }
}
