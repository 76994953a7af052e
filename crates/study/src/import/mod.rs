//! Takes in a table of results: earlier ones from elsewhere, and those of the study's own trials by id.

mod earlier;
mod known;
mod own;
mod rounding;

use std::collections::HashSet;

use krige_core::{Attempt, Curve, Metrics, Origin, Outcome, Point, Trial, TrialId, TrialState};
use rand::RngExt;

use self::earlier::Earlier;
pub(crate) use self::known::PointIndex;
use crate::{Refusal, Study};

const MOST_CHANGES: usize = 20;
/// A refusal travels in a header, which has room for about so many.
const MOST_REFUSALS: usize = 10;

pub struct Row {
    /// Names the row in a refusal, unless it is 0.
    pub line: u64,
    pub subject: Subject,
    /// Completed or failed.
    pub outcome: Outcome,
}

pub enum Subject {
    Own(TrialId),
    /// It may lie outside the study's space.
    Earlier(Point),
}

/// What a row means if the study has another result for its trial, or has imported another at its point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherResult {
    /// Nobody has said, so the table is refused.
    Refuse,
    Correct,
    /// An earlier result counts beside the other. A trial still has only one.
    Repeat,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub added: u32,
    pub told: u32,
    pub corrected: u32,
    /// Rows that the study had already.
    pub known: u32,
    /// Of those added, how many are at a point that had another result.
    pub repeats: u32,
    /// What the first few corrections replaced.
    pub changes: Vec<String>,
    /// What else is to be said of those added, each with a count.
    pub notes: Vec<String>,
}

enum Step {
    Add(Point, Outcome),
    Decide(TrialId, Outcome),
}

/// What an import will do, and why it cannot.
#[derive(Default)]
struct Plan {
    /// Each with its row's line.
    steps: Vec<(u64, Step)>,
    refusals: Vec<(u64, Refusal)>,
    imported: Imported,
}

impl Plan {
    /// All the refusals as one.
    fn refusal(&mut self) -> Option<Refusal> {
        self.refusals.sort_by_key(|(line, _)| *line);
        let unlisted = self.refusals.len().saturating_sub(MOST_REFUSALS);
        let placed =
            |(line, refusal): (u64, Refusal)| if line > 0 { refusal.at(&format!("line {line}")) } else { refusal };
        let mut listed = self.refusals.drain(..).take(MOST_REFUSALS).map(placed);
        let mut first = listed.next()?;
        first.cause().extend(listed.map(|refusal| format!("\n{refusal}")));
        first.cause().extend((unlisted > 0).then(|| format!("\nand {unlisted} more")));
        Some(first)
    }
}

fn is_close(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-9 * one.abs()
}

impl Study {
    /// Applies all of `rows`, or none. What the study has already is passed over, so a table may come again.
    pub fn import(&mut self, rows: Vec<Row>, other_result: OtherResult) -> Result<Imported, Refusal> {
        self.point_index.catch_up(&self.record.spec, &self.trials);
        let mut plan = self.plan(rows, other_result);
        if let Some(refusal) = plan.refusal() {
            return Err(refusal);
        }
        for (_, step) in plan.steps {
            match step {
                Step::Add(point, outcome) => self.add(point, outcome),
                Step::Decide(id, outcome) => self.decide(id, outcome),
            }
        }
        if plan.imported.corrected > 0 {
            self.find_front_anew();
        }
        Ok(plan.imported)
    }

    fn plan(&self, rows: Vec<Row>, other_result: OtherResult) -> Plan {
        let mut earlier = Earlier::new(self, &rows);
        let mut plan = Plan::default();
        let mut ids = HashSet::new();
        for Row { line, subject, outcome } in rows {
            let step = match subject {
                _ if !matches!(outcome, Outcome::Completed { .. } | Outcome::Failed { .. }) => {
                    Err(Refusal::Invalid("a result is completed or failed".into()))
                }
                Subject::Own(id) if !ids.insert(id) => Err(Refusal::Invalid(format!("trial {id} has a second result"))),
                Subject::Own(id) => self.plan_own(id, outcome, other_result, &mut plan.imported),
                Subject::Earlier(point) => earlier.plan(line, point, outcome),
            };
            match step {
                Ok(Some(step)) => plan.steps.push((line, step)),
                Ok(None) => plan.imported.known += 1,
                Err(refusal) => plan.refusals.push((line, refusal)),
            }
        }
        earlier.settle(&mut plan, other_result);
        plan
    }

