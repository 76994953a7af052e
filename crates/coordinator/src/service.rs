//! Turns each gRPC call into a command for a study's task.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use krige_core::{self as core, Spec};
use krige_proto::coordinator_service_server::CoordinatorService;
use krige_proto::*;
use krige_search::has_room;
use krige_study::{Ask, OtherResult, Refusal, Row, Subject, Tell};
use tokio::time::timeout;
use tonic::{Request, Response, Status, Streaming};

use crate::access::Rights;
use crate::live::Live;
use crate::threads::compute;
use crate::{Coordinator, backup};

const LONGEST_LABEL: usize = 256;
const STUDIES_PER_PAGE: usize = 200;
const MOST_DIFFERENCES: usize = 200;
const LONGEST_WAIT_FOR_VERDICTS: Duration = Duration::from_secs(5);

pub struct Service(pub Arc<Coordinator>);

type Answer<T> = Result<Response<T>, Status>;

impl Service {
    async fn apply<T: Send + 'static>(
        &self,
        study: &str,
        command: impl FnOnce(&mut Live) -> Result<T, Refusal> + Send + 'static,
    ) -> Answer<T> {
        self.0.command(study, command).await.map(Response::new)
    }
}

fn label(text: String, field: &str) -> Result<String, Status> {
    let too_long = || Status::invalid_argument(format!("`{field}` is longer than {LONGEST_LABEL} bytes"));
    if text.len() <= LONGEST_LABEL { Ok(text) } else { Err(too_long()) }
}

/// A request id that gets a column of its own, where PostgreSQL's text cannot hold a NUL.
fn stored_label(request_id: String) -> Result<String, Status> {
    match request_id.contains('\0') {
        true => Err(Status::invalid_argument("`request_id` holds a NUL character")),
        false => label(request_id, "request_id"),
    }
}

fn reports(progress: Vec<Report>) -> Vec<core::Report> {
    progress.into_iter().map(Into::into).collect()
}

fn read_spec(text: &str) -> Result<Spec, String> {
    // Twice a file's limit, since the defaults are written out.
    if text.len() > 2 * Spec::LARGEST_FILE {
        return Err(format!("the spec is larger than {} bytes", 2 * Spec::LARGEST_FILE));
    }
    let document = serde_json::from_str(text).map_err(|error| format!("`spec_json` is not JSON: {error}"))?;
    Spec::from_json(&document, "").map_err(|error| format!("{:.1500}", error.to_string()))
}

async fn usable_spec(text: &str) -> Result<Arc<Spec>, Status> {
    let spec = Arc::new(read_spec(text).map_err(Status::invalid_argument)?);
    let (rules, checked) = (spec.rules().map(|rule| &*rule.text).collect::<Vec<_>>().join("`, `"), spec.clone());
    match rules.is_empty() || compute(move || has_room(&checked)).await? {
        true => Ok(spec),
        false => Err(Status::invalid_argument(format!(
            "constraints: no point of the space was found that satisfies `{rules:.1000}`; loosen them, or give one in `start`"
        ))),
    }
}

#[tonic::async_trait]
impl CoordinatorService for Service {
    async fn ask(&self, request: Request<AskRequest>) -> Answer<AskResponse> {
        let AskRequest { study, count, request_id, worker, lease, no_wait } = request.into_inner();
        let (request_id, worker) = (label(request_id, "request_id")?, label(worker, "worker")?);
        let ask = Ask { request_id, worker, count: count as usize, leased: lease };
        self.0.find(&study)?.ask(ask, no_wait).await.map(Response::new)
    }

