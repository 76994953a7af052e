//! The models of a study's results: what they can answer, which results they hold, and when they are fitted.

mod fitted;
mod members;
mod posterior;
mod recipe;
mod surrogate;
mod targets;

pub use fitted::{AroundFit, Model, untimed};
pub use posterior::{Draws, Surface};
pub use recipe::Recipe;
pub use surrogate::Surrogate;
