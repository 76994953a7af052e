//! Random features of a stationary kernel.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use faer::{Mat, MatRef};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, Exp1, StandardNormal};

use crate::algebra::{Full, product};
use crate::simd::{LANES, cos_pi};
use crate::{Axis, Distance, Shape};

/// Cosines whose frequencies are drawn from the kernel's spectrum. Angles are in half turns.
pub struct Waves {
    /// A row for each cosine, a column for each axis; zero on unordered axes.
    pub frequencies: Mat<f64>,
    /// For each unordered axis, the phase that each level (column) adds to each cosine.
    level_phases: Vec<(usize, Mat<f64>)>,
    phases: Vec<f64>,
}

impl Waves {
    pub fn draw(distance: &Distance, axes: &[Axis], count: usize, rng: &mut impl Rng) -> Self {
        let mut frequencies = Mat::zeros(count, axes.len());
        let unordered = |(axis, kind): (usize, &Axis)| match *kind {
            Axis::Ordered | Axis::Context => None,
            Axis::Unordered(levels) => Some((axis, Mat::zeros(count, levels))),
        };
        let mut level_phases: Vec<_> = axes.iter().enumerate().filter_map(unordered).collect();
        let five_degrees = ChiSquared::new(5.0f64).expect("5 is positive");
        for wave in 0..count {
            // Each spectrum is a normal with a random width: Student's t for Matérn, Laplace for 1/(1 + δ²).
            let (only_axis, width) = if rng.random_bool(distance.additive / distance.variance()) {
                (Some(rng.random_range(0..axes.len())), (2.0 * distance.sharpness * rng.sample::<f64, _>(Exp1)).sqrt())
            } else {
                let width = match distance.shape {
                    Shape::Matern52 => (5.0 / rng.sample(five_degrees)).sqrt(),
                    Shape::Exponential => rng.sample::<f64, _>(StandardNormal).recip(),
                    Shape::RationalQuadratic => rng.sample::<f64, _>(Exp1).sqrt(),
                    Shape::SquaredExponential => 1.0,
                };
                (None, width)
            };
            let mut frequency = |axis: usize| match only_axis {
                Some(only) if only != axis => 0.0,
                _ => width / (PI * distance.lengthscales[axis]) * rng.sample::<f64, _>(StandardNormal),
            };
            for axis in (0..axes.len()).filter(|&axis| axes[axis].is_ordered()) {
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
    pub fn at(&self, points: MatRef<f64>, shift: f64) -> Mat<f64> {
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
    for (angles, phases) in angles.as_chunks_mut::<LANES>().0.iter_mut().zip(phases.as_chunks::<LANES>().0) {
        cos_pi(simd, f64x8::from_slice(simd, angles) + f64x8::from_slice(simd, phases) + shift).store_slice(angles);
    }
}
