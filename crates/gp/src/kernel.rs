//! The covariance function and its hyperparameters.

use std::sync::Arc;

use faer::ColRef;
use fearless_simd::{f64x8, prelude::*};

use crate::simd::exp;

/// How one coordinate of a point is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// A number.
    Ordered,
    /// The index of one of so many levels, any two of which are 1 apart.
    Unordered(usize),
}

/// Correlation as a function of the scaled distance r, where r² = Σ δᵢ² and δᵢ = (xᵢ − x'ᵢ)/ℓᵢ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// (1 + √5·r + 5r²/3)·exp(−√5·r)
    Matern52,
    /// exp(−r²/2)
    SquaredExponential,
}

impl Shape {
    /// The correlation, and its derivative by r².
    #[inline(always)]
    pub(crate) fn at<S: Simd>(self, simd: S, r2: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
        match self {
            Self::Matern52 => {
                let s = (r2 * 5.0).sqrt();
                let decay = exp(simd, -s);
                (r2.mul_add(5.0 / 3.0, s + 1.0) * decay, (s + 1.0) * decay * (-5.0 / 6.0))
            }
            Self::SquaredExponential => {
                let value = exp(simd, r2 * -0.5);
                (value, value * -0.5)
            }
        }
    }
}

/// k(x, x') = `joint`·shape(r) + `additive`·meanᵢ 1/(1 + `sharpness`·δᵢ²), observed with Gaussian `noise`.
///
/// The second term carries each coordinate's own effect to points that are far away in the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Hyper {
    pub shape: Shape,
    pub axes: Arc<[Axis]>,
    pub lengthscales: Vec<f64>,
    /// The variance of the term in all coordinates at once.
    pub joint: f64,
    /// The variance of the sum of one-coordinate terms; 0 leaves a plain ARD kernel.
    pub additive: f64,
    pub sharpness: f64,
    /// A variance.
    pub noise: f64,
    /// Of the [`crate::Warp`] that makes the targets, if one does.
    pub offset: f64,
    /// The prior mean is a constant plus `bowl`·Σ(xᵢ − ½)² over the ordered axes, level outside [0, 1]. It is not fitted.
    pub bowl: f64,
}

impl Hyper {
    pub fn dim(&self) -> usize {
        self.axes.len()
    }

    fn off_centre<'a>(&'a self, point: ColRef<'a, f64>) -> impl Iterator<Item = f64> + 'a {
        point
            .iter()
            .zip(self.axes.iter())
            .map(|(x, axis)| if *axis == Axis::Ordered { (x - 0.5).clamp(-0.5, 0.5) } else { 0.0 })
    }

    /// The prior mean, less its constant.
    pub(crate) fn trend(&self, point: ColRef<f64>) -> f64 {
        self.bowl * self.off_centre(point).map(|gap| gap * gap).sum::<f64>()
    }

    pub(crate) fn add_trend_gradient(&self, point: ColRef<f64>, weight: f64, gradient: &mut [f64]) {
        self.off_centre(point).zip(gradient).for_each(|(gap, slope)| *slope += 2.0 * weight * self.bowl * gap);
    }

    /// k(x, x)
    pub fn variance(&self) -> f64 {
        self.joint + self.additive
    }
}
