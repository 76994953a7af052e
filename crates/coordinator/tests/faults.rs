use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use krige_coordinator::{Coordinator, Tenure};
use krige_core::{Changes, StudyRecord, Trial};
use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use krige_proto::*;
use krige_store::{Found, Sqlite, Store, StoreError};
use tonic::{Code, Response, Status};

/// Reports the `fail_at`th commit as failed, having written it or not.
struct Flaky {
    store: Sqlite,
    commits: Arc<AtomicUsize>,
    fail_at: usize,
    writes_anyway: bool,
}

impl Store for Flaky {
    fn studies(&mut self) -> Result<Vec<Found>, StoreError> {
        self.store.studies()
    }

    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError> {
        self.store.trials(study)
    }

    fn delete(&mut self, uid: &str) -> Result<(), StoreError> {
        self.store.delete(uid)
    }

    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError> {
        let fails = self.commits.fetch_add(1, Ordering::Relaxed) == self.fail_at;
        if !fails || self.writes_anyway {
            self.store.commit(changes)?;
        }
        if fails { Err(StoreError("disk full".into())) } else { Ok(()) }
    }
}

async fn insist<T>(mut call: impl AsyncFnMut() -> Result<Response<T>, Status>) -> T {
    loop {
        match call().await {
            Ok(response) => return response.into_inner(),
            Err(status) => assert_eq!(status.code(), Code::Unavailable, "{status}"),
        }
    }
}

async fn run_study(fail_at: usize, writes_anyway: bool) {
    let folder = tempfile::tempdir().unwrap();
    let open = || Sqlite::open(&folder.path().join("store")).unwrap();
    let commits = Arc::new(AtomicUsize::new(0));
    let store = Flaky { store: open(), commits: commits.clone(), fail_at, writes_anyway };
    let coordinator = Coordinator::new();
    coordinator.lead(Some(Box::new(store)), Tenure::default(), &[]).await.unwrap();
    let mut client = CoordinatorServiceClient::new(coordinator.routes());
    let spec_json = r#"{"name": "s", "budget": 3, "objectives": {"y": "minimize"}, "params": {"x": {"type": "int", "low": 0, "high": 9}}}"#;
    insist(async || client.create_study(CreateStudyRequest { spec_json: spec_json.into(), owner: None }).await).await;
    for number in 1..=3 {
        let ask = AskRequest { study: "s".into(), request_id: number.to_string(), ..Default::default() };
        let Assignment { trial_id, attempt_id, .. } =
            insist(async || client.ask(ask.clone()).await).await.assignments.remove(0);
        let kind = Some(outcome::Kind::Completed(Metrics { values: [("y".to_owned(), number.into())].into() }));
        let tell = TellRequest {
            study: "s".into(),
            trial_id,
            attempt_id,
            outcome: Some(Outcome { kind }),
            ..Default::default()
        };
        insist(async || client.tell(tell.clone()).await).await;
    }
    coordinator.stop().await;
    assert!(commits.load(Ordering::Relaxed) > fail_at);
    let mut store = open();
    let study = store.studies().unwrap().remove(0).unwrap();
    let stored: Vec<_> =
        store.trials(&study).unwrap().iter().map(|trial| (trial.metrics["y"], trial.attempts.len())).collect();
    assert_eq!(stored, [(1.0, 1), (2.0, 1), (3.0, 1)]);
}

#[tokio::test]
async fn whichever_commit_fails_nothing_is_lost_or_doubled() {
    let runs = (0..7).flat_map(|fail_at| {
        [false, true].map(|writes_anyway| tokio::task::spawn_local(run_study(fail_at, writes_anyway)))
    });
    tokio::task::LocalSet::new()
        .run_until(async {
            for run in runs.collect::<Vec<_>>() {
                run.await.unwrap();
            }
        })
        .await;
}
