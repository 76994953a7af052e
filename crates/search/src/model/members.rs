//! Which results a model holds, once there are more than it can afford.

use std::collections::HashMap;

use crate::Tuning;
use crate::history::{History, Output};
use crate::ranking::smallest;
use crate::space::squared_distance;

/// When members must be chosen, one repeated point gets no more places than this.
const MOST_REPEATS: usize = 24;

/// Most are the nearest to the anchors, as the kernel measures it, so that the model can follow fine detail there.
/// The latest keep search from going again where it has just been. A few from further and further away show that the
/// rest is worse, which the nearest cannot once their differences are mostly noise.
pub fn choose(
    history: &History,
    output: Output,
    anchors: &[usize],
    lengthscales: &[f64],
    tuning: &Tuning,
) -> Vec<usize> {
    let most = tuning.members;
    let mut results: Vec<usize> = (0..history.len()).filter(|&result| history.has(output, result)).collect();
    if results.len() <= most {
        return results;
    }
    let share = |share: f64| (share * most as f64) as usize;
    let mut members = results.split_off(results.len() - share(tuning.latest_share));
    if history.repeats {
        let mut seen = HashMap::<Vec<u64>, usize>::new();
        results.retain(|&result| {
            let count = seen.entry(history.position(result).iter().map(|x| x.to_bits()).collect()).or_default();
            *count += 1;
            *count <= MOST_REPEATS
        });
    }
    let weights: Vec<f64> = lengthscales.iter().map(|length| length.powi(-2)).collect();
    let between = |one: usize, other: usize| squared_distance(history.position(one), history.position(other), &weights);
    let distance =
        |&result: &usize| anchors.iter().map(|&anchor| between(result, anchor)).fold(f64::INFINITY, f64::min);
    let by_distance = smallest(&Vec::from_iter(results.iter().map(distance)), results.len());
    let far = share(tuning.far_share);
    let near = most - members.len() - far;
    let ranks = (0..near).chain(geometric(near, by_distance.len(), far));
    members.extend(ranks.filter_map(|rank| by_distance.get(rank)).map(|&index| results[index]));
    members
}

/// `count` different ranks from `start` on, each about the same multiple of the last, that stay below `end` if they can.
fn geometric(start: usize, end: usize, count: usize) -> impl Iterator<Item = usize> {
    let ratio = (end as f64 / start as f64).powf(1.0 / count as f64);
    (0..count).map(move |step| (start + step).max((start as f64 * ratio.powi(step as i32)) as usize))
}
