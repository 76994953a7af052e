//! A study as it is being served: its state machine, its search and the Asks that wait.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use krige_core::{Millis, StudyState, Summary, TrialState};
use krige_study::Study;

use crate::asks::Asks;
use crate::metrics::StudyMetrics;
use crate::search::Search;
use crate::task::Shared;
use crate::writer::Stored;

pub fn wall_clock() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
}

/// From the system: a generator in memory would repeat itself in a forked process.
pub fn entropy<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    bytes
}

/// All of it is rebuilt from the store after a failed commit.
pub struct Live {
    pub study: Study,
    pub search: Search,
    pub asks: Asks,
    pub metrics: StudyMetrics,
    shared: Arc<Shared>,
}

impl Live {
    pub fn new((record, trials): Stored, shared: Arc<Shared>) -> Self {
        let (asks, metrics) = (Asks::new(&record.spec.space), shared.metrics.of(&record.spec.name));
        let (study, search) = (Study::restore(record, trials, entropy()), Search::new(metrics.clone()));
        metrics.show(study.counts(), 0);
        Self { study, search, asks, metrics, shared }
    }

    /// Lets `served` pass on the leases' clock.
    pub fn advance(&mut self, served: Duration) {
        for id in self.study.advance(served, wall_clock()) {
            let (study, trial) = (&self.study.spec().name, self.study.trial(id));
            let worker = trial.attempts.last().map(|attempt| &attempt.worker);
            let fate = if trial.state == TrialState::Lost { "lost" } else { "queued again" };
            tracing::warn!(study, trial = id, worker, "a worker fell silent, so its trial is {fate}");
            self.metrics.lapses.inc();
        }
    }

    pub fn summary(&self) -> Summary {
        let waiting = self.asks.demand().try_into().unwrap_or(u32::MAX);
        let mut summary = self.study.summary(waiting, self.search.fallback.clone(), wall_clock());
        if let Some(failure) = self.shared.writer.failure() {
            summary.reason = failure;
        } else if summary.state == StudyState::Active && self.search.is_busy() && summary.counts.running == 0 {
            summary.reason = "search is choosing the next points".into();
        }
        summary
    }
}
