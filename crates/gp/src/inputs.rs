//! The points that a kernel has seen, and the sums and products over its factors.

use faer::{ColRef, Mat, MatRef};

use crate::Hyper;
use crate::factor::{By, FactorInputs};
use crate::features::BLOCK;

#[derive(Clone)]
pub struct Inputs {
    pub hyper: Hyper,
    terms: Vec<Vec<FactorInputs>>,
    len: usize,
}

/// Covariances between the inputs (rows) and some query points (columns).
pub struct Covariance {
    padded: Mat<f64>,
    /// What a lone factor needs for its gradients. Several work it out again, which is faster than keeping it all.
    slopes: Mat<f64>,
    rows: usize,
}

impl Covariance {
    pub fn values(&self) -> MatRef<'_, f64> {
        self.padded.subrows(0, self.rows)
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.padded.col_as_slice(column)[..self.rows]
    }
}

/// One column of a [`Covariance`], with a weight for each of its first rows.
pub struct Weighted<'a> {
    pub query: ColRef<'a, f64>,
    pub covariance: &'a Covariance,
    pub column: usize,
    pub weights: &'a [f64],
}

/// A factor's covariances with the latest query. Queries in a row often share their context, and so these.
#[derive(Clone, Default)]
struct Filled {
    coordinates: Vec<f64>,
    values: Vec<f64>,
}

impl Filled {
    fn at(&mut self, factor: &FactorInputs, query: ColRef<f64>, rows: usize, slopes: &mut [f64]) -> &[f64] {
        let coordinates = factor.coordinates(query);
        if coordinates != self.coordinates || self.values.len() < rows {
            self.coordinates = coordinates;
            self.values.resize(rows, 0.0);
            factor.fill(query, &mut self.values, slopes);
        }
        &self.values
    }
}

fn multiply(product: &mut [f64], by: &[f64]) {
    product.iter_mut().zip(by).for_each(|(product, by)| *product *= by);
}

impl Inputs {
    pub fn new(hyper: Hyper) -> Self {
        let term = |term: &Vec<_>| term.iter().map(|factor| FactorInputs::new(factor, &hyper.axes)).collect();
        Self { terms: hyper.kernel.terms.iter().map(term).collect(), hyper, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn lone(&self) -> Option<&FactorInputs> {
        self.hyper.kernel.lone().map(|_| &self.terms[0][0])
    }

    pub fn push(&mut self, points: MatRef<f64>) {
        for factor in self.terms.iter_mut().flatten() {
            points.col_iter().for_each(|point| factor.points.push(&factor.features(point)));
        }
        self.len += points.ncols();
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.terms.iter_mut().flatten().for_each(|factor| factor.points.truncate(len));
    }

    /// k(x, x)
    pub fn variance(&self, point: ColRef<f64>) -> f64 {
        self.terms.iter().map(|term| term.iter().map(|factor| factor.variance(point)).product::<f64>()).sum()
    }

    pub fn add_variance_gradient(&self, point: ColRef<f64>, weight: f64, gradient: &mut [f64]) {
        for term in &self.terms {
            let whole = weight * term.iter().map(|factor| factor.variance(point)).product::<f64>();
            term.iter().for_each(|it| it.add_variance_gradient(point, whole / it.variance(point), gradient));
        }
    }

    /// `rows(j)` says how many rows of column j are needed, so that a symmetric matrix costs half.
    pub fn covariance(&self, queries: MatRef<f64>, with_slopes: bool, rows: impl Fn(usize) -> usize) -> Covariance {
        let (height, with_slopes) = (self.len.next_multiple_of(BLOCK), with_slopes && self.lone().is_some());
        let mut padded = Mat::zeros(height, queries.ncols());
        let mut slopes = Mat::zeros(height, if with_slopes { queries.ncols() } else { 1 });
        let mut product = vec![0.0; height];
        let mut filled = Vec::from_iter(self.terms.iter().map(|term| vec![Filled::default(); term.len()]));
        for (j, query) in queries.col_iter().enumerate() {
            let values = &mut padded.col_as_slice_mut(j)[..rows(j).next_multiple_of(BLOCK)];
            let slopes = slopes.col_as_slice_mut(if with_slopes { j } else { 0 });
            if let Some(lone) = self.lone() {
                lone.fill(query, values, slopes);
                continue;
            }
            let product = &mut product[..values.len()];
            for (term, filled) in self.terms.iter().zip(&mut filled) {
                product.fill(1.0);
                for (factor, filled) in term.iter().zip(filled) {
                    multiply(product, filled.at(factor, query, values.len(), slopes));
                }
                values.iter_mut().zip(&*product).for_each(|(sum, term)| *sum += term);
            }
        }
        Covariance { padded, slopes, rows: self.len }
    }

    /// Adds the gradient of Σᵢ weightᵢ·k(query, xᵢ) to `gradient`.
    pub fn add_gradient(
        &self,
        Weighted { query, covariance, column, weights }: Weighted,
        by: By,
        gradient: &mut [f64],
    ) {
        let mut weights = weights.to_vec();
        weights.resize(weights.len().next_multiple_of(BLOCK), 0.0);
        if let Some(lone) = self.lone() {
            let filled = [&covariance.padded, &covariance.slopes].map(|it| it.col_as_slice(column));
            return lone.add_gradient(query, &weights, filled, by, gradient);
        }
        let most = self.terms.iter().map(Vec::len).max().unwrap_or(0);
        let (mut filled, mut own) = (vec![[weights.clone(), weights.clone()]; most], weights.clone());
        let mut first_knob = 0;
        let is_wanted = |factor: &FactorInputs| by == By::Knobs || !factor.is_of_context;
        for term in self.terms.iter().filter(|term| term.iter().any(is_wanted)) {
            term.iter().zip(&mut filled).for_each(|(factor, [values, slopes])| factor.fill(query, values, slopes));
            for (index, factor) in term.iter().enumerate().filter(|(_, factor)| is_wanted(factor)) {
                own.copy_from_slice(&weights);
                (0..term.len()).filter(|&other| other != index).for_each(|other| multiply(&mut own, &filled[other][0]));
                let [values, slopes] = &filled[index];
                factor.add_gradient(query, &own, [values, slopes], by, &mut gradient[first_knob..]);
                first_knob += if by == By::Knobs { factor.knobs } else { 0 };
            }
        }
    }
}
