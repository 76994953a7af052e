//! One factor of a kernel, with the points that it has seen: its covariances and their gradients.

use faer::ColRef;

use crate::algebra::dot;
use crate::distance::Scaled;
use crate::features::Features;
use crate::{Axis, Factor, Map, Pairing, polynomial};

/// What a weighted sum of covariances is differentiated by.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    /// Unordered axes and the context have no gradient.
    Query,
    /// The logarithms of the hyperparameters, in the order of [`crate::Kernel::knobs`].
    Knobs,
}

/// A query's features against the first points, with a weight for each and what `fill` kept of it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub points: &'a Features,
    pub query: &'a [f64],
    pub weights: &'a [f64],
    pub slopes: &'a [f64],
}

#[derive(Clone)]
enum Prepared {
    Distance(Scaled),
    Polynomial(Vec<f64>),
}

#[derive(Clone)]
pub struct FactorInputs {
    axes: Vec<usize>,
    map: Map,
    pairing: Prepared,
    pub points: Features,
    pub knobs: usize,
    pub is_of_context: bool,
}

impl FactorInputs {
    pub fn new(factor: &Factor, kinds: &[Axis]) -> Self {
        let is_ordered: Vec<bool> = match factor.map {
            Map::Plain => factor.axes.iter().map(|&axis| kinds[axis].is_ordered()).collect(),
            ref map => vec![true; map.apply(vec![0.0; factor.axes.len()]).len()],
        };
        let pairing = match &factor.pairing {
            Pairing::Distance(distance) => Prepared::Distance(Scaled::new(distance, &is_ordered)),
            Pairing::Polynomial(coefficients) => Prepared::Polynomial(coefficients.clone()),
        };
        let (points, knobs) = (Features::new(is_ordered.len()), factor.clone().knobs(1, None).len());
        Self {
            axes: factor.axes.clone(),
            map: factor.map.clone(),
            pairing,
            points,
            knobs,
            is_of_context: factor.beliefs.is_some(),
        }
    }

    pub fn coordinates(&self, point: ColRef<f64>) -> Vec<f64> {
        self.axes.iter().map(|&axis| point[axis]).collect()
    }

    pub fn features(&self, point: ColRef<f64>) -> Vec<f64> {
        let mut features = self.map.apply(self.coordinates(point));
        if let Prepared::Distance(scaled) = &self.pairing {
            features.iter_mut().zip(&scaled.scales).for_each(|(feature, scale)| *feature *= scale);
        }
        features
    }

    /// The covariances of `query` with as many points as `values` holds, in whole blocks.
    pub fn fill(&self, query: ColRef<f64>, values: &mut [f64], slopes: &mut [f64]) {
        let query = self.features(query);
        match &self.pairing {
            Prepared::Distance(scaled) => scaled.fill(&self.points, &query, values, slopes),
            Prepared::Polynomial(coefficients) => polynomial::fill(coefficients, &self.points, &query, values, slopes),
        }
    }

    /// k(x, x)
    pub fn variance(&self, point: ColRef<f64>) -> f64 {
        match &self.pairing {
            Prepared::Distance(scaled) => scaled.distance.variance(),
            Prepared::Polynomial(coefficients) => {
                let features = self.features(point);
                polynomial::at(coefficients, dot(&features, &features)).0
            }
        }
    }

    pub fn add_variance_gradient(&self, point: ColRef<f64>, weight: f64, gradient: &mut [f64]) {
        if let Prepared::Polynomial(coefficients) = &self.pairing {
            let features = self.features(point);
            let slope = 2.0 * weight * polynomial::at(coefficients, dot(&features, &features)).1;
            self.spread(point, features.iter().map(|feature| slope * feature).collect(), gradient);
        }
    }

    /// Adds a gradient by the features to one by the whole point.
    fn spread(&self, point: ColRef<f64>, by_features: Vec<f64>, gradient: &mut [f64]) {
        let (slopes, _) = self.map.pull_back(&self.coordinates(point), by_features);
        self.axes.iter().zip(slopes).for_each(|(&axis, slope)| gradient[axis] += slope);
    }

    fn by_features(&self, row: Row) -> Vec<f64> {
        let mut gradient = vec![0.0; row.query.len()];
        match &self.pairing {
            Prepared::Distance(scaled) => drop(scaled.add_gradient(row, By::Query, &mut gradient)),
            Prepared::Polynomial(coefficients) => polynomial::add_query_gradient(coefficients, row, &mut gradient),
        }
        gradient
    }

    /// Adds the gradient of Σᵢ weightᵢ·k(query, xᵢ). `filled` is what [`Self::fill`] gave.
    ///
    /// A map's knobs move both points of a pair. The query's share is doubled, which is right once a symmetric matrix
    /// of weights has been gone through.
    pub fn add_gradient(&self, query: ColRef<f64>, weights: &[f64], filled: [&[f64]; 2], by: By, gradient: &mut [f64]) {
        let [values, slopes] = filled;
        let row = Row { points: &self.points, query: &self.features(query), weights, slopes };
        if by == By::Query {
            return self.spread(query, self.by_features(row), gradient);
        }
        let own = match &self.pairing {
            Prepared::Distance(scaled) => {
                let [additive, sharpness] = scaled.add_gradient(row, by, gradient);
                let (first, total) = (scaled.distance.lengthscales.len(), dot(weights, &values[..weights.len()]));
                gradient[first..].iter_mut().zip([total - additive, additive, sharpness]).for_each(|(a, b)| *a += b);
                first + 3
            }
            Prepared::Polynomial(coefficients) => {
                polynomial::add_knob_gradient(coefficients, row, gradient);
                coefficients.len()
            }
        };
        if own < self.knobs {
            let (_, slopes) = self.map.pull_back(&self.coordinates(query), self.by_features(row));
            gradient[own..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += 2.0 * slope);
        }
    }
}
