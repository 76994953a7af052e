//! Runs a study's search on rayon, beside its task, so that neither a slow batch nor judging delays another call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use krige_core::{Point, Spec, Trial, TrialId};
use krige_search::{Batch, Searcher, Status, Stop};
use krige_study::Study;
use tokio::sync::oneshot;

use crate::metrics::StudyMetrics;
use crate::threads::search_threads;
use crate::verdicts::{Round, Verdicts};

pub type Observations = Vec<(TrialId, Point, Status)>;

pub fn observations<'a>(
    spec: &'a Spec,
    trials: &'a [Arc<Trial>],
) -> impl Iterator<Item = (TrialId, Point, Status)> + 'a {
    trials.iter().map(|trial| (trial.id, trial.params.clone(), Status::of(trial, spec)))
}

enum State {
    /// The next batch builds a searcher from all the trials.
    Unbuilt,
    Idle(Box<Searcher>),
    /// A slice of a batch is being worked on. Each is a job of its own, so other studies get their turn in between.
    Working(oneshot::Receiver<(Box<Searcher>, Box<Batch>)>),
    BetweenSlices(Box<Searcher>, Box<Batch>),
    Judging(oneshot::Receiver<(Box<Searcher>, Vec<Stop>)>, Round),
}

pub struct Search {
    state: State,
    /// What the searcher was built from; `None` while there is no searcher.
    spec: Option<Arc<Spec>>,
    /// Changes that the searcher has not seen.
    unseen: Vec<Arc<Trial>>,
    pub verdicts: Verdicts,
    /// Judging and batches take turns, so that neither can keep the other waiting.
    has_just_judged: bool,
    /// When the latest batch was begun.
    began: Instant,
    pub fallback: Option<String>,
    /// What a learned kernel had come to at the last batch.
    pub kernels: Vec<String>,
    metrics: StudyMetrics,
}

