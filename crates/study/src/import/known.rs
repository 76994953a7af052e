//! Finds the results that a study has already, even if a spreadsheet has since rounded them.

use std::collections::BTreeSet;
use std::sync::Arc;

use krige_core::{Metrics, Origin, Point, Spec, Trial, TrialId, TrialState};

/// A spreadsheet saves what it shows, which may be as few as six digits.
const TOLERANCE: f64 = 1e-5;
const KEYS_PER_UNIT: f64 = 1e9;

/// The places of a study's first so many trials, by their points' keys. It is kept from one import to the next, so
/// that a small one costs little in a large study.
#[derive(Clone, Default)]
pub struct PointIndex(BTreeSet<(i64, usize)>);

impl PointIndex {
    pub fn catch_up(&mut self, spec: &Spec, trials: &[Arc<Trial>]) {
        let new = trials.iter().enumerate().skip(self.0.len());
        self.0.extend(new.map(|(index, trial)| (keys(spec, &trial.params, &Metrics::new())[0], index)));
    }

    /// The trials that may be at any of `points`, each once.
    fn near(&self, spec: &Spec, points: &[&Point]) -> Vec<usize> {
        let mut wanted: Vec<i64> = points.iter().map(|point| keys(spec, point, &Metrics::new())[0]).collect();
        wanted.sort_unstable();
        let reach = reach(spec);
        let mut found = Vec::new();
        let mut covered = i64::MIN;
        for key in wanted {
            found.extend(self.0.range((covered.max(key - reach), 0)..(key + reach, 0)).map(|&(_, index)| index));
            covered = key + reach;
        }
        found
    }
}

/// The decided trials near some points.
pub struct Known<'a> {
    spec: &'a Spec,
    trials: &'a [Arc<Trial>],
    by_point: BTreeSet<(i64, usize)>,
    /// A trial leaves this once a row has matched it.
    by_result: BTreeSet<(i64, usize)>,
}

/// Whether one is the other with fewer digits.
fn is_alike(one: f64, other: f64) -> bool {
    let rounds_to = |long: f64, short: f64| {
        let decimals = format!("{:e}", short.abs()).find('e').map_or(0, |end| end.saturating_sub(2));
        format!("{long:.decimals$e}").parse() == Ok(short)
    };
    let gap = (one - other).abs() / one.abs();
    one == other || gap <= 1e-12 || (gap <= TOLERANCE && (rounds_to(one, other) || rounds_to(other, one)))
}

/// Of the point, and of the point with its result: weighted sums of logarithms, which rounding moves only a little.
fn keys(spec: &Spec, point: &Point, metrics: &Metrics) -> [i64; 2] {
    let spread = |index: f64| (index * 0.618_033_988_749_895).fract();
    let logarithm = |x: f64| if x.is_normal() { x.abs().ln() + x.signum() } else { 0.0 };
    let term = |(index, x): (usize, f64)| (KEYS_PER_UNIT * spread(index as f64 + 1.0) * x) as i64;
    let coordinates = spec.space.params.iter().zip(point.coordinates());
    let coordinates =
        coordinates.map(|(param, &x)| if param.domain.levels().is_some() { 9.0 * spread(x) } else { logarithm(x) });
    let values = spec.judged_metrics().map(|name| metrics.get(name).map_or(0.0, |&value| logarithm(value)));
    let key: i64 = coordinates.enumerate().map(term).sum();
    [key, key + values.enumerate().map(term).sum::<i64>()]
}

/// How far rounding can move a key.
fn reach(spec: &Spec) -> i64 {
    let terms = spec.space.params.len() + spec.judged_metrics().count();
    (terms as f64 * TOLERANCE * KEYS_PER_UNIT) as i64
}

impl<'a> Known<'a> {
    /// For looking up `points`.
    pub fn new(spec: &'a Spec, trials: &'a [Arc<Trial>], index: &PointIndex, points: &[&Point]) -> Self {
        let is_decided = |&index: &usize| matches!(trials[index].state, TrialState::Completed | TrialState::Failed);
        let filed = |index: usize| {
            let [point, result] = keys(spec, &trials[index].params, &trials[index].metrics);
            ((point, index), (result, index))
        };
        let (by_point, by_result) = index.near(spec, points).into_iter().filter(is_decided).map(filed).unzip();
        Self { spec, trials, by_point, by_result }
    }

    fn near<'b>(&self, filed: &'b BTreeSet<(i64, usize)>, key: i64) -> impl Iterator<Item = (i64, usize)> + use<'b> {
        let reach = reach(self.spec);
        // Exact matches first: in a crowd of close results, that spares comparing the rest.
        filed.range((key, 0)..(key + reach, 0)).chain(filed.range((key - reach, 0)..(key, 0))).copied()
    }

    fn is_at(&self, index: usize, point: &Point) -> bool {
        let (space, known) = (&self.spec.space, &self.trials[index].params);
        let is_same = |(index, (&one, &other)): (usize, (&f64, &f64))| match space.params[index].domain.levels() {
            None => is_alike(one, other),
            // Choices that the space lacks all have one coordinate.
            Some(_) if point.is_outside() && !space.params[index].domain.is_ordered() => {
                space.value(known, index) == space.value(point, index)
            }
            Some(_) => one == other,
        };
        known.coordinates().iter().zip(point.coordinates()).enumerate().all(is_same)
    }

    /// Equal rows are repeats of one experiment, so each is matched with another of the study's trials.
    pub fn take(&mut self, point: &Point, metrics: &Metrics) -> bool {
        let is_same = |&(_, index): &(i64, usize)| {
            let same_value = |name: &str| match (self.trials[index].metrics.get(name), metrics.get(name)) {
                (Some(&one), Some(&other)) => is_alike(one, other),
                (one, other) => one == other,
            };
            self.spec.judged_metrics().all(same_value) && self.is_at(index, point)
        };
        let found = (!self.by_result.is_empty())
            .then(|| self.near(&self.by_result, keys(self.spec, point, metrics)[1]).find(is_same));
        found.flatten().is_some_and(|entry| self.by_result.remove(&entry))
    }

    /// An added result at `point` that no row has matched.
    pub fn take_superseded(&mut self, point: &Point) -> Option<TrialId> {
        let entry = |index: usize| (keys(self.spec, &self.trials[index].params, &self.trials[index].metrics)[1], index);
        let near = self.near(&self.by_point, keys(self.spec, point, &Metrics::new())[0]).map(|(_, index)| index);
        let mut added =
            near.filter(|&index| self.trials[index].origin == Origin::Added && self.is_at(index, point)).map(entry);
        let found = added.find(|entry| self.by_result.contains(entry))?;
        drop(added);
        self.by_result.remove(&found);
        Some(self.trials[found.1].id)
    }

    pub fn has_point(&self, point: &Point) -> bool {
        !self.by_point.is_empty()
            && self
                .near(&self.by_point, keys(self.spec, point, &Metrics::new())[0])
                .any(|(_, index)| self.is_at(index, point))
    }
}
