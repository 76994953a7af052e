//! The state machine of one study: its trials, leases, budget and duplicates.
//!
//! Commands and the time go in; replies and [`Changes`] come out. There is no clock, storage or model here, and the
//! caller must commit the changes before it sends the replies. Each file holds one kind of transition.

mod ask;
mod compute;
mod duration;
mod import;
mod lease;
mod limits;
mod mover;
mod pause;
mod progress;
mod steer;
mod summary;
mod tell;
mod update;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use krige_core::{
    Changes, Counts, Front, Millis, Objective, Origin, Params, ParamsError, Point, Spec, StudyRecord, Trial, TrialId,
    TrialState,
};
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

pub use ask::{Ask, Handout};
pub use import::{Imported, OtherResult, Row, Subject};
pub use lease::Heard;
pub use tell::Tell;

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

impl From<ParamsError> for Refusal {
    fn from(cause: ParamsError) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl Refusal {
    fn cause(&mut self) -> &mut String {
        let (Self::Invalid(cause) | Self::NotFound(cause) | Self::Conflict(cause)) = self;
        cause
    }

    fn at(mut self, place: &str) -> Self {
        self.cause().insert_str(0, &format!("{place}: "));
        self
    }
}

pub struct Study {
    record: StudyRecord,
    /// Trial `id` is at `id - 1`. Commits and readers share them, and a change copies only the trial that it touches.
    trials: Vec<Arc<Trial>>,
    counts: Counts,
    front: Front<TrialId>,
    /// The same without imported results.
    own_front: Front<TrialId>,
    revision: u64,
    now: Millis,
    compute: compute::Compute,
    first_started_at: Option<Millis>,
    succeeded_at: Millis,
    latest_outcome_at: Millis,
    blank_stops: u32,
    /// Failed trials that have failed only once, each with the time.
    first_failures: BTreeSet<(Millis, TrialId)>,
    queue: BTreeSet<TrialId>,
    /// Queued trials that have failed before. The point may be to blame, so new points go first, until one succeeds.
    suspects: BTreeSet<TrialId>,
    /// Running trials, each with the serving time at which it was last heard of.
    running: BTreeMap<TrialId, Duration>,
    /// How long this study has been served since it was loaded.
    serving: Duration,
    lost_in_a_row: u32,
    answered_asks: HashMap<String, Vec<Handout>>,
    answered_queues: HashSet<String>,
    /// Points queued by hand, which the batch that search is choosing may not know of.
    given: HashSet<Point>,
    changed_trials: BTreeSet<TrialId>,
    /// Running trials whose progress is newer than the store's, each with the serving time since when.
    unsaved: BTreeMap<TrialId, Duration>,
    point_index: import::PointIndex,
    record_changed: bool,
    attempt_ids: ChaCha20Rng,
}

impl Study {
    /// A study as it was stored, its trials in order of id. `entropy` must differ on every call: it seeds attempt ids.
    pub fn restore(record: StudyRecord, trials: Vec<Arc<Trial>>, entropy: [u8; 32]) -> Self {
        let mut study = Self {
            record,
            trials: Vec::with_capacity(trials.len()),
            counts: Counts::default(),
            front: Front::default(),
            own_front: Front::default(),
            revision: 0,
            now: 0,
            compute: compute::Compute::default(),
            first_started_at: None,
            succeeded_at: 0,
            latest_outcome_at: 0,
            blank_stops: 0,
            first_failures: BTreeSet::new(),
            queue: BTreeSet::new(),
            suspects: BTreeSet::new(),
            running: BTreeMap::new(),
            serving: Duration::ZERO,
            lost_in_a_row: 0,
            answered_asks: HashMap::new(),
            answered_queues: HashSet::new(),
            given: HashSet::new(),
            changed_trials: BTreeSet::new(),
            unsaved: BTreeMap::new(),
            point_index: import::PointIndex::default(),
            record_changed: false,
            attempt_ids: ChaCha20Rng::from_seed(entropy),
        };
        for trial in trials {
            while study.next_id() < trial.id {
                study.push(placeholder(study.next_id(), study.spec()));
            }
            for (attempt, made) in trial.attempts.iter().enumerate() {
                study.remember(&made.request_id, Handout { trial: trial.id, attempt });
            }
            study.push(trial);
        }
        study.changed_trials.clear();
        study
    }

    /// The wall clock, which the caller gives before each batch of commands.
    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
        self.charge_running();
    }

    pub fn record(&self) -> &StudyRecord {
        &self.record
    }

    pub fn spec(&self) -> &Arc<Spec> {
        &self.record.spec
    }

    pub fn trials(&self) -> &[Arc<Trial>] {
        &self.trials
    }

    /// Panics unless the trial exists.
    pub fn trial(&self, id: TrialId) -> &Trial {
        &self.trials[id as usize - 1]
    }

