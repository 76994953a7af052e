//! Judges a running trial's learning curve against the others'.

use krige_core::{Report, Spec, Stopping, StoppingRule, Trial, TrialState, dominates};

use crate::status::gaps;

/// One trial in this many goes on from each rung, and each rung is this many times further than the last.
const REDUCTION: f64 = 3.0;
/// Unless `min_step` is given, the first rung is a whole trial's length divided by this.
const FIRST_RUNG_DIVISOR: f64 = 27.0;
const FEWEST_PEERS: usize = 2;
const MOST_PEERS: usize = 100;
/// How many of the latest trials are looked through for peers.
const HORIZON: usize = 20_000;

/// Whether `trial` should stop, now that it has come from step `before` to the end of its progress.
pub fn is_hopeless(spec: &Spec, trials: &[Trial], trial: &Trial, before: f64) -> bool {
    let (Some(Stopping { rule, min_step, .. }), Some(latest)) = (&spec.stopping, trial.progress.last()) else {
        return false;
    };
    let others = || trials.iter().rev().take(HORIZON).filter(|other| other.id != trial.id);
    let completed = || others().filter(|other| other.state == TrialState::Completed);
    let whole = completed().filter_map(|other| other.progress.last()).take(10).map(|last| last.step).reduce(f64::max);
    // Until a trial has completed nobody knows what is early, and a guess could spend the budget on first steps.
    let Some(earliest) = min_step.or(whole.map(|whole| whole / crate::tune("DIV", FIRST_RUNG_DIVISOR))) else {
        return false;
    };
    let earliest =
        earliest.max(trial.progress.iter().map(|report| report.step).find(|&step| step > 0.0).unwrap_or(1.0));
    if latest.step < earliest || whole.is_some_and(|whole| latest.step >= whole) {
        return false;
    }
    // Only values that are not finite are dropped from a report.
    if latest.metrics.is_empty() {
        return true;
    }
    let reduction = crate::tune("ETA", REDUCTION);
    let rung =
        earliest * reduction.powf(((latest.step / earliest).ln() / reduction.ln() + 1e-9).floor()) * (1.0 - 1e-9);
    let (step, share) = match rule {
        StoppingRule::Asha if rung <= before && crate::tune("REJUDGE", 0.0) == 0.0 => return false,
        StoppingRule::Asha => (rung, 1.0 / crate::tune("KEEP", REDUCTION)),
        StoppingRule::Median => (latest.step, 0.5),
    };
    // The median rule forgives a bad step: it takes the trial's best so far.
    let own = match rule {
        StoppingRule::Asha => at(trial, step).into_iter().collect(),
        StoppingRule::Median => trial.progress.iter().collect::<Vec<_>>(),
    };
    let own = own.iter().filter_map(|report| spec.losses(&report.metrics));
    let Some(own) = own.reduce(|best, other| best.iter().zip(other).map(|(best, other)| best.min(other)).collect())
    else {
        return false;
    };
    let standing = |other: &Trial| {
        let report = at(other, step).filter(|_| *rule == StoppingRule::Asha || other.state == TrialState::Completed)?;
        // A trial that may break a constraint is no reason to stop one that may not.
        let metrics = if other.state == TrialState::Completed { &other.metrics } else { &report.metrics };
        spec.losses(&report.metrics).filter(|_| gaps(other, metrics, spec).iter().all(|&gap| gap <= 0.0))
    };
    let peers: Vec<Vec<f64>> =
        others().filter_map(standing).take(crate::tune("PEERS", MOST_PEERS as f64) as usize).collect();
    let better = peers.iter().filter(|theirs| dominates(theirs, &own)).count();
    peers.len() >= FEWEST_PEERS && better as f64 >= share * (peers.len() + 1) as f64
}

/// The first report from `step` on.
fn at(trial: &Trial, step: f64) -> Option<&Report> {
    trial.progress.get(trial.progress.partition_point(|report| report.step < step))
}
