//! What models tell a user: predictions, the parameters' importance, and the best trials under noise.

mod calibration;
mod forecasts;
mod importance;
mod predictor;
mod recommend;

pub use predictor::{Fitted, NoModel, Predictor};
pub use recommend::{Recommendation, recommend};
