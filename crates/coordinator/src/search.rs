//! Runs a study's search on rayon, beside its task, so that a slow batch delays no other call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use krige_core::{Point, Spec, Trial, TrialId};
use krige_search::{Batch, Searcher, Status};
use krige_study::Study;
use tokio::sync::oneshot;

use crate::metrics::StudyMetrics;
use crate::threads::search_threads;

/// Search heeds the progress of only the latest running trials.
const MOST_PROGRESS: usize = 256;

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
}

pub struct Search {
    state: State,
    /// What the searcher was built from; `None` while there is no searcher.
    spec: Option<Arc<Spec>>,
    /// Changes that the searcher has not seen.
    unseen: Observations,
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
        if let Some(spec) = &self.spec {
            self.unseen.extend(observations(spec, changed));
        }
    }

    /// Goes on with the batch under way, or else starts on `wanted` points, with `backlog` more to follow.
    pub fn start(&mut self, study: &Study, wanted: usize, backlog: usize) {
        let is_current = self.spec.as_ref().is_some_and(|built| Arc::ptr_eq(built, study.spec()));
        match std::mem::replace(&mut self.state, State::Unbuilt) {
            working @ State::Working(_) => self.state = working,
            // Once most of a batch is no longer wanted, it is given up, with the searcher that counts its points as used.
            State::BetweenSlices(searcher, batch) if is_current && 2 * wanted >= batch.count() => {
                self.work_on(batch, || searcher);
            }
            State::Idle(searcher) if is_current && wanted == 0 => self.state = State::Idle(searcher),
            State::Idle(searcher) if is_current => self.begin(study, Some(searcher), Batch::new(wanted, backlog)),
            _ if wanted > 0 => self.begin(study, None, Batch::new(wanted, backlog)),
            _ => {
                self.spec = None;
                self.unseen.clear();
            }
        }
    }

    fn begin(&mut self, study: &Study, searcher: Option<Box<Searcher>>, batch: Batch) {
        let spec = study.spec().clone();
        let seed = study.record().seed;
        let mut unseen = std::mem::take(&mut self.unseen);
        if searcher.is_none() {
            unseen = observations(&spec, study.trials()).collect();
        }
        let reached = |trial: &Trial| {
            let (step, _) = trial.progress.series(&spec.objectives[0].name).last()?;
            Some((trial.id, step, spec.losses(&trial.progress.latest())?))
        };
        let heeded = if spec.stopping.is_some() { MOST_PROGRESS } else { 0 };
        let progress: Vec<_> = study.running().rev().take(heeded).filter_map(reached).collect();
        let refits = self.metrics.refits.clone();
        let timed = move |fit: &mut dyn FnMut()| {
            let began = Instant::now();
            fit();
            refits.observe(began.elapsed().as_secs_f64());
        };
        self.spec = Some(spec.clone());
        self.began = Instant::now();
        self.work_on(Box::new(batch), move || {
            let build = || Box::new(Searcher::new(&spec, seed).around_each_fit(Arc::new(timed)));
            let mut searcher = searcher.unwrap_or_else(build);
            unseen.into_iter().for_each(|(id, point, status)| searcher.observe(id, &point, status));
            progress.into_iter().for_each(|(id, step, losses)| searcher.observe_progress(id, step, losses));
            searcher
        });
    }

    fn work_on(&mut self, mut batch: Box<Batch>, prepare: impl FnOnce() -> Box<Searcher> + Send + 'static) {
        let (sender, receiver) = oneshot::channel();
        self.state = State::Working(receiver);
        let threads = search_threads(batch.count());
        let work = move || {
            let mut searcher = prepare();
            searcher.advance(&mut batch);
            let _ = sender.send((searcher, batch));
        };
        // The searcher deals with a model's panics. Any other would abort the process from here.
        threads.spawn(|| drop(catch_unwind(AssertUnwindSafe(work))));
    }

    /// Waits for the slice under way, and returns its batch if that is now done.
    /// It never returns while there is none, and may be cancelled.
    pub async fn finished(&mut self) -> Option<Box<Batch>> {
        let State::Working(receiver) = &mut self.state else { return std::future::pending().await };
        let Ok((searcher, batch)) = receiver.await else {
            self.state = State::Unbuilt;
            self.fall_back("search panicked, and starts again");
            return None;
        };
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
