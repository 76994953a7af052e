//! What a trial means to search.

use krige_core::{Metrics, Objective, Series, Spec, Trial, TrialState, Use};

/// How a trial stands.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Queued or running.
    Pending,
    /// It ran to its end.
    Completed(Score),
    /// Ended early. The score is that at the end of its curve.
    Stopped(Score),
    /// Search learns to avoid its neighbourhood.
    Failed,
    /// Lost with its worker, which says nothing about the point.
    Abandoned,
}

/// What a trial measured.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score {
    /// One for each objective, finite; less is better.
    pub losses: Vec<f64>,
    /// One for each constraint on metrics: above zero if it is broken, and NaN if that is not known.
    pub gaps: Vec<f64>,
    /// For each objective, the loss by step; none unless trials are stopped early.
    pub curves: Vec<Series>,
    /// The seconds that it took; none unless search weighs cost.
    pub cost: Option<f64>,
}

impl Status {
    /// For a study of one objective and no constraint on metrics.
    pub fn scored(loss: f64) -> Self {
        Self::Completed(Score { losses: vec![loss], ..Score::default() })
    }

    /// Of a study's trial.
    pub fn of(trial: &Trial, spec: &Spec) -> Self {
        let score = || {
            Some(Score {
                losses: spec.losses(&trial.metrics)?,
                gaps: gaps(trial, &trial.metrics, spec),
                curves: if spec.stopping.is_some() { loss_curves(trial, spec) } else { Vec::new() },
                cost: spec.weighs_cost().then(|| spec.cost_of(trial, |_| 0.0)),
            })
        };
        match trial.state {
            TrialState::Queued | TrialState::Running => Self::Pending,
            TrialState::Completed => score().map_or(Self::Abandoned, Self::Completed),
            TrialState::Stopped if trial.progress.has_diverged(spec) => Self::Failed,
            TrialState::Stopped => score().map_or(Self::Abandoned, Self::Stopped),
            TrialState::Failed => Self::Failed,
            TrialState::Lost => Self::Abandoned,
        }
    }
}

/// For each objective, the loss that the trial would have had if it had ended at each step.
pub fn loss_curves(trial: &Trial, spec: &Spec) -> Vec<Series> {
    let curve = |objective: &Objective| {
        let finite = trial.progress.series(&objective.name).points().iter().filter(|point| point.1.is_finite());
        let mut least = f64::INFINITY;
        let loss = |&(step, value): &(f64, f64)| {
            least = least.min(objective.signed(value));
            (step, if objective.uses == Use::Best { least } else { objective.signed(value) })
        };
        finite.map(loss).collect()
    };
    spec.objectives.iter().map(curve).collect()
}

pub fn gaps(trial: &Trial, metrics: &Metrics, spec: &Spec) -> Vec<f64> {
    let gap = |constraint: &krige_core::Constraint| match constraint.judge(
        &spec.space,
        trial.params.coordinates(),
        metrics,
    ) {
        _ if constraint.metrics.iter().any(|name| !metrics.contains_key(name)) => f64::NAN,
        verdict if verdict.holds => verdict.gap.min(0.0),
        verdict => verdict.gap.max(f64::MIN_POSITIVE),
    };
    spec.metric_constraints().map(gap).collect()
}
