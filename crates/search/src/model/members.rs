//! Which results a model holds, once there are more than it can afford.

use std::collections::HashMap;

use crate::history::{History, Output};
use crate::ranking::smallest;

/// When members must be chosen, one repeated point gets no more places than this.
const MOST_REPEATS: usize = 24;
/// A Pareto front stands for itself by this many of its results.
const MOST_ANCHORS: usize = 12;

/// Nearest as the kernel measures it, so that the neighbourhood is long in the axes that matter little.
pub fn nearest_to_best(history: &History, output: Output, lengthscales: &[f64], most: usize) -> Vec<usize> {
    let mut results: Vec<usize> = (0..history.len()).filter(|&result| history.has(output, result)).collect();
    if results.len() <= most {
        return results;
    }
    if history.repeats {
        let mut seen = HashMap::<Vec<u64>, usize>::new();
        results.retain(|&result| {
            let count = seen.entry(history.position(result).iter().map(|x| x.to_bits()).collect()).or_default();
            *count += 1;
            *count <= MOST_REPEATS
        });
    }
    let front = history.front.members();
    let mut anchors: Vec<usize> = history.front.keys().step_by(front.len().div_ceil(MOST_ANCHORS).max(1)).collect();
    if anchors.is_empty() {
        // Until a result counts, the latest one is where search has got to.
        anchors.push(history.len() - 1);
    }
    let weights: Vec<f64> = lengthscales.iter().map(|length| length.powi(-2)).collect();
    let between = |one: usize, other: usize| history.squared_distance(one, other, &weights);
    let distance =
        |&result: &usize| anchors.iter().map(|&anchor| between(result, anchor)).fold(f64::INFINITY, f64::min);
    smallest(&results.iter().map(distance).collect::<Vec<f64>>(), most)
        .into_iter()
        .map(|index| results[index])
        .collect()
}
