//! Guesses where an unfinished trial would end, from the learning curves of the best finished ones.

use krige_core::Series;

use crate::ranking::median;

const MOST_CURVES: usize = 5;

struct Example {
    is_whole: bool,
    length: f64,
    ends: Vec<f64>,
    /// The losses of each objective.
    curves: Vec<Series>,
}

impl Example {
    /// Lower is better: whole curves by their ends. Until there is one, the longest stand in.
    fn rank(&self) -> (bool, f64, &[f64]) {
        (!self.is_whole, if self.is_whole { 0.0 } else { -self.length }, &self.ends)
    }
}

/// The step that every one of `curves` has reached.
pub fn length(curves: &[Series]) -> Option<f64> {
    curves.iter().map(|curve| Some(curve.last()?.0)).reduce(|one, other| Some(one?.min(other?)))?
}

#[derive(Default)]
pub struct Curves(Vec<Example>);

impl Curves {
    pub fn add(&mut self, ends: Vec<f64>, curves: Vec<Series>, is_whole: bool) {
        let Some(length) = length(&curves).filter(|_| curves.len() == ends.len()) else { return };
        let example = Example { is_whole, length, ends, curves };
        self.0.insert(self.0.partition_point(|other| other.rank() <= example.rank()), example);
        let (is_whole, length, _) = self.0[0].rank();
        self.0.retain(|other| (other.rank().0, other.rank().1) == (is_whole, length));
        self.0.truncate(MOST_CURVES);
    }

    /// It gains what those trials typically gained after `step`. `None` if their values there are unknown.
    pub fn forecast(&self, objective: usize, step: f64, loss: f64) -> Option<f64> {
        let gain =
            |Example { ends, curves, .. }: &Example| Some(curves[objective].interpolated(step)? - ends[objective]);
        median(self.0.iter().filter_map(gain)).map(|gain| loss - gain).filter(|forecast| forecast.is_finite())
    }
}
