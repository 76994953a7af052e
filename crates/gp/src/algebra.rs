//! The few faer operations that a GP needs, always on the calling thread.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
pub use faer::linalg::matmul::triangular::BlockStructure::{
    self, Rectangular as Full, TriangularLower as Lower, TriangularUpper as Upper,
};
use faer::linalg::matmul::triangular::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, MatRef, Par};

use crate::Singular;

/// A matrix, and the part of it that counts.
pub type Part<'a> = (MatRef<'a, f64>, BlockStructure);

/// The `wanted` part of `scale`·`left`·`right`; the rest is zero.
pub fn product(wanted: BlockStructure, scale: f64, left: Part, right: Part) -> Mat<f64> {
    let mut result = Mat::zeros(left.0.nrows(), right.0.ncols());
    matmul(&mut result, wanted, Accum::Replace, left.0, left.1, right.0, right.1, scale, Par::Seq);
    result
}

/// L⁻¹, where L·Lᵀ = `covariance` + diag(`noises`). Only the lower triangle is read.
///
/// Nearly equal points can defeat the factorisation, so it climbs a ladder of jitters, relative to `variance`.
pub fn inverse_factor(covariance: MatRef<f64>, noises: &[f64], variance: f64) -> Result<Mat<f64>, Singular> {
    let size = covariance.nrows();
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    let mut factor = Mat::zeros(size, size);
    for jitter in [0.0, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2] {
        factor.copy_from_triangular_lower(covariance);
        (0..size).for_each(|i| factor[(i, i)] += noises[i] + jitter * variance);
        let stack = MemStack::new(&mut scratch);
        if cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok() {
            let mut inverse = Mat::zeros(size, size);
            invert_lower_triangular(inverse.as_mut(), factor.as_ref(), Par::Seq);
            return Ok(inverse);
        }
    }
    Err(Singular)
}

/// The constant mean, by default that which makes `targets` likeliest, and the whitened residuals W·(targets − trends − mean).
pub fn whiten(whitener: MatRef<f64>, targets: &[f64], trends: &[f64], mean: Option<f64>) -> (f64, Mat<f64>) {
    let columns = Mat::from_fn(targets.len(), 2, |i, j| if j == 0 { targets[i] - trends[i] } else { 1.0 });
    let white = product(Full, 1.0, (whitener, Lower), (columns.as_ref(), Full));
    let mean = mean.unwrap_or(dot(white.col_as_slice(0), white.col_as_slice(1)) / white.col(1).squared_norm_l2());
    (mean, Mat::from_fn(targets.len(), 1, |i, _| white[(i, 0)] - mean * white[(i, 1)]))
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    faer::RowRef::from_slice(left) * faer::ColRef::from_slice(right)
}
