use std::sync::Arc;
use std::time::Duration;

use krige_core::{Metrics, Origin, Outcome, Pause, Report, Spec, StudyRecord, StudyState, TrialState};
use krige_study::{Ask, OtherResult, Refusal, Row, Study, Subject, Tell};
use serde_json::json;

const PAST_THE_LEASE: Duration = Duration::from_secs(31);
type Held = (u32, String);

fn spec(budget: u32) -> Spec {
    let params = json!({ "x": { "type": "int", "low": 0, "high": 1_000_000 } });
    Spec::from_json(
        &json!({ "budget": budget, "timeout": "1h", "objectives": { "y": "maximize" }, "params": params }),
        "s",
    )
    .unwrap()
}

fn study(budget: u32) -> Study {
    let record = StudyRecord::new("u".into(), Arc::new(spec(budget)), 0, 0);
    Study::restore(record, Vec::new(), [0; 32])
}

fn restarted(study: &Study) -> Study {
    Study::restore(study.record().clone(), study.trials().to_vec(), [1; 32])
}

fn ask_as(study: &mut Study, ask: Ask) -> Vec<Held> {
    let (wanted, first) = (study.shortfall(ask.count), study.trials().len());
    study
        .enqueue((first..first + wanted).map(|x| ([x as f64].into_iter().collect(), Origin::Random)).collect(), wanted);
    study
        .hand_out(&ask)
        .iter()
        .map(|out| (out.trial, study.trial(out.trial).attempts[out.attempt].id.clone()))
        .collect()
}

fn ask(study: &mut Study, count: usize) -> Vec<Held> {
    ask_as(study, Ask { count, leased: true, ..Ask::default() })
}

fn metrics(y: f64) -> Metrics {
    [("y".to_owned(), y)].into()
}

fn value(y: f64) -> Outcome {
    Outcome::Completed { metrics: metrics(y) }
}

fn crash() -> Outcome {
    Outcome::Failed { reason: "exit code 1".into(), log_tail: "NameError".into() }
}

fn tell(study: &mut Study, (id, attempt): &Held, outcome: Outcome) -> Result<TrialState, Refusal> {
    study.tell(*id, attempt, outcome.into())
}

fn beat(study: &mut Study, (id, attempt): &Held, progress: Vec<Report>) -> bool {
    study.heartbeat(*id, attempt, progress) != krige_study::Heard::Unwanted
}

fn reports(steps: std::ops::Range<u32>, y: f64) -> Vec<Report> {
    steps.map(|step| Report::new(step.into(), metrics(y))).collect()
}

/// It minimises `duration`.
fn timed_study() -> Study {
    let mut spec = spec(60);
    spec.objectives[0].name = Spec::DURATION.into();
    Study::restore(StudyRecord::new("u".into(), spec.into(), 0, 0), Vec::new(), [0; 32])
}

#[test]
fn a_repeated_ask_gets_the_same_trials_even_after_a_restart() {
    let mut study = study(10);
    let request = Ask { request_id: "r".into(), count: 3, ..Ask::default() };
    let first = ask_as(&mut study, request.clone());
    assert_eq!(ask_as(&mut restarted(&study), request.clone()), first);
    assert_eq!(ask_as(&mut study, request), first);
    assert_eq!((first.len(), study.counts().running), (3, 3));
}

#[test]
fn a_repeated_tell_changes_nothing_and_a_different_one_is_refused() {
    let mut study = study(10);
    let held = ask(&mut study, 2);
    tell(&mut study, &held[0], value(1.0)).unwrap();
    tell(&mut study, &held[1], value(f64::NAN)).unwrap();
    study.take_changes();
    assert_eq!(tell(&mut study, &held[0], value(1.0)), Ok(TrialState::Completed));
    assert_eq!(tell(&mut study, &held[1], value(f64::NAN)), Ok(TrialState::Failed));
    assert!(matches!(tell(&mut study, &held[0], value(2.0)), Err(Refusal::Conflict(_))));
    assert!(study.take_changes().is_none());
}

