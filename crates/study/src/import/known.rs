//! Finds the results that a study has already, even if a spreadsheet has since rounded them.

use std::collections::BTreeSet;
use std::sync::Arc;

use krige_core::{Metrics, Origin, Point, Spec, Trial, TrialId, TrialState};

/// A spreadsheet saves what it shows, which may be as few as six digits.
const TOLERANCE: f64 = 1e-5;
const KEYS_PER_UNIT: f64 = 1e9;
/// For so few points it is quicker to look at every trial than to file them all.
pub const FEW_POINTS: usize = 8;

/// Each trial is filed under a weighted sum of its numbers' logarithms, which rounding moves only a little.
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

impl<'a> Known<'a> {
    /// For looking up `points`.
    pub fn new(spec: &'a Spec, trials: &'a [Arc<Trial>], points: &[&Point]) -> Self {
        let mut known = Self { spec, trials, by_point: BTreeSet::new(), by_result: BTreeSet::new() };
        let files_all = points.len() > FEW_POINTS;
        let is_wanted = |(index, trial): &(usize, &Arc<Trial>)| {
            (files_all || points.iter().any(|point| known.is_at(*index, point)))
                && matches!(trial.state, TrialState::Completed | TrialState::Failed)
        };
        let decided = trials.iter().enumerate().take(if points.is_empty() { 0 } else { usize::MAX }).filter(is_wanted);
        let filed = |(index, trial): (usize, &Arc<Trial>)| {
            let [point, result] = known.keys(&trial.params, &trial.metrics);
            ((point, index), (result, index))
        };
        let (by_point, by_result): (Vec<_>, Vec<_>) = decided.map(filed).unzip();
        (known.by_point, known.by_result) = (by_point.into_iter().collect(), by_result.into_iter().collect());
        known
    }

    /// Of the point, and of the point with its result.
    fn keys(&self, point: &Point, metrics: &Metrics) -> [i64; 2] {
        let spread = |index: f64| (index * 0.618_033_988_749_895).fract();
        let logarithm = |x: f64| if x.is_normal() { x.abs().ln() + x.signum() } else { 0.0 };
        let term = |(index, x): (usize, f64)| (KEYS_PER_UNIT * spread(index as f64 + 1.0) * x) as i64;
        let coordinates = self.spec.space.params.iter().zip(point.coordinates());
        let coordinates =
            coordinates.map(|(param, &x)| if param.domain.levels().is_some() { 9.0 * spread(x) } else { logarithm(x) });
        let values = self.spec.judged_metrics().map(|name| metrics.get(name).map_or(0.0, |&value| logarithm(value)));
        let key: i64 = coordinates.enumerate().map(term).sum();
        [key, key + values.enumerate().map(term).sum::<i64>()]
    }

    fn near<'b>(&self, filed: &'b BTreeSet<(i64, usize)>, key: i64) -> impl Iterator<Item = (i64, usize)> + use<'b> {
        let terms = self.spec.space.params.len() + self.spec.judged_metrics().count();
        let reach = (terms as f64 * TOLERANCE * KEYS_PER_UNIT) as i64;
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
            .then(|| self.near(&self.by_result, self.keys(point, metrics)[1]).find(is_same));
        found.flatten().is_some_and(|entry| self.by_result.remove(&entry))
    }

    /// An added result at `point` that no row has matched.
    pub fn take_superseded(&mut self, point: &Point) -> Option<TrialId> {
        let entry = |index: usize| (self.keys(&self.trials[index].params, &self.trials[index].metrics)[1], index);
        let near = self.near(&self.by_point, self.keys(point, &Metrics::new())[0]).map(|(_, index)| index);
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
                .near(&self.by_point, self.keys(point, &Metrics::new())[0])
                .any(|(_, index)| self.is_at(index, point))
    }
}
