//! The unit cube, the constraints on it, and the points that are chosen without a model.

mod cube;
mod design;
mod grid;
mod region;

pub use cube::{Cube, columns, squared_distance};
pub use design::{Design, has_room};
pub use grid::Grid;
