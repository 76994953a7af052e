//! How much each parameter matters: its total Sobol index in the model's mean, by Jansen's estimator.

use krige_gp::Gp;
use rand::SeedableRng;
use rayon::prelude::*;

use crate::Random;
use crate::space::Cube;
use crate::space::columns;

/// Bounds the terms of the kernel that are summed, to about half a second's work.
const MOST_WORK: usize = 1_500_000_000;
const SAMPLES: (usize, usize) = (8, 2048);

/// Each parameter that is not a constant, with its share, the largest first. The shares add up to 1.
pub fn of(gp: &Gp, cube: &Cube) -> Vec<(usize, f64)> {
    let (dim, rng) = (cube.dim(), &mut Random::seed_from_u64(0));
    let samples = (MOST_WORK / (gp.len() * dim * dim)).clamp(SAMPLES.0, SAMPLES.1);
    let mut draw = || Vec::from_iter((0..dim).map(|axis| cube.anywhere(axis, rng)));
    let pairs: Vec<_> = (0..samples).map(|_| (draw(), draw())).collect();
    let weights = gp.weights();
    // The mean at the first of each pair, with one axis taken from the second.
    let means = |redrawn: Option<usize>| {
        let position = |(own, other): &(Vec<f64>, Vec<f64>)| {
            let drawn = |axis: usize| if Some(axis) == redrawn { other[axis] } else { own[axis] };
            cube.encode(&cube.coordinates(|axis| cube.coordinate(axis, drawn(axis))).into_iter().collect())
                .expect("it is in the space")
        };
        let positions: Vec<_> = pairs.iter().map(position).collect();
        let share = |some: &[Vec<f64>]| gp.means(columns(dim, some.iter().map(Vec::as_slice)).as_ref(), &weights);
        Vec::from_iter(positions.chunks(128).flat_map(share))
    };
    let base = means(None);
    let effect = |axis: usize| means(Some(axis)).iter().zip(&base).map(|(moved, base)| (moved - base).powi(2)).sum();
    let effects: Vec<f64> = (0..dim).into_par_iter().map(effect).collect();
    let total = effects.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut shares: Vec<_> = cube.params.iter().zip(effects).map(|(&param, effect)| (param, effect / total)).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}
