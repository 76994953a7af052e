//! The promise that binds every rule: a trial that beats all others at every step is never stopped.

use krige_core::{Objective, Series};

use super::field::{Field, least_loss, numbers};

/// Two curves with no step in common are compared over so many of the latest reports of each.
const SPAN: usize = 3;

/// Whether no other trial is known to have been better, in any objective, at any step up to `latest`.
pub fn is_unbeaten(field: &Field, latest: f64) -> bool {
    !field.others().any(|other| {
        field.reached(other).is_some_and(|reached| {
            let mut pairs = field.objectives(field.own).zip(field.objectives(other));
            pairs.any(|((objective, own), (_, theirs))| was_beaten(objective, own, theirs, latest.min(reached)))
        })
    })
}

/// Only values for the very same step are sure to be comparable, so if any of those differ, they alone decide.
fn was_beaten(objective: &Objective, own: &Series, theirs: &Series, latest: f64) -> bool {
    let lead = |&(step, value): &(f64, f64)| Some(objective.signed(theirs.at(step)? - value));
    let mut leads = own.until(latest).iter().filter_map(lead).filter(|lead| lead.abs() > 0.0).peekable();
    match leads.peek() {
        Some(_) => leads.any(|lead| lead < 0.0),
        None => {
            let [own, theirs] = [own, theirs].map(|series| Series::from_iter(numbers(series.points())));
            own.last().is_some_and(|last| is_far_behind(objective, &own, &theirs, latest.min(last.0)))
        }
    }
}

/// Whether all their latest values are better than any of its own, up to its first report from `latest` on.
fn is_far_behind(objective: &Objective, own: &Series, theirs: &Series, latest: f64) -> bool {
    let own = own.until(own.since(latest).first().map_or(latest, |next| next.0));
    let Some(from) = own.len().checked_sub(SPAN).map(|index| own[index].0) else { return false };
    let theirs = theirs.until(latest);
    let span = theirs.iter().filter(|point| point.0 > from).count().max(SPAN - 1) + 1;
    let best = least_loss(objective, own);
    theirs.len() >= span && theirs.iter().rev().take(span).all(|point| objective.signed(point.1) < best)
}
