//! Damaged requests must be answered promptly, and leave a study whose backup can be restored.

#[path = "../../../tests/support/mutate.rs"]
mod mutate;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use krige_coordinator::{Coordinator, Tenure};
use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use krige_proto::*;
use prost::Message;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tonic::service::Routes;
use tonic::{Code, Status};

use self::mutate::{cases, mutate};

type Client = CoordinatorServiceClient<Routes>;

const SPEC: &str = r#"{"name": "s", "budget": 40, "lease": "30s", "timeout": "1h", "objectives": {"y": "minimize"},
    "params": {"x": {"type": "float", "low": 0.001, "high": 1.5, "log": true}, "n": {"type": "int", "low": -4, "high": 9, "step": 2},
    "f": {"type": "float", "low": 0, "high": 1, "step": 0.25}, "c": {"type": "choice", "values": ["a", 1, null]},
    "m": {"type": "float", "low": 0, "high": 1, "when": {"c": ["a", 1]}}}, "start": [{"x": 0.5, "n": 2, "c": "a"}],
    "constraints": ["x * n + m <= 5 or c == 'a'", "z < 0.7"], "stopping": {"rule": "asha", "min_step": 0.1}}"#;
const CALLS_PER_STUDY: u64 = 100;

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

async fn coordinator() -> Client {
    let coordinator = Coordinator::new();
    coordinator.lead(None, Tenure::default(), &[]).await.unwrap();
    Client::new(coordinator.routes())
}

/// What still decodes; the rest never reaches a handler.
fn damaged<M: Message + Default>(message: M, rng: &mut ChaCha8Rng) -> M {
    std::iter::repeat_with(|| M::decode(&mutate(&[message.encode_to_vec()], rng)[..])).flatten().next().unwrap()
}

fn number(rng: &mut ChaCha8Rng) -> f64 {
    [rng.random(), rng.random(), f64::from_bits(rng.random()), f64::MAX, f64::MIN, f64::NAN, 0.0]
        [rng.random_range(0..7)]
}

async fn backup(client: &mut Client, study: &str) -> Result<Vec<u8>, Status> {
    let mut pieces = client.backup_study(BackupStudyRequest { study: study.into() }).await?.into_inner();
    let mut file = Vec::new();
    while let Some(response) = pieces.message().await? {
        file.extend(response.piece);
    }
    Ok(file)
}

async fn restore(piece: Vec<u8>) -> Result<(Client, String), Status> {
    let mut client = coordinator().await;
    let restored = client.restore_study(futures_util::stream::iter([RestoreStudyRequest { piece }])).await?;
    Ok((client, restored.into_inner().study.unwrap().summary.unwrap().name))
}

async fn try_out(client: &mut Client, study: String) -> Result<(), Status> {
    client.resume_study(ResumeStudyRequest { study: study.clone(), only_automatic: false }).await?;
    client.ask(AskRequest { study: study.clone(), count: 2, no_wait: true, ..Default::default() }).await?;
    client.list_trials(ListTrialsRequest { study, ..Default::default() }).await.map(drop)
}

