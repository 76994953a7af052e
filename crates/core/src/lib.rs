//! The nouns of krige: what a study asks for, the space it searches, and its trials.

mod constraint;
mod curve;
mod domain;
mod hydra;
mod model;
mod named;
mod pareto;
mod record;
mod space;
mod spec;
mod spelling;
mod trial;
mod words;

pub use constraint::{Constraint, Verdict};
pub use curve::{Curve, Report, Series};
pub use domain::{Domain, Steps};
pub use model::{Forecast, ModelReport};
pub use named::{Given, Named};
pub use pareto::{Front, dominates};
pub use record::{Allowance, Changes, Counts, Pause, Provenance, StudyRecord, StudyState, Summary};
pub use space::{Condition, INACTIVE, Param, Params, ParamsError, Point, Space};
pub use spec::{
    Beta, Direction, Estimator, Fixed, Kernel, Launch, Lie, Macro, Objective, Process, SearchOptions, Spec, SpecError,
    SpecFileError, Stopping, StoppingRule, Strategy, StudyFile, Use, Word,
};
pub use spelling::{did_you_mean, is_invisible, name_invisible, near_miss};
pub use trial::{
    Attempt, AttemptId, Estimate, Metrics, Millis, Origin, Outcome, Trial, TrialId, TrialState, heartbeat_interval,
};
pub use words::{Listing, display_value};
