//! The nouns of krige: what a study asks for, the space it searches, and its trials.

mod domain;
mod record;
mod space;
mod spec;
mod spelling;
mod trial;

pub use domain::{Domain, Steps};
pub use record::{Changes, Counts, Pause, StudyRecord, StudyState, Summary};
pub use space::{Param, Params, ParamsError, Point, Space};
pub use spec::{Direction, Kernel, Lie, Objective, SearchOptions, Spec, SpecError, SpecFileError, Strategy};
pub use spelling::{did_you_mean, near_miss};
pub use trial::{Attempt, AttemptId, Metrics, Millis, Origin, Outcome, Report, Trial, TrialId, TrialState};
