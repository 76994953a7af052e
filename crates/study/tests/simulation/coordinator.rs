//! The state machine as the coordinator's task drives it: apply, commit, and only then reply.

use krige_core::{Changes, Origin, Outcome, Report, StudyRecord, StudyState, Trial, TrialId};
use krige_search::Searcher;
use krige_study::{Ask, Heard, Refusal, Study};

use crate::promises;

/// A trial's id, an attempt's id, and the point.
pub type Held = (TrialId, String, f64);

#[derive(Clone, Debug)]
pub enum Request {
    Ask(Ask),
    Tell(Held, Outcome),
    Heartbeat(Vec<(Held, Vec<Report>)>),
    Retry(Held),
    Resume,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Assigned { request_id: String, held: Vec<Held> },
    Nothing { request_id: String, state: StudyState },
    Told { held: Held, outcome: Outcome, is_taken: bool },
    Stop(Vec<Held>),
    Done,
}

#[derive(Clone)]
pub struct Disk {
    pub record: StudyRecord,
    pub trials: Vec<std::sync::Arc<Trial>>,
}

impl Disk {
    pub fn write(&mut self, Changes { record, record_changed, trials }: Changes) {
        if record_changed {
            self.record = record;
        }
        for trial in trials {
            match self.trials.get_mut(trial.id as usize - 1) {
                Some(stored) => *stored = trial,
                None => self.trials.push(trial),
            }
        }
    }
}

pub struct Coordinator {
    pub study: Study,
    /// How many points search is working on. It takes its time, as the real one does.
    searching: usize,
}

impl Coordinator {
    pub fn load(disk: &Disk, entropy: [u8; 32]) -> Self {
        Self { study: Study::restore(disk.record.clone(), disk.trials.clone(), entropy), searching: 0 }
    }

    /// The points are the whole numbers below `size`, in a scrambled order.
    pub fn finish_search(&mut self, size: usize) {
        let (first, wanted) = (self.study.trials().len(), std::mem::take(&mut self.searching));
        let point = |x: usize| ([((x * 389 + 500) % size) as f64].into_iter().collect(), Origin::Random);
        self.study.enqueue((first..size.min(first + wanted)).map(point).collect(), wanted);
    }

    pub fn apply(&mut self, request: Request) -> Reply {
        let study = &mut self.study;
        match request {
            Request::Ask(ask) => {
                let handouts = study.hand_out(&ask);
                let held: Vec<Held> = handouts
                    .iter()
                    .map(|out| (study.trial(out.trial), out.attempt))
                    .map(|(trial, attempt)| {
                        (trial.id, trial.attempts[attempt].id.clone(), trial.params.coordinates()[0])
                    })
                    .collect();
                if !held.is_empty() {
                    return Reply::Assigned { request_id: ask.request_id, held };
                }
                self.searching = self.searching.max(study.shortfall(ask.count));
                Reply::Nothing { request_id: ask.request_id, state: study.state() }
            }
            Request::Tell(held, outcome) => {
                let told = study.tell(held.0, &held.1, outcome.clone().into());
                assert!(matches!(told, Ok(_) | Err(Refusal::Conflict(_))), "an attempt that was handed out is unknown");
                Reply::Told { held, outcome, is_taken: told.is_ok() }
            }
            Request::Heartbeat(all) => {
                let unwanted = |(held, progress): (Held, _)| {
                    let heard = study.heartbeat(held.0, &held.1, progress);
                    let stops = heard == Heard::Progress && study.spec().stopping.is_some() && judge(study, held.0);
                    (stops || heard == Heard::Unwanted).then_some(held)
                };
                Reply::Stop(all.into_iter().filter_map(unwanted).collect())
            }
            Request::Retry(held) => {
                study.retry(held.0, &held.1);
                Reply::Done
            }
            Request::Resume => {
                study.resume();
                Reply::Done
            }
        }
    }
}

/// Returns whether the trial was stopped.
fn judge(study: &mut Study, id: u32) -> bool {
    let mut searcher = Searcher::new(study.spec(), 0);
    study.trials().iter().for_each(|trial| searcher.observe_trial(trial.clone()));
    let stop = searcher.judge(&[id]).pop();
    promises::check_verdict(study.trials(), study.trial(id), stop.is_some());
    stop.map(|stop| study.stop_by_rule(id, stop.reason)).is_some()
}
