//! The built-in metric `duration`: how long a trial's attempts ran, all together.

use krige_core::{Metrics, Spec, Trial};

use crate::Refusal;

/// Adds it to the result of a trial's attempt, which ran for `seconds`, if the study judges by it and it is not there.
pub(crate) fn add_duration(
    spec: &Spec,
    metrics: &mut Metrics,
    trial: &Trial,
    attempt: usize,
    seconds: Option<f64>,
) -> Result<(), Refusal> {
    if !spec.uses_duration() || metrics.contains_key(Spec::DURATION) {
        return Ok(());
    }
    let unknown = || {
        let problem =
            format!("the clock has stepped back since trial {} started, so its duration is unknown", trial.id);
        Refusal::Invalid(format!("{problem}; give `duration` with its result, in seconds"))
    };
    metrics.insert(Spec::DURATION.into(), trial.seconds_of_attempts(attempt) + seconds.ok_or_else(unknown)?);
    Ok(())
}
