//! Whole functions drawn from a GP's posterior.
//!
//! By Matheron's rule, a posterior draw is a prior draw g plus the GP's exact fit to what g and fresh noise miss:
//! f(x) = mean + g(x) + k(x, X)·K⁻¹·(y − mean − g(X) − ε). The prior draw is a sum of random cosines.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use faer::{Mat, MatRef};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, Exp1, StandardNormal};

use crate::algebra::{Full, Lower, Upper, dot, product};
use crate::inputs::{By, Weighted};
use crate::simd::{LANES, cos_pi};
use crate::{Axis, Gp, Hyper, Shape};

/// Several draws, which share their cosines and differ in their weights.
pub struct Paths<'a> {
    gp: &'a Gp,
    waves: Waves,
    /// A row for each cosine, a column for each path.
    amplitudes: Mat<f64>,
    /// A row for each of the GP's points, a column for each path.
    corrections: Mat<f64>,
}

/// Cosines whose frequencies are drawn from the kernel's spectrum. Angles are in half turns.
struct Waves {
    /// A row for each cosine, a column for each axis; zero on unordered axes.
    frequencies: Mat<f64>,
    /// For each unordered axis, the phase that each level (column) adds to each cosine.
    level_phases: Vec<(usize, Mat<f64>)>,
    phases: Vec<f64>,
}

impl Waves {
    fn draw(hyper: &Hyper, count: usize, rng: &mut impl Rng) -> Self {
        let mut frequencies = Mat::zeros(count, hyper.dim());
        let unordered = |(axis, kind): (usize, &Axis)| match *kind {
            Axis::Ordered => None,
            Axis::Unordered(levels) => Some((axis, Mat::zeros(count, levels))),
        };
        let mut level_phases: Vec<_> = hyper.axes.iter().enumerate().filter_map(unordered).collect();
        let five_degrees = ChiSquared::new(5.0f64).expect("5 is positive");
        for wave in 0..count {
            // Each spectrum is a normal with a random width: Student's t for Matérn, Laplace for 1/(1 + δ²).
            let (only_axis, width) = if rng.random_bool(hyper.additive / hyper.variance()) {
                (Some(rng.random_range(0..hyper.dim())), (2.0 * hyper.sharpness * rng.sample::<f64, _>(Exp1)).sqrt())
            } else if hyper.shape == Shape::Matern52 {
                (None, (5.0 / rng.sample(five_degrees)).sqrt())
            } else {
                (None, 1.0)
            };
            let mut frequency = |axis: usize| match only_axis {
                Some(only) if only != axis => 0.0,
                _ => width / (PI * hyper.lengthscales[axis]) * rng.sample::<f64, _>(StandardNormal),
            };
            for axis in (0..hyper.dim()).filter(|&axis| hyper.axes[axis] == Axis::Ordered) {
                frequencies[(wave, axis)] = frequency(axis);
            }
            // Levels at the corners of a simplex, e/√2, are all 1 apart.
            for (axis, phases) in &mut level_phases {
                phases.row_mut(wave).iter_mut().for_each(|phase| *phase = FRAC_1_SQRT_2 * frequency(*axis));
            }
        }
        Self { frequencies, level_phases, phases: (0..count).map(|_| rng.random_range(0.0..2.0)).collect() }
    }

    /// Each cosine (row) at each point (column), advanced by `shift` half turns.
    fn at(&self, points: MatRef<f64>, shift: f64) -> Mat<f64> {
        let mut waves = product(Full, 1.0, (self.frequencies.as_ref(), Full), (points, Full));
        for (j, point) in points.col_iter().enumerate() {
            for (axis, phases) in &self.level_phases {
                let mut angles = waves.col_mut(j);
                angles += phases.col(point[*axis] as usize);
            }
            let angles = waves.col_as_slice_mut(j);
            dispatch!(Level::new(), simd => cosines(simd, angles, &self.phases, shift));
        }
        waves
    }
}

