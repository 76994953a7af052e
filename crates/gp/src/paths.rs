//! Whole functions drawn from a GP's posterior.
//!
//! By Matheron's rule, a posterior draw is a prior draw g plus the GP's exact fit to what g and fresh noise miss:
//! f(x) = mean + g(x) + k(x, X)·K⁻¹·(y − mean − g(X) − ε). For a stationary kernel, g is a sum of random cosines.
//! Any other is drawn exactly at some anchors, and follows the posterior mean between them.

use std::borrow::Cow;
use std::f64::consts::PI;

use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, StandardNormal};

use crate::algebra::{Full, Lower, Upper, dot, product};
use crate::factor::By;
use crate::inputs::Weighted;
use crate::waves::Waves;
use crate::{Gp, Singular, Tails};

const WAVES: usize = 256;
/// Relative to the kernel's variance; it keeps anchors that nearly coincide from defeating the factorisation.
const ANCHOR_NOISE: f64 = 1e-8;

/// Several draws, which share their cosines or anchors and differ in their weights.
pub struct Paths<'a> {
    gp: Cow<'a, Gp>,
    /// With a row of amplitudes for each cosine, and a column for each path.
    waves: Option<(Waves, Mat<f64>)>,
    /// A row for each of the GP's points, a column for each path.
    corrections: Mat<f64>,
}

/// What to draw.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// The GP's own points.
    pub known: MatRef<'a, f64>,
    /// Where the paths matter most; at least one.
    pub anchors: MatRef<'a, f64>,
    /// How many paths.
    pub count: usize,
    /// Scales their distance from the posterior mean: 1 gives true draws.
    pub spread: f64,
}

impl<'a> Paths<'a> {
    /// A Student-t path is a Gaussian one whose spread is itself drawn.
    pub fn draw(gp: &'a Gp, draw: Draw, rng: &mut impl Rng) -> Result<Self, Singular> {
        let mut spread = |_| match gp.tails() {
            Tails::Normal => draw.spread,
            Tails::Student(degrees) => {
                let chi_squared = rng.sample(ChiSquared::new(degrees).expect("it is positive"));
                draw.spread * (gp.dispersion * (degrees - 2.0) / chi_squared).sqrt()
            }
        };
        let spreads: Vec<f64> = (0..draw.count).map(&mut spread).collect();
        // Cosines shared among many terms would be too few for each.
        let place = gp.hyper().kernel.of_place();
        let whole = place.lone().filter(|factor| factor.axes.iter().copied().eq(0..gp.hyper().place_dim()));
        match whole.and_then(|factor| factor.plain()) {
            Some(_) => Ok(Self::of_waves(gp, draw, &spreads, rng)),
            None => Self::anchored(gp.clone(), draw.anchors, &spreads, rng),
        }
    }

    fn of_waves(gp: &'a Gp, Draw { known, anchors, .. }: Draw, spreads: &[f64], rng: &mut impl Rng) -> Self {
        let (hyper, count) = (gp.hyper(), spreads.len());
        let waves = Waves::draw(&hyper.kernel, &hyper.axes, WAVES, rng);
        let variance = gp.inputs.variance(anchors.col(0));
        let mut normal = |j: usize, variance: f64| spreads[j] * variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        let amplitudes = Mat::from_fn(WAVES, count, |_, j| normal(j, 2.0 * variance / WAVES as f64));
        let prior = product(Full, 1.0, (waves.at(known, 0.0).transpose(), Full), (amplitudes.as_ref(), Full));
        let noisy = Mat::from_fn(gp.len(), count, |i, j| prior[(i, j)] + normal(j, gp.noises[i]));
        let white = product(Full, 1.0, (gp.whitener(), Lower), (noisy.as_ref(), Full));
        let missed = Mat::from_fn(gp.len(), count, |i, j| gp.surprises[i] - white[(i, j)]);
        Self::explaining(Cow::Borrowed(gp), Some((waves, amplitudes)), missed)
    }

    fn anchored(mut gp: Gp, anchors: MatRef<f64>, spreads: &[f64], rng: &mut impl Rng) -> Result<Self, Singular> {
        let known = gp.len();
        let noises = vec![ANCHOR_NOISE * gp.inputs.variance(anchors.col(0)); anchors.ncols()];
        gp.append(anchors, &noises, |predicted| predicted.mean)?;
        let drawn = |i: usize, j: usize| {
            if i < known { gp.surprises[i] } else { spreads[j] * rng.sample::<f64, _>(StandardNormal) }
        };
        let surprises = Mat::from_fn(gp.len(), spreads.len(), drawn);
        Ok(Self::explaining(Cow::Owned(gp), None, surprises))
    }

    fn explaining(gp: Cow<'a, Gp>, waves: Option<(Waves, Mat<f64>)>, surprises: Mat<f64>) -> Self {
        let corrections = product(Full, 1.0, (gp.whitener().transpose(), Upper), (surprises.as_ref(), Full));
        Self { gp, waves, corrections }
    }

    /// Every path (column) at every point (row).
    pub fn values(&self, points: MatRef<f64>) -> Mat<f64> {
        let covariance = self.gp.inputs.covariance(points, false, |_| self.gp.len());
        let mut values = product(Full, 1.0, (covariance.values().transpose(), Full), (self.corrections.as_ref(), Full));
        if let Some((waves, amplitudes)) = &self.waves {
            values += product(Full, 1.0, (waves.at(points, 0.0).transpose(), Full), (amplitudes.as_ref(), Full));
        }
        let means: Vec<f64> = points.col_iter().map(|point| self.gp.prior_mean(point)).collect();
        Mat::from_fn(values.nrows(), values.ncols(), |i, j| means[i] + values[(i, j)])
    }

    /// The value and gradient of path j at point j.
    pub fn differentiate(&self, points: MatRef<f64>) -> (Vec<f64>, Mat<f64>) {
        let (mut values, mut gradients) = (vec![0.0; points.ncols()], Mat::zeros(points.nrows(), points.ncols()));
        if let Some((waves, amplitudes)) = &self.waves {
            // The derivative of cos(πx) is π·cos(πx + π/2).
            let (heights, mut slopes) = (waves.at(points, 0.0), waves.at(points, 0.5));
            for (j, value) in values.iter_mut().enumerate() {
                *value = dot(heights.col_as_slice(j), amplitudes.col_as_slice(j));
                slopes.col_as_slice_mut(j).iter_mut().zip(amplitudes.col_as_slice(j)).for_each(|(s, a)| *s *= a);
            }
            gradients = product(Full, PI, (waves.frequencies.transpose(), Full), (slopes.as_ref(), Full));
        }
        let covariance = self.gp.inputs.covariance(points, true, |_| self.gp.len());
        for (column, query) in points.col_iter().enumerate() {
            let weights = self.corrections.col_as_slice(column);
            values[column] += self.gp.prior_mean(query) + dot(covariance.column(column), weights);
            self.gp.hyper().add_trend_gradient(query, 1.0, gradients.col_as_slice_mut(column));
            let sum = Weighted { query, covariance: &covariance, column, weights };
            self.gp.inputs.add_gradient(sum, By::Query, gradients.col_as_slice_mut(column));
        }
        (values, gradients)
    }
}
