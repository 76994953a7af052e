//! The space as the model sees it: constants left out, numbers in [0, 1], and unordered choices by index.
//!
//! An inactive number sits at ½, and its parent tells the branches apart. Each unordered axis has one spare level,
//! for an inactive choice and for any that an update has dropped.

use std::convert::Infallible;
use std::sync::Arc;

use faer::{Mat, MatRef};
use krige_core::{Domain, INACTIVE, Point, Space, Spec};
use krige_gp::{Axis, Hyper};
use rand::RngExt;

use super::region::Rule;
use crate::Random;

const LONGEST_FORMULA: usize = 2000;

pub struct Cube {
    pub space: Space,
    pub axes: Arc<[Axis]>,
    /// The parameter behind each axis.
    pub params: Vec<usize>,
    /// The axis of each parameter that is not a constant.
    pub axis_of: Vec<Option<usize>>,
    /// The ordered axes that have levels.
    stepped: Vec<usize>,
    has_conditions: bool,
    pub rules: Vec<Rule>,
}

impl Cube {
    pub fn new(spec: &Spec) -> Self {
        let space = spec.space.clone();
        let domain = |param: usize| &space.params[param].domain;
        let params: Vec<usize> = (0..space.params.len()).filter(|&param| domain(param).levels() != Some(1)).collect();
        let axis = |&param: &usize| match domain(param).levels() {
            Some(levels) if !domain(param).is_ordered() => Axis::Unordered(levels as usize + 1),
            _ => Axis::Ordered,
        };
        let is_stepped = |&axis: &usize| domain(params[axis]).is_ordered() && domain(params[axis]).levels().is_some();
        let axis_of: Vec<_> = (0..space.params.len()).map(|param| params.binary_search(&param).ok()).collect();
        Self {
            axes: params.iter().map(axis).collect(),
            stepped: (0..params.len()).filter(is_stepped).collect(),
            has_conditions: space.has_conditions(),
            rules: spec.rules().map(|constraint| Rule::new(constraint, &space, &axis_of)).collect(),
            axis_of,
            params,
            space,
        }
    }

    pub fn dim(&self) -> usize {
        self.axes.len()
    }

    pub fn domain(&self, axis: usize) -> &Domain {
        &self.space.params[self.params[axis]].domain
    }

    /// A model's kernel, in the parameters' names.
    pub fn describe(&self, hyper: &Hyper) -> String {
        let names: Vec<&str> = self.params.iter().map(|&param| &*self.space.params[param].name).collect();
        let formula = hyper.kernel.describe(&names);
        if formula.len() > LONGEST_FORMULA { format!("{formula:.LONGEST_FORMULA$}...") } else { formula }
    }

    fn resting(&self, axis: usize) -> f64 {
        match self.axes[axis] {
            Axis::Ordered | Axis::Context => 0.5,
            Axis::Unordered(levels) => (levels - 1) as f64,
        }
    }

    /// `None` for a trial from before an update whose values have no place on these axes.
    pub fn encode(&self, point: &Point) -> Option<Vec<f64>> {
        let position = |(axis, &param): (usize, &usize)| match (self.axes[axis], point.coordinates()[param]) {
            (_, INACTIVE) => Some(self.resting(axis)),
            (Axis::Unordered(_), level) => Some(level),
            (_, coordinate) => {
                // What lies far outside is drawn closer, so that it still tells of the other axes.
                let unit = self.domain(axis).encode(coordinate);
                let beyond = unit - unit.clamp(0.0, 1.0);
                unit.is_finite().then(|| unit - beyond + beyond.abs().ln_1p().copysign(beyond))
            }
        };
        self.params.iter().enumerate().map(position).collect()
    }

    pub fn coordinate(&self, axis: usize, position: f64) -> f64 {
        match self.axes[axis] {
            Axis::Ordered | Axis::Context => self.domain(axis).decode(position),
            Axis::Unordered(levels) => position.min((levels - 2) as f64),
        }
    }

    /// Every parameter's coordinate, given that of each active axis.
    pub fn coordinates(&self, mut coordinate: impl FnMut(usize) -> f64) -> Vec<f64> {
        let Ok(coordinates) =
            self.space.build(|param, _| Ok::<_, Infallible>(self.axis_of[param].map_or(0.0, &mut coordinate)));
        coordinates
    }

    pub fn coordinates_at(&self, position: &[f64]) -> Vec<f64> {
        self.coordinates(|axis| self.coordinate(axis, position[axis]))
    }

    pub fn decode(&self, position: &[f64]) -> Point {
        self.coordinates_at(position).into_iter().collect()
    }

    /// Whether a trial's point is inside the cube, whatever parameters have been dropped since.
    pub fn contains(&self, point: &Point) -> bool {
        let is_held = |(param, &x): (&krige_core::Param, &f64)| match &param.domain {
            _ if x == INACTIVE => true,
            Domain::Range { low, high, .. } => (*low..=*high).contains(&x),
            domain => (0.0..domain.levels().unwrap_or(0) as f64).contains(&x),
        };
        !point.is_outside() || self.space.params.iter().zip(point.coordinates()).all(is_held)
    }

    pub fn anywhere(&self, axis: usize, rng: &mut Random) -> f64 {
        match self.axes[axis] {
            Axis::Ordered | Axis::Context => rng.random(),
            Axis::Unordered(levels) => rng.random_range(0..levels - 1) as f64,
        }
    }

    /// The axes that matter at `position`.
    pub fn active(&self, position: &[f64]) -> Vec<usize> {
        let coordinates = self.has_conditions.then(|| self.coordinates_at(position));
        (0..self.dim())
            .filter(|&axis| coordinates.as_ref().is_none_or(|all| all[self.params[axis]] != INACTIVE))
            .collect()
    }

    /// Moves a position onto the nearest one that a trial can have. A choice that has just become active is drawn.
    pub fn snap(&self, position: &mut [f64], rng: &mut Random) {
        for &axis in &self.stepped {
            let domain = self.domain(axis);
            position[axis] = domain.encode(domain.decode(position[axis]));
        }
        for (axis, x) in position.iter_mut().enumerate() {
            match self.axes[axis] {
                Axis::Ordered | Axis::Context => *x = x.clamp(0.0, 1.0),
                Axis::Unordered(_) if *x == self.resting(axis) => *x = self.anywhere(axis, rng),
                Axis::Unordered(_) => {}
            }
        }
        if self.has_conditions {
            let coordinates = self.coordinates_at(position);
            for axis in (0..self.dim()).filter(|&axis| coordinates[self.params[axis]] == INACTIVE) {
                position[axis] = self.resting(axis);
            }
        }
    }
}

/// A matrix with a column for each position.
pub fn columns<'a>(dim: usize, positions: impl IntoIterator<Item = &'a [f64]>) -> Mat<f64> {
    let flat: Vec<f64> = positions.into_iter().flatten().copied().collect();
    MatRef::from_column_major_slice(&flat, dim, flat.len() / dim).to_owned()
}

/// Between two positions, with a weight for each axis.
/// Unordered levels are 1 apart, and no two ordered positions are further.
pub fn squared_distance(one: &[f64], other: &[f64], weights: &[f64]) -> f64 {
    let squares = one.iter().zip(other).map(|(a, b)| ((a - b) * (a - b)).min(1.0));
    squares.zip(weights).map(|(square, weight)| square * weight).sum()
}
