//! One contract, kept by every store.

#[path = "../../../tests/support/postgres.rs"]
mod server;

use std::sync::Arc;

use krige_core::{Attempt, Changes, Origin, Outcome, Pause, Report, Spec, StudyRecord, Trial, TrialState};
use krige_store::{Database, Election, Postgres, Sqlite, Store, StoreError};
use serde_json::json;

use crate::server::Server;

/// Somewhere to keep a store. Each opening is a restart.
trait Place {
    fn try_open(&self) -> Result<Box<dyn Store>, StoreError>;
    fn set_format(&self, version: u32);

    fn open(&self) -> Box<dyn Store> {
        self.try_open().unwrap()
    }
}

impl Place for tempfile::TempDir {
    fn try_open(&self) -> Result<Box<dyn Store>, StoreError> {
        Ok(Box::new(Sqlite::open(&self.path().join("store"))?))
    }

    fn set_format(&self, version: u32) {
        let connection = rusqlite::Connection::open(self.path().join("store")).unwrap();
        connection.pragma_update(None, "user_version", version).unwrap();
    }
}

impl Place for Server {
    fn try_open(&self) -> Result<Box<dyn Store>, StoreError> {
        let database = Database::new(&self.url())?;
        let standing = tokio::runtime::Runtime::new().unwrap().block_on(async {
            database.prepare().await?;
            self.sql("UPDATE krige.coordinators SET expires_at = now()");
            Election::new(&database, "here:1").round().await
        })?;
        Ok(Box::new(Postgres::new(&database, standing.epoch.unwrap(), Arc::default())))
    }

    fn set_format(&self, version: u32) {
        self.sql(&format!("UPDATE krige.format SET version = {version}"));
    }
}

macro_rules! contract {
    ($($clause:ident),*) => {
        mod sqlite {$(
            #[test]
            fn $clause() {
                super::$clause(&tempfile::tempdir().unwrap());
            }
        )*}
        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $clause() {
                super::$clause(&super::Server::start());
            }
        )*}
    };
}
contract!(
    everything_committed_comes_back_exactly_after_reopening,
    a_commit_that_fails_part_way_writes_nothing,
    large_studies_come_back_in_order_and_apart,
    a_deleted_study_takes_only_its_own_trials_along,
    a_newer_format_is_refused
);

fn record(uid: &str, name: &str) -> StudyRecord {
    let params = json!({
        "x": { "type": "float", "low": 0, "high": 1 },
        "c": { "type": "choice", "values": [true, 1, "1", null] },
    });
    let spec =
        Arc::new(Spec::from_json(&json!({ "objectives": { "y": "minimize" }, "params": params }), name).unwrap());
    StudyRecord::new(uid.into(), spec, u64::MAX - 1, 17)
}

fn trial(id: u32) -> Trial {
    Trial::queued(id, [0.1 + 0.2, f64::from(id % 4)].into_iter().collect(), Origin::Ei)
}

fn changes(record: &StudyRecord, trials: &[Trial]) -> Changes {
    Changes { record: record.clone(), record_changed: true, trials: trials.iter().cloned().map(Into::into).collect() }
}

fn everything_committed_comes_back_exactly_after_reopening(place: &dyn Place) {
    let open = || place.open();
    let mut record = record("u", "'); DROP TABLE trials; -- é𝟗");
    let mut trials: Vec<Trial> = (1..=5).map(trial).collect();
    trials[4].added_by = Some("request".into());
    open().commit(&[changes(&record, &trials)]).unwrap();

    (record.pause, record.exhausted) = (Some(Pause::Losing), true);
    record.provenance.owner = Some("o\0'".into());
    let changed = &mut trials[1];
    (changed.state, changed.metrics) = (TrialState::Completed, [("y".into(), 5e-324), ("z".into(), f64::MAX)].into());
    let diverged = Report { revises: true, closes: true, ..Report::new(2.0, [("y".into(), f64::NAN)].into()) };
    changed.progress.record([Report::new(1.0, changed.metrics.clone()), diverged], None);
    changed.attempts.push(Attempt {
        cost: Some(7.5),
        stop_reason: Some("stopped by hand".into()),
        id: "a".into(),
        worker: "w\0".into(),
        request_id: "r".into(),
        leased: true,
        started_at: 1,
        ended_at: Some(2),
        lapsed: true,
        predates_update: true,
        seconds: Some(0.5),
        has_reported: true,
        outcome: Some(Outcome::Completed { metrics: changed.metrics.clone() }),
    });
    open().commit(&[changes(&record, &trials[1..2])]).unwrap();

    let mut store = open();
    assert_eq!(store.trials(&record).unwrap(), trials);
    assert_eq!(store.studies().unwrap(), [Ok(record)]);
}

