//! The Asks of one study that wait for points.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use krige_core::{Domain, Pause, Space, StudyRecord, StudyState};
use krige_proto::{AskResponse, AskStatus, Assignment, PAGE_BYTES, params_to_wire};
use krige_study::{Ask, Handout, Study};
use tokio::sync::oneshot;
use tokio::time::Instant;

/// Well inside the 30 seconds after which proxies and clients tend to give up.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// So that the first in a crowd of workers do not wait for the points of the last.
const POINTS_PER_BATCH: usize = 64;

pub struct Waiter {
    pub ask: Ask,
    pub no_wait: bool,
    pub since: Instant,
    pub reply: oneshot::Sender<AskResponse>,
}

pub struct Asks {
    waiting: VecDeque<Waiter>,
    most_per_reply: usize,
    pub spec_revision: u64,
}

impl Asks {
    pub fn new(record: &StudyRecord) -> Self {
        let mut hasher = DefaultHasher::new();
        (&record.uid, record.spec.to_json().to_string()).hash(&mut hasher);
        Self {
            waiting: VecDeque::new(),
            most_per_reply: most_per_reply(&record.spec.space),
            spec_revision: hasher.finish(),
        }
    }

    /// Fits the replies to a changed spec.
    pub fn renew(&mut self, record: &StudyRecord) {
        std::mem::replace(self, Self::new(record)).waiting.into_iter().for_each(|waiter| self.push(waiter));
    }

    pub fn push(&mut self, mut waiter: Waiter) {
        waiter.ask.count = waiter.ask.count.clamp(1, self.most_per_reply);
        self.waiting.push_back(waiter);
    }

    /// How many points are waited for.
    pub fn demand(&self) -> usize {
        self.waiting.iter().map(|waiter| waiter.ask.count).sum()
    }

    /// How many points the oldest Asks wait for. No Ask is split, so each gets its whole count.
    pub fn next_batch(&self) -> usize {
        let mut points = 0;
        for waiter in &self.waiting {
            points += waiter.ask.count;
            if points >= POINTS_PER_BATCH {
                break;
            }
        }
        points
    }

    /// Answers, oldest first, every Ask that need wait no longer.
    pub fn serve(&mut self, study: &mut Study) -> Vec<(Waiter, AskResponse)> {
        let (mut answers, instant) = (Vec::new(), Instant::now());
        for waiter in std::mem::take(&mut self.waiting) {
            // Trials handed to a caller that has hung up would sit idle until they lapsed.
            if waiter.reply.is_closed() {
                continue;
            }
            let handouts = study.hand_out(&waiter.ask);
            let status = match study.state() {
                _ if !handouts.is_empty() => AskStatus::Assigned,
                StudyState::Finished => AskStatus::Finished,
                _ if waiter.no_wait && study.is_spent() => AskStatus::UsedUp,
                StudyState::Paused if waiter.no_wait => AskStatus::Paused,
                // Workers wait for a success that may yet end the pause, and for whoever asked for it.
                StudyState::Paused if study.counts().running == 0 && study.pause() != Some(Pause::Asked) => {
                    AskStatus::Paused
                }
                _ if instant - waiter.since >= LONGEST_WAIT => AskStatus::Wait,
                _ => {
                    self.waiting.push_back(waiter);
                    continue;
                }
            };
            answers.push((waiter, response(study, status, &handouts, self.spec_revision)));
        }
        answers
    }
}

fn response(study: &Study, status: AskStatus, handouts: &[Handout], spec_revision: u64) -> AskResponse {
    let spec = study.spec();
    let assignment = |&Handout { trial, attempt }: &Handout| Assignment {
        trial_id: trial,
        attempt_id: study.trial(trial).attempts[attempt].id.clone(),
        params: params_to_wire(spec.space.named(&study.trial(trial).params)),
        attempt_number: attempt as u32 + 1,
        earlier_seconds: study.trial(trial).seconds_of_attempts(attempt),
        first_attempt_id: study.trial(trial).attempts[0].id.clone(),
    };
    AskResponse {
        status: status.into(),
        assignments: handouts.iter().map(assignment).collect(),
        reason: if handouts.is_empty() { study.reason() } else { String::new() },
        lease_seconds: spec.lease.as_secs_f64(),
        timeout_seconds: spec.timeout.map(|timeout| timeout.as_secs_f64()),
        study_uid: study.record().uid.clone(),
        spec_revision,
    }
}

/// How many assignments fit one message, whatever their values.
fn most_per_reply(space: &Space) -> usize {
    const FRAMING: usize = 32;
    let longest_value = |domain: &Domain| match domain {
        Domain::Choice { values, .. } => values.iter().map(|value| value.to_string().len()).max().unwrap_or(0),
        _ => 0,
    };
    let bytes: usize = space.params.iter().map(|param| FRAMING + param.name.len() + longest_value(&param.domain)).sum();
    (PAGE_BYTES / (3 * FRAMING + bytes)).max(1)
}
