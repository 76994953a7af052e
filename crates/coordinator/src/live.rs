//! A study as it is being served: its state machine, its search and the Asks that wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use krige_core::{Origin, Params, Spec, StudyState, Summary, Trial, TrialId, TrialState};
use krige_proto::{Beat, HeartbeatResponse, entropy};
use krige_search::{Batch, Recommendation};
use krige_study::{Heard, Refusal, Study};
use tokio::sync::watch;

use crate::asks::Asks;
use crate::clock::wall_clock;
use crate::metrics::StudyMetrics;
use crate::search::Search;
use crate::task::Shared;
use crate::writer::Stored;

/// All of it is rebuilt from the store after a failed commit.
pub struct Live {
    pub study: Study,
    pub search: Search,
    pub asks: Asks,
    pub metrics: StudyMetrics,
    shared: Arc<Shared>,
    has_missed_cost: bool,
    /// Tells this from the same study before a reload, after which revisions count anew and progress may be lost.
    pub incarnation: u64,
}

impl Live {
    pub fn new((record, trials): Stored, shared: Arc<Shared>) -> Self {
        let (asks, metrics) = (Asks::new(&record), shared.metrics.of(&record.spec.name));
        let (mut study, search) = (Study::restore(record, trials, entropy()), Search::new(metrics.clone()));
        study.set_time(wall_clock());
        metrics.show(study.counts(), 0);
        Self {
            study,
            search,
            asks,
            metrics,
            shared,
            has_missed_cost: false,
            incarnation: u64::from_le_bytes(entropy()),
        }
    }

    /// Differs whenever the results or the spec do.
    pub fn version(&self) -> (u64, u64) {
        (self.incarnation, self.study.revision())
    }

    /// Lets `served` pass on the leases' clock.
    pub fn advance(&mut self, served: Duration) {
        for id in self.study.advance(served) {
            let (study, trial) = (&self.study.spec().name, self.study.trial(id));
            let worker = trial.attempts.last().map(|attempt| &attempt.worker);
            let fate = if trial.state == TrialState::Lost { "lost" } else { "queued again" };
            tracing::warn!(study, trial = id, worker, "a worker fell silent, so its trial is {fate}");
            self.metrics.lapses.inc();
        }
    }

    /// Renews the attempts' leases, has their progress judged, and stops those that were found hopeless before.
    /// If there was progress to judge, the receiver closes once that is done.
    pub fn heartbeat(
        &mut self,
        beats: Vec<Beat>,
        awaits_verdicts: bool,
    ) -> (HeartbeatResponse, Option<watch::Receiver<()>>) {
        // A stop that left its worker waiting for a point would gain nothing.
        let is_short = || self.study.shortfall(self.asks.demand() + 1) > 0;
        let may_stop = awaits_verdicts || self.search.verdicts.replacements(&self.study) == 0 || !is_short();
        let mut stop_attempt_ids = Vec::new();
        let mut judged = None;
        for Beat { trial_id, attempt_id, progress } in beats {
            let heard = self.study.heartbeat(trial_id, &attempt_id, progress.into_iter().map(Into::into).collect());
            let verdicts = &mut self.search.verdicts;
            if heard == Heard::Unwanted || (may_stop && verdicts.carry_out(trial_id, &attempt_id, &mut self.study)) {
                stop_attempt_ids.push(attempt_id);
            } else if heard == Heard::Progress && self.study.spec().stopping.is_some() {
                judged = Some(verdicts.request(trial_id, &attempt_id));
            }
        }
        let lease_seconds = self.study.spec().lease.as_secs_f64();
        (HeartbeatResponse { stop_attempt_ids, lease_seconds, incarnation: self.incarnation }, judged)
    }

    /// Warns, once, of a result that lacks the study's `cost` metric.
    pub fn check_cost(&mut self, id: TrialId) {
        let (spec, trial) = (self.study.spec(), self.study.trial(id));
        if trial.state == TrialState::Completed
            && let Some(warning) = spec.missing_cost(id, &trial.metrics)
            && !std::mem::replace(&mut self.has_missed_cost, true)
        {
            tracing::warn!(study = spec.name, "{warning}");
        }
    }

    pub fn enqueue(&mut self, batch: Batch) {
        let wanted = batch.count();
        self.study.enqueue(batch.proposals.into_iter().map(|it| (it.point, it.origin)).collect(), wanted);
    }

    pub fn reconcile(&mut self, spec: &Spec) -> Result<(), Refusal> {
        self.study.reconcile(spec)?;
        self.asks.renew(self.study.record());
        Ok(())
    }

    pub fn update(&mut self, spec: Arc<Spec>, was: &Params) -> Result<(), Refusal> {
        self.study.update(spec, was)?;
        self.asks.renew(self.study.record());
        // The batch under way is in the old space.
        self.search = Search::new(self.metrics.clone());
        Ok(())
    }

    /// With `repeats`, the model's choice if it has made one that still stands. Otherwise the best observed, with any
    /// estimates that it has of them.
    pub fn best(&self, rated: &[Recommendation]) -> impl Iterator<Item = Recommendation> + use<'_> {
        let trial = |it: &Recommendation| self.study.trials().get(it.trial as usize - 1);
        let stands = rated.iter().all(|it| trial(it).is_some_and(|trial| trial.state == TrialState::Completed));
        let chosen = if stands && self.study.spec().search.repeats { rated.to_vec() } else { Vec::new() };
        let observed = self.study.best().take(if chosen.is_empty() { usize::MAX } else { 0 });
        let mut estimates: HashMap<_, _> = rated.iter().map(|it| (it.trial, it.estimate.clone())).collect();
        let with_estimate =
            move |trial| Recommendation { trial, estimate: estimates.remove(&trial).unwrap_or_default() };
        chosen.into_iter().chain(observed.map(with_estimate))
    }

    fn show(&self, Recommendation { trial, estimate }: Recommendation) -> Trial<Params> {
        Trial { estimate, ..self.study.named(self.study.trial(trial)) }
    }

    pub fn summary(&self, rated: &[Recommendation]) -> Summary {
        let (waiting, best_count) =
            (self.asks.demand().try_into().unwrap_or(u32::MAX), self.best(rated).count() as u32);
        let best = self.best(rated).take(Summary::MOST_BEST).map(|it| self.show(it)).collect();
        let (fallback, kernels) = (self.search.fallback.clone(), self.search.kernels.clone());
        let mut summary = Summary { waiting, fallback, kernels, best, best_count, ..self.study.summary() };
        if self.study.spec().objectives.len() == 1 && summary.best.iter().any(|best| best.origin == Origin::Added) {
            summary.best_own = self.study.best_own().next().map(|id| self.study.named(self.study.trial(id)));
        }
        if let Some(failure) = self.shared.writer.failure() {
            summary.reason = failure;
        } else if summary.state == StudyState::Active && self.search.is_busy() && summary.counts.running == 0 {
            summary.reason = "search is choosing the next points".into();
        }
        summary
    }
}
