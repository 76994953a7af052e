//! Covariance that falls with distance, and its SIMD loops.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::factor::{By, Row};
use crate::features::{BLOCK, Features};
use crate::simd::{LANES, exp};

/// Division is slow, so the additive terms are summed over a common denominator, as many as cannot overflow it.
const AXES_PER_DIVISION: usize = 12;

/// Correlation as a function of the scaled distance r, where r² = Σ δᵢ² and δᵢ = (xᵢ − x'ᵢ)/ℓᵢ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// (1 + √5·r + 5r²/3)·exp(−√5·r)
    Matern52,
    /// exp(−r²/2)
    SquaredExponential,
    /// 1/(1 + r²/2), the rational quadratic with α = 1.
    RationalQuadratic,
    /// exp(−r), whose functions wander like a random walk.
    Exponential,
}

impl Shape {
    /// The correlation, and its derivative by r².
    #[inline(always)]
    fn at<S: Simd>(self, simd: S, r2: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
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
            Self::RationalQuadratic => {
                let value = f64x8::splat(simd, 1.0) / r2.mul_add(0.5, 1.0);
                (value, value * value * -0.5)
            }
            Self::Exponential => {
                let r = r2.sqrt();
                let value = exp(simd, -r);
                // The slope is infinite at r = 0, where every use of it multiplies by zero.
                (value, value / r.max(1e-100) * -0.5)
            }
        }
    }
}

/// k(x, x') = `joint`·shape(r) + `additive`·meanᵢ 1/(1 + `sharpness`·δᵢ²)
///
/// The second term carries each coordinate's own effect to points that are far away in the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Distance {
    /// How the first term falls.
    pub shape: Shape,
    /// One for each feature, or one for them all.
    pub lengthscales: Vec<f64>,
    /// The variance of the term in all coordinates at once.
    pub joint: f64,
    /// The variance of the sum of one-coordinate terms; 0 leaves a plain ARD kernel.
    pub additive: f64,
    /// How much narrower those terms are than the joint one.
    pub sharpness: f64,
}

impl Distance {
    /// Without one-coordinate terms.
    pub fn new(shape: Shape, lengthscales: Vec<f64>, variance: f64) -> Self {
        Self { shape, lengthscales, joint: variance, additive: 0.0, sharpness: 1.0 }
    }

    /// k(x, x)
    pub fn variance(&self) -> f64 {
        self.joint + self.additive
    }
}

/// A [`Distance`] on features that have been divided by their lengthscales.
#[derive(Clone)]
pub struct Scaled {
    pub distance: Distance,
    /// 1/ℓ
    pub scales: Vec<f64>,
    /// The most that δ² can be: unordered levels are all equally far apart.
    caps: Vec<f64>,
}

impl Scaled {
    pub fn new(distance: &Distance, is_ordered: &[bool]) -> Self {
        let scales: Vec<f64> =
            distance.lengthscales.iter().cycle().take(is_ordered.len()).map(|it| it.recip()).collect();
        let cap = |(&is_ordered, scale): (&bool, &f64)| if is_ordered { f64::INFINITY } else { scale * scale };
        Self { distance: distance.clone(), caps: is_ordered.iter().zip(&scales).map(cap).collect(), scales }
    }

    /// `slopes` gets the joint term's derivative by r².
    pub fn fill(&self, points: &Features, query: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        dispatch!(Level::new(), simd => match self.distance.additive > 0.0 {
            true => self.fill_with::<_, true>(simd, points, query, values, slopes),
            false => self.fill_with::<_, false>(simd, points, query, values, slopes),
        })
    }

