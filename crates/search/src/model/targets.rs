//! Turns an output's values into the targets that its model fits.

use krige_gp::{Targets, Warp};

use crate::history::Output;
use crate::ranking::median;

pub enum Data {
    Warped(Warp),
    Fixed(Vec<f64>),
}

/// What becomes of an objective's losses above the median.
#[derive(Clone, Copy)]
pub enum WorseHalf {
    /// None counts as more than so many typical gaps above the best.
    Capped(f64),
    /// Only their order counts, and they reach so many typical gaps further.
    Ranked(f64),
}

impl Data {
    pub fn new(output: Output, values: &[f64], worse_half: WorseHalf) -> Self {
        match output {
            Output::Objective(_) => Self::Warped(match worse_half {
                WorseHalf::Capped(widest) => Warp::new(values, widest),
                WorseHalf::Ranked(reach) => Warp::ranked(values, reach),
            }),
            Output::Constraint(_) => Self::Fixed(squashed(values)),
            Output::Failure | Output::Cost => Self::Fixed(values.to_vec()),
        }
    }

    pub fn targets(&self) -> Targets<'_> {
        match self {
            Self::Warped(warp) => Targets::Warped(warp),
            Self::Fixed(targets) => Targets::Fixed(targets),
        }
    }
}

/// Gaps on a scale that is straight near the boundary and logarithmic far from it, with the same signs.
fn squashed(gaps: &[f64]) -> Vec<f64> {
    let typical = median(gaps.iter().map(|gap| gap.abs()).filter(|size| size.is_normal())).unwrap_or(1.0);
    // Where nothing has room to spare, as with `converged == 1`, being exactly at the limit is as good as it gets.
    let at_limit = if gaps.iter().any(|&gap| gap < 0.0) { 0.0 } else { -1.0 };
    let squash = |&gap: &f64| match gap / typical {
        _ if gap == 0.0 => at_limit,
        ratio if ratio.is_finite() => ratio.clamp(-1e6, 1e6).asinh(),
        ratio => 2.0 * ratio.signum(),
    };
    let squashed: Vec<f64> = gaps.iter().map(squash).collect();
    let size = (squashed.iter().map(|it| it * it).sum::<f64>() / gaps.len() as f64).sqrt().max(1e-9);
    squashed.iter().map(|it| it / size).collect()
}