#[test]
fn a_result_that_is_misaddressed_or_misnamed_leaves_the_trial_running() {
    let mut study = study(10);
    let held = ask(&mut study, 2);
    for wrong in [(held[0].0, held[1].1.clone()), (0, held[0].1.clone()), (9, String::new())] {
        assert!(matches!(tell(&mut study, &wrong, value(1.0)), Err(Refusal::NotFound(_))));
    }
    let misnamed = Outcome::Completed { metrics: [("Y".to_owned(), 1.0)].into() };
    assert!(tell(&mut study, &held[0], misnamed).unwrap_err().to_string().contains("is `Y` a typo?"));
    assert_eq!(study.counts().running, 2);
}

#[test]
fn a_lapsed_trial_is_retried_and_the_first_success_wins() {
    let mut study = study(1);
    let first = ask(&mut study, 1).remove(0);
    study.advance(Duration::from_secs(29));
    assert!(beat(&mut study, &first, Vec::new()));
    study.advance(Duration::from_secs(29));
    assert!(ask(&mut study, 1).is_empty());
    study.advance(Duration::from_secs(2));
    let second = ask(&mut study, 1).remove(0);
    assert!(second.0 == first.0 && second.1 != first.1);
    assert_eq!(tell(&mut study, &first, value(1.0)), Ok(TrialState::Completed));
    assert!(!beat(&mut study, &second, Vec::new()));
    assert_eq!(tell(&mut study, &second, value(2.0)), Ok(TrialState::Completed));
    assert_eq!((&study.trial(1).metrics, study.state()), (&metrics(1.0), StudyState::Finished));
}

#[test]
fn a_worker_that_comes_back_in_time_keeps_its_trial() {
    let mut study = study(1);
    let (id, attempt) = ask(&mut study, 1).remove(0);
    study.advance(PAST_THE_LEASE);
    assert!(beat(&mut study, &(id, attempt), Vec::new()));
    assert!(ask(&mut study, 1).is_empty());
}

#[test]
fn three_lapses_free_the_slot_and_a_run_of_losses_pauses() {
    let mut study = study(1);
    for round in 0..15 {
        assert_eq!(ask(&mut study, 1)[0].0, round / 3 + 1);
        study.advance(PAST_THE_LEASE);
    }
    assert_eq!((study.counts().lost, restarted(&study).pause()), (5, Some(Pause::Losing)));
    assert!(ask(&mut study, 1).is_empty());
    study.resume();
    assert_eq!(ask(&mut study, 1).len(), 1);
}

#[test]
fn a_trial_without_a_lease_lapses_only_at_the_timeout() {
    let mut study = study(1);
    ask_as(&mut study, Ask { count: 1, ..Ask::default() });
    study.set_time(3_599_000);
    study.advance(Duration::from_secs(9999));
    assert_eq!(study.counts().running, 1);
    let mut study = restarted(&study);
    study.set_time(3_601_000);
    study.advance(Duration::ZERO);
    assert_eq!(study.counts().queued, 1);
}

#[test]
fn releasing_costs_no_budget_and_no_retry() {
    let mut study = study(1);
    for _ in 0..10 {
        let held = ask(&mut study, 1).remove(0);
        assert_eq!((held.0, tell(&mut study, &held, Outcome::Released)), (1, Ok(TrialState::Queued)));
    }
}

#[test]
fn early_failures_pause_and_resuming_gives_the_budget_back() {
    for budget in [3, 8] {
        let mut study = study(budget);
        while let Some(held) = ask(&mut study, 1).pop() {
            tell(&mut study, &held, crash()).unwrap();
        }
        assert_eq!((study.state(), study.counts().failed), (StudyState::Paused, budget.min(5)));
        assert!(study.reason().ends_with("exit code 1\nNameError"));
        study.resume();
        let mut order = Vec::new();
        while let Some(held) = ask(&mut study, 1).pop() {
            tell(&mut study, &held, value(1.0)).unwrap();
            order.push(held.0);
        }
        // A new point goes first, in case the failures were their points' fault.
        assert_eq!(order, if budget == 3 { vec![1, 2, 3] } else { vec![6, 1, 2, 3, 4, 5, 7, 8] });
    }
}

