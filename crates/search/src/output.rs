//! The things that a model may predict, and how each becomes its targets.

use faer::MatRef;
use krige_gp::{Hyper, LogNormal, Prior, Singular, Targets, Warp, fit};

/// Stopping this early is no loss: hyperparameters that move only on clear evidence search better.
const FIT_TOLERANCE: f64 = 0.5;

/// Less is better for each. A point is acceptable where a constraint or failure is below zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Objective(usize),
    Constraint(usize),
    Failure,
}

pub enum Data {
    Warped(Warp),
    Fixed(Vec<f64>),
}

impl Output {
    pub fn prior(self, dim: usize, is_noisy: bool) -> Prior {
        let belief = |median, spread, low, high| LogNormal { median, spread, low, high };
        let noise = match self {
            // A smooth function fits a step only so well, and some trials fail by chance.
            Self::Failure => belief(0.1, 1.0, 1e-3, 4.0),
            _ if is_noisy => belief(0.1, 1.5, 1e-6, 2.0),
            _ => belief(1e-3, 3.0, 1e-8, 2.0),
        };
        Prior {
            // Distances in the cube grow with √d.
            lengthscale: belief(0.3 * (dim as f64).sqrt(), 1.0, 1e-4, 1e3),
            scatter: 0.5,
            joint: belief(2.0, 1.5, 1e-3, 1e4),
            additive: belief(15.0, 2.0, 1e-3, 1e4),
            sharpness: belief(2.0, 1.5, 0.01, 100.0),
            noise,
            offset: belief(1.0, 2.0, 0.02, 100.0),
        }
    }

    pub fn data(self, values: Vec<f64>) -> Data {
        match self {
            Self::Objective(_) => Data::Warped(Warp::new(&values)),
            Self::Constraint(_) => Data::Fixed(squashed(&values)),
            Self::Failure => Data::Fixed(values),
        }
    }
}

/// Gaps on a scale that is straight near the boundary and logarithmic far from it, with the same signs.
fn squashed(gaps: &[f64]) -> Vec<f64> {
    let mut sizes: Vec<f64> = gaps.iter().map(|gap| gap.abs()).filter(|size| size.is_normal()).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(1.0);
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

impl Data {
    pub fn targets(&self, hyper: &Hyper) -> Vec<f64> {
        match self {
            Self::Warped(warp) => warp.targets(hyper.offset),
            Self::Fixed(targets) => targets.clone(),
        }
    }

    pub fn fit(&self, start: &Hyper, prior: &Prior, points: MatRef<f64>) -> Result<Hyper, Singular> {
        let targets = match self {
            Self::Warped(warp) => Targets::Warped(warp),
            Self::Fixed(targets) => Targets::Fixed(targets),
        };
        fit(start, prior, points, targets, FIT_TOLERANCE)
    }
}
