//! The promises, checked from the replies and the disk alone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use krige_core::{Attempt, Millis, Outcome, StudyState, Trial, TrialId, TrialState};

use crate::coordinator::{Disk, Held, Reply};

pub const LEASE: Millis = 4000;
pub const TIMEOUT: Millis = 20_000;

/// All that any reply has said.
#[derive(Default)]
pub struct Ledger {
    answers: HashMap<String, Vec<Held>>,
    request_of: HashMap<String, String>,
    acknowledged: HashMap<String, (TrialId, Outcome)>,
    /// The first result that was ever on disk for each trial.
    winners: BTreeMap<TrialId, f64>,
}

fn count(disk: &Disk, wanted: impl Fn(&Trial) -> bool) -> usize {
    disk.trials.iter().filter(|trial| wanted(trial)).count()
}

fn was_lost(trial: &Trial) -> bool {
    trial.attempts.iter().filter(|attempt| attempt.lapsed).count() >= 3
}

impl Ledger {
    pub fn check_reply(&mut self, reply: &Reply, disk: &Disk, size: usize) {
        match reply {
            Reply::Assigned { request_id, held } => {
                assert_eq!(
                    self.answers.entry(request_id.clone()).or_insert(held.clone()),
                    held,
                    "a repeated Ask differs"
                );
                for (_, attempt, _) in held {
                    let first = self.request_of.entry(attempt.clone()).or_insert(request_id.clone());
                    assert_eq!(first, request_id, "one attempt went to two Asks");
                }
            }
            Reply::Nothing { request_id, state } => {
                assert!(!self.answers.contains_key(request_id), "an answered Ask was forgotten");
                if *state == StudyState::Finished {
                    check_finished(disk, size);
                }
            }
            // A rule's stop stands, whatever is told after it.
            Reply::Told { held, .. } if disk.trials[held.0 as usize - 1].state == TrialState::Stopped => {}
            Reply::Told { held, outcome, is_taken: true } => match self
                .acknowledged
                .insert(held.1.clone(), (held.0, outcome.clone()))
            {
                Some((_, Outcome::Released)) if matches!(outcome, Outcome::Completed { .. }) => {}
                earlier => assert!(earlier.is_none_or(|(_, earlier)| earlier == *outcome), "two outcomes were taken"),
            },
            Reply::Told { held, outcome, is_taken: false } => {
                let attempt = disk.trials[held.0 as usize - 1].attempts.iter().find(|it| it.id == held.1).unwrap();
                assert!(
                    attempt.outcome.as_ref().is_some_and(|stored| stored != outcome),
                    "a first outcome was refused"
                );
            }
            Reply::Stop(unwanted) => {
                for (id, attempt, _) in unwanted {
                    let trial = &disk.trials[*id as usize - 1];
                    let has_ended = trial.attempts.iter().any(|it| it.id == *attempt && it.outcome.is_some());
                    assert!(
                        has_ended || matches!(trial.state, TrialState::Completed | TrialState::Stopped),
                        "a wanted trial was stopped"
                    );
                }
            }
            Reply::Done => {}
        }
    }

    pub fn check_disk(&mut self, disk: &Disk) {
        for (attempt, (id, outcome)) in &self.acknowledged {
            let trial = &disk.trials[*id as usize - 1];
            let stored = trial.attempts.iter().find(|it| it.id == *attempt).and_then(|it| it.outcome.as_ref());
            let was_overtaken = *outcome == Outcome::Released && matches!(stored, Some(Outcome::Completed { .. }));
            assert!(stored == Some(outcome) || was_overtaken, "an acknowledged outcome is not on disk");
            assert!(!matches!(outcome, Outcome::Completed { .. }) || trial.state == TrialState::Completed);
        }
        for (request_id, held) in &self.answers {
            for (id, attempt, x) in held {
                let trial = &disk.trials[*id as usize - 1];
                let is_stored = trial.attempts.iter().any(|it| it.id == *attempt && it.request_id == *request_id);
                assert!(is_stored && trial.params.coordinates() == [*x], "a reply showed what is not on disk");
            }
        }
        for trial in &disk.trials {
            let is_completed = trial.state == TrialState::Completed;
            let result = is_completed.then(|| *self.winners.entry(trial.id).or_insert(trial.metrics["y"]));
            assert_eq!(result.as_ref(), self.winners.get(&trial.id), "a result was taken back");
            let shown = trial.metrics.get("y").filter(|_| trial.state != TrialState::Stopped);
            assert_eq!(result.as_ref(), shown, "the first success did not stand");
            assert!(result.is_none_or(|y| y.floor() == trial.params.coordinates()[0]), "a result is on another point");
            let live = trial.attempts.iter().filter(|attempt| attempt.is_live()).count();
            assert!(live <= 1 && (is_completed || (live == 1) == (trial.state == TrialState::Running)), "{trial:?}");
            assert!(is_completed || (trial.state == TrialState::Lost) == was_lost(trial), "{trial:?}");
        }
        // Only a lost trial's late result can come on top of the budget.
        assert!(count(disk, |trial| !was_lost(trial)) <= disk.record.spec.budget.unwrap() as usize, "over the budget");
    }
}

/// The higher a trial's point, the better it is at every step.
pub fn check_verdict(trials: &[Arc<Trial>], judged: &Trial, stops: bool) {
    let is_better =
        |other: &Arc<Trial>| !other.progress.is_empty() && other.params.coordinates() > judged.params.coordinates();
    assert!(!stops || trials.iter().any(is_better), "a trial that led at every step was stopped");
}

/// All but what a running trial has reported lately must be on disk.
pub fn is_committed(trial: &Trial, stored: &Trial) -> bool {
    let lasting = |trial: &Trial| {
        let attempts = trial.attempts.iter().map(|it| Attempt { seconds: None, has_reported: false, ..it.clone() });
        Trial { attempts: attempts.collect(), progress: Default::default(), ..trial.clone() }
    };
    std::ptr::eq(trial, stored)
        || trial == stored
        || (trial.state == TrialState::Running && lasting(trial) == lasting(stored))
}

/// `silence` is how long the coordinator has served since it last heard of the trial.
pub fn is_overdue(trial: &Trial, silence: Millis, now: Millis) -> bool {
    let attempt = trial.attempts.last().unwrap();
    if attempt.leased { silence > LEASE } else { now - attempt.started_at > TIMEOUT }
}

fn check_finished(disk: &Disk, size: usize) {
    let done =
        count(disk, |trial| matches!(trial.state, TrialState::Completed | TrialState::Stopped | TrialState::Failed));
    assert_eq!(count(disk, |trial| trial.state == TrialState::Running), 0, "finished while a trial runs");
    let is_space_used = disk.trials.len() == size && count(disk, |trial| trial.state == TrialState::Queued) == 0;
    assert!(done >= disk.record.spec.budget.unwrap() as usize || is_space_used, "finished short of the budget");
}
