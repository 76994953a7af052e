//! Reads a trial's metrics and progress from what it prints.

mod dicts;
mod lines;
mod patterns;
mod ranks;
mod reading;
#[cfg(test)]
mod tests;
mod track;

pub use self::lines::{Lines, without_colours};
pub use self::patterns::Pattern;
pub use self::reading::{Reading, Wanted};
