//! The models of a study together: one for each objective, each constraint on metrics, and failure.

use krige_core::{Allowance, Front, SearchOptions};
use krige_gp::Singular;
use rayon::prelude::*;

use super::failure::FailureModel;
use super::{AroundFit, Model, Surface};
use crate::Tuning;
use crate::history::{History, Output};
use crate::ranking::smallest;

/// A Pareto front stands for itself by this many of its results.
const MOST_ANCHORS: usize = 12;

pub struct Surrogate {
    options: SearchOptions,
    pub tuning: Tuning,
    /// The objectives come first.
    models: Vec<Model>,
    objectives: usize,
    /// Once a trial has failed.
    failure: Option<FailureModel>,
    /// If search weighs cost.
    cost: Option<Model>,
    /// The history's, when the models were made.
    horizon: Option<f64>,
    /// The history's, at the last update.
    pub allowance: Allowance,
}

impl Surrogate {
    pub fn new(options: &SearchOptions, tuning: &Tuning, history: &History) -> Self {
        let outputs =
            (0..history.objectives).map(Output::Objective).chain((0..history.constraints).map(Output::Constraint));
        let models = outputs.map(|output| Model::new(options, tuning, history, output)).collect();
        Self {
            options: options.clone(),
            tuning: *tuning,
            models,
            objectives: history.objectives,
            failure: None,
            cost: None,
            horizon: history.progress.horizon(),
            allowance: Allowance::UNLIMITED,
        }
    }

    /// Forgets all that was learned.
    pub fn reset(&mut self, history: &History) {
        *self = Self::new(&self.options, &self.tuning, history);
    }

    pub fn update(&mut self, history: &History, around_fit: &AroundFit) -> Result<(), Singular> {
        if self.horizon != history.progress.horizon() {
            self.reset(history);
        }
        self.allowance = history.allowance;
        let anchors = self.anchors(history);
        let Self { options, tuning, models, failure, cost, .. } = self;
        if cost.is_none() && history.has_costs {
            *cost = Some(Model::new(options, tuning, history, Output::Cost));
        }
        if history.failures == 0 {
            *failure = None;
        } else if failure.is_none() {
            *failure = Some(FailureModel::new(options, tuning, history));
        }
        let (of_outputs, of_failure) = rayon::join(
            || models.par_iter_mut().chain(cost).try_for_each(|model| model.update(history, &anchors, around_fit)),
            || failure.as_mut().map_or(Ok(()), |model| model.update(history, &anchors, around_fit)),
        );
        of_outputs.and(of_failure)
    }

    /// Has the objectives' models assume that the latest stopped trials would have ended as forecast. Otherwise the
    /// doubt about their ends draws new trials to the same places, only to be stopped again.
    pub fn settle_stopped(&mut self, history: &History) -> Result<(), Singular> {
        for model in &mut self.models[..self.objectives] {
            let mut stopped = Vec::from_iter(model.members.iter().copied().filter(|&it| history.is_stopped(it)));
            stopped.sort_unstable();
            let latest = history.gather(&stopped[stopped.len().saturating_sub(self.tuning.settled)..]);
            model.posterior_mut().assume(latest.as_ref(), &mut |predicted| predicted.mean)?;
        }
        Ok(())
    }

    /// Has the next update choose and fit the members anew, though no result is new.
    pub fn choose_members_again(&mut self) {
        self.models.iter_mut().for_each(Model::expire);
    }

    /// The best results, as the models last rated them, so that a lucky one does not draw them away for good; and
    /// any new best that they have still to rate.
    fn anchors(&self, history: &History) -> Vec<usize> {
        let seen = self.models[0].seen(history);
        let mut best = Vec::from_iter(history.front.keys().filter(|&result| result >= seen));
        if self.objectives > 1 {
            best = history.front.keys().collect();
        } else if seen > 0 {
            best.extend(self.front(history).keys());
        }
        if best.is_empty() {
            // Until a result counts, the latest one is where search has got to.
            best.push(history.len() - 1);
        }
        best.iter().copied().step_by(best.len().div_ceil(MOST_ANCHORS)).collect()
    }

    pub fn objectives(&self) -> &[Model] {
        &self.models[..self.objectives]
    }

    /// The models of the constraints on metrics that know anything. They must predict less than zero.
    pub fn constraints(&self) -> impl Iterator<Item = &Model> {
        self.models[self.objectives..].iter().filter(|model| !model.members.is_empty())
    }

    /// Of the logarithm of a whole trial's seconds.
    pub fn cost(&self) -> Option<&dyn Surface> {
        self.cost.as_ref().filter(|model| !model.members.is_empty()).map(|model| model.posterior() as &dyn Surface)
    }

    /// Failure and cost, as far as they are known. These are neither assumed nor drawn.
    pub fn hazards(&self) -> impl Iterator<Item = &dyn Surface> {
        self.failure.iter().map(|model| model as &dyn Surface).chain(self.cost())
    }

    /// See [`FailureModel::wall`].
    pub fn failure_wall(&self) -> Option<f64> {
        self.failure.as_ref().map(|model| model.wall(&self.tuning))
    }

    /// The objectives, and then the constraints.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.objectives().iter().chain(self.constraints())
    }

    /// Those, and then the hazards: all that an acquisition reads.
    pub fn surfaces(&self) -> Vec<&dyn Surface> {
        self.models().map(|model| model.posterior() as &dyn Surface).chain(self.hazards()).collect()
    }

    /// The models, but without any objective that has no result yet.
    pub fn models_mut(&mut self) -> impl Iterator<Item = &mut Model> {
        self.models.iter_mut().filter(|model| !model.members.is_empty())
    }

    /// The best of the results that count, by the objectives' denoised targets.
    pub fn front(&self, history: &History) -> Front<usize> {
        let estimate = |model: &Model, result: usize| match model.members.iter().position(|&member| member == result) {
            Some(place) => model.estimates[place],
            None => model.scale.target(history.value(model.output, result)),
        };
        let first = &self.models[0];
        if self.objectives == 1 {
            let counting = first.members.iter().zip(&first.estimates).filter(|&(&result, _)| history.counts(result));
            return counting
                .min_by(|a, b| a.1.total_cmp(b.1))
                .map(|(&result, &best)| (result, vec![best]))
                .into_iter()
                .collect();
        }
        // Noise may hide a good result behind the observed front.
        let others = first.members.iter().copied().filter(|&result| history.repeats && history.counts(result));
        let estimates =
            |result: usize| (result, self.objectives().iter().map(|model| estimate(model, result)).collect());
        history.front.keys().chain(others).map(estimates).collect()
    }

    /// The results to search round, best first: by how many constraints they break, and then by the first objective.
    pub fn leaders(&self, history: &History, count: usize) -> Vec<usize> {
        let first = &self.models[0];
        let rank = |(&result, estimate): (&usize, &f64)| estimate + 1e3 * history.breaches(result) as f64;
        let ranks: Vec<f64> = first.members.iter().zip(&first.estimates).map(rank).collect();
        smallest(&ranks, count).into_iter().map(|place| first.members[place]).collect()
    }
}
