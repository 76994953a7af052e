//! Batch Bayesian optimisation: trials in, new points out. docs/search.md explains the method.
//!
//! There is no clock here and no I/O. The same seed and the same calls give the same points on any number of threads.

mod ascent;
mod cube;
mod design;
mod ei;
mod history;
mod log_ei;
mod model;
mod pool;
mod ranking;
mod searcher;
mod thompson;

pub use history::Status;
pub use model::AroundFit;
pub use searcher::{Proposal, Searcher};

type Random = rand_chacha::ChaCha8Rng;
