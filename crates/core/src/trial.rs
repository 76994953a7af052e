//! A trial: one point, every attempt at it, and its result. The serialised forms here are stored, so they only grow.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Curve, Point, Spec};

/// Counts from 1 within a study, so that an unset id names no trial.
pub type TrialId = u32;
/// Random, so that a result cannot land on another point.
pub type AttemptId = String;
/// Milliseconds since the Unix epoch.
pub type Millis = u64;
pub type Metrics = BTreeMap<String, f64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialState {
    Queued,
    Running,
    Completed,
    Stopped,
    Failed,
    Lost,
}

/// How a trial's point was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// An earlier result that the user brought; it spends no budget.
    Added,
    /// The user's own point: from the study file's `start`, or queued by hand.
    Start,
    Random,
    Sobol,
    Grid,
    Ei,
    Thompson,
    Pi,
    Ucb,
    Entropy,
    Mean,
    /// The store has lost the trial, and this one only holds its id.
    Unknown,
}

/// What a worker says of its attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    Completed {
        metrics: Metrics,
    },
    /// Ended early, with the metrics reached by then.
    Stopped {
        metrics: Metrics,
    },
    Failed {
        reason: String,
        log_tail: String,
    },
    /// Given back untried, as on pre-emption.
    Released,
}

/// One hand-out of a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub worker: String,
    /// The `Ask` that it answered, so that a repeat gets the same trials.
    pub request_id: String,
    /// Whether the worker owes heartbeats.
    pub leased: bool,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    /// The worker fell silent. An outcome may still come.
    pub lapsed: bool,
    pub outcome: Option<Outcome>,
    /// The study changed while it was out, so it need not report metrics that constraints have asked for since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub predates_update: bool,
    /// How long it ran, as far as that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// It has sent progress, so the trial's curve is its own from there on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_reported: bool,
    /// The study's `cost` metric, as it last gave that with its progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// What stopped it early, and on what evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
}

/// The longest that krige's workers leave between two heartbeats.
pub fn heartbeat_interval(lease: Duration) -> Duration {
    // Progress and stop orders should flow even under a long lease.
    (lease / 3).min(Duration::from_secs(10))
}

impl Attempt {
    /// The worker of an attempt that only holds a corrected result.
    pub const CORRECTION: &str = "correction";
    /// The worker of an attempt that only holds the reason of an imported failure.
    pub const IMPORT: &str = "import";

    pub fn is_live(&self) -> bool {
        self.ended_at.is_none()
    }

    /// How long it has run, as far as that is known.
    pub fn duration(&self) -> Option<f64> {
        self.seconds.or_else(|| self.age_at(self.ended_at?))
    }

    /// The seconds from its start to `time`; `None` if the clock has since stepped back beyond its start.
    pub fn age_at(&self, time: Millis) -> Option<f64> {
        time.checked_sub(self.started_at).map(|millis| millis as f64 / 1000.0)
    }
}

/// What the model makes of a noisy objective at a point, in the objective's own units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// One standard deviation of that mean.
    pub spread: f64,
}

/// `P` is a compact [`Point`] inside the coordinator, and named [`crate::Params`] everywhere else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial<P = Point> {
    pub id: TrialId,
    pub state: TrialState,
    pub params: P,
    pub metrics: Metrics,
    pub origin: Origin,
    pub attempts: Vec<Attempt>,
    pub progress: Curve,
    /// The request that queued it, so that a repeat adds nothing.
    #[serde(skip)]
    pub added_by: Option<String>,
    /// By objective. Only the best trials of a noisy study have it, and only in a reply.
    #[serde(skip_deserializing, skip_serializing_if = "BTreeMap::is_empty")]
    pub estimate: BTreeMap<String, Estimate>,
}

impl<P> Trial<P> {
    pub fn queued(id: TrialId, params: P, origin: Origin) -> Self {
        let (state, metrics) = (TrialState::Queued, Metrics::new());
        let (attempts, progress, estimate) = Default::default();
        Self { id, state, params, metrics, origin, attempts, progress, added_by: None, estimate }
    }

    /// The same trial with its point in another form.
    pub fn with_params<Q>(&self, params: Q) -> Trial<Q>
    where
        P: Clone,
    {
        self.clone().into_params(params)
    }

    pub fn into_params<Q>(self, params: Q) -> Trial<Q> {
        let Self { id, state, params: _, metrics, origin, attempts, progress, added_by, estimate } = self;
        Trial { id, state, params, metrics, origin, attempts, progress, added_by, estimate }
    }

    /// The seconds that its first `count` attempts ran. Each may have left a checkpoint that the next went on from.
    pub fn seconds_of_attempts(&self, count: usize) -> f64 {
        self.attempts.iter().take(count).filter_map(Attempt::duration).fold(0.0, |sum, seconds| sum + seconds)
    }

    /// The seconds that all its attempts ran, or the `duration` that it gave. `None` until it has ended.
    pub fn duration(&self) -> Option<f64> {
        let has_ended = !matches!(self.state, TrialState::Queued | TrialState::Running);
        let has_run = has_ended && self.origin != Origin::Added && !self.attempts.is_empty();
        let by_clock = has_run.then(|| self.seconds_of_attempts(self.attempts.len()));
        self.metrics.get(Spec::DURATION).copied().or(by_clock)
    }

    /// Why it failed or was stopped, if that is how it stands.
    pub fn reason(&self) -> Option<&str> {
        match self.state {
            TrialState::Failed => self.failure().map(|(reason, _)| reason),
            TrialState::Stopped => self.attempts.iter().rev().find_map(|attempt| attempt.stop_reason.as_deref()),
            _ => None,
        }
    }

    /// The reason and log tail of the latest failed attempt.
    pub fn failure(&self) -> Option<(&str, &str)> {
        self.attempts.iter().rev().find_map(|attempt| match &attempt.outcome {
            Some(Outcome::Failed { reason, log_tail }) => Some((reason.as_str(), log_tail.as_str())),
            _ => None,
        })
    }
}

/// Gives an enum the same names in messages as in JSON.
macro_rules! display_as_serialised {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
display_as_serialised!(TrialState, Origin, crate::StudyState);
