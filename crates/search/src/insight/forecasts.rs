//! Gives stopped trials the values that they would have ended at, for a model that knows nothing of curves.
//!
//! Search's model of curves is no help here: it spends its accuracy on the best trials, and most stopped ones are bad.

use crate::history::{History, Output};
use crate::ranking::{median, smallest};

const EXAMPLES: usize = 5;

/// Each gains what the best completed trials typically gained after its step.
pub fn forecast_stopped(history: &mut History) {
    let (stopped, completed): (Vec<usize>, Vec<usize>) = (0..history.len()).partition(|&it| history.is_stopped(it));
    for objective in 0..history.objectives {
        let loss = |result: usize| history.value(Output::Objective(objective), result);
        let curve = |result: usize| history.curve(objective, result).filter(|curve| curve.last().is_some());
        let whole = Vec::from_iter(completed.iter().filter_map(|&result| Some((curve(result)?, loss(result)))));
        let examples = smallest(&Vec::from_iter(whole.iter().map(|it| it.1)), EXAMPLES);
        let forecast = |&result: &usize| {
            let (step, reached) = curve(result)?.last()?;
            let gain = |&example: &usize| Some(whole[example].0.interpolated(step)? - whole[example].1);
            Some((result, reached - median(examples.iter().filter_map(gain))?))
        };
        for (result, forecast) in Vec::from_iter(stopped.iter().filter_map(forecast)) {
            history.set_loss(objective, result, forecast);
        }
    }
}