async fn call(client: &mut Client, held: &mut Vec<Assignment>, rng: &mut ChaCha8Rng) -> Result<(), Status> {
    let study = "s".to_owned();
    let Assignment { trial_id, attempt_id, params, .. } =
        held.get(rng.random_range(0..held.len().max(1))).cloned().unwrap_or_default();
    let values: std::collections::BTreeMap<_, _> =
        [("y".to_owned(), number(rng)), ("z".to_owned(), number(rng))].into();
    let progress = vec![Report {
        step: number(rng),
        metrics: values.clone(),
        rewinds: rng.random_bool(0.1),
        ..Default::default()
    }];
    match rng.random_range(0..20) {
        0..3 => {
            let ask = AskRequest {
                study,
                count: 2,
                request_id: rng.random::<u8>().to_string(),
                worker: "w".into(),
                lease: true,
                no_wait: true,
            };
            let ask = AskRequest { no_wait: true, ..damaged(ask, rng) };
            held.extend(client.ask(ask).await?.into_inner().assignments);
        }
        3..7 => {
            let kind = match rng.random_range(0..6) {
                0 => outcome::Kind::Failed(Failure { reason: "é".repeat(600), log_tail: "𝟗".repeat(1100) }),
                1 => outcome::Kind::Released(Release {}),
                2 => outcome::Kind::Stopped(Metrics { values }),
                _ => outcome::Kind::Completed(Metrics { values }),
            };
            let outcome = Some(Outcome { kind: Some(kind) });
            let seconds = Some(number(rng));
            client.tell(damaged(TellRequest { study, trial_id, attempt_id, outcome, progress, seconds }, rng)).await?;
        }
        7 => drop(
            client
                .heartbeat(damaged(
                    HeartbeatRequest {
                        study,
                        beats: vec![Beat { trial_id, attempt_id, progress }],
                        await_verdicts: true,
                    },
                    rng,
                ))
                .await?,
        ),
        8 => {
            let spec_json = String::from_utf8_lossy(&mutate(&[SPEC], rng)).into_owned();
            let mut fresh = coordinator().await;
            let created = fresh.create_study(CreateStudyRequest { spec_json, owner: None }).await?.into_inner();
            try_out(&mut fresh, created.study.unwrap().summary.unwrap().name).await?;
        }
        9 => {
            let results = vec![EarlierResult { params, metrics: values, coordinates: Vec::new() }];
            client
                .add_trials(damaged(
                    AddTrialsRequest { study, request_id: rng.random::<u8>().to_string(), results, space_stamp: None },
                    rng,
                ))
                .await?;
        }
        10 => {
            client
                .retry_trials(damaged(
                    RetryTrialsRequest { study, attempts: vec![AttemptRef { trial_id, attempt_id }] },
                    rng,
                ))
                .await?;
        }
        11 => {
            client.list_studies(damaged(ListStudiesRequest { after_name: "a".into() }, rng)).await?;
            client
                .list_trials(damaged(
                    ListTrialsRequest {
                        study: study.clone(),
                        after_id: 1,
                        limit: 5,
                        states: vec![3],
                        only_best: rng.random(),
                        space_stamp: None,
                    },
                    rng,
                ))
                .await?;
            client.get_study(damaged(GetStudyRequest { study, observed_best: false }, rng)).await?;
        }
        12 => drop(client.resume_study(damaged(ResumeStudyRequest { study, only_automatic: false }, rng)).await?),
        13 => {
            let spec_json =
                String::from_utf8_lossy(&mutate(&[SPEC, &SPEC.replace("1.5", "0.2").replace("\"f\"", "\"g\"")], rng))
                    .into_owned();
            let was = params.get("f").map(|value| ("g".to_owned(), value.clone())).into_iter().collect();
            client.update_study(UpdateStudyRequest { spec_json, was }).await?;
        }
        14 | 15 => {
            let outcome = Some(Outcome { kind: Some(outcome::Kind::Completed(Metrics { values })) });
            let results = [0, trial_id].map(|trial_id| ImportedResult {
                line: 1,
                trial_id,
                params: params.clone(),
                outcome: outcome.clone(),
                coordinates: Vec::new(),
            });
            let request = damaged(
                ImportResultsRequest {
                    study: study.clone(),
                    correct: rng.random(),
                    results: results.into(),
                    ..Default::default()
                },
                rng,
            );
            client
                .correct_trial(damaged(CorrectTrialRequest { study, trial_id: rng.random_range(0..9), outcome }, rng))
                .await
                .ok();
            client
                .import_results(futures_util::stream::iter([ImportResultsRequest {
                    more: false,
                    space_stamp: None,
                    ..request
                }]))
                .await?;
        }
        17 => drop(client.stop_trial(damaged(StopTrialRequest { study, trial_id }, rng)).await?),
        18 => {
            drop(client.queue_trial(damaged(QueueTrialRequest { study, request_id: "q".into(), params }, rng)).await?)
        }
        16 => {
            let paused = client.pause_study(PauseStudyRequest { study: study.clone() }).await?.into_inner();
            assert_eq!(paused.study.unwrap().summary.unwrap().state(), StudyState::Paused);
            let ask = AskRequest { study: study.clone(), no_wait: true, ..Default::default() };
            assert_eq!(client.ask(ask).await?.into_inner().assignments, []);
            // Mostly it goes on at once, so that the other calls still meet a study at work.
            if rng.random_bool(0.8) {
                client.resume_study(ResumeStudyRequest { study: study.clone(), only_automatic: false }).await?;
            }
            client.record_command(damaged(RecordCommandRequest { study, command_digest: "d".into() }, rng)).await?;
        }
        _ => {
            let (mut fresh, name) = restore(mutate(&[backup(client, "s").await?], rng)).await?;
            try_out(&mut fresh, name).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn no_request_panics_or_hangs() {
    // The coordinator contains a panic, so only a hook sees it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.store(true, Ordering::Relaxed);
        report(panic);
    }));
    let mut codes = BTreeSet::new();
    for seed in 0..cases(10_000) / CALLS_PER_STUDY {
        let (mut client, mut held, mut rng) = (coordinator().await, Vec::new(), ChaCha8Rng::seed_from_u64(seed));
        let spec_json =
            SPEC.replacen('{', &format!(r#"{{"seed": {seed}, "search": {{"repeats": {}}},"#, seed % 3 == 0), 1);
        client.create_study(CreateStudyRequest { spec_json, owner: None }).await.unwrap();
        for step in 0..CALLS_PER_STUDY {
            let answer = tokio::time::timeout(Duration::from_secs(15), call(&mut client, &mut held, &mut rng)).await;
            assert!(answer.is_ok() && !HAS_PANICKED.load(Ordering::Relaxed), "seed {seed}, step {step}");
            codes.insert(answer.unwrap().map_or_else(|status| status.code(), |()| Code::Ok) as i32);
        }
        client.render_report(RenderReportRequest { study: "s".into(), logs: seed % 2 == 0 }).await.unwrap();
        let file = backup(&mut client, "s").await.unwrap();
        assert_eq!(backup(&mut restore(file.clone()).await.unwrap().0, "s").await.unwrap(), file, "seed {seed}");
    }
    assert_eq!(
        codes,
        [Code::Ok, Code::InvalidArgument, Code::NotFound, Code::AlreadyExists].map(|code| code as i32).into()
    );
}
