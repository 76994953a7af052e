//! Undoes the rounding by which a row breaks a constraint, as 33.33 + 33.33 + 33.33 misses 100.

use krige_core::{Constraint, Domain, INACTIVE, Metrics, Point, Spec};

/// However few digits a value has, it moves no further than this share of its parameter's size.
const LARGEST_MOVE: f64 = 0.005;
/// Each round meets one constraint, and may upset another a little.
const MOST_ROUNDS: usize = 100;

pub struct Rounding<'a> {
    spec: &'a Spec,
    /// The floats that constraints name. No other parameter can take a value between two of its own.
    movable: Vec<usize>,
    /// Where other rows have decimals, a row of whole numbers has merely dropped its zeros.
    has_decimals: bool,
}

fn decimals(value: f64) -> i32 {
    value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len() as i32)
}

impl<'a> Rounding<'a> {
    pub fn new(spec: &'a Spec, points: &[&Point]) -> Self {
        let is_movable = |index: &usize| {
            spec.space.params[*index].domain.levels().is_none() && spec.rules().any(|rule| rule.params.contains(index))
        };
        let movable: Vec<usize> = (0..spec.space.params.len()).filter(is_movable).collect();
        let mut values = points.iter().flat_map(|point| movable.iter().map(|&index| point.coordinates()[index]));
        let has_decimals = values.any(|value| value.is_finite() && value.fract() != 0.0);
        Self { spec, movable, has_decimals }
    }

    /// A point that keeps the constraints and rounds to `point`, if that itself breaks one.
    pub fn undo(&self, point: &Point) -> Option<Point> {
        self.spec.broken_rule(point).filter(|_| !point.is_outside())?;
        let slack = self.slack(point.coordinates());
        let mut moved = point.coordinates().to_vec();
        for _ in 0..MOST_ROUNDS {
            let candidate = self.spec.space.at(&moved)?;
            let Some(rule) = self.spec.broken_rule(&candidate) else { return Some(candidate) };
            for (index, change) in self.newton_step(rule, &moved, &slack)? {
                let Domain::Range { low, high, .. } = self.spec.space.params[index].domain else { continue };
                let given = point.coordinates()[index];
                moved[index] =
                    (moved[index] + change).clamp(given - slack[index], given + slack[index]).clamp(low, high);
            }
        }
        None
    }

    /// How far each coordinate may be from what was written: half of its last digit. An absent share stays absent.
    fn slack(&self, coordinates: &[f64]) -> Vec<f64> {
        let given = || self.movable.iter().map(|&index| (index, coordinates[index]));
        let given = || given().filter(|&(_, value)| value != INACTIVE && value != 0.0);
        let finest = given().map(|(_, value)| decimals(value)).max().unwrap_or(0);
        let mut slack = vec![0.0; coordinates.len()];
        for (index, value) in given().filter(|_| finest > 0 || !self.has_decimals) {
            let Domain::Range { low, high, log } = self.spec.space.params[index].domain else { continue };
            let size = if log { value } else { low.abs().max(high.abs()) };
            let digits = if value.fract() == 0.0 { finest } else { decimals(value) };
            slack[index] = (0.501 * 10f64.powi(-digits)).min(LARGEST_MOVE * size);
        }
        slack
    }

    /// The changes that meet `rule` if it is linear, each the same share of its coordinate's slack.
    fn newton_step(&self, rule: &Constraint, coordinates: &[f64], slack: &[f64]) -> Option<Vec<(usize, f64)>> {
        const PROBE: f64 = 1e-2;
        /// An inequality is aimed at from just inside.
        const OVERSHOOT: f64 = 1.0 + 1e-6;
        let excess = |coordinates: &[f64]| {
            let verdict = rule.judge(&self.spec.space, coordinates, &Metrics::new());
            verdict.residual.unwrap_or(verdict.gap * OVERSHOOT)
        };
        let here = excess(coordinates);
        let effect = |&index: &usize| {
            let mut probe = coordinates.to_vec();
            probe[index] += PROBE * slack[index];
            (index, (excess(&probe) - here) / PROBE)
        };
        let effects: Vec<_> = rule.params.iter().filter(|&&index| slack[index] > 0.0).map(effect).collect();
        let share = here / effects.iter().map(|(_, effect)| effect.abs()).sum::<f64>();
        let change = |&(index, effect): &(usize, f64)| (index, -share * effect.signum() * slack[index]);
        (share.abs() <= 1.0 && share != 0.0).then(|| effects.iter().filter(|it| it.1 != 0.0).map(change).collect())
    }
}