#[inline(always)]
fn cosines<S: Simd>(simd: S, angles: &mut [f64], phases: &[f64], shift: f64) {
    for (angles, phases) in angles.chunks_exact_mut(LANES).zip(phases.chunks_exact(LANES)) {
        cos_pi(simd, f64x8::from_slice(simd, angles) + f64x8::from_slice(simd, phases) + shift).store_slice(angles);
    }
}

impl<'a> Paths<'a> {
    /// Draws `count` paths made of about `waves` cosines. `points` are the GP's own.
    /// `spread` scales their distance from the posterior mean: 1 gives true draws.
    pub fn draw(gp: &'a Gp, points: MatRef<f64>, count: usize, waves: usize, spread: f64, rng: &mut impl Rng) -> Self {
        let (hyper, wave_count) = (gp.hyper(), waves.next_multiple_of(LANES));
        let waves = Waves::draw(hyper, wave_count, rng);
        let mut normal = |variance: f64| spread * variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        let amplitudes = Mat::from_fn(wave_count, count, |_, _| normal(2.0 * hyper.variance() / wave_count as f64));
        let prior = product(Full, 1.0, (waves.at(points, 0.0).transpose(), Full), (amplitudes.as_ref(), Full));
        let noisy = Mat::from_fn(gp.len(), count, |i, j| prior[(i, j)] + normal(hyper.noise));
        let white = product(Full, 1.0, (gp.whitener(), Lower), (noisy.as_ref(), Full));
        let missed = Mat::from_fn(gp.len(), count, |i, j| gp.surprises[i] - white[(i, j)]);
        let corrections = product(Full, 1.0, (gp.whitener().transpose(), Upper), (missed.as_ref(), Full));
        Self { gp, waves, amplitudes, corrections }
    }

    /// Every path (column) at every point (row).
    pub fn values(&self, points: MatRef<f64>) -> Mat<f64> {
        let covariance = self.gp.inputs.covariance(points, false, |_| self.gp.len());
        let prior =
            product(Full, 1.0, (self.waves.at(points, 0.0).transpose(), Full), (self.amplitudes.as_ref(), Full));
        let update = product(Full, 1.0, (covariance.values().transpose(), Full), (self.corrections.as_ref(), Full));
        let means: Vec<f64> = points.col_iter().map(|point| self.gp.prior_mean(point)).collect();
        Mat::from_fn(prior.nrows(), prior.ncols(), |i, j| means[i] + prior[(i, j)] + update[(i, j)])
    }

    /// The value and gradient of path `paths[j]` at point j.
    pub fn differentiate(&self, paths: &[usize], points: MatRef<f64>) -> (Vec<f64>, Mat<f64>) {
        let covariance = self.gp.inputs.covariance(points, true, |_| self.gp.len());
        // The derivative of cos(πx) is π·cos(πx + π/2).
        let (waves, mut slopes) = (self.waves.at(points, 0.0), self.waves.at(points, 0.5));
        for (j, &path) in paths.iter().enumerate() {
            slopes.col_as_slice_mut(j).iter_mut().zip(self.amplitudes.col_as_slice(path)).for_each(|(s, a)| *s *= a);
        }
        let mut gradients = product(Full, PI, (self.waves.frequencies.transpose(), Full), (slopes.as_ref(), Full));
        let mut values = Vec::with_capacity(paths.len());
        for (column, &path) in paths.iter().enumerate() {
            let weights = self.corrections.col_as_slice(path);
            let prior = dot(waves.col_as_slice(column), self.amplitudes.col_as_slice(path));
            let query = points.col(column);
            values.push(self.gp.prior_mean(query) + prior + dot(covariance.column(column), weights));
            self.gp.hyper().add_trend_gradient(query, 1.0, gradients.col_as_slice_mut(column));
            let sum = Weighted { query, covariance: &covariance, column, weights };
            self.gp.inputs.add_gradient(sum, By::Query, gradients.col_as_slice_mut(column));
        }
        (values, gradients)
    }
}
