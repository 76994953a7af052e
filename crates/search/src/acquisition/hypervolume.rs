//! Expected hypervolume improvement, exactly, for a few independent objectives.
//!
//! The region that no result dominates is cut into boxes. Within one, the expected improvement is a product over the
//! objectives of ψ(upper) − ψ(lower), where ψ(e) = E[max(e − Y, 0)]. Volume is measured in the objectives' own units,
//! in which a Gaussian target T is the log-normal Y = exp(steepness·T), up to a shift and a scale.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use krige_core::Front;
use krige_gp::{Prediction, Sensitivity};

use super::Merit;
use super::frame::bounds;
use crate::model::Model;

const MOST_OBJECTIVES: usize = 4;
/// By the number of objectives. A larger front is thinned, differently for each point.
const LARGEST_FRONT: [usize; MOST_OBJECTIVES + 1] = [0, 0, 200, 80, 40];
/// Past this, running trials are left to the models' variance alone.
const MOST_BOXES: usize = 3000;

/// A box's edges on each objective, as indices into that objective's edges.
#[derive(Clone, Copy)]
struct Cell {
    lower: [u16; MOST_OBJECTIVES],
    upper: [u16; MOST_OBJECTIVES],
}

pub struct Undominated {
    steepness: Vec<f64>,
    /// Targets, for each objective: minus infinity, the reference point, and then each result's.
    edges: Vec<Vec<f64>>,
    cells: Vec<Cell>,
}

impl Undominated {
    /// `turn` picks which part of a large front is kept.
    pub fn new(models: &[Model], front: &Front<usize>, turn: usize) -> Self {
        let references: Vec<f64> = bounds(models, front).into_iter().map(|(_, reference)| reference).collect();
        let mut region = Self::below(&references, models.iter().map(|model| model.scale.steepness()).collect());
        let stride = front.members().len().div_ceil(LARGEST_FRONT[models.len()]).max(1);
        front.members().iter().skip(turn % stride).step_by(stride).for_each(|(_, targets)| region.assume(targets));
        region
    }

    fn below(references: &[f64], steepness: Vec<f64>) -> Self {
        let edges = references.iter().map(|&reference| vec![f64::NEG_INFINITY, reference]).collect();
        Self { steepness, edges, cells: vec![Cell { lower: [0; MOST_OBJECTIVES], upper: [1; MOST_OBJECTIVES] }] }
    }
}

impl Merit for Undominated {
    /// Cuts out what `targets` dominate.
    fn assume(&mut self, targets: &[f64]) {
        if self.cells.len() > MOST_BOXES {
            return;
        }
        let Self { edges, cells, .. } = self;
        let is_touched = |cell: &mut Cell| (0..targets.len()).all(|j| targets[j] < edges[j][cell.upper[j] as usize]);
        let touched: Vec<Cell> = cells.extract_if(.., is_touched).collect();
        let new = edges[0].len() as u16;
        for mut rest in touched.iter().copied() {
            for j in (0..targets.len()).filter(|&j| targets[j] > edges[j][rest.lower[j] as usize]).collect::<Vec<_>>() {
                let mut kept = rest;
                (kept.upper[j], rest.lower[j]) = (new, new);
                cells.push(kept);
            }
        }
        if !touched.is_empty() {
            edges.iter_mut().zip(targets).for_each(|(edges, &target)| edges.push(target));
        }
    }

