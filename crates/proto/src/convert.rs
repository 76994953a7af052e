//! Conversions between wire messages and core types.

use std::collections::BTreeMap;

use krige_core::{self as core, Params};
use serde_json::Value as Json;
use tonic::Status;

use crate::{self as wire, outcome, value};

pub fn required<T>(field: Option<T>, name: &str) -> Result<T, Status> {
    field.ok_or_else(|| Status::invalid_argument(format!("`{name}` is not set")))
}

pub fn params_to_wire(params: Params) -> BTreeMap<String, wire::Value> {
    let kind = |value: Json| match value {
        Json::Bool(flag) => value::Kind::BoolValue(flag),
        Json::String(text) => value::Kind::StringValue(text),
        _ => match (value.as_i64(), value.as_f64()) {
            (Some(integer), _) => value::Kind::IntValue(integer),
            (_, Some(float)) if value.is_f64() => value::Kind::FloatValue(float),
            _ => value::Kind::JsonValue(value.to_string()),
        },
    };
    params.into_iter().map(|(name, value)| (name, wire::Value { kind: Some(kind(value)) })).collect()
}

pub fn params_from_wire(params: BTreeMap<String, wire::Value>) -> Result<Params, Status> {
    let json = |value: wire::Value| match value.kind? {
        value::Kind::FloatValue(float) => serde_json::Number::from_f64(float).map(Json::Number),
        value::Kind::IntValue(integer) => Some(integer.into()),
        value::Kind::StringValue(text) => Some(text.into()),
        value::Kind::BoolValue(flag) => Some(flag.into()),
        value::Kind::JsonValue(text) => serde_json::from_str(&text).ok(),
    };
    let param = |(name, value): (String, wire::Value)| match json(value) {
        Some(value) => Ok((name, value)),
        None => {
            Err(Status::invalid_argument(format!("parameter `{name:.128}` is unset, not finite, or not valid JSON")))
        }
    };
    params.into_iter().map(param).collect()
}

/// Conversions between enums that have the same variants, but for the wire's `Unspecified`.
macro_rules! same_variants {
    ($name:ident: $($variant:ident),*) => {
        impl From<core::$name> for wire::$name {
            fn from(value: core::$name) -> Self {
                match value { $(core::$name::$variant => Self::$variant),* }
            }
        }

        impl TryFrom<wire::$name> for core::$name {
            type Error = Status;

            fn try_from(value: wire::$name) -> Result<Self, Status> {
                match value {
                    $(wire::$name::$variant => Ok(Self::$variant),)*
                    wire::$name::Unspecified => Err(Status::invalid_argument(concat!("unknown ", stringify!($name)))),
                }
            }
        }
    };
}
same_variants!(TrialState: Queued, Running, Completed, Stopped, Failed, Lost);
same_variants!(StudyState: Active, Paused, Finished);
same_variants!(Origin: Added, Start, Random, Sobol, Grid, Ei, Thompson, Pi, Ucb, Entropy, Mean, Unknown);

/// Conversions between structs that have the same fields.
macro_rules! same_fields {
    ($name:ident: $($field:ident),*) => {
        impl From<core::$name> for wire::$name {
            fn from(core::$name { $($field),* }: core::$name) -> Self {
                Self { $($field),* }
            }
        }

        impl From<wire::$name> for core::$name {
            fn from(wire::$name { $($field),* }: wire::$name) -> Self {
                Self { $($field),* }
            }
        }
    };
}
same_fields!(Report: step, metrics, rewinds, revises, closes);
same_fields!(Estimate: mean, spread);
same_fields!(Forecast: mean, spread, low, high);
same_fields!(ModelReport: objective, kernel, results, noise, log_likelihood, importance);
same_fields!(Counts: queued, running, completed, stopped, failed, lost, added);