    /// How `outcome` differs from a trial's result.
    fn difference(&self, id: TrialId, outcome: &Outcome) -> String {
        let trial = self.trial(id);
        let (state, metrics) = result_of(outcome);
        let change = |(name, &new): (&String, &f64)| match trial.metrics.get(name) {
            Some(&old) => (!is_close(old, new)).then(|| format!("{name} {old} -> {new}")),
            None => Some(format!("{name} (none) -> {new}")),
        };
        let states = (state != trial.state).then(|| format!("{} -> {state}", trial.state));
        format!("{:.300}", Vec::from_iter(states.into_iter().chain(metrics.iter().filter_map(change))).join(", "))
    }

    fn note_correction(&self, id: TrialId, outcome: &Outcome, imported: &mut Imported) {
        imported.corrected += 1;
        if imported.changes.len() < MOST_CHANGES {
            imported.changes.push(format!("trial {id}: {}", self.difference(id, outcome)));
        }
    }

    /// An attempt that nobody made, to hold an outcome.
    fn holder(&mut self, worker: &str) -> Attempt {
        let id = format!("{:016x}", self.attempt_ids.random::<u64>());
        Attempt { id, worker: worker.into(), started_at: self.now, ended_at: Some(self.now), ..Attempt::default() }
    }

    fn add(&mut self, point: Point, outcome: Outcome) {
        let trial = Trial::queued(self.next_id(), point, Origin::Added);
        let trial = match outcome {
            Outcome::Completed { metrics } => Trial { state: TrialState::Completed, metrics, ..trial },
            failure => {
                let attempts = vec![Attempt { outcome: Some(failure), ..self.holder(Attempt::IMPORT) }];
                Trial { state: TrialState::Failed, attempts, ..trial }
            }
        };
        self.push(trial);
    }

    /// An outcome that was told before stays on its attempt, and the new one gets an attempt of its own.
    fn decide(&mut self, id: TrialId, outcome: Outcome) {
        let (state, metrics) = result_of(&outcome);
        let old = self.trial(id);
        let is_first_result = state == TrialState::Completed && old.state == TrialState::Running;
        let metrics =
            if is_first_result { self.spec().result(metrics.clone(), &old.progress) } else { metrics.clone() };
        // A curve that led to a wrong result would go on stopping other trials, and misleading forecasts.
        let is_wrong = |name: &str| {
            old.metrics.get(name).is_some_and(|&it| metrics.get(name).is_none_or(|&new| !is_close(it, new)))
        };
        let drops_curve = self.spec().objectives.iter().any(|it| is_wrong(&it.name));
        if old.origin != Origin::Added {
            self.note_result(state);
        }
        let correction = self.holder(Attempt::CORRECTION);
        let now = self.now;
        let ended_at = self.time_of_outcome();
        self.change(id, state, |trial| {
            if trial.attempts.last().is_none_or(|attempt| attempt.outcome.is_some()) {
                trial.attempts.push(correction);
            }
            let attempt = trial.attempts.last_mut().expect("there is one now");
            attempt.outcome = Some(outcome);
            attempt.seconds = attempt.age_at(now);
            attempt.ended_at = Some(ended_at);
            trial.metrics = metrics;
            if drops_curve {
                trial.progress = Curve::default();
            }
        });
    }
}

fn result_of(outcome: &Outcome) -> (TrialState, &Metrics) {
    static NONE: Metrics = Metrics::new();
    match outcome {
        Outcome::Completed { metrics } => (TrialState::Completed, metrics),
        _ => (TrialState::Failed, &NONE),
    }
}
