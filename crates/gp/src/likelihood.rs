//! The marginal likelihood of hyperparameters, and its gradient.

use std::f64::consts::{PI, TAU};

use faer::MatRef;
use libm::lgamma;

use crate::algebra::{Full, Lower, Upper, dot, inverse_factor, product, whiten};
use crate::factor::By;
use crate::inputs::{Inputs, Weighted};
use crate::{Hyper, Map, Singular};

pub struct Likelihood {
    /// The negative log likelihood.
    pub loss: f64,
    /// By the logarithms of the kernel's knobs, then of the noise, its growth, and the bowl.
    pub gradient: Vec<f64>,
    pub by_targets: Vec<f64>,
}

/// The negative log likelihood, and twice its derivative by β = rᵀK⁻¹r, where r is the targets less the prior mean.
///
/// Gaussian: ½·(β + ln|K| + n·ln 2π). Student-t: ½·((ν + n)·ln(1 + β/(ν − 2)) + ln|K|) + a constant.
pub fn loss(degrees: Option<f64>, whitener: MatRef<f64>, beta: f64) -> (f64, f64) {
    let n = whitener.nrows() as f64;
    let log_determinant: f64 = whitener.diagonal().column_vector().iter().map(|w| -2.0 * w.ln()).sum();
    let Some(nu) = degrees else { return (0.5 * (beta + log_determinant + n * TAU.ln()), 1.0) };
    let constant = lgamma(0.5 * nu) - lgamma(0.5 * (nu + n)) + 0.5 * n * ((nu - 2.0) * PI).ln();
    (0.5 * ((nu + n) * (beta / (nu - 2.0)).ln_1p() + log_determinant) + constant, (nu + n) / (nu - 2.0 + beta))
}

impl Likelihood {
    pub fn of(hyper: &Hyper, points: MatRef<f64>, targets: &[f64], heights: &[f64]) -> Result<Self, Singular> {
        let mut inputs = Inputs::new(hyper.clone());
        inputs.push(points);
        // One triangle serves, unless a knob moves the points' features.
        let is_whole =
            hyper.kernel.terms.iter().flatten().any(|it| matches!(it.map, Map::Circle { .. } | Map::Radius { .. }));
        let rows = |column: usize| if is_whole { targets.len() } else { column + 1 };
        let covariance = inputs.covariance(points, true, rows);
        let noises = hyper.noises(heights);
        let whitener = inverse_factor(covariance.values().transpose(), &noises, inputs.variance(points.col(0)))?;
        let trends: Vec<f64> = points.col_iter().map(|point| hyper.trend(point)).collect();
        let (_, surprises) = whiten(whitener.as_ref(), targets, &trends, hyper.constant);
        let (loss, pull) = loss(hyper.degrees, whitener.as_ref(), surprises.squared_norm_l2());

        // ∂loss/∂θ = ½·Σ M∘∂K/∂θ, where M = K⁻¹ − pull·ααᵀ and α = K⁻¹r.
        let alpha = product(Full, 1.0, (whitener.transpose(), Upper), (surprises.as_ref(), Full));
        let alpha = alpha.col_as_slice(0);
        let wanted = if is_whole { Full } else { Upper };
        let mut precision = product(wanted, 1.0, (whitener.transpose(), Upper), (whitener.as_ref(), Lower));
        let mut gradient = vec![0.0; inputs.hyper.kernel.knobs(hyper.dim()).len()];
        let (mut by_noise, mut by_growth) = (0.0, 0.0);
        for (column, query) in points.col_iter().enumerate() {
            let weights = &mut precision.col_as_slice_mut(column)[..rows(column)];
            weights.iter_mut().zip(alpha).for_each(|(m, a)| *m -= pull * a * alpha[column]);
            let halved = if is_whole { 0..weights.len() } else { column..column + 1 };
            weights[halved].iter_mut().for_each(|weight| *weight *= 0.5);
            by_noise += weights[column] * hyper.noise;
            by_growth += weights[column] * (noises[column] - hyper.noise);
            inputs.add_gradient(Weighted { query, covariance: &covariance, column, weights }, By::Knobs, &mut gradient);
        }
        gradient.extend([by_noise, by_growth, -pull * dot(alpha, &trends)]);
        Ok(Self { loss, gradient, by_targets: alpha.iter().map(|a| pull * a).collect() })
    }
}