impl From<core::Outcome> for wire::Outcome {
    fn from(outcome: core::Outcome) -> Self {
        let kind = match outcome {
            core::Outcome::Completed { metrics } => outcome::Kind::Completed(wire::Metrics { values: metrics }),
            core::Outcome::Stopped { metrics } => outcome::Kind::Stopped(wire::Metrics { values: metrics }),
            core::Outcome::Failed { reason, log_tail } => outcome::Kind::Failed(wire::Failure { reason, log_tail }),
            core::Outcome::Released => outcome::Kind::Released(wire::Release {}),
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<wire::Outcome> for core::Outcome {
    type Error = Status;

    fn try_from(outcome: wire::Outcome) -> Result<Self, Status> {
        Ok(match required(outcome.kind, "outcome.kind")? {
            outcome::Kind::Completed(metrics) => Self::Completed { metrics: metrics.values },
            outcome::Kind::Stopped(metrics) => Self::Stopped { metrics: metrics.values },
            outcome::Kind::Failed(wire::Failure { reason, log_tail }) => Self::Failed { reason, log_tail },
            outcome::Kind::Released(_) => Self::Released,
        })
    }
}

impl From<core::Attempt> for wire::Attempt {
    fn from(attempt: core::Attempt) -> Self {
        Self {
            id: attempt.id,
            worker: attempt.worker,
            request_id: attempt.request_id,
            leased: attempt.leased,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            lapsed: attempt.lapsed,
            outcome: attempt.outcome.map(Into::into),
            seconds: attempt.seconds,
            cost: attempt.cost,
            stop_reason: attempt.stop_reason,
        }
    }
}

impl TryFrom<wire::Attempt> for core::Attempt {
    type Error = Status;

    fn try_from(attempt: wire::Attempt) -> Result<Self, Status> {
        Ok(Self {
            id: attempt.id,
            worker: attempt.worker,
            request_id: attempt.request_id,
            leased: attempt.leased,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            lapsed: attempt.lapsed,
            outcome: attempt.outcome.map(TryInto::try_into).transpose()?,
            seconds: attempt.seconds,
            cost: attempt.cost,
            stop_reason: attempt.stop_reason,
            ..Self::default()
        })
    }
}

/// A trial may be tried any number of times, but must fit a message.
const MOST_ATTEMPT_BYTES: usize = 1 << 19;

impl From<core::Trial<Params>> for wire::Trial {
    fn from(trial: core::Trial<Params>) -> Self {
        let latest_first = trial.attempts.into_iter().rev().map(wire::Attempt::from);
        let (mut attempts, _) = crate::page_within(&mut latest_first.peekable(), usize::MAX, MOST_ATTEMPT_BYTES);
        attempts.reverse();
        Self {
            id: trial.id,
            state: wire::TrialState::from(trial.state).into(),
            params: params_to_wire(trial.params),
            metrics: trial.metrics,
            origin: wire::Origin::from(trial.origin).into(),
            coordinates: Vec::new(),
            attempts,
            progress: trial.progress.reports().into_iter().map(Into::into).collect(),
            estimate: trial.estimate.into_iter().map(|(name, estimate)| (name, estimate.into())).collect(),
        }
    }
}

impl TryFrom<wire::Trial> for core::Trial<Params> {
    type Error = Status;

    fn try_from(trial: wire::Trial) -> Result<Self, Status> {
        Ok(Self {
            id: trial.id,
            state: trial.state().try_into()?,
            origin: trial.origin().try_into()?,
            params: params_from_wire(trial.params)?,
            metrics: trial.metrics,
            attempts: trial.attempts.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            progress: trial.progress.into_iter().map(core::Report::from).collect(),
            estimate: trial.estimate.into_iter().map(|(name, estimate)| (name, estimate.into())).collect(),
            added_by: None,
        })
    }
}

/// A summary shares its message with the spec.
const MOST_BEST_BYTES: usize = 1 << 19;

impl From<core::Summary> for wire::Summary {
    fn from(summary: core::Summary) -> Self {
        let mut best = summary.best.into_iter().map(wire::Trial::from).peekable();
        Self {
            name: summary.name,
            uid: summary.uid,
            state: wire::StudyState::from(summary.state).into(),
            reason: summary.reason,
            budget: summary.budget,
            compute_spent: summary.compute_spent,
            compute_left: summary.compute_left,
            counts: Some(summary.counts.into()),
            waiting: summary.waiting,
            fallback: summary.fallback,
            kernels: summary.kernels,
            best: crate::page_within(&mut best, usize::MAX, MOST_BEST_BYTES).0,
            best_count: summary.best_count,
            best_own: summary.best_own.map(Into::into),
            owner: summary.provenance.owner,
            command_digest: summary.provenance.command_digest,
        }
    }
}

impl TryFrom<wire::Summary> for core::Summary {
    type Error = Status;

    fn try_from(summary: wire::Summary) -> Result<Self, Status> {
        Ok(Self {
            state: summary.state().try_into()?,
            name: summary.name,
            uid: summary.uid,
            reason: summary.reason,
            budget: summary.budget,
            compute_spent: summary.compute_spent,
            compute_left: summary.compute_left,
            counts: required(summary.counts, "counts")?.into(),
            waiting: summary.waiting,
            fallback: summary.fallback,
            kernels: summary.kernels,
            best: summary.best.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            best_count: summary.best_count,
            best_own: summary.best_own.map(TryInto::try_into).transpose()?,
            provenance: core::Provenance { owner: summary.owner, command_digest: summary.command_digest },
        })
    }
}
