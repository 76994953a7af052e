//! The posterior of a Gaussian process, which grows a few points at a time.

use faer::{ColRef, Mat, MatRef};

use crate::algebra::{Full, Lower, Upper, dot, inverse_factor, product, whiten};
use crate::factor::By;
use crate::inputs::{Covariance, Inputs, Weighted};
use crate::{Hyper, Singular, Tails, likelihood};

/// A GP, and the points that it has seen.
///
/// It keeps W = L⁻¹ rather than the Cholesky factor L, so that a prediction is a matrix product and not a solve.
#[derive(Clone)]
pub struct Gp {
    pub(crate) inputs: Inputs,
    /// W, in the top left corner of a matrix with room to grow.
    whitener: Mat<f64>,
    /// The prior mean is this constant plus a trend.
    mean: f64,
    trends: Vec<f64>,
    /// The variance that each point's observation adds.
    pub(crate) noises: Vec<f64>,
    /// W·(y − prior mean): how many standard deviations each value lies from what the earlier points predicted.
    pub(crate) surprises: Vec<f64>,
    /// As of the last targets that were set: assumed values say nothing about how surprising the function is.
    tails: Tails,
    /// A Student-t process multiplies its variances by this.
    pub(crate) dispersion: f64,
}

/// Of the function itself, without noise.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    /// The expected value.
    pub mean: f64,
    /// Always above zero.
    pub variance: f64,
}

/// A function of a [`Prediction`], with its derivatives.
#[derive(Clone, Copy, Debug)]
pub struct Sensitivity {
    /// The function's value.
    pub value: f64,
    /// Its derivative by the mean.
    pub by_mean: f64,
    /// Its derivative by the variance.
    pub by_variance: f64,
}

impl Gp {
    /// The prior.
    pub fn new(hyper: Hyper) -> Self {
        let (mean, tails) = (hyper.constant.unwrap_or(0.0), hyper.degrees.map_or(Tails::Normal, Tails::Student));
        let (trends, noises, surprises) = Default::default();
        Self {
            inputs: Inputs::new(hyper),
            whitener: Mat::new(),
            mean,
            trends,
            noises,
            surprises,
            tails,
            dispersion: 1.0,
        }
    }

    /// The posterior, given a target at each point (column).
    pub fn trained(hyper: Hyper, points: MatRef<f64>, targets: &[f64]) -> Result<Self, Singular> {
        let mut gp = Self::new(hyper);
        gp.extend(points, &vec![0.0; targets.len()])?;
        gp.set_targets(targets);
        Ok(gp)
    }

    /// The distribution of its predictions.
    pub fn tails(&self) -> Tails {
        self.tails
    }

    /// The logarithm of the targets' density under the prior.
    pub fn log_likelihood(&self) -> f64 {
        -likelihood::loss(self.hyper().degrees, self.whitener(), dot(&self.surprises, &self.surprises)).0
    }

    /// What it was made with.
    pub fn hyper(&self) -> &Hyper {
        &self.inputs.hyper
    }

    /// What it expects far from all its points.
    pub fn prior_mean(&self, point: ColRef<f64>) -> f64 {
        self.mean + self.hyper().trend(point)
    }

