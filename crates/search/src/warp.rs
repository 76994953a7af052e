//! Turns losses into targets that a stationary GP can fit.

/// Standardised targets in the order of the losses. A failure (infinity) counts as the worst loss.
///
/// Real losses diverge on the bad side and crowd on the good one, so they go through a logarithm whose origin lies
/// a little below the best. Shifting or scaling the losses changes nothing.
pub fn warp(losses: &[f64]) -> Vec<f64> {
    // Halved, so that no difference overflows.
    let mut sorted: Vec<f64> = losses.iter().filter(|loss| loss.is_finite()).map(|loss| 0.5 * loss).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let (best, worst) = (sorted.first().copied().unwrap_or(0.0), sorted.last().copied().unwrap_or(0.0));
    let above = &sorted[sorted.partition_point(|&loss| loss <= best)..];
    let typical = above.get(above.len() / 2).map_or(1.0, |median| median - best);
    let target = |loss: &f64| {
        let gap = if loss.is_finite() { (0.5 * loss - best) / typical } else { ((worst - best) / typical).max(1.0) };
        (gap.min(30.0) + 0.3).ln()
    };
    standardise(losses.iter().map(target).collect())
}

fn standardise(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let sd = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
    values.iter_mut().for_each(|value| *value = (*value - mean) / sd.max(1e-12));
    values
}
