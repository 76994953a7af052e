//! All that defines a process before it sees data.

use std::sync::Arc;

use faer::ColRef;

use crate::Kernel;
use crate::prior::{Knob, Role};

/// How one coordinate of a point is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// A number.
    Ordered,
    /// The index of one of so many levels, any two of which are 1 apart.
    Unordered(usize),
    /// A number that says how a value was observed, such as at which step, rather than where. These axes come last,
    /// and only factors with [beliefs](crate::Factor::beliefs) of their own read them.
    Context,
}

impl Axis {
    pub(crate) fn is_ordered(self) -> bool {
        !matches!(self, Self::Unordered(_))
    }
}

/// A process's hyperparameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Hyper {
    /// One for each coordinate.
    pub axes: Arc<[Axis]>,
    /// The function's covariance.
    pub kernel: Kernel,
    /// The variance that each observation adds.
    pub noise: f64,
    /// An observation also adds this times the square of its [height](crate::Targets::heights).
    pub noise_growth: f64,
    /// Of the [`crate::Warp`] that makes the targets, if one does.
    pub offset: f64,
    /// The prior mean's constant; `None` takes the likeliest.
    pub constant: Option<f64>,
    /// The prior mean also has `bowl`·Σ(xᵢ − ½)² over the ordered axes, level outside [0, 1].
    pub bowl: f64,
    /// Makes it a Student-t process (Shah, Wilson and Ghahramani, 2014) with so many degrees of freedom, above 2.
    pub degrees: Option<f64>,
}

impl Hyper {
    /// A Gaussian process with a constant mean.
    pub fn new(axes: impl Into<Arc<[Axis]>>, kernel: impl Into<Kernel>, noise: f64) -> Self {
        let (axes, kernel) = (axes.into(), kernel.into());
        Self { axes, kernel, noise, noise_growth: 0.0, offset: 1.0, constant: None, bowl: 0.0, degrees: None }
    }

    /// How many coordinates a point has.
    pub fn dim(&self) -> usize {
        self.axes.len()
    }

    /// How many of them say where the point is: all but the [context](Axis::Context).
    pub fn place_dim(&self) -> usize {
        self.axes.iter().filter(|&&axis| axis != Axis::Context).count()
    }

    /// About how far the function goes along each of those before it changes.
    pub fn lengthscales(&self) -> Vec<f64> {
        self.kernel.lengthscales(self.place_dim())
    }

    /// The variance that an observation adds at each of these heights.
    pub(crate) fn noises(&self, heights: &[f64]) -> Vec<f64> {
        heights.iter().map(|height| self.noise + self.noise_growth * height * height).collect()
    }

    /// The kernel's, then the noise, its growth, the bowl, and the offset.
    pub(crate) fn knobs(&mut self) -> Vec<Knob<'_>> {
        let mut knobs = self.kernel.knobs(self.place_dim());
        let others = [
            (&mut self.noise, Role::Noise),
            (&mut self.noise_growth, Role::NoiseGrowth),
            (&mut self.bowl, Role::Bowl),
            (&mut self.offset, Role::Offset),
        ];
        knobs.extend(others.map(|(value, role)| Knob { value, role, unit: 1.0 }));
        knobs
    }

    fn off_centre<'a>(&'a self, point: ColRef<'a, f64>) -> impl Iterator<Item = f64> + 'a {
        point
            .iter()
            .zip(self.axes.iter())
            .map(|(x, axis)| if *axis == Axis::Ordered { (x - 0.5).clamp(-0.5, 0.5) } else { 0.0 })
    }

    /// The prior mean, less its constant.
    pub(crate) fn trend(&self, point: ColRef<f64>) -> f64 {
        self.bowl * self.off_centre(point).map(|gap| gap * gap).sum::<f64>()
    }

    pub(crate) fn add_trend_gradient(&self, point: ColRef<f64>, weight: f64, gradient: &mut [f64]) {
        self.off_centre(point).zip(gradient).for_each(|(gap, slope)| *slope += 2.0 * weight * self.bowl * gap);
    }
}
