//! The running trials that wait to be judged, and those that are to stop.
//!
//! A trial is stopped only at a heartbeat, whose reply tells its worker so. If its result comes first, that stands.

use std::collections::{BTreeMap, HashMap};

use krige_core::{AttemptId, TrialId};
use krige_search::Stop;
use krige_study::Study;
use tokio::sync::watch;

/// With so many running trials, points are chosen ahead for the trials that are to stop.
const CROWD: u32 = 128;

#[derive(Default)]
pub struct Verdicts {
    waiting: BTreeMap<TrialId, AttemptId>,
    /// Nothing is sent: it closes once those have been judged.
    judged: watch::Sender<()>,
    stops: HashMap<TrialId, (AttemptId, Stop)>,
}

/// One round of judging.
pub struct Round {
    pub attempts: BTreeMap<TrialId, AttemptId>,
    /// Dropping it ends the wait of the heartbeats that asked for this round.
    _judged: watch::Sender<()>,
}

impl Verdicts {
    /// Has a trial judged in the next round. The receiver closes once that is over.
    pub fn request(&mut self, id: TrialId, attempt_id: &str) -> watch::Receiver<()> {
        if self.stops.get(&id).is_none_or(|(judged, _)| judged != attempt_id) {
            self.waiting.insert(id, attempt_id.to_owned());
        }
        self.judged.subscribe()
    }

    pub fn is_wanted(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// How many points to have ready, beyond those that are asked for. With few workers a point is worth choosing
    /// from the very latest results, but a crowd would be kept waiting.
    pub fn replacements(&self, study: &Study) -> usize {
        if study.counts().running >= CROWD { self.stops.len() } else { 0 }
    }

    pub fn begin_round(&mut self) -> Round {
        Round { attempts: std::mem::take(&mut self.waiting), _judged: std::mem::take(&mut self.judged) }
    }

    pub fn end_round(&mut self, mut round: Round, stops: Vec<Stop>, study: &Study) {
        for stop in stops {
            self.stops.extend(round.attempts.remove(&stop.trial).map(|attempt_id| (stop.trial, (attempt_id, stop))));
        }
        self.stops.retain(|&id, (attempt_id, _)| study.is_running(id, attempt_id));
    }

    /// Stops the trial if this attempt of it was judged to be hopeless. Returns whether it was.
    pub fn carry_out(&mut self, id: TrialId, attempt_id: &str, study: &mut Study) -> bool {
        if !study.is_running(id, attempt_id) {
            return false;
        }
        let Some((judged, stop)) = self.stops.remove(&id) else { return false };
        let has_ended = stop.whole.is_some_and(|whole| study.trial(id).progress.last_step() >= Some(whole));
        let is_due = judged == attempt_id && !has_ended;
        if is_due {
            study.stop_by_rule(id, stop.reason);
        }
        is_due
    }
}
