//! The state machine of one study: its trials, leases, budget and duplicates.
//!
//! Commands and the time go in; replies and [`Changes`] come out. There is no clock, storage or model here, and the
//! caller must commit the changes before it sends the replies. Each file holds one kind of transition.

mod add;
mod ask;
mod lease;
mod pause;
mod progress;
mod summary;
mod tell;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use krige_core::{Changes, Counts, Origin, Spec, StudyRecord, Trial, TrialId, TrialState};
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

pub use ask::{Ask, Handout};

/// Why a command had no effect.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
}

pub struct Study {
    record: StudyRecord,
    /// Trial `id` is at `id - 1`.
    trials: Vec<Trial>,
    counts: Counts,
    best: Option<TrialId>,
    queue: BTreeSet<TrialId>,
    /// Queued trials that have failed before. The point may be to blame, so new points go first, until one succeeds.
    suspects: BTreeSet<TrialId>,
    /// Running trials, each with the serving time at which it was last heard of.
    running: BTreeMap<TrialId, Duration>,
    /// How long this study has been served since it was loaded.
    serving: Duration,
    lost_in_a_row: u32,
    answered_asks: HashMap<String, Vec<Handout>>,
    answered_adds: HashSet<String>,
    changed_trials: BTreeSet<TrialId>,
    record_changed: bool,
    attempt_ids: ChaCha20Rng,
}

impl Study {
    /// A study as it was stored, its trials in order of id. `entropy` must differ on every call: it seeds attempt ids.
    pub fn restore(record: StudyRecord, trials: Vec<Trial>, entropy: [u8; 32]) -> Self {
        let mut study = Self {
            record,
            trials: Vec::with_capacity(trials.len()),
            counts: Counts::default(),
            best: None,
            queue: BTreeSet::new(),
            suspects: BTreeSet::new(),
            running: BTreeMap::new(),
            serving: Duration::ZERO,
            lost_in_a_row: 0,
            answered_asks: HashMap::new(),
            answered_adds: HashSet::new(),
            changed_trials: BTreeSet::new(),
            record_changed: false,
            attempt_ids: ChaCha20Rng::from_seed(entropy),
        };
        for trial in trials {
            for (attempt, made) in trial.attempts.iter().enumerate() {
                study.remember(&made.request_id, Handout { trial: trial.id, attempt });
            }
            study.push(trial);
        }
        study.changed_trials.clear();
        study
    }

    pub fn record(&self) -> &StudyRecord {
        &self.record
    }

    pub fn spec(&self) -> &Arc<Spec> {
        &self.record.spec
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// Panics unless the trial exists.
    pub fn trial(&self, id: TrialId) -> &Trial {
        &self.trials[id as usize - 1]
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Applies the limits of `spec`, which must agree with the study in all else.
    pub fn reconcile(&mut self, spec: &Spec) -> Result<(), Refusal> {
        let wanted = self.spec().with_limits_of(spec);
        let differences = wanted.differences(spec);
        if !differences.is_empty() {
            return Err(Refusal::Conflict(format!(
                "study `{}` exists with other settings:\n  {}\nChange them back, or give the new study another `name`.",
                spec.name,
                differences.join("\n  ")
            )));
        }
        if wanted != **self.spec() {
            // A larger budget makes a finer grid.
            self.record.exhausted &= wanted.budget == self.spec().budget;
            self.record.spec = Arc::new(wanted);
            self.record_changed = true;
        }
        Ok(())
    }

    /// All that has changed since the last call.
    pub fn take_changes(&mut self) -> Option<Changes> {
        let record_changed = std::mem::take(&mut self.record_changed);
        let trials: Vec<Trial> =
            std::mem::take(&mut self.changed_trials).into_iter().map(|id| self.trial(id).clone()).collect();
        (record_changed || !trials.is_empty()).then(|| Changes { record: self.record.clone(), record_changed, trials })
    }

    fn next_id(&self) -> TrialId {
        self.trials.len() as TrialId + 1
    }

    fn trial_mut(&mut self, id: TrialId) -> &mut Trial {
        self.changed_trials.insert(id);
        &mut self.trials[id as usize - 1]
    }

    fn push(&mut self, trial: Trial) {
        let id = trial.id;
        self.answered_adds.extend(trial.added_by.clone());
        self.trials.push(trial);
        self.changed_trials.insert(id);
        self.index(id);
    }

    fn set_state(&mut self, id: TrialId, state: TrialState) {
        let old = std::mem::replace(&mut self.trial_mut(id).state, state);
        *self.counts.of(old) -= 1;
        self.queue.remove(&id);
        self.suspects.remove(&id);
        self.running.remove(&id);
        self.index(id);
    }

    /// Enters a trial in everything that is derived from its state.
    fn index(&mut self, id: TrialId) {
        let trial = &self.trials[id as usize - 1];
        *(if trial.origin == Origin::Added { &mut self.counts.added } else { self.counts.of(trial.state) }) += 1;
        let rank = |trial: &Trial| (self.record.spec.objectives[0].loss(&trial.metrics), trial.id);
        match trial.state {
            TrialState::Queued if trial.failure().is_some() => drop(self.suspects.insert(id)),
            TrialState::Queued => drop(self.queue.insert(id)),
            TrialState::Running => drop(self.running.insert(id, self.serving)),
            TrialState::Completed if self.best.is_none_or(|best| rank(trial) < rank(self.trial(best))) => {
                self.best = Some(id)
            }
            _ => {}
        }
    }

    /// The place of an attempt among its trial's.
    fn find_attempt(&self, id: TrialId, attempt_id: &str) -> Result<usize, Refusal> {
        let name = &self.spec().name;
        let trial = (id as usize).checked_sub(1).and_then(|index| self.trials.get(index));
        let trial = trial.ok_or_else(|| Refusal::NotFound(format!("study `{name}` has no trial {id}")))?;
        trial.attempts.iter().position(|attempt| attempt.id == attempt_id).ok_or_else(|| {
            Refusal::NotFound(format!(
                "trial {id} of `{name}` has no such attempt; echo the `attempt_id` that Ask gave"
            ))
        })
    }
}
