//! Keeps positions within the constraints on parameters, however small a part of the cube those leave.

use krige_core::{Constraint, INACTIVE, Metrics, Space, Verdict};
use krige_gp::Axis;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;
use crate::space::Cube;

/// For the slope along a continuous axis.
const NUDGE: f64 = 1e-7;
/// Each further step of a repair goes this much more past the boundary, which ends a zigzag between two.
const OVERSHOOT: f64 = 0.03;
const TRIES_PER_MOVE: usize = 8;

pub struct Rule {
    constraint: Constraint,
    /// The axes that it names.
    axes: Vec<usize>,
    /// Those, and the ones that decide whether they are active.
    levers: Vec<usize>,
}

impl Rule {
    pub fn new(constraint: &Constraint, space: &Space, axis_of: &[Option<usize>]) -> Self {
        let mut params = constraint.params.clone();
        for &param in space.order.iter().rev() {
            if params.contains(&param) {
                let parents = space.params[param].when.iter().map(|condition| condition.parent);
                params.extend(parents.filter(|parent| !params.contains(parent)).collect::<Vec<_>>());
            }
        }
        let axes = |params: &[usize]| params.iter().filter_map(|&param| axis_of[param]).collect();
        Self { constraint: constraint.clone(), axes: axes(&constraint.params), levers: axes(&params) }
    }
}

impl Cube {
    fn judge(&self, rule: &Rule, coordinates: &[f64]) -> Verdict {
        rule.constraint.judge(&self.space, coordinates, &Metrics::new())
    }

    pub fn admits(&self, coordinates: &[f64]) -> bool {
        self.rules.iter().all(|rule| self.judge(rule, coordinates).holds)
    }

    pub fn allows(&self, position: &[f64]) -> bool {
        self.rules.is_empty() || self.admits(&self.coordinates_at(position))
    }

    /// Moves a position to a nearby allowed one, by Newton steps onto each broken rule in turn, and random ones where
    /// a rule has no slope. Returns whether `steps` were enough.
    pub fn repair(&self, position: &mut [f64], steps: usize, rng: &mut Random) -> bool {
        if self.rules.is_empty() {
            return true;
        }
        for step in 0..steps {
            let mut coordinates = self.coordinates_at(position);
            let mut in_turn = self.rules.iter().cycle().skip(step % self.rules.len()).take(self.rules.len());
            let Some(rule) = in_turn.find(|rule| !self.judge(rule, &coordinates).holds) else { return true };
            // Whole levels cannot settle an equality, so every second step leaves them alone.
            let spares_levels = step % 2 == 1 && rule.axes.iter().any(|&axis| self.domain(axis).levels().is_none());
            let has_moved =
                self.project(rule, position, &mut coordinates, OVERSHOOT * step.min(25) as f64, spares_levels, rng);
            if (!has_moved || step % 16 == 15)
                && let Some(&axis) = rule.levers.choose(rng)
            {
                position[axis] = self.anywhere(axis, rng);
            }
            self.snap(position, rng);
        }
        self.allows(position)
    }

    fn project(
        &self,
        rule: &Rule,
        position: &mut [f64],
        coordinates: &mut [f64],
        overshoot: f64,
        spares_levels: bool,
        rng: &mut Random,
    ) -> bool {
        let miss = |verdict: Verdict| verdict.residual.unwrap_or(verdict.gap);
        let verdict = self.judge(rule, coordinates);
        // Each axis that can help, with the slope along it and the width of its level.
        let mut slopes = Vec::new();
        for &axis in &rule.axes {
            let (param, x, domain) = (self.params[axis], position[axis], self.domain(axis));
            let own = coordinates[param];
            if self.axes[axis] != Axis::Ordered || own == INACTIVE || (spares_levels && domain.levels().is_some()) {
                continue;
            }
            let towards_middle = if x < 0.5 { 1.0 } else { -1.0 };
            let level = domain.levels().map(|_| domain.encode(own + towards_middle) - domain.encode(own));
            let nudge = level.unwrap_or(NUDGE * towards_middle);
            coordinates[param] = if level.is_some() { own + towards_middle } else { domain.decode(x + nudge) };
            let slope = (miss(self.judge(rule, coordinates)) - miss(verdict)) / nudge;
            coordinates[param] = own;
            let wall = if slope * miss(verdict) >= 0.0 { 0.0 } else { 1.0 };
            if slope.is_finite() && slope != 0.0 && domain.decode(wall) != own {
                slopes.push((axis, slope, level.map_or(0.0, f64::abs)));
            }
        }
        let norm: f64 = slopes.iter().map(|(_, slope, _)| slope * slope).sum();
        let reach = if verdict.residual.is_some() { 1.0 } else { 1.0 + 1e-6 + overshoot };
        let rate = (reach * miss(verdict) + if verdict.residual.is_some() { 0.0 } else { 1e-12 * norm.sqrt() }) / norm;
        if !rate.is_finite() {
            return false;
        }
        for &(axis, slope, level) in &slopes {
            // Rounded by chance, so that a step shorter than a level is not always undone.
            let rounding = if level > 0.0 { level * rng.random::<f64>() * (rate * slope).signum() * 0.75 } else { 0.0 };
            position[axis] = (position[axis] - rate * slope - rounding).clamp(0.0, 1.0);
        }
        true
    }

    /// Takes an allowed position for a walk through the allowed region, which leads it away from the boundary.
    pub fn wander(&self, position: &mut [f64], rng: &mut Random) {
        let mut trial = position.to_vec();
        for axis in (0..self.dim()).cycle().take(3 * self.dim().min(100)) {
            let mut goal = self.anywhere(axis, rng);
            for _ in 0..TRIES_PER_MOVE {
                trial[axis] = goal;
                self.snap(&mut trial, rng);
                if self.allows(&trial) {
                    position.copy_from_slice(&trial);
                    break;
                }
                trial.copy_from_slice(position);
                if self.axes[axis] == Axis::Ordered {
                    goal += (position[axis] - goal) * rng.random::<f64>();
                }
            }
        }
    }
}
