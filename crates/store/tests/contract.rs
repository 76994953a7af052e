use std::sync::Arc;

use krige_core::{Attempt, Changes, Origin, Outcome, Pause, Report, Spec, StudyRecord, Trial, TrialState};
use krige_store::{Sqlite, Store};
use serde_json::json;

fn record(uid: &str, name: &str) -> StudyRecord {
    let params = json!({
        "x": { "type": "float", "low": 0, "high": 1 },
        "c": { "type": "choice", "values": [true, 1, "1", null] },
    });
    let spec =
        Arc::new(Spec::from_json(&json!({ "objectives": { "y": "minimize" }, "params": params }), name).unwrap());
    StudyRecord { uid: uid.into(), spec, seed: u64::MAX - 1, created_at: 17, pause: None, exhausted: false }
}

fn trial(id: u32) -> Trial {
    Trial::queued(id, [0.1 + 0.2, f64::from(id % 4)].into_iter().collect(), Origin::Ei)
}

fn changes(record: &StudyRecord, trials: &[Trial]) -> Changes {
    Changes { record: record.clone(), record_changed: true, trials: trials.to_vec() }
}

#[test]
fn everything_committed_comes_back_exactly_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Sqlite::open(&folder.path().join("store")).unwrap();
    let mut record = record("u", "'); DROP TABLE trials; --");
    let mut trials: Vec<Trial> = (1..=5).map(trial).collect();
    trials[4].added_by = Some("request".into());
    open().commit(&[changes(&record, &trials)]).unwrap();

    (record.pause, record.exhausted) = (Some(Pause::Losing), true);
    let changed = &mut trials[1];
    (changed.state, changed.metrics) = (TrialState::Completed, [("y".into(), 5e-324), ("z".into(), f64::MAX)].into());
    changed.progress.push(Report { step: 1.0, metrics: changed.metrics.clone() });
    changed.attempts.push(Attempt {
        id: "a".into(),
        worker: "w\0".into(),
        request_id: "r".into(),
        leased: true,
        started_at: 1,
        ended_at: Some(2),
        lapsed: true,
        outcome: Some(Outcome::Completed { metrics: changed.metrics.clone() }),
    });
    open().commit(&[changes(&record, &trials[1..2])]).unwrap();

    let mut store = open();
    assert_eq!(store.trials(&record).unwrap(), trials);
    assert_eq!(store.studies().unwrap(), [record]);
}

#[test]
fn a_commit_that_fails_part_way_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Sqlite::open(&folder.path().join("store")).unwrap();
    let (first, same_name) = (record("u", "s"), record("v", "s"));
    store.commit(&[changes(&first, &[trial(1)]), changes(&same_name, &[])]).unwrap_err();
    assert!(store.studies().unwrap().is_empty() && store.trials(&first).unwrap().is_empty());
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(Sqlite::open(&path).err().unwrap().to_string().contains("version 99, which a newer krige wrote"));
}
