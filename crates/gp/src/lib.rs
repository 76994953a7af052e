//! Gaussian processes for Bayesian optimisation.
//!
//! Points are the columns of a matrix. Everything here runs on the calling thread: callers spread work over theirs.

mod algebra;
mod fit;
mod gp;
mod inputs;
mod kernel;
mod likelihood;
mod paths;
mod prior;
mod simd;
mod warp;

pub use fit::{Targets, fit};
pub use gp::{Gp, Prediction, Sensitivity};
pub use kernel::{Axis, Hyper, Shape};
pub use likelihood::Likelihood;
pub use paths::Paths;
pub use prior::{LogNormal, Prior};
pub use warp::{Scale, Warp};

/// The covariance could not be factored, even with jitter.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the covariance matrix is not positive definite")]
pub struct Singular;