#[test]
fn a_slow_success_ends_the_pause_that_quick_failures_began() {
    let mut study = study(20);
    let held = ask(&mut study, 6);
    held[..5].iter().for_each(|held| drop(tell(&mut study, held, crash())));
    assert_eq!(study.state(), StudyState::Paused);
    tell(&mut study, &held[5], value(1.0)).unwrap();
    assert_eq!(study.state(), StudyState::Active);
}

#[test]
fn added_results_are_all_or_nothing_spend_no_budget_and_do_not_double() {
    let mut study = study(2);
    let row = |x: f64, outcome| Row { line: x as u64, subject: Subject::Earlier([x].into_iter().collect()), outcome };
    let nothing = || Outcome::Completed { metrics: Metrics::new() };
    let bad = vec![row(1.0, value(1.0)), row(2.0, nothing()), row(3.0, nothing())];
    let refusal = study.import(bad, OtherResult::Repeat).unwrap_err().to_string();
    assert!(refusal.starts_with("line 2: the result has no value") && refusal.contains("\nline 3: "), "{refusal}");
    let good = || vec![row(7.0, value(1.0)), row(8.0, value(5.0)), row(9.0, value(f64::NAN))];
    study.import(good(), OtherResult::Repeat).unwrap();
    let mut study = restarted(&study);
    assert_eq!(study.import(good(), OtherResult::Repeat).unwrap().known, 3);
    assert_eq!((study.counts().added, ask(&mut study, 9).len()), (3, 2));
    assert_eq!(study.best().collect::<Vec<_>>(), [2]);
}

#[test]
fn limits_may_change_but_nothing_else() {
    let mut study = study(1);
    study.reconcile(&spec(3)).unwrap();
    assert_eq!(ask(&mut study, 9).len(), 3);
    let refusal = study.reconcile(&Spec { seed: Some(4), ..spec(9) }).unwrap_err();
    assert!(refusal.to_string().contains("seed: (not set) -> 4") && study.spec().budget == Some(3));
}

#[test]
fn a_long_curve_is_thinned_and_keeps_its_start_and_its_end() {
    let mut study = study(1);
    let held = ask(&mut study, 1).remove(0);
    beat(&mut study, &held, reports(0..6000, 0.5));
    study.tell(held.0, &held.1, Tell { progress: reports(5000..9000, 0.5), ..value(1.0).into() }).unwrap();
    let steps = Vec::from_iter(study.trial(1).progress.series("y").points().iter().map(|point| point.0));
    assert!((300..=768).contains(&steps.len()) && steps.is_sorted_by(|a, b| a < b));
    assert_eq!((&steps[..3], steps.last()), (&[0.0, 1.0, 2.0][..], Some(&8999.0)));
}

#[test]
fn progress_is_stored_within_a_second_and_many_reports_share_a_commit() {
    let mut study = study(1);
    let held = ask(&mut study, 1).remove(0);
    study.take_changes();
    let mut stored = Vec::new();
    for step in 0..40 {
        beat(&mut study, &held, reports(step..step + 1, 0.5));
        study.advance(Duration::from_millis(100));
        stored.extend(study.take_changes().map(|changes| changes.trials[0].progress.last_step().unwrap()));
    }
    assert_eq!(stored, [9.0, 19.0, 29.0, 39.0]);
}

