//! A worker that repeats each call until it hears an answer.

use krige_core::{Outcome, Report, StudyState};
use krige_study::Ask;
use rand::RngExt;

use crate::coordinator::{Held, Reply, Request};
use crate::world::Random;

/// In seconds.
const LONGEST_TRIAL: u64 = 8;

#[derive(Default)]
pub struct Worker {
    is_leased: bool,
    /// The steps that a trial takes each second; 0 if it reports none.
    pace: u64,
    /// It reports one step in so many.
    rhythm: u64,
    has_left: bool,
    /// It does nothing before this second.
    pub asleep_until: u64,
    asking: Option<Ask>,
    /// Each with the second at which it ends.
    running: Vec<(Held, u64)>,
    outbox: Vec<(Held, Outcome)>,
    sees_a_pause: bool,
}

/// Every attempt has a value of its own, from which its point can be read.
pub fn success((_, attempt, x): &Held) -> Outcome {
    let own = f64::from(u16::from_str_radix(&attempt[..4], 16).unwrap()) / 65536.0;
    Outcome::Completed { metrics: [("y".to_owned(), x + own)].into() }
}

impl Worker {
    pub fn new(is_leased: bool, pace: u64, rhythm: u64) -> Self {
        Self { is_leased, pace, rhythm, ..Self::default() }
    }

    /// Of one second. A short attempt stands for one that went on from a checkpoint, so its start is never heard of.
    fn progress(&self, x: f64, seconds_left: u64) -> Vec<Report> {
        let steps = (1..=self.pace).map(|step| step + (LONGEST_TRIAL - 1 - seconds_left) * self.pace);
        let report = |step: u64| Report::new(step as f64, [("y".to_owned(), x - 9000.0 / (step as f64).sqrt())].into());
        steps.filter(|step| step % self.rhythm == 0).map(report).collect()
    }

    /// It starts again with only what it had on disk.
    pub fn kill(&mut self) {
        (self.asking, self.running) = (None, Vec::new());
    }

    pub fn pre_empt(&mut self) {
        self.outbox.extend(self.running.drain(..).map(|(held, _)| (held, Outcome::Released)));
    }

    pub fn act(&mut self, second: u64, failure_rate: f64, rng: &mut Random) -> Vec<Request> {
        let mut requests = Vec::new();
        for (held, _) in self.running.extract_if(.., |(_, end)| *end <= second) {
            let crash = || Outcome::Failed { reason: "exit code 1".into(), log_tail: String::new() };
            let outcome = if rng.random_bool(failure_rate) { crash() } else { success(&held) };
            self.outbox.push((held, outcome));
        }
        if self.running.is_empty() && self.outbox.is_empty() && !self.has_left {
            let (request_id, count) = (rng.random::<u64>().to_string(), rng.random_range(1..4));
            let ask = Ask { request_id, worker: String::new(), count, leased: self.is_leased };
            requests.push(Request::Ask(self.asking.get_or_insert(ask).clone()));
        }
        if self.is_leased && !self.running.is_empty() {
            let beat = |(held, end): &(Held, u64)| (held.clone(), self.progress(held.2, end - second));
            requests.push(Request::Heartbeat(self.running.iter().map(beat).collect()));
        }
        requests.extend(self.outbox.iter().map(|(held, outcome)| Request::Tell(held.clone(), outcome.clone())));
        requests.extend(std::mem::take(&mut self.sees_a_pause).then_some(Request::Resume));
        requests
    }

    pub fn hear(&mut self, reply: Reply, second: u64, rng: &mut Random) {
        match reply {
            Reply::Assigned { request_id, held } => {
                if self.asking.take_if(|ask| ask.request_id == request_id).is_some() {
                    self.running
                        .extend(held.into_iter().map(|held| (held, second + rng.random_range(0..LONGEST_TRIAL))));
                }
            }
            Reply::Nothing { request_id, state } => {
                if self.asking.take_if(|ask| ask.request_id == request_id).is_some() {
                    (self.has_left, self.sees_a_pause) = (state == StudyState::Finished, state == StudyState::Paused);
                }
            }
            Reply::Told { held, .. } => self.outbox.retain(|(waiting, _)| *waiting != held),
            Reply::Stop(unwanted) => self.running.retain(|(held, _)| !unwanted.contains(held)),
            Reply::Done => {}
        }
    }

    pub fn is_done(&self) -> bool {
        self.has_left && self.outbox.is_empty()
    }
}
