//! Gaussian and Student-t processes for Bayesian optimisation.
//!
//! Points are the columns of a matrix. Everything here runs on the calling thread: callers spread work over theirs.
//!
//! ```
//! use krige_gp::{Axis, Distance, Fitting, Hyper, Prior, Shape, Targets, faer::Mat};
//!
//! let points = Mat::from_fn(1, 12, |_, j| j as f64 / 11.0);
//! let values: Vec<f64> = points.row(0).iter().map(|x| (6.0 * x).sin()).collect();
//! let data = Fitting { points: points.as_ref(), targets: Targets::Fixed(&values), prior: Prior::new(1), tolerance: 0.01 };
//!
//! let guess = Hyper::new([Axis::Ordered], Distance::new(Shape::Matern52, vec![0.3], 1.0), 0.01);
//! let gp = data.posterior(&data.fit(&guess)?)?;
//!
//! let middle = gp.predict(Mat::full(1, 1, 0.5).as_ref())[0];
//! assert!((middle.mean - 3f64.sin()).abs() < 0.01);
//! assert!(gp.tails().quantile(middle, 0.975) > 3f64.sin());
//! # Ok::<(), krige_gp::Singular>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | covariance functions | [`Kernel`], made of [`Factor`]s; [`Kernel::additive`], [`Kernel::cylindrical`] |
//! | hyperparameters, groups and formulas from data | [`Fitting`], [`Prior`] |
//! | predictions and their gradients | [`Gp`] |
//! | expected improvement, chances and intervals | [`Tails`] |
//! | sample paths | [`Paths`] |
//! | losses that span many scales | [`Warp`] |

#![warn(missing_docs)]

mod algebra;
mod classifier;
mod distance;
mod factor;
mod features;
mod fit;
mod gp;
mod grammar;
mod groups;
mod hyper;
mod inputs;
mod kernel;
mod likelihood;
mod map;
mod paths;
mod polynomial;
mod prior;
mod simd;
mod tails;
mod warp;
mod waves;

pub use classifier::Classifier;
pub use distance::{Distance, Shape};
pub use faer;
pub use fit::{Fitting, Targets};
pub use gp::{Gp, Prediction, Sensitivity};
pub use hyper::{Axis, Hyper};
pub use kernel::{Factor, Kernel, Pairing};
pub use map::Map;
pub use paths::{Draw, Paths};
pub use prior::{LogNormal, Prior};
pub use tails::{LowerTail, Tails};
pub use warp::{Scale, Warp};

/// The covariance could not be factored, even with jitter.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the covariance matrix is not positive definite")]
pub struct Singular;
