//! A study as a whole: what is stored of it beside its trials, and how it is going.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Millis, Origin, Params, Spec, Trial, TrialState};

#[derive(Clone, Debug, PartialEq)]
pub struct StudyRecord {
    /// Differs even between two studies that bore the same name.
    pub uid: String,
    pub spec: Arc<Spec>,
    /// The spec's seed, or else one drawn when the study was created.
    pub seed: u64,
    pub created_at: Millis,
    pub pause: Option<Pause>,
    /// Search has no untried point left.
    pub exhausted: bool,
    pub provenance: Provenance,
}

/// Whose study it is and what runs it, so that two people's studies of one name do not merge unnoticed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The login name of its creator, as that one's client gave it.
    pub owner: Option<String>,
    /// A hash of the latest worker's command. The command itself may hold secrets.
    pub command_digest: Option<String>,
}

impl StudyRecord {
    /// Of a study that has only just been created.
    pub fn new(uid: String, spec: Arc<Spec>, seed: u64, created_at: Millis) -> Self {
        Self { uid, spec, seed, created_at, pause: None, exhausted: false, provenance: Provenance::default() }
    }

    /// Whether `text` may be a uid, which becomes part of a path on every worker.
    pub fn is_uid(text: &str) -> bool {
        (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }
}

/// The seconds that one more trial may cost, if it is to end within a study's limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    /// While the other workers go on too.
    pub share: f64,
    /// If it is the last to start.
    pub most: f64,
}

impl Allowance {
    pub const UNLIMITED: Self = Self { share: f64::INFINITY, most: f64::INFINITY };
    pub const NOTHING: Self = Self { share: 0.0, most: 0.0 };
}

/// What one commit writes.
#[derive(Clone, Debug)]
pub struct Changes {
    pub record: StudyRecord,
    pub record_changed: bool,
    /// New and changed trials, whole.
    pub trials: Vec<Arc<Trial>>,
}

/// Why a study hands nothing out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    /// Its first results all failed, or a long run of later ones did.
    Failing,
    /// Several trials in a row were lost.
    Losing,
    /// Someone paused it.
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StudyState {
    Active,
    Paused,
    Finished,
}

/// How many of a study's own trials are in each state, and how many earlier results were added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub queued: u32,
    pub running: u32,
    pub completed: u32,
    pub stopped: u32,
    pub failed: u32,
    pub lost: u32,
    pub added: u32,
}

impl Counts {
    pub fn of(&mut self, trial: &Trial) -> &mut u32 {
        match trial.state {
            _ if trial.origin == Origin::Added => &mut self.added,
            TrialState::Queued => &mut self.queued,
            TrialState::Running => &mut self.running,
            TrialState::Completed => &mut self.completed,
            TrialState::Stopped => &mut self.stopped,
            TrialState::Failed => &mut self.failed,
            TrialState::Lost => &mut self.lost,
        }
    }

    pub fn by_name(&self) -> [(&'static str, u32); 7] {
        [
            ("completed", self.completed),
            ("stopped", self.stopped),
            ("failed", self.failed),
            ("running", self.running),
            ("queued", self.queued),
            ("lost", self.lost),
            ("added", self.added),
        ]
    }

    /// Trials that have a result.
    pub fn done(&self) -> u32 {
        self.completed + self.stopped + self.failed
    }

    /// Trials that hold a slot of the budget.
    pub fn spent(&self) -> u32 {
        self.done() + self.queued + self.running
    }
}

/// How a study is going.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub name: String,
    pub uid: String,
    pub state: StudyState,
    /// Why it is in that state, or why nothing runs.
    pub reason: String,
    pub budget: Option<u32>,
    /// The seconds that its trials have cost, running ones too.
    pub compute_spent: f64,
    /// The seconds that remain of its `compute_limit`.
    pub compute_left: Option<f64>,
    pub counts: Counts,
    /// Points that workers are waiting for.
    pub waiting: u32,
    /// Why search last fell back from its model, if it has.
    pub fallback: Option<String>,
    /// For each objective, if the kernel is one that is learned from the results.
    pub kernels: Vec<String>,
    /// The first of the best trials, if there are very many.
    pub best: Vec<Trial<Params>>,
    pub best_count: u32,
    /// The best of the study's own trials, if there is one objective and an imported result leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_own: Option<Trial<Params>>,
    #[serde(flatten)]
    pub provenance: Provenance,
}

impl Summary {
    pub const MOST_BEST: usize = 100;
}
