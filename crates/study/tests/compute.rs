//! The compute limit, and results that use a trial's best step.

use std::sync::Arc;
use std::time::Duration;

use krige_core::{Origin, Outcome, Report, Spec, StudyRecord, StudyState};
use krige_study::{Ask, Study};
use serde_json::{Value, json};

type Held = (u32, String);

fn spec(keys: Value) -> Arc<Spec> {
    let mut document =
        json!({ "objectives": { "y": "minimize" }, "params": { "x": { "type": "int", "low": 0, "high": 999 } } });
    document.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    Arc::new(Spec::from_json(&document, "s").unwrap())
}

fn study(keys: Value) -> Study {
    Study::restore(StudyRecord::new("u".into(), spec(keys), 0, 0), Vec::new(), [0; 32])
}

fn ask(study: &mut Study, count: usize) -> Vec<Held> {
    let (wanted, first) = (study.shortfall(count), study.trials().len());
    study
        .enqueue((first..first + wanted).map(|x| ([x as f64].into_iter().collect(), Origin::Random)).collect(), wanted);
    let handouts = study.hand_out(&Ask { count, ..Ask::default() });
    handouts.iter().map(|out| (out.trial, study.trial(out.trial).attempts[out.attempt].id.clone())).collect()
}

fn complete(study: &mut Study, (id, attempt): &Held, metrics: Value) {
    study.tell(*id, attempt, Outcome::Completed { metrics: serde_json::from_value(metrics).unwrap() }.into()).unwrap();
}

fn report(study: &mut Study, (id, attempt): &Held, step: f64, metrics: Value) {
    study.heartbeat(*id, attempt, vec![Report::new(step, serde_json::from_value(metrics).unwrap())]);
}

fn spent(study: &Study) -> f64 {
    study.summary().compute_spent
}

#[test]
fn the_clock_charges_every_running_trial_and_nothing_while_none_runs() {
    let mut study = study(json!({ "compute_limit": "100s" }));
    let held = ask(&mut study, 3);
    study.set_time(10_000);
    assert_eq!((spent(&study), study.summary().compute_left), (30.0, Some(70.0)));
    complete(&mut study, &held[0], json!({ "y": 1 }));
    held[1..].iter().for_each(|(id, attempt)| _ = study.tell(*id, attempt, Outcome::Released.into()));
    study.set_time(9_000_000);
    assert_eq!(spent(&study), 30.0);

    assert_eq!(ask(&mut study, 2).len(), 2);
    study.set_time(9_035_000);
    assert!(ask(&mut study, 1).is_empty());
    assert_eq!(study.state(), StudyState::Active);
    assert!(study.reason().starts_with("the compute limit of 1m 40s has been spent"), "{}", study.reason());
    let mut restarted = Study::restore(study.record().clone(), study.trials().to_vec(), [1; 32]);
    restarted.set_time(9_035_000);
    assert_eq!(spent(&restarted), 100.0);
}

#[test]
fn a_cost_metric_replaces_the_clock_and_adds_up_over_attempts() {
    let mut study = study(json!({ "compute_limit": "1h", "cost": "gpu" }));
    let first = ask(&mut study, 1).remove(0);
    study.set_time(500_000);
    assert_eq!(spent(&study), 0.0);
    report(&mut study, &first, 1.0, json!({ "y": 1, "gpu": 7 }));
    study.tell(first.0, &first.1, Outcome::Released.into()).unwrap();
    let second = ask(&mut study, 1).remove(0);
    complete(&mut study, &second, json!({ "y": 1, "gpu": 20 }));
    assert_eq!(spent(&study), 27.0);

    // A crash gives no cost, but it was not free.
    let crashing = ask(&mut study, 1).remove(0);
    study.set_time(503_000);
    study.tell(crashing.0, &crashing.1, Outcome::Failed { reason: "".into(), log_tail: "".into() }.into()).unwrap();
    assert_eq!(spent(&study), 30.0);
}

#[test]
fn no_trial_starts_that_could_not_finish_and_a_stop_frees_what_was_promised() {
    let mut study = study(json!({ "compute_limit": "55s", "cost": "gpu" }));
    ask(&mut study, 2).iter().for_each(|held| complete(&mut study, held, json!({ "y": 1, "gpu": 10 })));
    let held = ask(&mut study, 8);
    assert_eq!(held.len(), 3);
    held[1..].iter().for_each(|held| complete(&mut study, held, json!({ "y": 1, "gpu": 10 })));
    report(&mut study, &held[0], 1.0, json!({ "y": 9, "gpu": 1 }));
    study.stop_by_rule(held[0].0, "hopeless".into());
    assert_eq!(study.state(), StudyState::Active);
    let last = ask(&mut study, 8);
    complete(&mut study, &last[0], json!({ "y": 1, "gpu": 10 }));
    assert_eq!((last.len(), spent(&study), study.state()), (1, 51.0, StudyState::Finished));
    assert_eq!(study.reason(), "the compute limit of 55s leaves too little for another trial");

    study.reconcile(&spec(json!({ "compute_limit": "61s", "cost": "gpu" }))).unwrap();
    assert_eq!(ask(&mut study, 8).len(), 1);
}

#[test]
fn a_worker_that_died_while_the_coordinator_was_away_is_not_charged_for_all_that_time() {
    let mut study = study(json!({ "compute_limit": "1h" }));
    study.enqueue(vec![([1.0].into_iter().collect(), Origin::Random)], 1);
    study.hand_out(&Ask { count: 1, leased: true, ..Ask::default() });
    study.set_time(86_400_000);
    assert_eq!(spent(&study), 30.0);
    study.advance(Duration::from_secs(31));
    assert_eq!(spent(&study), 10.0);
}

#[test]
fn a_result_is_the_best_step_if_the_objective_says_so_and_an_update_changes_earlier_ones() {
    let best = json!({ "objectives": { "y": { "goal": "minimize", "use": "best" } } });
    let mut study = study(best.clone());
    let held = ask(&mut study, 2);
    for (step, y) in [(1.0, 5), (2.0, 2), (3.0, 4)] {
        held.iter().for_each(|held| report(&mut study, held, step, json!({ "y": y })));
    }
    // The second starts on another fold, so its curve is not of its result.
    report(&mut study, &held[1], 1.0, json!({ "y": 6 }));
    held.iter().for_each(|held| complete(&mut study, held, json!({ "y": 4 })));
    let results = |study: &Study| [1, 2].map(|id| study.trial(id).metrics["y"]);
    assert_eq!(results(&study), [2.0, 4.0]);
    study.update(spec(json!({})), &Default::default()).unwrap();
    assert_eq!(results(&study), [4.0, 4.0]);
    study.update(spec(best), &Default::default()).unwrap();
    assert_eq!(results(&study), [2.0, 4.0]);
}

#[test]
fn a_study_keeps_its_rule_when_its_file_names_none() {
    let rule = |study: &Study| study.spec().to_json()["stopping"]["rule"].clone();
    let mut study = study(json!({ "stopping": { "rule": "asha" } }));
    study.reconcile(&spec(json!({ "stopping": {}, "budget": 5 }))).unwrap();
    study.update(spec(json!({ "stopping": { "min_step": 2 } })), &Default::default()).unwrap();
    assert_eq!(rule(&study), "asha");
    study.update(spec(json!({ "stopping": { "rule": "auto" } })), &Default::default()).unwrap();
    assert_eq!(rule(&study), "auto");
    study.update(spec(json!({ "stopping": { "reduction": 4 } })), &Default::default()).unwrap();
    assert_eq!(rule(&study), "asha");
}
