//! Runs a study's search on rayon, beside its task, so that a slow batch delays no other call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use krige_core::{Origin, Point, Spec, Strategy, Trial, TrialId};
use krige_search::{Searcher, Status};
use krige_study::Study;
use tokio::sync::oneshot;

use crate::metrics::StudyMetrics;
use crate::threads::search_threads;

/// Search heeds only the latest running trials.
const MOST_GLIMPSES: usize = 256;

pub type News = Vec<(TrialId, Point, Status)>;

pub struct Batch {
    pub points: Vec<(Point, Origin)>,
    pub wanted: usize,
}

pub struct Search {
    /// The searcher while it is idle. Without one, the next batch builds it from all the trials.
    idle: Option<Searcher>,
    /// What the searcher was built from; `None` while there is no searcher.
    spec: Option<Arc<Spec>>,
    /// Changes that the searcher has not seen.
    news: News,
    running: Option<oneshot::Receiver<(Searcher, Batch)>>,
    has_panicked: bool,
    pub fallback: Option<String>,
    /// What a learned kernel had come to at the last batch.
    pub kernels: Vec<String>,
    metrics: StudyMetrics,
}

pub fn news<'a>(spec: &'a Spec, trials: &'a [Arc<Trial>]) -> impl Iterator<Item = (TrialId, Point, Status)> + 'a {
    trials.iter().map(|trial| (trial.id, trial.params.clone(), Status::of(trial, spec)))
}

impl Search {
    pub fn new(metrics: StudyMetrics) -> Self {
        let (news, kernels) = Default::default();
        Self { idle: None, spec: None, news, running: None, has_panicked: false, fallback: None, kernels, metrics }
    }

    pub fn is_busy(&self) -> bool {
        self.running.is_some()
    }

    pub fn note(&mut self, changed: &[Arc<Trial>]) {
        if let Some(spec) = &self.spec {
            self.news.extend(news(spec, changed));
        }
    }

    /// Starts on `wanted` points, with `backlog` more to follow, unless a batch is under way.
    pub fn start(&mut self, study: &Study, wanted: usize, backlog: usize) {
        if wanted == 0 || self.running.is_some() {
            return;
        }
        let (mut spec, seed) = (study.spec().clone(), study.record().seed);
        let searcher = self.idle.take().filter(|_| self.spec.as_ref().is_some_and(|built| Arc::ptr_eq(built, &spec)));
        if std::mem::take(&mut self.has_panicked) {
            // This differs from the study's spec, so the next batch goes back to the model.
            Arc::make_mut(&mut spec).search.strategy = Strategy::Random;
        }
        let mut unseen = std::mem::take(&mut self.news);
        if searcher.is_none() {
            unseen = news(&spec, study.trials()).collect();
        }
        let reached = |trial: &Trial| {
            let (step, _) = trial.progress.series(&spec.objectives[0].name).last()?;
            Some((trial.id, step, spec.losses(&trial.progress.latest())?))
        };
        let glimpses: Vec<_> = study
            .running()
            .rev()
            .take(if spec.stopping.is_some() { MOST_GLIMPSES } else { 0 })
            .filter_map(reached)
            .collect();
        let (sender, receiver) = oneshot::channel();
        (self.spec, self.running) = (Some(spec.clone()), Some(receiver));
        let (batches, refits, began) = (self.metrics.batches.clone(), self.metrics.refits.clone(), Instant::now());
        let timed = move |fit: &mut dyn FnMut()| {
            let began = Instant::now();
            fit();
            refits.observe(began.elapsed().as_secs_f64());
        };
        let work = move || {
            let mut searcher = searcher.unwrap_or_else(|| Searcher::new(&spec, seed).around_each_fit(Arc::new(timed)));
            unseen.into_iter().for_each(|(id, point, status)| searcher.observe(id, &point, status));
            glimpses.into_iter().for_each(|(id, step, losses)| searcher.glimpse(id, step, losses));
            searcher.set_backlog(backlog);
            let points =
                searcher.propose(wanted).into_iter().map(|proposal| (proposal.point, proposal.origin)).collect();
            batches.observe(began.elapsed().as_secs_f64());
            let _ = sender.send((searcher, Batch { points, wanted }));
        };
        search_threads(wanted).spawn(|| drop(catch_unwind(AssertUnwindSafe(work))));
    }

    /// The batch under way, or `None` if search panicked. It never returns while there is none, and may be cancelled.
    pub async fn finished(&mut self) -> Option<Batch> {
        let Some(running) = &mut self.running else { return std::future::pending().await };
        let result = running.await;
        self.running = None;
        let Ok((mut searcher, batch)) = result else {
            self.has_panicked = true;
            self.fall_back("search panicked, so random points stood in");
            return None;
        };
        if let Some(reason) = searcher.take_fallback() {
            self.fall_back(&reason);
        }
        if self.spec.as_ref().is_some_and(|spec| spec.search.kernel.is_learned()) {
            self.kernels = searcher.kernels();
        }
        self.idle = Some(searcher);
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
