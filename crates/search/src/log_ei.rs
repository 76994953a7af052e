//! The logarithm of expected improvement, which keeps a slope where the plain value underflows.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use krige_gp::{Prediction, Sensitivity};

/// ln E[max(incumbent − f, 0)] = ln σ + ln h(z), where z = (incumbent − μ)/σ and h(z) = φ(z) + z·Φ(z).
pub fn log_ei(Prediction { mean, variance }: Prediction, incumbent: f64) -> Sensitivity {
    let sd = variance.sqrt();
    let z = (incumbent - mean) / sd;
    let (log_h, slope) = log_h(z);
    Sensitivity { value: sd.ln() + log_h, by_mean: -slope / sd, by_variance: (1.0 - slope * z) / (2.0 * variance) }
}

pub fn cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

pub fn density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / TAU.sqrt()
}

/// ln P(f < 0) = ln Φ(z), where z = −μ/σ.
pub fn log_chance(Prediction { mean, variance }: Prediction) -> Sensitivity {
    let sd = variance.sqrt();
    let z = -mean / sd;
    // Φ = h·h′/h, which holds up where Φ itself underflows.
    let (log_h, ratio) = log_h(z);
    let value = log_h + ratio.ln();
    let slope = (-0.5 * (z * z + TAU.ln()) - value).exp();
    Sensitivity { value, by_mean: -slope / sd, by_variance: -slope * z / (2.0 * variance) }
}

/// ln h(z) and its derivative, Φ(z)/h(z), for any finite z.
fn log_h(z: f64) -> (f64, f64) {
    let log_density = -0.5 * (z * z + TAU.ln());
    if z > -20.0 {
        let cdf = cdf(z);
        let h = log_density.exp() + z * cdf;
        return (h.ln(), cdf / h);
    }
    // Further out the two terms cancel and then underflow, so Mills' series gives h/φ instead.
    let u = 1.0 / (z * z);
    let ratio = u * (1.0 - 3.0 * u * (1.0 - 5.0 * u * (1.0 - 7.0 * u * (1.0 - 9.0 * u))));
    (log_density + ratio.ln(), (ratio - 1.0) / (z * ratio))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(mean: f64, variance: f64) -> Sensitivity {
        log_ei(Prediction { mean, variance }, 1.0)
    }

    #[test]
    fn it_matches_numerical_integration_far_into_the_tail() {
        for mean in [-3.0, 0.9, 1.0, 2.5, 10.9, 11.1, 40.0] {
            // The density at the incumbent is taken out of the integral, so that nothing underflows.
            let (sd, step) = (0.5f64, 2e-5);
            let exponent = |f: f64| -0.5 * ((f - mean) / sd).powi(2);
            let gains = (0..500_000).map(|i| (i as f64 + 0.5) * step);
            let integral: f64 = gains.map(|gain| gain * (exponent(1.0 - gain) - exponent(1.0)).exp() * step).sum();
            let expected = integral.ln() + exponent(1.0) - (sd * TAU.sqrt()).ln();
            assert!((at(mean, sd * sd).value - expected).abs() < 1e-5, "at {mean}");
        }
    }

    #[test]
    fn the_chance_matches_tables_and_finite_differences() {
        let at = |mean: f64, variance: f64| log_chance(Prediction { mean, variance });
        for (z, expected) in
            [(1.96, -0.025_315_6), (0.0, -std::f64::consts::LN_2), (-5.0, -15.064_998_4), (-40.0, -804.608_442)]
        {
            let (found, h) = (at(-2.0 * z, 4.0), 1e-5);
            assert!((found.value - expected).abs() < 1e-5, "at {z}");
            assert!((found.by_mean - (at(h - 2.0 * z, 4.0).value - found.value) / h).abs() < 1e-3, "at {z}");
            assert!((found.by_variance - (at(-2.0 * z, 4.0 + h).value - found.value) / h).abs() < 1e-2, "at {z}");
        }
    }

    #[test]
    fn its_derivatives_match_finite_differences() {
        for mean in [-3.0, 1.0, 2.5, 10.0, 12.0, 400.0] {
            let (found, h) = (at(mean, 0.25), 1e-6);
            let by_mean = (at(mean + h, 0.25).value - at(mean - h, 0.25).value) / (2.0 * h);
            let by_variance = (at(mean, 0.25 + h).value - at(mean, 0.25 - h).value) / (2.0 * h);
            assert!((found.by_mean - by_mean).abs() < 1e-5 * by_mean.abs().max(1.0), "at {mean}");
            assert!((found.by_variance - by_variance).abs() < 1e-5 * by_variance.abs().max(1.0), "at {mean}");
        }
    }
}
