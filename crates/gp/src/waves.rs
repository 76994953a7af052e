//! Random features of a stationary kernel.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use faer::{Mat, MatRef};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, Exp1, StandardNormal};

use crate::algebra::{Full, product};
use crate::simd::{LANES, cos_pi};
use crate::{Axis, Distance, Factor, Kernel, Shape};

/// Cosines whose frequencies are drawn from the kernel's spectrum. Angles are in half turns.
pub struct Waves {
    /// A row for each cosine, a column for each axis; zero on unordered axes.
    pub frequencies: Mat<f64>,
    /// For each unordered axis, the phase that each level (column) adds to each cosine.
    level_phases: Vec<(usize, Mat<f64>)>,
    phases: Vec<f64>,
}

impl Waves {
    /// Of a kernel whose factors are all [plain](Factor::plain). Each cosine is of one term, chosen by its variance.
    pub fn draw(kernel: &Kernel, axes: &[Axis], count: usize, rng: &mut impl Rng) -> Self {
        let unordered = |(axis, kind): (usize, &Axis)| match *kind {
            Axis::Ordered | Axis::Context => None,
            Axis::Unordered(levels) => Some((axis, Mat::zeros(count, levels))),
        };
        let level_phases = axes.iter().enumerate().filter_map(unordered).collect();
        let mut waves = Self { frequencies: Mat::zeros(count, axes.len()), level_phases, phases: Vec::new() };
        let variance =
            |term: &Vec<Factor>| term.iter().filter_map(Factor::plain).map(Distance::variance).product::<f64>();
        for wave in 0..count {
            let term = match &kernel.terms[..] {
                [only] => only,
                terms => terms.choose_weighted(rng, variance).expect("variances are positive"),
            };
            // The spectrum of a product is that of the sum of its factors' frequencies.
            term.iter().for_each(|factor| waves.add_frequency(wave, factor, axes, rng));
        }
        Self { phases: (0..count).map(|_| rng.random_range(0.0..2.0)).collect(), ..waves }
    }

    fn add_frequency(&mut self, wave: usize, factor: &Factor, kinds: &[Axis], rng: &mut impl Rng) {
        let distance = factor.plain().expect("the kernel is stationary");
        // Each spectrum is a normal with a random width: Student's t for Matérn, Laplace for 1/(1 + δ²).
        let (only, width) = if rng.random_bool(distance.additive / distance.variance()) {
            (
                Some(rng.random_range(0..factor.axes.len())),
                (2.0 * distance.sharpness * rng.sample::<f64, _>(Exp1)).sqrt(),
            )
        } else {
            let width = match distance.shape {
                Shape::Matern52 => (5.0 / rng.sample(ChiSquared::new(5.0f64).expect("5 is positive"))).sqrt(),
                Shape::Exponential => rng.sample::<f64, _>(StandardNormal).recip(),
                Shape::RationalQuadratic => rng.sample::<f64, _>(Exp1).sqrt(),
                Shape::SquaredExponential => 1.0,
            };
            (None, width)
        };
        let lengthscales = factor.axes.iter().zip(distance.lengthscales.iter().cycle()).enumerate();
        let read = || lengthscales.clone().filter(|(place, _)| only.is_none_or(|only| only == *place)).map(|it| it.1);
        let mut frequency = |lengthscale: f64| width / (PI * lengthscale) * rng.sample::<f64, _>(StandardNormal);
        for (&axis, &lengthscale) in read().filter(|&(&axis, _)| kinds[axis].is_ordered()) {
            self.frequencies[(wave, axis)] += frequency(lengthscale);
        }
        // Levels at the corners of a simplex, e/√2, are all 1 apart.
        for (axis, phases) in &mut self.level_phases {
            if let Some((_, &lengthscale)) = read().find(|(read, _)| *read == axis) {
                phases.row_mut(wave).iter_mut().for_each(|phase| *phase += FRAC_1_SQRT_2 * frequency(lengthscale));
            }
        }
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