    /// How many points it has seen.
    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    /// Whether it is still the prior.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn whitener(&self) -> MatRef<'_, f64> {
        self.whitener.submatrix(0, 0, self.len(), self.len())
    }

    /// Adds points at O(n²) each, with the [heights](crate::Targets::heights) of their observations.
    /// Until [`Self::set_targets`], each is believed to equal its predicted mean.
    pub fn extend(&mut self, points: MatRef<f64>, heights: &[f64]) -> Result<(), Singular> {
        self.append(points, &self.hyper().noises(heights), |predicted| predicted.mean).map(drop)
    }

    /// Adds points with the values that `choose` gives them, and returns those. It sees each point's prediction,
    /// noise included, given all points before it.
    pub fn assume(&mut self, points: MatRef<f64>, choose: impl FnMut(Prediction) -> f64) -> Result<Vec<f64>, Singular> {
        self.append(points, &vec![self.hyper().noise; points.ncols()], choose)
    }

    pub(crate) fn append(
        &mut self,
        points: MatRef<f64>,
        noises: &[f64],
        mut choose: impl FnMut(Prediction) -> f64,
    ) -> Result<Vec<f64>, Singular> {
        let (old, new) = (self.len(), points.ncols());
        let Some(first) = points.col_iter().next() else { return Ok(Vec::new()) };
        self.inputs.push(points);
        let covariance = self.inputs.covariance(points, false, |j| old + j + 1);
        let (cross, own) = covariance.values().split_at_row(old);
        let whitener = self.whitener.submatrix(0, 0, old, old);
        let white = product(Full, 1.0, (whitener, Lower), (cross, Full));
        let rest = product(Lower, -1.0, (white.transpose(), Full), (white.as_ref(), Full)) + own.transpose();
        let corner = inverse_factor(rest.as_ref(), noises, self.inputs.variance(first))
            .inspect_err(|_| self.inputs.truncate(old))?;
        let weights = product(Full, 1.0, (white.transpose(), Full), (whitener, Lower));
        let side = product(Full, -1.0, (corner.as_ref(), Lower), (weights.as_ref(), Full));
        if self.whitener.nrows() < old + new {
            let room = (old + new) * 5 / 4 + 8;
            self.whitener.resize_with(room, room, |_, _| 0.0);
        }
        self.whitener.submatrix_mut(old, 0, new, old).copy_from(&side);
        self.whitener.submatrix_mut(old, old, new, new).copy_from(&corner);
        self.noises.extend(noises);

        // Row j of the corner turns the new points' residuals into the surprise of point j.
        let (mut values, mut residuals) = (Vec::with_capacity(new), Vec::with_capacity(new));
        for j in 0..new {
            self.trends.push(self.hyper().trend(points.col(j)));
            let before = self.mean + self.trends[old + j] + dot(white.col_as_slice(j), &self.surprises[..old]);
            let precision = corner[(j, j)];
            let shift: f64 = residuals.iter().zip(corner.row(j).iter()).map(|(r, w): (&f64, _)| r * w).sum();
            let mean = before - shift / precision;
            let value = choose(Prediction { mean, variance: self.dispersion * precision.powi(-2) });
            self.surprises.push((value - mean) * precision);
            residuals.push(value - before);
            values.push(value);
        }
        Ok(values)
    }

    /// Forgets all but the first `len` points.
    pub fn truncate(&mut self, len: usize) {
        self.inputs.truncate(len);
        self.trends.truncate(len);
        self.noises.truncate(len);
        self.surprises.truncate(len);
    }

    /// Gives every point its value, at O(n²).
    pub fn set_targets(&mut self, targets: &[f64]) {
        let (mean, white) = whiten(self.whitener(), targets, &self.trends, self.hyper().constant);
        (self.mean, self.surprises) = (mean, white.col_as_slice(0).to_vec());
        if let Some(prior) = self.hyper().degrees {
            let degrees = prior + targets.len() as f64;
            (self.tails, self.dispersion) =
                (Tails::Student(degrees), (prior - 2.0 + white.squared_norm_l2()) / (degrees - 2.0));
        }
    }

    /// K⁻¹·(y − prior mean)
    pub fn weights(&self) -> Vec<f64> {
        let surprises = MatRef::from_column_major_slice(&self.surprises, self.len(), 1);
        product(Full, 1.0, (self.whitener().transpose(), Upper), (surprises, Full)).col_as_slice(0).to_vec()
    }

    /// The posterior mean at each of the GP's own points, given the `targets` that it was given.
    pub fn denoise(&self, targets: &[f64]) -> Vec<f64> {
        let errors = self.noises.iter().zip(self.weights()).map(|(noise, weight)| noise * weight);
        targets.iter().zip(errors).map(|(target, error)| target - error).collect()
    }

    /// What all its other points predict at each of its own, given the `targets` that it was given.
    pub fn left_out(&self, targets: &[f64]) -> Vec<Prediction> {
        let (whitener, weights) = (self.whitener(), self.weights());
        let left_out = |i: usize| {
            let total = whitener.col(i).subrows(i, self.len() - i).squared_norm_l2().recip();
            Prediction { mean: targets[i] - weights[i] * total, variance: (total - self.noises[i]).max(1e-12 * total) }
        };
        (0..self.len()).map(left_out).collect()
    }

    fn whitened(&self, points: MatRef<f64>, with_slopes: bool) -> (Covariance, Mat<f64>) {
        let covariance = self.inputs.covariance(points, with_slopes, |_| self.len());
        let white = product(Full, 1.0, (self.whitener(), Lower), (covariance.values(), Full));
        (covariance, white)
    }

    fn prediction(&self, point: ColRef<f64>, white: &[f64]) -> Prediction {
        let prior = self.inputs.variance(point);
        // Rounding can take the difference below zero.
        let variance = self.dispersion * (prior - dot(white, white)).max(1e-14 * prior);
        Prediction { mean: self.prior_mean(point) + dot(white, &self.surprises), variance }
    }

    /// At each point (column).
    pub fn predict(&self, points: MatRef<f64>) -> Vec<Prediction> {
        let (_, white) = self.whitened(points, false);
        (0..points.ncols()).map(|j| self.prediction(points.col(j), white.col_as_slice(j))).collect()
    }

    /// The means alone, given its [`Self::weights`], at O(n) for a point rather than O(n²).
    pub fn means(&self, points: MatRef<f64>, weights: &[f64]) -> Vec<f64> {
        let covariance = self.inputs.covariance(points, false, |_| self.len());
        (0..points.ncols()).map(|j| self.prior_mean(points.col(j)) + dot(covariance.column(j), weights)).collect()
    }

    /// `score` of each point's index and prediction, and its gradients by the points.
    pub fn differentiate(
        &self,
        points: MatRef<f64>,
        score: impl Fn(usize, Prediction) -> Sensitivity,
    ) -> (Vec<f64>, Mat<f64>) {
        let (covariance, mut white) = self.whitened(points, true);
        let mut values = Vec::with_capacity(points.ncols());
        let mut gradients = Mat::zeros(points.nrows(), points.ncols());
        for j in 0..points.ncols() {
            let Sensitivity { value, by_mean, by_variance } =
                score(j, self.prediction(points.col(j), white.col_as_slice(j)));
            let by_variance = self.dispersion * by_variance;
            values.push(value);
            self.inputs.add_variance_gradient(points.col(j), by_variance, gradients.col_as_slice_mut(j));
            self.hyper().add_trend_gradient(points.col(j), by_mean, gradients.col_as_slice_mut(j));
            for (v, surprise) in white.col_as_slice_mut(j).iter_mut().zip(&self.surprises) {
                *v = by_mean * surprise - 2.0 * by_variance * *v;
            }
        }
        let weights = product(Full, 1.0, (self.whitener().transpose(), Upper), (white.as_ref(), Full));
        for (column, query) in points.col_iter().enumerate() {
            let sum = Weighted { query, covariance: &covariance, column, weights: weights.col_as_slice(column) };
            self.inputs.add_gradient(sum, By::Query, gradients.col_as_slice_mut(column));
        }
        (values, gradients)
    }
}
