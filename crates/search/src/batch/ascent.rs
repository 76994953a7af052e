//! Minimises from many starts in step, so that each evaluation is one matrix product.
//!
//! The method is projected gradient descent with Barzilai-Borwein step lengths, in coordinates scaled by `reach`.

use faer::{Mat, MatRef};
use krige_gp::Axis;

use super::candidates::{Pool, REPAIR_STEPS};
use crate::Random;

/// The length of the first step, and of the longest, in units of reach.
const FIRST_STEP: f64 = 0.05;
const LONGEST_STEP: f64 = 0.5;

/// Improves each column of `points`, within the constraints, and snaps it to the space.
/// `evaluate` gives values and gradients. Returns the values from before the snap.
pub fn descend(
    pool: &Pool,
    points: &mut Mat<f64>,
    steps: usize,
    rng: &mut Random,
    evaluate: impl Fn(MatRef<f64>) -> (Vec<f64>, Mat<f64>),
) -> Vec<f64> {
    let (cube, starts) = (pool.cube, points.clone());
    let free = |j: usize| {
        cube.active(starts.col_as_slice(j)).into_iter().filter(|&axis| cube.axes[axis] == Axis::Ordered).collect()
    };
    let free: Vec<Vec<usize>> = (0..points.ncols()).map(free).collect();
    let (mut values, mut gradients) = evaluate(points.as_ref());
    if free.iter().all(Vec::is_empty) {
        return values;
    }
    let mut rates = vec![f64::INFINITY; values.len()];
    for step in 0..steps {
        let mut trial = points.clone();
        for (j, rate) in rates.iter_mut().enumerate() {
            let (x, gradient, ordered) = (trial.col_as_slice_mut(j), gradients.col_as_slice(j), &free[j]);
            let is_free = |&&i: &&usize| if gradient[i] > 0.0 { x[i] > 0.0 } else { x[i] < 1.0 };
            let norm =
                ordered.iter().filter(is_free).map(|&i| (gradient[i] * pool.reach[i]).powi(2)).sum::<f64>().sqrt();
            *rate = rate.min(if step == 0 { FIRST_STEP } else { LONGEST_STEP } / norm.max(1e-100));
            for &i in ordered {
                x[i] = (x[i] - *rate * pool.reach[i].powi(2) * gradient[i]).clamp(0.0, 1.0);
            }
            if !cube.repair(x, REPAIR_STEPS, rng) {
                x.copy_from_slice(points.col_as_slice(j));
            }
        }
        let (new_values, new_gradients) = evaluate(trial.as_ref());
        for (j, rate) in rates.iter_mut().enumerate() {
            let (mut length, mut curvature) = (0.0, 0.0);
            for &i in &free[j] {
                let moved = trial[(i, j)] - points[(i, j)];
                length += (moved / pool.reach[i]).powi(2);
                curvature += moved * (new_gradients[(i, j)] - gradients[(i, j)]);
            }
            let secant = if curvature > 0.0 { length / curvature } else { 3.0 * *rate };
            if new_values[j] < values[j] {
                (values[j], *rate) = (new_values[j], secant);
                points.col_mut(j).copy_from(trial.col(j));
                gradients.col_mut(j).copy_from(new_gradients.col(j));
            } else {
                *rate = secant.min(0.4 * *rate);
            }
        }
    }
    for j in 0..points.ncols() {
        let position = points.col_as_slice_mut(j);
        cube.snap(position, rng);
        if !cube.repair(position, REPAIR_STEPS, rng) {
            position.copy_from_slice(starts.col_as_slice(j));
        }
    }
    values
}