    fn merit(&self, predictions: &[Prediction], _direction: &[f64]) -> Vec<Sensitivity> {
        let count = predictions.len();
        let tables: Vec<Vec<[f64; 3]>> = (0..count)
            .map(|j| self.edges[j].iter().map(|&edge| shortfall(edge, predictions[j], self.steepness[j])).collect())
            .collect();
        let (mut total, mut slopes) = (0.0, [[0.0; 2]; MOST_OBJECTIVES]);
        for cell in &self.cells {
            let mut sides = [[1.0, 0.0, 0.0]; MOST_OBJECTIVES];
            for (j, table) in tables.iter().enumerate() {
                let (lower, upper) = (table[cell.lower[j] as usize], table[cell.upper[j] as usize]);
                sides[j] = [(upper[0] - lower[0]).max(0.0), upper[1] - lower[1], upper[2] - lower[2]];
            }
            let [a, b, c, d] = sides.map(|side| side[0]);
            total += a * b * c * d;
            for (j, others) in [b * c * d, a * c * d, a * b * d, a * b * c].into_iter().enumerate() {
                slopes[j] = [slopes[j][0] + others * sides[j][1], slopes[j][1] + others * sides[j][2]];
            }
        }
        let total = total + 1e-200;
        let sensitivity = |&[by_mean, by_variance]: &[f64; 2]| Sensitivity {
            value: total.ln(),
            by_mean: by_mean / total,
            by_variance: by_variance / total,
        };
        slopes[..count].iter().map(sensitivity).collect()
    }
}

fn cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// ψ(e) = exp(b·e)·Φ(d) − M·Φ(d − bσ), with d = (e − μ)/σ and M = exp(bμ + b²σ²/2); and its derivatives by μ and σ².
fn shortfall(edge: f64, Prediction { mean, variance }: Prediction, steepness: f64) -> [f64; 3] {
    // Beyond this spread the terms overflow, and more of it changes nothing.
    let sd = variance.sqrt().min(10.0 / steepness);
    let (d, spread) = ((edge - mean) / sd, steepness * sd);
    if d < -25.0 {
        return [0.0; 3];
    }
    let expected = (steepness * mean + 0.5 * spread * spread).exp();
    // Most edges of a large front are this far above a prediction, and then the tails vanish.
    if d - spread > 9.0 {
        return [(steepness * edge).exp() - expected, -steepness * expected, -0.5 * steepness * steepness * expected];
    }
    let below = expected * cdf(d - spread);
    let by_sd = steepness * (expected * (-0.5 * (d - spread).powi(2)).exp() / TAU.sqrt() - spread * below);
    [(steepness * edge).exp() * cdf(d) - below, -steepness * below, by_sd / (2.0 * sd)]
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    /// A random point of the reference box counts if the draw dominates it and no result does.
    #[test]
    fn it_matches_sampling_and_finite_differences() {
        let rng = &mut crate::Random::seed_from_u64(0);
        for count in 2..=4 {
            let results: Vec<Vec<f64>> =
                (0..9).map(|_| (0..count).map(|_| rng.random_range(-1.0..1.2)).collect()).collect();
            let mut region = Undominated::below(&vec![1.0; count], vec![0.7; count]);
            results.iter().for_each(|targets| region.assume(targets));
            let mut predictions: Vec<_> =
                (0..count).map(|j| Prediction { mean: -0.3 * j as f64, variance: 0.5 }).collect();
            let is_gained = |_: &usize| {
                let spot: Vec<f64> = (0..count).map(|_| (rng.random::<f64>() * 0.7f64.exp()).ln() / 0.7).collect();
                let is_below = |targets: &Vec<f64>| targets.iter().zip(&spot).all(|(target, spot)| target <= spot);
                let draw =
                    predictions.iter().map(|it| it.mean + it.variance.sqrt() * rng.sample::<f64, _>(StandardNormal));
                is_below(&draw.collect()) && !results.iter().any(is_below)
            };
            let sampled = (0..400_000).filter(is_gained).count() as f64 / 400_000.0 * (0.7 * count as f64).exp();
            let found = region.merit(&predictions, &[])[1];
            assert!((found.value - sampled.ln()).abs() < 0.03, "{count}: {} against {sampled}", found.value.exp());
            predictions[1].mean += 1e-6;
            let moved = region.merit(&predictions, &[])[1].value;
            predictions[1].variance += 1e-6;
            let widened = region.merit(&predictions, &[])[1].value;
            assert!(((moved - found.value) / 1e-6 - found.by_mean).abs() < 1e-4);
            assert!(((widened - moved) / 1e-6 - found.by_variance).abs() < 1e-4);
        }
    }
}
