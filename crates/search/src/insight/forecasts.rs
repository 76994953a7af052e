//! Gives stopped trials the values that they would have ended at, for a model that knows nothing of curves.

use krige_core::{Kernel, SearchOptions, Spec};
use krige_gp::Singular;

use crate::Tuning;
use crate::history::History;
use crate::model::{Surrogate, untimed};

const MOST_CURVES: usize = 200;
const WIDEST_GAP: f64 = 100.0;

/// Of more trials than a model of curves can hold, the stopped ones that it leaves out get no value.
pub fn forecast_stopped(spec: &Spec, history: &mut History) -> Result<(), Singular> {
    let stopped = Vec::from_iter((0..history.len()).filter(|&result| history.is_stopped(result)));
    if stopped.is_empty() {
        return Ok(());
    }
    let options = SearchOptions { kernel: Kernel::Auto, refit_every: Some(1), ..spec.search.clone() };
    // Search cares only for the order of bad values, but here they should be near the truth.
    let tuning = Tuning { curve_members: MOST_CURVES, rank_reach: 0.0, widest_gap: WIDEST_GAP, ..Tuning::default() };
    let mut surrogate = Surrogate::new(&options, &tuning, history);
    surrogate.update(history, &untimed())?;
    for (objective, model) in surrogate.objectives().iter().enumerate() {
        for &result in &stopped {
            let place = model.members.iter().position(|&member| member == result);
            history.set_loss(
                objective,
                result,
                place.map_or(f64::NAN, |it| model.scale.loss(model.estimates[it], 0.0)),
            );
        }
    }
    Ok(())
}
