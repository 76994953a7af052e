//! Turns losses into targets that a stationary GP can fit.

use crate::{Prediction, Tails};

/// target = ln(1 + gap/offset), standardised, where a gap is the distance above the best loss, in units of the median one.
///
/// A small offset spreads out losses that crowd near the best, and a large one leaves them as they are. Shifting or
/// scaling the losses changes nothing.
#[derive(Clone, Debug)]
pub struct Warp {
    gaps: Vec<f64>,
    ruler: Ruler,
}

/// Measures a loss's gap.
#[derive(Clone, Debug, Default)]
struct Ruler {
    /// Half the best loss, so that no difference overflows.
    best: f64,
    /// Half the median gap.
    typical: f64,
    widest: f64,
    /// With [`Warp::ranked`], the sorted losses, and how far their ranks reach.
    ranks: Option<(Vec<f64>, f64)>,
}

impl Ruler {
    fn gap(&self, loss: f64) -> f64 {
        let loss = if loss.is_finite() { loss } else { f64::INFINITY };
        let gap = (0.5 * loss - self.best) / self.typical;
        match &self.ranks {
            Some((sorted, reach)) if gap > 1.0 => 1.0 + reach * normal_score(sorted, loss).clamp(0.0, 1.0),
            _ => gap.min(self.widest),
        }
    }

    fn loss(&self, gap: f64) -> f64 {
        match &self.ranks {
            Some((sorted, reach)) if gap > 1.0 => {
                let below = sorted.partition_point(|&loss| 1.0 + reach * normal_score(sorted, loss) < gap);
                sorted[below.min(sorted.len() - 1)]
            }
            _ => 2.0 * (self.best + self.typical * gap),
        }
    }
}

/// Where a loss would lie among as many normal ones: −1 for the best, 0 for the median, and 1 for the worst.
fn normal_score(sorted: &[f64], loss: f64) -> f64 {
    let count = sorted.len() as f64;
    let below = sorted.partition_point(|&other| other < loss);
    let not_above = sorted.partition_point(|&other| other <= loss);
    let rank = (0.5 * (below + not_above) as f64).clamp(0.5, count - 0.5);
    let deviations = |rank: f64| Tails::Normal.quantile(Prediction { mean: 0.0, variance: 1.0 }, rank / count);
    deviations(rank) / deviations(count - 0.5).max(f64::EPSILON)
}

/// A warp at one offset, for going between targets and losses.
#[derive(Clone, Debug, Default)]
pub struct Scale {
    ruler: Ruler,
    offset: f64,
    /// The mean and standard deviation of the logarithms.
    mean: f64,
    sd: f64,
}

impl Scale {
    /// Losses are exp(steepness·target), shifted and scaled.
    pub fn steepness(&self) -> f64 {
        self.sd
    }

    /// The target that a new loss would have.
    pub fn target(&self, loss: f64) -> f64 {
        let gap = self.ruler.gap(loss).max(-0.9 * self.offset);
        ((gap / self.offset).ln_1p() - self.mean) / self.sd
    }

    /// The expected loss where the function is at `target`, and targets are observed with variance `noise`.
    /// In the worse half of a [ranked](Warp::ranked) warp, it is the loss of that rank.
    pub fn loss(&self, target: f64, noise: f64) -> f64 {
        let gap = self.offset * (self.mean + self.sd * (target + 0.5 * self.sd * noise)).exp_m1();
        self.ruler.loss(gap)
    }

    /// The mean and standard deviation of that. They take the logarithm's spread as at most 2, since beyond that the
    /// far tail alone would decide them.
    pub fn losses(&self, predicted: Prediction, noise: f64) -> (f64, f64) {
        let variance = predicted.variance.min(4.0 / (self.sd * self.sd));
        let level = (self.mean + self.sd * (predicted.mean + 0.5 * self.sd * (variance + noise))).exp();
        let sd = self.offset * level * (self.sd * self.sd * variance).exp_m1().sqrt();
        (self.loss(predicted.mean, variance + noise), 2.0 * self.ruler.typical * sd)
    }
}

