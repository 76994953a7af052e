//! The models of a study's results: what they can answer, which results they hold, and when they are fitted.

mod failure;
mod fitted;
mod members;
mod posterior;
mod recipe;
mod stages;
mod surrogate;
mod targets;

pub use self::failure::BLUR;
pub use self::fitted::{AroundFit, Model, untimed};
pub use posterior::{Draws, Surface};
pub use recipe::Recipe;
pub use surrogate::Surrogate;
