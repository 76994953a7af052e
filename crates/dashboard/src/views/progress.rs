//! The best so far, against trials and time.

use krige_core::{Millis, Objective, StudyState, Trial, TrialState};
use serde_json::{Value, json};

use super::outlook;
use crate::Snapshot;
use crate::clock::Clock;
use crate::snapshot::{Scored, Standing, is_sampled, runs, seconds, thinned};

const MOST_DOTS: usize = 1000;
const MOST_RECORDS: usize = 500;
/// The time left goes by so many of the latest trials.
const PACE_SETTERS: usize = 100;

fn ended_at(trial: &Trial) -> Option<Millis> {
    runs(trial).filter_map(|attempt| attempt.ended_at).max()
}

pub fn show(study: &Snapshot) -> Value {
    let clock = &Clock::new(study);
    let is_running = study.summary.counts.running > 0;
    let last = if is_running { Some(study.now) } else { study.trials.iter().filter_map(|trial| ended_at(trial)).max() };
    let scored: Vec<_> = (0..study.spec.objectives.len()).map(|objective| study.scored(objective)).collect();
    let series = study.spec.objectives.iter().zip(&scored).map(|(objective, scored)| series(objective, scored, clock));
    json!({
        "series": Value::from_iter(series),
        "elapsed": last.map(|last| seconds(0, clock.at(last))),
        "left": time_left(study),
        "outlook": outlook::of(study, &scored[0]),
    })
}

fn series(objective: &Objective, scored: &[Scored], clock: &Clock) -> Value {
    let dot = |it: &Scored| {
        json!([it.trial.id, ended_at(it.trial).map(|end| seconds(0, clock.at(end))), it.value, it.standing])
    };
    let records = |in_order: &[&Scored]| {
        let mut best = f64::INFINITY;
        let mut records = in_order.to_vec();
        records.retain(|it| {
            objective.signed(it.value) < best && std::mem::replace(&mut best, objective.signed(it.value)) > best
        });
        // The first are the largest steps, so they all stay.
        let (first, rest) = records.split_at(records.len().min(MOST_RECORDS / 5));
        Value::from_iter(first.iter().chain(thinned(rest, MOST_RECORDS)).map(|it| dot(it)))
    };
    let mut counting: Vec<&Scored> = scored.iter().filter(|it| it.standing == Standing::Completed).collect();
    let by_trial = records(&counting);
    counting.sort_by_cached_key(|it| ended_at(it.trial));
    let dots = scored.iter().filter(|it| is_sampled(it.trial.id, MOST_DOTS, scored.len()));
    json!({ "count": scored.len(), "dots": Value::from_iter(dots.map(dot)), "byTrial": by_trial, "byTime": records(&counting) })
}

/// In seconds, if as many workers go on at the same pace. Going by the trials' own length leaves out any pauses.
fn time_left(study: &Snapshot) -> Option<f64> {
    let (counts, spec) = (study.summary.counts, &study.spec);
    let workers = f64::from(counts.running + study.summary.waiting);
    if study.summary.state != StudyState::Active || workers == 0.0 {
        return None;
    }
    let ended = study.trials.iter().rev().filter(|trial| trial.state != TrialState::Running);
    let lengths =
        ended.filter_map(|trial| runs(trial).next_back()).filter_map(|it| Some(seconds(it.started_at, it.ended_at?)));
    let lengths: Vec<f64> = lengths.take(PACE_SETTERS).collect();
    let usual = (!lengths.is_empty()).then(|| lengths.iter().sum::<f64>() / lengths.len() as f64);
    // A running trial is half done, on average.
    let rounds =
        spec.budget.map(|budget| f64::from(budget.saturating_sub(counts.done() + counts.running)) / workers + 0.5);
    let by_limit = study.deadline.map(|end| seconds(study.now, end) + 0.5 * usual.unwrap_or(0.0));
    // A `cost` metric need not run at the clock's pace.
    let by_compute = study.summary.compute_left.filter(|_| spec.cost.is_none()).map(|left| left / workers);
    rounds
        .zip(usual)
        .map(|(rounds, usual)| rounds * usual)
        .into_iter()
        .chain(by_limit)
        .chain(by_compute)
        .reduce(f64::min)
}
