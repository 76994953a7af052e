//! What Prometheus scrapes. docs/operations.md lists it.

use krige_core::Counts;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

type ByStudy<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    registry: Registry,
    leading: Gauge,
    pub commits: Histogram,
    pub failed_commits: Counter,
    asks: ByStudy<Histogram>,
    batches: ByStudy<Histogram>,
    refits: ByStudy<Histogram>,
    lapses: ByStudy<Counter>,
    fallbacks: ByStudy<Counter>,
    waiting: ByStudy<Gauge>,
    trials: Family<[(&'static str, String); 2], Gauge>,
}

/// One study's share, held by its task so that nothing is looked up for each request.
#[derive(Clone)]
pub struct StudyMetrics {
    pub asks: Histogram,
    pub batches: Histogram,
    pub refits: Histogram,
    pub lapses: Counter,
    pub fallbacks: Counter,
    waiting: Gauge,
    trials: [Gauge; 7],
}

/// From half a millisecond to half a minute.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.0005, 2.0, 17))
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("krige");
        let (all, timings) = (&mut registry, || ByStudy::<Histogram>::new_with_constructor(seconds));
        Self {
            leading: add(all, "leading", "Whether this coordinator serves the studies", Gauge::default()),
            commits: add(all, "commit_seconds", "Time of a write to the store", seconds()),
            failed_commits: add(all, "failed_commits", "Writes that the store refused", Counter::default()),
            asks: add(all, "ask_seconds", "Time from an Ask to its committed trials", timings()),
            batches: add(all, "search_seconds", "Time to choose a batch of points", timings()),
            refits: add(all, "refit_seconds", "Time to fit the model's hyperparameters", timings()),
            lapses: add(all, "lapses", "Attempts whose workers fell silent", Family::default()),
            fallbacks: add(all, "fallbacks", "Batches in which plainer points stood in", Family::default()),
            waiting: add(all, "waiting_workers", "Points that workers wait for", Family::default()),
            trials: add(all, "trials", "Trials by state", Family::default()),
            registry,
        }
    }
}

impl Metrics {
    pub fn of(&self, study: &str) -> StudyMetrics {
        let label = [("study", study.to_owned())];
        let in_state =
            |(state, _): (&str, _)| self.trials.get_or_create_owned(&[label[0].clone(), ("state", state.into())]);
        StudyMetrics {
            asks: self.asks.get_or_create_owned(&label),
            batches: self.batches.get_or_create_owned(&label),
            refits: self.refits.get_or_create_owned(&label),
            lapses: self.lapses.get_or_create_owned(&label),
            fallbacks: self.fallbacks.get_or_create_owned(&label),
            waiting: self.waiting.get_or_create_owned(&label),
            trials: Counts::default().by_name().map(in_state),
        }
    }

    pub fn forget(&self, study: &str) {
        let label = [("study", study.to_owned())];
        for family in [&self.asks, &self.batches, &self.refits] {
            family.remove(&label);
        }
        for family in [&self.lapses, &self.fallbacks] {
            family.remove(&label);
        }
        self.waiting.remove(&label);
        for (state, _) in Counts::default().by_name() {
            self.trials.remove(&[label[0].clone(), ("state", state.into())]);
        }
    }

    /// The gauges of studies that another coordinator may now serve would mislead.
    pub fn forget_studies(&self) {
        self.waiting.clear();
        self.trials.clear();
    }

    pub fn render(&self, is_leading: bool) -> String {
        self.leading.set(is_leading.into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

impl StudyMetrics {
    pub fn show(&self, counts: Counts, waiting: usize) {
        self.waiting.set(waiting as i64);
        for (gauge, (_, count)) in self.trials.iter().zip(counts.by_name()) {
            gauge.set(count.into());
        }
    }
}
