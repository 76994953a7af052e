//! The policy: it observes trials, proposes points, and judges running trials.

mod proposing;
mod stopping;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use krige_core::{Allowance, Point, Spec, Trial, TrialId};
use krige_gp::Singular;

pub use self::proposing::{Batch, Proposal};
use self::stopping::Judge;
pub use self::stopping::Stop;
use crate::Tuning;
use crate::history::{History, Status};
use crate::model::{AroundFit, Surrogate, untimed};
use crate::space::Design;

/// Takes in trials, and proposes the next.
///
/// If a model fails or panics, space-filling points stand in for that batch, and [`Batch::fallback`] says why.
pub struct Searcher {
    seed: u64,
    may_restart: bool,
    history: History,
    surrogate: Surrogate,
    design: Design,
    /// The study file's start points that may still be untried.
    start: std::vec::IntoIter<Point>,
    around_fit: AroundFit,
    spec: Spec,
    judge: Judge,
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
            seed,
            // Under noise a best result may stand for long by luck, and stopped trials are too cheap to count.
            may_restart: !spec.search.repeats && spec.stopping.is_none(),
            surrogate: Surrogate::new(&spec.search, tuning, &history),
            design: Design::new(spec, &history.cube, seed),
            start: spec.start.clone().into_iter(),
            around_fit: untimed(),
            spec: spec.clone(),
            judge: Judge::default(),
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

    /// Takes in a study's trial, or a change to one, with its learning curve.
    pub fn observe_trial(&mut self, trial: Arc<Trial>) {
        self.observe(trial.id, &trial.params, Status::of(&trial, &self.spec));
        self.observe_curve(trial);
    }

    /// Takes in the learning curve of a trial that has been observed, if the spec has trials stopped early.
    pub fn observe_curve(&mut self, trial: Arc<Trial>) {
        if self.spec.stopping.is_some() {
            self.observe_progress(&trial);
            self.judge.keep(trial);
        }
    }

    /// Says what remains of the study's limits.
    pub fn allow(&mut self, allowance: Allowance) {
        self.history.allowance = allowance;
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

    /// Runs work on the models. If that fails or panics, they are made anew, and the error says why.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Singular>) -> Result<T, String> {
        let outcome = match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(outcome) => outcome.map_err(|singular| singular.to_string()),
            Err(_) => Err("the model panicked".into()),
        };
        outcome.inspect_err(|_| self.surrogate.reset(&self.history))
    }

    /// Each objective's kernel, such as `periodic(x) + linear(x)`, once the model has chosen a point.
    pub fn kernels(&self) -> Vec<String> {
        let fitted = self.surrogate.objectives().iter().filter(|model| !model.members.is_empty());
        fitted.map(|model| self.history.cube.describe(model.hyper())).collect()
    }
}
