//! The rules that rank a trial among its peers: `asha` and `median`.

use krige_core::{Objective, Series, Stopping, StoppingRule, Trial, TrialState, dominates};

use super::at_step;
use super::field::{Field, MOST_PEERS, least_loss};
use crate::history::gaps;

/// A plausible gain is up to this many interquartile ranges above the median of so many trials' gains.
const HOPE: f64 = 4.0;
const LATEST_COMPLETED: usize = 12;
const FEWEST_PEERS: usize = 2;

/// The evidence, if too many peers are ahead of a trial that has reached `latest`. Where a value lies between two
/// reports, the trial gets the better one and its peer the worse. `auto` ranks as `asha` does until it has a model.
pub fn why_behind(field: &Field, stopping: &Stopping, first_rung: f64, latest: f64) -> Option<String> {
    let (step, share, own) = match stopping.rule() {
        // It is judged at its last rung again and again, as more trials reach that.
        StoppingRule::Asha | StoppingRule::Auto => {
            let step = step_of_rung(field, stopping.reduction, first_rung, latest);
            (step, 1.0 / stopping.reduction, field.losses(field.own, step, f64::min))
        }
        // Its best so far counts, which forgives a bad step.
        StoppingRule::Median => {
            let best = |(objective, series): (&Objective, &Series)| least_loss(objective, series.until(latest));
            (latest, 0.5, Some(field.objectives(field.own).map(best).collect()))
        }
    };
    let own = own?;
    let counts = |other: &&Trial| stopping.rule() != StoppingRule::Median || other.state == TrialState::Completed;
    let standing = |other| field.losses(other, step, f64::max).filter(|_| keeps_metric_constraints(field, other));
    let peers: Vec<Vec<f64>> = field.others().filter(counts).filter_map(standing).take(MOST_PEERS).collect();
    let better = peers.iter().filter(|theirs| dominates(theirs, &own)).count();
    let is_behind = peers.len() >= FEWEST_PEERS && better as f64 >= share * (peers.len() + 1) as f64;
    let evidence =
        || format!("{better} of {} other trials were ahead of it at {}", peers.len(), at_step(stopping, step));
    (is_behind && !may_yet_win(field, latest)).then(evidence)
}

/// The step of the trial's first report on the highest rung that it has passed.
fn step_of_rung(field: &Field, reduction: f64, first_rung: f64, latest: f64) -> f64 {
    const ROUNDING: f64 = 1e-9;
    let height = ((latest / first_rung).log(reduction) + ROUNDING).floor();
    let rung = first_rung * reduction.powf(height) * (1.0 - ROUNDING);
    let reports = field.objectives(field.own).filter_map(|(_, series)| series.since(rung).first());
    reports.fold(rung, |step, point| step.max(point.0)).min(latest)
}

/// A trial that may break a constraint is no reason to stop one that may not.
fn keeps_metric_constraints(field: &Field, trial: &Trial) -> bool {
    let keeps = |metrics| gaps(trial, metrics, field.spec).iter().all(|&gap| gap <= 0.0);
    if trial.state == TrialState::Completed { keeps(&trial.metrics) } else { keeps(&trial.progress.latest()) }
}

/// Whether a trial could still match the latest completed ones, if it gained as much from here as they plausibly did.
/// Once search is choosing between points that early values cannot tell apart, this lets them run on.
fn may_yet_win(field: &Field, step: f64) -> bool {
    let spec = field.spec;
    let counts =
        |other: &&Trial| other.state == TrialState::Completed && spec.is_feasible(&other.params, &other.metrics);
    let span = |other| field.losses(other, step, f64::midpoint).zip(spec.losses(&other.metrics));
    let spans: Vec<_> = field.others().filter(counts).filter_map(span).take(LATEST_COMPLETED).collect();
    let Some(mut hoped) = field.losses(field.own, step, f64::min).filter(|_| spans.len() >= FEWEST_PEERS) else {
        return false;
    };
    for (objective, hoped) in hoped.iter_mut().enumerate() {
        let mut gains: Vec<f64> = spans.iter().map(|(then, end)| then[objective] - end[objective]).collect();
        gains.sort_unstable_by(f64::total_cmp);
        let usual = gains[gains.len() / 2];
        let spread = gains[gains.len() * 3 / 4] - gains[gains.len() / 4];
        *hoped -= usual + HOPE * spread;
    }
    !spans.iter().any(|(_, end)| dominates(end, &hoped))
}
