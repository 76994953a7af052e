//! The marginal likelihood of hyperparameters, and its gradient.

use std::f64::consts::TAU;

use faer::MatRef;

use crate::algebra::{Full, Lower, Upper, dot, inverse_factor, product, whiten};
use crate::inputs::{By, Inputs, Weighted};
use crate::{Hyper, Singular};

/// ½·rᵀK⁻¹r + ½·ln|K| + (n/2)·ln 2π, where r is the targets less the prior mean, with its likeliest constant.
#[derive(Clone, Debug)]
pub struct Likelihood {
    /// The negative log likelihood.
    pub loss: f64,
    /// By the logarithms of the lengthscales, then of `joint`, `additive`, `sharpness` and `noise`.
    pub gradient: Vec<f64>,
    pub by_targets: Vec<f64>,
}

impl Likelihood {
    pub fn of(hyper: &Hyper, points: MatRef<f64>, targets: &[f64]) -> Result<Self, Singular> {
        let mut inputs = Inputs::new(hyper.clone());
        inputs.push(points);
        let covariance = inputs.covariance(points, true, |j| j + 1);
        let whitener = inverse_factor(covariance.values().transpose(), hyper.noise, hyper.variance())?;
        let trends: Vec<f64> = points.col_iter().map(|point| hyper.trend(point)).collect();
        let (_, surprises) = whiten(whitener.as_ref(), targets, &trends);
        let log_determinant: f64 = whitener.diagonal().column_vector().iter().map(|w| -2.0 * w.ln()).sum();
        let loss = 0.5 * (surprises.squared_norm_l2() + log_determinant + targets.len() as f64 * TAU.ln());

        // ∂loss/∂θ = ½·Σ M∘∂K/∂θ, where M = K⁻¹ − ααᵀ and α = K⁻¹r. One triangle serves, with its diagonal halved.
        let alpha = product(Full, 1.0, (whitener.transpose(), Upper), (surprises.as_ref(), Full));
        let alpha = alpha.col_as_slice(0);
        let mut precision = product(Upper, 1.0, (whitener.transpose(), Upper), (whitener.as_ref(), Lower));
        let mut gradient = vec![0.0; hyper.dim()];
        let (mut signal, mut additive, mut sharpness, mut noise) = (0.0, 0.0, 0.0, 0.0);
        for (column, query) in points.col_iter().enumerate() {
            let weights = &mut precision.col_as_slice_mut(column)[..=column];
            weights.iter_mut().zip(alpha).for_each(|(m, a)| *m -= a * alpha[column]);
            weights[column] *= 0.5;
            noise += weights[column] * hyper.noise;
            signal += dot(weights, &covariance.column(column)[..=column]);
            let sum = Weighted { query, covariance: &covariance, column, weights };
            let [by_additive, by_sharpness] = inputs.add_gradient(sum, By::LogLengthscale, &mut gradient);
            additive += by_additive;
            sharpness += by_sharpness;
        }
        gradient.extend([signal - additive, additive, sharpness, noise]);
        Ok(Self { loss, gradient, by_targets: alpha.to_vec() })
    }
}