    /// In order of id.
    pub fn running(&self) -> impl DoubleEndedIterator<Item = &Trial> {
        self.running.keys().map(|&id| self.trial(id))
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The completed, feasible trials that no other beats, in order of the first objective.
    pub fn best(&self) -> impl Iterator<Item = TrialId> {
        self.front.keys()
    }

    /// The same among the trials that ran in this study.
    pub fn best_own(&self) -> impl Iterator<Item = TrialId> {
        self.own_front.keys()
    }

    /// Notes what the latest worker runs.
    pub fn set_command_digest(&mut self, digest: String) {
        let earlier = self.record.provenance.command_digest.replace(digest);
        self.record_changed |= earlier != self.record.provenance.command_digest;
    }

    /// Changes whenever the completed or stopped trials, or the spec that judges them, do.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// All that has changed since the last call.
    pub fn take_changes(&mut self) -> Option<Changes> {
        let record_changed = std::mem::take(&mut self.record_changed);
        let changed = std::mem::take(&mut self.changed_trials);
        let trials: Vec<_> = changed.into_iter().map(|id| self.trials[id as usize - 1].clone()).collect();
        (record_changed || !trials.is_empty()).then(|| Changes { record: self.record.clone(), record_changed, trials })
    }

    fn next_id(&self) -> TrialId {
        self.trials.len() as TrialId + 1
    }

    fn trial_mut(&mut self, id: TrialId) -> &mut Trial {
        self.changed_trials.insert(id);
        self.unsaved.remove(&id);
        Arc::make_mut(&mut self.trials[id as usize - 1])
    }

    fn push(&mut self, trial: impl Into<Arc<Trial>>) {
        let trial = trial.into();
        let id = trial.id;
        self.answered_queues.extend(trial.added_by.clone());
        self.trials.push(trial);
        self.changed_trials.insert(id);
        self.index(id);
    }

    fn set_state(&mut self, id: TrialId, state: TrialState) {
        self.change(id, state, |_| {});
    }

    /// Edits a trial and moves it to `state`. One that an update has put out of bounds is lost rather than queued.
    fn change(&mut self, id: TrialId, state: TrialState, edit: impl FnOnce(&mut Trial)) {
        let trial = &self.trials[id as usize - 1];
        let is_barred = state == TrialState::Queued && !self.spec().allows(&trial.params);
        *self.counts.of(trial) -= 1;
        self.blank_stops -= u32::from(self.is_blank_stop(trial));
        self.queue.remove(&id);
        self.suspects.remove(&id);
        self.running.remove(&id);
        Self::first_failure(trial).map(|failure| self.first_failures.remove(&failure));
        let trial = self.trial_mut(id);
        trial.state = if is_barred { TrialState::Lost } else { state };
        edit(trial);
        self.index(id);
    }

    /// Enters a trial in everything that is derived from its state.
    fn index(&mut self, id: TrialId) {
        self.charge(id);
        let trial = &self.trials[id as usize - 1];
        *self.counts.of(trial) += 1;
        let is_own = trial.origin != Origin::Added;
        let started_at = trial.attempts.first().filter(|_| is_own).map(|attempt| attempt.started_at);
        self.first_started_at = self.first_started_at.into_iter().chain(started_at).min();
        let ended_at = pause::ended_at(trial).filter(|_| is_own).unwrap_or(0);
        self.latest_outcome_at = self.latest_outcome_at.max(ended_at);
        match trial.state {
            TrialState::Queued if trial.failure().is_some() => drop(self.suspects.insert(id)),
            TrialState::Queued => drop(self.queue.insert(id)),
            TrialState::Running => drop(self.running.insert(id, self.serving)),
            TrialState::Failed if is_own => self.first_failures.extend(Self::first_failure(trial)),
            TrialState::Stopped if self.is_blank_stop(trial) => self.blank_stops += 1,
            TrialState::Completed | TrialState::Stopped => {
                self.succeeded_at = self.succeeded_at.max(ended_at);
                self.offer_to_front(id);
            }
            TrialState::Failed | TrialState::Lost => {}
        }
    }

    /// Stopped with no objective to show, as when it hung or diverged, it is no sign that the set-up works.
    pub fn is_blank_stop(&self, trial: &Trial) -> bool {
        let is_shown = |objective: &Objective| trial.metrics.contains_key(&objective.name);
        let mut reported = self.spec().objectives.iter().filter(|objective| objective.name != Spec::DURATION);
        trial.state == TrialState::Stopped && (trial.metrics.is_empty() || !reported.all(is_shown))
    }

    fn offer_to_front(&mut self, id: TrialId) {
        let (trial, spec) = (&self.trials[id as usize - 1], &self.record.spec);
        if let Some(losses) = spec.losses(&trial.metrics) {
            self.revision += 1;
            if trial.state == TrialState::Completed && spec.is_feasible(&trial.params, &trial.metrics) {
                if trial.origin != Origin::Added {
                    self.own_front.offer(id, losses.clone());
                }
                self.front.offer(id, losses);
            }
        }
    }

    fn find_front_anew(&mut self) {
        self.front = Front::default();
        self.own_front = Front::default();
        self.revision += 1;
        (1..self.next_id()).for_each(|id| self.offer_to_front(id));
    }

    fn find_trial(&self, id: TrialId) -> Result<&Trial, Refusal> {
        let trial = (id as usize).checked_sub(1).and_then(|index| self.trials.get(index)).map(Arc::as_ref);
        trial.ok_or_else(|| Refusal::NotFound(format!("study `{}` has no trial {id}", self.spec().name)))
    }

    /// The place of an attempt among its trial's.
    fn find_attempt(&self, id: TrialId, attempt_id: &str) -> Result<usize, Refusal> {
        let name = &self.spec().name;
        self.find_trial(id)?.attempts.iter().position(|attempt| attempt.id == attempt_id).ok_or_else(|| {
            Refusal::NotFound(format!(
                "trial {id} of `{name}` has no such attempt; echo the `attempt_id` that Ask gave"
            ))
        })
    }
}

/// Stands in for a trial that the store lacks, as after a lagging replica was promoted, so that ids stay as they are.
fn placeholder(id: TrialId, spec: &Spec) -> Trial {
    Trial { state: TrialState::Lost, ..Trial::queued(id, spec.space.place(Params::new()), Origin::Unknown) }
}
