//! One schedule: a stormy time, and then a calm in which the study must end.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use krige_core::{Outcome, Spec, StudyRecord, StudyState, TrialId, TrialState};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::coordinator::{Coordinator, Disk, Held, Reply, Request};
use crate::promises::{LEASE, Ledger, TIMEOUT, is_committed, is_overdue};
use crate::worker::{Worker, success};

pub type Random = rand_chacha::ChaCha8Rng;
pub type Tally = BTreeMap<&'static str, u64>;

const LONGEST_CALM: u64 = 1000;

#[derive(Clone, Copy, Debug)]
pub enum Faults {
    Random,
    /// The store fails this once, and the rest at random.
    StoreCall {
        call: u64,
        writes_anyway: bool,
    },
}

#[derive(Clone)]
enum Message {
    Request(Request),
    Reply(Reply),
}

pub struct World {
    rng: Random,
    faults: Faults,
    second: u64,
    storm_ends: u64,
    /// Each schedule has its own mix, since some bugs need one kind of fault to be rare.
    rates: HashMap<&'static str, f64>,
    size: usize,
    disk: Disk,
    coordinator: Option<Coordinator>,
    away_until: u64,
    /// Time served since the coordinator last heard of each trial.
    silence: HashMap<TrialId, u64>,
    workers: Vec<Worker>,
    /// Each with its second of arrival and its worker.
    network: Vec<(u64, usize, Message)>,
    ledger: Ledger,
    tally: Tally,
}

impl World {
    pub fn new(seed: u64, faults: Faults) -> Self {
        let mut rng = Random::seed_from_u64(seed);
        let (budget, size) =
            (rng.random_range(1..16), if rng.random_bool(0.2) { rng.random_range(1..10) } else { 1000 });
        let stopping = [json!(null), json!(null), json!({ "min_step": 1 }), json!({ "rule": "median" })];
        let stopping = &stopping[rng.random_range(0..stopping.len())];
        let pace = if stopping.is_null() { 0 } else { [1, 4, 4, 10, 10, 400][rng.random_range(0..6)] };
        let spec = json!({
            "stopping": stopping,
            "budget": budget, "lease": format!("{LEASE}ms"), "timeout": format!("{TIMEOUT}ms"),
            "objectives": { "y": "maximize" }, "params": { "x": { "type": "int", "low": 0, "high": size - 1 } },
        });
        let spec = Arc::new(Spec::from_json(&spec, "s").unwrap());
        let record = StudyRecord::new("u".into(), spec, seed, 0);
        let highest = [
            ("dropped", 0.5),
            ("repeated", 0.4),
            ("late", 0.3),
            ("crash", 0.1),
            ("freeze", 0.1),
            ("store failure", 0.2),
            ("killed", 0.4),
            ("asleep", 0.2),
            ("pre-empted", 0.1),
            ("failing", 1.0),
            ("meddling", 0.2),
        ];
        let rates = highest.map(|(fault, rate)| (fault, rate * f64::from(rng.random_range(0..3)) / 2.0)).into();
        let worker = |_| Worker::new(rng.random_bool(0.85), pace, rng.random_range(1..4));
        let workers = (0..1 + seed % 6).map(worker).collect();
        Self {
            storm_ends: rng.random_range(10..200),
            disk: Disk { record, trials: Vec::new() },
            rng,
            faults,
            rates,
            size,
            workers,
            second: 0,
            coordinator: None,
            away_until: 0,
            silence: HashMap::new(),
            network: Vec::new(),
            ledger: Ledger::default(),
            tally: Tally::new(),
        }
    }

    fn note(&mut self, event: &'static str) -> u64 {
        let count = self.tally.entry(event).or_default();
        *count += 1;
        *count - 1
    }

    fn strikes(&mut self, fault: &'static str) -> bool {
        let strikes = self.second < self.storm_ends && self.rng.random_bool(self.rates[fault]);
        strikes.then(|| self.note(fault)).is_some()
    }

    fn send(&mut self, worker: usize, message: Message) {
        for _ in 0..1 + usize::from(self.strikes("repeated")) {
            let delay = if self.strikes("late") { self.rng.random_range(1..30) } else { 0 };
            if !self.strikes("dropped") {
                self.network.push((self.second + delay, worker, message.clone()));
            }
        }
    }

    pub fn run(mut self) -> Tally {
        while !(self.workers.iter().all(Worker::is_done) && self.network.is_empty()) {
            assert!(self.second < self.storm_ends + LONGEST_CALM, "the study never ends");
            self.second += 1;
            (0..self.workers.len()).for_each(|index| self.work(index));
            self.network.shuffle(&mut self.rng);
            let mut requests = Vec::new();
            for (_, worker, message) in self.network.extract_if(.., |(at, ..)| *at <= self.second).collect::<Vec<_>>() {
                match message {
                    Message::Request(request) => requests.push((worker, request)),
                    Message::Reply(reply) => self.workers[worker].hear(reply, self.second, &mut self.rng),
                }
            }
            self.coordinate(requests);
        }
        self.tally
    }

