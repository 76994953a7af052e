//! What a new trial is expected to add to the results so far.

use krige_gp::{Prediction, Sensitivity};

use crate::history::History;
use crate::hypervolume::Undominated;
use crate::log_ei::log_ei;
use crate::surrogate::Surrogate;

pub enum Gain {
    Improvement { incumbent: f64 },
    Hypervolume(Undominated),
}

impl Gain {
    pub fn new(history: &History, surrogate: &Surrogate) -> Self {
        let front = surrogate.front(history);
        match surrogate.objectives() {
            [only] => {
                // Until a result counts, any that does is a gain.
                let worst = || only.estimates.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                Self::Improvement { incumbent: front.members().first().map_or_else(worst, |(_, best)| best[0]) }
            }
            models => Self::Hypervolume(Undominated::new(models, &front, history.highest_id as usize)),
        }
    }

    /// Counts a running trial's assumed targets as a result.
    pub fn assume(&mut self, targets: &[f64]) {
        match self {
            Self::Improvement { incumbent } => *incumbent = incumbent.min(targets[0]),
            Self::Hypervolume(region) => region.remove(targets),
        }
    }

    /// The logarithm of the expected gain, with its derivatives by each objective's prediction.
    pub fn log_expected(&self, predictions: &[Prediction]) -> Vec<Sensitivity> {
        match self {
            Self::Improvement { incumbent } => vec![log_ei(predictions[0], *incumbent)],
            Self::Hypervolume(region) => region.log_expected_improvement(predictions),
        }
    }
}
