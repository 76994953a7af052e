//! How much of their time workers spend on trials. Each has its own connection, and sends heartbeats.

use std::time::Duration;

use krige_client::Client;
use krige_core::{Origin, Report, Spec, TrialState};
use krige_proto::{Assignment, Beat, HeartbeatRequest};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use crate::rig::{self, Coordinator};

const ROUNDS: f64 = 5.0;

/// All start at once. A trial takes `seconds`, give or take the share `spread`. If the study `stops` trials early,
/// each reports every second.
pub async fn run(workers: usize, seconds: f64, spread: f64, stops: bool) {
    let dir = tempfile::tempdir().unwrap();
    let (coordinator, client) = (Coordinator::start(dir.path()), rig::client(dir.path()));
    let (mut spec, other) = (rig::create(&client, 20, "auto").await, rig::create(&client, 20, "auto").await);
    if stops {
        let mut document = spec.to_json();
        document["stopping"] = serde_json::json!({});
        spec = client.update(&Spec::from_json(&document, "").unwrap(), Default::default()).await.unwrap().0.spec;
    }
    let span = Duration::from_secs_f64(ROUNDS * seconds);
    let (mut crew, end) = (JoinSet::new(), Instant::now() + span);
    for _ in 0..workers {
        crew.spawn(work(rig::client(dir.path()), spec.clone(), seconds, spread, end));
    }
    let mut other_asks = Vec::new();
    while Instant::now() < end {
        sleep(span / 200).await;
        let began = Instant::now();
        let assignment = rig::ask(&client, &other, 1).await.remove(0);
        other_asks.push(began.elapsed());
        rig::tell(&client, &other, assignment).await;
    }
    let gaps = crew.join_all().await.concat();
    let (mut trials, mut modelled, mut stopped, mut lapses) = (0, 0, 0, 0);
    let count = |trial: krige_core::Trial<_>| {
        trials += 1;
        modelled += usize::from(matches!(trial.origin, Origin::Ei | Origin::Thompson));
        stopped += usize::from(trial.state == TrialState::Stopped);
        lapses += trial.attempts.iter().filter(|attempt| attempt.lapsed).count();
        Ok(())
    };
    client.for_each_trial(&spec, 0, &[], count).await.unwrap();
    let idle = gaps.iter().sum::<Duration>().as_secs_f64() / (workers as f64 * span.as_secs_f64());
    println!(
        "{workers} workers: {:.2}% busy; {trials} trials, {modelled} from the model, {stopped} stopped; {lapses} lapses",
        100.0 * (1.0 - idle)
    );
    println!("between trials: {}", rig::spread(gaps));
    println!("another study's Ask: {}", rig::spread(other_asks));
    println!("the coordinator's peak: {} MiB", coordinator.peak_mib());
}

/// Returns each gap between trials, from connecting on.
async fn work(client: Client, spec: Spec, seconds: f64, spread: f64, end: Instant) -> Vec<Duration> {
    let (mut gaps, mut idle_since) = (Vec::new(), end - Duration::from_secs_f64(ROUNDS * seconds));
    loop {
        let assignment = rig::ask(&client, &spec, 1).await.remove(0);
        gaps.push(Instant::now().min(end) - idle_since);
        idle_since = Instant::now() + Duration::from_secs_f64(seconds * (1.0 + spread * rand::random_range(-1.0..1.0)));
        let is_stopped = timeout_at(idle_since.min(end), beat(&client, &spec, &assignment, seconds)).await.is_ok();
        if is_stopped {
            idle_since = Instant::now();
        }
        if idle_since >= end {
            return gaps;
        }
        if !is_stopped {
            rig::tell(&client, &spec, assignment).await;
        }
    }
}

/// Sends heartbeats, and returns if the trial is stopped. A trial goes on while its heartbeat is answered.
async fn beat(client: &Client, spec: &Spec, assignment: &Assignment, seconds: f64) {
    let reports = spec.stopping.is_some();
    let interval = if reports { Duration::from_secs(1) } else { spec.lease / 3 };
    for step in (1..).map(f64::from) {
        sleep(interval.mul_f64(rand::random_range(0.8..1.0))).await;
        let loss = rig::loss(assignment) * (1.0 + (seconds / step).ln().max(0.0));
        let progress = Vec::from_iter(reports.then(|| Report::new(step, [("y".into(), loss)].into()).into()));
        let beats = vec![Beat { trial_id: assignment.trial_id, attempt_id: assignment.attempt_id.clone(), progress }];
        let request = HeartbeatRequest { study: spec.name.clone(), beats, await_verdicts: false };
        if !client.heartbeat(&request).await.unwrap().stop_attempt_ids.is_empty() {
            return;
        }
    }
}
