//! The space as the model sees it: constants left out, numbers in [0, 1], and unordered choices by index.

use std::sync::Arc;

use krige_core::{Domain, Point, Space};
use krige_gp::Axis;

pub struct Cube {
    pub space: Space,
    pub axes: Arc<[Axis]>,
    /// The parameter behind each axis.
    params: Vec<usize>,
    /// The ordered axes that have levels.
    pub stepped: Vec<usize>,
}

impl Cube {
    pub fn new(space: Space) -> Self {
        let domain = |param: usize| &space.params[param].domain;
        let params: Vec<usize> = (0..space.params.len()).filter(|&param| domain(param).levels() != Some(1)).collect();
        let axis = |&param: &usize| match domain(param).levels() {
            Some(levels) if !domain(param).is_ordered() => Axis::Unordered(levels as usize),
            _ => Axis::Ordered,
        };
        let is_stepped = |&axis: &usize| domain(params[axis]).is_ordered() && domain(params[axis]).levels().is_some();
        Self {
            axes: params.iter().map(axis).collect(),
            stepped: (0..params.len()).filter(is_stepped).collect(),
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

    pub fn encode(&self, point: &Point) -> Vec<f64> {
        let position = |(axis, &param): (usize, &usize)| match self.axes[axis] {
            Axis::Ordered => self.domain(axis).encode(point.coordinates()[param]),
            Axis::Unordered(_) => point.coordinates()[param],
        };
        self.params.iter().enumerate().map(position).collect()
    }

    pub fn decode(&self, position: &[f64]) -> Point {
        self.point(|axis| match self.axes[axis] {
            Axis::Ordered => self.domain(axis).decode(position[axis]),
            Axis::Unordered(_) => position[axis],
        })
    }

    /// The point with the given coordinate on each axis.
    pub fn point(&self, mut coordinate: impl FnMut(usize) -> f64) -> Point {
        let mut coordinates = vec![0.0; self.space.params.len()];
        for (axis, &param) in self.params.iter().enumerate() {
            coordinates[param] = coordinate(axis);
        }
        coordinates.into_iter().collect()
    }

    /// Moves a position onto the nearest one that a trial can have.
    pub fn snap(&self, position: &mut [f64]) {
        for &axis in &self.stepped {
            let domain = self.domain(axis);
            position[axis] = domain.encode(domain.decode(position[axis]));
        }
    }
}
