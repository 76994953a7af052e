//! One row, as the file has it.

use krige_core::{Domain, Given, Metrics, Outcome, Param, Point, Spec, TrialId};
use serde_json::Value;

#[derive(Default)]
pub struct Entry {
    pub line: u64,
    pub id: Option<TrialId>,
    /// In lower case; empty if the file has no such column.
    pub state: String,
    pub params: Given,
    /// How far each parameter may have been rounded, by its last digit.
    pub slack: Vec<f64>,
    pub metrics: Metrics,
    /// A metric that the study judges by is marked as missing.
    pub has_gap: bool,
    pub reason: String,
}

/// Says from a row's id and state whether the rest is worth reading.
pub type Wanted = fn(Option<TrialId>, &str) -> bool;

pub fn is_failure(word: &str) -> bool {
    ["failed", "fail", "crashed"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// As R, spreadsheets and people mark a value that they do not have. `nan` is a result that went wrong.
pub fn is_missing(cell: &str) -> bool {
    let marks =
        ["na", "n/a", "#n/a", "<na>", "n.a.", "nd", "n.d.", "null", "none", "missing", "?", "-", "--", "–", "—"];
    marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

impl Entry {
    /// `None` if it has no final result.
    pub fn outcome(&self, spec: &Spec) -> Result<Option<Outcome>, String> {
        let is_blank = spec.objectives.iter().all(|objective| !self.metrics.contains_key(&objective.name));
        let reason = if self.reason.is_empty() { "reported as failed" } else { &self.reason };
        Ok(match self.state.as_str() {
            "stopped" | "pruned" | "killed" | "aborted" | "cancelled" | "canceled" | "preempted" | "interrupted" => {
                None
            }
            state if is_failure(state) && is_blank => {
                Some(Outcome::Failed { reason: reason.into(), log_tail: String::new() })
            }
            state if is_failure(state) => {
                return Err("it is marked as failed, but has a result; clear one of the two".into());
            }
            _ if is_blank => None,
            _ if !self.reason.is_empty() && spec.fault_of(&self.metrics).is_some() => {
                Some(Outcome::Failed { reason: reason.into(), log_tail: String::new() })
            }
            _ => Some(Outcome::Completed { metrics: self.metrics.clone() }),
        })
    }

    /// Whether its values, if it is another tool's row, are those of a run that had not ended.
    pub fn is_unfinished(&self) -> bool {
        ["running", "paused"].contains(&self.state.as_str())
    }

    pub fn has_params(&self) -> bool {
        self.params.values.iter().any(Option::is_some) || !self.params.others.is_empty()
    }

    /// The first of the trial's values that this row contradicts, by more than a spreadsheet's rounding.
    pub fn differs_from(&self, point: &Point, spec: &Spec) -> Option<String> {
        let differs = |(index, Param { name, domain, .. }): (usize, &Param)| {
            let (given, actual) = (self.params.values[index].as_ref()?, &spec.space.value(point, index)?);
            let is_same = match (domain, given.as_f64().zip(actual.as_f64())) {
                (Domain::Range { low, high, log }, Some((given, actual))) => {
                    let most = if *log { 0.5 * actual } else { 0.05 * (high - low) };
                    (given - actual).abs()
                        <= self.slack.get(index).map_or(0.0, |slack| slack.min(most)).max(1e-9 * actual.abs())
                }
                _ => {
                    given == actual
                        || domain.coordinate(given).is_some_and(|level| Some(level) == domain.coordinate(actual))
                }
            };
            (!is_same).then(|| format!("{name} = {actual}, not {given}"))
        };
        spec.space.params.iter().enumerate().find_map(differs)
    }

    /// A constant needs no column, and a blank is the choice `null` where there is one.
    pub fn complete(&mut self, spec: &Spec) {
        for (Param { domain, .. }, value) in
            spec.space.params.iter().zip(&mut self.params.values).filter(|it| it.1.is_none())
        {
            let level = if domain.levels() == Some(1) { Some(0.0) } else { domain.coordinate(&Value::Null) };
            *value = level.map(|level| domain.value(level));
        }
    }

    /// Whether an active parameter has no value.
    pub fn is_partial(&self, spec: &Spec) -> bool {
        spec.space
            .build(|index, param| self.params.values[index].as_ref().map(|it| param.domain.place(it)).ok_or(()))
            .is_err()
    }

    /// Its values may lie outside the space.
    pub fn point(&self, spec: &Spec) -> Result<Point, String> {
        let slowly = || spec.space.point_anywhere(&self.params.params(&spec.space)).map_err(|cause| cause.to_string());
        self.params.point(&spec.space).map_or_else(slowly, Ok)
    }
}
