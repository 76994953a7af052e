//! Guesses where a stopped trial would have ended, from the learning curves of the best completed ones.

/// Steps in rising order, each with the losses then.
pub type Curve = Vec<(f64, Vec<f64>)>;

const MOST_CURVES: usize = 7;

/// Final losses with their curves, best first.
#[derive(Default)]
pub struct Curves(Vec<(Vec<f64>, Curve)>);

impl Curves {
    pub fn add(&mut self, losses: Vec<f64>, curve: Curve) {
        if !curve.is_empty() {
            self.0.insert(self.0.partition_point(|(theirs, _)| *theirs <= losses), (losses, curve));
            self.0.truncate(crate::tune("CURVES", MOST_CURVES as f64) as usize);
        }
    }

    /// It gains what those trials typically gained after `step`, but ends no better than they typically did.
    pub fn forecast(&self, objective: usize, step: f64, loss: f64) -> f64 {
        let median = |mut values: Vec<f64>| {
            values.sort_unstable_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let gain = |(ends, curve): &(Vec<f64>, Curve)| {
            let (_, then) = curve.get(curve.partition_point(|(earlier, _)| *earlier < step))?;
            Some(then[objective] - ends[objective])
        };
        let forecast =
            loss - crate::tune("GAIN", 1.0) * median(self.0.iter().filter_map(gain).collect()).unwrap_or(0.0);
        let floor = median(self.0.iter().map(|(ends, _)| ends[objective]).collect())
            .filter(|_| crate::tune("FLOOR", 1.0) > 0.0);
        forecast.max(floor.unwrap_or(f64::MIN)).min(f64::MAX)
    }
}
