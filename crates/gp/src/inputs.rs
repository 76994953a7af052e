//! Points laid out for SIMD, and the kernel loops over them.

use faer::{ColRef, Mat, MatRef};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::kernel::{Axis, Hyper};
use crate::simd::LANES;

/// Points per block: two vectors, so that two chains of additions overlap.
const BLOCK: usize = 2 * LANES;

/// Division is slow, so the additive terms are summed over a common denominator, as many as cannot overflow it.
const AXES_PER_DIVISION: usize = 12;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([[f64; LANES]; 2]);

#[derive(Clone)]
pub struct Inputs {
    pub hyper: Hyper,
    /// 1/ℓ
    scales: Vec<f64>,
    /// The most that δ² can be: unordered levels are all equally far apart.
    caps: Vec<f64>,
    /// Scaled coordinates: for each block of points, one `Block` per axis.
    blocks: Vec<Block>,
    len: usize,
}

/// Covariances between the inputs (rows) and some query points (columns).
pub struct Covariance {
    padded: Mat<f64>,
    /// The joint term's derivative by r².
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

/// What a weighted sum of covariances is differentiated by.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Query,
    LogLengthscale,
}

/// One column of a [`Covariance`], with a weight for each of its first rows.
pub struct Weighted<'a> {
    pub query: ColRef<'a, f64>,
    pub covariance: &'a Covariance,
    pub column: usize,
    pub weights: &'a [f64],
}

impl Inputs {
    pub fn new(hyper: Hyper) -> Self {
        let scales: Vec<f64> = hyper.lengthscales.iter().map(|length| length.recip()).collect();
        let cap = |(axis, scale): (&Axis, &f64)| if *axis == Axis::Ordered { f64::INFINITY } else { scale * scale };
        let caps = hyper.axes.iter().zip(&scales).map(cap).collect();
        Self { hyper, scales, caps, blocks: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, points: MatRef<f64>) {
        let dim = self.hyper.dim();
        self.blocks.resize((self.len + points.ncols()).div_ceil(BLOCK) * dim, Block([[0.0; LANES]; 2]));
        for point in points.col_iter() {
            let block = &mut self.blocks[self.len / BLOCK * dim..];
            for ((axis, x), scale) in block.iter_mut().zip(point.iter()).zip(&self.scales) {
                axis.0.as_flattened_mut()[self.len % BLOCK] = x * scale;
            }
            self.len += 1;
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.blocks.truncate(self.len.div_ceil(BLOCK) * self.hyper.dim());
    }

    fn scaled(&self, query: ColRef<f64>) -> Vec<f64> {
        query.iter().zip(&self.scales).map(|(x, scale)| x * scale).collect()
    }

    /// `rows(j)` says how many rows of column j are needed, so that a symmetric matrix costs half.
    pub fn covariance(&self, queries: MatRef<f64>, with_slopes: bool, rows: impl Fn(usize) -> usize) -> Covariance {
        let height = self.len.next_multiple_of(BLOCK);
        let mut padded = Mat::zeros(height, queries.ncols());
        let mut slopes = Mat::zeros(height, if with_slopes { queries.ncols() } else { 1 });
        for (j, query) in queries.col_iter().enumerate() {
            let query = self.scaled(query);
            let values = &mut padded.col_as_slice_mut(j)[..rows(j).next_multiple_of(BLOCK)];
            let slopes = slopes.col_as_slice_mut(if with_slopes { j } else { 0 });
            dispatch!(Level::new(), simd => match self.hyper.additive > 0.0 {
                true => self.fill::<_, true>(simd, &query, values, slopes),
                false => self.fill::<_, false>(simd, &query, values, slopes),
            });
        }
        Covariance { padded, slopes, rows: self.len }
    }

    #[inline(always)]
    fn fill<S: Simd, const ADDITIVE: bool>(&self, simd: S, query: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        let Hyper { shape, joint, additive, sharpness, .. } = self.hyper;
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let outputs = values.chunks_exact_mut(BLOCK).zip(slopes.chunks_exact_mut(BLOCK));
        for (block, (values, slopes)) in self.blocks.chunks_exact(query.len()).zip(outputs) {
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

    /// Adds the gradient of Σᵢ weightᵢ·k(query, xᵢ) to `gradient`, and returns the sum's derivatives by the
    /// logarithms of `additive` and `sharpness`.
    /// Unordered axes have no gradient by the query.
    pub fn add_gradient(&self, sum: Weighted, by: By, gradient: &mut [f64]) -> [f64; 2] {
        let query = self.scaled(sum.query);
        let mut weights = sum.weights.to_vec();
        weights.resize(weights.len().next_multiple_of(BLOCK), 0.0);
        let slopes = sum.covariance.slopes.col_as_slice(sum.column);
        dispatch!(Level::new(), simd => match self.hyper.additive > 0.0 {
            true => self.contract::<_, true>(simd, &query, &weights, slopes, by, gradient),
            false => self.contract::<_, false>(simd, &query, &weights, slopes, by, gradient),
        })
    }

    #[inline(always)]
    fn contract<S: Simd, const ADDITIVE: bool>(
        &self,
        simd: S,
        query: &[f64],
        weights: &[f64],
        slopes: &[f64],
        by: By,
        gradient: &mut [f64],
    ) -> [f64; 2] {
        let dim = query.len();
        let (share, sharpness) = (self.hyper.additive / dim as f64, self.hyper.sharpness);
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (mut terms, mut squared_terms) = ([zero; 2], [zero; 2]);
        for (axis, (&x, &cap)) in query.iter().zip(&self.caps).enumerate() {
            let mut total = [zero; 2];
            let factors = weights.chunks_exact(BLOCK).zip(slopes.chunks_exact(BLOCK));
            for (block, (weights, slopes)) in self.blocks.chunks_exact(dim).zip(factors) {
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
            let chain = match by {
                By::LogLengthscale => 1.0,
                By::Query if cap.is_finite() => 0.0,
                By::Query => self.scales[axis],
            };
            gradient[axis] -= 2.0 * chain * (total[0] + total[1]).reduce_sum();
        }
        let [terms, squared_terms] = [terms[0] + terms[1], squared_terms[0] + squared_terms[1]];
        [share * terms.reduce_sum(), share * (squared_terms - terms).reduce_sum()]
    }
}
