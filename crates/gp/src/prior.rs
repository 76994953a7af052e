//! What is believed of hyperparameters before any data.

/// Of Student's t for the lengthscales: heavy tails let a few axes matter far more, or less, than the rest.
const DEGREES: f64 = 4.0;

/// A belief about a positive number: its logarithm is normal, within bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogNormal {
    /// The likeliest value.
    pub median: f64,
    /// The logarithm's standard deviation. Infinity leaves it to the likelihood alone, and 0 keeps it as it starts.
    pub spread: f64,
    /// The least that it may be.
    pub low: f64,
    /// The most that it may be.
    pub high: f64,
}

const fn belief(median: f64, spread: f64, low: f64, high: f64) -> LogNormal {
    LogNormal { median, spread, low, high }
}

impl LogNormal {
    /// Leaves a hyperparameter out of the fit.
    pub const FIXED: Self = belief(1.0, 0.0, 1.0, 1.0);

    /// The negative log density, up to a constant, and its derivative.
    fn penalty(&self, log: f64) -> (f64, f64) {
        let deviation = (log - self.median.ln()) / self.spread;
        (0.5 * deviation * deviation, deviation / self.spread)
    }
}

/// Which belief a hyperparameter falls under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Lengthscale,
    Joint,
    /// The variance of one group of an additive kernel. Like lengthscales, these are pooled.
    Share,
    Additive,
    Sharpness,
    /// A lengthscale between mapped features.
    Form,
    Period,
    /// An exponent of the radius's warp.
    Bend,
    Noise,
    NoiseGrowth,
    Bowl,
    Offset,
    /// The factor brings its own.
    Own(LogNormal),
    Fixed,
}

/// A hyperparameter. Its role's belief is about `value`/`unit`.
pub struct Knob<'a> {
    pub value: &'a mut f64,
    pub role: Role,
    pub unit: f64,
}

/// Beliefs about the hyperparameters of a [`crate::Distance`], the noise and the warp.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// Of the lengthscales' geometric mean; the bounds hold for each one.
    pub lengthscale: LogNormal,
    /// How far their logarithms scatter about that mean. With few points, pooling them keeps ARD from overfitting.
    pub scatter: f64,
    /// Of a kernel's variance, which its terms share.
    pub joint: LogNormal,
    /// Of [`crate::Distance::additive`].
    pub additive: LogNormal,
    /// Of [`crate::Distance::sharpness`].
    pub sharpness: LogNormal,
    /// Of [`crate::Hyper::noise`].
    pub noise: LogNormal,
    /// Of [`crate::Hyper::noise_growth`].
    pub noise_growth: LogNormal,
    /// Of [`crate::Hyper::bowl`].
    pub bowl: LogNormal,
    /// Of [`crate::Hyper::offset`].
    pub offset: LogNormal,
}

impl Prior {
    /// For points in the unit cube, and targets with a variance of about 1.
    pub fn new(dim: usize) -> Self {
        Self {
            // Distances in the cube grow with √d.
            lengthscale: belief(0.3 * (dim as f64).sqrt(), 1.0, 1e-4, 1e3),
            scatter: 0.5,
            joint: belief(2.0, 1.5, 1e-3, 1e4),
            additive: belief(15.0, 2.0, 1e-3, 1e4),
            sharpness: belief(2.0, 1.5, 0.01, 100.0),
            noise: belief(1e-3, 3.0, 1e-8, 2.0),
            noise_growth: LogNormal::FIXED,
            bowl: LogNormal::FIXED,
            offset: belief(1.0, 2.0, 0.02, 100.0),
        }
    }

    /// The same bounds and no other belief, for a fit by maximum likelihood.
    pub fn flat(mut self) -> Self {
        let Self { lengthscale, joint, additive, sharpness, noise, noise_growth, bowl, offset, .. } = &mut self;
        for belief in [lengthscale, joint, additive, sharpness, noise, noise_growth, bowl, offset] {
            belief.spread = if belief.spread > 0.0 { f64::INFINITY } else { 0.0 };
        }
        Self { scatter: f64::INFINITY, ..self }
    }

    pub(crate) fn of(&self, role: Role) -> LogNormal {
        match role {
            Role::Lengthscale => self.lengthscale,
            Role::Joint | Role::Share => self.joint,
            Role::Additive => self.additive,
            Role::Sharpness => self.sharpness,
            Role::Form => belief(1.0, 2.0 * self.scatter, 0.02, 20.0),
            Role::Period => belief(0.2, f64::INFINITY, 0.004, 0.7),
            Role::Bend => belief(1.5, f64::INFINITY, 1.0, 2.0),
            Role::Noise => self.noise,
            Role::NoiseGrowth => self.noise_growth,
            Role::Bowl => self.bowl,
            Role::Offset => self.offset,
            Role::Own(belief) => belief,
            Role::Fixed => LogNormal::FIXED,
        }
    }

    /// The negative log density of the hyperparameters' logarithms. Adds its gradient to `gradient`.
    pub(crate) fn penalty(&self, roles: &[Role], logs: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for (role, scatter) in [(Role::Lengthscale, self.scatter), (Role::Share, 0.5 * self.scatter)] {
            let pooled: Vec<usize> = (0..logs.len()).filter(|&i| roles[i] == role).collect();
            if pooled.is_empty() {
                continue;
            }
            let centre = pooled.iter().map(|&i| logs[i]).sum::<f64>() / pooled.len() as f64;
            let (penalty, mut by_centre) = self.of(role).penalty(centre);
            total += penalty;
            for &i in &pooled {
                let deviation = (logs[i] - centre) / scatter;
                total += 0.5 * (DEGREES + 1.0) * (deviation * deviation / DEGREES).ln_1p();
                let by_log = (DEGREES + 1.0) * deviation / (DEGREES + deviation * deviation) / scatter;
                gradient[i] += by_log;
                by_centre -= by_log;
            }
            pooled.iter().for_each(|&i| gradient[i] += by_centre / pooled.len() as f64);
        }
        for i in (0..logs.len()).filter(|&i| !matches!(roles[i], Role::Lengthscale | Role::Share)) {
            let (penalty, by_log) = self.of(roles[i]).penalty(logs[i]);
            total += penalty;
            gradient[i] += by_log;
        }
        total
    }
}