fn a_commit_that_fails_part_way_writes_nothing(place: &dyn Place) {
    let mut store = place.open();
    let (first, same_name) = (record("u", "s"), record("v", "s"));
    store.commit(&[changes(&first, &[trial(1)]), changes(&same_name, &[])]).unwrap_err();
    assert!(store.studies().unwrap().is_empty() && store.trials(&first).unwrap().is_empty());
    store.commit(&[changes(&first, &[trial(1)])]).unwrap();
}

fn large_studies_come_back_in_order_and_apart(place: &dyn Place) {
    let (large, small, trials) =
        (record("u", "large"), record("v", "small"), (1..=10_000).map(trial).collect::<Vec<_>>());
    place.open().commit(&[changes(&large, &trials[7..]), changes(&small, &trials[..3])]).unwrap();
    place.open().commit(&[changes(&large, &trials[..9])]).unwrap();
    let mut store = place.open();
    assert!(store.trials(&large).unwrap() == trials && store.trials(&small).unwrap() == trials[..3]);
}

fn a_deleted_study_takes_only_its_own_trials_along(place: &dyn Place) {
    let (doomed, kept) = (record("u", "doomed"), record("v", "kept"));
    place.open().commit(&[changes(&doomed, &[trial(1)]), changes(&kept, &[trial(1)])]).unwrap();
    place.open().delete("u").unwrap();
    let mut store = place.open();
    assert_eq!((store.trials(&doomed).unwrap(), store.trials(&kept).unwrap()), (vec![], vec![trial(1)]));
    assert_eq!(store.studies().unwrap(), [Ok(kept)]);
}

fn a_newer_format_is_refused(place: &dyn Place) {
    drop(place.open());
    place.set_format(99);
    assert!(place.try_open().err().unwrap().to_string().contains("version 99, which a newer krige wrote"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deposed_leader_neither_writes_nor_reads() {
    let (server, study) = (Server::start(), record("u", "s"));
    let mut deposed = server.open();
    deposed.commit(&[changes(&study, &[trial(1)])]).unwrap();
    let mut successor = server.open();
    assert!(deposed.commit(&[changes(&study, &[trial(2)])]).unwrap_err().to_string().contains("taken over"));
    assert!(deposed.studies().is_err() && deposed.trials(&study).is_err());
    assert_eq!(successor.trials(&study).unwrap(), [trial(1)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_whose_connection_broke_never_writes_again() {
    let (server, study) = (Server::start(), record("u", "s"));
    let mut store = server.open();
    store.commit(&[changes(&study, &[trial(1)])]).unwrap();
    server.crash();
    server.resume();
    assert!((0..3).all(|_| store.commit(&[changes(&study, &[trial(2)])]).is_err() && store.studies().is_err()));
    assert_eq!(server.open().trials(&study).unwrap(), [trial(1)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_candidate_wins_even_from_a_leader_frozen_in_its_transaction() {
    let server = Server::start();
    // Optuna's tables have these names, and may be in the same database.
    server.sql("CREATE TABLE studies (x INT); CREATE TABLE trials (x INT)");
    let database = Database::new(&server.url()).unwrap();
    let (one, two) = tokio::join!(database.prepare(), database.prepare());
    one.and(two).unwrap();
    let [mut first, mut second, mut third] = ["a:1", "b:1", "c:1"].map(|address| Election::new(&database, address));
    assert_eq!((first.round().await.unwrap().epoch, second.round().await.unwrap().epoch), (Some(1), None));

    let frozen = "BEGIN; UPDATE krige.leader SET epoch = epoch; SELECT pg_sleep(60); COMMIT";
    let mut frozen = server.psql().args(["-c", frozen]).stderr(std::process::Stdio::null()).spawn().unwrap();
    server.sql("SELECT pg_sleep(2); UPDATE krige.coordinators SET expires_at = now() WHERE address = 'a:1'");
    let _ = tokio::join!(second.round(), third.round());
    let standings = [first.round().await.unwrap(), second.round().await.unwrap(), third.round().await.unwrap()];
    assert_eq!(standings.iter().filter_map(|standing| standing.epoch).collect::<Vec<_>>(), [2]);
    assert!(standings[0].epoch.is_none() && standings[0].addresses[2] == "a:1" && !frozen.wait().unwrap().success());
}
