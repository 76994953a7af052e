//! One step of a learning curve, as it is sent, stored and exported.

use serde::{Deserialize, Serialize};

use crate::Metrics;

/// Metrics at one step of a running trial. They need not be finite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct Report {
    pub step: f64,
    pub metrics: Metrics,
    /// What the trial reported from this step on no longer counts.
    pub rewinds: bool,
    /// The trial has given several values for one step, so its latest may still change.
    pub revises: bool,
    /// The trial's steps started again after this one, so its curve ends here.
    pub closes: bool,
}

impl Report {
    pub fn new(step: f64, metrics: Metrics) -> Self {
        Self { step, metrics, ..Self::default() }
    }
}

/// JSON has no NaN, so those metrics are only named.
#[derive(Serialize, Deserialize)]
struct Written {
    step: f64,
    metrics: Metrics,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    not_finite: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    revises: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    closes: bool,
}

impl From<Report> for Written {
    fn from(Report { step, mut metrics, revises, closes, .. }: Report) -> Self {
        let not_finite = metrics.extract_if(.., |_, value| !value.is_finite()).map(|(name, _)| name).collect();
        Self { step, metrics, not_finite, revises, closes }
    }
}

impl From<Written> for Report {
    fn from(Written { step, mut metrics, not_finite, revises, closes }: Written) -> Self {
        metrics.extend(not_finite.into_iter().map(|name| (name, f64::NAN)));
        Self { step, metrics, revises, closes, rewinds: false }
    }
}