#[test]
fn a_retry_keeps_the_curve_up_to_its_checkpoint_and_a_correction_drops_it() {
    let mut study = study(1);
    let first = ask(&mut study, 1).remove(0);
    beat(&mut study, &first, reports(1..6, 1.0));
    study.advance(PAST_THE_LEASE);
    let second = ask(&mut study, 1).remove(0);
    let mut study = restarted(&study);
    beat(&mut study, &second, reports(3..4, 2.0));
    beat(&mut study, &second, reports(4..5, 2.0));
    tell(&mut study, &second, value(2.0)).unwrap();
    assert_eq!(study.trial(1).progress.series("y").points(), [(1.0, 1.0), (2.0, 1.0), (3.0, 2.0), (4.0, 2.0)]);
    let mut correct = |metrics: Metrics| {
        let row = Row { line: 0, subject: Subject::Own(1), outcome: Outcome::Completed { metrics } };
        study.import(vec![row], OtherResult::Correct).unwrap();
        study.trial(1).progress.is_empty()
    };
    assert_eq!([correct([("other".into(), 1.0)].into()), correct(metrics(0.2))], [false, true]);
}

#[test]
fn duration_adds_up_the_attempts_but_not_the_time_between_them() {
    const DAY: u64 = 86_400_000;
    let mut study = timed_study();
    let pre_empted = ask(&mut study, 1).remove(0);
    study.set_time(DAY);
    study.tell(1, &pre_empted.1, Tell { seconds: Some(100.0), ..Outcome::Released.into() }).unwrap();
    let killed = ask(&mut study, 1).remove(0);
    study.set_time(DAY + 50_000);
    beat(&mut study, &killed, Vec::new());
    study.set_time(2 * DAY);
    study.advance(PAST_THE_LEASE);
    let last = ask(&mut study, 1).remove(0);
    study.set_time(2 * DAY + 7000);
    tell(&mut study, &last, Outcome::Completed { metrics: Metrics::new() }).unwrap();
    // The killed one may have run until its next heartbeat was due, 10 s on.
    assert_eq!(study.trial(1).metrics["duration"], 100.0 + 60.0 + 7.0);
}

#[test]
fn a_curve_that_is_sent_again_keeps_the_time_of_each_step() {
    let mut study = timed_study();
    let held = ask(&mut study, 1).remove(0);
    for step in 1..4 {
        study.set_time(1000 * u64::from(step));
        beat(&mut study, &held, reports(step..step + 1, 0.5));
    }
    study.set_time(60_000);
    let mut whole = reports(1..6, 0.5);
    whole[0].rewinds = true;
    beat(&mut study, &held, whole);
    // Nobody knows when step 4 came.
    assert_eq!(study.trial(1).progress.series("duration").points(), [(1.0, 1.0), (2.0, 2.0), (3.0, 3.0), (5.0, 60.0)]);
}

#[test]
fn a_clock_that_is_behind_after_a_restart_gives_no_duration_and_failures_still_pause() {
    let mut study = timed_study();
    study.set_time(3_600_000);
    let held = ask(&mut study, 21);
    let done = || Outcome::Completed { metrics: Metrics::new() };
    held[1..].iter().for_each(|held| drop(tell(&mut study, held, done())));
    let mut failures = 0;
    loop {
        study = restarted(&study);
        study.set_time(failures);
        let Some(held) = ask(&mut study, 1).pop() else { break };
        tell(&mut study, &held, crash()).unwrap();
        failures += 1;
    }
    assert_eq!((failures, study.pause()), (10, Some(Pause::Failing)));
    assert!(tell(&mut study, &held[0], done()).unwrap_err().to_string().contains("its duration is unknown"));
}

#[test]
fn trials_that_the_store_lacks_are_lost_and_the_rest_keep_their_ids() {
    let mut study = study(5);
    for (held, y) in ask(&mut study, 4).iter().zip([1.0, 2.0, 3.0, 4.0]) {
        tell(&mut study, held, value(y)).unwrap();
    }
    let with_gap = [0, 3].map(|index| study.trials()[index].clone()).to_vec();
    let mut study = Study::restore(study.record().clone(), with_gap, [1; 32]);
    study.update(spec(6).into(), &Default::default()).unwrap();
    assert_eq!((study.counts().lost, Vec::from_iter(study.best())), (2, vec![4]));
    assert_eq!(Vec::from_iter(ask(&mut study, 9).iter().map(|held| held.0)), [5, 6, 7, 8]);
}
