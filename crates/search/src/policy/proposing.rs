//! Chooses the method for each point of a batch, and works on the batch a slice at a time.

use krige_core::{Lie, Origin, Point, Spec, Strategy};
use krige_gp::Singular;
use rand::SeedableRng;

use super::Searcher;
use crate::acquisition::Caution;
use crate::batch::{Liar, MOST_ASSUMED, thompson};
use crate::history::History;
use crate::{Random, Tuning};

/// A slice has so many points by an acquisition, or so many by Thompson sampling: a fraction of a second's work.
const SCORED_PER_SLICE: usize = 32;
const DRAWN_PER_SLICE: usize = 1024;
/// The most successes in a row that a second chance waits for.
const LONGEST_WAIT: usize = 24;
/// So many results show how much of the space fails.
const FIRST_RESULTS: usize = 16;

/// A point to try.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    /// [`krige_core::Space::named`] gives its values.
    pub point: Point,
    /// How it was chosen.
    pub origin: Origin,
}

/// Points that are asked for together. Until it is done, its searcher may only [advance](Searcher::advance) it.
pub struct Batch {
    /// Those that have been chosen so far.
    pub proposals: Vec<Proposal>,
    /// Why the model was passed over, if it was.
    pub fallback: Option<String>,
    count: usize,
    backlog: usize,
    rng: Random,
    stage: Stage,
}

enum Stage {
    New,
    /// So many more points are to come from the liar, and then the rest from Thompson sampling if `draws`.
    Scoring {
        liar: Liar,
        left: usize,
        draws: bool,
    },
    Drawing {
        left: usize,
    },
    /// Whatever is missing is chosen without a model.
    Filling,
    Done,
}

impl Batch {
    /// Of `count` points, with `backlog` more waited for after them. The more there are, the cheaper the method.
    pub fn new(count: usize, backlog: usize) -> Self {
        Self { proposals: Vec::new(), fallback: None, count, backlog, rng: Random::seed_from_u64(0), stage: Stage::New }
    }

    /// How many points were asked for. A batch that is done has fewer only if the space has run out.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether it will get no more points.
    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    fn missing(&self) -> usize {
        self.count - self.proposals.len()
    }
}

impl Searcher {
    /// Does one slice of the work on `batch`, so that a caller may do other things in between, or give up.
    /// Points are the same however long the pauses are. A searcher whose batch was given up counts its points as used.
    pub fn advance(&mut self, batch: &mut Batch) {
        let stage = std::mem::replace(&mut batch.stage, Stage::Filling);
        let is_modelled = !matches!(stage, Stage::New) || self.begin(batch);
        if is_modelled && let Err(cause) = self.guarded(|searcher| searcher.by_model(stage, batch)) {
            batch.fallback = Some(format!("{cause} at {} results, so Sobol points stood in", self.history.len()));
        }
        if matches!(batch.stage, Stage::Filling) {
            self.by_design(batch.count, batch);
            batch.stage = Stage::Done;
        }
    }

    /// Takes the start points and the initial trials. Returns whether a model is to choose the rest.
    fn begin(&mut self, batch: &mut Batch) -> bool {
        let history = &mut self.history;
        history.backlog = batch.backlog;
        // A stream for each size of history, so that a restarted study does not draw the same numbers again.
        let repeated = if self.spec.search.repeats { history.highest_id.into() } else { 0 };
        batch.rng = Random::seed_from_u64(self.seed);
        batch.rng.set_stream(history.used.len() as u64 + repeated);
        let untried = self.start.by_ref().filter(|point| history.used.insert(point.clone()));
        batch.proposals.extend(untried.take(batch.count).map(|point| Proposal { point, origin: Origin::Start }));
        self.restart_if_stalled();

        let initial = self.spec.search.initial_trials.map(|trials| trials as usize);
        let tried = self.history.used.len().max(self.history.len() + self.history.pending.len());
        let planned = batch.proposals.len() + initial.unwrap_or(0).saturating_sub(tried);
        self.by_design(planned.min(batch.count), batch);
        let fewest = initial.unwrap_or(usize::MAX).min(History::FEWEST_RESULTS);
        self.history.is_informed(fewest) && batch.missing() > 0 && self.spec.search.strategy.uses_model()
    }

    /// The model cannot see past its neighbourhood, so this is how a long study leaves a local optimum.
    fn restart_if_stalled(&mut self) {
        let tuning = &self.surrogate.tuning;
        let last_progress = self.history.last_progress;
        let patience = last_progress.max(tuning.patience + tuning.patience_per_worker * self.history.concurrency());
        // A fresh start forgets where trials fail. Where most do, that brings a run of failures which pauses the study.
        let is_safe = !self.history.began_by_failing(FIRST_RESULTS);
        if self.may_restart && is_safe && self.history.len() > last_progress + patience {
            self.history.start_afresh();
            self.surrogate.reset(&self.history);
        }
    }