pub(crate) struct Warped {
    pub targets: Vec<f64>,
    /// ln ∏ ∂target/∂gap, which makes likelihoods under different offsets comparable.
    pub log_stretch: f64,
    /// The derivatives of the two by ln offset.
    pub slopes: (Vec<f64>, f64),
}

impl Warp {
    /// An offset at which targets are the losses, standardised, to twelve digits.
    pub const STRAIGHT: f64 = 1e15;

    /// No gap counts as more than `widest`, which a loss that is not finite gets too.
    pub fn new(losses: &[f64], widest: f64) -> Self {
        let mut sorted: Vec<f64> = losses.iter().filter(|loss| loss.is_finite()).map(|loss| 0.5 * loss).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let best = sorted.first().copied().unwrap_or(0.0);
        let above = &sorted[sorted.partition_point(|&loss| loss <= best)..];
        // The lower median, so that it is a sound value even if half have diverged.
        let typical = above.get(above.len().saturating_sub(1) / 2).map_or(1.0, |median| median - best);
        Self::measured(losses, Ruler { best, typical, widest, ranks: None })
    }

    /// Losses above the median count only by their order, and the worst has a gap of 1 + `reach`. That tames those
    /// which diverged, and brings out the slope of a plateau on which nothing was learned.
    pub fn ranked(losses: &[f64], reach: f64) -> Self {
        let mut sorted = Vec::from_iter(losses.iter().map(|&loss| if loss.is_finite() { loss } else { f64::INFINITY }));
        sorted.sort_unstable_by(f64::total_cmp);
        Self::measured(losses, Ruler { ranks: Some((sorted, reach)), ..Self::new(losses, 1.0 + reach).ruler })
    }

    fn measured(losses: &[f64], ruler: Ruler) -> Self {
        Self { gaps: losses.iter().map(|&loss| ruler.gap(loss)).collect(), ruler }
    }

    pub(crate) fn heights(&self) -> Vec<f64> {
        let (logs, _, sd) = self.logs(1.0);
        logs.iter().map(|log| log / sd).collect()
    }

    /// One for each loss.
    pub fn targets(&self, offset: f64) -> Vec<f64> {
        self.at(offset).targets
    }

    /// The way back from those targets.
    pub fn scale(&self, offset: f64) -> Scale {
        let (_, mean, sd) = self.logs(offset);
        Scale { ruler: self.ruler.clone(), offset, mean, sd }
    }

    /// With their mean and standard deviation.
    fn logs(&self, offset: f64) -> (Vec<f64>, f64, f64) {
        let count = self.gaps.len() as f64;
        let logs: Vec<f64> = self.gaps.iter().map(|gap| (gap / offset).ln_1p()).collect();
        let mean = logs.iter().sum::<f64>() / count;
        let sd = (logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / count).sqrt().max(1e-9 / offset.max(1.0));
        (logs, mean, sd)
    }

    pub(crate) fn at(&self, offset: f64) -> Warped {
        let count = self.gaps.len() as f64;
        let (logs, mean, sd) = self.logs(offset);
        let targets: Vec<f64> = logs.iter().map(|log| (log - mean) / sd).collect();

        let rises: Vec<f64> = self.gaps.iter().map(|gap| offset / (gap + offset)).collect();
        let mean_rise = rises.iter().sum::<f64>() / count;
        let sd_rise = rises.iter().zip(&targets).map(|(rise, target)| rise * target).sum::<f64>() / count;
        let slopes =
            rises.iter().zip(&targets).map(|(rise, target)| (rise - mean_rise - target * sd_rise) / sd).collect();
        Warped {
            targets,
            log_stretch: -count * (mean + offset.ln() + sd.ln()),
            slopes: (slopes, -count * (mean_rise + sd_rise / sd)),
        }
    }
}
