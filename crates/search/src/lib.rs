//! Batch Bayesian optimisation: trials in, new points out. docs/search.md explains the method.
//!
//! There is no clock here and no I/O. The same seed and the same calls give the same points on any number of threads.
//!
//! ```
//! use krige_search::{Predictor, Searcher, Spec, Status};
//!
//! let document = serde_json::json!({
//!     "objectives": { "loss": "minimize" },
//!     "params": { "x": { "type": "float", "low": -5, "high": 5 } },
//! });
//! let spec = Spec::from_json(&document, "parabola")?;
//! let (mut searcher, mut trials) = (Searcher::new(&spec, 1), Vec::new());
//! for _round in 0..5 {
//!     for proposal in searcher.propose(4) {
//!         let x = spec.space.named(&proposal.point)["x"].as_f64().unwrap();
//!         let (id, status) = (trials.len() as u32 + 1, Status::scored((x - 2.0).powi(2)));
//!         searcher.observe(id, &proposal.point, status.clone());
//!         trials.push((id, proposal.point, status));
//!     }
//! }
//!
//! let two = spec.space.point(serde_json::json!({ "x": 2.0 }).as_object().unwrap())?;
//! let forecast = Predictor::new(&spec, trials)?.predict(&[two], 0.95)[0][0];
//! assert!(forecast.mean.abs() < 0.01);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod acquisition;
mod batch;
mod history;
mod insight;
mod model;
mod policy;
mod ranking;
mod space;
mod tuning;

pub use history::{Score, Status, loss_curves};
pub use insight::{Fitted, NoModel, Predictor, Recommendation, recommend};
pub use krige_core::{Forecast, Point, Series, Spec};
pub use model::AroundFit;
pub use policy::{Batch, Proposal, Searcher, Stop};
pub use space::has_room;
pub use tuning::Tuning;

type Random = rand_chacha::ChaCha8Rng;
