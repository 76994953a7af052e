//! Finds the points of a batch: from candidates, by gradient steps, with a liar or by Thompson sampling.

mod ascent;
mod candidates;
mod liar;
pub mod thompson;

pub use liar::{Liar, MOST_ASSUMED};
