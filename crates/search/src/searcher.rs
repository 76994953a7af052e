//! Chooses the method for each new point.

use std::sync::Arc;

use krige_core::{Lie, Origin, Point, SearchOptions, Spec, Strategy, TrialId};
use krige_gp::Singular;
use rand::SeedableRng;

use crate::cube::Cube;
use crate::design::{self, Grid, Sobol};
use crate::ei::Liar;
use crate::history::{History, Status, columns};
use crate::model::{AroundFit, Model};
use crate::{Random, thompson};

/// The model needs this many results.
const FEWEST_RESULTS: usize = 4;
/// Each assumed trial makes the model larger, so `auto` turns to Thompson sampling once this many are out.
/// Its draws differ by chance, and it assumes only the latest so many.
const MOST_PENDING_FOR_EI: usize = 128;
/// The most running trials that `ei` by itself assumes.
const MOST_ASSUMED: usize = 2048;
/// Search starts afresh after this many results without a better one, or as many as it took to find the best.
const LEAST_PATIENCE: usize = 300;
/// Progress comes by rounds, so with many workers it also waits for so many results of each.
const ROUNDS_OF_PATIENCE: usize = 8;
/// The share of each range that the first wave covers: a random point is good far more often there than by a wall.
const FIRST_WAVE_WIDTH: f64 = 0.6;

#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub point: Point,
    pub origin: Origin,
}

pub struct Searcher {
    options: SearchOptions,
    seed: u64,
    history: History,
    model: Model,
    sobol: Option<Sobol>,
    grid: Grid,
    fallback: Option<String>,
    around_fit: AroundFit,
}

impl Searcher {
    pub fn new(spec: &Spec, seed: u64) -> Self {
        let cube = Cube::new(spec.space.clone());
        let (model, grid) = (Model::new(&cube, spec.search.kernel), Grid::new(&cube, spec.budget));
        let (history, around_fit) = (History::new(cube), Arc::new(|fit: &mut dyn FnMut()| fit()));
        Self { options: spec.search, seed, history, model, sobol: None, grid, fallback: None, around_fit }
    }

    pub fn around_each_fit(self, around_fit: AroundFit) -> Self {
        Self { around_fit, ..self }
    }

    /// Takes in a trial, or a change to one. Report each proposal as pending before asking for more.
    pub fn observe(&mut self, id: TrialId, point: &Point, status: Status) {
        self.history.observe(id, point, status);
    }

    /// Why the model was passed over since the last call, if it was.
    pub fn take_fallback(&mut self) -> Option<String> {
        self.fallback.take()
    }

    /// Points that have never been proposed or observed: `count` of them, unless the space runs out.
    pub fn propose(&mut self, count: usize) -> Vec<Proposal> {
        // A stream for each size of history, so that a restarted study does not draw the same numbers again.
        let mut rng = Random::seed_from_u64(self.seed);
        rng.set_stream(self.history.used.len() as u64);
        let mut batch = Vec::with_capacity(count);
        self.start_afresh_if_stalled();
        let (low, high) = self.history.extremes;
        let is_informed = self.history.len() >= FEWEST_RESULTS && low < high && self.history.cube.dim() > 0;
        if is_informed
            && matches!(self.options.strategy, Strategy::Auto | Strategy::Ei | Strategy::Thompson)
            && let Err(error) = self.by_model(count, &mut batch, &mut rng)
        {
            self.fallback = Some(format!("{error} at {} results, so Sobol points stood in", self.history.len()));
            self.model = Model::new(&self.history.cube, self.options.kernel);
        }
        while batch.len() < count
            && let Some(proposal) = self.by_design(&mut rng)
        {
            batch.push(proposal);
        }
        batch
    }

    /// The model cannot see past its neighbourhood, so this is how a long study leaves a local optimum.
    fn start_afresh_if_stalled(&mut self) {
        let History { hopeful_at, ref pending, .. } = self.history;
        if self.history.len() > hopeful_at + hopeful_at.max(LEAST_PATIENCE + ROUNDS_OF_PATIENCE * pending.len()) {
            self.history.start_afresh();
            self.model = Model::new(&self.history.cube, self.options.kernel);
        }
    }

    fn by_design(&mut self, rng: &mut Random) -> Option<Proposal> {
        let history = &mut self.history;
        let from = |origin| move |point| Proposal { point, origin };
        let planned = match self.options.strategy {
            Strategy::Grid => return self.grid.next(history).map(from(Origin::Grid)),
            Strategy::Random => None,
            strategy if strategy != Strategy::Sobol && history.used.is_empty() => design::centre(history, rng),
            strategy => {
                let width =
                    if strategy != Strategy::Sobol && history.len() < FEWEST_RESULTS { FIRST_WAVE_WIDTH } else { 1.0 };
                self.sobol.get_or_insert_with(|| Sobol::new(self.seed, history.used.len() as u32)).next(history, width)
            }
        };
        planned.map(from(Origin::Sobol)).or_else(|| design::random(history, rng).map(from(Origin::Random)))
    }

    fn by_model(&mut self, count: usize, batch: &mut Vec<Proposal>, rng: &mut Random) -> Result<(), Singular> {
        let Self { history, model, options, .. } = self;
        model.update(history, &self.around_fit)?;
        let dim = history.cube.dim();
        let by_ei = match options.strategy {
            Strategy::Ei => count,
            Strategy::Auto => count.min(MOST_PENDING_FOR_EI.saturating_sub(history.pending.len())),
            _ => 0,
        };
        let mut liar = Liar::new(model, if by_ei > 0 { options.lie } else { Lie::Believer });
        let latest = history.pending.values().rev().take(if by_ei > 0 { MOST_ASSUMED } else { MOST_PENDING_FOR_EI });
        let mut assumed: Vec<Vec<f64>> = latest.rev().cloned().collect();
        liar.assume(model, columns(dim, assumed.iter().map(Vec::as_slice)).as_ref())?;

        for _ in 0..by_ei {
            let Some(position) = liar.choose(history, model, rng) else { continue };
            batch.extend(history.claim(&position).map(|point| Proposal { point, origin: Origin::Ei }));
            if batch.len() < count {
                liar.assume(model, columns(dim, [position.as_slice()]).as_ref())?;
                assumed.push(position);
            }
        }
        if by_ei < count {
            let members = model.members.iter().map(|&result| history.position(result));
            let known = columns(dim, members.chain(assumed.iter().map(Vec::as_slice)));
            for ranking in thompson::rankings(history, model, known.as_ref(), count - batch.len(), rng) {
                let point = ranking.iter().find_map(|position| history.claim(position));
                batch.extend(point.map(|point| Proposal { point, origin: Origin::Thompson }));
            }
        }
        Ok(())
    }
}