    /// Fills the batch up to `count` points.
    fn by_design(&mut self, count: usize, batch: &mut Batch) {
        let is_first_wave = self.history.len() < History::FEWEST_RESULTS
            && self.spec.search.initial_trials.is_none()
            && self.spec.search.strategy.uses_model();
        let width = if is_first_wave { self.surrogate.tuning.first_wave_width } else { 1.0 };
        let History { cube, used, .. } = &mut self.history;
        while batch.proposals.len() < count
            && let Some((point, origin)) = self.design.next(cube, used, width, &mut batch.rng)
        {
            batch.proposals.push(Proposal { point, origin });
        }
    }

    /// Sets the batch's next stage, unless that is to fill it.
    fn by_model(&mut self, mut stage: Stage, batch: &mut Batch) -> Result<(), Singular> {
        if matches!(stage, Stage::New) {
            stage = self.plan(batch)?;
        }
        if let Stage::Scoring { liar, left, draws } = &mut stage {
            let count = SCORED_PER_SLICE.min(*left);
            self.score(liar, count, batch)?;
            *left -= count;
            if *left == 0 {
                stage = Stage::Drawing { left: if *draws { batch.missing() } else { 0 } };
            }
        }
        if let Stage::Drawing { left } = &mut stage {
            let count = DRAWN_PER_SLICE.min(*left);
            self.draw(count, batch)?;
            *left -= count;
            if *left == 0 {
                stage = Stage::Filling;
            }
        }
        batch.stage = stage;
        Ok(())
    }

    /// Brings the models up to date, and has them assume the running trials.
    fn plan(&mut self, batch: &mut Batch) -> Result<Stage, Singular> {
        let Self { history, surrogate, spec: Spec { search: options, .. }, .. } = self;
        surrogate.update(history, &self.around_fit)?;
        let most_for_auto = surrogate.tuning.pending_for_improvement;
        let scored = match options.strategy {
            Strategy::Thompson => 0,
            Strategy::Auto => batch.missing().min(most_for_auto.saturating_sub(history.concurrency())),
            _ => batch.missing(),
        };
        let lie = match options.lie {
            _ if scored == 0 => Lie::Believer,
            // Only a disappointment moves the mean's minimum elsewhere.
            Lie::Auto if options.strategy == Strategy::Mean => Lie::Worst,
            lie => lie,
        };
        let mut liar = Liar::new(options, lie, history, surrogate, &mut batch.rng)?;
        surrogate.settle_stopped(history)?;
        let latest = history.pending.values().rev().take(if scored > 0 { MOST_ASSUMED } else { most_for_auto });
        let started = batch.proposals.iter().filter_map(|it| history.cube.encode(&it.point)).take(most_for_auto);
        let running = Vec::from_iter(latest.rev().cloned().chain(started));
        if running.len() < MOST_ASSUMED {
            liar.assume(history, surrogate, &running)?;
        } else {
            liar.assume_drawn(history, surrogate, &running, &mut batch.rng)?;
        }
        Ok(Stage::Scoring { liar, left: scored, draws: scored < batch.missing() })
    }

    fn score(&mut self, liar: &mut Liar, count: usize, batch: &mut Batch) -> Result<(), Singular> {
        let Self { history, surrogate, spec: Spec { search: options, .. }, .. } = self;
        for _ in 0..count {
            if liar.assumed.len() >= MOST_ASSUMED {
                let fresh = Liar::new(options, liar.lie, history, surrogate, &mut batch.rng)?;
                let full = std::mem::replace(liar, fresh);
                liar.assume_drawn(history, surrogate, &full.assumed, &mut batch.rng)?;
            }
            let is_due = is_second_chance_due(history, &surrogate.tuning, batch.proposals.len(), 1);
            liar.acquisition.set_caution(if is_due { Caution::SecondChance } else { Caution::Usual }, surrogate);
            let Some(position) = liar.choose(history, surrogate, &mut batch.rng) else { continue };
            batch.proposals.extend(history.claim(&position).map(|point| Proposal { point, origin: liar.origin }));
            if batch.missing() > 0 {
                liar.assume(history, surrogate, &[position])?;
            }
        }
        Ok(())
    }

    fn draw(&mut self, count: usize, batch: &mut Batch) -> Result<(), Singular> {
        let Self { history, surrogate, .. } = self;
        let is_due = is_second_chance_due(history, &surrogate.tuning, batch.proposals.len(), count);
        let second_chances = usize::from(is_due);
        let mut minima = Vec::new();
        for (count, caution) in [(count - second_chances, Caution::Usual), (second_chances, Caution::SecondChance)] {
            if count > 0 {
                minima.extend(thompson::minimise(history, surrogate, count, caution, &mut batch.rng)?);
            }
        }
        for minimum in minima {
            let point = minimum.positions.iter().find_map(|position| history.claim(position));
            batch.proposals.extend(point.map(|point| Proposal { point, origin: Origin::Thompson }));
        }
        Ok(())
    }
}

/// Whether one of the next `count` points, after the batch's `chosen`, may go where trials have failed. One in so many
/// may, while none of as many has failed. The more failures, the less likely that they were bad luck.
fn is_second_chance_due(history: &History, tuning: &Tuning, chosen: usize, count: usize) -> bool {
    let wait = (tuning.second_chance_wait * history.failures).min(LONGEST_WAIT);
    let earlier = history.len() + history.pending.len() + chosen;
    wait > 0 && earlier.next_multiple_of(wait) < earlier + count && history.failures_within(wait) == 0
}
