//! The coordinator as a stock gRPC client sees it.

use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use krige_proto::*;
use tonic::transport::Channel;
use tonic::{Code, Request};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_request::MessageRequest};

use crate::lab::{Lab, ONE_FLOAT};

async fn channel(lab: &Lab) -> Channel {
    Channel::from_shared(format!("http://{}", lab.connection().address)).unwrap().connect().await.unwrap()
}

fn signed<T>(lab: &Lab, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {}", lab.connection().token).parse().unwrap());
    request
}

fn ask(count: u32, request_id: &str) -> AskRequest {
    AskRequest { study: "s".into(), count, request_id: request_id.into(), ..Default::default() }
}

fn tell(assignment: &Assignment, kind: Option<outcome::Kind>) -> TellRequest {
    let (trial_id, attempt_id) = (assignment.trial_id, assignment.attempt_id.clone());
    TellRequest { study: "s".into(), trial_id, attempt_id, outcome: Some(Outcome { kind }), ..Default::default() }
}

fn loss(value: f64) -> Option<outcome::Kind> {
    Some(outcome::Kind::Completed(Metrics { values: [("loss".to_owned(), value)].into() }))
}

#[tokio::test]
async fn only_health_checks_need_no_token() {
    let lab = Lab::new("", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    let channel = channel(&lab).await;
    for service in ["", "krige.v1.CoordinatorService"] {
        let health =
            HealthClient::new(channel.clone()).check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(health.into_inner().status(), ServingStatus::Serving);
    }
    assert_eq!(
        CoordinatorServiceClient::new(channel.clone()).ask(ask(1, "")).await.unwrap_err().code(),
        Code::Unauthenticated
    );
    lab.run(&format!("KRIGE_ADDRESS={} KRIGE_TOKEN=guess list", lab.connection().address), 1)
        .says("the token is wrong");

    let listing = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let listing = || tonic::codegen::tokio_stream::iter([listing.clone()]);
    let mut reflection = ServerReflectionClient::new(channel);
    assert_eq!(reflection.server_reflection_info(listing()).await.unwrap_err().code(), Code::Unauthenticated);
    let services =
        reflection.server_reflection_info(signed(&lab, listing())).await.unwrap().into_inner().message().await;
    assert!(format!("{services:?}").contains("krige.v1.CoordinatorService"));
}

#[tokio::test]
async fn repeated_calls_have_the_effect_of_one_across_a_crash() {
    let lab = Lab::new("budget = 3", ONE_FLOAT);
    lab.run("create s.toml", 0);
    let mut answers = Vec::new();
    for _ in 0..2 {
        let _coordinator = lab.serve("serve");
        let mut client = CoordinatorServiceClient::new(channel(&lab).await);
        let assignments = client.ask(signed(&lab, ask(2, "once"))).await.unwrap().into_inner().assignments;
        assert_eq!(
            client.tell(signed(&lab, tell(&assignments[0], None))).await.unwrap_err().code(),
            Code::InvalidArgument
        );
        client.tell(signed(&lab, tell(&assignments[0], loss(1.0)))).await.unwrap();
        assert_eq!(
            client.tell(signed(&lab, tell(&assignments[0], loss(2.0)))).await.unwrap_err().code(),
            Code::AlreadyExists
        );
        answers.push((assignments, lab.connection().token));
    }
    assert_eq!(answers[0], answers[1]);
    assert_eq!(lab.states(), ["completed", "running"]);
}

#[tokio::test]
async fn an_ask_waits_while_work_may_come_and_then_hears_that_it_is_over() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let mut client = CoordinatorServiceClient::new(channel(&lab).await);
    let mut held = client.ask(signed(&lab, ask(1, ""))).await.unwrap().into_inner().assignments.remove(0);
    for (outcome, expected) in
        [(Some(outcome::Kind::Released(Release {})), AskStatus::Assigned), (loss(1.0), AskStatus::Finished)]
    {
        let (mut waiter, request) = (client.clone(), signed(&lab, ask(1, "")));
        let waiting = tokio::spawn(async move { waiter.ask(request).await.unwrap().into_inner() });
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        assert!(!waiting.is_finished());
        client.tell(signed(&lab, tell(&held, outcome))).await.unwrap();
        let mut answer = waiting.await.unwrap();
        assert_eq!(answer.status(), expected);
        held = answer.assignments.pop().unwrap_or_default();
    }
}

#[tokio::test]
async fn every_reply_fits_the_default_message_size() {
    let params: String = (0..100)
        .map(|i| format!("parameter_with_a_long_name_{i} = {{ type = 'float', low = 0, high = 1 }}\n"))
        .collect();
    let lab = Lab::new("budget = 1500\nsearch = { strategy = 'random' }", &params);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let mut client = CoordinatorServiceClient::new(channel(&lab).await);
    let first = client.ask(signed(&lab, ask(u32::MAX, ""))).await.unwrap().into_inner().assignments.len();
    assert_eq!(lab.run("ask s -n 9999", 0).stdout.lines().count(), 1500 - first);
    assert_eq!(lab.trials().len(), 1500);
}

#[test]
fn many_studies_run_side_by_side() {
    let lab = Lab::new("budget = 12", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    let run = |name: usize| {
        lab.write(&format!("{name}.toml"), &lab.read("s.toml"));
        lab.start(&format!("run {name}.toml -j 2 -- echo loss={name} x={{x}}"))
    };
    (0..5).map(run).collect::<Vec<_>>().into_iter().for_each(|run| drop(run.exits(0)));
    for (name, study) in crate::lab::json_lines(&lab.run("list --json", 0).stdout).iter().enumerate() {
        assert!(study["counts"]["completed"] == 12 && study["best"][0]["metrics"]["loss"] == name as f64, "{study}");
    }
}

#[tokio::test]
async fn a_trial_that_was_tried_a_thousand_times_can_still_be_listed() {
    let lab = Lab::new("budget = 1", ONE_FLOAT);
    let _coordinator = lab.serve("serve");
    lab.run("create s.toml", 0);
    let mut client = CoordinatorServiceClient::new(channel(&lab).await);
    for _ in 0..1000 {
        let held = client.ask(signed(&lab, ask(1, ""))).await.unwrap().into_inner().assignments.remove(0);
        let failure = Failure { reason: "r".repeat(5000), log_tail: "l".repeat(5000) };
        client.tell(signed(&lab, tell(&held, Some(outcome::Kind::Failed(failure))))).await.unwrap();
        client
            .resume_study(signed(&lab, ResumeStudyRequest { study: "s".into(), only_automatic: false }))
            .await
            .unwrap();
    }
    assert_eq!(lab.states(), ["queued"]);
    assert_eq!(lab.run("backup s", 0).stdout.matches("log_tail").count(), 1000);

    let oversized = AskRequest { worker: "w".repeat(5 << 20), ..ask(1, "") };
    assert_eq!(client.ask(signed(&lab, oversized)).await.unwrap_err().code(), Code::OutOfRange);
}
