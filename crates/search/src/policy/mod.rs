//! The policy: it observes trials, proposes points, and judges running trials.

mod proposing;
mod stopping;

use std::sync::Arc;

use krige_core::{Point, SearchOptions, Spec, Trial, TrialId};

pub use self::proposing::{Batch, Proposal};
use crate::Tuning;
use crate::history::{History, Status};
use crate::model::{AroundFit, Surrogate, untimed};
use crate::space::Design;

/// Takes in trials, and proposes the next.
///
/// If a model fails or panics, space-filling points stand in for that batch, and [`Batch::fallback`] says why.
pub struct Searcher {
    options: SearchOptions,
    seed: u64,
    may_restart: bool,
    history: History,
    surrogate: Surrogate,
    design: Design,
    /// The study file's start points that may still be untried.
    start: std::vec::IntoIter<Point>,
    around_fit: AroundFit,
}

impl Searcher {
    /// It follows the spec's space, constraints and `[search]`; the budget is the caller's to keep.
    pub fn new(spec: &Spec, seed: u64) -> Self {
        Self::tuned(spec, seed, &Tuning::default())
    }

    /// With other constants than the default ones, for an experiment.
    pub fn tuned(spec: &Spec, seed: u64, tuning: &Tuning) -> Self {
        let history = History::new(spec);
        Self {
            options: spec.search.clone(),
            seed,
            // Under noise a best result may stand for long by luck, and stopped trials are too cheap to count.
            may_restart: !spec.search.repeats && spec.stopping.is_none(),
            surrogate: Surrogate::new(&spec.search, tuning, &history),
            design: Design::new(spec, &history.cube, seed),
            start: spec.start.clone().into_iter(),
            around_fit: untimed(),
            history,
        }
    }

    /// Has every fit run inside `around_fit`.
    pub fn around_each_fit(self, around_fit: AroundFit) -> Self {
        Self { around_fit, ..self }
    }

    /// Takes in a trial, or a change to one. Report each proposal as pending before asking for more.
    pub fn observe(&mut self, id: TrialId, point: &Point, status: Status) {
        self.history.observe(id, point, status);
    }

    /// Takes in a pending trial's latest step, and its losses there.
    pub fn observe_progress(&mut self, id: TrialId, step: f64, losses: Vec<f64>) {
        self.history.pending.entry(id).and_modify(|trial| trial.reached = Some((step, losses)));
    }

    /// `count` points that keep the constraints on parameters, unless the space runs out.
    /// Without `repeats`, none has been proposed or observed before.
    pub fn propose(&mut self, count: usize) -> Vec<Proposal> {
        self.complete(Batch::new(count, 0)).proposals
    }

    /// Works on a batch until it is done.
    pub fn complete(&mut self, mut batch: Batch) -> Batch {
        while !batch.is_done() {
            self.advance(&mut batch);
        }
        batch
    }

    /// Whether `trial`, one of `trials`, should stop at the end of its progress. `stopped` of them have been.
    ///
    /// A trial that no other has beaten at any step goes on. The rules need no model, so this needs no searcher.
    pub fn judge(spec: &Spec, trials: &[Arc<Trial>], trial: &Trial, stopped: u32) -> bool {
        stopping::is_hopeless(spec, trials, trial, stopped)
    }

    /// Each objective's kernel, such as `periodic(x) + linear(x)`, once the model has chosen a point.
    pub fn kernels(&self) -> Vec<String> {
        let fitted = self.surrogate.objectives().iter().filter(|model| !model.members.is_empty());
        fitted.map(|model| self.history.cube.describe(model.hyper())).collect()
    }
}
