//! Turns losses into targets that a stationary GP can fit.

/// A gap counts as at most this many typical ones: how badly a trial diverged says little.
const WIDEST_GAP: f64 = 10.0;

/// target = ln(gap + offset), standardised, where a gap is the distance above the best loss, in units of the median one.
///
/// A small offset spreads out losses that crowd near the best, and a large one leaves them as they are. Shifting or
/// scaling the losses changes nothing.
#[derive(Clone, Debug)]
pub struct Warp {
    gaps: Vec<f64>,
}

pub(crate) struct Warped {
    pub targets: Vec<f64>,
    /// ln ∏ ∂target/∂gap, which makes likelihoods under different offsets comparable.
    pub log_stretch: f64,
    /// The derivatives of the two by ln offset.
    pub slopes: (Vec<f64>, f64),
}

impl Warp {
    /// A loss that is not finite is a failure, and gets the widest gap.
    pub fn new(losses: &[f64]) -> Self {
        // Halved, so that no difference overflows.
        let mut sorted: Vec<f64> = losses.iter().filter(|loss| loss.is_finite()).map(|loss| 0.5 * loss).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let best = sorted.first().copied().unwrap_or(0.0);
        let above = &sorted[sorted.partition_point(|&loss| loss <= best)..];
        // The lower median, so that it is a sound value even if half have diverged.
        let typical = above.get(above.len().saturating_sub(1) / 2).map_or(1.0, |median| median - best);
        let gap =
            |loss: &f64| if loss.is_finite() { ((0.5 * loss - best) / typical).min(WIDEST_GAP) } else { WIDEST_GAP };
        Self { gaps: losses.iter().map(gap).collect() }
    }

    pub fn targets(&self, offset: f64) -> Vec<f64> {
        self.at(offset).targets
    }

    pub(crate) fn at(&self, offset: f64) -> Warped {
        let count = self.gaps.len() as f64;
        let logs: Vec<f64> = self.gaps.iter().map(|gap| (gap + offset).ln()).collect();
        let mean = logs.iter().sum::<f64>() / count;
        let sd = (logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / count).sqrt().max(1e-9);
        let targets: Vec<f64> = logs.iter().map(|log| (log - mean) / sd).collect();

        let rises: Vec<f64> = self.gaps.iter().map(|gap| offset / (gap + offset)).collect();
        let mean_rise = rises.iter().sum::<f64>() / count;
        let sd_rise = rises.iter().zip(&targets).map(|(rise, target)| rise * target).sum::<f64>() / count;
        let slopes =
            rises.iter().zip(&targets).map(|(rise, target)| (rise - mean_rise - target * sd_rise) / sd).collect();
        Warped {
            targets,
            log_stretch: -count * (mean + sd.ln()),
            slopes: (slopes, -count * (mean_rise + sd_rise / sd)),
        }
    }
}
