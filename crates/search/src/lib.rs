//! Batch Bayesian optimisation: trials in, new points out. docs/search.md explains the method.
//!
//! There is no clock here and no I/O. The same seed and the same calls give the same points on any number of threads.

mod ascent;
mod cube;
mod curves;
mod design;
mod ei;
mod gain;
mod grid;
mod history;
mod hypervolume;
mod log_ei;
mod model;
mod output;
mod pool;
mod ranking;
mod recommend;
mod region;
mod searcher;
mod status;
mod stopping;
mod surrogate;
mod thompson;

pub use design::has_room;
pub use model::AroundFit;
pub use recommend::{Recommendation, recommend};
pub use searcher::{Proposal, Searcher};
pub use status::{Score, Status};
pub use stopping::is_hopeless;

type Random = rand_chacha::ChaCha8Rng;