impl Search {
    pub fn new(metrics: StudyMetrics) -> Self {
        Self {
            state: State::Unbuilt,
            spec: None,
            unseen: Vec::new(),
            verdicts: Verdicts::default(),
            has_just_judged: false,
            began: Instant::now(),
            fallback: None,
            kernels: Vec::new(),
            metrics,
        }
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.state, State::Working(_) | State::BetweenSlices(..))
    }

    pub fn note(&mut self, changed: &[Arc<Trial>]) {
        if self.spec.is_some() {
            self.unseen.extend_from_slice(changed);
        }
    }

    /// Goes on with the work under way. Otherwise it judges the trials that wait for that, or starts on `wanted`
    /// points, with `backlog` more to follow.
    pub fn start(&mut self, study: &Study, wanted: usize, backlog: usize) {
        let is_current = self.spec.as_ref().is_some_and(|built| Arc::ptr_eq(built, study.spec()));
        let searcher = match std::mem::replace(&mut self.state, State::Unbuilt) {
            working @ (State::Working(_) | State::Judging(..)) => return self.state = working,
            // Once most of a batch is no longer wanted, it is given up, with the searcher that counts its points as used.
            State::BetweenSlices(searcher, batch) if is_current && 2 * wanted >= batch.count() => {
                return self.work_on(batch, || searcher);
            }
            State::Idle(searcher) if is_current => Some(searcher),
            _ => None,
        };
        if self.verdicts.is_wanted() && !(self.has_just_judged && wanted > 0) {
            self.judge(study, searcher);
        } else if wanted > 0 {
            let prepare = self.preparation(study, searcher);
            self.began = Instant::now();
            self.has_just_judged = false;
            self.work_on(Box::new(Batch::new(wanted, backlog)), prepare);
        } else if let Some(searcher) = searcher {
            self.state = State::Idle(searcher);
        } else {
            self.spec = None;
            self.unseen.clear();
        }
    }

    /// The work that brings a searcher up to date, or builds one.
    fn preparation(
        &mut self,
        study: &Study,
        searcher: Option<Box<Searcher>>,
    ) -> impl FnOnce() -> Box<Searcher> + Send + use<> {
        let spec = study.spec().clone();
        let seed = study.record().seed;
        let allowance = study.allowance();
        let mut unseen = std::mem::take(&mut self.unseen);
        if searcher.is_none() {
            unseen = study.trials().to_vec();
        }
        let refits = self.metrics.refits.clone();
        let timed = move |fit: &mut dyn FnMut()| {
            let began = Instant::now();
            fit();
            refits.observe(began.elapsed().as_secs_f64());
        };
        self.spec = Some(spec.clone());
        move || {
            let build = || Box::new(Searcher::new(&spec, seed).around_each_fit(Arc::new(timed)));
            let mut searcher = searcher.unwrap_or_else(build);
            unseen.into_iter().for_each(|trial| searcher.observe_trial(trial));
            searcher.allow(allowance);
            searcher
        }
    }

    fn judge(&mut self, study: &Study, searcher: Option<Box<Searcher>>) {
        let round = self.verdicts.begin_round();
        let ids = Vec::from_iter(round.attempts.keys().copied());
        self.unseen.extend(ids.iter().map(|&id| study.trials()[id as usize - 1].clone()));
        let prepare = self.preparation(study, searcher);
        let work = move || {
            let mut searcher = prepare();
            let stops = searcher.judge(&ids);
            (searcher, stops)
        };
        self.has_just_judged = true;
        self.state = State::Judging(spawn(1, work), round);
    }

    fn work_on(&mut self, mut batch: Box<Batch>, prepare: impl FnOnce() -> Box<Searcher> + Send + 'static) {
        self.state = State::Working(spawn(batch.count(), move || {
            let mut searcher = prepare();
            searcher.advance(&mut batch);
            (searcher, batch)
        }));
    }

    /// Waits for the work under way, and returns a batch if that is now done.
    /// It never returns while there is none, and may be cancelled.
    pub async fn finished(&mut self, study: &Study) -> Option<Box<Batch>> {
        let outcome = match &mut self.state {
            State::Working(receiver) => receiver.await.map(|(searcher, batch)| self.end_slice(searcher, batch)),
            State::Judging(receiver, _) => receiver.await.map(|(searcher, stops)| {
                if let State::Judging(_, round) = std::mem::replace(&mut self.state, State::Idle(searcher)) {
                    self.verdicts.end_round(round, stops, study);
                }
                None
            }),
            _ => std::future::pending().await,
        };
        outcome.unwrap_or_else(|_| {
            self.state = State::Unbuilt;
            self.fall_back("search panicked, and starts again");
            None
        })
    }

    fn end_slice(&mut self, searcher: Box<Searcher>, batch: Box<Batch>) -> Option<Box<Batch>> {
        if !batch.is_done() {
            self.state = State::BetweenSlices(searcher, batch);
            return None;
        }
        self.metrics.batches.observe(self.began.elapsed().as_secs_f64());
        if let Some(reason) = &batch.fallback {
            self.fall_back(reason);
        }
        if self.spec.as_ref().is_some_and(|spec| spec.search.kernel.is_learned()) {
            self.kernels = searcher.kernels();
        }
        self.state = State::Idle(searcher);
        Some(batch)
    }

    fn fall_back(&mut self, reason: &str) {
        self.metrics.fallbacks.inc();
        if self.fallback.as_deref() != Some(reason) {
            tracing::warn!(study = self.spec.as_ref().map(|spec| &spec.name), "{reason}");
            self.fallback = Some(reason.to_owned());
        }
    }
}

/// Runs `work` on the threads for a batch of so many points. If it panics, the receiver closes.
fn spawn<T: Send + 'static>(points: usize, work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (sender, receiver) = oneshot::channel();
    // The searcher deals with a model's panics. Any other would abort the process from here.
    search_threads(points).spawn(|| drop(catch_unwind(AssertUnwindSafe(|| sender.send(work())))));
    receiver
}
