//! One trial.

use krige_core::{Attempt, Listing, Origin, Outcome, Trial, TrialState, display_value};
use serde_json::{Value, json};

use crate::Snapshot;
use crate::snapshot::seconds;

const MOST_REPORTS: usize = 300;
const MOST_ATTEMPTS: usize = 50;

/// Its values, and the ways to pass them to a program. Maps are pairs, whose order JavaScript keeps.
pub fn settings(study: &Snapshot, trial: &Trial) -> Value {
    let params = study.spec.space.named(&trial.params);
    // shlex would quote every word for its `=`, which matters only before a command's name.
    let is_plain = |word: &str| word.split('=').all(|part| shlex::try_quote(part).is_ok_and(|quoted| quoted == part));
    let quoted = |word: String| if is_plain(&word) { word } else { shlex::try_quote(&word).unwrap_or_default().into() };
    let line = |listing: Listing| Vec::from_iter(listing.words(&params).into_iter().map(quoted)).join(" ");
    let estimate =
        study.summary.best.iter().find(|best| best.id == trial.id).map(|best| Vec::from_iter(&best.estimate));
    json!({
        "id": trial.id,
        "imported": trial.origin == Origin::Added,
        "params": Value::from_iter(params.iter().map(|(name, value)| json!([name, display_value(value), value.to_string()]))),
        "metrics": Vec::from_iter(&trial.metrics),
        "estimate": estimate.unwrap_or_default(),
        "args": line(Listing::Args),
        "overrides": line(Listing::Overrides),
    })
}

/// How an attempt ended, in a word.
pub fn fate(trial: &Trial, attempt: &Attempt) -> &'static str {
    match attempt.outcome {
        Some(Outcome::Completed { .. }) => "completed",
        Some(Outcome::Failed { .. }) => "failed",
        Some(Outcome::Stopped { .. }) => "stopped",
        _ if attempt.lapsed => "lapsed",
        None if trial.state == TrialState::Running => "running",
        _ if trial.state == TrialState::Stopped && trial.attempts.last() == Some(attempt) => "stopped",
        _ => "released",
    }
}

pub fn show(study: &Snapshot, trial: &Trial) -> Value {
    let attempt = |attempt: &Attempt| {
        let failure = match &attempt.outcome {
            Some(Outcome::Failed { reason, log_tail }) => Some([reason, log_tail]),
            _ => None,
        };
        json!({
            "worker": attempt.worker, "fate": fate(trial, attempt), "started": attempt.started_at,
            "seconds": seconds(attempt.started_at, study.end_of(trial, attempt)), "failure": failure,
            "stopReason": attempt.stop_reason,
        })
    };
    let curve = |name: &String| -> Vec<_> {
        let series = trial.progress.series(name).thinned(MOST_REPORTS);
        series.points().iter().copied().filter(|point| point.1.is_finite()).collect()
    };
    let is_infeasible = study.spec.keeps_constraints(trial) == Some(false);
    json!({
        "settings": settings(study, trial), "state": trial.state, "origin": trial.origin, "infeasible": is_infeasible,
        "isBest": study.best.contains(&trial.id),
        "attempts": Value::from_iter(trial.attempts[trial.attempts.len().saturating_sub(MOST_ATTEMPTS)..].iter().map(attempt)),
        "curves": Vec::from_iter(study.spec.objectives.iter().map(|objective| curve(&objective.name))),
    })
}