    fn work(&mut self, index: usize) {
        if self.strikes("killed") {
            self.workers[index].kill();
        } else if self.strikes("pre-empted") {
            self.workers[index].pre_empt();
        } else if self.strikes("asleep") {
            self.workers[index].asleep_until = self.second + self.rng.random_range(1..25);
        }
        if self.workers[index].asleep_until <= self.second {
            let failure_rate = if self.second < self.storm_ends { self.rates["failing"] } else { 0.0 };
            for request in self.workers[index].act(self.second, failure_rate, &mut self.rng) {
                // Someone else releases, contradicts or retries the same attempt.
                if let Request::Tell(held, _) = &request
                    && self.strikes("meddling")
                {
                    let mut acts =
                        [Outcome::Released, success(held)].map(|outcome| Request::Tell(held.clone(), outcome)).to_vec();
                    acts.push(Request::Retry(held.clone()));
                    let act = acts.swap_remove(self.rng.random_range(0..3));
                    self.send(index, Message::Request(act));
                }
                self.send(index, Message::Request(request));
            }
        }
    }

    /// `Err` holds whether a failed write reached the disk all the same.
    fn call_store(&mut self) -> Result<(), bool> {
        match (self.note("store call"), self.faults) {
            (number, Faults::StoreCall { call, writes_anyway }) if number == call => {
                self.note("store failure");
                Err(writes_anyway)
            }
            (_, Faults::Random) if self.strikes("store failure") => Err(self.rng.random()),
            _ => Ok(()),
        }
    }

    fn coordinate(&mut self, mut requests: Vec<(usize, Request)>) {
        if self.strikes("crash") {
            (self.coordinator, self.away_until) = (None, self.second + self.rng.random_range(0..12));
        } else if self.strikes("freeze") {
            self.away_until = self.second + self.rng.random_range(0..12);
        }
        if self.second < self.away_until {
            return;
        }
        if self.coordinator.is_none() && self.call_store().is_ok() {
            self.coordinator = Some(Coordinator::load(&self.disk, self.rng.random()));
            self.silence.clear();
        }
        let mut has_ticked = false;
        while (!has_ticked || !requests.is_empty())
            && let Some(coordinator) = self.coordinator.take()
        {
            let group = requests.split_off(self.rng.random_range(0..=requests.len()));
            self.coordinator = self.step(coordinator, group, !std::mem::replace(&mut has_ticked, true));
            self.ledger.check_disk(&self.disk);
        }
    }

    /// One group commit. A coordinator whose commit fails forgets all that it had.
    fn step(&mut self, mut coordinator: Coordinator, group: Vec<(usize, Request)>, ticks: bool) -> Option<Coordinator> {
        coordinator.study.set_time(self.second * 1000);
        if self.rng.random() {
            coordinator.finish_search(self.size);
        }
        if ticks {
            self.tick(&mut coordinator);
        }
        let mut replies = Vec::new();
        for (worker, request) in group {
            let before: Vec<_> = coordinator.study.trials().iter().map(|it| (it.state, it.attempts.len())).collect();
            if let Request::Heartbeat(all) = &request {
                let is_latest = |held: &&Held| coordinator.study.trial(held.0).attempts.last().unwrap().id == held.1;
                self.silence.extend(all.iter().map(|(held, _)| held).filter(is_latest).map(|held| (held.0, 0)));
            }
            let reply = coordinator.apply(request);
            for (trial, (state, attempts)) in coordinator.study.trials().iter().zip(before) {
                if trial.attempts.len() > attempts {
                    self.silence.insert(trial.id, 0);
                }
                if state == TrialState::Running && trial.state == TrialState::Stopped {
                    self.note("stop");
                }
                if state == TrialState::Lost && trial.state == TrialState::Completed {
                    self.note("late win");
                }
            }
            replies.push((worker, reply));
        }
        if let Some(changes) = coordinator.study.take_changes() {
            let verdict = self.call_store();
            if verdict != Err(false) {
                self.disk.write(changes);
            }
            verdict.ok()?;
        }
        assert_eq!(coordinator.study.trials().len(), self.disk.trials.len(), "a trial was never committed");
        let mut pairs = coordinator.study.trials().iter().zip(&self.disk.trials);
        assert!(pairs.all(|(trial, stored)| is_committed(trial, stored)), "a change was never committed");
        let (rebuilt, study) = (Coordinator::load(&self.disk, [0; 32]).study, &coordinator.study);
        assert_eq!((rebuilt.counts(), rebuilt.state()), (study.counts(), study.state()), "a restart would differ");
        if study.state() == StudyState::Paused {
            self.note("pause");
        }
        for (worker, reply) in replies {
            // The real task answers an Ask last, so what it says of the study is never out of date.
            if !matches!(reply, Reply::Nothing { state, .. } if state != study.state()) {
                self.ledger.check_reply(&reply, &self.disk, self.size);
                self.send(worker, Message::Reply(reply));
            }
        }
        Some(coordinator)
    }

    fn tick(&mut self, Coordinator { study, .. }: &mut Coordinator) {
        let now = self.second * 1000;
        let running = |study: &krige_study::Study| {
            study
                .trials()
                .iter()
                .filter(|trial| trial.state == TrialState::Running)
                .map(|trial| trial.id)
                .collect::<Vec<_>>()
        };
        running(study).into_iter().for_each(|id| *self.silence.entry(id).or_default() += 1000);
        for id in study.advance(Duration::from_secs(1)) {
            assert!(is_overdue(study.trial(id), self.silence[&id], now), "an early lapse");
            self.note(if study.trial(id).state == TrialState::Lost { "lost" } else { "lapse" });
        }
        assert!(
            !running(study).iter().any(|&id| is_overdue(study.trial(id), self.silence[&id], now)),
            "a missed lapse"
        );
    }
}
