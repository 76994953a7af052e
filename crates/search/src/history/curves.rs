//! The outline of a learning curve: all that a model needs of it.

use krige_core::Series;

/// An outline's steps are this many times apart, and reach back to a hundredth of the curve's length.
const SPACING: f64 = 1.25;
const MOST_STEPS: usize = 22;

/// The step that every one of `curves` has reached.
pub fn length(curves: &[Series]) -> Option<f64> {
    curves.iter().map(|curve| Some(curve.last()?.0)).reduce(|one, other| Some(one?.min(other?)))?
}

/// A few of a curve's steps, each with the mean loss since the one before, which calms a curve that has every batch.
/// Step 0 comes before any training, and is left out.
pub fn outline(curve: &Series) -> Series {
    let mut rest = curve.since(f64::MIN_POSITIVE);
    let next_back = || {
        let &(step, _) = rest.last()?;
        let stretch = rest.split_off(rest.partition_point(|point| point.0 * SPACING <= step)..)?;
        Some((step, stretch.iter().map(|point| point.1 / stretch.len() as f64).sum()))
    };
    std::iter::from_fn(next_back).take(MOST_STEPS).collect()
}
