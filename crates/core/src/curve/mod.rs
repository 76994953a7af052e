//! A trial's learning curve. Merging reports, thinning them and looking a step up are done here and nowhere else.

mod report;
mod series;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::report::Report;
use self::series::Change;
pub use self::series::Series;
use crate::{Metrics, Spec};

/// A curve has room for so many values for each metric, within these bounds for all metrics together.
const VALUES_PER_METRIC: usize = 128;
const FEWEST_VALUES: usize = 768;
const MOST_VALUES: usize = 5000;
/// However many metrics there are, each keeps this many.
const FEWEST_PER_METRIC: usize = 8;
/// Store format 1 kept only finite values, and left a report that had none empty. Those are held under this name.
const UNNAMED: &str = "";

/// Each metric is a [`Series`] of its own, so one that comes with every batch cannot crowd out one that comes with
/// every epoch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    /// In order of name. None is empty.
    metrics: Vec<(String, Series)>,
    revises: bool,
    is_closed: bool,
}

impl Curve {
    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty()
    }

    /// Whether the trial has given several values for one step. The last counts, so its latest step may still change.
    pub fn revises(&self) -> bool {
        self.revises
    }

    /// Whether the trial's steps have started again, as in cross-validation. The curve is then the first pass alone.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Empty if the metric was never reported.
    pub fn series(&self, name: &str) -> &Series {
        static EMPTY: Series = Series::EMPTY;
        self.find(name).map_or(&EMPTY, |index| &self.metrics[index].1)
    }

    pub fn last_step(&self) -> Option<f64> {
        self.metrics.iter().filter_map(|(_, series)| series.last()).map(|last| last.0).reduce(f64::max)
    }

    /// Each metric's latest value, unless that is not finite.
    pub fn latest(&self) -> Metrics {
        let latest = self.metrics.iter().filter_map(|(name, series)| Some((name.clone(), series.last()?.1)));
        latest.filter(|(_, value)| value.is_finite()).collect()
    }

    /// Whether the latest value of an objective is not finite.
    pub fn has_diverged(&self, spec: &Spec) -> bool {
        let ends_badly = |name: &str| self.series(name).last().is_some_and(|last| last.1.is_nan());
        spec.objectives.iter().any(|objective| ends_badly(&objective.name))
            || self.series(UNNAMED).last().is_some_and(|last| Some(last.0) == self.last_step())
    }

    /// Takes in reports in any order, and any number of times. Returns the lowest step at which something changed.
    ///
    /// Reports of one step add up, and at the latest step a second value replaces the first. Another value for a step
    /// that has been passed means that the steps have started again. `duration` serves the last report if that gives
    /// none: when the ones before it were made is not known.
    pub fn record(&mut self, reports: impl IntoIterator<Item = Report>, duration: Option<f64>) -> Option<f64> {
        let mut reports = reports.into_iter().peekable();
        let mut changed = None;
        while let Some(report) = reports.next() {
            let step = self.record_one(report, duration.filter(|_| reports.peek().is_none()));
            changed = changed.into_iter().chain(step).reduce(f64::min);
        }
        self.shrink_to_fit();
        changed
    }

    /// The curve from `step` on, as reports that [`Self::record`] or `collect` makes the same curve of.
    pub fn reports_since(&self, step: f64) -> Vec<Report> {
        let mut values = Vec::new();
        for (name, series) in &self.metrics {
            values.extend(series.since(step).iter().map(|&(step, value)| (step, name, value)));
        }
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let report = |values: &[(f64, &String, f64)]| {
            let named = values.iter().filter(|(_, name, _)| *name != UNNAMED);
            Report::new(values[0].0, named.map(|&(_, name, value)| (name.clone(), value)).collect())
        };
        let mut reports: Vec<Report> = values.chunk_by(|a, b| a.0 == b.0).map(report).collect();
        if let Some(last) = reports.last_mut() {
            last.revises = self.revises;
            last.closes = self.is_closed;
        }
        reports
    }

    pub fn reports(&self) -> Vec<Report> {
        self.reports_since(f64::NEG_INFINITY)
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.metrics.binary_search_by(|(known, _)| known.as_str().cmp(name))
    }

    fn record_one(&mut self, mut report: Report, duration: Option<f64>) -> Option<f64> {
        let step = report.step;
        report.metrics.retain(|name, _| name != UNNAMED && name.len() <= Spec::LONGEST_NAME);
        if self.is_closed || !step.is_finite() || report.metrics.is_empty() {
            return None;
        }
        if report.rewinds {
            self.metrics.iter_mut().for_each(|(_, series)| series.cut_from(step));
            self.metrics.retain(|(_, series)| series.last().is_some());
        }
        if report.metrics.iter().any(|(name, &value)| self.series(name).contradicts(step, value)) {
            self.is_closed = true;
            return self.last_step();
        }
        if let Some(seconds) = duration.filter(|_| self.series(Spec::DURATION).at(step).is_none()) {
            report.metrics.entry(Spec::DURATION.into()).or_insert(seconds);
        }
        let has_changed = self.insert(report);
        self.thin();
        has_changed.then_some(step)
    }

    /// Returns whether anything changed.
    fn insert(&mut self, Report { step, metrics, revises, closes, .. }: Report) -> bool {
        let flags_before = (self.revises, self.is_closed);
        let mut has_changed = false;
        for (name, value) in metrics {
            let index = match self.find(&name) {
                Ok(index) => index,
                Err(_) if self.metrics.len() >= Spec::MOST_METRICS => continue,
                Err(index) => {
                    self.metrics.insert(index, (name, Series::EMPTY));
                    index
                }
            };
            let change = self.metrics[index].1.set(step, value);
            has_changed |= change != Change::None;
            self.revises |= change == Change::Replaced;
        }
        self.revises |= revises;
        self.is_closed |= closes;
        has_changed || flags_before != (self.revises, self.is_closed)
    }

    /// The longest series pays, by a quarter or more, so that thinning is rare.
    fn thin(&mut self) {
        let count = self.metrics.len();
        let room = (count * VALUES_PER_METRIC).clamp(FEWEST_VALUES, MOST_VALUES).max(count * FEWEST_PER_METRIC);
        let length = |series: &Series| series.points().len();
        while self.metrics.iter().map(|(_, series)| length(series)).sum::<usize>() > room {
            let (_, longest) = self.metrics.iter_mut().max_by_key(|(_, series)| length(series)).expect("it has values");
            longest.thin(length(longest) * 3 / 4);
        }
    }

    fn shrink_to_fit(&mut self) {
        self.metrics.iter_mut().for_each(|(_, series)| series.shrink_to_fit());
        self.metrics.shrink_to_fit();
    }
}

/// A curve as it was stored or listed, whole, however long it is.
impl FromIterator<Report> for Curve {
    fn from_iter<I: IntoIterator<Item = Report>>(reports: I) -> Self {
        let mut curve = Self::default();
        for mut report in reports.into_iter().filter(|report| report.step.is_finite()) {
            if report.metrics.is_empty() {
                report.metrics.insert(UNNAMED.into(), f64::NAN);
            }
            curve.insert(report);
        }
        curve.shrink_to_fit();
        curve
    }
}

impl Serialize for Curve {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.reports())
    }
}

impl<'de> Deserialize<'de> for Curve {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Report>::deserialize(deserializer).map(Self::from_iter)
    }
}