    #[inline(always)]
    fn fill_with<S: Simd, const ADDITIVE: bool>(
        &self,
        simd: S,
        points: &Features,
        query: &[f64],
        values: &mut [f64],
        slopes: &mut [f64],
    ) {
        let Distance { shape, joint, additive, sharpness, .. } = self.distance;
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let outputs = values.as_chunks_mut::<BLOCK>().0.iter_mut().zip(slopes.as_chunks_mut::<BLOCK>().0);
        for (block, (values, slopes)) in points.rows().zip(outputs) {
            let (mut r2, mut alone) = ([zero; 2], [zero; 2]);
            for ((block, query), caps) in block
                .chunks(AXES_PER_DIVISION)
                .zip(query.chunks(AXES_PER_DIVISION))
                .zip(self.caps.chunks(AXES_PER_DIVISION))
            {
                let (mut numerator, mut denominator) = ([zero; 2], [one; 2]);
                for ((axis, &x), &cap) in block.iter().zip(query).zip(caps) {
                    for half in 0..2 {
                        let delta = f64x8::load_array_ref(simd, &axis.0[half]) - x;
                        let square = (delta * delta).min(cap);
                        r2[half] += square;
                        if ADDITIVE {
                            let term = square.mul_add(sharpness, one);
                            numerator[half] = numerator[half].mul_add(term, denominator[half]);
                            denominator[half] *= term;
                        }
                    }
                }
                if ADDITIVE {
                    alone = [alone[0] + numerator[0] / denominator[0], alone[1] + numerator[1] / denominator[1]];
                }
            }
            for half in 0..2 {
                let (value, slope) = shape.at(simd, r2[half]);
                let lanes = half * LANES..(half + 1) * LANES;
                value
                    .mul_add(joint, alone[half] * (additive / query.len() as f64))
                    .store_slice(&mut values[lanes.clone()]);
                (slope * joint).store_slice(&mut slopes[lanes]);
            }
        }
    }

    /// Adds the gradient of Σᵢ weightᵢ·k(query, xᵢ), by the features or the lengthscales' logarithms, to `gradient`.
    /// Returns the sum's derivatives by the logarithms of `additive` and `sharpness`.
    pub fn add_gradient(&self, row: Row, by: By, gradient: &mut [f64]) -> [f64; 2] {
        dispatch!(Level::new(), simd => match self.distance.additive > 0.0 {
            true => self.contract::<_, true>(simd, row, by, gradient),
            false => self.contract::<_, false>(simd, row, by, gradient),
        })
    }

    #[inline(always)]
    fn contract<S: Simd, const ADDITIVE: bool>(
        &self,
        simd: S,
        Row { points, query, weights, slopes }: Row,
        by: By,
        gradient: &mut [f64],
    ) -> [f64; 2] {
        let dim = query.len();
        let (share, sharpness) = (self.distance.additive / dim as f64, self.distance.sharpness);
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (mut terms, mut squared_terms) = ([zero; 2], [zero; 2]);
        for (axis, (&x, &cap)) in query.iter().zip(&self.caps).enumerate() {
            let mut total = [zero; 2];
            let factors = weights.as_chunks::<BLOCK>().0.iter().zip(slopes.as_chunks::<BLOCK>().0);
            for (block, (weights, slopes)) in points.rows().zip(factors) {
                let deltas = [
                    f64x8::load_array_ref(simd, &block[axis].0[0]) - x,
                    f64x8::load_array_ref(simd, &block[axis].0[1]) - x,
                ];
                let squares = [(deltas[0] * deltas[0]).min(cap), (deltas[1] * deltas[1]).min(cap)];
                // One division serves both halves: 1/a = b/(a·b).
                let below = [squares[0].mul_add(sharpness, one), squares[1].mul_add(sharpness, one)];
                let both = one / (below[0] * below[1]);
                for half in 0..2 {
                    let lanes = half * LANES..(half + 1) * LANES;
                    let weight = f64x8::from_slice(simd, &weights[lanes.clone()]);
                    // weight·∂k/∂δ², which both derivatives follow from.
                    let mut slope = weight * f64x8::from_slice(simd, &slopes[lanes]);
                    if ADDITIVE {
                        let alone = both * below[1 - half];
                        let (term, squared_term) = (weight * alone, weight * alone * alone);
                        terms[half] += term;
                        squared_terms[half] += squared_term;
                        slope = squared_term.mul_add(-share * sharpness, slope);
                    }
                    total[half] =
                        slope.mul_add(if by == By::Query { deltas[half] } else { squares[half] }, total[half]);
                }
            }
            let (slot, chain) = match by {
                By::Knobs => (axis % self.distance.lengthscales.len(), 1.0),
                By::Query => (axis, if cap.is_finite() { 0.0 } else { self.scales[axis] }),
            };
            gradient[slot] -= 2.0 * chain * (total[0] + total[1]).reduce_sum();
        }
        let [terms, squared_terms] = [terms[0] + terms[1], squared_terms[0] + squared_terms[1]];
        [share * terms.reduce_sum(), share * (squared_terms - terms).reduce_sum()]
    }
}
