//! Workers under load, and the audit of what they saw acknowledged against the store.

use std::collections::HashSet;

use serde_json::Value;

use crate::lab::{Lab, ONE_FLOAT, Process, json_lines};

/// Each attempt's loss is its own, so a result on the wrong attempt shows.
const TRIAL: &str = "sh -c 'sleep 0.02; echo {trial_id} >> ran; echo loss={x} process=$$'";

pub struct Crew<'a> {
    lab: &'a Lab,
    workers: Vec<(String, Process)>,
    logs: String,
}

pub fn lab_with(budget: usize, lease: &str) -> Lab {
    Lab::new(&format!("budget = {budget}\nlease = '{lease}'\nsearch = {{ strategy = 'random' }}"), ONE_FLOAT)
}

impl<'a> Crew<'a> {
    pub fn new(lab: &'a Lab) -> Self {
        Self { lab, workers: Vec::new(), logs: String::new() }
    }

    /// `options` may start with variables, and is followed by the rest of a `work` command.
    pub fn hire(&mut self, wrapper: &[&str], options: &str) -> &mut Self {
        let line = format!("KRIGE_LOG=krige=debug KRIGE_LOG_FORMAT=json {options} work s -j 2 -- {TRIAL}");
        self.workers.push((line.clone(), self.lab.start_under(wrapper, &line)));
        self
    }

    /// Kills a worker, and starts another in its place.
    pub fn replace(&mut self, index: usize) {
        let (line, worker) = &mut self.workers[index];
        self.logs += &std::mem::replace(worker, self.lab.start(line)).killed();
    }

    /// Waits until `count` more trials have run.
    #[track_caller]
    pub fn advance(&self, count: usize) {
        self.lab.wait_for_lines("ran", self.lab.read("ran").lines().count() + count);
    }

    /// Waits for the study's end. Returns how many trials were run again.
    #[track_caller]
    pub fn audit(mut self, budget: usize, export: impl FnOnce() -> Vec<Value>) -> usize {
        for (_, worker) in self.workers {
            self.logs += &worker.exits(0).stderr;
        }
        let trials = export();
        let attempts = |trial: &Value| trial["attempts"].as_array().unwrap().clone();
        let acknowledged: Vec<Value> =
            json_lines(&self.logs).into_iter().filter(|line| line["message"] == "acknowledged").collect();
        for line in &acknowledged {
            let trial = &trials[line["trial"].as_u64().unwrap() as usize - 1];
            let attempt = attempts(trial).into_iter().find(|attempt| attempt["id"] == line["attempt"]);
            let outcome: Value = serde_json::from_str(line["outcome"].as_str().unwrap()).unwrap();
            assert_eq!(attempt.map(|attempt| attempt["outcome"].clone()), Some(outcome), "lost: {line}");
        }
        let completed: Vec<&Value> = trials.iter().filter(|trial| trial["state"] == "completed").collect();
        assert!(acknowledged.len() > budget * 8 / 10, "only {} were acknowledged", acknowledged.len());
        assert!(trials.iter().all(|trial| trial["state"] == "completed" || trial["state"] == "lost"));
        assert_eq!(completed.len(), budget);
        assert!(completed.iter().all(|trial| trial["metrics"]["loss"] == trial["params"]["x"]));
        assert_eq!(trials.iter().map(|trial| trial["params"].to_string()).collect::<HashSet<_>>().len(), trials.len());
        let repeats = self.lab.read("ran").lines().count() - budget;
        println!(
            "{} acknowledged, {budget} completed, {} lost, {repeats} run again",
            acknowledged.len(),
            trials.len() - budget
        );
        repeats
    }
}
