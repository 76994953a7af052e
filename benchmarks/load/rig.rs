//! A coordinator process with default settings, and clients of it. With KRIGE_STORE set, it uses that database.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use krige::{Access, Session, Target};
use krige_client::Client;
use krige_core::Spec;
use krige_proto::random_text;
use krige_proto::{AskRequest, Assignment, TellRequest, value};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use serde_json::{Map, json};

pub struct Coordinator(Child);

impl Coordinator {
    pub fn start(dir: &Path) -> Self {
        let mut serve = Command::new(env!("CARGO_BIN_EXE_krige"));
        Self(serve.arg("serve").arg("--dir").arg(dir).env("KRIGE_LOG", "error").stdin(Stdio::null()).spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn peak_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// With a connection of its own.
pub fn client(dir: &Path) -> Client {
    Session::new(Target::Directory(PathBuf::from(dir)), Access::Connect).client.with_patience(Duration::from_secs(60))
}

pub async fn create(client: &Client, params: usize, strategy: &str) -> Spec {
    let float = json!({ "type": "float", "low": 0, "high": 1 });
    let params: Map<_, _> = (0..params).map(|index| (format!("x{index}"), float.clone())).collect();
    let document = json!({ "objectives": { "y": "minimize" }, "params": params, "search": { "strategy": strategy } });
    client.create(&Spec::from_json(&document, &random_text()).unwrap()).await.unwrap().0.spec
}

pub async fn ask(client: &Client, spec: &Spec, count: u32) -> Vec<Assignment> {
    loop {
        let (study, request_id) = (spec.name.clone(), random_text());
        let request = AskRequest { study, count, request_id, worker: "load".into(), lease: true, no_wait: false };
        let assignments = client.ask(&request).await.unwrap().assignments;
        if !assignments.is_empty() {
            return assignments;
        }
    }
}

/// Rosenbrock's valley with a little noise, which keeps the model at work however long the study.
pub fn loss(assignment: &Assignment) -> f64 {
    let scaled = |value: &krige_proto::Value| match value.kind {
        Some(value::Kind::FloatValue(x)) => 4.0 * x - 2.0,
        _ => 0.0,
    };
    let x: Vec<f64> = assignment.params.values().map(scaled).collect();
    let y: f64 = x.array_windows().map(|[a, b]| 100.0 * (b - a * a).powi(2) + (1.0 - a).powi(2)).sum();
    y * rand::random_range(0.99..1.01)
}

pub async fn tell(client: &Client, spec: &Spec, assignment: Assignment) {
    let metrics = [("y".into(), loss(&assignment))].into();
    let Assignment { trial_id, attempt_id, .. } = assignment;
    let outcome = Some(krige_core::Outcome::Completed { metrics }.into());
    client
        .tell(&TellRequest { study: spec.name.clone(), trial_id, attempt_id, outcome, ..Default::default() })
        .await
        .unwrap();
}

/// The median, 99th percentile and largest.
pub fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, high, largest] = [0.5, 0.99, 1.0].map(|share| times[((times.len() - 1) as f64 * share) as usize]);
    format!("median {median:.1?}, 99th percentile {high:.1?}, longest {largest:.1?}")
}
