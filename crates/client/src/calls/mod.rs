//! The coordinator's calls, in the nouns of `krige-core`.

mod backup;
mod import;
mod model;
mod pages;
mod results;
mod studies;
mod trials;

pub use import::Conflicts;
pub use studies::Study;
