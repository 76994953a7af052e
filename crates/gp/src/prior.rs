//! What is believed of hyperparameters before any data.

/// Of Student's t for the lengthscales: heavy tails let a few axes matter far more, or less, than the rest.
const DEGREES: f64 = 4.0;

/// A belief about a positive number: its logarithm is normal, and it lies from `low` to `high`.
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    pub median: f64,
    /// The logarithm's standard deviation; infinity leaves it to the likelihood alone.
    pub spread: f64,
    pub low: f64,
    pub high: f64,
}

impl LogNormal {
    /// The negative log density, up to a constant, and its derivative.
    fn penalty(&self, log: f64) -> (f64, f64) {
        let deviation = (log - self.median.ln()) / self.spread;
        (0.5 * deviation * deviation, deviation / self.spread)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// Of the lengthscales' geometric mean; the bounds hold for each one.
    pub lengthscale: LogNormal,
    /// How far their logarithms scatter about that mean. With few points, pooling them keeps ARD from overfitting.
    pub scatter: f64,
    pub joint: LogNormal,
    pub additive: LogNormal,
    pub sharpness: LogNormal,
    pub noise: LogNormal,
    pub offset: LogNormal,
}

impl Prior {
    /// The beliefs about all but the lengthscales, in the order of a fit's vector.
    pub(crate) fn others(&self) -> [LogNormal; 5] {
        [self.joint, self.additive, self.sharpness, self.noise, self.offset]
    }

    /// The negative log density of the hyperparameters' logarithms. Adds its gradient to `gradient`.
    pub(crate) fn penalty(&self, logs: &[f64], gradient: &mut [f64]) -> f64 {
        let dim = logs.len() - self.others().len();
        let centre = logs[..dim].iter().sum::<f64>() / dim as f64;
        let (mut total, mut by_centre) = self.lengthscale.penalty(centre);
        for (log, slope) in logs[..dim].iter().zip(&mut *gradient) {
            let deviation = (log - centre) / self.scatter;
            total += 0.5 * (DEGREES + 1.0) * (deviation * deviation / DEGREES).ln_1p();
            let by_log = (DEGREES + 1.0) * deviation / (DEGREES + deviation * deviation) / self.scatter;
            *slope += by_log;
            by_centre -= by_log;
        }
        gradient[..dim].iter_mut().for_each(|slope| *slope += by_centre / dim as f64);
        for ((&log, slope), belief) in logs[dim..].iter().zip(&mut gradient[dim..]).zip(self.others()) {
            let (penalty, by_log) = belief.penalty(log);
            total += penalty;
            *slope += by_log;
        }
        total
    }
}