    async fn tell(&self, request: Request<TellRequest>) -> Answer<TellResponse> {
        let TellRequest { study, trial_id, attempt_id, outcome, progress, seconds } = request.into_inner();
        let outcome = required(outcome, "outcome")?.try_into()?;
        self.apply(&study, move |live| {
            let state =
                live.study.tell(trial_id, &attempt_id, Tell { outcome, progress: reports(progress), seconds })?;
            live.check_cost(trial_id);
            let study = &live.study;
            Ok(TellResponse {
                trial_state: TrialState::from(state).into(),
                study_state: StudyState::from(study.state()).into(),
                stopped_with_result: state == core::TrialState::Stopped && !study.is_blank_stop(study.trial(trial_id)),
            })
        })
        .await
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Answer<HeartbeatResponse> {
        let HeartbeatRequest { study, beats, await_verdicts } = request.into_inner();
        let bare = Vec::from_iter(beats.iter().map(|beat| Beat {
            progress: Vec::new(),
            attempt_id: beat.attempt_id.clone(),
            ..*beat
        }));
        let (first, judged) = self.0.command(&study, move |live| Ok(live.heartbeat(beats, await_verdicts))).await?;
        let Some(mut judged) = judged.filter(|_| await_verdicts) else { return Ok(Response::new(first)) };
        let patience = LONGEST_WAIT_FOR_VERDICTS.min(Duration::from_secs_f64(first.lease_seconds / 8.0));
        let _ = timeout(patience, judged.changed()).await;
        let (second, _) = self.0.command(&study, |live| Ok(live.heartbeat(bare, true))).await?;
        // If the study was read again in between, the first incarnation makes the next reply show that.
        Ok(Response::new(HeartbeatResponse { incarnation: first.incarnation, ..second }))
    }

    async fn create_study(&self, request: Request<CreateStudyRequest>) -> Answer<CreateStudyResponse> {
        let CreateStudyRequest { spec_json, owner } = request.into_inner();
        let owner = owner.map(|owner| label(owner, "owner")).transpose()?;
        let spec = usable_spec(&spec_json).await?;
        let created = self.0.registry()?.ensure(spec.clone(), owner).await?;
        self.apply(&spec.name.clone(), move |live| {
            live.reconcile(&spec)?;
            Ok(CreateStudyResponse { study: Some(live.describe(&[])), created })
        })
        .await
    }

    async fn get_study(&self, request: Request<GetStudyRequest>) -> Answer<GetStudyResponse> {
        let GetStudyRequest { study, observed_best } = request.into_inner();
        Ok(Response::new(GetStudyResponse { study: Some(self.0.find(&study)?.describe(observed_best).await?) }))
    }

    async fn predict(&self, request: Request<PredictRequest>) -> Answer<PredictResponse> {
        let PredictRequest { study, points, level } = request.into_inner();
        Ok(Response::new(PredictResponse { predictions: self.0.find(&study)?.predict(points, level).await? }))
    }

    async fn explain_study(&self, request: Request<ExplainStudyRequest>) -> Answer<ExplainStudyResponse> {
        let predictor = self.0.find(&request.into_inner().study)?.predictor().await?;
        let models = compute(move || predictor.reports().into_iter().map(Into::into).collect()).await?;
        Ok(Response::new(ExplainStudyResponse { models }))
    }

    async fn get_dashboard(&self, request: Request<GetDashboardRequest>) -> Answer<GetDashboardResponse> {
        let (_, extensions, GetDashboardRequest { study, read_only }) = request.into_parts();
        if !study.is_empty() {
            self.0.find(&study)?;
        }
        self.0.links(&study, read_only.then_some(Rights::Reading).or(extensions.get().copied())).map(Response::new)
    }

    type RenderReportStream = BoxStream<'static, Result<RenderReportResponse, Status>>;

    async fn render_report(&self, request: Request<RenderReportRequest>) -> Answer<Self::RenderReportStream> {
        let RenderReportRequest { study, logs } = request.into_inner();
        let page = self.0.find(&study)?.report(logs).await?;
        let pieces = page.as_bytes().chunks(PIECE_BYTES).map(|piece| Ok(RenderReportResponse { piece: piece.into() }));
        Ok(Response::new(stream::iter(Vec::from_iter(pieces)).boxed()))
    }

    async fn queue_trial(&self, request: Request<QueueTrialRequest>) -> Answer<QueueTrialResponse> {
        let QueueTrialRequest { study, request_id, params } = request.into_inner();
        let (request_id, params) = (stored_label(request_id)?, params_from_wire(params)?);
        self.apply(&study, move |live| {
            Ok(QueueTrialResponse { trial_id: live.study.queue_point(&request_id, &params)? })
        })
        .await
    }

    async fn stop_trial(&self, request: Request<StopTrialRequest>) -> Answer<StopTrialResponse> {
        let StopTrialRequest { study, trial_id } = request.into_inner();
        self.apply(&study, move |live| {
            Ok(StopTrialResponse { trial_state: TrialState::from(live.study.stop_by_hand(trial_id)?).into() })
        })
        .await
    }

    async fn update_study(&self, request: Request<UpdateStudyRequest>) -> Answer<UpdateStudyResponse> {
        let UpdateStudyRequest { spec_json, was } = request.into_inner();
        let (spec, was) = (usable_spec(&spec_json).await?, params_from_wire(was)?);
        self.0.registry()?.mend(spec.clone(), !was.is_empty()).await?;
        self.apply(&spec.name.clone(), move |live| {
            let differences = live.study.spec().differences(&spec.with_rule_of(Some(live.study.spec())));
            let differences = differences.into_iter().take(MOST_DIFFERENCES);
            let differences = differences.map(|line| format!("{line:.500}")).collect();
            live.update(spec, &was)?;
            Ok(UpdateStudyResponse { study: Some(live.describe(&[])), differences })
        })
        .await
    }

    async fn delete_study(&self, request: Request<DeleteStudyRequest>) -> Answer<DeleteStudyResponse> {
        self.0.registry()?.delete(request.into_inner().study).await.map(|()| DeleteStudyResponse {}.into())
    }

    async fn pause_study(&self, request: Request<PauseStudyRequest>) -> Answer<PauseStudyResponse> {
        self.apply(&request.into_inner().study, |live| {
            live.study.ask_to_pause();
            Ok(PauseStudyResponse { study: Some(live.describe(&[])) })
        })
        .await
    }

    async fn import_results(&self, request: Request<Streaming<ImportResultsRequest>>) -> Answer<ImportResultsResponse> {
        self.0.import(request.into_inner()).await.map(Response::new)
    }

    async fn correct_trial(&self, request: Request<CorrectTrialRequest>) -> Answer<CorrectTrialResponse> {
        let CorrectTrialRequest { study, trial_id, outcome } = request.into_inner();
        let row = Row { line: 0, subject: Subject::Own(trial_id), outcome: required(outcome, "outcome")?.try_into()? };
        self.apply(&study, move |Live { study, .. }| {
            study.import(vec![row], OtherResult::Correct)?;
            Ok(CorrectTrialResponse { trial_state: TrialState::from(study.trial(trial_id).state).into() })
        })
        .await
    }

    async fn list_studies(&self, request: Request<ListStudiesRequest>) -> Answer<ListStudiesResponse> {
        let ListStudiesRequest { after_name } = request.into_inner();
        let registry = self.0.registry()?;
        let mut summaries = registry.unreadable_after(&after_name);
        for handle in registry.after(&after_name, STUDIES_PER_PAGE + 1) {
            summaries.push(handle.summary().await?);
        }
        summaries.sort_by(|a, b| a.name.cmp(&b.name));
        let (studies, more) = page(&mut summaries.into_iter().peekable(), STUDIES_PER_PAGE);
        Ok(Response::new(ListStudiesResponse { studies, more }))
    }

    async fn resume_study(&self, request: Request<ResumeStudyRequest>) -> Answer<ResumeStudyResponse> {
        let ResumeStudyRequest { study, only_automatic } = request.into_inner();
        self.apply(&study, move |live| {
            if !(only_automatic && live.study.pause() == Some(core::Pause::Asked)) {
                live.study.resume();
            }
            Ok(ResumeStudyResponse { study: Some(live.describe(&[])) })
        })
        .await
    }

    async fn retry_trials(&self, request: Request<RetryTrialsRequest>) -> Answer<RetryTrialsResponse> {
        let RetryTrialsRequest { study, attempts } = request.into_inner();
        self.apply(&study, move |live| {
            attempts.iter().for_each(|attempt| live.study.retry(attempt.trial_id, &attempt.attempt_id));
            Ok(RetryTrialsResponse {})
        })
        .await
    }

    async fn record_command(&self, request: Request<RecordCommandRequest>) -> Answer<RecordCommandResponse> {
        let RecordCommandRequest { study, command_digest } = request.into_inner();
        let command_digest = label(command_digest, "command_digest")?;
        self.apply(&study, move |live| {
            live.study.set_command_digest(command_digest);
            Ok(RecordCommandResponse {})
        })
        .await
    }

    async fn add_trials(&self, request: Request<AddTrialsRequest>) -> Answer<AddTrialsResponse> {
        let AddTrialsRequest { study, results, space_stamp, .. } = request.into_inner();
        self.0.add(&study, results, space_stamp).await.map(|()| AddTrialsResponse {}.into())
    }

    async fn list_trials(&self, request: Request<ListTrialsRequest>) -> Answer<ListTrialsResponse> {
        let request = request.into_inner();
        self.0.find(&request.study)?.list(request).await.map(Response::new)
    }

    type BackupStudyStream = backup::Pieces;

    async fn backup_study(&self, request: Request<BackupStudyRequest>) -> Answer<backup::Pieces> {
        let snapshot = |Live { study, .. }: &mut Live| Ok((study.record().clone(), study.trials().to_vec()));
        Ok(self.apply(&request.into_inner().study, snapshot).await?.map(backup::write))
    }

    async fn restore_study(&self, request: Request<Streaming<RestoreStudyRequest>>) -> Answer<RestoreStudyResponse> {
        let stored = backup::read(request.into_inner()).await?;
        let name = stored.0.spec.name.clone();
        if !self.0.registry()?.insert(stored).await? {
            return Err(Status::already_exists(format!(
                "the store has a study `{name}` already, which is left as it is"
            )));
        }
        self.apply(&name, |live| Ok(RestoreStudyResponse { study: Some(live.describe(&[])) })).await
    }
}
